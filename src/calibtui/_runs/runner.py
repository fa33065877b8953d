"""Puts a participant, a task, a sandbox and the database together into an episode."""

import asyncio
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from typing import Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.background import Waiter
from calibtui._core.condition import Condition
from calibtui._core.episode import Episode, new_id, now
from calibtui._core.errors import InputError
from calibtui._core.events import Event, Finished, Forecast
from calibtui._core.grades import Grade
from calibtui._episodes.agents.commands import pinned
from calibtui._episodes.live import Blobs, LiveEpisode
from calibtui._episodes.play import budget_for, play
from calibtui._forecasts.track_record import shown_record
from calibtui._participants.base import Participant, ParticipantContext
from calibtui._participants.registry import kind_of
from calibtui._providers import trust
from calibtui._providers.base import ModelInfo, Provider
from calibtui._providers.connect import connect, endpoint_of, list_models
from calibtui._runs.frontend import Frontend
from calibtui._runs.task_checks import Checker
from calibtui._runs.validation import check_episode, with_own_seed
from calibtui._sandbox.agent_process import require_confining
from calibtui._sandbox.base import Sandbox
from calibtui._sandbox.choose import choose_sandbox
from calibtui._store import corrections, reading, workspaces, writing
from calibtui._store.store import Store
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tasks.task import Task
from calibtui._tasks.workspaces import require_base

T = TypeVar("T")


class Setup(Struct, frozen=True):
    """Who is asked, where, and how."""

    participant: str
    base_url: str | None = None
    condition: Condition = Condition()
    trusted: bool = False  # set only by a cluster's coordinator: workers may send keys to base_url


class Executor(ABC):
    """Where requests are sent from and episodes are played: this machine, or a cluster's workers.

    All of a Lab's runners share one, so each provider is connected to once.
    """

    def __init__(self) -> None:
        self.providers: dict[tuple[str, str | None, str], Provider] = {}
        self.connecting = asyncio.Lock()

    async def close(self) -> None:
        while self.providers:
            await self.providers.popitem()[1].close()

    @abstractmethod
    async def connect(self, setup: Setup, wait_on: Waiter) -> Provider: ...

    @abstractmethod
    def named_endpoint(self, setup: Setup) -> str:
        """Return a model's address if that can be told with no key and no connection."""

    @abstractmethod
    async def list_models(self, setup: Setup) -> list[ModelInfo]: ...

    @abstractmethod
    async def sandbox(self, task: Task | None = None) -> Sandbox: ...

    @abstractmethod
    def new_checker(self) -> Checker: ...

    @abstractmethod
    async def require(self, task: Task, source: str) -> None:
        """Raise CalibError, with the remedy, if an episode of this task could not be restored."""

    @abstractmethod
    async def play(self, live: LiveEpisode, setup: Setup, endpoint: str) -> Grade: ...


class LocalExecutor(Executor):
    def __init__(self, sandbox: str = "auto") -> None:
        super().__init__()
        self._sandbox = sandbox

    async def connect(self, setup: Setup, wait_on: Waiter) -> Provider:
        return await connect(
            setup.participant,
            base_url=setup.base_url,
            tools=setup.condition.tools,
            wait_on=wait_on,
            trusted=setup.trusted,
        )

    def named_endpoint(self, setup: Setup) -> str:
        return endpoint_of(setup.participant, setup.base_url)

    async def list_models(self, setup: Setup) -> list[ModelInfo]:
        provider = setup.participant.partition("/")[0]
        return await list_models(provider, base_url=setup.base_url, trusted=setup.trusted)

    async def sandbox(self, task: Task | None = None) -> Sandbox:
        environment = task.environment if task else None
        return await asyncio.to_thread(choose_sandbox, self._sandbox, environment)

    def new_checker(self) -> Checker:
        return Checker(self.sandbox)

    async def require(self, task: Task, source: str) -> None:
        await asyncio.to_thread(require_base, task)

    async def play(self, live: LiveEpisode, setup: Setup, endpoint: str) -> Grade:
        return await play(live)


