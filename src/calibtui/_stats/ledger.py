"""The contracts of many games as columns."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from calibtui._stats.influence import Finding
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

    def knowing(self, *columns: str) -> "Ledger":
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
