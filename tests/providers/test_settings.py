"""A setting is applied, or its absence is reported."""

import json

import pytest
from support.server import Turn, sse

from calibtui._core.messages import Message, ToolCall
from calibtui._participants import reasking
from calibtui._providers.base import ProviderError
from calibtui._providers.dialect import sent_body
from calibtui._providers.json_values import fits

SCHEMA = {
    "type": "object",
    "properties": {"p": {"type": "number", "minimum": 0, "maximum": 100}},
    "required": ["p"],
}
NO_THINKING = {"enable_thinking": False, "thinking": False}


def refusing(*rules, reply="80%"):
    """A server that rejects any body holding the first text of a rule, with the second."""

    def answer(body):
        errors = [error for text, error in rules if text in json.dumps(body)]
        return Turn(status=400, error=errors[0]) if errors else reply

    return answer


def claude(*accepted, max_tokens=64_000):
    kinds = ("adaptive", "enabled", "disabled", "between_tools")
    types = {kind: {"supported": kind in accepted} for kind in kinds}
    thinking = {"supported": accepted != ("disabled",), "types": types}
    return {
        "/v1/models/scripted": {"max_tokens": max_tokens, "capabilities": {"thinking": thinking}}
    }


@pytest.mark.parametrize(
    ("provider", "field", "value"),
    [
        ("anthropic", "thinking", {"type": "disabled"}),
        ("openai", "reasoning", {"effort": "none"}),
        ("openrouter", "reasoning", {"effort": "none"}),
        ("ollama", "reasoning_effort", "none"),
        ("lmstudio", "reasoning_effort", "none"),
        ("gemini", "reasoning_effort", "none"),
        ("llamacpp", "chat_template_kwargs", NO_THINKING),
        ("vllm", "chat_template_kwargs", NO_THINKING),
        ("compat", "chat_template_kwargs", NO_THINKING),
    ],
)
async def test_each_provider_has_its_off_switch(serve, provider, field, value):
    line = await serve(provider, ["80%", "80%"])
    reply = await line.ask(reasoning="off")
    assert (line.body[field], reply.reasoning_off, reply.not_applied) == (value, True, {})
    assert not (await line.ask()).reasoning_off
    assert line.body.get(field) != value


@pytest.mark.parametrize(
    ("accepted", "level", "thinking", "off", "reported"),
    [
        (("adaptive", "between_tools"), "off", "between_tools", True, False),
        (("adaptive",), "off", None, False, True),
        (("disabled",), "off", None, True, False),
        (("disabled",), "high", None, True, True),
        (("adaptive", "enabled"), "high", "adaptive", False, False),
        (("enabled", "disabled"), "high", "enabled", False, False),
    ],
)
async def test_anthropic_capabilities_are_consulted(
    serve, accepted, level, thinking, off, reported
):
    turn = Turn("80%", reasoning="Hm." if thinking in ("adaptive", "enabled") else "")
    line = await serve("anthropic", [turn], pages=claude(*accepted))
    reply = await line.ask(reasoning=level)
    assert line.body.get("thinking", {}).get("type") == thinking
    assert (reply.reasoning_off, "reasoning" in reply.not_applied) == (off, reported)


async def test_token_limits(serve):
    line = await serve("anthropic", lambda _: "ok", pages=claude("enabled", max_tokens=4096))
    assert ((await line.ask()).not_applied, line.body["max_tokens"]) == ({}, 4096)
    assert "4096" in (await line.ask(max_tokens=9999)).not_applied["max_tokens"]
    assert "no room" in (await line.ask(max_tokens=500, reasoning="low")).not_applied["reasoning"]
    line = await serve("compat", refusing(('"max_tokens"', "Use 'max_completion_tokens' instead.")))
    await line.ask()
    assert "max_" not in json.dumps(line.body)
    await line.ask(max_tokens=50)
    assert line.body["max_completion_tokens"] == 50


async def test_a_model_that_must_reason_gets_the_least_and_it_is_remembered(serve):
    error = "Unsupported value: 'reasoning.effort' does not support 'none'. Values include: low."
    line = await serve("openai", refusing(('"none"', error), ('"minimal"', error)))
    for sent in (3, 4):
        reply = await line.ask(reasoning="off")
        assert (len(line.server.bodies), line.body["reasoning"]) == (sent, {"effort": "low"})
        assert not reply.reasoning_off
        assert "effort low" in reply.not_applied["reasoning"]
        assert sent_body(line.request, reply) == line.body
    assert line.body["include"] == ["reasoning.encrypted_content"]


