"""Array types and helpers, and `Sample`: validated forecasts in a canonical order."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Labels = Sequence[Hashable] | None


@dataclass(frozen=True, eq=False)
class Sample:
    """One entry for each forecast, by rising probability. Episodes and tasks count from 0.

    Forecasts weigh alike. How many an episode has depends on how it went, so any weight for that
    would bias them.
    """

    probability: Floats
    passed: Bools
    episode: Ints
    task: Ints
    episodes: int
    tasks: int

    def __len__(self) -> int:
        return len(self.probability)


def make_sample(
    probability: ArrayLike, passed: ArrayLike, episodes: Labels = None, tasks: Labels = None
) -> Sample:
    """Validate and sort forecasts.

    Raises ValueError for rows that would give a meaningless figure.
    """
    p = np.asarray(probability, dtype=np.float64) + 0.0  # -0.0 must hash as 0.0
    outcomes = np.asarray(passed, dtype=np.float64)
    if p.ndim != 1 or outcomes.shape != p.shape:
        raise ValueError("probability and passed must be flat sequences of one length")
    if not ((p >= 0) & (p <= 1)).all():
        raise ValueError("each probability must lie in 0..1: rescale, and drop missing forecasts")
    if not ((outcomes == 0) | (outcomes == 1)).all():
        raise ValueError("each outcome must be true or false: drop ungraded episodes")
    y = outcomes == 1
    episode = np.arange(len(p)) if episodes is None else numbered(episodes, len(p), "episodes")
    task = episode if tasks is None else numbered(tasks, len(p), "tasks")

    sizes = np.bincount(episode)
    row_of = np.empty(len(sizes), dtype=np.intp)
    row_of[episode] = np.arange(len(p))
    if (y != y[row_of][episode]).any() or (task != task[row_of][episode]).any():
        raise ValueError("an episode has two outcomes or two tasks: give each its own label")

    # Seeded draws are dealt out by number, so numbers must not depend on row order or labels.
    # Groups with equal digests hold equal rows, and can be swapped freely.
    episode_digest = _digest(p.view(np.uint64) * np.uint64(2) + y, episode, len(sizes))
    task_count = int(task.max(initial=-1)) + 1
    task = _ranks(_digest(episode_digest, task[row_of], task_count))[task]
    episode = _ranks(episode_digest, task[row_of])[episode]
    order = np.lexsort((episode, p))
    return Sample(p[order], y[order], episode[order], task[order], len(sizes), task_count)


def dense(values: Floats | Ints) -> Ints:
    """Return each value's rank among the distinct values, from 0."""
    return np.unique(values, return_inverse=True)[1]


def defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def ratio(above: Floats | Ints, below: Floats | Ints) -> Floats:
    """Divide, giving NaN where the divisor is not positive."""
    shape = np.broadcast_shapes(np.shape(above), np.shape(below))
    result: Floats = np.divide(above, below, out=np.full(shape, np.nan), where=below > 1e-12)
    return result


def numbered(labels: Sequence[Hashable], rows: int, name: str) -> Ints:
    """Return a code for each label, from 0 in order of first appearance."""
    if len(labels) != rows:
        raise ValueError(f"{name} has {len(labels)} labels for {rows} rows: give one for each")
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(label, len(seen)) for label in labels], dtype=np.intp)


def _digest(values: NDArray[np.uint64], group: Ints, groups: int) -> NDArray[np.uint64]:
    """Return a hash of each group's values, whatever their order."""
    mixed = values + np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(multiplier)
    totals = np.zeros(groups, dtype=np.uint64)
    np.add.at(totals, group, mixed ^ (mixed >> np.uint64(31)))
    return totals


def _ranks(*keys: NDArray[np.uint64] | Ints) -> Ints:
    order = np.lexsort(keys)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks
