"""Tetrachoric correlations between participants, and the factors in them.

Answers have a row for each participant: 1 for yes, 0 for no, the share of yeses where an item was
repeated, and NaN where it was not met.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from calibtui._stats.crossed import known_mean
from calibtui._stats.intervals import Interval, student_t
from calibtui._stats.sample import Floats, Ints, ratio

FEWEST_SHARED = 20
FEWEST_OF_A_KIND = 3  # yeses and noes, among the items that a pair shares
SHUFFLES = 99


def tetrachoric(answers: Floats) -> Floats:
    """Return each pair's correlation on the items that it shares; NaN where those are too few."""
    matrix: Floats = _of_each([answers])[0]
    return matrix


def median_interval(answers: Floats, rng: np.random.Generator) -> Interval | None:
    """Return a 95% interval for the median pair's correlation, by resampling the items.

    No resample can fill an empty cell, so the spread over shuffles is taken where it is wider.
    """
    (first, second), items = np.triu_indices(len(answers), 1), answers.shape[1]

    def medians(draws: Iterable[Floats]) -> list[float]:
        found = (each[~np.isnan(each)] for each in _of_each(draws)[:, first, second])
        return [float(np.median(known)) for known in found if len(known)]

    resampled = medians(answers[:, rng.choice(items, items)] for _ in range(SHUFFLES))
    shuffled = medians(_shuffles(answers, rng))
    if min(len(resampled), len(shuffled)) < SHUFFLES / 2:
        return None
    (median,) = medians([answers])
    half = student_t(items - 1) * max(float(np.std(resampled)), float(np.std(shuffled)))
    return max(-1.0, median - half), min(1.0, median + half)


def _shuffles(answers: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Yield each participant's answers shuffled over its own items."""
    known = ~np.isnan(answers)
    for _ in range(SHUFFLES):
        shuffled = answers.copy()
        for row, own in zip(shuffled, known, strict=True):
            row[own] = rng.permutation(row[own])
        yield shuffled


def _of_each(draws: Iterable[Floats]) -> Floats:
    """Return a correlation matrix for each array of answers. They are quicker to solve together."""
    counts = []
    for answers in draws:
        known, yes = ~np.isnan(answers) * 1.0, np.nan_to_num(answers)
        counts.append((yes @ yes.T, yes @ known.T, known @ known.T))
    both, yeses, shared = np.array(counts).swapaxes(0, 1)
    enough = (shared >= FEWEST_SHARED) & (np.minimum(yeses, shared - yeses) >= FEWEST_OF_A_KIND)
    pairs = np.triu(enough & enough.mT, 1)
    matrices = np.where(enough & np.eye(both.shape[1], dtype=np.bool_), 1, np.nan)
    found = _solve(both[pairs], yeses[pairs], yeses.mT[pairs], shared[pairs])
    matrices[pairs] = matrices.mT[pairs] = found
    return matrices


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
    """Find the principal components of the tetrachoric matrix.

    Returns None where fewer than three participants can be correlated with one another.
    """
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
    """Return each eigenvalue's 97.5th percentile when each participant's answers are shuffled.

    Confidence and performance are each tested against it, so together they err 5% of the time.
    """
    draws = np.linalg.eigvalsh(np.nan_to_num(_of_each(_shuffles(answers, rng))))[:, ::-1]
    top: Floats = np.quantile(draws, 0.975, axis=0, method="weibull")
    return top
