"""The bottom line: the keys that work now.

Textual's footer is a widget for each key, all made and styled afresh at every change of focus.
"""

from typing import Any

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget

from calibtui._tui.base import calib


class KeyBar(Widget):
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
        """Help, and then as many whole keys as fit, in their order."""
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
        app = calib(self)
        return Text.assemble(
            (f" {app.get_key_display(binding)} ", f"bold {app.palette.primary}"),
            (f"{binding.description} ", app.palette.muted),
            style=Style(meta={"key": binding.key}),
        )

    def _follow(self, screen: Screen[Any]) -> None:
        if not self.app.app_focus:  # nothing has the focus while another window does
            return
        searchable = not (screen.is_modal or calib(self).seated)
        by_action: dict[str, Binding] = {}
        for _, binding, enabled, _ in screen.active_bindings.values():
            if enabled and (binding.show or (searchable and binding.action == "command_palette")):
                by_action.setdefault(binding.action, binding)
        if (keys := list(by_action.values())) != self._keys:
            self._keys = keys
            self.refresh()
