"""The navigation bar at the top of a screen, and the bar of keys at the bottom.

Textual's footer is a widget for each key, all made and styled afresh at every change of focus.
"""

from typing import Any, NamedTuple

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget

from calibtui._core.text import one_line
from calibtui._tui.base import app_of


class NavItem(NamedTuple):
    key: str
    name: str
    meaning: str


NAVIGATION = {
    "picker": NavItem("f2", "New", "Start a new episode: pick a model and a task"),
    "episode": NavItem("f3", "Episode", "Show the open episodes"),
    "history": NavItem("f4", "History", "Find a stored episode in the history"),
    "analysis": NavItem("f5", "Analysis", "Analyse what is stored"),
    "game": NavItem("f6", "Game", "Play the contract game, or watch a model bet on itself"),
    "people": NavItem("f7", "People", "Measure people, with the same tasks and questions"),
    "study": NavItem("f8", "Study", "Run a study, ready-made or your own"),
}

_ROOMY = 115
_MAIN_KEYS = ("space", "enter")  # which lead the bar of keys


class NavBar(Widget):
    """Shows where you are, where else you can go, and if code would run with no sandbox."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self._place = place

    def on_mount(self) -> None:
        self.watch(self.app, "sandbox_name", self._redraw)
        self.watch(self.app, "lock_title", self._redraw)
        self.watch(self.app, "guide", self._follow_tour)

    def _follow_tour(self, guide: str) -> None:
        if self.is_attached and bool(guide) != self.has_class("-guiding"):
            self.toggle_class("-guiding")
            self.refresh_bindings()
        self.refresh()

    def _redraw(self) -> None:
        self.refresh()

    def render(self) -> Text:
        app = app_of(self)
        app.first_frame.set()  # Textual's own hooks fire before anything has been drawn
        palette = app.palette
        if app.locked:
            return Text.assemble((" ◆ ", palette.confidence), (one_line(app.lock_title), "bold"))
        if app.guide:
            words, _, keys = app.guide.partition("\n")
            fits = len(words) <= self.size.width  # then the key has the second line to itself
            return Text.assemble((words, "bold"), "\n" if fits else "  ", (keys, palette.primary))
        gap = " " * (self.size.width >= _ROOMY)
        bar = Text.assemble(
            (" ◆ " * len(gap), palette.confidence), ("calibtui " * len(gap), "bold")
        )
        for place, (shortcut, name, _) in NAVIGATION.items():
            here = place == self._place
            link = Style(meta={"place": place}, bgcolor=palette.background if here else None)
            bar.append(f" {shortcut.upper()} ", link + Style(color=palette.muted))
            look = Style(color=palette.primary, bold=True, reverse=app.no_color)
            bar.append(name, link + look if here else link)
            bar.append(gap, link)
        unsafe = app.sandbox_name in ("none", "unavailable")
        labels = [f"sandbox: {app.sandbox_name} ", "no sandbox ", "unsafe"] * unsafe
        if app.launch.temporary and not unsafe:
            labels = ["nothing is saved ", "not saved "]
        test = Style(meta={"place": "test"})
        if not labels or self.size.width >= _ROOMY:
            bar.append(" F9 ", test + Style(color=palette.muted)).append("Quiz", test)
        for label in labels:
            room = self.size.width - bar.cell_len
            if app.sandbox_name and len(label) < room:
                bar.append(label.rjust(room), f"bold {palette.bad}" if unsafe else palette.muted)
        return bar

    async def on_click(self, click: events.Click) -> None:
        if place := click.style.meta.get("place"):
            await self.app.run_action("test_yourself" if place == "test" else f"go('{place}')")


class KeyBar(Widget):
    """Shows the keys that work now."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._keys: list[Binding] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, self._follow)
        self.screen.refresh_bindings()

    def on_mouse_move(self, move: events.MouseMove) -> None:
        pointed_at = move.style.meta.get("key")
        self.tooltip = (
            next((one.tooltip for one in self._keys if one.key == pointed_at), "") or None
        )

    def on_click(self, click: events.Click) -> None:
        if pressed := click.style.meta.get("key"):
            self.app.simulate_key(pressed)

    def render(self) -> Text:
        """Show help, and then as many whole keys as fit, in their order."""
        labels = {binding.action: self._label(binding) for binding in self._keys}
        palette = labels.pop("command_palette", Text())
        room, kept = self.size.width, set()
        for action in sorted(labels, key=lambda action: action != "help"):
            room -= labels[action].cell_len
            if room >= 0:
                kept.add(action)
        line = Text.assemble(*(label for action, label in labels.items() if action in kept))
        spare = room - palette.cell_len
        return Text.assemble(line, " " * spare, palette) if spare >= 0 else line

    def _label(self, binding: Binding) -> Text:
        app = app_of(self)
        return Text.assemble(
            (f" {app.get_key_display(binding)} ", f"bold {app.palette.primary}"),
            (f"{binding.description} ", app.palette.muted),
            style=Style(meta={"key": binding.key}),
        )

    def _follow(self, screen: Screen[Any]) -> None:
        if not self.app.app_focus:  # nothing has the focus while another window does
            return
        searchable = not (screen.is_modal or app_of(self).locked)
        by_action: dict[str, Binding] = {}
        for _, binding, enabled, _ in screen.active_bindings.values():
            if enabled and (binding.show or (searchable and binding.action == "command_palette")):
                by_action.setdefault(binding.action, binding)
        keys = sorted(by_action.values(), key=lambda one: one.key not in _MAIN_KEYS)
        if keys != self._keys:
            self._keys = keys
            self.refresh()
