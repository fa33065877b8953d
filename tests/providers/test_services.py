"""Each service's documented rules, enforced by the loopback server against the real clients."""

import json

import pytest
from support import services
from support.episodes import QUESTION
from support.server import Turn, sse

from calibtui._core.errors import InputError
from calibtui._core.messages import Message, ToolCall
from calibtui._providers.base import HOPELESS_FAULTS, ProviderError
from calibtui._providers.dialect import sent_body
from calibtui._providers.failures import from_body

TASK, QUERY = Message("user", "Task"), Message("user", "Sure?")
FORBIDDEN = Message("user", "A forbidden topic")
READ = Turn(calls=[("read_file", {"path": "a.py"})] * 2)
BY_ANOTHER = (
    TASK,
    Message("assistant", tool_calls=(ToolCall("a", "run_tests", "{}"),)),
    Message("tool", "Passed", call_id="a"),
)


def with_results(reply):
    calls = reply.message.tool_calls
    return [reply.message, *(Message("tool", "x = 1\n" * 50, call_id=call.id) for call in calls)]


async def fault_of(line, *messages):
    with pytest.raises(ProviderError) as raised:
        await line.ask(*messages)
    return raised.value


@pytest.mark.parametrize("usage", [(100, 0), None])
async def test_an_empty_reply_is_retried_and_then_an_error(serve, api, usage):
    empty = Turn(usage=usage)
    line = await serve(api, [empty, "Whole", *[empty] * 4, Turn(usage=(100, 3))])
    assert ((await line.ask()).message.text, len(line.retries)) == ("Whole", 1)
    assert (await fault_of(line)).fault == "stream"
    assert (await line.ask()).message.text == ""  # the model's own silence


async def test_hidden_thinking_is_reasoning(serve, api):
    line = await serve(api, [Turn("80%", reasoning="Hm.", hidden=True)])
    reply = await line.ask(reasoning="off")
    assert (reply.message.reasoning, reply.reasoned, reply.reasoning_off) == ("", True, False)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "prompt is too long: 200001 tokens > 200000 maximum"),
        (400, "Your input exceeds the context window of this model."),
        (400, "The input token count (1100000) exceeds the maximum number of tokens allowed"),
        (400, "Unable to submit request because the input token count is 40000 but model only"),
        (400, "Input is too long for requested model."),
        (400, "This model's maximum prompt length is 131072 but the request contains 140000"),
        (400, "Please reduce the length of the messages or completion."),
        (400, "request (9000 tokens) exceeds the available context size (8192 tokens)"),
        (400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192"),
        (400, "max_tokens must be at least 1, got -186."),
        (400, "Invalid request: Your request exceeded model token limit: 262144"),
        (500, "ContextWindowExceededError: This model's maximum context length is 8192 tokens"),
    ],
)
def test_a_full_context_in_each_wording(status, words):
    assert from_body(status, words).fault == "context"


@pytest.mark.parametrize(
    ("status", "words", "fault"),
    [
        (413, "Request too large for model `x` on tokens per minute (TPM): Limit 6000", "request"),
        (429, "Request too large for gpt-6 in org on tokens per min (TPM): Limit 30000", "request"),
        (429, "Rate limit of 30,000 input tokens per minute. Reduce the prompt length", "busy"),
        (200, "rate_limit_error: the input token count is above your rate limit", "busy"),
        (429, "Too many tokens, please wait before trying again.", "busy"),
        (413, "<html><h1>413 Request Entity Too Large</h1>nginx</html>", "request"),
        (500, "Context size has been exceeded.", "busy"),
        (500, "failed to load model: not enough memory for this context length", "busy"),
    ],
)
def test_what_only_sounds_like_a_full_context(status, words, fault):
    assert from_body(status, words).fault == fault


@pytest.mark.parametrize(
    ("name", "thinks"),
    [("claude-haiku-5-5", True), ("claude-opus-5-6", True), ("claude-opus-4-8", False)],
)
async def test_claude_is_asked_for_summaries_only_if_it_would_think_anyway(serve, name, thinks):
    pages = services.claude_page(name, "adaptive", "disabled")
    rules = services.anthropic(thinks=thinks)
    reply = await (await serve(f"anthropic/{name}", ["80%"], rules=rules, pages=pages)).ask()
    assert (reply.message.reasoning, reply.reasoned) == ("A summary." * thinks, thinks)


async def test_notes_between_tools_are_not_reasoning_and_go_back_signed(serve):
    pages = services.claude_page("scripted", "adaptive", "between_tools")
    script = [Turn("Then.", calls=READ.calls), "ok"]
    line = await serve("anthropic", script, rules=services.anthropic(thinks=True), pages=pages)
    reply = await line.ask(tools=True, reasoning="off")
    assert (reply.reasoning_off, reply.message.text) == (True, "Reading it now.\n\nThen.")
    await line.ask(TASK, *with_results(reply), tools=True, reasoning="off")
    note = {"type": "thinking", "thinking": "Reading it now.", "signature": "signed-1"}
    assert line.body["messages"][1]["content"][:2] == [note, {"type": "text", "text": "Then."}]


