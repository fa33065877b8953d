"""Stated against true chance, where the true one is known only through a few rollouts."""

from dataclasses import dataclass

import numpy as np

from calibtui._stats.influence import InfluenceEstimate, Units, from_influence, mean
from calibtui._stats.sample import Floats, Ints


@dataclass(frozen=True, eq=False)
class Chances:
    """Pass rates, each of at least two rollouts."""

    passes: Ints
    rollouts: Ints

    @property
    def rate(self) -> Floats:
        return np.asarray(self.passes / self.rollouts, dtype=np.float64)

    @property
    def noise(self) -> Floats:
        """An unbiased estimate of each rate's variance."""
        return self.rate * (1 - self.rate) / (self.rollouts - 1)

    def __getitem__(self, rows: Ints) -> "Chances":
        return Chances(self.passes[rows], self.rollouts[rows])


def bias(stated: Floats, chances: Chances, units: Units) -> InfluenceEstimate:
    return mean(stated - chances.rate, units, swing=0.25)


def squared_error(stated: Floats, chances: Chances, units: Units) -> InfluenceEstimate:
    """Estimate the mean squared distance from the true chance. It can come out below zero."""
    errors = (stated - chances.rate) ** 2 - chances.noise
    return mean(errors, units, swing=float(np.abs(errors).max()) / 2)


def real_change(before: Chances, after: Chances, units: Units) -> InfluenceEstimate:
    """Estimate the variance of the changes in true chance."""
    return mean(_spread(before, after), units)


def tracking(moved: Floats, before: Chances, after: Chances, units: Units) -> InfluenceEstimate:
    """Estimate the slope of changes in confidence on changes in true chance.

    Noise in the rollouts would flatten it, so that is taken out of their variance. `real_change`
    must be clearly above zero. Both are centred, so that a steady drift does not count.
    """
    change, spread = after.rate - before.rate, _spread(before, after)
    together = (moved - moved.mean()) * (change - change.mean())
    slope = float(together.sum() / spread.sum())
    influence = (together - slope * spread) / spread.sum()
    return from_influence(slope, influence, units, unseen=0.5 / units.tasks)


def _spread(before: Chances, after: Chances) -> Floats:
    change = after.rate - before.rate
    spread: Floats = (change - change.mean()) ** 2 - before.noise - after.noise
    return spread