@dataclass(frozen=True, eq=False)
class Runner:
    """Builds the episodes of one session. It holds nothing of its own that needs closing."""

    store: Store
    kind: str  # of the session, such as "run" or "study"
    frontend: Frontend = field(default_factory=Frontend)
    _: KW_ONLY
    executor: Executor = field(default_factory=LocalExecutor)
    pace: float = 0.0  # slows simulations down enough to be watched
    session: str = field(default_factory=new_id)

    def with_person(self, person: Callable[[str], Participant]) -> Self:
        """Return a runner of the same session, for which `person(name)` answers as a person."""
        return dataclasses.replace(self, frontend=dataclasses.replace(self.frontend, person=person))

    def in_session(self, session: str) -> Self:
        """Return a runner that adds its episodes to another session."""
        return dataclasses.replace(self, session=session)

    @cached_property
    def checker(self) -> Checker:
        return self.executor.new_checker()

    def say(self, message: str) -> None:
        self.frontend.say(message)

    async def prepare(
        self, setup: Setup, task: Task, source: str, episode_id: str = ""
    ) -> LiveEpisode:
        """Build a new episode, not yet begun. A refusal here leaves no trace in the database."""
        if not episode_id:  # a study's job keeps the version that it was laid out with
            setup = await with_agent_found(setup)
        episode = await self.describe(setup, task, source)
        episode = replace(episode, id=episode_id or episode.id)
        await self.checker.require_usable(task, source)
        return await self.build_episode(episode, setup, task, [])

    async def reopen(self, episode: Episode, base_url: str | None = None) -> LiveEpisode:
        """Load a stored episode, ready to continue from its last event."""
        if episode.origin == "imported":
            raise InputError("An imported episode cannot be continued", "Try forking it.")
        if episode.origin == "attached":
            raise InputError("An attached episode cannot be continued", "Attach the agent again.")
        events = await self.store.read(reading.all_events, episode)
        task = await self.task_of(episode)
        return await self.build_episode(episode, setup_of(episode, base_url), task, events)

    async def describe(self, setup: Setup, task: Task, source: str) -> Episode:
        """Validate the setup against the task, and return a new episode's record, not stored."""
        check_episode(setup.participant, setup.condition, task)
        return Episode(
            id=new_id(),
            session=self.session,
            started=now(),
            solver=setup.participant,
            endpoint=await self.endpoint(setup),
            task_set=task.set,
            task=task.id,
            task_kind=task.kind,
            title=task.title,
            tier=task.tier,
            domain=task.domain,
            task_hash=task.digest(),
            task_source=source,
            condition=setup.condition,
            origin="simulated" if kind_of(setup.participant).simulated else "live",
        )

    async def build_episode(
        self, episode: Episode, setup: Setup, task: Task, events: list[Event]
    ) -> LiveEpisode:
        """Attach a participant, a sandbox and the database to an episode and its events."""
        unconfined = task.kind == "question" or episode.origin == "attached"
        sandbox = None if unconfined else await self.sandbox(task)
        if sandbox and sandbox.name and episode.condition.has_outside_agent:
            require_confining(sandbox.name)
        setup = self._own_setup(episode, setup)
        participant = await self.participant(
            setup, task, sandbox, paced=episode.purpose != "continuation"
        )

        async def save(event: Event, blobs: Blobs) -> None:
            author = event.forecaster if isinstance(event, Forecast) else episode.solver
            confirmed = isinstance(event, Finished) or kind_of(author).interactive
            write = self.store.write if confirmed else self.store.write_unsynced
            await write(writing.record, episode, self.kind, event, blobs)

        async def read_blobs(snapshot: str) -> Blobs:
            return await self.store.read(workspaces.blobs_of, snapshot)

        live = LiveEpisode(episode, task, participant, sandbox, save, read_blobs, events)
        live.as_reviewed = lambda grade: self.store.read(corrections.as_reviewed, episode, grade)
        live.track_record = await shown_record(self.store, episode, episode.condition)
        return live

    async def play(self, live: LiveEpisode, setup: Setup) -> Grade:
        """Play an episode that was built with this setup, wherever the executor plays them."""
        endpoint = await self.endpoint(setup)
        return await self.executor.play(live, self._own_setup(live.episode, setup), endpoint)

    def _own_setup(self, episode: Episode, setup: Setup) -> Setup:
        """Derive a seed for this episode, if it is a study's job or not an ordinary episode."""
        if self.kind == "study" or episode.purpose != "probe":
            return replace(setup, condition=with_own_seed(setup.condition, episode))
        return setup

    async def participant(
        self,
        setup: Setup,
        task: Task | None = None,
        sandbox: Sandbox | None = None,
        *,
        paced: bool = True,
    ) -> Participant:
        """Create whoever the setup names: to attempt a task or, without one, only to be asked."""
        kind = kind_of(setup.participant)
        context = ParticipantContext(
            name=setup.participant,
            condition=setup.condition,
            connect=partial(self.provider, setup),
            person=self.frontend.person,
            task=task if kind.simulated else None,
            budget=budget_for(task, setup.condition.max_steps) if task else 1,
            sandbox=sandbox,
            pace=self.pace if paced else 0.0,
        )
        return await kind.create(context)

    async def endpoint(self, setup: Setup) -> str:
        if not kind_of(setup.participant).uses_provider:
            return ""
        return (await self.provider(setup)).endpoint

    async def provider(self, setup: Setup) -> Provider:
        key, executor = (setup.participant, setup.base_url, setup.condition.tools), self.executor
        async with executor.connecting:
            if key not in executor.providers:
                connecting = partial(executor.connect, setup, self.frontend.wait_on)
                executor.providers[key] = await self._once_trusted(connecting)
        return executor.providers[key]

    async def list_models(self, setup: Setup) -> list[ModelInfo]:
        return await self._once_trusted(partial(self.executor.list_models, setup))

    async def _once_trusted(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Run `attempt`. If its address is untrusted, ask the user, and retry on a yes."""
        try:
            return await attempt()
        except trust.Untrusted as refusal:
            question = refusal.question
            if not (question and await self.frontend.ask_trust(question)):
                raise
        await asyncio.to_thread(trust.add, question.provider, question.url)
        return await attempt()

    async def sandbox(self, task: Task | None = None) -> Sandbox:
        return await self.executor.sandbox(task)

    async def task_of(self, episode: Episode) -> Task:
        """Load the exact task that an episode ran on.

        Raises InputError if it is gone or changed.
        """
        try:
            task_set = await asyncio.to_thread(load_tasks, episode.task_source)
            task = find_task(task_set, episode.task)
        except InputError as error:
            raise InputError(
                f"The task {episode.task_name} can no longer be found ({error.cause})",
                "Put it back, or say where it is with `calibtui fork --tasks`.",
            ) from None
        if task.digest() != episode.task_hash:
            raise InputError(
                f"The task {episode.task_name} has changed since this episode ran",
                "Restore it as it was, or start a new episode on it.",
            )
        return task

    async def close_abandoned(self) -> None:
        if await self.store.read(writing.abandoned_episodes):
            await self.store.write(writing.close_abandoned)


async def with_agent_found(setup: Setup) -> Setup:
    """Look for the setup's outside agent, if it has one, and note its version."""
    if not setup.condition.agent:
        return setup
    return replace(setup, condition=await asyncio.to_thread(pinned, setup.condition))


def setup_of(episode: Episode, base_url: str | None = None) -> Setup:
    """Return the setup that an episode ran with. An imported file's endpoint is never used."""
    remembered = episode.endpoint if episode.origin != "imported" else ""
    return Setup(episode.solver, base_url or remembered or None, episode.condition)
