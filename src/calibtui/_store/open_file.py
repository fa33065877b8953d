"""A store's two connections, and keeping what they commit safe on the disk.

SQLite commits to a log, which it finds by the database's name. A sync moves the log's content
into the database, so that the one file is whole whatever then happens to either name.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from calibtui._core.errors import StoreError
from calibtui._store import disk

if TYPE_CHECKING:
    from sqlite_utils import Database

T = TypeVar("T")


class OpenFile:
    """Blocks. One thread may read while another writes. `connection` is slow to import."""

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
        """Never blocks."""
        return self._synced < self.writes or self._has_moved()

    def sync(self, writes: int | None = None) -> None:
        """Make the first so many writes, or all, survive a power cut. One sync serves many."""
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
        if not self._has_moved():
            return
        from calibtui._store.rescue import rescue

        with self._writing, self._reading:
            if self._opened and self._has_moved():
                db = self._writer or self._reader
                assert db is not None
                opened = self._opened
                self._moved = rescue(db, opened, self._lock_wait())
                self._disconnect()
                opened.remove_empty_log()

    def _refuse_if_gone(self) -> None:
        """Work goes on only in the same database, never in a new one of the same name."""
        if self._moved and self._moved.identity != disk.identity(self._path):
            raise StoreError(self._moved.cause, self._moved.mend)
        self._moved = None
        disk.refuse_if_log_is_orphaned(self._path)
