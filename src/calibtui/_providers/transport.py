"""Carrying JSON to a server and events back, for each of the three HTTP clients.

Each client is imported only when it is built, which takes up to two seconds: build in a thread.
"""

import asyncio
import os
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from typing import Any, Protocol

from calibtui._core.errors import InputError
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.failures import Abandoned, Failure, from_body, workspace_variable
from calibtui._providers.jsonish import Json
from calibtui._providers.sse import read_events
from calibtui._providers.variables import variable

CONNECT_SECONDS = 5.0
LOOKUP_SECONDS = 5.0
_IDLE_SECONDS = 4.0  # many servers close a connection after five, perhaps just as it is reused
_CLOSING_SECONDS = 0.1
MAX_EVENT_BYTES = 32_000_000  # or of a body that is not a stream
_NEVER_CONNECTED = ("ConnectError", "ConnectTimeout", "ProxyError", "InvalidURL")


class Transport(Protocol):
    def stream(self, body: Json) -> AsyncGenerator[Any]:
        """The decoded events of one reply. Raises Failure."""

    async def get(self, url: str, **params: str) -> Any:
        """One quick look-up. Raises Failure."""

    async def close(self) -> None: ...


def build(endpoint: Endpoint) -> Transport:
    return _Plain(endpoint) if endpoint.preset.dialect == "chat" else _Sdk(endpoint)


def _client_options(library: Any, endpoint: Endpoint) -> Json:
    direct = endpoint.loopback and endpoint.url.startswith("http:")
    # Loading the root certificates is slow, and plain HTTP to this machine needs none.
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if direct else library.create_ssl_context()
    return {
        "verify": trust,
        "timeout": library.Timeout(None, connect=CONNECT_SECONDS),  # the rest is for stalls.py
        "limits": library.Limits(max_connections=None, keepalive_expiry=_IDLE_SECONDS),
        "auth": endpoint.login,
        "trust_env": not direct,  # a proxy cannot reach this machine's own ports
        "follow_redirects": False,  # a key goes only where the user sent it
        "event_hooks": {"response": [_limit_events]},
    }


