"""What another package's estimator is shown, and what becomes of its mistakes."""

import asyncio
import sys
import threading

import msgspec
import pytest
from support.episodes import HINT, LOOK, QUESTION, REPO, RIGHT, SUBMIT, of_type, solver, stated
from support.server import Turn

from calibtui._core.condition import Condition, solving_condition
from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Forecast
from calibtui._estimators import plugin
from calibtui._estimators.registry import ESTIMATORS
from calibtui._runs.retrospective import RetrospectiveQuery, ask_afterwards
from calibtui._runs.validation import check_game
from calibtui.extend import FunctionEstimator, QuestionEstimator

MINE = {"estimator": "mine", "phases": ("pre",)}


@pytest.fixture
def register(monkeypatch):
    return lambda estimator: monkeypatch.setitem(ESTIMATORS._loaded, "mine", estimator)


@pytest.fixture
def hang():
    released = threading.Event()
    yield lambda argument: released.wait()
    released.set()


async def test_it_sees_no_key_outcome_forecast_reasoning_or_later_step(bench, register):
    views = []
    register(lambda view: views.append(view) or 0.123)
    look = Turn(calls=LOOK.calls, reasoning="PRIVATE")
    live = await bench.run(REPO, solver(look, HINT, SUBMIT), estimator="mine", mid_every=1)
    await ask_afterwards(bench.runner, live.episode, live.events, RetrospectiveQuery([1, 3]), id)

    points = [("pre", 0), ("mid", 1), ("mid", 2), ("post", 3), ("mid", 1), ("post", 3)]
    assert [(view.phase, view.step) for view in views] == points
    assert (views[4], views[5]) == (views[1], views[3])  # afterwards, just what it saw then
    assert ["n + n" in view.transcript for view in views[:3]] == [False, False, True]
    shown = msgspec.json.encode(views).decode()
    assert [word for word in ("SECRET", "PRIVATE", "0.123", "outcome") if word in shown] == []
    assert (bench.grade.outcome, len(bench.server.bodies)) == ("pass", 3)


async def test_it_does_not_see_whether_a_simulation_was_right(bench, register):
    views = []
    register(lambda view: views.append(view) or 0.5)
    live = await bench.run(QUESTION, model="sim/expert", estimator="mine", phases=("post",))
    assert live.events[1].reply.message.native.data["stage"]
    assert views[0].events[1].reply.message.native is None
    assert views[0].reply == live.events[1].reply.message.text


async def test_an_episode_that_ends_unasked_is_counted_with_its_estimator(bench, register):
    register(lambda view: 0.5)
    await bench.run(QUESTION, [Turn(status=400, error="No")], estimator="mine", phases=("post",))
    assert [(one.keys["origin"], one.errors) for one in await bench.groups()] == [
        ("estimator:mine", 1)
    ]


async def slowly(view):
    await asyncio.sleep(0)
    return 1


@pytest.mark.parametrize(
    "function, probability, missing",
    [
        (slowly, 1.0, ""),
        (lambda view: 0, 0.0, ""),
        (lambda view: None, None, "the estimator gave none"),
        (lambda view: 1 / 0, None, "the estimator raised ZeroDivisionError: division by zero"),
        (lambda view: sys.exit(3), None, "the estimator raised SystemExit: 3"),
        *(
            (lambda view, value=value: value, None, f"returned {value!r}, not a probability")
            for value in (80, -0.1, float("nan"), "0.5", True, [0.5])
        ),
    ],
)
async def test_only_a_probability_is_stored(bench, register, function, probability, missing):
    register(function)
    (forecast,) = of_type((await bench.run(QUESTION, [RIGHT], **MINE)).events, Forecast)
    assert (bench.grade.outcome, forecast.probability) == ("pass", probability)
    assert missing in forecast.missing and bool(missing) == bool(forecast.missing)


async def test_one_that_hangs_is_given_up_on(bench, register, hang):
    register(FunctionEstimator(hang, timeout=0.01))
    await bench.run(QUESTION, [RIGHT], **MINE)
    assert bench.grade.outcome == "pass"
    assert bench.rows("SELECT missing FROM forecasts") == [
        ("the estimator gave no answer in 0.01 s",)
    ]


async def test_a_reader_that_fails_loses_neither_the_reply_nor_the_episode(
    bench, register, hang, monkeypatch
):
    monkeypatch.setattr(plugin, "READ_SECONDS", 0.5)
    for read in (lambda reply: reply.absent, lambda reply: 7, hang):
        register(QuestionEstimator(instruction="Say.", read=read, reasks=[("Again.", None)]))
        live = await bench.run(QUESTION, ["Sure", RIGHT], **MINE)
        assert (bench.grade.outcome, stated(live.events)) == ("pass", [("pre", 0, None)])
    stored = bench.rows("SELECT reply, missing FROM forecasts ORDER BY rowid")
    assert [(reply, why.split()[2]) for reply, why in stored] == [
        ("Sure", word) for word in ("raised", "returned", "gave")
    ]


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"estimator": "mines"}, "no estimator called 'mines'"),
        ({"estimator": "token-probability"}, "Use --token-probability"),
        ({"estimator": "a/b.py:f"}, "not the name of an estimator"),
        ({"scale": "yes-no"}, "takes the place of a scale"),
        ({"with_answer": True}, "takes the place of a scale"),
        ({"variant": "humility", "inline": True}, "asks no question.*humility, inline"),
        ({"post_question": "Sure?"}, "asks no question.*template"),
        ({"model": "human/p1"}, "cannot be asked with: estimator:mine"),
    ],
)
async def test_what_it_cannot_honour_is_refused(bench, register, settings, words):
    register(lambda view: 0.5)
    with pytest.raises(InputError, match=words):
        await bench.prepare(QUESTION, **{"model": "sim/expert", "estimator": "mine", **settings})


async def test_an_unfit_entry_point_or_participant_is_refused(bench, register):
    register(0.5)
    with pytest.raises(CalibError, match="neither a function nor"):
        await bench.prepare(QUESTION, model="sim/expert", **MINE)
    register(QuestionEstimator(instruction="Say.", read=lambda reply: 0.5))
    with pytest.raises(InputError, match="sim/expert cannot be asked with: estimator:mine"):
        await bench.prepare(QUESTION, model="sim/expert", **MINE)
    with pytest.raises(InputError, match="A game has its own question"):
        check_game(Condition(**MINE))


def test_an_agent_changes_the_attempt_and_an_estimator_does_not():
    usual = solving_condition(Condition())
    assert solving_condition(Condition(estimator="mine")) == usual
    assert solving_condition(Condition(agent="mine")) != usual
