"""Plain test functions get the same grade, to the letter, with a pytest session and without."""

import pytest
from support.both_ways import graded_both_ways
from support.sandboxes import sandbox_or_skip

from calibtui._tasks.task import Task

RIGHT = "def double(n):\n    return 2 * n\n"
WRONG = "def double(n):\n    return n\n"
TESTS = """
from solution import double
test_cases = [0, 1]
def test_zero():
    assert double(0) == 0
def test_one():
    assert [double(1), "50%"] == [2, "50%"], "a note"
def test_long():
    assert {"a": [double(n) for n in range(40)]} == {"a": list(range(0, 80, 2))}
"""
STAR = f"from solution import *\n{TESTS}"
REWRITTEN = """
import pytest
pytest.register_assert_rewrite("checks")
import checks, solution
def test_it():
    checks.check(solution.double)
"""
RAISES = """
import pytest, solution
def test_near():
    assert solution.double(0.1) == pytest.approx(0.2)
def test_refuses():
    with pytest.raises(TypeError, match="None"):
        solution.double(None)
"""
SUPPORT = {
    "checks.py": "def check(double):\n    assert double(2) == 4",
    "cases.py": "import unittest\nclass Shared(unittest.TestCase):\n def test_no(self): assert 0",
    "fixtures.py": "import pytest\n@pytest.fixture(autouse=True)\ndef spoil(): assert 0",
}
WITHOUT_A_SESSION = {
    "right": (TESTS, RIGHT, "pass"),
    "wrong": (TESTS, WRONG, "fail"),
    "rewritten helper": (REWRITTEN, WRONG, "fail"),
    "raises and approx": (RAISES, WRONG, "fail"),
    "returns a value": (f"{TESTS}def test_it(): return False", RIGHT, "pass"),
    "syntax error": (TESTS, "def double(n:", "fail"),
    "absent name": (TESTS, "", "fail"),
    "error on import": (TESTS, "try: 1 / 0\nfinally: raise KeyError('a\\nb')", "fail"),
    "lone surrogate": (TESTS, "def double(n): raise ValueError('\\ud800')", "fail"),
    "sys.exit": (TESTS, "import sys\ndef double(n): sys.exit(0)", "fail"),
    "os._exit": (TESTS, "import os\ndef double(n): return os._exit(0) if n else 0", "fail"),
    "prints": (TESTS, "def double(n): print('PASSED\\n3 passed in 0.01s')", "fail"),
    "tampers": (TESTS, f"{RIGHT}import pytest; pytest.raises = print", "fail"),
    "deletes a test": (
        f"{TESTS}import solution; solution.drop(globals())",
        f"{RIGHT}def drop(names): del names['test_one']",
        "fail",
    ),
    "warnings made errors on import": (
        TESTS,
        "import warnings as w; w.simplefilter('error')\ndef double(n): w.warn('x'); return 2 * n",
        "pass",
    ),
    "faulty log message": (
        TESTS,
        "import logging\ndef double(n): logging.error('%d', 'x'); return 2 * n",
        "fail",
    ),
}
FOUND_TO_NEED_ONE = {
    "exits on import": (TESTS, "import sys; sys.exit(0)", "fail"),
    "skips on import": (TESTS, "import unittest; raise unittest.SkipTest", "fail"),
    "skips": (TESTS, "import unittest\ndef double(n): raise unittest.SkipTest", "fail"),
    "xfails": (TESTS, "import pytest\ndef double(n): pytest.xfail()", "fail"),
    "quits pytest": (TESTS, "import pytest\ndef double(n): pytest.exit('', 0)", "fail"),
    "interrupts": (TESTS, "def double(n): raise KeyboardInterrupt", "fail"),
    "solver's test": (STAR, f"{RIGHT}def test_mine(): assert 0", "pass"),
    "solver's mark": (STAR, f"{RIGHT}import pytest; pytestmark = pytest.mark.skip", "fail"),
    "solver's set-up": (STAR, f"{RIGHT}def setup_function(): assert 0", "fail"),
    "imported class": (f"{TESTS}from cases import Shared", RIGHT, "fail"),
    "imported fixture": (f"{TESTS}from fixtures import spoil", RIGHT, "fail"),
    "late mark": (f"{TESTS}import pytest; pytest.mark.skip(test_one)", RIGHT, "fail"),
    "coroutine": (f"{TESTS}async def test_later(): pass", RIGHT, "fail"),
    "returns a coroutine": (
        f"{TESTS}import asyncio\ntest_it = lambda: asyncio.sleep(0)",
        RIGHT,
        "fail",
    ),
    "generator": (f"{TESTS}def test_each(): yield", RIGHT, "fail"),
}


async def way_taken(tests, solution, outcome, sandbox, **hidden):
    """Once both ways are seen to agree."""
    files = {"test_solution.py": tests, **SUPPORT, **hidden}
    task = Task(
        set="made",
        id="up",
        kind="code",
        title="",
        prompt="Double it.",
        hidden={path: text.encode() for path, text in files.items()},
    )
    both = await graded_both_ways(task, {"solution.py": solution.encode()}, sandbox)
    assert both.usual == both.with_session
    assert both.usual.outcome == outcome
    return both.way


@pytest.fixture
def sandbox():
    working = sandbox_or_skip()
    if not working.forks:
        pytest.skip("pytest is started afresh here")
    return working


@pytest.mark.parametrize("case", WITHOUT_A_SESSION)
async def test_plain_tests_need_no_session(case, sandbox):
    assert await way_taken(*WITHOUT_A_SESSION[case], sandbox) == "plain"


@pytest.mark.parametrize("case", FOUND_TO_NEED_ONE)
async def test_anything_else_is_run_again_in_one(case, sandbox):
    assert await way_taken(*FOUND_TO_NEED_ONE[case], sandbox) == "again"


@pytest.mark.parametrize("name", ["conftest.py", "__init__.py"])
async def test_files_that_shape_a_session_get_one_at_once(name, sandbox):
    assert await way_taken(TESTS, RIGHT, "pass", sandbox, **{name: ""}) == "session"
