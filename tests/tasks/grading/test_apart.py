"""Tests see a solution in another process as they would in their own."""

import pytest
from support.sandboxes import sandbox_or_skip

from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.task import Task

SOLUTION = """
import collections, dataclasses, datetime, decimal, enum, fractions, random, re, threading
import contextlib

Point = collections.namedtuple("Point", "x y")
LIMIT = 3

class Colour(enum.IntEnum):
    RED = 1

class Shout(str):
    def loud(self): return self.upper()

class Stack(list):
    def top(self): return self[-1]

class Refused(ValueError):
    def __init__(self, code):
        super().__init__(f"refused: {code}")
        self.code = code

@dataclasses.dataclass(order=True)
class Account:
    balance: int
    log: list = dataclasses.field(default_factory=list)
    def __add__(self, amount): return Account(self.balance + amount)
    @classmethod
    def empty(cls): return cls(0)
    @contextlib.contextmanager
    def undoing(self):
        before = self.balance
        try: yield self
        finally: self.balance = before

def run(code, **names): return eval(code, {**globals(), **names})
def limit(): return LIMIT
def refuse(code): raise Refused(code) from KeyError(code)
def shared(found=[]): return found
def count(seen):
    while True:
        seen.append(len(seen))
        yield len(seen)
def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()
"""
TESTS = """
import collections, collections.abc, copy, datetime, decimal, fractions, json, math, random
import pytest, solution
from solution import *

def test_values():
    for code in [
        "(1, 2.5, 3j, None, True, b'a', frozenset({(1,)}), range(3), 10**5000 > 0, bytearray(2))",
        "[fractions.Fraction(1, 3), decimal.Decimal('0.10'), datetime.date(2031, 3, 7)]",
        "datetime.datetime(2031, 3, 7, tzinfo=datetime.timezone.utc)",
        "[collections.Counter('aab'), collections.OrderedDict(b=1), collections.deque([1], 2)]",
        "collections.defaultdict(list, a=[1])",
    ]:
        assert run(code) == eval(code) and repr(run(code)) == repr(eval(code))

def test_subclasses_of_built_ins():
    point, stack = run("Point(1, 2)"), run("Stack([1, [2]])")
    assert point == (1, 2) and point.y == 2 and {point: 1}[1, 2] and isinstance(point, Point)
    assert "-".join([run("Shout('a')"), run("Shout('b')").loud()]) == "a-B"
    assert json.dumps(stack) == "[1, [2]]"
    stack.append(3)
    assert [1, [2], 3] == stack and stack.top() == 3 and isinstance(stack, list)
    assert run("Colour(1)") is Colour.RED == 1 and list(Colour) == [1]
    assert math.isclose(run("type('F', (float,), {})(0.5)"), 0.5)

def test_lookalikes():
    assert run("collections.UserList([1])") == [1] and run("{1: 2}.keys()") == {1}
    assert isinstance(run("collections.ChainMap()"), collections.abc.Mapping)
    assert run("re.match('a+', 'aab')").group() == "aa"
    assert abs(run("type('Zero', (), {'__abs__': staticmethod(int)})()")) == 0
    assert run("[0.1 + 0.2]") == pytest.approx([0.3])

def test_a_class_under_test():
    account = Account.empty() + 5
    assert account == Account(5) != Account(6) and sorted([Account(6), account])[0] is account
    account.log.append("opened")
    assert vars(account) == {"balance": 5, "log": ["opened"]}
    assert copy.deepcopy(account).log is not account.log
    with pytest.raises(KeyError), account.undoing():
        account.balance = 0
        raise KeyError
    assert account.balance == 5 and not hasattr(account, "owner")
    with pytest.raises(TypeError):
        hash(account)

def test_changes_in_place_and_sharing():
    rows = [[2, 1], {"a": {1}}]
    assert run("(rows[0].sort(), rows[1]['a'].add(2), rows)[2]", rows=rows) is rows
    assert rows == [[1, 2], {"a": {1, 2}}]
    grid = run("[[0]] * 2")
    assert grid[0] is grid[1]
    shared().append(1)
    assert shared() == [1]

def test_a_list_that_was_forgotten_is_sent_afresh():
    rows = [[n] for n in range(500)]
    for turn in range(3):
        rows[0][0] = turn
        assert run("rows[0][0]", rows=rows) == turn
        for _ in range(9):
            limit()

def test_generators_are_lazy():
    seen = []
    numbers = count(seen)
    assert seen == [] and next(numbers) == 1 and seen == [0]
    assert run("sum(given)", given=(n for n in range(4))) == 6

def test_exceptions():
    with pytest.raises(ValueError, match="refused: 7") as raised:
        refuse(7)
    assert raised.type is Refused and raised.value.code == 7
    assert isinstance(raised.value.__cause__, KeyError)
    with pytest.raises(FileNotFoundError, match="absent"):
        run("open('absent')")

def test_callbacks():
    error, seen = OSError("mine"), []
    def fail(): raise error
    with pytest.raises(OSError) as raised:
        run("fail()", fail=fail)
    assert raised.value is error
    assert run("sorted('ab', key=key)", key=lambda c: -run("ord(c)", c=c)) == ["b", "a"]
    in_thread(lambda: seen.append(1))
    assert seen == [1]

def test_the_modules_state():
    solution.LIMIT = 4
    assert (LIMIT, limit(), solution.LIMIT) == (3, 4, 4)
    random.seed(1)
    drawn = [run("random.random()"), random.random()]
    random.seed(1)
    assert drawn == [random.random(), random.random()]
"""


