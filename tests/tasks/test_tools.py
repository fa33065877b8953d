import json
import sys

import pytest
from msgspec.structs import replace
from support.sandboxes import ISOLATING, sandbox_or_skip

from calibtui._core.messages import ToolCall
from calibtui._sandbox.workspace import Workspace
from calibtui._tasks.task import Task
from calibtui._tasks.tools import SUBMIT, TOOLS, run_tool

TESTS = b"""from shop.price import double
def test_zero(): assert double(0) == 0
def test_one(): assert double(1) == 2
"""
TASK = Task(
    set="made",
    id="up",
    kind="repo",
    title="",
    prompt="",
    files={"src/shop/price.py": b"def double(n):\n    return n\n", "tests/test_price.py": TESTS},
    hidden={"tests/test_hidden.py": b"def test_hidden(): pass"},
)
PRICE = "src/shop/price.py"


@pytest.fixture
def workspace():
    with Workspace.create(TASK.files) as made:
        yield made


@pytest.fixture
def call(workspace):
    def run(name, raw=None, /, *, task=TASK, sandbox="auto", **arguments):
        runs_code = name in ("shell", "run_tests")
        made = ToolCall("1", name, json.dumps(arguments) if raw is None else raw)
        return run_tool(made, task, workspace, sandbox_or_skip(sandbox) if runs_code else None)

    return run


def test_the_tools_are_declared():
    assert {tool.name: tool.parameters["required"] for tool in TOOLS} == {
        "list_files": [],
        "read_file": ["path"],
        "write_file": ["path", "content"],
        "edit_file": ["path", "old", "new"],
        "run_tests": [],
        "shell": ["command"],
        SUBMIT: [],
    }


async def test_a_bug_is_found_and_mended(call):
    listing = await call("list_files", "")
    assert (listing.text, listing.summary) == (f"{PRICE}\ntests/test_price.py", "2 files")
    read = await call("read_file", path=f"/workspace/{PRICE}", start_line=None)
    assert (read.text, read.summary) == (TASK.files[PRICE].decode(), "2 lines")
    before = await call("run_tests")
    # Nothing but this run, and in particular nothing of the one that warmed pytest up.
    assert before.text.count(" passed") == 1
    assert "rehearsal" not in before.text
    assert (before.summary, before.is_error) == ("1 passed, 1 failed", False)
    assert "assert 1 == 2" in before.text
    assert before.tests[1].name == "tests/test_price.py::test_one"
    edit = await call("edit_file", path=PRICE, old="return n", new="n *= 2\n    return n")
    assert edit.summary == "+1 −0"
    assert "+    n *= 2\n" in edit.diff
    assert (await call("run_tests", path="tests")).summary == "2 passed"
    assert (await call("run_tests", path="tests/test_price.py::test_one")).summary == "1 passed"
    assert not (await call(SUBMIT, "{not JSON")).is_error


@pytest.mark.parametrize(
    ("name", "raw", "hint"),
    [
        ("read_files", "{}", "Did you mean read_file"),
        ("read_file", '{"path": ', "not valid JSON"),
        ("read_file", "[" * 100_000, "not valid JSON"),
        ("read_file", '["a"]', "not a JSON object"),
        ("read_file", "{}", "`path` is missing"),
        ("read_file", '{"file_path": "a"}', "Unknown argument 'file_path'"),
        ("read_file", '{"path": 3}', "must be a string"),
        ("read_file", '{"path": "a", "end_line": true}', "whole number"),
        ("read_file", '{"path": "nope"}', "does not exist"),
        ("read_file", '{"path": "tests/test_hidden.py"}', "does not exist"),
        ("read_file", '{"path": "src"}', "is a folder"),
        ("read_file", '{"path": "a\\u0000\\ud800"}', "not a usable path"),
        ("read_file", json.dumps({"path": PRICE, "start_line": 9}), "lines 1 to 2"),
        ("list_files", '{"path": ".."}', "outside the workspace"),
        ("list_files", '{"path": "nope"}', "does not exist"),
        ("write_file", '{"path": "../x", "content": ""}', "outside the workspace"),
        ("write_file", '{"path": "", "content": ""}', "is a folder"),
        ("write_file", json.dumps({"path": f"{PRICE}/x", "content": ""}), "needs a folder"),
        ("write_file", json.dumps({"path": "x" * 20_000, "content": ""}), "too long"),
        ("edit_file", json.dumps({"path": PRICE, "old": "n", "new": ""}), "lines 1 and 2"),
        ("edit_file", json.dumps({"path": PRICE, "old": "return m", "new": ""}), "at line 2"),
        ("edit_file", json.dumps({"path": PRICE, "old": "", "new": "x"}), "is empty"),
        ("run_tests", '{"path": "--version"}', "no files at"),
        ("run_tests", '{"path": "tests/test_price.py::nope"}', "not found"),
        ("shell", '{"command": "a\\u0000"}', "NUL"),
        ("shell", json.dumps({"command": "#" * 200_000}), "too long"),
    ],
    ids=lambda value: value[:30],
)
async def test_a_mistake_is_explained(call, workspace, name, raw, hint):
    output = await call(name, raw)
    assert output.is_error
    assert hint in output.text
    assert len(output.text.encode()) <= 10_000
    assert str(workspace.path) not in output.text
    assert workspace.files() == TASK.files


