"""The coordinator's line to one worker. Once it is cut, nothing more is heard over it."""

import asyncio
import pickle
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any

from calibtui._core.episode import new_id
from calibtui._core.errors import CalibError, InputError
from calibtui._engine.cluster import host
from calibtui._engine.cluster.desk import Desk
from calibtui._engine.cluster.wire import SILENCE_SECONDS, Note, WorkerLost, build

if TYPE_CHECKING:
    from distributed import Client

ROLL_CALL_SECONDS = 1.0
_GREETINGS = 3
_PARTING_SECONDS = 3.0
_SAME_BUILD = "Install the same calibtui on it as here, and start it again."


class Link:
    def __init__(self, client: "Client", address: str, threads: int) -> None:
        self.address = address
        self.greeted = False
        self.refusal: CalibError | None = None  # why it can do nothing at all
        self.lacks: dict[Hashable, CalibError] = {}
        self.is_cut = False
        self._client: Any = client  # its methods are typed as a blocking client's
        self._threads = max(threads, 1)
        self._id = new_id()
        self._numbers = count()
        self._inboxes: dict[int, asyncio.Queue[Note | None]] = {}
        self._outbox: list[Note] = []
        self._has_post = asyncio.Event()

    @property
    def load(self) -> float:
        return len(self._inboxes) / self._threads

    async def serve(self, sandbox: str, on_change: Callable[[], None]) -> None:
        """A message that may have been lost is never sent again: the line is cut instead."""
        try:
            with suppress(Exception):
                self.refusal, self.greeted = await self._greet(sandbox), True
                on_change()
                if self.refusal:
                    await asyncio.Event().wait()
                async with asyncio.TaskGroup() as both:
                    both.create_task(self._send_all())
                    both.create_task(self._collect_all())
        finally:
            self.is_cut = True
            for inbox in self._inboxes.values():
                inbox.put_nowait(None)
            on_change()

    async def leave(self) -> None:
        if self.greeted and not self.refusal:
            with suppress(Exception):  # it gives us up by itself, a little later
                await asyncio.wait_for(self._run(host.calibtui_leave), _PARTING_SECONDS)

    async def call(
        self, duty: Callable[..., Awaitable[Any]], args: tuple[Any, ...], desk: Desk | None
    ) -> Any:
        if self.is_cut:
            raise WorkerLost
        number = next(self._numbers)
        inbox = self._inboxes[number] = asyncio.Queue()
        self._post(Note(number, "start", (duty, args)))
        note = None
        try:
            while note := await inbox.get():
                if note.kind == "return":
                    return note.content
                if note.kind == "raise":
                    raise note.content
                assert desk is not None
                method, given, named = note.content
                result = method(desk, *given, **named)
                if note.kind == "ask":
                    self._post(Note(number, "answer", await result))
            raise WorkerLost
        finally:
            del self._inboxes[number]
            if desk:
                desk.settle(None)  # any request that the worker has not accounted for
            if note is None or note.kind not in ("return", "raise"):
                self._post(Note(number, "drop"))

    def _post(self, note: Note) -> None:
        self._outbox.append(note)
        self._has_post.set()

    async def _greet(self, sandbox: str) -> CalibError | None:
        """Why it cannot be used. One that is only dying leaves the roll between the tries."""
        for tries in count(1):
            try:
                theirs = await self._run(host.calibtui_greet, build(), sandbox)
                break
            except CalibError as error:
                return error
            except Exception as error:  # Dask does not keep the kind of an import's error
                if tries == _GREETINGS:
                    unreached = isinstance(error, OSError)
                    mend = "Let the scheduler connect to its port." if unreached else _SAME_BUILD
                    return InputError(f"calibtui cannot be run there ({error})", mend)
            await asyncio.sleep(ROLL_CALL_SECONDS)
        if theirs != build():
            return InputError(f"calibtui is {theirs} there, and {build()} here", _SAME_BUILD)
        return None

    async def _send_all(self) -> None:
        while await self._has_post.wait():
            self._has_post.clear()
            notes, self._outbox = self._outbox, []
            await self._run(host.calibtui_post, pickle.dumps(notes))

    async def _collect_all(self) -> None:
        while True:
            for note in pickle.loads(await self._run(host.calibtui_collect)):
                if note.call in self._inboxes:
                    self._inboxes[note.call].put_nowait(note)

    async def _run(self, function: Callable[..., Awaitable[Any]], *args: object) -> Any:
        async with asyncio.timeout(SILENCE_SECONDS):
            answers = await self._client.run(function, self._id, *args, workers=[self.address])
        return answers[self.address]