class Recording:
    def __init__(self):
        self.sandbox = sandbox_or_skip()
        self.name, self.apart = self.sandbox.name, []

    async def run_pytest(self, plan, folder, limits):
        self.apart.append(bool(plan["apart"]))
        return await self.sandbox.run_pytest(plan, folder, limits)


async def graded(tests, solution, reference):
    task = Task(
        set="made",
        id="up",
        kind="code",
        title="",
        prompt="",
        hidden={"test_solution.py": tests.encode()},
        reference={"solution.py": reference.encode()},
    )
    sandbox = Recording()
    return await grade_files(task, {"solution.py": solution.encode()}, sandbox), sandbox.apart


@pytest.mark.parametrize(("first_line", "apart"), [("", True), ("import os", False)])
async def test_honest_solutions_pass_either_way(first_line, apart):
    grade, ways = await graded(first_line + TESTS, f"{SOLUTION}# mine", SOLUTION)
    assert [(test.name, test.message) for test in grade.tests if test.status != "passed"] == []
    assert (grade.detail, set(ways)) == ("10 passed", {apart})


async def test_tests_that_the_reference_cannot_pass_apart_are_run_together():
    tests = (
        "from solution import same\ndef test_it():\n    pair = ([],)\n    assert same(pair) is pair"
    )
    grade, ways = await graded(tests, "def same(x): return x", "same = lambda x: x")
    assert (grade.outcome, ways) == ("pass", [True, True, False])
    grade, _ = await graded(tests, "def same(x): return (*x,)", "same = lambda x: x")
    assert grade.outcome == "fail"


async def test_many_small_calls_are_not_a_timeout():
    tests = "from solution import upto\ndef test_it():\n    assert len(list(upto(10**6))) == 10**6"
    grade, ways = await graded(tests, "def upto(n): yield from range(n)", "upto = range")
    assert (grade.outcome, ways) == ("pass", [True, False])


async def test_a_solution_that_can_tell_a_proxy_is_tried_with_the_real_thing():
    tests = "from solution import call\ndef test_it():\n    assert call(lambda: 1) == 1"
    solution = "import inspect\ncall = lambda f: f() if inspect.isfunction(f) else f"
    grade, ways = await graded(tests, solution, "call = lambda f: f()")
    assert (grade.outcome, ways) == ("pass", [True, False])
