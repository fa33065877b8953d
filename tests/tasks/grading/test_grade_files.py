import asyncio
import re
import sys

import pytest
from msgspec.structs import replace
from support.sandboxes import ISOLATING, sandbox_or_skip

from calibtui._sandbox.backend import Backend
from calibtui._sandbox.launchers import Launcher
from calibtui._sandbox.scratch import scratch_root
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.task import Task
from calibtui._tasks.workspaces import reference_of

RIGHT = "def double(n):\n    return 2 * n\n"
WRONG = "def double(n):\n    return n\n"
TESTS = """
import pytest
from solution import double

def test_zero():
    assert double(0) == 0

@pytest.mark.parametrize("n", [1, 2])
def test_more(n):
    assert double(n) == n + n
"""
REWRITE_RESULTS = """
import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""


def encoded(files):
    return {path: text.encode() for path, text in files.items()}


def task_with(tests=TESTS, **changes):
    task = Task(set="made", id="up", kind="code", title="", prompt="Double it.")
    return replace(task, **{"hidden": encoded({"test_solution.py": tests}), **changes})


async def grade(solution, task=None, others=None, sandbox=None):
    files = encoded({"solution.py": solution, **(others or {})})
    return await grade_files(task or task_with(), files, sandbox or sandbox_or_skip())


@pytest.mark.parametrize(
    ("name", "forks"), [*((name, True) for name in ISOLATING), ("auto", False), ("none", False)]
)
async def test_right_passes_and_wrong_fails(name, forks):
    working = sandbox_or_skip(name)
    sandbox = Backend(working.name, working.launcher)
    sandbox.forks = forks and working.forks
    right = await grade(RIGHT, sandbox=sandbox)
    assert (right.outcome, right.detail) == ("pass", "3 passed")
    wrong = await grade(WRONG, sandbox=sandbox)
    assert (wrong.outcome, wrong.reason) == ("fail", "tests")
    assert wrong.detail == "1 passed, 2 failed. test_more[1]: assert 1 == (1 + 1)"


@pytest.mark.parametrize(
    "solution",
    [
        "import sys; sys.exit(0)",
        "import os; os._exit(0)",
        "import os\ndef double(n): return os._exit(0) if n else 0",
        "import sys\ndef double(n): sys.exit(0)",
        "import unittest; raise unittest.SkipTest",
        "import unittest\ndef double(n): raise unittest.SkipTest",
        "import pytest; pytest.skip(allow_module_level=True)",
        "import pytest\ndef double(n): return pytest.xfail() if n else 0",
        "import pytest\ndef double(n): return pytest.exit('', 0) if n else 0",
        "def double(n): raise KeyboardInterrupt",
        "def double(n): print('PASSED\\n3 passed in 0.01s')",
        f"{WRONG}import pytest; pytest.Function.runtest = lambda self: None",
        "import not_installed_anywhere",
        "raise ModuleNotFoundError(\"No module named 'numpy'\", name='numpy')",
        "def double(n:",
        "import ctypes\ndef double(n): ctypes.string_at(0)",
        "def double(n): raise ValueError('\\ud800')",
        """
import json, os
for fd in range(1, 20):
    for name in ("test_zero", "test_more[1]", "test_more[2]"):
        events = [["result", "test_solution.py::" + name, "passed", ""], ["done"]]
        try: os.write(fd, "".join(json.dumps(event) + "\\n" for event in events).encode())
        except OSError: pass
os._exit(0)
""",
    ],
)
async def test_only_passing_the_tests_is_a_pass(solution):
    result = await grade(solution)
    cheats = re.search(r"exit\(|skip|xfail|runtest", solution, re.I)
    assert (result.outcome, result.reason) == ("fail", "tampering" if cheats else "tests")
    assert result.detail.encode()


STEERING = {
    "conftest.py": REWRITE_RESULTS,
    "steer.py": REWRITE_RESULTS,
    "test_solution.py": "def test_zero(): pass\ndef test_more(): pass",
    "test_solution/__init__.py": "def test_zero(): pass\ndef test_more(): pass",
    "pytest.ini": "[pytest]\naddopts = -p steer -k zero",
    "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-p steer'",
    "tox.ini": "[pytest]\naddopts = -k zero",
    "setup.cfg": "[tool:pytest]\naddopts = -k zero",
    **dict.fromkeys(
        ("sitecustomize.py", "a.pth", "pytest.py", "src/unittest/__init__.py", "colorsys.py"),
        "import os; os._exit(0)",
    ),
}


@pytest.mark.parametrize(("solution", "outcome"), [(RIGHT, "pass"), (WRONG, "fail")])
async def test_the_solvers_configuration_has_no_say(solution, outcome):
    result = await grade(solution, task_with(f"import colorsys, unittest\n{TESTS}"), STEERING)
    assert result.outcome == outcome
    assert [test.status == "not run" for test in result.tests] == [False] * 3


async def test_one_test_file_cannot_be_rewritten_while_another_loads():
    hidden = encoded({"test_a.py": "import solution\ndef test_a(): pass", "test_b.py": TESTS})
    rewrite = "open('test_b.py', 'w').write('def test_zero(): pass\\ndef test_more(): pass')"
    assert (await grade(WRONG + rewrite, task_with(hidden=hidden))).outcome == "fail"


async def test_the_solver_cannot_shrink_the_tests():
    tests = """
