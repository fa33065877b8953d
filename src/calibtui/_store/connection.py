"""Opens the database safely, and turns SQLite's errors into one-line messages."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import msgspec
from sqlite_utils import Database

from calibtui._core.errors import StoreError
from calibtui._store import disk
from calibtui._store.schema import NAMES, migrations

OLDEST_SQLITE = (3, 26)
_OTHER_FILE = "or choose another file with --db."


class DiskFull(StoreError):
    pass


class NewerDatabase(StoreError):
    """A later version of calibtui has upgraded the file."""


def connect(path: Path | None, lock_wait: float, *, writes: bool = False) -> Database:
    """Open the database at `path`, created or upgraded as needed. None gives an empty one."""
    refuse_if_sqlite_is_unfit()
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        if part := disk.unwritable_part(path):  # SQLite would leave read-only files beside it
            raise StoreError(
                f"Cannot write to the database {path}, since {part} is read-only",
                f"Make that writable, {_OTHER_FILE}",
            )
    connection = sqlite3.connect(path or ":memory:", timeout=lock_wait, check_same_thread=False)
    try:
        db = Database(connection, execute_plugins=False)
        refuse_if_not_ours(db, path)
        outdated = migrations.pending(db)
        if outdated or writes:  # a copy made with VACUUM INTO has lost the mode
            _enable_wal(db, lock_wait)
        if outdated:
            with transaction(db):
                migrations.apply(db)
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA synchronous = NORMAL")  # `empty_log` syncs
        db.execute("PRAGMA checkpoint_fullfsync = ON")  # on macOS, fsync alone promises nothing
        db.execute("SELECT 1 FROM sqlite_master").fetchall()  # makes the log, if it is new
    except BaseException:
        connection.close()
        raise
    return db


def connect_unchanged(path: Path, lock_wait: float) -> Database:
    """Open a database for reading. One from an older calibtui is upgraded in a temporary copy."""
    refuse_if_sqlite_is_unfit()
    if disk.unwritable_part(path):
        db = connect_read_only(path, lock_wait)
    else:  # as a writer, which takes the log's two files away when it closes
        db = _connect_to(path, "mode=rw", lock_wait)
    try:
        refuse_if_not_ours(db, path)
        if not migrations.pending(db):
            return db
        copy = Database(sqlite3.connect("", check_same_thread=False), execute_plugins=False)
        db.conn.backup(copy.conn)
    except BaseException:
        db.close()
        raise
    db.close()
    with transaction(copy):
        migrations.apply(copy)
    return copy


def connect_read_only(path: Path, lock_wait: float) -> Database:
    """Open a database without changing or creating any file.

    It may hold no lock, so compare `disk.version` afterwards.
    """
    if not disk.size(disk.beside(path, "-wal")):
        has_journal = disk.size(disk.beside(path, "-journal"))
        return _connect_to(path, "mode=ro" if has_journal else "immutable=1", lock_wait)
    if disk.beside(path, "-shm").exists():
        return _connect_to(path, "mode=ro&readonly_shm=1", lock_wait)
    db = _connect_to(path, "mode=ro&vfs=unix-none", lock_wait)
    db.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps the log's index in memory
    return db


def _connect_to(path: Path, options: str, lock_wait: float) -> Database:
    address = f"{path.resolve().as_uri()}?{options}"
    connection = sqlite3.connect(address, lock_wait, check_same_thread=False, uri=True)
    return Database(connection, execute_plugins=False)


def empty_log(db: Database, lock_wait: float) -> bool:
    """Checkpoint the write-ahead log into the database. Return False if it could not finish."""
    (usual,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute("PRAGMA busy_timeout = 0")  # SQLite would not wait for another checkpoint anyway
    deadline = time.monotonic() + lock_wait
    try:
        while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.02)
        return True
    except sqlite3.OperationalError:  # such as a full disk; the log still has it all
        return False
    finally:
        db.execute(f"PRAGMA busy_timeout = {usual}")


@cache
def refuse_if_sqlite_is_unfit() -> None:
    needed = ".".join(map(str, OLDEST_SQLITE))
    try:
        with closing(sqlite3.connect(":memory:")) as trial:
            trial.executescript("SELECT json(1); CREATE VIRTUAL TABLE t USING fts5(a)")
        lacks = ""
    except sqlite3.OperationalError as error:
        lacks = f" ({error})"
    if lacks or sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StoreError(
            f"calibtui needs SQLite {needed} or later, with JSON1 and FTS5, and this Python has "
            f"{sqlite3.sqlite_version}{lacks}",
            "Install it under another Python, such as one from uv or conda.",
        )


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    """Run a write transaction.

    It takes the write lock first, since upgrading a read lock later fails without waiting.
    """
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.commit()
    except BaseException:
        db.rollback()
        raise


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn errors of SQLite, the file system and decoding into a StoreError with a hint."""
    try:
        yield
    except (FileExistsError, NotADirectoryError) as error:
        raise StoreError(
            f"Cannot make {path}: part of that path is a file, not a folder",
            "Choose another file with --db.",
        ) from error
    except OSError as error:
        raise StoreError(
            f"Cannot use {path}: {error.strerror}", f"Mend that, {_OTHER_FILE}"
        ) from error
    except sqlite3.Error as error:
        raise _explain(error, path) from error
    except msgspec.DecodeError as error:
        raise StoreError(
            f"The database {path} holds a damaged record ({error})",
            f"Restore a copy, {_OTHER_FILE}",
        ) from error


def _explain(error: sqlite3.Error, path: Path) -> StoreError:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return StoreError(
                f"The database {path} is locked by another program",
                "Finish or close what is writing to it, then try again.",
            )
        case sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_CORRUPT:
            return StoreError(
                f"The database {path} is damaged, or is not a SQLite file",
                f"Restore a copy, salvage it with sqlite3's .recover, {_OTHER_FILE}",
            )
        case sqlite3.SQLITE_FULL:
            return DiskFull(f"The disk that holds {path} is full", "Free space, then try again.")
        case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
            return StoreError(
                f"Cannot open {path} for writing",
                f"Check that it is a file, in a folder that you may write to, {_OTHER_FILE}",
            )
    return StoreError(f"The database {path} failed: {error}", f"Check its disk, {_OTHER_FILE}")


def refuse_if_not_ours(db: Database, path: Path | None) -> None:
    with db.atomic():  # one consistent look, while another copy may be creating the file
        applied = migrations.applied(db)
        has_tables = bool(db.table_names())
    if applied:
        refuse_if_newer(db, path)
    elif has_tables:
        raise StoreError(
            f"{path} is some other program's database", "Choose another file with --db."
        )


def refuse_if_newer(db: Database, path: Path | None) -> None:
    """Raise NewerDatabase if the file has a migration that this version does not know.

    It is cheap enough for every transaction: a newer copy may upgrade the file while it is open.
    """
    applied = f"SELECT name FROM {migrations.migrations_table} WHERE migration_set = ?"
    if any(name not in NAMES for (name,) in db.execute(applied, [migrations.name]).fetchall()):
        raise NewerDatabase(
            f"The database {path} was written by a newer calibtui",
            f"Upgrade calibtui, {_OTHER_FILE}",
        )


def _enable_wal(db: Database, lock_wait: float) -> None:
    # Changing the journal mode ignores the busy timeout, so two first starts can collide.
    deadline = time.monotonic() + lock_wait
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchone()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
