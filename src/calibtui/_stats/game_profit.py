"""Profit in games: where it was lost, and how it changes as a game goes on.

- `regret` gives the steps from what the player made up to what an oracle would.
- `position_statistics` measures the first contract of every game, the second, and so on.
- `trend` tests what changed from the first half of a game to the second.
- `reweight_to_pools` sets forecasts in balanced games against the tasks' pass rate outside them.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from calibtui._stats.game_ledger import (
    FEWEST_GAMES,
    Estimate,
    Ledger,
    LedgerEstimate,
    auroc_of,
    estimate,
    mean_of,
    rate,
    trials,
)
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import FEWEST_TASKS, Interval, clopper_pearson
from calibtui._stats.sample import Bools, Floats, dense
from calibtui._stats.verdicts import AS_SCORED, Verdict, combined, verdict, verdicts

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
    return ledger.with_known("probability", "accepted", "passed")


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


@dataclass(frozen=True)
class PositionStatistics:
    position: int | None  # None for all positions together
    acceptance: Estimate
    forecast: Estimate
    pass_rate: Estimate
    pass_rate_accepted: Estimate
    auroc: Estimate
    profit: Estimate  # for each offer, as are the next two
    profit_at_break_even: float | None  # None while a declined contract has no outcome
    profit_at_best: float | None


def position_statistics(
    ledger: Ledger, position: int | None, best: float | None, balanced: bool
) -> PositionStatistics:
    """Compute the statistics of the contracts at one position, or at all positions for None.

    `best` is the margin above which the best threshold accepts.
    """
    rows = ledger if position is None else ledger.where(ledger.position == position)
    accepted, complete = rows.where(rows.accepted == 1), complete_rows(rows)
    at_break_even = at_best = None
    if len(complete) and not ledger.lacks_declined_outcomes:
        at_break_even = _for_each_offer(complete, profits_above(complete, None), balanced)
        at_best = _for_each_offer(complete, profits_above(complete, best), balanced)
    stated, scored = rows.with_known("probability"), rows.with_known("probability", "passed")
    return PositionStatistics(
        position,
        acceptance=rate(rows.accepted, rows),
        forecast=estimate(mean_of(rows.probability, rows, rows.every), rows, len(stated), (0, 1)),
        pass_rate=rate(rows.passed, rows),
        pass_rate_accepted=rate(accepted.passed, accepted),
        auroc=estimate(auroc_of(rows, rows.every), rows, len(scored), (0, 1)),
        profit=_expected_profit(rows.with_known("accepted", "profit"), balanced),
        profit_at_break_even=at_break_even,
        profit_at_best=at_best,
    )


def looks_balanced(ledger: Ledger) -> bool:
    """Return whether the games hold each pattern of passes and failures exactly once.

    That hardly ever happens by chance.
    """
    length, games = int(ledger.position.max(initial=0)), ledger.games
    if length < 3 or games != 2**length or len(ledger.with_known("passed")) != games * length:
        return False
    patterns = np.bincount(ledger.game, ledger.passed * 2.0**ledger.position)
    return len(np.unique(patterns)) == games


def _has_both_halves(rows: Ledger) -> bool:
    return bool(np.ptp(rows.passed) == 1)  # NaN if an outcome is unknown


def _for_each_offer(rows: Ledger, profit: Floats, balanced: bool) -> float:
    if balanced and _has_both_halves(rows):
        return float(profit[rows.passed == 1].mean() + profit[rows.passed == 0].mean()) / 2
    return float(profit.mean())


def profit_of(rows: Ledger, chosen: Bools, balanced: bool) -> LedgerEstimate | None:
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


_CHANGES = "profit", "acceptance", "forecast", "auroc"

Cause = Literal[
    "too few",
    "withheld",
    "no change",
    "loss",
    "stakes",
    "discrimination",
    "caution",
    "both",
    "unexplained",
]


@dataclass(frozen=True)
class Change:
    early: float | None = None
    late: float | None = None
    interval: Interval | None = None  # 95%, of late − early
    sign: Verdict = 0  # allowing for the four changes that are tested

    @property
    def rose(self) -> bool:
        return self.sign == 1

    @property
    def fell(self) -> bool:
        return self.sign == -1


@dataclass(frozen=True)
class Trend:
    games: int  # with a decision in both halves
    early_until: int
    late_from: int
    profit: Change
    acceptance: Change
    forecast: Change
    auroc: Change  # not tested while a declined contract has no outcome
    verdict: Cause  # the last four say what came with a gain in profit


def trend(ledger: Ledger, balanced: bool) -> tuple[Trend, Finding]:
    """Compare the first half of the games' contracts with the second.

    Also returns the test of the change in profit, which says why a verdict was withheld.
    """
    lengths = np.zeros(ledger.game.max(initial=0) + 1, dtype=np.intp)
    np.maximum.at(lengths, ledger.game, ledger.position)
    length = int(np.sort(lengths)[len(lengths) // 2])
    early_until, late_from = length // 2, length - length // 2 + 1
    decided = ledger.with_known("accepted")
    in_both = np.intersect1d(
        decided.game[decided.position <= early_until], decided.game[decided.position >= late_from]
    )
    paired = decided.where(np.isin(decided.game, in_both))

    def halves(rows: Ledger) -> list[dict[str, LedgerEstimate | None]]:
        sides = rows.position <= early_until, rows.position >= late_from
        return [_half_estimates(rows, side, balanced) for side in sides]

    cases = {case: paired.supposing(case) for case in paired.cases}
    figures = {case: halves(rows) for case, rows in cases.items()}
    tests = {
        name: combined(
            {case: _test_change(name, figures[case], rows) for case, rows in cases.items()}
        )
        for name in (*_CHANGES, "reward", "penalty")
    }

    def change(name: str, sign: Verdict) -> Change:
        early, late = (half[name] for half in figures[AS_SCORED])
        return (
            Change(early.value, late.value, tests[name].interval, sign)
            if early and late
            else Change()
        )

    signs = verdicts([tests[name] for name in _CHANGES])
    profit, acceptance, forecast, ranking = map(change, _CHANGES, signs)
    verdict: Cause
    if profit.interval is None:
        verdict = "too few"
    elif not profit.sign:
        verdict = "withheld" if profit.sign is None else "no change"
    elif any(_differs(tests[stake]) for stake in ("reward", "penalty")):
        verdict = "stakes"
    elif profit.fell:
        verdict = "loss"
    elif ranking.rose:
        verdict = "both" if acceptance.fell else "discrimination"
    else:
        verdict = "caution" if acceptance.fell else "unexplained"
    changes = profit, acceptance, forecast, ranking
    return Trend(len(in_both), early_until, late_from, *changes, verdict), tests["profit"]


def _half_estimates(rows: Ledger, half: Bools, balanced: bool) -> dict[str, LedgerEstimate | None]:
    return {
        "profit": profit_of(rows, half, balanced),
        "acceptance": mean_of(rows.accepted, rows, half, swing=1.0),
        "forecast": mean_of(rows.probability, rows, half),
        "auroc": auroc_of(rows, half),
        "reward": mean_of(rows.reward, rows, half),
        "penalty": mean_of(rows.penalty, rows, half),
    }


def _test_change(
    name: str, halves: list[dict[str, LedgerEstimate | None]], rows: Ledger
) -> Finding:
    before, after = (half[name] for half in halves)
    if before is None or after is None:
        return Finding()
    change = after.plus(before, -1)
    # Declining more changes which contracts have outcomes, and that alone moves AUROC.
    if name == "auroc" and rows.lacks_declined_outcomes:
        return Finding(change.value)
    return change.finding(rows)


def _differs(stake: Finding) -> bool:
    """Return whether a stake changed between the halves.

    One that is the same in every game has no test, so any difference counts.
    """
    return abs(stake.value or 0.0) > 1e-9 and (stake.p is None or stake.p < 0.025)


_LEAST_SEEN = 0.9  # of each pool, to know its size


@dataclass(frozen=True)
class PoolRates:
    """The pass rate and mean forecast if every task in the player's pools were offered equally."""

    pass_rate: float
    forecast: float


def reweight_to_pools(ledger: Ledger) -> tuple[PoolRates, Finding] | None:
    """Reweight balanced games to the tasks' own pass rate, and test overconfidence there.

    Returns None until the games have shown nearly all of the pools of passes and of failures.
    """
    rows = ledger.with_known("probability", "passed")
    weight = np.zeros(len(rows))
    for pool in (rows.passed == 1, rows.passed == 0):
        offers = np.unique(rows.task[pool], return_counts=True)[1]
        seen = 1 - (offers == 1).sum() / pool.sum() if pool.any() else 0  # Good–Turing
        if seen < _LEAST_SEEN:
            return None
        weight[pool] = len(offers) / seen / pool.sum()
    share, error = weight / weight.sum(), rows.probability - rows.passed
    gap = float(share @ error)
    # A task weighs alike however often it was dealt, so its offers share its influence.
    influence = (error - gap) / np.bincount(rows.task)[rows.task] / rows.tasks
    estimate = LedgerEstimate(gap, influence, rows.games, rows.tasks, 1 / rows.tasks)
    found = estimate.finding(rows, limits=(-1, 1))
    return PoolRates(float(share @ rows.passed), float(share @ rows.probability)), found
