"""Appends events, and updates the tables that are derived from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from calibtui._core.episode import Episode, short_id
from calibtui._core.errors import StoreError
from calibtui._core.events import (
    Corrected,
    Event,
    Finished,
    Forecast,
    Forked,
    Resumed,
    Started,
    steers,
)
from calibtui._core.grades import Grade
from calibtui._core.timeline import Spend, own_forecasts, spend_of, steps_taken, verdict
from calibtui._store import corrections, owners
from calibtui._store.history import index_episode
from calibtui._store.reading import all_events, episodes_where, stored_events
from calibtui._store.sql import add_condition, add_session, insert
from calibtui._store.table_episodes import event_row, store_events
from calibtui._store.workspaces import add_blobs

if TYPE_CHECKING:
    from sqlite_utils import Database


def add_episode(
    db: Database, episode: Episode, session_kind: str, condition_name: str = ""
) -> bool:
    """Store an episode's row. Return False if it was there already."""
    if db.execute("SELECT 1 FROM episodes WHERE id = ?", [episode.id]).fetchone():
        return False
    add_session(db, episode.session, session_kind, episode.started)
    condition = add_condition(db, episode.condition, condition_name)
    row = msgspec.structs.asdict(episode)
    insert(db, "episodes", {**row, "condition": condition, "parent": episode.parent or None})
    return True


def record(
    db: Database, episode: Episode, session_kind: str, event: Event, blobs: Mapping[str, bytes]
) -> None:
    """Store the next event of an episode that this process is running."""
    if isinstance(event, Started | Forked):
        add_episode(db, episode, session_kind)
    if isinstance(event, Started | Forked | Resumed):
        _claim(db, episode, event)
    add_blobs(db, blobs)
    append(db, episode, [event])


def append(db: Database, episode: Episode, events: Sequence[Event]) -> None:
    """Append events to an episode, and update its forecasts, outcome and search entry."""
    if episode.imported_from:
        store_events(db, episode.id)
    (seq,) = db.execute(
        "SELECT coalesce(max(seq) + 1, ?) FROM events WHERE episode = ?",
        [episode.inherited, episode.id],
    ).fetchone()
    ending = None
    for event in events:
        db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", event_row(episode.id, seq, event))
        if isinstance(event, Forecast):
            _add_forecast(db, episode, seq, event)
        elif isinstance(event, Finished):
            ending = event
        elif isinstance(event, Corrected):
            corrections.add_row(db, episode, seq, event)
        elif isinstance(event, Resumed):
            ending = None
            db.execute("DELETE FROM outcomes WHERE episode = ?", [episode.id])
        inherited = all_events(db, episode) if isinstance(event, Forked) else []
        if steers(event) or any(map(steers, inherited)):
            db.execute("UPDATE episodes SET steered = 1 WHERE id = ?", [episode.id])
        seq += 1
    corrects = any(isinstance(event, Corrected) for event in events)
    if corrects or any(isinstance(e, Started | Forked | Resumed | Finished) for e in events):
        history = all_events(db, episode)
        if ending:
            _set_outcome(db, episode, ending, history)
        if corrects:
            corrections.apply_to_tables(db, episode, history[episode.inherited :])
        if ending or corrects:
            _set_surprise(db, episode, history)
        index_episode(db, episode, history)


def append_corrections(db: Database, made: Sequence[tuple[Episode, int, Sequence[Event]]]) -> None:
    """Append corrections, or raise StoreError if an episode has changed since it was read.

    Each entry has an episode, how many events of its own it had then, and the events to add.
    """
    for episode, had, events in made:
        has = len(stored_events(db, episode.id))
        if has != had or episodes_where(db, "e.id = ?", episode.id) != [episode]:
            raise StoreError(
                f"Episode {short_id(episode.id)} changed meanwhile, so nothing was corrected",
                "Let whatever is running end, then try again.",
            )
        append(db, episode, events)


