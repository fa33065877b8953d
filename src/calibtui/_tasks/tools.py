"""The tools that a solver has in a repo task."""

import asyncio
import difflib
import json
import os
import re
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from calibtui._core.errors import did_you_mean
from calibtui._core.grades import TestResult, ToolOutput
from calibtui._core.messages import ToolCall, ToolSpec
from calibtui._core.text import counted
from calibtui._sandbox.base import Environment, Limits, Sandbox, describe_stop, project_limits
from calibtui._sandbox.diffs import count_changes, diff_files, split_lines
from calibtui._sandbox.snapshots import IGNORED
from calibtui._sandbox.trees import walk
from calibtui._sandbox.workspace import MOUNT_POINT, PathError, Workspace
from calibtui._tasks.grading import suite
from calibtui._tasks.grading.pytest_run import run_pytest, tally, valid_text
from calibtui._tasks.task import Task

PAGE_BYTES = 30_000
LINE_CHARS = 2_000
MAX_LISTED = 300


class ToolUseError(Exception):
    """The solver asked for something that cannot be done. The message tells it how to ask."""


def list_files(workspace: Workspace, path: str = ".") -> ToolOutput:
    start = workspace.path / workspace.locate("." if path == "/" else path)
    if not os.path.lexists(start):
        raise ToolUseError(
            f"{path} does not exist. Call list_files with no path to see everything."
        )
    names: list[str] = []
    pending, folded = [start], False
    for at, place in enumerate(pending):  # breadth first, so that a cut list shows the top levels
        name = place.relative_to(workspace.path).as_posix()
        try:
            if place.is_symlink():
                names.append(f"{name} -> {place.readlink()}")
            elif not place.is_dir():
                names.append(name)
            elif not (children := _children(place)):
                names += [f"{name}/"] * (place != start)
            elif place == start or len(names) + len(pending) - at - 1 + len(children) <= MAX_LISTED:
                pending += children
            else:
                names.append(f"{name}/…")
                folded = True
        except OSError:
            names.append(f"{name} (unreadable)")
    if folded or len(names) > MAX_LISTED:
        text = "\n".join(sorted(names[:MAX_LISTED])) + "\n[There are more. List one folder.]"
        return ToolOutput(text, summary=f"over {MAX_LISTED} files")
    return ToolOutput("\n".join(sorted(names)) or "(empty)", summary=counted(len(names), "file"))


def read_file(
    workspace: Workspace, path: str, start_line: int = 1, end_line: int | None = None
) -> ToolOutput:
    data = workspace.read(path)
    if b"\0" in data:
        raise ToolUseError(f"{path} is a binary file of {counted(len(data), 'byte')}.")
    lines = split_lines(data.decode(errors="replace"))
    if not lines:
        return ToolOutput("(empty file)", summary="0 lines")
    first = max(start_line, 1)
    last = len(lines) if end_line is None or end_line == -1 else min(end_line, len(lines))
    if first > last:
        raise ToolUseError(f"That range is empty: {path} has lines 1 to {len(lines)}.")
    page: list[str] = []
    size = 0
    for line in lines[first - 1 : last]:
        if len(line) > LINE_CHARS:
            line = f"{line[:LINE_CHARS]}[… {len(line) - LINE_CHARS:,} characters left out]\n"
        size += len(line.encode())
        if size > PAGE_BYTES:
            break
        page.append(line)
    text, last = "".join(page), first + len(page) - 1
    if len(page) == len(lines):
        return ToolOutput(text, summary=counted(len(lines), "line"))
    shown = f"lines {first}–{last} of {len(lines)}"
    more = f" Read on with start_line={last + 1}." if last < len(lines) else ""
    return ToolOutput(text.removesuffix("\n") + f"\n[Showing {shown}.{more}]", summary=shown)


def write_file(workspace: Workspace, path: str, content: str) -> ToolOutput:
    if path.endswith("/"):
        raise ToolUseError(
            f"{path} names a folder. Give a file's path; its folders are made for you."
        )
    try:
        before = workspace.read(path)
    except PathError:
        before = None
    return _save(workspace, path, before, content.encode(errors="replace"))


