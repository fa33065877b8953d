"""Whether passes were given higher forecasts than failures: AUROC, gamma and the ROC curve.

Every figure here counts the pairs of a pass and a failure through `_either_side`.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from calibtui._stats.influence import (
    ROUNDING,
    Finding,
    InfluenceEstimate,
    Units,
    distinct,
    from_influence,
)
from calibtui._stats.intervals import FEWEST_OF_EACH_OUTCOME
from calibtui._stats.sample import Bools, Floats, Ints, Sample, dense, ratio


def _either_side(mass: Floats) -> tuple[Floats, Floats]:
    """Return the mass below each level and the mass above it. Levels rise along the last axis."""
    through = mass.cumsum(axis=-1)
    return through - mass, through[..., -1:] - through


@dataclass(frozen=True, eq=False)
class Pairs:
    """The weight of (pass, failure) pairs, with an entry for each weighting of the rows."""

    concordant: Floats  # the pass had the higher forecast
    discordant: Floats
    total: Floats  # ties too

    def auroc(self) -> Floats:
        """Count ties as half. It is NaN without both a pass and a failure."""
        somers_d: Floats = ratio(self.concordant - self.discordant, self.total).clip(-1, 1)
        return (1 + somers_d) / 2

    def gamma(self) -> Floats:
        """Ignore ties. It is NaN when every pair is tied."""
        untied = self.concordant + self.discordant
        return ratio(self.concordant - self.discordant, untied).clip(-1, 1)


class PairCounter:
    """Ranks a sample once, then counts its pairs under many weightings, for a bootstrap."""

    def __init__(self, sample: Sample) -> None:
        # Neighbouring levels that hold only passes, or only failures, can count as one.
        level, self._sides = dense(sample.probability), (sample.passed * 1.0, ~sample.passed * 1.0)
        passes, failures = (np.bincount(level, side) > 0 for side in self._sides)
        first = (np.diff(passes + 2 * failures, prepend=0) != 0) | (passes & failures)
        self._starts = np.flatnonzero(np.diff(level, prepend=-1))[first]

    def count(self, weights: Floats) -> Pairs:
        """Count the pairs. `weights` has a line for each weighting and a column for each row."""
        passes, failures = (np.add.reduceat(weights * y, self._starts, 1) for y in self._sides)
        below, above = (np.einsum("ij,ij->i", passes, side) for side in _either_side(failures))
        return Pairs(below, above, passes.sum(axis=1) * failures.sum(axis=1))


def auroc(probability: Floats, passed: Bools, units: Units) -> InfluenceEstimate | None:
    if (found := _estimate(probability, passed, units, ties=True)) is None:
        return None
    value, influence = (1 + found.value) / 2, found.influence / 2
    return replace(found, value=value, influence=influence, unseen=found.unseen / 2)


def gamma(probability: Floats, passed: Bools, units: Units) -> InfluenceEstimate | None:
    return _estimate(probability, passed, units, ties=False)


def auroc_with_influence(level: Ints, passed: Floats, fewest: int = 1) -> tuple[float, Floats]:
    """Return AUROC and each row's influence, from ranked forecasts. `passed` may hold shares.

    It is NaN with under `fewest` passes or failures. The influences' sum of squares is DeLong's
    variance, in large samples.
    """
    if min(passed.sum(), (1 - passed).sum()) < fewest:
        return np.nan, np.zeros(len(level))
    value, influence = _concordance(*_pairs_of_rows(level, passed, 1 - passed, ties=True))
    return (1 + value) / 2, influence / 2


def _estimate(
    probability: Floats, passed: Bools, units: Units, *, ties: bool
) -> InfluenceEstimate | None:
    """Estimate Somers' D if tied pairs count, and otherwise gamma."""
    sides = units.weight * passed, units.weight * ~passed
    balance, pairs = _pairs_of_rows(dense(probability), *sides, ties=ties)
    if pairs.sum() / 2 < ROUNDING:
        return None
    rarer = min(distinct(units.task[y & (pairs > ROUNDING)]) for y in (passed, ~passed))
    unseen = (1 if ties else 2) / max(1, rarer)
    found = from_influence(*_concordance(balance, pairs), units, unseen)
    return found if rarer >= FEWEST_OF_EACH_OUTCOME else replace(found, tasks=0)


def _pairs_of_rows(
    level: Ints, passes: Floats, failures: Floats, *, ties: bool
) -> tuple[Floats, Floats]:
    """Return each row's concordant less discordant pairs, and all its pairs that count.

    `passes` and `failures` are each row's weight as a pass and as a failure.
    """
    balance, pairs = np.zeros((2, len(level)))
    for own, others, sign in ((passes, failures, 1), (failures, passes, -1)):
        mass = np.bincount(level, others).astype(np.float64)
        below, above = _either_side(mass)
        balance += own * (sign * (below - above))[level]
        pairs += own * (below + above + mass * ties)[level]
    return balance, pairs


