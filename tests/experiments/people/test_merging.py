# ruff: noqa: F811
import hashlib
import sqlite3
import zlib
from contextlib import closing

import pytest
from sqlite_utils import Database
from support.cohort import CHECK, MODEL, Person, laptop, study  # noqa: F401
from support.episodes import ask_afterwards
from support.games import plan_for, player, scripted
from support.server import Server

from calibtui._core.errors import InputError
from calibtui._core.events import Forecast
from calibtui._episodes.play import play
from calibtui._experiments.games.dealing import new_match, open_match
from calibtui._experiments.people.progress import progress
from calibtui._runs.forks import Change, fork
from calibtui._runs.retrospective import RetrospectiveQuery
from calibtui._runs.runner import setup_of
from calibtui._store import merging, reading, schema
from calibtui._store.history import Note, read_note, set_note
from calibtui._store.merging import Merged

# These are merged in tests/runs/corrections_and_freezes.
ELSEWHERE = ("studies", "study_jobs", "predictions", "freezes", "corrections", "identities")
ABOUT = '[[background]]\nquestion = "Your job?"\n'


def watching():
    return study(name="watch", role="forecaster", model=MODEL, limit=2)


def files_of(laptop):
    return {p.name: (p.stat().st_size, p.stat().st_mtime_ns) for p in laptop.path.parent.iterdir()}


async def test_every_table_is_known_to_merging(laptop):
    await laptop().store.write(lambda db: None)
    assert laptop().tables() == merging.TABLES


async def test_a_file_arrives_whole_and_once_and_is_left_untouched(laptop):
    here, there = laptop(), laptop("b")
    await there.sit(study(ABOUT + CHECK, practice=1, limit=2), "p1")
    await there.sit(study(name="deal", role="contractor", contracts=2), "p1")
    host = Person(quit_at=1)
    await there.sit(study(name="left"), "p2", host)
    await host.keep_draft("half an answer", 3.0)
    await host.record_pause(4.0)
    episode = next(iter(await there.histories()))
    await there.store.write(set_note, episode, Note("odd", ("tag",)))
    there.rows("INSERT INTO blobs VALUES (?, ?)", *blob(b"a file"))
    expected, untouched = there.dump(), files_of(there)
    assert all(rows for table, rows in expected.items() if table not in ELSEWHERE)
    assert untouched["b.db-wal"][0]  # the stored file is only in the log

    merged = await here.people.merge(there.path)

    assert merged == Merged(people=2, sittings=3, episodes=len(expected["episodes"]), games=1)
    assert files_of(there) == untouched
    assert here.dump() == expected
    assert await here.people.merge(there.path) == Merged()
    assert here.dump() == expected
    assert not list(here.path.parent.glob("*merge*"))
    assert (await here.sit(study(name="left"), "p2")).completed


def blob(content):
    return hashlib.sha256(content).hexdigest(), zlib.compress(content)


async def test_forecasts_of_one_stored_run_join_from_both_sides(laptop):
    here = laptop()
    first, *_ = await here.run_model()
    there = here.copy_to(laptop("b"))
    await here.sit(watching(), "p1", Person(says=0.1))
    await there.sit(watching(), "p2", Person(says=0.2))
    events = await there.store.read(reading.all_events, first)
    asked_twice = RetrospectiveQuery([0], "sim/calibrated", times=2)
    await ask_afterwards(there.runner, first, asked_twice, lambda forecast: None)
    child = await fork(there.runner, first, events, await there.runner.task_of(first), 1, Change())
    await play(child)
    await here.store.write(set_note, first.id, Note("ours", ("a",)))
    await there.store.write(set_note, first.id, Note("theirs", ("b",)))

    assert await here.people.merge(there.path) == Merged(1, 1, episodes=1, events=6)
    assert await there.people.merge(here.path) == Merged(1, 1, events=4)
    assert await here.people.merge(there.path) == Merged()

    ours, theirs = await here.histories(), await there.histories()
    assert ours[child.episode.id] == child.events
    assert {k: sorted(map(repr, v)) for k, v in ours.items()} == {
        k: sorted(map(repr, v)) for k, v in theirs.items()
    }
    said = "SELECT forecaster, probability, count(*) FROM forecasts WHERE sitting != '' GROUP BY 1"
    assert here.rows(said) == [("human/p1", 0.1, 4), ("human/p2", 0.2, 4)]
    assert await here.store.read(read_note, first.id) == Note("ours / theirs", ("a", "b"))
    assert here.rows("SELECT DISTINCT origin FROM episodes") == [("live",)]


async def test_a_fork_finds_its_place_when_an_erasure_has_moved_its_parents_events(laptop):
    here, there = laptop(), laptop("b")
    await there.run_model()
    await there.sit(
        study(role="forecaster", model=MODEL, live=True, base_url=there.server.url, limit=1), "p1"
    )
    await here.people.merge(there.path)
    await here.people.erase("p1")
    (parent,) = await there.store.read(reading.episodes_where, "1 ORDER BY number DESC LIMIT 1")
    events = await there.store.read(reading.all_events, parent)
    child = await fork(
        there.runner, parent, events, await there.runner.task_of(parent), 1, Change()
    )
    await play(child)

    assert (await here.people.merge(there.path)).left_out == ("human/p1",)

    arrived = (await here.histories())[child.episode.id]
    expected = [e for e in child.events if not getattr(e, "observer", False)]
    assert list(map(type, arrived)) == list(map(type, expected))
    assert all(e.seen == n for n, e in enumerate(arrived) if isinstance(e, Forecast))