def edit_file(workspace: Workspace, path: str, old: str, new: str) -> ToolOutput:
    before = workspace.read(path)
    text = before.decode(errors="surrogateescape")  # bytes that are not UTF-8 stay as they are
    if not old:
        raise ToolUseError("`old` is empty. Give the text to replace, or use write_file.")
    if "\r\n" in text and text.count("\r\n") == text.count("\n"):
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    first = text.find(old)
    if first < 0:
        raise ToolUseError(f"`old` is not in {path}. It must match exactly.{_nearest(text, old)}")
    if (second := text.find(old, first + 1)) >= 0:
        one, other = (text.count("\n", 0, at) + 1 for at in (first, second))
        raise ToolUseError(
            f"`old` is in {path} more than once (lines {one} and {other})."
            " Include enough of the text around it to match only one place."
        )
    if old == new:
        raise ToolUseError("`old` and `new` are the same, so nothing would change.")
    return _save(workspace, path, before, text.replace(old, new).encode(errors="surrogateescape"))


def _children(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if child.name not in {*IGNORED, ".git"})


def _nearest(text: str, old: str) -> str:
    lines = [line.rstrip("\r\n") for line in split_lines(text)[:5_000]]
    stripped = [line.strip()[:200] for line in lines]
    close = difflib.get_close_matches(old.strip().partition("\n")[0].strip()[:200], stripped, n=1)
    if not close or not close[0]:
        return ""
    at = stripped.index(close[0])
    excerpt = "\n".join(lines[at : at + min(old.strip().count("\n") + 1, 20)])
    return f" The nearest text, at line {at + 1}, is:\n{excerpt}"


def _save(workspace: Workspace, path: str, before: bytes | None, after: bytes) -> ToolOutput:
    workspace.write(path, after)
    name = workspace.locate(path)
    added, removed = count_changes(before or b"", after)
    return ToolOutput(
        f"{'Created' if before is None else 'Updated'} {name} (+{added} -{removed} lines).",
        summary=f"+{added} −{removed}",
        diff=diff_files({} if before is None else {name: before}, {name: after}),
    )


SUBMIT = "submit"
OUTPUT_BYTES = 10_000
SHELL_SECONDS = 30.0
_MOST_SHELL_SECONDS = 300.0  # even where the hidden tests may take longer
_MAX_NAMED = 30  # packages
_MAX_COMMAND_BYTES = 100_000  # Linux takes at most 128 kB in one argument


def _tool(name: str, description: str, *required: str, **about: str) -> ToolSpec:
    properties = {
        key: {"type": "integer" if key.endswith("_line") else "string", "description": text}
        for key, text in about.items()
    }
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return ToolSpec(name, description, schema)


_PATH = "The file's path, relative to the workspace root."
_UNSEEN = "Grading uses other tests, which you cannot see."
_SHELL = (
    "Run a shell command in the workspace root. {} There is no network. Each call starts afresh:"
    " only the workspace's files last, and background processes are ended."
)

TOOLS: tuple[ToolSpec, ...] = (
    _tool(
        "list_files",
        "List the files in the workspace, in all its subfolders.",
        path="A folder to list instead of the whole workspace.",
    ),
    _tool(
        "read_file",
        "Read a text file. A long file comes one page at a time.",
        "path",
        path=_PATH,
        start_line="The first line to show, counting from 1.",
        end_line="The last line to show.",
    ),
    _tool(
        "write_file",
        "Create a file, or replace all of its content. Missing folders are made.",
        "path",
        "content",
        path=_PATH,
        content="The whole new content.",
    ),
    _tool(
        "edit_file",
        "Replace one piece of text in a file.",
        "path",
        "old",
        "new",
        path=_PATH,
        old="The exact text to replace, whitespace included. It must occur exactly once.",
        new="The text to put in its place.",
    ),
    _tool(
        "run_tests",
        f"Run the workspace's tests with pytest. {_UNSEEN}",
        path="A test file, a folder, or file::test. Leave it out to run them all.",
    ),
    _tool(
        "shell",
        _SHELL.format("python and pytest are available, with the standard library only."),
        "command",
        command="The command.",
    ),
    _tool(
        SUBMIT,
        "Finish, and hand in the workspace as it is for grading.",
        summary="What you changed, in a sentence or two.",
    ),
)

