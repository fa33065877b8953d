"""Looking after the file: erasing someone who withdraws, and merging in another laptop's."""

import asyncio
from collections.abc import Collection, Mapping
from pathlib import Path

from calibtui._experiments.people.ids import person_name
from calibtui._store.erasure import Erased, erase_rows, scrub
from calibtui._store.merging import Merged, merge_file
from calibtui._store.store import LOCK_WAIT_SECONDS, Store

__all__ = ["Erased", "Merged", "erase", "merge"]


async def erase(store: Store, person: str) -> Erased:
    """The file is rewritten even if they are not in it, which completes an erasure cut short."""
    name = person_name(person)
    if not store.path.exists():
        return Erased()
    erased = await store.write(erase_rows, name)
    await asyncio.to_thread(scrub, store.path, LOCK_WAIT_SECONDS)
    return erased


async def merge(
    store: Store, other: Path, rename: Mapping[str, str] | None = None, same: Collection[str] = ()
) -> Merged:
    """All or nothing. `rename` gives the other file's people new ids.

    `same` names those who took part on both laptops under one id.
    """
    names = {person_name(old): person_name(new) for old, new in (rename or {}).items()}
    return await store.write(merge_file, other, names, set(map(person_name, same)))
