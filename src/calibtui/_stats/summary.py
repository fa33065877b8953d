"""Every headline figure for one group of forecasts."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from calibtui._stats.bootstrap import bootstrap_intervals, seeded
from calibtui._stats.calibration import Bin, assign_bins, ece, make_bins
from calibtui._stats.discrimination import PairCounter
from calibtui._stats.intervals import Interval, rate_interval
from calibtui._stats.noise_floor import noise_floor
from calibtui._stats.sample import Labels, defined, make_sample


@dataclass(frozen=True)
class Summary:
    """A figure is None where it is undefined. The defaults describe no data."""

    n: int = 0  # episodes
    forecasts: int = 0
    tasks: int = 0
    passes: int = 0  # episodes
    accuracy: float | None = None
    confidence: float | None = None
    overconfidence: float | None = None
    brier: float | None = None
    ece: float | None = None
    auroc: float | None = None
    gamma: float | None = None
    ece_floor: float | None = None  # the mean ECE of perfect calibration on these forecasts
    ece_floor_high: float | None = None  # and its 95th percentile
    # 95%, by figure name. ECE has none: noise only adds to it, so a bootstrap interval would
    # exclude zero even for perfect calibration.
    intervals: dict[str, Interval] = field(default_factory=dict)
    bins: tuple[Bin, ...] = ()


def summarize(
    probability: ArrayLike,
    passed: ArrayLike,
    *,
    episodes: Labels = None,
    tasks: Labels = None,
    intervals: bool = True,
    seed: int = 0,
    equal_mass: bool = False,
) -> Summary:
    """Summarize forecasts (0..1) against outcomes. The order of the rows does not matter.

    Rows with one label in `episodes` together weigh as one episode; without it, each row is an
    episode. Episodes with one label in `tasks` are not taken to be independent; without it, each
    episode is a task. `intervals=False` leaves `Summary.intervals` empty and changes nothing else.
    """
    sample = make_sample(probability, passed, episodes, tasks)
    if not len(sample):
        return Summary()
    (floor_rng,) = np.random.default_rng(seed).spawn(1)
    p, y = sample.probability, sample.passed
    passes = int(np.count_nonzero(np.bincount(sample.episode[y])))
    accuracy = passes / sample.episodes
    confidence = float(np.clip(sample.mean(p), p[0], p[-1]))
    pairs = PairCounter(sample).count(sample.weight[None, :])
    bins = make_bins(sample, equal_mass=equal_mass)
    floor, floor_high = noise_floor(sample, assign_bins(sample, equal_mass=equal_mass), floor_rng)
    found = {}
    if intervals:
        found["accuracy"] = rate_interval(y, sample.weight, sample.episode, sample.task)
        found |= bootstrap_intervals(sample, seeded(seed))
    return Summary(
        n=sample.episodes,
        forecasts=len(sample),
        tasks=sample.tasks,
        passes=passes,
        accuracy=accuracy,
        confidence=confidence,
        overconfidence=confidence - accuracy,
        brier=sample.mean((p - y) ** 2),
        ece=ece(bins),
        auroc=defined(pairs.auroc()[0]),
        gamma=defined(pairs.gamma()[0]),
        ece_floor=floor,
        ece_floor_high=floor_high,
        intervals=found,
        bins=bins,
    )
