"""A figure that fills its space, drawn off the UI thread."""

import asyncio

from rich.text import Text
from textual.widget import Widget

from calibtui._analysis.figure import Figure
from calibtui._render.terminal import draw_figure
from calibtui._tui.base import app_of, in_background


class Chart(Widget):
    def __init__(self, *, bare: bool = False) -> None:
        """A `bare` chart leaves the legend and the axes' names to whatever is around it."""
        super().__init__()
        self._bare = bare
        self._figure: Figure | None = None
        self._picture = Text()
        self._stale = asyncio.Event()

    def show(self, figure: Figure | None) -> None:
        self._figure = figure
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
            if self._figure and width and height:
                palette = app_of(self).palette
                self._picture = await asyncio.to_thread(
                    draw_figure, self._figure, width, height, palette, bare=self._bare
                )
            else:
                self._picture = Text()
            self.refresh()
