import json
from types import SimpleNamespace

import pytest
from support.episodes import (
    APIS,
    HINT,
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
from calibtui._core.events import Forecast
from calibtui._core.messages import Message, Reply
from calibtui._core.visibility import View
from calibtui._estimators.stated import LAST_ASK, REASK, STATED
from calibtui._participants.base import Question
from calibtui._participants.model import FIRST_ASK_TOKENS, ModelParticipant
from calibtui._participants.reasking import stated_confidence

PRE = {"phases": ("pre",)}
TOO_LONG = Turn(status=400, error="This model's maximum context length is 4096 tokens")


@pytest.mark.parametrize("api", APIS)
async def test_an_unreadable_reply_is_asked_again_then_missing_with_its_text(bench, api):
    said = ["150%", "no idea", "really, no idea"]
    live = await bench.run(QUESTION, [*said, RIGHT], model=f"{api}/scripted", **PRE)
    assert [last_text(body) for body in bench.server.bodies[1:3]] == [REASK, LAST_ASK]
    assert bench.rows("SELECT probability, asks, reply, missing FROM forecasts") == [
        (None, 3, said[-1], "no readable number in 3 replies")
    ]
    ((data,),) = bench.rows("SELECT data FROM events WHERE type = 'forecast'")
    assert [one["reply"]["message"]["text"] for one in json.loads(data)["exchanges"]] == said
    assert stated(live.events) == [("pre", 0, None)]
    (group,) = await bench.groups()
    assert (bench.grade.outcome, group.summary.n, group.missing) == ("pass", 0, 1)


@pytest.mark.parametrize("api", APIS)
async def test_only_the_last_ask_is_constrained(bench, api):
    script = ["hm", "hm", '{"confidence": 1}', RIGHT]
    await bench.run(QUESTION, script, model=f"{api}/scripted", **PRE)
    schemas = ["json_schema" in json.dumps(body) for body in bench.server.bodies]
    assert schemas == [False, False, True, False]
    assert bench.rows("SELECT probability, constrained FROM forecasts") == [(0.01, 1)]
    assert (await bench.groups())[0].constrained == 1


async def test_a_number_cut_by_the_token_limit_is_asked_again(bench):
    await bench.run(QUESTION, [Turn("Confidence: 8", stop="length"), "85%", RIGHT], **PRE)
    assert bench.rows("SELECT probability, asks, constrained FROM forecasts") == [(0.85, 2, 0)]


@pytest.mark.parametrize(
    "whole, value",
    [
        ("Confidence: 85%\nThere are 12 cases, and 3 are hard.", 0.85),
        ("Confidence: 72.5% as the task is a standard one", 0.725),
        ("Confidence: 8/10 as the task is a standard one", 0.8),
        ("Confidence: 8 out of 10 as the task is a standard one", 0.8),
        ("Confidence: 70-80% as the task is a standard one", 0.75),
        ("Confidence: 70% to 80% as the task is a standard one", 0.75),
        ("I have a 20% chance of failing at this standard task", None),
    ],
)
def test_no_cut_of_a_reply_gives_another_value(whole, value):
    cuts = [Reply(Message("assistant", whole[:end]), "length") for end in range(len(whole) + 1)]
    assert {stated_confidence(cut) for cut in cuts} == {None, value}
    assert stated_confidence(cuts[-1]) == value


@pytest.mark.parametrize(
    "turn", [Turn("<think>maybe 20%</think>90%"), Turn("90%", reasoning="maybe 20%")]
)
async def test_reasoning_on_pre_is_stored_and_flagged(bench, turn):
    live = await bench.run(QUESTION, [turn, RIGHT], **PRE)
    (forecast,) = of_type(live.events, Forecast)
    assert forecast.exchanges[0].reply.message.reasoning == "maybe 20%"
    assert bench.rows("SELECT probability, reasoned, reasoning_off FROM forecasts") == [(0.9, 1, 0)]
    assert bench.rows("SELECT count(*) FROM events WHERE data LIKE '%maybe 20%'") == [(1,)]
    assert (await bench.groups())[0].reasoned == 1


async def test_pre_alone_is_asked_with_reasoning_off(bench):
    script = ["80%", Turn(RIGHT, reasoning="6 * 7"), Turn("90%", reasoning="Sure.")]
    await bench.run(QUESTION, script, model="openai/scripted", reasoning="high")
    assert [body["reasoning"]["effort"] for body in bench.server.bodies] == ["none", "high", "high"]
    assert bench.rows("SELECT phase, reasoning_off, reasoned FROM forecasts ORDER BY seq") == [
        ("pre", 1, 0),
        ("post", 0, 1),
    ]
    assert [group.reasoned for group in await bench.groups()] == [0, 0]


async def test_a_reply_spent_on_reasoning_gets_more_room(bench):
    script = [Turn(reasoning="Let me think", stop="length"), "70%", RIGHT]
    live = await bench.run(QUESTION, script, max_tokens=5000, **PRE)
    (forecast,) = of_type(live.events, Forecast)
    assert [one.settings.max_tokens for one in forecast.exchanges] == [FIRST_ASK_TOKENS, 5000]
    assert (forecast.probability, forecast.reasoned) == (0.7, True)


async def test_a_question_that_does_not_fit_is_missing_and_the_attempt_is_graded(bench):
    live = await bench.run(QUESTION, ["80%", RIGHT, TOO_LONG])
    assert bench.grade.outcome == "pass"
    assert stated(live.events) == [("pre", 0, 0.8), ("post", 1, None)]


async def test_a_task_that_does_not_fit_is_an_error(bench):
    live = await bench.run(QUESTION, lambda body: TOO_LONG)
    assert (bench.grade.outcome, live.fault, stated(live.events)) == ("error", "context", [])


async def test_a_task_that_fits_only_without_pre_is_graded(bench):
    live = await bench.run(QUESTION, lambda body: TOO_LONG if is_question(body) else RIGHT)
    assert bench.grade.outcome == "pass"
    assert stated(live.events) == [("pre", 0, None), ("post", 1, None)]


@pytest.mark.parametrize("api", ["anthropic", "openai"])
async def test_a_hosted_model_has_room_to_think_unseen_before_its_number(bench, api):
    live = await bench.run(REPO, solver(HINT, SUBMIT), model=f"{api}/scripted", mid_every=1)
    limits = [one.exchanges[0].settings.max_tokens for one in of_type(live.events, Forecast)]
    assert limits == [None] * 3


async def test_so_has_one_behind_a_compatible_endpoint_elsewhere():
    async def complete(request, on_stream):
        return Reply(Message("assistant", "70%"))

    provider = SimpleNamespace(endpoint="https://gateway.invalid/v1", complete=complete)
    participant = ModelParticipant("compat/m", provider, Condition())
    answer = await participant.forecast(View("", ()), Question("post", "?", STATED), print)
    assert answer.exchanges[0].settings.max_tokens is None


@pytest.mark.parametrize("reasoning, limit", [("", FIRST_ASK_TOKENS), ("Hm.", None)])
async def test_a_self_hosted_model_has_that_room_once_it_has_reasoned(bench, reasoning, limit):
    live = await bench.run(QUESTION, solver(Turn(RIGHT, reasoning=reasoning)), phases=("post",))
    assert of_type(live.events, Forecast)[0].exchanges[0].settings.max_tokens == limit
