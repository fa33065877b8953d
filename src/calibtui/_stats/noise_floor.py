"""The ECE that a perfectly calibrated forecaster would show on the same forecasts."""

import math
from typing import NamedTuple

import numpy as np

from calibtui._stats.sample import Floats, Ints, Sample, dense, ratio

_DRAWS = 1000
_FEWEST_DRAWS = 200
_WORK = 10_000_000  # simulated outcomes; larger samples get fewer draws
_BATCH = 65_536  # outcomes held at once


class Floor(NamedTuple):
    mean: float
    high: float  # the 95th percentile
    p: float  # how often perfect calibration would show at least the observed ECE


def noise_floor(sample: Sample, bin_of: Ints, rng: np.random.Generator) -> Floor:
    """Simulate the ECE when each forecast comes true as often as it says.

    An episode's forecasts share one outcome, so their errors are taken to move wholly together,
    each with the spread that its own forecast implies. Episodes of one task share their luck often
    enough to be as alike as they were observed to be.
    """
    starts = np.flatnonzero(np.diff(bin_of, prepend=-1))
    expected = np.add.reduceat(sample.probability, starts)
    p, episode = sample.probability, sample.episode
    chance = np.bincount(episode, p) / np.bincount(episode)
    scale = np.sqrt(np.nan_to_num(ratio(p * (1 - p), (chance * (1 - chance))[episode])))
    # How far each bin's passes move for a unit of surprise in each episode's outcome.
    cell = dense(bin_of) * sample.episodes + episode
    effect = np.bincount(cell, scale, sample.episodes * len(starts)).reshape(len(starts), -1)
    sharing = np.sqrt(_repeat_correlation(sample))
    task_of = _task_of_episode(sample)
    draws = min(_DRAWS, max(_FEWEST_DRAWS, _WORK // sample.episodes))
    step = max(1, _BATCH // sample.episodes)
    errors = []
    for done in range(0, draws, step):
        size = min(step, draws - done)
        luck = rng.random((size, sample.episodes))
        if sharing > 0:
            task_luck = rng.random((size, sample.tasks)).take(task_of, axis=1)
            luck = np.where(rng.random(luck.shape) < sharing, task_luck, luck)
        gaps = np.einsum("ij,kj->ik", (luck < chance) - chance, effect)
        errors.append(np.abs(gaps).sum(axis=1) / len(sample))
    simulated = np.concatenate(errors)
    # Outcomes are discrete, so an observed ECE often equals the percentile. Rounding error
    # must not put it above.
    high = float(np.quantile(simulated, 0.95, method="higher"))
    seen = np.abs(np.add.reduceat(sample.passed, starts, dtype=np.intp) - expected).sum()
    return Floor(
        float(simulated.mean()), min(1.0, high * (1 + 1e-9)), _tail(simulated, seen / len(sample))
    )


def _tail(simulated: Floats, seen: float) -> float:
    """Return the share of draws at or above `seen`.

    Beyond the largest draw it falls off exponentially, since a correction for many groups needs
    smaller values than the draws can show.
    """
    reached = int((simulated >= seen - 1e-9).sum())
    beyond = max(0.0, seen - float(simulated.max())) / max(float(simulated.std()), 1e-6)
    return (reached + 1) / (len(simulated) + 1) * math.exp(-beyond)


def _task_of_episode(sample: Sample) -> Ints:
    task_of = np.empty(sample.episodes, dtype=np.intp)
    task_of[sample.episode] = sample.task
    return task_of


def _repeat_correlation(sample: Sample) -> float:
    """Return the correlation of errors within a task, from 0 to 1, or 1 if the data cannot tell."""
    if sample.tasks == sample.episodes:
        return 0.0
    if sample.tasks == 1 or sample.passed.all() or not sample.passed.any():
        return 1.0
    errors = np.bincount(sample.episode, sample.passed - sample.probability)
    task_of = _task_of_episode(sample)
    sizes = np.bincount(task_of)
    means = np.bincount(task_of, errors) / sizes
    # The intraclass correlation of a one-way analysis of variance.
    within = ((errors - means[task_of]) ** 2).sum() / (sample.episodes - sample.tasks)
    between = (sizes * (means - errors.mean()) ** 2).sum() / (sample.tasks - 1)
    size = (sample.episodes - (sizes**2).sum() / sample.episodes) / (sample.tasks - 1)
    spread = between + (size - 1) * within
    return float(np.clip((between - within) / spread, 0, 1)) if spread > 0 else 1.0
