"""AUROC with each row's pull on it, so that any mean or difference of AUROCs has an interval."""

import numpy as np

from calibtui._stats.sample import Floats, Ints


def auroc_and_pulls(level: Ints, passed: Floats, fewest: int = 1) -> tuple[float, Floats]:
    """`passed` may hold shares. The pulls' sum of squares is DeLong's variance, in large samples.

    NaN with under `fewest` passes or failures.
    """
    failed = 1 - passed
    passes, failures = np.bincount(level, passed), np.bincount(level, failed)
    all_passes, all_failures = passes.sum(), failures.sum()
    if min(all_passes, all_failures) < fewest:
        return np.nan, np.zeros(len(level))
    beats = (failures.cumsum() - failures / 2) / all_failures
    beaten = 1 - (passes.cumsum() - passes / 2) / all_passes
    auroc = float(passes @ beats / all_passes)
    pulls = passed * (beats[level] - auroc) / all_passes
    return auroc, pulls + failed * (beaten[level] - auroc) / all_failures
