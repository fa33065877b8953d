"""Sends an agent's requests on with the real key, and side questions on copies of them."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from calibtui._core.messages import AgentRequest, OnStream, Reply, Request, ToolCall
from calibtui._providers import settings
from calibtui._providers.base import Client, ProviderError, Relayed
from calibtui._providers.dialect import DIALECTS, build_body
from calibtui._providers.draft import LIMITS
from calibtui._providers.failures import Abandoned, Failure, from_body
from calibtui._providers.json_values import Json, clean, dig
from calibtui._providers.relay.formats import FORMATS
from calibtui._providers.remote import RemoteProvider
from calibtui._providers.transport import PlainTransport, read_events

# A side question keeps the agent's other settings, and with them the provider's cache.
_OURS = ("schema", "tool_choice", "reasoning", "logprobs", "usage")
_PASSED_BACK = ("content-type", "retry-after", "request-id", "should-retry", "ratelimit")
_ABOUT_ROLES = r"alternate|after role 'tool'|\bsystem\b"


class Relay(RemoteProvider):
    """The same model as another provider, in the API that an agent speaks."""

    def __init__(self, parent: RemoteProvider, api: str) -> None:
        endpoint, self._format = parent._endpoint, FORMATS[api]
        self._root = "/v1" if endpoint.preset.dialect == "messages" else ""
        self._plain = PlainTransport(
            endpoint, self._root + self._format.path, parent._transport.credentials
        )
        super().__init__(parent._model, endpoint, self._plain, "native", parent._wait_scale)
        self._parent, self._api, self._dialect = parent, api, DIALECTS.get(api)
        self._progress = parent._progress
        if api != endpoint.preset.dialect:  # the API then decides how reasoning is switched off
            self._target = self._target._replace(service={"responses": "openai"}.get(api, ""))

    async def complete(self, request: Request, on_stream: OnStream) -> Reply:
        return await self._complete(request, on_stream)

    async def relay(
        self, request: AgentRequest, said: Request, client: Client, on_stream: OnStream
    ) -> Relayed:
        """Pass one request through, under the meter. `said` is its conversation.

        A failure reaches the agent as it came, since trying again is the agent's job.
        """
        limit = next((n for n in map(request.body.get, LIMITS) if isinstance(n, int)), None)
        events: list[Json] = []
        source, streamed = self._pass_through(request, client, events), request.body.get("stream")
        try:
            reply, draft = await self._billed(
                said, settings.Settings(limit), source, on_stream, streamed=bool(streamed)
            )
        except Failure as failure:
            return Relayed(None, {}, await self._explain(failure), failure.throttled)
        calls = [ToolCall(call.id, call.name, call.arguments) for call in draft.calls]
        # The agent knows each call by the server's id, even one that is empty or was used before.
        whole = tuple(map(_with_id, reply.message.tool_calls, calls))
        unique = len({call.id for call in whole}) == len(whole)
        message = replace(reply.message, native=None)  # the document holds that
        message = replace(message, tool_calls=whole) if unique else message
        document = clean(self._format.assemble(events, calls))
        return Relayed(replace(reply, message=message, sent={}), document)

    async def require_tools(self) -> None:
        """Raise if the server would drop an agent's tools unseen, and so fail its every attempt."""
        try:
            dropped = await self._parent._server_drops_tools()
        except Failure as failure:
            raise await self._explain(failure) from None
        if dropped:
            raise ProviderError(
                "model",
                f"The server would ignore the agent's tools, because the chat template of "
                f"{self._model} has no tools",
                "Start llama-server with a template that has them, using --chat-template-file.",
            )

    async def count_tokens(self, request: AgentRequest, client: Client) -> None:
        """Pass on a request that only counts tokens, which is free."""
        with suppress(Failure):
            async with self._plain.post(
                self._content(request), request, "/count_tokens"
            ) as response:
                await self._pass_whole(response, client)

    async def _pass_through(
        self, request: AgentRequest, client: Client, events: list[Json]
    ) -> AsyncGenerator[Any]:
        """Give the client each piece as it comes, and yield the events that they make."""
        async with self._plain.post(self._content(request), request) as response:
            if response.status_code != 200 or "json" in response.headers.get("content-type", ""):
                text = await self._pass_whole(response, client)
                events += self._events_of(text, response)
                for event in events:
                    yield event
                return

            async def passed_on() -> AsyncIterator[bytes]:
                await client.begin(200, _headers_for_client(response))
                async for chunk in response.aiter_bytes():
                    try:
                        await client.write(self._without_key(chunk))
                    except ConnectionError:  # the reply counts if its end had been passed on
                        return
                    yield chunk

            chunks = passed_on()
            async with aclosing(read_events(chunks)) as stream:
                async for event in stream:
                    events.append(event)
                    yield event
            await self._plain.read_to_end(chunks)

    async def _pass_whole(self, response: Any, client: Client) -> str:
        content = await response.aread()
        if response.status_code != 200:  # an error may quote the key, or part of it
            content = self._endpoint.scrub(response.text).encode()
        await client.begin(response.status_code, _headers_for_client(response))
        try:
            await client.write(self._without_key(content))
        except ConnectionError:
            raise Abandoned("the agent hung up") from None
        return str(response.text)

    def _events_of(self, text: str, response: Any) -> list[Json]:
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            document = msgspec.json.decode(text)
            if response.status_code == 200 and not dig(document, "error"):
                return self._format.stream(document)
        raise from_body(response.status_code, text, response.headers)

    def _without_key(self, content: bytes) -> bytes:
        key = self._endpoint.key  # a short placeholder could be part of any word
        return content.replace(key.encode(), b"[key]") if len(key) >= 16 else content

    def _content(self, request: AgentRequest) -> bytes:
        """Encode a request. The agent may name any model, but only this one is served."""
        return msgspec.json.encode(request.body | {"model": self._model})

    async def _look_up(self, request: Request) -> settings.Facts:
        same = self._api == self._endpoint.preset.dialect
        self._facts = await self._parent._look_up(request) if same else settings.Facts()
        return self._facts

    def _ladders(
        self, request: Request, facts: settings.Facts, limit: int | None, forbid: bool
    ) -> Iterator[settings.Ladder]:
        wanted = (*_OURS, *["max_tokens"] * bool(request.max_tokens))
        yield from (
            one for one in super()._ladders(request, facts, limit, forbid) if one.setting in wanted
        )
        joined = settings.Way(workaround="in_last_turn")
        yield settings.Ladder("roles", _ABOUT_ROLES, settings.Way(), joined)

    def _stream(self, request: Request, sent: Json) -> AsyncGenerator[Any]:
        return self._plain.stream(build_body(request, sent), request.base)


def _with_id(call: ToolCall, as_sent: ToolCall) -> ToolCall:
    return replace(call, id=clean(as_sent.id))


def _headers_for_client(response: Any) -> dict[str, str]:
    headers = response.headers.items()
    return {name: value for name, value in headers if any(part in name for part in _PASSED_BACK)}
