"""How the forks and continuations of an episode ended."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calibtui._store.reading import episodes_where

if TYPE_CHECKING:
    from sqlite_utils import Database

    from calibtui._core.episode import Episode


def ended_children(db: Database, parent: str, purpose: str) -> list[tuple[Episode, str]]:
    """An episode's forks or continuations, oldest first, each with its outcome.

    Running ones are not listed.
    """
    which = "e.parent = ? AND e.purpose = ?"
    ended = f"SELECT e.id, outcome FROM episodes e JOIN outcomes ON episode = e.id WHERE {which}"
    outcomes = dict(db.execute(ended, [parent, purpose]).fetchall())
    children = episodes_where(db, f"{which} ORDER BY e.number", parent, purpose)
    return [(child, outcomes[child.id]) for child in children if child.id in outcomes]
