"""Where a failed run was lost, and when its solver noticed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from calibtui._core.events import Event, Forecast
from calibtui._core.timeline import own_forecasts, steps_taken, verdict
from calibtui._engine.measure import Measured


@dataclass(frozen=True)
class Loss:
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
    """The split that best parts a high chance from a low one, if the rollouts can bear it.

    The chance must at least halve, and the two sides' 95% intervals must not overlap, which is
    strict enough to allow for having picked the best split.
    """
    grade, points = verdict(events), [one for one in measured if one.rollouts]
    if grade is None or grade.outcome != "fail" or not points:
        return None
    splits = [(points[:cut], points[cut:]) for cut in range(1, len(points))]
    drops = [(high, low) for high, low in splits if _is_drop(_pooled(high), _pooled(low))]
    if drops:
        high, low = max(drops, key=lambda sides: sum(_fit(_pooled(side)) for side in sides))
        return _loss(events, high, low[0].step, low)
    # The failure itself shows that the chance was nil by the end.
    last, interval = points[-1], points[-1].interval
    if interval and interval[0] > 0.5 and last.step < steps_taken(events):
        return _loss(events, [last], steps_taken(events), [])
    return None


def _loss(
    events: Sequence[Event], high: Sequence[Measured], by_step: int, rest: Sequence[Measured]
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
    return Loss(high[-1].step, by_step, before, after, *pooled, noticed, bool(since), doubted)


def _stated_by_step(events: Sequence[Event]) -> dict[int, float]:
    """What the solver said at the time, or else on average when asked afterwards."""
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


def _is_drop(high: Measured, low: Measured) -> bool:
    assert high.interval and low.interval
    halved = low.passes * high.rollouts * 2 <= high.passes * low.rollouts
    return halved and low.interval[1] < high.interval[0]


def _fit(side: Measured) -> float:
    """The log-likelihood of one side's outcomes at its own rate."""
    counts = (side.passes, side.rollouts - side.passes)
    return sum(count * math.log(count / side.rollouts) for count in counts if count)
