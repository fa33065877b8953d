"""Working out an answer off the UI thread: first without its intervals, then with them."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from calibtui._tui.base import MainScreen

T = TypeVar("T")

WAITING = "Working out the intervals…"  # in place of a sentence, after the first pass
_QUICK_ENOUGH = 2000  # with fewer forecasts, the intervals are not worth a second pass


class Passes:
    def __init__(self, screen: MainScreen) -> None:
        self._screen = screen
        self._latest = 0
        # A quick pass never waits behind a slow one.
        self._turns = {intervals: asyncio.Lock() for intervals in (False, True)}

    def drop(self) -> None:
        """Whatever is being worked out will not be shown."""
        self._latest += 1

    def start(
        self, work: Callable[[bool], T], show: Callable[[T, bool], None], forecasts: int
    ) -> None:
        """Both are told whether this is the pass with intervals."""
        this = self._latest

        async def in_turn() -> None:
            for intervals in (False, True) if forecasts > _QUICK_ENOUGH else (True,):
                async with self._turns[intervals]:
                    if this != self._latest:
                        return
                    found = await asyncio.to_thread(work, intervals)
                if this == self._latest:
                    show(found, intervals)

        self._screen.app.spawn(in_turn(), self._screen)
