"""Holds a store's two connections, and makes their commits durable.

SQLite commits to a log, which it finds by the database's name. A sync moves the log's content into
the database, so that the one file is whole whatever then happens to either name.
"""

from __future__ import annotations

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from platformdirs import user_data_path

from calibtui._core.errors import StoreError
from calibtui._store import disk

if TYPE_CHECKING:
    from sqlite_utils import Database

T = TypeVar("T")


def rescue(db: Database, opened: disk.OpenedFiles, lock_wait: float) -> disk.Moved:
    """Put every commit into one file that has a name: the database itself, or else a copy.

    Raises StoreError if that cannot be done, and then `db` must stay open.
    """
    from calibtui._store.connection import empty_log

    emptied = empty_log(db, lock_wait)
    path, now = opened.path, opened.present_name()
    if now is None:
        happened = "replaced" if path.exists() else "deleted"
    else:
        happened = "parted from its log" if now == path else "moved"
    if now is None or not emptied:
        now = _copy(db, path, happened)
    return disk.Moved(
        disk.identity(now),
        f"The database {path} was {happened} while in use. All that it held is in {now}",
        "Move that file back, or name it with --db, and then resume.",
    )


def _copy(db: Database, path: Path, happened: str) -> Path:
    import sqlite3

    failure: Exception | None = None
    data_folder = user_data_path("calibtui")
    with suppress(OSError):
        if not path.parent.is_dir():
            data_folder.mkdir(parents=True, exist_ok=True)
    for folder in (path.parent, data_folder, Path(tempfile.gettempdir())):
        try:
            return _copy_into(db, folder, f"{path.stem}-rescued-")
        except (OSError, sqlite3.Error) as error:
            failure = error
    raise StoreError(
        f"The database {path} was {happened} while in use, and no copy could be saved ({failure})",
        "Free some disk space and try again. Its records last only until calibtui is closed.",
    )


def _copy_into(db: Database, folder: Path, prefix: str) -> Path:
    import sqlite3

    descriptor, name = tempfile.mkstemp(".db", prefix, folder)
    os.close(descriptor)
    try:
        with closing(sqlite3.connect(name)) as copy:
            db.conn.backup(copy)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        raise
    return Path(name)


class OpenFile:
    """A reader and a writer connection to one file. One thread may read while another writes.

    Its methods block. They import `connection` lazily, since that is slow to import.
    """

    def __init__(self, path: Path, lock_wait: Callable[[], float]) -> None:
        self._path, self._lock_wait = path, lock_wait
        self._reader: Database | None = None
        self._writer: Database | None = None
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._opened: disk.OpenedFiles | None = None  # unless it is closed, or read-only
        self._read_only_version: object = None
        self.writes = 0  # begun so far
        self._synced = 0  # how many of them the database itself is known to hold
        self._moved: disk.Moved | None = None

    def read(self, query: Callable[[Database], T]) -> T:
        from calibtui._store import connection

        self._let_go_if_moved()
        with self._reading, connection.explained(self._path):
            if self._reader and self._read_only_version not in (None, disk.version(self._path)):
                self._reader.close()  # it holds no lock, so would not see another user's change
                self._reader = None
            if self._reader is None:
                self._refuse_if_gone()
                if not self._path.exists():  # looking creates nothing
                    with connection.connect(None, 0) as empty:
                        return query(empty)
                if disk.unwritable_part(self._path):
                    self._read_only_version = disk.version(self._path)
                    self._reader = connection.connect_unchanged(self._path, self._lock_wait())
                else:
                    self._read_only_version = None
                    self._reader = self._connect(writes=False)
            with self._reader.atomic():
                connection.refuse_if_newer(self._reader, self._path)
                return query(self._reader)

    def write(self, change: Callable[[Database], T]) -> T:
        from calibtui._store import connection

        self._let_go_if_moved()
        with self._writing, connection.explained(self._path):
            if self._writer is None:
                self._refuse_if_gone()
                self._writer = self._connect(writes=True)
            if self._opened:
                self._opened.refuse_if_overwritten()
            self.writes += 1
            with connection.transaction(self._writer):
                connection.refuse_if_newer(self._writer, self._path)
                return change(self._writer)

    def needs_sync(self) -> bool:
        """Whether there are unsynced writes, or the file has moved. It never blocks."""
        return self._synced < self.writes or self._has_moved()

    def sync(self, writes: int | None = None) -> None:
        """Make the first `writes` writes, or all, survive a power cut. One sync serves many."""
        from calibtui._store.connection import empty_log, explained

        self._let_go_if_moved()
        with self._writing, explained(self._path):
            if self._writer and self._opened and self._synced < (writes or self.writes):
                self._opened.refuse_if_overwritten()
                if empty_log(self._writer, 0):
                    self._synced = self.writes
                else:  # someone is reading it, so the next sync tries again
                    self._opened.sync_log()

    def close(self) -> None:
        try:
            if self.needs_sync():
                self.sync()
        finally:
            with self._writing, self._reading:
                self._disconnect()
        if self._moved:
            self._refuse_if_gone()

    def _connect(self, *, writes: bool) -> Database:
        from calibtui._store.connection import connect

        db = connect(self._path, self._lock_wait(), writes=writes)
        self._opened = disk.OpenedFiles(self._path)
        return db

    def _disconnect(self) -> None:
        for db in (self._reader, self._writer):
            if db:
                db.close()
        self._reader = self._writer = self._opened = None
        self._synced = self.writes

    def _has_moved(self) -> bool:
        opened = self._opened
        return opened is not None and not opened.in_place()

    def _let_go_if_moved(self) -> None:
        """If the file was moved or deleted, rescue its commits and close the connections."""
        if not self._has_moved():
            return

        with self._writing, self._reading:
            if self._opened and self._has_moved():
                db = self._writer or self._reader
                assert db is not None
                opened = self._opened
                self._moved = rescue(db, opened, self._lock_wait())
                self._disconnect()
                opened.remove_empty_log()

    def _refuse_if_gone(self) -> None:
        """Raise StoreError unless the path still names the same database, and not a new one."""
        if self._moved and self._moved.identity != disk.identity(self._path):
            raise StoreError(self._moved.cause, self._moved.hint)
        self._moved = None
        disk.refuse_if_log_is_orphaned(self._path)
