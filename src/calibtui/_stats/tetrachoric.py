"""Tetrachoric correlations between participants, and the factors in them.

Answers have a row for each participant: 1 for yes, 0 for no, the share of yeses where an item was
repeated, and NaN where it was not met.
"""

import math
from dataclasses import dataclass

import numpy as np

from calibtui._stats.crossed import known_mean
from calibtui._stats.intervals import Interval, student_t
from calibtui._stats.sample import Floats, Ints, ratio

FEWEST_SHARED = 20
FEWEST_OF_A_KIND = 3  # yeses and noes, among the items that a pair shares
SHUFFLES = 99


def tetrachoric(answers: Floats) -> Floats:
    """Each pair's correlation on the items that it shares; NaN where those are too few."""
    known, yes = ~np.isnan(answers) * 1.0, np.nan_to_num(answers)
    shared, yeses = known @ known.T, yes @ known.T
    enough = (shared >= FEWEST_SHARED) & (np.minimum(yeses, shared - yeses) >= FEWEST_OF_A_KIND)
    pairs = np.triu(enough & enough.T, 1)
    found = _solve((yes @ yes.T)[pairs], yeses[pairs], yeses.T[pairs], shared[pairs])
    matrix = np.full(shared.shape, np.nan)
    matrix[pairs] = matrix.T[pairs] = found
    np.fill_diagonal(matrix, np.where(enough.diagonal(), 1, np.nan))
    return matrix


def median_interval(answers: Floats, rng: np.random.Generator) -> Interval | None:
    """95%, for the median pair's correlation, from the bootstrap's spread over items."""
    pairs, items = np.triu_indices(len(answers), 1), answers.shape[1]

    def median(chosen: Ints) -> float:
        found = tetrachoric(answers[:, chosen])[pairs]
        return math.nan if np.isnan(found).all() else float(np.nanmedian(found))

    again = np.array(list(map(median, rng.integers(items, size=(SHUFFLES, items)))))
    if np.isnan(again).mean() > 0.5:
        return None
    found, half = median(np.arange(items)), student_t(items - 1) * float(np.nanstd(again))
    return max(-1.0, found - half), min(1.0, found + half)


def _solve(both: Floats, first: Floats, second: Floats, n: Floats) -> Floats:
    from scipy.special import ndtri

    # An empty cell would give ±1, so it gets half a count. It never gets more than half of what
    # chance would put there, or two participants who rarely say no would seem to agree.
    least, most, chance = (
        np.maximum(first + second - n, 0),
        np.minimum(first, second),
        first * second / n,
    )
    both = both.clip(
        least + np.minimum(0.5, (chance - least) / 2), most - np.minimum(0.5, (most - chance) / 2)
    )
    h, k = ndtri(first / n)[:, None], ndtri(second / n)[:, None]
    # The joint probability above chance is a smooth integral over the arcsine of the correlation.
    nodes, weights = np.polynomial.legendre.leggauss(12)
    wanted = 2 * np.pi * (both - chance) / n
    angle, step = np.zeros(len(n)), np.pi / 4
    for _ in range(18):
        sine = np.sin(angle[:, None] * (nodes + 1) / 2)
        height = np.exp((h * k * sine - (h**2 + k**2) / 2) / (1 - sine**2))
        angle += step * np.sign(wanted - height @ weights * angle / 2)
        step /= 2
    return np.sin(angle)


@dataclass(frozen=True, eq=False)
class Factors:
    kept: Ints  # the participants, every pair of whom has a correlation
    eigenvalues: Floats  # falling
    loadings: Floats  # on the first principal component
    thresholds: Floats  # in standard deviations; higher says yes less often
    scores: Floats  # each item's place on the first component; NaN if under two answered it


def factors(answers: Floats) -> Factors | None:
    """None where fewer than three participants can be correlated with one another."""
    from scipy.special import ndtri

    matrix = tetrachoric(answers)
    kept = np.flatnonzero(~np.isnan(matrix.diagonal()))
    while (gaps := np.isnan(matrix[np.ix_(kept, kept)]).sum(1)).any():
        kept = np.delete(kept, gaps.argmax())
    if len(kept) < 3:
        return None
    values, vectors = np.linalg.eigh(matrix[np.ix_(kept, kept)])
    loadings = vectors[:, -1] * np.sqrt(values[-1]) * (1 if vectors[:, -1].sum() >= 0 else -1)
    answers = answers[kept]
    rate, known = known_mean(answers, 1), ~np.isnan(answers)
    scores = ratio(loadings @ np.nan_to_num(answers - rate[:, None]), np.abs(loadings) @ known)
    scores[known.sum(0) < 2] = np.nan
    return Factors(kept, values[::-1], loadings, -ndtri(rate), scores)


def shuffled_eigenvalues(answers: Floats, rng: np.random.Generator) -> Floats:
    """Each eigenvalue's 97.5th percentile with each participant's answers shuffled over its items.

    Confidence and performance are each tested against it, so together they err 5% of the time.
    """
    known, shuffled, draws = ~np.isnan(answers), answers.copy(), []
    for _ in range(SHUFFLES):
        for row, own in zip(shuffled, known, strict=True):
            row[own] = rng.permutation(row[own])
        matrix = np.nan_to_num(tetrachoric(shuffled))
        draws.append(np.linalg.eigvalsh(matrix)[::-1])
    top: Floats = np.quantile(draws, 0.975, axis=0, method="weibull")
    return top
