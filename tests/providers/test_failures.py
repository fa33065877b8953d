import asyncio
import base64
import traceback

import pytest
from support.server import Turn, chunk, sse

from calibtui._providers.base import ProviderError
from calibtui._providers.catalog import PRESETS
from calibtui._providers.endpoint import resolve, without_credentials

JSON = {"Content-Type": "application/json"}
PASSING_TROUBLE = {
    "server error": Turn(status=500, error="Oops"),
    "error in mid-stream": Turn("Hal", error="Oops"),
    "error object in a 200": Turn(raw=b'{"error": {"message": "Oops"}}', headers=JSON),
    "no finish": Turn("Hal", calls=[("read_file", '{"pa')], stop=None),
    "not JSON": Turn(raw=b"event: message_start\ndata: {oops\n\n"),
    "not an object": Turn(raw=b"event: message_start\ndata: 3\n\n"),
    "cut": Turn("Hal", stop=None, headers={"Content-Length": "99999"}),
}


async def fails(line, **settings):
    with pytest.raises(ProviderError) as raised:
        await line.ask(**settings)
    assert raised.value.hint
    assert str(raised.value).isprintable()
    return raised.value


@pytest.mark.parametrize("bad", PASSING_TROUBLE.values(), ids=PASSING_TROUBLE)
async def test_retried_visibly_then_an_error(serve, api, bad):
    line = await serve(api, [bad, "Whole", *[bad] * 4, "Never asked for"])
    reply = await line.ask(tools=True)
    assert (reply.message.text, reply.message.tool_calls, len(line.retries)) == ("Whole", (), 1)
    error = await fails(line, tools=True)
    assert error.fault == ("busy" if bad.status == 500 else "stream")
    assert ("Oops" in str(error)) == ("Oops" in repr(bad))
    assert [(r.attempt, r.attempts) for r in line.retries] == [(1, 4), (2, 4), (3, 4)]


@pytest.mark.parametrize(
    ("provider", "event"),
    [
        ("openai", {"type": "response.failed", "response": {"error": {"message": "Oops"}}}),
        ("openai", {"type": "error", "message": "Oops"}),
        ("openai", {"type": "response.incomplete", "response": {}}),
        ("compat", chunk("error")),
    ],
)
async def test_failures_that_arrive_as_ordinary_events(serve, provider, event):
    line = await serve(provider, lambda _: Turn(raw=sse(event)))
    assert (await fails(line)).fault == "stream"


@pytest.mark.parametrize(
    ("status", "error", "fault", "words"),
    [
        (401, "Nope", "key", "_API_KEY"),
        (400, "API key not valid. Please pass a valid API key.", "key", "_API_KEY"),
        (429, {"message": "No more", "code": "insufficient_quota"}, "key", "Add credit"),
        (400, "Your credit balance is too low", "key", "Add credit"),
        (404, "model: scriptd", "model", "Did you mean scripted?"),
        (404, "The model `scriptd` does not exist", "model", "Did you mean scripted?"),
        (404, "model 'scriptd' not found", "model", "Did you mean scripted?"),
        (400, "prompt is too long: 9 tokens > 8 maximum", "context", "step limit"),
        (400, {"message": "Too big", "type": "exceed_context_size_error"}, "context", "step limit"),
        (200, {"message": "Too big", "code": "context_length_exceeded"}, "context", "step limit"),
        (404, "Not Found", "request", "--base-url"),
        (400, "Odd\n\x1b]0;X\x07 words", "request", "Odd"),
    ],
)
async def test_lasting_faults_are_told_at_once(serve, api, status, error, fault, words):
    line = await serve(f"{api}/scriptd", [Turn(status=status, error=error)])
    raised = await fails(line, reasoning="off")
    assert (raised.fault, len(line.server.bodies)) == (fault, 1)
    assert words in str(raised)


async def test_filling_the_context_while_replying_is_not_a_truncation(serve):
    line = await serve("anthropic", [Turn("So", stop="model_context_window_exceeded")])
    assert (await fails(line)).fault == "context"


