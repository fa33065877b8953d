"""Carries JSON to a server and events back, through a provider's SDK or through plain HTTP."""

import asyncio
import json
import os
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any, Protocol
from urllib.parse import parse_qsl

import msgspec

from calibtui._core.messages import AgentRequest
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.failures import Abandoned, Failure, from_body
from calibtui._providers.json_values import Json

CONNECT_SECONDS = 5.0
LOOKUP_SECONDS = 5.0
_IDLE_SECONDS = 4.0  # many servers close a connection after five, perhaps just as it is reused
_CLOSING_SECONDS = 0.1
MAX_EVENT_BYTES = 32_000_000  # or of a body that is not a stream
_DESCRIBES_SDK = re.compile("x-stainless|user-agent|accept|content-type", re.IGNORECASE)
_NEVER_CONNECTED = ("ConnectError", "ConnectTimeout", "ProxyError", "InvalidURL")


class Transport(Protocol):
    credentials: dict[str, str]  # the headers that say who is asking

    def stream(self, body: Json) -> AsyncGenerator[Any]:
        """Post a body, and yield the decoded events of its reply. Raises Failure."""

    async def get(self, url: str, **params: str) -> Any:
        """Fetch a JSON document, with a short timeout. Raises Failure."""

    async def close(self) -> None: ...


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
    """Limit the size of one event or error body, which a client would otherwise hold whole."""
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


class SdkTransport:
    """Uses the SDKs' untyped calls: the body goes out as built, and events come back as JSON."""

    def __init__(self, endpoint: Endpoint, path: str, sdk: Any, client: Any, options: Json) -> None:
        import httpx  # noqa: F401  An SDK looks into it, and fails if a thread is still importing it.
        import httpx2

        self._sdk, self._http, self._path = sdk, httpx2, path
        self._client = client(
            base_url=endpoint.url,
            max_retries=0,
            default_query=endpoint.query,
            http_client=httpx2.AsyncClient(**_client_options(httpx2, endpoint)),
            **options,
        )
        self._client.platform_headers()  # reads files the first time, so not on the event loop
        self.credentials = {
            name.lower(): value
            for name, value in (self._client.default_headers | self._client.auth_headers).items()
            if isinstance(value, str) and not _DESCRIBES_SDK.match(name)
        }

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


class PlainTransport:
    """Posts JSON with a bearer key through httpx, and reads server-sent events."""

    def __init__(
        self, endpoint: Endpoint, path: str, credentials: dict[str, str] | None = None
    ) -> None:
        import httpx

        self._errors = (httpx.HTTPError, httpx.InvalidURL, OSError)
        self._url = endpoint.url + path
        bearer = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        self.credentials = headers = bearer if credentials is None else credentials
        options = _client_options(httpx, endpoint)
        self._new_client = partial(
            httpx.AsyncClient, headers=headers, params=endpoint.query, **options
        )
        self._clients = [self._new_client()]
        self._idle = [*self._clients]

    @contextmanager
    def _client(self) -> Iterator[Any]:
        """Lend each request a client of its own, since a pool slows with the square of its size."""
        if not self._idle:
            self._clients.append(self._new_client())
            self._idle.append(self._clients[-1])
        client = self._idle.pop()
        try:
            yield client
        finally:
            self._idle.append(client)

    @asynccontextmanager
    async def post(
        self, content: bytes, like: AgentRequest | None = None, suffix: str = ""
    ) -> AsyncIterator[Any]:
        """Post JSON, with the headers and query of an agent's request, and yield the response."""
        theirs = like.headers.items() if like else ()
        ours = self.credentials.keys() - {"anthropic-version"}
        headers = {name: value for name, value in theirs if name not in ours}
        headers["content-type"] = "application/json"
        query, answered = dict(parse_qsl(like.query if like else "")), False
        try:
            with self._client() as client:
                sending = {
                    "content": content,
                    "headers": headers,
                    "params": query | {**client.params},
                }
                async with client.stream("POST", self._url + suffix, **sending) as response:
                    answered = True
                    yield response
        except self._errors as error:
            raise _broken(error, answered) from None

    async def stream(self, body: Json, like: AgentRequest | None = None) -> AsyncGenerator[Any]:
        async with self.post(msgspec.json.encode(body), like) as response:
            if response.status_code != 200:
                await response.aread()
                raise from_body(response.status_code, response.text, response.headers)
            chunks = response.aiter_bytes()
            async with aclosing(read_events(chunks)) as events:
                async for event in events:
                    yield event
            await self.read_to_end(chunks)

    async def read_to_end(self, chunks: AsyncIterator[bytes]) -> None:
        """Drain the response so that the connection can be reused.

        Errors are ignored, since the reply is already complete.
        """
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


def _is_document(response: Any) -> bool:
    return bool(re.match("application/json|text/html", response.headers.get("content-type", "")))


def _broken(error: BaseException, answered: bool) -> Failure:
    """Describe a failed connection by its deepest cause."""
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


async def read_events(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Any]:
    """Decode server-sent events, more leniently than the standard allows.

    Servers leave out the blank line between events, mislabel the content type, and answer with one
    plain JSON document when they cannot stream or have an error to report.
    """
    data = document = ""
    streamed = is_error = False
    async for line in _lines(chunks):
        name, _, value = line.partition(":")
        if name in ("data", "error"):
            streamed = True
            if value.strip() == "[DONE]":
                break
            continued, data = bool(data.strip()), data + value
            if continued and not value.rstrip().endswith(("}", "]")):
                continue
            try:
                event = json.loads(data)
            except (ValueError, RecursionError):
                continue  # it may go on in the next line
            if is_error or name == "error":
                raise from_body(200, event)
            data = ""
            yield event
        elif name == "event":
            is_error = value.strip() == "error"
        elif not line and data.strip():
            break
        elif name and not streamed:
            document += line
    if data.strip():
        raise from_body(200, data if is_error else "it sent an event that is not whole JSON")
    if document and not streamed:
        try:
            event = json.loads(document)
        except (ValueError, RecursionError):
            event = None
        if not isinstance(event, dict) or "choices" not in event:
            raise from_body(200, document)
        yield event


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[str]:
    # Split as bytes: str.splitlines would also break at U+2028, which JSON may hold unescaped.
    rest = bytearray()
    async for chunk in chunks:
        rest += chunk
        if b"\n" not in chunk:
            continue
        *lines, rest = rest.split(b"\n")
        for line in lines:
            yield line.rstrip(b"\r").decode("utf-8-sig", "replace")
    if rest:
        yield rest.decode("utf-8-sig", "replace")
