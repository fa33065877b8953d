"""The OpenAI Responses dialect: request bodies out, stream events in."""

from collections.abc import Collection, Iterator

from calibtui._core.messages import Message, OnStream, Request, Usage
from calibtui._providers import settings
from calibtui._providers.dialect import Dialect
from calibtui._providers.draft import Draft, PartialCall
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.failures import Failure, from_body
from calibtui._providers.history import opaque
from calibtui._providers.json_values import Json, closed, count, dig
from calibtui._providers.relay.formats import arguments_of
from calibtui._providers.settings import Facts, Ladder, Target, Way
from calibtui._providers.transport import SdkTransport, Transport


def _items(message: Message) -> list[Json]:
    if message.role == "tool":
        return [
            {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
        ]
    calls = (
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
        for c in message.tool_calls
    )
    items: list[Json] = []
    for item in opaque(message).get("items", ()):
        if item["type"] != "function_call":
            items.append(item)
        elif call := next(calls, None):
            items.append(item | call)
    if not items and message.text.strip():
        content = [{"type": "output_text", "text": message.text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "content": content})
    return [*items, *calls]


class Decoder(Draft):
    def __init__(self, request: Request, sent: Json, on_stream: OnStream) -> None:
        super().__init__(request, sent, on_stream)
        self._done: list[Json] = []
        self._calls: dict[object, PartialCall] = {}
        self._wrote = False
        self._refused = False

    def read(self, event: Json) -> None:
        if event.get("type") == "response.output_item.added":
            self.thinking = event["item"]["type"] == "reasoning"
        match str(event.get("type")).removeprefix("response."):
            case "output_text.delta" | "refusal.delta" as kind:
                self._refused |= kind == "refusal.delta"
                self._wrote = True
                self.add_text(event["delta"])
                self.logprobs += event.get("logprobs") or ()
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.add_reasoning(event["delta"])
            case "reasoning_summary_part.added" if self.reasoning:
                self.add_reasoning("\n\n")
            case "output_item.added" if event["item"]["type"] == "message" and self._wrote:
                self.add_text("\n\n")
            case "output_item.added" if event["item"]["type"] == "function_call":
                self._call_for(event["item"])
            case "function_call_arguments.delta" if self.calls:
                call = self._calls.get(event.get("item_id"), self.calls[-1])
                self.add_arguments(call, event["delta"])
            case "output_item.done":
                self._finish_item(event["item"])
            case "completed" | "incomplete" | "failed" as status:
                self._finish(status, event["response"])
            case "error":
                raise from_body(200, event)

    def _call_for(self, item: Json) -> PartialCall:
        names = [name for name in (item.get("id"), item.get("call_id")) if name]
        call = next((self._calls[name] for name in names or [None] if name in self._calls), None)
        call = call or self.start_call(item.get("call_id"), item.get("name"))
        self._calls.update(dict.fromkeys(names or [None], call))
        return call

    def _finish_item(self, item: Json) -> None:
        self._done.append(item)
        if item["type"] == "function_call":
            call = self._call_for(item)
            if not call.arguments:
                self.add_arguments(call, item.get("arguments") or "")
            call.arguments = item.get("arguments") or call.arguments
            self._calls.pop(None, None)
        elif item["type"].endswith("_call") and item.get("call_id"):  # an outside agent's kinds
            call = self.start_call(item["call_id"], item.get("name") or item["type"])
            self.add_arguments(call, arguments_of(item))
        elif item["type"] == "message" and not self._wrote:
            self.add_text("".join(part.get("text", "") for part in item.get("content") or ()))

    def _finish(self, status: str, response: Json) -> None:
        if status == "failed" or response.get("error"):
            raise from_body(200, response.get("error") or "the response failed")
        if not self._done:
            for item in response.get("output") or ():
                self._finish_item(item)
        self.model = response.get("model") or ""
        self.used = {name: response.get(name) for name in ("temperature", "top_p")}
        if not self.logprobs:
            parts = (
                p for i in self._done if i["type"] == "message" for p in i.get("content") or ()
            )
            self.logprobs = [entry for part in parts for entry in part.get("logprobs") or ()]
        usage = response.get("usage")
        self.usage = Usage(
            input_tokens=count(usage, "input_tokens"),
            output_tokens=count(usage, "output_tokens"),
            cache_read_tokens=count(usage, "input_tokens_details", "cached_tokens"),
            cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens"),
            reasoning_tokens=count(usage, "output_tokens_details", "reasoning_tokens"),
        )
        # An empty reasoning item comes even when no token went on it, so the count decides.
        if dig(usage, "output_tokens_details", "reasoning_tokens") is None:
            self.hid_reasoning = any(item["type"] == "reasoning" for item in self._done)
        reason = dig(response, "incomplete_details", "reason")
        if self._refused or reason == "content_filter":
            self.stop = "refusal"
        elif reason == "max_output_tokens" or self.at_limit:  # llama.cpp calls this "completed"
            self.stop = "length"
        elif "incomplete" in (status, response.get("status")):
            raise Failure(200, f"the response is incomplete: {reason or 'no reason given'}")
        else:
            self.stop = "end"

    def opaque(self) -> Json:
        kept: list[Json] = []
        for item in self._done:
            if item["type"] == "function_call":  # the message has the rest
                kept.append({k: v for k, v in item.items() if k not in ("arguments", "name")})
            elif item["type"] == "message" or item.get("encrypted_content") or item.get("content"):
                kept.append(item)
            else:
                return {}  # reasoning that the server did not store cannot be named by id alone
        while kept and kept[-1]["type"] == "reasoning":  # the API wants an item after each
            kept.pop()
        needed = any(item["type"] == "reasoning" or item.get("phase") for item in kept)
        return {"items": kept} if needed else {}


class Responses(Dialect):
    decoder = Decoder

    def open(self, endpoint: Endpoint) -> Transport:
        import openai

        options = {"api_key": endpoint.key}
        return SdkTransport(endpoint, "/responses", openai, openai.AsyncOpenAI, options)

    def encode(
        self, request: Request, history: list[Message], workarounds: Collection[str]
    ) -> Json:
        items: list[Json] = []
        for message in history:
            if message.role != "user":
                items += _items(message)
            elif items and items[-1].get("role") == "user":
                items[-1]["content"] += f"\n\n{message.text}"
            else:
                items.append({"role": "user", "content": message.text})
        body: Json = {"input": items, "store": False}
        if request.system.strip():
            body["instructions"] = request.system
        if request.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": False,  # the default would make every optional argument required
                }
                for tool in request.tools
            ]
        return body

    def ladders(
        self, target: Target, request: Request, facts: Facts, limit: int | None, forbid: bool
    ) -> Iterator[Ladder]:
        logprobs = {"include": ["message.output_text.logprobs"]}
        yield from settings.sampling_ladders(request, facts, logprobs=logprobs)
        if request.schema is not None:
            named = {"name": "answer", "schema": closed(request.schema), "strict": True}
            fields = {"text": {"format": {"type": "json_schema", **named}}}
            yield settings.schema_ladder(fields, facts)
        if forbid:
            yield settings.no_tools_ladder("none")
        yield from settings.replay_ladders(request)
        yield Ladder("max_tokens", "", Way({"max_output_tokens": limit} if limit else {}))
        encrypted = Way({"include": ["reasoning.encrypted_content"]})
        yield Ladder("include", r"encrypted|['`:] ?include| include$", encrypted, Way())
        if request.reasoning != "off":
            about = "summar" if request.reasoning != "default" else "summar|reasoning"
            summarized = Way({"reasoning": {"summary": "auto"}})
            yield Ladder("summary", f"{about}|'reasoning'", summarized, Way())
        ways = settings.effort_ways(target.service, request.reasoning)
        yield from settings.reasoning_ladders(request, facts, ways)


DIALECT = Responses()
