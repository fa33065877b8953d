"""The contracts of many games as columns, and estimates clustered by game and by task.

Contracts of one game share a history, and tasks recur between games, so neither alone is the unit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from calibtui._stats.discrimination import auroc
from calibtui._stats.influence import UNBOUNDED, Finding, Units, student_finding, variance
from calibtui._stats.intervals import FEWEST_TASKS, Interval, effective_size, wilson
from calibtui._stats.sample import Bools, Floats, Ints
from calibtui._stats.verdicts import Case, cases, combined

FEWEST_GAMES = 10  # for any claim about the player rather than about what happened


@dataclass(frozen=True, eq=False)
class Ledger:
    """A row for each contract that counts. NaN is unknown."""

    game: Ints
    task: Ints
    position: Ints
    wealth: Floats
    reward: Floats
    penalty: Floats
    probability: Floats
    accepted: Floats  # 1, 0 or NaN
    passed: Floats  # likewise
    void: Bools  # attempted, but not graded
    forced: Bools  # by a schema

    def __len__(self) -> int:
        return len(self.game)

    def where(self, rows: Bools | Ints) -> "Ledger":
        return Ledger(*(getattr(self, column.name)[rows] for column in fields(self)))

    def with_known(self, *columns: str) -> "Ledger":
        """Keep the rows in which none of these columns is NaN."""
        return self.where(~np.isnan(sum(getattr(self, name) for name in columns)))

    @property
    def cases(self) -> list[Case]:
        """The ways of counting that a verdict must survive."""
        return cases(ungraded=bool(self.void.any()), forced=bool(self.forced.any()))

    def supposing(self, case: Case) -> "Ledger":
        """Return the rows with void contracts and forced forecasts counted as `case` says."""
        rows = self if case.forced else self.where(~self.forced)
        if case.ungraded is None:
            return rows
        return replace(rows, passed=np.where(rows.void, float(case.ungraded), rows.passed))

    def tested(self, measure: Callable[["Ledger"], Finding]) -> Finding:
        """Run `measure` in every case, and combine the findings for `verdicts`."""
        return combined({case: measure(self.supposing(case)) for case in self.cases})

    @property
    def every(self) -> Bools:
        return np.ones(len(self), dtype=np.bool_)

    @property
    def games(self) -> int:
        return len(np.unique(self.game))

    @property
    def tasks(self) -> int:
        return len(np.unique(self.task))

    @property
    def break_even(self) -> Floats:
        return self.penalty / (self.reward + self.penalty)

    @property
    def margin(self) -> Floats:
        """How far the forecast stands above break-even."""
        return (self.probability - self.break_even).round(9)

    @property
    def worth(self) -> Floats:
        """The payoff of accepting each contract, whether or not it was accepted."""
        return self.passed * self.reward - (1 - self.passed) * self.penalty

    @property
    def profit(self) -> Floats:
        """What each contract paid. It is NaN where an accepted contract was void."""
        return np.where(self.accepted == 1, self.worth, 0.0)

    @property
    def own_choice(self) -> Bools:
        """Whether the forecast favours accepting.

        Exactly at break-even, it is the actual decision.
        """
        margin = self.margin
        return np.where(margin == 0, self.accepted == 1, margin > 0)

    @property
    def stakes(self) -> tuple[float, float] | None:
        """The reward and penalty, if every contract has the same."""
        if not len(self) or np.ptp(self.reward) or np.ptp(self.penalty):
            return None
        return float(self.reward[0]), float(self.penalty[0])

    @property
    def lacks_declined_outcomes(self) -> bool:
        return bool((np.isnan(self.passed) & (self.accepted == 0) & ~self.void).any())


@dataclass(frozen=True)
class Estimate:
    value: float | None = None
    n: int = 0  # contracts
    interval: Interval | None = None  # 95%


@dataclass(frozen=True, eq=False)
class LedgerEstimate:
    """A statistic of some of a ledger's rows, with each row's influence on it."""

    value: float
    influence: Floats  # for every row of the ledger
    games: int  # the fewest that any part of it rests on
    tasks: int
    unseen: float = 0.0  # how far one contract unlike any seen could move it

    def plus(self, other: "LedgerEstimate", times: float = 1.0) -> "LedgerEstimate":
        return LedgerEstimate(
            self.value + times * other.value,
            self.influence + times * other.influence,
            min(self.games, other.games),
            min(self.tasks, other.tasks),
            math.hypot(self.unseen, times * other.unseen),
        )

    def halved(self) -> "LedgerEstimate":
        return LedgerEstimate(
            self.value / 2, self.influence / 2, self.games, self.tasks, self.unseen / 2
        )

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


def mean_of(
    values: Floats, ledger: Ledger, chosen: Bools, swing: float = 0.0
) -> LedgerEstimate | None:
    """Estimate the mean of the chosen values, ignoring NaN.

    `swing` is how far a value would move with the other outcome.
    """
    chosen = chosen & ~np.isnan(values)
    if not chosen.any():
        return None
    value, rows = float(values[chosen].mean()), ledger.where(chosen)
    influence = np.where(chosen, values - value, 0.0) / len(rows)
    return LedgerEstimate(value, influence, rows.games, rows.tasks, swing / rows.tasks)


def auroc_of(ledger: Ledger, chosen: Bools) -> LedgerEstimate | None:
    chosen = chosen & ~np.isnan(ledger.probability + ledger.passed)
    if not chosen.any():
        return None
    rows = ledger.where(chosen)
    found = auroc(rows.probability, rows.passed == 1, Units(np.ones(len(rows)), rows.task))
    if found is None:
        return None
    influence = np.zeros(len(ledger))
    influence[chosen] = found.influence
    return LedgerEstimate(found.value, influence, rows.games, found.tasks, found.unseen)


def estimate(figure: LedgerEstimate | None, ledger: Ledger, n: int, limits: Interval) -> Estimate:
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
