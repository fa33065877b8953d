"""The few pieces of SQL that every part of the store needs."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from calibtui import __version__

if TYPE_CHECKING:
    from sqlite_utils import Database

    from calibtui._core.condition import Condition

T = TypeVar("T", bound=msgspec.Struct)

AMONG = "IN (SELECT value FROM json_each(?))"  # takes one value, from `as_list`


def as_list(values: Iterable[str | int]) -> str:
    return json.dumps(list(values), ensure_ascii=False, separators=(",", ":"))


def column(db: Database, query: str, *values: str) -> list[Any]:
    """Return the values of a query that selects one column."""
    return [value for (value,) in db.execute(query, values)]


def file_of(db: Database) -> str:
    """Return the path of the database's file, or "" if it is in memory."""
    return str(db.execute("PRAGMA database_list").fetchone()[2])


def insert(db: Database, table: str, row: Mapping[str, object], *, if_new: bool = False) -> bool:
    """Insert a row, and return whether it was added.

    sqlite-utils' own insert would read the table's schema for every row.
    """
    columns, marks = ", ".join(row), ", ".join("?" * len(row))
    conflict = "ON CONFLICT DO NOTHING" if if_new else ""
    statement = f"INSERT INTO {table} ({columns}) VALUES ({marks}) {conflict}"
    return bool(db.execute(statement, [*row.values()]).rowcount)


def add_session(db: Database, session: str, kind: str, started: str) -> None:
    row = {"id": session, "kind": kind, "started": started, "version": __version__}
    insert(db, "sessions", row, if_new=True)


def add_condition(db: Database, condition: Condition, name: str = "") -> str:
    """Store a condition and return its id. `name` is what an imported table called it."""
    key = condition.id
    if name:
        key = hashlib.sha256(f"{key} {name}".encode()).hexdigest()[:16]
    db.execute(
        "INSERT OR IGNORE INTO conditions VALUES (?, ?, ?)",
        [key, name or condition.label, msgspec.json.encode(condition).decode()],
    )
    return key


def record_from(row: Mapping[str, Any], kind: type[T]) -> T:
    """Build a struct from the columns that are its fields. SQLite's 0 and 1 become booleans."""
    own = {name: row[name] for name in kind.__struct_fields__}
    return msgspec.convert(own, kind, strict=False)