async def test_an_echoed_key_is_scrubbed(serve, api, monkeypatch):
    monkeypatch.setenv("COMPAT_API_KEY", "secret-of-compat")
    echo = f"Bad key secret-of-{api}, that is secr********{api}"
    script = [Turn(status=400, error=f"temperature: {echo}"), "ok"]
    line = await serve(api, [*script, Turn(status=500, error=echo), Turn(status=401, error=echo)])
    reply = await line.ask(temperature=0)
    error = await fails(line)
    assert f"secret-of-{api}" in line.server.headers[0].get("authorization", "") + str(
        line.server.headers[0].get("x-api-key")
    )
    shown = repr((reply, line.retries, error, error.__context__))
    assert "secr" not in shown + "".join(traceback.format_exception(error, limit=0))


async def test_a_redirect_does_not_take_the_key_elsewhere(serve, api):
    elsewhere = (await serve(api, ["ok"])).server
    moved = Turn(status=307, headers={"Location": f"{elsewhere.url}/messages"})
    assert (await fails(await serve(api, [moved]))).fault == "request"
    assert elsewhere.bodies == []


async def test_retry_after_is_honoured_up_to_a_minute(serve, api, monkeypatch):
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0.0001")
    waits = ("7", "3600", "Wed, 21 Oct 2015 07:28:00 GMT")
    line = await serve(api, [*(Turn(status=429, headers={"Retry-After": w}) for w in waits), "ok"])
    await line.ask()
    assert [retry.wait * 10_000 for retry in line.retries] == pytest.approx([7, 60, 0])


async def test_a_dead_server_is_given_up_on_soon_and_can_come_back(serve, api, monkeypatch):
    monkeypatch.setenv("CALIBTUI_RETRY_WAIT", "0.001")
    line = await serve(api, ["Back"])
    line.server.stop()
    error = await fails(line, tools=True)
    assert error.fault == "unreachable"
    assert f"{line.provider.endpoint} (connection refused)" in str(error)
    assert sum(retry.wait for retry in line.retries) * 1000 == pytest.approx(4.9)
    line.server.start()
    assert (await line.ask()).message.text == "Back"


async def test_cancelling_closes_the_stream(serve, api):
    line = await serve(api, [Turn("Half a reply", hang=True), "Next"])
    task = asyncio.create_task(line.ask())
    async with asyncio.timeout(30):
        while line.streamed("text") != "Half a reply":
            await asyncio.sleep(0.005)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await asyncio.to_thread(line.server.client_left.wait, 30)
    assert (await line.ask()).message.text == "Next"


@pytest.mark.parametrize(
    "flood", [Turn(raw=b"x" * 100_001), Turn(status=500, error="x" * 100_001)], ids=["200", "500"]
)
async def test_a_flood_is_cut_off_and_not_asked_for_again(serve, api, monkeypatch, flood):
    monkeypatch.setattr("calibtui._providers.transport.MAX_EVENT_BYTES", 100_000)
    line = await serve(api, [flood, "x" * 1000])
    assert "MB at once" in str(await fails(line))
    assert (await line.ask()).message.text == "x" * 1000


async def test_a_model_that_never_stops_is_cut_off_as_at_a_token_limit(serve, api, monkeypatch):
    monkeypatch.setattr("calibtui._providers.draft.MAX_REPLY_CHARACTERS", 1000)
    loops = [
        Turn("x" * 1001, hang=True),
        Turn("x" * 600, reasoning="x" * 600, hang=True),
        Turn(calls=[("read_file", "x" * 1001)], hang=True),
    ]
    line = await serve(api, [*loops, "x" * 1000])
    replies = [await line.ask(tools=True) for _ in range(4)]
    assert [reply.stop for reply in replies] == ["length", "length", "length", "end"]
    assert not any(reply.message.tool_calls for reply in replies)


def test_a_login_and_a_query_are_scrubbed_as_they_were_sent():
    endpoint = resolve(PRESETS["compat"], "http://me:pass%2Fword@127.0.0.1/v1?key=to%2Fken%3D")
    login = base64.b64encode(b"me:pass/word").decode()
    assert endpoint.scrub(f"Basic {login} ?key=to%2Fken%3D.") == "Basic [key] ?key=[key]."


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("http://me:se@cret@127.0.0.1:1/v1?key=a@b", "http://127.0.0.1:1/v1"),
        ("localhost:1/v1#secret", "localhost:1/v1"),
        ("http://127.0.0.1:1/", "http://127.0.0.1:1/"),
        ("sk-secret", ""),
    ],
)
def test_a_base_url_is_shown_without_what_may_be_a_key(written, shown):
    assert without_credentials(written) == shown
