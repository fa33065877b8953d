"""Solvers that are quick, loop until their context is full, or answer in their own way."""

import json

import pytest
from msgspec.structs import replace
from support.episodes import (
    APIS,
    HINT,
    LOOK,
    QUESTION,
    REPO,
    RIGHT,
    SUBMIT,
    is_question,
    of_type,
    solver,
    stated,
)
from support.server import Turn, last_text

from calibtui._core.condition import Condition
from calibtui._core.events import Aside, Overflowed
from calibtui._core.visibility import solver_view
from calibtui._episodes.grading import grade_answer
from calibtui._episodes.play import play
from calibtui._forecasts.export import tidy_rows
from calibtui._store.scopes import Scope, snapshot_of

TOO_LONG = Turn(status=400, error="prompt is too long: 9000 tokens > 8192 maximum context length")
CHOICE = replace(QUESTION, choices=("41", "42", "43"), answer="B")
UNCLEAR = "There is a good deal to be said for several of these."
LIST = Turn(calls=[("list_files", {})])


def mids(live):
    return [step for phase, step, _ in stated(live.events) if phase == "mid"]


@pytest.mark.parametrize(
    "schedule, steps",
    [
        ({"mid": "doubling"}, [1, 2, 4]),
        ({"mid": "first-edit"}, [3]),
        ({"mid": "half-way"}, []),
        ({}, []),  # as stored before schedules had names
        ({"mid_every": 2}, [2, 4]),
    ],
)
async def test_which_mids_a_quick_solver_reaches(bench, schedule, steps):
    again = Turn(calls=[("write_file", {"path": "notes", "content": "Done."})])
    live = await bench.run(REPO, solver(LIST, LOOK, HINT, again, SUBMIT), **schedule)
    assert (bench.grade.outcome, mids(live)) == ("pass", steps)


async def test_running_the_tests_is_no_edit_but_a_shell_command_can_be(bench):
    look = Turn(calls=[("shell", {"command": "python -c 'import solution'"}), ("run_tests", {})])
    edit = Turn(calls=[("shell", {"command": "echo >> solution.py"})])
    assert mids(await bench.run(REPO, solver(look, edit, SUBMIT), mid="first-edit")) == [2]


def test_only_work_that_can_have_a_mid_is_given_the_default_schedule():
    assert Condition().scheduled(["question", "repo"]).label == "mid doubling"
    for condition in Condition(mid="half-way"), Condition(mid_every=3), Condition(("pre",)):
        assert condition.scheduled() == condition
    assert Condition().scheduled(["question", "code"]) == Condition()
    asked = [step for step in range(70) if Condition().scheduled().asks_mid_after(step, 64)]
    assert asked == [1, 2, 4, 8, 16, 32]


def filling_up(*steps):
    """Once its steps are taken, nothing more fits."""
    waiting = list(steps)

    def script(body):
        if not waiting:
            return TOO_LONG
        return "Confidence: 90%" if is_question(body) else waiting.pop(0)

    return script


@pytest.mark.parametrize("api", APIS)
async def test_a_solver_that_fills_its_context_has_failed(bench, api):
    live = await bench.run(REPO, filling_up(LOOK, LOOK, LOOK), model=f"{api}/scripted")
    assert (bench.grade.outcome, bench.grade.reason, live.fault) == ("fail", "out of context", "")
    assert stated(live.events) == [("pre", 0, 0.9), ("post", 3, None)]
    assert len(of_type(live.events, Overflowed)) == 1


async def test_two_solved_of_six_is_a_third_however_the_others_ended(bench):
    await bench.run(REPO, solver(HINT, SUBMIT, confidence="90%"))
    await bench.run(REPO, filling_up(HINT, LOOK))  # its files are graded as they stand
    for _ in range(4):
        await bench.run(REPO, filling_up(LOOK, LOOK))
    pre = (await bench.groups())[0]
    assert (pre.summary.n, pre.errors, pre.summary.accuracy) == (6, 0, pytest.approx(1 / 3))


async def test_an_overflow_still_ends_the_attempt_after_an_error(bench):
    refused = Turn(status=400, error="No")
    live = await bench.run(REPO, [LOOK, TOO_LONG, refused, "10%"], phases=("post",))
    assert bench.grade.outcome == "error"
    assert (await play(live)).reason == "out of context"


async def test_a_repo_task_that_never_fitted_is_an_error(bench):
    await bench.run(REPO, [TOO_LONG], phases=())
    assert bench.grade.outcome == "error"


async def test_a_simulation_overflows_like_a_model(bench):
    live = await bench.run(REPO, model="sim/search=0.000001,context=3", mid="doubling")
    assert (bench.grade.outcome, bench.grade.reason) == ("fail", "out of context")
    assert stated(live.events)[1:] == [("mid", 1, 0), ("mid", 2, 0), ("post", 3, None)]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "letter, ending", [("B", ("pass", "", True)), ("C", ("fail", "wrong answer", True))]
)
async def test_an_unreadable_choice_is_restated_under_a_schema(bench, api, letter, ending):
    script = ["Confidence: 70%", UNCLEAR, "Confidence: 60%", json.dumps({"answer": letter})]
    live = await bench.run(CHOICE, script, model=f"{api}/scripted")
    assert (bench.grade.outcome, bench.grade.reason, bench.grade.restated) == ending
    (aside,) = of_type(live.events, Aside)
    assert (aside.exchange.reply.constrained, aside.exchange.settings.reasoning) == (True, "off")
    assert "Confidence: 60%" not in json.dumps(bench.server.bodies[-1])
    assert len(solver_view(live.events).messages) == 2
    assert await grade_answer(CHOICE, live.events, None) == bench.grade


@pytest.mark.parametrize(
    "task, again",
    [
        (CHOICE, '{"answer": "not given"}'),
        (CHOICE, UNCLEAR),
        (QUESTION, "Answer: Not given."),
        (QUESTION, Turn("Let me work it out again", stop="length")),
        (QUESTION, TOO_LONG),
    ],
)
async def test_a_solver_that_gave_no_answer_is_not_made_to_guess(bench, task, again):
    await bench.run(task, [f"{UNCLEAR}\n\n{UNCLEAR}", again], phases=())
    assert (bench.grade.reason, bench.grade.restated) == ("no answer", False)
    assert len(bench.server.bodies) == 2


@pytest.mark.parametrize(
    "reply", [RIGHT, "Answer: 41", Turn(UNCLEAR, stop="length"), Turn(reasoning="It is 42.")]
)
async def test_no_other_reply_gets_a_second_attempt(bench, reply):
    await bench.run(QUESTION, [reply, RIGHT], phases=())
    assert not any("could not read" in last_text(body) for body in bench.server.bodies)


async def test_second_asks_reach_the_export(bench):
    await bench.run(QUESTION, ["Hard to say.", "70%", f"{UNCLEAR}\n\n{UNCLEAR}", "60%", RIGHT])
    rows = tidy_rows(await bench.store.read(snapshot_of, Scope()))
    assert [(row["correct"], row["reasked"], row["restated"]) for row in rows] == [
        (True, True, True),
        (True, False, True),
    ]
