"""The worker's end: its link to a coordinator, and the calls that it serves.

Dask runs the four `calibtui_` functions on the worker's own event loop. The calls use the worker's
own keys, sandbox and environments.
"""

import asyncio
import logging
import pickle
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar, cast

from msgspec.structs import replace

from calibtui._configuration.environment import load_settings
from calibtui._core.condition import Phase
from calibtui._core.episode import Episode
from calibtui._core.errors import CalibError, InputError, StoreError
from calibtui._core.events import Event
from calibtui._core.messages import Fragment, Reply, Request, Retry
from calibtui._episodes.controls import Order
from calibtui._episodes.live import Blobs, LiveEpisode
from calibtui._episodes.play import play
from calibtui._episodes.signals import Acting, Asking, Notice, Signal, Watcher
from calibtui._providers.base import ModelInfo
from calibtui._providers.connect import with_own_login
from calibtui._providers.metering import FREE, Charge, Quote, Settle, SpendingStopped, metered
from calibtui._runs.cluster.wire import (
    POLL_SECONDS,
    SILENCE_SECONDS,
    Callbacks,
    EpisodeCallbacks,
    Packet,
    WorkerLacks,
    build,
)
from calibtui._runs.runner import LocalExecutor, Runner, Setup
from calibtui._runs.task_checks import LeftOut
from calibtui._sandbox.base import Sandbox
from calibtui._store.store import Store
from calibtui._tasks.checking import TaskCheck
from calibtui._tasks.needs import unmet_needs
from calibtui._tasks.task import Task

P = ParamSpec("P")
T = TypeVar("T")

_log = logging.getLogger("distributed.worker")
_sessions: dict[str, "_Session"] = {}  # one for each coordinator that is using this worker


async def calibtui_greet(link: str, wanted: str, sandbox: str) -> str:
    """Return this worker's build, and start a session if that is the one `wanted`.

    Every version of calibtui keeps this signature.
    """
    if await asyncio.to_thread(build) == wanted and link not in _sessions:
        _log.addFilter(_is_worth_logging)
        load_settings()
        _sessions[link] = _Session(link, sandbox)
    return build()


async def calibtui_post(link: str, packets: bytes) -> None:
    for packet in pickle.loads(packets):
        _sessions[link].take(packet)


async def calibtui_collect(link: str, dask_worker: Any) -> bytes:
    packets = await _sessions[link].news()
    # The signal that is ending this worker may have ended a solver's tests too, which would fail.
    if dask_worker.status.name not in ("running", "paused"):
        raise ConnectionError("The worker is closing")
    return pickle.dumps(packets)


