"""The generators by name, their options, and the ids of their tasks."""

import re
from dataclasses import dataclass
from importlib import import_module

from msgspec.structs import replace

from calibtui._core.errors import InputError
from calibtui._tasks.generators.common import Draws
from calibtui._tasks.options import Options
from calibtui._tasks.task import DifficultyLevels, Kind, Task, TaskSet

LEVELS = 20
_NUMBERS_PER_SEED = 10**6
_MOST_REPEATS = 500  # in a row, before a level is taken to have nothing new
_ID = re.compile(r"L([1-9]\d?)-([1-9]\d{0,17})", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Generator:
    name: str  # also that of its module, which has `make(level, draws)`
    kind: Kind
    description: str

    def make(self, level: int, number: int) -> Task:
        module = import_module(f"{__package__}.{self.name}")
        task: Task = module.make(level, Draws(self.name, level, number))
        return replace(
            task, set=self.name, id=f"L{level}-{number}", tier=f"level {level:02}", level=level
        )


GENERATORS = {
    generator.name: generator
    for generator in (
        Generator("trace", "question", "Generated: say what a program prints."),
        Generator("arithmetic", "question", "Generated: follow a chain of calculations."),
        Generator("logic", "question", "Generated: work out from clues which lamps are on."),
        Generator("faults", "repo", "Generated: fix the faults injected into a repository."),
    )
}


def generated_set(name: str, options: Options) -> TaskSet:
    """Make a generated set. An adaptive one lists a spread of tasks too, as a sample."""
    generator = GENERATORS[name]
    level = options.number("level", 1, 1, LEVELS)
    seed = options.number("seed", 0, 0, 10**12 - 1)
    count = options.number("count", LEVELS, 1, 10_000)
    adaptive, fixed = options.flag("adaptive"), "level" in options.given
    if adaptive and fixed:
        raise InputError(
            f"{name} cannot both be adaptive and stay at level {level}", "Leave one of them out."
        )
    difficulty = DifficultyLevels(
        LEVELS, lambda at, n: generator.make(at, seed * _NUMBERS_PER_SEED + n), adaptive
    )
    levels = [level] * count if fixed else _spread(count)
    return TaskSet(
        name=name,
        source=name,
        description=generator.description,
        tasks=_all_different(name, difficulty, levels),
        difficulty=difficulty,
    )


def task_by_id(task_set: TaskSet, task_id: str) -> Task | None:
    """Make any task of a generated set, listed or not, by its id or its name."""
    if task_set.difficulty is None or task_set.name not in GENERATORS:
        return None
    found = _ID.fullmatch(task_id.strip().lower().removeprefix(f"{task_set.name}/"))
    if found is None or int(found[1]) > LEVELS:
        return None
    return GENERATORS[task_set.name].make(int(found[1]), int(found[2]))


def level_of(task_id: str) -> int | None:
    found = _ID.fullmatch(task_id)
    return int(found[1]) if found and int(found[1]) <= LEVELS else None


def _spread(count: int) -> list[int]:
    if count >= LEVELS:
        return [index % LEVELS + 1 for index in range(count)]
    return [(2 * index + 1) * LEVELS // (2 * count) + 1 for index in range(count)]


def _all_different(name: str, difficulty: DifficultyLevels, levels: list[int]) -> tuple[Task, ...]:
    tasks: dict[str, Task] = {}
    numbers = dict.fromkeys(levels, 0)
    for level in levels:
        for _ in range(_MOST_REPEATS):
            numbers[level] += 1
            task = difficulty.make(level, numbers[level])
            if tasks.setdefault(task.digest(), task) is task:
                break
        else:
            found = sum(task.level == level for task in tasks.values())
            raise InputError(
                f"{name} has only about {found} different tasks at level {level}",
                "Lower the count, or give a higher level.",
            )
    return tuple(tasks.values())
