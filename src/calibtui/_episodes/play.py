"""Take an episode from wherever it stands to an outcome, whatever goes wrong on the way."""

import asyncio

from calibtui._core.errors import CalibError, StoreError
from calibtui._core.events import Finished, Started
from calibtui._core.grades import Grade
from calibtui._core.review import awaits_review, is_final
from calibtui._core.timeline import verdict
from calibtui._episodes import prompts
from calibtui._episodes.agent import agent_loop
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.one_shot import one_shot
from calibtui._providers.base import ProviderError
from calibtui._providers.metering import SpendingStopped
from calibtui._tasks.task import Task
from calibtui._tasks.tools import tools_for
from calibtui._tasks.workspaces import first_snapshot


async def play(live: LiveEpisode) -> Grade:
    """Call it again to go on after an error or an interruption.

    Raises StoreError if events cannot be saved; they are kept for the next call.
    """
    if live.elsewhere:
        return await live.elsewhere(live)
    live.start_clock()
    live.fault = ""
    try:
        await live.flush()
        earlier = verdict(live.events)
        if earlier and is_final(earlier):
            return earlier
        if not live.events:
            await _start(live)
        elif earlier:
            await live.resume()
        grade = await (agent_loop(live) if live.task.kind == "repo" else one_shot(live))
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


async def _start(live: LiveEpisode) -> None:
    task = live.task
    budget = budget_for(task, live.episode.condition.max_steps)
    snapshot = await asyncio.to_thread(first_snapshot, task) if task.kind == "repo" else None
    start = Started(
        system=prompts.system_prompt(task, budget, live.episode.condition),
        prompt=prompts.opening_prompt(task, live.episode.condition),
        tools=tools_for(task) if task.kind == "repo" else (),
        budget=budget,
        snapshot=snapshot.root if snapshot else "",
        sandbox=live.sandbox.name if live.sandbox else "",
    )
    await live.record(start, snapshot.blobs if snapshot else None)


async def _finish(live: LiveEpisode, grade: Grade) -> None:
    await live.record(Finished(step=live.step, grade=grade))
