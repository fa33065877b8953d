"""The Chat Completions dialect, with the quirks of the servers that imitate it."""

import json
import math
import re
from collections.abc import Collection, Iterator
from typing import Any

from calibtui._core.messages import Message, OnStream, Request, Usage
from calibtui._providers import settings
from calibtui._providers.dialect import Dialect
from calibtui._providers.discovery import listing
from calibtui._providers.draft import Draft, PartialCall
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.failures import Failure, from_body
from calibtui._providers.history import alternating, is_portable, opaque
from calibtui._providers.json_values import Json, as_object, closed, count, dig, merged
from calibtui._providers.settings import Facts, Ladder, Target, Way
from calibtui._providers.transport import PlainTransport, Transport

_CALL_FIELDS = ("index", "id", "type", "function")
# What Gemini takes in place of its own signature, on a call that another model made.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


def _cache_points(turns: list[Json]) -> list[Json]:
    """Return the turns that end a cached prefix, placed as in `messages`. Claude allows four."""
    replies = [index for index, turn in enumerate(turns) if turn["role"] == "assistant"]
    points = {0, len(turns) - 1, *(index - 1 for index in replies[-1:])}
    if turns and turns[-1]["role"] == "user":  # perhaps a side question
        points.add(len(turns) - 2)
    return [t for index, t in enumerate(turns) if index in points and t["role"] != "assistant"]


def _turn(message: Message, workarounds: Collection[str]) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    kept = opaque(message)
    turn: Json = {"role": message.role, "content": message.text, **kept.get("fields", {})}
    if "reasoning_field" in kept:
        turn[kept["reasoning_field"]] = message.reasoning
    if message.role == "assistant" and "reasoning_on_every_turn" in workarounds:
        turn.setdefault("reasoning_content", " ")  # some of DeepSeek's models refuse an empty one
    if message.tool_calls:
        extras = iter(kept.get("calls", ()))
        turn["content"] = message.text or None
        turn["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
                **next(extras, {}),
            }
            for call in message.tool_calls
        ]
        if "skip_signatures" in workarounds:  # only a turn's first call is signed
            turn["tool_calls"][0] = merged(_UNSIGNED, turn["tool_calls"][0])
    return turn


