"""Reads episodes and their events."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec

from calibtui._core.corrections import corrected
from calibtui._core.episode import Episode
from calibtui._core.errors import InputError, StoreError
from calibtui._core.events import Event
from calibtui._store.sql import AMONG, as_list, record_from
from calibtui._store.table_episodes import rebuild_events

if TYPE_CHECKING:
    from sqlite_utils import Database


_decode_event = msgspec.json.Decoder(Event).decode
_HAS_ENDED = "EXISTS (SELECT 1 FROM outcomes WHERE episode = e.id)"
_EPISODES = "SELECT e.*, c.settings FROM episodes e JOIN conditions c ON c.id = e.condition"


def episodes_beginning(db: Database, prefix: str) -> list[Episode]:
    """Return two at most, which is enough to tell whether an id is ambiguous."""
    return episodes_where(db, "e.id >= ? AND e.id < ? LIMIT 2", prefix, f"{prefix}\uffff")


def find_episode(db: Database, prefix: str) -> Episode:
    prefix = prefix.strip().lower()
    found = episodes_beginning(db, prefix)
    if not found or not prefix:
        raise InputError(
            f"There is no episode {prefix} in this database",
            "Use an id from the history screen or from `calibtui history`, and check --db.",
        )
    if len(found) > 1:
        raise InputError(f"Several episodes begin with {prefix}", "Give more of the id.")
    return found[0]


def episodes_where(db: Database, condition: str, *values: object) -> list[Episode]:
    return [_episode(row) for row in db.query(f"{_EPISODES} WHERE {condition}", values)]


def session_episodes(db: Database, session: str) -> list[Episode]:
    return episodes_where(db, "e.session = ? ORDER BY e.number", session)


def latest_run(db: Database, solver: str, task_source: str, condition_id: str) -> list[Episode]:
    """Return the episodes of the last command-line run with this solver, set and condition."""
    row = db.execute(
        """SELECT session FROM episodes JOIN sessions ON sessions.id = session
        WHERE kind = 'run' AND solver = ? AND task_source = ? AND condition = ?
        ORDER BY number DESC LIMIT 1""",
        [solver, task_source, condition_id],
    ).fetchone()
    return session_episodes(db, row[0]) if row else []


def session_is_running(db: Database, session: str) -> bool:
    return bool(episodes_where(db, "e.session = ? AND e.owner IS NOT NULL LIMIT 1", session))


def attached_since(db: Database, number: int | None) -> tuple[int, list[str]]:
    """Return the newest episode's number, and the attached ones after `number`, or else running."""
    (newest,) = db.execute("SELECT coalesce(max(number), 0) FROM episodes").fetchone()
    which = "owner IS NOT NULL AND ?1 IS NULL" if number is None else "number > ?1"
    query = f"SELECT id FROM episodes WHERE {which} AND number <= ?2 AND origin = 'attached'"
    return newest, [one for (one,) in db.execute(query, [number, newest])]


def events_from(db: Database, episode_id: str, seq: int) -> list[Event]:
    rows = "SELECT data FROM events WHERE episode = ? AND seq >= ? ORDER BY seq"
    return [_decode_event(data) for (data,) in db.execute(rows, [episode_id, seq])]


def own_events(db: Database, episode_id: str) -> list[Event]:
    """Return an episode's events, without inherited ones, with corrections applied."""
    return corrected(stored_events(db, episode_id))


def stored_events(db: Database, episode_id: str) -> list[Event]:
    """Return an episode's own events uncorrected, as they were written, for copying."""
    rows = db.execute("SELECT data FROM events WHERE episode = ? ORDER BY seq", [episode_id])
    try:
        return rebuild_events(db, episode_id, [_decode_event(data) for (data,) in rows])
    except msgspec.DecodeError as error:
        raise StoreError(
            f"Episode {episode_id} is damaged ({error})", "Restore a copy of the database."
        ) from error


def all_events(db: Database, episode: Episode) -> list[Event]:
    """Return an episode's whole history. A fork's earlier events are read from its parent."""
    inherited = (
        all_events(db, find_episode(db, episode.parent))[: episode.inherited]
        if episode.parent
        else []
    )
    return inherited + own_events(db, episode.id)


def check_integrity(db: Database) -> None:
    (finding,) = db.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise StoreError(
            f"The database is damaged: {finding}",
            "Restore a copy, or salvage it with sqlite3's .recover.",
        )


def _episode(row: dict[str, Any]) -> Episode:
    condition = msgspec.json.decode(row["settings"])
    return record_from(row | {"condition": condition, "parent": row["parent"] or ""}, Episode)


def ended_children(db: Database, parent: str, purpose: str) -> list[tuple[Episode, str]]:
    """List an episode's ended forks or continuations, oldest first, each with its outcome."""
    which = "e.parent = ? AND e.purpose = ?"
    ended = f"SELECT e.id, outcome FROM episodes e JOIN outcomes ON episode = e.id WHERE {which}"
    outcomes = dict(db.execute(ended, [parent, purpose]).fetchall())
    children = episodes_where(db, f"{which} ORDER BY e.number", parent, purpose)
    return [(child, outcomes[child.id]) for child in children if child.id in outcomes]


def peers_of(db: Database, episode_id: str) -> list[Episode]:
    """List an episode, with its solver's ordinary ended ones of the same condition and origin."""
    alike = f"""e.solver = (SELECT solver FROM episodes WHERE id = ?1)
        AND (e.condition, e.origin) = (SELECT condition, origin FROM episodes WHERE id = ?1)
        AND (e.id = ?1 OR e.purpose = 'probe' AND NOT e.steered)
        AND {_HAS_ENDED} ORDER BY e.number"""
    return episodes_where(db, alike, episode_id)


def ended_among(db: Database, ids: Iterable[str]) -> list[Episode]:
    return episodes_where(db, f"e.id {AMONG} AND {_HAS_ENDED} ORDER BY e.number", as_list(ids))


def ended_in(db: Database, session: str) -> list[Episode]:
    return episodes_where(db, f"e.session = ? AND {_HAS_ENDED} ORDER BY e.number", session)
