"""Stores an outside agent's requests so that what they send again is kept only once."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec

from calibtui._core.events import Auxiliary, Event, PackedRequest, Requested
from calibtui._core.messages import AgentRequest


class RequestPool:
    """Every distinct message, tool and setting of an episode's requests, in the order first seen.

    A packed request names its parts by their places here, so it must be recorded before the next
    one is packed.
    """

    def __init__(self, events: Iterable[Event]) -> None:
        packed = (one.request for one in events if isinstance(one, Requested | Auxiliary))
        self._values: list[Any] = [value for request in packed for value in request.added]
        self._places: dict[bytes, int] = {}

    def pack(self, request: AgentRequest) -> PackedRequest:
        self._places = self._places or {_digest(one): at for at, one in enumerate(self._values)}
        known, fields = len(self._values), dict[str, int | tuple[tuple[int, int], ...]]()
        for name, value in request.body.items():
            is_list = isinstance(value, list)
            fields[name] = _runs(map(self._place, value)) if is_list else self._place(value)
        headers = self._place(request.headers)
        return PackedRequest(request.api, fields, headers, (*self._values[known:],), request.query)

    def unpack(self, packed: PackedRequest) -> AgentRequest:
        """Rebuild a request. Raises IndexError if it names a part that the pool lacks."""
        values = self._values
        body = {
            name: values[where]
            if isinstance(where, int)
            else [values[at] for start, stop in where for at in range(start, stop)]
            for name, where in packed.fields.items()
        }
        return AgentRequest(packed.api, body, values[packed.headers], packed.query)

    def _place(self, value: Any) -> int:
        place = self._places.setdefault(_digest(value), len(self._values))
        if place == len(self._values):
            self._values.append(value)
        return place


def _digest(value: Any) -> bytes:
    return hashlib.sha256(msgspec.json.encode(value)).digest()


def _runs(places: Iterable[int]) -> tuple[tuple[int, int], ...]:
    runs: list[tuple[int, int]] = []
    for place in places:
        start = runs.pop()[0] if runs and runs[-1][1] == place else place
        runs.append((start, place + 1))
    return tuple(runs)