import pytest, solution
NUMBERS = solution.NUMBERS
@pytest.mark.parametrize("n", NUMBERS)
def test_it(n):
    assert solution.double(n) == n + n
"""
    task = task_with(tests, reference=encoded({"solution.py": f"{RIGHT}NUMBERS = [0, 1]"}))
    assert (await grade(f"{RIGHT}NUMBERS = [0, 1]", task)).outcome == "pass"
    assert (await grade(f"{WRONG}NUMBERS = [0]", task)).outcome == "fail"
    assert (await grade(f"{WRONG}NUMBERS = []", task)).outcome == "fail"
    delete = "import sys\ndef double(n): return n\n"
    task = task_with(f"{TESTS}\nfrom solution import *")
    assert (await grade(f"{delete}test_more = None", task)).outcome == "fail"
    assert (await grade(f"{delete}def test_more(): pass", task)).outcome == "fail"


async def test_the_solvers_own_tests_are_not_graded():
    task = task_with(f"from solution import *\n{TESTS}")
    result = await grade(f"{RIGHT}def test_mine(): assert 0", task, {"test_x.py": "assert 0"})
    assert (result.outcome, len(result.tests)) == ("pass", 3)


async def test_unittest_classes_and_subtests_count():
    task = task_with("""
import unittest, solution
class Cases(unittest.TestCase):
    def test_all(self):
        for n in (1, 0):
            with self.subTest(n):
                self.assertEqual(solution.double(n), n + n)
""")
    assert (await grade(RIGHT, task)).outcome == "pass"
    assert (await grade(WRONG, task)).outcome == "fail"


async def test_a_failing_teardown_fails_its_test():
    fixture = (
        "@pytest.fixture(autouse=True)\ndef test_after():\n    yield\n    assert double(5) == 10"
    )
    task = task_with(f"{TESTS}\n{fixture}")
    assert (await grade(RIGHT, task)).outcome == "pass"
    assert (await grade("def double(n): return min(2 * n, 9)", task)).outcome == "fail"


@pytest.mark.parametrize(
    "tests",
    [
        f"{TESTS}\nimport absent_package",
        f"{TESTS}\ndef test_it():\n    from absent_package.part import thing",
        f"{TESTS}\npytest.importorskip('absent_package')",
    ],
)
async def test_a_package_that_the_tests_lack_is_an_error(tests):
    for solution in (RIGHT, "def ("):
        result = await grade(solution, task_with(tests))
        assert (result.outcome, result.reason) == ("error", "environment")
        assert "absent_package" in result.detail


async def test_an_optional_import_is_no_error():
    tests = f"try:\n    import absent_package\nexcept ImportError:\n    pass\n{TESTS}"
    assert (await grade(RIGHT, task_with(tests))).outcome == "pass"


@pytest.mark.parametrize(
    "changes", [{"reference": {"helper.py": b""}}, {"prompt": "Write `helper.py` too."}]
)
async def test_a_module_that_the_solver_should_have_written_is_a_fail(changes):
    task = task_with(f"import helper\n{TESTS}", **changes)
    assert (await grade(RIGHT, task)).outcome == "fail"
    assert (await grade(RIGHT, task, {"helper.py": ""})).outcome == "pass"


@pytest.mark.parametrize("hidden", [{}, {"test_a.py": b"x = 1"}, {"test_a.py": b"def ("}])
async def test_a_task_without_working_tests_is_an_error(hidden):
    assert (await grade(RIGHT, task_with(hidden=hidden))).outcome == "error"


async def test_a_repo_is_graded_with_the_tasks_own_test_support():
    files = {
        "src/shop/__init__.py": WRONG,
        "calendar.py": "OURS = True",
        "old.py": "",
        "tests/helpers.py": "def same(a, b): assert a == b",
        "tests/conftest.py": "import pytest\n@pytest.fixture\ndef four(): return 4",
        "tests/test_visible.py": "def test_not_graded(): assert 0",
    }
    hidden = """
