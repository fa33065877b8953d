"""A plotext chart that fills its space, drawn off the UI thread."""

import asyncio
from collections.abc import Callable

from rich.text import Text
from textual.widget import Widget

from calibtui._render.palette import Palette
from calibtui._tui.base import app_of, in_background

Draw = Callable[[int, int, Palette], Text]

_SMALLEST = (14, 5)


class Chart(Widget):
    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw: Draw | None = None
        self._picture = Text()
        self._stale = asyncio.Event()

    def show(self, draw: Draw | None) -> None:
        """`draw` runs on another thread, so it must close over values that will not change."""
        self._draw = draw
        self._stale.set()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._stale.set())
        in_background(self, self._keep_drawn)

    def on_resize(self) -> None:
        self._stale.set()

    def render(self) -> Text:
        return self._picture

    async def _keep_drawn(self) -> None:
        while await self._stale.wait():
            self._stale.clear()
            width, height = self.size
            if self._draw and width >= _SMALLEST[0] and height >= _SMALLEST[1]:
                palette = app_of(self).palette
                self._picture = await asyncio.to_thread(self._draw, width, height, palette)
            else:
                self._picture = Text()
            self.refresh()
