"""The worker's end. Dask runs the four `calibtui_` functions on the worker's own event loop."""

import asyncio
import logging
import pickle
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar, cast

from calibtui._configuration.environment import load_settings
from calibtui._core.errors import CalibError, StoreError
from calibtui._runs.cluster.coordinator_callbacks import CoordinatorCallbacks
from calibtui._runs.cluster.wire import POLL_SECONDS, SILENCE_SECONDS, Note, Unfit, build
from calibtui._runs.runner import Runner
from calibtui._store.store import Store

P = ParamSpec("P")
T = TypeVar("T")

_log = logging.getLogger("distributed.worker")
_hosts: dict[str, "_Host"] = {}  # one for each coordinator that is using this worker


async def calibtui_greet(link: str, wanted: str, sandbox: str) -> str:
    """This worker's build. It serves only its own, so every version must keep this signature."""
    if await asyncio.to_thread(build) == wanted and link not in _hosts:
        _log.addFilter(_is_worth_logging)
        load_settings()
        _hosts[link] = _Host(link, sandbox)
    return build()


async def calibtui_post(link: str, notes: bytes) -> None:
    for note in pickle.loads(notes):
        _hosts[link].take(note)


async def calibtui_collect(link: str, dask_worker: Any) -> bytes:
    notes = await _hosts[link].news()
    # The signal that is ending this worker may have ended a solver's tests too, which would fail.
    if dask_worker.status.name not in ("running", "paused"):
        raise ConnectionError("The worker is closing")
    return pickle.dumps(notes)


async def calibtui_leave(link: str) -> None:
    if link in _hosts:
        await _hosts[link].close()


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Dask would log each of our messages."""
    return not record.getMessage().startswith("Run out-of-band function 'calibtui_")


class Line:
    """One call's way back to the coordinator."""

    def __init__(self, runner: Runner, call: int, send: Callable[[Note], None]) -> None:
        self.runner = runner
        self._call, self._send = call, send
        self._answer: asyncio.Future[Any] | None = None
        self._cut = False

    async def ask(
        self,
        question: Callable[Concatenate[CoordinatorCallbacks, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Have the coordinator run a method of its Desk. One at a time."""
        if not self._cut:
            self._answer = asyncio.get_running_loop().create_future()
            self._send(Note(self._call, "ask", (question, args, kwargs)))
            answer = await self._answer
        if self._cut:
            raise StoreError("The coordinator has gone")
        return cast(T, answer)

    def tell(
        self,
        news: Callable[Concatenate[CoordinatorCallbacks, P], None],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        """As `ask`, without waiting."""
        self._send(Note(self._call, "tell", (news, args, kwargs)))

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


class _Host:
    def __init__(self, link: str, sandbox: str) -> None:
        self._link = link
        self._runner = Runner(_NoStore(Path()), "worker", sandbox_name=sandbox)
        self._calls: dict[int, tuple[Line, asyncio.Task[None]]] = {}
        self._outbox: list[Note] = []
        self._has_news = asyncio.Event()
        self._heard = time.monotonic()
        self._lease = asyncio.create_task(self._close_when_forgotten())

    def take(self, note: Note) -> None:
        if note.kind == "start":
            line = Line(self._runner, note.call, self._send)
            task = asyncio.create_task(self._carry_out(note.call, line, *note.content))
            task.add_done_callback(lambda _: self._calls.pop(note.call))
            self._calls[note.call] = line, task
        elif note.call in self._calls and note.kind == "answer":
            self._calls[note.call][0].answer(note.content)
        elif note.call in self._calls:
            self._drop(note.call)

    async def news(self) -> list[Note]:
        self._heard = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._has_news.wait()
        self._has_news.clear()
        notes, self._outbox = self._outbox, []
        return notes

    async def close(self) -> None:
        _hosts.pop(self._link, None)
        self._has_news.set()
        await asyncio.gather(*map(self._drop, list(self._calls)), return_exceptions=True)
        await self._runner.connections.close()
        self._lease.cancel()

    def _send(self, note: Note) -> None:
        self._outbox.append(note)
        self._has_news.set()

    def _drop(self, call: int) -> asyncio.Task[None]:
        line, task = self._calls[call]
        line.cut()
        task.cancel()
        return task

    async def _carry_out(
        self, call: int, line: Line, duty: Callable[..., Awaitable[object]], args: tuple[object]
    ) -> None:
        try:
            self._send(Note(call, "return", await duty(line, *args)))
        except (CalibError, Unfit) as error:
            self._send(Note(call, "raise", error))
        except Exception as error:
            # Only its kind is sent: nobody has checked that its words hold no key.
            _log.exception("calibtui failed")
            cause = f"A worker failed with {type(error).__name__}"
            self._send(Note(call, "raise", CalibError(cause, "Read that worker's log.")))

    async def _close_when_forgotten(self) -> None:
        while (left := self._heard + SILENCE_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)
        await self.close()
