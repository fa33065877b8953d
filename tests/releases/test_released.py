"""Each folder here was written by a release. Today's code must open a copy of it whole."""

import json
import shutil
from pathlib import Path

import pytest
from releases import holdings, surface
from releases.holdings import BUNDLE, DATABASE, calibtui, printed_json, running, sql
from support.host import ScriptedHost, sit_until_it_quits
from support.sandboxes import sandbox_or_skip

from calibtui._core.timeline import latest_snapshot
from calibtui._experiments.people.protocol import load_study
from calibtui._store import predictions, reading, workspaces
from calibtui._store.readonly import read_only

RELEASES = sorted(Path(__file__).parent.glob("v[0-9]*"), key=lambda path: int(path.name[1:]))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release, private_environment):
    """With the release's files copied into the current folder."""
    found = json.loads((release / "expected.json").read_text())
    holdings.write_files(found["files"])
    for name in DATABASE, BUNDLE:
        shutil.copyfile(release / name, name)
    return found


def counts():
    return {
        name: sql(f"SELECT count(*) FROM {name}") for name in ("episodes", "events", "game_events")
    }


def test_nothing_public_has_been_taken_away(release):
    released = json.loads((release / "surface.json").read_text())["surface"]
    assert list(surface.broken_promises(released, surface.surface())) == []


def test_whatever_is_newly_stored_makes_the_last_release_refuse_the_file():
    last, today = json.loads((RELEASES[-1] / "surface.json").read_text()), surface.surface()
    changed = {part for part in today if today[part] != last["surface"][part]}
    if changed & {"records in bundles", "other records"}:
        assert surface.formats()["database"] > last["formats"]["database"], "Add a migration"
    if "records in bundles" in changed:
        assert surface.formats()["bundle"] > last["formats"]["bundle"], "Raise bundles.VERSION"


async def test_an_upgrade_keeps_every_row_and_event(expected):
    async with running("upgrade") as runner:
        await runner.store.write(reading.check_integrity)
    tables = expected["tables"]
    assert {name: holdings.table(name, tables[name]["columns"]) for name in tables} == tables
    assert holdings.histories() == expected["histories"]
    assert sql("PRAGMA foreign_key_check") == []


async def test_an_upgraded_file_is_laid_out_as_a_new_one(expected):
    """It is not, once a released migration has been edited."""
    layouts = []
    for path in DATABASE, "new.db":
        async with running("upgrade", path) as runner:
            await runner.store.write(reading.check_integrity)
        layouts.append(sql("SELECT name, sql FROM sqlite_master ORDER BY name", db=path))
    assert layouts[0] == layouts[1]


def test_the_figures_are_as_they_were(expected):
    for command, figures in expected["figures"]:
        assert figures
        today = holdings.figures(command)
        assert {path: today[path] for path in figures} == pytest.approx(figures), command
    assert holdings.exported(expected["export"]["columns"]) == expected["export"]["digest"]


def test_freezes_and_seals_verify(expected):
    found = printed_json("freeze", "--verify")
    intact = {one["name"]: one["intact"] for one in found}
    assert intact == {"everything": None, "everything-2": True, "paper": True}
    seals = read_only(Path(DATABASE), lambda db: predictions.sealed_in(db, "simulated"))
    assert [one.status for one in seals] == ["registered"]


def test_the_study_and_the_game_have_nothing_left_to_run(expected):
    before, jobs = counts(), sql("SELECT * FROM study_jobs ORDER BY job")
    calibtui("study", "study.toml", "--no-figures")
    calibtui(*expected["game"], "--resume")
    assert (counts(), sql("SELECT * FROM study_jobs ORDER BY job")) == (before, jobs)


async def test_a_sitting_goes_on_from_its_draft(expected):
    host, sittings = ScriptedHost(), sql("SELECT id FROM sittings")
    async with running("human") as runner:
        ending = await sit_until_it_quits(runner, load_study("solving.toml"), "scripted-2", host)
    assert ending.completed
    assert sql("SELECT id FROM sittings") == sittings
    assert expected["draft"] in [getattr(shown, "draft", "") for shown in host.log]


def test_a_snapshot_restores_and_a_fork_runs_from_it(expected):
    repo = expected["repo"]

    def last_files(db):
        return dict(workspaces.files_at(db, latest_snapshot(reading.own_events(db, repo["id"]))))

    assert read_only(Path(DATABASE), last_files) == {
        k: v.encode() for k, v in repo["files"].items()
    }
    sandbox_or_skip()
    fork = printed_json("fork", repo["id"], "--step", str(repo["steps"]), "--rollouts", "1")
    assert (fork["rollouts"], fork["passes"]) == (1, 1)


def test_importing_and_merging_know_what_they_have_met(expected):
    assert printed_json("import", "forecasts.csv", BUNDLE)["added"] == 0
    calibtui("merge", DATABASE, db="new.db")
    assert holdings.histories("new.db") == expected["histories"]


def test_the_bundle_imports_and_replays(expected):
    calibtui("import", BUNDLE, db="new.db")
    bundled = {key: expected["histories"][key] for key in expected["bundled"]}
    assert holdings.histories("new.db") == bundled
    for source in BUNDLE, expected["repo"]["id"]:
        shown = calibtui("replay", source, db="new.db")
        assert "[simulated]" in shown
        assert f"Step {expected['repo']['steps']}" in shown


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name, indirect=True)
def test_an_outside_agents_requests_and_an_outside_id_are_still_read(expected):
    calibtui("bundle", expected["agent"], "-o", "agent.calib")
    calibtui("import", "agent.calib", db="new.db")
    assert holdings.histories("new.db") == {
        expected["agent"]: expected["histories"][expected["agent"]]
    }
    assert "touch notes" in calibtui("replay", expected["agent"], db="new.db")
    owed = calibtui("people", "bonus", "--study", "served", "--prolific")
    assert owed.startswith(f"{expected['outside_id']},")
