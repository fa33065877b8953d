"""How two figures go together across participants."""

import math

import numpy as np

from calibtui._stats.crossed import midranks
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import Z
from calibtui._stats.sample import Floats

FEWEST_POINTS = 6


def spearman(x: Floats, y: Floats, *, intervals: bool = True) -> Finding:
    """Return Spearman's ρ, with Bonett and Wright's interval and the p-value that matches it."""
    if len(x) < 3:
        return Finding()
    a, b = midranks(x.round(12)), midranks(y.round(12))
    if not (np.ptp(a) and np.ptp(b)):
        return Finding()
    rho = float(np.corrcoef(a, b)[0, 1])
    if not intervals or len(x) < FEWEST_POINTS:
        return Finding(rho)
    # A perfect order among a few points is no proof of one: allow for half a swap of neighbours.
    most = 1 - 6 / (len(x) ** 3 - len(x))
    z = math.atanh(max(-most, min(most, rho)))
    error = math.sqrt((1 + rho**2 / 2) / (len(x) - 3))
    interval = min(rho, math.tanh(z - Z * error)), max(rho, math.tanh(z + Z * error))
    return Finding(rho, interval, math.erfc(abs(z) / error / math.sqrt(2)))
