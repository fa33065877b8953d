"""Estimates with their influence functions, which give clustered and paired intervals.

A row's influence is the derivative of the estimate by that row's weight. Summed by task and
squared, influences give the cluster-robust (sandwich) variance: what resampling tasks would give,
in one pass over the rows. Subtracting two estimates' influences pairs them.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from calibtui._stats.calibration import BINS, tenths
from calibtui._stats.intervals import FEWEST_PEOPLE, FEWEST_TASKS, Interval, student_p, student_t
from calibtui._stats.sample import Bools, Floats, Ints

ROUNDING = 1e-9
UNBOUNDED = -math.inf, math.inf


@dataclass(frozen=True, eq=False)
class Units:
    """Each row's weight and clusters. Figures to be compared must number those alike."""

    weight: Floats
    task: Ints
    person: Ints | None = None  # only where people are pooled

    def __getitem__(self, rows: Ints | Bools) -> "Units":
        person = None if self.person is None else self.person[rows]
        return Units(self.weight[rows], self.task[rows], person)

    @property
    def share(self) -> Floats:
        return self.weight / float(self.weight.sum())

    @property
    def tasks(self) -> int:
        return distinct(self.task)


@dataclass(frozen=True)
class Finding:
    """A figure with its interval and its test. Each is None where it is undefined."""

    value: float | None = None
    interval: Interval | None = None  # 95%
    p: float | None = None  # two-sided, against zero (for an AUROC, against a half)
    # To say why there is no test: the tasks that it had and those it needs.
    tasks: int | None = field(default=None, compare=False)
    fewest: int = field(default=FEWEST_TASKS, compare=False)
    barred: str = field(default="", compare=False)  # or why no amount of data would allow one
    # The same figure in each other case that a verdict must survive: see `verdicts`.
    otherwise: Mapping[Hashable, "Finding"] = field(default_factory=dict, compare=False)

    def record(self) -> dict[str, object]:
        return {"value": self.value, "interval": self.interval, "p": self.p}


@dataclass(frozen=True, eq=False)
class InfluenceEstimate:
    value: float
    influence: Floats  # of each row
    task: Ints
    person: Ints | None
    tasks: int  # how many the figure rests on; 0 where no interval can be trusted
    # How far one task unlike any seen could move it, since ten passes do not rule out a failure.
    unseen: float = 0.0
    bias: Interval = (0.0, 0.0)  # the least and most by which `value` may run high on average

    def minus(self, other: "InfluenceEstimate", *, paired: bool = True) -> "InfluenceEstimate":
        """Subtract another estimate. Pooled people keep their variance against a model."""
        people = None
        if known := [side.person for side in (self, other) if side.person is not None]:
            # A figure's influences sum to zero, so under any one name they add nothing.
            people = np.concatenate(
                [
                    np.full(len(side.task), known[0][0]) if side.person is None else side.person
                    for side in (self, other)
                ]
            )
        return InfluenceEstimate(
            self.value - other.value,
            np.concatenate([self.influence, -other.influence]),
            np.concatenate([self.task, other.task]),
            people,
            min(self.tasks, other.tasks),
            max(self.unseen, other.unseen) if paired else math.hypot(self.unseen, other.unseen),
            (self.bias[0] - other.bias[1], self.bias[1] - other.bias[0]),
        )

    def finding(self, intervals: bool = True, limits: Interval = UNBOUNDED) -> Finding:
        """Give Student's interval. Pooled people add variance, with Satterthwaite's degrees."""
        if not intervals or self.tasks < FEWEST_TASKS:
            return Finding(self.value, tasks=self.tasks)
        by_task = variance(self.influence, self.task, self.tasks) + self.unseen**2
        people = 0 if self.person is None else distinct(self.person)
        by_person = 0.0
        if self.person is not None and people >= FEWEST_PEOPLE:
            by_person = variance(self.influence, self.person, people)
        error = math.sqrt(by_task + by_person)
        if error < ROUNDING:
            return Finding(self.value, tasks=self.tasks)
        degrees = error**4 / (by_task**2 / (self.tasks - 1) + by_person**2 / max(1, people - 1))
        half = student_t(degrees) * error
        low, high = self.value - self.bias[1], self.value - self.bias[0]
        p = student_p(max(low, -high, 0.0) / error, degrees)
        return Finding(self.value, (max(limits[0], low - half), min(limits[1], high + half)), p)


def student_finding(
    value: float, error: float, degrees: int, null: float = 0.0, limits: Interval = UNBOUNDED
) -> Finding:
    """Give Student's interval and test, from a standard error."""
    half = student_t(degrees) * error
    interval = max(limits[0], value - half), min(limits[1], value + half)
    return Finding(value, interval, student_p((value - null) / error, degrees))


def distinct(codes: Ints) -> int:
    """Count the different codes. Sorting is several times quicker than `np.unique`."""
    return int(np.count_nonzero(np.diff(np.sort(codes), prepend=-1)))


def from_influence(
    value: float, influence: Floats, units: Units, unseen: float = 0.0
) -> InfluenceEstimate:
    return InfluenceEstimate(value, influence, units.task, units.person, units.tasks, unseen)


def mean(values: Floats, units: Units, swing: float = 0.0) -> InfluenceEstimate:
    """Estimate a mean. `swing` is how far a row's value would move with the other outcome."""
    share = units.share
    value = float((share * values).sum())
    found = from_influence(value, share * (values - value), units)
    return replace(found, unseen=swing / found.tasks)


def ece(probability: Floats, passed: Bools, units: Units) -> InfluenceEstimate:
    """Estimate ECE. Noise only adds to it, so `bias` allows for each bin whose gap may be 0."""
    bins = tenths(probability)
    share, error = units.share, probability - passed
    gaps = np.bincount(bins, share * error, BINS)
    found = mean(np.where(gaps[bins] < 0, -error, error), units, swing=1.0)
    cells, cell = np.unique(units.task * BINS + bins, return_inverse=True)
    seen = np.bincount(cells % BINS, np.bincount(cell, share * error) ** 2, BINS)
    expected = np.bincount(bins, share**2 * probability * (1 - probability), BINS)
    noise = np.sqrt(np.maximum(seen, expected))
    doubtful = np.abs(gaps) < 2 * noise
    most = min(found.value, math.sqrt(2 / math.pi) * float(noise[doubtful].sum()))
    return replace(found, bias=(0.0, max(0.0, most)))


def variance(influence: Floats, unit: Ints, units: int) -> float:
    """Return a figure's variance between its tasks, its games or its people."""
    return float((np.bincount(unit, influence) ** 2).sum()) * units / (units - 1)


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
