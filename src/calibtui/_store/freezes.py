"""Freezes: named copies of some records' plain rows, each known by the SHA-256 of its content."""

from __future__ import annotations

import hashlib
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct

from calibtui._core.episode import is_human, new_id, now
from calibtui._core.errors import InputError, StoreError, did_you_mean
from calibtui._store.sql import AMONG, as_list
from calibtui._store.studies import find_study

if TYPE_CHECKING:
    from sqlite_utils import Database


class Records(NamedTuple):
    """The ids of a selection of episodes, games and studies."""

    episodes: Collection[str]
    games: Collection[str]
    studies: Collection[str] = ()  # whose plans and predictions come too


class Rows(Struct):
    columns: list[str]
    rows: list[list[Any]]

    def as_dicts(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)


class Extract(Struct):
    """A copy of some records' rows, which is the content of a freeze."""

    migrations: int  # how many had made the tables that it was taken from
    study: str  # the name of the study that it is the whole of, if it is
    tables: dict[str, Rows]


def _among(name: str) -> str:
    return f"IN (SELECT value FROM json_each(:{name}))"


_EPISODES, _GAMES, _HELD = _among("episodes"), _among("games"), _among("held")
_WANTED = {
    "conditions": f"""id IN (SELECT condition FROM episodes WHERE id {_HELD}
        UNION SELECT condition FROM games WHERE id {_GAMES})""",
    "episodes": f"id {_HELD}",
    "forecasts": f"episode {_EPISODES}",
    "outcomes": f"episode {_HELD}",
    "corrections": f"episode {_HELD}",
    "games": f"id {_GAMES}",
    "contracts": f"game {_GAMES}",
    "items": f"""episode {_EPISODES}
        OR (person, match) IN (SELECT player, match FROM games WHERE id {_GAMES})""",
    "studies": f"id {_among('studies')}",
    "study_jobs": f"study {_among('studies')}",
    "predictions": f"study {_among('studies')}",
}
# These columns describe this file or this machine, not the records.
_LOCAL: dict[str, object] = {"owner": None, "surprise_rank": None, "plan": "", "file": ""}
_LOCAL |= dict.fromkeys(("spent_tokens", "spent_cost", "estimated_tokens", "estimated_cost"), 0)


def everything(db: Database) -> Records:
    return Records(*(_ids(db, f"SELECT id FROM {one}") for one in ("episodes", "games", "studies")))


def of_study(db: Database, study: str) -> Records:
    """Return the jobs that a study's file asked for when it was last run."""
    jobs = "IN (SELECT job FROM study_jobs WHERE study = ? AND current)"
    episodes = _ids(db, f"SELECT id FROM episodes WHERE id {jobs}", study)
    return Records(episodes, _ids(db, f"SELECT id FROM games WHERE id {jobs}", study), [study])


def extract(db: Database, records: Records, study: str = "") -> Extract:
    """Copy these records' rows, without whatever belongs to this file or this machine."""
    from calibtui._store.schema import migrations  # slow to import

    values = {name: as_list(ids) for name, ids in records._asdict().items()}
    attempts = f"SELECT episode FROM contracts WHERE game {AMONG}"
    borrowed = _ids(db, f"{attempts} AND episode IS NOT NULL", values["games"])
    borrowed -= set(records.episodes)
    measuring = f"SELECT id FROM episodes WHERE parent {AMONG} AND purpose = 'continuation'"
    continuations = _ids(db, measuring, values["episodes"]) - set(records.episodes)
    values["held"] = as_list([*records.episodes, *borrowed, *continuations])
    tables = {}
    for table, wanted in _WANTED.items():
        found = db.execute(f"SELECT * FROM {table} WHERE {wanted} ORDER BY rowid", values)
        columns = [column[0] for column in found.description]
        tables[table] = Rows(columns, list(map(list, found)))
        _make_portable(tables[table])
    # A balanced game replays an attempt that is not among the records. Only its ending is wanted.
    identity, purpose = map(tables["episodes"].columns.index, ("id", "purpose"))
    for row in tables["episodes"].rows:
        if row[identity] in borrowed:
            row[purpose] = "contract"
    return Extract(len(migrations.applied(db)), study, tables)


