"""What was confirmed is kept, whatever happens to the file's name or its permissions."""

import asyncio
import os
import re
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from support.episodes import rows

import calibtui
from calibtui._core.errors import InputError, StoreError
from calibtui._store import connection, disk, store
from calibtui._store.merging import merge_file
from calibtui._store.sql import add_session
from calibtui._store.store import Store

SESSIONS = "SELECT id FROM sessions ORDER BY rowid"


def add(db, name):
    add_session(db, name, "run", "2026")


def names(db):
    return [name for (name,) in db.execute(SESSIONS)]


def held_by(path):
    return [name for (name,) in rows(path, SESSIONS)]


def held_without_log(path):
    """Read a copy without its log. `cp` makes it: closing the file here would drop the locks."""
    subprocess.run(["cp", path, "alone.db"], check=True)
    return held_by("alone.db")


def place_named_by(error):
    return Path(re.search(r"All that it held is in (.*)", error.cause)[1])


@pytest.fixture
async def opened():
    """One record is synced, and one is only in the log."""
    made = Store(Path("study/a.db").absolute())
    await made.write(add, "synced")
    await made.read(names)
    await made.write_unsynced(add, "logged")
    yield made
    with suppress(StoreError):
        await asyncio.to_thread(made._file.close)


@pytest.mark.parametrize(
    ("mishap", "word", "place"),
    [
        ("mv study/a.db study/b.db", "moved", "study/b.db"),
        ("mv study/a.db b.db", "moved", "b.db"),
        ("mv study old", "moved", "old/a.db"),
        ("mkdir old; mv study/a.db* old", "moved", "old/a.db"),
        ("mv study/a.db study/b.db; touch study/a.db", "moved", "study/b.db"),
        ("rm study/a.db", "deleted", "study/a-rescued-*.db"),
        ("rm study/a.db*", "deleted", "study/a-rescued-*.db"),
        ("rm -r study", "deleted", "data/calibtui/a-rescued-*.db"),
        ("echo other > c; mv c study/a.db", "replaced", "study/a-rescued-*.db"),
    ],
)
@pytest.mark.parametrize("way", ["write", "read", "close"])
async def test_a_file_that_leaves_its_name_loses_nothing(opened, mishap, word, place, way):
    subprocess.run(mishap, shell=True, check=True)
    left = opened.path.read_bytes() if word == "replaced" else None
    with pytest.raises(StoreError, match=f"was {word} while in use") as caught:
        await {
            "write": lambda: opened.write(add, "late"),
            "read": lambda: opened.read(names),
            "close": opened.close,
        }[way]()
    (found,) = Path.cwd().glob(place)
    assert place_named_by(caught.value) == found
    assert held_without_log(found) == ["synced", "logged"]
    assert not list(Path().glob("study/a.db-[ws]*"))
    assert left is None or opened.path.read_bytes() == left


@pytest.mark.parametrize("mishap", ["mv study/a.db b.db", "rm study/a.db"])
async def test_work_goes_on_once_the_file_is_put_back(opened, mishap):
    subprocess.run(mishap, shell=True, check=True)
    for _ in range(2):
        with pytest.raises(StoreError) as caught:
            await opened.write(add, "late")
        assert not opened.path.exists()
    place_named_by(caught.value).rename(opened.path)
    await opened.write(add, "late")
    assert await opened.read(names) == ["synced", "logged", "late"]


@pytest.mark.parametrize("source", ["other.db", "earlier.db", "/dev/null"])
async def test_a_file_copied_over_an_open_database_stops_the_work(opened, source):
    def grow(db):
        db.execute("INSERT INTO blobs VALUES (random(), zeroblob(50000))")

    with connection.connect(Path("other.db"), 0) as other:
        grow(other), grow(other)
    subprocess.run(["cp", opened.path, "earlier.db"], check=True)
    await opened.write(grow)
    await opened.write(add, "late")
    subprocess.run(["cp", source, opened.path], check=True)
    with pytest.raises(StoreError, match="overwritten"):
        await opened.write(add, "later")


