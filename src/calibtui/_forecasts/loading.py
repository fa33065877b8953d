"""Loads a frame of the whole database, of one study or of a freeze.

numpy is imported on another thread, so that it never holds up a screen.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibtui._store.scopes import Scope, columns_in, read_scope
from calibtui._store.store import Store

if TYPE_CHECKING:
    from calibtui._forecasts.frame import Frame

EVERYTHING = Scope()


async def load_frame(store: Store, scope: Scope = EVERYTHING, participant: str = "") -> Frame:
    """Load every forecast, or one participant's. Replies and answers are read when asked for."""
    data, background = await store.read(columns_in, scope, participant)
    later = partial(_read_later, store.path.absolute(), Scope(freeze=scope.freeze))

    def frame() -> Frame:
        from calibtui._forecasts.frame import Frame
        from calibtui._store.columns import answers, costs, replies

        texts = partial(later, replies, data), background, partial(later, answers)
        return Frame.of(data, *texts, partial(later, costs, data))

    return await asyncio.to_thread(frame)


def _read_later(path: Path, scope: Scope, query: Callable[..., Any], *arguments: object) -> Any:
    """Run a query through a new store, since a frame may outlive the one that it came from."""

    async def read() -> Any:
        store = Store(path)
        try:
            return (await store.read(read_scope, scope, lambda db: query(db, *arguments)))[0]
        finally:
            await store.close()

    with ThreadPoolExecutor(1) as thread:  # the caller's may be running a loop, as in a notebook
        return thread.submit(asyncio.run, read()).result()
