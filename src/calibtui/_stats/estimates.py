"""Statistics of game contracts, with intervals clustered by game and by task.

Contracts of one game share a history, and tasks recur between games, so neither alone is the unit.
"""

import math
from dataclasses import dataclass

import numpy as np

from calibtui._stats.discrimination import auroc
from calibtui._stats.influence import UNBOUNDED, Finding, Units, student_finding, variance
from calibtui._stats.intervals import FEWEST_TASKS, Interval, effective_size, wilson
from calibtui._stats.ledger import FEWEST_GAMES, Ledger
from calibtui._stats.sample import Bools, Floats


@dataclass(frozen=True)
class Estimate:
    value: float | None = None
    n: int = 0  # contracts
    interval: Interval | None = None  # 95%


@dataclass(frozen=True, eq=False)
class Figure:
    """A statistic of some of a ledger's rows, with each row's influence on it."""

    value: float
    influence: Floats  # for every row of the ledger
    games: int  # the fewest that any part of it rests on
    tasks: int
    unseen: float = 0.0  # how far one contract unlike any seen could move it

    def plus(self, other: "Figure", times: float = 1.0) -> "Figure":
        return Figure(
            self.value + times * other.value,
            self.influence + times * other.influence,
            min(self.games, other.games),
            min(self.tasks, other.tasks),
            math.hypot(self.unseen, times * other.unseen),
        )

    def halved(self) -> "Figure":
        return Figure(self.value / 2, self.influence / 2, self.games, self.tasks, self.unseen / 2)

    def finding(self, ledger: Ledger, null: float = 0.0, limits: Interval = UNBOUNDED) -> Finding:
        """Return Student's interval, clustered by game and task (Cameron, Gelbach and Miller)."""
        if self.games < FEWEST_GAMES or self.tasks < FEWEST_TASKS:
            return Finding(self.value)
        by_game = variance(self.influence, ledger.game, self.games)
        by_task = variance(self.influence, ledger.task, self.tasks)
        by_row = variance(self.influence, np.arange(len(ledger)), max(self.games, self.tasks))
        both = max(by_game + by_task - by_row, by_game, by_task)
        error, degrees = math.sqrt(both + self.unseen**2), min(self.games, self.tasks) - 1
        if error < 1e-9:
            return Finding(self.value)
        return student_finding(self.value, error, degrees, null, limits)


def mean_of(values: Floats, ledger: Ledger, chosen: Bools, swing: float = 0.0) -> Figure | None:
    """Estimate the mean of the chosen values, ignoring NaN.

    `swing` is how far a value would move with the other outcome.
    """
    chosen = chosen & ~np.isnan(values)
    if not chosen.any():
        return None
    value, rows = float(values[chosen].mean()), ledger.where(chosen)
    influence = np.where(chosen, values - value, 0.0) / len(rows)
    return Figure(value, influence, rows.games, rows.tasks, swing / rows.tasks)


def auroc_of(ledger: Ledger, chosen: Bools) -> Figure | None:
    chosen = chosen & ~np.isnan(ledger.probability + ledger.passed)
    if not chosen.any():
        return None
    rows = ledger.where(chosen)
    found = auroc(rows.probability, rows.passed == 1, Units(np.ones(len(rows)), rows.task))
    if found is None:
        return None
    influence = np.zeros(len(ledger))
    influence[chosen] = found.influence
    return Figure(found.value, influence, rows.games, found.tasks, found.unseen)


def estimate(figure: Figure | None, ledger: Ledger, n: int, limits: Interval) -> Estimate:
    if figure is None:
        return Estimate(n=n)
    return Estimate(figure.value, n, figure.finding(ledger, limits=limits).interval)


def rate(values: Floats, ledger: Ledger) -> Estimate:
    """Estimate the share of ones, ignoring NaN, with Wilson's interval."""
    known = ~np.isnan(values)
    if not known.any():
        return Estimate()
    ones, rows = values[known] == 1, ledger.where(known)
    share, n = float(ones.mean()), trials(ones, rows)
    return Estimate(share, len(rows), wilson(share * n, n) if rows.games > 1 else None)


def trials(ones: Bools, rows: Ledger) -> float:
    """Return the effective sample size for the share of ones, clustered by game or by task."""
    weight, row = np.ones(len(rows)), np.arange(len(rows))
    return min(effective_size(ones, weight, row, unit) for unit in (rows.game, rows.task))
