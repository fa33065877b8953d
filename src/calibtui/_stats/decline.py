"""Whether a measured chance fell over the steps of a run, and whether at once or gradually.

A drop is two levels with a cut between them. A ramp is two levels with a straight slope between
them. The best cut always finds some difference in a steady decline, so a drop is claimed only
where it fits better than any wide ramp.
"""

import math
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from calibtui._stats.sample import Floats

Shape = Literal["drop", "gradual", "unclear"]

_KNOTS = 24  # the most places at which a ramp may begin or end
_WIDE = 1 / 2  # of the steps measured
# Leads in log-likelihood, set so that each claim is false in at most about 5% of planted runs.
_DROP_OVER_RAMP, _RAMP_OVER_DROP, _CUT_OVER_CUT = 2.0, 2.6, 3.0


@dataclass(frozen=True)
class Decline:
    """A fall in the chance, which was still high at point `first` and low by point `last`."""

    shape: Shape
    first: int
    last: int


def find_decline(steps: ArrayLike, passes: ArrayLike, rollouts: ArrayLike) -> Decline | None:
    """Find where the chance fell, and in what shape.

    Returns None unless the fall is significant, allowing for every step at which it might have
    happened.
    """
    x, won, tried = (np.asarray(each, dtype=np.float64) for each in (steps, passes, rollouts))
    if len(x) < 2:
        return None
    high, tried_high = won.cumsum()[:-1], tried.cumsum()[:-1]
    sides = (high, tried_high), (won.sum() - high, tried.sum() - tried_high)
    before, after = (k / n for k, n in sides)
    flat = _log_likelihood(won.sum(), tried.sum(), won.sum() / tried.sum())
    cuts = _log_likelihood(*sides[0], before) + _log_likelihood(*sides[1], after)
    cuts[before <= after] = flat
    cut = int(cuts.argmax())
    if math.sqrt(2 * max(cuts[cut] - flat, 0)) < NormalDist().inv_cdf(1 - 0.025 / len(cuts)):
        return None

    knots = np.unique(np.linspace(0, len(x) - 1, _KNOTS).round().astype(np.intp)).tolist()
    ends = [(first, last) for first, last in combinations(knots, 2) if last - first > 1]
    start, end = x[np.array(ends, dtype=np.intp).reshape(-1, 2).T]
    ramps = _ramp_fits(((end[:, None] - x) / (end - start)[:, None]).clip(0, 1), won, tried)
    wide = end - start >= _WIDE * np.ptp(x)
    if ramps.max(initial=-np.inf) > cuts[cut] + _RAMP_OVER_DROP:
        return Decline("gradual", *ends[int(ramps.argmax())])
    # With few rollouts a step, noise alone makes cliffs.
    lead = _DROP_OVER_RAMP + 3 / tried.mean()
    abrupt = cuts[cut] > ramps[wide].max(initial=-np.inf) + lead
    if not (abrupt and after[cut] * 2 <= before[cut]):
        return Decline("unclear", cut, cut + 1)
    plausible = np.flatnonzero(cuts > cuts[cut] - _CUT_OVER_CUT)
    return Decline("drop", int(plausible[0]), int(plausible[-1]) + 1)


def _ramp_fits(height: Floats, won: Floats, tried: Floats) -> Floats:
    """Return each ramp's log-likelihood. A ramp is a mixture of its two levels, which EM fits."""
    shares = np.stack([height, 1 - height])
    levels = (shares @ won + 0.5) / (shares @ tried + 1)
    for _ in range(20):
        passing, failing = shares * levels[..., None], shares * (1 - levels[..., None])
        passes = passing / passing.sum(0).clip(1e-12) @ won
        levels = passes / (passes + failing / failing.sum(0).clip(1e-12) @ (tried - won))
    fits: Floats = _log_likelihood(won, tried, (shares * levels[..., None]).sum(0)).sum(1)
    return np.where(levels[0] > levels[1], fits, -np.inf)


def _log_likelihood(won: Floats | float, tried: Floats | float, chance: Floats | float) -> Floats:
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    found: Floats = won * np.log(chance) + (tried - won) * np.log1p(-chance)
    return found
