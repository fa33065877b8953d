"""What goes out and what comes back, in all three APIs."""

import asyncio
import json
import re

import msgspec
import pytest
from support.server import Turn, last_text, sse

from calibtui._core.messages import Message, Native, Reply, Request, ToolCall, Usage
from calibtui._participants import reasking
from calibtui._providers.dialect import sent_body

TASK, QUESTION = Message("user", "Fix a.py"), Message("user", "How sure are you?")
CALLS = [("read_file", {"path": "a.py"}), ("run_tests", {})]
WORKING = Turn("Let me look.", reasoning="Start with a.py.", calls=CALLS)


def results(reply):
    return [Message("tool", "x = 1", call_id=call.id) for call in reply.message.tool_calls]


async def test_text_reasoning_and_calls_stream_and_arrive_whole(serve, api):
    line = await serve(api, [WORKING])
    reply = await line.ask(tools=True)
    assert reply.message.text == line.streamed("text") == "Let me look."
    assert reply.message.reasoning == line.streamed("reasoning") == "Start with a.py."
    assert [(c.name, json.loads(c.arguments)) for c in reply.message.tool_calls] == CALLS
    assert line.streamed("tool") == '{"path": "a.py"}{}'
    named = {(f.call, f.name) for f in line.seen if f.kind == "tool"}
    assert named == {(0, "read_file"), (1, "run_tests")}
    assert (reply.stop, reply.usage, reply.not_applied) == ("end", Usage(100, 20), {})


@pytest.mark.parametrize("tools", ["native", "text"])
async def test_the_body_is_rebuilt_exactly_from_storage_and_a_fork_sends_the_same(
    serve, api, tools
):
    written = Turn('<tool_call>{"name": "run_tests", "arguments": {}}</tool_call>', reasoning="Hm.")
    line = await serve(api, [WORKING if tools == "native" else written, "70%"], tools=tools)
    first = await line.ask(TASK, tools=True)
    history = (TASK, first.message, *results(first), QUESTION)
    settings = {"temperature": 0.5, "reasoning": "low", "schema": reasking.schema(["confidence"])}
    reply = await line.ask(*history, tools=True, **settings)
    stored = msgspec.json.encode((line.request, reply), order="sorted")
    request, reply = msgspec.json.decode(stored, type=tuple[Request, Reply])

    assert sent_body(request, reply) == line.body
    assert not re.search("Fix a.py|Be brief|read_file", json.dumps(reply.sent))
    fork = await serve(api, ["70%"], tools=tools)
    await fork.provider.complete(request, fork.seen.append)
    assert fork.body == line.body


async def test_opaque_fields_go_back_only_to_the_model_that_wrote_them(serve, api):
    mark = {"anthropic": "signed-1", "openai": "sealed-1", "compat": "reasoning_content"}[api]
    line, other = await serve(api, [WORKING, "ok"]), await serve(f"{api}/other", ["ok"])
    first = await line.ask(TASK, tools=True)
    for each in (line, other):
        await each.ask(TASK, first.message, *results(first), tools=True)
        assert json.dumps(each.body).count("call_1_0") == 2
    assert mark in json.dumps(line.body)
    assert not re.search(f"{mark}|Start with", json.dumps(other.body))


async def test_reasoning_that_the_server_will_not_take_back_is_left_out_and_reported(serve, api):
    refusal = Turn(
        status=400, error="messages.1.content.0: Invalid `signature` in `thinking` block"
    )
    line = await serve(api, [WORKING, refusal, "ok", "ok"])
    first = await line.ask(TASK, tools=True)
    history = (TASK, first.message, *results(first))
    reply = await line.ask(*history, tools=True, reasoning="off")
    assert list(reply.not_applied) == ["earlier_reasoning"]
    assert "Start with" not in json.dumps(line.body)
    assert sent_body(line.request, reply) == line.body
    await line.ask(*history, tools=True, reasoning="off")
    assert "Start with" in json.dumps(line.body)


FOREIGN = (
    TASK,
    Message("user", "Before you start: how sure?"),
    Message("assistant", " ", reasoning="Cut off by the token limit"),
    Message("user", "Go on."),
    Message(
        "assistant",
        tool_calls=(ToolCall("sim:step/1", "read file", '{"path": '), ToolCall("b", "submit", "")),
        native=Native("local/other", ["anything"]),
    ),
    Message("tool", "", call_id="sim:step/1", is_error=True),
    QUESTION,
)


async def test_a_ragged_foreign_history_is_valid_for_anthropic(serve):
    line = await serve("anthropic", ["ok"])
    await line.ask(*FOREIGN, tools=True)
    asked, called, answered = line.body["messages"]
    assert [block["text"] for block in asked["content"]] == [m.text for m in FOREIGN[:2]] + [
        "Go on."
    ]
    assert [b["input"] for b in called["content"]] == [{"invalid_json": '{"path":'}, {}]
    assert all(re.fullmatch(r"[\w-]+", b["id"] + b["name"]) for b in called["content"])
    *answers, question = answered["content"]
    assert [b["tool_use_id"] for b in answers] == [b["id"] for b in called["content"]]
    assert all(block["content"] for block in answers)
    assert (answers[0]["is_error"], question["text"]) == (True, QUESTION.text)


