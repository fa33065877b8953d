"""The Anthropic Messages dialect: request bodies out, stream events in."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote

from calibtui._core.errors import InputError
from calibtui._core.messages import Message, OnStream, Request, Stop, Usage
from calibtui._providers import settings
from calibtui._providers.dialect import Dialect
from calibtui._providers.draft import Draft, PartialCall
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.failures import Failure, from_body
from calibtui._providers.history import opaque
from calibtui._providers.json_values import Json, as_object, closed, count, dig
from calibtui._providers.settings import Facts, Ladder, Target, Way
from calibtui._providers.transport import SdkTransport, Transport
from calibtui._providers.variables import variable

_STOPS: dict[str, Stop] = {"max_tokens": "length", "refusal": "refusal"}
_THINKING = ("thinking", "redacted_thinking")
_BUDGETS = {"low": 2048, "medium": 8192, "high": 24_000}
_SUMMARIZED = {"type": "adaptive", "display": "summarized"}


def _cache_points(body: Json) -> list[Json]:
    """Return the blocks that end a cached prefix. The API allows four.

    A side question is the last block of its request, so the one before it ends the prefix that it
    shares with the main line; whichever is sent first writes that prefix for the other. The turn
    before is marked too, as the API looks back only twenty blocks for an earlier entry.
    """
    user_turns = [turn["content"] for turn in body["messages"] if turn["role"] == "user"]
    points: list[Json] = list(body.get("system", ()))
    if len(user_turns) > 1:
        points.append(user_turns[-2][-1])
    if user_turns:
        last = user_turns[-1]
        points += last[-2:] if last[-1]["type"] == "text" else last[-1:]
    return points


def _blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
        return [{**result, "is_error": True} if message.is_error else result]
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": as_object(call.arguments)}
        for call in message.tool_calls
    ]
    if kept := opaque(message).get("blocks"):
        unplaced = iter(calls)
        placed = [next(unplaced, None) if b["type"] == "tool_use" else dict(b) for b in kept]
        return [*filter(None, placed), *unplaced]
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return [*text, *calls]


class Decoder(Draft):
    def __init__(self, request: Request, sent: Json, on_stream: OnStream) -> None:
        super().__init__(request, sent, on_stream)
        self._blocks: dict[int, Json] = {}
        self._calls: dict[int, PartialCall] = {}
        self._counts: Json = {}
        # With thinking off in this way, thinking blocks hold only notes on progress.
        self._notes_only = dig(sent, "thinking", "type") == "between_tools"
        self._writing: int | None = None  # the block that the last text came from

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self.model = dig(event, "message", "model") or ""
                self._count(dig(event, "message", "usage"))
            case "content_block_start":
                self._start(event["index"], dict(event["content_block"]))
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "message_delta":
                self._count(event.get("usage"))
                reason = dig(event, "delta", "stop_reason")
                if reason == "model_context_window_exceeded":
                    raise Failure(200, "it filled the context window while replying", code=reason)
                if reason == "schema_enforcement_failed":
                    raise Failure(200, "the reply did not fit its schema, so is void", code=reason)
                if reason:
                    self.stop = _STOPS.get(reason, "end")
            case "error":
                raise from_body(200, event)

    def _start(self, index: int, block: Json) -> None:
        self._blocks[index] = block
        self.thinking = block["type"] != "text"
        if block["type"] == "tool_use":
            call = self._calls[index] = self.start_call(block.get("id"), block.get("name"))
            if block.get("input"):
                self.add_arguments(call, json.dumps(block["input"], ensure_ascii=False))
        elif block["type"] == "thinking" and self._notes_only:
            self._add_text(index, block.get("thinking"))
        elif block["type"] in _THINKING:
            self.hid_reasoning = True
            self.add_reasoning("\n\n" if self.reasoning else "")
            self.add_reasoning(block.get("thinking"))
        elif block["type"] == "text":
            self._add_text(index, block.get("text"))

    def _add_text(self, index: int, piece: str | None) -> None:
        if piece and self._notes_only:
            self.add_text("\n\n" if self._writing not in (None, index) else "")
            self._writing = index
        self.add_text(piece)

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        for name in ("text", "thinking", "signature"):
            if delta.get(name):
                block[name] = (block.get(name) or "") + delta[name]
        self._add_text(index, delta.get("text"))
        if self._notes_only:
            self._add_text(index, delta.get("thinking"))
        else:
            self.add_reasoning(delta.get("thinking"))
        if index in self._calls and delta.get("partial_json"):
            self.add_arguments(self._calls[index], delta["partial_json"])

    def _count(self, usage: Json | None) -> None:
        # Counts are cumulative, and a later event leaves out those that have not changed.
        self._counts |= {name: n for name, n in (usage or {}).items() if n is not None}
        read = count(self._counts, "cache_read_input_tokens")
        written = count(self._counts, "cache_creation_input_tokens")
        thinking = count(self._counts, "output_tokens_details", "thinking_tokens")
        self.usage = Usage(
            input_tokens=count(self._counts, "input_tokens") + read + written,
            output_tokens=count(self._counts, "output_tokens"),
            cache_read_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=0 if self._notes_only else thinking,
        )

    def opaque(self) -> Json:
        kept: list[Json] = []
        for block in self._blocks.values():
            if block["type"] == "tool_use":
                kept.append({"type": "tool_use"})  # only its place: the message has the rest
            elif block["type"] == "text" and (block.get("text") or "").strip():
                kept.append({"type": "text", "text": block["text"]})
            elif block["type"] in _THINKING:
                kept.append(block)
        return {"blocks": kept} if any(block["type"] in _THINKING for block in kept) else {}


def _thinks_by_default(model: str, facts: Facts) -> bool:
    """Whether the model thinks unasked, so that asking for summaries changes nothing else.

    Asking an older Claude for them makes it think.
    """
    named = re.search(r"claude-[a-z]+-(\d+)", model)
    on = int(named[1]) >= 5 if named else not facts.allows("thinking", "types", "disabled")
    return on and facts.allows("thinking", "types", "adaptive")


def _reasoning_ways(level: str, facts: Facts, max_tokens: int) -> list[Way]:
    ways: list[Way] = []
    if level == "off":
        kinds = [k for k in ("disabled", "between_tools") if facts.allows("thinking", "types", k)]
        ways += [Way({"thinking": {"type": kind}}) for kind in kinds]
        if facts.allows("effort", "low"):
            least = {"output_config": {"effort": "low"}}
            ways.append(Way(least, "it cannot be switched off, so effort low was used"))
        return [*ways, Way(shortfall="it cannot be switched off")]
    for used, lowered in settings.reasoning_levels(level):
        if facts.allows("thinking", "types", "adaptive") and facts.allows("effort", used):
            ways.append(Way({"thinking": _SUMMARIZED, "output_config": {"effort": used}}, lowered))
    if facts.allows("thinking", "types", "enabled"):
        used, lowered = settings.reasoning_levels(level)[-1]
        wanted = _BUDGETS.get(used, 0)
        budget = min(wanted, max_tokens * 3 // 4)  # the answer needs room too
        if budget < 1024:
            return [*ways, Way(shortfall="max_tokens leaves no room for thinking")]
        cut = f"max_tokens cut its budget to {budget} tokens" if budget < wanted else lowered
        ways.append(Way({"thinking": {"type": "enabled", "budget_tokens": budget}}, cut))
    return [*ways, Way(shortfall=f"the model does not accept the level {level}")]


def _workspace(endpoint: Endpoint) -> str:
    """Return the Anthropic workspace to act in, for a key that is not tied to one."""
    name = endpoint.preset.workspace_variable
    if not re.fullmatch(r"[\w-]*", workspace := variable(name), re.ASCII):
        raise InputError(f"{name} is not a workspace's id", "Copy it again: it begins wrkspc_.")
    return workspace


class Messages(Dialect):
    decoder = Decoder
    requires_max_tokens = True
    forbids_tools_on_retry = True  # a change of tool choice misses the cache

    def open(self, endpoint: Endpoint) -> Transport:
        import anthropic

        bearer = endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
        options: Json = {"auth_token" if bearer else "api_key": endpoint.key}
        if workspace := _workspace(endpoint):
            options["default_headers"] = {"anthropic-workspace-id": workspace}
        return SdkTransport(endpoint, "/v1/messages", anthropic, anthropic.AsyncAnthropic, options)

    def encode(
        self, request: Request, history: list[Message], workarounds: Collection[str]
    ) -> Json:
        turns: list[Json] = []
        for message in history:
            role = "assistant" if message.role == "assistant" else "user"
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += _blocks(message)
        body: Json = {"messages": turns}
        if request.system.strip():
            body["system"] = [{"type": "text", "text": request.system}]
        if request.tools:
            body["tools"] = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": tool.parameters,
                }
                for tool in request.tools
            ]
        if "no_cache" not in workarounds:
            for block in _cache_points(body):
                block["cache_control"] = {"type": "ephemeral"}
        return body

    def ladders(
        self, target: Target, request: Request, facts: Facts, limit: int | None, forbid: bool
    ) -> Iterator[Ladder]:
        yield from settings.sampling_ladders(request, facts, logprobs=None)
        if request.schema is not None:
            form = {"type": "json_schema", "schema": closed(request.schema, limits=False)}
            yield settings.schema_ladder({"output_config": {"format": form}}, facts)
        if forbid:
            yield settings.no_tools_ladder({"type": "none"})
        yield from settings.replay_ladders(request)
        yield Ladder("max_tokens", "", Way({"max_tokens": limit}))
        yield Ladder("cache", "cache_control", Way(), Way(workaround="no_cache"))
        if request.reasoning == "default" and _thinks_by_default(target.model, facts):
            yield Ladder("summary", r"display|adaptive", Way({"thinking": _SUMMARIZED}), Way())
        ways = _reasoning_ways(request.reasoning, facts, limit or 0)
        yield from settings.reasoning_ladders(request, facts, ways)

    async def models_page(self, transport: Transport, endpoint: Endpoint) -> Any:
        return await transport.get(f"{endpoint.url}/v1/models", limit="1000")

    async def facts(self, transport: Transport, endpoint: Endpoint, target: Target) -> Facts:
        entry = await transport.get(f"{endpoint.url}/v1/models/{quote(target.model, safe='')}")
        capabilities = dig(entry, "capabilities")
        return Facts(
            reasons=dig(capabilities, "thinking", "supported"),
            schema=dig(capabilities, "structured_outputs", "supported"),
            max_tokens=count(entry, "max_tokens") or None,
            capabilities=capabilities,
        )


DIALECT = Messages()
