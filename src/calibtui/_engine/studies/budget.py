"""A study's cap: kept over all its runs, and spent on whole jobs.

A job starts only if there is room for it, and for all that are running, to cost as much as the
dearest of their kind so far. Cutting jobs off half-way would drop the long ones, and bias the rest.

The dearest of a few says little about many, so no more of a kind run at once than have finished.
A job is dearer than n others with a chance of 1 in n + 1, so about one of them is a surprise.
"""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, replace

from calibtui._core.timeline import Spend
from calibtui._engine.spending import Cap, Unit
from calibtui._providers.metering import FREE, Charge, Quote, Settle

_Save = Callable[[Spend], Awaitable[None]]


@dataclass(eq=False)
class Ticket:
    """One job's meter."""

    budget: "Budget"
    kind: Hashable  # jobs that are expected to cost alike
    guess: float  # what it may cost, until one of its kind has finished
    spent: float = 0.0

    async def reserve(self, quote: Quote) -> Settle:
        settle = await self.budget.reserve(quote)

        def settle_and_count(paid: Charge | None) -> None:
            settle(paid)
            self.budget.count(self, paid or quote.worst)

        return settle_and_count


class Budget(Cap):
    def __init__(
        self,
        limit: float | None,
        unit: Unit,
        spend: Spend,
        save: _Save,
    ) -> None:
        """`spend` is what earlier runs of the study have used."""
        super().__init__(limit or math.inf, unit, spend)
        self.capped = bool(limit)
        self._save = save
        self._tickets: set[Ticket] = set()
        self._dearest_job: dict[Hashable, float] = {}
        self._finished: Counter[Hashable] = Counter()

    @property
    def busy(self) -> bool:
        return bool(self._tickets)

    def admit(self, kind: Hashable, guess: float) -> Ticket | None:
        ticket = Ticket(self, kind, guess)
        if self.capped and guess:
            if sum(other.kind == kind for other in self._tickets) >= max(self._finished[kind], 1):
                return None
            promised = sum(map(self._still_to_come, (ticket, *self._tickets)))
            if not self.has_room_for(promised + self.largest):  # the very last request must fit too
                return None
        self._tickets.add(ticket)
        return ticket

    async def reserve(self, quote: Quote) -> Settle:
        """On disk before the request goes, so that a killed run has still been charged for it."""
        settle = await super().reserve(quote)
        if self.capped:
            try:
                await self.save()
            except BaseException:
                settle(FREE)
                raise
        return settle

    async def save(self) -> None:
        spend = replace(self.spend)
        spend.estimated_tokens += sum(worst.tokens for worst in self._under_way)
        spend.estimated_cost += sum(worst.cost or 0.0 for worst in self._under_way)
        await self._save(spend)

    def count(self, ticket: Ticket, charge: Charge) -> None:
        ticket.spent += self.amount(charge) or 0
        if ticket.kind in self._dearest_job:  # a dear job is a warning before it ends
            self._dearest_job[ticket.kind] = max(self._dearest_job[ticket.kind], ticket.spent)

    def release(self, ticket: Ticket, *, finished: bool) -> None:
        self._tickets.discard(ticket)
        if finished:
            self._finished[ticket.kind] += 1
            self._dearest_job[ticket.kind] = max(
                self._dearest_job.get(ticket.kind, 0), ticket.spent
            )

    def _still_to_come(self, ticket: Ticket) -> float:
        # With only a guess to go on, the first of a kind may try, and is stopped if need be.
        whole = self._dearest_job.get(ticket.kind, min(ticket.guess, self.limit / 10))
        return max(whole - ticket.spent, 0)
