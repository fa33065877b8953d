"""An episode from a table is held in the plain tables alone, until something is added to it.

Its events would say nothing more, and would double the file and the time to import. Only a
question too long for a title is stored, as the first event. The rest are told from the rows.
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
UNSAID = "[not in the table]"
ANSWERED = "Answered: "  # before the answer, in an outcome's detail
_UNREADABLE = Exchange(UNSAID, Reply(Message("assistant", UNSAID)))  # before a second ask
# Of episodes `e`:
UNTOLD = f"""e.imported_from = '{TABLE}'
    AND NOT EXISTS (SELECT 1 FROM events WHERE episode = e.id AND seq > 0)"""


def place_of(forecasts_before: int, step: int, *, steered: bool) -> int:
    """A forecast's `seq`, given that an episode's forecasts are in order of step."""
    return 1 + steered + step + forecasts_before


def told(db: Database, episode_id: str, stored: Sequence[Event]) -> list[Event]:
    """The episode's events, which are those stored unless it is still only rows."""
    if len(stored) > 1:
        return list(stored)
    found = db.execute(
        f"""SELECT title, steered, outcome, reason, detail, steps, restated
        FROM episodes e JOIN outcomes ON episode = id WHERE id = ? AND {UNTOLD}""",
        [episode_id],
    ).fetchone()
    if not found:
        return list(stored)
    title, steered, outcome, reason, detail, steps, restated = found
    events = list(stored) or [Started(system="", prompt=title or UNSAID, budget=steps)]
    if steered:
        events.append(Told(text=UNSAID, by="researcher"))
    rows = list(db.query("SELECT * FROM forecasts WHERE episode = ? ORDER BY seq", [episode_id]))
    for step in range(steps + 1):
        if step:
            answer = (step == steps and detail.removeprefix(ANSWERED)) or UNSAID
            events.append(Acted(step=step, reply=Reply(Message("assistant", answer))))
        events += [_forecast(row) for row in rows if row["step"] == step]
    grade = Grade(outcome, reason, detail, restated=bool(restated))
    return [*events, Finished(step=steps, grade=grade)]


def store_events(db: Database, episode_id: str) -> None:
    """Call it before changing an episode's events. It does nothing to any other kind."""
    if not db.execute(
        f"SELECT 1 FROM episodes e WHERE id = ? AND {UNTOLD}", [episode_id]
    ).fetchone():
        return
    first = db.execute("SELECT data FROM events WHERE episode = ?", [episode_id]).fetchall()
    stored = [msgspec.json.decode(data, type=Started) for (data,) in first]
    for seq, event in enumerate(told(db, episode_id, stored)):
        row = event_row(episode_id, seq, event)
        db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?)", row)


def event_row(episode_id: str, seq: int, event: Event) -> tuple[str, int, str, int, str]:
    kind, data = type(event).__name__.lower(), msgspec.json.encode(event).decode()
    return episode_id, seq, kind, event.step, data


def _forecast(row: dict[str, Any]) -> Forecast:
    message = Message("assistant", row["reply"], UNSAID if row["reasoned"] else "")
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
