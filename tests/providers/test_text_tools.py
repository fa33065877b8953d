import json

import pytest
from support.server import Turn, last_text

from calibtui._core.messages import Message
from calibtui._providers.base import ProviderError
from calibtui._providers.text_tools import TextTools, parse

CALL = '{"name": "read_file", "arguments": {"path": "a"}}'
TAGGED = f"<tool_call>\n{CALL}\n</tool_call>"
NO_TOOLS = {"/props": {"chat_template_caps": {"supports_tools": False}}}


@pytest.mark.parametrize(
    "written",
    [
        TAGGED,
        f"<tool_call>{CALL}",
        f"<tool_call>{CALL}}}</tool_call>",
        f"<tool_call>{CALL[:-1]}</tool_call>",
        f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
        f"```json\n{CALL}\n```",
        TAGGED.replace('"', "'"),
        TAGGED.replace("arguments", "parameters"),
        '<tool_call>{"name": "read_file", "path": "a"}</tool_call>',
        '<tool_call>{"name": "read_file", "arguments": "{\\"path\\": \\"a\\"}"}</tool_call>',
        f"{TAGGED}\n<tool_result>made up</tool_result> So: {TAGGED}",
    ],
)
def test_calls_as_models_really_write_them(written):
    prose, calls = parse(f"Look.\n{written}", ["read_file"])
    assert prose == "Look."
    assert [(c.name, json.loads(c.arguments)) for c in calls] == [("read_file", {"path": "a"})]


@pytest.mark.parametrize(
    "text", ["I would use <tool_call> here.", f"```json\n{CALL}\n```", '{"name": "run_tests"}']
)
def test_what_only_looks_like_a_call_stays_text(text):
    assert parse(text, ["run_tests"]) == (text, [])


def test_awkward_arguments():
    written = '<tool_call>{"name": "write", "arguments": {"text": "a\n</tool_call>"}}</tool_call>'
    assert json.loads(parse(written, [])[1][0].arguments) == {"text": "a\n</tool_call>"}
    [broken] = parse('<tool_call>{"name": "write", "arguments": {text: 1 2}}</tool_call>', [])[1]
    assert (broken.name, broken.arguments) == ("write", "{text: 1 2}")


async def test_llama_cpp_without_tools_gets_text_in_every_api(serve, api):
    line = await serve(api, [Turn(f"Look.{TAGGED}{TAGGED}", reasoning="Hm."), "ok"], pages=NO_TOOLS)
    message = (await line.ask(tools=True)).message
    assert "tools" not in line.body
    assert "Does read_file" in json.dumps(line.body)
    assert message.text == line.streamed("text") == "Look."
    assert line.streamed("tool") == '{"path": "a"}' * 2
    assert {(f.call, f.name) for f in line.seen if f.kind == "tool"} == {
        (0, "read_file"),
        (1, "read_file"),
    }
    results = [Message("tool", f"out {n}", call_id=c.id) for n, c in enumerate(message.tool_calls)]
    await line.ask(*line.request.messages, message, *results, tools=True)
    assert last_text(line.body).count('<tool_result name="read_file">\nout ') == 2
    assert json.dumps(line.body).count("<tool_call>") == 3  # the instructions show one
    assert ("signed-1" in json.dumps(line.body)) == (api == "anthropic")


async def test_a_refusal_of_tools_switches_once_unless_native_was_demanded(serve):
    def script(body):
        return Turn(status=400, error="tiny does not support tools") if "tools" in body else TAGGED

    line = await serve("ollama", script)
    for sent in (2, 3):
        assert (await line.ask(tools=True)).message.tool_calls[0].name == "read_file"
        assert len(line.server.bodies) == sent
    with pytest.raises(ProviderError, match="no native tools"):
        await (await serve("ollama", script, tools="native")).ask(tools=True)


async def test_the_wrapper_returns_no_call_that_is_cut_short_or_forbidden(serve):
    line = await serve(
        "compat", [TAGGED, Turn(TAGGED[:-14], stop="length"), TAGGED], tools="native"
    )
    line.provider = TextTools(line.provider)
    assert len((await line.ask(tools=True)).message.tool_calls) == 1
    assert (await line.ask(tools=True)).message.tool_calls == ()
    assert (await line.ask(tools=True, forbid_tools=True)).message.tool_calls == ()
    assert line.body["messages"][0] == line.server.bodies[0]["messages"][0]
