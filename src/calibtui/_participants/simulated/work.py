"""A simulation's work: the right files, mistakes that the real grader catches, and tool calls."""

import asyncio
import base64
import difflib
import io
import random
import shlex
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from calibtui._core.errors import CalibError
from calibtui._core.text import lettered
from calibtui._sandbox.base import Sandbox
from calibtui._sandbox.trees import ContentWithKind
from calibtui._tasks.grading.answers import is_right
from calibtui._tasks.grading.equivalence import TooCostly
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.task import Files, Task
from calibtui._tasks.workspaces import base_file, reference_of

_SLIPS = {
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "==": "!=",
    "!=": "==",
    "+": "-",
    "-": "+",
    "and": "or",
    "or": "and",
    "min": "max",
    "max": "min",
    "True": "False",
    "False": "True",
    "0": "1",
    "1": "2",
    "any": "all",
    "all": "any",
}
_SLIPS_TRIED = 4
_TRIAL_SECONDS = 2.0  # a slip that loops for ever is not worth waiting for
_COMMAND_SECONDS = 120.0  # likewise, where a project's own tests have to run

_known: dict[tuple[str, str], Mapping[str, bytes]] = {}


class Solution(NamedTuple):
    """The files before and after the reference. Of a base, only those that it touches."""

    before: dict[str, bytes]
    after: dict[str, bytes]
    paths: list[str]  # those that it touches

    def as_work(self, files: Mapping[str, bytes]) -> Files:
        return {**dict.fromkeys(self.before), **files}


def solution_of(task: Task) -> Solution:
    """Read the task's files before and after its reference. It blocks."""
    reference = reference_of(task)
    before = {path: data for path in reference if (data := base_file(task, path)) is not None}
    before |= task.files
    after = {path: data for path, data in reference.items() if data is not None}
    patched = [path for path in reference if before.get(path) != after.get(path)]
    return Solution(before, after, list(dict.fromkeys([*task.reference, *patched])))


async def wrong_files(task: Task, sandbox: Sandbox) -> Mapping[str, bytes]:
    """Return the reference with one slip that the hidden tests catch, or else the stub."""
    key = (task.name, task.digest())
    if key not in _known:
        _known[key] = await _find_caught_slip(task, sandbox)
    return _known[key]


def wrong_answer(task: Task, rng: random.Random) -> str:
    """Return an answer that the grader rejects. It blocks, since comparing mathematics does."""
    for answer in _near_misses(task, rng):
        try:
            if not is_right(answer, task):
                return answer
        except (TooCostly, CalibError):
            return answer  # nor will the grader pass it
    return ""  # no answer at all, for a task on which every choice is right


def _near_misses(task: Task, rng: random.Random) -> Iterator[str]:
    if task.choices:
        letters = list(lettered(task.choices))
        yield from rng.sample(letters, len(letters))
        return
    for index, character in enumerate(task.answer):
        if character in "0123456789":
            yield f"{task.answer[:index]}{int(character) % 9 + 1}{task.answer[index + 1 :]}"
    yield from rng.sample(task.decoys, len(task.decoys))
    yield from map(str, range(len(task.also_right) + 2))  # more numbers than there are keys


async def _find_caught_slip(task: Task, sandbox: Sandbox) -> Mapping[str, bytes]:
    solution = await asyncio.to_thread(solution_of, task)
    slips = await asyncio.to_thread(lambda: list(_slips(solution)))
    trial = task if task.grader else replace(task, timeout=_TRIAL_SECONDS)
    random.Random(task.name).shuffle(slips)
    for path, source in slips[:_SLIPS_TRIED]:
        files = {**solution.after, path: source}
        try:
            async with asyncio.timeout(_COMMAND_SECONDS if task.grader else None):
                grade = await grade_files(trial, solution.as_work(files), sandbox)
        except TimeoutError:
            break
        if grade.outcome == "fail" and grade.reason == "tests":
            return files
    return solution.before


