"""The tools that a solver has in a repo task."""

import asyncio
import json
import re
import stat
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from calibtui._core.errors import did_you_mean
from calibtui._core.grades import TestResult, ToolOutput
from calibtui._core.messages import ToolCall, ToolSpec
from calibtui._sandbox.base import Environment, Limits, Sandbox, describe_stop, roomy
from calibtui._sandbox.trees import walk
from calibtui._sandbox.workspace import MOUNT_POINT, PathError, Workspace
from calibtui._tasks import file_tools, suite
from calibtui._tasks.file_tools import Mistake
from calibtui._tasks.task import Task
from calibtui._tasks.testing import run_pytest, tally, valid_text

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
    "list_files": file_tools.list_files,
    "read_file": file_tools.read_file,
    "write_file": file_tools.write_file,
    "edit_file": file_tools.edit_file,
}


def tools_for(task: Task) -> tuple[ToolSpec, ...]:
    """TOOLS, described truly for this task's environment and tests."""
    tools = {tool.name: tool for tool in TOOLS}
    if at_hand := _at_hand(task.environment):
        tools["shell"] = replace(tools["shell"], description=_SHELL.format(at_hand))
    if task.grader and task.grader.visible_tests(""):
        tools["run_tests"] = _tool(
            "run_tests",
            "Run the project's tests with its own command. Grading may add tests of its own.",
            path="Which tests to run, such as a file. Leave it out for the default.",
        )
    return tuple(tools.values())


def _at_hand(environment: Environment) -> str:
    """Nothing for the default environment."""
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
    """A solver's mistake comes back as an error output. A broken machine raises CalibError."""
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
    except (Mistake, PathError) as mistake:
        text = valid_text(str(mistake))
        summary = re.split(r"\.\s|\.$|\n", text)[0][:80]
        output = ToolOutput(f"Error: {text}", is_error=True, summary=summary)
    paged = call.name == "read_file" and not output.is_error
    return output if paged else replace(output, text=_bounded(output.text))


def _arguments(call: ToolCall) -> dict[str, Any]:
    specs = {tool.name: tool for tool in TOOLS}
    if call.name not in specs:
        raise Mistake(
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
        raise Mistake(f"The arguments are not valid JSON: {error}. {usage}") from None
    if not isinstance(given, dict | None):
        raise Mistake(f"The arguments are not a JSON object. {usage}")
    arguments = {name: value for name, value in (given or {}).items() if value is not None}
    for name, value in arguments.items():
        if name not in properties:
            raise Mistake(f"Unknown argument {name!r}. {did_you_mean(name, properties)}{usage}")
        if properties[name]["type"] == "string":
            if not isinstance(value, str):
                raise Mistake(f"`{name}` must be a string. {usage}")
            arguments[name] = valid_text(value)
        elif number := re.fullmatch(r"(-?[0-9]{1,12})(\.0)?", str(value).strip()):
            arguments[name] = int(number[1])
        else:
            raise Mistake(f"`{name}` must be a whole number. {usage}")
    for name in required:
        if name not in arguments:
            raise Mistake(f"`{name}` is missing. {usage}")
    return arguments


async def _shell(command: str, task: Task, workspace: Workspace, sandbox: Sandbox) -> ToolOutput:
    if not command.strip() or "\0" in command:
        raise Mistake("The command is empty, or holds a NUL character.")
    if len(command.encode()) > _MAX_COMMAND_BYTES:
        raise Mistake("The command is too long. Write it to a file and run that.")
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
        raise Mistake(f"There are no files at {file}. Leave out `path` to run every test.")
    return [f"./{name}" for name in inside if suite.is_test_file(name)]


def _limits(workspace: Workspace, seconds: float) -> Limits:
    usual = Limits(seconds=seconds, output_kept=OUTPUT_BYTES - 300)
    return roomy(usual, workspace.base_bytes) if workspace.base_bytes else usual


def _bounded(text: str) -> str:
    data = text.replace("\0", "\N{SYMBOL FOR NULL}").encode(errors="replace")
    if len(data) <= OUTPUT_BYTES:
        return data.decode()
    half = OUTPUT_BYTES // 2 - 30
    head, tail = (part.decode(errors="ignore") for part in (data[:half], data[-half:]))
    return f"{head}\n[… the middle is left out …]\n{tail}"
