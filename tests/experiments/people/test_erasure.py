# ruff: noqa: F811
import sqlite3
import subprocess
import zlib
from contextlib import closing

import pytest
from msgspec.structs import replace
from support.cohort import CHECK, MODEL, Person, laptop, study  # noqa: F401
from support.games import plan_for, play_out

from calibtui._core.errors import InputError, StoreError
from calibtui._core.events import Finished, Forecast, Started
from calibtui._core.grades import Grade
from calibtui._episodes.play import play
from calibtui._experiments.games.dealing import new_match, open_match
from calibtui._participants.human import HumanParticipant, Response
from calibtui._runs.forks import Change, fork
from calibtui._runs.runner import Setup
from calibtui._sandbox.snapshots import build_tree, reachable
from calibtui._store import erasure, people, reading, workspaces, writing
from calibtui._store.erasure import Erased
from calibtui._store.history import Note, set_note
from calibtui._tasks.catalog import load_tasks

WHO = "human/zqxperson"
ELSEWHERE = (*erasure.OF_MODELS, "freezes", "corrections", "identities")  # tested with those
ABOUT = '[[background]]\nquestion = "Your job?"\n'


def raw_bytes(laptop):
    """Read by another process's means, as closing a file here would drop SQLite's locks."""
    return subprocess.run(
        ["cat", *laptop.path.parent.iterdir()], capture_output=True
    ).stdout.lower()


async def say(prompt):
    return Response("Answer: zqxsaid", 1.5, 0.3, accepted=True)


async def watched_and_forked(here, onlooker):
    """A model's episode with an onlooker's forecasts among its events, and two forks deep."""
    task_set = load_tasks("riddles.toml")
    task = task_set.tasks[0]
    live = await here.runner.prepare(Setup(MODEL, here.server.url), task, task_set.source)
    here.people.forecast_along(live, onlooker, say, revise=True)
    await play(live)
    for _ in range(2):
        live = await fork(here.runner, live.episode, live.events, task, 1, Change())
        await play(live)


def without(events, person):
    """The events as they would be had the person never been there."""
    kept = [n for n, e in enumerate(events) if getattr(e, "forecaster", "") != person]
    return [
        replace(events[n], seen=sum(k < events[n].seen for k in kept))
        if isinstance(events[n], Forecast)
        else events[n]
        for n in kept
    ]


async def test_nothing_remains_in_the_bytes_and_the_rest_reads_the_same(laptop):
    here = laptop()
    # Some builds of SQLite zero what is deleted, which would hide a missing step.
    await here.store.write(lambda db: db.execute("PRAGMA secure_delete = OFF").fetchall())
    await here.run_model()
    solving = study(ABOUT + CHECK, practice=1, limit=2)
    watching = study(name="watch", role="forecaster", model=MODEL, model_number="revise", limit=2)
    for person in ("before", WHO, "after"):
        mark = "zqx" if person == WHO else "kept"
        host = Person([], wrong=f"{mark}answer", pages={"About you, 1 of 1": f"{mark}job"})
        await here.sit(solving, person, host)
        await here.sit(watching, person)
    await here.sit(study(name="deal", role="contractor", contracts=2), WHO)
    host = Person(quit_at=1)
    await here.sit(study(name="left"), WHO, host)
    await host.keep_draft("zqxdraft " * 2000, 3.0)
    await host.record_pause(4.0)
    await watched_and_forked(here, WHO)
    theirs = await here.store.read(reading.episodes_where, "solver = ?", WHO)
    await here.store.write(set_note, theirs[0].id, Note("zqxnote", ("zqxtag",)))
    events = await here.store.read(reading.all_events, theirs[1])
    task = await here.runner.task_of(theirs[1])
    change = Change(MODEL, base_url=here.server.url)
    child = await fork(here.runner, theirs[1], events, task, 0, change)
    await play(child)
    ids = [one.id for one in theirs] + [child.episode.id]
    ids += [one for (one,) in here.rows("SELECT id FROM sittings WHERE person = ?", WHO)]
    ids += [one for (one,) in here.rows("SELECT id FROM games")]
    markers = [b"zqx" + m for m in b"person answer job draft note tag said".split()]
    markers += [one.encode() for one in ids]
    assert all(marker in raw_bytes(here) for marker in markers)
    assert all(here.dump()[table] for table in erasure.TABLES - {"blobs", *ELSEWHERE})
    histories, before = await here.histories(), here.dump()

    with closing(sqlite3.connect(here.path)) as bystander:
        bystander.execute("SELECT count(*) FROM events").fetchall()
        erased = await here.people.erase(" ZQX Person ")
        left = raw_bytes(here)
        assert bystander.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert bystander.execute("PRAGMA foreign_key_check").fetchall() == []

    assert [marker for marker in [b"zqx", *markers] if marker in left] == []
    assert b"keptanswer" in left
    assert erased == Erased(sittings=4, episodes=len(theirs) + 1, games=1, forecasts=12)
    assert await here.histories() == {
        episode: without(events, WHO) for episode, events in histories.items() if episode not in ids
    }
    after = here.dump()
    for table in (*erasure.PERSON_TABLES, "outcomes"):
        assert after[table] == [r for r in before[table] if WHO not in r and r[0] not in ids]
    assert here.rows(
        """SELECT episode, seq, data ->> 'forecaster', data ->> 'phase' FROM events
        WHERE type = 'forecast' ORDER BY 1, 2"""
    ) == here.rows("SELECT episode, seq, forecaster, phase FROM forecasts ORDER BY 1, 2")
    assert not here.rows(
        """SELECT id FROM episodes JOIN events ON episode = id GROUP BY id
        HAVING min(seq) != inherited OR max(seq) != inherited + count(*) - 1"""
    )
    assert here.rows("SELECT count(*) FROM search('keptanswer')") == [(6,)]


