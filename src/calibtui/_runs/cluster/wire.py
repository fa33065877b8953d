"""What passes between the coordinator and a worker.

The coordinator starts a call, the worker may ask it things on the way, and the call ends once.
No call is a Dask task, so Dask never runs one again and a worker's threads do not limit them.
"""

import hashlib
from collections.abc import Hashable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

import calibtui
from calibtui._core.background import finish_despite_cancel
from calibtui._core.errors import CalibError
from calibtui._core.events import Event, Finished, Forecast
from calibtui._core.grades import Grade
from calibtui._core.review import awaits_review
from calibtui._episodes.controls import Order
from calibtui._episodes.live import Blobs, LiveEpisode
from calibtui._episodes.signals import Signal, Watcher
from calibtui._providers.metering import Charge, Quote, Settle, SpendingStopped, reserve

POLL_SECONDS = 5.0  # the longest that a worker holds a request for news
SILENCE_SECONDS = 120.0  # after which each side gives the other up


class Packet(NamedTuple):
    call: int
    # To the worker: start, answer, drop. From it: ask, tell, return, raise.
    kind: Literal["start", "answer", "drop", "ask", "tell", "return", "raise"]
    content: Any = None


class WorkerLacks(Exception):
    """This worker lacks something that another may have."""

    def __init__(self, need: Hashable, error: CalibError) -> None:
        super().__init__(need, error)
        self.need, self.error = need, error


class WorkerLost(Exception):
    pass


class Callbacks:
    """What the coordinator does for a worker that sends requests to a model."""

    def __init__(self, show: Watcher) -> None:
        self.worker = ""  # its address
        self.recorded = 0  # events, by which progress is told from a call that only ends workers
        self.ending: Grade | None = None
        self._show = show
        self._settle: Settle | None = None  # of the request that the worker has under way

    async def reserve(self, quote: Quote) -> str:
        """Reserve a request under the cap. Return why it may not be sent, or nothing."""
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
        self._show(signal)

    def naming_worker(self, words: str) -> str:
        return f"{words.rstrip('.')}. That was on the worker {self.worker}."


class EpisodeCallbacks(Callbacks):
    """What the coordinator also does for a worker that plays an episode."""

    def __init__(self, live: LiveEpisode, orders: Sequence[Order]) -> None:
        super().__init__(lambda signal: live.show(signal))
        self.live = live
        self.orders = list(orders)  # those not yet carried out

    async def record(self, event: Event, blobs: Blobs, fault: str) -> None:
        """Commit an event. The worker waits, so it is never more than one event ahead."""
        if isinstance(event, Finished):
            grade = event.grade
            if fault == "key" or grade.reason == "environment":
                grade = replace(grade, detail=self.naming_worker(grade.detail))
            elif awaits_review(grade) and self.live.as_reviewed:
                grade = await self.live.as_reviewed(grade)
            event = replace(event, grade=grade)
        self.live.fault = fault
        await finish_despite_cancel(self._commit(event, blobs))

    async def blobs_of(self, snapshot: str) -> Blobs:
        return await self.live.read_blobs(snapshot)

    async def _commit(self, event: Event, blobs: Blobs) -> None:
        await self.live.save(event, blobs)
        self.live.events.append(event)
        self.recorded += 1
        if isinstance(event, Finished):
            self.ending = event.grade
        elif isinstance(event, Forecast) and event.timing == "requested":
            self.orders.remove(Order("forecast"))
        self.live.show(event)


@cache
def build(root: Path = Path(calibtui.__file__).parent) -> str:
    """Return the version, with a hash of all the source, which tells two checkouts apart."""
    digest = hashlib.sha256()
    for name, file in sorted((one.relative_to(root).parts, one) for one in root.rglob("*.py")):
        if name[0] != "_bundled":  # tasks, which travel with their jobs; a checkout has none here
            digest.update("/".join(name).encode() + file.read_bytes())
    return f"{calibtui.__version__} ({digest.hexdigest()[:8]})"
