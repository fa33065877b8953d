"""Notice when a server has dropped part of a conversation without saying so.

Ollama and LM Studio cut a conversation that is longer than their context, oldest messages first,
so the model loses its task. The only sign is the number of tokens that they report.
"""

import hashlib
import json
import re
from typing import NamedTuple

from calibtui._core.messages import Reply, Request, Usage
from calibtui._providers import discovery
from calibtui._providers.base import ProviderError
from calibtui._providers.dialect import build_body
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.json_values import Json
from calibtui._providers.transport import Transport

# Tokenizers split text at least this finely before they look anything up.
_PIECE = re.compile(r"[^\r\n\w]?[^\W\d]+|\d+| ?[^\s\w]+[\r\n]*|\s*[\r\n]+")
_LEAST_A_PIECE, _LIKELY_A_PIECE = 0.9, 1.2  # tokens
_LEAST_A_MESSAGE, _LIKELY_A_MESSAGE = 2, 5  # for the template's marks
_CHARACTERS_A_TOKEN = 4  # usually
_SLACK = 16  # tokens, for a template's own words, which vary with the settings
_SMALLEST_CONTEXT = 1000
_REMEMBERED = 20_000


class PromptSize(NamedTuple):
    """What the server should count, in tokens."""

    least: int
    likely: int


class TruncationCheck:
    """Compares the sizes that one server reports with what was sent to it."""

    def __init__(self, transport: Transport, endpoint: Endpoint, model: str) -> None:
        self._transport, self._endpoint, self._model = transport, endpoint, model
        self._counted: dict[bytes, int] = {}  # by a digest of the tools and messages
        self._first_count: int | None = None
        self._counts = False  # some servers give every request the same number

    async def check(self, request: Request, reply: Reply, fingerprint: str) -> None:
        """Raise ProviderError if the model did not see the whole of this request."""
        kind, usage = self._endpoint.preset.kind, reply.usage
        if kind not in ("ollama", "lmstudio", "compat") or not (usage and usage.input_tokens):
            return
        ollama = kind == "ollama" or fingerprint == "fp_ollama"
        self._first_count = self._first_count or usage.input_tokens
        self._counts |= usage.input_tokens != self._first_count
        self._counts |= (ollama or kind == "lmstudio") and usage.input_tokens >= _SMALLEST_CONTEXT
        body = build_body(request, reply.sent | {"dialect": "chat"})
        size = self._expect(body, may_drop_tools="tool_choice" in body and not ollama)
        if self._counts and size.likely + usage.output_tokens >= _SMALLEST_CONTEXT:
            where = (self._transport, self._endpoint, self._model)
            context = await discovery.ollama_context(*where) if ollama else None
            if evidence := _evidence(size, usage, context):
                raise self.error(evidence, ollama=ollama)
        self._counted[_digests(body)[-1]] = usage.input_tokens
        if len(self._counted) > _REMEMBERED:
            del self._counted[next(iter(self._counted))]

    def error(self, evidence: str, *, ollama: bool) -> ProviderError:
        """Build the error for a truncated conversation.

        Its fault is not "context", since the limit is a setting of the server and not of the model.
        """
        if ollama:
            hint = "Restart Ollama with a larger one: OLLAMA_CONTEXT_LENGTH=64000 ollama serve"
        else:
            hint = "Load the model with a larger context length (in Ollama, OLLAMA_CONTEXT_LENGTH)."
        cause = f"The server drops part of a conversation too long for its context ({evidence})"
        return ProviderError("request", cause, hint)

    def _expect(self, body: Json, *, may_drop_tools: bool) -> PromptSize:
        """Estimate a prompt's tokens from the counts of earlier prefixes, and what was added."""
        messages, tools = body["messages"], len(json.dumps(body.get("tools", "")))
        last_question = max((i for i, m in enumerate(messages) if m["role"] == "user"), default=0)
        least, likely, reasoning = 0.0, tools / _CHARACTERS_A_TOKEN, 0
        for index, (message, digest) in enumerate(zip(messages, _digests(body), strict=True)):
            text = str(message.get("content") or "")
            calls = "".join(c["function"]["arguments"] for c in message.get("tool_calls", ()))
            pieces = [len(_PIECE.findall(part)) for part in (text, calls) if part]
            # Where a turn has both text and calls, some templates keep only one of the two.
            least += _LEAST_A_PIECE * min(pieces, default=0) + _LEAST_A_MESSAGE
            likely += _LIKELY_A_PIECE * sum(pieces) + _LIKELY_A_MESSAGE
            reasoning += len(message.get("reasoning") or message.get("reasoning_content") or "")
            if counted := self._counted.get(digest):
                # Some templates drop reasoning at the next user message, and some list the tools
                # only while a user message comes last. No token is under two characters of these.
                optional = reasoning * (index < last_question)
                optional += tools * (may_drop_tools or message["role"] == "user")
                least = max(least, counted - optional / 2)
                likely = counted - reasoning * (index < last_question) / _CHARACTERS_A_TOKEN
        return PromptSize(round(least) - _SLACK, round(max(least, likely)))


def _evidence(size: PromptSize, usage: Usage, context: int | None) -> str:
    """Describe what shows that part of the conversation was dropped. Empty if nothing does."""
    read = usage.input_tokens
    if context and max(size.likely, read + usage.output_tokens) >= context:
        needed = max(size.likely, read) + usage.output_tokens
        return f"it needs about {needed:,} tokens, and the context is {context:,}"
    # Some gateways leave cached tokens out of the count.
    if read + usage.cache_read_tokens < size.least:
        return f"it has at least {size.least:,} tokens, and the server read {read:,}"
    return ""


def _digests(body: Json) -> list[bytes]:
    """Return a digest of each prefix of the conversation."""
    digest = hashlib.sha256(json.dumps(body.get("tools")).encode())
    found = []
    for message in body["messages"]:
        digest.update(json.dumps(message).encode())
        found.append(digest.digest())
    return found