_FILE_TOOLS: dict[str, Callable[..., ToolOutput]] = {
    "list_files": list_files,
    "read_file": read_file,
    "write_file": write_file,
    "edit_file": edit_file,
}


def tools_for(task: Task) -> tuple[ToolSpec, ...]:
    """Return TOOLS, with descriptions that fit this task's environment and tests."""
    tools = {tool.name: tool for tool in TOOLS}
    if software := _installed_software(task.environment):
        tools["shell"] = replace(tools["shell"], description=_SHELL.format(software))
    if task.grader and task.grader.visible_tests(""):
        tools["run_tests"] = _tool(
            "run_tests",
            "Run the project's tests with its own command. Grading may add tests of its own.",
            path="Which tests to run, such as a file. Leave it out for the default.",
        )
    return tuple(tools.values())


def _installed_software(environment: Environment) -> str:
    """Say what the shell has installed, or nothing for the default environment."""
    if environment.image:
        root = environment.workdir or MOUNT_POINT
        return f"That is {root}, in a container that has what the project needs installed."
    if not (environment.python or environment.packages):
        return ""
    python = f"python {environment.python}".strip()
    names = [re.split(r"[^\w.-]", package.strip())[0] for package in environment.packages]
    listed = ", ".join(names[:_MAX_NAMED]) + " and others" * (len(names) > _MAX_NAMED)
    packages = f"and these packages: {listed}" if names else "only"
    return f"{python} and pytest are available, with the standard library {packages}."


async def run_tool(
    call: ToolCall, task: Task, workspace: Workspace, sandbox: Sandbox
) -> ToolOutput:
    """Run one tool call.

    A solver's mistake comes back as an error output. A broken machine raises CalibError.
    """
    try:
        if call.name == SUBMIT:  # its summary is a courtesy, so no argument can spoil it
            return ToolOutput("Submitted.", summary="submitted")
        arguments = _arguments(call)
        if call.name in _FILE_TOOLS:
            output = await asyncio.to_thread(_FILE_TOOLS[call.name], workspace, **arguments)
        else:
            diff_since = await asyncio.to_thread(workspace.watch)
            if call.name == "shell":
                output = await _shell(arguments["command"], task, workspace, sandbox)
            else:
                output = await _run_tests(arguments.get("path", ""), task, workspace, sandbox)
            output = replace(output, diff=await asyncio.to_thread(diff_since))
    except (ToolUseError, PathError) as mistake:
        text = valid_text(str(mistake))
        summary = re.split(r"\.\s|\.$|\n", text)[0][:80]
        output = ToolOutput(f"Error: {text}", is_error=True, summary=summary)
    paged = call.name == "read_file" and not output.is_error
    return output if paged else replace(output, text=_bounded(output.text))


def _arguments(call: ToolCall) -> dict[str, Any]:
    specs = {tool.name: tool for tool in TOOLS}
    if call.name not in specs:
        raise ToolUseError(
            f"There is no tool called {call.name!r}. {did_you_mean(call.name, specs)}"
            f"The tools are {', '.join(specs)}."
        )
    schema = specs[call.name].parameters
    properties, required = schema["properties"], schema["required"]
    names = ", ".join(name if name in required else f"{name} (optional)" for name in properties)
    usage = f"{call.name} takes a JSON object with: {names}."
    try:
        given = json.loads(call.arguments.strip() or "{}", strict=False)  # raw newlines are fine
    except (ValueError, RecursionError) as error:
        raise ToolUseError(f"The arguments are not valid JSON: {error}. {usage}") from None
    if not isinstance(given, dict | None):
        raise ToolUseError(f"The arguments are not a JSON object. {usage}")
    arguments = {name: value for name, value in (given or {}).items() if value is not None}
    for name, value in arguments.items():
        if name not in properties:
            raise ToolUseError(
                f"Unknown argument {name!r}. {did_you_mean(name, properties)}{usage}"
            )
        if properties[name]["type"] == "string":
            if not isinstance(value, str):
                raise ToolUseError(f"`{name}` must be a string. {usage}")
            arguments[name] = valid_text(value)
        elif number := re.fullmatch(r"(-?[0-9]{1,12})(\.0)?", str(value).strip()):
            arguments[name] = int(number[1])
        else:
            raise ToolUseError(f"`{name}` must be a whole number. {usage}")
    for name in required:
        if name not in arguments:
            raise ToolUseError(f"`{name}` is missing. {usage}")
    return arguments


