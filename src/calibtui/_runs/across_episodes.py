"""Runs the estimators that need other episodes: agreement, and the fitted combination.

The others are the same solver's ordinary episodes under the same condition. Each is seen through
`estimator_view`, like the episode itself.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from calibtui._core.condition import Phase
from calibtui._core.episode import Episode, is_simulated
from calibtui._core.errors import InputError
from calibtui._core.events import Checkpoint, Event, Forecast, steers
from calibtui._core.timeline import is_graded, steps_taken, through_step, verdict
from calibtui._core.visibility import EstimatorView, estimator_view
from calibtui._estimators.agreement import agreement, work_of
from calibtui._estimators.fitted import Example, features_of, fitted_chances
from calibtui._estimators.named import FITTED
from calibtui._runs.retrospective import seen_at
from calibtui._runs.steps import StepRule, phase_at
from calibtui._store import reading
from calibtui._store.store import Store
from calibtui._store.table_episodes import TABLE

Wanted = Mapping[str, Sequence[int]]  # steps, by episode
Scores = dict[tuple[str, int], float]  # by episode and step
Explain = Callable[[str], None]  # is told why some have no score


async def peers_of(store: Store, episode: Episode) -> tuple[list[Episode], list[Episode]]:
    """List an episode with its peers, and then those that can be scored from that list.

    One that is not ordinary, such as a steered one, is no peer of theirs, and so is scored alone.
    """
    original = episode
    while original.parent:  # a fork shares its steps, so it is no other attempt
        original = await store.read(reading.find_episode, original.parent)
    peers = [
        one
        for one in await store.read(reading.peers_of, episode.id)
        if (one.id == episode.id or one.id != original.id)
        and (one.imported_from == TABLE) == (episode.imported_from == TABLE)  # it holds no work
    ]
    if _is_ordinary(episode, await store.read(reading.all_events, episode)):
        return peers, peers
    return peers, [one for one in peers if one.id == episode.id]


async def agreements(
    store: Store, peers: Sequence[Episode], wanted: Wanted, explain: Explain
) -> Scores:
    by_task: dict[tuple[str, str], list[Episode]] = defaultdict(list)
    for episode in peers:
        by_task[episode.task_name, episode.task_hash].append(episode)
    scores: Scores = {}
    for attempts in by_task.values():
        if any(one.id in wanted for one in attempts):
            stored = [(one, await store.read(reading.all_events, one)) for one in attempts]
            scores |= await asyncio.to_thread(_agreements_on_task, stored, wanted, explain)
    return scores


def _agreements_on_task(
    attempts: Sequence[tuple[Episode, Sequence[Event]]], wanted: Wanted, explain: Explain
) -> Scores:
    """At MID it compares the work up to the same step, and at POST the finished work."""
    works: dict[tuple[int, int], frozenset[str]] = {}

    def work(index: int, step: int | None) -> frozenset[str]:
        episode, events = attempts[index]
        at = steps_taken(events) if step is None else min(step, steps_taken(events))
        if (index, at) not in works:
            diffs = [one.diff for one in through_step(events, at) if isinstance(one, Checkpoint)]
            works[index, at] = work_of(_view(episode, events, at), diffs)
        return works[index, at]

    # One that the provider cut short says nothing by differing.
    whole = [at for at, (one, events) in enumerate(attempts) if _ran_to_its_end(one, events)]
    scores: Scores = {}
    for index, (episode, events) in enumerate(attempts):
        others = [at for at in whole if at != index]
        if episode.id in wanted and not others:
            explain("it needs two attempts at a task. Set repeats = 2 or more in a study")
        for step in wanted.get(episode.id, ()) if others else ():
            at = None if phase_at(episode, events, step) == "post" else step
            scores[episode.id, step] = agreement(work(index, at), [work(n, at) for n in others])
    return scores


async def fitted(
    rule: StepRule, store: Store, peers: Sequence[Episode], wanted: Wanted, explain: Explain
) -> Scores:
    """Fit each phase apart, to the steps that the rule gives of every episode."""
    by_phase: dict[Phase, dict[tuple[str, int], Example]] = defaultdict(dict)

    def add(episode: Episode, events: Sequence[Event]) -> None:
        grade, numbers = verdict(events), _numbers_by_step(episode, events)
        learnt_from = is_graded(grade) and _is_ordinary(episode, events)
        passed = grade.outcome == "pass" if grade and learnt_from else None
        for step in rule.to_ask(events):
            if step <= steps_taken(events):
                view = _view(episode, events, step)
                example = Example(episode.task_name, features_of(view), numbers[step], passed)
                by_phase[view.phase][episode.id, step] = example

    for episode in peers:
        await asyncio.to_thread(add, episode, await store.read(reading.all_events, episode))
    scores: Scores = {}
    shortages = []
    for phase, examples in by_phase.items():
        if any(step in wanted.get(one, ()) for one, step in examples):
            try:
                chances = await asyncio.to_thread(fitted_chances, [*examples.values()])
            except InputError as too_few:
                shortages.append((phase, too_few.cause))
            else:
                scores.update(zip(examples, chances, strict=True))
    for phase, why in shortages if scores else shortages[-1:]:
        explain(f"at {phase.upper()} {why}" if scores else why)
    return scores


def _view(episode: Episode, events: Sequence[Event], step: int) -> EstimatorView:
    phase = phase_at(episode, events, step)
    return estimator_view(seen_at(episode, events, step), phase, episode.task_kind)


def _is_ordinary(episode: Episode, events: Sequence[Event]) -> bool:
    return episode.purpose == "probe" and not any(map(steers, events))


def _ran_to_its_end(episode: Episode, events: Sequence[Event]) -> bool:
    return phase_at(episode, events, steps_taken(events)) == "post"


def _numbers_by_step(episode: Episode, events: Sequence[Event]) -> dict[int, dict[object, float]]:
    """Gather the other estimators' numbers, without any that a person chose or gave.

    A simulated observer's count only for a simulated solver, whose fit is labelled so.
    """
    numbers: dict[int, dict[object, float]] = defaultdict(dict)
    for one in (event for event in events if isinstance(event, Forecast)):
        ordinary = one.timing == ("alongside" if one.observer else "scheduled")
        ordinary &= is_simulated(episode.solver) or not is_simulated(one.forecaster)
        if ordinary and one.probability is not None and one.estimator != FITTED:
            numbers[one.step][one.forecaster, one.variant, one.observer] = one.probability
    return numbers