async def test_another_programs_vacuum_is_not_taken_for_that(opened):
    await opened.write(lambda db: db.execute("INSERT INTO blobs VALUES ('a', zeroblob(50000))"))
    await opened.write(lambda db: db.execute("DELETE FROM blobs"))
    before = disk.size(opened.path)
    rows(opened.path, "VACUUM")
    rows(opened.path, "PRAGMA wal_checkpoint(TRUNCATE)")
    assert disk.size(opened.path) < before
    await opened.write(add, "late")
    assert await opened.read(names) == ["synced", "logged", "late"]


async def test_a_deleted_log_loses_nothing(opened):
    Path("study/a.db-wal").unlink()
    await opened.write(add, "late")
    assert held_without_log(opened.path) == ["synced", "logged", "late"]


async def test_an_idle_store_syncs_and_notices_by_itself(monkeypatch):
    monkeypatch.setattr(store, "SYNC_SECONDS", 0.01)
    idle = Store(Path("a.db"))
    await idle.write_unsynced(add, "logged")
    async with asyncio.timeout(20):
        while disk.size(Path("a.db-wal")):
            await asyncio.sleep(0.01)
        Path("a.db").unlink()
        while Path("a.db-wal").exists():
            await asyncio.sleep(0.01)
    assert held_by(*Path().glob("a-rescued-*.db")) == ["logged"]
    with pytest.raises(StoreError, match="deleted"):
        await idle.close()


async def test_a_move_under_another_programs_read_is_saved_in_a_copy(opened, monkeypatch):
    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0.01)
    with closing(sqlite3.connect(opened.path)) as other:
        other.execute("BEGIN").execute(SESSIONS).fetchall()
        await opened.write(add, "late")
        opened.path.rename("b.db")
        with pytest.raises(StoreError, match="moved") as caught:
            await opened.read(names)
    assert held_by(place_named_by(caught.value)) == ["synced", "logged", "late"]


async def test_a_write_is_in_the_file_itself_when_it_returns(opened):
    await opened.write(add, "late")
    assert held_without_log(opened.path) == ["synced", "logged", "late"]


async def test_writes_that_come_together_share_a_sync(opened, monkeypatch):
    syncs, empty_log = [], connection.empty_log
    monkeypatch.setattr(
        connection, "empty_log", lambda *given: syncs.append(1) or empty_log(*given)
    )
    await asyncio.gather(*(opened.write(add, f"late {number}") for number in range(20)))
    assert len(syncs) <= 3  # the timer may add its own
    assert len(held_without_log(opened.path)) == 22


async def test_while_another_program_reads_the_log_is_synced_instead(opened, monkeypatch):
    synced = []
    monkeypatch.setattr(disk, "sync", synced.append)
    with closing(sqlite3.connect(opened.path)) as other:
        other.execute("BEGIN").execute(SESSIONS).fetchall()
        await opened.write(add, "late")
        assert Path(f"{opened.path}-wal") in synced


def crashed(folder):
    """As a kill leaves it: one record in the file, one only in the log."""
    connection.connect(Path("live/a.db"), 0, writes=True).close()
    with connection.connect(Path("live/a.db"), 0, writes=True) as db:
        add(db, "synced")
        connection.empty_log(db, 0)
        add(db, "logged")
        subprocess.run(["cp", "-r", "live", folder], check=True)
    return Path(folder, "a.db")


@pytest.mark.parametrize("way", ["read", "write"])
async def test_a_log_without_its_database_is_never_deleted(way):
    path = crashed("study")
    path.rename("b.db")
    fresh = Store(path)
    with pytest.raises(StoreError, match=r"its log a\.db-wal is still there"):
        await getattr(fresh, way)(names)
    Path("b.db").rename(path)
    assert await getattr(fresh, way)(names) == ["synced", "logged"]
    await fresh.close()