async def test_a_ragged_foreign_history_is_valid_for_responses_and_chat(serve):
    line = await serve("openai", ["ok"])
    await line.ask(*FOREIGN, tools=True)
    items = line.body["input"]
    kinds = ["user", *["function_call"] * 2, *["function_call_output"] * 2, "user"]
    assert [item.get("type") or item["role"] for item in items] == kinds
    assert [i["call_id"] for i in items[1:3]] == [i["call_id"] for i in items[3:5]]
    assert line.body["store"] is False

    line = await serve("compat", ["ok"])
    await line.ask(*FOREIGN, tools=True)
    turns = line.body["messages"]
    assert [t["role"] for t in turns] == ["system", "user", "assistant", "tool", "tool", "user"]
    assert [c["id"] for c in turns[2]["tool_calls"]] == [t["tool_call_id"] for t in turns[3:5]]
    assert json.loads(turns[2]["tool_calls"][0]["function"]["arguments"])


async def test_a_ragged_foreign_history_is_written_as_text_when_no_tools_are_declared(serve):
    line = await serve("compat", ["ok"])
    await line.ask(*FOREIGN)
    assert [t["role"] for t in line.body["messages"]] == ["system", "user", "assistant", "user"]
    assert last_text(line.body).count("<tool_result") == 2


async def test_side_questions_and_the_main_line_cache_the_same_prefix(serve):
    line = await serve("anthropic", lambda _: WORKING)
    history = [TASK]

    async def cached_prefixes(*messages, **settings):
        await line.ask(*messages, tools=True, **settings)
        body = line.server.bodies[-2 if settings else -1]
        blocks = body["system"] + [b for turn in body["messages"] for b in turn["content"]]
        ends = [i for i, block in enumerate(blocks) if block.pop("cache_control", None)]
        assert len(ends) <= 4
        return [blocks[: end + 1] for end in ends]

    earlier = None
    for _ in range(3):
        side = await cached_prefixes(*history, QUESTION, forbid_tools=True)
        main = await cached_prefixes(*history)
        assert main[-1] in side
        assert earlier is None or earlier in side
        earlier = main[-1]
        reply = await line.ask(*history, tools=True)
        history += [reply.message, *results(reply)]


async def test_cached_tokens_count_as_input(serve):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 95}
    final = {"output_tokens": 7, "input_tokens": None}
    raw = sse(
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": final},
    )
    line = await serve("anthropic", [Turn(raw=raw)])
    assert (await line.ask()).usage == Usage(1000, 7, 900, 95)


@pytest.mark.parametrize("stop", ["length", "refusal"])
async def test_a_reply_cut_short_has_no_calls_and_can_be_continued(serve, api, stop):
    cut = Turn("So", reasoning="Hm.", calls=[("read_file", '{"path": "a')], stop=stop)
    line = await serve(api, [cut, "ok"])
    reply = await line.ask(TASK, tools=True)
    assert (reply.stop, reply.message.text, reply.message.tool_calls) == (stop, "So", ())
    await line.ask(TASK, reply.message, QUESTION, tools=True)
    assert '"So"' in json.dumps(line.body)
    assert "call_1_0" not in json.dumps(line.body)


async def test_a_call_cut_by_the_limit_is_not_returned_whatever_the_server_says(serve, api):
    line = await serve(api, [Turn(calls=[("read_file", '{"path": "a')], usage=(100, 20))])
    reply = await line.ask(tools=True, max_tokens=20)
    assert (reply.stop, reply.message.tool_calls) == ("length", ())


async def test_anthropic_forbids_tools_only_after_one_is_called_and_counts_both(serve):
    line = await serve("anthropic/claude-haiku-4-5", ["60%", Turn(calls=CALLS), "70%"])
    single = await line.ask(tools=True, forbid_tools=True)
    reply = await line.ask(tools=True, forbid_tools=True)
    assert [body.get("tool_choice") for body in line.server.bodies] == [
        None,
        None,
        {"type": "none"},
    ]
    assert (reply.message.text, reply.usage, len(line.retries)) == ("70%", Usage(200, 40), 1)
    assert reply.cost == pytest.approx(2 * single.cost)
    assert sent_body(line.request, reply) == line.body


async def test_forbidden_calls_never_come_back(serve, api):
    line = await serve(api, lambda _: WORKING)
    reply = await line.ask(tools=True, forbid_tools=True)
    assert line.body["tool_choice"] in ("none", {"type": "none"})
    assert (reply.message.tool_calls, reply.message.native) == ((), None)
    assert (line.streamed("tool"), list(reply.not_applied)) == ("", ["tool_choice"])


async def test_lone_surrogates_get_neither_in_nor_out(serve, api):
    # The server cuts text into fours, which splits the pair.
    turn = Turn("abc\ud83d\ude00 \ud800", reasoning="\udc00", calls=[("f", '{"a": "\ud800"}')])
    line = await serve(api, [turn])
    reply = await line.ask(Message("user", "bad \udcff byte"), tools=True)
    assert reply.message.text == "abc😀 \ufffd"
    assert msgspec.json.encode([reply, line.seen])  # raises on a surrogate
    assert last_text(line.body) == "bad \ufffd byte"


async def test_no_usage_means_no_cost(serve, api):
    line = await serve(f"{api}/claude-haiku-4-5", [Turn("ok", usage=None)])
    reply = await line.ask()
    assert (reply.usage, reply.cost) == (None, None)


async def test_one_provider_serves_concurrent_requests(serve, api):
    line = await serve(api, lambda body: Turn(last_text(body), delay=0.001))
    texts = [f"Request number {n}" for n in range(8)]
    replies = await asyncio.gather(*(line.ask(Message("user", t), tools=True) for t in texts))
    assert [reply.message.text for reply in replies] == texts
    assert line.server.gets.count("/props") == 1
