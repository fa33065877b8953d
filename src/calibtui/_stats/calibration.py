"""Reliability bins and the expected calibration error (ECE)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibtui._stats.intervals import Interval, pass_rate_interval
from calibtui._stats.sample import Floats, Ints, Sample, dense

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
        p, passed = sample.probability[rows], sample.passed[rows]
        made.append(
            Bin(
                low=float(p[0]) if equal_mass else number / BINS,
                high=float(p[-1]) if equal_mass else (number + 1) / BINS,
                count=len(p),
                episodes=int(np.count_nonzero(np.bincount(sample.episode[rows]))),
                confidence=float(np.clip(p.mean(), p[0], p[-1])),
                accuracy=float(passed.mean()),
                interval=pass_rate_interval(sample, rows),
            )
        )
    return tuple(made)


def ece(bins: Sequence[Bin]) -> float | None:
    if not bins:
        return None
    gaps = sum(each.count * abs(each.confidence - each.accuracy) for each in bins)
    return gaps / sum(each.count for each in bins)
