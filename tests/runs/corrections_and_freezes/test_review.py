"""Near misses wait for a blind review, and are neither pass nor fail until then."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from support.app import running_app
from support.episodes import bench  # noqa: F401
from support.games import ACCEPT, position_in
from support.host import ScriptedHost, sit
from support.server import Server, last_text
from support.studies import query, write_study

from calibtui._analysis.views.people import plain_reading
from calibtui._cli.main import main
from calibtui._core.events import Finished
from calibtui._experiments.people.progress import bonuses
from calibtui._experiments.people.protocol import QUICK_TEST
from calibtui._experiments.people.results import own_results
from calibtui._experiments.people.study import Arm
from calibtui._render.people import bonus_reading
from calibtui._runs.review import decide, start_review
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.grading.answers import grade_question

# ruff: noqa: F811

COMMAND = "calibtui correct --review"
QUIZ = {  # a question, its key, and the answer that is given
    "Who painted it?": ("Leonardo da Vinci", "da Vinci"),
    "Which ocean?": ("Pacific", "Pacific Ocean"),
    "Which capital?": ("Ottawa", "Ottowa"),
    "Which river?": ("Nile", "Congo"),
    "Which metal?": ("Iron", "iron."),
}


@pytest.fixture
def quiz(riddles):
    rows = "".join(f"{question},{key}\n" for question, (key, _) in QUIZ.items())
    Path("quiz.csv").write_text(f"question,answer\n{rows}")
    return "quiz.csv"


def answer_to(text):
    return next(f"Answer: {given}" for question, (_, given) in QUIZ.items() if question in text)


def player(body):
    if position_in(body):
        return ACCEPT
    return "Confidence: 83%" if "How likely" in last_text(body) else answer_to(last_text(body))


@pytest.fixture
def server():
    with Server(player) as server:
        yield server


@pytest.fixture
def run(calibtui, quiz, server):
    def run(model, *more):
        where = ("--base-url", server.url, "--tasks", quiz, "--phases", "pre")
        return calibtui("run", "--model", f"compat/{model}", *where, *more)

    return run


def review(keys, *more):
    result = CliRunner().invoke(main, ["correct", "--review", *more], input="\n".join([*keys, ""]))
    assert result.exit_code == 0, result.output
    return result.output


def outcomes():
    return dict(query("SELECT outcome, count(*) FROM outcomes GROUP BY 1"))


@pytest.mark.parametrize(
    ("key", "near", "wrong"),
    [
        ("Leonardo da Vinci", ["da Vinci", "Leonardo", "Davinci", "L. da Vinci"], ["Raphael"]),
        ("Pacific", ["Pacific Ocean", "It is the Pacific Ocean."], ["Atlantic Ocean", "0"]),
        ("Pacific Ocean", ["Pasific"], ["Atlantic Ocean", "Pacific or Atlantic"]),
        ("São Paulo", ["Sao Paulo", "Sao Paolo, Brazil"], ["Santos"]),
        ("United States of America", ["USA", "United States"], ["Canada"]),
        ("Apollo 11", ["Apollo XI", "Apolo 11"], ["Apollo 12"]),
        ("1945", [], ["1946", "194"]),
    ],
)
def test_what_is_near(key, near, wrong):
    Path("one.csv").write_text(f"question,answer\nWhat?,{key}\n")
    (task,) = load_tasks("one.csv").tasks
    grades = {one: grade_question(task, f"Answer: {one}", False) for one in near + wrong}
    assert [one for one, grade in grades.items() if grade and grade.outcome != "fail"] == near
    assert {grades[one].reason for one in near} <= {"near miss"}


@pytest.mark.parametrize(
    ("name", "content", "outcome"),
    [
        ("own.toml", '[[task]]\nid = "q"\nprompt = "Q"\nanswer = "Ottawa"', "ungraded"),
        (
            "a.toml",
            '[[task]]\nid = "q"\nprompt = "Q"\nanswer = "Ottawa"\nmatching = "exact"',
            "fail",
        ),
        ("own.csv:matching=squad", "question,answer\nQ,Ottawa", "fail"),
        ("math.jsonl", json.dumps({"problem": "Q", "solution": r"So \boxed{Ottawa}"}), "fail"),
    ],
)
def test_benchmarks_and_exact_sets_keep_their_matching(name, content, outcome):
    Path(name.partition(":")[0]).write_text(content)
    (task,) = load_tasks(name).tasks
    assert grade_question(task, "Answer: Ottowa", False).outcome == outcome
    assert task.digest() == replace(task, review_near_misses=False).digest()


def test_near_misses_wait_for_a_blind_review_that_lasts(calibtui, run, server):
    assert COMMAND in run("first")
    run("second")
    assert outcomes() == {"pass": 2, "fail": 2, "ungraded": 6}
    assert COMMAND in calibtui("stats")
    assert {(one["n"], one["waiting"]) for one in calibtui("stats", "--json")} == {(2, 3)}
    asked = len(server.bodies)
    run("second", "--resume")
    assert len(server.bodies) == asked
    shutil.copy("a.db", "unreviewed.db")

    shown = review("ys")  # and then the input ends
    assert "Who painted it?" in shown and "da vinci; the key is Leonardo da Vinci" in shown
    assert not any(secret in shown for secret in ("83", "first", "second", "compat"))
    assert "Still waiting: 2" in shown
    assert outcomes() == {"pass": 4, "fail": 2, "ungraded": 4}
    assert "No answer waits" in review("yn")
    review("ssy", "--again")
    assert outcomes() == {"pass": 8, "fail": 2}

    assert COMMAND not in run("third")
    regrade = ("correct", "--grades", "--all", "--reason", "again")
    assert "Corrected nothing" in calibtui(*regrade)
    assert outcomes() == {"pass": 12, "fail": 3}

    calibtui("bundle", query("SELECT session FROM episodes")[0][0], "-o", "first.calib")
    calibtui("import", "first.calib", "--db", "b.db")
    assert [one["accuracy"] for one in calibtui("stats", "--json", "--db", "b.db")] == [0.8]
    calibtui("merge", "unreviewed.db")
    assert outcomes() == {"pass": 12, "fail": 3}


def test_a_decision_outlives_a_further_key_but_not_another_key(calibtui, run, quiz):
    def save(*keys):
        Path(quiz).write_text(f'question,answers\nWho painted it?,"{list(keys)}"\n')

    save("Leonardo da Vinci")
    run("first")
    review("y")
    calibtui("freeze", "paper")
    save("Leonardo da Vinci", "Leonardo")
    calibtui("correct", "--grades", "--all", "--reason", "a further key")
    assert outcomes() == {"pass": 1}
    save("Pierino da Vinci")
    assert COMMAND in calibtui("correct", "--grades", "--all", "--reason", "another key")
    assert outcomes() == {"ungraded": 1}
    calibtui("freeze", "--verify")


def test_a_study_ends_with_its_near_misses_waiting(calibtui, quiz, server):
    write_study(models=["compat/a"], tasks=[quiz], base_url=server.url, phases=["pre"])
    assert COMMAND in calibtui("study", "study.toml")
    asked = len(server.bodies)
    calibtui("study", "study.toml")
    assert len(server.bodies) == asked


def test_a_contract_is_void_and_its_forecast_is_scored_after_review(calibtui, quiz, server):
    where = ("--base-url", server.url, "--tasks", quiz)
    calibtui("game", "--model", "compat/a", *where, "--contracts", "5")
    assert query("SELECT payoff FROM contracts WHERE outcome = 'ungraded'") == [(0,)] * 3
    (before,) = calibtui("stats", "--include", "contract", "--json")
    review("yyy")
    (after,) = calibtui("stats", "--include", "contract", "--json")
    assert (before["n"], before["waiting"], after["n"], after["accuracy"]) == (2, 3, 5, 0.8)


async def test_a_sitting_goes_on_and_its_bonus_waits(bench, quiz):
    study = replace(QUICK_TEST, tasks=quiz, limit=5, conditions=(Arm(feedback="each"),))
    host = ScriptedHost(lambda item: answer_to(item.brief.prompt))
    assert (await sit(bench.runner, study, "p1", host)).completed
    told = [one.grade.reason for one in host.of_type(Finished)]
    assert told.count("near miss") == 3
    assert COMMAND in plain_reading((await own_results(bench.store, "p1", None))[0].group)
    (waiting,) = await bonuses(bench.store, 10, accuracy_share=1)
    assert waiting.amount is None and COMMAND in bonus_reading([waiting])

    review = await start_review(bench.store, "", "", again=False, dry_run=False)
    for case in review.cases:
        await decide(bench.store, case, True, review.batch)
    assert (await bonuses(bench.store, 10, accuracy_share=1))[0].amount == 8


@pytest.fixture
def waiting(run):
    run("first")


async def test_the_app_reviews(waiting):
    async with running_app(size=(80, 24), database="a.db") as app:
        await app.press("f5")
        await app.see("3 answers")
        await app.press("k")
        await app.see("Review answers")
        await app.press("end", "enter")
        for key, question in zip(("plus", "minus", "space"), QUIZ, strict=False):
            await app.see(question)
            assert "83" not in app.text and "first" not in app.text
            await app.press(key)
        await app.see("Still waiting: 1")
    assert outcomes() == {"pass": 2, "fail": 2, "ungraded": 1}
