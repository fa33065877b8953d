"""Which browser may answer as each person, and who a recruiting service says that they are.

Only a digest of the browser's secret is stored, so a copy of the database lets nobody in.
"""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, NamedTuple

from calibtui._core.errors import InputError
from calibtui._store.people import has_records

if TYPE_CHECKING:
    from sqlite_utils import Database


class Visitor(NamedTuple):
    """Someone who asks for a page."""

    person: str  # empty where they come with an outside id
    outside_id: str
    secret: str  # their browser's


class IdTaken(InputError):
    def __init__(self) -> None:
        super().__init__(
            "This id is in use in another browser",
            "Go on in that one, or ask the researcher for a new link.",
        )


def recognise(db: Database, visitor: Visitor) -> str:
    """Return the person whom this browser may answer as, or nothing if the id is free."""
    query = "SELECT person, browser FROM identities WHERE person = ? OR outside_id = ?"
    row = db.execute(query, [visitor.person, visitor.outside_id or None]).fetchone()
    if row and row[1] == _digest(visitor.secret):
        return str(row[0])
    if row or (visitor.person and has_records(db, visitor.person)):
        raise IdTaken
    return ""


def admit(db: Database, visitor: Visitor, person: str) -> None:
    if (known := recognise(db, visitor)) and known != person:
        raise IdTaken
    row = [person, visitor.outside_id or None, _digest(visitor.secret)]
    db.execute("INSERT OR IGNORE INTO identities VALUES (?, ?, ?)", row)


def invite(db: Database, who: Visitor) -> None:
    """Shut out a person's browser, and let in whichever next shows this secret, once."""
    db.execute(
        """INSERT INTO identities VALUES (?1, NULL, ?2)
        ON CONFLICT (person) DO UPDATE SET browser = ?2""",
        [who.person, _digest(f"invited {who.secret}")],
    )


def accept(db: Database, visitor: Visitor, invitation: str) -> None:
    db.execute(
        "UPDATE identities SET browser = ? WHERE browser = ? AND (person = ? OR outside_id = ?)",
        [_digest(visitor.secret), _digest(f"invited {invitation}"), *visitor[:2]],
    )


def outside_ids(db: Database) -> dict[str, str]:
    """Return the outside id of each person who has one."""
    query = "SELECT person, outside_id FROM identities WHERE outside_id IS NOT NULL"
    return dict(db.execute(query).fetchall())


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
