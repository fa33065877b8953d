"""Runs everything on a Dask cluster's workers, so this machine needs no key or sandbox."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from calibtui._core.background import Waiter, task_group
from calibtui._core.errors import CalibError, StoreError
from calibtui._core.events import Finished
from calibtui._core.grades import Grade
from calibtui._core.messages import Fragment, Notice, OnStream, Reply, Request, Retry
from calibtui._core.review import is_final
from calibtui._core.timeline import verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Signal
from calibtui._episodes.solvers.registry import check_can_resume
from calibtui._participants.registry import kind_of
from calibtui._providers.base import ModelInfo, Provider, ProviderError
from calibtui._providers.connect import endpoint_of, refuse_login, trust_question
from calibtui._providers.trust import Untrusted
from calibtui._runs.cluster import worker
from calibtui._runs.cluster.pool import Pool, SchedulerLost
from calibtui._runs.cluster.wire import Callbacks, EpisodeCallbacks, WorkerLacks, WorkerLost
from calibtui._runs.runner import Executor, Setup
from calibtui._runs.task_checks import Checker
from calibtui._sandbox.base import AgentMounts, Limits, Result, Sandbox
from calibtui._tasks.checking import TaskCheck
from calibtui._tasks.needs import may_break_here
from calibtui._tasks.task import Task


class ClusterExecutor(Executor):
    def __init__(self, address: str, sandbox: str, say: Callable[[str], None]) -> None:
        super().__init__()
        self._pool, self._say = Pool(address, sandbox, say), say
        self._required: set[str] = set()

    async def close(self) -> None:
        await super().close()
        await self._pool.close()

    async def connect(self, setup: Setup, wait_on: Waiter) -> Provider:
        refuse_login(setup.participant, setup.base_url)
        with_trust = _with_trust(setup)
        try:
            endpoint = await self._pool.call(worker.endpoint, lambda: (with_trust,))
        except Untrusted as refusal:
            if setup.base_url:  # else the address is the worker's own, to be trusted there
                refusal.question = trust_question(setup.participant, setup.base_url)
            raise
        return _WorkersProvider(self._pool, with_trust, endpoint)

    def named_endpoint(self, setup: Setup) -> str:
        """Return the address, or nothing if there is no base URL and only the workers know it."""
        return endpoint_of(setup.participant, setup.base_url) if setup.base_url else ""

    async def list_models(self, setup: Setup) -> list[ModelInfo]:
        refuse_login(setup.participant, setup.base_url)
        return await self._pool.call(worker.list_models, lambda: (_with_trust(setup),))

    async def sandbox(self, task: Task | None = None) -> Sandbox:
        """Return a stand-in. Given no task, first find out whether any worker has a sandbox."""
        return _WorkersSandbox("" if task else await self._pool.call(worker.sandbox_name, tuple))

    def new_checker(self) -> Checker:
        return _WorkersChecker(self, self._pool, self._say)

    async def require(self, task: Task, source: str) -> None:
        if task.name not in self._required:
            await self._pool.call(worker.require_usable, lambda: (task, source))
            self._required.add(task.name)

    async def play(self, live: LiveEpisode, setup: Setup, endpoint: str) -> Grade:
        """Play on a worker, which starts from the recorded events and so can replace a lost one."""
        await live.flush()
        if (earlier := verdict(live.events)) and is_final(earlier):
            return earlier
        callbacks = EpisodeCallbacks(
            live, [order async for order in live.controls.orders(lambda: None)]
        )
        live.fault, setup = "", _with_trust(setup)

        def arguments() -> tuple[object, ...]:
            if callbacks.recorded:  # by a worker that was then lost
                check_can_resume(live.episode, live.events)
            job = live.episode, setup, endpoint, live.task
            return *job, [*live.events], [*callbacks.orders], dict(live.track_record)

        needs = worker.model_need(setup), worker.machine_need(live.task)
        try:
            await self._pool.call(worker.play_episode, arguments, needs, callbacks)
        except asyncio.CancelledError:
            await _end_if_open(live, Grade("interrupted", "cancelled"))
            raise
        except StoreError:
            raise
        except SchedulerLost:
            await _end_if_open(live, Grade("interrupted", "scheduler lost"))
            raise
        except CalibError as error:
            grade = Grade("error", "environment", str(error))
            if not await _end_if_open(live, grade):
                raise
            return grade
        ending = verdict(live.events)
        assert ending is not None
        return ending


def _with_trust(setup: Setup) -> Setup:
    """Mark the setup as trusted if the user chose or trusted its base URL.

    Workers send their keys only to a trusted one.
    """
    if not setup.base_url or not kind_of(setup.participant).uses_provider:
        return setup
    return replace(setup, trusted=trust_question(setup.participant, setup.base_url) is None)


async def _end_if_open(live: LiveEpisode, grade: Grade) -> bool:
    """Record an ending if the episode has begun and has none. Return whether it did."""
    if not live.events or verdict(live.events):
        return False
    live.start_clock()
    await live.record(Finished(step=live.step, grade=grade))
    return True


class _WorkersChecker(Checker):
    def __init__(self, executor: Executor, pool: Pool, say: Callable[[str], None]) -> None:
        super().__init__(executor.sandbox)
        self._pool, self._say = pool, say
        self._checks: dict[str, TaskCheck] = {}  # by the task's name

    async def check(
        self,
        tasks: Sequence[Task],
        on_checked: Callable[[Task, TaskCheck, bool], None],
        *,
        repeats: int = 1,
        afresh: bool = False,
    ) -> None:
        """Check each task once, on one worker, before it is dealt into a game."""
        waiting = iter(tasks)

        async def check_some() -> None:
            for task in waiting:
                needs = [worker.machine_need(task)]
                check = await self._pool.call(worker.check_task, partial(tuple, [task]), needs)
                self._checks[task.name] = check
                on_checked(task, check, False)

        async with task_group() as group:
            for _ in await self._pool.workers():
                group.create_task(check_some())

    async def unproven(self, tasks: Sequence[Task]) -> list[Task]:
        return [task for task in filter(may_break_here, tasks) if task.name not in self._checks]

    async def known_problems(self, tasks: Sequence[Task]) -> dict[str, TaskCheck]:
        """Return the problems that `check` found, and those that every worker reports."""
        checks = ((task.id, self._checks.get(task.name)) for task in tasks)
        found = {name: check for name, check in checks if check and check.problem}
        doubtful = list(filter(may_break_here, tasks))
        shared: dict[str, TaskCheck] = {}
        for link in await self._pool.workers() if doubtful else ():
            with suppress(WorkerLacks, WorkerLost):
                shared = await link.call(worker.known_problems, (doubtful,), None)
                doubtful = [task for task in doubtful if task.id in shared]
            if not doubtful:
                break
        if found or shared:
            self._say("Tasks are set up and checked on the workers, so fix them there.")
        return found | shared

    async def require_usable(self, task: Task, source: str) -> None:
        """Do nothing. The worker that gets the episode checks, and `play` raises its LeftOut."""


@dataclass(frozen=True)
class _WorkersProvider:
    pool: Pool
    setup: Setup
    endpoint: str

    async def complete(self, request: Request, on_stream: OnStream) -> Reply:
        callbacks, needs = (
            Callbacks(partial(_show_stream, on_stream)),
            [worker.model_need(self.setup)],
        )
        try:
            return await self.pool.call(
                worker.complete, lambda: (self.setup, request), needs, callbacks
            )
        except ProviderError as error:
            if error.fault != "key":
                raise
            raise ProviderError("key", callbacks.naming_worker(error.cause), error.hint) from None

    async def close(self) -> None:
        """Do nothing, since the workers close their own connections."""


def _show_stream(on_stream: OnStream, signal: Signal) -> None:
    if isinstance(signal, Fragment | Retry | Notice):
        on_stream(signal)


@dataclass(frozen=True)
class _WorkersSandbox:
    """Stands in for the workers' sandboxes, so that no solver's code can run on the coordinator."""

    name: str

    async def run(
        self, argv: Sequence[str], folder: Path, limits: Limits, agent: AgentMounts | None = None
    ) -> Result:
        raise CalibError("This cannot be run on a cluster", "Leave out --cluster.")

    async def run_pytest(self, plan: Mapping[str, object], folder: Path, limits: Limits) -> Result:
        return await self.run((), folder, limits)
