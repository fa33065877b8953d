"""Runs many jobs at once, under a cap, and stops when a provider keeps failing."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat

from calibtui._core.background import task_group
from calibtui._core.errors import InputError
from calibtui._core.events import Event
from calibtui._core.review import is_final
from calibtui._core.timeline import own_forecasts, spend_of, verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.play import play
from calibtui._participants.token_probability import withheld
from calibtui._providers.base import HOPELESS_FAULTS
from calibtui._providers.metering import metered
from calibtui._runs.caps import UNKNOWN_COST, Cap, Ticket
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.task_checks import LeftOut
from calibtui._store import reading, studies
from calibtui._tasks.task import Task

MOST_IN_A_ROW = 3  # each after the provider's own retries


@dataclass
class Failures:
    """One model's errors since it last finished something."""

    in_a_row: int = 0
    latest: str = ""
    hopeless: bool = False

    @property
    def cause(self) -> str:
        """Why nothing more should start, or empty. A success still under way can lift it."""
        if self.hopeless:
            return self.latest
        if self.in_a_row < MOST_IN_A_ROW:
            return ""
        return f"{self.in_a_row} in a row ended in a provider's error. The last: {self.latest}"

    def failed(self, fault: str, why: str, *, again: bool = False) -> None:
        """Count an error. `again` marks work that had failed before.

        That is not counted, or a few tasks that always fail would stop every resumed run before it
        reached the rest. Nor is a task that is too long for the model's context.
        """
        if self.hopeless or not fault:
            return
        self.latest, self.hopeless = why, fault in HOPELESS_FAULTS
        self.in_a_row += not again and fault != "context"

    def succeeded(self) -> None:
        self.in_a_row = 0


@dataclass
class LogprobsCheck:
    """Of one model under one condition."""

    passed: bool = False  # from then on, a reply without them is only a missing forecast
    failure: str = ""  # with the remedy

    def hear(self, events: Sequence[Event]) -> None:
        """Of an episode that has ended."""
        if self.passed or self.failure:
            return
        self.failure = withheld(events)
        self.passed = not self.failure and any(one.exchanges for one in own_forecasts(events))


_LONGEST_HOLD = 60.0


@dataclass
class ProviderLimiter:
    """Halves on a rate limit and climbs back by one for each round of successes, as TCP does."""

    provider: str
    most: int
    running: int = 0
    grading: int = 0  # those of the running that have nothing more to ask of the provider
    proven: bool = False  # one job goes alone until it is answered, so a wrong key fails only that
    stopped: str = ""  # why no more will be started
    _window: float = 0.0
    _hold_until: float = 0.0

    def __post_init__(self) -> None:
        self._window = self.most

    @property
    def width(self) -> int:
        return int(self._window) if self.proven else 1

    @property
    def has_room(self) -> bool:
        """A job that is being graded gives up its place, though never the last one."""
        return not self.hold and self.running - min(self.grading, self.width - 1) < self.width

    @property
    def hold(self) -> float:
        """Seconds until a new job may start."""
        return max(self._hold_until - time.monotonic(), 0.0)

    @property
    def throttled(self) -> bool:
        return self.proven and self.width < self.most

    def slow_down(self, wait: float) -> None:
        if not self.hold:  # one burst of refusals counts once
            self._window = max(self._window / 2, 1.0)
        self._hold_until = max(self._hold_until, time.monotonic() + min(wait, _LONGEST_HOLD))

    def answered(self) -> None:
        self.proven = True
        self._window = min(self._window + 1 / self._window, self.most)


Job = Callable[[], Awaitable[LiveEpisode]]


def fresh_jobs(runner: Runner, setup: Setup, tasks: Sequence[Task], source: str) -> list[Job]:
    return [partial(runner.prepare, setup, task, source) for task in tasks]


async def rejoin(runner: Runner, setup: Setup, source: str) -> Runner:
    """Return a runner in the session of the last run like this one, if there was one."""
    await runner.close_abandoned()
    earlier = await runner.store.read(
        reading.latest_run, setup.participant, source, setup.condition.id
    )
    if not earlier:
        return runner
    if await runner.store.read(reading.session_is_running, earlier[0].session):
        raise InputError("That run is still going in another process", "Wait for it, or stop it.")
    if (was := earlier[0].endpoint) and was != (await runner.provider(setup)).endpoint:
        raise InputError(f"That run was on {was}", "Give that --base-url, or leave out --resume.")
    return runner.in_session(earlier[0].session)


async def resumed_jobs(
    runner: Runner, setup: Setup, tasks: Sequence[Task], source: str
) -> list[Job]:
    """Return jobs for a rejoined run. Its graded episodes cost nothing to play again."""
    earlier = await runner.store.read(
        reading.latest_run, setup.participant, source, setup.condition.id
    )
    by_task = {(episode.task, episode.task_hash): episode for episode in earlier}

    async def job(task: Task) -> LiveEpisode:
        episode = by_task.get((task.id, task.digest()))
        if episode is None:
            return await runner.prepare(setup, task, source)
        events = await runner.store.read(reading.all_events, episode)
        return await runner.build_episode(episode, setup, task, events)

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
    trial, failures, one_ended = LogprobsCheck(), Failures(), asyncio.Event()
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
