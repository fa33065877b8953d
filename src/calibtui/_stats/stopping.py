"""A rule that stops an attempt early, and promises to spare nearly all that would have passed."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibtui._stats.decisions import FOLDS, deal_folds
from calibtui._stats.sample import Bools, Floats, Ints

PROMISE = 0.05  # unless the user says otherwise
DOUBT = 0.05  # the chance that the tasks were so unlucky a sample that the promise is broken


@dataclass(frozen=True, eq=False)
class Runs:
    """Attempts, with their forecasts. A rule stops one at its first forecast below a threshold."""

    # For each forecast, in order of run and step:
    run: Ints
    step: Ints
    probability: Floats  # infinite where there is none
    # For each run:
    outcome: Floats  # 1, 0, or NaN if ungraded
    task: Ints
    steps: Ints

    @cached_property
    def lowest(self) -> Floats:
        lowest = np.full(len(self.task), np.inf)
        np.minimum.at(lowest, self.run, self.probability)
        return lowest

    def steps_saved(self, threshold: Floats | float) -> Ints:
        """Count the steps that each run would not have taken, under one threshold or its own."""
        fires = self.probability < np.broadcast_to(threshold, len(self.task))[self.run]
        stop = self.steps.copy()
        np.minimum.at(stop, self.run[fires], self.step[fires])
        return self.steps - stop

    def threshold(self, promise: float, among: Bools | bool = True) -> float | None:
        """Return the highest threshold that keeps the promise, or None with too few passes.

        It keeps it too if the ungraded runs would all have passed.
        """
        found = [
            _tolerance_limit(self.lowest[passes], self.task[passes], promise)
            for passes in (among & (self.outcome == 1), among & (self.outcome != 0))
        ]
        return None if found[0] is None else min(found[0], found[1] or 0.0, 1.0)

    def held_out(self, promise: float, seed: int) -> Floats:
        """Return, for each run, the threshold that was fitted without its task."""
        fold = deal_folds(self.task, seed)
        return np.array([self.threshold(promise, fold != n) or 0.0 for n in range(FOLDS)])[fold]

    @property
    def tasks_with_a_pass(self) -> int:
        return _independent(self.task[self.outcome == 1])


def tasks_needed(promise: float) -> int:
    """Count the tasks with a pass that it takes to fit a rule, with a tenth of them held out."""
    return math.ceil(math.ceil(math.log(DOUBT) / math.log1p(-promise)) * FOLDS / (FOLDS - 1))


def _tolerance_limit(lowest: Floats, task: Ints, promise: float) -> float | None:
    """Return the order statistic that is, all but surely, under the promised quantile (Wilks)."""
    from scipy.special import bdtr

    n = _independent(task)
    allowed = int((bdtr(np.arange(n), n, promise) <= DOUBT).sum()) - 1
    return None if allowed < 0 else float(np.sort(lowest)[allowed * len(lowest) // n])


def _independent(task: Ints) -> int:
    """Count how many runs these are worth if a task's repeats always agree (Kish)."""
    return len(task) and int(len(task) ** 2 // (np.bincount(task) ** 2).sum())
