"""Runs jobs: episodes, continuations, questions and games.

The scheduler decides when a job may start. It limits concurrency, backs off when a provider limits
the rate, admits jobs under the cap, and stops a model that keeps failing or fails its trial.
"""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from calibtui._core.background import task_group
from calibtui._core.episode import new_id
from calibtui._core.errors import InputError
from calibtui._core.events import Event, replies_in
from calibtui._core.messages import Fragment, Retry
from calibtui._core.review import is_final
from calibtui._core.timeline import own_forecasts, spend_of, verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Grading, Signal, Watcher
from calibtui._estimators.registry import needs_trial, trial_failure
from calibtui._participants.registry import kind_of
from calibtui._providers.base import HOPELESS_FAULTS, PASSING_FAULTS
from calibtui._providers.metering import SpendingStopped, metered
from calibtui._runs.caps import UNKNOWN_COST, Cap, CostEstimate, Ticket
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.task_checks import LeftOut

MOST_IN_A_ROW = 3  # each after the provider's own retries
_LONGEST_HOLD = 60.0

Server = tuple[str, str | None]  # a provider, and its base URL


class JobResult(NamedTuple):
    """What the scheduler needs to know of how one try at a job ended."""

    finished: bool = False  # it ran to its end, so its cost is a guide to others of its kind
    fault: str = ""  # the kind of provider error that ended it
    why: str = ""  # with no fault, a reason to start nothing more on this provider
    events: Sequence[Event] = ()  # new ones, for the estimator's trial


@dataclass(eq=False, kw_only=True)
class Job(ABC):
    """One piece of paid work. Making one does nothing, so a queue of them can be lazy."""

    setup: Setup  # the model that it sends requests to
    id: str = field(default_factory=new_id)
    estimate: CostEstimate | None = None  # None if unknown; the cap admits an empty one always
    kind: Hashable = None  # shared by jobs that are expected to cost alike
    may_overlap: bool = False  # the next job may start while this one is being graded
    label: str = ""  # names its model and condition if the estimator's trial stops them

    @abstractmethod
    async def run(self, slot: "Slot") -> JobResult:
        """Do the work, whose requests are metered, and pass every signal to `slot.hear`.

        An exception other than SpendingStopped cancels the other jobs, and is raised to the caller.
        """

    def ended(self) -> None:  # noqa: B027
        """Called after `run` has returned, unless the job is to be tried again."""


class Stop(NamedTuple):
    """Why some jobs were not started."""

    why: str
    who: str = ""  # a model or a provider; empty if the cause is not theirs
    refused: bool = False  # what was asked for turned out to be impossible

    def __str__(self) -> str:
        return f"{self.who} was stopped. {self.why}" if self.who else self.why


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

        Such work is not counted, or a few tasks that always fail would stop every resumed run
        before it reached the rest. Nor is a task that is too long for the model's context.
        """
        if self.hopeless or not fault:
            return
        self.latest, self.hopeless = why, fault in HOPELESS_FAULTS
        self.in_a_row += not again and fault != "context"

    def succeeded(self) -> None:
        self.in_a_row = 0


@dataclass
class EstimatorTrial:
    """Whether one model gives what one condition's estimator reads, such as log-probabilities."""

    passed: bool = False  # from then on, a reply without it is only a missing forecast
    failure: str = ""  # with the remedy

    def hear(self, events: Sequence[Event]) -> None:
        """Pass or fail the trial, from the new events of an episode that has ended."""
        if self.passed or self.failure:
            return
        self.failure = trial_failure(events)
        self.passed = not self.failure and any(one.exchanges for one in own_forecasts(events))


@dataclass
class ProviderLimiter:
    """Limits the jobs on one server.

    The limit halves on a rate limit and climbs back by one for each round of replies, as in TCP.
    """

    provider: str
    most: int
    running: int = 0
    grading: int = 0  # those of the running that have nothing more to ask of the provider
    paused: int = 0  # those of the running that wait for the rate limit to ease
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
        """Whether another job may start.

        A job that is being graded gives up its place, unless that is the only one.
        """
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


