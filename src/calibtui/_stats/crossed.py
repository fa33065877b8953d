"""Participants crossed with items: arrays with a row for each participant, and NaN for a gap."""

import numpy as np

from calibtui._stats.intervals import Interval, student_t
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
