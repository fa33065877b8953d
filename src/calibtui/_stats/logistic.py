"""Ridge logistic regression, cross-validated by task."""

import numpy as np

from calibtui._stats.sample import Floats, Ints

FOLDS = 5
FEWEST_OF_A_KIND = 15  # tasks with a pass, and tasks with a failure
PENALTY = 1.0
# Each task both trains and tests, which doubles the variance where the features know nothing. That
# calls for √2; small samples need a little more for 95% coverage.
WIDENING = 1.6


def balanced_folds(passed: Floats, task: Ints, rng: np.random.Generator) -> Ints:
    """Deal tasks in order of pass rate, so that every fold has its share of failures."""
    rate = np.bincount(task, passed) / np.bincount(task)
    return (np.lexsort((rng.random(len(rate)), rate)).argsort() % FOLDS)[task]


def held_out(columns: Floats, passed: Floats, fold: Ints) -> Floats:
    """Return cross-validated scores.

    They have no intercept, since a fold's intercept is lower the more passes were held out from it.
    """
    columns, scores = standardised(columns), np.zeros(len(passed))
    for held in (fold == number for number in np.unique(fold)):
        scores[held] = columns[held] @ logistic(columns[~held], passed[~held])[1:]
    return scores.round(10)


def held_out_chances(columns: Floats, passed: Floats, task: Ints) -> Floats:
    """Return cross-validated probabilities. A row with a NaN outcome is scored, but not fitted."""
    fold = balanced_folds(np.nan_to_num(passed, nan=0.5), task, np.random.default_rng(0))
    columns, chances = standardised(columns), np.zeros(len(passed))
    for held in (fold == number for number in np.unique(fold)):
        known = ~held & ~np.isnan(passed)
        # A task's steps and repeats say much the same, so they count as one against the penalty.
        rows_a_task = known.sum() / len(np.unique(task[known]))
        weights = logistic(columns[known], passed[known], PENALTY * rows_a_task)
        chances[held] = _chance(weights[0] + columns[held] @ weights[1:])
    return chances


def logistic(columns: Floats, passed: Floats, penalty: float = PENALTY) -> Floats:
    """Fit by Newton's method, and return the intercept and then the slopes."""
    design = np.column_stack([np.ones(len(passed)), columns])
    ridge = np.diag([1e-9] + [penalty] * columns.shape[1])
    weights = np.zeros(design.shape[1])
    for _ in range(100):
        chance = _chance(design @ weights)
        curvature = (design.T * chance * (1 - chance)) @ design + ridge
        step = np.linalg.solve(curvature, design.T @ (passed - chance) - ridge @ weights)
        size = np.abs(step).max()
        weights += step / max(size, 1)  # a full step can overshoot on a rare feature
        if size < 1e-9:
            break
    return weights


def standardised(columns: Floats) -> Floats:
    varies = np.ptp(columns, axis=0) > 0
    return np.where(varies, (columns - columns.mean(0)) / np.where(varies, columns.std(0), 1), 0)


def _chance(log_odds: Floats) -> Floats:
    chance: Floats = (1 + np.tanh(log_odds / 2)) / 2
    return chance
