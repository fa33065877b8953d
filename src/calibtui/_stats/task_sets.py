"""What pooling task sets can hide: biases that cancel, and an AUROC that only tells sets apart."""

import math
from dataclasses import replace

import numpy as np

from calibtui._stats.influence import Finding, InfluenceEstimate, Units, mean
from calibtui._stats.intervals import FEWEST_TASKS
from calibtui._stats.sample import Bools, Floats, Ints


def bias_by_set(p: Floats, y: Bools, units: Units, task_set: Ints) -> dict[int, InfluenceEstimate]:
    """Estimate the overconfidence on each set that has enough tasks for a test."""
    sets = {int(code): task_set == code for code in np.unique(task_set)}
    found = {k: mean((p - y)[rows], units[rows], swing=1.0) for k, rows in sets.items()}
    return {code: each for code, each in found.items() if each.tasks >= FEWEST_TASKS}


def widest_gap(biases: list[InfluenceEstimate]) -> Finding:
    """Test the highest bias minus the lowest. Its p allows for every pair (Bonferroni)."""
    if len(biases) < 2:
        return Finding()
    low, *_, high = sorted(biases, key=lambda each: each.value)
    found = high.minus(low, paired=False).finding(limits=(-2, 2))
    pairs = math.comb(len(biases), 2)
    return replace(found, p=None if found.p is None else min(1.0, found.p * pairs))
