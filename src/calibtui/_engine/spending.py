"""A cap that holds while many requests run at once, and what continuations are likely to cost."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import msgspec

from calibtui._core.events import Acted, Event, Forecast, replies_in
from calibtui._core.messages import Usage
from calibtui._core.review import is_final
from calibtui._core.text import compact, dollars
from calibtui._core.timeline import Spend, opening, spend_of, steps_taken, verdict
from calibtui._providers.metering import Charge, Quote, Settle, SpendingStopped
from calibtui._providers.settings import DEFAULT_MAX_TOKENS
from calibtui._providers.worst_case import SERVERS_OWN_TOKENS, dearest_price

Unit = Literal["dollars", "tokens"]

CHARACTERS_A_TOKEN = 4  # for estimates, and never for a cap
_CAP_OVER_ESTIMATE = 2
_LEAST_CAP = {"dollars": 0.5, "tokens": 100_000}
_REQUESTS_AT_ONCE = 32  # that a default cap has room to reserve for
_ROUNDING = 1e-9
_NAMES_OF_MAX_TOKENS = ("max_tokens", "max_output_tokens", "max_completion_tokens")


def amount_text(amount: float, unit: Unit) -> str:
    return dollars(amount) if unit == "dollars" else f"{compact(round(amount))} tokens"


def amount_of(spend: Spend, unit: Unit) -> float:
    return spend.cost if unit == "dollars" else spend.tokens


@dataclass(frozen=True)
class Estimate:
    unit: Unit  # tokens where the price is unknown
    likely: float  # if each goes as the original did, and uses every step that it never reached
    high: float  # if each uses all its steps, every one as dear as the original's dearest
    known: bool = True
    request: float = 0.0  # about what a cap reserves for one

    @property
    def default_cap(self) -> float:
        room = _CAP_OVER_ESTIMATE * self.high + _REQUESTS_AT_ONCE * self.request
        return max(round(room, 2), _LEAST_CAP[self.unit])

    def __str__(self) -> str:
        if not self.known:
            return "The cost cannot be estimated from this episode."
        if not self.high:
            return "It costs nothing."
        likely, high = (amount_text(amount, self.unit) for amount in (self.likely, self.high))
        worst = f", or {high} if every step is used" if high != likely else ""
        return f"About {likely}{worst}." + (" The price is unknown." * (self.unit == "tokens"))


def estimate(
    events: Sequence[Event], steps: Sequence[int], rollouts: int, *, priced: bool = True
) -> Estimate:
    """From what the original spent on the steps that each continuation will take again.

    Without `priced`, as for another model, only its tokens are taken as a guide.
    """
    in_context = [event for event in events if not isinstance(event, Forecast) or event.handback]
    whole = spend_of(event for event in in_context if isinstance(event, Acted | Forecast))
    unit: Unit = "dollars" if priced and whole.replies and not whole.unpriced else "tokens"
    by_step: dict[int, float] = {}
    request, size = 0.0, 0
    for event in in_context:
        if isinstance(event, Acted | Forecast):
            spend, worst = spend_of([event]), _worst_like(event, unit, size)
            amount = amount_of(spend, unit) + spend.uncounted * worst  # as a cap would charge it
            by_step[event.step] = by_step.get(event.step, 0) + amount
            request = max(request, worst)
        if whole.uncounted:
            size += len(msgspec.json.encode(event))
    start = opening(events)
    budget, dearest = start.budget if start else 0, max(by_step.values(), default=0)
    likely = sum(amount for start in steps for step, amount in by_step.items() if step > start)
    if (grade := verdict(events)) and not is_final(grade):
        likely += len(steps) * dearest * max(budget - steps_taken(events), 0)
    high = sum(dearest * max(budget - start, 0) for start in steps)
    known = whole.replies > 0 and (unit == "dollars" or (whole.tokens > 0 and not whole.uncounted))
    return Estimate(unit, likely * rollouts, max(likely, high) * rollouts, known, request)


def _worst_like(event: Event, unit: Unit, bytes_before: int) -> float:
    """What a cap would reserve to ask for this event's last reply again."""
    reply = next(reversed(replies_in(event)), None)
    if reply is None or not reply.sent:
        return 0
    limits = (reply.sent["settings"].get(name) for name in _NAMES_OF_MAX_TOKENS)
    read = (reply.usage.input_tokens if reply.usage else bytes_before) + SERVERS_OWN_TOKENS
    written = next(filter(None, limits), DEFAULT_MAX_TOKENS)
    if unit == "tokens":
        return read + written
    return dearest_price(reply.sent["participant"], Usage(read, written)) or 0.0


