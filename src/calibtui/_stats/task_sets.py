"""What pooling task sets can hide: biases that cancel, and an AUROC that only tells sets apart."""

import math
from dataclasses import replace

import numpy as np

from calibtui._stats import influence
from calibtui._stats.influence import Finding, InfluenceEstimate, Units
from calibtui._stats.intervals import FEWEST_OF_EACH_OUTCOME, FEWEST_TASKS
from calibtui._stats.sample import Bools, Floats, Ints


def bias_by_set(p: Floats, y: Bools, units: Units, task_set: Ints) -> dict[int, InfluenceEstimate]:
    """The overconfidence on each set that has enough tasks for a test."""
    sets = {int(code): task_set == code for code in np.unique(task_set)}
    found = {k: influence.mean((p - y)[rows], units[rows], swing=1.0) for k, rows in sets.items()}
    return {code: each for code, each in found.items() if each.tasks >= FEWEST_TASKS}


def widest_gap(biases: list[InfluenceEstimate]) -> Finding:
    """The highest bias less the lowest. Its p allows for every pair (Bonferroni)."""
    if len(biases) < 2:
        return Finding()
    low, *_, high = sorted(biases, key=lambda each: each.value)
    found = high.minus(low, paired=False).finding(limits=(-2, 2))
    pairs = math.comb(len(biases), 2)
    return replace(found, p=None if found.p is None else min(1.0, found.p * pairs))


def auroc_within(p: Floats, y: Bools, units: Units, task_set: Ints) -> InfluenceEstimate | None:
    """AUROC over the pairs of a pass and a failure from one set. None if there is no such pair."""
    pull, total, weighted, unseen = np.zeros(len(p)), 0.0, 0.0, 0.0
    mixed = np.zeros(len(p), dtype=np.bool_)
    for code in np.unique(task_set):
        rows = task_set == code
        if area := influence.auroc(p[rows], y[rows], units[rows]):
            # Van Elteren's weights. By pairs alone, a set twice the size would count four times.
            weight = float(y[rows].sum() * (~y[rows]).sum() / (rows.sum() + 1))
            pull[rows], mixed[rows] = weight * area.pull, True
            total, weighted = total + weight, weighted + weight * area.value
            # A set's only failure has no spread of its own, so each set brings this allowance.
            unseen = math.hypot(unseen, weight * area.unseen)
    if not total:
        return None
    rarer = min(influence.distinct(units.task[mixed & side]) for side in (y, ~y))
    found = influence.pulled(weighted / total, pull[mixed] / total, units[mixed], unseen / total)
    return found if rarer >= FEWEST_OF_EACH_OUTCOME else replace(found, tasks=0)


def against_chance(area: InfluenceEstimate | None, intervals: bool = True) -> Finding:
    """An AUROC with Student's interval, and its p against a half."""
    if area is None:
        return Finding()
    p = replace(area, value=area.value - 0.5).finding(intervals).p
    return replace(area.finding(intervals, (0, 1)), p=p)
