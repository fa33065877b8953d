"""The ROC curve, and DeLong's variance exactly as published."""

import math

import numpy as np

from calibtui._stats.sample import Bools, Floats, Ints, dense


def roc_curve(probability: Floats, passed: Bools) -> tuple[Floats, Floats]:
    """The shares of failures and of passes at or above each forecast, from (0, 0) to (1, 1)."""
    level = dense(-probability)
    failures, passes = (np.append(0, np.bincount(level, y).cumsum()) for y in (~passed, passed))
    return failures / failures[-1], passes / passes[-1]


def tied_share(probability: Floats, passed: Bools) -> float:
    """Of the pairs of a pass and a failure, those given the same forecast."""
    failures, passes = map(np.diff, roc_curve(probability, passed))
    return min(1.0, float(failures @ passes))


def delong_error(pull: Floats, passed: Bools) -> float | None:
    """The standard error for independent rows, from `influence.auroc`'s pulls."""
    sides = [pull[passed], pull[~passed]]
    if min(map(len, sides)) < 2:
        return None
    return math.sqrt(sum(float(side @ side) * len(side) / (len(side) - 1) for side in sides))


def without_each_task(probability: Floats, passed: Bools, task: Ints) -> Floats:
    """AUROC without each task in turn; NaN where that leaves one class. Tasks count from 0."""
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
    """For each row, how many of its pairs within its group the pass wins; ties half."""
    levels = int(level.max()) + 1
    cells, cell = np.unique(group * levels + level, return_inverse=True)
    owner = cells // levels
    first, last = owner.searchsorted(owner), owner.searchsorted(owner, "right")
    passes, failures = (np.bincount(cell, y) for y in (passed, ~passed))
    passes_before, failures_before = (np.append(0, each.cumsum()) for each in (passes, failures))
    below = failures_before[:-1] - failures_before[first] + failures / 2
    above = passes_before[last] - passes_before[1:] + passes / 2
    wins: Floats = np.where(passed, below[cell], above[cell])
    return wins