def too_small(limit: float, worst: float, unit: Unit) -> tuple[str, str]:
    """The cause and the mend."""
    return (
        f"The cap of {amount_text(limit, unit)} is too small for even one request, which could "
        f"use {amount_text(worst, unit)}",
        "Raise the cap, or set a lower max_tokens.",
    )


class Cap:
    """A meter. A request goes only if its worst case fits beside those under way."""

    def __init__(self, limit: float, unit: Unit, spend: Spend | None = None) -> None:
        self.limit, self.unit, self.spend = limit, unit, spend or Spend()
        self.largest = 0.0  # of the worst cases so far
        self.blind = False  # something was spent at a price that is unknown
        self._under_way: list[Charge] = []
        self._queue = asyncio.Lock()  # in turn, or small requests could keep a large one waiting
        self._settled = asyncio.Event()

    @property
    def spent(self) -> float:
        """As the servers reported it."""
        return amount_of(self.spend, self.unit)

    @property
    def estimated(self) -> float:
        return self.spend.estimated_cost if self.unit == "dollars" else self.spend.estimated_tokens

    def has_room_for(self, amount: float) -> bool:
        return not self.blind and self.spent + self.estimated + amount <= self.limit + _ROUNDING

    def amount(self, charge: Charge) -> float | None:
        return charge.cost if self.unit == "dollars" else charge.tokens

    @property
    def shortfall(self) -> str:
        """Why no more may be spent."""
        if self.blind:
            return "A cap in dollars cannot be kept, since the price is unknown. Cap tokens."
        if self.largest > self.limit:
            return ". ".join(too_small(self.limit, self.largest, self.unit))
        words = f"The cap of {amount_text(self.limit, self.unit)} has no room for more"
        if self.largest:
            words += f", since one request could use {amount_text(self.largest, self.unit)}"
        if self.estimated:
            allowed = amount_text(self.estimated, self.unit)
            words += f". An estimated {allowed} of it went on replies that reported no usage"
        return f"{words}."

    async def reserve(self, quote: Quote) -> Settle:
        worst = quote.worst
        if self.limit < math.inf and self.amount(worst) != 0:
            self.largest = max(self.largest, self.amount(worst) or 0)
            async with self._queue:
                while not self._fits(worst):
                    self._settled.clear()
                    await self._settled.wait()
        self._under_way.append(worst)
        return partial(self._settle, worst)

    def _fits(self, worst: Charge) -> bool:
        """Whether it does now. Raises SpendingStopped if it never will."""
        if not self.has_room_for(self.amount(worst) or 2 * _ROUNDING):
            raise SpendingStopped(self.shortfall)
        amounts = [amount for amount in map(self.amount, (worst, *self._under_way)) if amount != 0]
        if None in amounts:  # one of unknown price goes alone, in case its reply gives the price
            return len(amounts) == 1
        return self.has_room_for(math.fsum(filter(None, amounts)))

    def _settle(self, worst: Charge, paid: Charge | None) -> None:
        self._under_way.remove(worst)
        spend = self.spend
        if paid is None:
            spend.estimated_tokens += worst.tokens
            spend.estimated_cost += worst.cost or 0.0
        else:
            spend.tokens += paid.tokens
            spend.cost += paid.cost or 0.0
            spend.estimated_tokens += paid.unreported_tokens
            spend.estimated_cost += paid.unreported_cost
        if (paid or worst).cost is None:
            spend.unpriced += 1
            self.blind = self.unit == "dollars" and self.limit < math.inf
        self._settled.set()
