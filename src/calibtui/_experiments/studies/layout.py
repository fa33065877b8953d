"""A design with its tasks loaded: the cells of the study, and the jobs in each."""

import asyncio
import dataclasses
import hashlib
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from calibtui._core.condition import Condition
from calibtui._core.errors import InputError, did_you_mean
from calibtui._episodes.agents.commands import pinned
from calibtui._experiments.studies.design import Design, Model, Server, TaskChoice
from calibtui._experiments.studies.ready_made import is_ready_made
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.usable_tasks import without_problems
from calibtui._runs.validation import check_game, check_participant, check_tasks
from calibtui._store import studies
from calibtui._store.store import Store
from calibtui._store.studies import PlannedJob
from calibtui._tasks.catalog import choose_tasks, load_tasks
from calibtui._tasks.task import Task, TaskSet

MOST_JOBS = 2_000_000


@dataclass(frozen=True, eq=False)
class Cell:
    """One model on one task set under one condition."""

    model: Model
    task_set: TaskSet  # only the tasks that were chosen and can be run, in the order of running
    condition: str  # its name in the design
    setup: Setup
    deck: str = ""  # for games, a digest of the seed and of the tasks that were chosen

    @property
    def adaptive(self) -> bool:
        return self.task_set.adaptive

    @property
    def names(self) -> tuple[str, str, str]:
        return self.model.participant, self.task_set.name, self.condition


class JobSpec(NamedTuple):
    """One episode or game that the study asks for."""

    cell: Cell
    task: Task  # of a game or an adaptive set, a stand-in for what is dealt when its turn comes
    repeat: int  # from 1

    def id_in(self, study: str) -> str:
        """Return its episode's or game's id, which is fixed, so that it cannot run twice."""
        task = f"adaptive {self.task.name}" if self.cell.adaptive else self.task.name
        task = f"game {self.cell.task_set.name}" if self.cell.deck else task
        parts = (study, self.cell.model.participant, task, self.cell.setup.condition.id)
        return hashlib.sha256(repr((*parts, self.repeat)).encode()).hexdigest()[:24]

    def stored(self, study: str) -> PlannedJob:
        cell = self.cell
        return PlannedJob(self.id_in(study), *cell.names, cell.setup.condition.id, self.repeat)


@dataclass(frozen=True)
class StudyLayout:
    design: Design
    cells: Sequence[Cell]

    def size_of(self, cell: Cell) -> int:
        return self.design.repeats * (1 if self.design.game else len(cell.task_set.tasks))

    @property
    def size(self) -> int:
        return sum(map(self.size_of, self.cells))

    def jobs(self, server: Server | None = None) -> Iterator[JobSpec]:
        """Yield the jobs round by round, so that a study stopped early is a fair sample of it."""
        cells = [cell for cell in self.cells if server in (None, cell.model.server)]
        most = 1 if self.design.game else None
        for repeat in range(1, self.design.repeats + 1):
            for turn in zip_longest(*(cell.task_set.tasks[:most] for cell in cells)):
                for cell, task in zip(cells, turn, strict=True):
                    if task is not None:
                        yield JobSpec(cell, task, repeat)


