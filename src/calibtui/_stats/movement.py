"""Where a forecast went between two phases: toward the outcome, or only toward 50%."""

from dataclasses import dataclass, replace

import numpy as np

from calibtui._stats.calibration import tenths
from calibtui._stats.influence import InfluenceEstimate, Units, distinct, from_influence, mean
from calibtui._stats.intervals import FEWEST_OF_EACH_OUTCOME
from calibtui._stats.sample import Bools, Floats


@dataclass(frozen=True)
class Movement:
    truth: InfluenceEstimate  # how much nearer the outcome
    middle: InfluenceEstimate  # how much nearer 50%
    # How much further passes rose than failures that started alike. A drift toward 50% is also
    # toward the truth for anyone who was sure and wrong; it cannot produce this.
    parting: InfluenceEstimate | None


def movement(before: Floats, after: Floats, passed: Bools, units: Units) -> Movement:
    change = after - before
    size = float(np.sqrt(units.share @ change**2))
    return Movement(
        mean(np.where(passed, change, -change), units, swing=size),
        mean(np.abs(before - 0.5) - np.abs(after - 0.5), units),
        _parting(before, change, passed, units),
    )


def _parting(
    before: Floats, change: Floats, passed: Bools, units: Units
) -> InfluenceEstimate | None:
    """Estimate how much further passes rose than failures that started alike.

    This is the outcome's coefficient in a regression of the change, with an intercept and a slope
    for each tenth of the first forecasts.
    """
    stratum = tenths(before)
    share = units.share
    mass = np.bincount(stratum, share)[stratum]
    offset = before - np.bincount(stratum, share * before)[stratum] / mass
    spread = np.bincount(stratum, share * offset**2)[stratum]
    spread = np.where(spread > 1e-18, spread, np.inf)

    def unexplained(values: Floats) -> Floats:
        level = np.bincount(stratum, share * values)[stratum] / mass
        slope = np.bincount(stratum, share * offset * values)[stratum] / spread
        rest: Floats = values - level - slope * offset
        return rest

    outcome, moved = unexplained(passed.astype(float)), unexplained(change)
    information = float(share @ outcome**2)
    if information < 1e-12:
        return None
    value = float(share @ (outcome * moved)) / information
    # A row that bears on its own fit shows too small a residual, so each is left out of it.
    leverage = share * (1 / mass + offset**2 / spread + outcome**2 / information)
    residual = (moved - value * outcome) / np.maximum(1 - leverage, 0.05)
    found = from_influence(value, share * outcome * residual / information, units)
    telling = np.abs(outcome) > 1e-6
    rarer = min(distinct(units.task[telling & y]) for y in (passed, ~passed))
    if rarer < FEWEST_OF_EACH_OUTCOME:
        return replace(found, tasks=0)
    return replace(found, unseen=float(np.sqrt(share @ (moved - value * outcome) ** 2)) / rarer)