async def test_a_sitting_merged_half_way_is_completed_by_a_later_merge(laptop):
    here, there = laptop(), laptop("b")

    class Copied(Person):
        async def ask(self, prompt):
            if self.moves == 4:
                await here.people.merge(there.path)
                await here.runner.close_abandoned()
                assert here.rows("SELECT 1 FROM outcomes WHERE reason = 'process ended'")
            return await super().ask(prompt)

    await there.sit(study(limit=2), "p1", Copied())
    await there.people.merge(here.path)
    await here.people.merge(there.path)
    assert here.dump() == there.dump()
    assert [one.finished for one in await progress(here.store)] == [True]


@pytest.mark.parametrize("role", ["solver", "forecaster"])
async def test_answers_that_differ_between_the_files_refuse_everything(laptop, role):
    here = laptop()
    await here.run_model()
    plan = study(limit=1) if role == "solver" else watching()
    await here.sit(plan, "p1", Person(quit_at=1))
    there = here.copy_to(laptop("b"))
    await there.sit(plan, "p2")
    await here.sit(plan, "p1", Person(says=0.1))
    await there.sit(plan, "p1", Person(says=0.9))
    before = here.dump()
    with pytest.raises(InputError, match="went on differently"):
        await here.people.merge(there.path)
    assert here.dump() == before


async def test_one_id_for_two_people_is_refused_until_one_is_renamed(laptop):
    here = laptop()
    await here.run_model()
    there = here.copy_to(laptop("b"))
    await here.sit(study(limit=1), "p1")
    await there.sit(study(limit=1), "p1")
    await there.sit(watching(), "p1")
    before = here.dump()
    with pytest.raises(InputError, match="--rename p1=NEW"):
        await here.people.merge(there.path)
    with pytest.raises(InputError, match="nobody called human/p9"):
        await here.people.merge(there.path, ["p9=p2"])
    assert here.dump() == before

    assert (await here.people.merge(there.path, ["P1=p2"])).people == 1
    assert await here.people.merge(there.path) == Merged(renamed={"human/p1": "human/p2"})

    await here.people.erase("p1")
    assert "human/p1" not in repr(here.dump())
    assert [one.person for one in await progress(here.store)] == ["human/p2"] * 2


async def test_one_person_on_two_laptops_is_merged_when_so_declared(laptop):
    here, there = laptop(), laptop("b")
    await here.sit(study(limit=1), "p1")
    await there.sit(study(name="second", limit=1), "p1")
    assert await here.people.merge(there.path, same=["p1"]) == Merged(sittings=1, episodes=1)


async def test_an_erased_person_does_not_come_back(laptop):
    here, there = laptop(), laptop("b")
    for person in ("gone", "stays"):
        await there.sit(study(limit=1), person)
    await here.people.merge(there.path)
    await here.people.erase("gone")

    assert await here.people.merge(there.path) == Merged(left_out=("human/gone",))
    assert "gone" not in repr(here.dump())
    assert (await there.people.merge(here.path)).erased_there == ("human/gone",)


async def test_an_endpoint_from_another_file_is_never_used(laptop):
    here, there = laptop(), laptop("b")
    first, *_ = await there.run_model()
    with Server(player()) as server:
        match = await new_match(there.runner, plan_for(scripted(server)))
        await match.play_turn()
        merged = await here.people.merge(there.path)
        assert set(merged.endpoints) == {there.server.url, server.url}
        assert "127.0.0.1" not in repr([here.dump()[table] for table in ("episodes", "games")])
        assert setup_of(await here.store.read(reading.find_episode, first.id)).base_url is None

        await match.play_turn()
        assert (await here.people.merge(there.path)).events
        assert (await open_match(here.runner, match.id)).ledger(0) == match.ledger(0)
        assert here.rows("SELECT endpoint, played FROM games") == [("", 2)]


async def test_an_older_schema_is_read_and_not_upgraded(laptop):
    here, there = laptop(), laptop("b")
    await there.run_model()
    old = there.path.with_name("old.db")
    with Database(old) as db:
        schema.migrations.apply(db, stop_before="m002_games")
        db.execute("ATTACH ? AS new", [str(there.path)])
        for table in ("sessions", "conditions", "episodes", "events", "forecasts", "outcomes"):
            columns = ", ".join(db.table(table).columns_dict)
            db.execute(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
    before = old.read_bytes()
    assert (await here.people.merge(old)).episodes == 4
    assert await here.histories() == await there.histories()
    assert old.read_bytes() == before


async def test_a_bad_file_gets_one_line_and_changes_nothing(laptop):
    here, there = laptop(), laptop("b")
    await here.sit(study(limit=1), "p1")
    await there.sit(study(limit=1), "p2")
    folder, before = there.path.parent, here.dump()
    (folder / "text").write_text("not a database, " * 100)
    (folder / "empty").touch()
    changes = {
        "newer": "INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('calibtui', 'm999')",
        "altered": f"INSERT INTO blobs VALUES ('0123', x'{blob(b'other')[1].hex()}')",
        "garbled": "UPDATE events SET data = '{' WHERE seq = 1",
        "tableless": "DROP TABLE drafts",
    }
    for name, change in changes.items():
        there.rows("VACUUM INTO ?", str(folder / name))
        with closing(sqlite3.connect(folder / name)) as db, db:
            db.execute(change)
    (folder / "cut").write_bytes((folder / "altered").read_bytes()[:30_000])
    names = ("text", "empty", "absent", "cut", ".", *changes)
    for path in (here.path, *(folder / name for name in names)):
        with pytest.raises(InputError, match="Nothing was merged from") as refusal:
            await here.people.merge(path)
        assert "other.db" not in str(refusal.value)
    assert here.dump() == before
