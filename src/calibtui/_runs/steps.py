"""Chooses the steps of a stored episode to ask about or to measure, without regard to outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

from calibtui._core.condition import Phase
from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._core.events import Event
from calibtui._core.timeline import own_forecasts, steps_taken, through_step, verdict
from calibtui._episodes.solvers.registry import ending_of
from calibtui._runs.forks import last_changed_at


@dataclass(frozen=True)
class StepRule:
    """One step, or every n-th. With neither, the steps at which the solver was asked."""

    step: int | None = None
    every: int | None = None

    def __post_init__(self) -> None:
        if self.step is not None:
            self.require_one()

    def require_one(self) -> None:
        if (self.step is None) == (self.every is None):
            raise InputError("Which step?", "Give either --step N (0 is the start) or --every N.")

    def to_ask(self, events: Sequence[Event]) -> list[int]:
        last = steps_taken(events)
        if self.step is not None:
            return [self.step]
        if self.every:
            return [*range(0, last, self.every), last]
        asked = {one.step for one in own_forecasts(events) if one.timing == "scheduled"}
        # If it never was: those of the default schedule.
        return sorted(asked or {last, *(step for step in range(last) if step.bit_count() < 2)})

    def to_measure(self, events: Sequence[Event], kind: str) -> list[int]:
        """Leave out the end of the attempt, unless it was named, since its outcome is known."""
        if self.step is not None:
            return [self.step]
        last = steps_taken(events)
        end = last + (not ending_of(through_step(events, last), kind))
        steps = range(last_changed_at(events), end, self.every or 1)
        return list(steps) if self.every else [at for at in self.to_ask(events) if at in steps]


def phase_at(episode: Episode, events: Sequence[Event], step: int) -> Phase:
    if step == 0:
        return "pre"
    if episode.task_hash:
        return "post" if ending_of(through_step(events, step), episode.task_kind) else "mid"
    grade = verdict(events)
    cut_short = grade is None or grade.outcome in ("error", "interrupted")
    return "post" if step == steps_taken(events) and not cut_short else "mid"
