"""Reading and writing single entries of a folder that untrusted code or data has shaped."""

import contextlib
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

from calibtui._core.errors import InputError
from calibtui._sandbox.launcher.folders import remove_tree
from calibtui._sandbox.snapshots import IGNORED, Entry, Kind, is_valid_path

_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class ContentWithKind(bytes):
    """File content with an explicit kind, where `write_files` would assume another.

    A link's content is its target.
    """

    kind: Kind

    @classmethod
    def of(cls, data: bytes, kind: Kind) -> Self:
        marked = cls(data)
        marked.kind = kind
        return marked


def assumed_kind(data: bytes, replaced: Kind | None) -> Kind:
    if replaced in ("file", "executable"):
        return replaced
    return "executable" if data.startswith(b"#!") else "file"


def content_of(entry: Entry, replaced: Kind | None) -> bytes:
    """Return the bytes from which `write_files` recreates `entry` over a `replaced` kind."""
    plain = entry.kind == assumed_kind(entry.data, replaced)
    return entry.data if plain else ContentWithKind.of(entry.data, entry.kind)


def kind_of(mode: int) -> Kind | None:
    kind = _KINDS.get(stat.S_IFMT(mode))
    return "executable" if kind == "file" and mode & stat.S_IXUSR else kind


def walk(root: Path, unreadable: list[str] | None = None) -> Iterator[tuple[str, os.stat_result]]:
    """Yield every entry but caches, parents first. No link is followed and no file is opened."""
    pending = [""]
    for prefix in pending:
        try:
            with os.scandir(f"{root}/{prefix}") as listing:
                found = [(item.name, item.stat(follow_symlinks=False)) for item in listing]
        except OSError:
            if unreadable is None:
                raise
            unreadable.append(prefix)
            continue
        for name, status in found:
            if name not in IGNORED:
                yield prefix + name, status
                if stat.S_ISDIR(status.st_mode):
                    pending.append(f"{prefix}{name}/")


def write_files(root: Path, files: Mapping[str, bytes | None]) -> None:
    """Write files under `root`.

    None deletes a file, and as in git, a folder goes with its last file.
    """
    for path, data in files.items():
        if data is None and remove(root, path):
            with contextlib.suppress(OSError):
                for parent in Path(path).parents[:-1]:
                    (root / parent).rmdir()
    for path, data in files.items():
        if data is not None:
            kind = (
                data.kind
                if isinstance(data, ContentWithKind)
                else assumed_kind(data, _kind(root, path))
            )
            put(root, Entry(path, kind, data))


def put(root: Path, entry: Entry) -> None:
    """Write one entry. Whatever is in the way is replaced, so nothing is written through a link."""
    check_path(entry.path)
    parts = entry.path.split("/")
    for depth in range(1, len(parts) + (entry.kind == "folder")):
        folder = "/".join(parts[:depth])
        if _own_kind(f"{root}/{folder}") != "folder":
            (root / folder).unlink(missing_ok=True)
            (root / folder).mkdir()
    if entry.kind != "folder":
        remove(root, entry.path)
        create(f"{root}/{entry.path}", entry.kind, entry.data)


def create(place: str, kind: Kind, data: bytes) -> None:
    if kind == "link":
        if not data or b"\0" in data:
            raise InputError(f"The link {Path(place).name!r} has no usable target", "Remove it.")
        Path(place).symlink_to(os.fsdecode(data))
    else:
        mode = 0o755 if kind == "executable" else 0o644
        with os.fdopen(os.open(place, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)


def remove(root: Path, path: str) -> bool:
    kind = _kind(root, path)
    if kind == "folder":
        remove_tree(root / path)
    elif kind:
        (root / path).unlink()
    return bool(kind)


def _kind(root: Path, path: str) -> Kind | None:
    """Return the kind of what is at `path`, or None if it is absent or lies beyond a link."""
    check_path(path)
    parents = (path[:at] for at, letter in enumerate(path) if letter == "/")
    if any(_own_kind(f"{root}/{parent}") != "folder" for parent in parents):
        return None
    return _own_kind(f"{root}/{path}")


def _own_kind(place: str) -> Kind | None:
    try:
        return kind_of(os.lstat(place).st_mode)
    except FileNotFoundError:
        return None


def check_path(path: str) -> None:
    if not is_valid_path(path):
        raise InputError(
            f"{path!r:.200} cannot be a file in a workspace", "Use a relative path without '..'."
        )
