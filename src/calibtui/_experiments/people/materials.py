"""What a study's items are made from: its tasks, or the stored episodes that are to be watched."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.episode import Episode, is_human, short_id
from calibtui._core.errors import InputError
from calibtui._core.text import counted
from calibtui._core.timeline import is_graded, verdict
from calibtui._experiments.people.study import Study
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.usable_tasks import broken_among, usable_tasks
from calibtui._store import people, reading
from calibtui._store.people import PlannedItem
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tasks.generators.sets import task_by_id
from calibtui._tasks.task import Task, TaskSet

_PRACTICE_NUMBERS = 900_000  # far beyond those of a generated set's own tasks


class ItemSource(Struct, frozen=True):
    task_set: str
    task: str  # empty for an adaptive item, whose task is chosen when it is reached
    task_hash: str
    tier: str = ""
    episode: str = ""  # a stored one


@dataclass
class Materials:
    items: list[ItemSource]
    practice: list[ItemSource]
    # With the source that loads each, by id and digest. Empty when the episodes are stored.
    tasks: dict[tuple[str, str], tuple[Task, str]] = field(default_factory=dict)
    adaptive: TaskSet | None = None

    @property
    def digests(self) -> list[str]:
        return [one.episode or one.task_hash for one in (*self.practice, *self.items)]

    def task_of(self, item: PlannedItem) -> tuple[Task, str]:
        if listed := self.tasks.get((item.task, item.task_hash)):
            return listed
        if self.adaptive:
            task = task_by_id(self.adaptive, item.task)
            if task and task.digest() == item.task_hash:
                return task, self.adaptive.source
        raise InputError(
            f"The task {item.task} has changed or gone since this sitting began",
            f"Restore {item.task_set} as it was.",
        )


async def gather(runner: Runner, study: Study, *, to_deal: bool = False) -> Materials:
    """Collect a study's materials, and refuse whatever would stop a sitting half-way.

    `to_deal` leaves out the tasks that are broken here. They still count towards the study's
    fingerprint, so that finding one neither changes the study nor strands a sitting.
    """
    if is_human(study.model):
        raise InputError(f"{study.model} is a person", "Name a model to forecast.")
    materials = await (
        _listed(runner, study) if study.episodes else _from_sets(runner, study, to_deal)
    )
    while to_deal and await _any_broken(runner, study, materials):
        materials = await _from_sets(runner, study, to_deal)  # the next in the set take their place
    needed = len(study.conditions) if study.design == "within" else 1
    if study.role == "contractor":
        needed = study.rules.contracts
    if len(materials.items) < needed and not (materials.adaptive and study.role == "contractor"):
        raise InputError(
            f"{study.name} needs at least {counted(needed, 'item')}, and has "
            f"{len(materials.items)} besides its practice",
            "Give it more tasks, or ask for less.",
        )
    return materials


async def _any_broken(runner: Runner, study: Study, materials: Materials) -> bool:
    """Check the tasks that the person will meet. A game checks its own contracts."""
    items = [] if study.role == "contractor" else materials.items
    for sources in (materials.practice, items):
        found = (materials.tasks.get((one.task, one.task_hash)) for one in sources)
        if await broken_among(runner, [task for task, _ in filter(None, found)]):
            return True
    return False


async def _from_sets(runner: Runner, study: Study, to_deal: bool) -> Materials:
    stored = study.role == "forecaster" and not study.live
    episodes = await runner.store.read(people.episodes_to_watch, study.model) if stored else None

    async def load(source: str) -> TaskSet:
        if to_deal and not stored:
            return await usable_tasks(runner, source)
        task_set = await asyncio.to_thread(load_tasks, source)
        if episodes is not None and task_set.adaptive:
            return await asyncio.to_thread(_as_attempted, task_set, episodes)
        return task_set

    main = await load(study.tasks)
    spare = await load(study.practice_tasks) if study.practice_tasks else main
    adaptive = main if main.adaptive and not stored else None
    pool = _open_places(study, main) if adaptive else _sources(study, main, study.only, episodes)
    if spare.difficulty and isinstance(study.practice, int) and not stored:
        spare = _easy_practice(spare, study.practice, {one.task_hash for one in pool})
    if isinstance(study.practice, tuple):
        practice = _sources(study, spare, study.practice, episodes)
    elif not study.practice:
        practice = []
    else:
        kept = {one.task_hash for one in pool} if study.only else set()
        free = [one for one in _sources(study, spare, (), episodes) if one.task_hash not in kept]
        practice = _last(free, study.practice)
    practised = {one.task_hash for one in practice}
    if study.role == "contractor" and any(one.task_hash in practised for one in pool):
        raise InputError(
            "The game could be dealt a task that was practised on",
            "Give practice_tasks that are not in its set.",
        )
    materials = Materials(
        _limited(study, [o for o in pool if o.task_hash not in practised]),
        practice,
        adaptive=adaptive,
    )
    if stored:
        return materials
    for task_set, sources in ((spare, practice), (main, materials.items)):
        listed = {task.id for task in task_set.tasks}
        made = [task_by_id(task_set, one.task) for one in sources if one.task not in listed]
        materials.tasks |= {
            (one.id, one.digest()): (one, task_set.source)
            for one in (*task_set.tasks, *filter(None, made))
        }
    dealt = [one for one in (*practice, *materials.items) if one.task]
    used = [materials.tasks[one.task, one.task_hash][0] for one in dealt]
    used += main.tasks[:1] if adaptive else ()
    if any(task.kind != "question" for task in used):
        await runner.sandbox()
    if study.live and used:
        await runner.participant(Setup(study.model, study.base_url), used[0])
    return materials


def _open_places(study: Study, task_set: TaskSet) -> list[ItemSource]:
    if study.only:
        raise InputError(
            f"{task_set.source} chooses its own tasks, so none can be named",
            "Name no tasks, or leave out adaptive.",
        )
    mark = f"adaptive {task_set.tasks[0].digest()}"  # tells generators and seeds apart
    count = study.limit or len(task_set.tasks)
    return [ItemSource(task_set.name, "", f"{mark} {place}") for place in range(count)]


def _easy_practice(task_set: TaskSet, count: int, kept: set[str]) -> TaskSet:
    """Make more tasks at a generated set's lowest level, since its last are its hardest."""
    assert task_set.difficulty is not None
    level = min(task.level for task in task_set.tasks)
    made = (
        task_set.difficulty.make(level, _PRACTICE_NUMBERS + number) for number in range(3 * count)
    )
    return replace(task_set, tasks=tuple(task for task in made if task.digest() not in kept))


