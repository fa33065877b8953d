"""Saving the records of a database that was moved, replaced or deleted while it was open."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from platformdirs import user_data_path
from sqlite_utils import Database

from calibtui._core.errors import StoreError
from calibtui._store import disk
from calibtui._store.connection import empty_log


def rescue(db: Database, opened: disk.OpenedFiles, lock_wait: float) -> disk.Moved:
    """Put every commit into one file that has a name: the database itself, or else a copy.

    Raises StoreError if that cannot be done, and then `db` must stay open.
    """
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
    descriptor, name = tempfile.mkstemp(".db", prefix, folder)
    os.close(descriptor)
    try:
        with closing(sqlite3.connect(name)) as copy:
            db.conn.backup(copy)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        raise
    return Path(name)
