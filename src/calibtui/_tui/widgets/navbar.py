"""The top line: where you are, where else you can go, and which sandbox is in use."""

from typing import NamedTuple

from rich.style import Style
from rich.text import Text
from textual import events
from textual.widget import Widget

from calibtui._core.text import one_line
from calibtui._tui.base import calib


class Place(NamedTuple):
    key: str
    name: str
    meaning: str


PLACES = {
    "picker": Place("f2", "New", "Start a new episode: pick a model and a task"),
    "episode": Place("f3", "Episode", "Show the open episodes"),
    "history": Place("f4", "History", "Find a stored episode in the history"),
    "analysis": Place("f5", "Analysis", "Analyse what is stored"),
    "game": Place("f6", "Game", "Play the contract game, or watch a model bet on itself"),
    "people": Place("f7", "People", "Measure people, with the same tasks and questions"),
    "study": Place("f8", "Study", "Run a study, ready-made or your own"),
}

_ROOMY = 115


class NavBar(Widget):
    def __init__(self, place: str) -> None:
        super().__init__()
        self._place = place

    def on_mount(self) -> None:
        self.watch(self.app, "sandbox_name", self._redraw)
        self.watch(self.app, "seated", self._redraw)

    def _redraw(self) -> None:
        self.refresh()

    def render(self) -> Text:
        app = calib(self)
        app.first_frame.set()  # Textual's own hooks fire before anything has been drawn
        palette = app.palette
        if app.seated:
            return Text.assemble((" ◆ ", palette.confidence), (one_line(app.seated), "bold"))
        gap = " " * (self.size.width >= _ROOMY)
        bar = Text.assemble(
            (" ◆ " * len(gap), palette.confidence), ("calibtui " * len(gap), "bold")
        )
        for place, (shortcut, name, _) in PLACES.items():
            here = place == self._place
            link = Style(meta={"place": place}, bgcolor=palette.background if here else None)
            bar.append(f" {shortcut.upper()} ", link + Style(color=palette.muted))
            look = Style(color=palette.primary, bold=True, reverse=app.no_color)
            bar.append(name, link + look if here else link)
            bar.append(gap, link)
        unsafe = app.sandbox_name in ("none", "unavailable")
        labels = [f"sandbox: {app.sandbox_name} ", f"{app.sandbox_name} ", app.sandbox_name]
        if app.launch.temporary and not unsafe:
            labels = [f"nothing is saved · {labels[0]}", "nothing is saved ", "not saved "]
        for label in labels:
            room = self.size.width - bar.cell_len
            if app.sandbox_name and len(label) < room:
                bar.append(label.rjust(room), f"bold {palette.bad}" if unsafe else palette.muted)
        return bar

    async def on_click(self, click: events.Click) -> None:
        if place := click.style.meta.get("place"):
            await calib(self).action_go(place)
