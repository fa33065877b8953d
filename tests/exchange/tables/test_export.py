import csv
import io
import json
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace
from sqlite_utils import Database
from support.frames import frame_in, measured
from support.games import riddles
from support.shared import ROOT

import calibtui
from calibtui._core.condition import Condition
from calibtui._core.episode import Episode, now
from calibtui._core.events import Exchange, Finished, Forecast, Started, Told
from calibtui._core.grades import Grade
from calibtui._core.messages import Message, Reply
from calibtui._exchange.checking import checked
from calibtui._forecasts.groups import KEYS, ON_REQUEST
from calibtui._store import schema
from calibtui._store.connection import connect, transaction
from calibtui._store.transfer import collect
from calibtui._store.writing import add_episode, append

HOSTILE = ["=1+1", "'=1+1", "a;@SUM(A1)", "-x", 'say "é"']


def fill(path, count=40):
    """Made-up episodes of every sort that must stay apart."""
    draw = random.Random(3)
    with connect(path, 1) as db, transaction(db):
        for number in range(count):
            solver = draw.choice(["sim/steady", "compat/m", "human/ann"])
            episode = Episode(
                id=f"{draw.getrandbits(96):024x}",
                session="5" * 24,
                started=now(),
                solver=solver,
                endpoint="http://me:hunter2@127.0.0.1/v1?key=hunter2",
                task_set="toy",
                task=HOSTILE[number % 5],
                task_kind="repo",
                task_hash="abc",
                task_source="/home/me/tasks",
                condition=Condition(variant=draw.choice(["neutral", "humility"])),
                origin="simulated" if solver == "sim/steady" else "live",
                purpose=draw.choice(["probe"] * 4 + ["fork", "continuation", "practice"]),
            )
            events = [
                Started(system="", prompt="p"),
                *[Told(text="x", by="researcher")] * (number % 7 == 0),
            ]
            for phase, step in [("pre", 0), ("mid", 1), ("mid", 2), ("post", 3)][
                : draw.randint(1, 5)
            ]:
                watched = draw.random() < 0.2
                reply = Reply(Message("assistant", "=cmd()\n+2"), constrained=number % 4 == 0)
                events.append(
                    Forecast(
                        step=step,
                        forecaster="sim/critic" if watched else solver,
                        phase=phase,
                        probability=draw.choice([None, 0.0, 1.0, draw.random(), draw.random()]),
                        exchanges=(Exchange("?", reply),) * (1 + (number % 3 == 0)),
                        seen=1,
                        timing=draw.choice(["scheduled"] * 5 + ["requested", "revised"]),
                        variant=episode.condition.variant,
                        observer=watched,
                        saw_outcome=draw.random() < 0.1,
                        saw_numbers=draw.random() < 0.1,
                    )
                )
            outcome = draw.choice(["pass", "fail"] * 3 + ["error", "interrupted", None])
            grade = Grade(outcome, "truncated" if outcome == "fail" else "", "/home/me/x")
            grade = replace(grade, restated=number % 5 == 0)
            add_episode(db, episode, "run")
            append(db, episode, events + [Finished(step=3, grade=grade)] * bool(outcome))


