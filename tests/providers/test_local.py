"""The local provider against a scripted worker, and against a real model if one is installed."""

import asyncio
import json
import os
import sys
from importlib.util import find_spec

import pytest

from calibtui._core.errors import InputError
from calibtui._core.messages import Message, Request
from calibtui._estimators.token_probability import yes_probability
from calibtui._participants import reasking
from calibtui._providers import catalog
from calibtui._providers.base import ProviderError
from calibtui._providers.connect import connect
from calibtui._providers.dialect import sent_body
from calibtui._providers.local import provider as local
from calibtui._providers.local.provider import texts_fitting
from calibtui._tasks.tools import TOOLS

SMOL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
HUB_CACHE = os.path.expanduser(os.environ.get("HF_HOME", "~/.cache/huggingface"))  # noqa: PTH111
WORKER = """
import json, os, sys
def send(**event): print(json.dumps(event), flush=True)
if sys.argv[1] == "absent":
    sys.exit(send(error="Cannot download absent", hint="Check the name."))
send(progress=["Downloading", 1, 2])
send(ready={"model": "fake@1", "reasons": True, "system": True, "context": 8192})
for order in map(json.loads, sys.stdin):
    if "cancel" in order:
        send(id=order["cancel"], text="too late")
        send(id=order["cancel"], stop="length", usage=[1, 1, 0], logprobs=[])
        continue
    asked = order["body"]["messages"][-1]["content"]
    if asked == "die":
        os.kill(os.getpid(), 9)
    key = os.environ.get("OPENAI_API_KEY", "no key")
    send(id=order["id"], text=key if asked == "key" else asked)
    if asked != "hang":
        send(id=order["id"], stop="end", usage=[5, 2, 0], logprobs=[])
"""


@pytest.fixture
def scripted(monkeypatch):
    monkeypatch.setattr(local, "WORKER", [sys.executable, "-c", WORKER])
    monkeypatch.setattr(catalog, "find_spec", lambda name: True)


def asking(text, **settings):
    return Request("Be brief.", (Message("user", text),), **settings)


def ignore(signal):
    pass


async def test_without_the_extra_the_mend_is_named(monkeypatch):
    monkeypatch.setattr(catalog, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'torch"):
        await connect(SMOL)


async def test_progress_reasoning_tools_and_the_exact_request(scripted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "planted")
    reports = []

    async def wait_on(title, work):
        await work(lambda *progress: reports.append(progress))

    provider = await connect("local/fake", wait_on=wait_on)
    assert reports[-1] == ("Downloading", 1, 2)
    said = '<think>Hm.</think><tool_call>{"name": "submit", "arguments": {}}</tool_call>'
    request = asking(said, tools=TOOLS, temperature=0.5)
    reply = await provider.complete(request, ignore)
    assert (reply.message.reasoning, reply.message.tool_calls[0].name) == ("Hm.", "submit")
    assert (reply.model, reply.cost, reply.reasoning_off) == ("fake@1", 0, False)
    assert sent_body(request, reply)["temperature"] == 0.5
    assert (await provider.complete(asking("key"), ignore)).message.text == "no key"
    await provider.close()


async def test_a_cancelled_reply_and_a_dead_worker_spoil_nothing_after_them(scripted):
    provider, sharing, streaming = await connect("local/fake"), await connect("local/fake"), []
    await sharing.close()
    hanging = asyncio.create_task(provider.complete(asking("hang"), streaming.append))
    while not streaming:
        await asyncio.sleep(0.01)
    hanging.cancel()
    assert (await provider.complete(asking("next"), ignore)).message.text == "next"
    with pytest.raises(ProviderError, match="signal 9"):
        await provider.complete(asking("die"), ignore)
    assert (await provider.complete(asking("again"), ignore)).message.text == "again"
    await provider.close()
    with pytest.raises(InputError, match="Cannot download absent"):
        await connect("local/absent")
    assert not local._loaded


def test_a_schema_becomes_every_reply_that_fits_it():
    texts = texts_fitting(reasking.schema(["confidence", "decision"]))
    assert len(set(texts)) == 202 and '{"confidence": 100, "decision": "decline"}' in texts
    assert texts_fitting({"properties": {"why": {"type": "string"}}}) == []


@pytest.mark.skipif(not find_spec("transformers"), reason="needs the extra called local")
async def test_a_real_model_streams_is_held_to_a_schema_and_gives_token_probabilities(monkeypatch):
    monkeypatch.setenv("HF_HOME", HUB_CACHE)
    provider, pieces = await connect(SMOL), []
    try:
        capital = asking("What is the capital of France?", temperature=0, max_tokens=24)
        fresh = await provider.complete(capital, pieces.append)
        assert "Paris" in fresh.message.text == "".join(piece.text for piece in pieces)
        cached = await provider.complete(capital, ignore)
        assert cached.message == fresh.message and cached.usage.cache_read_tokens > 10

        forced = await provider.complete(
            asking("How sure are you?", schema=reasking.schema(["confidence"])), ignore
        )
        assert forced.constrained and 0 <= json.loads(forced.message.text)["confidence"] <= 100
        sky = asking("Is the sky blue? Answer Yes or No.", logprobs=True, max_tokens=2, seed=1)
        assert yes_probability(await provider.complete(sky, ignore)) > 0.5

        streaming = asyncio.Event()
        story = asking("Write a very long story.", max_tokens=5000)
        endless = asyncio.create_task(provider.complete(story, lambda piece: streaming.set()))
        await streaming.wait()
        endless.cancel()
        assert (await provider.complete(capital, ignore)).message == fresh.message
        with pytest.raises(ProviderError, match="the model takes 8,192"):
            await provider.complete(asking("word " * 9000), ignore)
    finally:
        await provider.close()
