"""Forecasts in balanced games, set against the pass rate that the tasks have outside them."""

from dataclasses import dataclass

import numpy as np

from calibtui._stats.estimates import Figure
from calibtui._stats.influence import Finding
from calibtui._stats.ledger import Ledger

_LEAST_SEEN = 0.9  # of each pool, to know its size


@dataclass(frozen=True)
class Undealt:
    """The pass rate and mean forecast if every task in the player's pools were offered equally."""

    pass_rate: float
    forecast: float


def undealt(ledger: Ledger) -> tuple[Undealt, Finding] | None:
    """Reweight balanced games to the tasks' own pass rate, and test overconfidence there.

    Returns None until the games have shown nearly all of the pools of passes and of failures.
    """
    rows = ledger.knowing("probability", "passed")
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
    estimate = Figure(gap, influence, rows.games, rows.tasks, 1 / rows.tasks)
    found = estimate.finding(rows, limits=(-1, 1))
    return Undealt(float(share @ rows.passed), float(share @ rows.probability)), found
