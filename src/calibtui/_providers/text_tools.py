"""Tools for models that have none: described in the prompt, called in the text of the reply."""

import ast
import json
import re
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from msgspec.structs import replace

from calibtui._core.messages import (
    Fragment,
    Message,
    Notice,
    OnStream,
    Reply,
    Request,
    Retry,
    ToolCall,
)
from calibtui._providers.base import Provider
from calibtui._providers.draft import with_unique_ids
from calibtui._providers.history import WRITTEN_AS_TEXT, tidy
from calibtui._providers.json_values import Json, dig


def _unfinished_tag(text: str, *tags: str) -> int:
    """Return where a tag may be starting at the end of the text, or else the text's length."""
    start = text.rfind("<")
    if start >= 0 and any(tag.startswith(text[start:]) for tag in tags):
        return start
    return len(text)


OPEN, CLOSE, RESULT = "<tool_call>", "</tool_call>", "<tool_result"
INSTRUCTIONS = f"""\
# Tools

To use a tool, write its name and arguments as one JSON object between these tags:

{OPEN}
{{"name": "TOOL_NAME", "arguments": {{"ARGUMENT": "VALUE"}}}}
{CLOSE}

Then stop. The result comes in the next message; never write it yourself. The tools are:"""
NO_CALLS = "Reply without calling a tool."

_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_NAME = re.compile(r"""["']?(?:name|tool)["']?\s*:\s*["']([^"'\n]+)["']""")
_ARGUMENTS = re.compile(rf"""["']?(?:{"|".join(_ARGUMENT_KEYS)})["']?\s*:\s*(?=\S)""")
_FENCE = re.compile(r"```[\w-]*\s*(\{.*?\})\s*```", re.DOTALL)
_LENIENT = json.JSONDecoder(strict=False)  # models put real line breaks inside strings


class TextTools:
    """Wraps a provider so that tools are described and called in text."""

    def __init__(self, inner: Provider) -> None:
        self._inner = inner

    @property
    def endpoint(self) -> str:
        return self._inner.endpoint

    async def complete(self, request: Request, on_stream: OnStream) -> Reply:
        return await complete_as_text(self._inner.complete, request, on_stream)

    async def close(self) -> None:
        await self._inner.close()


async def complete_as_text(
    complete: Callable[[Request, OnStream], Awaitable[Reply]], request: Request, on_stream: OnStream
) -> Reply:
    if request.forbid_tools or not request.tools:
        reply = await complete(as_text(request), on_stream)
        message = reply.message
    else:
        relay = _Relay(on_stream)
        reply = await complete(as_text(request), relay.feed)
        relay.flush()
        message = reply.message
        if reply.stop == "end":
            text, calls = parse(message.text, [tool.name for tool in request.tools])
            message = replace(message, text=text, tool_calls=tuple(with_unique_ids(calls, request)))
    if message.native:
        data = {WRITTEN_AS_TEXT: message.native.data}
        message = replace(message, native=replace(message.native, data=data))
    return replace(reply, message=message, sent={**reply.sent, "text_tools": True})


def as_text(request: Request) -> Request:
    """Return the same request with its tools, calls and results written out as text."""
    names: dict[str, str] = {}
    messages: list[Message] = []
    # tidy() leaves out opaque fields, but keeps every assistant message that says anything.
    natives = (
        message.native
        for message in request.messages
        if message.role == "assistant" and (message.text.strip() or message.tool_calls)
    )
    for message in tidy(request.messages, None):
        if message.role == "tool":
            status = ' error="true"' if message.is_error else ""
            text = f'{RESULT} name="{names[message.call_id]}"{status}>\n{message.text}\n'
            message = Message("user", text + "</tool_result>")
        elif message.role == "assistant":
            names |= {call.id: call.name for call in message.tool_calls}
            text = "\n".join(filter(None, (message.text, *map(_written, message.tool_calls))))
            native = next(natives)
            data = dig(native.data, WRITTEN_AS_TEXT) if native else None
            native = replace(native, data=data) if native and data else None
            message = replace(message, text=text, tool_calls=(), native=native)
        messages.append(message)
    system = [request.system]
    if request.tools:
        system.append(INSTRUCTIONS)
        system += [
            f"## {tool.name}\n{tool.description}\n"
            f"Arguments: {json.dumps(tool.parameters, ensure_ascii=False, sort_keys=True)}"
            for tool in request.tools
        ]
        if request.forbid_tools:
            messages.append(Message("user", NO_CALLS))
    prompt = "\n\n".join(filter(None, system))
    return replace(request, system=prompt, messages=tuple(messages), tools=(), forbid_tools=False)


def _written(call: ToolCall) -> str:
    return f'{OPEN}\n{{"name": "{call.name}", "arguments": {call.arguments}}}\n{CLOSE}'


