"""A server that drops the task from a long conversation gives an error, never a grade."""

from dataclasses import replace

import pytest
from support import services
from support.episodes import REPO, is_question
from support.server import Turn, chunk, sse

from calibtui._core.messages import Message
from calibtui._providers.base import ProviderError

CODE = "".join(
    f'def scale_{n}(rows):\n    """Multiply each row."""\n    return [x * {n} for x in rows]\n\n'
    for n in range(600)
)
READ = Turn(calls=[("read_file", {"path": "a.py"})])


async def work(line, *, size, steps):
    """Read a file at each step, with a side question after it."""
    history = [Message("user", "Mend the cache, which keeps what it should drop. " * 20)]
    for step in range(steps):
        message = (await line.ask(*history, tools=True)).message
        text = CODE[step * size : (step + 1) * size]
        history += [message, Message("tool", text, call_id=message.tool_calls[0].id)]
        await line.ask(*history, Message("user", "Sure?"), tools=True, forbid_tools=True)


@pytest.mark.parametrize("size", [1500, 5000, 15_000])
@pytest.mark.parametrize(
    ("provider", "pages"),
    [
        ("ollama", services.ollama_page(4096)),
        ("ollama", None),
        ("lmstudio", None),
        ("compat", None),
    ],
)
async def test_it_is_noticed_within_a_step(serve, provider, pages, size):
    rules = services.ollama(4096)
    line = await serve(provider, lambda _: READ, rules=rules, pages=pages)
    with pytest.raises(ProviderError, match="OLLAMA_CONTEXT_LENGTH") as raised:
        await work(line, size=size, steps=20)
    assert raised.value.fault == "request"
    assert 1 <= sum(rules.dropped) <= 3


async def test_a_conversation_that_fits_is_left_alone(serve):
    pages = services.ollama_page(64_000)
    line = await serve("ollama", lambda _: READ, rules=services.ollama(64_000), pages=pages)
    await work(line, size=5000, steps=6)
    assert len(line.server.bodies) == 12


@pytest.mark.parametrize(("provider", "count"), [("ollama", 100), ("compat", 5000)])
async def test_a_server_that_does_not_count_is_not_accused(serve, provider, count):
    line = await serve(provider, lambda _: replace(READ, usage=(count, 20)))
    await work(line, size=15_000, steps=3)
    assert len(line.server.bodies) == 6


async def test_reasoning_that_a_template_leaves_out_is_no_loss(serve):
    def rules(body, headers, answer):
        thinking = body["messages"][-1]["role"] == "tool"  # kept only until the next question
        kept = [m.get("reasoning_content", "") for m in body["messages"] if thinking]
        return replace(answer(), usage=(services.chat_tokens(body) + services.tokens_in(*kept), 20))

    line = await serve("ollama", lambda _: replace(READ, reasoning=CODE[:4000]), rules=rules)
    await work(line, size=500, steps=5)
    assert len(line.server.bodies) == 10


async def test_a_first_message_too_long_and_a_reply_that_overflows(serve):
    script = ["ok", Turn("So", usage=(0, 4090))]
    pages = services.ollama_page(4096)
    line = await serve("ollama", script, rules=services.ollama(4096), pages=pages)
    for text in (CODE[:20_000], "Think hard."):
        with pytest.raises(ProviderError, match="the context is 4,096"):
            await line.ask(Message("user", text))


async def test_ollama_is_known_by_its_fingerprint(serve):
    usage = {"prompt_tokens": 4000, "completion_tokens": 200}
    last = chunk("stop", content="ok") | {"system_fingerprint": "fp_ollama", "usage": usage}
    line = await serve("compat", [Turn(raw=sse(last))], pages=services.ollama_page(4096))
    with pytest.raises(ProviderError, match="Restart Ollama"):
        await line.ask(Message("user", CODE[:14_000]))


async def test_the_episode_is_an_error(bench):
    rules = services.ollama(4096)
    write = Turn(calls=[("write_file", {"path": "notes.py", "content": CODE[:6000]})])

    def script(body):
        return rules(body, {}, lambda: Turn("80%") if is_question(body) else write)

    await bench.run(REPO, script, model="ollama/scripted")
    assert bench.grade.outcome == "error"
    assert "OLLAMA_CONTEXT_LENGTH" in bench.grade.detail
