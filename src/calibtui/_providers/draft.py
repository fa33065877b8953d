"""A reply while it streams. Each dialect's decoder fills one in."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from calibtui._core.messages import (
    Fragment,
    Message,
    Native,
    OnStream,
    Request,
    Stop,
    Token,
    ToolCall,
    Usage,
)
from calibtui._core.parsing.reasoning import ThinkSplitter
from calibtui._providers.failures import Failure
from calibtui._providers.json_values import Json, as_object, clean

MAX_REPLY_CHARACTERS = 2_000_000  # text, reasoning and calls together
_KEPT_OF_A_LOOP = 50_000  # characters of a reply that passed that limit
LIMITS = ("max_tokens", "max_output_tokens", "max_completion_tokens")  # on a reply, by API


@dataclass
class PartialCall:
    number: int
    id: str
    name: str
    arguments: str = ""
    extra: Json = field(default_factory=dict)


class Draft(ABC):
    def __init__(self, request: Request, settings: Json, on_stream: OnStream) -> None:
        self.request = request
        self.settings = settings  # as they were sent
        self.calls: list[PartialCall] = []
        self.stop: Stop | None = None
        self.usage: Usage | None = None
        self.billed: float | None = None  # the cost as the server gave it
        self.model = ""
        self.reasoning = ""
        self.hid_reasoning = False  # it reasoned, but sent only an encrypted form
        self.thinking = False  # it has begun something that servers may send only when it is done
        self.characters = 0
        self.fingerprint = ""  # of the server's software
        self.logprobs: list[Json] = []  # an entry for each token, as the server wrote it
        self.used: Json = {}  # the sampling settings that the server says it used
        self._content = ThinkSplitter()
        self._on_stream = on_stream

    @abstractmethod
    def read(self, event: Json) -> None:
        """Take in one event of the stream, or raise Failure."""

    @abstractmethod
    def opaque(self) -> Json:
        """Return the fields that must go back to this model beside the text and calls, if any."""

    def add_text(self, piece: str | None) -> None:
        self._show(self._content.feed(self._within_limit(piece or "")))

    def add_reasoning(self, piece: str | None) -> None:
        if piece := self._within_limit(piece or ""):
            self.reasoning += piece
            self._show([Fragment("reasoning", piece)])

    def start_call(self, call_id: str | None, name: str | None) -> PartialCall:
        call = PartialCall(len(self.calls), call_id or "", name or "")
        self.calls.append(call)
        self.add_arguments(call, "")
        return call

    def add_arguments(self, call: PartialCall, piece: str) -> None:
        piece = self._within_limit(piece)
        call.arguments += piece
        if not self.request.forbid_tools:
            self._show([Fragment("tool", piece, call.number, clean(call.name))])

    def finish(self, source: str) -> tuple[Message, Stop]:
        """Return the finished message and why it stopped.

        Raises Failure if the stream broke off.
        """
        if self.endless:
            self.stop = "length"
        if self.stop is None:
            raise Failure(200, "the stream ended with no finish reason")
        self._show(self._content.flush())
        # Some servers report "tool_calls" even when the limit fell inside the last call.
        if self.calls and self.at_limit and as_object(self.calls[-1].arguments) is None:
            self.stop = "length"
        # The calls of a reply that was cut short are part of a plan, so none of them is run.
        whole = self.stop == "end" and not (self.calls and self.request.forbid_tools)
        calls = [ToolCall(c.id, c.name, c.arguments.strip() or "{}") for c in self.calls]
        native = clean(self.opaque()) if whole else {}
        reasoning = "\n\n".join(filter(str.strip, (self.reasoning, self._content.reasoning)))
        kept = _KEPT_OF_A_LOOP if self.endless else None
        message = Message(
            "assistant",
            text=clean(self._content.text[:kept]),
            reasoning=clean(reasoning[:kept]),
            tool_calls=tuple(with_unique_ids(calls, self.request)) if whole else (),
            native=Native(source, native) if native else None,
        )
        return message, self.stop

    @property
    def endless(self) -> bool:
        """Whether the model is looping on a server that sets no limit, so must be stopped here."""
        return self.characters > MAX_REPLY_CHARACTERS

    @property
    def at_limit(self) -> bool:
        limit = next(filter(None, map(self.settings.get, LIMITS)), None)
        return bool(limit and self.usage and self.usage.output_tokens >= limit)

    def _within_limit(self, piece: str) -> str:
        room = max(0, MAX_REPLY_CHARACTERS - self.characters)
        self.characters += len(piece)
        return piece[:room]

    def _show(self, fragments: Iterable[Fragment]) -> None:
        for f in fragments:
            self._on_stream(Fragment(f.kind, clean(f.text), f.call, f.name))


def with_unique_ids(calls: Iterable[ToolCall], request: Request) -> Iterator[ToolCall]:
    """Give each call an id that is new to the conversation.

    Some servers give calls no id, or the same id every turn.
    """
    taken = {call.id for message in request.messages for call in message.tool_calls}
    for call in calls:
        call_id = clean(call.id)
        if not call_id or call_id in taken:
            # Nine letters and digits, because Mistral's templates accept nothing else.
            fresh = (f"call{n:05}" for n in count(len(taken) + 1))
            call_id = next(candidate for candidate in fresh if candidate not in taken)
        taken.add(call_id)
        yield ToolCall(call_id, clean(call.name), clean(call.arguments))


KEPT = 8  # room for a short answer and its markup; with alternatives, each takes half a kilobyte


def first_tokens(entries: Sequence[Json], text: str, *, reasoned: bool) -> tuple[Token, ...]:
    """Return the tokens that begin `text`, skipping the reasoning's, which some servers list."""
    if not text.strip() or not all(isinstance(e, dict) and "token" in e for e in entries):
        return ()
    before = 0
    if reasoned:
        before = "".join(str(entry["token"]) for entry in entries).rfind(text.strip())
        if before < 0:
            return ()
    tokens: list[Token] = []
    for entry in entries:
        before -= len(str(entry["token"]))
        if before >= 0:
            continue
        if len(tokens) == KEPT or not _has_finite_logprob(entry):
            break
        others = filter(_has_finite_logprob, entry.get("top_logprobs") or ())
        tokens.append(Token(*_pair(entry), tuple(map(_pair, others))))
    return tuple(tokens)


def _has_finite_logprob(entry: Any) -> bool:
    """Whether an entry can be stored. An impossible token's is null or minus infinity."""
    if not isinstance(entry, dict) or not isinstance(entry.get("token"), str):
        return False
    return isinstance(entry.get("logprob"), int | float) and math.isfinite(entry["logprob"])


def _pair(entry: Json) -> tuple[str, float]:
    return clean(entry["token"]), float(entry["logprob"])
