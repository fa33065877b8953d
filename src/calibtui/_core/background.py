"""Progress reports and safe cancellation for slow work."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Protocol, TypeVar

from calibtui._core.errors import CalibError


class OnProgress(Protocol):
    """Reports progress, from any thread. It raises to cancel the work, which leaves nothing."""

    def __call__(self, text: str, done: int = 0, total: int = 0, /) -> None: ...


def unwatched(text: str, done: int = 0, total: int = 0, /) -> None:
    pass


# Runs some work under a title, showing its progress to whoever is waiting.
Waiter = Callable[[str, Callable[[OnProgress], Awaitable[None]]], Awaitable[None]]


async def wait_unwatched(title: str, work: Callable[[OnProgress], Awaitable[None]]) -> None:
    await work(unwatched)


T = TypeVar("T")


async def finish_despite_cancel(work: Awaitable[T]) -> T:
    """Await `work` to its end even if cancelled, so that a write is neither lost nor half known."""
    running = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        while not running.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([running])
        with suppress(CalibError):
            running.result()
        raise


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Open a task group that raises its first failure as it is, and not in an ExceptionGroup."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