@pytest.mark.parametrize("provider", ["openai", "ollama"])
async def test_a_model_that_never_reasons_just_works(serve, provider):
    script = refusing(
        ("reasoning_effort", '"tiny" does not support thinking'),
        ("encrypted", "Encrypted content is not supported with this model."),
        ("effort", "Unsupported parameter: 'reasoning.effort' is not supported with this model."),
        ("summary", "Unsupported parameter: 'reasoning.summary' is not supported with this model."),
    )
    line = await serve(provider, script)
    reply = await line.ask(reasoning="off")
    assert (reply.reasoning_off, reply.not_applied) == (True, {})
    assert (await line.ask()).not_applied == {}
    assert list((await line.ask(reasoning="high")).not_applied) == ["reasoning"]


async def test_a_server_that_refuses_every_switch_without_naming_it(serve):
    line = await serve("compat", refusing(("effort", "Bad request"), ("kwargs", "Bad request")))
    reply = await line.ask(reasoning="off")
    assert (reply.reasoning_off, list(reply.not_applied)) == (False, ["reasoning"])


async def test_hidden_reasoning_is_not_called_off(serve):
    block = {"type": "redacted_thinking", "data": "x"}
    raw = sse(
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    )
    line = await serve("anthropic", [Turn(raw=raw)])
    assert not (await line.ask(reasoning="off")).reasoning_off


async def test_temperature_is_dropped_only_where_refused_and_never_in_silence(serve, api):
    refusal = Turn(status=400, error="`temperature` may only be set to 1 when thinking is enabled")
    line = await serve(api, [refusal, Turn("ok", reasoning="Hm."), "ok"])
    reply = await line.ask(temperature=0, reasoning="high")
    assert (list(reply.not_applied), "temperature" in line.body) == (["temperature"], False)
    reply = await line.ask(temperature=0, reasoning="off")
    assert (reply.not_applied, line.body["temperature"]) == ({}, 0)


async def test_a_temperature_out_of_range_is_an_error(serve):
    line = await serve("anthropic", refusing(("temperature", "temperature: range: 0..1")))
    with pytest.raises(ProviderError, match="range"):
        await line.ask(temperature=1.5)


async def test_a_guess_that_did_not_help_is_forgotten(serve):
    line = await serve("compat", [*[Turn(status=400, error="temperature?")] * 2, "ok"])
    with pytest.raises(ProviderError):
        await line.ask(temperature=0)
    assert (await line.ask(temperature=0)).not_applied == {}


async def test_openrouter_says_beforehand_what_it_would_drop(serve):
    listed = {"id": "a/b", "supported_parameters": ["max_tokens"]}
    line = await serve("openrouter/a/b", ["ok"], models=[listed])
    reply = await line.ask(tools=True, temperature=0, schema=SCHEMA)
    assert set(reply.not_applied) == {"temperature", "schema"}
    assert (line.body["model"], reply.sent["text_tools"]) == ("a/b", True)


async def test_constrained_only_when_accepted_and_obeyed(serve, api):
    refusal = Turn(status=400, error="json_schema is not supported")
    line = await serve(api, ['{"p": 80}', '{"p": 180}', refusal, '{"p": 80}'])
    reply = await line.ask(schema=SCHEMA)
    assert (reply.constrained, reply.not_applied) == (True, {})
    assert '"additionalProperties": false' in json.dumps(line.body)
    assert ('"maximum"' in json.dumps(line.body)) == (api != "anthropic")
    for why in ("does not fit", "does not accept"):
        reply = await line.ask(schema=SCHEMA)
        assert not reply.constrained
        assert why in reply.not_applied["schema"]


def test_what_does_not_fit():
    values = ("true", '"8"', "NaN", "-1", '8, "q": 8')
    assert not any(fits(text, SCHEMA) for text in ("80", "{}", *(f'{{"p": {v}}}' for v in values)))
    choice = reasking.schema(["decision"])
    assert fits('{"decision": "accept"}', choice) and not fits('{"decision": "maybe"}', choice)


async def test_strict_chat_templates(serve):
    script = refusing(
        ('"system"', "System role not supported"),
        ('"user", "content": "Sure?"', "Unexpected role 'user' after role 'tool'"),
        ("stream_options", "Unrecognized request argument supplied: stream_options"),
    )
    line = await serve("compat", script)
    reply = await line.ask(
        Message("user", "Task"),
        Message("assistant", tool_calls=(ToolCall("a", "run_tests", "{}"),)),
        Message("tool", "Passed", call_id="a"),
        Message("user", "Sure?"),
        tools=True,
    )
    contents = [turn["content"] for turn in line.body["messages"]]
    assert contents == ["Be brief.\n\nTask", None, "Passed\n\nSure?"]
    assert set(reply.not_applied) == {"system", "roles"}
    assert sent_body(line.request, reply) == line.body


async def test_a_refused_tool_choice_does_not_cost_the_model_its_tools(serve):
    line = await serve("compat", refusing(("tool_choice", "tool_choice is not supported")))
    reply = await line.ask(tools=True, forbid_tools=True)
    assert (list(reply.not_applied), len(line.body["tools"])) == (["tool_choice"], 2)
