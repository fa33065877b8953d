"""The async interface to the database. A query is a function of a connection, run on a thread."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from calibtui._core.errors import StoreError
from calibtui._store.open_file import OpenFile

if TYPE_CHECKING:
    from sqlite_utils import Database

P = ParamSpec("P")
T = TypeVar("T")

LOCK_WAIT_SECONDS = 10.0
SYNC_SECONDS = 0.25


def database_path(chosen: str | None = None) -> Path:
    """Return the chosen path, else CALIBTUI_DB, else one in ./sessions or the data folder."""
    if named := chosen or os.environ.get("CALIBTUI_DB"):
        return Path(os.path.expanduser(named))  # noqa: PTH111  Path's raises on an unknown user
    if Path("sessions").is_dir():
        return Path("sessions/calibtui.db")
    from platformdirs import user_data_path

    return user_data_path("calibtui") / "calibtui.db"


class Store:
    """Runs queries and changes on one database.

    Reads have their own thread, so history opens while a write waits for a lock. Nothing is opened
    until it is needed, and a failure to open is tried afresh next time.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        # If set, a failed `write` awaits it, and is tried again if it answers True.
        self.ask_to_retry: Callable[[StoreError], Awaitable[bool]] | None = None
        self._file = OpenFile(path.absolute(), lambda: LOCK_WAIT_SECONDS)
        self._reader = ThreadPoolExecutor(1, "calibtui-store")
        self._writer = ThreadPoolExecutor(1, "calibtui-store")
        self._in_order = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None

    async def read(
        self, query: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._on(self._reader, self._file.read, lambda db: query(db, *args, **kwargs))

    async def write(
        self, change: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `change` in one transaction, and return once it would survive a power cut."""

        def numbered(db: Database) -> tuple[T, int]:
            return change(db, *args, **kwargs), self._file.writes

        def attempt() -> Awaitable[tuple[T, int]]:
            return self.write_unsynced(numbered)

        result, number = await (self._retrying(attempt) if self.ask_to_retry else attempt())
        await self._on(self._writer, self._file.sync, number)
        return result

    async def write_unsynced(
        self, change: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `write`, but return before the sync, which follows within SYNC_SECONDS.

        It is for a model's steps.
        """
        return await self._on(
            self._writer, self._file.write, lambda db: change(db, *args, **kwargs)
        )

    async def close(self) -> None:
        """Sync and close. Raises StoreError if the file was moved or deleted, and is not back."""
        if self._timer:
            self._timer.cancel()
        loop = asyncio.get_running_loop()
        try:
            await loop.run_in_executor(self._reader, int)  # after the reads that are queued
            await loop.run_in_executor(self._writer, self._file.close)
        finally:
            self._reader.shutdown()
            self._writer.shutdown()

    async def _retrying(self, write: Callable[[], Awaitable[T]]) -> T:
        async with self._in_order:
            while True:
                try:
                    return await write()
                except StoreError as error:
                    if not (self.ask_to_retry and await self.ask_to_retry(error)):
                        raise

    async def _on(self, thread: ThreadPoolExecutor, call: Callable[..., T], *args: object) -> T:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(SYNC_SECONDS, self._tick)
        return await asyncio.get_running_loop().run_in_executor(thread, call, *args)

    def _tick(self) -> None:
        """Sync, and notice a move, even while nothing is asked of the store."""
        self._timer = asyncio.get_running_loop().call_later(SYNC_SECONDS, self._tick)
        if self._file.needs_sync():
            with suppress(RuntimeError):  # it is closing
                self._writer.submit(self._file.sync)  # the next write meets any failure again
