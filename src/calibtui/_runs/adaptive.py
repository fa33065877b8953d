"""Chooses a generated set's tasks so that a participant passes about half.

No state is kept: ability is estimated each time from the stored episodes.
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
from calibtui._forecasts.levels import AbilityEstimate, estimate_ability, levels_note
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

_REMEMBERED = 200  # results, so that the estimate follows someone who learns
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
    """Generate a task at the participant's level that is new to them, and to any onlooker.

    `taken` has the ids of tasks that were handed out, but may not be in the database yet.
    """
    ability = await ability_of(store, task_set, participant, condition)
    met = await store.read(level_history.given, [participant, onlooker], task_set.name)
    met.ids.update(taken)
    level = int(ability.level + Draws(participant, task_set.name, len(met.ids)).share())
    return await asyncio.to_thread(_UnseenTasks(task_set, met).take, level)


async def ability_of(
    store: Store, task_set: TaskSet, participant: str, condition: Condition
) -> AbilityEstimate:
    """Estimate a participant's ability from their first attempt at each task.

    Only attempts whose condition is the same as far as solving goes are counted.
    """
    wanted = _for_solving(condition)
    first: dict[str, level_history.Result] = {}
    for result in await store.read(level_history.results, participant, task_set.name):
        if _for_solving(result.condition) == wanted:
            first.setdefault(result.task, result)
    # Unannounced results count in batches, or the next task's level would give the last one away.
    untold = [task for task, one in first.items() if one.condition.feedback in ("end", "never")]
    for task in untold[len(untold) // _BATCH * _BATCH :]:
        del first[task]
    results = [(level, one.passed) for task, one in first.items() if (level := level_of(task))]
    return estimate_ability(results[-_REMEMBERED:], _difficulty(task_set).levels)


async def pinned_notice(store: Store, task_set: TaskSet, setup: Setup) -> str:
    """Return a warning if even the easiest or hardest level does not suit the participant.

    It is empty otherwise, and always for a person, to whom it would be feedback.
    """
    ability = await ability_of(store, task_set, setup.participant, setup.condition)
    if not ability.pinned or kind_of(setup.participant).interactive:
        return ""
    level = round(ability.level)
    end = "easiest" if level == 1 else "hardest"
    return (
        f"The set {task_set.name} has reached its {end} level, {level}: {setup.participant} "
        f"passes {'less' if level == 1 else 'more'} than half even there."
    )


def adaptive_jobs(
    runner: Runner, setup: Setup, task_set: TaskSet, count: int
) -> list[BuildEpisode]:
    """Return episode builders that each pick a task as they start, from the results so far."""
    taken: list[str] = []
    choosing = asyncio.Lock()
    said = {""}

    async def job() -> LiveEpisode:
        async with choosing:
            store = runner.store
            task = await next_task(store, task_set, setup.participant, setup.condition, taken)
            taken.append(task.id)
            at_an_end = task.level in (1, _difficulty(task_set).levels)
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
    """Generate each game's tasks, spread over the levels where a player's ability may lie.

    Two players get half each. The levels do not adapt within a game. If they did, a decision would
    change later offers as well as the profit, and declining, which gives no result, would leave the
    estimate stuck.
    """
    store, names = runner.store, [setup.participant for setup in players]
    abilities = [
        await ability_of(store, task_set, one.participant, one.condition) for one in players
    ]
    for setup, ability in zip(players, abilities, strict=True):
        if notice := await pinned_notice(store, task_set, setup):
            runner.say(notice)
        elif ability.results < _SETTLED_AFTER and not kind_of(setup.participant).interactive:
            runner.say(
                f"{setup.participant} has only {counted(ability.results, 'result')} on this set, "
                f"so the game mixes easy and hard tasks. `calibtui run --tasks {task_set.source}` "
                "finds its level for later games."
            )
    unseen = _UnseenTasks(task_set, await store.read(level_history.given, names, task_set.name))

    def hand() -> list[Task]:
        levels = []
        for index in range(contracts):
            place = abilities[index % len(abilities)].quantile((index + rng.random()) / contracts)
            levels.append(int(place + rng.random()))
        return [unseen.take(level) for level in rng.sample(levels, contracts)]

    return await asyncio.to_thread(lambda: [hand() for _ in range(games)])


class _UnseenTasks:
    """Generates tasks that nobody in `met` has seen.

    Task numbers are used in order, so participants at the same level share their tasks.
    """

    def __init__(self, task_set: TaskSet, met: Given) -> None:
        self._name, self._difficulty, self._met = task_set.name, _difficulty(task_set), met
        self._numbers = Counter(map(level_of, met.ids))
        self._levels = set(range(1, self._difficulty.levels + 1))

    def take(self, wanted: int) -> Task:
        for level in sorted(self._levels, key=lambda one: (abs(one - wanted), one)):
            for _ in range(_MOST_REPEATS):
                self._numbers[level] += 1
                task = self._difficulty.make(level, self._numbers[level])
                if task.id not in self._met.ids and task.digest() not in self._met.hashes:
                    self._met.hashes.add(task.digest())
                    return task
            self._levels.remove(level)
        raise InputError(f"{self._name} has no new task left", "Use another set.")


def _difficulty(task_set: TaskSet) -> DifficultyLevels:
    if task_set.difficulty is None:
        raise InputError(f"{task_set.name} has no levels", "Use a generated set, such as trace.")
    return task_set.difficulty


def _for_solving(condition: Condition) -> Condition:
    return replace(solving_condition(condition), feedback="")