def _slips(solution: Solution) -> Iterator[tuple[str, bytes]]:
    """Yield each way to get one token wrong on a line that the reference adds."""
    for path in solution.paths:
        content = solution.after.get(path)
        if content is None or not path.endswith(".py"):
            continue
        try:
            lines = io.StringIO(content.decode()).readlines()
            tokens = list(tokenize.generate_tokens(iter(lines).__next__))
        except (UnicodeDecodeError, SyntaxError, tokenize.TokenError):
            continue
        given = set(solution.before.get(path, b"").decode(errors="replace").splitlines())
        for token in tokens:
            row, column = token.start
            if token.string in _SLIPS and lines[row - 1].rstrip("\r\n") not in given:
                line = lines[row - 1]
                slipped = line[:column] + _SLIPS[token.string] + line[token.end[1] :]
                yield path, "".join([*lines[: row - 1], slipped, *lines[row:]]).encode()


Call = tuple[str, dict[str, str]]

_PIECE = 60_000  # bytes of a binary file that fit in one command


def calls_to_change(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> list[Call]:
    calls = [_remove(path) for path in before if path not in after]
    for path, content in after.items():
        old = before.get(path)
        if isinstance(content, ContentWithKind) or (
            isinstance(old, ContentWithKind) and old != content
        ):
            calls += _replace(path, content)
        elif old != content:
            calls += _edits(path, old, content) or _write(path, content)
    return calls


def calls_to_overwrite(paths: Sequence[str], after: Mapping[str, bytes]) -> list[Call]:
    """Write each path whole, for when it is not known what the files hold now."""
    calls = [_remove(path) for path in paths if path not in after]
    for path in paths:
        if path in after:
            calls += (_replace if isinstance(after[path], ContentWithKind) else _write)(
                path, after[path]
            )
    return calls


def _replace(path: str, content: bytes) -> list[Call]:
    """Remove and recreate a link, or a file whose executable bit changes."""
    name = shlex.quote(f"./{path}")
    kind = content.kind if isinstance(content, ContentWithKind) else "file"
    if kind == "link":
        target = shlex.quote(content.decode(errors="replace"))
        return [_remove(path), _shell(f'mkdir -p "$(dirname {name})" && ln -s -- {target} {name}')]
    bit = [_shell(f"chmod +x {name}")] if kind == "executable" else []
    return [_remove(path), *_write(path, content), *bit]


def _write(path: str, content: bytes) -> list[Call]:
    try:
        return [("write_file", {"path": path, "content": content.decode()})]
    except UnicodeDecodeError:
        pieces = (content[at : at + _PIECE] for at in range(0, len(content), _PIECE))
        return [("write_file", {"path": path, "content": ""})] + [
            _shell(f"echo {base64.b64encode(piece).decode()} | base64 -d >> {shlex.quote(path)}")
            for piece in pieces
        ]


def _remove(path: str) -> Call:
    return _shell(f"rm -f {shlex.quote(path)}")


def _shell(command: str) -> Call:
    return "shell", {"command": command}


def _edits(path: str, before: bytes | None, after: bytes) -> list[Call]:
    """Return one edit for each hunk, or none where edits would not be sure to apply."""
    if not before or b"\r" in before + after:
        return []
    try:
        text, goal = before.decode(), after.decode()
    except UnicodeDecodeError:
        return []
    old_lines, new_lines = text.splitlines(keepends=True), goal.splitlines(keepends=True)
    calls: list[Call] = []
    for hunk in difflib.SequenceMatcher(None, old_lines, new_lines).get_grouped_opcodes(2):
        old = "".join(old_lines[hunk[0][1] : hunk[-1][2]])
        new = "".join(new_lines[hunk[0][3] : hunk[-1][4]])
        if text.count(old) != 1:
            return []
        text = text.replace(old, new)
        calls.append(("edit_file", {"path": path, "old": old, "new": new}))
    return calls if text == goal and len(calls) <= 3 else []
