"""The meter that every request to a model passes, including retries and second asks.

Whoever enforces a cap sets a meter around the work. It applies to all of that work's requests, and
to the tasks that it starts.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Protocol


class Charge(NamedTuple):
    tokens: int
    cost: float | None  # None where the price is unknown
    # Our own upper estimate of whatever the server did not report.
    unreported_tokens: int = 0
    unreported_cost: float = 0.0


FREE = Charge(0, 0.0)


class Quote(NamedTuple):
    """What a request may cost, before it is sent."""

    worst: Charge  # if the reply is as long as it may be
    usual: Charge  # if it is no longer than this model's replies have been
    limited: bool  # the request has a max_tokens of its own


# Called once as a request ends, with None if nothing is known of what it used.
Settle = Callable[[Charge | None], None]


class SpendingStopped(Exception):
    """The solver was not told of the limit, so reaching it is not the solver's failure."""


class Meter(Protocol):
    async def reserve(self, quote: Quote) -> Settle:
        """Wait until the request may be sent, or raise SpendingStopped."""


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metered(meter: Meter | None) -> Iterator[None]:
    """Apply a meter to the requests made inside. None keeps any meter that is already set."""
    token = _meter.set(meter or _meter.get())
    try:
        yield
    finally:
        _meter.reset(token)


async def reserve(quote: Quote) -> Settle:
    """Wait for the current meter to allow a request. Return the function that settles it."""
    meter = _meter.get()
    return await meter.reserve(quote) if meter else lambda paid: None
