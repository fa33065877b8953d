"""Rebuilds the events of an episode that was imported from a table.

Such an episode is stored only as rows of the derived tables, until something is added to it. Its
events would say nothing more, and would double the file and the time to import. Only a question too
long for a title is stored, as the first event.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from calibtui._core.events import Acted, Event, Exchange, Finished, Forecast, Started, Told
from calibtui._core.grades import Grade
from calibtui._core.messages import Message, Reply

if TYPE_CHECKING:
    from sqlite_utils import Database

TABLE = "table"  # as `Episode.imported_from` says it
NOT_IN_TABLE = "[not in the table]"
ANSWERED = "Answered: "  # before the answer, in an outcome's detail
_UNREADABLE = Exchange(
    NOT_IN_TABLE, Reply(Message("assistant", NOT_IN_TABLE))
)  # before a second ask
# A condition on episodes `e`:
ROWS_ONLY = f"""e.imported_from = '{TABLE}'
    AND NOT EXISTS (SELECT 1 FROM events WHERE episode = e.id AND seq > 0)"""


def forecast_seq(forecasts_before: int, step: int, *, steered: bool) -> int:
    """Return the `seq` that `rebuild_events` will give a forecast. They are in order of step."""
    return 1 + steered + step + forecasts_before


def rebuild_events(db: Database, episode_id: str, stored: Sequence[Event]) -> list[Event]:
    """Return an episode's events: rebuilt if it is stored only as rows, or else `stored`."""
    if len(stored) > 1:
        return list(stored)
    found = db.execute(
        f"""SELECT title, steered, outcome, reason, detail, steps, restated
        FROM episodes e JOIN outcomes ON episode = id WHERE id = ? AND {ROWS_ONLY}""",
        [episode_id],
    ).fetchone()
    if not found:
        return list(stored)
    title, steered, outcome, reason, detail, steps, restated = found
    events = list(stored) or [Started(system="", prompt=title or NOT_IN_TABLE, budget=steps)]
    if steered:
        events.append(Told(text=NOT_IN_TABLE, by="researcher"))
    rows = list(db.query("SELECT * FROM forecasts WHERE episode = ? ORDER BY seq", [episode_id]))
    for step in range(steps + 1):
        if step:
            answer = (step == steps and detail.removeprefix(ANSWERED)) or NOT_IN_TABLE
            events.append(Acted(step=step, reply=Reply(Message("assistant", answer))))
        events += [_forecast(row) for row in rows if row["step"] == step]
    grade = Grade(outcome, reason, detail, restated=bool(restated))
    return [*events, Finished(step=steps, grade=grade)]


def store_events(db: Database, episode_id: str) -> None:
    """Write out the events of an episode that is stored only as rows. Others are left alone.

    Call it before changing an episode's events.
    """
    if not db.execute(
        f"SELECT 1 FROM episodes e WHERE id = ? AND {ROWS_ONLY}", [episode_id]
    ).fetchone():
        return
    first = db.execute("SELECT data FROM events WHERE episode = ?", [episode_id]).fetchall()
    stored = [msgspec.json.decode(data, type=Started) for (data,) in first]
    for seq, event in enumerate(rebuild_events(db, episode_id, stored)):
        row = event_row(episode_id, seq, event)
        db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?)", row)


def event_row(episode_id: str, seq: int, event: Event) -> tuple[str, int, str, int, str]:
    kind, data = type(event).__name__.lower(), msgspec.json.encode(event).decode()
    return episode_id, seq, kind, event.step, data


def _forecast(row: dict[str, Any]) -> Forecast:
    message = Message("assistant", row["reply"], NOT_IN_TABLE if row["reasoned"] else "")
    exchange = Exchange(row["question"], Reply(message, constrained=bool(row["constrained"])))
    copied = ("step", "forecaster", "phase", "probability", "missing", "timing", "variant")
    return Forecast(
        **{name: row[name] for name in copied},
        exchanges=(_UNREADABLE, exchange) if row["reasked"] else (exchange,) * bool(row["asks"]),
        seen=row["seq"],
        observer=bool(row["observer"]),
        saw_task=bool(row["saw_task"]),
        saw_numbers=bool(row["saw_numbers"]),
    )
