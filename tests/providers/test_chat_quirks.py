import json

import pytest
from support.server import Turn, chunk, sse

from calibtui._core.messages import Message, Usage
from calibtui._core.parsing.reasoning import ThinkSplitter

A, B = '{"path": "a"}', '{"path": "b"}'


def piece(arguments=None, name=None, **fields):
    return chunk(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def first(arguments, **fields):
    return piece(arguments, "read_file", **fields)


TWO_CALLS = {
    "no index": [first(A[:5], id="x"), piece(A[5:]), first(B[:5], id="y"), piece(B[5:])],
    "no id": [first(A[:5], index=0), first(B, index=1), piece(A[5:], index=0)],
    "neither": [first(A[:5]), piece(A[5:]), first(B)],
    "neither, name first": [first(""), piece(A), first(""), piece(B)],
    "all at index 0": [first(A, index=0, id="x"), first("", index=0, id="y"), piece(B, index=0)],
    "one id for all": [first(A, index=0, id="x"), first(B, index=1, id="x")],
    "name repeated": [first(A[:5], id="x"), first(A[5:], id="x"), first(B, id="y")],
    "name in pieces": [piece("", "read_", index=0), piece(A, "file", index=0), first(B, index=1)],
    "id changes": [first(A[:5], index=0, id="x"), piece(A[5:], index=0, id="z"), first(B, index=1)],
    "interleaved by id": [first(A[:5], id="x"), first(B, id="y"), piece(A[5:], id="x")],
    "sent twice": [first(A, index=0, id="x"), first(A, index=0, id="x"), first(B, index=1)],
    "objects": [first({"path": "a"}), first({"path": "b"})],
}


@pytest.mark.parametrize("events", TWO_CALLS.values(), ids=TWO_CALLS)
async def test_each_call_comes_once_with_its_own_id(serve, events):
    line = await serve("compat", lambda _: Turn(raw=sse(*events, chunk("stop"))))
    one = (await line.ask(tools=True)).message
    two = (await line.ask(*line.request.messages, one, tools=True)).message
    assert [(c.name, c.arguments) for c in one.tool_calls] == [("read_file", A), ("read_file", B)]
    assert len({call.id for call in one.tool_calls + two.tool_calls} - {""}) == 4


async def test_signatures_and_unusual_ids_go_back_on_their_call(serve):
    signed = {"google": {"thought_signature": "abc"}}
    raw = sse(first(A, id="functions.read:0", extra_content=signed), first(B), chunk("stop"))
    line = await serve("gemini", [Turn(raw=raw), "ok"])
    reply = await line.ask(tools=True)
    await line.ask(*line.request.messages, reply.message, tools=True)
    calls = line.body["messages"][2]["tool_calls"]
    assert [call.get("extra_content") for call in calls] == [signed, None]
    assert calls[0]["id"] == line.body["messages"][3]["tool_call_id"] == "functions.read:0"


EIGHT, FIVE = sse(chunk(content="8")), sse(chunk("stop", content="5%"))
WHOLE = {"choices": [{"message": {"content": "85%"}, "finish_reason": "stop"}]}
FRAMINGS = {
    "comment": EIGHT + b": keep-alive\n\n" + FIVE,
    "CRLF": (EIGHT + FIVE).replace(b"\n", b"\r\n"),
    "no blank lines": (EIGHT + FIVE).replace(b"\n\n", b"\n").rstrip(),
    "no space, BOM": b"\xef\xbb\xbf" + (EIGHT + FIVE).replace(b"data: ", b"data:"),
    "two data lines": EIGHT.replace(b'"choices":', b'"choices":\ndata:') + FIVE,
    "nulls": sse({"choices": None}, {"choices": [{"delta": None}]}) + EIGHT + FIVE,
    "not streamed": json.dumps(WHOLE, indent=2).encode(),
}


@pytest.mark.parametrize("raw", FRAMINGS.values(), ids=FRAMINGS)
async def test_loose_framing(serve, raw):
    line = await serve("compat", [Turn(raw=raw)])
    assert (await line.ask()).message.text == "85%"


async def test_characters_split_over_packets_and_unicode_line_breaks(serve):
    text = "é\u2028😀\x85"
    raw = f"data: {json.dumps(chunk('stop', content=text), ensure_ascii=False)}\n\n".encode()
    line = await serve("compat", [Turn(raw=[bytes([byte]) for byte in raw], delay=0.0005)])
    assert (await line.ask()).message.text == text


THOUGHT = "maybe 20%"
DETAILS = [{"type": "reasoning.text", "text": THOUGHT}]


@pytest.mark.parametrize(
    "delta",
    [
        {"content": f"<think>{THOUGHT}</think>"},
        {"reasoning_content": THOUGHT},
        {"reasoning": THOUGHT},
        {"reasoning_details": DETAILS},
        {"reasoning": THOUGHT, "reasoning_content": THOUGHT, "reasoning_details": DETAILS},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}]},
    ],
)
async def test_reasoning_is_kept_apart_and_flagged(serve, delta):
    line = await serve("compat", [Turn(raw=sse(chunk(**delta), chunk("stop", content="90%")))])
    reply = await line.ask(reasoning="off")
    assert (reply.message.text, reply.message.reasoning) == ("90%", THOUGHT)
    assert (reply.reasoning_off, list(reply.not_applied)) == (False, ["reasoning"])


