"""Questions about where an episode stands, answered from its events alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from calibtui._core.events import (
    Acted,
    Checkpoint,
    Event,
    Finished,
    Forecast,
    Forked,
    Requested,
    Resumed,
    Started,
    ToolRan,
    replies_in,
)
from calibtui._core.grades import Grade
from calibtui._core.messages import ToolCall


def opening(events: Sequence[Event]) -> Started | None:
    return events[0] if events and isinstance(events[0], Started) else None


def last_step(events: Sequence[Event]) -> Acted | None:
    return next((event for event in reversed(events) if isinstance(event, Acted)), None)


def steps_taken(events: Sequence[Event]) -> int:
    return last.step if (last := last_step(events)) else 0


def verdict(events: Sequence[Event]) -> Grade | None:
    """Return how the episode ended, or None while it runs."""
    for event in reversed(events):
        if isinstance(event, Finished):
            return event.grade
        if isinstance(event, Resumed | Forked | Acted):
            break
    return None


def is_graded(grade: Grade | None) -> bool:
    return grade is not None and grade.outcome in ("pass", "fail")


def pending_calls(events: Sequence[Event]) -> list[ToolCall]:
    """Return the calls of the latest step that have no result yet."""
    answered = set()
    for event in reversed(events):
        if isinstance(event, ToolRan):
            answered.add(event.call_id)
        elif isinstance(event, Acted):
            return [call for call in event.reply.message.tool_calls if call.id not in answered]
    return []


def first_edit(events: Iterable[Event]) -> int:
    """Return the step that first changed a file, or 0 if none has."""
    outside = False  # an outside agent's edits have a diff, and its changes inside .git have none
    for event in events:
        outside |= isinstance(event, Requested)
        by_tool = isinstance(event, ToolRan) and event.output.diff
        directly = isinstance(event, Checkpoint) and (event.diff if outside else event.snapshot)
        if event.step and (by_tool or directly):
            return event.step
    return 0


def latest_snapshot(events: Sequence[Event]) -> str:
    for event in reversed(events):
        if isinstance(event, Started | ToolRan | Checkpoint) and event.snapshot:
            return event.snapshot
    return ""


def through_step(events: Sequence[Event], step: int) -> list[Event]:
    """Return the events up to the start of the next step, or of the grading."""
    prefix: list[Event] = []
    for event in events:
        final = isinstance(event, Finished) and event.grade.outcome not in ("error", "interrupted")
        if event.step > step or final:
            break
        prefix.append(event)
    return prefix


def since_last(events: Sequence[Event], *kinds: type) -> Sequence[Event]:
    """Return the events after the latest one of these kinds; all of them if there is none."""
    for index in range(len(events) - 1, -1, -1):
        if isinstance(events[index], kinds):
            return events[index + 1 :]
    return events


def own_forecasts(events: Iterable[Event]) -> list[Forecast]:
    """Return the solver's forecasts from while the episode ran, and none asked later."""
    return [event for event in events if isinstance(event, Forecast) and event.is_own]


def last_probability(forecasts: Iterable[Forecast]) -> float | None:
    stated = [one.probability for one in forecasts if one.probability is not None]
    return stated[-1] if stated else None


@dataclass
class Spend:
    """Running totals. A reply of unknown size or price makes them a lower bound."""

    tokens: int = 0
    cost: float = 0.0
    replies: int = 0
    uncounted: int = 0
    unpriced: int = 0
    # Apart from the totals: the worst case of requests whose usage was never reported.
    estimated_tokens: int = 0
    estimated_cost: float = 0.0

    def add(self, event: Event) -> None:
        for reply in replies_in(event):
            self.replies += 1
            self.uncounted += reply.usage is None
            self.unpriced += reply.cost is None
            self.cost += reply.cost or 0.0
            if reply.usage:
                self.tokens += reply.usage.input_tokens + reply.usage.output_tokens

    def rise_to(self, other: "Spend") -> None:
        """Raise each total to that of another record of the same spending, if it is higher."""
        for name, amount in vars(other).items():
            setattr(self, name, max(getattr(self, name), amount))

    @property
    def known_cost(self) -> float | None:
        return None if self.unpriced else self.cost


def spend_of(events: Iterable[Event]) -> Spend:
    """Total what an attempt used. Forecasts by others, and later ones, are no part of that."""
    spend = Spend()
    for event in events:
        if not isinstance(event, Forecast) or event.is_own:
            spend.add(event)
    return spend