async def test_their_words_leave_the_search_index(laptop):
    here = laptop()
    await here.sit(study(limit=1), WHO, Person([], wrong="zqxanswer"))
    index = "SELECT block FROM search_data"
    assert b"zqxanswer" in b"".join(block for (block,) in here.rows(index))
    await here.people.erase(WHO)
    assert b"zqx" not in b"".join(block for (block,) in here.rows(index))


async def test_every_table_is_known_to_erasure(laptop):
    await laptop().store.write(lambda db: None)
    assert laptop().tables() == erasure.TABLES


async def test_only_the_files_that_nobody_else_needs_go(laptop):
    here = laptop()
    template, *_ = await here.run_model()
    roots = {}
    for solver, own in ((WHO, b"theirs"), (MODEL, b"the model's")):
        root, blobs = build_tree([("common.py", "file", b"common"), ("own.py", "file", own)])
        episode = replace(template, id=own.hex(), solver=solver)
        start = Started(system="", prompt="", snapshot=root)
        for event in (start, Finished(grade=Grade("pass"))):
            await here.store.write(writing.record, episode, "run", event, blobs)
        roots[solver] = root, reachable(root, blobs.__getitem__)

    assert (await here.people.erase(WHO)).files == 2
    assert {digest for (digest,) in here.rows("SELECT hash FROM blobs")} == roots[MODEL][1]
    assert (await here.store.read(workspaces.files_at, roots[MODEL][0]))["common.py"] == b"common"
    assert zlib.compress(b"theirs").lower() not in raw_bytes(here)


async def test_an_opponent_keeps_their_game(laptop):
    here = laptop()
    here.runner = here.runner.with_person(lambda person: HumanParticipant(person, say))
    match = await play_out(await new_match(here.runner, plan_for(WHO, "sim/calibrated")))
    ((theirs, plan),) = here.rows("SELECT id, plan FROM games WHERE player = ?", WHO)

    await here.people.erase(WHO)

    assert not [text for text in ("zqx", theirs, plan) if text.encode() in raw_bytes(here)]
    ((survivor,),) = here.rows("SELECT match FROM games")
    assert (await open_match(here.runner, survivor)).ledger(0) == match.ledger(1)


async def test_a_reader_in_the_way_is_reported_and_a_second_try_completes_it(laptop, monkeypatch):
    monkeypatch.setattr("calibtui._lab.people.LOCK_WAIT_SECONDS", 0.05)
    here = laptop()
    await here.sit(study(limit=1), WHO)
    with closing(sqlite3.connect(here.path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM items").fetchall()
        with pytest.raises(StoreError, match="not complete"):
            await here.people.erase(WHO)
        assert b"zqx" in raw_bytes(here)
    assert await here.people.erase(WHO) == Erased()
    assert b"zqx" not in raw_bytes(here)


async def test_someone_taking_part_is_not_erased_under_their_feet(laptop):
    here = laptop()
    ending = await here.sit(study(limit=1), WHO)
    await here.store.write(people.claim, WHO, ending.sitting)
    before = here.dump()
    with pytest.raises(InputError, match="taking part"):
        await here.people.erase(WHO)
    assert here.dump() == before


async def test_notes_that_name_them_elsewhere_are_counted(laptop):
    here = laptop()
    first, second, *_ = await here.run_model()
    await here.store.write(set_note, first.id, Note("P1 found this hard"))
    await here.store.write(set_note, second.id, Note("p10 did not"))
    assert (await here.people.erase("p1")).mentions == 1


async def test_the_copy_left_by_a_killed_merge_goes_too(laptop):
    here = laptop()
    await here.sit(study(limit=1), WHO)
    scratch = here.path.with_name("a.db-merge-x1y2z3")
    scratch.mkdir()
    here.rows("VACUUM INTO ?", str(scratch / "other.db"))
    await here.people.erase(WHO)
    assert not scratch.exists()


async def test_erasing_makes_no_file(laptop):
    assert await laptop().people.erase(WHO) == Erased()
    assert not list(laptop().path.parent.iterdir())
