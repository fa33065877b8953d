# ruff: noqa: F811
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from support.app import running_app
from support.cohort import MODEL, Person, laptop, study  # noqa: F401
from support.server import Server
from support.studies import query, riddler, write_study

import calibtui as api
from calibtui._core.errors import InputError
from calibtui._forecasts.loading import load_frame
from calibtui._runs.corrections import propose
from calibtui._store import freezes
from calibtui._store.corrections import CorrectionScope
from calibtui._store.scopes import Scope
from calibtui._store.writing import append_corrections


def change(sql, *values):
    with closing(sqlite3.connect("a.db")) as db, db:
        db.execute(sql, values)


def figures(calibtui, *scope):
    stats = calibtui("stats", *scope, "--json")
    return (
        [{key: value for key, value in one.items() if "freeze" not in key} for one in stats],
        calibtui("analyse", "capability", *scope, "--json")["values"],
        [line for line in calibtui("export", *scope).splitlines() if not line.startswith("From")],
    )


def test_a_freeze_outlasts_runs_corrections_and_merges(calibtui, riddles):
    calibtui("run", "--model", "sim/expert", "--tasks", "riddles.toml", "--limit", "2")
    with Server(riddler) as server:
        write_study(models=["compat/scripted", "sim/expert"], base_url=server.url, phases=["pre"])
        calibtui("study", "study.toml")
    then = figures(calibtui, "--study", "s")
    digest = calibtui("freeze", "v1", "--study", "s", "--json")["hash"]
    assert [one["n"] for one in then[0]] == [12, 12]

    riddles(wrong=0)
    calibtui("correct", "--grades", "--all", "--reason", "keys")
    calibtui("run", "--model", "sim/expert", "--tasks", "riddles.toml", "--limit", "1")
    calibtui("merge", "a.db", "--db", "b.db")
    assert figures(calibtui, "--study", "s") != then
    assert figures(calibtui, "--freeze", "v1") == then
    assert figures(calibtui, "--freeze", digest[:12], "--db", "b.db") == then
    assert api.load("a.db", freeze="v1").stats() == calibtui("stats", "--freeze", "v1", "--json")
    said = f"From study s in freeze v1, hash {digest[:16]}."
    assert said in calibtui("analyse", "checks", "--freeze", "v1")
    assert "Corrected since" in calibtui("freeze", "--verify")
    assert "never changes" in calibtui("freeze", "v1", status=2)
    assert calibtui("freeze", "part", "--tier", "easy", "--json")["episodes"] == 12


def test_tampering_is_found_inside_a_freeze_and_beside_it(calibtui):
    calibtui("run", "--model", "sim/expert", "--tasks", "riddles.toml", "--limit", "2")
    calibtui("freeze", "v1")
    assert "matches its hash" in calibtui("freeze", "v1", "--verify")
    change("UPDATE forecasts SET probability = 0.123 WHERE rowid = 1")
    assert "with no correction, in 1 episode" in calibtui("freeze", "--verify", status=1)
    content = zlib.decompress(query("SELECT zlib FROM freezes")[0][0])
    change("UPDATE freezes SET zlib = ?", zlib.compress(content.replace(b'"pre"', b'"mid"')))
    for command in (("freeze", "--verify"), ("stats", "--freeze", "v1")):
        assert "has been altered" in calibtui(*command, status=1)


def test_a_game_stays_as_played_and_its_debrief_can_be_frozen(calibtui, riddles):
    def player(body):
        return "Confidence: 80%\nDecision: accept\nAnswer: 42"

    riddles(wrong=12)
    with Server(player) as server:
        model = "--model", "compat/scripted", "--base-url", server.url
        calibtui("game", *model, "--tasks", "riddles.toml", "--contracts", "3")
    (played,) = calibtui("debrief", "--json")
    digest = calibtui("freeze", "v1", "--json")["hash"]
    riddles(wrong=0)
    assert "3 contracts settled" in calibtui("correct", "--grades", "--all", "--reason", "keys")
    assert calibtui("debrief", "--json") == [played | {"overruled": 3}]
    assert "3 contracts settled" in calibtui("analyse", "checks", "--include", "contract")
    frozen = played | {"freeze": "v1", "freeze_hash": digest}
    assert calibtui("debrief", "--freeze", "v1", "--json") == [frozen]


