"""Differences between two forecasters on the same tasks, each task weighing alike.

Tasks and people are resampled in turn, and the two variances added. A percentile interval would
be far too narrow with a handful of people, so the interval is Student's, with Satterthwaite's
degrees of freedom.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from calibtui._stats.discrimination import PairCounter
from calibtui._stats.intervals import (
    FEWEST_OF_EACH_OUTCOME,
    FEWEST_PEOPLE,
    FEWEST_TASKS,
    Interval,
    student_t,
)
from calibtui._stats.sample import Floats, Sample, defined, ratio

FIGURES = ("accuracy", "confidence", "overconfidence", "brier", "auroc")
_WEAKEST_INSTRUMENT = 10  # the usual bar for a first stage's F
_DRAWS = 1000
_BATCH = 262_144  # weights held at once

Figures = dict[str, Floats]


class Row(NamedTuple):
    task: str
    person: str  # empty for a model's own attempt
    episode: str
    probability: float
    passed: bool


@dataclass(frozen=True)
class Difference:
    first: float | None
    second: float | None
    interval: Interval | None = None  # 95%, for first − second
    degrees: int = 1  # of freedom, behind the interval

    @property
    def value(self) -> float | None:
        return None if self.first is None or self.second is None else self.first - self.second


@dataclass(frozen=True)
class Paired:
    tasks: int
    people: int
    figures: dict[str, Difference]

    @property
    def generalises(self) -> bool:
        """Whether the intervals allow for other people having been recruited."""
        return self.people >= FEWEST_PEOPLE


@dataclass(frozen=True)
class Pull:
    """The share of the gap to another forecast that was closed on seeing it."""

    value: float | None  # None unless the two differed more than noise would explain
    interval: Interval | None = None


def compare(
    first: Sequence[Row], second: Sequence[Row], *, same_episodes: bool = False, seed: int = 0
) -> Paired:
    """Compare two forecasters on the same tasks, which both sides must cover.

    With `same_episodes`, each row of `first` is paired with the row of `second` at the same index.
    """
    if not first or {row.task for row in first} != {row.task for row in second}:
        raise ValueError("both sides need rows on the same tasks: keep only the shared ones")
    design = _Design(first, second)
    ours, theirs = design.sides

    def differences(weights: list[Floats]) -> Figures:
        a, b = ours.figures(weights[0]), theirs.figures(weights[1])
        return {name: a[name] - b[name] for name in FIGURES}

    weights = design.as_observed()
    a, b = ours.figures(weights[0]), theirs.figures(weights[1])
    unseen = _unseen_variance(design, same_episodes=same_episodes)
    halves = design.half_widths(differences, unseen, seed)
    figures = {}
    for name in FIGURES:
        found = Difference(defined(a[name][0]), defined(b[name][0]))
        if found.value is not None and name in halves:
            most = 2.0 if name == "overconfidence" else 1.0
            half, degrees = halves[name]
            ends = max(-most, found.value - half), min(most, found.value + half)
            found = Difference(found.first, found.second, ends, degrees)
        figures[name] = found
    return Paired(design.tasks, design.people, figures)


def pull(
    before: Sequence[Row], after: Sequence[float], shown: Sequence[float], *, seed: int = 0
) -> Pull:
    """Estimate how far forecasts moved toward a number shown, with that number as the instrument.

    The estimate is the slope of the change in forecast on the gap to the number.
    Noise in a first answer is in both the gap and the change, so by a plain slope anyone who
    answers loosely would seem swayed. Only the gap to be expected at each number shown is used.
    """
    design = _Design(before)
    (side,) = design.sides
    number = np.asarray(shown, dtype=np.float64)[side.order]
    gap = number - side.probability
    change = np.asarray(after, dtype=np.float64)[side.order] - side.probability

    def expected_gap(weights: Floats) -> Floats:
        shares = weights / weights.sum(axis=1, keepdims=True)
        centred = number - _total(shares, number)[:, None]
        spread = (shares * centred**2).sum(axis=1)
        rise = _total(shares * centred, gap) / np.where(spread > 1e-12, spread, np.inf)
        fitted: Floats = _total(shares, gap)[:, None] + rise[:, None] * centred
        return fitted

    def slope(weights: list[Floats]) -> Figures:
        along = weights[0] * expected_gap(weights[0])
        return {"pull": ratio(_total(along, change), _total(along, gap))}

    (weights,) = design.as_observed()
    leverage = (weights * expected_gap(weights) ** 2)[0]
    explained = float(leverage.sum())
    unexplained = float(_total(weights, gap**2)[0]) - explained
    if explained * (len(gap) - 2) / 2 <= max(_WEAKEST_INSTRUMENT * unexplained, 1e-12):
        return Pull(None)
    value = float(slope([weights])["pull"][0])
    # The widest gaps carry most of a slope, and resampling understates how much they matter.
    heaviest = float(((np.bincount(side.task, leverage) / explained) ** 2).sum())
    half, _ = design.half_widths(slope, {"pull": 0.0}, seed).get("pull", (None, 0))
    if half is None or heaviest > 0.5:
        return Pull(value)
    return Pull(value, (value - half / (1 - heaviest), value + half / (1 - heaviest)))


class _Side:
    def __init__(self, rows: Sequence[Row], tasks: dict[str, int], people: dict[str, int]) -> None:
        self.order = sorted(range(len(rows)), key=rows.__getitem__)
        self.given = np.array([row.probability for row in rows], dtype=np.float64)
        if not ((self.given >= 0) & (self.given <= 1)).all():
            raise ValueError("each probability must lie in 0..1: drop missing forecasts")
        rows = [rows[index] for index in self.order]
        self.probability = self.given[self.order]
        self.passed = np.array([row.passed for row in rows], dtype=np.bool_)
        self.task = np.array([tasks[row.task] for row in rows], dtype=np.intp)
        self.person = np.array([people.get(row.person, len(people)) for row in rows])
        self.starts = np.searchsorted(self.task, np.arange(len(tasks)))
        # On a task people weigh alike, and then a person's episodes. An episode's forecasts do
        # not share its weight, since their number depends on how it went.
        forecasts = Counter(row[:3] for row in rows)
        episodes = Counter(key[:2] for key in forecasts)
        self.weight = np.array([1 / episodes[row[:2]] for row in rows])
        self.of_person = self.weight / [forecasts[row[:3]] for row in rows]  # sums to 1 on a task
        self._rising = rising = np.argsort(self.probability, kind="stable")
        p, y = self.probability[rising], self.passed[rising]
        sample = Sample(p, y, rising, self.task[rising], len(rows), len(tasks))
        self._pairs = PairCounter(sample)

    def figures(self, weights: Floats) -> Figures:
        p, y, total = self.probability, self.passed.astype(np.float64), weights.sum(axis=1)
        accuracy = ratio(_total(weights, y), total).clip(0, 1)
        confidence = ratio(_total(weights, p), total).clip(0, 1)
        return {
            "accuracy": accuracy,
            "confidence": confidence,
            "overconfidence": confidence - accuracy,
            "brier": ratio(_total(weights, (p - y) ** 2), total),
            "auroc": self._pairs.count(weights.take(self._rising, axis=1)).auroc(),
        }

    def tasks_with_rarer_outcome(self) -> int:
        return min(len(np.unique(self.task[self.passed == each])) for each in (False, True))


class _Design:
    def __init__(self, *sides: Sequence[Row]) -> None:
        tasks = sorted({row.task for side in sides for row in side})
        people = sorted({row.person for side in sides for row in side} - {""})
        numbers = [{name: n for n, name in enumerate(names)} for names in (tasks, people)]
        self.tasks, self.people = len(tasks), len(people)
        self.sides = [_Side(rows, *numbers) for rows in sides]

    def as_observed(self) -> list[Floats]:
        return self._weights(np.ones((1, self.tasks)), np.ones((1, self.people)))

    def half_widths(
        self, statistic: Callable[[list[Floats]], Figures], unseen: dict[str, float], seed: int
    ) -> dict[str, tuple[float, int]]:
        """Return each statistic's half-width and degrees of freedom.

        The values of `unseen` are added to the variances.
        """
        if self.tasks < FEWEST_TASKS:
            return {}
        rng = np.random.default_rng(seed)
        by_task = self._variances(statistic, rng, of_people=False)
        by_person = self._variances(statistic, rng, of_people=True)
        halves = {}
        for name, extra in unseen.items():
            tasks, people = by_task[name] + extra, by_person.get(name, 0.0)
            if not tasks + people > 1e-18:  # or is NaN
                continue
            spread = tasks**2 / (self.tasks - 1) + people**2 / max(1, self.people - 1)
            degrees = max(1, int((tasks + people) ** 2 / spread + 1e-9))
            halves[name] = student_t(degrees) * math.sqrt(tasks + people), degrees
        return halves

    def _variances(
        self,
        statistic: Callable[[list[Floats]], Figures],
        rng: np.random.Generator,
        *,
        of_people: bool,
    ) -> dict[str, float]:
        if of_people and self.people < FEWEST_PEOPLE:
            return {}
        units = self.people if of_people else self.tasks
        step = max(1, _BATCH // max(len(side.task) for side in self.sides))
        batches = []
        for done in range(0, _DRAWS, step):
            size = min(step, _DRAWS - done)
            drawn = rng.multinomial(units, np.full(units, 1 / units), size).astype(np.float64)
            if of_people:
                batches.append(statistic(self._weights(np.ones((1, self.tasks)), drawn)))
            else:
                batches.append(statistic(self._weights(drawn, np.ones((1, self.people)))))
        variances = {}
        for name in batches[0]:
            draws = np.concatenate([batch[name] for batch in batches])
            draws = draws[~np.isnan(draws)]
            enough = len(draws) > _DRAWS / 2
            variances[name] = float(draws.var()) * units / (units - 1) if enough else math.nan
        return variances

    def _weights(self, tasks: Floats, people: Floats) -> list[Floats]:
        """Compute row weights, from how often each task and each person was drawn."""
        people = np.hstack([people, np.ones((len(people), 1))])  # a model is always there
        raw = [people.take(side.person, axis=1) for side in self.sides]
        sums = [
            np.add.reduceat(drawn * side.of_person, side.starts, axis=1)
            for drawn, side in zip(raw, self.sides, strict=True)
        ]
        tasks = tasks * np.all([total > 0 for total in sums], axis=0)  # still shared
        return [
            weights * side.weight * (tasks / np.where(total > 0, total, 1)).take(side.task, axis=1)
            for weights, total, side in zip(raw, sums, self.sides, strict=True)
        ]


def _unseen_variance(design: _Design, *, same_episodes: bool) -> dict[str, float]:
    """Return the variance that one task going the other way would add.

    Ten passes do not rule out a failure.
    """
    ours, theirs = design.sides
    one_task = 1 / design.tasks**2
    if same_episodes:
        swing = fmean((2 * (ours.given - theirs.given)) ** 2)  # exact, so in any order
        unseen = {"confidence": 0.0, "overconfidence": 0.0, "brier": swing * one_task}
    else:
        swing = max(fmean((2 * side.given - 1) ** 2) for side in design.sides)
        unseen = {"accuracy": one_task, "confidence": 0.0, "overconfidence": one_task}
        unseen["brier"] = swing * one_task
    rarer = min(side.tasks_with_rarer_outcome() for side in design.sides)
    if rarer >= FEWEST_OF_EACH_OUTCOME:
        unseen["auroc"] = (0.5 / rarer) ** 2
    return unseen


def _total(weights: Floats, values: Floats) -> Floats:
    totals: Floats = np.einsum("ij,j->i", weights, values)
    return totals
