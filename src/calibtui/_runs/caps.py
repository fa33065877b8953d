"""The cap on a paid action, which holds while many requests run at once.

A cap that the user chose is a promise, so requests under way are counted at their worst case. The
default cap only has to stop a runaway, so it counts them at their usual cost and holds none back.
"""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from calibtui._core.errors import InputError
from calibtui._core.text import compact, dollars, listed
from calibtui._core.timeline import Spend
from calibtui._providers.metering import FREE, Charge, Quote, Settle, SpendingStopped

Unit = Literal["dollars", "tokens"]
Save = Callable[[Spend], Awaitable[None]]

CAP_OVER_ESTIMATE = 3
LEAST_CAP: dict[Unit, float] = {"dollars": 5.0, "tokens": 2_000_000}
UNKNOWN_COST = 1e-6  # as the guess for a job that is not free, but has no estimate of its own
_ROUNDING = 1e-9
_AMOUNT = re.compile(r"\$?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?(?: *([km]?) *(tokens?))?")
_THOUSANDS = re.compile(r"\$?[1-9]\d{0,2}(,\d{3})+(?![\d,]).*")


def amount_text(amount: float, unit: Unit) -> str:
    return dollars(amount) if unit == "dollars" else f"{compact(round(amount))} tokens"


class Limit(NamedTuple):
    """A cap as the user gave it."""

    amount: float  # infinite for none
    unit: Unit


def parse_limit(text: str) -> Limit | None:
    """Read "20", "5M tokens" or "none". Empty text asks for the default cap, and gives None."""
    words = text.strip().lower()
    if words in ("", "none"):
        return Limit(math.inf, "dollars") if words else None
    # A comma groups thousands in 100,000, and is a decimal point in 0,5.
    if found := _AMOUNT.fullmatch(words.replace(",", "" if _THOUSANDS.fullmatch(words) else ".")):
        amount = float(found[1] + (found[2] or "")) * {"k": 1e3, "m": 1e6}.get(found[3], 1)
        if 0 < amount < math.inf:
            return Limit(math.ceil(amount), "tokens") if found[4] else Limit(amount, "dollars")
    raise InputError(
        f"The cap cannot be '{text}'",
        "Give dollars above zero, such as 20; or tokens, such as '5M tokens'; or none.",
    )


class CostEstimate(NamedTuple):
    """What some work is likely to use, and what it may use if it takes every step and thinks."""

    tokens: float = 0.0
    cost: float = 0.0  # of the models whose price is known
    high_tokens: float = 0.0  # both of these leave out models that run free
    high_cost: float = 0.0
    unpriced: tuple[str, ...] = ()
    guessed: bool = False  # from the lengths of the prompts, not from earlier episodes

    @property
    def free(self) -> bool:
        return not (self.high_cost or self.unpriced)

    @property
    def default_limit(self) -> Limit:
        unit: Unit = "tokens" if self.unpriced else "dollars"
        room = CAP_OVER_ESTIMATE * (self.high_tokens if self.unpriced else self.high_cost)
        return Limit(max(math.ceil(room), LEAST_CAP[unit]), unit)

    def times(self, count: float) -> "CostEstimate":
        if not count:
            return CostEstimate()
        tokens, cost, high_tokens, high_cost = (amount * count for amount in self[:4])
        return CostEstimate(tokens, cost, high_tokens, high_cost, self.unpriced, self.guessed)

    def plus(self, other: "CostEstimate") -> "CostEstimate":
        tokens, cost, high_tokens, high_cost = map(sum, zip(self[:4], other[:4], strict=True))
        unpriced = tuple(dict.fromkeys((*self.unpriced, *other.unpriced)))
        guessed = self.guessed or other.guessed
        return CostEstimate(tokens, cost, high_tokens, high_cost, unpriced, guessed)

    def __str__(self) -> str:
        tokens = amount_text(self.tokens, "tokens")
        if self.free:
            return f"About {tokens}, which cost nothing." if self.tokens else "It costs nothing."
        if not self.unpriced:
            return (
                f"About {dollars(self.cost)} ({tokens}); high estimate {dollars(self.high_cost)}."
            )
        high = amount_text(max(self.high_tokens, self.tokens), "tokens")
        rest = f"; the rest cost about {dollars(self.cost)}" if self.cost else ""
        return (
            f"About {tokens}; high estimate {high}. "
            f"The price of {listed(self.unpriced)} is unknown{rest}."
        )


