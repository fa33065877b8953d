"""The most that a request can use, worked out before it is sent and with no tokenizer."""

import hashlib
from collections.abc import Iterator

import msgspec

from calibtui._core.messages import Request, Usage
from calibtui._providers.prices import price
from calibtui._providers.settings import DEFAULT_MAX_TOKENS

SERVERS_OWN_TOKENS = 1000  # room for its chat template, and its own words about tools
_REMEMBERED = 20_000


class Sizes:
    """Of one model's requests.

    No token is shorter than a byte. That bound is loose, so the part of a conversation that the
    server has already counted is taken at its count.
    """

    def __init__(self) -> None:
        self._counted: dict[bytes, int] = {}  # by a digest of the conversation
        self._servers_own = SERVERS_OWN_TOKENS
        self._longest_reply = DEFAULT_MAX_TOKENS

    def worst(self, request: Request, max_tokens: int | None) -> Usage:
        prompt = self._prompt(request) + self._servers_own
        return Usage(prompt, max_tokens or self._longest_reply)

    def learn(self, request: Request, usage: Usage) -> None:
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
    """Writing a prompt to the cache can cost more than only reading it."""
    cached = msgspec.structs.replace(usage, cache_write_tokens=usage.input_tokens)
    plain = price(participant, usage)
    return None if plain is None else max(plain, price(participant, cached) or 0.0)


def _prefixes(request: Request) -> Iterator[tuple[bytes, int]]:
    """The digest of each beginning of the conversation, and the bytes that its last part adds."""
    digest = hashlib.sha256()
    for part in ((request.system, request.tools), *request.messages):
        digest.update(encoded := _encoded(part))
        yield digest.digest(), len(encoded)


def _encoded(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate, which is replaced before it is sent
        return repr(value).encode()
