"""Taking events out of an episode, whose later events and forks count positions."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection
from typing import TYPE_CHECKING

import msgspec

from calibtui._core.episode import short_id
from calibtui._core.errors import InputError
from calibtui._core.events import Forecast
from calibtui._store import owners
from calibtui._store.history import index_episode
from calibtui._store.reading import all_events, find_episode
from calibtui._store.table_episodes import store_events

if TYPE_CHECKING:
    from sqlite_utils import Database


def remove_events(db: Database, episode_id: str, positions: Collection[int]) -> None:
    """Closes the gaps in `seq`, and in each `seen` and `inherited` that counted past them."""
    waiting = [(episode_id, sorted(positions))]
    for episode, gone in waiting:
        refuse_if_running(db, episode)
        store_events(db, episode)
        for table in ("events", "forecasts", "corrections"):
            rows = f"SELECT seq FROM {table} WHERE episode = ? AND seq >= ? ORDER BY seq"
            for (seq,) in db.execute(rows, [episode, gone[0]]).fetchall():
                where = "WHERE episode = ? AND seq = ?"
                if seq in gone:
                    db.execute(f"DELETE FROM {table} {where}", [episode, seq])
                else:
                    moved = seq - bisect_left(gone, seq)
                    db.execute(f"UPDATE {table} SET seq = ? {where}", [moved, episode, seq])
        _recount_seen(db, episode, gone)
        forks = "SELECT id, inherited FROM episodes WHERE parent = ? AND inherited > ?"
        for fork, inherited in db.execute(forks, [episode, gone[0]]).fetchall():
            lost = gone[: bisect_left(gone, inherited)]
            db.execute(
                "UPDATE episodes SET inherited = ? WHERE id = ?", [inherited - len(lost), fork]
            )
            waiting.append((fork, lost))
    for episode, _ in waiting:
        stored = find_episode(db, episode)
        index_episode(db, stored, all_events(db, stored))


def refuse_if_running(db: Database, episode_id: str) -> None:
    """Its process holds the events in memory, and would go on counting from those."""
    (owner,) = db.execute("SELECT owner FROM episodes WHERE id = ?", [episode_id]).fetchone()
    if owner and owners.is_alive(db, owner):
        raise InputError(
            f"Episode {short_id(episode_id)} is running", "Let it end, or stop it, then try again."
        )


def _recount_seen(db: Database, episode: str, gone: list[int]) -> None:
    rows = "SELECT seq, data FROM events WHERE episode = ? AND type = 'forecast'"
    for seq, data in db.execute(rows, [episode]).fetchall():
        forecast = msgspec.json.decode(data, type=Forecast)
        if lost := bisect_left(gone, forecast.seen):
            mended = msgspec.structs.replace(forecast, seen=forecast.seen - lost)
            db.execute(
                "UPDATE events SET data = ? WHERE episode = ? AND seq = ?",
                [msgspec.json.encode(mended).decode(), episode, seq],
            )
