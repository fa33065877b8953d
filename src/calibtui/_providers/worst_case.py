"""Bounds a request's usage without a tokenizer, and charges the meter once it has ended."""

import hashlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import msgspec

from calibtui._core.messages import Fragment, Notice, OnStream, Reply, Request, Retry, Usage
from calibtui._providers.metering import FREE, Charge, Quote, reserve
from calibtui._providers.prices import price

SERVERS_OWN_TOKENS = 1000  # room for its chat template, and its own words about tools
USUAL_REPLY = 8000  # tokens, until a longer reply is seen
_UNSTATED_LIMIT = 128_000  # on a reply, where neither we nor the server name one
_REMEMBERED = 20_000


@dataclass
class Bill:
    """What the provider learns about a request while it is under way."""

    on_stream: OnStream
    streamed: int = 0  # bytes
    reply: Reply | None = None
    refused: bool = False  # so that nothing is owed

    def stream(self, signal: Fragment | Retry | Notice) -> None:
        """Pass a piece of the reply on, and count it in case the server never does."""
        if isinstance(signal, Fragment):
            self.streamed += len(signal.text.encode(errors="replace"))
        self.on_stream(signal)


class TokenBounds:
    """Gives upper bounds on the tokens of one model's requests, and meters them.

    No token is shorter than a byte. That bound is loose, so the part of a conversation that the
    server has already counted is taken at its count.
    """

    def __init__(self) -> None:
        self._counted: dict[bytes, int] = {}  # by a digest of the conversation
        self._servers_own = SERVERS_OWN_TOKENS
        self._longest_reply = USUAL_REPLY

    @asynccontextmanager
    async def billed(
        self,
        request: Request,
        max_tokens: int | None,
        cost_of: Callable[[Usage], float | None],
        on_stream: OnStream,
    ) -> AsyncIterator[Bill]:
        """Pass one request through the meter. `max_tokens` is the limit in force, if known."""

        def charge(written: int) -> Charge:
            usage = Usage(most.input_tokens, min(written, most.output_tokens))
            return Charge(usage.input_tokens + usage.output_tokens, cost_of(usage))

        def unreported(written: int) -> Charge:
            tokens, cost, *_ = charge(written)
            return Charge(0, None if cost is None else 0.0, tokens, cost or 0.0)

        most, usual = self.worst(request, max_tokens), self._longest_reply
        limited = request.max_tokens is not None
        settle = await reserve(Quote(charge(most.output_tokens), charge(usual), limited))
        bill = Bill(on_stream)
        try:
            yield bill
        finally:
            if bill.reply and (usage := bill.reply.usage):
                self.learn(request, usage)
                cost, allowed = bill.reply.cost, 0.0
                if cost is None:  # it may have come under another name than the priced one
                    allowed = cost_of(usage) or 0.0
                settle(Charge(usage.input_tokens + usage.output_tokens, cost, 0, allowed))
            elif bill.refused:
                settle(FREE)
            elif bill.reply or (bill.streamed > usual and not limited):
                settle(unreported(bill.streamed))
            else:
                settle(None)

    def worst(self, request: Request, max_tokens: int | None) -> Usage:
        prompt = self._prompt(request) + self._servers_own
        written = max_tokens or request.max_tokens or max(_UNSTATED_LIMIT, self._longest_reply)
        return Usage(prompt, written)

    def learn(self, request: Request, usage: Usage) -> None:
        """Adjust later bounds to the usage that the server reported for this request."""
        self._servers_own = max(self._servers_own, usage.input_tokens - self._prompt(request))
        self._longest_reply = max(self._longest_reply, usage.output_tokens)
        # For a side question, servers may leave the tools and earlier reasoning out of the prompt.
        if usage.input_tokens and not request.forbid_tools:
            *_, (whole, _) = _prefixes(request)
            self._counted[whole] = usage.input_tokens
            if len(self._counted) > _REMEMBERED:
                del self._counted[next(iter(self._counted))]

    def _prompt(self, request: Request) -> int:
        tokens = 0
        for digest, added in _prefixes(request):
            tokens = self._counted.get(digest, tokens + added)
        return tokens + (len(_encoded(request.schema)) if request.schema else 0)


def dearest_price(participant: str, usage: Usage) -> float | None:
    """Return the higher of the prices with and without writing the prompt to the cache."""
    cached = msgspec.structs.replace(usage, cache_write_tokens=usage.input_tokens)
    plain = price(participant, usage)
    return None if plain is None else max(plain, price(participant, cached) or 0.0)


def _prefixes(request: Request) -> Iterator[tuple[bytes, int]]:
    """Yield the digest of each prefix of the conversation, and the bytes of its last part."""
    digest = hashlib.sha256()
    for part in ((request.system, request.tools), *request.messages):
        digest.update(encoded := _encoded(part))
        yield digest.digest(), len(encoded)


def _encoded(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate, which is replaced before it is sent
        return repr(value).encode()
