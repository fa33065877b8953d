"""The example package, found through its entry points and run from the command line."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import plugins
from support.commands import cli, records
from support.episodes import rows
from support.sandboxes import sandbox_or_skip
from support.server import Server, last_text
from support.shared import ROOT

import calibtui
from calibtui._analysis import catalog

EXAMPLE = ROOT / "examples/calibtui-example"
GUIDE = ROOT / "docs/development/extending.md"
CARDS = "Capital of France? :: Paris\n\nSix times seven? :: 42\n"
REPO = ("--tasks", "faults", "--limit", "1")


@pytest.fixture
def installed(tmp_path, monkeypatch):
    plugins.install_project(tmp_path, EXAMPLE)
    plugins.use(tmp_path, monkeypatch)
    Path("quiz.cards").write_text(CARDS)


def groups(db="a.db"):
    found = json.loads(cli("stats", "--json", "--phase", "pre", db=db).stdout)
    return {group["origin"]: group["n"] for group in found}


def test_a_study_that_a_model_cannot_be_asked_in_is_refused_before_anything_runs(installed):
    estimators = 'estimators = ["words"]'
    Path("s.toml").write_text(
        f'name = "s"\nmodels = ["sim/expert"]\ntasks = ["quiz.cards"]\n{estimators}'
    )
    assert "sim/expert cannot be asked by" in cli("study", "s.toml", status=2).stderr
    assert not Path("a.db").exists()


def test_a_format_an_estimator_and_a_provider_work_together(installed, monkeypatch):
    def model(body):
        if "one word only" not in last_text(body):
            return "Confidence: 90%\nAnswer: Paris"
        return "Maybe?" if "How likely" in last_text(body) else "**Likely.**"

    run = "run", "--model", "campus/any", "--tasks", "quiz.cards", "--phases", "pre"
    with Server(model) as server:
        monkeypatch.setenv("CAMPUS_BASE_URL", server.url)
        episodes = records(*run, "--estimator", "words")
    outcomes = [(one["task"], one["outcome"]) for one in episodes]
    assert outcomes == [("card-1", "pass"), ("card-3", "fail")]
    stored = rows("a.db", "SELECT DISTINCT variant, probability, asks FROM forecasts ORDER BY 1")
    assert stored == [("neutral", 0.9, 1), ("neutral estimator:words", 0.75, 2)]
    assert groups() == {"live": 2, "estimator:words": 2}

    monkeypatch.setitem(sys.modules["calibtui_example.words"].CHANCES, "likely", 0.7)
    cli("correct", "--replies", "--reason", "A better table", "--all")
    assert rows("a.db", "SELECT DISTINCT probability FROM forecasts ORDER BY 1") == [(0.7,), (0.9,)]


def test_a_formats_error_reaches_the_user(installed):
    Path("bad.cards").write_text("A? :: b\nno answer\n")
    result = cli("run", "--model", "sim/expert", "--tasks", "bad.cards", status=2)
    assert "bad.cards, line 2 is not a card" in result.stderr


def test_an_agent_and_an_estimator_are_labelled_and_kept_apart_even_where_not_installed(
    tmp_path, monkeypatch
):
    sandbox_or_skip()
    run = "run", "--model", "sim/skill=1", *REPO, "--max-steps", "9"
    with monkeypatch.context() as patch:
        plugins.install_project(tmp_path, EXAMPLE)
        plugins.use(tmp_path, patch)
        (episode,) = records(*run, "--agent", "second-look", "--estimator", "steps-left")
        refusal = cli("fork", episode["episode"], "--step", "2", status=2).stderr
        (again,) = records("ask", episode["episode"], "--step", "3", "--estimator=steps-left")
    assert (episode["outcome"], episode["steps"], episode["agent"]) == ("pass", 9, "second-look")
    estimates = "SELECT phase, step, probability FROM forecasts WHERE observer AND step != 3"
    assert rows("a.db", f"{estimates} ORDER BY step") == [
        (phase, step, 1 - step / 10)
        for phase, step in [("pre", 0), ("mid", 1), ("mid", 2), ("mid", 4), ("mid", 8), ("post", 9)]
    ]
    assert "second-look keeps state that is not stored" in refusal
    assert (again["phase"], again["probability"]) == ("mid", 0.7)

    labels = ["simulated, agent:second-look", "simulated, agent:second-look, estimator:steps-left"]
    cli("bundle", episode["episode"], "--output", "one.calib")
    Path("table.csv").write_text(cli("export").stdout)
    for db, file in (("b.db", "one.calib"), ("c.db", "table.csv")):
        cli("import", file, db=db)
        assert groups(db) == {one.replace("simulated", "simulated, imported"): 1 for one in labels}
    assert groups() == dict.fromkeys(labels, 1)
    assert "agent:second-look" in cli("history").stdout
    refused = cli("fork", episode["episode"], "--step", "0", status=2)
    assert "no agent called 'second-look'" in refused.stderr


def test_a_simulated_plug_in_is_labelled_simulated(installed):
    table = io.StringIO()
    csv.writer(table).writerows([["question", "A", "B", "answer"], ["Odd?", "2", "3", "B"]])
    Path("choices.csv").write_text(table.getvalue())
    run = "run", "--tasks", "choices.csv", "--model"
    (episode,) = records(*run, "sim/guesser")
    assert episode["origin"] == "simulated"
    assert [one["probability"] for one in episode["forecasts"]] == [0.5, 0.5]
    assert groups() == {"simulated": 1}
    assert "Name it sim/guesser/x" in cli(*run, "guesser/x", status=2).stderr
    refusal = cli(*run, "sim/guesser", "--scale", "yes-no", status=2).stderr
    assert "sim/guesser cannot be asked with: yes-no" in refusal


def test_a_study_and_the_lab_name_an_estimator(installed):
    study = 'name = "s"\nmodels = ["sim/expert"]\ntasks = ["quiz.cards"]\nestimators = ["{}"]\n'
    Path("s.toml").write_text(study.format("steps-left"))
    cli("study", "s.toml")
    with calibtui.Lab("a.db") as lab:
        lab.run(model="sim/expert", tasks="quiz.cards", estimator="steps-left")
    stored = rows(
        "a.db", "SELECT variant, missing, count(*) FROM forecasts WHERE observer GROUP BY 1, 2"
    )
    assert stored == [("neutral estimator:steps-left", "the estimator gave none", 8)]

    Path("mine.py").write_text("open('ran', 'w')\ndef f(view): return 0.5\n")
    for name in ("mine:f", "mine.py:f", "mine"):
        Path("s.toml").write_text(study.format(name))
        assert "estimator" in cli("study", "s.toml", db="b.db", status=2).stderr
    assert not Path("ran").exists()


def test_the_guide_shows_the_examples_own_code():
    shown = re.findall(r"\]\((\S+)\):\n\n```\w+\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    files = {(GUIDE.parent / path).resolve(): code for path, code in shown}
    assert files.keys() == {EXAMPLE / "pyproject.toml", *EXAMPLE.glob("*/[a-z]*.py")}
    for path, code in files.items():
        assert code in path.read_text() if path.suffix == ".toml" else code == path.read_text()


def test_the_guides_view_runs(monkeypatch):
    module = {}
    exec(re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[-1], module)
    monkeypatch.setattr(catalog, "VIEWS", (*catalog.VIEWS, module["VIEW"]))
    cli("run", "--model", "sim/skill=0,bias=1", "--tasks", "prints", "--limit", "3")
    assert "3 of 3 forecasts" in " ".join(cli("analyse", "certainty").stdout.split())


def test_importing_the_public_names_loads_no_heavy_library():
    heavy = {"numpy", "textual", "rich", "openai", "anthropic", "sqlite_utils", "httpx"}
    code = f"import sys; from calibtui.extend import *; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
