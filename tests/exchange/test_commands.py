import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.trajectories import atif_run, mini_run, saved

from calibtui._cli.bundle import bundle
from calibtui._cli.importing import import_files
from calibtui._cli.main import main

HERE = Path()


@pytest.fixture
def calibtui(monkeypatch):
    for command in (import_files, bundle):
        monkeypatch.setitem(main.commands, command.name, command)
    return lambda line: CliRunner().invoke(main, ["--db", "a.db", *line.split()])


def outcomes(name="a.db"):
    with closing(sqlite3.connect(name)) as db:
        return [outcome for (outcome,) in db.execute("SELECT outcome FROM outcomes ORDER BY 1")]


def test_a_folder_means_the_files_in_it(calibtui):
    inner = Path("runs/one")
    inner.mkdir(parents=True)
    saved(inner, "a.traj.json", mini_run())
    saved(inner, "a.report.json", {"resolved": True})
    saved(inner.parent, "b.json", atif_run())
    saved(inner.parent, "preds.json", {"a": 1})
    saved(inner.parent, "notes.txt", "")
    first = json.loads(calibtui("import runs --json").stdout)
    assert (first["added"], len(first["skipped"])) == (2, 3)
    assert [file["format"] for file in first["files"]] == ["ATIF", "mini-swe-agent"]
    again = calibtui("import runs/one/a.report.json runs/one/a.traj.json")
    assert again.exit_code == 0 and again.stdout.endswith("0 episodes; 1 already there.\n")
    assert outcomes() == ["pass", "ungraded"]


@pytest.mark.parametrize("bad", ["foreign.json", "absent.json", "empty"])
def test_one_bad_file_imports_nothing(calibtui, bad):
    saved(HERE, "good.json", atif_run())
    saved(HERE, "foreign.json", {})
    Path("empty").mkdir()
    result = calibtui(f"import good.json {bad}")
    assert result.exit_code == 2 and bad in result.stderr and result.stderr.count("\n") == 1
    assert not Path("a.db").exists()


def test_a_report_that_comes_later_gives_the_verdict(calibtui):
    saved(HERE, "a.traj.json", mini_run())
    assert "a.traj.json: It has no verdict" in calibtui("import a.traj.json").stderr
    assert outcomes() == ["ungraded"]
    saved(HERE, "a.report.json", {"resolved": False})
    assert "1 given the verdict" in calibtui("import a.traj.json").stdout
    saved(HERE, "a.report.json", {"resolved": True})
    assert "opposite verdict" in calibtui("import a.traj.json").stderr
    assert outcomes() == ["fail"]
    (episode,) = json.loads(calibtui("import a.traj.json --json").stdout)["files"][0]["episodes"]
    assert calibtui(f"bundle {episode} -o a.calib").exit_code == 0
    assert calibtui("import a.calib --db b.db").exit_code == 0
    assert outcomes("b.db") == ["fail"]


def test_bundle_never_overwrites_silently(calibtui):
    saved(HERE, "run.json", atif_run())
    (episode,) = json.loads(calibtui("import run.json --json").stdout)["files"][0]["episodes"]
    assert calibtui(f"bundle {episode[:6]} -o a.calib").stdout == "Wrote 1 episode to a.calib.\n"
    before = Path("a.calib").read_bytes()
    for options in ("-o a.calib --about new", "-o a.db --force", "-o no/a.calib", "-o . --force"):
        assert calibtui(f"bundle {episode} {options}").exit_code == 2
    assert Path("a.calib").read_bytes() == before and outcomes() == ["ungraded"]
    assert calibtui(f"bundle {episode} -o a.calib --about new --force").exit_code == 0
    assert Path("a.calib").read_bytes() != before
