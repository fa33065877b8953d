"""Many episodes at once, and picking up where an earlier run stopped."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import repeat

from calibtui._core.cancelling import task_group
from calibtui._core.errors import InputError
from calibtui._core.review import is_final
from calibtui._core.timeline import spend_of, verdict
from calibtui._engine.checks import LeftOut
from calibtui._engine.failing import Failures
from calibtui._engine.runner import Runner, Setup
from calibtui._engine.spending import UNKNOWN_COST, Cap, Ticket
from calibtui._engine.token_trial import TokenTrial
from calibtui._protocols.live import LiveEpisode
from calibtui._protocols.play import play
from calibtui._providers.metering import metered
from calibtui._store import reading, studies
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


async def finished_tasks(runner: Runner) -> set[str]:
    """The ids of the tasks that the rejoined run has no more to spend on."""
    begun = await runner.store.read(studies.begun, runner.session)
    episodes = await runner.store.read(reading.session_episodes, runner.session)
    return {one.task for one in episodes if begun[one.id].outcome in ("pass", "fail", "ungraded")}


async def run_jobs(
    jobs: Iterable[Job],
    concurrency: int,
    on_end: Callable[[LiveEpisode], None],
    on_left_out: Callable[[LeftOut], None] | None = None,
    cap: Cap | None = None,
    guesses: Iterable[tuple[Hashable, float]] | None = None,
) -> str:
    """Play each job and report it, interrupted ones too. Return why any were not begun.

    That happens at the cap, or when the provider keeps failing. `guesses` gives each job's kind and
    likely cost, for `Cap.admit`. Raises InputError if token probability is asked of a model that
    gives none.
    """
    cap = cap or Cap(math.inf, "dollars")
    trial, failures, one_ended = TokenTrial(), Failures(), asyncio.Event()
    running, unkeepable = 0, ""

    async def see_through(job: Job, ticket: Ticket) -> None:
        nonlocal running, unkeepable
        finished = False
        try:
            live = await job()
            paid_for, earlier = len(live.events), verdict(live.events)
            try:
                with metered(ticket):
                    grade = await play(live)
            except asyncio.CancelledError:
                if live.events:
                    on_end(live)
                raise
            on_end(live)
            if live.episode.purpose == "probe":  # others are run for their outcome
                trial.hear(live.events[paid_for:])
            if live.episode.condition.max_cost and spend_of(live.events).unpriced:
                unkeepable = grade.detail or "The limit on an episode's cost cannot be kept."
            if finished := is_final(grade) and not is_final(earlier):
                failures.succeeded()
            again = bool(earlier and earlier.outcome == "error")
            failures.failed(live.fault, grade.detail, again=again)
        except LeftOut as refusal:
            if on_left_out is None:
                raise
            on_left_out(refusal)
        finally:
            running -= 1
            cap.release(ticket, finished=finished)
            one_ended.set()

    async def admitted(kind: Hashable, guess: float) -> Ticket | None:
        while True:
            held = failures.cause or trial.failure or unkeepable or running >= concurrency
            ticket = None if held else cap.admit(kind, guess)
            if ticket or not running:
                return ticket
            one_ended.clear()
            await one_ended.wait()

    stop = ""
    async with task_group() as group:
        for job, expected in zip(jobs, guesses or repeat((None, UNKNOWN_COST)), strict=False):
            if not (ticket := await admitted(*expected)):
                stop = failures.cause or unkeepable or cap.stopped
                break
            running += 1
            group.create_task(see_through(job, ticket))
    if trial.failure:
        raise InputError("The model was stopped", trial.failure)
    return stop
