"""Pauses and steers a running episode. Orders take effect between steps."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import Literal

from msgspec import Struct


class Order(Struct, frozen=True):
    kind: Literal["forecast", "aside", "message"]
    text: str = ""


class Controls:
    def __init__(self) -> None:
        self.paused = False
        self.approving = False  # every tool call waits for `decide`
        self._one_step = False
        self._orders: deque[Order] = deque()
        self._changed = asyncio.Event()
        self._decision: asyncio.Future[bool] | None = None

    def pause(self) -> None:
        self.paused, self._one_step = True, False

    def resume(self) -> None:
        self.paused = False
        self._changed.set()

    def step(self) -> None:
        """When paused, take one step; when running, stop after this one."""
        self._one_step, self.paused = self.paused, True
        self._changed.set()

    def order(self, order: Order) -> None:
        self._orders.append(order)
        self._changed.set()

    @property
    def holding(self) -> bool:
        """Whether `orders` would yield or wait."""
        return self.paused or bool(self._orders)

    @property
    def deciding(self) -> bool:
        return self._decision is not None and not self._decision.done()

    def decide(self, approved: bool) -> None:
        if self._decision and self.deciding:
            self._decision.set_result(approved)

    def decision(self) -> asyncio.Future[bool]:
        self._decision = asyncio.get_running_loop().create_future()
        return self._decision

    async def orders(self, on_pause: Callable[[], None]) -> AsyncIterator[Order]:
        """Yield each waiting order, and those that arrive for as long as the episode is paused."""
        while True:
            self._changed.clear()
            if self._orders:
                yield self._orders.popleft()
            elif self._one_step or not self.paused:
                self._one_step = False
                return
            else:
                on_pause()
                await self._changed.wait()