class Scheduler:
    """Starts jobs as concurrency, rate limits and the cap allow.

    The defaults suit `run`, `fork`, `ask` and `game`, where any stop ends all the work.
    """

    def __init__(
        self,
        cap: Cap | None = None,
        concurrency: int | Callable[[str], int] = 1,
        *,
        tries: int = 1,
        first_alone: bool = False,
        keep_going: bool = False,
    ) -> None:
        """`concurrency` is the most jobs at once, or a function that gives it for each provider.

        A job that ends in a fault which may pass gets `tries` in all. With `first_alone`, one job
        tests each server's key, and each model's trial, before others join it. With `keep_going`,
        a stop affects only the model or the server that caused it.
        """
        self.cap = cap or Cap(math.inf, "dollars")
        self.limiters: dict[Server, ProviderLimiter] = {}
        self.running: dict[str, Job] = {}
        self.stops: list[Stop] = []
        self._concurrency, self._tries = concurrency, tries
        self._first_alone, self._keep_going = first_alone, keep_going
        self._failures: dict[str, Failures] = defaultdict(Failures)  # by model
        self._dropped: set[str] = set()  # models
        self._trials: dict[Setup, EstimatorTrial] = defaultdict(EstimatorTrial)
        self._on_trial: set[Setup] = set()
        self._changed = asyncio.Event()

    @property
    def stopped(self) -> str:
        """The first reason for which it stopped starting jobs, or empty."""
        return self.stops[0].why if self.stops else ""

    async def run(self, *queues: Iterable[Job]) -> None:
        """Start each queue's jobs in order, with the queues side by side, and wait for them all.

        A queue ends at the first job whose server has been stopped. Without `keep_going`, a failed
        trial of an estimator raises InputError.
        """
        async with task_group() as group:
            for jobs in queues:
                group.create_task(self._feed(jobs, group))
        refusal = next((stop for stop in self.stops if stop.refused), None)
        if refusal and not self._keep_going:
            raise InputError("The model was stopped", refusal.why)

    def limiter(self, setup: Setup) -> ProviderLimiter:
        provider = setup.participant.partition("/")[0]
        if (server := (provider, setup.base_url)) not in self.limiters:
            most = self._concurrency(provider) if callable(self._concurrency) else self._concurrency
            proven = not (self._first_alone and kind_of(setup.participant).uses_provider)
            self.limiters[server] = ProviderLimiter(provider, most, proven=proven)
        return self.limiters[server]

    def has_stopped(self, setup: Setup) -> bool:
        """Whether no more of this model's jobs, under this condition, will start."""
        if self.limiter(setup).stopped or setup.participant in self._dropped:
            return True
        return bool(self._trials[setup].failure or (self.stops and not self._keep_going))

    def stop(self, stop: Stop, model: str = "") -> None:
        """Record a stop, once. Given a model, start no more of its jobs."""
        if stop not in self.stops:
            self.stops.append(stop)
        if model:
            self._dropped.add(model)

    def wake(self) -> None:
        """Wake everything that waits for room, so that it checks again."""
        self._changed.set()
        self._changed.clear()

    async def wait(self, seconds: float) -> None:
        """Wait for `wake`, or for so many seconds unless that is zero."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds or None):
                await self._changed.wait()

    async def _feed(self, jobs: Iterable[Job], group: asyncio.TaskGroup) -> None:
        again: deque[tuple[Job, int]] = deque()
        under_way: set[Slot] = set()
        fresh = zip(jobs, repeat(1))
        while (turn := next(fresh, None) or (again.popleft() if again else None)) or under_way:
            if turn is None:  # one that is under way may yet come round again
                await self.wait(0)
            elif slot := await self._admit(turn[0]):
                under_way.add(slot)
                group.create_task(self._run_job(slot, turn[1], again, under_way))
            elif self.limiter(turn[0].setup).stopped or not self._keep_going:
                return

    async def _admit(self, job: Job) -> "Slot | None":
        """Wait until the job may start. Return None if it never may."""
        setup, limiter = job.setup, self.limiter(job.setup)
        failures = self._failures[setup.participant]
        guess = UNKNOWN_COST if job.estimate is None else self.cap.guess_from(job.estimate)
        while not self.has_stopped(setup):
            hold = limiter.hold
            if failures.cause:
                if not limiter.running:  # until then, one that is under way could still succeed
                    self.stop(Stop(failures.cause, setup.participant), setup.participant)
                    continue
            elif not hold and self._has_room(job):
                if ticket := self.cap.admit(job.kind, guess):
                    limiter.running += 1
                    self.running[job.id] = job
                    if self._first_alone and self._awaits_trial(setup):
                        self._on_trial.add(setup)
                    return Slot(self, job, limiter, failures, ticket, alone=not limiter.proven)
                if self.cap.stopped:
                    self._stop_server(limiter, Stop(self.cap.stopped))
                    continue
            await self.wait(hold)
        return None

    def _has_room(self, job: Job) -> bool:
        full = not callable(self._concurrency) and len(self.running) >= self._concurrency
        return self.limiter(job.setup).has_room and not (full or job.setup in self._on_trial)

    def _awaits_trial(self, setup: Setup) -> bool:
        return needs_trial(setup.condition) and not self._trials[setup].passed

    async def _run_job(
        self, slot: "Slot", tries: int, again: deque[tuple[Job, int]], under_way: set["Slot"]
    ) -> None:
        job, result = slot.job, JobResult()
        try:
            with metered(slot.ticket):
                result = await job.run(slot)
        except SpendingStopped as stop:
            result = JobResult(why=str(stop))
        finally:
            del self.running[job.id]
            under_way.remove(slot)
            slot.limiter.running -= 1
            slot.limiter.grading -= slot.grading
            self._on_trial.discard(job.setup)
            self.cap.release(slot.ticket, finished=result.finished)
            self.wake()
        self._stop_what_would_fail(slot, result)
        if result.fault in PASSING_FAULTS and tries < self._tries and not slot.limiter.stopped:
            again.append((job, tries + 1))
        else:
            job.ended()

    def _stop_what_would_fail(self, slot: "Slot", result: JobResult) -> None:
        """Stop the model, or the server, whose other jobs would end as this one did."""
        job, limiter, fault = slot.job, slot.limiter, result.fault
        model, trial = job.setup.participant, self._trials[job.setup]
        trial.hear(result.events)
        if trial.failure:
            self.stop(Stop(trial.failure, job.label or model, refused=True))
        never_answered = not self._first_alone or (slot.alone and not limiter.proven)
        if fault == "model":
            self.stop(Stop(result.why, model), model)
        elif fault == "key" or (fault == "unreachable" and never_answered):
            self._stop_server(limiter, Stop(result.why, limiter.provider))
        elif fault == "unreachable":
            limiter.proven = False  # one job goes alone, to see whether the server is back
        elif result.why and not fault:
            self._stop_server(limiter, Stop(result.why))

    def _stop_server(self, limiter: ProviderLimiter, stop: Stop) -> None:
        if not limiter.stopped:
            limiter.stopped = stop.why
            self.stop(stop)
            self.wake()


@dataclass(eq=False)
class Slot:
    """A running job's place in the scheduler, through which it reports what happens."""

    scheduler: Scheduler
    job: Job
    limiter: ProviderLimiter
    failures: Failures  # of its model. The job counts each episode or contract here
    ticket: Ticket
    alone: bool  # it started before the server had answered
    grading: bool = False

    def hear(self, signal: Signal) -> None:
        """Adjust the server's concurrency to its replies and its rate limits."""
        limiter = self.limiter
        if isinstance(signal, Retry) and signal.throttled:
            limiter.slow_down(signal.wait)
        elif isinstance(signal, Event) and replies_in(signal):
            limiter.answered()
        elif isinstance(signal, Fragment) and not limiter.proven:
            limiter.proven = True
        elif isinstance(signal, Grading) and self.job.may_overlap and not self.grading:
            self.grading = True
            limiter.grading += 1
        else:
            return
        self.scheduler.wake()

    async def may_go_on(self) -> bool:
        """Wait between the parts of a long job while its server is backing off.

        Return False if the job should stop here, because its model or server has been stopped.
        """
        limiter = self.limiter
        limiter.paused += 1
        try:
            while not self.scheduler.has_stopped(self.job.setup):
                hold = limiter.hold
                if not hold and limiter.running - limiter.paused < limiter.width:
                    return True
                await self.scheduler.wait(hold)
            return False
        finally:
            limiter.paused -= 1