def parse(reply: str, tools: Collection[str]) -> tuple[str, list[ToolCall]]:
    """Split a reply into its prose and its calls, which have no ids yet."""
    if OPEN not in reply:
        return _parse_untagged(reply, tools)
    prose: list[str] = []
    calls: list[ToolCall] = []
    rest = reply
    while rest:
        before, opened, rest = rest.partition(OPEN)
        if calls and RESULT in before:  # it made up a result, and all that follows rests on it
            prose.append(before.partition(RESULT)[0])
            break
        prose.append(before)
        if opened:
            call, after = _read_call(rest)
            if call is None:
                prose.append(OPEN)
            else:
                calls.append(call)
                rest = after
    return ("".join(prose).strip(), calls) if calls else (reply, [])


def _read_call(text: str) -> tuple[ToolCall | None, str]:
    """Return the call at the start of the text, and what follows it."""
    opening = re.match(r"\s*(```[\w-]*\s*)?(?=\{)", text)
    if opening is None:
        return None, text
    text = text[opening.end() :]
    try:  # JSON first, since a string in it may hold the closing tag
        value, end = _LENIENT.raw_decode(text)
        rest = re.sub(rf"^[\s}}]*(```)?\s*({CLOSE})?", "", text[end:])
        return _as_call(value), rest
    except (ValueError, RecursionError):
        pass
    body, *after = re.split(rf"{CLOSE}|(?={OPEN})", text, maxsplit=1)
    body = body.strip().removesuffix("```").strip()
    call = _as_call(_loose_object(body) or _loose_object(body + "}"))
    if call is None and (name := _NAME.search(body)):
        # Passed on as written, so that the tool can tell the model what is wrong with it.
        start = _ARGUMENTS.search(body)
        call = ToolCall("", name[1], body[start.end() :].removesuffix("}") if start else body)
    return call, "".join(after)


def _parse_untagged(reply: str, tools: Collection[str]) -> tuple[str, list[ToolCall]]:
    """Find calls written without tags, as by small models.

    Bare or fenced JSON counts if it names a real tool.
    """
    calls: list[ToolCall] = []

    def take(written: str, otherwise: str) -> str:
        value = _loose_object(written)
        call = _as_call(value)
        if call is None or call.name not in tools or not any(k in value for k in _ARGUMENT_KEYS):
            return otherwise
        calls.append(call)
        return ""

    prose = take(reply.strip(), reply) if reply.lstrip().startswith("{") else reply
    # Each fence that is never closed would be followed to the end of the reply.
    end = max((closing.end() for closing in re.finditer(r"\}\s*```", prose)), default=0)
    prose = _FENCE.sub(lambda fence: take(fence[1], fence[0]), prose[:end]) + prose[end:]
    return (prose.strip(), calls) if calls else (reply, [])


def _loose_object(text: str) -> Any:
    try:
        return _LENIENT.decode(text)
    except (ValueError, RecursionError):
        pass
    if re.search(r"""\\[^\\'"nrt]""", text):  # Python would warn of such an escape, on stderr
        return None
    try:  # single quotes, True, a trailing comma
        return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _as_call(value: Any) -> ToolCall | None:
    if not isinstance(value, dict):
        return None
    fields: Json = value["function"] if isinstance(value.get("function"), dict) else value
    name_key = next((k for k in ("name", "tool") if isinstance(fields.get(k), str)), None)
    if name_key is None:
        return None
    beside_the_name = {key: item for key, item in fields.items() if key != name_key}
    arguments = next((fields[k] for k in _ARGUMENT_KEYS if k in fields), beside_the_name) or {}
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return ToolCall("", fields[name_key], arguments)


class _Relay:
    """Turns streamed call markup into tool fragments. The finished reply is parsed afresh."""

    def __init__(self, on_stream: OnStream) -> None:
        self._on_stream = on_stream
        self._reset()

    def _reset(self) -> None:
        self._held = ""
        self._in_call = False
        self._number = 0
        self._name = ""

    def feed(self, item: Fragment | Retry | Notice) -> None:
        if isinstance(item, Retry):
            self._reset()
        if not isinstance(item, Fragment) or item.kind != "text":
            self._on_stream(item)
            return
        self._held += item.text
        while True:
            before, tag, after = self._held.partition(CLOSE if self._in_call else OPEN)
            self._held = before
            self._release(final=bool(tag))
            if not tag:
                return
            self._number += bool(self._name)
            self._held, self._in_call, self._name = after, not self._in_call, ""

    def flush(self) -> None:
        self._release(final=True)

    def _release(self, *, final: bool) -> None:
        held = self._held
        cut = len(held) if final else _unfinished_tag(held, OPEN, CLOSE)
        if not self._in_call:
            if cut:
                self._on_stream(Fragment("text", held[:cut]))
            self._held = held[cut:]
            return
        start = 0
        if not self._name:
            name, arguments = _NAME.search(held, 0, 300), _ARGUMENTS.search(held, 0, 300)
            if not name or not (arguments or final):
                return
            self._name, start = name[1], arguments.end() if arguments else cut
            self._on_stream(Fragment("tool", "", self._number, self._name))
        # The last brace may close the call rather than its arguments, so it waits.
        piece = held[start:cut].rstrip().removesuffix("}")
        if piece:
            self._on_stream(Fragment("tool", piece, self._number, self._name))
        self._held = held[start + len(piece) :]
