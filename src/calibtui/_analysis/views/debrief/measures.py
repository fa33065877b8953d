"""Computes every statistic of the debrief from one player's contracts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import msgspec
import numpy as np

from calibtui._core.games import VOID, Contract, Dealing
from calibtui._stats.game_ledger import Ledger, auroc_of, mean_of
from calibtui._stats.game_profit import (
    PoolRates,
    PositionStatistics,
    Regret,
    Trend,
    held_out_gain,
    looks_balanced,
    position_statistics,
    regret,
    reweight_to_pools,
    trend,
)
from calibtui._stats.game_thresholds import (
    Following,
    Threshold,
    above_break_even,
    equal_stake,
    fit_threshold,
    following,
    risk_aversion,
    thresholds_by_wealth,
    utility_curve,
)
from calibtui._stats.influence import Finding
from calibtui._stats.verdicts import AS_SCORED, UNFORCED, Verdict, combined, verdict


@dataclass(frozen=True)
class Counts:
    offered: int
    void: int
    unfinished: int
    # The rest are among the contracts that are neither.
    accepted: int
    passed: int  # of the accepted
    declined: int
    unattempted: int  # of the declined
    no_decision: int
    no_forecast: int


@dataclass(frozen=True, eq=False)
class Debrief:
    games: int
    tasks: int
    balanced: bool
    imposed: bool  # the deal made half of the offers passes, as it does even in one game
    undealt: PoolRates | None
    counts: Counts
    profit: float  # in all
    break_even: float | None  # None if it varies
    stake: float | None  # None unless every reward and penalty is this
    overall: PositionStatistics
    positions: tuple[PositionStatistics, ...]
    regret: Regret | None
    trend: Trend
    following: Following
    threshold: Threshold
    thresholds: tuple[Threshold, ...]  # by wealth
    wealth_band: float | None  # what wealth was rounded to, if it was
    utility: tuple[tuple[float, float], ...]  # wealth and its utility
    risk_aversion: float | None
    ledger: Ledger
    tests: Mapping[str, Finding]  # behind the verdicts

    def verdict(self, name: str) -> Verdict:
        return verdict(self.tests[name], 0.5 if name == "auroc" else 0.0)

    @property
    def bias(self) -> Verdict:
        """1 if profit is shown to be lost to inflated forecasts, and -1 if to deflated ones.

        A balanced deal puts even a calibrated player off, so there the forecasts must also be off
        in the same direction at the tasks' own pass rate.
        """
        if self.regret is None or self.regret.best_margin is None:
            return 0
        side: Verdict = 1 if self.regret.best_margin >= 0 else -1
        tests = ["overconfidence", "undealt"] if self.imposed else ["overconfidence"]
        signs = [self.verdict(name) for name in tests]
        return None if None in signs else side if set(signs) == {side} else 0

    def aversion_at(self, threshold: Threshold) -> float | None:
        return _aversion(threshold, self.stake)


def debrief(
    games: Sequence[Sequence[Contract]], dealing: Dealing | None = None, *, own_pools: bool = False
) -> Debrief:
    """Measure one player's games. It blocks.

    Without `dealing`, only a full set of patterns counts as balanced.
    `own_pools` says that balanced games were dealt from all of this player's passes and failures,
    so that their numbers give its pass rate.
    """
    games = [game for game in games if game]
    ledger, counts = tabulate(games)
    imposed = looks_balanced(ledger) if dealing is None else dealing == "balanced"
    balanced = imposed and len(games) > 1
    rng = np.random.default_rng(0)
    changes, profit_change = trend(ledger, balanced)
    threshold = fit_threshold(ledger, None, rng)
    risk = {AS_SCORED: threshold}
    if UNFORCED in ledger.cases:  # a threshold needs no outcomes
        risk[UNFORCED] = fit_threshold(ledger.supposing(UNFORCED), None, rng)
    outside = reweight_to_pools(ledger) if imposed and own_pools else None
    tests = {
        "auroc": ledger.tested(_auroc),
        "overconfidence": ledger.tested(_overconfidence),
        "gain": ledger.tested(held_out_gain),
        "undealt": ledger.tested(_overconfidence_undealt) if outside else Finding(),
        "profit change": profit_change,
        "risk": combined({case: above_break_even(fit) for case, fit in risk.items()}),
    }
    lost = regret(ledger, tests["gain"])
    best = lost.best_margin if lost else None
    thresholds, band = thresholds_by_wealth(ledger, rng)
    stake, break_evens = equal_stake(ledger), np.unique(ledger.break_even.round(9))
    firm = [(one.wealth or 0.0, 0.5 + (one.margin or 0.0)) for one in thresholds if one.firm]
    return Debrief(
        games=len(games),
        tasks=ledger.tasks,
        balanced=balanced,
        imposed=imposed,
        undealt=outside[0] if outside else None,
        counts=counts,
        profit=round(float(np.nansum(ledger.profit)), 9),
        break_even=float(break_evens[0]) if len(break_evens) == 1 else None,
        stake=stake,
        overall=position_statistics(ledger, None, best, balanced),
        positions=tuple(
            position_statistics(ledger, position, best, balanced)
            for position in np.unique(ledger.position).tolist()
        ),
        regret=lost,
        trend=changes,
        following=following(ledger),
        threshold=threshold,
        thresholds=thresholds,
        wealth_band=band,
        utility=utility_curve(firm, stake) if stake else (),
        risk_aversion=_aversion(threshold, stake),
        ledger=ledger,
        tests=tests,
    )


def debrief_record(d: Debrief) -> dict[str, object]:
    """Return the JSON form. What is undefined is null."""
    names = [field.name for field in fields(d) if field.name not in ("ledger", "tests")]
    record = msgspec.json.decode(msgspec.json.encode({name: getattr(d, name) for name in names}))
    for entry, threshold in zip(record["thresholds"], d.thresholds, strict=True):
        entry["risk_aversion"] = d.aversion_at(threshold)
    verdicts = {"auroc": d.verdict("auroc"), "bias": d.bias, "risk_aversion": d.verdict("risk")}
    return dict(record) | {"verdicts": verdicts}


def _auroc(rows: Ledger) -> Finding:
    found = auroc_of(rows, rows.every)
    return found.finding(rows, 0.5, (0, 1)) if found else Finding()


def _overconfidence(rows: Ledger) -> Finding:
    found = mean_of(rows.probability - rows.passed, rows, rows.every, swing=1.0)
    return found.finding(rows, limits=(-1, 1)) if found else Finding()


def _overconfidence_undealt(rows: Ledger) -> Finding:
    found = reweight_to_pools(rows)
    return found[1] if found else Finding()


def _aversion(threshold: Threshold, stake: float | None) -> float | None:
    if stake is None or threshold.margin is None or not threshold.firm:
        return None
    return risk_aversion(0.5 + threshold.margin, stake)


def tabulate(games: Sequence[Sequence[Contract]]) -> tuple[Ledger, Counts]:
    """Turn contracts into columns and counts. A void one keeps its forecast and decision."""
    rows = []
    tasks: dict[tuple[str, str], int] = {}
    left_out: Counter[str] = Counter()
    for number, game in enumerate(games):
        for one in game:
            passed = {"pass": 1, "fail": 0}.get(one.outcome or "")
            undecided = one.accepted is None and one.outcome is None and one is game[-1]
            void = one.outcome in VOID
            left_out["void"] += void
            if not void and (undecided or (one.accepted and passed is None)):
                left_out["unfinished"] += 1
            elif not void or one.accepted is not None:
                offer = one.offer
                task = tasks.setdefault((offer.task_set, offer.task), len(tasks))
                terms = number, task, offer.position, one.wealth, offer.reward, offer.penalty
                rows.append((*terms, one.probability, one.accepted, passed, void, one.constrained))
    table = np.array(rows, dtype=np.float64).reshape(-1, 11).T
    ledger = Ledger(*table[:3].astype(np.intp), *table[3:9], *table[9:].astype(np.bool_))
    settled = ledger.where(~ledger.void)
    accepted, declined = settled.accepted == 1, settled.accepted == 0
    return ledger, Counts(
        offered=sum(map(len, games)),
        void=left_out["void"],
        unfinished=left_out["unfinished"],
        accepted=int(accepted.sum()),
        passed=int(settled.passed[accepted].sum()),
        declined=int(declined.sum()),
        unattempted=int(np.isnan(settled.passed[declined]).sum()),
        no_decision=int(np.isnan(settled.accepted).sum()),
        no_forecast=int(np.isnan(settled.probability).sum()),
    )
