"""Least squares on categories, with standard errors that take each task as one cluster."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from calibtui._stats.influence import Finding, distinct, student_finding
from calibtui._stats.intervals import FEWEST_TASKS
from calibtui._stats.sample import Floats, Ints

MOST_TERMS = 400
_FEWEST_IN_A_LEVEL = 5  # tasks, for an interaction
_TINY = 1e-9


@dataclass(frozen=True)
class Effect:
    finding: Finding
    error: float | None = None


@dataclass(frozen=True)
class WaldTest:
    """A Wald test that several coefficients are all zero."""

    chi2: float | None = None
    degrees: int = 0
    p: float | None = None
    untested: str = ""  # why there is no p


@dataclass(frozen=True, eq=False)
class RegressionData:
    """The regression's columns. Categories count from 0 without gaps; prompt 0 is the baseline."""

    value: Floats
    weight: Floats
    task: Ints
    prompt: Ints
    model: Ints


def prompt_effects(data: RegressionData, *, intervals: bool = True) -> list[Effect]:
    """Estimate each prompt against the baseline, in `value ~ model + prompt`."""
    fit = _fit(data, None)
    if fit is None:
        return [Effect(Finding())] * int(data.prompt.max())
    tasks = distinct(data.task)
    effects = []
    for value, variance in zip(fit[0].tolist(), np.diag(fit[1]).tolist(), strict=True):
        error = max(variance, 0.0) ** 0.5
        if not intervals or tasks < FEWEST_TASKS or error < _TINY:
            effects.append(Effect(Finding(value, tasks=tasks)))
            continue
        effects.append(Effect(student_finding(value, error, tasks - 1), error))
    return effects


def interaction(data: RegressionData, factor: Ints) -> WaldTest:
    """Test whether the prompts' effects differ by `factor`, in `value ~ model + factor * prompt`.

    Against χ² the statistic rejects far too often when tasks are few beside the terms tested,
    so p comes from Hotelling's T² with the degrees of freedom that the tasks supply.
    """
    levels = int(factor.max()) + 1
    if levels < 2:
        return WaldTest(untested="only one")
    fit = _fit(data, factor)
    if fit is None:
        return WaldTest(untested="not crossed")
    values, covariance = fit
    terms, tasks = len(values), distinct(data.task)
    sizes = np.bincount(np.unique(data.task * levels + factor) % levels)
    # Welch's degrees where each task has one level; where each has every level, tasks − 1.
    freedom = min(tasks - 1.0, levels**2 / float((1 / np.maximum(sizes - 1, 1)).sum()))
    if tasks < FEWEST_TASKS or sizes.min() < _FEWEST_IN_A_LEVEL or freedom < terms + 2:
        return WaldTest(degrees=terms, untested="too few tasks")
    spread = np.linalg.eigvalsh(covariance)
    if spread[0] < max(_TINY**2, _TINY * spread[-1]):
        return WaldTest(degrees=terms, untested="no variation")
    from scipy.special import fdtrc

    chi2 = float(values @ np.linalg.solve(covariance, values))
    # Each level's mean is fitted from its own tasks, which hides part of their spread.
    hidden = float(np.mean(sizes / (sizes - 1))) * (tasks - 1) / tasks
    rest = freedom - terms + 1
    return WaldTest(
        chi2, terms, float(fdtrc(terms, rest, chi2 / hidden * rest / (terms * freedom)))
    )


def _fit(data: RegressionData, factor: Ints | None) -> tuple[Floats, Floats] | None:
    """Fit the model, and return the coefficients and covariance of its last block of terms.

    That block is the prompts, or their products with `factor`.
    """
    other = np.zeros_like(data.prompt) if factor is None else factor
    codes = data.model, other, data.prompt
    shape = [int(each.max()) + 1 for each in codes]
    if shape[0] + shape[1] * shape[2] > MOST_TERMS:
        return None
    # Rows with the same categories share a line of the design, which keeps it small.
    cells, cell = np.unique(np.ravel_multi_index(codes, shape), return_inverse=True)
    model, level, prompt = np.unravel_index(cells, shape)
    rest = [model == each for each in range(shape[0])]
    rest += [level == each for each in range(1, shape[1])]
    last = [prompt == each for each in range(1, shape[2])]
    if factor is not None:
        rest += last
        last = [one & (level == each) for one, each in product(last, range(1, shape[1]))]
    design = np.array([*rest, *last], dtype=np.float64).T
    rank = int(np.linalg.matrix_rank(design))
    if not last or rank != np.linalg.matrix_rank(design[:, : len(rest)]) + len(last):
        return None
    weighted = design * np.sqrt(np.bincount(cell, data.weight))[:, None]
    bread = np.linalg.pinv(weighted.T @ weighted, rcond=1e-11, hermitian=True)
    coefficients = bread @ (design.T @ np.bincount(cell, data.weight * data.value))
    scores = data.weight * (data.value - (design @ coefficients)[cell])
    influence = np.array(
        [np.bincount(data.task, scores * line[cell]) for line in bread[-len(last) :] @ design.T]
    )
    rows, tasks = len(cell), distinct(data.task)
    correction = tasks / max(1, tasks - 1) * (rows - 1) / max(1, rows - rank)
    return coefficients[-len(last) :], influence @ influence.T * correction
