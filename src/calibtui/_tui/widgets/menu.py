"""Textual's list of options, safe to page through with no room, and to click as it shrinks."""

from typing import Literal

from textual import events
from textual.app import ComposeResult
from textual.widgets import OptionList, Select
from textual.widgets._select import SelectOverlay


class Menu(OptionList):
    async def _on_click(self, click: events.Click) -> None:
        if click.style.meta.get("option", 0) >= self.option_count:  # Textual would raise
            click.prevent_default()

    def _move_page(self, direction: Literal[-1, 1]) -> None:
        if self.scrollable_content_region:  # or no line is laid out, and Textual would raise
            super()._move_page(direction)


class _Overlay(SelectOverlay, Menu):
    pass


class Dropdown(Select[str]):
    def compose(self) -> ComposeResult:
        for widget in super().compose():
            if isinstance(widget, SelectOverlay):
                yield _Overlay().data_bind(compact=Select.compact)
            else:
                yield widget