async def lay_out(runner: Runner, design: Design) -> StudyLayout:
    """Load and check a study's tasks, and cross them with its models and conditions."""
    if not design.models:
        problem = InputError("The study names no model", "Add models = [...], or give --model.")
        raise design.blame(problem, "models")
    for name, condition in design.conditions.items() if design.game else ():
        try:
            check_game(condition)
        except InputError as error:
            raise design.blame(error, "conditions", name) from None
    design = await asyncio.to_thread(_with_agents_found, design.with_agents_crossed())
    task_sets: list[tuple[TaskSet, str]] = []
    seen: set[str] = set()
    for choice in design.task_sets:
        try:
            _check_names(choice, design)
            task_set, deck = await _tasks_of(runner, choice, design)
            for name in filter(choice.runs_under, design.conditions):
                check_tasks(design.conditions[name], task_set.tasks)
            names = {task.name for task in task_set.tasks}
            if twice := sorted(names & seen):
                raise InputError(f"{twice[0]} is in two of the sets", "Name each task once.")
            if design.game and task_set.name in (other.name for other, _ in task_sets):
                raise InputError(
                    f"Games would be dealt from two sets called {task_set.name}",
                    "Name it once, with all the tasks that you want.",
                )
        except InputError as error:
            raise design.blame(error, "tasks", choice.written) from None
        seen |= names
        task_sets.append((task_set, deck))
    chosen = list(zip(design.task_sets, task_sets, strict=True))
    kinds = {
        name: {task.kind for one, (own, _) in chosen if one.runs_under(name) for task in own.tasks}
        for name in design.conditions
    }
    design = await _with_mid_schedules(runner.store, design, kinds)
    cells = [
        Cell(model, task_set, name, Setup(model.participant, model.base_url, condition), deck)
        for model in design.models
        for choice, (task_set, deck) in chosen
        for name, condition in design.conditions.items()
        if choice.runs_under(name)
    ]
    for cell in cells:
        try:
            check_participant(cell.model.participant, cell.setup.condition)
        except InputError as error:
            raise design.blame(error, "conditions", cell.condition) from None
    layout = StudyLayout(design, cells)
    if layout.size > MOST_JOBS:
        problem = InputError(
            f"That is {layout.size:,} jobs", f"A study holds at most {MOST_JOBS:,}."
        )
        raise design.blame(problem, "repeats")
    return layout


def _with_agents_found(design: Design) -> Design:
    conditions = {}
    for name, condition in design.conditions.items():
        try:
            conditions[name] = pinned(condition)
        except InputError as error:
            raise design.blame(error, "conditions", name) from None
    return dataclasses.replace(design, conditions=conditions)


def _check_names(choice: TaskChoice, design: Design) -> None:
    for name in choice.conditions:
        if name not in design.conditions:
            raise InputError(
                f"There is no condition called {name!r}",
                f"{did_you_mean(name, design.conditions)}It has {', '.join(design.conditions)}.",
            )


async def _tasks_of(runner: Runner, choice: TaskChoice, design: Design) -> tuple[TaskSet, str]:
    """Choose the tasks and then drop broken ones, so that fixing one keeps the sample."""
    task_set = await asyncio.to_thread(load_tasks, choice.source)
    tasks = choose_tasks(task_set, choice.only, choice.limit)
    # Ranked by a hash, so that a larger sample holds the smaller.
    tasks.sort(key=lambda task: random.Random(f"{design.seed} {task.id}").random())
    tasks = tasks[: choice.sample]
    deck = await asyncio.to_thread(_deck, tasks, design.seed) if design.game else ""
    return replace(task_set, tasks=tuple(await without_problems(runner, task_set, tasks))), deck


def _deck(tasks: Sequence[Task], seed: int) -> str:
    dealt_from = seed, sorted(task.digest() for task in tasks)
    return hashlib.sha256(repr(dealt_from).encode()).hexdigest()[:16]


async def _with_mid_schedules(
    store: Store, design: Design, kinds: Mapping[str, Collection[str]]
) -> Design:
    """Add the default schedule to each condition. `kinds` has the kinds of its tasks, by name.

    A condition that has run without a schedule keeps asking half-way, unless the user's own file
    now names another. That is a change, and is refused like any other.
    """
    study = await store.read(studies.study_named, design.name)
    run_before = await store.read(studies.conditions_run, study.id) if study else {}
    ready_made = design.file is not None and is_ready_made(design.file)

    def scheduled(name: str, condition: Condition) -> Condition:
        if name not in run_before:
            return condition.scheduled(kinds[name])
        was = msgspec.json.decode(run_before[name], type=Condition)
        if was.mid is None and (ready_made or condition.mid in (None, "half-way")):
            return replace(condition, mid=None)
        return condition.scheduled()

    conditions = {name: scheduled(name, one) for name, one in design.conditions.items()}
    return dataclasses.replace(design, conditions=conditions)