@pytest.mark.parametrize(
    ("content", "text", "reasoning"),
    [
        ("\n<think>a < b</think>\n\n    x", "    x", "a < b"),
        ("<think>never closed </thi", "", "never closed </thi"),
        ("maybe 20%\n</think>\n90%", "90%", "maybe 20%\n"),
        ("```\nwrong\n```\n</think>right", "right", "```\nwrong\n```\n"),
        ('It is 5" long</think>90%', "90%", 'It is 5" long'),
        ("Well. <think>20%</think>90%", "Well. 90%", "20%"),
        ("```python\n# drop </think>\n```", None, ""),
        ("Use `<think>` or \"</think>\" or ('<think>')", None, ""),
        ('<tool_call>{"a": "x\n<think>"}</tool_call>', None, ""),
        ("1 <2 and a <th", None, ""),
    ],
)
def test_think_tags_however_the_stream_is_cut(content, text, reasoning):
    for size in range(1, len(content) + 1):
        splitter = ThinkSplitter()
        for start in range(0, len(content), size):
            splitter.feed(content[start : start + size])
        splitter.flush()
        assert (splitter.text, splitter.reasoning) == (content if text is None else text, reasoning)


async def test_an_empty_think_block_is_not_reasoning(serve):
    line = await serve("vllm", ["<think>\n\n</think>\n\n90%"])
    reply = await line.ask(reasoning="off")
    assert (reply.message, reply.reasoning_off) == (Message("assistant", "90%"), True)


async def test_reasoning_counted_only_in_the_total_is_output(serve):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 112}
    line = await serve("gemini", [Turn(raw=sse({**chunk("stop", content="9%"), "usage": usage}))])
    reply = await line.ask(reasoning="off")
    assert (reply.usage, reply.reasoning_off) == (Usage(10, 102, reasoning_tokens=100), False)


async def test_a_connection_is_used_again_unless_the_server_goes_on_after_done(serve):
    body = sse(chunk("stop", content="9%")) + b"data: [DONE]\n\n"
    lasting = {"Connection": "keep-alive", "Content-Length": str(len(body))}
    whole, endless = Turn(raw=body, headers=lasting), Turn(raw=body, hang=True)
    line = await serve("vllm", [whole, whole, endless])
    for _ in range(3):
        assert (await line.ask()).message.text == "9%"
    assert len(set(line.server.clients)) == 1
