"""The tool calls that turn one set of files into another."""

import base64
import difflib
import shlex
from collections.abc import Mapping, Sequence

from calibtui._sandbox.trees import Marked

Call = tuple[str, dict[str, str]]

_PIECE = 60_000  # bytes of a binary file that fit in one command


def calls_to_change(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> list[Call]:
    calls = [_remove(path) for path in before if path not in after]
    for path, content in after.items():
        old = before.get(path)
        if isinstance(content, Marked) or (isinstance(old, Marked) and old != content):
            calls += _replace(path, content)
        elif old != content:
            calls += _edits(path, old, content) or _write(path, content)
    return calls


def calls_to_overwrite(paths: Sequence[str], after: Mapping[str, bytes]) -> list[Call]:
    """Write each path whole, for when it is not known what the files hold now."""
    calls = [_remove(path) for path in paths if path not in after]
    for path in paths:
        if path in after:
            calls += (_replace if isinstance(after[path], Marked) else _write)(path, after[path])
    return calls


def _replace(path: str, content: bytes) -> list[Call]:
    """Remove and recreate a link, or a file whose executable bit changes."""
    name = shlex.quote(f"./{path}")
    kind = content.kind if isinstance(content, Marked) else "file"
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
