"""Content-addressed trees: one blob for each file and each folder, named by its SHA-256.

A folder's blob is a JSON array of [name, kind, hash], sorted by name. A link's blob is its target.
"""

import hashlib
import json
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Literal, NamedTuple

from msgspec import Struct

from calibtui._core.errors import InputError

Kind = Literal["file", "executable", "link", "folder"]
ReadBlob = Callable[[str], bytes]

IGNORED = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})
MAX_FILE_BYTES = 16 * 2**20
MAX_TOTAL_BYTES = 64 * 2**20
MAX_ENTRIES = 20_000
MAX_DEPTH = 40
MAX_PATH_BYTES = 800  # with the workspace's own path, within every system's PATH_MAX


class Snapshot(Struct, frozen=True):
    root: str
    blobs: dict[str, bytes]
    left_out: tuple[str, ...] = ()  # paths over a size cap, or unreadable


class Entry(NamedTuple):
    path: str
    kind: Kind
    data: bytes = b""


def is_valid_path(path: str) -> bool:
    """Return whether a relative path names a place inside a workspace that a snapshot can hold."""
    try:
        raw = os.fsencode(path)
    except UnicodeError:
        return False
    parts = raw.split(b"/")
    return (
        len(raw) <= MAX_PATH_BYTES
        and len(parts) <= MAX_DEPTH
        and b"\0" not in raw
        and all(part not in (b"", b".", b"..") and len(part) <= 255 for part in parts)
    )


def scan(folder: os.PathLike[str]) -> tuple[list[Entry], list[str]]:
    """Read a folder's entries, parents first, and list the paths left out. No link is followed."""
    entries: list[Entry] = []
    left_out: list[str] = []
    files: list[tuple[int, str, int]] = []
    pending = [""]
    for prefix in pending:  # breadth first, so that the cap on entries spares the top levels
        try:
            with os.scandir(f"{os.fspath(folder)}/{prefix}") as listing:
                found = sorted((item.name, item.stat(follow_symlinks=False)) for item in listing)
        except OSError:
            left_out.append(prefix or ".")
            continue
        for name, status in found:
            path = prefix + name
            if name in IGNORED:
                continue
            if len(entries) + len(files) >= MAX_ENTRIES:
                left_out.append(f"{prefix}…")
                break
            if not is_valid_path(path):
                left_out.append(path)
            elif stat.S_ISDIR(status.st_mode):
                entries.append(Entry(path, "folder"))
                pending.append(f"{path}/")
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                files.append((status.st_size, path, status.st_mode))
    room = MAX_TOTAL_BYTES
    for size, path, mode in sorted(files):  # smallest first, so that junk never displaces source
        kind: Kind = (
            "link" if stat.S_ISLNK(mode) else "executable" if mode & stat.S_IXUSR else "file"
        )
        entry = read_entry(folder, path, kind) if size <= min(room, MAX_FILE_BYTES) else None
        if entry is None:
            left_out.append(path)
        else:
            entries.append(entry)
            room -= len(entry.data)
    return sorted(entries), left_out


def read_entry(folder: os.PathLike[str], path: str, kind: Kind) -> Entry | None:
    """Read a file or a link, or return None if it cannot be read.

    No link on the way is followed, since a running agent could have just put one there.
    """
    *parents, name = os.fsencode(path).split(b"/")
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with ExitStack() as opened, suppress(OSError):
        opened.callback(os.close, place := os.open(folder, os.O_RDONLY))
        for parent in parents:
            opened.callback(os.close, place := os.open(parent, flags, dir_fd=place))
        if kind == "link":
            return Entry(path, "link", os.readlink(name, dir_fd=place))
        opened.callback(os.close, descriptor := os.open(name, flags, dir_fd=place))
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return Entry(path, kind, file.read() or b"")
    return None


