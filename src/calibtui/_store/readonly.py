"""Reads a database without changing it: no upgrade, no new file, no event loop."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from sqlite_utils import Database

from calibtui._core.errors import InputError, StoreError
from calibtui._store.connection import connect_unchanged, explained
from calibtui._store.disk import refuse_if_log_is_orphaned
from calibtui._store.store import LOCK_WAIT_SECONDS

T = TypeVar("T")


def read_only(path: Path, query: Callable[[Database], T]) -> T:
    """Run a query, blocking. A file from an older calibtui is upgraded in a temporary copy."""
    try:
        with explained(path):
            refuse_if_log_is_orphaned(path)
            if not path.is_file():
                raise InputError(f"There is no database at {path}", "Check the path.")
            with connect_unchanged(path, LOCK_WAIT_SECONDS) as db, db.atomic():
                return query(db)
    except StoreError as error:  # its hint is written for the command line
        hint = error.hint.replace(" with --db", "")
        if path.suffix.lower() in (".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".calib"):
            hint = "Put it in a database first, with `calibtui import`."
        raise StoreError(error.cause, hint) from error
