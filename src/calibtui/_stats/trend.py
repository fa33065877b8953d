"""What changed from the first half of a game to the second."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from calibtui._stats.estimates import Figure, auroc_of, mean_of
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import Interval
from calibtui._stats.ledger import Ledger
from calibtui._stats.positions import profit_of
from calibtui._stats.sample import Bools
from calibtui._stats.verdicts import AS_SCORED, Verdict, combined, verdicts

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
    decided = ledger.knowing("accepted")
    in_both = np.intersect1d(
        decided.game[decided.position <= early_until], decided.game[decided.position >= late_from]
    )
    paired = decided.where(np.isin(decided.game, in_both))

    def halves(rows: Ledger) -> list[dict[str, Figure | None]]:
        sides = rows.position <= early_until, rows.position >= late_from
        return [_figures(rows, side, balanced) for side in sides]

    cases = {case: paired.supposing(case) for case in paired.cases}
    figures = {case: halves(rows) for case, rows in cases.items()}
    tests = {
        name: combined({case: _test(name, figures[case], rows) for case, rows in cases.items()})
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


def _figures(rows: Ledger, half: Bools, balanced: bool) -> dict[str, Figure | None]:
    return {
        "profit": profit_of(rows, half, balanced),
        "acceptance": mean_of(rows.accepted, rows, half, swing=1.0),
        "forecast": mean_of(rows.probability, rows, half),
        "auroc": auroc_of(rows, half),
        "reward": mean_of(rows.reward, rows, half),
        "penalty": mean_of(rows.penalty, rows, half),
    }


def _test(name: str, halves: list[dict[str, Figure | None]], rows: Ledger) -> Finding:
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