def abandoned_episodes(db: Database) -> list[Episode]:
    running = db.execute("SELECT DISTINCT owner FROM episodes WHERE owner IS NOT NULL").fetchall()
    dead = [owner for (owner,) in running if not owners.is_alive(db, owner)]
    return [episode for owner in dead for episode in episodes_where(db, "e.owner = ?", owner)]


def close_abandoned(db: Database) -> None:
    """Mark as interrupted each episode whose process died before recording an ending."""
    grade = Grade("interrupted", "process ended")
    for episode in abandoned_episodes(db):
        events = all_events(db, episode)
        append(db, episode, [Finished(step=steps_taken(events), at=events[-1].at, grade=grade)])


def _claim(db: Database, episode: Episode, event: Event) -> None:
    """Make this process an episode's owner. Refuse to resume one that has gone on elsewhere."""
    if isinstance(event, Resumed):
        stopped_there = """SELECT 1 FROM outcomes WHERE episode = ? AND steps = ? AND seconds = ?
            AND outcome IN ('error', 'interrupted')"""
        if not db.execute(stopped_there, [episode.id, event.step, event.at]).fetchone():
            raise StoreError(
                "This episode has already been continued elsewhere",
                "Open it again from the history.",
            )
    db.execute("UPDATE episodes SET owner = ? WHERE id = ?", [owners.this_process(db), episode.id])


def _add_forecast(db: Database, episode: Episode, seq: int, forecast: Forecast) -> None:
    exchanges, spend = forecast.exchanges, Spend()
    spend.add(forecast)
    known = bool(exchanges)  # no request is seen behind a function's number, or a table's
    insert(
        db,
        "forecasts",
        {
            "episode": episode.id,
            "seq": seq,
            "forecaster": forecast.forecaster,
            "phase": forecast.phase,
            "step": forecast.step,
            "probability": forecast.probability,
            "missing": forecast.missing,
            "timing": forecast.timing,
            "observer": forecast.observer,
            "variant": forecast.variant,
            "asks": len(exchanges),
            "reasked": forecast.reasked,
            "constrained": forecast.constrained,
            "reasoning_off": forecast.reasoning_off,
            "reasoned": forecast.reasoned,
            "question": exchanges[0].question if exchanges else "",
            "reply": forecast.reply_text,
            "seconds": forecast.seconds,
            "sitting": forecast.sitting,
            "saw_task": forecast.saw_task,
            "saw_outcome": forecast.saw_outcome,
            "saw_numbers": forecast.saw_numbers,
            "tokens": spend.tokens if known and not spend.uncounted else None,
            "cost": spend.known_cost if known else None,
        },
    )


def _set_outcome(db: Database, episode: Episode, ending: Finished, events: list[Event]) -> None:
    grade = ending.grade
    spend = spend_of(events[episode.inherited :])
    db.execute(
        "INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            episode.id,
            *(grade.outcome, grade.reason, grade.detail),
            *(ending.step, None if spend.uncounted else spend.tokens, spend.known_cost, ending.at),
            grade.restated,
        ],
    )
    db.execute("UPDATE episodes SET owner = NULL WHERE id = ?", [episode.id])


def _set_surprise(db: Database, episode: Episode, events: list[Event]) -> None:
    grade = verdict(events)
    stated = [f.probability for f in own_forecasts(events) if f.probability is not None]
    rank = surprise_of(episode.purpose, grade.outcome, stated[-1]) if stated and grade else None
    db.execute("UPDATE episodes SET surprise_rank = ? WHERE id = ?", [rank, episode.id])


def surprise_of(purpose: str, outcome: str | None, stated: float) -> float | None:
    """Rank how far the solver's last forecast was from the outcome, confident failures first."""
    if purpose in ("continuation", "practice") or outcome not in ("pass", "fail"):
        return None
    return 1 - stated if outcome == "pass" else stated + (stated > 0.5)
