import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.episodes import KEY, rows
from support.server import Server, Turn
from support.shared import DATA, ROOT, needs_shared_data
from support.trajectories import atif_run, saved

from calibtui._cli.main import main
from calibtui._exchange.reading import read_file
from calibtui._tasks.catalog import find_task, load_tasks


def calibtui(*arguments, status=0, db="test.db"):
    result = CliRunner().invoke(main, ["--db", db, *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_one(model, *options):
    printed = calibtui(
        "run", "--model", model, "--tasks", "prints", "--limit", 1, "--json", *options
    )
    return json.loads(printed.stdout)["episode"]


def test_fork_prints_one_object_and_leaves_statistics_alone():
    episode = run_one("sim/skill=1")
    before = calibtui("stats", "--json").stdout
    result = calibtui("fork", episode[:6], "--step", 0, "--rollouts", 4, "--json")
    measured = json.loads(result.stdout)
    expected = {"step": 0, "stated": 1, "rollouts": 4, "passes": 4, "low": 0.5101, "high": 1}
    assert {name: measured[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert result.stderr.startswith("4 continuations. It costs nothing.")
    assert calibtui("stats", "--json").stdout == before
    assert "● measured" in calibtui("fork", episode, "--every", 1, "--rollouts", 2).stdout


def test_a_changed_fork_is_not_passed_off_as_the_originals_chance():
    episode = run_one("sim/skill=0")
    printed = calibtui(
        "fork", episode, "--step", 0, "--rollouts", 5, "--model", "sim/skill=1"
    ).stdout
    assert "Measured with model sim/skill=1" in printed
    assert "Lost" not in printed


def test_a_dry_run_and_bad_usage_start_nothing():
    episode = run_one("sim/expert")
    planned = calibtui("fork", episode, "--step", 0, "--rollouts", 3, "--dry-run", "--json")
    assert json.loads(planned.stdout)["continuations"] == 3
    by_default = calibtui("fork", episode, "--every", 1, "--dry-run", "--json")
    assert json.loads(by_default.stdout)["continuations"] == 10
    assert "no step 5" in calibtui("fork", episode, "--step", 5, status=2).stderr
    assert "--step N" in calibtui("fork", episode, status=2).stderr
    assert "no episode ffffffffff" in calibtui("fork", "f" * 10, "--step", 0, status=2).stderr
    assert rows("test.db", "SELECT count(*) FROM episodes") == [(1,)]


def test_a_fork_remembers_its_endpoint_but_not_one_from_a_file(monkeypatch):
    monkeypatch.setenv("COMPAT_API_KEY", KEY)
    with Server(lambda body: "Confidence: 50%") as server:
        episode = run_one("compat/m", "--base-url", server.url)
        calibtui("fork", episode, "--step", 0, "--rollouts", 1)
        sent = len(server.bodies)
        assert sent == 4
        calibtui("bundle", episode, "-o", "one.calib")
        calibtui("import", "one.calib", db="other.db")
        for command in ("fork", "ask"):
            refusal = calibtui(command, episode, "--step", 0, db="other.db", status=2)
            assert "--base-url" in refusal.stderr
        assert len(server.bodies) == sent
        once = "--step", 0, "--rollouts", 1
        calibtui("fork", episode, *once, "--base-url", server.url, db="other.db")
        assert len(server.bodies) == sent + 1


def test_the_default_cap_has_room_for_a_server_that_reports_no_usage():
    with Server(lambda body: Turn("Confidence: 50%", usage=None)) as server:
        episode = run_one("compat/m", "--base-url", server.url)
        measured = calibtui("fork", episode, "--step", 0, "--rollouts", 8, "--json")
    assert json.loads(measured.stdout)["rollouts"] == 8


def test_asking_again_stops_at_its_cap():
    with Server(lambda body: "Confidence: 50%") as server:
        episode = run_one("compat/m", "--base-url", server.url, "--max-tokens", 100)
        before = len(server.bodies)
        asked = calibtui("ask", episode, "--step", 0, "--times", 50, "--token-cap", 2500)
        assert "has no room for more" in asked.stderr
        assert 0 < len(server.bodies) - before < 50


def test_a_foreign_trajectory_takes_observers_and_says_why_it_cannot_be_forked():
    calibtui("import", saved(Path(), "run.json", atif_run()))
    episode = json.loads(calibtui("history", "--json").stdout)[0]["id"]
    refusal = calibtui("fork", episode, "--step", 0, status=2).stderr
    assert "neither the workspace nor the grader" in refusal
    assert "observer" in calibtui("ask", episode, "--step", 0, status=2).stderr
    asked = calibtui("ask", episode, "--every", 1, "--observer", "sim/skill=0.4", "--json")
    assert {json.loads(line)["probability"] for line in asked.stdout.splitlines()} == {0.4}


def test_demo_and_replay_of_a_file_leave_the_database_alone():
    printed = calibtui("demo").stdout
    assert "[simulated]" in printed
    assert "SmolLM2" in printed
    shutil.copy(ROOT / "sessions" / "2-model.calib", "given.calib")
    assert "FAIL" in calibtui("replay", "given.calib").stdout
    assert "missing.calib" in calibtui("replay", "missing.calib", status=2).stderr
    assert not Path("test.db").exists()


def test_each_recording_says_what_made_it_and_ships_in_the_wheel():
    recordings = sorted((ROOT / "sessions").glob("*.calib"))
    assert len(recordings) == 4
    for path in recordings:
        bundle = read_file(path)
        simulated = bundle.recordings[0].episode.solver.startswith("sim/")
        assert ("A simulation" if simulated else "SmolLM2-1.7B") in bundle.about
        episode = bundle.recordings[0].episode  # and it can still be forked
        assert (
            find_task(load_tasks(episode.task_source), episode.task).digest() == episode.task_hash
        )
        assert f'"sessions/{path.name}"' in (ROOT / "pyproject.toml").read_text()


@needs_shared_data
def test_every_shared_trajectory_replays():
    folders = (DATA / "trajectories").iterdir()
    calibtui("import", *(one for one in folders if one.name != "tau-bench"))  # which has hundreds
    listed = json.loads(calibtui("history", "--limit", 100, "--json").stdout)
    assert len(listed) == 43
    for listing in listed:
        printed = calibtui("replay", listing["id"]).stdout
        assert "[imported]" in printed
        assert listing["outcome"].upper() in printed
