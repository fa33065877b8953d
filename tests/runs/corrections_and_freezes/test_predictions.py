import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.server import Server
from support.studies import query, riddler, write_study

STUDY = ("study", "study.toml")
PANEL = ("analyse", "capability", "--panel", "predictions", "--study", "s")
WHOLE = '[[predictions]]\nmodel = "compat/a"\ntasks = "riddles.toml"\npass_rate = 0.2\n'
HARD = '[[predictions]]\nmodel = "compat/a"\ntier = "hard"\npass_rate = "55%"\nconfidence = 0.9\n'


@pytest.fixture
def write(riddles):
    with Server(riddler, models=("a", "b")) as server:

        def write(extra, models=("compat/a",), **keys):
            write_study(extra, models=models, base_url=server.url, phases=["pre"], **keys)

        yield write


def scores(calibtui, *more):
    found = calibtui(*PANEL, *more, "--json")["values"]["predictions"]
    return [(one["status"], one["predicted"], one["observed"], one["n"]) for one in found]


def test_predictions_are_sealed_scored_and_marked(calibtui, write):
    write(WHOLE + HARD)
    assert "compat/a · hard: pass rate 55%, confidence 90%" in calibtui(*STUDY, "--dry-run")
    assert not Path("a.db").exists()
    said = " ".join(calibtui(*STUDY).split())
    assert re.search(
        r"observed: 1 of 2\. Outside: .* pass rate \(predicted 20%, observed 75%\)", said
    )
    expected = [
        ("registered", 0.2, 0.75, 12),
        ("registered", 0.55, 0.5, 6),
        ("registered", 0.9, pytest.approx(0.8), 6),
    ]
    assert scores(calibtui) == scores(calibtui, "--tier", "easy") == expected
    assert "predicted" in calibtui("analyse", "capability", "--study", "s", "--figure", "f.svg")
    assert "predicted pass rate" in Path("f.svg").read_text()
    assert "predicted" not in calibtui("analyse", "capability")

    sealed = query("SELECT * FROM predictions")
    for changed, said in ((WHOLE.replace("0.2", "0.7") + HARD, "changed"), (HARD, "taken out")):
        write(changed)
        refusal = calibtui(*STUDY, status=2)
        assert f"has been {said}" in refusal and "pass_rate = 0.2" in refusal
    assert query("SELECT * FROM predictions") == sealed

    with closing(sqlite3.connect("a.db")) as db, db:
        db.execute("UPDATE predictions SET pass_rate = 0.75 WHERE tier = ''")
    assert scores(calibtui)[0][0] == "altered"
    assert "observed: 1 of 1." in calibtui(*PANEL)


def test_a_prediction_after_results_is_never_passed_off_as_registered(calibtui, write):
    write("")
    calibtui(*STUDY)
    write(WHOLE + WHOLE.replace("compat/a", "compat/b"), models=["compat/a", "compat/b"])
    calibtui(*STUDY)
    assert [status for status, *_ in scores(calibtui)] == ["late", "registered"]
    write(WHOLE)
    assert "after 12 other results on those tasks" in calibtui(*STUDY, "--name", "again")


def test_a_merge_brings_the_study_and_shows_what_was_known_before_a_seal(calibtui, write):
    write("", models=["compat/b"], limit=1)
    calibtui(*STUDY)
    shutil.copy("a.db", "b.db")
    write("", limit=1)
    calibtui(*STUDY)
    write(WHOLE)
    file = Path("study.toml")
    file.write_text(
        file.read_text().replace('["riddles.toml"]', '[{set="riddles.toml", only="q7"}]')
    )
    calibtui(*STUDY, "--db", "b.db")
    assert scores(calibtui, "--db", "b.db")[0][0] == "registered"
    calibtui("merge", "b.db")
    assert scores(calibtui) == [("late", 0.2, 0.5, 2)]

    calibtui(*STUDY, "--db", "c.db")
    assert "Its study s is called s-2 here" in calibtui("merge", "c.db")
    assert calibtui("stats", "--study", "s-2", "--json")[0]["n"] == 1


def test_a_predicted_condition_cannot_slip_away_under_another_name(calibtui, write):
    predicted = WHOLE + 'condition = "plain"\n'
    write("[conditions.plain]\n" + predicted, limit=1)
    calibtui(*STUDY)
    write("[conditions.other]\n" + predicted, limit=1)
    assert "the file has no condition of that name" in calibtui(*STUDY, status=2)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"55%"', "55", "line 13: 'pass_rate' cannot be 55"),
        ('"55%"', "true", "cannot be"),
        ('"55%"', "nan", "cannot be"),
        ("confidence", "confidense", "Did you mean confidence"),
        ('"hard"', '"hrad"', "line 12: A prediction is about the tier 'hrad'"),
        ('"compat/a"', '"compat/z"', "the model 'compat/z'"),
        ('tier = "hard"', 'phase = "post"', "the phase 'post'"),
        ('tier = "hard"', 'tasks = "riddles"', "predicted twice"),
        ('pass_rate = "55%"\nconfidence = 0.9', "", "gives no figure"),
    ],
)
def test_a_bad_prediction_is_refused_before_anything_runs(calibtui, write, old, new, said):
    write(WHOLE + HARD.replace(old, new))
    assert said in calibtui(*STUDY, status=2).replace("mean '", "mean ")
    assert not Path("a.db").exists()
