import asyncio
from contextlib import suppress

import pytest
from support.server import Turn, chunk, sse

from calibtui._core.messages import Message, Request, Usage
from calibtui._providers.base import ProviderError
from calibtui._providers.metering import FREE, Charge, metered
from calibtui._providers.worst_case import TokenBounds

ANSWERED = Charge(120, None)


class Ledger:
    def __init__(self):
        self.worst, self.paid = [], []

    async def reserve(self, quote):
        self.worst.append(quote.worst)
        return self.paid.append


async def test_each_try_is_metered_and_only_a_refusal_is_free(serve, api):
    tries = [Turn(status=429, error="Slow"), Turn("Ha", stop=None), Turn(status=504, error="Late")]
    line = await serve(api, [*tries, "Done", Turn("Uncounted", usage=None)])
    with metered(ledger := Ledger()):
        await line.ask(max_tokens=50)
        await line.ask(max_tokens=50)
        line.server.stop()
        with pytest.raises(ProviderError):
            await line.ask()
    uncounted = Charge(0, None, ledger.worst[4].tokens - 50 + len("Uncounted"))
    assert ledger.paid == [FREE, None, None, ANSWERED, uncounted, *[FREE] * 4]


async def test_a_cancelled_request_is_taken_at_its_worst(serve):
    line = await serve("compat", [Turn("Half", hang=True)])
    with metered(ledger := Ledger()):
        asking = asyncio.create_task(line.ask())
    await asyncio.to_thread(line.server.hanging.wait, 20)
    asking.cancel()
    with suppress(asyncio.CancelledError):
        await asking
    assert ledger.paid == [None]


async def test_a_long_reply_that_is_cut_is_charged_for_all_that_came(serve):
    line = await serve("compat", [Turn("x" * 50_000, stop=None), "Done"])
    with metered(ledger := Ledger()):
        await line.ask()
    assert 50_000 < ledger.paid[0].unreported_tokens < 52_000


async def test_a_reply_under_another_name_is_allowed_for_at_the_price_of_the_one_asked(serve):
    renamed = {**chunk("stop", content="Done"), "model": "other"}
    counted = {"choices": [], "usage": {"prompt_tokens": 0, "completion_tokens": 1000}}
    model = "gemini/gemini-3.5-flash"  # whose listed price does not change with the date
    line = await serve(model, [Turn(raw=sse(renamed, counted))])
    with metered(ledger := Ledger()):
        await line.ask()
    assert ledger.paid == [(1000, None, 0, pytest.approx(0.009))]


async def test_the_worst_price_is_that_of_writing_the_cache_or_the_one_listed(serve):
    listed = {
        "id": "a/new",
        "supported_parameters": ["tools"],
        "pricing": {"prompt": "0.00000125", "completion": "0.000005"},
    }
    for model in ("anthropic/claude-haiku-4-5", "openrouter/a/new"):
        line = await serve(model, ["Done"], models=[listed])
        with metered(ledger := Ledger()):
            await line.ask(max_tokens=100)
        (worst,) = ledger.worst
        assert worst.cost == pytest.approx((worst.tokens - 100) * 1.25e-6 + 100 * 5e-6)


def test_a_prompt_is_bounded_by_its_bytes_until_the_server_has_counted_it():
    sizes, first = TokenBounds(), Request("", (Message("user", "é" * 50_000),))
    assert 100_000 < sizes.worst(first, 7).input_tokens < 101_100
    sizes.learn(first, Usage(30_000, 40_000))
    longer = Request("", (*first.messages, Message("assistant", "x" * 500)))
    assert 30_500 < sizes.worst(longer, 7).input_tokens < 31_600
    assert sizes.worst(Request("Other", first.messages), 7).input_tokens > 100_000
    assert [sizes.worst(first, limit).output_tokens for limit in (7, None)] == [7, 128_000]
