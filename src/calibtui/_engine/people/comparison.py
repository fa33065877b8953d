"""People against models, on what both have done and on nothing else."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from calibtui._core.condition import PHASES
from calibtui._core.episode import is_human
from calibtui._engine.groups import labels, select
from calibtui._engine.people.conditions import Asked, Conditions, settings_of
from calibtui._engine.people.progress import sittings_in
from calibtui._engine.tally import is_scored
from calibtui._store.observations import Observation, observations
from calibtui._store.people_queries import SittingRow
from calibtui._store.store import Store

if TYPE_CHECKING:
    from calibtui._stats.paired import Paired, Pull, Row


@dataclass(frozen=True)
class Baseline:
    """People's attempts (first) against a model's (second), each forecasting their own."""

    model: str
    labels: tuple[str, ...]  # of the model's episodes, such as "simulated"
    phase: str
    paired: "Paired"
    people_only: int  # tasks dropped because the model has no forecast and outcome on them
    model_only: int
    condition: str  # the model's; empty for the default
    people_conditions: tuple[Asked, ...]  # one, unless they were pooled on request


@dataclass(frozen=True)
class Sway:
    forecasts: int
    pull: "Pull"
    paired: "Paired"  # after seeing the model's number (first) against before (second)


@dataclass(frozen=True)
class Onlookers:
    """People's forecasts of a model's episodes (first) against its own (second)."""

    model: str
    labels: tuple[str, ...]
    phase: str
    paired: "Paired"
    forecasts: int
    episodes: int
    sway: Sway | None
    model_conditions: tuple[str, ...]  # of the episodes watched, each paired with itself
    people_conditions: tuple[Asked, ...]


@dataclass(frozen=True)
class Comparisons:
    baselines: list[Baseline]
    onlookers: list[Onlookers]
    left_out: dict[str, int]  # people's forecasts, each under the first reason that applies
    inattentive: tuple[str, ...]  # people left out for failing an attention check
    unshared: tuple[str, ...]  # models that have no task and phase in common with the solvers


async def compare(
    store: Store, study: str | None = None, *, attentive_only: bool = True, pooled: bool = False
) -> Comparisons:
    """Each of people's conditions is compared apart, unless they are to be `pooled`."""
    sittings = await sittings_in(store, study)
    rows = await store.read(observations)
    if study is not None:
        ids = {one.id for one in sittings}
        rows = [row for row in rows if row.sitting in ids or not is_human(row.participant)]
    inattentive = _inattentive(sittings) if attentive_only else {}
    return await asyncio.to_thread(_compared, rows, Conditions(sittings), inattentive, pooled)


def _compared(
    rows: Sequence[Observation], conditions: Conditions, inattentive: dict[str, str], pooled: bool
) -> Comparisons:
    people, left_out = [], Counter[str]()
    for row in rows:
        if is_human(row.participant) and row.asked:
            if reason := _reason_to_leave_out(row, inattentive):
                left_out[reason] += 1
            else:
                people.append(row)
    models = [
        row
        for row in select(rows)
        if not is_human(row.participant) and not row.observer and is_scored(row)
    ]
    apart: dict[tuple[str, ...], list[Observation]] = defaultdict(list)
    for row in people:
        apart[() if pooled else conditions.of(row)].append(row)
    baselines: list[Baseline] = []
    onlookers: list[Onlookers] = []
    for _, theirs in sorted(apart.items()):
        baselines += _baselines([row for row in theirs if not row.observer], models, conditions)
        onlookers += _onlookers([row for row in theirs if row.observer], models, conditions)
    watching = [row for row in people if row.observer]
    paired = sum(one.forecasts for one in onlookers)
    left_out += Counter(unpaired=sum(row.timing == "scheduled" for row in watching) - paired)
    unshared = {row.solver for row in models} - {one.model for one in baselines}
    return Comparisons(
        baselines,
        onlookers,
        dict(left_out.most_common()),
        tuple(sorted(set(inattentive.values()))),
        tuple(sorted(unshared)) if len(watching) < len(people) else (),
    )


def _inattentive(sittings: Iterable[SittingRow]) -> dict[str, str]:
    """The person in each sitting that has a failed attention check."""
    return {one.id: one.person for one in sittings if False in (i.passed for i in one.items)}


