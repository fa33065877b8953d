"""Estimates ability, the level at which a solver passes half, by which adaptive runs are compared.

The chance of passing is taken to fall along a logistic curve, and Bayes' rule is applied on a grid
of abilities and steepnesses. Each result moves the estimate less than the last, unlike a staircase,
whose ups and downs would tell a person how they had done and what to expect next.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from calibtui._core.episode import is_simulated
from calibtui._core.text import listed, one_line
from calibtui._forecasts.tally import is_graded
from calibtui._store.observations import Observation

if TYPE_CHECKING:
    from calibtui._forecasts.frame import Frame

_STEEPNESSES = (0.3, 0.6, 1.2, 2.4)  # log-odds lost with each level
_FLUKES = 0.02  # slips and lucky guesses, so that no one result counts for too much
_BEYOND = 5  # how many levels past either end an ability may lie
# A first task that is too easy costs little, so the prior leans low, with a long tail.
_USUAL_ABILITY, _USUAL_SPREAD = 4.0, 5.0
_ENOUGH_TO_BE_PINNED = 8


@dataclass(frozen=True)
class AbilityEstimate:
    results: int
    chances: Sequence[float]  # of passing at each level, from the first
    places: Sequence[tuple[float, float]]  # each ability, with its cumulative probability

    @property
    def level(self) -> float:
        """The level that is passed half of the time, interpolated between whole levels."""
        for level, (here, above) in enumerate(zip(self.chances, self.chances[1:], strict=False), 1):
            if above < 0.5:
                return level + max(here - 0.5, 0) / (here - above)
        return len(self.chances)

    @property
    def pinned(self) -> bool:
        """Whether even the easiest or the hardest level leaves the solver far from half."""
        beyond = self.chances[0] < 0.4 or self.chances[-1] > 0.6
        return beyond and self.results >= _ENOUGH_TO_BE_PINNED

    def quantile(self, share: float) -> float:
        place = next((at for at, so_far in self.places if so_far >= share), len(self.chances))
        return min(max(place, 1), len(self.chances))


def estimate_ability(results: Sequence[tuple[int, bool]], levels: int) -> AbilityEstimate:
    """Estimate ability from each attempt's level and whether it passed."""
    counts, curves = Counter(results), _curves(levels)
    logs = [
        -math.log1p(((ability - _USUAL_ABILITY) / _USUAL_SPREAD) ** 2)
        + sum(
            count * math.log(curve[level - 1] if passed else 1 - curve[level - 1])
            for (level, passed), count in counts.items()
        )
        for ability, curve in curves
    ]
    best = max(logs)
    weights = [math.exp(log - best) for log in logs]
    total = sum(weights)
    weights = [weight / total for weight in weights]
    chances = [
        sum(weight * curve[index] for weight, (_, curve) in zip(weights, curves, strict=True))
        for index in range(levels)
    ]
    places = list(zip((ability for ability, _ in curves), accumulate(weights), strict=True))
    return AbilityEstimate(len(results), chances, places)


@cache
def _curves(levels: int) -> list[tuple[float, list[float]]]:
    """Return each ability on the grid, in rising order, with a chance of passing each level."""

    def chance(log_odds: float) -> float:
        return _FLUKES + (1 - 2 * _FLUKES) / (1 + math.exp(-log_odds))

    abilities = [quarter / 4 for quarter in range(4 * (1 - _BEYOND), 4 * (levels + _BEYOND) + 1)]
    return [
        (ability, [chance(steepness * (ability - level)) for level in range(1, levels + 1)])
        for ability in abilities
        for steepness in _STEEPNESSES
    ]


_FEWEST_TASKS = 10
_MOST_NAMED = 6
_HALF_STEP = 0.125  # of the grid on which the ability is estimated


class Reached(NamedTuple):
    """The level at which a solver passes half."""

    task_set: str
    solver: str
    condition: str
    tasks: int
    level: float
    interval: tuple[float, float]  # 95%, however the ungraded episodes are counted


def levels_reached(frame: Frame) -> list[Reached]:
    """Estimate each adaptive run's level, by set and highest first. A task counts once."""
    rows = frame.take(frame.where(lambda row: row.adaptive and row.outcome != "unattempted"))
    found = []
    for run in rows.in_order().partition(["task_set", "solver", "condition"]):
        first: dict[str, Observation] = {}
        for row in run.frame.observations():
            first.setdefault(row.task, row)
        found.append(_reached(list(first.values())))
    enough = [one for one in found if one.tasks >= _FEWEST_TASKS]
    return sorted(enough, key=lambda one: (one.task_set, -one.level, one.solver))


def levels_note(frame: Frame) -> str:
    """Describe how the solvers of a frame's adaptive runs compare. Empty if it has none."""
    if not frame.where(lambda row: row.adaptive).any():
        return ""
    said = ["Adaptive runs give each solver tasks of its own, so accuracy does not compare them."]
    found = levels_reached(frame)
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
    return one_line(" ".join(said), 4000)


def _reached(rows: list[Observation]) -> Reached:
    from calibtui._tasks.generators.sets import LEVELS

    def level(row: Observation) -> int:
        return int(row.tier.removeprefix("level "))

    graded = [(level(row), row.outcome == "pass") for row in rows if is_graded(row)]
    ungraded = [level(row) for row in rows if not is_graded(row)]
    ability = estimate_ability(graded, LEVELS)
    low, high = (
        estimate_ability(graded + [(at, passed) for at in ungraded], LEVELS)
        if ungraded
        else ability
        for passed in (False, True)
    )
    least, most = low.quantile(0.025) - _HALF_STEP, high.quantile(0.975) + _HALF_STEP
    interval = max(1, min(ability.level, least)), min(LEVELS, max(ability.level, most))
    run = rows[0]
    return Reached(run.task_set, run.solver, run.condition, len(graded), ability.level, interval)


def _name(one: Reached, among: list[Reached]) -> str:
    twice = sum(other.solver == one.solver for other in among) > 1
    return one.solver + f" ({one.condition})" * twice + " [simulated]" * is_simulated(one.solver)
