"""Thresholds on confidence: what each would keep, and what the best is worth on unseen tasks."""

import math
from dataclasses import dataclass, replace

import numpy as np

from calibtui._stats.influence import Finding, Units, mean
from calibtui._stats.intervals import FEWEST_TASKS
from calibtui._stats.sample import Bools, Floats, Ints

FOLDS = 10


@dataclass(frozen=True, eq=False)
class Sweep:
    """The coverage and value at each possible threshold, from the highest forecast down."""

    threshold: Floats
    coverage: Floats  # the share kept
    total: Floats  # the sum of their values, as a mean over all rows


@dataclass(frozen=True, eq=False)
class Rule:
    """A fitted threshold on confidence, with its cross-validated value."""

    threshold: float  # fitted to every task: keep at or above it. 0 keeps all, and inf none
    kept: Bools  # whether each row is kept, under a threshold fitted without its task
    worth: float  # of those decisions, for each episode
    always: float  # of keeping everything; keeping nothing is worth 0
    gain: Finding  # over the better of those two


def sweep(score: Floats, values: Floats) -> Sweep:
    """Try every distinct score as a threshold, keeping the rows at or above it."""
    levels, level = np.unique(score, return_inverse=True)
    coverage, total = (
        np.bincount(level, each)[::-1].cumsum() / len(score) for each in (None, values)
    )
    return Sweep(levels[::-1], coverage, total)


def area_under_risk(curve: Sweep) -> float:
    """Return the mean risk over every coverage, where tied forecasts are taken in random order."""
    coverage, total = np.append(0, curve.coverage), np.append(0, curve.total)
    width, rise = np.diff(coverage), np.diff(total)
    start = coverage[1:-1]
    slope = rise[1:] / width[1:]
    return float(rise.sum() + ((total[1:-1] - slope * start) * np.log1p(width[1:] / start)).sum())


def deal_folds(task: Ints, seed: int) -> Ints:
    """Assign each row to a fold at random.

    A task's rows stay together, and outcomes play no part.
    """
    tasks, number = np.unique(task, return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(tasks)) % FOLDS)[number]


def fit_rule(
    score: Floats,
    advantage: Floats,
    units: Units,
    *,
    swing: float,
    seed: int = 0,
    intervals: bool = True,
) -> Rule | None:
    """Fit and cross-validate the best threshold on `score`, or return None with too few tasks.

    `advantage` is what keeping a row gains over the alternative. Given a line for each of several
    alternatives, the strongest is picked as part of each fit.
    `swing` is how far an advantage would move if the outcome went the other way.
    """
    if units.tasks < FEWEST_TASKS:
        return None
    levels, level = np.unique(score, return_inverse=True)
    fold, share, lines = deal_folds(units.task, seed), units.share, np.atleast_2d(advantage)

    def fit(weight: Floats) -> tuple[Floats, int]:
        line = lines[int((lines @ weight).round(12).argmin())]
        return line, _best_cut(np.bincount(level, weight * line, len(levels)).astype(float))

    kept, advantage = np.zeros(len(score), dtype=np.bool_), np.zeros(len(score))
    for held_out in fold == np.arange(FOLDS)[:, None]:
        line, cut = fit(share * ~held_out)
        kept[held_out], advantage[held_out] = level[held_out] >= cut, line[held_out]
    line, cut = fit(share)
    gains = share * advantage
    threshold = 0.0 if cut == 0 else math.inf if cut == len(levels) else float(levels[cut])

    worth, always = float(gains[kept].sum()), float(gains.sum())
    # The folds share most of their training tasks, so their fitting error does not average out.
    # The gap between in-sample and held-out value estimates that error.
    optimism = abs(float(share @ (line * (level >= cut))) - worth)
    findings = []
    for rival in (0.0, 1.0):
        gain = mean((kept - rival) * advantage, units, swing)
        findings.append(
            replace(gain, unseen=math.hypot(gain.unseen, optimism / 2)).finding(intervals)
        )
    return Rule(threshold, kept, worth, always, _smaller(*findings))


def _best_cut(gains: Floats) -> int:
    """Return the lowest level to keep. Of cuts that do equally well, the one that keeps most."""
    totals = np.append(gains[::-1].cumsum()[::-1], 0.0)
    return int(np.argmax(totals >= totals.max() - 1e-12))


def _smaller(first: Finding, second: Finding) -> Finding:
    """Return the smaller of two gains, which is above zero only if both are."""
    low, high = sorted((first, second), key=lambda each: each.value or 0.0)
    if low.interval is None or high.interval is None or low.p is None or high.p is None:
        return Finding(low.value, tasks=(low if low.p is None else high).tasks)
    ends = min(low.interval[0], high.interval[0]), min(low.interval[1], high.interval[1])
    return Finding(low.value, ends, max(low.p, high.p) if (low.value or 0.0) > 0 else low.p)
