"""A person's working time, which leaves out instructions, waiting and pauses."""

import time
from collections.abc import Callable


class Stopwatch:
    def __init__(self, elapsed: float = 0.0, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._banked = elapsed
        self._since: float | None = None
        self._wanted = False
        self._paused_at: float | None = None

    @property
    def elapsed(self) -> float:
        return self._banked + (0.0 if self._since is None else self._clock() - self._since)

    @property
    def paused(self) -> bool:
        return self._paused_at is not None

    def start(self) -> None:
        self._wanted = True
        self._settle()

    def stop(self) -> None:
        self._wanted = False
        self._settle()

    def pause(self) -> None:
        if self._paused_at is None:
            self._paused_at = self._clock()
            self._settle()

    def resume(self) -> float:
        """End a pause, and return its length."""
        length = 0.0 if self._paused_at is None else self._clock() - self._paused_at
        self._paused_at = None
        self._settle()
        return length

    def _settle(self) -> None:
        self._banked = self.elapsed
        self._since = self._clock() if self._wanted and not self.paused else None