def figures(path):
    keys = [key for key in KEYS if key not in ("endpoint", "task", "step")]
    with connect(path, 1) as db:
        groups = measured(frame_in(db), keys)
    found = {}
    for group in groups:
        origin = frozenset(group.keys["origin"].split(", ")) - {"live", "imported"}
        counts = {name: value for name, value in vars(group).items() if isinstance(value, int)}
        summary = group.summary
        found[(*(group.keys | {"origin": origin}).values(),)] = (
            *(counts, summary.n, summary.forecasts, summary.tasks),
            *(summary.brier and round(summary.brier, 12), summary.auroc),
        )
    assert len(found) == len(groups)
    return found


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_export_comes_back_to_the_same_figures(importer, other, form):
    fill(importer.db)
    importer.run("game", "--model", "sim/overconfident", "--tasks", riddles(), "--contracts", "4")
    with closing(sqlite3.connect(importer.db)) as db, db:
        db.execute("UPDATE games SET dealing = 'balanced'")
    text = importer.run("export", "--format", form).stdout
    report = other.add(text, name=f"out.{form}")
    assert figures(other.db) == figures(importer.db)
    same = ("participant", "task", "phase", "step", "confidence", "correct", "asked")
    same += ("reasked", "restated")
    assert sorted(other.rows(*same), key=str) == sorted(importer.rows(*same), key=str)
    assert "hunter2" not in text and "/home/me" not in text
    assert importer.add(text, name=f"out.{form}")["added"] == 0
    assert other.add(other.run("export").stdout)["added"] == 0
    with connect(other.db, 1) as db:
        assert len(checked(collect(db, "5" * 24)).recordings) == 40
    other.run("fork", report["episodes"][0], "--step", "0", "--rollouts", "1", status=2)


def test_no_cell_is_a_formula_whichever_separator_is_assumed(importer):
    fill(importer.db, 10)
    text = importer.run("export").stdout
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []
    assert "'=cmd()" in text


def test_a_model_named_by_its_file_loses_its_folders_but_not_its_identity(importer):
    importer.add("model,p,y\ncompat//home/me/a/m.gguf,0.5,1\ncompat//home/me/b/m.gguf,0.5,1\n")
    assert importer.rows("participant") == [("compat/m.gguf",), ("compat/m.gguf (2)",)]


def test_an_empty_export_is_a_header_and_creates_nothing(importer, other):
    result = importer.run("export")
    assert result.stdout.count("\n") == 1 and "No forecasts" in result.stderr
    assert not importer.db.exists()
    assert other.add(result.stdout)["added"] == 0


async def test_python_works_inside_a_running_loop_as_in_a_notebook(importer):
    fill(importer.db, 12)
    assert {row["phase"] for row in calibtui.load(importer.db).stats(phase="pre")} == {"pre"}


def test_python_gives_what_the_commands_print(importer):
    fill(importer.db, 12)
    results = calibtui.load(importer.db)
    lines = importer.run("export", "--format", "jsonl").stdout.splitlines()
    assert results.forecasts() == list(map(json.loads, lines))
    assert results.stats() == json.loads(importer.run("stats", "--json").stdout)
    options = ["--by", "solver,variant", "--phase", "mid", "--include", ",".join(ON_REQUEST)]
    assert results.stats(["solver", "variant"], phase="mid", include=ON_REQUEST) == json.loads(
        importer.run("stats", "--json", *options).stdout
    )
    with pytest.raises(calibtui.CalibError, match="Did you mean domain"):
        results.stats("domian")


def test_loading_changes_nothing_not_even_an_old_file(importer, other):
    fill(importer.db, 2)
    with Database(other.db) as old:
        schema.migrations.apply(old, stop_before="m002_games")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert calibtui.load(str(importer.db)).forecasts()
    assert calibtui.load(other.db).forecasts() == []
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("name", "words"), [("none.db", "no database"), ("", "no database"), ("a.csv", "import")]
)
def test_loading_the_wrong_thing(importer, name, words):
    importer.save("confidence,correct\n" * 20, "a.csv")
    with pytest.raises(calibtui.CalibError, match=words):
        calibtui.load(name)
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_importing_the_package_loads_no_dependency():
    code = "import sys, calibtui; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "msgspec", "sqlite3", "asyncio", "click", "rich"} & set(loaded)


def test_the_manuals_examples_run(importer, capsys):
    pytest.importorskip("pandas")
    page = (ROOT / "docs/reference/python.md").read_text()
    importer.db = Path("results.db")
    importer.add(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1])
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"^# → (.*)", block, re.M)
    assert names["frame"].shape[0] == 4
