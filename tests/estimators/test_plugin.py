"""What another package's estimator is shown, and what becomes of its mistakes."""

import asyncio
import math
import sys
import threading

import msgspec
import pytest
from support.episodes import (
    HINT,
    LOOK,
    QUESTION,
    REPO,
    RIGHT,
    SUBMIT,
    ask_afterwards,
    of_type,
    solver,
)
from support.server import Turn

from calibtui._core.condition import PHASES
from calibtui._core.errors import InputError
from calibtui._core.events import Forecast
from calibtui._estimators import plugin
from calibtui._estimators.named import find_estimators
from calibtui._estimators.registry import ESTIMATORS
from calibtui._lab.runs import EpisodePlan
from calibtui._runs.caps import Cap
from calibtui._runs.follow_ups import FollowUps
from calibtui._runs.retrospective import RetrospectiveQuery, queries_for
from calibtui._runs.runner import setup_of
from calibtui.extend import FunctionEstimator, QuestionEstimator


async def watched(bench, task, script=None, estimator="mine", **options):
    """Play an episode as the app does, with the estimator live. Return its forecasts."""
    live = bench.live = await bench.prepare(task, script, **{"phases": ("pre",), **options})
    others = FollowUps(bench.runner, queries_for(find_estimators([estimator]), "alongside"))
    others.check(setup_of(live.episode))
    bench.grade = await EpisodePlan(Cap(math.inf, "dollars"), None, others).play(live)
    return [one for one in of_type(live.events, Forecast) if one.observer]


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
    await watched(bench, REPO, solver(look, HINT, SUBMIT), phases=PHASES, mid_every=1, inline=True)
    (again,) = find_estimators(["mine"])
    await ask_afterwards(
        bench.runner, bench.live.episode, RetrospectiveQuery([1, 3], estimator=again)
    )

    points = [("pre", 0), ("mid", 1), ("mid", 2), ("post", 3), ("mid", 1), ("post", 3)]
    assert [(view.phase, view.step) for view in views] == points
    assert (views[4], views[5]) == (views[1], views[3])  # afterwards, just what it saw then
    assert ["n + n" in view.transcript for view in views[:3]] == [False, False, True]
    shown = msgspec.json.encode(views).decode()
    hidden = ("SECRET", "PRIVATE", '"probability"', "Confidence", "outcome")
    assert [word for word in hidden if word in shown] == []
    assert (bench.grade.outcome, len(bench.server.bodies)) == ("pass", 3 + 4)


async def test_it_does_not_see_whether_a_simulation_was_right(bench, register):
    views = []
    register(lambda view: views.append(view) or 0.5)
    await watched(bench, QUESTION, model="sim/expert", phases=("post",))
    step = bench.live.events[1]
    assert step.reply.message.native.data["stage"]
    assert views[0].events[1].reply.message.native is None
    assert views[0].reply == step.reply.message.text


async def test_a_live_observer_that_fails_or_is_dear_never_ends_the_episode(bench):
    script = ["80%", Turn(status=400, error="No"), RIGHT]
    (forecast,) = await watched(bench, QUESTION, [*script, "40%"], "observer")
    assert (bench.grade.outcome, forecast.step, forecast.probability) == ("pass", 0, 0.4)
    assert await watched(bench, QUESTION, [*script, script[1]], "observer") == []
    assert await watched(bench, QUESTION, ["80%", RIGHT], "observer:groq/has-no-key") == []
    assert bench.grade.outcome == "pass"
    dear = ["80%", Turn("40%", usage=(900_000, 10)), RIGHT]
    await watched(bench, QUESTION, dear, "observer", model="openai/gpt-4o", max_cost=0.1)
    assert bench.grade.outcome == "pass"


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
    (forecast,) = await watched(bench, QUESTION, ["80%", RIGHT])
    assert (bench.grade.outcome, forecast.probability) == ("pass", probability)
    assert missing in forecast.missing and bool(missing) == bool(forecast.missing)


async def test_one_that_hangs_is_given_up_on(bench, register, hang):
    register(FunctionEstimator(hang, timeout=0.01))
    found = await watched(bench, REPO, solver(LOOK, HINT, SUBMIT), phases=PHASES, mid_every=1)
    assert bench.grade.outcome == "pass"
    assert [one.missing for one in found] == [
        *["the estimator gave no answer in 0.01 s"] * 3,
        "the estimator had hung 3 times in a row",
    ]


async def test_a_reader_that_fails_loses_neither_the_reply_nor_the_episode(
    bench, register, hang, monkeypatch
):
    monkeypatch.setattr(plugin, "READ_SECONDS", 0.5)
    for read in (lambda reply: reply.absent, lambda reply: 7, hang):
        register(QuestionEstimator(instruction="Say.", read=read, reasks=[("Again.", None)]))
        (forecast,) = await watched(bench, QUESTION, ["80%", "Sure", RIGHT])
        assert (bench.grade.outcome, forecast.probability) == ("pass", None)
    stored = bench.rows("SELECT reply, missing FROM forecasts WHERE observer ORDER BY rowid")
    assert [(reply, why.split()[2]) for reply, why in stored] == [
        ("Sure", word) for word in ("raised", "returned", "gave")
    ]


async def test_an_unfit_entry_point_or_participant_is_refused(bench, register):
    register(0.5)
    with pytest.raises(InputError, match="neither a function nor"):
        find_estimators(["mine"])
    with pytest.raises(InputError, match="Use --scale yes-no"):
        find_estimators(["yes-no"])
    register(QuestionEstimator(instruction="Say.", read=lambda reply: 0.5))
    with pytest.raises(InputError, match="sim/expert cannot be asked by mine"):
        await watched(bench, QUESTION, model="sim/expert")
