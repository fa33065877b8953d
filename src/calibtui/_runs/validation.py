"""Checks that a condition suits a task, a participant or a game, before anything is spent."""

import hashlib
from collections.abc import Iterable

from msgspec.structs import replace

from calibtui._core.condition import MOST_SEED, Condition
from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._episodes.agents.commands import check_agent
from calibtui._episodes.solvers.registry import check_solver
from calibtui._estimators.registry import estimators_for
from calibtui._participants.registry import kind_of
from calibtui._runs.task_checks import LeftOut
from calibtui._tasks.task import Task

_SET_BACK = "Set that back to its default"


def check_tasks(condition: Condition, tasks: Iterable[Task]) -> None:
    """Check that the condition's estimators and solver are installed, and suit each task."""
    estimators = estimators_for(condition)
    for task in tasks:
        check_solver(condition, task.kind)
        for estimator in estimators:
            estimator.check(condition, task)


def check_participant(participant: str, condition: Condition) -> None:
    """Check that the participant can be asked in the condition's way."""
    kind, asking = kind_of(participant), condition.ways_of_asking().label
    if kind.interactive and asking != "default":
        raise InputError(
            f"A person states a percentage in a box, so cannot be asked with: {asking}",
            f"{_SET_BACK}, or name a model.",
        )
    if condition.has_outside_agent:
        check_agent(participant, condition)
    if not all(estimator.suits(kind) for estimator in estimators_for(condition)):
        raise InputError(
            f"{participant} cannot be asked with: {asking}", f"{_SET_BACK}, or name a model."
        )


def check_episode(participant: str, condition: Condition, task: Task) -> None:
    condition.check()
    check_tasks(condition, [task])
    check_participant(participant, condition)
    for estimator in estimators_for(condition):
        if why := estimator.leaves_out(task):
            raise LeftOut(why.cause, why.hint)


def check_game(condition: Condition) -> None:
    condition.check()
    if (asking := replace(condition.ways_of_asking(), seed=condition.seed).label) != "default":
        raise InputError(
            f"A game has its own question and seed, so cannot be played with: {asking}",
            f"{_SET_BACK}.",
        )


def with_own_seed(condition: Condition, episode: Episode) -> Condition:
    """Derive an episode's own seed. Repeats that shared a seed would all be the same sample."""
    if condition.seed is None:
        return condition
    digest = hashlib.sha256(f"{condition.seed} {episode.id}".encode()).digest()
    return replace(condition, seed=int.from_bytes(digest[:8]) % (MOST_SEED + 1))
