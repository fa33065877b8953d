"""Which MID schedule a study gets: the default, or the one that it was begun with."""

import dataclasses
from collections.abc import Collection, Mapping

import msgspec
from msgspec.structs import replace

from calibtui._core.condition import Condition
from calibtui._experiments.studies.design import Design
from calibtui._store import studies
from calibtui._store.store import Store


async def schedule_study(
    store: Store, design: Design, kinds: Mapping[str, Collection[str]]
) -> Design:
    """Add the default schedule to each condition. `kinds` has the kinds of its tasks, by name.

    A condition that has run without a schedule keeps asking half-way, unless the user's own file
    now names another. That is a change, and is refused like any other.
    """
    from calibtui._experiments.studies.ready_made import is_ready_made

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
