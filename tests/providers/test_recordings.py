"""Recorded streams through the real clients, against a second reading of the same bytes.

For the two OpenAI formats and Anthropic's, the second reading is the SDK's own accumulator or the
final summary in the stream, neither of which the decoders rely on.
"""

import csv
import json

import anthropic
import httpx2
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk
from support.server import Turn
from support.shared import DATA

from calibtui._core.messages import Message
from calibtui._providers.base import ProviderError

STREAMS = DATA / "streams"
INDEX = STREAMS / "INDEX.csv"
ROWS = list(csv.DictReader(INDEX.read_text().splitlines())) if INDEX.exists() else []
PROVIDERS = {"anthropic_messages": "anthropic", "openai_responses": "openai"}


def each(*, errors):
    rows = [row for row in ROWS if ("error" in row["features"]) == errors]
    return pytest.mark.parametrize("row", rows, ids=[row["file"] for row in rows])


def events(raw):
    lines = [line[5:].strip() for line in raw.split(b"\n") if line.startswith(b"data:")]
    return [json.loads(line) for line in lines if line != b"[DONE]"]


def read_anthropic(raw):
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, content=raw))
    client = anthropic.Anthropic(
        api_key="none", base_url="http://127.0.0.1", http_client=httpx2.Client(transport=transport)
    )
    with client.messages.stream(model="any", max_tokens=1, messages=[]) as stream:
        final = stream.get_final_message()
    usage = final.usage
    cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
    return {
        "text": "".join(b.text for b in final.content if b.type == "text"),
        "reasoning": "".join(b.thinking for b in final.content if b.type == "thinking"),
        "calls": [(b.id, b.name, b.input) for b in final.content if b.type == "tool_use"],
        "tokens": (usage.input_tokens + cached, usage.output_tokens),
        "model": final.model,
        "opaque": [b.data for b in final.content if b.type == "redacted_thinking"]
        + [b.signature for b in final.content if b.type == "thinking"],
    }


def read_responses(raw):
    final = events(raw)[-1]["response"]
    items = final["output"]
    done = [e["item"] for e in events(raw) if e["type"] == "response.output_item.done"]
    return {
        "text": "".join(p["text"] for i in items if i["type"] == "message" for p in i["content"]),
        "reasoning": "\n\n".join(p["text"] for i in items for p in i.get("summary", ())),
        "calls": [
            (i["call_id"], i["name"], json.loads(i["arguments"])) for i in items if "call_id" in i
        ],
        "tokens": (final["usage"]["input_tokens"], final["usage"]["output_tokens"]),
        "model": final["model"],
        "opaque": [i[k] for i in done for k in ("encrypted_content", "phase") if i.get(k)],
    }


def read_chat(raw):
    state = ChatCompletionStreamState()
    for event in events(raw):
        state.handle_chunk(ChatCompletionChunk.construct(**event))
    final = state.current_completion_snapshot
    message = final.choices[0].message
    deltas = [choice["delta"] for event in events(raw) for choice in event["choices"]]
    details = [detail for delta in deltas for detail in delta.get("reasoning_details", ())]
    return {
        "text": message.content or message.refusal or "",
        "reasoning": "".join(
            d.get("reasoning_content") or d.get("reasoning") or "" for d in deltas
        ),
        "calls": [
            (c.id, c.function.name, json.loads(c.function.arguments))
            for c in message.tool_calls or ()
        ],
        "tokens": (final.usage.prompt_tokens, final.usage.completion_tokens),
        "model": final.model,
        "opaque": [detail["signature"] for detail in details if detail.get("signature")],
    }


@each(errors=False)
async def test_a_recorded_reply_is_decoded_and_its_opaque_fields_go_back(serve, row):
    raw = (STREAMS / row["file"]).read_bytes().rstrip() + b"\n\n"
    provider = PROVIDERS.get(row["file"].split("/")[0], "compat")
    expected = {"anthropic": read_anthropic, "openai": read_responses}.get(provider, read_chat)(raw)
    features = row["features"].split()
    stop = "length" if "truncated" in features else "refusal" if "refusal" in features else "end"
    line = await serve(provider, [Turn(raw=raw), "Noted."])

    reply = await line.ask(tools=True)

    message = reply.message
    calls = [(call.id, call.name, json.loads(call.arguments)) for call in message.tool_calls]
    assert message.text == line.streamed("text") == expected["text"]
    assert message.reasoning == line.streamed("reasoning") == expected["reasoning"]
    assert calls == (expected["calls"] if stop == "end" else [])
    assert bool(calls) == ("tool_call" in features and stop == "end")
    assert (reply.stop, reply.model) == (stop, expected["model"])
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == expected["tokens"]
    await line.ask(*line.request.messages, message, Message("user", "Go on."), tools=True)
    assert [value for value in expected["opaque"] if value not in json.dumps(line.body)] == []


@each(errors=True)
async def test_a_recorded_error_is_one_line_in_the_servers_words(serve, row):
    raw, status = (STREAMS / row["file"]).read_bytes(), int(row["status"])
    error = (events(raw)[-1] if status == 200 else json.loads(raw))["error"]
    provider = PROVIDERS.get(row["file"].split("/")[0], "compat")
    line = await serve(provider, lambda _: Turn(raw=raw, status=status))

    if error.get("code") == "tool_use_failed":  # the model's own doing, so a reply with no call
        reply = await line.ask(tools=True)
        assert error["message"][:100] in reply.not_applied["tools"]
        assert (reply.stop, reply.message.tool_calls, line.retries) == ("end", (), [])
        return

    with pytest.raises(ProviderError) as raised:
        await line.ask(tools=True)

    assert error["message"][:100] in str(raised.value)
    assert raised.value.fault == {200: "stream", 400: "request", 429: "busy"}[status]
    assert len(line.retries) == {200: 3, 400: 0, 429: 5}[status]
