"""Enrols a person in a study: which items they get, in what order and under which conditions."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from calibtui._core.episode import HUMAN_PREFIX, is_simulated, new_id, now
from calibtui._core.errors import InputError
from calibtui._experiments.games.dealing import GameSetup, new_match
from calibtui._experiments.people.materials import ItemSource, Materials, gather
from calibtui._experiments.people.study import Arm, Study, differences, fingerprint, scheduled
from calibtui._runs.runner import Runner, Setup
from calibtui._store import people
from calibtui._store.people import PlannedItem, SeenTasks, Sitting
from calibtui._store.store import Store


async def check(runner: Runner, study: Study, person: str) -> None:
    """Raise the CalibError with which a sitting would refuse to begin. Store nothing."""
    study, _, sitting = await find(runner, study, person)
    if sitting is None:
        await gather(runner, study, to_deal=True)


class Gathered(NamedTuple):
    """A study's materials, read once for many people."""

    whole: Materials
    usable: Materials


async def gather_for_browsers(runner: Runner, study: Study) -> Gathered:
    """Refuse a study that would have strangers run code, or spend money without a cap."""
    if study.live and not is_simulated(study.model):
        raise InputError(
            f"In a browser, anyone with the link could set {study.model} running",
            "Run it first with `calibtui run`, and remove the key `live` from the protocol.",
        )
    study, materials, _ = await find(runner, study, f"{HUMAN_PREFIX}{new_id()}0")
    usable = await gather(runner, study, to_deal=True)
    dealt = [(one.task, one.task_hash) for one in (*usable.practice, *usable.items)]
    tasks = [usable.tasks[key][0] for key in dealt if key in usable.tasks]
    tasks += materials.adaptive.tasks if materials.adaptive else ()
    code = next((task for task in tasks if task.kind != "question"), None)
    if code and study.role != "forecaster":
        raise InputError(
            f"{code.name} is a {code.kind} task, and in a browser people answer only questions",
            "Use a set such as everyday, or run this one with `calibtui human`.",
        )
    return Gathered(materials, usable)


async def find(
    runner: Runner, study: Study, person: str, materials: Materials | None = None
) -> tuple[Study, Materials, Sitting | None]:
    """Return the study with its MID schedule, its tasks, and any sitting that the person began.

    Refuse a study that has changed since they, or others, took part in it.
    """
    store = runner.store
    rotation_for(study, person, Counter())
    materials = materials or await gather(runner, study)
    kinds = {task.kind for task, _ in materials.tasks.values()} or {"repo"}  # stored episodes
    in_use = await store.read(people.protocols_in_use, study.name)
    study = scheduled(study, kinds, in_use.values())
    protocol, settings = fingerprint(study, materials.digests)
    await store.read(people.refuse_if_sitting, person)
    theirs = await store.read(people.sittings_of, person)
    if study.repeatable:
        left = (one for one in theirs if one.protocol == protocol and not one.finished)
        return study, materials, next(left, None)
    if begun := next((one for one in theirs if one.protocol == protocol), None):
        return study, materials, begun
    for other in theirs:
        versions = await store.read(people.protocols_in_use, other.study)
        changed = differences(settings, versions[other.protocol])
        if other.study == study.name:
            raise _changed(study, f"{person} began it", changed)
        if study.family and "family" not in changed and not other.finished:
            raise InputError(
                f"{person} is part of the way through {other.study}, which differs in "
                f"{', '.join(changed)}",
                "Give the same options to go on with it, or a --name to begin another study.",
            )
    if in_use and protocol not in in_use:
        raise _changed(study, "others took part", differences(settings, min(in_use.values())))
    return study, materials, None


async def enrol(
    store: Store, study: Study, materials: Materials, usable: Materials, person: str
) -> Sitting:
    """Store a new sitting and its items, which are drawn from the `usable` materials."""
    protocol, settings = fingerprint(study, materials.digests)
    seen = await store.read(people.seen_tasks, person)
    sitting = Sitting(
        id=new_id(),
        person=person,
        study=study.name,
        protocol=protocol,
        role=study.role,
        consented=bool(study.consent),
        started=now(),
    )

    def plan(used: Counter[int]) -> tuple[int, list[PlannedItem]]:
        rotation = rotation_for(study, person, used)
        return rotation, _plan_items(study, usable, sitting, rotation, seen)

    return await store.write(
        people.add_sitting, sitting, settings, plan, repeatable=study.repeatable
    )


