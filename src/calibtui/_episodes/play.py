"""Plays an episode from wherever it stands to an outcome, whatever goes wrong on the way."""

import asyncio
from functools import partial

from calibtui._core.errors import CalibError, InputError, StoreError
from calibtui._core.events import Finished, Started
from calibtui._core.grades import Grade
from calibtui._core.review import awaits_review, is_final
from calibtui._core.timeline import latest_snapshot, verdict
from calibtui._episodes import prompts
from calibtui._episodes.asking import ask_as_scheduled, follow_orders
from calibtui._episodes.grading import grade_live_answer, grade_work
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Grading, Notice
from calibtui._episodes.solvers.base import AttemptOver, SolverContext, Submission
from calibtui._episodes.solvers.registry import check_can_resume, ending_of, solver_for
from calibtui._providers.base import ProviderError
from calibtui._providers.metering import SpendingStopped
from calibtui._sandbox.workspace import Workspace, opened
from calibtui._tasks.task import Task
from calibtui._tasks.workspaces import first_snapshot, restore_workspace


async def play(live: LiveEpisode) -> Grade:
    """Play the episode to its grade. Call it again to go on after an error or an interruption.

    Raises StoreError if events cannot be saved; they are kept for the next call.
    """
    live.start_clock()
    live.fault = ""
    try:
        await live.flush()
        earlier = verdict(live.events)
        if earlier and (is_final(earlier) or not _can_resume(live)):
            return earlier
        if not live.events:
            await _start(live)
        elif earlier:
            await live.resume()
        grade = await _solve_and_grade(live)
    except asyncio.CancelledError:
        await end_as_cancelled(live)
        raise
    except SpendingStopped as stop:
        grade = Grade("interrupted", "cost limit", str(stop))
    except ProviderError as error:
        live.fault = error.fault
        grade = Grade("error", "provider", str(error))
    except (CalibError, OSError) as error:
        if isinstance(error, StoreError) or not live.events:
            raise
        grade = Grade("error", "environment", str(error))
    if awaits_review(grade) and live.as_reviewed:
        grade = await live.as_reviewed(grade)
    await _finish(live, grade)
    return grade


async def end_as_cancelled(live: LiveEpisode) -> None:
    await live.flush()  # the ending must follow, and count, all that came before it
    if live.events and verdict(live.events) is None:
        await _finish(live, Grade("interrupted", "cancelled"))


def budget_for(task: Task, max_steps: int | None) -> int:
    return (max_steps or task.max_steps) if task.kind == "repo" else 1


def _can_resume(live: LiveEpisode) -> bool:
    """Say why not, if it cannot. That is no error of the run, whose other episodes go on."""
    try:
        check_can_resume(live.episode, live.events)
    except InputError as refusal:
        live.show(Notice(str(refusal)))
        return False
    return True


async def _solve_and_grade(live: LiveEpisode) -> Grade:
    task, files = live.task, None
    if task.kind == "repo":
        replays = live.episode.condition.has_outside_agent and not ending_of(live.events, task.kind)
        snapshot = live.start.snapshot if replays else latest_snapshot(live.events)
        blobs = await live.read_blobs(snapshot)
        async with opened(partial(restore_workspace, task, snapshot, blobs.__getitem__)) as folder:
            ending = await _solve(live, folder)
            files = await asyncio.to_thread(folder.work)
    else:
        ending = await _solve(live, None)
    await ask_as_scheduled(live, "post")
    await follow_orders(live, "post")
    live.show(Grading())
    if files is None:
        return await grade_live_answer(live)
    assert live.sandbox is not None
    return await grade_work(task, files, ending, live.sandbox)


async def _solve(live: LiveEpisode, workspace: Workspace | None) -> str:
    """Run the solver, and return how the attempt ended."""
    agent = live.episode.condition.agent
    if agent and (ending := ending_of(live.events, live.task.kind)):
        return ending
    if live.episode.condition.has_outside_agent:
        from calibtui._episodes.agents.confined import run_agent  # aiohttp is slow to import

        assert workspace is not None
        return await run_agent(live, workspace)
    solver, context = (
        solver_for(live.episode.condition, live.task.kind),
        SolverContext(live, workspace),
    )
    if live.step == 0:
        await ask_as_scheduled(live, "pre")  # before the solver can touch anything
    try:
        submission = await solver.solve(context)
    except AttemptOver as over:
        submission = Submission(str(over))
    except Exception as error:
        if not agent or isinstance(error, CalibError | SpendingStopped):
            raise
        raise CalibError(f"The agent {agent} raised {type(error).__name__}: {error}") from error
    if not (isinstance(submission, Submission) and isinstance(submission.ending, str)):
        raise CalibError(f"The agent {agent} returned {submission!r}, not a Submission")
    ending = submission.ending or "submitted"
    if agent:  # our own solvers' endings can be told from their steps
        await context.save(ending)
    return ending


async def _start(live: LiveEpisode) -> None:
    task = live.task
    budget = budget_for(task, live.episode.condition.max_steps)
    snapshot = await asyncio.to_thread(first_snapshot, task) if task.kind == "repo" else None
    start = Started(
        system=prompts.system_prompt(task, budget, live.episode.condition),
        prompt=prompts.opening_prompt(task, live.episode.condition),
        tools=prompts.opening_tools(task, live.episode.condition),
        budget=budget,
        snapshot=snapshot.root if snapshot else "",
        sandbox=live.sandbox.name if live.sandbox else "",
        agent=live.episode.condition.agent,
    )
    await live.record(start, snapshot.blobs if snapshot else None)


async def _finish(live: LiveEpisode, grade: Grade) -> None:
    await live.record(Finished(step=live.step, grade=grade))
