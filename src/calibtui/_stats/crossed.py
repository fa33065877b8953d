"""Participants crossed with items: arrays with a row for each participant, and NaN for a gap."""

import math

import numpy as np

from calibtui._stats.influence import Finding
from calibtui._stats.intervals import Interval, Z, student_t
from calibtui._stats.sample import Bools, Floats, ratio


def known_mean(values: Floats, axis: int | None = None) -> Floats:
    """Return the mean of the values that are not NaN: `nanmean` without its empty-slice warning."""
    return ratio(np.asarray(np.nansum(values, axis)), np.sum(~np.isnan(values), axis))


def midranks(values: Floats) -> Floats:
    """Return each value's rank from 0 to 1, ignoring NaN. Ties share their mean rank."""
    known = np.sort(values[~np.isnan(values)])
    places = known.searchsorted(values, "left") + known.searchsorted(values, "right")
    return np.where(np.isnan(values), np.nan, places / (2 * max(len(known), 1)))


def centred(values: Floats) -> Floats:
    """Subtract each participant's mean level, allowing for some having met easier items."""
    known = ~np.isnan(values)
    share = known / np.maximum(known.sum(0), 1)
    within_item = np.nansum(values - known_mean(values, 0), 1)
    levels = np.linalg.lstsq(np.diag(known.sum(1)) - share @ known.T, within_item, 1e-9)[0]
    rest: Floats = values - levels[:, None]
    return rest - known_mean(rest)


def consensus(confidence: Floats) -> Floats:
    """Return, for each participant and item, the mean rank that the others gave to the item."""
    ranks = centred(np.array([midranks(row) for row in confidence]))
    known = ~np.isnan(ranks)
    # Rounded, so that the subtraction does not break ties by the participant's own answer.
    return ratio(np.nansum(ranks, 0) - np.nan_to_num(ranks), known.sum(0) - known * 1.0).round(10)


def correlation(first: Floats, second: Floats) -> float:
    """Return Pearson's correlation, or NaN where either variable is constant."""
    if len(first) < 3:
        return np.nan
    first, second = first - first.mean(), second - second.mean()
    spreads = float(first @ first), float(second @ second)
    return float(first @ second / np.sqrt(np.prod(spreads))) if min(spreads) > 1e-12 else np.nan


def split(confidence: Floats, threshold: float | None) -> tuple[Bools, float]:
    """Return which forecasts count as confident, and the lowest value that does.

    With no threshold the cut is at the median. Those at the median all go to whichever side
    leaves the halves more even, since a model that mostly says 100 has nothing above it.
    """
    confidence = confidence.round(9)
    if threshold is None:
        levels, counts = np.unique(confidence, return_counts=True)
        below = counts.cumsum() - counts
        threshold = float(levels[np.abs(2 * below - len(confidence)).argmin()])
    return confidence >= round(threshold, 9), threshold


def correlation_interval(
    first: Floats, second: Floats, rng: np.random.Generator
) -> Interval | None:
    """Return a 95% interval from the bootstrap spread of Fisher's z, or None under 20 pairs."""
    found, n = correlation(first, second), len(first)
    if n < 20 or np.isnan(found):
        return None
    draws = (rng.integers(n, size=n) for _ in range(400))
    again = np.array([found, *(correlation(first[each], second[each]) for each in draws)])
    z = np.arctanh(again.clip(-0.999999, 0.999999))
    half = student_t(n - 3) * np.nanstd(z)
    return float(np.tanh(z[0] - half)), float(np.tanh(z[0] + half))


FEWEST_POINTS = 6


def spearman(x: Floats, y: Floats, *, intervals: bool = True) -> Finding:
    """Return Spearman's ρ, with Bonett and Wright's interval and the p-value that matches it."""
    if len(x) < 3:
        return Finding()
    a, b = midranks(x.round(12)), midranks(y.round(12))
    if not (np.ptp(a) and np.ptp(b)):
        return Finding()
    rho = float(np.corrcoef(a, b)[0, 1])
    if not intervals or len(x) < FEWEST_POINTS:
        return Finding(rho)
    # A perfect order among a few points is no proof of one: allow for half a swap of neighbours.
    most = 1 - 6 / (len(x) ** 3 - len(x))
    z = math.atanh(max(-most, min(most, rho)))
    error = math.sqrt((1 + rho**2 / 2) / (len(x) - 3))
    interval = min(rho, math.tanh(z - Z * error)), max(rho, math.tanh(z + Z * error))
    return Finding(rho, interval, math.erfc(abs(z) / error / math.sqrt(2)))