def too_small(limit: float, needed: float, unit: Unit) -> tuple[str, str]:
    """Return the cause and the remedy, for a cap that no request fits under."""
    return (
        f"The cap of {amount_text(limit, unit)} is too small for even one request, which could "
        f"use {amount_text(needed, unit)}",
        "Raise the cap, or set a lower max_tokens.",
    )


def check_limit(limit: Limit | None, estimate: CostEstimate) -> None:
    """Refuse a cap in dollars on a model with no price. OpenRouter reports each reply's own."""
    unpriced = [name for name in estimate.unpriced if not name.startswith("openrouter/")]
    if limit and limit.unit == "dollars" and limit.amount < math.inf and unpriced:
        raise InputError(
            f"A cap in dollars cannot be kept, since the price of {unpriced[0]} is unknown",
            "Cap tokens instead, as in '5M tokens', or with token_cap in a study's file.",
        )


def cap_for(
    estimate: CostEstimate,
    limit: Limit | None,
    spend: Spend | None = None,
    save: Save | None = None,
    *,
    afresh: bool = False,
) -> "Cap":
    """Return the cap on some work: the user's, or else the default for its estimate.

    `spend` is what earlier runs have used. It counts against the user's cap, unless that is to
    start `afresh`, as the default always does.
    """
    check_limit(limit, estimate)
    cap = Cap(*(limit or estimate.default_limit), spend, default=limit is None, save=save)
    cap.estimate = estimate
    if cap.default or afresh:
        cap.limit += cap.spent + cap.estimated
    return cap


@dataclass(eq=False)
class Ticket:
    """One job's meter."""

    cap: "Cap"
    kind: Hashable  # jobs that are expected to cost alike
    guess: float  # what it may cost, until one of its kind has finished
    spent: float = 0.0

    async def reserve(self, quote: Quote) -> Settle:
        return await self.cap.reserve(quote, self)

    def count_earlier(self, tokens: int, cost: float) -> None:
        """Count what a resumed job spent before, so that the cap learns its whole cost."""
        self.spent = cost if self.cap.unit == "dollars" else tokens