def _concordance(balance: Floats, pairs: Floats) -> tuple[float, Floats]:
    """Return (concordant − discordant) / pairs, and each row's influence on it."""
    total = float(pairs.sum()) / 2  # each pair is counted through both of its rows
    value = min(1.0, max(-1.0, float(balance.sum()) / 2 / total))
    return value, (balance - value * pairs) / total


def auroc_within(p: Floats, y: Bools, units: Units, task_set: Ints) -> InfluenceEstimate | None:
    """Estimate AUROC over the pairs of a pass and a failure from one set, if there are any."""
    influence, total, weighted, unseen = np.zeros(len(p)), 0.0, 0.0, 0.0
    mixed = np.zeros(len(p), dtype=np.bool_)
    for code in np.unique(task_set):
        rows = task_set == code
        if area := auroc(p[rows], y[rows], units[rows]):
            # Van Elteren's weights. By pairs alone, a set twice the size would count four times.
            weight = float(y[rows].sum() * (~y[rows]).sum() / (rows.sum() + 1))
            influence[rows], mixed[rows] = weight * area.influence, True
            total, weighted = total + weight, weighted + weight * area.value
            # A set's only failure has no spread of its own, so each set brings this allowance.
            unseen = math.hypot(unseen, weight * area.unseen)
    if not total:
        return None
    rarer = min(distinct(units.task[mixed & side]) for side in (y, ~y))
    found = from_influence(weighted / total, influence[mixed] / total, units[mixed], unseen / total)
    return found if rarer >= FEWEST_OF_EACH_OUTCOME else replace(found, tasks=0)


def against_chance(area: InfluenceEstimate | None, intervals: bool = True) -> Finding:
    """Give an AUROC Student's interval, and its p against a half."""
    if area is None:
        return Finding()
    p = replace(area, value=area.value - 0.5).finding(intervals).p
    return replace(area.finding(intervals, (0, 1)), p=p)


def roc_curve(probability: Floats, passed: Bools) -> tuple[Floats, Floats]:
    """Return the shares of failures and of passes at or above each forecast, from 0 to 1."""
    level = dense(-probability)
    failures, passes = (np.append(0, np.bincount(level, y).cumsum()) for y in (~passed, passed))
    return failures / failures[-1], passes / passes[-1]


def tied_share(probability: Floats, passed: Bools) -> float:
    """Return the share of the pairs of a pass and a failure that have the same forecast."""
    failures, passes = map(np.diff, roc_curve(probability, passed))
    return min(1.0, float(failures @ passes))


def delong_error(influence: Floats, passed: Bools) -> float | None:
    """Return DeLong's standard error for independent rows, from `auroc`'s influences."""
    sides = [influence[passed], influence[~passed]]
    if min(map(len, sides)) < 2:
        return None
    return math.sqrt(sum(float(side @ side) * len(side) / (len(side) - 1) for side in sides))


def without_each_task(probability: Floats, passed: Bools, task: Ints) -> Floats:
    """Return AUROC without each task in turn, or NaN if one class is left. Tasks count from 0."""
    level = dense(probability)
    overall = _wins(level, np.zeros_like(task), passed)
    within = _wins(level, task, passed)
    # A pair inside one task is lost through both of its rows, and must be taken off only once.
    kept = overall.sum() / 2 - np.bincount(task, overall - within / 2)
    passes, failures = (np.bincount(task, y) for y in (passed, ~passed))
    pairs = (passes.sum() - passes) * (failures.sum() - failures)
    areas: Floats = np.divide(kept, pairs, out=np.full(len(pairs), np.nan), where=pairs > 1e-6)
    return areas.clip(0, 1)


def _wins(level: Ints, group: Ints, passed: Bools) -> Floats:
    """Return how many of each row's pairs within its group the pass wins. A tie counts half."""
    levels = int(level.max()) + 1
    cells, cell = np.unique(group * levels + level, return_inverse=True)
    owner = cells // levels
    first, last = owner.searchsorted(owner), owner.searchsorted(owner, "right") - 1
    passes, failures = (np.bincount(cell, y).astype(np.float64) for y in (passed, ~passed))
    below, above = _either_side(failures)[0], _either_side(passes)[1]
    beaten, beating = below - below[first] + failures / 2, above - above[last] + passes / 2
    wins: Floats = np.where(passed, beaten[cell], beating[cell])
    return wins
