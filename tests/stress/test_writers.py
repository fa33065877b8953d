"""Several writers on one database, and writers that are killed."""

import random
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from sqlite_utils import Database
from support.machine import write_questions, write_table
from support.sandboxes import wait_until

from calibtui._store.schema import migrations

MIGRATIONS = [migration.name for migration in migrations.pending(Database(memory=True))]
TASKS = 300
RUN = ("run", "--model", "sim/expert", "--tasks", "questions.toml", "--concurrency", "4")
STUDY = ("study", "study.toml", "--no-figures")
GAME = (
    "game",
    "--model",
    "sim/learner",
    "--tasks",
    "questions.toml",
    "--games",
    "12",
    "--seed",
    "1",
)

# The real command, which kills itself just before its Nth statement that changes the tables.
DIES_MIGRATING = """
import os, re, sqlite3, sys
from calibtui._cli.entry import start
left, connect = int(sys.argv.pop(1)), sqlite3.connect
def count(statement):
    global left
    words = re.sub("--.*", "", statement).strip().upper()
    left -= words.startswith(("CREATE", "ALTER", "INSERT", "UPDATE", "DROP"))
    if left <= 0:
        os.kill(os.getpid(), 9)
def traced(path, **options):
    connection = connect(path, **options)
    if str(path).endswith(".db"):
        connection.execute("PRAGMA cache_size = 1")  # so that half a migration reaches the disk
        connection.set_trace_callback(count)
    return connection
sqlite3.connect = traced
start()
"""


@pytest.fixture(autouse=True)
def files(private_environment):
    write_questions(TASKS)
    study = 'name = "s"\nmodels = ["sim/calibrated"]\ntasks = ["questions.toml"]\n'
    Path("study.toml").write_text(study)


def count(machine, rows):
    if machine.db.exists():
        with suppress(sqlite3.OperationalError):  # not made yet
            return machine.ask(f"SELECT count(*) FROM {rows}")[0][0]
    return 0


def graded(machine, solver):
    rows = "episodes JOIN outcomes ON episode = id WHERE outcome IN ('pass', 'fail')"
    return count(machine, f"{rows} AND solver LIKE '%{solver}'")


def test_a_run_a_study_a_game_and_an_import_make_one_file_at_once(machine):
    commands = (RUN, STUDY, GAME, ("import", write_table(20_000)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda command: machine.run(*command), commands))
    machine.assert_whole()
    solvers = ("sim/expert", "sim/calibrated", "table-model")
    assert [graded(machine, solver) for solver in solvers] == [TASKS, TASKS, 20_000]
    assert count(machine, "contracts") == 12 * 9


@pytest.mark.parametrize(
    ("command", "again", "rows", "wanted"),
    [
        (RUN, ("--resume",), "outcomes WHERE outcome IN ('pass', 'fail')", TASKS),
        (STUDY, (), "outcomes WHERE outcome IN ('pass', 'fail')", TASKS),
        (GAME, ("--resume",), "contracts", 12 * 9),
    ],
    ids=["run", "study", "game"],
)
def test_killed_again_and_again_while_writing(machine, command, again, rows, wanted):
    chance, kills = random.Random(1), 0
    for attempt in range(5):
        seen = min(wanted, count(machine, rows) + chance.randint(1, 8))
        process = machine.start(*command, *again * bool(attempt))
        wait_until(lambda: count(machine, rows) >= seen or process.poll() is not None, 120)  # noqa: B023
        process.kill()
        machine.finish(process, None)
        kills += process.returncode == -signal.SIGKILL
        machine.assert_whole()
        assert count(machine, rows) >= seen
        if count(machine, rows) == wanted:
            break
    else:
        machine.run(*command, *again)
    assert kills >= 2
    machine.assert_whole()
    assert count(machine, rows) == wanted
    assert set(machine.outcomes()) <= {"pass", "fail"}


def test_a_killed_import_leaves_all_or_nothing(machine):
    machine.run(*RUN, "--limit", "1")
    process = machine.start("import", write_table(40_000))
    log = Path(f"{machine.db}-wal")
    wait_until(lambda: log.exists() and log.stat().st_size > 1_000_000, 120)
    process.kill()
    machine.finish(process, -signal.SIGKILL)
    machine.assert_whole()
    assert graded(machine, "table-model") in (0, 40_000)
    machine.run("import", "table.csv")
    assert (graded(machine, "table-model"), graded(machine, "sim/expert")) == (40_000, 1)


@pytest.mark.parametrize("first_missing", MIGRATIONS)
def test_killed_while_migrating(machine, first_missing):
    had_tables = first_missing != MIGRATIONS[0]
    if had_tables:
        with Database(machine.db) as db:
            migrations.apply(db, stop_before=first_missing)
            db["sessions"].insert({"id": "old", "kind": "run", "started": "2026", "version": "0"})
    tables = "SELECT sql FROM sqlite_master"
    before = machine.ask(tables) if had_tables else []
    for statements in (2, 4):
        process = machine.start(statements, *RUN, program=("-c", DIES_MIGRATING))
        machine.finish(process, -signal.SIGKILL)
        assert machine.ask(tables) == before
    machine.run(*RUN, "--limit", "2")
    machine.assert_whole()
    assert graded(machine, "sim/expert") == 2
    assert count(machine, "sessions WHERE id = 'old'") == had_tables
