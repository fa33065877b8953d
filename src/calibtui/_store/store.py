"""The database as async code sees it: plain functions of a connection, run on its thread."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

if TYPE_CHECKING:
    from sqlite_utils import Database

P = ParamSpec("P")
T = TypeVar("T")

LOCK_WAIT_SECONDS = 10.0


def database_path(chosen: str | None = None) -> Path:
    if named := chosen or os.environ.get("CALIBTUI_DB"):
        return Path(os.path.expanduser(named))  # noqa: PTH111  Path's raises on an unknown user
    if Path("sessions").is_dir():
        return Path("sessions/calibtui.db")
    from platformdirs import user_data_path

    return user_data_path("calibtui") / "calibtui.db"


class Store:
    """Reads have their own thread, so history opens while a write waits for a lock.

    Nothing is opened until it is needed, and a failure to open is tried afresh next time.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._reader = _Lane(path, writes=False)
        self._writer = _Lane(path, writes=True)

    async def read(
        self, query: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._reader.run(lambda db: query(db, *args, **kwargs))

    async def write(
        self, change: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `change` in one transaction."""
        return await self._writer.run(lambda db: change(db, *args, **kwargs))

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()


class _Lane:
    def __init__(self, path: Path, *, writes: bool) -> None:
        self._path = path.absolute()
        self._writes = writes
        self._thread = ThreadPoolExecutor(1, "calibtui-store")
        self._db: Database | None = None

    async def run(self, work: Callable[[Database], T]) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, partial(self._run, work))

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._close)
        self._thread.shutdown()

    def _run(self, work: Callable[[Database], T]) -> T:
        # Slow to import.
        from calibtui._store.connection import connect, explained, refuse_if_newer, transaction

        with explained(self._path):
            if self._db is None:
                if not self._writes and not self._path.exists():  # looking creates nothing
                    with connect(None, LOCK_WAIT_SECONDS) as empty:
                        return work(empty)
                self._db = connect(self._path, LOCK_WAIT_SECONDS, writes=self._writes)
            with transaction(self._db) if self._writes else self._db.atomic():
                refuse_if_newer(self._db, self._path)
                return work(self._db)

    def _close(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None