class Decoder(Draft):
    def __init__(self, request: Request, sent: Json, on_stream: OnStream) -> None:
        super().__init__(request, sent, on_stream)
        self._at_index: dict[int, PartialCall] = {}
        self._details: list[Json] = []
        self._fields: Json = {}
        self._reasoning_field = ""
        self._refused = False
        self._in_thought = False

    def read(self, event: Json) -> None:
        if event.get("error") or event.get("object") == "error":
            raise from_body(200, event)
        self.model = event.get("model") or self.model
        self.fingerprint = event.get("system_fingerprint") or self.fingerprint
        if usage := event.get("usage") or dig(event, "x_groq", "usage"):
            self._count(usage)
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            if choice.get("error"):
                raise from_body(200, choice)
            self._extend(choice.get("delta") or choice.get("message") or {})
            self.logprobs += dig(choice, "logprobs", "content") or ()
            if choice.get("finish_reason"):
                self._finish(choice["finish_reason"].lower())

    def _finish(self, reason: str) -> None:
        if re.search("error|abort|cancel|malformed|insufficient|context", reason):
            raise Failure(200, f"it stopped with the reason {reason}")
        if self._refused or re.search("filter|safety|refusal|recitation|prohibited", reason):
            self.stop = "refusal"
        elif re.search("length|max_tokens|repetition", reason):  # the last is vLLM's, for a loop
            self.stop = "length"
        else:
            self.stop = self.stop or "end"

    def _extend(self, delta: Json) -> None:
        details = delta.get("reasoning_details") or ()
        # Servers that use several of these fields put the same words in each.
        if name := next((n for n in ("reasoning_content", "reasoning") if delta.get(n)), None):
            self._reasoning_field = name
            self.add_reasoning(delta[name])
        else:
            self.add_reasoning("".join(d.get("text") or d.get("summary") or "" for d in details))
        for detail in details:
            self._add_detail(detail)
        content = delta.get("content")
        if isinstance(content, str):
            content = self._without_thought(content, delta)
        for part in content if isinstance(content, list) else [{"text": content}]:
            self.add_reasoning(_flatten(part.get("thinking")))
            self.add_text(part.get("text"))
        if delta.get("refusal"):
            self._refused = True
            self.add_text(delta["refusal"])
        if extra := delta.get("extra_content"):
            if dig(extra, "google", "thought") is True:  # which is not true of the whole turn
                kept = {k: v for k, v in extra["google"].items() if k != "thought"}
                extra = kept and {"google": kept}
            self._fields = merged(self._fields, {"extra_content": extra} if extra else {})
        for piece in delta.get("tool_calls") or ():
            self._add_call_piece(piece)

    def _without_thought(self, content: str, delta: Json) -> str:
        """Move Gemini's thought summary out of the content and into the reasoning.

        Gemini sends it as marked content, in a tag that the answer closes.
        """
        if dig(delta, "extra_content", "google", "thought") is True:
            thought, closed, content = content.removeprefix("<thought>").partition("</thought>")
            self.add_reasoning(thought)
            self._in_thought = not closed
        elif self._in_thought and content:
            content, self._in_thought = content.removeprefix("</thought>"), False
        return content

    def _add_detail(self, detail: Json) -> None:
        last = self._details[-1] if self._details else {}
        same = last and all(last.get(name) == detail.get(name) for name in ("type", "index"))
        self.hid_reasoning |= "data" in detail
        if not same or "data" in detail:
            self._details.append(dict(detail))
            return
        for name, value in detail.items():
            if name in ("text", "summary"):
                last[name] = (last.get(name) or "") + (value or "")
            elif value:
                last[name] = value

    def _add_call_piece(self, piece: Json) -> None:
        """Add a streamed piece to the tool call that it belongs to, or start a new call."""
        index, call_id = piece.get("index"), piece.get("id") or ""
        name = dig(piece, "function", "name") or ""
        arguments = dig(piece, "function", "arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)

        call = self._latest_call(index, call_id)
        if call is None:
            call = self.start_call(call_id, name)
        elif call_id and (call_id, arguments) == (call.id, call.arguments) and _is_complete(call):
            arguments = ""  # the finished call, sent once more
        elif self._continues_name(call, call_id, name):
            call.name += name
        elif _begins_another(call, call_id, name, arguments):
            call = self.start_call(call_id, name or call.name)
        call.id, call.name = call.id or call_id, call.name or name
        if index is not None:
            self._at_index[index] = call
        call.extra |= {k: v for k, v in piece.items() if k not in _CALL_FIELDS and v is not None}
        if arguments:
            self.add_arguments(call, arguments)

    def _latest_call(self, index: int | None, call_id: str) -> PartialCall | None:
        if index is not None and index not in self._at_index:
            return None
        latest = self._at_index[index] if index is not None else next(reversed(self.calls), None)
        if call_id and latest and latest.id != call_id:
            return next((call for call in reversed(self.calls) if call.id == call_id), latest)
        return latest

    def _continues_name(self, call: PartialCall, call_id: str, name: str) -> bool:
        if not name or call.arguments or call_id not in ("", call.id):
            return False
        return any(tool.name.startswith(call.name + name) for tool in self.request.tools)

    def _count(self, usage: Json) -> None:
        prompt, completion = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
        # Gemini and xAI leave reasoning out of the completion count, but not out of the total.
        unlisted = max(0, count(usage, "total_tokens") - prompt - completion) if prompt else 0
        cached = count(usage, "prompt_tokens_details", "cached_tokens")
        reasoning = count(usage, "completion_tokens_details", "reasoning_tokens")
        self.usage = Usage(
            input_tokens=prompt,
            output_tokens=completion + unlisted,
            cache_read_tokens=cached or count(usage, "prompt_cache_hit_tokens"),
            cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens"),
            reasoning_tokens=reasoning or unlisted,
        )
        # With the user's own upstream key, OpenRouter's cost is only its fee.
        own_key = usage.get("is_byok")
        upstream = dig(usage, "cost_details", "upstream_inference_cost") if own_key else 0
        costs = (usage.get("cost"), upstream)
        if all(isinstance(cost, int | float) and 0 <= cost < math.inf for cost in costs):
            self.billed = math.fsum(cost or 0 for cost in costs)

    def opaque(self) -> Json:
        kept: Json = {}
        if fields := self._fields | ({"reasoning_details": self._details} if self._details else {}):
            kept["fields"] = fields
        # Servers want plain reasoning back only where there are tools: DeepSeek, on every turn.
        if (self.calls or self.request.tools) and self._reasoning_field and not self._details:
            kept["reasoning_field"] = self._reasoning_field
        if any(call.extra or (call.id and not is_portable(call.id)) for call in self.calls):
            kept["calls"] = [call.extra for call in self.calls]
        return kept


def _begins_another(call: PartialCall, call_id: str, name: str, arguments: str) -> bool:
    """Whether a piece that shares this call's index, or has none, belongs to a new call."""
    if name and call.name and (name != call.name or (call.id and call_id not in ("", call.id))):
        return True
    return arguments.lstrip().startswith("{") and _is_complete(call)


def _is_complete(call: PartialCall) -> bool:
    return call.arguments.rstrip().endswith("}") and as_object(call.arguments) is not None


def _flatten(thinking: Any) -> str:
    if isinstance(thinking, list):
        return "".join(part.get("text", "") for part in thinking)
    return str(thinking or "")


def _rates(pricing: Any) -> tuple[float, float] | None:
    """Read OpenRouter's prices for a token read and written, or None if they are unknown."""
    try:
        read, written = float(pricing["prompt"]), float(pricing["completion"])
        cached = float(pricing.get("input_cache_write") or 0)
    except (LookupError, TypeError, ValueError):
        return None
    # A router that chooses the model itself lists -1.
    known = all(0 <= rate < math.inf for rate in (read, written, cached))
    return (max(read, cached), written) if known else None


def _server_ladders(target: Target, request: Request, limit: int | None) -> Iterator[Ladder]:
    """List what compatible servers disagree on, and what single services need."""
    if limit:
        ways = [Way({name: limit}) for name in ("max_tokens", "max_completion_tokens")]
        yield Ladder("max_tokens", "max_completion_tokens", *ways)
    usage = Way({"stream_options": {"include_usage": True}})
    yield Ladder("usage", "stream_options|include_usage", usage, Way())
    joined = Way(shortfall="sent as part of the first message", workaround="system_as_user")
    yield Ladder("system", r"system.{0,30}(support|allow)|support.{0,30}system", Way(), joined)
    folded = Way(shortfall="a question joined a tool result", workaround="user_in_tool_result")
    yield Ladder("roles", r"must alternate|after role 'tool'", Way(), folded)
    if target.service == "openrouter":
        # It would otherwise cut the middle out of a conversation too long for a small model.
        whole = Way({"plugins": [{"id": "context-compression", "enabled": False}]})
        yield Ladder("compression", "plugin", whole, Way())
        if "claude" in target.model:
            yield Ladder("cache", "cache_control", Way(workaround="cache_points"), Way())
    if target.service == "gemini" and request.reasoning == "default":
        thoughts = Way(settings.gemini_thinking())
        yield Ladder("summary", r"thinking|thoughts|extra_body", thoughts, Way())


class Chat(Dialect):
    decoder = Decoder

    def open(self, endpoint: Endpoint) -> Transport:
        return PlainTransport(endpoint, "/chat/completions")

    def encode(
        self, request: Request, history: list[Message], workarounds: Collection[str]
    ) -> Json:
        turns: list[Json] = []
        if request.system.strip() and "system_as_user" in workarounds:
            history = [Message("user", request.system), *history]
        elif request.system.strip():
            turns.append({"role": "system", "content": request.system})
        for message in alternating(history):
            after_tool = bool(turns) and turns[-1]["role"] == "tool"
            if message.role == "user" and after_tool and "user_in_tool_result" in workarounds:
                turns[-1]["content"] += f"\n\n{message.text}"
            else:
                turns.append(_turn(message, workarounds))
        if "cache_points" in workarounds:
            for turn in _cache_points(turns):
                marked = {"type": "text", "text": turn["content"]}
                turn["content"] = [marked | {"cache_control": {"type": "ephemeral"}}]
        body: Json = {"messages": turns}
        if request.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters,
                    },
                }
                for tool in request.tools
            ]
        return body

    def ladders(
        self, target: Target, request: Request, facts: Facts, limit: int | None, forbid: bool
    ) -> Iterator[Ladder]:
        logprobs = {"logprobs": True}
        yield from settings.sampling_ladders(request, facts, logprobs=logprobs, takes_seed=True)
        if request.schema is not None:
            named = {"name": "answer", "schema": closed(request.schema), "strict": True}
            fields = {"response_format": {"type": "json_schema", "json_schema": named}}
            yield settings.schema_ladder(fields, facts)
        if forbid:
            yield settings.no_tools_ladder("none")
        if request.tools:  # some services want reasoning on every turn, whichever model wrote it
            about = r"reasoning_content.*(passed back|missing)|missing.*reasoning_content"
            yield Ladder("reasoning_turns", about, Way(), Way(workaround="reasoning_on_every_turn"))
            unsigned = Way(workaround="skip_signatures")
            ways = [unsigned] if target.service == "gemini" else [Way(), unsigned]
            yield Ladder("signatures", r"missing.{0,5}thought.signature", *ways)
        yield from settings.replay_ladders(request)
        yield from _server_ladders(target, request, limit)
        ways = settings.effort_ways(target.service, request.reasoning)
        off = request.reasoning == "off"
        yield from settings.reasoning_ladders(request, facts, ways, nonstandard=off)

    async def facts(self, transport: Transport, endpoint: Endpoint, target: Target) -> Facts:
        """Ask OpenRouter what the model supports, since it silently drops other settings."""
        for entry in await listing(transport, endpoint) if target.service == "openrouter" else ():
            if entry["id"] == target.model and (accepted := entry.get("supported_parameters")):
                most = count(entry, "top_provider", "max_completion_tokens")
                return Facts(
                    # A limit as large as the context is never accepted beside a prompt.
                    max_tokens=most if 0 < most < count(entry, "context_length") else None,
                    tools="tools" in accepted,
                    reasons="reasoning" in accepted,
                    temperature="temperature" in accepted,
                    top_p="top_p" in accepted,
                    seed="seed" in accepted,
                    logprobs="logprobs" in accepted,
                    schema="structured_outputs" in accepted,
                    rates=_rates(entry.get("pricing")),
                )
        return Facts()


DIALECT = Chat()
