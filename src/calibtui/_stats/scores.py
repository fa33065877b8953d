"""Measures of calibration that need no bins: the isotonic fit, CORP, smooth ECE and log score."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from calibtui._stats.intervals import Interval, pass_rate_interval
from calibtui._stats.sample import Floats, Ints, Sample

LOG_CLIP = 0.01
_GRID = 1000
_DRAWS = 200


@dataclass(frozen=True)
class Block:
    """A run of forecasts over which the isotonic fit is level."""

    start: int  # rows of the sample
    stop: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Split:
    """The CORP decomposition: brier = miscalibration − discrimination + uncertainty."""

    brier: float
    miscalibration: float
    discrimination: float
    uncertainty: float


def isotonic_blocks(sample: Sample) -> list[Block]:
    starts = _starts_of_ties(sample)
    _, edges = _fit(sample, starts, np.ones(len(sample)))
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
    for _ in range(_DRAWS):
        times = np.bincount(rng.integers(sample.tasks, size=sample.tasks), minlength=sample.tasks)
        weight = times[sample.task].astype(np.float64)
        drawn = starts[np.add.reduceat(weight, starts) > 0]
        fits.append(np.interp(at, sample.probability[drawn], _fit(sample, drawn, weight)[0]))
    lows, highs = np.quantile(fits, [0.025, 0.975], axis=0).clip(0, 1).tolist()
    found = []
    for block, low, high in zip(blocks, lows, highs, strict=True):
        own = pass_rate_interval(sample, slice(block.start, block.stop))
        found.append((min(low, own[0]), max(high, own[1])))
    return found


def corp(sample: Sample) -> Split:
    """Decompose the Brier score by the isotonic fit (Dimitriadis, Gneiting and Jordan, 2021)."""
    starts = _starts_of_ties(sample)
    fitted = np.repeat(
        _fit(sample, starts, np.ones(len(sample)))[0], np.diff(starts, append=len(sample))
    )
    brier, best, constant = (
        float(np.mean((forecast - sample.passed.astype(np.float64)) ** 2))
        for forecast in (sample.probability, fitted, sample.passed.mean())
    )
    return Split(brier, max(0.0, brier - best), max(0.0, constant - best), constant)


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


def _fit(sample: Sample, starts: Ints, weight: Floats) -> tuple[Floats, Ints]:
    """Return the isotonic fit at each of `starts`, and the edges of its blocks among them."""
    from scipy.optimize import isotonic_regression

    mass = np.add.reduceat(weight, starts)
    rates = np.add.reduceat(weight * sample.passed, starts) / mass
    fitted = isotonic_regression(rates, weights=mass).x.clip(0, 1)
    return fitted, np.flatnonzero(np.diff(fitted, prepend=-1, append=2) > 1e-12)