async def _shell(command: str, task: Task, workspace: Workspace, sandbox: Sandbox) -> ToolOutput:
    if not command.strip() or "\0" in command:
        raise ToolUseError("The command is empty, or holds a NUL character.")
    if len(command.encode()) > _MAX_COMMAND_BYTES:
        raise ToolUseError("The command is too long. Write it to a file and run that.")
    limits = _limits(workspace, min(max(SHELL_SECONDS, task.timeout), _MOST_SHELL_SECONDS))
    best_shell = 'command -v bash >/dev/null && exec bash -c -- "$1"; exec sh -c -- "$1"'
    result = await sandbox.run(["sh", "-c", best_shell, "sh", command], workspace.path, limits)
    if result.stopped:
        ending = f"Stopped: the command {describe_stop(result.stopped, limits)}."
        summary = "timed out" if result.stopped == "time" else f"over the {result.stopped} limit"
    else:
        ending = summary = f"exit {result.status}"
    text = f"{result.output.rstrip()}\n[{ending}]".lstrip("\n")
    return ToolOutput(text, is_error=bool(result.stopped), summary=summary)


async def _run_tests(path: str, task: Task, workspace: Workspace, sandbox: Sandbox) -> ToolOutput:
    if task.grader and (command := task.grader.visible_tests(path)):
        return await _shell(command, task, workspace, sandbox)
    paths = await asyncio.to_thread(_test_paths, path, workspace)
    if not paths:
        return ToolOutput("There are no test files (test_*.py or *_test.py).", summary="no tests")
    limits = _limits(workspace, task.timeout)
    run = await run_pytest(sandbox, workspace.path, paths, limits, own=suite.own_modules(task))
    tests = [TestResult(name or "pytest", "failed", why) for name, why in run.broken.items()]
    tests += [run.results.get(name, TestResult(name, "not run")) for name in run.collected]
    # The time taken would make otherwise equal episodes differ.
    text = re.sub(r" in \d+\.\d\ds( \(\S+\))?$", "", run.result.output.strip())
    summary = tally(tests) or "no tests"
    during = f" in {run.last_begun}" if run.last_begun else ""
    if stopped := run.result.stopped:
        text += f"\n[Stopped{during}: the tests {describe_stop(stopped, limits)}.]"
        summary = "timed out" if stopped == "time" else f"over the {stopped} limit"
    elif not run.done:
        text += f"\n[The process ended early{during}, with status {run.result.status}.]"
        summary = tally(tests) or "crashed"
    is_error = not (run.done and tests)
    return ToolOutput(text.lstrip(), is_error=is_error, summary=summary, tests=tuple(tests))


def _test_paths(path: str, workspace: Workspace) -> list[str]:
    file, separator, test = path.partition("::")
    place = workspace.locate(file)
    found = walk(workspace.path, unreadable=[])
    files = sorted(name for name, status in found if not stat.S_ISDIR(status.st_mode))
    if place in files:
        return [f"./{place}{separator}{test}"]
    prefix = f"{place}/" if place else ""
    inside = [name for name in files if name.startswith(prefix)]
    if place and not inside:
        raise ToolUseError(f"There are no files at {file}. Leave out `path` to run every test.")
    return [f"./{name}" for name in inside if suite.is_test_file(name)]


def _limits(workspace: Workspace, seconds: float) -> Limits:
    usual = Limits(seconds=seconds, output_kept=OUTPUT_BYTES - 300)
    return project_limits(usual, workspace.base_bytes) if workspace.base_bytes else usual


def _bounded(text: str) -> str:
    data = text.replace("\0", "\N{SYMBOL FOR NULL}").encode(errors="replace")
    if len(data) <= OUTPUT_BYTES:
        return data.decode()
    half = OUTPUT_BYTES // 2 - 30
    head, tail = (part.decode(errors="ignore") for part in (data[:half], data[-half:]))
    return f"{head}\n[… the middle is left out …]\n{tail}"
