"""Draws every table that the terminal shows, but for the app's scrolling ones."""

from collections.abc import Iterable, Sequence

from rich.table import Table as RichTable
from rich.text import Text

from calibtui._analysis.panel import Styled, Table
from calibtui._core.text import one_line
from calibtui._render.palette import Palette


def draw_table(table: Table, palette: Palette, rows: Iterable[Sequence[Text]] = ()) -> RichTable:
    """Draw a table. Where room is short a cell runs on to another line, and is never cropped.

    `rows` follow the table's own, for cells that mix several styles.
    """
    drawn = RichTable(
        box=None,
        pad_edge=False,
        collapse_padding=not table.headings,
        show_header=bool(table.headings),
        header_style=palette.muted,
    )
    widest = max((len(row.cells) for row in table.rows), default=0)
    for at, heading in enumerate(table.headings or [""] * widest):
        drawn.add_column(
            Text(one_line(heading)),
            justify="left" if at < table.names or at in table.prose else "right",
            overflow="fold",
            max_width=table.widths.get(at),
        )
    for row in table.rows:
        drawn.add_row(*(_cell(cell, palette) for cell in row.cells))
    for cells in rows:
        drawn.add_row(*cells)
    return drawn


def _cell(cell: str, palette: Palette) -> Text:
    style = cell.style if isinstance(cell, Styled) else ""
    indent = " " * (len(cell) - len(cell.lstrip(" ")))
    words = indent + one_line(cell, 1000)
    return Text(words, style if style in ("bold", "") else palette.of_tone(style))
