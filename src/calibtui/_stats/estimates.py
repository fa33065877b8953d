"""Means and AUROCs whose intervals take the game, not the contract, as the unit."""

import math
from dataclasses import dataclass

import numpy as np

from calibtui._stats.bootstrap import bootstrap_intervals
from calibtui._stats.discrimination import PairCounter
from calibtui._stats.intervals import Interval, rate_interval, student_t
from calibtui._stats.ledger import FEWEST_GAMES, Ledger
from calibtui._stats.placements import auroc_and_pulls
from calibtui._stats.sample import Floats, Ints, dense, make_sample


@dataclass(frozen=True)
class Estimate:
    value: float | None = None
    n: int = 0  # contracts
    interval: Interval | None = None  # 95%


def rate(values: Floats, game: Ints) -> Estimate:
    """The share of ones among the values that are known."""
    values, game = _known(values, game)
    if not len(values):
        return Estimate()
    interval = None
    if np.ptp(game):
        interval = rate_interval(values == 1, np.ones(len(values)), np.arange(len(values)), game)
    return Estimate(float(values.mean()), len(values), interval)


def mean(values: Floats, game: Ints, limits: Interval, *, pad: bool = False) -> Estimate:
    """Student's interval over games, kept within the limits that a value can take.

    `pad` adds an imagined contract at each limit. A payoff takes few values, so without them a
    run of wins would leave no doubt.
    """
    values, game = _known(values, game)
    if not len(values):
        return Estimate()
    found, n, games = float(values.mean()), len(values), len(np.unique(game))
    if games < FEWEST_GAMES:
        return Estimate(found, n)
    if pad:
        values, game = np.append(values, limits), np.append(game, game.max() + np.array([1, 2]))
    centre = float(values.mean())
    half = student_t(games - 1) * standard_error(mean_influence(values, game), games)
    if half < 1e-9:
        return Estimate(found, n)
    low, high = max(limits[0], centre - half), min(limits[1], centre + half)
    return Estimate(found, n, (min(low, found), max(high, found)))


def auroc(ledger: Ledger, rng: np.random.Generator) -> Estimate:
    rows = ledger.knowing("probability", "passed")
    if not len(rows) or not np.ptp(rows.passed):
        return Estimate(n=len(rows))
    sample = make_sample(rows.probability, rows.passed, tasks=rows.game.tolist())
    value = float(PairCounter(sample).count(sample.weight[None, :]).auroc()[0])
    return Estimate(value, len(rows), bootstrap_intervals(sample, rng).get("auroc"))


def mean_influence(values: Floats, game: Ints, size: int = 0) -> Floats:
    """How far each game pulls the mean."""
    return np.bincount(game, values - values.mean(), size).astype(np.float64) / len(values)


def auroc_influence(rows: Ledger, size: int) -> tuple[float, Floats]:
    """AUROC, and how far each game pulls it (DeLong's placements, summed by game)."""
    value, pulls = auroc_and_pulls(dense(rows.probability), rows.passed)
    return value, np.bincount(rows.game, pulls, size).astype(np.float64)


def standard_error(influence: Floats, games: int) -> float:
    return math.sqrt((influence**2).sum() * games / (games - 1))


def _known(values: Floats, game: Ints) -> tuple[Floats, Ints]:
    known = ~np.isnan(values)
    return values[known], game[known]
