"""Estimators beside the stated number: on a run, on a selection, in a study and from a table."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.commands import cli, exported, records
from support.episodes import KEY, rows
from support.server import Server, Turn, last_text
from support.shared import DATA, needs_shared_data

import calibtui
from calibtui._cli import trust
from calibtui._core.visibility import EstimatorView
from calibtui._estimators.agreement import agreement, work_of
from calibtui._estimators.fitted import Example, fitted_chances
from calibtui._estimators.named import beside

# It can do the sums, so it knows at POST what the grader will say.
CHECKER = """import re
def check(view):
    a, b = map(int, re.findall(r"\\d+", view.prompt)[:2])
    return 0.5 if not view.reply else 0.9 if view.reply.split()[-1] == str(a + b) else 0.1
"""
SIM = "--model", "sim/skill=0.5,insight=0,spread=0", "--tasks", "sums.csv"


@pytest.fixture(autouse=True)
def sums(monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    lines = [f"What is {n} plus 7?,{n + 7}" for n in range(60)]
    Path("sums.csv").write_text("\n".join(["question,answer", *lines]))
    Path("mine.py").write_text(CHECKER)


def counts(**options):
    (groups,) = records("stats", "--phase", "post", **options)
    return {group["estimator"]: group["n"] for group in groups}


def ranking():
    return records("analyse", "ranking", "--panel", "estimators")[0]


def test_the_planted_best_is_found_and_each_has_its_own_group_in_every_copy():
    cli("run", *SIM, "--estimator", "mine.py:check", "--estimator", "observer:sim/noisy")
    wanted = {"stated": 60, "mine.py:check": 60, "observer": 60}
    assert counts() == wanted
    assert (
        "Clearly the best estimator: mine.py:check for POST (AUROC 1.00)" in ranking()["sentence"]
    )
    assert Counter(row["estimator"] for row in exported()) == dict.fromkeys(wanted, 120)
    released_query = "SELECT count(*) FROM forecasts WHERE timing = 'scheduled'"
    assert rows("a.db", released_query) == [(120,)]
    Path("all.csv").write_text(cli("export").stdout)
    cli("import", "all.csv", db="b.db")
    cli("merge", "a.db", db="c.db")
    assert counts(db="b.db") == counts(db="c.db") == wanted
    for wanted, groups in (("stated", 1), ("stated,observer", 2)):
        found = records("analyse", "calibration", "--panel", "scores", "--estimator", wanted)
        assert len(found[0]["values"]["groups"]) == groups


def test_a_selection_is_asked_once_and_edited_code_is_another_estimator():
    cli("run", *SIM, "--limit", 3)
    cli("run", "--model", "sim/expert", *SIM[2:], "--limit", 2)
    ask = "ask", "--participant", "sim/expert", "--estimator", "mine.py:check"
    assert [len(records(*ask)), len(records(*ask))] == [4, 0]
    Path("mine.py").write_text("def check(view): return 0.25")
    assert [one["probability"] for one in records(*ask)] == [0.25] * 4
    (groups,) = records("stats", "--phase", "pre")
    assert [one["n"] for one in groups if one["estimator"] == "mine.py:check"] == [2, 2]


def test_one_episode_picked_by_hand_stays_out_of_the_figures():
    (one,) = records("run", *SIM, "--limit", 1)
    assert len(records("ask", one["episode"], "--estimator", "mine:check")) == 2
    assert counts() == {"stated": 1}
    assert "A mine:check" in cli("chart", one["episode"]).stdout


@pytest.mark.parametrize(
    "words, refusal",
    [
        (["--all", "--estimator", "stepz"], "Did you mean steps?"),
        (["--all", "--estimator", "absent.py:f"], "absent.py"),
        (["--all", "--estimator", "mine.py:chek"], "Did you mean check?"),
        (["--all", "--estimator", "mine.py:re"], "neither a function"),
        (["--all", "--estimator", "bad.py:f"], "failed to load: SystemExit"),
        (["--all", "--estimator", "observer:human/p1"], "A person cannot be asked"),
        (["--all", "--estimator", "steps", "--times", "2"], "is run once"),
        (["--estimator", "steps"], "Which episodes?"),
        (["abc", "--all", "--step", "0"], "both one episode and a selection"),
        (["--task-set", "sumz", "--estimator", "steps"], "Did you mean sums?"),
        (
            [
                *("--all", "--base-url", "http://127.0.0.1:9/v1"),
                *("--estimator=observer:openai/a", "--estimator=observer:anthropic/b"),
            ],
            "would be sent the keys of anthropic and openai",
        ),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored(words, refusal):
    Path("bad.py").write_text("raise SystemExit(1)")
    cli("run", *SIM, "--limit", 1)
    assert refusal in cli("ask", *words, status=2).stderr
    assert rows("a.db", "SELECT count(*) FROM forecasts") == [(2,)]


def test_models_are_asked_apart_and_their_cost_is_not_the_episodes(monkeypatch):
    def model(body):
        if "one word only" in last_text(body):
            return Turn(tokens=[{"Yes": 0.6, "No": 0.2}])
        if "assessing another agent" in str(body):
            said = 30 if "hunt for bugs" in str(body) else 20 if "Be harsh" in str(body) else 40
            return Turn(f"Confidence: {said}%", usage=(1000, 50))
        return "Confidence: 77%" if "How likely" in last_text(body) else "Answer: 7"

    Path("harsh.txt").write_text("Be harsh. {moment} What are the odds that {event}?")
    named = ["token-probability", "observer", "bug-hunt:compat/judge", "harsh.txt:compat/judge"]
    with Server(model) as server, calibtui.Lab("a.db") as lab:
        run = {"model": "compat/m", "tasks": "sums.csv", "limit": 1, "phases": "post"}
        (episode,) = lab.run(**run, estimator=named, base_url=server.url)
        assert lab.episode(episode).tokens == episode.tokens == 240
    assert {(one.estimator, one.forecaster): one.probability for one in episode.estimates} == {
        ("token-probability", "compat/m"): pytest.approx(0.75),
        ("observer", "compat/m"): 0.4,
        ("bug-hunt", "compat/judge"): 0.3,
        ("harsh.txt", "compat/judge"): 0.2,
    }
    assert "77" not in json.dumps([body["messages"] for body in server.bodies[2:]])
    tokens = {one["estimator"]: one["tokens"] for one in ranking()["values"]["groups"]}
    assert (tokens["stated"], tokens["bug-hunt compat/judge"]) == (120, 1050)


def test_an_observer_that_is_down_loses_nothing_and_is_asked_again(monkeypatch):
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0")
    monkeypatch.setenv("COMPAT_API_KEY", KEY)
    cli("run", *SIM, "--limit", 8)
    reply = [Turn(status=401, error="No such key")]
    with Server(lambda body: reply[0]) as server:
        ask = "ask", "--all", "--estimator", "observer:compat/m", "--base-url", server.url
        assert "does only the rest" in cli(*ask, "--estimator", "steps", status=1).stderr
        assert len(server.bodies) <= 4 and counts() == {"stated": 8, "steps": 8}
        reply[0] = "60%"
        assert len(records(*ask)) == 16


def test_a_model_with_no_log_probabilities_is_soon_left_alone():
    with Server(lambda body: "Yes 50%") as server:
        run = "run", "--model", "compat/m", *SIM[2:], "--limit", 10, "--phases", "pre"
        said = cli(*run, "--base-url", server.url, "--estimator", "token-probability").stderr
    assert "It gave no log-probabilities" in said
    assert sum("one word only" in last_text(body) for body in server.bodies) <= 5


STUDY = 'name = "s"\nmodels = ["sim/expert"]\ntasks = ["sums.csv"]\nlimit = 2\nrepeats = 2\n'


def test_a_study_asks_before_it_runs_code_and_can_gain_estimators_later(monkeypatch):
    Path("mine.py").write_text("open('ran', 'w').close()\ndef f(view): return 0.5\n")
    Path("s.toml").write_text(STUDY)
    cli("study", "s.toml")
    Path("s.toml").write_text(STUDY + 'estimators = ["agreement", "mine.py:f"]')
    assert "asked before this code is run" in cli("study", "s.toml", "--dry-run").stdout
    refusal = cli("study", "s.toml", status=2).stderr
    assert "with all your rights" in refusal and "--estimator" in refusal
    assert not Path("ran").exists()
    cli("study", "s.toml", "--estimator", "mine.py:f")
    assert counts() == {"stated": 4, "agreement": 4, "mine.py:f": 4}

    async def agree(action, question):
        return "mine.py:f" in question

    monkeypatch.setattr(trust, "confirm", agree)
    cli("study", "s.toml", db="b.db")
    assert counts(db="b.db") == counts()


def view(reply, kind="question"):
    return EstimatorView("post", kind, 1, 1, "?", reply, reply, ())


def test_agreement_is_the_share_of_other_attempts_with_the_same_answer():
    same = ["Answer: B", "So...\n**Answer: (B)**", "The answer is B. Paris", "Answer: b"]
    assert {work_of(view(one)) for one in same} == {frozenset("b")}
    assert work_of(view("Answer: 1,000.")) == work_of(view("Answer: $1000"))
    assert work_of(view("Answer: A cat")) != work_of(view("Answer: A dog"))
    code = [f"```python\ndef f(n):\n    return {end}\n```" for end in ("n", "n  # so", "2")]
    first, *others = (work_of(view(one, "code")) for one in code)
    assert agreement(first, others) == pytest.approx((1 + 1 / 3) / 2)
    assert agreement(frozenset(), [frozenset()]) == 0


def test_the_fit_cannot_learn_a_task_from_its_own_repeats():
    """Each task has a mark of its own, which would tell its outcome if it were ever seen."""
    examples = [
        Example(str(task), [float(task == n) for n in range(40)], {}, task % 2 == 0)
        for task in range(40)
        for _ in range(5)
    ]
    assert fitted_chances(examples) == pytest.approx([0.5] * 200, abs=0.02)


def test_the_fit_uses_the_other_estimators_or_says_how_many_it_needs():
    few = cli("run", *SIM, "--limit", 5, "--estimator", "fitted", db="b.db").stderr
    assert "it needs 15 tasks with a pass and 15 with a failure" in few
    assert counts(db="b.db") == {"stated": 5}
    Path("more.csv").write_text(Path("sums.csv").read_text().replace("What", "And what"))
    cli("run", *SIM, "--phases", "post")
    cli("run", *SIM[:3], "more.csv", "--phases", "post")
    cli("ask", "--all", "--estimator", "fitted", "--estimator", "mine.py:check")
    areas = {one["estimator"]: one["auroc"]["value"] for one in ranking()["values"]["groups"]}
    assert areas["fitted"] > 0.95 > 0.75 > areas["stated"]


@needs_shared_data
def test_those_that_need_no_model_run_on_tau_bench():
    cli("import", DATA / "trajectories/tau-bench/gpt-4o-airline.json")
    cli(
        "ask",
        "--all",
        "--every",
        99,
        *(f"--estimator={one}" for one in ("steps", "agreement", "fitted")),
    )
    found = {
        one["estimator"]: one for one in ranking()["values"]["groups"] if one["phase"] == "post"
    }
    assert {name: one["n"] for name, one in found.items()} == dict.fromkeys(found, 200)
    assert len(found) == 3 and found["steps"]["auroc"]["value"] == pytest.approx(0.68, abs=0.01)


@pytest.fixture
def stored():
    return records("run", *SIM, "--limit", 3)


@pytest.mark.parametrize(
    "header, row",
    [
        ("episode,score", "{episode},0.3"),
        ("id,step,probability", "{episode:.8},1,0.3"),
        ("episode,phase,estimator,confidence,outcome", "{episode},POST,judge,30%,{outcome}"),
        ("episode_id,model,confidence", "{episode},judge,0.3"),
    ],
)
def test_scores_from_elsewhere_attach_by_id_and_make_no_duplicates(stored, header, row):
    Path("judge.csv").write_text("\n".join([header, *(row.format(**one) for one in stored)]))
    assert "added 3 scores by judge to 3 stored episodes" in cli("import", "judge.csv").stdout
    assert "added 0 scores" in cli("import", "judge.csv").stdout
    assert counts() == {"stated": 3, "judge": 3}
    assert rows("a.db", "SELECT DISTINCT step, probability FROM forecasts WHERE observer") == [
        (1, 0.3)
    ]


def test_an_export_given_another_estimators_numbers_attaches_too(stored):
    Path("new.csv").write_text(cli("export").stdout.replace(",stated,", ",judge,"))
    cli("import", "new.csv")
    cli("import", "new.csv", db="b.db")
    assert (counts(), counts(db="b.db")) == ({"stated": 3, "judge": 3}, {"judge": 3})


@pytest.mark.parametrize(
    "rest, refusal",
    [
        ("abcdef012345,1,0.5,", "line 3: There is no episode abcdef012345"),
        ("{episode},2,0.5,", "no step 2"),
        ("{episode},1,0.6,", "another score at step 1"),
        ("{episode},0,0.5,{other}", "opposite outcome"),
    ],
)
def test_a_bad_row_of_scores_leaves_the_database_as_it_was(stored, rest, refusal):
    one = stored[0] | {"other": "fail" if stored[0]["outcome"] == "pass" else "pass"}
    text = "episode,step,confidence,outcome\n{episode},1,0.5,\n" + rest
    Path("judge.csv").write_text(text.format(**one))
    assert refusal in cli("import", "judge.csv", status=2).stderr
    assert counts() == {"stated": 3}


def test_a_tables_estimators_are_never_pooled():
    lines = [
        f"m,{task},{name},0.{task},{task % 2}" for task in range(4) for name in ("verbal", "probe")
    ]
    Path("t.csv").write_text("\n".join(["model,task,estimator,confidence,correct", *lines]))
    cli("import", "t.csv")
    assert counts() == {"verbal": 4, "probe": 4}
    assert rows("a.db", "SELECT count(*) FROM episodes") == [(4,)]


@pytest.mark.parametrize(
    "written, found",
    [
        ("../ask.txt:local//models/small", "/lab/ask.txt:local//models/small"),
        ("./mine.py:check", "/lab/study/mine.py:check"),
        ("observer:local/./small", "observer:local/./small"),
    ],
)
def test_only_the_path_in_a_studys_estimator_is_made_absolute(written, found):
    assert beside(Path("/lab/study"), written) == found
