"""top_p, seeds and log-probabilities: applied, or their absence is reported."""

import math

import msgspec
import pytest
from support.server import Turn, chunk, sse

from calibtui._core.messages import Message, Reply, Token
from calibtui._estimators.token_probability import yes_probability
from calibtui._providers.base import ProviderError
from calibtui._providers.dialect import sent_body

YES = [{"Yes": 0.5, " yes": 0.1, "No": 0.2, "The": 0.1}, {".": 0.9}]
LACKS = {"anthropic": {"seed", "logprobs"}, "openai": {"seed"}, "compat": set()}


async def test_each_api_gets_what_it_has(serve, api):
    line = await serve(api, [Turn(tokens=YES), Turn(tokens=YES)])
    reply = await line.ask(top_p=0.9, seed=0, logprobs=True)
    assert (set(reply.not_applied), line.body["top_p"]) == (LACKS[api], 0.9)
    assert line.body.get("seed") == (0 if api == "compat" else None)
    assert sent_body(line.request, reply) == line.body
    stored = msgspec.json.decode(msgspec.json.encode(reply), type=Reply)
    assert yes_probability(stored) == (None if api == "anthropic" else pytest.approx(0.75))
    if api == "openai":
        assert line.body["include"] == [
            "message.output_text.logprobs",
            "reasoning.encrypted_content",
        ]
    reply = await line.ask()
    assert (reply.logprobs, reply.not_applied) == ((), {})
    assert not {"top_p", "seed", "logprobs", "top_logprobs"} & set(line.body)


@pytest.mark.parametrize(
    ("field", "status", "error", "lost"),
    [
        ("top_p", 400, "`temperature` and `top_p` cannot both be specified", "top_p"),
        ("seed", 400, 'Unknown name "seed": Cannot find field.', "seed"),
        ("logprobs", 400, "Logprobs is not enabled for this model", "logprobs"),
        ("logprobs", 403, "You are not allowed to request logprobs from this model", "logprobs"),
    ],
)
async def test_only_the_refused_setting_is_lost(serve, field, status, error, lost):
    refusal = Turn(status=status, error=error)
    line = await serve("compat", lambda body: refusal if field in body else Turn(tokens=YES))
    reply = await line.ask(temperature=1, top_p=0.9, seed=3, logprobs=True)
    assert list(reply.not_applied) == [lost]
    assert {"temperature", "top_p", "seed", "logprobs"} - set(line.body) == {lost}


async def test_fewer_alternatives_are_asked_for_where_twenty_are_too_many(serve):
    refusal = Turn(status=400, error="top_logprobs must be between 0 and 5")
    line = await serve("compat", [refusal, Turn(tokens=YES)])
    assert ((await line.ask(logprobs=True)).not_applied, line.body["top_logprobs"]) == ({}, 5)


async def test_a_top_p_out_of_range_is_an_error(serve):
    line = await serve("compat", [Turn(status=400, error="top_p must be at most 1")])
    with pytest.raises(ProviderError, match="at most"):
        await line.ask(top_p=2)


async def test_what_is_visibly_ignored_is_reported(serve):
    line = await serve("openai", [Turn("Yes", used={"top_p": 1, "temperature": 0.30000001})])
    reply = await line.ask(temperature=0.3, top_p=0.9, logprobs=True)
    assert set(reply.not_applied) == {"top_p", "logprobs"}
    listed = {"id": "a/b", "supported_parameters": ["seed"]}
    line = await serve("openrouter/a/b", ["Yes"], models=[listed])
    reply = await line.ask(top_p=0.9, seed=1, logprobs=True)
    assert set(reply.not_applied) == {"top_p", "logprobs"}


async def test_only_the_first_tokens_after_the_reasoning_are_kept(serve):
    thought = [{piece: 1} for piece in ("<think>", "Yes", "?", "</think>", "\n")]
    line = await serve("compat", [Turn(tokens=[*thought, *YES, *[{" so": 1}] * 20])])
    reply = await line.ask(logprobs=True)
    assert [token.text for token in reply.logprobs] == ["Yes", ".", *[" so"] * 6]
    assert yes_probability(reply) == pytest.approx(0.75)


async def test_impossible_alternatives_are_left_out(serve):
    event = chunk("stop", content="No")
    others = [{"token": "Yes", "logprob": value} for value in (None, -math.inf)]
    entry = {"token": "No", "logprob": -0.5, "top_logprobs": others}
    event["choices"][0]["logprobs"] = {"content": [entry]}
    reply = await (await serve("compat", [Turn(raw=sse(event))])).ask(logprobs=True)
    assert (reply.logprobs, list(reply.not_applied)) == ((Token("No", -0.5),), ["logprobs"])


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ([{"No": 0.3, " NO": 0.1, "YES": 0.2, "ĠYes": 0.1, "▁yes": 0.1, "Not": 0.2}], 0.5),
        ([{"\n": 1}, {"**": 1}, {"No": 0.6, "Yes": 0.2}, {"**": 1}], 0.25),
        ([{"Answer": 1}, {":": 1}, {" Yes": 0.9, " No": 0.1}], 0.9),
        ([{"The": 0.2, "Yes": 0.6, "No": 0.2}], 0.75),  # whichever token was drawn
        ([{"Yes": 0.9, "Sure": 0.05, "I": 0.001}], 1.0),
        ([{"Yes": 0.6}], None),  # all the rest may be "No"
        ([{"Yes": 0.2, "No": 0.1, "I": 0.7}], None),
        ([{"There": 1}, {" is": 1}, {" no": 0.9, " yes": 0.1}], None),
        ([{"No": 0.9, "Yes": 0.1}, {"body": 1}], None),
        ([{"Yes": 1, "No": 1}], None),
        ([{"...": 1}], None),
        ([], None),
    ],
)
def test_the_probability_of_yes(tokens, expected):
    tops = [tuple((text, math.log(p)) for text, p in token.items()) for token in tokens]
    reply = Reply(Message("assistant"), logprobs=tuple(Token(*top[0], top) for top in tops))
    assert yes_probability(reply) == (expected and pytest.approx(expected))
