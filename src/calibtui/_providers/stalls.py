"""Report a wait for a reply, and give up on a request that makes no progress.

Comments, pings and empty events keep a connection open for ever, so only content is progress.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from calibtui._core.messages import Notice, OnStream
from calibtui._providers.failures import STALLED, Abandoned

STALL_SECONDS = 600.0
_WHILE_THINKING = 6  # times as long: 128,000 hidden tokens take about 45 minutes
_PROMPT_TOKENS = 3000  # that the slowest local server reads in STALL_SECONDS
_FIRST_NOTICE = 1 / 30  # of STALL_SECONDS; each later one comes at three times the last


@dataclass
class Progress:
    """When content last arrived."""

    at: float = 0.0


class Watchdog:
    """Times the silences of one request.

    `local` is shared by the requests to a local server, which may serve one at a time.
    """

    def __init__(
        self, seconds: float, who: str, *, local: Progress | None, prompt_tokens: int
    ) -> None:
        self.thinking = False  # the model may be at work with nothing to show
        self._seconds, self._who, self._local = seconds, who, local
        self._reading = prompt_tokens / _PROMPT_TOKENS if local else 0
        self._since = time.monotonic()
        self._begun = False

    def note_progress(self) -> None:
        self._since, self._begun = time.monotonic(), True
        if self._local:
            self._local.at = self._since

    @asynccontextmanager
    async def watching(self, on_stream: OnStream) -> AsyncIterator[None]:
        """Send a Notice as a silence grows, and raise Abandoned when it passes the limit."""
        try:
            async with asyncio.timeout(None) as deadline:
                watcher = asyncio.create_task(self._watch(deadline, on_stream))
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if not deadline.expired():
                raise
            raise Abandoned(f"no progress for {_duration(self._limit)}", STALLED) from None

    @property
    def _limit(self) -> float:
        reading = 0 if self._begun else self._reading
        return self._seconds * max(1, reading, _WHILE_THINKING * self.thinking)

    @property
    def _silence(self) -> float:
        queued = self._local.at if self._local and not self._begun else 0.0
        return time.monotonic() - max(self._since, queued)

    async def _watch(self, deadline: asyncio.Timeout, on_stream: OnStream) -> None:
        first = notice_at = self._seconds * _FIRST_NOTICE
        while (silence := self._silence) < self._limit:
            if silence >= notice_at:
                waited, limit = _duration(silence), _duration(self._limit)
                on_stream(Notice(f"Waiting for {self._who}: nothing for {waited} (limit {limit})"))
                notice_at *= 3
            elif silence < first:
                notice_at = first
            await asyncio.sleep(min(first, notice_at - silence, self._limit - silence))
        deadline.reschedule(0)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
