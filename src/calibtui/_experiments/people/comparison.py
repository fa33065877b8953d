"""People against models, on what both have done and on nothing else."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import TYPE_CHECKING

from calibtui._core.condition import PHASES
from calibtui._core.episode import is_human
from calibtui._core.review import NEAR_MISS
from calibtui._experiments.people.conditions import Asked, Conditions, settings_of
from calibtui._experiments.people.progress import sittings_in
from calibtui._forecasts.groups import labels, withheld
from calibtui._forecasts.levels import levels_note
from calibtui._forecasts.loading import load_frame
from calibtui._forecasts.tally import is_binary, is_graded
from calibtui._store.observations import Observation
from calibtui._store.people import SittingRow
from calibtui._store.store import Store

if TYPE_CHECKING:
    from calibtui._stats.influence import Finding
    from calibtui._stats.paired import Paired, Pull, Row

Rows = Sequence[Observation]
_OF_PROBABILITIES = ("confidence", "overconfidence", "brier", "auroc")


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
    tests: Mapping[str, "Finding"]  # of each difference, in every case that a verdict must survive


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
    tests: Mapping[str, "Finding"]


@dataclass(frozen=True)
class Comparisons:
    baselines: list[Baseline]
    onlookers: list[Onlookers]
    left_out: dict[str, int]  # people's forecasts, each under the first reason that applies
    inattentive: tuple[str, ...]  # people left out for failing an attention check
    unshared: tuple[str, ...]  # models that have no task and phase in common with the solvers
    levels: str = ""  # how the solvers of adaptive runs compare


async def compare(
    store: Store, study: str | None = None, *, attentive_only: bool = True, pooled: bool = False
) -> Comparisons:
    """Each of people's conditions is compared apart, unless they are to be `pooled`."""
    sittings = await sittings_in(store, study)
    rows = await asyncio.to_thread((await load_frame(store)).observations)
    if study is not None:
        ids = {one.id for one in sittings}
        rows = [row for row in rows if row.sitting in ids or not is_human(row.participant)]
    inattentive = _inattentive(sittings) if attentive_only else {}
    return await asyncio.to_thread(compare_rows, rows, Conditions(sittings), inattentive, pooled)


def compare_rows(
    rows: Rows, conditions: Conditions, inattentive: Mapping[str, str] = {}, pooled: bool = False
) -> Comparisons:
    """Blocking. `inattentive` has the person in each sitting that is to be left out."""
    from calibtui._forecasts.frame import Frame  # numpy is slow to import

    people, left_out = [], Counter[str]()
    for row in rows:
        if is_human(row.participant) and row.asked:
            if reason := _reason_to_leave_out(row, inattentive):
                left_out[reason] += 1
            if reason in ("", "waiting", "ungraded"):  # a verdict must survive these
                people.append(row)
    models = [
        row
        for row in rows
        if not (is_human(row.participant) or row.observer or withheld(row))
        and row.probability is not None
    ]
    people = _with_digests(people, models)
    apart: dict[tuple[str, ...], list[Observation]] = defaultdict(list)
    for row in people:
        apart[() if pooled else conditions.of(row)].append(row)
    baselines: list[Baseline] = []
    onlookers: list[Onlookers] = []
    for _, theirs in sorted(apart.items()):
        baselines += _baselines([row for row in theirs if not row.observer], models, conditions)
        onlookers += _onlookers([row for row in theirs if row.observer], models, conditions)
    adaptive = [row for row in people if row.adaptive and not row.observer]
    sets = {row.task_set for row in adaptive}
    adaptive += [row for row in models if row.adaptive and row.task_set in sets]
    levels = levels_note(Frame.of_observations(adaptive))
    people, models = list(filter(is_graded, people)), list(filter(is_graded, models))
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
        levels,
    )


def _with_digests(people: Rows, models: Rows) -> list[Observation]:
    """A table names a task and no more. Take it for the models' task of that name, if just one."""
    digests = defaultdict(set)
    for row in models:
        digests[row.task_set, row.task].add(_task(row))
    only = {name: found.pop() for name, found in digests.items() if len(found) == 1}
    return [
        row if row.task_hash else row._replace(task_hash=only.get((row.task_set, row.task), ""))
        for row in people
    ]


def _inattentive(sittings: Iterable[SittingRow]) -> dict[str, str]:
    """The person in each sitting that has a failed attention or comprehension check."""
    return {one.id: one.person for one in sittings if one.checks_failed}


def _reason_to_leave_out(row: Observation, inattentive: Mapping[str, str]) -> str:
    found = labels(row)
    reasons = {
        "practice": "practice" in found,
        "inattentive": row.sitting in inattentive,
        "seen": "seen" in found,
        "contract": "contract" in found,
        "irregular": withheld(row, ("revised",)),
        "missing": row.probability is None,
        "waiting": row.reason == NEAR_MISS,
        "ungraded": not is_graded(row),
    }
    return next((reason for reason in reasons if reasons[reason]), "")


