import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest
from support.episodes import QUESTION, RIGHT, WRONG, rows
from support.frames import rows_in
from support.shared import ROOT

from calibtui._core.errors import InputError, StoreError
from calibtui._core.events import Event
from calibtui._store import reading, store, transfer, writing
from calibtui._store.store import Store


def nothing(db):
    pass


async def use(path, way, work=rows_in):
    opened = Store(path)
    try:
        return await getattr(opened, way)(work)
    finally:
        await opened.close()


async def test_reading_creates_no_file(tmp_path):
    assert await use(tmp_path / "new" / "a.db", "read") == []
    assert not list(tmp_path.iterdir())


async def test_writing_makes_the_folder_and_uses_wal(tmp_path):
    path = tmp_path / "a b?" / "é#.db"
    await use(path, "write")
    assert rows(path, "PRAGMA journal_mode") == [("wal",)]


async def test_a_vacuumed_copy_goes_back_to_wal_when_written(tmp_path):
    path, copy = tmp_path / "a.db", tmp_path / "copy.db"
    await use(path, "write")
    rows(path, "VACUUM INTO ?", str(copy))
    before = copy.read_bytes()
    await use(copy, "read")
    assert copy.read_bytes() == before
    await use(copy, "write")
    assert rows(copy, "PRAGMA journal_mode") == [("wal",)]


async def text(path):
    path.write_text("participant,confidence\n" * 50)


async def cut_short(path):
    await use(path, "write")
    path.write_bytes(path.read_bytes()[:10_000])


async def newer(path):
    await use(path, "write")
    rows(path, "INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('calibtui', 'm999')")


async def foreign(path):
    rows(path, "CREATE TABLE episodes (title)")


@pytest.mark.parametrize("way", ["read", "write"])
@pytest.mark.parametrize(
    "make, cause",
    [(text, "damaged"), (cut_short, "damaged"), (newer, "newer"), (foreign, "other program")],
)
async def test_a_bad_file_gives_one_line_and_is_left_alone(tmp_path, make, cause, way):
    path = tmp_path / "a.db"
    await make(path)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=cause) as caught:
        await use(path, way)
    assert str(path) in caught.value.cause
    assert "--db" in caught.value.hint
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.parametrize("way", ["read", "write"])
async def test_a_folder_is_not_a_database(tmp_path, way):
    with pytest.raises(StoreError, match="Check that it is a file"):
        await use(tmp_path, way)
    assert not list(tmp_path.iterdir())


async def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(StoreError, match="not a folder"):
        await use(tmp_path / "notes" / "a.db", "write")


def test_a_tilde_is_expanded_where_it_names_a_home():
    assert store.database_path("~/a.db") == Path.home() / "a.db"
    assert store.database_path("~not a user.db") == Path("~not a user.db")


async def test_a_locked_file_can_be_read_and_is_written_once_free(bench, monkeypatch):
    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0.05)
    await bench.run(QUESTION, model="sim/expert")
    with closing(sqlite3.connect(bench.store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked"):
            await bench.run(QUESTION, model="sim/expert")
        assert len(await bench.store.read(rows_in)) == 2
    await bench.run(QUESTION, model="sim/expert")
    assert bench.rows("SELECT count(*) FROM episodes") == [(2,)]


async def test_an_event_and_its_table_row_are_saved_together_or_not_at_all(bench):
    await bench.store.write(nothing)
    bench.rows("CREATE TRIGGER no BEFORE INSERT ON forecasts BEGIN SELECT raise(FAIL, 'no'); END")
    with pytest.raises(StoreError):
        await bench.run(QUESTION, model="sim/expert")
    assert bench.rows("SELECT type FROM events") == [("started",)]


@pytest.mark.parametrize(
    "change",
    [
        "events SET data = '{'",
        "events SET data = json_set(data, '$.type', 'dreamt')",
        "events SET data = json_set(data, '$.reply.message.mood', 'calm') WHERE type = 'acted'",
        "conditions SET settings = json_set(settings, '$.mood', 'calm')",
    ],
)
async def test_a_record_that_cannot_be_read_whole_is_not_read_in_part(bench, change):
    live = await bench.run(QUESTION, model="sim/expert")
    bench.rows(f"UPDATE {change}")
    with pytest.raises(StoreError, match="damaged"):
        await bench.store.read(transfer.collect, live.episode.id)


async def test_a_file_that_a_newer_version_upgrades_while_it_is_open_is_left_alone(bench):
    await bench.run(QUESTION, model="sim/expert")
    await newer(bench.store.path)
    with pytest.raises(StoreError, match="newer"):
        await bench.run(QUESTION, model="sim/expert")
    assert bench.rows("SELECT count(*) FROM episodes") == [(1,)]


async def test_an_episode_is_found_by_a_prefix_and_is_added_once(bench):
    episode = (await bench.run(QUESTION, model="sim/expert", temperature=0.5)).episode
    assert await bench.store.read(reading.find_episode, episode.id[:6].upper()) == episode
    assert not await bench.store.write(writing.add_episode, episode, "run")
    with pytest.raises(InputError, match="no episode"):
        await bench.store.read(reading.find_episode, "%")


def test_two_processes_create_and_write_one_file(tmp_path):
    path = tmp_path / "a.db"
    # Each waits with its imports done, so that they really do collide.
    program = (
        "import calibtui._runs.runner, calibtui._store.connection\n"
        "from calibtui._cli.main import main\n"
        "print(flush=True); input(); main()"
    )
    command = [sys.executable, "-c", program, "run", "--model", "sim/noisy", "--tasks", "prints"]
    command += ["--limit", "10", "--concurrency", "3", "--db", path]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    processes = [subprocess.Popen(command, bufsize=0, **pipes) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        _, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors
    counts = [
        rows(path, f"SELECT count(*) FROM {t}") for t in ("sessions", "outcomes", "forecasts")
    ]
    assert counts == [[(2,)], [(20,)], [(40,)]]
    assert rows(path, "PRAGMA integrity_check") == [("ok",)]


MANUAL = ROOT / "docs/reference/data.md"


async def test_the_manuals_query_agrees_with_the_statistics(bench):
    for said, reply in [("90%", RIGHT), ("70%", WRONG), ("20%", WRONG), ("hm", RIGHT)]:
        await bench.run(QUESTION, [said] * (3 if said == "hm" else 1) + [reply], phases=("pre",))
    await bench.run(QUESTION, ["50%"], phases=("pre",))
    await bench.run(QUESTION, model="sim/expert", phases=("pre",))
    query = re.search(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    summary = (await bench.groups())[0].summary
    figures = map(pytest.approx, (summary.accuracy, summary.confidence, summary.brier))
    assert bench.rows(query) == [("compat/scripted", 3, *figures)]


async def test_the_manual_names_every_table_column_and_event(bench):
    await bench.store.write(nothing)
    named = set(re.findall(r"`(\w+)`", MANUAL.read_text()))
    columns = bench.rows(
        """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND t.name NOT GLOB 'search*' AND t.name NOT GLOB '_sqlite*'"""
    )
    events = {kind.__name__.lower() for kind in get_args(Event)}
    assert ({name for pair in columns for name in pair} | events) - named == set()
