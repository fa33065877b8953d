"""A conversation with a model, in no provider's dialect."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

Reasoning = Literal["default", "off", "low", "medium", "high", "xhigh", "max"]
Stop = Literal["end", "length", "refusal", "gave up", "out of time"]  # the last two: a person


class Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Stored as JSON without its defaults, so a default can never change once released.

    A field that is not known is refused, since the next copy of the record would lack it.
    """


class ToolSpec(Record, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema


class ToolCall(Record, frozen=True):
    id: str  # unique within the conversation
    name: str
    arguments: str  # as the model wrote them, so perhaps not valid JSON


class Native(Record, frozen=True):
    """Opaque fields, such as signed thinking, that go back unchanged to the model they are from."""

    source: str  # the participant
    data: Any


class Message(Record, frozen=True):
    role: Literal["user", "assistant", "tool"]
    text: str = ""  # never holds reasoning
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()  # only calls that arrived whole
    native: Native | None = None
    call_id: str = ""  # the call that a tool message answers
    is_error: bool = False


class AgentRequest(Struct, frozen=True):
    """A request as an outside agent wrote it."""

    api: str  # "chat", "messages" or "responses"
    body: dict[str, Any]
    headers: dict[str, str] = {}  # without credentials
    query: str = ""


class Request(Record, frozen=True):
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    forbid_tools: bool = False  # the tools stay declared, but none may be called
    temperature: float | None = None
    reasoning: Reasoning = "default"
    max_tokens: int | None = None
    schema: dict[str, Any] | None = None  # constrain the reply to this, where the server can
    top_p: float | None = None
    seed: int | None = None
    logprobs: bool = False  # ask for `Reply.logprobs`
    base: AgentRequest | None = None  # `messages` are then added to a copy of this


class Usage(Record, frozen=True):
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0  # reasoning included
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


class Token(Record, frozen=True):
    text: str
    logprob: float  # natural logarithm
    top: tuple[tuple[str, float], ...] = ()  # the likeliest tokens in its place, with theirs


class Reply(Record, frozen=True):
    message: Message
    stop: Stop = "end"
    usage: Usage | None = None  # None when the server reported none
    cost: float | None = None  # US dollars; None when the price or the usage is unknown
    model: str = ""  # as the server named it
    reasoning_off: bool = False  # reasoning was switched off or is known absent, and none came
    constrained: bool = False  # the server accepted the schema and the reply fits it
    not_applied: dict[str, str] = {}  # setting -> why it could not be honoured
    seconds: float | None = None  # a person's working time, without pauses
    sent: dict[str, Any] = {}  # with the Request, enough to rebuild the exact body
    logprobs: tuple[Token, ...] = ()  # the first tokens of the text, if asked for and given
    hid_reasoning: bool = False  # it reasoned, but sent only a signed or encrypted form

    @property
    def reasoned(self) -> bool:
        counted = self.usage and self.usage.reasoning_tokens
        return bool(self.message.reasoning or self.hid_reasoning or counted)


class Fragment(Struct, frozen=True):
    """A piece of a reply as it streams. Shown, never stored."""

    kind: Literal["text", "reasoning", "tool"]
    text: str  # for a tool: the next piece of its arguments
    call: int = 0  # which of the reply's tool calls
    name: str = ""  # that tool's name, so far as it is known


class Retry(Struct, frozen=True):
    """A request failed and will be sent again. Fragments shown so far are void."""

    attempt: int  # the one that failed, from 1
    attempts: int
    wait: float
    cause: str
    throttled: bool = False  # the provider asked for fewer requests


class Notice(Struct, frozen=True):
    """A line for whoever is watching, such as how long a reply has been awaited. Never stored."""

    text: str


OnStream = Callable[[Fragment | Retry | Notice], None]
