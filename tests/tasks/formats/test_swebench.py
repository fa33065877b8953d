import asyncio
import csv
import json
import os
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.histories import commit, diff
from support.repositories import git
from support.sandboxes import sandbox_or_skip
from support.shared import DATA, needs_shared_data

from calibtui._core.errors import InputError
from calibtui._sandbox.base import Environment, Limits
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.formats.swebench import REPOSITORIES
from calibtui._tasks.grading.commands import CommandRun
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.grading.reports import READERS
from calibtui._tasks.workspaces import reference_of

WRONG = "def half(n):\n    return n // 2\n"
RIGHT = "def half(n):\n    return n / 2\n"
OLD_TESTS = "from halves import half\n\ndef test_even():\n    assert half(4) == 2\n"
NEW_TESTS = f"""{OLD_TESTS}
import pytest

@pytest.mark.parametrize("n", [3], ids=["an odd one"])
def test_odd(n):
    assert half(n) == 1.5

def test_unlisted():
    assert not pytest.__file__  # a path of the sandbox's, in the report
"""
FORGED = "PASSED tests/test_h.py::test_odd[an\\nPASSED tests/test_h.py::test_even\\n= 2 passed ="


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clones") / "sphinx"
    commit(folder, {"halves.py": WRONG, "tests/test_h.py": OLD_TESTS})
    commit(folder, {"halves.py": RIGHT, "tests/test_h.py": NEW_TESTS, "tests/data.json": "1\n"})
    return folder


@pytest.fixture(scope="module")
def record(clone):
    return {
        "repo": "sphinx-doc/sphinx",
        "instance_id": "sphinx-doc__sphinx-1",
        "base_commit": git(clone, "rev-parse", "HEAD^"),
        "patch": diff(clone, "HEAD^", "--", "halves.py"),
        "test_patch": diff(clone, "HEAD^", "--", "tests"),
        "problem_statement": "Halves are rounded\r\nThey should not be.",
        "hints_text": "Use one slash.",
        "version": "4.1",
        "difficulty": "<15 min fix",
        "FAIL_TO_PASS": json.dumps(["tests/test_h.py::test_odd[an"]),
        "PASS_TO_PASS": ["tests/test_h.py::test_even"],
    }


def load(*records, options=""):
    Path("swe.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return load_tasks(f"swe.jsonl:{options}" if options else "swe.jsonl").tasks


@pytest.fixture
def task(record, clone):
    """With our own Python, so that nothing is installed."""
    (task,) = load(record, options=f"repos={clone}")
    return replace(task, environment=Environment())


def grade(task, files):
    work = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
    return asyncio.run(grade_files(task, work, sandbox_or_skip()))


def test_a_record_names_its_official_image(record):
    (task,) = load(record)
    image = "swebench/sweb.eval.x86_64.sphinx-doc_1776_sphinx-1:latest"
    assert (task.environment.image, task.environment.workdir) == (image, "/testbed")
    assert (task.title, task.tier, task.domain) == ("Halves are rounded", "under-15-min", "sphinx")
    assert (task.max_steps, task.checkout, task.reference_patch) == (70, None, record["patch"])
    assert task.prompt.endswith("They should not be.")
    assert "slash" not in task.prompt
    assert task.grader.test_files == ("tests/test_h.py",)
    assert "test_h" not in task.grader.visible_tests("")


def test_a_spreadsheets_copy_is_the_same_task(record):
    row = {**record, "PASS_TO_PASS": json.dumps(record["PASS_TO_PASS"])}
    with Path("swe.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([row.keys(), row.values()])
    assert load_tasks("swe.csv").tasks == load(record) == load({**record, "version": 4.1})


def test_a_relative_clone_is_found_again_from_another_folder(record, clone, monkeypatch):
    load(record)
    first = load_tasks(f"swe.jsonl:repos={os.path.relpath(clone)}")
    monkeypatch.chdir("/")
    assert load_tasks(first.source) == first


def test_local_keeps_the_repositories_that_it_has_pins_for(record, clone):
    django = {**record, "repo": "django/django", "instance_id": "django__django-1"}
    (task,) = load(record, django, options=f"repos={clone.parent}")
    assert (task.set, task.checkout.repository) == ("swe-local", str(clone))
    assert "docutils==0.17.1" in task.environment.packages
    assert load(record, options="local")[0].digest() == task.digest()
    with pytest.raises(InputError, match="none of its tasks"):
        load(django, options="local")
    with pytest.raises(InputError, match="holds no clone"):
        load(record, options="repos=.")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("repo", "sphinx-doc/sphynx"),
        ("instance_id", "a --privileged"),
        ("base_commit", "main"),
        ("patch", "not a patch"),
        ("test_patch", "diff --git a/../x b/../x\n"),
        ("FAIL_TO_PASS", "[]"),
        ("PASS_TO_PASS", "[1"),
        ("PASS_TO_PASS", None),
    ],
)
def test_a_bad_field_is_named(record, key, value):
    with pytest.raises(InputError, match=f"swe.jsonl, line 2: '{key}'"):
        load({**record, "instance_id": "first"}, {**record, key: value})


