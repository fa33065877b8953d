"""Freezes: named copies of some records' plain rows, each known by the SHA-256 of its content."""

from __future__ import annotations

import hashlib
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from calibtui._core.episode import is_human, new_id, now
from calibtui._core.errors import InputError, StoreError, did_you_mean
from calibtui._store.extracts import Extract, Records, everything, extract, of_study
from calibtui._store.studies import find_study

if TYPE_CHECKING:
    from sqlite_utils import Database

SHOWN_DIGITS = 16
_HASH = re.compile("[0-9a-f]{12,64}")
_NAMING = (
    *(("episodes", "solver"), ("forecasts", "forecaster"), ("items", "person")),
    *(("games", "player"), ("games", "opponent")),
)


class Freeze(NamedTuple):
    id: str
    name: str
    made: str
    digest: str
    selection: str
    episodes: int
    games: int
    successor: str  # once it is withdrawn: the id of the freeze that holds the rest of it
    withdrawn: bool

    @property
    def short_digest(self) -> str:
        return self.digest[:SHOWN_DIGITS]


class Drift(NamedTuple):
    """How a freeze's episodes stand in the database today."""

    corrected: list[str]
    altered: list[str]  # different, or gone, with no correction to account for it


def list_freezes(db: Database) -> list[Freeze]:
    columns = ", ".join(Freeze._fields[:-1])
    rows = db.execute(f"SELECT {columns}, zlib IS NULL FROM freezes ORDER BY made, rowid")
    return [Freeze._make([*row[:-1], bool(row[-1])]) for row in rows]


def find_freeze(db: Database, name: str) -> Freeze:
    """By its name, or by the start of its hash."""
    known = list_freezes(db)
    found = [one for one in known if one.name == name]
    if _HASH.fullmatch(name):
        found += [one for one in known if one.digest.startswith(name)]
    if found:
        return found[0]
    names = [one.name for one in known]
    raise InputError(
        f"There is no freeze called {name!r} in this database",
        f"{did_you_mean(name, names)}It has {', '.join(names) or 'none'}.",
    )


def make_freeze(
    db: Database, name: str, selection: str, study: str = "", only: Collection[str] | None = None
) -> Freeze:
    """`only` holds ids of episodes and games. Part of a study comes without its predictions."""
    if not name.strip() or not name.isprintable() or _HASH.fullmatch(name):
        raise InputError(f"A freeze cannot be called {name!r}", "Use words, such as paper-v1.")
    if _is_taken(db, name):
        raise InputError(
            f"There is already a freeze called {name!r}, and a freeze never changes",
            "Choose another name.",
        )
    records = of_study(db, find_study(db, study).id) if study else everything(db)
    if only is not None:
        records, study = Records(*({*ids} & {*only} for ids in records[:2])), ""
    if not records.episodes and not records.games:
        raise InputError("There is nothing to freeze", "Check the filters, and --db.")
    return add_freeze(db, new_id(), name, selection, extract(db, records, study), {})


def add_freeze(
    db: Database, key: str, name: str, selection: str, copy: Extract, renamed: dict[str, str]
) -> Freeze:
    """`renamed` has today's id for any person who is in the copy under another."""
    content, tables = encoded(copy), copy.tables
    named = {row[column] for table, column in _NAMING for row in tables[table].as_dicts()}
    named.update(one for row in tables["games"].as_dicts() for one in json.loads(row["pool_of"]))
    people = {one: renamed.get(one, one) for one in sorted(named) if is_human(one)}
    db.execute(
        "INSERT INTO freezes VALUES (?, ?, ?, ?, ?, ?, ?, ?, '', ?)",
        [
            *(key, name, now(), hashlib.sha256(content).hexdigest(), selection),
            *(len(tables["episodes"].rows), len(tables["games"].rows)),
            *(json.dumps(people), zlib.compress(content)),
        ],
    )
    return find_freeze(db, name)


def encoded(copy: Extract) -> bytes:
    return msgspec.json.encode(copy, order="sorted")


def _is_taken(db: Database, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM freezes WHERE name = ?", [name]).fetchone())


def free_name(db: Database, name: str, table: str = "freezes") -> str:
    """`name`, or else the first of name-2, name-3 and so on that is not in use."""
    taken = {one for (one,) in db.execute(f"SELECT name FROM {table}")}
    names = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 3))]
    return next(one for one in names if one not in taken)


def content_of(db: Database, freeze: Freeze) -> Extract:
    """Never one that does not match its hash."""
    if freeze.withdrawn:
        rest = [one.name for one in list_freezes(db) if one.id == freeze.successor]
        raise InputError(
            f"The freeze {freeze.name} was withdrawn when a person in it was erased",
            f"The rest of it is frozen as {rest[0]}." if rest else "Make another.",
        )
    (packed,) = db.execute("SELECT zlib FROM freezes WHERE id = ?", [freeze.id]).fetchone()
    try:
        content = zlib.decompress(packed)
        if hashlib.sha256(content).hexdigest() == freeze.digest:
            return msgspec.json.decode(content, type=Extract)
    except (zlib.error, TypeError, msgspec.DecodeError):
        pass
    raise StoreError(
        f"The freeze {freeze.name} has been altered: it does not match its hash",
        "Restore a copy of the database.",
    )


def people_in(db: Database, freeze: Freeze) -> dict[str, str]:
    """Each one's id today, by their id in the freeze. A merge may have renamed them."""
    (people,) = db.execute("SELECT people FROM freezes WHERE id = ?", [freeze.id]).fetchone()
    return dict(json.loads(people))


def drift_of(db: Database, freeze: Freeze) -> Drift:
    """An episode that has only gone on since, or gained forecasts, is in neither list."""
    then = content_of(db, freeze)
    ids = [row["id"] for row in then.tables["episodes"].as_dicts()]
    today = extract(db, Records(ids, ()))
    before, after = _by_episode(then), _by_episode(today)
    drift = Drift([], [])
    for episode in ids:
        old, new = before[episode], after[episode]
        known = {row["batch"] for row in old["corrections"]}
        later = [row for row in new["corrections"] if row["batch"] not in known]
        # Each correction trades one value for another, so what is left must all still be there.
        expected = _values(old)
        for row in later:
            expected[row["phase"], row["step"], row["old_probability"]] -= row["kind"] == "reply"
            expected[row["phase"], row["step"], row["new_probability"]] += row["kind"] == "reply"
        outcomes = {row["outcome"] for row in old["outcomes"]} & {"pass", "fail"}
        if outcomes and (regraded := {row["new_outcome"] for row in later} - {""}):
            outcomes = regraded
        kept = not outcomes or outcomes & {row["outcome"] for row in new["outcomes"]}
        if not new["episodes"] or not kept or +expected - _values(new):
            drift.altered.append(episode)
        elif later:
            drift.corrected.append(episode)
    return drift


_Tables = defaultdict[str, list[dict[str, Any]]]


def _by_episode(copy: Extract) -> defaultdict[str, _Tables]:
    found: defaultdict[str, _Tables] = defaultdict(lambda: defaultdict(list))
    for table in ("episodes", "forecasts", "outcomes", "corrections"):
        for row in copy.tables[table].as_dicts():
            found[row.get("episode") or row["id"]][table].append(row)
    return found


def _values(tables: _Tables) -> Counter[tuple[object, ...]]:
    return Counter((row["phase"], row["step"], row["probability"]) for row in tables["forecasts"])
