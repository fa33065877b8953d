"""How an interval's width depends on who and what was sampled."""

import math

from calibtui._stats.influence import InfluenceEstimate, distinct, variance
from calibtui._stats.intervals import FEWEST_PEOPLE, FEWEST_TASKS, Interval, student_t
from calibtui._stats.sample import Floats, Ints


def half_width(figure: InfluenceEstimate, growth: float = 1.0) -> float | None:
    """Return the half-width of the 95% interval over tasks, given `growth` times as many tasks."""
    if figure.tasks < FEWEST_TASKS:
        return None
    return _half_width(figure, variance(figure.influence, figure.task, figure.tasks), growth)


def growth_needed(figure: InfluenceEstimate, wanted: float) -> float | None:
    """Return the least growth, from 1 up, that brings the half-width down to `wanted`."""
    if figure.tasks < FEWEST_TASKS or not wanted > 1e-9:
        return None
    by_task = variance(figure.influence, figure.task, figure.tasks)
    now = _half_width(figure, by_task, 1.0)
    low, high = 1.0, max(1.0, (now / wanted) ** 2)
    for _ in range(50):
        middle = math.sqrt(low * high)
        enough = _half_width(figure, by_task, middle) <= wanted
        low, high = (low, middle) if enough else (middle, high)
    return high


def allowing_for_people(
    interval: Interval, values: Floats, person: Ints, limits: Interval = (0.0, 1.0)
) -> Interval:
    """Widen an interval over tasks for the mean of `values` by the variance between people."""
    mean = float(values.mean())
    influence = (values - mean) / len(values)
    return widened_for_people(interval, mean, influence, person, limits)


def widened_for_people(
    interval: Interval, value: float, influence: Floats, person: Ints, limits: Interval
) -> Interval:
    """Widen any statistic's interval by the variance between people, from its rows' influences."""
    people = distinct(person)
    if people < FEWEST_PEOPLE:
        return interval
    half = student_t(people - 1) * math.sqrt(variance(influence, person, people))
    low, high = (math.hypot(end - value, half) for end in interval)
    return max(limits[0], value - low), min(limits[1], value + high)


def _half_width(figure: InfluenceEstimate, by_task: float, growth: float) -> float:
    error = math.sqrt(by_task / growth + (figure.unseen / growth) ** 2)
    return student_t(round(figure.tasks * growth) - 1) * error
