"""The gate that every request to a model passes, each retry and re-ask too.

Whoever keeps a cap sets a meter around the work, and it holds for all that the work asks or starts.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from calibtui._core.messages import Reply


class Charge(NamedTuple):
    tokens: int
    cost: float | None  # None where the price is unknown


FREE = Charge(0, 0.0)

# Called once as a request ends, with None if the server did not say what it used.
Settle = Callable[[Charge | None], None]


class SpendingStopped(Exception):
    """The solver was not told of the limit, so reaching it is not the solver's failure."""


class Meter(Protocol):
    async def reserve(self, worst: Charge) -> Settle:
        """Wait until the request may be sent, or raise SpendingStopped."""


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metered(meter: Meter | None) -> Iterator[None]:
    """None leaves any meter that is already set."""
    token = _meter.set(meter or _meter.get())
    try:
        yield
    finally:
        _meter.reset(token)


async def reserve(worst: Charge) -> Settle:
    meter = _meter.get()
    return await meter.reserve(worst) if meter else lambda paid: None


@dataclass
class Bill:
    paid: Charge | None = None

    def pay_for(self, reply: Reply) -> None:
        if usage := reply.usage:
            self.paid = Charge(usage.input_tokens + usage.output_tokens, reply.cost)


@asynccontextmanager
async def billed(worst: Charge) -> AsyncIterator[Bill]:
    """Around one request. A bill that is left blank is taken at its worst."""
    settle, bill = await reserve(worst), Bill()
    try:
        yield bill
    finally:
        settle(bill.paid)
