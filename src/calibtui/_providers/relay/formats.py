"""The three APIs as an agent speaks them: reading its requests, and keeping replies for replay.

A reply is kept as the document that an unstreamed request gets, which is far smaller than its
stream. Fields and blocks that are not known here are carried along unread.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from calibtui._core.messages import AgentRequest, Message, Request, ToolCall, ToolSpec
from calibtui._providers.json_values import Json, as_object, dig

_REMINDER = "<system-reminder>{}</system-reminder>"  # an agent's own words, amid the conversation
# What agents add to a user's words, in their own voice.
_AGENTS_OWN = re.compile(
    r"<(system-reminder|environment_context|user_instructions|INSTRUCTIONS)>.*?</\1>"
    r"|^# AGENTS\.md instructions for .*?$",
    re.DOTALL | re.MULTILINE,
)


class Format(ABC):
    title: str
    path: str  # after /v1
    history = "messages"  # the field that holds the conversation
    system = ""  # the field that holds the system prompt, if that is apart

    def messages(self, item: Json) -> Iterator[Message]:
        """Read one item of the conversation, other than a system message."""
        return messages_in(item["role"], item)

    @abstractmethod
    def assemble(self, events: Sequence[Json], calls: Sequence[ToolCall]) -> Json:
        """Join a reply's events into its document. `calls` are as our decoder read them."""

    @abstractmethod
    def stream(self, document: Json) -> list[Json]:
        """Return events from which a client builds this reply."""

    @abstractmethod
    def ending(self, document: Json, result: str) -> list[Json]:
        """Return a reply as items of the conversation, with this result for each of its calls."""

    def items(self, body: Json) -> list[Json]:
        found = body[self.history]
        return [{"role": "user", "content": found}] if isinstance(found, str) else list(found)

    def read(self, body: Json) -> Request:
        """Read a request's conversation. Raises LookupError, TypeError or AttributeError."""
        system, messages = [text_of(body.get(self.system))], list[Message]()
        tools = list(body.get("tools") or ())
        for item in self.items(body):
            if item.get("type") == "additional_tools":  # Codex's
                tools += item["tools"]
            elif item.get("role") not in ("system", "developer"):
                messages += self.messages(item)
            elif messages:
                messages.append(Message("user", _REMINDER.format(text_of(item.get("content")))))
            else:
                system.append(text_of(item.get("content")))
        specs = tuple(_tool(one) for one in tools if not one.get("defer_loading"))
        return Request("\n\n".join(filter(None, system)), tuple(messages), specs)


class _Chat(Format):
    title, path = "Chat Completions", "/chat/completions"

    def assemble(self, events: Sequence[Json], calls: Sequence[ToolCall]) -> Json:
        document: Json = {}
        message: Json = {"content": None}
        extras: dict[str, Json] = {}  # of each call, such as Gemini's signature
        reason = None
        for event in events:
            document |= {name: value for name, value in event.items() if value is not None}
            for choice in (one for one in event.get("choices") or () if not one.get("index")):
                reason = choice.get("finish_reason") or reason
                delta = dict(choice.get("delta") or choice.get("message") or {})
                for piece in delta.pop("tool_calls", None) or ():
                    extras.setdefault(piece.get("id") or "", piece)
                _append(message, delta)
        message["role"] = "assistant"
        if calls:
            message["tool_calls"] = [
                {name: value for name, value in extras.get(one.id, {}).items() if name != "index"}
                | {"id": one.id, "type": "function"}
                | {"function": {"name": one.name, "arguments": one.arguments}}
                for one in calls
            ]
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return document | {"object": "chat.completion", "choices": [choice]}

    def stream(self, document: Json) -> list[Json]:
        choice = document["choices"][0]
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        last = document | {"object": "chat.completion.chunk"}
        first = {name: value for name, value in last.items() if name != "usage"}
        reason = choice.get("finish_reason") or "stop"
        return [
            first | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
            last | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        ]

    def ending(self, document: Json, result: str) -> list[Json]:
        message = {name: one for name, one in document["choices"][0]["message"].items() if one}
        ids = [call["id"] for call in message.get("tool_calls", ())]
        results = [{"role": "tool", "tool_call_id": one, "content": result} for one in ids]
        return [{"content": "", **message}, *results]


