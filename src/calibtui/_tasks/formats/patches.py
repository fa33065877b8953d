"""Splits a patch in git's format by the files that it changes."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from calibtui._files.fields import Fields, brief
from calibtui._sandbox.snapshots import is_valid_path

_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_QUOTED = r'"(?:[^"\\]|\\.)*"'


class Change(NamedTuple):
    old: str
    new: str  # the same, unless the file is renamed or copied
    text: str

    @property
    def paths(self) -> tuple[str, str]:
        return self.old, self.new


def changes_in(patch: str) -> list[Change]:
    """Split a patch by file. Raises ValueError if a header cannot be read."""
    if re.search(r"^diff --git .*\r$", patch, re.MULTILINE):  # git never ends its own lines so
        patch = patch.replace("\r\n", "\n")
    return [_change(text) for text in _START.split(patch)[1:]]


def checked_changes(patch: str, fields: Fields, key: str) -> list[Change]:
    """Split the patch that `key` gives by file, and refuse paths outside the repository."""
    try:
        changes = changes_in(patch)
    except ValueError:
        changes = []
    if not changes:
        raise fields.error(key, "is not a patch in git's format", "Make it with git diff.")
    for change in changes:
        for path in change.paths:
            if not is_valid_path(path) or path.startswith("-"):
                raise fields.error(key, f"changes {brief(path)}", "Keep to the repository's files.")
    return changes


def patch_of(changes: Iterable[Change]) -> str:
    return "".join(change.text.removesuffix("\n") + "\n" for change in changes)


def _change(text: str) -> Change:
    header = text.partition("\n")[0].removeprefix("diff --git ")
    moved = re.search(r"^(?:rename|copy) from (.*)\n\w+ to (.*)$", text, re.MULTILINE)
    if moved:
        return Change(_unquoted(moved[1]), _unquoted(moved[2]), text)
    if same := re.fullmatch(r"\w/(.+) \w/\1", header):
        return Change(same[1], same[1], text)
    if quoted := re.fullmatch(rf"({_QUOTED}) {_QUOTED}", header):
        path = _unquoted(quoted[1])[2:]
        return Change(path, path, text)
    raise ValueError(header)


def _unquoted(path: str) -> str:
    """Decode a name that git wrote as a C string, with octal for the bytes of UTF-8."""
    if not re.fullmatch(_QUOTED, path):
        return path
    return path[1:-1].encode().decode("unicode_escape").encode("latin-1").decode()
