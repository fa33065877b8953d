"""The tools that list, read and change files. They block, and run outside the sandbox."""

import difflib
import os
from pathlib import Path

from calibtui._core.grades import ToolOutput
from calibtui._core.text import counted
from calibtui._sandbox.diffs import count_changes, diff_files, split_lines
from calibtui._sandbox.snapshots import IGNORED
from calibtui._sandbox.workspace import PathError, Workspace

PAGE_BYTES = 30_000
LINE_CHARS = 2_000
MAX_LISTED = 300


class Mistake(Exception):
    """The solver asked for something that cannot be done. The message tells it how to ask."""


def list_files(workspace: Workspace, path: str = ".") -> ToolOutput:
    start = workspace.path / workspace.locate("." if path == "/" else path)
    if not os.path.lexists(start):
        raise Mistake(f"{path} does not exist. Call list_files with no path to see everything.")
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
        raise Mistake(f"{path} is a binary file of {counted(len(data), 'byte')}.")
    lines = split_lines(data.decode(errors="replace"))
    if not lines:
        return ToolOutput("(empty file)", summary="0 lines")
    first = max(start_line, 1)
    last = len(lines) if end_line is None or end_line == -1 else min(end_line, len(lines))
    if first > last:
        raise Mistake(f"That range is empty: {path} has lines 1 to {len(lines)}.")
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
        raise Mistake(f"{path} names a folder. Give a file's path; its folders are made for you.")
    try:
        before = workspace.read(path)
    except PathError:
        before = None
    return _save(workspace, path, before, content.encode(errors="replace"))


def edit_file(workspace: Workspace, path: str, old: str, new: str) -> ToolOutput:
    before = workspace.read(path)
    text = before.decode(errors="surrogateescape")  # bytes that are not UTF-8 stay as they are
    if not old:
        raise Mistake("`old` is empty. Give the text to replace, or use write_file.")
    if "\r\n" in text and text.count("\r\n") == text.count("\n"):
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    first = text.find(old)
    if first < 0:
        raise Mistake(f"`old` is not in {path}. It must match exactly.{_nearest(text, old)}")
    if (second := text.find(old, first + 1)) >= 0:
        one, other = (text.count("\n", 0, at) + 1 for at in (first, second))
        raise Mistake(
            f"`old` is in {path} more than once (lines {one} and {other})."
            " Include enough of the text around it to match only one place."
        )
    if old == new:
        raise Mistake("`old` and `new` are the same, so nothing would change.")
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
