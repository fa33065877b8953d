"""The figures of the first contract of every game, of the second, and so on."""

from dataclasses import dataclass

import numpy as np

from calibtui._stats.estimates import Estimate, Figure, auroc_of, estimate, mean_of, rate, trials
from calibtui._stats.intervals import clopper_pearson
from calibtui._stats.ledger import Ledger
from calibtui._stats.regret import complete_rows, profits_above
from calibtui._stats.sample import Bools, Floats


@dataclass(frozen=True)
class Figures:
    position: int | None  # None for all positions together
    acceptance: Estimate
    forecast: Estimate
    pass_rate: Estimate
    pass_rate_accepted: Estimate
    auroc: Estimate
    profit: Estimate  # for each offer, as are the next two
    profit_at_break_even: float | None  # None while a declined contract has no outcome
    profit_at_best: float | None


def figures(ledger: Ledger, position: int | None, best: float | None, balanced: bool) -> Figures:
    """Compute the statistics of the contracts at one position, or at all positions for None.

    `best` is the margin above which the best threshold accepts.
    """
    rows = ledger if position is None else ledger.where(ledger.position == position)
    accepted, complete = rows.where(rows.accepted == 1), complete_rows(rows)
    at_break_even = at_best = None
    if len(complete) and not ledger.lacks_declined_outcomes:
        at_break_even = _for_each_offer(complete, profits_above(complete, None), balanced)
        at_best = _for_each_offer(complete, profits_above(complete, best), balanced)
    stated, scored = rows.knowing("probability"), rows.knowing("probability", "passed")
    return Figures(
        position,
        acceptance=rate(rows.accepted, rows),
        forecast=estimate(mean_of(rows.probability, rows, rows.every), rows, len(stated), (0, 1)),
        pass_rate=rate(rows.passed, rows),
        pass_rate_accepted=rate(accepted.passed, accepted),
        auroc=estimate(auroc_of(rows, rows.every), rows, len(scored), (0, 1)),
        profit=_expected_profit(rows.knowing("accepted", "profit"), balanced),
        profit_at_break_even=at_break_even,
        profit_at_best=at_best,
    )


def looks_balanced(ledger: Ledger) -> bool:
    """Return whether the games hold each pattern of passes and failures exactly once.

    That hardly ever happens by chance.
    """
    length, games = int(ledger.position.max(initial=0)), ledger.games
    if length < 3 or games != 2**length or len(ledger.knowing("passed")) != games * length:
        return False
    patterns = np.bincount(ledger.game, ledger.passed * 2.0**ledger.position)
    return len(np.unique(patterns)) == games


def _has_both_halves(rows: Ledger) -> bool:
    return bool(np.ptp(rows.passed) == 1)  # NaN if an outcome is unknown


def _for_each_offer(rows: Ledger, profit: Floats, balanced: bool) -> float:
    if balanced and _has_both_halves(rows):
        return float(profit[rows.passed == 1].mean() + profit[rows.passed == 0].mean()) / 2
    return float(profit.mean())


def profit_of(rows: Ledger, chosen: Bools, balanced: bool) -> Figure | None:
    """Estimate the mean profit per offer.

    A balanced deal fixes the pass rate, so that adds no variance.
    """
    reward, penalty = float(rows.reward.max(initial=0)), float(rows.penalty.max(initial=0))
    if balanced:
        won = mean_of(rows.profit, rows, chosen & (rows.passed == 1), reward)
        lost = mean_of(rows.profit, rows, chosen & (rows.passed == 0), penalty)
        if won and lost:
            return won.plus(lost).halved()
    return mean_of(rows.profit, rows, chosen, reward + penalty)


def _expected_profit(rows: Ledger, balanced: bool) -> Estimate:
    if not len(rows):
        return Estimate()
    limits = -float(rows.penalty.max()), float(rows.reward.max())
    found = estimate(profit_of(rows, rows.every, balanced), rows, len(rows), limits)
    if not (balanced and _has_both_halves(rows) and rows.stakes and rows.games == len(rows)):
        return found
    # Two binomials, as in Barkan et al.
    bounds = []
    for side in (rows.where(rows.passed == 1), rows.where(rows.passed == 0)):
        n = round(trials(side.accepted == 1, side))
        bounds.append(clopper_pearson(round(float(side.accepted.mean()) * n), n))
    (reward, penalty), (tpr, fpr) = rows.stakes, bounds
    interval = (reward * tpr[0] - penalty * fpr[1]) / 2, (reward * tpr[1] - penalty * fpr[0]) / 2
    return Estimate(found.value, len(rows), interval)