BuildEpisode = Callable[[], Awaitable[LiveEpisode]]


def _ignore(live: LiveEpisode) -> None:
    pass


@dataclass(eq=False, kw_only=True)
class EpisodeJob(Job):
    """Plays an episode or a continuation, new or resumed, to its outcome."""

    runner: Runner
    build: BuildEpisode
    on_start: Callable[[LiveEpisode], None] = _ignore  # may set `live.show`
    on_end: Callable[[LiveEpisode], None] = _ignore  # of an interrupted one too
    on_left_out: Callable[[LeftOut], None] | None = None  # without it, LeftOut is raised
    live: LiveEpisode | None = field(default=None, init=False)  # while it is being played

    async def run(self, slot: Slot) -> JobResult:
        self.live = None
        try:
            self.live = await self.build()
            return await self.play(self.live, slot)
        except LeftOut as refusal:
            if self.on_left_out is None:
                raise
            self.live = None
            self.on_left_out(refusal)
            return JobResult()
        except asyncio.CancelledError:
            if self.live and self.live.events:
                self.ended()
            raise

    async def play(self, live: LiveEpisode, slot: Slot) -> JobResult:
        paid_for, earlier = len(live.events), verdict(live.events)
        self.on_start(live)
        add_watcher(live, slot.hear)
        grade = await self.runner.play(live, self.setup)
        if len(live.events) == paid_for:  # it had ended, or its agent cannot be resumed
            return JobResult()
        if finished := is_final(grade):
            slot.failures.succeeded()
        elif live.fault not in HOPELESS_FAULTS:  # which the scheduler acts on at once
            again = bool(earlier and earlier.outcome == "error")
            slot.failures.failed(live.fault, grade.detail, again=again)
        why = ""
        if live.fault or (grade.outcome == "interrupted" and not at_its_limit(live)):
            why = grade.detail
        elif live.episode.condition.max_cost and spend_of(live.events).unpriced:
            why = grade.detail or "The limit on an episode's cost cannot be kept."
        # Continuations and forks are run for their outcome, whatever becomes of their forecasts.
        asked = live.events[paid_for:] if live.episode.purpose == "probe" else ()
        return JobResult(finished, live.fault, why, asked)

    def ended(self) -> None:
        live, self.live = self.live, None  # so that a list of jobs does not hold every transcript
        if live:
            self.on_end(live)


def add_watcher(live: LiveEpisode, watcher: Watcher) -> None:
    """Show an episode's signals to one more watcher."""
    earlier = live.show

    def show(signal: Signal) -> None:
        earlier(signal)
        watcher(signal)

    live.show = show


def at_its_limit(live: LiveEpisode) -> bool:
    """Whether an episode has spent all that its condition allows one episode."""
    limit = live.episode.condition.max_cost
    return bool(limit and spend_of(live.events).cost >= limit)
