"""The HTTP server that an outside agent takes for its provider. It serves one episode."""

import asyncio
import json
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NoReturn

import msgspec
from aiohttp import web

from calibtui._core.messages import AgentRequest, Request
from calibtui._core.text import listed
from calibtui._providers.catalog import PRESETS
from calibtui._providers.json_values import Json, clean
from calibtui._providers.relay import policy
from calibtui._providers.relay.formats import FORMATS, conversation_of

MAX_REQUEST_BYTES = 32 * 2**20
_MOST_AT_ONCE = 64
_LAST_REPLY_SECONDS = 5.0
_NOT_PASSED_ON = (
    *("host", "connection", "keep-alive", "upgrade", "expect", "transfer-encoding", "cookie"),
    *("content-", "accept-encoding", "proxy-", "authorization", "x-api-key", "api-key"),
    *("x-goog-api-key", "openai-organization", "openai-project", "anthropic-workspace"),
)
# What aiohttp would log are an agent's broken requests, which must not be printed over the app.
_SILENT_LOG = logging.Logger(__name__, logging.CRITICAL + 1)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Call:
    """One request of the agent's, and the way back to it."""

    def __init__(self, http: web.Request, request: AgentRequest, said: Request) -> None:
        self.request, self.said = request, said
        self.counts_tokens = http.path.endswith("/count_tokens")
        self.response: web.StreamResponse | None = None
        self.before_answer: Awaitable[object] | None = None
        self.hung_up = False  # before it had all of its answer
        self._http = http

    @property
    def abandoned(self) -> bool:
        return self._http.transport is None or self._http.transport.is_closing()

    async def begin(self, status: int, headers: dict[str, str]) -> None:
        if self.before_answer:
            await asyncio.shield(self.before_answer)
        self.response = web.StreamResponse(status=status, headers=headers)
        with suppress(ConnectionError):
            await self.response.prepare(self._http)

    async def write(self, content: bytes) -> None:
        assert self.response is not None
        try:
            await self.response.write(content)
        except ConnectionError:
            self.hung_up = True
            raise

    def serve_again(self, document: Json) -> None:
        """Answer with a recorded reply."""
        if not self.request.body.get("stream"):
            self.response = web.json_response(document)
            return
        events = FORMATS[self.request.api].stream(document)
        named = (f"event: {one['type']}\n" if "type" in one else "" for one in events)
        text = "".join(
            f"{name}data: {json.dumps(one)}\n\n" for name, one in zip(named, events, strict=True)
        )
        text += "data: [DONE]\n\n" * (self.request.api == "chat")
        self.response = web.Response(text=text, content_type="text/event-stream")

    def refuse(self, status: int, why: str) -> None:
        """Answer with an error of our own, or cut an answer that has begun."""
        if self.response is None:
            self.response = _error(status, why)
        elif self.response.status == 200 and self._http.transport:
            self._http.transport.close()


class Proxy:
    def __init__(
        self,
        participant: str,
        answer: Callable[[Call], Awaitable[None]],
        refused: Callable[[str, bool], None],
        *,
        confined: bool,
    ) -> None:
        """`refused` is told why a request got no further, and whether it was unreadable.

        A `confined` agent may not have the provider act for it.
        """
        self._participant, self._confined = participant, confined
        self._apis = PRESETS[participant.partition("/")[0]].apis
        self._answer, self._refused = answer, refused
        self._under_way: set[asyncio.Task[object]] = set()

    @asynccontextmanager
    async def serving(self, listener: socket.socket, prefix: str = "") -> AsyncIterator[None]:
        """Answer on a listening socket, under a path that may be a secret."""
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_get(f"{prefix}/v1/models", self._list_models)
        for api, format in FORMATS.items():
            app.router.add_post(f"{prefix}/v1{format.path}", partial(self._handle, api))
        app.router.add_post(f"{prefix}/v1/messages/count_tokens", partial(self._handle, "messages"))
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, logger=_SILENT_LOG)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield
        finally:
            for task in self._under_way:
                task.cancel()
            await asyncio.gather(*self._under_way, return_exceptions=True)
            await runner.cleanup()

    async def finish_replies(self) -> None:
        """Wait briefly for calls under way, as an agent may leave once it has its last reply."""
        if self._under_way:
            await asyncio.wait(self._under_way, timeout=_LAST_REPLY_SECONDS)

    async def _list_models(self, http: web.Request) -> web.Response:
        model = {"id": self._participant.partition("/")[2], "object": "model", "type": "model"}
        return web.json_response({"object": "list", "data": [model], "has_more": False})

    async def _handle(self, api: str, http: web.Request) -> web.StreamResponse:
        if len(self._under_way) >= _MOST_AT_ONCE:
            return _error(429, f"over {_MOST_AT_ONCE} requests at once")
        if api not in self._apis:
            served = listed([FORMATS[one].title for one in self._apis])
            why = (
                f"it used the {FORMATS[api].title} API, but {self._participant} takes only {served}"
            )
            return self._refuse(404, why, unreadable=True)
        try:
            request = AgentRequest(
                api, _decoded(await http.read()), _headers(http), http.query_string
            )
            call = Call(http, request, conversation_of(request))
            forbidden = self._confined and policy.forbidden(request.body)
        except web.HTTPRequestEntityTooLarge:
            why = f"its request is over {MAX_REQUEST_BYTES >> 20} MB"
            return self._refuse(413, why, unreadable=True)
        except _MALFORMED as error:
            what = f"{'it lacks ' * isinstance(error, KeyError)}{error}"
            why = f"its request is not valid {FORMATS[api].title} ({what[:100]})"
            return self._refuse(400, why, unreadable=True)
        if forbidden:
            why = (
                f"it asked for {forbidden}, which would let a sandboxed agent act through the "
                "provider"
            )
            return self._refuse(400, why, unreadable=False)
        task = asyncio.current_task()
        assert task is not None
        self._under_way.add(task)
        try:
            await self._answer(call)
        finally:
            self._under_way.discard(task)
        return _error(503, "the episode is over") if call.response is None else call.response

    def _refuse(self, status: int, why: str, *, unreadable: bool) -> web.Response:
        self._refused(why, unreadable)
        return _error(status, f"refused the agent's request: {why}")


def _decoded(content: bytes) -> Json:
    try:
        return msgspec.json.decode(content, type=Json)
    except msgspec.DecodeError:  # JavaScript writes half a surrogate pair where it cuts a string
        return dict(clean(json.loads(content, parse_constant=_not_json)).items())


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _headers(http: web.Request) -> dict[str, str]:
    found = {name.lower(): value for name, value in http.headers.items()}
    return {
        name: value
        for name, value in found.items()
        if not name.startswith(_NOT_PASSED_ON) and value.isascii()
    }


def _error(status: int, why: str) -> web.Response:
    """Word an error in a shape that the clients of all three APIs read."""
    error = {"type": "invalid_request_error" if status < 500 else "api_error"}
    body = {"type": "error", "error": error | {"message": f"calibtui: {why}"}}
    return web.json_response(body, status=status)
