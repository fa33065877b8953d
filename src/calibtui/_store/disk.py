"""What the file system says of a database, and of the log files that SQLite keeps beside it."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from calibtui._core.errors import StoreError

Identity = tuple[int, int]  # device and inode, which a rename keeps


class Moved(NamedTuple):
    identity: Identity | None  # of the file that now holds the records
    cause: str
    mend: str


def identity(path: Path) -> Identity | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino


def beside(path: Path, ending: str) -> Path:
    """SQLite follows links before it names these."""
    return Path(os.path.realpath(path) + ending)


def size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def version(path: Path) -> list[tuple[int, int, int]]:
    """A value that changes whenever the database is written to."""
    found = []
    for ending in ("", "-wal"):
        with suppress(OSError):
            status = beside(path, ending).stat()
            found.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return found


def unwritable_part(path: Path) -> Path | None:
    """The file or folder that keeps us from writing. A file marked read-only binds root too."""
    file = beside(path, "")
    for part in (file, beside(path, "-wal"), beside(path, "-shm"), file.parent):
        with suppress(FileNotFoundError):
            writable = os.access(part, os.W_OK) or not part.exists()  # a log can go at any time
            if not (part.stat().st_mode & 0o222 and (writable or os.access(part, os.W_OK))):
                return part
    return None


def refuse_if_log_is_orphaned(path: Path) -> None:
    """SQLite would delete such a log when it made a new database."""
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

    def in_place(self) -> bool:
        now = identity(self.path), identity(self._log), identity(self._index)
        return now == (self.identity, self._log_identity, self._index_identity)

    def present_name(self) -> Path | None:
        """Where the database is now, or None if it was deleted."""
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
        """SQLite leaves a moved database's log behind, where a new database would share it."""
        if identity(self.path) == self.identity:
            return
        with suppress(OSError):
            if identity(self._log) == self._log_identity and not size(self._log):
                self._log.unlink()
            if identity(self._index) == self._index_identity and not self._log.exists():
                self._index.unlink()


def sync(path: Path) -> None:
    """Never for an open database itself: closing any descriptor of it drops SQLite's locks."""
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
        with suppress(OSError):
            found = os.fstat(int(entry.name))
            if (found.st_dev, found.st_ino) == wanted:
                return int(entry.name)
    raise FileNotFoundError
