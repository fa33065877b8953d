"""Finds the step at which a failed run was lost, and when its solver noticed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import fmean
from typing import TYPE_CHECKING

from calibtui._core.events import Event, Forecast
from calibtui._core.timeline import own_forecasts, steps_taken, verdict
from calibtui._runs.forks import last_changed_at
from calibtui._runs.measured_chance import Measured

if TYPE_CHECKING:
    from calibtui._stats.decline import Curves, Decline, Shape

MOST_STEPS = 1000  # that are weighed one by one; memory grows with their square


@dataclass(frozen=True)
class Loss:
    shape: "Shape"  # only a drop says where the run was lost
    after_step: int  # the last step at which the run is known to have had its chance
    by_step: int
    before: float  # the pooled chance on each side
    after: float
    pooled_before: tuple[int, ...]  # the steps behind each; none after, if only the failure tells
    pooled_after: tuple[int, ...]
    noticed: int | None  # the first step since at which the solver said so
    asked_since: bool  # without a forecast since, not noticing means nothing
    doubted_already: bool

    @property
    def delay(self) -> int | None:
        """How many steps late it was noticed, or None if it never was."""
        return None if self.noticed is None else max(self.noticed - self.by_step, 0)

    @property
    def steps(self) -> range:
        """Those among which the run was lost. Only a drop has any."""
        return range(self.after_step + 1, self.by_step + 1) if self.shape == "drop" else range(0)


def find_loss(events: Sequence[Event], measured: Sequence[Measured]) -> Loss | None:
    """Find where a failed run's chance fell, or that it did not, if the rollouts show either."""
    grade = verdict(events)
    if grade is None or grade.outcome != "fail":
        return None
    return loss_in(steps_in_play(events), measured, _stated_by_step(events))


def loss_in(steps: range, measured: Sequence[Measured], stated: Mapping[int, float]) -> Loss | None:
    """Find the loss in a run that failed after these steps. `stated` is in order of step.

    The finding must stand with the continuations that were left out counted as all failures, and as
    all passes.
    """
    points = [one for one in measured if one.step in steps]
    if not (graded := [one for one in points if one.rollouts]):
        return None
    weighed = steps if len(steps) <= MOST_STEPS else tuple(one.step for one in points)
    curves = curves_over(weighed, steps.stop)
    found = curves.decline((one.step, one.passes, one.rollouts) for one in graded)
    for passed in (False, True) if any(one.left_out for one in points) else ():
        other = curves.decline(
            (one.step, one.passes + one.left_out * passed, one.rollouts + one.left_out)
            for one in points
        )
        if not (found and other) or (found.shape == "none") != (other.shape == "none"):
            return None
        if other.shape != found.shape or other.first >= found.last or found.first >= other.last:
            found = replace(found, shape="unclear")
    return _loss(stated, found, graded) if found else None


def steps_in_play(events: Sequence[Event]) -> range:
    """Return the steps after which a graded run's outcome was still to come."""
    return range(last_changed_at(events), steps_taken(events))


@lru_cache(maxsize=2)
def curves_over(steps: Sequence[int], end: int) -> "Curves":
    from calibtui._stats.decline import Curves  # numpy is slow to import

    return Curves(steps, end)


def _loss(stated: Mapping[int, float], found: "Decline", points: Sequence[Measured]) -> Loss:
    risen = [one for one in points if one.step >= found.start] or [points[-1]]
    high = [one for one in risen if one.step <= found.first] or risen[:1]
    rest = [one for one in points if one.step >= found.last]
    if found.shape == "gradual":  # whose ends need not have been measured
        rest = rest or [points[-1]]
    low = _pooled(rest) if rest else None
    before, after = _pooled(high).chance or 0.0, (low.chance or 0.0) if low else 0.0
    earlier = [value for step, value in stated.items() if step <= found.first]
    since = {step: value for step, value in stated.items() if step > found.first}
    # To notice is to come down by half as much as the chance did, or to where it now is.
    plausible = low.interval[1] if low and low.interval else 0.0
    enough = max(plausible, (earlier[-1] if earlier else before) - (before - after) / 2)
    noticed = next((step for step, value in since.items() if value <= enough + 1e-9), None)
    doubted = bool(earlier) and earlier[-1] <= plausible
    pooled = tuple(one.step for one in high), tuple(one.step for one in rest)
    return Loss(
        found.shape, found.first, found.last, before, after, *pooled, noticed, bool(since), doubted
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