def _reason_to_leave_out(row: Observation, inattentive: dict[str, str]) -> str:
    found = labels(row)
    reasons = {
        "practice": "practice" in found,
        "inattentive": row.sitting in inattentive,
        "seen": "seen" in found,
        "contract": "contract" in found,
        "irregular": not select([row], ("revised",)),
        "missing": row.probability is None,
        "ungraded": not is_scored(row),
    }
    return next((reason for reason in reasons if reasons[reason]), "")


def _baselines(
    people: Sequence[Observation], models: Sequence[Observation], conditions: Conditions
) -> list[Baseline]:
    from calibtui._stats import paired  # numpy is slow to import

    found = []
    by_condition = (
        (*key, condition, [row for row in rows if settings_of(row) == condition])
        for key, rows in _grouped(models)
        for condition in sorted(set(map(settings_of, rows)))
    )
    for model, marks, phase, condition, theirs in by_condition:
        ours = [row for row in people if row.phase == phase]
        our_tasks, their_tasks = set(map(_task, ours)), set(map(_task, theirs))
        shared = our_tasks & their_tasks & {row.task_hash for row in ours}
        if not shared:
            continue
        first, second = ([row for row in side if _task(row) in shared] for side in (ours, theirs))
        found.append(
            Baseline(
                model,
                marks,
                phase,
                paired.compare(
                    [_row(row, row.participant) for row in first], [_row(row, "") for row in second]
                ),
                people_only=len(our_tasks - shared),
                model_only=len(their_tasks - shared),
                condition=condition,
                people_conditions=tuple(sorted(set(map(conditions.of, first)))),
            )
        )
    return found


def _onlookers(
    people: Sequence[Observation], models: Sequence[Observation], conditions: Conditions
) -> list[Onlookers]:
    from calibtui._stats import paired

    stated = {_moment(row): row for row in models}
    revised = {_answer(row): row for row in people if row.timing == "revised"}
    found = []
    for (model, marks, phase), rows in _grouped(r for r in people if r.timing == "scheduled"):
        matched = [row for row in rows if _moment(row) in stated]
        if not matched:
            continue
        first = [_row(row, row.participant) for row in matched]
        second = [_row(stated[_moment(row)], row.participant) for row in matched]
        twice = [
            (ours, _row(revised[_answer(row)], row.participant), theirs)
            for row, ours, theirs in zip(matched, first, second, strict=True)
            if _answer(row) in revised
        ]
        found.append(
            Onlookers(
                model,
                tuple(mark for mark in marks if mark != "observer"),
                phase,
                paired.compare(first, second, same_episodes=True),
                forecasts=len(matched),
                episodes=len({row.episode for row in matched}),
                sway=_sway(*zip(*twice, strict=True)) if twice else None,
                model_conditions=tuple(sorted(set(map(settings_of, matched)))),
                people_conditions=tuple(sorted(set(map(conditions.of, matched)))),
            )
        )
    return found


def _sway(before: Sequence["Row"], after: Sequence["Row"], shown: Sequence["Row"]) -> Sway:
    from calibtui._stats import paired

    pull = paired.pull(before, *([row.probability for row in rows] for rows in (after, shown)))
    return Sway(len(before), pull, paired.compare(after, before, same_episodes=True))


def _grouped(
    rows: Iterable[Observation],
) -> list[tuple[tuple[str, tuple[str, ...], str], list[Observation]]]:
    groups: dict[tuple[str, tuple[str, ...], str], list[Observation]] = defaultdict(list)
    for row in rows:
        groups[row.solver, tuple(labels(row)), row.phase].append(row)
    order = list(map(str, PHASES))
    keys = sorted(groups, key=lambda key: (key[0], order.index(key[2]), key[1]))
    return [(key, groups[key]) for key in keys]


def _task(row: Observation) -> str:
    """An imported trajectory has no digest, so its task is never taken for one of ours."""
    return row.task_hash or f"{row.task_set}/{row.task}"


def _moment(row: Observation) -> tuple[str, str, int | None]:
    return row.episode, row.phase, row.step


def _answer(row: Observation) -> tuple[object, ...]:
    return row.participant, row.sitting, *_moment(row)


def _row(row: Observation, person: str) -> "Row":
    from calibtui._stats.paired import Row

    return Row(_task(row), person, row.episode, row.probability or 0.0, row.outcome == "pass")