async def test_a_failed_write_can_be_tried_again_in_order(opened, monkeypatch):
    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0.01)
    await asyncio.to_thread(opened._file.close)
    asked = []
    with closing(sqlite3.connect(opened.path)) as other:
        other.execute("BEGIN IMMEDIATE")

        async def ask(error):
            asked.append(error.cause)
            if len(asked) == 2:
                other.rollback()
            return True

        opened.ask_to_retry = ask
        await asyncio.gather(opened.write(add, "first"), opened.write(add, "second"))
    assert ["locked" in cause for cause in asked] == [True, True]
    assert held_by(opened.path)[2:] == ["first", "second"]


@contextmanager
def read_only(*parts):
    """Checks that nothing in the folder changed meanwhile."""

    def contents():
        return {file.name: file.read_bytes() for file in Path("study").iterdir()}

    before = contents()
    for part in parts:
        part.chmod(0o555 if part.is_dir() else 0o444)
    try:
        yield
    finally:
        Path("study").chmod(0o755)
    assert contents() == before


@pytest.mark.parametrize("without", [(), ("-shm",), ("-shm", "-wal")])
@pytest.mark.parametrize("barred", ["study", "study/a.db"])
async def test_reading_needs_no_write_access_and_leaves_nothing(barred, without):
    path = crashed("study")
    for ending in without:
        Path(f"{path}{ending}").unlink()
    with read_only(Path(barred)):
        fresh = Store(path)
        assert await fresh.read(names) == ["synced", "logged"][: 1 if "-wal" in without else 2]
        with pytest.raises(StoreError, match=f"{barred} is read-only"):
            await fresh.write(add, "late")
        await fresh.close()


async def test_a_read_only_reader_sees_what_the_owner_adds_later():
    path = Path("a.db")
    connection.connect(path, 0).close()
    path.chmod(0o444)
    fresh = Store(path)
    assert await fresh.read(names) == []
    path.chmod(0o644)
    rows(path, "INSERT INTO sessions VALUES ('late', 'run', '2026', '0')")
    path.chmod(0o444)
    assert await fresh.read(names) == ["late"]
    await fresh.close()


async def test_a_read_only_file_that_needs_an_upgrade_is_read_whole():
    Path("study").mkdir()
    path = Path("study/a.db")
    with connection.Database(path) as db:
        connection.migrations.apply(db, stop_before="m004_studies")
        db.enable_wal()
        add(db, "old")
    with read_only(path, path.parent):
        fresh = Store(path)
        assert await fresh.read(names) == ["old"]
        assert await fresh.read(lambda db: db["study_jobs"].count) == 0
        await fresh.close()
        assert calibtui.load(path).forecasts() == []


@pytest.mark.parametrize("start", [b"not a database", None])
async def test_a_huge_file_of_the_wrong_kind_is_not_copied_to_be_refused(opened, start):
    other = Path("other.db")
    if start:
        other.write_bytes(start)
    else:
        rows(other, "CREATE TABLE songs (title)")
    os.truncate(other, 2**40)  # no disk here could hold a copy
    with pytest.raises(InputError, match="not a SQLite file" if start else "other program"):
        await opened.write(merge_file, other, {}, ())


def test_an_old_sqlite_is_named_with_the_version_needed(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.22.0")
    connection.refuse_if_sqlite_is_unfit.cache_clear()
    with pytest.raises(StoreError, match=r"needs SQLite 3\.26 or later.*has 3\.22\.0"):
        connection.connect(None, 0)


def test_no_query_needs_a_later_sqlite_than_the_oldest():
    later = r"AS (NOT )?MATERIALIZED|\bRETURNING\b|->>|\bSTRICT\b|DROP COLUMN|\biif\(|unixepoch"
    later += r"|\b(RIGHT|FULL)( OUTER)? JOIN|DISTINCT FROM|FILTER \(WHERE|NULLS (FIRST|LAST)"
    later += r"|sqlite_schema|GENERATED ALWAYS|ON CONFLICT\s+DO UPDATE"
    files = [
        *Path(store.__file__).parent.rglob("*.py"),
        *Path(store.__file__).parent.rglob("*.sql"),
    ]
    assert [file.name for file in files if re.search(later, file.read_text())] == []
