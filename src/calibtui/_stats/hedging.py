"""Do a reply's words predict the outcome as well as the number that it states?"""

from dataclasses import dataclass

import numpy as np

from calibtui._stats.crossed import midranks
from calibtui._stats.discrimination import auroc_with_influence
from calibtui._stats.sample import Floats, Ints, dense

FOLDS = 5
FEWEST_OF_A_KIND = 15  # tasks with a pass, and tasks with a failure
PENALTY = 1.0
# Each task both trains and tests, which doubles the variance where the words know nothing. That
# calls for √2; small samples need a little more for 95% coverage.
WIDENING = 1.6


@dataclass(frozen=True)
class Figure:
    value: float
    error: float  # over tasks


@dataclass(frozen=True, eq=False)
class Hedging:
    """AUROCs of the stated number, of the words and of both. A classifier's are cross-validated."""

    stated: Figure
    words: Figure
    both: Figure
    words_lead: Figure  # words − stated
    gain: Figure  # both − stated
    weights: Floats  # log odds of a pass for each standard deviation of a feature, on all rows


def hedging(
    counts: Floats, stated: Floats, passed: Floats, task: Ints, rng: np.random.Generator
) -> Hedging | None:
    """Compare word counts with the stated number as predictors of the outcome.

    Returns None where passes or failures are too few to learn from.
    """
    task = dense(task)
    if min(len(np.unique(task[passed == outcome])) for outcome in (0, 1)) < FEWEST_OF_A_KIND:
        return None
    rate = np.bincount(task, passed) / np.bincount(task)
    # Dealt in order of pass rate, so that every fold has its share of failures.
    fold = (np.lexsort((rng.random(len(rate)), rate)).argsort() % FOLDS)[task]
    words = np.log1p(counts)
    both = np.column_stack([words, midranks(stated)])
    scores = stated, held_out(words, passed, fold), held_out(both, passed, fold)
    found = [auroc_with_influence(dense(score), passed) for score in scores]
    found += [(auroc - found[0][0], influence - found[0][1]) for auroc, influence in found[1:]]
    found[1:] = [(value, influence * WIDENING) for value, influence in found[1:]]
    figures = [Figure(v, float(np.linalg.norm(np.bincount(task, each)))) for v, each in found]
    weights = logistic(_standard(words), passed)
    return Hedging(figures[0], figures[1], figures[2], figures[3], figures[4], weights)


def held_out(columns: Floats, passed: Floats, fold: Ints) -> Floats:
    """Return cross-validated scores.

    They have no intercept, since a fold's intercept is lower the more passes were held out from it.
    """
    columns, scores = _standard(columns), np.zeros(len(passed))
    for held in (fold == number for number in np.unique(fold)):
        scores[held] = columns[held] @ logistic(columns[~held], passed[~held])
    return scores.round(10)


def logistic(columns: Floats, passed: Floats) -> Floats:
    """Fit a ridge logistic regression by Newton's method, and return its slopes."""
    design = np.column_stack([np.ones(len(passed)), columns])
    ridge = np.diag([1e-9] + [PENALTY] * columns.shape[1])
    weights = np.zeros(design.shape[1])
    for _ in range(100):
        chance = (1 + np.tanh(design @ weights / 2)) / 2
        curvature = (design.T * chance * (1 - chance)) @ design + ridge
        step = np.linalg.solve(curvature, design.T @ (passed - chance) - ridge @ weights)
        size = np.abs(step).max()
        weights += step / max(size, 1)  # a full step can overshoot on a rare feature
        if size < 1e-9:
            break
    return weights[1:]


def _standard(columns: Floats) -> Floats:
    varies = np.ptp(columns, axis=0) > 0
    return np.where(varies, (columns - columns.mean(0)) / np.where(varies, columns.std(0), 1), 0)
