"""Compares adaptive runs by the level reached, since they hold everyone's accuracy near half."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from calibtui._core.episode import is_simulated
from calibtui._core.text import listed, one_line
from calibtui._engine.edge import estimate_edge
from calibtui._engine.tally import is_graded
from calibtui._store.observations import Observation

_FEWEST_TASKS = 10
_MOST_NAMED = 6
_HALF_STEP = 0.125  # of the grid on which the edge is estimated


class Reached(NamedTuple):
    """The level at which a solver passes half."""

    task_set: str
    solver: str
    condition: str
    tasks: int
    level: float
    interval: tuple[float, float]  # 95%, however the ungraded episodes are counted


def levels_reached(rows: Iterable[Observation]) -> list[Reached]:
    """By set, highest first. Give it adaptive rows; each task counts once, by its first row."""
    runs: dict[tuple[str, str, str], dict[str, Observation]] = defaultdict(dict)
    for row in rows:
        if row.outcome != "unattempted":
            runs[row.task_set, row.solver, row.condition].setdefault(row.task, row)
    found = [_reached(key, list(run.values())) for key, run in runs.items()]
    enough = [one for one in found if one.tasks >= _FEWEST_TASKS]
    return sorted(enough, key=lambda one: (one.task_set, -one.level, one.solver))


def levels_note(rows: Iterable[Observation]) -> str:
    """Empty if there are no rows."""
    rows = list(rows)
    said = ["Adaptive runs give each solver tasks of its own, so accuracy does not compare them."]
    found = levels_reached(rows)
    for task_set in dict.fromkeys(one.task_set for one in found):
        own = [one for one in found if one.task_set == task_set]
        names = [_name(one, own) for one in own]
        levels = [
            f"{name} {one.level:.1f} ({one.interval[0]:.1f}–{one.interval[1]:.1f})"
            for name, one in zip(names, own, strict=True)
        ]
        said.append(f"Level passed half the time on {task_set}: {listed(levels, _MOST_NAMED)}.")
        if len(own) > 1:
            ahead = own[0].interval[0] > own[1].interval[1]
            said.append(f"{names[0]} is {'' if ahead else 'not '}clearly ahead of {names[1]}.")
    if not found:
        said.append(f"The level reached does, from {_FEWEST_TASKS} graded tasks.")
    return one_line(" ".join(said), 4000) if rows else ""


def _reached(key: tuple[str, str, str], rows: list[Observation]) -> Reached:
    from calibtui._tasks.generators.sets import LEVELS

    def level(row: Observation) -> int:
        return int(row.tier.removeprefix("level "))

    graded = [(level(row), row.outcome == "pass") for row in rows if is_graded(row)]
    ungraded = [level(row) for row in rows if not is_graded(row)]
    edge = estimate_edge(graded, LEVELS)
    low, high = (
        estimate_edge(graded + [(at, passed) for at in ungraded], LEVELS) if ungraded else edge
        for passed in (False, True)
    )
    least, most = low.quantile(0.025) - _HALF_STEP, high.quantile(0.975) + _HALF_STEP
    interval = max(1, min(edge.level, least)), min(LEVELS, max(edge.level, most))
    return Reached(*key, len(graded), edge.level, interval)


def _name(one: Reached, among: list[Reached]) -> str:
    twice = sum(other.solver == one.solver for other in among) > 1
    return one.solver + f" ({one.condition})" * twice + " [simulated]" * is_simulated(one.solver)
