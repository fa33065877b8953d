"""What a released database holds, read with today's code. The generator and the test share it."""

import hashlib
import json
import os
import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from calibtui._cli.main import main
from calibtui._core.fingerprint import fingerprint
from calibtui._runs.runner import Runner
from calibtui._store import games, reading
from calibtui._store.readonly import read_only
from calibtui._store.store import Store

DATABASE, BUNDLE = "simulated.db", "simulated.calib"
# The plain figures of the commands' JSON. A later version may compute an interval better.
_FIGURES = {"n", "missing", "accuracy", "confidence", "brier", "auroc", "profit", "amount"}
_TABLES = """SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
    WHERE t.schema = 'main' AND t.type IN ('table', 'virtual') AND t.name NOT GLOB '*sqlite_*'
    ORDER BY t.name, c.cid"""


def calibtui(*arguments, db=DATABASE):
    """What the command printed. It must succeed."""
    with mock.patch.dict(os.environ):
        result = CliRunner().invoke(main, ["--db", db, *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@asynccontextmanager
async def running(kind, db=DATABASE):
    runner = Runner(Store(Path(db)), kind)
    try:
        yield runner
    finally:
        await runner.executor.close()
        await runner.store.close()


def printed_json(*arguments, db=DATABASE):
    return json.loads(calibtui(*arguments, "--json", db=db))


def sql(statement, *values, db=DATABASE):
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def columns_by_table():
    found = {}
    for table, column in sql(_TABLES):
        found.setdefault(table, []).append(column)
    return found


def table(name, columns):
    listed = ", ".join(columns)
    rows = sql(f"SELECT {listed} FROM {name} ORDER BY {listed}")
    return {"columns": columns, "rows": len(rows), "digest": digest(rows)}


def digest(rows):
    return hashlib.sha256(json.dumps(rows, default=bytes.hex).encode()).hexdigest()[:16]


def histories(path=DATABASE):
    """A line for each event of each episode and game, inherited ones and corrections included."""

    def read(db):
        episodes = reading.episodes_where(db, "1 ORDER BY e.number")
        found = {one.id: reading.all_events(db, one) for one in episodes}
        return found | {one.id: games.game_events(db, one.id) for one in games.list_games(db)}

    return {
        key: [f"{type(event).__name__.lower()} {fingerprint(event)}" for event in events]
        for key, events in read_only(Path(path), read).items()
    }


def figures(command):
    """By their paths in what it prints, such as `0.overall.auroc.value`."""

    def leaves(value, path):
        if isinstance(value, dict | list):
            for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves(inner, (*path, str(key)))
        elif _FIGURES & set(path[-2:]) and not {"interval", "intervals", "positions"} & set(path):
            yield ".".join(path), value

    return dict(leaves(printed_json(*command), ()))


def exported(columns):
    rows = map(json.loads, calibtui("export", "--format", "jsonl").splitlines())
    return digest(sorted(json.dumps([row[name] for name in columns]) for row in rows))
