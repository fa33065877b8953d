"""Every bundled task can be solved, is not solved already, and has the right key."""

import ast
import contextlib
import io
import re
import runpy
import sys
from statistics import median
from types import ModuleType

import pytest
from msgspec.structs import replace
from support.shared import ROOT

from calibtui._sandbox.choose import choose_sandbox
from calibtui._tasks.catalog import bundled_names, load_tasks
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.workspaces import reference_of

SETS = {name: load_tasks(name) for name in bundled_names()}
GRADED = [task for each in SETS.values() for task in each.tasks if task.kind != "question"]
RUNGS = ("easy", "medium", "hard")


def name_of(task):
    return task.name


@pytest.fixture(scope="module")
def sandbox():
    return choose_sandbox()


def test_every_set_is_listed():
    assert {file.parent.name for file in ROOT.glob("tasksets/*/set.toml")} == set(SETS)
    assert [len(SETS[name].tasks) for name in ("prints", *RUNGS)] == [40, 15, 15, 15]


@pytest.mark.parametrize("name", SETS)
def test_a_set_says_where_it_came_from(name):
    assert SETS[name].name == SETS[name].source == name
    assert "model-written" in SETS[name].description.lower()
    assert all(task.has_reference and task.tier for task in SETS[name].tasks)


@pytest.mark.parametrize("task", GRADED, ids=name_of)
async def test_the_reference_passes(task, sandbox):
    if task.set == "frontier":  # whose visible examples must agree with it too
        examples = {"tests/test_shown.py": task.files["tests/test_examples.py"]}
        task = replace(task, hidden=task.hidden | examples)
    grade = await grade_files(task, reference_of(task), sandbox)
    assert grade.outcome == "pass", grade.detail
    assert len(grade.tests) >= 3


@pytest.mark.parametrize("task", [one for one in GRADED if one.kind == "code"], ids=name_of)
def test_a_code_stub_fails(task, monkeypatch):
    """Without a sandbox, which would cost far more than a function that only raises."""
    solution, tests = ModuleType("solution"), {}
    monkeypatch.setitem(sys.modules, "solution", solution)
    exec(task.files["solution.py"], vars(solution))
    with pytest.raises(NotImplementedError):
        exec(task.hidden["test_solution.py"], tests)
        for name, test in tests.items():
            if name.startswith("test_") and not test.__code__.co_argcount:
                test()


@pytest.mark.parametrize("task", [one for one in GRADED if one.kind == "repo"], ids=name_of)
async def test_a_repos_start_fails(task, sandbox):
    grade = await grade_files(task, task.files, sandbox)
    assert (grade.outcome, grade.reason) == ("fail", "tests"), grade.detail


@pytest.mark.parametrize("task", SETS["prints"].tasks, ids=name_of)
def test_the_key_is_what_the_program_prints(task):
    program = re.search(r"```python\n(.*)\n```", task.prompt, re.DOTALL)[1]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(program, {"__name__": "__main__"})
    assert printed.getvalue() == f"{task.answer}\n"
    assert re.fullmatch(r"[\w-]+( [\w-]+)*", task.answer, re.ASCII)
    assert len(task.answer) <= 12
    lines = program.splitlines()
    assert len(lines) <= 10
    assert max(map(len, lines)) <= 60


def count_tests(source):
    return sum(
        isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
        for node in ast.parse(source).body
    )


def medians(rung):
    """Words of prompt, lines of reference and number of tests."""
    sizes = [
        (
            len(task.prompt.partition("```python")[0].split()),
            len([line for line in task.reference["solution.py"].splitlines() if line.strip()]),
            count_tests(task.hidden["test_solution.py"]),
        )
        for task in SETS[rung].tasks
    ]
    return [median(column) for column in zip(*sizes, strict=True)]


def test_the_rungs_rise_as_the_manual_says():
    manual = (ROOT / "docs/guides/tasks.md").read_text(encoding="utf-8")
    figures = [medians(rung) for rung in RUNGS]
    for rung, row in zip(RUNGS, figures, strict=True):
        assert f"| `{rung}` | {' | '.join(map(str, row))} |" in manual
    for easy, medium, hard in zip(*figures, strict=True):
        assert easy < medium < hard


@pytest.mark.parametrize("task", SETS["frontier"].tasks, ids=name_of)
def test_a_frontier_task_is_as_large_as_the_manual_says(task):
    manual = (ROOT / "docs/guides/tasks.md").read_text(encoding="utf-8")
    words = len(task.prompt.split())
    tests = count_tests(task.hidden["tests/test_hidden.py"])
    assert (task.tier, task.max_steps) == ("frontier", 40)
    assert 1500 <= words <= 2500
    assert tests >= 40
    assert re.search(rf"\| `{task.id}` \|.*\| {round(words, -2):,} \| {tests} \|", manual)


def test_everyday_is_what_its_tables_give():
    maker = runpy.run_path(str(ROOT / "tasksets/make_everyday.py"))
    topics = {topic.name: topic for topic in maker["topics"]()}
    tasks = SETS["everyday"].tasks
    for task in tasks:
        topic, right = topics[task.domain], "AB".index(task.answer)
        values = topic.values[task.choices[right]], topic.values[task.choices[1 - right]]
        assert topic.gap(*values) >= topic.least_gaps[maker["TIERS"].index(task.tier)]
    assert len({task.digest() for task in tasks}) == 2 * sum(t.answer == "A" for t in tasks) == 96
