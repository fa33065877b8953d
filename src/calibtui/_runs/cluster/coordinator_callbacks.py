"""What the coordinator does for an episode that a worker is playing."""

from collections.abc import Sequence

from msgspec.structs import replace

from calibtui._core.background import finish_despite_cancel
from calibtui._core.events import Event, Finished, Forecast
from calibtui._core.grades import Grade
from calibtui._episodes.controls import Order
from calibtui._episodes.live import Blobs, LiveEpisode
from calibtui._episodes.signals import Signal
from calibtui._providers.metering import Charge, Quote, Settle, SpendingStopped, reserve


class CoordinatorCallbacks:
    def __init__(self, live: LiveEpisode, orders: Sequence[Order]) -> None:
        self.live = live
        self.orders = list(orders)  # those not yet carried out
        self.worker = ""
        self.ending: Grade | None = None
        self._settle: Settle | None = None  # of the request that the worker has under way

    async def record(self, event: Event, blobs: Blobs, fault: str) -> None:
        """The worker waits for this, so it is never more than one event ahead of the database."""
        if isinstance(event, Finished) and (fault == "key" or event.grade.reason == "environment"):
            detail = f"{event.grade.detail.rstrip('.')}. That was on the worker {self.worker}."
            event = replace(event, grade=replace(event.grade, detail=detail))
        self.live.fault = fault
        await finish_despite_cancel(self._commit(event, blobs))

    async def blobs_of(self, snapshot: str) -> Blobs:
        return await self.live.read_blobs(snapshot)

    async def reserve(self, quote: Quote) -> str:
        """Why the worker may not send its request, or nothing."""
        try:
            self._settle = await reserve(quote)
        except SpendingStopped as stop:
            return str(stop)
        return ""

    def settle(self, paid: Charge | None) -> None:
        settle, self._settle = self._settle, None
        if settle:
            settle(paid)

    def show(self, signal: Signal) -> None:
        self.live.show(signal)

    async def _commit(self, event: Event, blobs: Blobs) -> None:
        await self.live.save(event, blobs)
        self.live.events.append(event)
        if isinstance(event, Finished):
            self.ending = event.grade
        elif isinstance(event, Forecast) and event.timing == "requested":
            self.orders.remove(Order("forecast"))
        self.live.show(event)
