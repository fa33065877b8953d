"""An episode in progress, and how its events are recorded."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from msgspec.structs import replace

from calibtui._core.background import finish_despite_cancel
from calibtui._core.condition import Phase
from calibtui._core.episode import Episode
from calibtui._core.events import Event, Finished, Forecast, Resumed, Started
from calibtui._core.grades import Grade
from calibtui._core.timeline import opening, steps_taken
from calibtui._episodes.controls import Controls
from calibtui._episodes.signals import Watcher
from calibtui._participants.base import Participant
from calibtui._sandbox.base import Sandbox
from calibtui._tasks.task import Task

Blobs = Mapping[str, bytes]


def _ignore(signal: object) -> None:
    pass


def _unmarked(forecast: Forecast) -> Forecast:
    return forecast


class LiveObserver(Protocol):
    """Someone asked at each scheduled question. Either call may come again after a resume."""

    async def before_solver(self, phase: Phase) -> None: ...

    async def after_solver(self, phase: Phase) -> None: ...


@dataclass
class LiveEpisode:
    episode: Episode
    task: Task
    participant: Participant
    sandbox: Sandbox | None  # None only for a question, which runs no code
    save: Callable[[Event, Blobs], Awaitable[None]]
    read_blobs: Callable[[str], Awaitable[Blobs]]  # all that a snapshot needs
    events: list[Event] = field(default_factory=list)
    show: Watcher = _ignore
    controls: Controls = field(default_factory=Controls)
    fault: str = ""  # the kind of provider error that ended it, if one did
    onlooker: LiveObserver | None = None
    on_asked: Callable[[Phase], Awaitable[None]] | None = None  # runs other estimators, if live
    mark: Callable[[Forecast], Forecast] = _unmarked  # adds what a person solving had seen
    track_record: Mapping[Phase, str] = field(default_factory=dict)  # if the solver is shown it
    as_reviewed: Callable[[Grade], Awaitable[Grade]] | None = None  # applies an earlier review
    _unsaved: deque[tuple[Event, Blobs]] = field(default_factory=deque)
    _committing: asyncio.Lock = field(default_factory=asyncio.Lock)
    _clock_zero: float = 0.0

    @property
    def step(self) -> int:
        return steps_taken(self.events)

    @property
    def start(self) -> Started:
        start = opening(self.events)
        assert start is not None
        return start

    def start_clock(self) -> None:
        events = [*self.events, *(event for event, _ in self._unsaved)]
        self._clock_zero = time.monotonic() - max((event.at for event in events), default=0)

    async def record(self, event: Event, blobs: Blobs | None = None) -> None:
        """Commit an event, then show it. One that cannot be committed waits for `flush`."""
        elapsed = round(time.monotonic() - self._clock_zero, 3)
        self._unsaved.append((replace(event, at=elapsed), blobs or {}))
        await self.flush()

    async def resume(self) -> None:
        """Record that the episode goes on, with the time of the ending that this undoes.

        By that time the store tells whether another process has already continued it.
        """
        ending = next(event for event in reversed(self.events) if isinstance(event, Finished))
        self._unsaved.append((Resumed(step=ending.step, at=ending.at), {}))
        await self.flush()

    async def flush(self) -> None:
        await finish_despite_cancel(self._commit())

    async def _commit(self) -> None:
        async with self._committing:  # an outside agent's calls can end together
            while self._unsaved:
                event, blobs = self._unsaved[0]
                await self.save(event, blobs)
                self._unsaved.popleft()
                self.events.append(event)
                self.show(event)
