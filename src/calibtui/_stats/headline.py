"""One group's own figure in a panel, with the interval that its summary gives."""

import math

from calibtui._stats import bootstrap
from calibtui._stats.influence import Finding, Pulled, distinct
from calibtui._stats.intervals import Interval
from calibtui._stats.precision import widened_for_people
from calibtui._stats.sample import Sample

_LIMITS = {"overconfidence": (-1.0, 1.0), "gamma": (-1.0, 1.0)}
_NO_EFFECT = {"overconfidence": 0.0, "auroc": 0.5, "gamma": 0.0}


def headline(name: str, figure: Pulled, sample: Sample, seed: int) -> Finding:
    """`figure` is `name` on the rows of `sample`. Its p is against no bias, or against chance."""
    rng = bootstrap.seeded(seed)
    interval = bootstrap.bootstrap_intervals(sample, rng, ranking=name in bootstrap.RANKING).get(
        name
    )
    if interval is None:
        return Finding(figure.value, tasks=sample.tasks, fewest=bootstrap.fewest_tasks(name))
    if figure.person is not None:
        limits = _LIMITS.get(name, (0.0, 1.0))
        interval = widened_for_people(interval, figure.value, figure.pull, figure.person, limits)
    p = None
    if name in _NO_EFFECT:
        p = _p_value(figure.value, interval, _NO_EFFECT[name], distinct(figure.task) - 1)
    return Finding(figure.value, interval, p)


def _p_value(value: float, interval: Interval, null: float, degrees: int) -> float:
    """Under 5% just when the interval leaves `null` out.

    Holm's correction needs smaller p-values than 1,000 draws can show, so the arm of the interval
    that faces `null` is read as Student's.
    """
    from scipy.special import stdtr, stdtrit

    if math.isclose(value, null, abs_tol=1e-9):
        return 1.0
    arm = value - interval[0] if value > null else interval[1] - value
    t = float(stdtrit(degrees, 0.975)) * abs(value - null) / max(arm, 1e-9)
    return 2 * float(stdtr(degrees, -t))