async def _limit_events(response: Any) -> None:
    """Each client would otherwise hold a whole event, or a whole error, however long."""
    read = response.aiter_bytes

    async def limited(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(read(*args, **kwargs)) as chunks:
            async for chunk in chunks:
                size = len(chunk) + (0 if b"data:" in chunk else size)
                if size > MAX_EVENT_BYTES:
                    raise Abandoned(f"it sent over {MAX_EVENT_BYTES // 10**6} MB at once")
                yield chunk

    response.aiter_bytes = limited


class _Sdk:
    """Uses the SDKs' untyped calls: the body goes out as built, and events come back as JSON."""

    def __init__(self, endpoint: Endpoint) -> None:
        options: Json = {
            "base_url": endpoint.url,
            "max_retries": 0,
            "default_query": endpoint.query,
        }
        self._sdk: Any
        self._client: Any
        self._http: Any
        if endpoint.preset.dialect == "messages":
            import anthropic

            self._sdk, self._path = anthropic, "/v1/messages"
            bearer = endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
            options["auth_token" if bearer else "api_key"] = endpoint.key
            if workspace := _workspace(endpoint):
                options["default_headers"] = {"anthropic-workspace-id": workspace}
            client: Any = anthropic.AsyncAnthropic
        else:
            import openai

            self._sdk, self._path = openai, "/responses"
            options["api_key"] = endpoint.key
            client = openai.AsyncOpenAI
        import httpx2

        self._http = httpx2
        http_client = httpx2.AsyncClient(**_client_options(httpx2, endpoint))
        self._client = client(http_client=http_client, **options)
        self._client.platform_headers()  # reads files the first time, so not on the event loop

    async def stream(self, body: Json) -> AsyncGenerator[Any]:
        with self._failures(answered=False):
            stream = await self._client.post(
                self._path,
                body=body,
                cast_to=object,
                stream=True,
                stream_cls=self._sdk.AsyncStream[object],
            )
        with self._failures(answered=True):
            async with stream:
                if _is_document(stream.response):
                    await stream.response.aread()
                    raise from_body(200, stream.response.text)
                async for event in stream:
                    yield event

    async def get(self, url: str, **params: str) -> Any:
        with self._failures(answered=False):
            options = {"timeout": LOOKUP_SECONDS, "params": params}
            return await self._client.get(url, cast_to=object, options=options)

    async def close(self) -> None:
        await self._client.close()

    @contextmanager
    def _failures(self, *, answered: bool) -> Iterator[None]:
        try:
            yield
        except self._sdk.APIStatusError as error:
            raise from_body(error.status_code, error.body, error.response.headers) from None
        except (self._sdk.APIConnectionError, self._http.HTTPError, OSError) as error:
            raise _broken(error, answered) from None
        except self._sdk.APIError as error:
            raise from_body(200, error.body or error.message) from None
        except (ValueError, RecursionError):
            raise Failure(200, "it sent something that is not JSON") from None


class _Plain:
    def __init__(self, endpoint: Endpoint) -> None:
        import httpx

        self._errors = (httpx.HTTPError, httpx.InvalidURL, OSError)
        self._endpoint = endpoint
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        options = _client_options(httpx, endpoint)
        self._new_client = partial(
            httpx.AsyncClient, headers=headers, params=endpoint.query, **options
        )
        self._clients = [self._new_client()]
        self._idle = [*self._clients]

    @contextmanager
    def _client(self) -> Iterator[Any]:
        """One to each request under way, since a pool slows with the square of its size."""
        if not self._idle:
            self._clients.append(self._new_client())
            self._idle.append(self._clients[-1])
        client = self._idle.pop()
        try:
            yield client
        finally:
            self._idle.append(client)

    async def stream(self, body: Json) -> AsyncGenerator[Any]:
        answered, url = False, f"{self._endpoint.url}/chat/completions"
        try:
            with self._client() as client:
                async with client.stream("POST", url, json=body) as response:
                    answered = True
                    if response.status_code != 200:
                        await response.aread()
                        raise from_body(response.status_code, response.text, response.headers)
                    chunks = response.aiter_bytes()
                    async with aclosing(read_events(chunks)) as events:
                        async for event in events:
                            yield event
                    await self._read_to_end(chunks)
        except self._errors as error:
            raise _broken(error, answered) from None

    async def _read_to_end(self, chunks: AsyncIterator[bytes]) -> None:
        """Only then can the connection be used again. The reply is whole, whatever happens here."""
        with suppress(Failure, *self._errors):  # which include TimeoutError
            async with asyncio.timeout(_CLOSING_SECONDS):
                async for _ in chunks:
                    pass

    async def get(self, url: str, **params: str) -> Any:
        try:
            with self._client() as client:
                response = await client.get(url, params=params, timeout=LOOKUP_SECONDS)
        except self._errors as error:
            raise _broken(error, answered=False) from None
        if response.status_code != 200:
            raise from_body(response.status_code, response.text, response.headers)
        try:
            return response.json()
        except (ValueError, RecursionError):
            raise Failure(200, "it sent something that is not JSON") from None

    async def close(self) -> None:
        for client in self._clients:
            await client.aclose()


def _workspace(endpoint: Endpoint) -> str:
    """The Anthropic workspace to act in, for a key that is not tied to one."""
    name = workspace_variable(endpoint)
    if not re.fullmatch(r"[\w-]*", workspace := variable(name), re.ASCII):
        raise InputError(f"{name} is not a workspace's id", "Copy it again: it begins wrkspc_.")
    return workspace


def _is_document(response: Any) -> bool:
    return bool(re.match("application/json|text/html", response.headers.get("content-type", "")))


def _broken(error: BaseException, answered: bool) -> Failure:
    """A connection that failed, described by its deepest cause."""
    words = "the connection was cut" if answered else "no answer"
    cause: BaseException | None = error
    connected = True
    for _ in range(10):
        if cause is None:
            break
        connected &= type(cause).__name__ not in _NEVER_CONNECTED
        if "Timeout" in type(cause).__name__:
            words = "timed out"
        elif isinstance(cause, ConnectionError) and cause.errno:
            words = os.strerror(cause.errno).lower()
        elif isinstance(cause, OSError) and cause.strerror:
            words = cause.strerror
        cause = cause.__cause__ or cause.__context__
    return Failure(200 if answered else None, words, connected=connected)
