"""An episode's events as they read once its corrections are taken into account."""

import hashlib
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from calibtui._core.episode import Episode
from calibtui._core.events import Batch, Corrected, Event, Finished, Forecast, Regraded, Reread
from calibtui._core.grades import Grade
from calibtui._core.review import is_final, takes_verdict
from calibtui._core.timeline import steps_taken, verdict


def key_of(forecast: Forecast) -> str:
    """Identify a forecast by what was said, since merging and erasure move events about."""
    said = [(one.question, one.reply.message.text) for one in forecast.exchanges]
    parts = forecast.forecaster, forecast.phase, forecast.step, forecast.at, said
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]


def corrections_in(events: Sequence[Event]) -> list[Corrected]:
    """List the corrections in an order that merged files agree on. The last prevails."""
    found = [event for event in events if isinstance(event, Corrected)]
    return sorted(found, key=lambda one: (one.round, one.batch.made, one.batch.id))


def next_round(own: Sequence[Event]) -> int:
    return 1 + max((one.round for one in corrections_in(own)), default=0)


def regraded(
    episode: Episode, events: Sequence[Event], grade: Grade | None, batch: Batch, new_hash: str = ""
) -> Regraded:
    """Return the correction that gives an ended episode a new grade, or a changed task."""
    old = verdict(events)
    assert old is not None
    return Regraded(
        step=steps_taken(events),
        at=events[-1].at,
        batch=batch,
        round=next_round(events[episode.inherited :]),
        was=old.outcome,
        was_hash=episode.task_hash,
        task_hash=new_hash or episode.task_hash,
        grade=grade,
    )


def corrected(own: Sequence[Event]) -> list[Event]:
    """Apply the corrections among an episode's own events. Every event keeps its place."""
    events = list(own)
    corrections = corrections_in(own)
    readings = {one.forecast: one for one in corrections if isinstance(one, Reread)}
    grades = [one.grade for one in corrections if isinstance(one, Regraded) and one.grade]
    for place, event in enumerate(own if corrections else ()):
        if isinstance(event, Forecast) and (read := readings.get(key_of(event))):
            events[place] = replace(
                event, probability=read.probability, missing=read.missing, read_at=read.read_at
            )
        elif (
            isinstance(event, Finished)
            and (is_final(event.grade) or takes_verdict(event.grade))
            and grades
        ):
            events[place] = replace(event, grade=grades[-1])
    return events
