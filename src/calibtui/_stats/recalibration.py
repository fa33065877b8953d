"""Maps a stated confidence to the pass rate that has followed it."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from calibtui._stats.decisions import FOLDS, deal_folds
from calibtui._stats.influence import Finding, Units, distinct, mean
from calibtui._stats.intervals import FEWEST_TASKS, Interval, pass_rate_interval
from calibtui._stats.sample import Bools, Floats, Labels, make_sample

NEAR = 0.05  # either side of a stated confidence, ends included
FEWEST_NEAR = 5  # tasks


@dataclass(frozen=True, eq=False)
class Recalibration:
    stated: Floats  # the corners of the map, which is straight between them and level outside
    meant: Floats
    brier: float
    # On tasks held out from the fit; None with too few:
    held_out: float | None = None
    base_rate: float | None = None  # the Brier score of always saying the others' pass rate
    gain: Finding = field(default_factory=Finding)  # brier − held_out


def meaning(
    probability: ArrayLike, passed: ArrayLike, episodes: Labels, tasks: Labels, stated: float
) -> tuple[float, Interval] | None:
    """Return the pass rate after forecasts within five points of `stated`, with its 95% interval.

    None where they come from fewer than five tasks. Labels are as for `summarize`. Give one
    participant's forecasts at one phase, without the episode that is being explained.
    """
    sample = make_sample(probability, passed, episodes, tasks)
    near = near_to(sample.probability, stated)
    if distinct(sample.task[near]) < FEWEST_NEAR:
        return None
    return float(sample.passed[near].mean()), pass_rate_interval(sample, near)


def near_to(probability: Floats, stated: float) -> Bools:
    return np.abs(probability - stated) <= NEAR + 1e-9


def recalibrate(
    probability: Floats, passed: Bools, units: Units, *, seed: int = 0, intervals: bool = True
) -> Recalibration:
    """Fit an isotonic map from forecast to pass rate, and cross-validate its Brier score."""
    levels, level = np.unique(probability, return_inverse=True)
    share, fold = units.share, deal_folds(units.task, seed)
    mass, passes = (
        np.bincount(fold * len(levels) + level, each, FOLDS * len(levels)).reshape(FOLDS, -1)
        for each in (share, share * passed)
    )
    stated, meant = _corners(levels, passes.sum(axis=0), mass.sum(axis=0))
    raw = (probability - passed) ** 2
    found = Recalibration(stated, meant, float(share @ raw))
    if units.tasks < FEWEST_TASKS:
        return found
    mapped, rates = np.empty(mass.shape), np.empty(FOLDS)
    for held in range(FOLDS):
        won, total = (np.delete(each, held, axis=0).sum(axis=0) for each in (passes, mass))
        mapped[held] = np.interp(levels, *_corners(levels, won, total))
        rates[held] = won.sum() / total.sum()
    moved = mapped[fold, level]
    error = (moved - passed) ** 2
    swing = 2 * float(np.sqrt(share @ (moved - probability) ** 2))
    gain = mean(raw - error, units, swing)
    # As in `fit_rule`, the in-sample optimism estimates the fitting error that the folds share.
    fitted = float(share @ (np.interp(probability, stated, meant) - passed) ** 2)
    optimism = float(share @ error) - fitted
    return replace(
        found,
        held_out=float(share @ error),
        base_rate=float(share @ (rates[fold] - passed) ** 2),
        gain=replace(gain, unseen=float(np.hypot(gain.unseen, optimism / 2))).finding(intervals),
    )


def _corners(levels: Floats, passes: Floats, mass: Floats) -> tuple[Floats, Floats]:
    from scipy.optimize import isotonic_regression

    seen = mass > 0
    fit = isotonic_regression(passes[seen] / mass[seen], weights=mass[seen])
    ends = np.unique(np.concatenate([fit.blocks[:-1], fit.blocks[1:] - 1]))
    return levels[seen][ends], np.clip(fit.x[ends], 0, 1)
