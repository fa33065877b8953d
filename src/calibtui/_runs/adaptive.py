"""Choosing a generated set's tasks so that a participant passes about half.

The dial has no state of its own. It is worked out each time from the stored episodes.
"""

import asyncio
import random
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from calibtui._core.condition import Condition, solving_condition
from calibtui._core.errors import InputError
from calibtui._core.text import counted
from calibtui._episodes.live import LiveEpisode
from calibtui._forecasts.levels import AbilityEstimate, estimate_edge, levels_note
from calibtui._forecasts.loading import load_frame
from calibtui._participants.registry import kind_of
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.scheduler import BuildEpisode
from calibtui._store import level_history
from calibtui._store.level_history import Given
from calibtui._store.store import Store
from calibtui._tasks.generators.common import Draws
from calibtui._tasks.generators.sets import level_of
from calibtui._tasks.task import DifficultyLevels, Task, TaskSet

_REMEMBERED = 200  # results, so that the dial follows someone who learns
_BATCH = 3  # results that a person was not told count only this many at a time
_SETTLED_AFTER = 15
_MOST_REPEATS = 200  # in a row, before a level is taken to be used up


async def next_task(
    store: Store,
    task_set: TaskSet,
    participant: str,
    condition: Condition,
    taken: Collection[str] = (),
    onlooker: str = "",
) -> Task:
    """A task that is new to the participant, and to any onlooker.

    `taken` has the ids of tasks that were handed out, but may not be in the database yet.
    """
    edge = await edge_of(store, task_set, participant, condition)
    met = await store.read(level_history.given, [participant, onlooker], task_set.name)
    met.ids.update(taken)
    level = int(edge.level + Draws(participant, task_set.name, len(met.ids)).share())
    return await asyncio.to_thread(_Unseen(task_set, met).take, level)


async def edge_of(
    store: Store, task_set: TaskSet, participant: str, condition: Condition
) -> AbilityEstimate:
    """From the first attempt at each task, under conditions that are alike for solving."""
    wanted = _for_solving(condition)
    first: dict[str, level_history.Result] = {}
    for result in await store.read(level_history.results, participant, task_set.name):
        if _for_solving(result.condition) == wanted:
            first.setdefault(result.task, result)
    # Or the size of the next task would tell a person how the last one went.
    untold = [task for task, one in first.items() if one.condition.feedback in ("end", "never")]
    for task in untold[len(untold) // _BATCH * _BATCH :]:
        del first[task]
    results = [(level, one.passed) for task, one in first.items() if (level := level_of(task))]
    return estimate_edge(results[-_REMEMBERED:], _dial(task_set).levels)


async def pinned_notice(store: Store, task_set: TaskSet, setup: Setup) -> str:
    """Nothing unless the dial is at an end. A person is never told, since it is feedback."""
    edge = await edge_of(store, task_set, setup.participant, setup.condition)
    if not edge.pinned or kind_of(setup.participant).interactive:
        return ""
    level = round(edge.level)
    end = "easiest" if level == 1 else "hardest"
    return (
        f"The dial of {task_set.name} is pinned at its {end} level, {level}: {setup.participant} "
        f"passes {'less' if level == 1 else 'more'} than half even there."
    )


def adaptive_jobs(
    runner: Runner, setup: Setup, task_set: TaskSet, count: int
) -> list[BuildEpisode]:
    """Each picks its task as it starts, from the results that are in by then."""
    taken: list[str] = []
    choosing = asyncio.Lock()
    said = {""}

    async def job() -> LiveEpisode:
        async with choosing:
            store = runner.store
            task = await next_task(store, task_set, setup.participant, setup.condition, taken)
            taken.append(task.id)
            at_an_end = task.level in (1, _dial(task_set).levels)
            if at_an_end and (notice := await pinned_notice(store, task_set, setup)) not in said:
                said.add(notice)
                runner.say(notice)
        return await runner.prepare(setup, task, task_set.source)

    return [job] * count


async def say_level(runner: Runner, participant: str, task_set: str) -> None:
    """Say which level a participant has settled at."""
    frame = await load_frame(runner.store, participant=participant)
    if note := levels_note(frame.only(task_set=task_set)):
        runner.say(note)


async def game_tasks(
    runner: Runner,
    task_set: TaskSet,
    players: Sequence[Setup],
    contracts: int,
    games: int,
    rng: random.Random,
) -> list[list[Task]]:
    """Each game's tasks, spread over where a player's edge may lie. Two players get half each.

    The dial does not move within a game. If it did, a decision would change later offers as well
    as the profit, and declining, which tells it nothing, would leave it stuck.
    """
    store, names = runner.store, [setup.participant for setup in players]
    edges = [await edge_of(store, task_set, one.participant, one.condition) for one in players]
    for setup, edge in zip(players, edges, strict=True):
        if notice := await pinned_notice(store, task_set, setup):
            runner.say(notice)
        elif edge.results < _SETTLED_AFTER and not kind_of(setup.participant).interactive:
            runner.say(
                f"The dial has {counted(edge.results, 'result')} of {setup.participant} to go by, "
                f"so the levels are spread widely. `calibtui run --tasks {task_set.source}` "
                "settles it for later games."
            )
    unseen = _Unseen(task_set, await store.read(level_history.given, names, task_set.name))

    def hand() -> list[Task]:
        levels = []
        for index in range(contracts):
            place = edges[index % len(edges)].quantile((index + rng.random()) / contracts)
            levels.append(int(place + rng.random()))
        return [unseen.take(level) for level in rng.sample(levels, contracts)]

    return await asyncio.to_thread(lambda: [hand() for _ in range(games)])


class _Unseen:
    """Numbers are used in order, so participants at the same level share their tasks."""

    def __init__(self, task_set: TaskSet, met: Given) -> None:
        self._name, self._dial, self._met = task_set.name, _dial(task_set), met
        self._numbers = Counter(map(level_of, met.ids))
        self._levels = set(range(1, self._dial.levels + 1))

    def take(self, wanted: int) -> Task:
        for level in sorted(self._levels, key=lambda one: (abs(one - wanted), one)):
            for _ in range(_MOST_REPEATS):
                self._numbers[level] += 1
                task = self._dial.make(level, self._numbers[level])
                if task.id not in self._met.ids and task.digest() not in self._met.hashes:
                    self._met.hashes.add(task.digest())
                    return task
            self._levels.remove(level)
        raise InputError(f"{self._name} has no new task left", "Use another set.")


def _dial(task_set: TaskSet) -> DifficultyLevels:
    if task_set.difficulty is None:
        raise InputError(f"{task_set.name} has no levels", "Use a generated set, such as trace.")
    return task_set.difficulty


def _for_solving(condition: Condition) -> Condition:
    return replace(solving_condition(condition), feedback="")
