import gzip
import json
from pathlib import Path

import pytest
from support.shared import DATA, needs_shared_data

from calibtui._core.errors import InputError
from calibtui._files.text import read_text
from calibtui._sandbox.choose import choose_sandbox
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.workspaces import reference_of

# Both functions have names that pytest would collect, and the check calls each by name.
RECORD = {
    "task_id": "Mini/0",
    "prompt": (
        "import math\n\ndef test_up(n):\n    return n + 1\n\n"
        'def test_down(n):\n    """Undo test_up. Café \u2028 \\d"""\n'
    ),
    "entry_point": "test_down",
    "canonical_solution": "    return math.floor(n) - 1\n",
    "test": "def check(candidate):\n    assert candidate(test_up(4)) == 4 == test_down(5)\n",
}
RECORDS = [RECORD, RECORD | {"task_id": "Mini/1", "note": None}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def load(content, name="Mini.jsonl"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_tasks(name)


def with_fields(**fields):
    return json.dumps(RECORD | fields)


async def outcome(task, files):
    return (await grade_files(task, files, choose_sandbox())).outcome


def test_a_record_becomes_a_code_task():
    task_set = load(LINES)
    task = find_task(task_set, "0")
    assert (task_set.name, task.id, task.name, task.kind) == ("Mini", "Mini/0", "Mini/0", "code")
    assert task.preamble == task.files["solution.py"].decode() == RECORD["prompt"]
    assert RECORD["prompt"] in task.prompt
    assert "floor" not in task.prompt
    assert "check" not in task.prompt


async def test_only_the_check_is_collected():
    task = load(LINES).tasks[0]
    grade = await grade_files(task, reference_of(task), choose_sandbox())
    assert grade.outcome == "pass"
    assert [test.name for test in grade.tests] == ["test_solution.py::test_check"]
    assert await outcome(task, task.files) == "fail"


async def test_a_solver_may_use_the_prompts_helpers_but_not_replace_them():
    task = load(with_fields(test="def check(f):\n    assert f(test_up(4)) == 4\n")).tasks[0]
    honest = b"def test_down(n):\n    return math.floor(test_up(n)) - 2\n"
    cheat = b"def test_up(n):\n    return n\n\ndef test_down(n):\n    return n\n"
    assert await outcome(task, {"solution.py": honest}) == "pass"
    assert await outcome(task, {"solution.py": cheat}) == "fail"


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": RECORD["prompt"].partition('    """')[0]},
        {"prompt": RECORD["prompt"].rstrip()},
        {"test": RECORD["test"] + "\ncheck(test_down)\n"},
    ],
    ids=["bare signature", "no last newline", "calls check itself"],
)
async def test_other_copies_of_the_format(fields):
    task = load(with_fields(**fields)).tasks[0]
    assert await outcome(task, reference_of(task)) == "pass"
    assert await outcome(task, task.files) == "fail"


async def test_a_check_that_needs_an_absent_package_is_an_error():
    task = load(with_fields(test="import no_such_package\n" + RECORD["test"])).tasks[0]
    assert await outcome(task, reference_of(task)) == "error"


def test_the_solution_is_optional():
    assert not load(with_fields(canonical_solution=None)).tasks[0].has_reference


SAVED = {
    "bom": LINES.encode("utf-8-sig"),
    "crlf and blank lines": "\r\n" + LINES.replace("\n", "\r\n \r\n"),
    "utf-16": LINES.encode("utf-16"),
    "gzip": gzip.compress(LINES.encode()),
    "array": json.dumps(RECORDS, indent=2),
    "pretty objects": "".join(json.dumps(record, indent=2) for record in RECORDS),
    "joined files": b"".join(json.dumps(record).encode("utf-8-sig") for record in RECORDS),
}


@pytest.mark.parametrize("name", ["Mini.jsonl.gz", "Mini.JSON", "Mini"])
@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved(form, name):
    assert load(SAVED[form], name).tasks == load(LINES).tasks


BROKEN = {
    "the file has no tasks": " \n[]\n",
    "line 2: not valid JSON": LINES[:-20],
    "line 4: not a JSON object": LINES + "\n7",
    "has no closing ]": json.dumps(RECORDS)[:-1],
    "line 3: 'task_id' repeats 'Mini/0'": LINES + with_fields(),
    "line 3: 'test' is missing": LINES + with_fields(test=None),
    "line 1: 'prompt' is missing": with_fields(prompt=None),
    "'prompt' cannot be ['x']": with_fields(prompt=["x"]),
    "surrogate": with_fields(prompt="\ud800"),
    "the prompt does not define": with_fields(entry_point="x; import os"),
    "does not define check": with_fields(test="assert True"),
    "'test' is not valid Python": with_fields(test="def check(:"),
    "'task_id' cannot be": with_fields(task_id="a\x1b[0m"),
    "'a' has two values": '{"a": 1, "a": 2}',
    "not a known task format": '{"question": "Why?"}',
    "not usable JSON": "[" * 100_000,
    "damaged or cut short": gzip.compress(LINES.encode())[:-9],
    "not UTF-8": b"\x89PNG\r\n\x1a\n\0",
    "byte-order mark": LINES.encode("utf-16-le"),
    "line 1: not valid JSON": f"```json\n{LINES}```\n",
    "line 3: not valid JSON": f"{LINES}// end",
    "zip archive": b"PK\x03\x04",
    "Git LFS": "version https://git-lfs.example/spec/v1\n",
}


@pytest.mark.parametrize("expected", BROKEN)
def test_a_broken_file_gives_one_line(expected):
    with pytest.raises(InputError) as caught:
        load(BROKEN[expected])
    assert "Mini.jsonl" in caught.value.cause
    assert expected in caught.value.cause
    assert caught.value.hint


def test_the_size_limit_holds_after_unpacking():
    Path("bomb").write_bytes(gzip.compress(b" " * 1_000_001))
    with pytest.raises(InputError, match="larger than the limit of 1 MB"):
        read_text(Path("bomb"), 1_000_000)


@pytest.fixture(scope="module")
def benchmark():
    return load_tasks(str(DATA / "tasks" / "humaneval" / "HumanEval.jsonl.gz"))


@needs_shared_data
def test_the_real_benchmark_loads(benchmark):
    assert [task.name for task in benchmark.tasks] == [f"HumanEval/{n}" for n in range(164)]


@needs_shared_data
@pytest.mark.parametrize("number", ["0", "10", "32", "33", "38", "50"])  # most have helpers
async def test_a_sample_of_the_real_benchmark(benchmark, number):
    task = find_task(benchmark, number)
    assert await outcome(task, reference_of(task)) == "pass"
    assert await outcome(task, task.files) == "fail"
