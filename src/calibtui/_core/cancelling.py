"""Work that a cancellation must not cut in two, and work that one failure must cancel."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from calibtui._core.errors import CalibError

T = TypeVar("T")


async def whole(work: Awaitable[T]) -> T:
    """A cancel waits for `work`, or a write could be in the file but not in memory, or be lost."""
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
    """One that raises its first failure as it is, and not in a group."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
