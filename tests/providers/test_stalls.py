"""A wait for a reply is reported, and a stalled request is abandoned."""

import asyncio
from types import SimpleNamespace

import pytest
from support.server import Turn

from calibtui._core.errors import InputError
from calibtui._providers import stalls
from calibtui._providers.base import PASSING_FAULTS, ProviderError
from calibtui._providers.failures import Failure


@pytest.mark.parametrize("text", ["", "Half a rep"])
async def test_pings_are_not_progress(serve, api, monkeypatch, text):
    monkeypatch.setenv("CALIBTUI_STALL_SECONDS", "0.15")
    line = await serve(api, lambda _: Turn(text, hang=True, pings=True))
    with pytest.raises(ProviderError, match=r"stalled.*CALIBTUI_STALL_SECONDS") as raised:
        await asyncio.wait_for(line.ask(), 60)
    assert raised.value.fault in PASSING_FAULTS
    assert line.retries == []
    assert any("Waiting for scripted" in getattr(seen, "text", "") for seen in line.seen)


async def test_a_limit_that_is_no_number_is_refused(serve, monkeypatch):
    monkeypatch.setenv("CALIBTUI_STALL_SECONDS", "0")
    with pytest.raises(InputError, match="number of seconds"):
        await serve("compat", [])


@pytest.fixture
def silence(monkeypatch):
    """Wait on a simulated clock. Gives the time of each notice and of the end."""
    clock, real_sleep = SimpleNamespace(now=0.0, tick=lambda: None), asyncio.sleep

    async def sleep(seconds):
        clock.now += seconds
        clock.tick()
        await real_sleep(0)

    monkeypatch.setattr(stalls, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(stalls, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))

    async def wait(*, local=None, prompt_tokens=500, thinking=False, others_until=0):
        dog = stalls.Watchdog(stalls.STALL_SECONDS, "m", local=local, prompt_tokens=prompt_tokens)
        dog.thinking, notices = thinking, []
        clock.tick = lambda: local and setattr(local, "at", min(clock.now, others_until))
        with pytest.raises(Failure):
            async with dog.watching(lambda notice: notices.append(clock.now)):
                await asyncio.Event().wait()
        return notices, clock.now

    return wait


async def test_the_wait_is_shown_ever_less_often(silence):
    assert await silence(prompt_tokens=100_000) == ([20, 60, 180, 540], 600)


async def test_a_model_may_think_in_silence_for_an_hour(silence):
    assert (await silence(thinking=True))[1] == 3600


async def test_a_local_server_may_read_five_tokens_a_second(silence):
    assert (await silence(local=stalls.Progress(), prompt_tokens=30_000))[1] == 6000


async def test_waiting_behind_other_requests_to_a_local_server_is_no_stall(silence):
    assert (await silence(local=stalls.Progress(), others_until=5000))[1] == 5600


@pytest.mark.parametrize("provider", ["anthropic", "openai", "ollama"])
async def test_hidden_thinking_or_a_held_call_gets_the_longer_limit(serve, provider, monkeypatch):
    monkeypatch.setenv("CALIBTUI_STALL_SECONDS", "5")
    line = await serve(provider, [Turn(reasoning="Hm.", hidden=True, hang=True, pings=True)])
    asking = asyncio.create_task(line.ask(tools=True))
    async with asyncio.timeout(20):
        while not any("limit 30 s" in seen.text for seen in line.seen):
            await asyncio.sleep(0.01)
    asking.cancel()