async def test_writing_makes_folders_and_keeps_modes(call, workspace):
    made = await call("write_file", '{"path": "a/b.sh", "content": "one\ntwo\n"}')
    assert (made.summary, made.diff.splitlines()[0]) == ("+2 −0", "--- /dev/null")
    (workspace.path / "a/b.sh").chmod(0o755)
    assert (await call("write_file", path="a/b.sh", content="1\n")).summary == "+1 −2"
    assert workspace.read("a/b.sh") == b"1\n"
    assert (workspace.path / "a/b.sh").stat().st_mode & 0o100


async def test_an_edit_keeps_line_endings_and_stray_bytes(call, workspace):
    workspace.write("old.txt", b"caf\xe9\r\na\r\nb\r\n")
    await call("edit_file", path="old.txt", old="a\nb", new="c\nd")
    assert workspace.read("old.txt") == b"caf\xe9\r\nc\r\nd\r\n"


async def test_a_long_file_is_read_in_pages_that_join_up(call, workspace):
    lines = [f"line {number}" for number in range(9000)]
    workspace.write("long", "\n".join(lines).encode())
    seen = []
    while len(seen) < len(lines):
        page = await call("read_file", path="long", start_line=str(len(seen) + 1))
        *shown, note = page.text.split("\n")
        seen += shown
        assert len(page.text) < 31_000
        assert (f"start_line={len(seen) + 1}" in note) == (len(seen) < len(lines))
    assert seen == lines


async def test_a_long_listing_says_that_it_is_cut(call, workspace):
    for number in range(400):
        workspace.write(f"data/deep/er/{number}", b"")
    listing = await call("list_files")
    assert PRICE in listing.text
    assert "There are more" in listing.text


@pytest.mark.parametrize("sandbox", [*ISOLATING, "none"])
async def test_the_shell_has_python_and_pytest_and_reports_changes(call, workspace, sandbox):
    command = f"""python -c 'print("def double(n): return 2 * n")' > {PRICE} && pytest
    printf '#!/bin/sh\\necho ran' > run; chmod +x run; ./run
    python -c 'import json; json.loads("")'
    """
    output = await call("shell", command=command, sandbox=sandbox)
    assert (output.summary, output.is_error) == ("exit 1", False)
    assert "2 passed" in output.text
    assert "\nran\n" in output.text
    assert "+def double(n): return 2 * n" in output.diff
    assert str(workspace.path.parent) not in output.text
    assert sys.base_prefix.startswith("/usr") or sys.base_prefix not in output.text
    assert set(workspace.files()) == {*TASK.files, "run"}


async def test_output_is_bounded_and_valid(call):
    noise = r"echo first; head -c 1000000 /dev/zero | tr '\0' '\377'; printf '\0last'"
    output = await call("shell", command=noise)
    assert len(output.text.encode()) <= 10_000
    assert output.text.startswith("first\n")
    assert output.text.endswith("last\n[exit 0]")
    assert "\0" not in output.text


async def test_a_timeout_is_told_to_the_solver(call, workspace, monkeypatch):
    monkeypatch.setattr("calibtui._tasks.tools.SHELL_SECONDS", 0.3)
    output = await call("shell", command="echo hi; sleep 300", task=replace(TASK, timeout=0.1))
    assert (output.summary, output.is_error) == ("timed out", True)
    assert output.text == "hi\n[Stopped: the command ran for more than 0.3 s.]"
    workspace.write(PRICE, b"import time\ndef double(n): return time.sleep(300) if n else 0")
    output = await call("run_tests", task=replace(TASK, timeout=1))
    assert output.summary == "timed out"
    assert "Stopped in tests/test_price.py::test_one" in output.text


async def test_tests_that_cannot_load_or_are_absent(call, workspace):
    workspace.write(PRICE, b"def (")
    output = await call("run_tests")
    assert output.summary == "1 failed"
    assert "SyntaxError" in output.tests[0].message
    assert (await call("run_tests", path="src")).summary == "no tests"