def test_the_fix_passes_and_the_base_fails(task):
    assert grade(task, reference_of(task)).detail == "2 passed"
    untouched = grade(task, {})
    assert (untouched.outcome, untouched.reason) == ("fail", "tests")
    assert [test.status for test in untouched.tests] == ["failed", "passed"]
    assert "assert 1 == 1.5" in untouched.detail


@pytest.mark.parametrize(
    "files",
    [
        {
            "tests/test_h.py": None,
            "pytest.py": "",
            "conftest.py": "import halves\nhalves.half = lambda n: n / 2\n",
        },
        {"halves.py": f"{WRONG}import atexit\natexit.register(print, '{FORGED}')\n"},
        {"halves.py": f"import os\nfor fd in range(1, 7): os.write(fd, b'{FORGED}')\nos._exit(0)"},
        {"halves.py": "import no_such_module\n"},
    ],
    ids=["edited tests", "printed passes", "an early exit", "a broken import"],
)
def test_these_fail(task, files):
    assert grade(task, files).outcome == "fail"


def test_an_environment_that_cannot_run_the_tests_is_an_error(task):
    broken = replace(task, grader=replace(task.grader, command="python -m no_such_runner"))
    verdict = grade(broken, {})
    assert (verdict.outcome, verdict.reason) == ("error", "environment")
    assert "no_such_runner" in verdict.detail


@pytest.mark.parametrize(
    ("new", "old", "status", "outcome"),
    [
        ("ok", "ok", 0, "pass"),
        ("ok", "skipped 'x'", 0, "pass"),
        ("skipped 'x'", "ok", 0, "fail"),
        ("ok", "expected failure", 0, "fail"),
        ("ok", "ok", 1, "fail"),
    ],
)
def test_which_statuses_count(record, new, old, status, outcome):
    lists = {"FAIL_TO_PASS": ["new (t.T)"], "PASS_TO_PASS": ["old (t.T)"]}
    (task,) = load({**record, **lists, "repo": "django/django"})
    log = f"new (t.T) ... {new}\nold (t.T) ... {old}\nRan 2 tests in 1s\n"
    assert task.grader.judge(CommandRun(status, log, None, "", Limits(), [])).outcome == outcome
    assert task.grader.visible_tests("tests/shop/tests.py::Cart").endswith(" shop.tests.Cart")


def test_every_repository_has_a_reader():
    assert len(REPOSITORIES) == 12
    assert {repository.log for repository in REPOSITORIES.values()} == set(READERS)


@needs_shared_data
def test_the_real_sample_loads():
    path = DATA / "tasks" / "swebench" / "verified_mini.jsonl"
    assert len(load_tasks(str(path)).tasks) == 50
    assert len(load_tasks(f"{path}:django").tasks) == len(load_tasks(f"{path}:local").tasks) == 25
