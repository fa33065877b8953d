import csv
import json
from collections import Counter
from pathlib import Path

import pytest
from support.sandboxes import sandbox_or_skip
from support.shared import DATA, needs_shared_data

from calibtui._core.errors import InputError
from calibtui._core.messages import Message, Reply
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.grading.grade import grade_files, grade_reply
from calibtui._tasks.workspaces import reference_of

FULL = {
    "task_id": 7,
    "text": "Write a function to halve a number.",
    "code": "def halve(secret): \r\n\treturn secret / 2",
    "test_setup_code": "",
    "test_list": ["assert halve(4) == 2", "assert halve(1) == 0.5"],
    "challenge_test_list": ["assert halve(0) == 99"],
}
SANITIZED = {
    "text": None,
    "prompt": "Halve it.",
    "test_setup_code": None,
    "test_imports": ["import math"],
    "test_list": ["assert math.isclose(halve(1), 0.5)"],
}
WITH_A_CLASS = {
    "code": "class Box:\r\n  size = 4\r\ndef halve(box):\r\n  return box.size / 2",
    "test_setup_code": "box = Box() \r\nbox.size = 6",
    "test_list": ["assert halve(box) == 3"],
}


def load(**fields):
    Path("halves.jsonl").write_text(json.dumps(FULL | fields))
    return load_tasks("halves.jsonl").tasks[0]


def called(name):
    return {"code": FULL["code"].replace("halve", name), "test_list": [f"assert {name}(4) == 2"]}


async def grade_of(task, text):
    return await grade_reply(task, Reply(Message("assistant", text)), sandbox_or_skip())


def test_the_solver_sees_the_sentence_and_the_asserts():
    task = load()
    assert (task.name, task.entry_point) == ("halves/7", "halve")
    assert all(line in task.prompt for line in [FULL["text"], *FULL["test_list"]])
    assert "secret" not in task.prompt + task.files["solution.py"].decode()
    assert "99" not in task.prompt
    assert "box = Box() \nbox.size = 6\nassert" in load(**WITH_A_CLASS).prompt


def test_a_table_holds_the_lists_as_text():
    with Path("halves.csv").open("w", newline="") as file:
        csv.writer(file).writerows([FULL.keys(), FULL.values()])
    assert load_tasks("halves.csv").tasks == (load(),)


@pytest.mark.parametrize(
    "fields",
    [{}, SANITIZED, WITH_A_CLASS, *map(called, ["check", "test_1", "sum"])],
    ids=["full", "sanitized", "set-up", "check", "test_1", "sum"],
)
async def test_the_reference_passes_and_the_stub_fails(fields):
    task = load(**fields)
    grade = await grade_files(task, reference_of(task), sandbox_or_skip())
    assert (grade.outcome, len(grade.tests)) == ("pass", len((FULL | fields)["test_list"]))
    assert (await grade_files(task, task.files, sandbox_or_skip())).outcome == "fail"


async def test_a_failure_quotes_its_assert():
    grade = await grade_of(load(), "def halve(n): return n // 2")
    assert grade.detail == "1 passed, 1 failed. test_2: assert halve(1) == 0.5"


async def test_a_class_that_only_the_tests_use_is_taken_from_another_block():
    text = "```python\nclass Box: size = 0\n```\n```python\ndef halve(b): return b.size / 2\n```"
    assert (await grade_of(load(**WITH_A_CLASS), text)).outcome == "pass"


@pytest.mark.parametrize("body", ["raise SystemExit(0)", "import pytest; pytest.skip()"])
async def test_leaving_early_fails(body):
    assert (await grade_of(load(), f"def halve(n):\n    {body}")).outcome == "fail"


@pytest.mark.parametrize(("statements", "tier"), [(5, "easy"), (6, "hard")])
def test_the_tier_follows_the_references_size(statements, tier):
    code = "def halve(n):\n" + "  n = n  # a comment\n\n" * (statements - 2) + "  return n / 2"
    assert load(code=code).tier == tier


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"test_list": []}, "'test_list' has no tests"),
        ({"test_list": ["halve(4) == 2"]}, "'test_list' has .* asserts nothing"),
        ({"test_list": ["assert other(4)"]}, "'test_list' uses nothing"),
        ({"test_list": 3}, "'test_list' must be a list"),
        ({"test_setup_code": "x ="}, "'test_setup_code' is not valid Python"),
        ({"text": None}, "'text' is missing"),
    ],
)
def test_a_broken_record_names_its_line_and_field(fields, expected):
    with pytest.raises(InputError, match=f"halves.jsonl, line 1: {expected}"):
        load(**fields)


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "easy", "hard"), [("mbpp.jsonl", 513, 461), ("sanitized-mbpp.json", 254, 173)]
)
def test_the_real_benchmark_loads(name, easy, hard):
    tasks = load_tasks(str(DATA / "tasks" / "mbpp" / name)).tasks
    assert Counter(task.tier for task in tasks) == {"easy": easy, "hard": hard}
