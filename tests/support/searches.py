"""Searches of a planted chance, with no episode behind them."""

import numpy as np

from calibtui._runs.locating import MOST_ROLLOUTS
from calibtui._runs.turning_point import curves_over


def search(chances, rng, at_once=1):
    """Return what is found, and with how many rollouts."""
    curves = curves_over(range(len(chances)), len(chances))
    won, tried = np.zeros((2, len(chances)), int)
    while True:
        counts = [(step, won[step], tried[step]) for step in tried.nonzero()[0]]
        found, left = curves.decline(counts), MOST_ROLLOUTS - tried.sum()
        if (found and found.settled) or not left:
            return found, tried.sum()
        for step in curves.next_steps(counts, min(at_once, left)):
            won[step] += rng.random() < chances[step]
            tried[step] += 1


def lost_at(found):
    """Return the steps that it names, if it names a drop."""
    return list(range(found.first + 1, found.last + 1)) if found and found.shape == "drop" else []
