"""Where profit was lost: the steps from what the player made up to what an oracle would."""

from dataclasses import dataclass

import numpy as np

from calibtui._stats.estimates import mean_of
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import FEWEST_TASKS
from calibtui._stats.ledger import FEWEST_GAMES, Ledger
from calibtui._stats.sample import Floats, dense
from calibtui._stats.verdicts import verdict

_FOLDS = 10


@dataclass(frozen=True)
class Regret:
    """Totals over the `n` contracts whose forecast, decision and outcome are all known."""

    n: int
    actual: float
    at_break_even: float
    at_best: float
    oracle: float
    always: float
    # The three parts sum to oracle − actual.
    decisions: float  # negative if going against the forecasts paid
    bias: float
    discrimination: float
    best_margin: float | None  # the best rule accepts above this; None if break-even is as good
    held_out: float | None  # the best threshold's profit on tasks that it was not chosen on
    bias_holds: bool  # that profit is clearly above break-even's, whatever was left out


def complete_rows(ledger: Ledger) -> Ledger:
    return ledger.knowing("probability", "accepted", "passed")


def profits_above(rows: Ledger, margin: float | None) -> Floats:
    """Return each contract's profit from accepting above a margin, or break-even for None."""
    return np.where(rows.own_choice if margin is None else rows.margin > margin, rows.worth, 0.0)


def best_margin(rows: Ledger) -> float | None:
    """Return the most profitable threshold, as a margin over break-even.

    Of equally good thresholds it takes the nearest to break-even, and it returns None if break-even
    is as good.
    """
    levels, level = np.unique(rows.margin, return_inverse=True)
    profit = np.append(np.bincount(level, rows.worth)[::-1].cumsum()[::-1], 0).round(9)
    if profit.max() <= round(profits_above(rows, None).sum(), 9):
        return None
    # No margin reaches ±1, so those cuts accept everything and nothing.
    cuts = np.concatenate([[-1.0], (levels[1:] + levels[:-1]) / 2, [1.0]])[profit == profit.max()]
    return float(cuts[np.abs(cuts).argmin()])


def held_out_gain(ledger: Ledger) -> Finding:
    """Estimate the best threshold's gain per offer over break-even, on held-out tasks."""
    rows = complete_rows(ledger)
    if not len(rows):
        return Finding()
    gain = _cross_validated(rows) - profits_above(rows, None)
    found = mean_of(gain, rows, rows.every, float(np.abs(rows.worth).max()))
    return found.finding(rows) if found else Finding()


def regret(ledger: Ledger, gain: Finding) -> Regret | None:
    """Split the shortfall from an oracle's profit into decisions, bias and discrimination.

    `gain` is `ledger.tested(held_out_gain)`.
    """
    rows = complete_rows(ledger)
    if not len(rows):
        return None
    margin = best_margin(rows)
    own = profits_above(rows, None)
    actual, at_break_even, at_best, oracle, always = (
        round(float(profit.sum()), 9)
        for profit in (
            rows.profit,
            own,
            profits_above(rows, margin),
            rows.worth.clip(0),
            rows.worth,
        )
    )
    held_out = None
    if rows.games >= FEWEST_GAMES and rows.tasks >= FEWEST_TASKS:
        held_out = round(at_break_even + (gain.value or 0.0) * len(rows), 6)
    return Regret(
        len(rows),
        actual,
        at_break_even,
        at_best,
        oracle,
        always,
        decisions=round(at_break_even - actual, 9),
        bias=round(at_best - at_break_even, 9),
        discrimination=round(oracle - at_best, 9),
        best_margin=margin,
        held_out=held_out,
        bias_holds=verdict(gain) == 1 and margin is not None,
    )


def _cross_validated(rows: Ledger) -> Floats:
    fold = dense(rows.task) % _FOLDS
    profit = np.zeros(len(rows))
    for held in (fold == number for number in range(_FOLDS)):
        profit[held] = profits_above(rows.where(held), best_margin(rows.where(~held)))
    return profit
