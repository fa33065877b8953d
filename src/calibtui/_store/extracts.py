"""A copy of the plain rows of some records, on which any query runs as on the whole file."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from calibtui._store.sql import AMONG, as_list

if TYPE_CHECKING:
    from sqlite_utils import Database


class Records(NamedTuple):
    episodes: Collection[str]
    games: Collection[str]
    studies: Collection[str] = ()  # whose plans and predictions come too


class Rows(Struct):
    columns: list[str]
    rows: list[list[Any]]

    def as_dicts(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)


class Extract(Struct):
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
# These tell of this file or this machine, not of the records.
_LOCAL: dict[str, object] = {"owner": None, "surprise_rank": None, "plan": "", "file": ""}
_LOCAL |= dict.fromkeys(("spent_tokens", "spent_cost", "estimated_tokens", "estimated_cost"), 0)


def everything(db: Database) -> Records:
    return Records(*(_ids(db, f"SELECT id FROM {one}") for one in ("episodes", "games", "studies")))


def of_study(db: Database, study: str) -> Records:
    """The jobs that its file asked for when it was last run."""
    jobs = "IN (SELECT job FROM study_jobs WHERE study = ? AND current)"
    episodes = _ids(db, f"SELECT id FROM episodes WHERE id {jobs}", study)
    return Records(episodes, _ids(db, f"SELECT id FROM games WHERE id {jobs}", study), [study])


def extract(db: Database, records: Records, study: str = "") -> Extract:
    from calibtui._store.schema import migrations  # slow to import

    values = {name: as_list(ids) for name, ids in records._asdict().items()}
    attempts = f"SELECT episode FROM contracts WHERE game {AMONG}"
    borrowed = _ids(db, f"{attempts} AND episode IS NOT NULL", values["games"])
    borrowed -= set(records.episodes)
    values["held"] = as_list([*records.episodes, *borrowed])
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
    """In memory, and upgraded if it is from an older calibtui."""
    import sqlite3  # slow to import

    from sqlite_utils import Database

    from calibtui._store.schema import migrations

    with closing(sqlite3.connect(":memory:")) as connection:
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
    for place, column in enumerate(table.columns):
        if column in _LOCAL or column == "number":
            for number, row in enumerate(table.rows, 1):
                row[place] = _LOCAL.get(column, number)


def _ids(db: Database, query: str, *values: str) -> set[str]:
    return {one for (one,) in db.execute(query, values)}