async def test_a_reply_that_failed_its_schema_is_void(serve):
    schema = {"type": "object", "properties": {"p": {"type": "number"}}, "required": ["p"]}
    void = Turn('{"p": 1}', calls=READ.calls, stop="schema_enforcement_failed")
    line = await serve("anthropic", [void, '{"p": 80}', '{"p": 70}', void, "Whole"])
    reply = await line.ask(schema=schema)
    assert (reply.message.text, reply.constrained, len(line.retries)) == ('{"p": 80}', False, 1)
    assert (await line.ask(schema=schema)).constrained
    assert (await line.ask(tools=True)).message.tool_calls == ()


@pytest.mark.parametrize("level", ["xhigh", "max"])
async def test_efforts_above_high_are_sent(serve, api, level):
    line = await serve(api, [Turn("ok", reasoning="Hm.")])
    assert (await line.ask(reasoning=level)).not_applied == {}
    assert f'effort": "{level}"' in json.dumps(line.body)


async def test_an_effort_that_a_model_lacks_falls_to_the_next_and_says_so(serve):
    pages = services.claude_page("scripted", "adaptive", efforts=())
    line = await serve("anthropic", ["ok"], rules=services.anthropic(), pages=pages)
    assert "high was used" in (await line.ask(reasoning="max")).not_applied["reasoning"]
    assert line.body["output_config"] == {"effort": "high"}


async def test_a_key_that_needs_a_workspace(serve, monkeypatch):
    rules = services.anthropic(workspace="wrkspc_01")
    error = await fault_of(await serve("anthropic", ["ok"], rules=rules))
    assert error.fault in HOPELESS_FAULTS
    assert "ANTHROPIC_WORKSPACE_ID" in error.hint
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_01")
    assert (await (await serve("anthropic", ["ok"], rules=rules)).ask()).message.text == "ok"
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "my workspace")
    with pytest.raises(InputError, match="wrkspc_"):
        await serve("anthropic", [])


@pytest.mark.parametrize(("model", "caches"), [("anthropic/claude-opus-5", True), ("a/b", False)])
async def test_on_openrouter_claude_reads_all_that_was_sent_before(serve, model, caches):
    line = await serve(f"openrouter/{model}", lambda _: READ, rules=services.openrouter())
    history = [TASK]
    for _ in range(3):
        step = await line.ask(*history, tools=True)
        assert sent_body(line.request, step) == line.body
        assert (step.usage.cache_read_tokens == step.usage.input_tokens) == (
            caches and len(history) > 1  # the side question has written it
        )
        history += with_results(step)
        side = await line.ask(*history, QUERY, tools=True, forbid_tools=True)
        assert side.usage.cache_read_tokens == step.usage.input_tokens * caches
    assert line.body["plugins"] == [{"id": "context-compression", "enabled": False}]


async def test_on_openrouter_a_flagged_prompt_is_a_refusal_and_another_403_is_the_key(serve):
    line = await serve(
        "openrouter/a/b", [Turn(status=403, error="No")], rules=services.openrouter()
    )
    reply = await line.ask(FORBIDDEN)
    assert (reply.stop, reply.message.text, reply.cost) == ("refusal", "", 0)
    assert "flagged" in reply.not_applied["request"]
    assert (await fault_of(line)).fault == "key"


@pytest.mark.parametrize("code", ["bio_policy", "invalid_prompt", "misalignment_policy_violation"])
async def test_openais_refusals_are_graded_as_anthropics_are(bench, code):
    error = {"code": code, "message": "Invalid prompt: we have limited access to this content."}
    failed = Turn(raw=sse({"type": "response.failed", "response": {"error": error}}))
    for turn in (failed, Turn(status=400, error=error)):
        await bench.run(QUESTION, [turn], model="openai/scripted", phases=())
        assert (bench.grade.outcome, bench.grade.reason) == ("fail", "refused")


def test_a_malformed_request_is_no_refusal():
    error = {"message": "messages: Required", "metadata": {"error_type": "invalid_prompt"}}
    assert not from_body(400, {"error": error}).blocked


async def test_deepseek_gets_its_reasoning_back_on_every_turn(serve):
    line = await serve("compat", lambda _: "No call.", rules=services.deepseek)
    reply = await line.ask(tools=True)
    reply = await line.ask(TASK, reply.message, QUERY, tools=True)
    assert (len(line.server.bodies), line.body["messages"][2]["reasoning_content"]) == (2, "Hm.")
    assert (await line.ask(tools=True, reasoning="off")).reasoning_off
    for sent in (5, 6):  # refused once
        forked = await line.ask(*BY_ANOTHER, reply.message, QUERY, tools=True)
        assert (len(line.server.bodies), forked.not_applied) == (sent, {})
    assert line.body["messages"][4]["reasoning_content"] == "Hm."


