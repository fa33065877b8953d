"""The coordinator's connections to workers as they come and go, and which worker gets a call."""

import asyncio
import logging
import pickle
from collections.abc import Awaitable, Callable, Collection, Hashable
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar, cast

from calibtui._core.episode import new_id
from calibtui._core.errors import CalibError, InputError, to_install
from calibtui._runs.cluster import worker
from calibtui._runs.cluster.wire import (
    SILENCE_SECONDS,
    Callbacks,
    Packet,
    WorkerLacks,
    WorkerLost,
    build,
)

if TYPE_CHECKING:
    from distributed import Client


REFRESH_SECONDS = 1.0
_GREETINGS = 3
_PARTING_SECONDS = 3.0
_SAME_BUILD = "Install the same calibtui on it as here, and start it again."


class Link:
    """The coordinator's connection to one worker."""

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
        self._inboxes: dict[int, asyncio.Queue[Packet | None]] = {}
        self._outbox: list[Packet] = []
        self._has_post = asyncio.Event()

    @property
    def load(self) -> float:
        return len(self._inboxes) / self._threads

    async def serve(self, sandbox: str, on_change: Callable[[], None]) -> None:
        """Carry packets both ways. If one may have been lost, cut the link and never resend."""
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
                await asyncio.wait_for(self._run(worker.calibtui_leave), _PARTING_SECONDS)

    async def call(
        self,
        function: Callable[..., Awaitable[Any]],
        args: tuple[Any, ...],
        callbacks: Callbacks | None,
    ) -> Any:
        if self.is_cut:
            raise WorkerLost
        number = next(self._numbers)
        inbox = self._inboxes[number] = asyncio.Queue()
        self._post(Packet(number, "start", (function, args)))
        packet = None
        try:
            while packet := await inbox.get():
                if packet.kind == "return":
                    return packet.content
                if packet.kind == "raise":
                    raise packet.content
                assert callbacks is not None
                method, given, named = packet.content
                result = method(callbacks, *given, **named)
                if packet.kind == "ask":
                    self._post(Packet(number, "answer", await result))
            raise WorkerLost
        finally:
            del self._inboxes[number]
            if callbacks:
                callbacks.settle(None)  # any request that the worker has not accounted for
            if packet is None or packet.kind not in ("return", "raise"):
                self._post(Packet(number, "drop"))

    def _post(self, packet: Packet) -> None:
        self._outbox.append(packet)
        self._has_post.set()

    async def _greet(self, sandbox: str) -> CalibError | None:
        """Start a session on the worker. Return why it cannot be used, or None.

        It tries several times, so that a worker which is dying drops out and is not reported.
        """
        for tries in count(1):
            try:
                theirs = await self._run(worker.calibtui_greet, build(), sandbox)
                break
            except CalibError as error:
                return error
            except Exception as error:  # Dask does not keep the kind of an import's error
                if tries == _GREETINGS:
                    unreached = isinstance(error, OSError)
                    hint = "Let the scheduler connect to its port." if unreached else _SAME_BUILD
                    return InputError(f"calibtui cannot be run there ({error})", hint)
            await asyncio.sleep(REFRESH_SECONDS)
        if theirs != build():
            return InputError(f"calibtui is {theirs} there, and {build()} here", _SAME_BUILD)
        return None

    async def _send_all(self) -> None:
        while await self._has_post.wait():
            self._has_post.clear()
            packets, self._outbox = self._outbox, []
            await self._run(worker.calibtui_post, pickle.dumps(packets))

    async def _collect_all(self) -> None:
        while True:
            for packet in pickle.loads(await self._run(worker.calibtui_collect)):
                if packet.call in self._inboxes:
                    self._inboxes[packet.call].put_nowait(packet)

    async def _run(self, function: Callable[..., Awaitable[Any]], *args: object) -> Any:
        async with asyncio.timeout(SILENCE_SECONDS):
            answers = await self._client.run(function, self._id, *args, workers=[self.address])
        return answers[self.address]


T = TypeVar("T")

_CONNECT_SECONDS = 5.0
_MOST_LOSSES = 4  # in a row with nothing recorded, or one job could end every worker in turn
_CHECK_ADDRESS = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."


class SchedulerLost(CalibError):
    pass


