"""A Runner that needs no key, sandbox or task environment, since workers play its episodes."""

import asyncio
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from calibtui._core.episode import Episode, is_simulated
from calibtui._core.errors import CalibError, StoreError
from calibtui._core.events import Event, Finished
from calibtui._core.grades import Grade
from calibtui._core.messages import OnStream, Reply, Request
from calibtui._core.review import is_final
from calibtui._core.timeline import verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._providers.base import ModelInfo, Provider
from calibtui._providers.connect import refuse_login, trust_question
from calibtui._providers.trust import Untrusted
from calibtui._runs.cluster import worker_calls
from calibtui._runs.cluster.coordinator_callbacks import CoordinatorCallbacks
from calibtui._runs.cluster.pool import Pool, SchedulerLost
from calibtui._runs.cluster.wire import Unfit, WorkerLost
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.task_checks import Checker
from calibtui._sandbox.base import Limits, Result, Sandbox
from calibtui._tasks.checking import TaskCheck
from calibtui._tasks.needs import may_break_here
from calibtui._tasks.task import Task


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterRunner(Runner):
    pool: Pool
    _endpoints: dict[Hashable, str] = field(default_factory=dict)
    _required: set[str] = field(default_factory=set)

    @cached_property
    def checker(self) -> Checker:
        return _WorkersChecker(self, self.pool)

    async def provider(self, setup: Setup) -> Provider:
        refuse_login(setup.participant, setup.base_url)
        need = worker_calls.model_need(setup)
        async with self.connections.lock:
            if need not in self._endpoints:
                self._endpoints[need] = await self._once_trusted(partial(self._endpoint, setup))
        return _WorkersProvider(self.pool, _vouched(setup), self._endpoints[need])

    async def _endpoint(self, setup: Setup) -> str:
        try:
            return await self.pool.call(worker_calls.endpoint, lambda: (_vouched(setup),))
        except Untrusted as refusal:
            if setup.base_url:  # else the address is the worker's own, to be trusted there
                refusal.question = trust_question(setup.participant, setup.base_url)
            raise

    def named_endpoint(self, setup: Setup) -> str:
        return super().named_endpoint(setup) if setup.base_url else ""  # else the workers say

    async def list_models(self, setup: Setup) -> list[ModelInfo]:
        await self.provider(setup)
        return await self.pool.call(worker_calls.list_models, lambda: (_vouched(setup),))

    async def sandbox(self, task: Task | None = None) -> Sandbox:
        """Given no task, it finds out whether any worker has one."""
        return _WorkersSandbox(
            "" if task else await self.pool.call(worker_calls.sandbox_name, tuple)
        )

    async def require(self, task: Task, source: str) -> None:
        if task.name not in self._required:
            await self.pool.call(worker_calls.insist, lambda: (task, source))
            self._required.add(task.name)

    async def build_episode(
        self, episode: Episode, setup: Setup, task: Task, events: list[Event]
    ) -> LiveEpisode:
        live = await super().build_episode(episode, setup, task, events)
        live.elsewhere = partial(
            self._play, _vouched(self.own_setup(episode, setup)), await self.endpoint(setup)
        )
        return live

    async def _play(self, setup: Setup, endpoint: str, live: LiveEpisode) -> Grade:
        """As `play`. A worker starts from the recorded events, so it can take over from another."""
        await live.flush()
        if (earlier := verdict(live.events)) and is_final(earlier):
            return earlier
        desk = CoordinatorCallbacks(
            live, [order async for order in live.controls.orders(lambda: None)]
        )
        live.fault = ""

        def as_it_stands() -> tuple[object, ...]:
            job = live.episode, setup, endpoint, live.task
            return *job, [*live.events], [*desk.orders], dict(live.track_record)

        needs = worker_calls.model_need(setup), worker_calls.machine_need(live.task)
        try:
            await self.pool.call(worker_calls.play_episode, as_it_stands, needs, desk)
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
        assert desk.ending is not None
        return desk.ending


def _vouched(setup: Setup) -> Setup:
    """Tell the workers if the user chose or trusted this base URL, so that keys may go there."""
    if not setup.base_url or is_simulated(setup.participant):
        return setup
    return replace(setup, trusted=trust_question(setup.participant, setup.base_url) is None)


async def _end_if_open(live: LiveEpisode, grade: Grade) -> bool:
    if not live.events or verdict(live.events):
        return False
    live.start_clock()
    await live.record(Finished(step=live.step, grade=grade))
    return True


class _WorkersChecker(Checker):
    def __init__(self, runner: Runner, pool: Pool) -> None:
        super().__init__(runner.sandbox)
        self._runner, self.pool = runner, pool

    async def known_problems(self, tasks: Sequence[Task]) -> dict[str, TaskCheck]:
        """Those that every worker has. The rest are found as each task's turn comes."""
        doubtful = list(filter(may_break_here, tasks))
        problems: dict[str, TaskCheck] = {}
        for link in await self.pool.workers() if doubtful else ():
            with suppress(Unfit, WorkerLost):
                problems = await link.call(worker_calls.known_problems, (doubtful,), None)
                doubtful = [task for task in doubtful if task.id in problems]
            if not doubtful:
                return {}
        if problems:
            self._runner.say("Tasks are set up and checked on the workers, so mend them there.")
        return problems

    async def insist(self, task: Task, source: str) -> None:
        """The worker that gets the episode does this first, and `play` raises its LeftOut."""


@dataclass(frozen=True)
class _WorkersProvider:
    pool: Pool
    setup: Setup
    endpoint: str

    async def complete(self, request: Request, on_stream: OnStream) -> Reply:
        return await self.pool.call(worker_calls.complete, lambda: (self.setup, request))

    async def close(self) -> None:
        """The workers close their own."""


@dataclass(frozen=True)
class _WorkersSandbox:
    """Stands in for the workers' sandboxes, so that no solver's code can run on the coordinator."""

    name: str

    async def run(self, argv: Sequence[str], folder: Path, limits: Limits) -> Result:
        raise CalibError("This cannot be run on a cluster", "Leave out --cluster.")

    async def run_pytest(self, plan: Mapping[str, object], folder: Path, limits: Limits) -> Result:
        return await self.run((), folder, limits)
