"""Who gets which items, in what order and under which conditions."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from calibtui._core.episode import new_id
from calibtui._core.errors import InputError
from calibtui._experiments.people.materials import Materials, Source
from calibtui._experiments.people.study import Arm, Study
from calibtui._store.people import Planned, SeenTasks, Sitting


def orders(study: Study) -> list[tuple[Arm, ...]]:
    """The conditions that each rotation meets, in turn.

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
        return min(range(count), key=lambda one: (used[one], draw(study.seed, person, one)))
    number = re.search(r"(\d+)\D*$", person)
    if number is None:
        raise InputError(
            f"{study.name} assigns conditions by the number in an id, and {person} has none",
            "Use ids such as p01, p02 and so on.",
        )
    return (int(number[1]) - 1) % count


def draw(*keys: object) -> int:
    """A seeded number that, unlike a shuffle, is the same in every version of Python."""
    return int.from_bytes(hashlib.sha256("\0".join(map(str, keys)).encode()).digest()[:7])


def plan_items(
    study: Study, materials: Materials, sitting: Sitting, rotation: int, seen: SeenTasks
) -> list[Planned]:
    """A contractor's contracts are added once the game has been dealt."""
    order = orders(study)[rotation]
    pool = _unseen_first(study, materials, sitting, seen) if study.repeatable else materials.items
    # Everyone has the same blocks, so rotating the conditions puts each item under each of them.
    pool = _shuffled(pool, study.seed, "blocks") if study.role != "contractor" else []
    real: list[tuple[Source | int, Arm]] = [
        (source, arm)
        for block, arm in enumerate(order)
        for source in _shuffled(pool[block :: len(order)], study.seed, sitting.person)
    ]
    count = len(real)
    for number in range(len(study.checks), 0, -1):
        place = -(-number * count // (len(study.checks) + 1))
        real.insert(place, (number, real[place - 1][1] if place else order[0]))

    def row(position: int, source: Source | int, arm: Arm) -> Planned:
        who: dict[str, Any] = {
            "sitting": sitting.id,
            "person": sitting.person,
            "condition": arm.name,
        }
        if isinstance(source, int):
            return Planned(
                **who, position=position, kind="check", feedback="never", task=str(source)
            )
        practice = position < len(materials.practice)
        return Planned(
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


def _shuffled(sources: Sequence[Source], *keys: object) -> list[Source]:
    return sorted(sources, key=lambda one: draw(*keys, one.episode or one.task_hash))


def _unseen_first(
    study: Study, materials: Materials, sitting: Sitting, seen: SeenTasks
) -> list[Source]:
    """Taken from each tier in turn, so that no draw is all easy or all hard."""
    places: dict[Source, tuple[bool, int]] = {}
    taken: dict[tuple[bool, str], int] = defaultdict(int)
    for source in _shuffled(materials.items, sitting.id):
        old = seen.hold(source.task_set, source.task, source.task_hash)
        taken[old, source.tier] += 1
        places[source] = old, taken[old, source.tier]
    return sorted(places, key=places.__getitem__)[: study.limit]
