"""Measures of calibration.

First the reliability bins, the expected calibration error (ECE) and its noise floor; then the
measures that need no bins: the isotonic fit, CORP, smooth ECE and the log score.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from calibtui._stats.intervals import Interval, pass_rate_interval
from calibtui._stats.sample import Floats, Ints, Sample, dense, ratio

BINS = 10
_SLACK = 1e-9  # 1 - 0.9 is a hair under 0.1, and still opens that bin


@dataclass(frozen=True)
class Bin:
    low: float
    high: float
    count: int  # forecasts
    episodes: int  # with a forecast here; one episode can reach several bins
    confidence: float
    accuracy: float
    interval: Interval  # of the accuracy


def bin_index(p: float) -> int:
    if not 0 <= p <= 1:
        raise ValueError(f"a probability must lie in 0..1, not {p}")
    return int(tenths(np.array([p]))[0])


def tenths(probability: Floats) -> Ints:
    """Return each probability's equal-width bin.

    A bin is closed on the left, and the last on both sides.
    """
    return np.minimum((probability * BINS + _SLACK).astype(np.intp), BINS - 1)


def assign_bins(sample: Sample, *, equal_mass: bool = False) -> Ints:
    """Return each row's bin. Rows are sorted by probability, so a bin is a run of rows."""
    position = sample.probability
    if equal_mass:
        # Tied forecasts go together, to the bin that holds the middle of their mass.
        level = dense(sample.probability)
        mass = np.bincount(level)
        position = ((mass.cumsum() - mass / 2) / mass.sum())[level]
    return tenths(position)


def make_bins(sample: Sample, *, equal_mass: bool = False) -> tuple[Bin, ...]:
    """Return the bins that are not empty. An equal-mass bin's edges are its extreme forecasts."""
    index = assign_bins(sample, equal_mass=equal_mass)
    made = []
    for number in np.unique(index).tolist():
        rows = slice(*np.searchsorted(index, [number, number + 1]))
        made.append(
            _bin(sample, rows, None if equal_mass else (number / BINS, (number + 1) / BINS))
        )
    return tuple(made)


def histogram(sample: Sample) -> tuple[int, ...]:
    """Count the forecasts nearest to each of 0%, 5% and so on up to 100%."""
    nearest = (sample.probability * 20 + 0.5 + _SLACK).astype(np.intp)
    return tuple(np.bincount(nearest, minlength=21).tolist())


def bins_to_draw(sample: Sample) -> tuple[Bin, ...]:
    """Join neighbouring bars of the histogram, from the top, until each bin is worth a mark.

    Outcomes play no part in it. A bin's edges are its extreme forecasts.
    """
    least = max(4.0, sample.episodes**0.6) * len(sample) / sample.episodes
    edges, start = [len(sample)], len(sample)
    for count in reversed(histogram(sample)):
        start -= count
        if min(edges[-1] - start, start) >= least:
            edges.append(start)
    return tuple(_bin(sample, slice(*ends)) for ends in pairwise([0, *reversed(edges)]))


def _bin(sample: Sample, rows: slice, edges: Interval | None = None) -> Bin:
    p, passed = sample.probability[rows], sample.passed[rows]
    low, high = edges or (float(p[0]), float(p[-1]))
    return Bin(
        low=low,
        high=high,
        count=len(p),
        episodes=int(np.count_nonzero(np.bincount(sample.episode[rows]))),
        confidence=float(np.clip(p.mean(), p[0], p[-1])),
        accuracy=float(passed.mean()),
        interval=pass_rate_interval(sample, rows),
    )


def ece(bins: Sequence[Bin]) -> float | None:
    if not bins:
        return None
    gaps = sum(each.count * abs(each.confidence - each.accuracy) for each in bins)
    return gaps / sum(each.count for each in bins)


