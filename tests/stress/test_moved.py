"""The database is moved, replaced or deleted under the real command; and reading it read-only."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.episodes import rows
from support.machine import write_questions
from support.shared import ROOT

TASKS = 200
GRADED = "SELECT episode FROM outcomes WHERE outcome IN ('pass', 'fail')"


def run(model="sim/expert"):
    return ("run", "--model", model, "--tasks", "questions.toml", "--concurrency", "4", "--json")


@pytest.fixture(autouse=True)
def earlier_work(machine):
    write_questions(TASKS)
    machine.db = Path("study/a.db").absolute()
    machine.run(*run("sim/noisy"), "--limit", "5")


def reported(process, count):
    return finished(process.stdout.readline() for _ in range(count))


def finished(lines):
    return {one["episode"] for one in map(json.loads, lines) if one["outcome"] in ("pass", "fail")}


def graded(path):
    return {episode for (episode,) in rows(path, GRADED)}


def stopped(process):
    """The rest of what it reported, and where it says that the records are."""
    shown, said = process.stdout.read(), process.stderr.read()
    assert process.wait(60) == 1, said
    assert "Traceback" not in said
    place = re.search(r"while in use\. All that it held is in (\S+\.db)\. ", said)
    return finished(shown.splitlines()), Path(place[1])


@pytest.mark.parametrize(
    "mishap",
    [
        "mv study/a.db study/b.db",
        "mv study elsewhere",
        "rm study/a.db",
        "rm -r study",
        "touch new; mv new study/a.db",
    ],
)
@pytest.mark.parametrize("models", [["sim/expert"], ["sim/expert", "sim/calibrated"]])
def test_nothing_reported_is_lost_and_the_run_can_be_resumed(machine, mishap, models):
    before = graded(machine.db)
    processes = [machine.start(*run(model)) for model in models]
    shown = [reported(process, 10) for process in processes]
    subprocess.run(mishap, shell=True, check=True)
    for early, (late, place) in zip(shown, list(map(stopped, processes)), strict=True):
        assert before | early | late <= graded(place)
        assert ("rescued" in place.name) != mishap.startswith("mv study")
        machine.db = place
        machine.assert_whole()
    machine.run(*run(models[-1]), "--resume")
    solved = f"{GRADED} AND episode IN (SELECT id FROM episodes WHERE solver = '{models[-1]}')"
    assert len(machine.ask(solved)) == TASKS


@pytest.mark.parametrize("count", [3, 17, 40])
def test_killed_after_a_rename_before_it_can_notice(machine, count):
    before = graded(machine.db)
    process = machine.start(*run())
    shown = reported(process, count)
    process.send_signal(signal.SIGSTOP)
    machine.db.rename("b.db")
    process.kill()
    machine.finish(process, -signal.SIGKILL)
    shutil.copy("b.db", "alone.db")
    if Path(f"{machine.db}-wal").stat().st_size:
        assert "its log a.db-wal is still there" in machine.run(*run(), status=1)
    else:
        assert before | shown <= graded("alone.db")
    Path("b.db").rename(machine.db)
    assert before | shown <= graded(machine.db)
    machine.run(*run(), "--resume")
    machine.assert_whole()
    assert len(graded(machine.db)) == 5 + TASKS


@pytest.mark.parametrize("barred", ["old", "old/a.db"])
def test_every_reading_command_reads_a_read_only_file_of_the_first_release(machine, barred):
    Path("old").mkdir()
    machine.db = Path(shutil.copy(ROOT / "tests/releases/v1/simulated.db", "old/a.db")).absolute()
    ((episode,),) = machine.ask(f"{GRADED} LIMIT 1")
    ((game,),) = machine.ask("SELECT id FROM games LIMIT 1")
    before = machine.db.read_bytes()
    Path(barred).chmod(0o555 if barred == "old" else 0o444)
    for command in (
        *(("stats",), ("export",), ("history",), ("analyse", "calibration"), ("debrief", game)),
        *(("replay", episode), ("bundle", episode, "-o", "out.calib"), ("people",)),
    ):
        machine.run(*command)
    assert "is read-only" in machine.run(*run(), status=1)
    Path("old").chmod(0o755)
    assert (list(Path("old").iterdir()), machine.db.read_bytes()) == ([Path("old/a.db")], before)
