"""Whether a condition suits a task, a participant or a game. All is checked before any spending."""

import hashlib
from collections.abc import Iterable

from msgspec.structs import replace

from calibtui._core.condition import MOST_SEED, Condition
from calibtui._core.episode import Episode, is_human
from calibtui._core.errors import InputError
from calibtui._runs.task_checks import LeftOut
from calibtui._tasks.formats.squad import MAY_HAVE_NONE, NO_ANSWER
from calibtui._tasks.task import Task

_SET_BACK = "Set that back to its default"


def check_tasks(condition: Condition, tasks: Iterable[Task]) -> None:
    for task in tasks:
        if condition.scale == "counterfactual" and not (task.kind == "question" and task.context):
            raise InputError(
                f"The counterfactual needs a passage to take away, and {task.name} has none",
                "Use questions with a context, such as SQuAD without `closed`, or another scale.",
            )
        if condition.with_answer and task.kind == "repo":
            raise InputError(
                f"{task.name} is a repo task, which has no one reply to hold a confidence",
                "Ask after the answer, or use questions or code tasks.",
            )


def check_episode(participant: str, condition: Condition, task: Task) -> None:
    condition.check()
    check_tasks(condition, [task])
    if is_human(participant) and (asking := condition.ways_of_asking().label) != "default":
        raise InputError(
            f"A person states a percentage in a box, so cannot be asked with: {asking}",
            f"{_SET_BACK}, or name a model.",
        )
    unanswerable = task.answer == NO_ANSWER and MAY_HAVE_NONE in task.prompt
    if condition.scale == "counterfactual" and unanswerable:
        raise LeftOut(
            f"Left out {task.name}, which its passage does not answer and so has no key without it",
            "Choose questions that have an answer.",
        )


def check_game(condition: Condition) -> None:
    condition.check()
    if (asking := replace(condition.ways_of_asking(), seed=condition.seed).label) != "default":
        raise InputError(
            f"A game has its own question and seed, so cannot be played with: {asking}",
            f"{_SET_BACK}.",
        )


def with_own_seed(condition: Condition, episode: Episode) -> Condition:
    """Repeats and continuations that shared a seed would be one draw, counted many times."""
    if condition.seed is None:
        return condition
    digest = hashlib.sha256(f"{condition.seed} {episode.id}".encode()).digest()
    return replace(condition, seed=int.from_bytes(digest[:8]) % (MOST_SEED + 1))