class _Messages(Format):
    title, path, system = "Messages", "/messages", "system"

    def assemble(self, events: Sequence[Json], calls: Sequence[ToolCall]) -> Json:
        document: Json = {}
        blocks: dict[int, Json] = {}
        for event in events:
            match event.get("type"):
                case "message_start":
                    document = dict(event["message"])
                case "content_block_start":
                    blocks[event["index"]] = dict(event["content_block"])
                case "content_block_delta":
                    delta = {name: one for name, one in event["delta"].items() if name != "type"}
                    if "citation" in delta:
                        delta["citations"] = [delta.pop("citation")]
                    _append(blocks[event["index"]], delta)
                case "message_delta":
                    counted = {
                        name: n for name, n in (event.get("usage") or {}).items() if n is not None
                    }
                    document |= event["delta"] | {"usage": (document.get("usage") or {}) | counted}
        for block in blocks.values():
            if written := block.pop("partial_json", ""):
                block["input"] = as_object(written) or {}
        return document | {"content": [*blocks.values()]}

    def stream(self, document: Json) -> list[Json]:
        start: Json = document | {"content": [], "stop_reason": None}
        events: list[Json] = [{"type": "message_start", "message": start}]
        for index, block in enumerate(document["content"]):
            empty, deltas = dict(block), []
            for name in {"text", "thinking", "signature"} & block.keys():
                empty[name] = ""
                deltas.append({"type": f"{name}_delta", name: block[name]})
            if "input" in block:
                empty["input"] = {}
                deltas.append({"type": "input_json_delta", "partial_json": as_text(block["input"])})
            deltas.sort(key=lambda delta: "signature" in delta)
            events.append({"type": "content_block_start", "index": index, "content_block": empty})
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            events.append({"type": "content_block_stop", "index": index})
        stop = {name: value for name, value in document.items() if name.startswith("stop_")}
        ended = {"type": "message_delta", "delta": stop, "usage": document.get("usage") or {}}
        return [*events, ended, {"type": "message_stop"}]

    def ending(self, document: Json, result: str) -> list[Json]:
        blocks = [one for one in document["content"] if str(one.get("text", "x")).strip()]
        ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": one, "content": result} for one in ids]
        turns = {"assistant": blocks, "user": results}
        return [{"role": role, "content": content} for role, content in turns.items() if content]


class _Responses(Format):
    title, path, history, system = "Responses", "/responses", "input", "instructions"
    # The rest of a response repeats its request.
    _KEPT = ("id", "object", "created_at", "status", "model", "usage", "incomplete_details")

    def messages(self, item: Json) -> Iterator[Message]:
        kind = item.get("type") or "message"
        if kind.endswith("_call_output"):
            yield Message("tool", text_of(item.get("output")), call_id=item.get("call_id") or "")
        elif kind.endswith("_call"):
            call = _call(item.get("call_id"), item.get("name") or kind, arguments_of(item))
            yield Message("assistant", tool_calls=(call,))
        elif kind == "reasoning":
            yield Message("assistant", reasoning=text_of(item.get("summary")))
        elif kind == "message":
            spoke = item["role"] == "assistant"
            yield Message("assistant" if spoke else "user", text_of(item.get("content")))

    def assemble(self, events: Sequence[Json], calls: Sequence[ToolCall]) -> Json:
        response: Json = {}
        for event in events:
            response |= event.get("response") or {}
        done = [one["item"] for one in events if one.get("type") == "response.output_item.done"]
        kept = {name: response[name] for name in self._KEPT if name in response}
        return kept | {"output": done or response.get("output") or []}

    def stream(self, document: Json) -> list[Json]:
        begun: Json = document | {"status": "in_progress", "output": [], "usage": None}
        events: list[Json] = [{"type": "created", "response": begun}]
        for index, item in enumerate(document["output"]):
            of_item = {"output_index": index, "item_id": item.get("id")}
            growing = {"content": [], "summary": [], "arguments": "", "input": ""}
            empty = item | {name: none for name, none in growing.items() if item.get(name)}
            events.append({"type": "output_item.added", "output_index": index, "item": empty})
            for at, part in enumerate(item["content"] if item["type"] == "message" else ()):
                of_part = of_item | {"content_index": at}
                kind = "refusal" if "refusal" in part else "output_text"
                events.append(
                    {"type": "content_part.added", **of_part, "part": part | {"text": ""}}
                )
                events.append({"type": f"{kind}.delta", **of_part, "delta": text_of([part])})
            for at, part in enumerate(item.get("summary") or ()):
                of_part = of_item | {"summary_index": at}
                events.append({"type": "reasoning_summary_part.added", **of_part, "part": part})
                text = text_of([part])
                events.append({"type": "reasoning_summary_text.delta", **of_part, "delta": text})
            if written := item.get("arguments"):
                events.append(
                    {"type": "function_call_arguments.delta", **of_item, "delta": written}
                )
            events.append({"type": "output_item.done", "output_index": index, "item": item})
        status = document.get("status")
        last = status if status in ("incomplete", "failed") else "completed"
        events.append({"type": last, "response": document})
        return [
            event | {"type": f"response.{event['type']}", "sequence_number": number}
            for number, event in enumerate(events)
        ]

    def ending(self, document: Json, result: str) -> list[Json]:
        items: list[Json] = document["output"]
        thoughts = [item for item in items if item["type"] == "reasoning"]
        if not all(one.get("encrypted_content") for one in thoughts) or items[-1:] == thoughts[-1:]:
            # Reasoning cannot be named by id alone, nor come last. The other ids lead back to it.
            kept = (item for item in items if item not in thoughts)
            items = [{name: one[name] for name in one if name != "id"} for one in kept]
        return items + [
            {"type": f"{item['type']}_output", "call_id": item["call_id"], "output": result}
            for item in items
            if item["type"] in ("function_call", "custom_tool_call")
        ]