def _baselines(people: Rows, models: Rows, conditions: Conditions) -> list[Baseline]:
    found = []
    by_condition = (
        (*key, condition, [row for row in rows if settings_of(row) == condition])
        for key, rows in _grouped(models)
        for condition in sorted(set(map(settings_of, rows)))
    )
    for model, marks, phase, condition, theirs in by_condition:
        ours = [row for row in people if row.phase == phase]
        graded = [list(filter(is_graded, side)) for side in (ours, theirs)]
        first, _ = _on_shared_tasks(*graded)
        if not first:
            continue
        paired, tests = _tested(_as_solvers, ours, theirs, same_episodes=False)
        people_only, model_only = (len(set(map(_task, side))) - paired.tasks for side in graded)
        asked = tuple(sorted(set(map(conditions.of, first))))
        found.append(
            Baseline(model, marks, phase, paired, people_only, model_only, condition, asked, tests)
        )
    return found


def _on_shared_tasks(ours: Rows, theirs: Rows) -> tuple[Rows, Rows]:
    shared = {row.task_hash for row in ours} & set(map(_task, theirs))
    return [r for r in ours if _task(r) in shared], [r for r in theirs if _task(r) in shared]


def _as_solvers(ours: Rows, theirs: Rows) -> "Paired | None":
    from calibtui._stats import paired  # numpy is slow to import

    first, second = _on_shared_tasks(ours, theirs)
    if not first:
        return None
    return paired.compare([_row(r, r.participant) for r in first], [_row(r, "") for r in second])


def _as_forecasters(ours: Rows, theirs: Rows) -> "Paired | None":
    from calibtui._stats import paired

    stated = {_moment(row): row for row in theirs}
    matched = [row for row in ours if _moment(row) in stated]
    first = [_row(row, row.participant) for row in matched]
    second = [_row(stated[_moment(row)], row.participant) for row in matched]
    return paired.compare(first, second, same_episodes=True) if matched else None


def _tested(
    measure: Callable[[Rows, Rows], "Paired | None"], *sides: Rows, same_episodes: bool
) -> tuple["Paired", dict[str, "Finding"]]:
    """The comparison as scored, less the figures that would mislead, and the test of each."""
    from calibtui._stats.paired import Difference
    from calibtui._stats.verdicts import AS_SCORED, Case, cases, combined

    def supposing(rows: Rows, case: Case) -> Rows:
        outcome = {None: None, False: "fail", True: "pass"}[case.ungraded]
        rows = [row if is_graded(row) else row._replace(outcome=outcome) for row in rows]
        return [row for row in rows if row.outcome and (case.forced or not row.constrained)]

    rows = [row for side in sides for row in side]
    ungraded = [not all(map(is_graded, side)) for side in sides]
    every = cases(ungraded=any(ungraded), forced=any(row.constrained for row in rows))
    ways: dict[object, tuple[Case, ...]] = {case: (case, case) for case in every}
    if all(ungraded) and not same_episodes:  # the two sides' errors may go opposite ways
        ways |= {way: way for way in permutations((Case(False), Case(True)))}
    found = {key: measure(*map(supposing, sides, way)) for key, way in ways.items()}
    paired = found[AS_SCORED]
    assert paired
    # A yes or no is no probability. Only long episodes have a MID, and the longest have most.
    unfit = [
        *_OF_PROBABILITIES * any(map(is_binary, rows)),
        *["accuracy"] * (rows[0].phase == "mid"),
    ]
    tests = {
        name: combined({key: _test(one, name) for key, one in found.items()})
        for name in paired.figures
        if name not in unfit
    }
    figures = paired.figures | dict.fromkeys(unfit, Difference(None, None))
    return replace(paired, figures=figures), tests


def _test(paired: "Paired | None", name: str) -> "Finding":
    from calibtui._stats.influence import Finding
    from calibtui._stats.verdicts import from_interval

    if paired is None or (value := paired.figures[name].value) is None:
        return Finding()
    if (interval := paired.figures[name].interval) is None:
        return Finding(value)
    return from_interval(value, interval, paired.figures[name].degrees + 1)


def _onlookers(people: Rows, models: Rows, conditions: Conditions) -> list[Onlookers]:
    stated = {_moment(row): row for row in models}
    revised = {_answer(row): row for row in people if row.timing == "revised"}
    found = []
    for (model, marks, phase), rows in _grouped(r for r in people if r.timing == "scheduled"):
        ours = [row for row in rows if _moment(row) in stated]
        matched = list(filter(is_graded, ours))
        if not matched:
            continue
        theirs = [stated[_moment(row)] for row in ours]
        paired, tests = _tested(_as_forecasters, ours, theirs, same_episodes=True)
        twice = [
            [
                _row(one, row.participant)
                for one in (row, revised[_answer(row)], stated[_moment(row)])
            ]
            for row in matched
            if _answer(row) in revised and "brier" in tests
        ]
        found.append(
            Onlookers(
                model,
                tuple(mark for mark in marks if mark != "observer"),
                phase,
                paired,
                forecasts=len(matched),
                episodes=len({row.episode for row in matched}),
                sway=_sway(*zip(*twice, strict=True)) if twice else None,
                model_conditions=tuple(sorted(set(map(settings_of, matched)))),
                people_conditions=tuple(sorted(set(map(conditions.of, matched)))),
                tests=tests,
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
