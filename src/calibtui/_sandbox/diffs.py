"""Unified diffs between two sets of files."""

import difflib
import re
from collections.abc import Iterator, Mapping

MAX_DIFF_CHARS = 100_000
MAX_COMPARED_LINES = 5_000  # difflib is quadratic at worst


def diff_files(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> str:
    """Return a unified diff, which is empty if nothing changed.

    A very long diff is cut short, and says so.
    """
    lines: list[str] = []
    size = 0
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            for line in _diff(path, before.get(path), after.get(path)):
                size += len(line)
                if size > MAX_DIFF_CHARS:
                    return "".join(lines) + "\\ The rest of this diff is too long to keep\n"
                lines.append(line)
    return "".join(lines)


def count_changes(before: bytes, after: bytes) -> tuple[int, int]:
    """Count the lines added and the lines removed."""
    old, new = (split_lines(data.decode(errors="replace")) for data in (before, after))
    marks = [line[0] for line in _hunks(old, new)]
    return marks.count("+"), marks.count("-")


def diff_summary(diff: str) -> str:
    """Count a diff's lines, as in "+3 −1". Empty if there is no diff."""
    body = re.sub(r"(?m)^--- .*\n\+\+\+ .*\n", "", diff)
    added, removed = (len(re.findall(f"(?m)^[{sign}]", body)) for sign in "+-")
    return diff and f"+{added} −{removed}"


def split_lines(text: str) -> list[str]:
    """Split text into lines with their endings.

    Unlike with str.splitlines, a form feed or U+2028 ends no line.
    """
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _diff(path: str, before: bytes | None, after: bytes | None) -> Iterator[str]:
    name = path.encode(errors="replace").decode().replace("\n", "\\n")
    old_name = "/dev/null" if before is None else f"a/{name}"
    new_name = "/dev/null" if after is None else f"b/{name}"
    if b"\0" in (before or b"") or b"\0" in (after or b""):
        yield f"Binary files {old_name} and {new_name} differ\n"
        return
    yield f"--- {old_name}\n+++ {new_name}\n"
    old, new = (split_lines((data or b"").decode(errors="replace")) for data in (before, after))
    for line in _hunks(old, new):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    # Matching only what lies between the common ends keeps a small edit to a large file cheap.
    shorter = min(len(old), len(new))
    same = next((i for i in range(shorter) if old[i] != new[i]), shorter)
    rest = shorter - same
    same_end = next((i for i in range(rest) if old[-1 - i] != new[-1 - i]), rest)
    start, end = max(0, same - 3), max(0, same_end - 3)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if min(len(old), len(new)) > MAX_COMPARED_LINES:
        yield f"@@ -{start + 1},{len(old)} +{start + 1},{len(new)} @@\n"
        yield from (f"-{line}" for line in old)
        yield from (f"+{line}" for line in new)
        return
    for number, line in enumerate(difflib.unified_diff(old, new)):
        if line.startswith("@@"):
            yield re.sub(r"(?<=[-+])\d+", lambda found: str(int(found[0]) + start), line)
        elif number >= 2:
            yield line
