"""Joins two files' copies of each episode, when either may have gained events."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from calibtui._core.episode import Episode, short_id
from calibtui._core.errors import InputError
from calibtui._core.events import Aside, Corrected, Event, Finished, Forecast, Regraded, Reread
from calibtui._store.erasure import refuse_if_running, remove_events
from calibtui._store.history import Note, read_note, set_note
from calibtui._store.reading import episodes_where, stored_events
from calibtui._store.sql import insert
from calibtui._store.table_episodes import ROWS_ONLY, TABLE
from calibtui._store.writing import append

if TYPE_CHECKING:
    from sqlite_utils import Database

KEEP_APART = "Keep that file apart, or erase from one of the two files the person it concerns."


def merge_episodes(
    db: Database, other: Database, endpoint_for: Callable[[str, str], str]
) -> tuple[int, int]:
    """Return how many episodes were new, and how many events joined those that were here."""
    episodes, events = _copy_table_episodes(db, other, endpoint_for), 0
    # For each episode: entry n says how many events here stand for its first n over there.
    counts: dict[str, list[int]] = {}
    for episode in episodes_where(other, f"NOT ({ROWS_ONLY}) ORDER BY e.number"):
        theirs = stored_events(other, episode.id)
        before = counts.get(episode.parent, [] if episode.parent else [0])[: episode.inherited + 1]
        if len(before) != episode.inherited + 1 or not theirs:
            raise InputError(f"Its episode {short_id(episode.id)} is damaged", "Use another copy.")
        if stored := episodes_where(db, "e.id = ?", episode.id):
            here = stored[0]
            if (here.solver, here.parent) != (episode.solver, episode.parent):
                raise _diverged(episode)
            if here.imported_from == TABLE:  # two copies of a table may word a question apart
                ours = stored_events(db, here.id)
                theirs = [*filterfalse(_is_remark, ours), *filter(_is_remark, theirs)]
        else:
            endpoint = endpoint_for(episode.solver, episode.endpoint)
            here = replace(episode, inherited=before[-1], endpoint=endpoint)
            (row,) = other.query("SELECT * FROM episodes WHERE id = ?", [episode.id])
            local = {"number": None, "owner": None, "inherited": here.inherited}
            insert(db, "episodes", row | local | {"endpoint": endpoint})
        counts[episode.id], added = _join(db, here, theirs, before)
        if any(not _is_remark(event) for event in added):
            _copy_outcome(db, other, episode.id)
        _merge_note(db, episode.id, read_note(other, episode.id))
        episodes += not stored
        events += len(added) if stored else 0
    return episodes, events


def _copy_table_episodes(
    db: Database, other: Database, endpoint_for: Callable[[str, str], str]
) -> int:
    """Copy in bulk the episodes of imported tables, which have no events. Return how many."""
    here = {one for (one,) in db.execute("SELECT id FROM episodes")}
    (last,) = db.execute("SELECT coalesce(max(number), 0) FROM episodes").fetchone()
    numbers: dict[str, int] = {}

    def copy(table: str, rows: list[dict[str, Any]]) -> None:
        if rows:
            columns, marks = ", ".join(rows[0]), ", ".join("?" * len(rows[0]))
            statement = f"INSERT INTO {table} ({columns}) VALUES ({marks})"
            db.conn.executemany(statement, ([*row.values()] for row in rows))

    def theirs(columns: str, joined: str = "") -> Iterator[dict[str, Any]]:
        return other.query(
            f"SELECT {columns} FROM episodes e {joined} WHERE {ROWS_ONLY} ORDER BY number"
        )

    episodes = [row for row in theirs("*") if row["id"] not in here]
    for number, row in enumerate(episodes, last + 1):
        numbers[row["id"]] = number
        row.update(number=number, owner=None, endpoint=endpoint_for(row["solver"], row["endpoint"]))
    copy("episodes", episodes)
    for table in ("events", "forecasts", "outcomes"):
        rows = theirs("t.*", f"JOIN {table} t ON t.episode = e.id")
        copy(table, [row for row in rows if row["episode"] in numbers])
    words = theirs("e.id, s.*", "JOIN search s ON s.rowid = e.number")
    copy(
        "search",
        [{"rowid": numbers[row.pop("id")], **row} for row in words if row["id"] in numbers],
    )
    for row in theirs("e.id", "JOIN notes n ON n.episode = e.id"):
        _merge_note(db, row["id"], read_note(other, row["id"]))
    return len(episodes)


def _join(
    db: Database, episode: Episode, theirs: Sequence[Event], before: list[int]
) -> tuple[list[int], list[Event]]:
    """Append the events that are new, so that nothing here has to move.

    Return how many events here stand for each prefix of theirs, and the events that were added.
    """
    ours, unwanted = _reconciled(db, episode, theirs)
    places: dict[bytes, deque[int]] = defaultdict(deque)
    for place, event in enumerate(ours, episode.inherited):
        places[_identity(event)].append(place)
    answered = {_question(event) for event in ours} - {None}
    counts, added = list(before), list[Event]()
    for index, event in enumerate(theirs):
        if index == unwanted:
            counts.append(counts[-1])
            continue
        if known := places[_identity(event)]:
            place = known.popleft()
        else:
            if _question(event) in answered:
                raise _diverged(episode)
            place = episode.inherited + len(ours) + len(added)
            if isinstance(event, Forecast):
                event = replace(event, seen=counts[min(event.seen, len(counts) - 1)])
            added.append(event)
        out_of_line = _is_remark(event) and place != counts[-1]
        counts.append(counts[-1] if out_of_line else place + 1)
    if added:
        refuse_if_running(db, episode.id)
        append(db, episode, added)
    return counts, added


def _reconciled(
    db: Database, episode: Episode, theirs: Sequence[Event]
) -> tuple[list[Event], int | None]:
    """Check that both copies took the same course. Return ours, and any of theirs to skip.

    A copy made while an episode ran is later closed as abandoned. That ending is dropped in favour
    of what really happened.
    """
    ours = stored_events(db, episode.id)
    our_course, their_course = (
        [n for n, event in enumerate(events) if not _is_remark(event)] for events in (ours, theirs)
    )
    for here, there in zip(our_course, their_course, strict=False):
        if _identity(ours[here]) == _identity(theirs[there]):
            continue
        if there == their_course[-1] and _is_abandonment(theirs[there]):
            return ours, there
        if here == our_course[-1] and _is_abandonment(ours[here]):
            remove_events(db, episode.id, [episode.inherited + here])
            return stored_events(db, episode.id), None
        raise _diverged(episode)
    return ours, None


def _is_remark(event: Event) -> bool:
    """Whether an event is commentary, such as a correction, and not part of the attempt."""
    if isinstance(event, Forecast):
        return not event.is_own
    return isinstance(event, Aside | Corrected)


def _is_abandonment(event: Event) -> bool:
    """Whether an event only closes an episode that was copied or killed while it ran."""
    reasons = ("process ended", "exported while running")
    return isinstance(event, Finished) and event.grade.reason in reasons


def _identity(event: Event) -> bytes:
    """Return a key that is equal for two copies of one event."""
    match event:
        case Forecast():  # an erasure changes `seen`
            return msgspec.json.encode(replace(event, seen=0), order="sorted")
        case Reread():  # an erasure may take a name out of its reason
            return f"{event.batch.id} {event.forecast}".encode()
        case Regraded():
            return event.batch.id.encode()
        case Finished():  # a bundle's copy has had local paths taken out
            return msgspec.json.encode([event.step, event.grade.outcome, event.grade.reason])
    return msgspec.json.encode(event, order="sorted")


def _question(event: Event) -> tuple[object, ...] | None:
    """Return a key for an observer's question, which a sitting asks only once."""
    if isinstance(event, Forecast) and event.sitting and event.observer:
        return event.sitting, event.phase, event.step, event.timing
    return None


def _copy_outcome(db: Database, other: Database, episode: str) -> None:
    """Copy an episode's totals and owner. An owner from elsewhere reads here as a dead one."""
    db.execute("DELETE FROM outcomes WHERE episode = ?", [episode])
    for row in other.query("SELECT * FROM outcomes WHERE episode = ?", [episode]):
        insert(db, "outcomes", row)
    (owner,) = other.execute("SELECT owner FROM episodes WHERE id = ?", [episode]).fetchone()
    db.execute("UPDATE episodes SET owner = ? WHERE id = ?", [owner, episode])


def _merge_note(db: Database, episode: str, theirs: Note) -> None:
    ours = read_note(db, episode)
    if theirs.text in ours.text:
        text = ours.text
    else:
        text = theirs.text if ours.text in theirs.text else f"{ours.text} / {theirs.text}"
    merged = Note(text, tuple(dict.fromkeys([*ours.tags, *theirs.tags])))
    if merged != ours:
        set_note(db, episode, merged)


def _diverged(episode: Episode) -> InputError:
    return InputError(
        f"Episode {short_id(episode.id)} ({episode.solver} on {episode.task_name}) went on "
        "differently in the two files",
        KEEP_APART,
    )