@pytest.mark.parametrize(("provider", "sent"), [("gemini", 2), ("compat", 3)])
async def test_a_fork_onto_gemini_and_its_own_signatures(serve, provider, sent):
    line = await serve(provider, [READ, "ok"], rules=services.gemini)
    step = await line.ask(*BY_ANOTHER, tools=True)
    reply = await line.ask(*BY_ANOTHER, *with_results(step), tools=True)
    calls = [call for turn in line.body["messages"] for call in turn.get("tool_calls", ())]
    signed = [call.get("extra_content", {}).get("google") for call in calls]
    names = ("skip_thought_signature_validator", "signed")
    assert signed == [*({"thought_signature": name} for name in names), None]
    assert (len(line.server.bodies), reply.not_applied) == (sent, {})
    assert '"thought":' not in json.dumps(line.body)


@pytest.mark.parametrize("level", ["default", "high"])
async def test_geminis_summary_is_kept_apart_from_its_answer(serve, level):
    line = await serve("gemini", ["80%"], rules=services.gemini)
    message = (await line.ask(reasoning=level)).message
    assert (message.reasoning, message.text, line.streamed("text")) == ("Perhaps 5%.", "80%", "80%")


@pytest.mark.parametrize(
    ("words", "quota"),
    [("limit: 0, model: x", "RequestsPerMinute"), ("limit: 20", "GenerateRequestsPerDayPerModel")],
)
async def test_a_quota_that_will_not_return_stops_the_run_at_once(serve, words, quota):
    line = await serve("gemini", lambda _: services.gemini_quota(words, quota))
    error = await fault_of(line)
    assert (error.fault in HOPELESS_FAULTS, len(line.server.bodies)) == (True, 1)
    assert "quota" in error.cause


async def test_geminis_delay_is_read_from_the_body(serve, monkeypatch):
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0.0001")
    line = await serve("gemini", [services.gemini_quota("limit: 10", "RequestsPerMinute"), "ok"])
    await line.ask()
    assert [retry.wait * 10_000 for retry in line.retries] == pytest.approx([7])


async def test_vllm_without_a_tool_parser_gets_the_text_protocol(serve):
    call = '<tool_call>{"name": "run_tests", "arguments": {}}</tool_call>'
    line = await serve("vllm", [call], rules=services.vllm(4096, tool_parser=False))
    assert [c.name for c in (await line.ask(tools=True)).message.tool_calls] == ["run_tests"]


async def test_a_loop_that_vllm_ends_is_cut_off(serve):
    line = await serve("vllm", [Turn("A A A", stop="repetition")])
    assert (await line.ask()).stop == "length"


@pytest.mark.parametrize("provider", ["openai", "compat"])
async def test_azure(serve, provider):
    where = {"rules": services.azure, "path": "/openai/v1"}
    line = await serve(f"{provider}/mine", lambda _: "80%", **where)
    reply = await line.ask(reasoning="off", max_tokens=500)
    assert (reply.message.text, reply.reasoning_off, reply.not_applied) == ("80%", True, {})
    assert (await line.ask(FORBIDDEN)).stop == "refusal"
    assert (await fault_of(await serve(f"{provider}/gpt-6-luna", [], **where))).fault == "model"


@pytest.mark.parametrize(
    ("participant", "path"),
    [
        ("compat/openai.gpt-oss-120b-1:0", "/openai/v1"),
        ("openai/openai.gpt-oss-120b", "/v1"),
        ("anthropic/anthropic.claude-haiku-4-5", "/anthropic/v1"),
    ],
)
async def test_bedrock(serve, participant, path):
    line = await serve(participant, lambda _: "80%", rules=services.bedrock, path=path)
    reply = await line.ask(*BY_ANOTHER, QUERY, tools=True)
    assert (reply.message.text, reply.not_applied) == ("80%", {})
    assert (await line.ask(FORBIDDEN)).stop == "refusal"
    unknown = await serve(participant.partition("/")[0], [], rules=services.bedrock, path=path)
    assert (await fault_of(unknown)).fault == "model"


async def test_a_switch_that_is_taken_and_ignored_is_reported(serve):
    line = await serve("compat/openai.gpt-oss-120b-1:0", ["80%"], rules=services.bedrock)
    reply = await line.ask(reasoning="off")
    assert (reply.reasoning_off, reply.message.reasoning) == (False, "Perhaps 5%.")
    assert "although" in reply.not_applied["reasoning"]


async def test_vertex(serve):
    path = "/v1/projects/p/locations/global/endpoints/openapi"
    model = "compat/google/gemini-3.8-flash"
    line = await serve(model, lambda _: "80%", rules=services.vertex, path=path)
    reply = await line.ask(*BY_ANOTHER, tools=True)
    assert (reply.message.reasoning, len(line.server.bodies)) == ("Perhaps 5%.", 1)
    reply = await line.ask(reasoning="off")
    assert (line.body["reasoning_effort"], reply.reasoning_off) == ("minimal", False)
