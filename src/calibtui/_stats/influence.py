"""Figures that carry each task's pull on them, so that their differences are paired for free.

A figure's variance is the sum of the squared pulls (the cluster-robust sandwich). It is what
resampling tasks would give, in one pass over the rows.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from calibtui._stats.calibration import BINS, tenths
from calibtui._stats.intervals import FEWEST_OF_EACH_OUTCOME, FEWEST_PEOPLE, FEWEST_TASKS, Interval
from calibtui._stats.sample import Bools, Floats, Ints

_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Units:
    """For each row. Figures that are to be compared must number tasks and people alike."""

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
    pull: Floats  # of each row
    task: Ints
    person: Ints | None
    tasks: int  # how many the figure rests on; 0 where no interval can be trusted
    # How far one task unlike any seen could move it, since ten passes do not rule out a failure.
    unseen: float = 0.0
    bias: Interval = (0.0, 0.0)  # the least and most by which `value` may run high on average

    def minus(self, other: "InfluenceEstimate", *, paired: bool = True) -> "InfluenceEstimate":
        """Pooled people keep their variance when they are set against a model."""
        people = None
        if known := [side.person for side in (self, other) if side.person is not None]:
            # A figure's pulls sum to zero, so under any one name they add nothing.
            people = np.concatenate(
                [
                    np.full(len(side.pull), known[0][0]) if side.person is None else side.person
                    for side in (self, other)
                ]
            )
        return InfluenceEstimate(
            self.value - other.value,
            np.concatenate([self.pull, -other.pull]),
            np.concatenate([self.task, other.task]),
            people,
            min(self.tasks, other.tasks),
            max(self.unseen, other.unseen) if paired else math.hypot(self.unseen, other.unseen),
            (self.bias[0] - other.bias[1], self.bias[1] - other.bias[0]),
        )

    def finding(self, intervals: bool = True, limits: Interval = (-math.inf, math.inf)) -> Finding:
        """Student's interval. Pooled people add their variance, with Satterthwaite's degrees."""
        if not intervals or self.tasks < FEWEST_TASKS:
            return Finding(self.value, tasks=self.tasks)
        from scipy.special import stdtr, stdtrit

        by_task = variance(self.pull, self.task, self.tasks) + self.unseen**2
        people = 0 if self.person is None else distinct(self.person)
        by_person = 0.0
        if self.person is not None and people >= FEWEST_PEOPLE:
            by_person = variance(self.pull, self.person, people)
        error = math.sqrt(by_task + by_person)
        if error < _ROUNDING:
            return Finding(self.value, tasks=self.tasks)
        degrees = error**4 / (by_task**2 / (self.tasks - 1) + by_person**2 / max(1, people - 1))
        half = float(stdtrit(degrees, 0.975)) * error
        low, high = self.value - self.bias[1], self.value - self.bias[0]
        p = 2 * float(stdtr(degrees, -max(low, -high, 0.0) / error))
        return Finding(self.value, (max(limits[0], low - half), min(limits[1], high + half)), p)


def distinct(codes: Ints) -> int:
    if len(codes) and codes.max() > 8 * len(codes):
        return len(np.unique(codes))
    return int(np.count_nonzero(np.bincount(codes)))


def pulled(value: float, pull: Floats, units: Units, unseen: float = 0.0) -> InfluenceEstimate:
    return InfluenceEstimate(value, pull, units.task, units.person, units.tasks, unseen)


def mean(values: Floats, units: Units, swing: float = 0.0) -> InfluenceEstimate:
    """`swing` is how far a row's value would move if its outcome went the other way."""
    share = units.share
    value = float((share * values).sum())
    found = pulled(value, share * (values - value), units)
    return replace(found, unseen=swing / found.tasks)


def auroc(probability: Floats, passed: Bools, units: Units) -> InfluenceEstimate | None:
    return _ranking(probability, passed, units, ties=True)


def gamma(probability: Floats, passed: Bools, units: Units) -> InfluenceEstimate | None:
    return _ranking(probability, passed, units, ties=False)


def ece(probability: Floats, passed: Bools, units: Units) -> InfluenceEstimate:
    """Noise only adds to ECE, and `bias` allows for that in each bin whose gap may be nothing."""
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


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """P-values adjusted for being one of several. Those that are None were not tests."""
    tested = sorted((p, index) for index, p in enumerate(ps) if p is not None)
    adjusted: list[float | None] = [None] * len(ps)
    highest = 0.0
    for rank, (p, index) in enumerate(tested):
        adjusted[index] = highest = min(1.0, max(highest, p * (len(tested) - rank)))
    return adjusted


def directions(findings: Sequence[Finding], null: float = 0.0, level: float = 0.05) -> list[int]:
    """For each: 1 or -1 if it is clear of `null` at `level` over them all, else 0. A sentence
    must ask `verdicts` instead, which also allows for what was left out."""
    return [
        0 if p is None or p >= level or each.value is None else int(np.sign(each.value - null))
        for each, p in zip(findings, holm([each.p for each in findings]), strict=True)
    ]


def variance(pull: Floats, unit: Ints, units: int) -> float:
    """Of a figure, between its tasks or its people."""
    return float((np.bincount(unit, pull) ** 2).sum()) * units / (units - 1)


def _ranking(
    probability: Floats, passed: Bools, units: Units, *, ties: bool
) -> InfluenceEstimate | None:
    """(Concordant − discordant) over the pairs that count: Somers' D with ties, gamma without."""
    levels, level = np.unique(probability, return_inverse=True)
    weight = units.weight
    passes, failures = (np.bincount(level, weight * y, len(levels)) for y in (passed, ~passed))

    def rivals(mass: Floats) -> tuple[Floats, Floats]:
        through = mass.cumsum()
        below, above = through - mass, through[-1] - through
        return (below - above)[level], (below + above + mass * ties)[level]

    (lead, of_pass), (lag, of_failure) = (rivals(m.astype(float)) for m in (failures, passes))
    balance, pairs = np.where(passed, lead, -lag), np.where(passed, of_pass, of_failure)
    total = float((weight * pairs).sum()) / 2
    if total < _ROUNDING:
        return None
    value = min(1.0, max(-1.0, float((weight * balance).sum()) / 2 / total))
    pull = weight * (balance - value * pairs) / total
    rarer = min(distinct(units.task[y & (pairs > _ROUNDING)]) for y in (passed, ~passed))
    found = pulled(value, pull, units, unseen=(1 if ties else 2) / max(1, rarer))
    if rarer < FEWEST_OF_EACH_OUTCOME:
        found = replace(found, tasks=0)
    if ties:
        return replace(found, value=(1 + value) / 2, pull=pull / 2, unseen=found.unseen / 2)
    return found
