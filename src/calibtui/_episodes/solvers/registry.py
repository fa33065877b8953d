"""Chooses the solver for a condition, and says how a stored attempt ended."""

from collections.abc import Sequence

from calibtui._core.condition import Condition
from calibtui._core.episode import Episode
from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Acted, Checkpoint, Event, Told
from calibtui._core.registry import Registry
from calibtui._core.timeline import opening, steps_taken
from calibtui._episodes.solvers.base import Solver
from calibtui._episodes.solvers.one_shot import OneShot
from calibtui._episodes.solvers.tool_loop import ToolLoop, how_it_ended

# Those that `Condition.agent` names.
SOLVERS = Registry[Solver](
    "agent",
    "calibtui._episodes.solvers",
    "SOLVER",
    "calibtui.solvers",
    reserved=dict.fromkeys(("one-shot", "tool-loop"), "It is the default, so name no agent."),
)


def solver_for(condition: Condition, kind: str) -> Solver:
    """Return the solver for tasks of this kind. Raises if it is not installed."""
    if not (name := condition.agent):
        return ToolLoop() if kind == "repo" else OneShot()
    solver = SOLVERS.get(name)
    if isinstance(solver, type) or not all(hasattr(solver, one) for one in ("solve", "resumable")):
        raise CalibError(
            f"The agent {name!r} is not an object with `solve` and `resumable`",
            "Correct its entry point, or uninstall its package.",
        )
    return solver


def check_solver(condition: Condition, kind: str) -> None:
    """Raise unless the condition's agent is installed, and suits tasks of this kind."""
    if not condition.has_outside_agent:
        solver_for(condition, kind)
    if condition.agent and kind != "repo":
        raise InputError(
            f"The agent {condition.agent} works in a repository, and a {kind} task has none",
            "Use repo tasks, as in --tasks repo or --tasks SET:repo, or name no agent.",
        )


def check_can_fork(episode: Episode) -> None:
    """Raise InputError unless the episode's solver can go on from any stored step."""
    replayed = episode.condition.has_outside_agent
    if not (replayed or solver_for(episode.condition, episode.task_kind).resumable):
        raise InputError(
            f"The agent {episode.condition.agent} keeps state that is not stored, so its episodes "
            "cannot be forked or resumed",
            "Run the task again from the start.",
        )


def check_can_resume(episode: Episode, events: Sequence[Event]) -> None:
    """Like `check_can_fork`, except that any solver can start afresh or have its work graded."""
    begun = any(isinstance(event, Acted | Told | Checkpoint) for event in events)
    if begun and not ending_of(events, episode.task_kind):
        check_can_fork(episode)


def ending_of(events: Sequence[Event], kind: str) -> str:
    """Return how the attempt in these events ended, or nothing if it had not. Loads no plug-in."""
    start = opening(events)
    if kind != "repo" or start is None:
        return "submitted" if steps_taken(events) else ""
    if not start.agent:
        return how_it_ended(events, start.budget)
    return next((one.ending for one in events if isinstance(one, Checkpoint) and one.ending), "")
