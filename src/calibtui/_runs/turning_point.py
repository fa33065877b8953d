"""Finds the step at which a failed run was lost, and when its solver noticed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING

from calibtui._core.events import Event, Forecast
from calibtui._core.timeline import own_forecasts, steps_taken, verdict
from calibtui._runs.measured_chance import Measured

if TYPE_CHECKING:
    from calibtui._stats.decline import Shape

_NEARLY_SURE = 0.7  # below this, failing at the end is ordinary bad luck


@dataclass(frozen=True)
class Loss:
    shape: "Shape"  # only a drop says where the run was lost
    after_step: int  # the last step measured while the run still had its chance
    by_step: int
    before: float  # the pooled chance on each side
    after: float
    pooled_before: tuple[int, ...]  # the steps behind each; none after, if only the failure tells
    pooled_after: tuple[int, ...]
    noticed: int | None  # the first step since at which the solver said so
    asked_since: bool  # without a forecast since, not noticing means nothing
    doubted_already: bool


def find_loss(events: Sequence[Event], measured: Sequence[Measured]) -> Loss | None:
    """Find where the chance of a failed run fell, if the rollouts show that it did.

    The finding must stand with the continuations that were left out counted as all failures, and as
    all passes.
    """
    grade, points = verdict(events), [one for one in measured if one.rollouts]
    if grade is None or grade.outcome != "fail" or not points:
        return None
    found = _find(events, points)
    if found is None or not any(one.left_out for one in points):
        return found
    for passed in (False, True):
        filled = [
            Measured(one.step, one.passes + one.left_out * passed, one.rollouts + one.left_out)
            for one in points
        ]
        other = _find(events, filled)
        if other is None or bool(other.pooled_after) != bool(found.pooled_after):
            return None
        apart = other.after_step >= found.by_step or found.after_step >= other.by_step
        if other.shape != found.shape or apart:
            found = replace(found, shape="unclear")
    return found


def _find(events: Sequence[Event], points: Sequence[Measured]) -> Loss | None:
    from calibtui._stats.decline import find_decline  # numpy is slow to import

    columns = zip(*((one.step, one.passes, one.rollouts) for one in points), strict=True)
    if decline := find_decline(*columns):
        high, low = points[: decline.first + 1], points[decline.last :]
        return _loss(events, decline.shape, high, low[0].step, low)
    # The failure itself shows that the chance was nil by the end.
    last, end = points[-1], steps_taken(events)
    for high in (points[-1:], points):
        if last.step < end and _least(last) > 0.5 and _least(_pooled(high)) > _NEARLY_SURE:
            return _loss(events, "drop", high, end, [])
    return None


def _loss(
    events: Sequence[Event],
    shape: "Shape",
    high: Sequence[Measured],
    by_step: int,
    rest: Sequence[Measured],
) -> Loss:
    low = _pooled(rest) if rest else None
    before, after = _pooled(high).chance or 0.0, (low.chance or 0.0) if low else 0.0
    stated = _stated_by_step(events)
    earlier = [value for step, value in stated.items() if step <= high[-1].step]
    since = {step: value for step, value in stated.items() if step > high[-1].step}
    # To notice is to come down by half as much as the chance did, or to where it now is.
    plausible = low.interval[1] if low and low.interval else 0.0
    enough = max(plausible, (earlier[-1] if earlier else before) - (before - after) / 2)
    noticed = next((step for step, value in since.items() if value <= enough + 1e-9), None)
    doubted = bool(earlier) and earlier[-1] <= plausible
    pooled = tuple(one.step for one in high), tuple(one.step for one in rest)
    return Loss(
        shape, high[-1].step, by_step, before, after, *pooled, noticed, bool(since), doubted
    )


def _stated_by_step(events: Sequence[Event]) -> dict[int, float]:
    """Return the solver's forecast at each step: at the time, or else its later mean."""
    later: dict[int, list[float]] = {}
    for event in events:
        if not isinstance(event, Forecast) or event.probability is None:
            continue
        if event.timing == "afterwards" and not event.observer:
            later.setdefault(event.step, []).append(event.probability)
    stated = {step: fmean(values) for step, values in later.items()}
    for forecast in own_forecasts(events):
        if forecast.probability is not None:
            stated[forecast.step] = forecast.probability
    return dict(sorted(stated.items()))


def _pooled(points: Sequence[Measured]) -> Measured:
    passes, rollouts = sum(one.passes for one in points), sum(one.rollouts for one in points)
    return Measured(points[0].step, passes, rollouts)


def _least(point: Measured) -> float:
    """Return the lower end of the interval for a chance."""
    return point.interval[0] if point.interval else 0.0
