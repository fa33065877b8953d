import json
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.sandboxes import sandbox_or_skip
from support.shared import DATA, needs_shared_data

from calibtui._core.errors import InputError
from calibtui._core.messages import Message, Reply
from calibtui._sandbox.environments import check_requirement
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.grading import suite
from calibtui._tasks.grading.grade import grade_files, grade_reply
from calibtui._tasks.workspaces import reference_of

OPENING = "import math\nfrom random import randint\nSIDES = 6\ndef task_func(n):\n"
# The tests use the solution's imports and constants, and patch a name in the module they share.
CHECKS = """\
import unittest
from unittest.mock import patch
class TestCases(unittest.TestCase):
    @patch(__name__ + ".randint", return_value=4)
    def test_patched(self, roll):
        self.assertEqual(task_func(3), 12)
        roll.assert_called_with(1, SIDES)
    def test_none(self):
        for n in (0, -1):
            with self.subTest(n=n):
                self.assertTrue(math.isclose(task_func(n), 0))
class TestsThatAreNeverRun(unittest.TestCase):
    def test_false(self):
        self.fail()
"""
BODY = "    return sum(randint(1, SIDES) for _ in range(n))\n"
RIGHT = f"def task_func(n):\n{BODY}"
RECORD = {
    "task_id": "Dice/0",
    "complete_prompt": f'{OPENING}    """Total n throws. A secret of the docstring."""\n',
    "instruct_prompt": f"Total n throws. Start with:\n```\n{OPENING}```",
    "code_prompt": OPENING,
    "canonical_solution": BODY,
    "test": CHECKS,
    "entry_point": "task_func",
    "libs": "['random']",
}


def load(options="", **fields):
    Path("Dice.jsonl").write_text(json.dumps(RECORD | fields))
    return load_tasks(f"Dice.jsonl{options}").tasks[0]


def with_methods(methods):
    return load(test=f"import unittest\nclass TestCases(unittest.TestCase):\n{methods}")


async def graded(task, code=RIGHT):
    """In the plain sandbox, since these tasks need no package."""
    return await grade_files(task, {"solution.py": code.encode()}, sandbox_or_skip())


def test_complete_and_instruct_are_separate_sets_with_the_same_tests():
    complete, instruct = load(), load(":instruct")
    assert (complete.set, instruct.set) == ("Dice", "Dice-instruct")
    assert RECORD["complete_prompt"] in complete.prompt
    assert instruct.prompt == RECORD["instruct_prompt"]
    assert b"secret" not in instruct.files["solution.py"]
    assert complete.hidden == instruct.hidden
    assert "sum(" not in complete.prompt + instruct.prompt


def test_every_package_is_pinned():
    environment = load().environment
    assert environment.python == "3.10"
    for requirement in environment.packages:
        check_requirement(requirement)
        assert "==" in requirement


async def test_the_solution_and_the_tests_share_a_module():
    task = load()
    grade = await grade_files(task, reference_of(task), sandbox_or_skip())
    assert [(test.name.partition("::")[2], test.status) for test in grade.tests] == [
        ("test_none", "passed"),
        ("test_patched", "passed"),
    ]
    assert grade.outcome == "pass"
    assert (await grade_files(task, task.files, sandbox_or_skip())).outcome == "fail"


@pytest.mark.parametrize("text", [BODY, f"```python\n{RIGHT}```"], ids=["body", "no imports"])
async def test_a_reply_may_leave_out_what_the_prompt_gave(text):
    reply = Reply(Message("assistant", text))
    assert (await grade_reply(load(":instruct"), reply, sandbox_or_skip())).outcome == "pass"


async def test_a_failed_subtest_fails_its_own_test():
    grade = await graded(load(), RIGHT.replace("range(n)", "range(abs(n))"))
    assert [test.status for test in grade.tests] == ["failed", "passed"]
    assert grade.detail == "1 passed, 1 failed. test_none: AssertionError: False is not true"


async def test_a_message_that_starts_with_a_rule_is_still_quoted():
    grade = await graded(load(), "def task_func(n): raise LookupError('\\n***\\n No corpus')")
    assert grade.detail == "2 failed. test_none: LookupError: No corpus"


@pytest.mark.parametrize(
    "code",
    [
        "def task_func(n): sys.exit(0)",
        "os._exit(0)",
        "def task_func(n): raise unittest.SkipTest",
        "import unittest\nraise unittest.SkipTest",
        "def task_func(n): raise KeyboardInterrupt",
        "class TestCases: pass\ndef test_none(): pass\ndef test_patched(): print('PASSED')",
        "import unittest\nunittest.TestCase.run = lambda test, result: result.addSuccess(test)",
    ],
)
async def test_a_solution_cannot_pass_without_solving(code):
    assert (await graded(load(), code)).outcome == "fail"


async def test_the_solutions_own_tests_and_main_are_not_run():
    extra = "def test_mine(): 1 / 0\nif __name__ == '__main__': 1 / 0\n"
    assert (await graded(load(), RIGHT + extra)).outcome == "pass"


async def test_a_fault_in_the_classs_tear_down_is_a_failure():
    task = with_methods(" def test_a(self): pass\n @classmethod\n def tearDownClass(cls): 1 / 0")
    grade = await graded(task)
    assert (grade.outcome, "ZeroDivisionError" in grade.detail) == ("fail", True)


async def test_pytest_and_the_tests_do_not_disturb_each_other():
    task = with_methods(
        " def test_logs_in_an_empty_folder(self):\n"
        "  import logging\n"
        "  logging.basicConfig(filename='made.log')\n"
        "  self.assertEqual(os.listdir(), ['made.log'])\n"
        " def test_never_stops_its_patch(self):\n"
        "  unittest.mock.patch('os.getcwd', side_effect=OSError).start()\n"
    )
    assert (await graded(task)).outcome == "pass"


@pytest.mark.parametrize("field", ["test", "code_prompt"])
async def test_an_absent_package_is_an_error(field):
    grade = await graded(load(**{field: f"from absent.part import thing\n{RECORD[field]}"}))
    assert (grade.outcome, "import absent" in grade.detail) == ("error", True)


def test_a_solvers_file_cannot_stand_in_for_a_package():
    task = replace(load(test=f"import numpy as helper\n{CHECKS}"), kind="repo")
    work = dict.fromkeys(["solution.py", "helper.py", "numpy/__init__.py"], b"")
    assert set(suite.grading_tree(task, work)) == {"solution.py", "helper.py", *task.hidden}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"test": "class Other: pass"}, "'test' has no tests"),
        ({"test": "class TestCases(:"}, "'test' is not valid Python"),
        ({"code_prompt": None}, "'code_prompt' is missing"),
        ({"entry_point": "other"}, "'entry_point' is 'other'"),
        ({"instruct_prompt": ""}, "'instruct_prompt' is empty"),
    ],
)
def test_a_broken_record_names_its_line_and_field(fields, expected):
    with pytest.raises(InputError, match=f"Dice.jsonl, line 1: {expected}"):
        load(":instruct", **fields)


@needs_shared_data
def test_the_real_benchmark_loads():
    tasks = load_tasks(str(DATA / "tasks" / "bigcodebench" / "BigCodeBench.jsonl.gz")).tasks
    assert [task.name for task in tasks] == [f"BigCodeBench/{n}" for n in range(1140)]
    assert len({task.environment for task in tasks}) == 1