@contextmanager
def opened(copy: Extract) -> Iterator[Database]:
    """Open an extract as a database in memory, upgraded if it is from an older calibtui."""
    import sqlite3  # slow to import

    from sqlite_utils import Database

    from calibtui._store.schema import migrations

    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        db = Database(connection, execute_plugins=False)
        later = [one.name for one in migrations.pending(db)][copy.migrations :]
        migrations.apply(db, stop_before=later or None)
        with connection:
            for table, found in copy.tables.items():
                known = db.table(table).columns_dict.keys() if table in _WANTED else ()
                if not found.columns or set(found.columns) != set(known):
                    raise ValueError(f"its table {table} has other columns than it should")
                columns, marks = ", ".join(found.columns), ", ".join("?" * len(found.columns))
                statement = f"INSERT INTO {table} ({columns}) VALUES ({marks})"
                connection.executemany(statement, found.rows)
        if later:
            migrations.apply(db)
        yield db


def _make_portable(table: Rows) -> None:
    """Blank the columns that are local to this file, and renumber the rows from 1."""
    for place, column in enumerate(table.columns):
        if column in _LOCAL or column == "number":
            for number, row in enumerate(table.rows, 1):
                row[place] = _LOCAL.get(column, number)


def _ids(db: Database, query: str, *values: str) -> set[str]:
    return {one for (one,) in db.execute(query, values)}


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
    """Which of a freeze's episodes differ in the database today."""

    corrected: list[str]
    altered: list[str]  # different, or gone, with no correction to account for it


class CheckedFreeze(NamedTuple):
    freeze: Freeze
    intact: bool | None  # None once it is withdrawn
    drift: Drift
    refusal: str = ""  # why it cannot be read

    @property
    def failed(self) -> bool:
        return self.intact is False or bool(self.drift.altered)


def list_freezes(db: Database) -> list[Freeze]:
    columns = ", ".join(Freeze._fields[:-1])
    rows = db.execute(f"SELECT {columns}, zlib IS NULL FROM freezes ORDER BY made, rowid")
    return [Freeze._make([*row[:-1], bool(row[-1])]) for row in rows]


def find_freeze(db: Database, name: str) -> Freeze:
    """Find a freeze by its name, or by the start of its hash."""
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
    """Freeze the database or a study, or `only` these ids, which leaves out predictions."""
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
    """Store an extract. `renamed` has today's id for anyone who is in it under another."""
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
    """Return `name`, or else the first of name-2, name-3 and so on that is not in use."""
    taken = {one for (one,) in db.execute(f"SELECT name FROM {table}")}
    names = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 3))]
    return next(one for one in names if one not in taken)


def content_of(db: Database, freeze: Freeze) -> Extract:
    """Unpack a freeze. Raises an error if it was withdrawn or does not match its hash."""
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
    """Map each person's id in the freeze to their id today, which a merge may have changed."""
    (people,) = db.execute("SELECT people FROM freezes WHERE id = ?", [freeze.id]).fetchone()
    return dict(json.loads(people))


def check_freeze(db: Database, freeze: Freeze) -> CheckedFreeze:
    """Check a freeze against its hash, and compare its episodes with the database today."""
    try:
        content = content_of(db, freeze)
    except (InputError, StoreError) as refusal:
        intact = None if freeze.withdrawn else False
        return CheckedFreeze(freeze, intact, Drift([], []), str(refusal))
    return CheckedFreeze(freeze, True, _drift(db, content))


def _drift(db: Database, then: Extract) -> Drift:
    """Compare a freeze's episodes with today's. One that has only gone on is in neither list."""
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
