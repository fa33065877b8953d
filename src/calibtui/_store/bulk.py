"""Storing the many small episodes of tables, each of them once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from calibtui._core.episode import task_name
from calibtui._store.bulk_rows import Attempt, insert_attempts
from calibtui._store.table_episodes import TABLE
from calibtui._store.transfer import Added, Bundle, add_bundles

if TYPE_CHECKING:
    from sqlite_utils import Database

_CHUNK = 50_000  # episodes whose rows are held at once
_CACHE_KIB = 128_000  # random ids touch every page of an index


class Batch(NamedTuple):
    """One solver's attempts in one table.

    Two runs often share a row by chance, and dropping those alone would bias every figure. So an
    episode's id is its own key XOR `salt`, the digest of the whole batch. The salt is kept as
    `task_source`, by which a longer or shorter copy of the table is known.
    """

    solver: str
    salt: int  # 0 for an export, whose keys are its ids
    keys: list[int]
    attempts: list[Attempt]


class Stored(NamedTuple):
    added: list[str]
    repeated: list[str]
    retried: int  # added, at tasks that the solver has in another table
    clashes: list[str]  # tasks whose id came with two different questions
    namesakes: bool  # a participant known only by a number is in another table too


def add_files(
    db: Database, bundles: Sequence[Bundle], tables: Sequence[Sequence[Batch]]
) -> tuple[list[Added], list[Stored]]:
    """Run it in one transaction."""
    return add_bundles(db, bundles), add_tables(db, tables)


def add_tables(db: Database, tables: Sequence[Sequence[Batch]]) -> list[Stored]:
    if not tables:
        return []
    intake = _Intake(db)
    results = list(map(intake.admit, tables))
    (usual,) = db.execute("PRAGMA cache_size").fetchone()
    db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    try:
        for start in range(0, len(intake.fresh), _CHUNK):
            insert_attempts(db, *zip(*intake.fresh[start : start + _CHUNK], strict=True))
    finally:
        db.execute(f"PRAGMA cache_size = {usual}")
    return results


class _Intake:
    """What earlier tables brought, whether stored already or earlier in this import."""

    def __init__(self, db: Database) -> None:
        self.fresh: list[tuple[str, str, Attempt]] = []  # each with its id and salt
        self._ids = {one for (one,) in db.execute("SELECT id FROM episodes")}
        self._ids |= {one for (one,) in db.execute("SELECT game || ':' || position FROM contracts")}
        self._keys: dict[str, dict[int, set[int]]] = {}  # by solver and salt
        self._tried: set[tuple[str, ...]] = set()
        self._titles: dict[tuple[str, str], str] = {}
        for one, solver, source, task_set, task, title, condition in db.execute(
            """SELECT e.id, solver, task_source, task_set, task, title, label
            FROM episodes e JOIN conditions c ON c.id = condition WHERE imported_from = ?""",
            [TABLE],
        ):
            if len(source) == 24 and not source.strip("0123456789abcdef"):
                salt = int(source, 16)
                self._keys.setdefault(solver, {}).setdefault(salt, set()).add(int(one, 16) ^ salt)
            self._tried.add((solver, task_set, task, condition))
            if title:
                self._titles[task_set, task] = title

    def admit(self, batches: Sequence[Batch]) -> Stored:
        added, repeated, tried, clashes = [], [], [], {}
        namesakes = False
        for batch in batches:
            salt = self._salt_for(batch)
            namesakes |= batch.solver.isdigit() and len(self._keys.get(batch.solver, ())) > 1
            source = f"{salt:024x}" if salt else ""
            for key, attempt in zip(batch.keys, batch.attempts, strict=True):
                one, row = f"{key ^ salt:024x}", attempt[0]
                if one in self._ids or (not salt and row.episode in self._ids):
                    repeated.append(one if one in self._ids else row.episode)
                    continue
                self._ids.add(one)
                added.append(one)
                self.fresh.append((one, source, attempt))
                if row.task and salt:
                    task, title = (row.task_set, row.task), row.title
                    tried.append((row.solver, *task, row.condition))
                    if title and _differ(self._titles.setdefault(task, title), title):
                        clashes[task_name(*task)] = True
        retried = sum(attempt in self._tried for attempt in tried)
        self._tried.update(tried)
        return Stored(added, repeated, retried, list(clashes), namesakes)

    def _salt_for(self, batch: Batch) -> int:
        if not batch.salt:
            return 0
        new, earlier = set(batch.keys), self._keys.setdefault(batch.solver, {})
        copies = (salt for salt, old in earlier.items() if new <= old or old <= new)
        salt = batch.salt if batch.salt in earlier else next(copies, batch.salt)
        earlier.setdefault(salt, set()).update(new)
        return salt


def _differ(one: str, other: str) -> bool:
    """Beyond what cutting a title short or saving it in another encoding would do."""
    if one == other:
        return False
    ours, theirs = ([c for c in text if c.isascii() and c.isalnum()] for text in (one, other))
    return ours[: len(theirs)] != theirs[: len(ours)]
