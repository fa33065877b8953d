"""What a worker can be asked to do, with its own keys, sandbox and environments."""

import asyncio
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from calibtui._core.condition import Phase
from calibtui._core.episode import Episode
from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Event
from calibtui._core.messages import Fragment, Reply, Request, Retry
from calibtui._episodes.controls import Order
from calibtui._episodes.live import Blobs, LiveEpisode
from calibtui._episodes.play import play
from calibtui._episodes.signals import Acting, Asking, Notice, Signal
from calibtui._providers.base import ModelInfo
from calibtui._providers.connect import with_own_login
from calibtui._providers.metering import Quote, Settle, SpendingStopped, metered
from calibtui._runs.cluster.coordinator_callbacks import CoordinatorCallbacks
from calibtui._runs.cluster.wire import Unfit
from calibtui._runs.cluster.worker import Line
from calibtui._runs.runner import Setup
from calibtui._sandbox.base import Sandbox
from calibtui._tasks.checking import TaskCheck
from calibtui._tasks.needs import unmet_needs
from calibtui._tasks.task import Task


def model_need(setup: Setup) -> Hashable:
    return setup.participant, setup.base_url, setup.trusted


def machine_need(task: Task) -> Hashable:
    return task.kind == "question", task.environment, task.checkout


async def endpoint(line: Line, setup: Setup) -> str:
    with _or_unfit(model_need(setup)):
        return await line.runner.endpoint(_own(setup))


async def list_models(line: Line, setup: Setup) -> list[ModelInfo]:
    await endpoint(line, setup)
    return await line.runner.list_models(_own(setup))


async def complete(line: Line, setup: Setup, request: Request) -> Reply:
    await endpoint(line, setup)
    return await (await line.runner.provider(_own(setup))).complete(request, lambda signal: None)


async def sandbox_name(line: Line) -> str:
    with _or_unfit("sandbox"):
        return (await line.runner.sandbox()).name


async def known_problems(line: Line, tasks: Sequence[Task]) -> dict[str, TaskCheck]:
    with _or_unfit("sandbox"):
        return await line.runner.checker.known_problems(tasks)


async def insist(line: Line, task: Task, source: str) -> None:
    await _sandbox_for(line, task, source)


async def play_episode(
    line: Line,
    episode: Episode,
    setup: Setup,
    expected_endpoint: str,
    task: Task,
    events: list[Event],
    orders: Sequence[Order],
    track_record: Mapping[Phase, str],
) -> None:
    if (own := await endpoint(line, setup)) != expected_endpoint:
        problem = f"{setup.participant} is at {own} there, but this run uses {expected_endpoint}"
        hint = "Give every worker the same base URL, or pass --base-url."
        raise Unfit(model_need(setup), InputError(problem, hint))
    sandbox = await _sandbox_for(line, task, episode.task_source)
    participant = await line.runner.participant(_own(setup), task, sandbox)
    replying = False

    async def save(event: Event, blobs: Blobs) -> None:
        await line.ask(CoordinatorCallbacks.record, event, dict(blobs), live.fault)

    async def read_blobs(snapshot: str) -> Blobs:
        return await line.ask(CoordinatorCallbacks.blobs_of, snapshot)

    def show(signal: Signal) -> None:
        """Nobody reads the stream, but its first piece shows that the key is good."""
        nonlocal replying
        if isinstance(signal, Retry | Notice) or (isinstance(signal, Fragment) and not replying):
            line.tell(CoordinatorCallbacks.show, signal)
        if isinstance(signal, Acting | Asking | Fragment):
            replying = isinstance(signal, Fragment)

    live = LiveEpisode(episode, task, participant, sandbox, save, read_blobs, events, show)
    live.track_record = track_record
    for order in orders:
        live.controls.order(order)
    with metered(_CoordinatorsMeter(line)):
        await play(live)


async def _sandbox_for(line: Line, task: Task, source: str) -> Sandbox | None:
    """A task that is broken or flaky here is not offered elsewhere, where luck might clear it."""
    with _or_unfit(machine_need(task)):
        if await asyncio.to_thread(unmet_needs, [task]):
            await line.runner.checker.insist(task, source)  # for its words
        sandbox = None if task.kind == "question" else await line.runner.sandbox(task)
    await line.runner.checker.insist(task, source)
    return sandbox


def _own(setup: Setup) -> Setup:
    return replace(setup, base_url=with_own_login(setup.participant, setup.base_url))


@contextmanager
def _or_unfit(need: Hashable) -> Iterator[None]:
    try:
        yield
    except CalibError as error:
        raise Unfit(need, error) from None


@dataclass(frozen=True)
class _CoordinatorsMeter:
    line: Line

    async def reserve(self, quote: Quote) -> Settle:
        if refusal := await self.line.ask(CoordinatorCallbacks.reserve, quote):
            raise SpendingStopped(refusal)
        return lambda paid: self.line.tell(CoordinatorCallbacks.settle, paid)
