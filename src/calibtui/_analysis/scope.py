"""A frame of the whole database, of one study or of a freeze."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from calibtui._forecasts.frame import Frame
from calibtui._stats.sample import Ints
from calibtui._store.columns import Columns, replies
from calibtui._store.observations import answers
from calibtui._store.scoped import columns_in
from calibtui._store.scopes import Scope, read_scope
from calibtui._store.store import Store

__all__ = ["Scope", "load_frame", "load_scope"]


async def load_scope(store: Store, scope: Scope) -> Frame:
    data, background = await store.read(columns_in, scope)
    read = partial(_read_later, store.path.absolute(), Scope(freeze=scope.freeze))
    return Frame.of(data, partial(_read_replies, read, data), background, partial(read, answers))


async def load_frame(store: Store) -> Frame:
    return await load_scope(store, Scope())


def _read_replies(read: Callable[..., list[str]], data: Columns, index: Ints) -> list[str]:
    kept = data.seq[index] >= 0
    ids = data.episode_ids[data.episode[index[kept]]]
    keys = zip(ids.tolist(), data.seq[index[kept]].tolist(), strict=True)
    texts = iter(read(partial(replies, forecasts=keys)))
    return [next(texts) if has_one else "" for has_one in kept.tolist()]


def _read_later(path: Path, scope: Scope, query: Callable[..., Any]) -> Any:
    """Through a store of its own, since the frame may outlive the one that it came from."""

    async def read() -> Any:
        store = Store(path)
        try:
            return (await store.read(read_scope, scope, query))[0]
        finally:
            await store.close()

    with ThreadPoolExecutor(1) as thread:  # the caller's may be running a loop, as in a notebook
        return thread.submit(asyncio.run, read()).result()
