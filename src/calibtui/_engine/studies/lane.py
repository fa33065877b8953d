"""How many of one provider's jobs may run at once."""

import time
from dataclasses import dataclass

_LONGEST_HOLD = 60.0


@dataclass
class Lane:
    """Halves on a rate limit and climbs back by one for each round of successes, as TCP does."""

    provider: str
    most: int
    running: int = 0
    grading: int = 0  # those of the running that have nothing more to ask of the provider
    proven: bool = False  # one job goes alone until it is answered, so a wrong key fails only that
    stopped: str = ""  # why no more will be started
    _window: float = 0.0
    _hold_until: float = 0.0

    def __post_init__(self) -> None:
        self._window = self.most

    @property
    def width(self) -> int:
        return int(self._window) if self.proven else 1

    @property
    def has_room(self) -> bool:
        """A job that is being graded gives up its place, though never the last one."""
        return not self.hold and self.running - min(self.grading, self.width - 1) < self.width

    @property
    def hold(self) -> float:
        """Seconds until a new job may start."""
        return max(self._hold_until - time.monotonic(), 0.0)

    @property
    def throttled(self) -> bool:
        return self.proven and self.width < self.most

    def slow_down(self, wait: float) -> None:
        if not self.hold:  # one burst of refusals counts once
            self._window = max(self._window / 2, 1.0)
        self._hold_until = max(self._hold_until, time.monotonic() + min(wait, _LONGEST_HOLD))

    def answered(self) -> None:
        self.proven = True
        self._window = min(self._window + 1 / self._window, self.most)
