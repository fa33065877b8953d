"""A reply may be as long as the model allows."""

import pytest
from support import services
from support.server import Turn

from calibtui._core.messages import Message
from calibtui._providers.base import ProviderError
from calibtui._providers.dialect import sent_body


def limits(line):
    return [body.get("max_tokens") for body in line.server.bodies]


def words(count):
    return Message("user", " word" * count)


@pytest.mark.parametrize("pages", [services.claude_page("scripted"), None], ids=["said", "unsaid"])
async def test_a_reply_that_needs_40_000_tokens_is_whole(serve, pages):
    line = await serve("anthropic", ["Done"], rules=services.anthropic(needs=40_000), pages=pages)
    reply = await line.ask()
    assert (reply.stop, reply.not_applied, limits(line)) == ("end", {}, [128_000])


async def test_a_lower_limit_is_learnt_from_the_refusal_once(serve):
    line = await serve("anthropic", lambda _: "ok", rules=services.anthropic(most=50_000))
    assert (await line.ask()).not_applied == {}
    assert "50000" in (await line.ask(max_tokens=60_000)).not_applied["max_tokens"]
    assert (await line.ask(max_tokens=100)).not_applied == {}
    assert limits(line) == [128_000, 50_000, 50_000, 100]


async def test_a_limit_that_does_not_fit_beside_the_prompt_becomes_the_room_left(serve):
    line = await serve("anthropic", lambda _: "ok", rules=services.anthropic(context=130_000))
    reply = await line.ask(words(5000))
    assert limits(line) == [128_000, 130_000 - reply.usage.input_tokens]
    assert sent_body(line.request, reply) == line.body
    await line.ask()
    assert limits(line)[2:] == [128_000]


async def test_on_vllm_it_is_dropped_and_only_a_prompt_too_long_is_a_full_context(serve):
    line = await serve("vllm", lambda _: "ok", rules=services.vllm(1000))
    await line.ask(words(600), max_tokens=500)
    assert limits(line) == [500, None]
    with pytest.raises(ProviderError) as raised:
        await line.ask(words(1100), max_tokens=500)
    assert (raised.value.fault, limits(line)[2:]) == ("context", [500, None])


async def test_deepseek_is_sent_its_own_limit_since_its_default_is_lower(serve):
    line = await serve("compat/deepseek-flash", ["ok"], rules=services.deepseek)
    await line.ask()
    assert limits(line) == [393_216]
    line = await serve("compat/deepseek-r1", ["ok"], rules=services.vllm(32_768))  # self-hosted
    assert ((await line.ask()).message.text, limits(line)[-1]) == ("ok", None)


@pytest.mark.parametrize(("most", "sent"), [(64_000, 64_000), (200_000, None), (None, None)])
async def test_openrouter_is_sent_the_limit_that_it_lists(serve, most, sent):
    listed = {"id": "a/b", "supported_parameters": ["max_tokens"], "context_length": 200_000}
    listed["top_provider"] = {"max_completion_tokens": most}
    line = await serve("openrouter/a/b", ["ok"], models=[listed])
    await line.ask()
    assert limits(line) == [sent]


async def test_a_server_that_refuses_every_limit_is_given_up_on(serve):
    line = await serve("anthropic", lambda _: Turn(status=400, error="max_tokens is too large"))
    with pytest.raises(ProviderError) as raised:
        await line.ask()
    assert (raised.value.fault, len(limits(line))) == ("request", 9)