@pytest.fixture
def one_of_two_frozen(calibtui):
    Path("t.csv").write_text("participant,task,confidence,correct\nwho0,t,70,1\nwho2,t,20,0\n")
    calibtui("import", "t.csv", "--db", "test.db")
    calibtui("freeze", "v1", "--participant", "who0", "--db", "test.db")


async def test_the_filter_dialog_turns_to_a_freeze(one_of_two_frozen):
    async with running_app() as app:
        await app.press("f5")
        await app.see("Is it calibrated?")
        await app.press("tab")
        await app.see("who0", "who2")
        await app.press("slash")
        await app.see("none ticked means all")
        await app.press("left")
        await app.see("freeze v1")
        await app.press("space", "enter")
        await app.see("freeze: v1 · hash: ", "who0")
        assert "who2" not in app.text


async def rows_in(here, freeze):
    return (await load_frame(here.store, Scope(freeze=freeze))).observations()


def everything_in(here):
    packed = here.rows("SELECT zlib FROM freezes WHERE zlib IS NOT NULL")
    return (
        repr(here.dump()).encode() + b"".join(zlib.decompress(one) for (one,) in packed)
    ).lower()


async def test_erasing_a_person_withdraws_only_the_freezes_that_held_them(laptop):
    here = laptop()
    await here.run_model()
    await here.store.write(freezes.make_freeze, "models", "all")
    for person in ("zqx", "kept"):
        await here.sit(study(limit=2), person, Person([], wrong=f"{person}answer"))
        await here.sit(study(name="watch", role="forecaster", model=MODEL, limit=2), person)
    await here.sit(study(name="deal", role="contractor", contracts=2), "zqx")
    tasks = Path("riddles.toml")
    tasks.write_text(tasks.read_text().replace('answer = "', 'answer = "9'))
    options = {"replies": False, "grades": True, "show": lambda *_: None}
    proposal = await propose(here.runner, CorrectionScope(), "ZQX saw it", **options)
    await here.store.write(append_corrections, proposal.additions)
    await here.store.write(freezes.make_freeze, "with zqx", "all")
    before, models = await rows_in(here, "with zqx"), await rows_in(here, "models")
    sittings = here.rows("SELECT id FROM sittings WHERE person = 'human/zqx'")

    erased = await here.people.erase("zqx")

    assert erased.freezes == {"with erased": "with erased-2"}
    left = everything_in(here)
    assert b"keptanswer" in left and b"erased saw it" in left
    assert not any(mark.encode() in left for (mark,) in [("zqx",), *sittings])
    with pytest.raises(InputError, match="withdrawn"):
        await rows_in(here, "with erased")
    assert await rows_in(here, "with erased-2") == [
        row for row in before if row.participant != "human/zqx"
    ]
    assert await rows_in(here, "models") == models


async def test_a_person_renamed_in_a_merge_is_still_found_in_their_freeze(laptop):
    here, there = laptop(), laptop("b")
    await here.sit(study(limit=1), "p1")
    await there.run_model()
    await there.sit(study(name="watch", role="forecaster", model=MODEL, limit=2), "p1")
    await there.store.write(freezes.make_freeze, "theirs", "all")
    await here.people.merge(there.path, ["p1=p9"])
    assert await rows_in(here, "theirs") == await rows_in(there, "theirs")
    assert (await here.people.erase("p1")).freezes == {}
    assert (await here.people.erase("p9")).freezes == {"theirs": "theirs-2"}
    assert b"human/" not in everything_in(here)