def build_tree(entries: list[Entry]) -> tuple[str, dict[str, bytes]]:
    """Return the root hash, and every blob, of entries that are listed parents first."""
    blobs: dict[str, bytes] = {}
    listings: dict[str, list[tuple[str, str, str]]] = {}

    def keep(data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        blobs[digest] = data
        return digest

    def listing(path: str) -> bytes:
        return json.dumps(sorted(listings.get(path, [])), separators=(",", ":")).encode()

    for path, kind, data in reversed(entries):
        parent, _, name = path.rpartition("/")
        digest = keep(listing(path) if kind == "folder" else data)
        listings.setdefault(parent, []).append((name, kind, digest))
    return keep(listing("")), blobs


def read_entries(root: str, read_blob: ReadBlob) -> list[Entry]:
    """Read every entry of a stored tree, parents first, validating it as untrusted input."""
    entries = []
    room = MAX_TOTAL_BYTES
    for path, kind, digest in _walk(root, read_blob):
        data = b"" if kind == "folder" else checked_blob(digest, read_blob)
        room -= len(data)
        if room < 0 or len(data) > MAX_FILE_BYTES:
            raise damaged("it is larger than a snapshot can be")
        if kind == "link" and (not data or b"\0" in data or len(data) >= 4096):
            raise damaged(f"the link {path!r} has no usable target")
        entries.append(Entry(path, kind, data))
    return entries


def read_tree(root: str, read_blob: ReadBlob) -> dict[str, bytes]:
    """Return the files of a stored tree, as `Workspace.files` would give them."""
    return files_of(read_entries(root, read_blob))


def reachable(root: str, read_blob: ReadBlob) -> set[str]:
    """Return the hash of every blob that a tree needs, its root included."""
    return {root, *(digest for _, _, digest in _walk(root, read_blob))}


def files_of(entries: list[Entry]) -> dict[str, bytes]:
    """Map paths to contents.

    A link to a file of the same tree reads as that file; other links are absent.
    """
    files = {path: data for path, kind, data in entries if kind in ("file", "executable")}
    links = {path: os.fsdecode(data) for path, kind, data in entries if kind == "link"}
    linked = {}
    for path in links:
        target = path
        for _ in range(8):
            if target in links and not links[target].startswith("/"):
                target = os.path.normpath(f"./{target.rpartition('/')[0]}/{links[target]}")
        if target in files:
            linked[path] = files[target]
    if sum(map(len, linked.values())) <= MAX_TOTAL_BYTES:
        files |= linked
    return dict(sorted(files.items()))


def _walk(root: str, read_blob: ReadBlob) -> Iterator[tuple[str, Kind, str]]:
    pending, count = [("", root)], 0
    for prefix, folder in pending:
        names = set()
        with _malformed():
            rows = [(name, kind, digest) for name, kind, digest in _listing(folder, read_blob)]
        for name, kind, digest in rows:
            if not (isinstance(name, str) and "/" not in name and is_valid_path(prefix + name)):
                raise damaged(f"it holds the name {name!r:.80}")
            if name in names or kind not in ("file", "executable", "link", "folder"):
                raise damaged(f"its entry for {name!r} is repeated or of an unknown kind")
            if not (isinstance(digest, str) and re.fullmatch("[0-9a-f]{64}", digest)):
                raise damaged(f"its entry for {name!r} has no hash")
            count += 1
            if count > MAX_ENTRIES:
                raise damaged("it has more entries than a snapshot can have")
            names.add(name)
            yield prefix + name, kind, digest
            if kind == "folder":
                pending.append((f"{prefix}{name}/", digest))


def _listing(digest: str, read_blob: ReadBlob) -> list[tuple[object, Kind, object]]:
    rows = json.loads(checked_blob(digest, read_blob))
    if not isinstance(rows, list):
        raise TypeError
    return rows


def checked_blob(digest: str, read_blob: ReadBlob) -> bytes:
    try:
        data = read_blob(digest)
    except KeyError:
        raise damaged(f"blob {digest[:12]} is missing") from None
    if hashlib.sha256(data).hexdigest() != digest:
        raise damaged(f"blob {digest[:12]} does not match its hash")
    return data


@contextmanager
def _malformed() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, RecursionError):
        raise damaged("a folder's listing cannot be read") from None


def damaged(why: str) -> InputError:
    return InputError(
        f"This workspace snapshot is damaged: {why}", "Use another copy of the episode."
    )
