"""Repairs a conversation so that any API accepts it, whoever wrote it and however it ended."""

import hashlib
import json
import re
from collections.abc import Iterable

from msgspec.structs import replace

from calibtui._core.messages import Message, ToolCall
from calibtui._providers.json_values import Json, as_object, clean

NOT_RUN = "This call was not run."
NO_OUTPUT = "(no output)"
WRITTEN_AS_TEXT = "written_as_text"  # marks opaque fields that only suit the text tool protocol


def tidy(messages: Iterable[Message], source: str | None) -> list[Message]:
    """Keep only `source`'s opaque fields, drop empty turns, and give every call a result."""
    result: list[Message] = []
    waiting: dict[str, str] = {}  # a call's id -> its id as sent

    def answer_the_rest() -> None:
        result.extend(Message("tool", NOT_RUN, call_id=sent) for sent in waiting.values())
        waiting.clear()

    for message in messages:
        if message.role == "tool" and message.call_id in waiting:
            text = message.text if message.text.strip() else NO_OUTPUT
            result.append(replace(message, text=text, call_id=waiting.pop(message.call_id)))
            continue
        answer_the_rest()
        if not message.text.strip() and not message.tool_calls:
            continue
        if message.role != "assistant":
            result.append(Message("user", message.text))
            continue
        native = message.native
        if native and (native.source != source or WRITTEN_AS_TEXT in native.data):
            native = None
        calls = tuple(_sendable(call, own=native is not None) for call in message.tool_calls)
        waiting.update((old.id, new.id) for old, new in zip(message.tool_calls, calls, strict=True))
        result.append(replace(message, tool_calls=calls, native=native))
    answer_the_rest()
    return result


def alternating(messages: Iterable[Message]) -> list[Message]:
    """Join neighbours of one role, since many chat templates raise an error on them."""
    result: list[Message] = []
    for message in messages:
        if result and result[-1].role == message.role != "tool":
            text = "\n\n".join(filter(None, (result.pop().text, message.text)))
            message = replace(message, text=text)
        result.append(message)
    return result


def opaque(message: Message) -> Json:
    return message.native.data if message.native else {}


def is_portable(call_id: str) -> bool:
    """Whether every API accepts this id."""
    return bool(re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call_id))


def _sendable(call: ToolCall, *, own: bool) -> ToolCall:
    """Give a tool call an id, a name and arguments that any API accepts."""
    call_id = call.id
    if not own and not is_portable(call_id):
        call_id = "call_" + hashlib.sha256(clean(call_id).encode()).hexdigest()[:24]
    arguments = call.arguments.strip() or "{}"
    if as_object(arguments) is None:  # servers parse the history's arguments, and fail on these
        arguments = json.dumps({"invalid_json": clean(arguments)}, ensure_ascii=False)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
    return ToolCall(call_id, name, arguments)
