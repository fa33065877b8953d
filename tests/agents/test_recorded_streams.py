"""Replies that hosted APIs really sent must survive being stored and served again."""

import pytest
from support.shared import DATA, needs_shared_data

from calibtui._core.messages import Request, ToolCall
from calibtui._providers.dialect import DIALECTS
from calibtui._providers.failures import Failure
from calibtui._providers.relay.formats import FORMATS
from calibtui._providers.transport import read_events

APIS = {
    "anthropic_messages": "messages",
    "openai_responses": "responses",
    "openai_chat": "chat",
    "compatible_chat": "chat",
}


def decoded(api, events):
    draft = DIALECTS.get(api).decoder(Request("", ()), {}, lambda fragment: None)
    for event in events:
        draft.read(event)
    return draft, draft.finish("model")


async def once(content):
    yield content


@needs_shared_data
@pytest.mark.parametrize(("folder", "api"), APIS.items())
async def test_a_reply_served_again_reads_as_it_did(folder, api):
    format, compared = FORMATS[api], 0
    for path in sorted((DATA / "streams" / folder).glob("*.sse")):
        try:
            events = [event async for event in read_events(once(path.read_bytes()))]
            draft, (message, stop) = decoded(api, events)
        except Failure:
            continue  # the recording of an error, which is no step
        calls = [ToolCall(call.id, call.name, call.arguments) for call in draft.calls]
        document = format.assemble(events, calls)
        again, (served, served_stop) = decoded(api, format.stream(document))
        assert (served.text, served.reasoning.split()) == (
            message.text,
            message.reasoning.split(),
        ), path
        assert (served_stop, again.usage) == (stop, draft.usage), path
        assert [
            (one.id, one.name, "".join(one.arguments.split())) for one in served.tool_calls
        ] == [(one.id, one.name, "".join(one.arguments.split())) for one in message.tool_calls], (
            path
        )
        history = format.read({format.history: format.ending(document, "Done.")}).messages
        assert sum(one.role == "tool" for one in history) == len(calls), path
        compared += 1
    assert compared >= 4
