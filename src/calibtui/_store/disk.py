"""Inspects a database's file, and the log files that SQLite keeps beside it."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from calibtui._core.errors import StoreError

Identity = tuple[int, int]  # device and inode, which a rename keeps
_PAGE = 4096  # bytes; SQLite's default


class Moved(NamedTuple):
    """Where the records went when a database was moved or deleted while open."""

    identity: Identity | None  # of the file that now holds the records
    cause: str
    hint: str


def identity(path: Path) -> Identity | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino


def beside(path: Path, ending: str) -> Path:
    """Return the path of a side file, such as "-wal". SQLite resolves links before naming it."""
    return Path(os.path.realpath(path) + ending)


def size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def version(path: Path) -> list[tuple[int, int, int]]:
    """Return a value that changes whenever the database is written to."""
    found = []
    for ending in ("", "-wal"):
        with suppress(OSError):
            status = beside(path, ending).stat()
            found.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return found


def unwritable_part(path: Path) -> Path | None:
    """Return the file or folder that prevents writing. A read-only mode counts for root too."""
    file = beside(path, "")
    for part in (file, beside(path, "-wal"), beside(path, "-shm"), file.parent):
        with suppress(FileNotFoundError):
            writable = os.access(part, os.W_OK) or not part.exists()  # a log can go at any time
            if not (part.stat().st_mode & 0o222 and (writable or os.access(part, os.W_OK))):
                return part
    return None


def refuse_if_log_is_orphaned(path: Path) -> None:
    """Raise StoreError if a log has lost its database, since making a new one would delete it."""
    log = beside(path, "-wal")
    if size(log) and not size(path):
        raise StoreError(
            f"The database {path} is gone, but its log {log.name} is still there, and may hold "
            "its last records",
            "Put the database back under that name. If it has been used under another name "
            "since, or you want a new one, delete the log.",
        )


class OpenedFiles:
    """The files that a connection has just opened, which it keeps whatever their names become."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.identity = identity(path)
        self._log, self._index = beside(path, "-wal"), beside(path, "-shm")
        self._log_identity, self._index_identity = identity(self._log), identity(self._index)
        self._descriptor = -1  # SQLite's own, once it has been found
        self._birth, self._schema, self._size = b"", b"", 0

    def refuse_if_overwritten(self) -> None:
        """Raise StoreError if another database has been copied over this one.

        `cp` keeps the inode, and SQLite would go on writing its own pages into the copy. The second
        page ends with the time of the first migration, which no other database shares. An earlier
        copy of this one is smaller, which otherwise takes a VACUUM, and a new schema.
        """
        try:
            if _identity_of(self._descriptor) != self.identity:  # or it was another connection's
                self._descriptor = _descriptor_of(self.identity)
            size = os.fstat(self._descriptor).st_size
            head = os.pread(self._descriptor, 2 * _PAGE, 0)
        except OSError:
            return
        birth, schema = head[2 * _PAGE - 24 :].strip(b"\0"), head[40:44]
        if int.from_bytes(head[16:18]) not in (0, _PAGE):
            return
        if self._birth not in (b"", birth) or (schema == self._schema and size < self._size):
            raise StoreError(
                f"The database {self.path} was overwritten while in use, so what it held is lost",
                "The new file may be damaged too. Close calibtui, and copy it again.",
            )
        stated = int.from_bytes(head[28:32]) * _PAGE  # a VACUUM writes this before it truncates
        self._birth, self._schema, self._size = birth, schema, min(size, stated)

    def in_place(self) -> bool:
        """Whether the database and its two log files still have their original names."""
        now = identity(self.path), identity(self._log), identity(self._index)
        return now == (self.identity, self._log_identity, self._index_identity)

    def present_name(self) -> Path | None:
        """Return the database's current path, or None if it was deleted."""
        if identity(self.path) == self.identity:
            return self.path
        with suppress(OSError):
            descriptor = _descriptor_of(self.identity)
            if sys.platform == "darwin":
                name = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0")
                found = Path(os.fsdecode(name))
            else:
                found = Path(f"/dev/fd/{descriptor}").readlink()
            if identity(found) == self.identity:
                return found
        return None

    def sync_log(self) -> None:
        with suppress(FileNotFoundError):  # a move is noticed, and made safe, by the next call
            for part in (self._log, self._log.parent):
                sync(part)

    def remove_empty_log(self) -> None:
        """Delete the empty log that a moved database left behind, which a new one would share."""
        if identity(self.path) == self.identity:
            return
        with suppress(OSError):
            if identity(self._log) == self._log_identity and not size(self._log):
                self._log.unlink()
            if identity(self._index) == self._index_identity and not self._log.exists():
                self._index.unlink()


def sync(path: Path) -> None:
    """Flush a file or a folder to the disk.

    Never call it on an open database: closing any descriptor of that drops SQLite's locks.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if sys.platform == "darwin":
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        else:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _descriptor_of(wanted: Identity | None) -> int:
    for entry in Path("/dev/fd").iterdir():
        if wanted and _identity_of(int(entry.name)) == wanted:
            return int(entry.name)
    raise FileNotFoundError


def _identity_of(descriptor: int) -> Identity | None:
    try:
        found = os.fstat(descriptor)
    except OSError:
        return None
    return found.st_dev, found.st_ino