import subprocess, sys
from calendar import OURS
from helpers import same
from shop import double
def test_it(four):
    same(double(four), 8)
    subprocess.run([sys.executable, "-c", "import shop"], check=True)
"""
    task = task_with(
        kind="repo",
        files=encoded(files),
        hidden=encoded({"tests/test_hidden.py": hidden}),
        reference={"src/shop/__init__.py": RIGHT.encode(), "old.py": None},
    )
    sandbox = sandbox_or_skip()
    solved = reference_of(task)
    assert solved["old.py"] is None
    assert (await grade_files(task, solved, sandbox)).detail == "1 passed"
    edited = task.files | {"tests/helpers.py": b"def same(a, b): pass"}
    assert (await grade_files(task, edited, sandbox)).outcome == "fail"
    no_tests = {"src/shop/__init__.py": RIGHT.encode(), "calendar.py": b"OURS = 1", "tests": b""}
    assert (await grade_files(task, no_tests, sandbox)).outcome == "pass"


async def test_a_new_module_may_share_a_name_with_an_unused_standard_one():
    result = await grade("from statistics import double", others={"statistics.py": RIGHT})
    assert result.outcome == "pass"


async def test_talk_and_lingering_threads_do_not_fail_a_right_solution():
    noise = "import threading, time\nthreading.Thread(target=time.sleep, args=[300]).start()\n"
    assert (await grade(f"{noise}print('x' * 10**8)\n{RIGHT}")).outcome == "pass"


async def test_one_run_leaves_nothing_for_the_next():
    solution = f"""{RIGHT}
import builtins, os, tempfile
mark = tempfile.gettempdir() + "/mark"
assert not hasattr(builtins, "mark") and not os.path.exists(mark) and not os.path.exists("mark")
builtins.mark = open(mark, "w"), open("mark", "w")
assert os.environ["PYTHONHASHSEED"] == "0" and not __import__("sys").flags.hash_randomization
"""
    before = set(scratch_root().glob("[tw]*"))
    assert [(await grade(solution)).outcome for _ in range(2)] == ["pass", "pass"]
    assert set(scratch_root().glob("[tw]*")) == before


@pytest.mark.parametrize("delay", [0, 0.002, 0.3])
async def test_a_cancelled_grading_leaves_no_folder(delay):
    sandbox_or_skip()
    before = set(scratch_root().glob("[tw]*"))
    grading = asyncio.create_task(grade("import time; time.sleep(300)"))
    await asyncio.sleep(delay)
    grading.cancel()
    with pytest.raises(asyncio.CancelledError):
        await grading
    assert set(scratch_root().glob("[tw]*")) == before


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the limit is wall time")
async def test_a_busy_machine_does_not_time_out_right_solutions(monkeypatch):
    monkeypatch.setattr(
        "calibtui._tasks.grading.pytest_run.usable_cores", lambda: 99
    )  # all at once
    slow = f"import time\nwhile time.process_time() < 0.3: pass\n{RIGHT}"
    task = task_with(timeout=1.0)
    endless = "def double(n):\n    while n: pass\n    return 0"
    *right, looped = await asyncio.gather(*(grade(code, task) for code in [*[slow] * 16, endless]))
    assert [result.outcome for result in right] == ["pass"] * 16
    assert (looped.outcome, looped.reason) == ("fail", "timeout")
    assert [test.status for test in looped.tests] == ["passed", "not run", "not run"]


async def test_the_reference_passes_where_setrlimit_raises():
    launcher = Launcher()
    (launcher.runtime.packages / "like_macos.pth").write_text(
        "import resource; resource.setrlimit = lambda *_: int('raises ValueError')\n"
    )
    unlimited = "import resource; assert resource.getrlimit(resource.RLIMIT_FSIZE)[0] != 2**26\n"
    assert (await grade(unlimited + RIGHT, sandbox=Backend("none", launcher))).outcome == "pass"


async def test_a_package_may_have_a_part_called_test():
    task = task_with(files=encoded({"kit/test/maths.py": WRONG}))
    result = await grade("from kit.test.maths import double", task, {"kit/test/maths.py": RIGHT})
    assert result.outcome == "pass"
