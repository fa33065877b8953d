"""Reading a stream of server-sent events."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from calibtui._providers.failures import from_body


async def read_events(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Any]:
    """Decoded, and read more loosely than the standard allows.

    Servers leave out the blank line between events, mislabel the content type, and answer with
    one plain JSON document when they cannot stream or have an error to report.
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
