"""Names, addresses, keys, model lists and prices."""

import subprocess
import sys

import pytest
from support.server import Turn, chunk, sse

from calibtui._core.errors import InputError
from calibtui._core.messages import Usage
from calibtui._providers.base import ModelInfo, ProviderError
from calibtui._providers.catalog import PRESETS, key_variables
from calibtui._providers.connect import connect, list_models
from calibtui._providers.endpoint import address_of, resolve
from calibtui._providers.prices import price


def test_importing_loads_no_client_and_no_price_table():
    code = (
        "import sys, calibtui._providers.connect, calibtui._providers.dialect;"
        "print({'anthropic', 'openai', 'httpx', 'httpx2', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_httpx_is_loaded_whole_before_an_sdk_can_look_into_it():
    code = (
        "import asyncio, os, sys; from calibtui._providers.connect import connect;"
        "os.environ['OPENAI_API_KEY'] = 'made-up';"
        "asyncio.run(connect('openai/m', base_url='http://127.0.0.1/v1', trusted=True));"
        "print(hasattr(sys.modules.get('httpx'), 'Response'))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"


def test_readiness(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    assert PRESETS["anthropic"].readiness() == (False, "set ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token")
    assert PRESETS["anthropic"].readiness() == (True, "key found")
    assert [PRESETS["compat"].readiness(url)[0] for url in (None, "http://h")] == [False, True]


@pytest.mark.parametrize(
    ("participant", "url", "words"),
    [
        ("antropic/x", None, "Did you mean anthropic?"),
        ("claude-haiku-5-5", None, "PROVIDER/ID"),
        ("openai/", None, "openai/gpt"),
        ("openai/x", "http://127.0.0.1", "Set OPENAI_API_KEY"),
        ("compat/x", None, "COMPAT_BASE_URL"),
        *[
            ("compat/x", url, "not an http")
            for url in ("ftp://h", "http://", "http://h:port", "http://[", "http://a b", "sk-1")
        ],
    ],
)
async def test_bad_input(participant, url, words):
    with pytest.raises(InputError) as raised:
        await connect(participant, base_url=url)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("name", "value"), [("COMPAT_API_KEY", "abc…xyz"), ("CALIBTUI_RETRY_WAIT", "soon")]
)
async def test_a_bad_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=name):
        await connect("compat/x", base_url="http://127.0.0.1")


@pytest.mark.parametrize(
    ("provider", "written", "url"),
    [
        ("compat", "http://h:1/", "http://h:1/v1"),
        ("compat", " localhost:1/v1/ ", "http://localhost:1/v1"),
        ("compat", "http://h/v1/chat/completions", "http://h/v1"),
        ("compat", "https://me:pw@h/api/v4?key=k", "https://h/api/v4"),
        ("anthropic", "http://h/v1/", "http://h"),
        ("anthropic", "http://h/anthropic", "http://h/anthropic"),
    ],
)
def test_base_urls_are_forgiven(provider, written, url):
    assert address_of(PRESETS[provider], written).url == url


@pytest.mark.parametrize("name", [name for name in PRESETS if PRESETS[name].key_variables])
async def test_a_provider_gets_its_own_key_and_no_other(serve, monkeypatch, name):
    for variable in key_variables():
        monkeypatch.setenv(variable, f"<{variable}>\n")
    line = await serve(name, ["ok"])
    assert (line.server.gets, line.server.bodies) == ([], [])
    await line.ask()
    sent = [variable for variable in key_variables() if variable in str(line.server.headers)]
    assert sent == [f"{name.upper()}_API_KEY"]


async def test_the_url_variable_and_credentials_in_it(serve, api, monkeypatch):
    line = await serve(api, ["ok", "ok"])
    await line.ask()
    assert ("authorization" in line.server.headers[0]) == (api != "compat")
    monkeypatch.setenv(
        f"{api.upper()}_BASE_URL", line.server.url.replace("//", "//me:pw@") + "?k=v"
    )
    provider = await connect(f"{api}/scripted")
    await provider.complete(line.request, line.seen.append)
    await provider.close()
    assert provider.endpoint == line.provider.endpoint
    assert line.server.paths[1].endswith("?k=v")
    assert line.server.headers[1]["authorization"] == "Basic bWU6cHc="


async def test_listing_models(serve, api):
    old = {"id": "old", "display_name": "Old one", "lifecycle": "deprecated"}
    server = (await serve(api, [], models=["new", old, {"id": "x", "lifecycle": "retired"}])).server
    expected = [ModelInfo("new"), ModelInfo("old", "Old one, deprecated")]
    assert await list_models(api, base_url=server.url) == expected
    with pytest.raises(ProviderError, match="does not serve this API"):
        await list_models(api, base_url=server.url + "/wrong", trusted=True)
    server.stop()
    with pytest.raises(ProviderError, match="Cannot reach"):
        await list_models(api, base_url=server.url)


def test_a_price_worked_by_hand():
    # Dollars a million: 1 in, 5 out, 0.10 read from the cache, 1.25 written to it.
    expected = (1000 * 1 + 500 * 5 + 7000 * 0.1 + 2000 * 1.25) / 1e6
    for model in ("claude-haiku-4-5", "claude-haiku-4-5-20251001"):
        assert price(f"anthropic/{model}", Usage(10_000, 500, 7000, 2000)) == pytest.approx(
            expected
        )


@pytest.mark.parametrize(
    "participant",
    [
        "anthropic/claude-haiku-4-5-turbo",
        "anthropic/claude-opus-4-10",
        "gemini/gemini-2.5-pro-ultra",
        "openai/unheard-of",
        "compat/gpt-4o",
        "vllm/gpt-4o",
        "sim/good",
    ],
)
def test_an_unknown_price_stays_unknown(participant):
    assert price(participant, Usage(100, 10)) is None


def test_counts_that_contradict_each_other_have_no_price():
    assert price("anthropic/claude-haiku-4-5", Usage(10, 1, cache_read_tokens=500)) is None


@pytest.mark.parametrize(
    ("participant", "extra", "cost"),
    [
        ("openrouter/a/b", {"cost": 0.25}, 0.25),
        (
            "openrouter/a/b",
            {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}},
            5.25,
        ),
        ("compat/gpt-4o", {"cost": 0.25}, None),
        ("ollama/qwen3", {}, 0.0),
        ("ollama/qwen3:480b-cloud", {}, None),
        ("gemini/gemini-2.5-pro", {}, None),  # some other model answered
    ],
)
async def test_the_cost_of_a_reply(serve, participant, extra, cost):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, **extra}
    line = await serve(
        participant, [Turn(raw=sse({**chunk("stop"), "model": "m", "usage": usage}))]
    )
    assert (await line.ask()).cost == cost


def test_only_this_machine_counts_as_loopback():
    urls = ("http://localhost", "http://[::1]:1", "http://10.0.0.2", "http://127.0.0.1.example")
    assert [resolve(PRESETS["vllm"], url).loopback for url in urls] == [True, True, False, False]