class Cap:
    """A spending limit. It lets a request go only if it fits beside those under way."""

    def __init__(
        self,
        limit: float,
        unit: Unit,
        spend: Spend | None = None,
        *,
        default: bool = False,
        save: Save | None = None,
    ) -> None:
        self.limit, self.unit, self.spend, self.default = limit, unit, spend or Spend(), default
        self.estimate = CostEstimate()
        self.largest = 0.0  # of the requests so far
        self.blind = False  # something was spent at a price that is unknown
        self.stopped = ""  # why work was refused, once some has been
        self.on_spend: Callable[[], None] = lambda: None
        self._save = save
        self._free_tokens = 0  # which the default cap does not count
        self._under_way: list[Quote] = []
        self._queue = asyncio.Lock()  # in turn, or small requests could keep a large one waiting
        self._settled = asyncio.Event()
        self._begun = False
        self._tickets: set[Ticket] = set()
        self._dearest_job: dict[Hashable, float] = {}
        self._finished: Counter[Hashable] = Counter()

    @property
    def spent(self) -> float:
        """The amount spent, as the servers reported it."""
        return self.spend.cost if self.unit == "dollars" else self.spend.tokens

    @property
    def estimated(self) -> float:
        return self.spend.estimated_cost if self.unit == "dollars" else self.spend.estimated_tokens

    @property
    def applies(self) -> bool:
        """Whether it could stop anything, and so is worth showing."""
        return self.limit < math.inf and not (self.default and self.estimate.free)

    @property
    def plan(self) -> str:
        """The estimate and the cap, as sentences to show before the work begins."""
        estimate, which = self.estimate, "default cap" if self.default else "cap"
        words = [str(estimate)]
        if self.applies:
            words.append(f"The {which} is {amount_text(self.limit, self.unit)}.")
        elif not estimate.free:
            words.append("There is no cap.")
        if estimate.guessed and not estimate.free:
            words.append("The estimate is a guess from the prompts' lengths.")
        return " ".join(words)

    @property
    def total(self) -> str:
        """What has been spent, and of how much. Empty if there is nothing to say."""
        spend = self.spend
        words = f"{compact(spend.tokens)} tokens" if spend.tokens else ""
        if spend.cost:
            words = f"{dollars(spend.cost)}{'+' * bool(spend.unpriced)} ({words})"
        if self.estimated or spend.estimated_tokens:
            unit = self.unit if self.estimated else "tokens"
            allowed = amount_text(self.estimated or spend.estimated_tokens, unit)
            words += f"{' and ' * bool(words)}an estimated {allowed} unreported"
        if not self.applies:
            return words
        return f"{words or amount_text(0, self.unit)} of {amount_text(self.limit, self.unit)}"

    @property
    def outlook(self) -> str:
        """The estimate and the cap in a few words. Empty for free work."""
        estimate = self.estimate
        if estimate.free:
            return ""
        likely = amount_text(estimate.tokens, "tokens") if estimate.unpriced else None
        cap = f"cap {amount_text(self.limit, self.unit)}" if self.applies else "no cap"
        return f"about {likely or dollars(estimate.cost)} · {cap}"

    @property
    def status(self) -> str:
        """The running total before the outlook, for a status line."""
        so_far = compact(self.spend.tokens) if self.estimate.unpriced else dollars(self.spend.cost)
        return self.outlook and f"{so_far}{'+' * bool(self.estimated)} of {self.outlook}"

    @property
    def shortfall(self) -> str:
        """Why no more may be spent."""
        if self.blind:
            return "A cap in dollars cannot be kept, since the price is unknown. Cap tokens."
        if self.largest > self.limit:
            return ". ".join(too_small(self.limit, self.largest, self.unit))
        which = "default cap" if self.default else "cap"
        words = f"The {which} of {amount_text(self.limit, self.unit)} has no room for more"
        if (job := max(self._dearest_job.values(), default=0)) > self.largest:
            words += f", since one more attempt could use {amount_text(job, self.unit)}"
        elif self.largest:
            words += f", since one request could use {amount_text(self.largest, self.unit)}"
        if self.estimated:
            allowed = amount_text(self.estimated, self.unit)
            words += f". An estimated {allowed} of it went on replies that reported no usage"
        return f"{words}."

    def guess_from(self, each: CostEstimate) -> float:
        """Return what one job is likely to take from this cap."""
        if each.free and (self.default or self.unit == "dollars"):
            return 0.0
        return each.tokens if self.unit == "tokens" else each.cost or UNKNOWN_COST

    def admit(self, kind: Hashable, guess: float) -> Ticket | None:
        """Return a ticket if this job and all running ones fit, each at the highest cost yet seen.

        Cutting jobs off half-way would drop the long ones, and bias the rest. The highest cost of a
        few says little about many, so under the user's cap no more of a kind run at once than have
        finished. A job costs more than n others with a chance of 1 in n + 1.
        """
        ticket = Ticket(self, kind, guess)
        if self.limit < math.inf and guess:
            alike = sum(other.kind == kind for other in self._tickets)
            if self.stopped or (not self.default and alike >= max(self._finished[kind], 1)):
                return None
            promised = sum(map(self._still_to_come, (ticket, *self._tickets)))
            if not self._has_room_for(promised + self.largest):  # its last request must fit too
                self.stopped = "" if self._tickets else self.shortfall
                return None
        self._tickets.add(ticket)
        return ticket

    def release(self, ticket: Ticket, *, finished: bool) -> None:
        self._tickets.discard(ticket)
        if finished:
            self._finished[ticket.kind] += 1
            dearest = self._dearest_job.get(ticket.kind, 0)
            self._dearest_job[ticket.kind] = max(dearest, ticket.spent)

    async def reserve(self, quote: Quote, ticket: Ticket | None = None) -> Settle:
        """Wait until a request fits under the cap. Return the function that settles it."""
        own = self._amount(self._allowance(quote))
        if self.limit < math.inf and (own != 0 or quote.worst.cost is None):
            self.largest = max(self.largest, own or 0)
            async with self._queue:
                while not self._fits(own):
                    self._settled.clear()
                    await self._settled.wait()
            self._begun = True
        self._under_way.append(quote)
        settle = partial(self._settle, quote, ticket)
        if self.limit < math.inf and not self.default:
            try:
                await self.save()  # first, so that a killed run has still been charged for it
            except BaseException:
                settle(FREE)
                raise
        return settle

    async def save(self) -> None:
        """Store the spending, with the requests under way counted as an estimate."""
        if self._save:
            spend, under_way = replace(self.spend), list(map(self._allowance, self._under_way))
            spend.estimated_tokens += sum(charge.tokens for charge in under_way)
            spend.estimated_cost += sum(charge.cost or 0.0 for charge in under_way)
            await self._save(spend)

    def _allowance(self, quote: Quote) -> Charge:
        """Return the room that a request needs, which is its charge if it reports no usage."""
        return quote.worst if quote.limited and not self.default else quote.usual

    def _amount(self, charge: Charge) -> float | None:
        if self.unit == "dollars":  # of a server that gives prices only afterwards, it is None
            return (charge.cost or 0.0) if self.default else charge.cost
        return 0 if self.default and charge.cost == 0 else charge.tokens

    def _has_room_for(self, amount: float) -> bool:
        used = self.spent + self.estimated - self._free_tokens
        return not self.blind and used + amount <= self.limit + _ROUNDING

    def _fits(self, own: float | None) -> bool:
        """Whether a request fits now. Raises SpendingStopped if it never will."""
        if self.default and not self._begun:
            return True  # or resuming a very long conversation could never get further
        if not self._has_room_for(own or 2 * _ROUNDING):
            self.stopped = self.shortfall
            raise SpendingStopped(self.stopped)
        others = (quote.usual if self.default else quote.worst for quote in self._under_way)
        amounts = [amount for amount in (own, *map(self._amount, others)) if amount != 0]
        if None in amounts:  # one of unknown price goes alone, in case its reply gives the price
            return len(amounts) == 1
        return self._has_room_for(math.fsum(filter(None, amounts)))

    def _settle(self, quote: Quote, ticket: Ticket | None, paid: Charge | None) -> None:
        self._under_way.remove(quote)
        tokens, cost, *_ = self._allowance(quote)
        # A server that does not count may also hide reasoning, which the user's cap allows for.
        if paid is None or (not self.default and 0 < paid.unreported_tokens < tokens):
            paid = Charge(0, None if cost is None else 0.0, tokens, cost or 0.0)
        spend, before = self.spend, self.spent + self.estimated - self._free_tokens
        spend.tokens += paid.tokens
        spend.cost += paid.cost or 0.0
        spend.estimated_tokens += paid.unreported_tokens
        spend.estimated_cost += paid.unreported_cost
        if self.unit == "tokens" and self._amount(quote.worst) == 0:
            self._free_tokens += paid.tokens + paid.unreported_tokens
        if paid.cost is None:
            spend.unpriced += 1
            if self.unit == "dollars" and self.limit < math.inf and quote.worst.cost is None:
                self.blind = self.blind or bool(paid.tokens) or not self.default
        if ticket:
            ticket.spent += self.spent + self.estimated - self._free_tokens - before
            if ticket.kind in self._dearest_job:  # a dear job is a warning before it ends
                self._dearest_job[ticket.kind] = max(self._dearest_job[ticket.kind], ticket.spent)
        self._settled.set()
        self.on_spend()

    def _still_to_come(self, ticket: Ticket) -> float:
        """Return how much more a running job is expected to spend."""
        # With only a guess to go on, the first of a kind may try, and is stopped if need be.
        whole = self._dearest_job.get(ticket.kind, min(ticket.guess, self.limit / 10))
        return max(whole - ticket.spent, 0)