async def deal_game(runner: Runner, study: Study, sitting: Sitting) -> None:
    """Deal a contractor's game, and add each of its contracts to their items."""
    (arm,) = orders(study)[sitting.rotation]
    player, seed = Setup(sitting.person, None, arm.condition), _draw(study.seed, sitting.person)
    setup = GameSetup((player,), study.tasks, study.rules, seed)
    match = await new_match(runner.in_session(sitting.id), setup)
    seen = await runner.store.read(people.seen_tasks, sitting.person)
    earlier = await runner.store.read(people.items_of, sitting.id)
    tasks = [match.task_at(offer.position) for offer in match.offers]
    contracts = [
        PlannedItem(
            sitting=sitting.id,
            position=position,
            person=sitting.person,
            kind="item",
            condition=arm.name,
            feedback="each",
            task_set=task.set,
            task=task.id,
            task_hash=task.digest(),
            match=match.id,
            saw_task=seen.hold(task.set, task.id, task.digest()),
        )
        for position, task in enumerate(tasks, len(earlier))
    ]
    await runner.store.write(people.add_items, contracts)


def _changed(study: Study, since: str, keys: list[str]) -> InputError:
    return InputError(
        f"The study {study.name} has changed since {since}, in its {', '.join(keys)}",
        "Put it back as it was, or give the new version another name.",
    )


def orders(study: Study) -> list[tuple[Arm, ...]]:
    """Return the conditions that each rotation meets, in turn.

    Within people this is a Williams square: each condition comes equally often in each place,
    and equally often after each other one.
    """
    arms, count = study.conditions, len(study.conditions)
    if study.design == "between" or count == 1:
        return [(arm,) for arm in arms]
    zigzag = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(count)]
    rows = [tuple(arms[(index + row) % count] for index in zigzag) for row in range(count)]
    return rows + [row[::-1] for row in rows] if count % 2 else rows


def rotation_for(study: Study, person: str, used: Counter[int]) -> int:
    count = len(orders(study))
    if study.assign == "fewest":
        # Ties go by the person, or every laptop would favour the same rotation.
        return min(range(count), key=lambda one: (used[one], _draw(study.seed, person, one)))
    number = re.search(r"(\d+)\D*$", person)
    if number is None:
        raise InputError(
            f"{study.name} assigns conditions by the number in an id, and {person} has none",
            "Use ids such as p01, p02 and so on.",
        )
    return (int(number[1]) - 1) % count


def _draw(*keys: object) -> int:
    """Return a seeded number that, unlike a shuffle, is the same in every version of Python."""
    return int.from_bytes(hashlib.sha256("\0".join(map(str, keys)).encode()).digest()[:7])


def _plan_items(
    study: Study, materials: Materials, sitting: Sitting, rotation: int, seen: SeenTasks
) -> list[PlannedItem]:
    """Return the practice, the items and the checks. `deal_game` adds any contracts."""
    order = orders(study)[rotation]
    pool = _unseen_first(study, materials, sitting, seen) if study.repeatable else materials.items
    # Everyone has the same blocks, so rotating the conditions puts each item under each of them.
    pool = _shuffled(pool, study.seed, "blocks") if study.role != "contractor" else []
    real: list[tuple[ItemSource | int, Arm]] = [
        (source, arm)
        for block, arm in enumerate(order)
        for source in _shuffled(pool[block :: len(order)], study.seed, sitting.person)
    ]
    count = len(real)
    for number in range(len(study.checks), 0, -1):
        place = -(-number * count // (len(study.checks) + 1))
        real.insert(place, (number, real[place - 1][1] if place else order[0]))

    def row(position: int, source: ItemSource | int, arm: Arm) -> PlannedItem:
        who: dict[str, Any] = {
            "sitting": sitting.id,
            "person": sitting.person,
            "condition": arm.name,
        }
        if isinstance(source, int):
            return PlannedItem(
                **who, position=position, kind="check", feedback="never", task=str(source)
            )
        practice = position < len(materials.practice)
        return PlannedItem(
            **who,
            position=position,
            kind="practice" if practice else "item",
            feedback="each" if practice else arm.feedback,
            time_limit=arm.time_limit,
            task_set=source.task_set,
            task=source.task,
            task_hash=source.task_hash if source.task else "",
            episode=source.episode or new_id(),
        )

    everything = [*((source, order[0]) for source in materials.practice), *real]
    return [row(position, *entry) for position, entry in enumerate(everything)]


def _shuffled(sources: Sequence[ItemSource], *keys: object) -> list[ItemSource]:
    return sorted(sources, key=lambda one: _draw(*keys, one.episode or one.task_hash))


def _unseen_first(
    study: Study, materials: Materials, sitting: Sitting, seen: SeenTasks
) -> list[ItemSource]:
    """Draw unseen tasks first, from each tier in turn, so no draw is all easy or all hard."""
    places: dict[ItemSource, tuple[bool, int]] = {}
    taken: dict[tuple[bool, str], int] = defaultdict(int)
    for source in _shuffled(materials.items, sitting.id):
        old = seen.hold(source.task_set, source.task, source.task_hash)
        taken[old, source.tier] += 1
        places[source] = old, taken[old, source.tier]
    return sorted(places, key=places.__getitem__)[: study.limit]
