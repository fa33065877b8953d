"""Textual's table, chosen from by the row, and safe to click while it has no columns."""

from typing import Literal

from rich.text import Text
from textual import events
from textual.widgets import DataTable


class RowTable(DataTable[Text]):
    def __init__(self, classes: str = "", cursor: Literal["renderable", "css"] = "renderable"):
        """`cursor` says whose colours the row under the cursor has."""
        super().__init__(cursor_type="row", cursor_foreground_priority=cursor, classes=classes)

    async def _on_click(self, click: events.Click) -> None:
        if click.style.meta.get("column", 0) >= len(self.columns):  # Textual would raise
            click.prevent_default()
