"""One group's own figure, with its bootstrap interval and its test."""

from calibtui._stats import bootstrap
from calibtui._stats.discrimination import auroc, gamma
from calibtui._stats.influence import Finding, InfluenceEstimate, Units, distinct, mean
from calibtui._stats.intervals import Interval
from calibtui._stats.precision import widened_for_people
from calibtui._stats.sample import Bools, Floats
from calibtui._stats.verdicts import from_interval

NO_EFFECT = {"overconfidence": 0.0, "auroc": 0.5, "gamma": 0.0}
_LIMITS = {"overconfidence": (-1.0, 1.0), "gamma": (-1.0, 1.0)}


def figure_of(name: str, p: Floats, y: Bools, units: Units) -> InfluenceEstimate | None:
    """Estimate confidence, overconfidence, Brier, AUROC or gamma, or return None if undefined."""
    if name in bootstrap.RANKING:
        return (auroc if name == "auroc" else gamma)(p, y, units)
    return mean({"confidence": p, "overconfidence": p - y, "brier": (p - y) ** 2}[name], units)


def headline(name: str, figure: InfluenceEstimate, interval: Interval | None) -> Finding:
    """Test a figure against no bias, or chance. Pooled people widen its interval over tasks."""
    tasks = distinct(figure.task)
    if interval is None:
        return Finding(figure.value, tasks=tasks, fewest=bootstrap.fewest_tasks(name))
    if figure.person is not None:
        limits = _LIMITS.get(name, (0.0, 1.0))
        interval = widened_for_people(
            interval, figure.value, figure.influence, figure.person, limits
        )
    if name in NO_EFFECT:
        return from_interval(figure.value, interval, tasks, NO_EFFECT[name])
    return Finding(figure.value, interval)