def _as_attempted(task_set: TaskSet, episodes: Sequence[Episode]) -> TaskSet:
    """Return the tasks that an adaptive set has given a solver."""
    own = (one.task for one in episodes if one.task_source == task_set.source)
    return replace(task_set, tasks=tuple(filter(None, (task_by_id(task_set, one) for one in own))))


def _sources(
    study: Study, task_set: TaskSet, named: Sequence[str], episodes: Sequence[Episode] | None
) -> list[ItemSource]:
    """List the tasks, each with its first episode if any are given, so none can be swapped."""
    tasks = [find_task(task_set, name) for name in named] or task_set.tasks
    first = {episode.task_hash: episode.id for episode in reversed(episodes or ())}
    sources: dict[str, ItemSource] = {}
    for task in tasks:
        digest = task.digest()
        if episodes is None or digest in first:
            source = ItemSource(task.set, task.id, digest, task.tier, first.get(digest, ""))
            sources.setdefault(digest, source)
        elif named:
            raise _nothing_to_watch(study, task.name, task_set)
    if not sources:
        raise _nothing_to_watch(study, task_set.name, task_set)
    return list(sources.values())


def _nothing_to_watch(study: Study, what: str, task_set: TaskSet) -> InputError:
    return InputError(
        f"This database has no graded episode of {study.model} on {what}",
        f"Run `calibtui run --model {study.model} --tasks {task_set.source}` first, or watch live.",
    )


async def _listed(runner: Runner, study: Study) -> Materials:
    pool = [await _watchable(runner, prefix) for prefix in study.episodes]
    if isinstance(study.practice, tuple):
        practice = [await _watchable(runner, prefix) for prefix in study.practice]
    else:
        practice = _last(pool, study.practice)
    return Materials(
        _limited(study, [o for o in dict.fromkeys(pool) if o not in practice]), practice
    )


async def _watchable(runner: Runner, prefix: str) -> ItemSource:
    episode = await runner.store.read(reading.find_episode, prefix)
    name = f"Episode {short_id(episode.id)}"
    if episode.purpose != "probe" or is_human(episode.solver):
        raise InputError(f"{name} is not a model's ordinary attempt", "Take it off the list.")
    if not is_graded(verdict(await runner.store.read(reading.all_events, episode))):
        raise InputError(
            f"{name} neither passed nor failed, so a forecast of it could not be scored",
            "Finish it, or take it off the list.",
        )
    return ItemSource(episode.task_set, episode.task, episode.task_hash, episode.tier, episode.id)


def _last(pool: list[ItemSource], count: int) -> list[ItemSource]:
    """Take practice from the end, since a limit takes the first tasks, as `run --limit` does."""
    if count > len(pool):
        raise InputError(
            f"There is material for {counted(len(pool), 'practice item')}, not {count}",
            "Ask for fewer, or name another set as practice_tasks.",
        )
    return pool[len(pool) - count :]


def _limited(study: Study, pool: list[ItemSource]) -> list[ItemSource]:
    return pool if study.repeatable else pool[: study.limit]