async def calibtui_leave(link: str) -> None:
    if link in _sessions:
        await _sessions[link].close()


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Filter out the line that Dask would log for each of our messages."""
    return not record.getMessage().startswith("Run out-of-band function 'calibtui_")


class Channel:
    """One call's connection back to the coordinator."""

    def __init__(self, runner: Runner, call: int, send: Callable[[Packet], None]) -> None:
        self.runner = runner
        self._call, self._send = call, send
        self._answer: asyncio.Future[Any] | None = None
        self._asking = asyncio.Lock()
        self._cut = False

    async def ask(
        self,
        question: Callable[Concatenate[Any, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Have the coordinator run a method of its Callbacks. One at a time."""
        async with self._asking:
            if self._answer and not self._answer.done():  # its asker was cancelled
                await asyncio.shield(self._answer)
            if not self._cut:
                self._answer = asyncio.get_running_loop().create_future()
                self._send(Packet(self._call, "ask", (question, args, kwargs)))
                answer = await asyncio.shield(self._answer)
        if self._cut:
            raise StoreError("The coordinator has gone")
        return cast(T, answer)

    def tell(
        self,
        news: Callable[Concatenate[Any, P], None],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        """Have the coordinator run a method of its Callbacks, and do not wait."""
        self._send(Packet(self._call, "tell", (news, args, kwargs)))

    def answer(self, value: object) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(value)

    def cut(self) -> None:
        self._cut = True
        self.answer(None)


class _NoStore(Store):
    async def read(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise StoreError("A worker has no database", "Run this without --cluster.")

    write = read


class _Session:
    def __init__(self, link: str, sandbox: str) -> None:
        self._link = link
        self._runner = Runner(_NoStore(Path()), "worker", executor=LocalExecutor(sandbox))
        self._calls: dict[int, tuple[Channel, asyncio.Task[None]]] = {}
        self._outbox: list[Packet] = []
        self._has_news = asyncio.Event()
        self._heard = time.monotonic()
        self._lease = asyncio.create_task(self._close_when_forgotten())

    def take(self, packet: Packet) -> None:
        if packet.kind == "start":
            channel = Channel(self._runner, packet.call, self._send)
            task = asyncio.create_task(self._run_call(packet.call, channel, *packet.content))
            task.add_done_callback(lambda _: self._calls.pop(packet.call))
            self._calls[packet.call] = channel, task
        elif packet.call in self._calls and packet.kind == "answer":
            self._calls[packet.call][0].answer(packet.content)
        elif packet.call in self._calls:
            self._drop(packet.call)

    async def news(self) -> list[Packet]:
        self._heard = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._has_news.wait()
        self._has_news.clear()
        packets, self._outbox = self._outbox, []
        return packets

    async def close(self) -> None:
        _sessions.pop(self._link, None)
        self._has_news.set()
        await asyncio.gather(*map(self._drop, list(self._calls)), return_exceptions=True)
        await self._runner.executor.close()
        self._lease.cancel()

    def _send(self, packet: Packet) -> None:
        self._outbox.append(packet)
        self._has_news.set()

    def _drop(self, call: int) -> asyncio.Task[None]:
        channel, task = self._calls[call]
        channel.cut()
        task.cancel()
        return task

    async def _run_call(
        self,
        call: int,
        channel: Channel,
        function: Callable[..., Awaitable[object]],
        args: tuple[object],
    ) -> None:
        try:
            self._send(Packet(call, "return", await function(channel, *args)))
        except (CalibError, SpendingStopped, WorkerLacks) as error:
            self._send(Packet(call, "raise", error))
        except Exception as error:
            # Only its kind is sent: nobody has checked that its words hold no key.
            _log.exception("calibtui failed")
            cause = f"A worker failed with {type(error).__name__}"
            self._send(Packet(call, "raise", CalibError(cause, "Read that worker's log.")))

    async def _close_when_forgotten(self) -> None:
        while (left := self._heard + SILENCE_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)
        await self.close()


# The calls


def model_need(setup: Setup) -> Hashable:
    """Return a key for what a worker needs to reach this model."""
    return setup.participant, setup.base_url, setup.trusted


def machine_need(task: Task) -> Hashable:
    """Return a key for what a worker needs installed to run this task."""
    return task.kind == "question", task.environment, task.checkout


async def endpoint(channel: Channel, setup: Setup) -> str:
    with _needing(model_need(setup)):
        return await channel.runner.endpoint(_with_local_login(setup))


async def list_models(channel: Channel, setup: Setup) -> list[ModelInfo]:
    await endpoint(channel, setup)
    return await channel.runner.list_models(_with_local_login(setup))


async def complete(channel: Channel, setup: Setup, request: Request) -> Reply:
    await endpoint(channel, setup)
    provider = await channel.runner.provider(_with_local_login(setup))
    with metered(_CoordinatorsMeter(channel)):
        return await provider.complete(request, _forwarder(channel))


async def sandbox_name(channel: Channel) -> str:
    with _needing("sandbox"):
        return (await channel.runner.sandbox()).name


async def known_problems(channel: Channel, tasks: Sequence[Task]) -> dict[str, TaskCheck]:
    with _needing("sandbox"):
        return await channel.runner.checker.known_problems(tasks)


async def check_task(channel: Channel, task: Task) -> TaskCheck:
    checks: list[TaskCheck] = []
    with _needing(machine_need(task)):
        await channel.runner.checker.check([task], lambda _, check, earlier: checks.append(check))
        if checks[0].problem == "not set up":
            raise LeftOut.of(task, checks[0], task.set)
    return checks[0]


async def require_usable(channel: Channel, task: Task, source: str) -> None:
    await _sandbox_for(channel, task, source)


async def play_episode(
    channel: Channel,
    episode: Episode,
    setup: Setup,
    expected_endpoint: str,
    task: Task,
    events: list[Event],
    orders: Sequence[Order],
    track_record: Mapping[Phase, str],
) -> None:
    if (own := await endpoint(channel, setup)) != expected_endpoint:
        problem = f"{setup.participant} is at {own} there, but this run uses {expected_endpoint}"
        hint = "Give every worker the same base URL, or pass --base-url."
        raise WorkerLacks(model_need(setup), InputError(problem, hint))
    sandbox = await _sandbox_for(channel, task, episode.task_source)
    participant = await channel.runner.participant(_with_local_login(setup), task, sandbox)

    async def save(event: Event, blobs: Blobs) -> None:
        await channel.ask(EpisodeCallbacks.record, event, dict(blobs), live.fault)

    async def read_blobs(snapshot: str) -> Blobs:
        return await channel.ask(EpisodeCallbacks.blobs_of, snapshot)

    live = LiveEpisode(episode, task, participant, sandbox, save, read_blobs, events)
    live.show = _forwarder(channel)
    live.track_record = track_record
    for order in orders:
        live.controls.order(order)
    with metered(_CoordinatorsMeter(channel)):
        await play(live)


def _forwarder(channel: Channel) -> Watcher:
    """Return a watcher that forwards retries, notices and each reply's first fragment.

    That fragment shows the coordinator that the key works.
    """
    replying = False

    def show(signal: Signal) -> None:
        nonlocal replying
        if isinstance(signal, Retry | Notice) or (isinstance(signal, Fragment) and not replying):
            channel.tell(Callbacks.show, signal)
        if isinstance(signal, Acting | Asking | Fragment):
            replying = isinstance(signal, Fragment)

    return show


async def _sandbox_for(channel: Channel, task: Task, source: str) -> Sandbox | None:
    """Check a task, and return its sandbox.

    A task that is broken or flaky here is not tried on another worker, where it might pass by luck.
    """
    with _needing(machine_need(task)):
        if await asyncio.to_thread(unmet_needs, [task]):
            await channel.runner.checker.require_usable(task, source)  # raises, with the reason
        sandbox = None if task.kind == "question" else await channel.runner.sandbox(task)
    await channel.runner.checker.require_usable(task, source)
    return sandbox


def _with_local_login(setup: Setup) -> Setup:
    return replace(setup, base_url=with_own_login(setup.participant, setup.base_url))


@contextmanager
def _needing(need: Hashable) -> Iterator[None]:
    """Report an error as something that this worker lacks, so that another is tried."""
    try:
        yield
    except CalibError as error:
        raise WorkerLacks(need, error) from None


@dataclass(frozen=True)
class _CoordinatorsMeter:
    """Lets one request go at a time, as the channel does. An outside agent may make several."""

    channel: Channel
    _under_way: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def reserve(self, quote: Quote) -> Settle:
        def settle(paid: Charge | None) -> None:
            self.channel.tell(Callbacks.settle, paid)
            self._under_way.release()

        await self._under_way.acquire()
        try:
            if refusal := await self.channel.ask(Callbacks.reserve, quote):
                raise SpendingStopped(refusal)
        except BaseException:
            settle(FREE)
            raise
        return settle