FORMATS: dict[str, Format] = {"chat": _Chat(), "messages": _Messages(), "responses": _Responses()}


def conversation_of(request: AgentRequest) -> Request:
    return FORMATS[request.api].read(request.body)


def messages_in(role: str, item: Json) -> Iterator[Message]:
    """Read a message in OpenAI's chat form or in Anthropic's, which may hold tools' results too."""
    content = item.get("content")
    blocks = content if isinstance(content, list) else []
    uses, results, thoughts = (
        [block for block in blocks if dig(block, "type") == kind]
        for kind in ("tool_use", "tool_result", "thinking")
    )
    for result in results:
        call, failed = str(result.get("tool_use_id") or ""), result.get("is_error") is True
        yield Message("tool", text_of(result.get("content")), call_id=call, is_error=failed)
    spoken = [one for one in blocks if dig(one, "type") not in ("tool_use", "tool_result")]
    text = text_of(spoken if blocks else content)
    if role == "assistant":
        made = item.get("tool_calls")
        calls = [
            _call(dig(one, "id"), dig(one, "function", "name"), dig(one, "function", "arguments"))
            for one in (made if isinstance(made, list) else ())
        ] + [_call(use.get("id"), use.get("name"), use.get("input")) for use in uses]
        reasoning = text_of(item.get("reasoning_content") or item.get("reasoning"))
        reasoning = reasoning or "\n\n".join(text_of(one.get("thinking")) for one in thoughts)
        yield Message("assistant", text, reasoning, tuple(calls))
    elif role in ("tool", "function"):
        yield Message("tool", text, call_id=str(item.get("tool_call_id") or ""))
    elif text or not results:
        yield Message("user", text)


def own_words(text: str) -> str:
    """Return a user's message without what their agent added to it."""
    return _AGENTS_OWN.sub("", text).strip()


def arguments_of(item: Json) -> str:
    """Return what a Responses call was given. A custom tool takes free text."""
    return as_text(next(filter(None, map(item.get, ("arguments", "input", "action"))), ""))


def text_of(content: Any) -> str:
    """Return a message's content, a string or parts, as text. Media become a placeholder."""
    if content is None or isinstance(content, str):
        return content or ""
    parts = content if isinstance(content, list) else [content]
    return "\n".join(filter(None, map(_part_text, parts)))


def _part_text(part: Any) -> str:
    if not isinstance(kind := dig(part, "type"), str):
        return as_text(part)
    if kind in ("reasoning", "thinking", "redacted_thinking"):
        return ""
    text = next((one for one in map(part.get, ("text", "refusal")) if isinstance(one, str)), None)
    return f"[{'image' if 'image' in kind else kind[:20]}]" if text is None else text


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps({} if value is None else value, ensure_ascii=False)


def _call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    return ToolCall(str(call_id or ""), str(name or ""), as_text(arguments))


def _tool(tool: Json) -> ToolSpec:
    spec = tool.get("function") or tool
    rest = {
        key: value for key, value in spec.items() if key not in ("description", "cache_control")
    }
    return ToolSpec(
        str(spec.get("name") or tool.get("type")), text_of(spec.get("description")), rest
    )


def _append(whole: Json, delta: Json) -> None:
    for name, piece in delta.items():
        grows = isinstance(piece, str | list) and type(whole.get(name)) is type(piece)
        if piece is not None:
            whole[name] = whole[name] + piece if grows else piece
