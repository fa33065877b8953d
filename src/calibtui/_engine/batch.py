"""Many episodes at once, and picking up where an earlier run stopped."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial

from calibtui._core.cancelling import task_group
from calibtui._core.errors import InputError
from calibtui._core.timeline import spend_of
from calibtui._engine.checks import LeftOut
from calibtui._engine.runner import Runner, Setup
from calibtui._engine.token_trial import TokenTrial
from calibtui._protocols.live import LiveEpisode
from calibtui._protocols.play import play
from calibtui._providers.base import HOPELESS_FAULTS
from calibtui._store import reading
from calibtui._tasks.model import Task

Job = Callable[[], Awaitable[LiveEpisode]]


def fresh_jobs(runner: Runner, setup: Setup, tasks: Sequence[Task], source: str) -> list[Job]:
    return [partial(runner.prepare, setup, task, source) for task in tasks]


async def resumed_jobs(
    runner: Runner, setup: Setup, tasks: Sequence[Task], source: str
) -> list[Job]:
    """Rejoin the last run like this one. Its graded episodes cost nothing to play again."""
    await runner.close_abandoned()
    earlier = await runner.store.read(
        reading.latest_run, setup.participant, source, setup.condition.id
    )
    if earlier:
        runner.session = earlier[0].session
    if await runner.store.read(reading.session_is_running, runner.session):
        raise InputError("That run is still going in another process", "Wait for it, or stop it.")
    if earlier and (was := earlier[0].endpoint) and was != (await runner.provider(setup)).endpoint:
        raise InputError(f"That run was on {was}", "Give that --base-url, or leave out --resume.")
    by_task = {(episode.task, episode.task_hash): episode for episode in earlier}

    async def job(task: Task) -> LiveEpisode:
        episode = by_task.get((task.id, task.digest()))
        if episode is None:
            return await runner.prepare(setup, task, source)
        events = await runner.store.read(reading.all_events, episode)
        return await runner.seated(episode, setup, task, events)

    return [partial(job, task) for task in tasks]


async def run_jobs(
    jobs: Iterable[Job],
    concurrency: int,
    on_end: Callable[[LiveEpisode], None],
    on_left_out: Callable[[LeftOut], None] | None = None,
) -> None:
    """Play each job and report it, interrupted ones too. Stops if the provider is hopeless.

    Raises InputError if token probability is asked of a model that gives none.
    """
    waiting = iter(jobs)
    hopeless = False
    trial = TokenTrial()

    async def worker() -> None:
        nonlocal hopeless
        while not (hopeless or trial.failure) and (job := next(waiting, None)):
            try:
                live = await job()
            except LeftOut as refusal:
                if on_left_out is None:
                    raise
                on_left_out(refusal)
                continue
            paid_for = len(live.events)
            try:
                await play(live)
            except asyncio.CancelledError:
                if live.events:
                    on_end(live)
                raise
            on_end(live)
            if live.episode.purpose == "probe":  # others are run for their outcome
                trial.hear(live.events[paid_for:])
            unkeepable_limit = live.episode.condition.max_cost and spend_of(live.events).unpriced
            hopeless = hopeless or live.fault in HOPELESS_FAULTS or bool(unkeepable_limit)

    async with task_group() as workers:
        for _ in range(concurrency):
            workers.create_task(worker())
    if trial.failure:
        raise InputError("The model was stopped", trial.failure)