_FLOOR_DRAWS = 1000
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
    draws = min(_FLOOR_DRAWS, max(_FEWEST_DRAWS, _WORK // sample.episodes))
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


LOG_CLIP = 0.01
_GRID = 1000
_ISOTONIC_DRAWS = 200


@dataclass(frozen=True)
class Block:
    """A run of forecasts over which the isotonic fit is level."""

    start: int  # rows of the sample
    stop: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class BrierDecomposition:
    """The CORP decomposition: brier = miscalibration − discrimination + uncertainty."""

    brier: float
    miscalibration: float
    discrimination: float
    uncertainty: float


def isotonic_blocks(sample: Sample) -> list[Block]:
    starts = _starts_of_ties(sample)
    _, edges = _isotonic_fit(sample, starts, np.ones(len(sample)))
    rows = np.append(starts, len(sample))[edges].tolist()
    blocks = []
    for start, stop in pairwise(rows):
        p = sample.probability[start:stop]
        confidence = float(np.clip(p.mean(), p[0], p[-1]))
        accuracy = float(sample.passed[start:stop].mean())
        blocks.append(Block(start, stop, confidence, accuracy))
    return blocks


def block_intervals(
    sample: Sample, blocks: list[Block], rng: np.random.Generator
) -> list[Interval]:
    """Return pointwise 95% intervals for the isotonic fit, at each block's mean forecast.

    The data chose the blocks, so Wilson's interval alone is too narrow. It is widened to cover
    the fits to resampled tasks.
    """
    starts = _starts_of_ties(sample)
    at = [block.confidence for block in blocks]
    fits = []
    for _ in range(_ISOTONIC_DRAWS):
        times = np.bincount(rng.integers(sample.tasks, size=sample.tasks), minlength=sample.tasks)
        weight = times[sample.task].astype(np.float64)
        drawn = starts[np.add.reduceat(weight, starts) > 0]
        fits.append(
            np.interp(at, sample.probability[drawn], _isotonic_fit(sample, drawn, weight)[0])
        )
    lows, highs = np.quantile(fits, [0.025, 0.975], axis=0).clip(0, 1).tolist()
    found = []
    for block, low, high in zip(blocks, lows, highs, strict=True):
        own = pass_rate_interval(sample, slice(block.start, block.stop))
        found.append((min(low, own[0]), max(high, own[1])))
    return found


def corp(sample: Sample) -> BrierDecomposition:
    """Decompose the Brier score by the isotonic fit (Dimitriadis, Gneiting and Jordan, 2021)."""
    starts = _starts_of_ties(sample)
    fitted = np.repeat(
        _isotonic_fit(sample, starts, np.ones(len(sample)))[0], np.diff(starts, append=len(sample))
    )
    brier, best, constant = (
        float(np.mean((forecast - sample.passed.astype(np.float64)) ** 2))
        for forecast in (sample.probability, fitted, sample.passed.mean())
    )
    return BrierDecomposition(brier, max(0.0, brier - best), max(0.0, constant - best), constant)


def smooth_ece(sample: Sample) -> float:
    """Return smooth ECE (Błasiok and Nakkiran, 2023).

    Errors are smoothed by a Gaussian as wide as the result itself.
    """
    error = (sample.probability - sample.passed) / len(sample)
    position = sample.probability * _GRID
    below = position.astype(np.intp)
    part = position - below
    line = np.bincount(below, error * (1 - part), 2 * _GRID)
    line += np.bincount(below + 1, error * part, 2 * _GRID)
    # With its mirror image the line is a circle, on which smoothing reflects at 0 and at 1.
    waves = np.fft.rfft(line).real
    frequency = np.pi * np.arange(len(waves))

    def at(width: float) -> float:
        return float(np.abs(np.fft.irfft(waves * np.exp(-((frequency * width) ** 2) / 2))).sum())

    narrow, wide = 2 / _GRID, 1.0
    for _ in range(20):
        width = (narrow + wide) / 2
        narrow, wide = (width, wide) if at(width) > width else (narrow, width)
    return min(1.0, at(wide))


def log_score(sample: Sample, clip: float = 0.0) -> float:
    """Return the mean of −ln(the chance given to what happened). Infinite if that was ever 0."""
    given = np.where(sample.passed, sample.probability, 1 - sample.probability)
    with np.errstate(divide="ignore"):
        return float(-np.log(given.clip(clip, 1 - clip)).mean()) + 0.0


def _starts_of_ties(sample: Sample) -> Ints:
    return np.flatnonzero(np.diff(sample.probability, prepend=-1))


def _isotonic_fit(sample: Sample, starts: Ints, weight: Floats) -> tuple[Floats, Ints]:
    """Return the isotonic fit at each of `starts`, and the edges of its blocks among them."""
    from scipy.optimize import isotonic_regression

    mass = np.add.reduceat(weight, starts)
    rates = np.add.reduceat(weight * sample.passed, starts) / mass
    fitted = isotonic_regression(rates, weights=mass).x.clip(0, 1)
    return fitted, np.flatnonzero(np.diff(fitted, prepend=-1, append=2) > 1e-12)