class Pool:
    def __init__(self, address: str, sandbox: str, say: Callable[[str], None]) -> None:
        self._address, self._sandbox, self._say = address.strip(), sandbox, say
        self._client: Any = None
        self._links: dict[Link, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        self._watching: asyncio.Task[None] | None = None
        self._opening = asyncio.Lock()
        self._lost = False
        self._said: set[str] = set()

    async def _open(self) -> None:
        try:
            from distributed import Client, versions
        except ImportError:
            raise InputError("--cluster needs Dask", to_install("cluster")) from None
        if not self._address or "@" in self._address:
            raise InputError("That is not a scheduler's address", _CHECK_ADDRESS)
        for name in ("distributed", "distributed.client"):  # we say what went wrong
            logging.getLogger(name).setLevel(logging.CRITICAL)
        await asyncio.to_thread(build)
        await asyncio.to_thread(versions.get_versions)  # its imports would use up the time below
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                self._client = Client(  # type: ignore[no-untyped-call]
                    self._address,
                    asynchronous=True,
                    set_as_default=False,
                    connection_limit=2**16,  # each worker holds one open
                )
                await self._client
                await self._refresh_workers()
        except Exception as error:
            why = f" ({str(error)[:200]})" if str(error) else ""
            problem = f"No Dask scheduler answers at {self._address}{why}"
            raise InputError(problem, _CHECK_ADDRESS) from None
        self._watching = asyncio.create_task(self._watch())

    async def close(self) -> None:
        tasks = [*filter(None, [self._watching]), *self._links.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if not self._lost:
            await asyncio.gather(*(link.leave() for link in self._links))
        if self._client is not None:
            with suppress(Exception):
                await asyncio.wait_for(self._client.close(), _CONNECT_SECONDS)

    async def call(
        self,
        function: Callable[..., Awaitable[T]],
        args: Callable[[], tuple[Any, ...]],
        needs: Collection[Hashable] = (),
        callbacks: Callbacks | None = None,
    ) -> T:
        """Run a function on the least busy worker that can, and on another if that one is lost."""
        losses = 0
        while True:
            link = await self._choose(needs)
            recorded = callbacks.recorded if callbacks else 0
            if callbacks:
                callbacks.worker = link.address
            try:
                return cast(T, await link.call(function, args(), callbacks))
            except WorkerLacks as lack:
                link.lacks[lack.need] = lack.error
                needs = [*needs, lack.need]
            except WorkerLost:
                if callbacks and callbacks.ending:
                    return cast(T, None)
                self._say_once(f"Lost the worker {link.address}. Its episodes go on elsewhere.")
                losses = 1 if callbacks and callbacks.recorded > recorded else losses + 1
                if losses == _MOST_LOSSES:
                    raise CalibError(
                        f"{losses} workers in a row were lost at the same step",
                        "Read their logs: they may be short of memory.",
                    ) from None

    async def workers(self) -> list[Link]:
        """Return the workers that can run calibtui, waiting until there is one."""
        await self._choose(())
        await self._until(lambda: all(link.greeted for link in self._present()))
        return [link for link in self._present() if not link.refusal]

    async def _choose(self, needs: Collection[Hashable]) -> Link:
        def lack_of(link: Link) -> CalibError | None:
            return link.refusal or next((link.lacks[n] for n in needs if n in link.lacks), None)

        def can_tell() -> bool:
            links = self._present()
            if not links:
                self._say_once(f"Waiting for a worker to join {self._address}.")
            greeted = [link for link in links if link.greeted]
            return not all(map(lack_of, greeted)) or 0 < len(greeted) == len(links)

        async with self._opening:
            if self._watching is None:
                await self._open()
        await self._until(can_tell)
        lacks = {link: lack_of(link) for link in self._present() if link.greeted}
        fit = [link for link, lack in lacks.items() if lack is None]
        for link, lack in lacks.items():
            if lack and not fit:
                raise type(lack)(f"On the worker {link.address}: {lack.cause}", lack.hint)
            if lack:
                self._say_once(f"Passing over the worker {link.address}: {lack}")
        return min(fit, key=lambda link: link.load)

    def _present(self) -> list[Link]:
        return [link for link in self._links if not link.is_cut]

    async def _until(self, ready: Callable[[], bool]) -> None:
        while not self._lost:
            if ready():
                return
            self._changed.clear()
            await self._changed.wait()
        raise SchedulerLost(
            f"The scheduler at {self._address} was lost",
            "Everything recorded so far is kept. Start it again, and then this command.",
        )

    async def _watch(self) -> None:
        with suppress(Exception):
            while True:
                await asyncio.sleep(REFRESH_SECONDS)
                async with asyncio.timeout(SILENCE_SECONDS):  # wait_for can swallow a cancel
                    await self._refresh_workers()
        self._lost = True
        self._changed.set()
        for task in self._links.values():
            task.cancel()

    async def _refresh_workers(self) -> None:
        threads: dict[str, int] = await self._client.nthreads()
        for link, task in list(self._links.items()):
            if task.done():
                del self._links[link]
            elif link.address not in threads:
                task.cancel()
        for address in threads.keys() - {link.address for link in self._links}:
            link = Link(self._client, address, threads[address])
            self._links[link] = asyncio.create_task(link.serve(self._sandbox, self._changed.set))

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._say(message)
