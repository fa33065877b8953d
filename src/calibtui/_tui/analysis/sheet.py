"""One panel's answer: its figure, its table and its sentence."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from calibtui._analysis.figure import Blank
from calibtui._analysis.panel import Answer, Panel, Row, Table, View
from calibtui._core.text import counted, one_line
from calibtui._render.layout import shortened_apart
from calibtui._tui.analysis.passes import WAITING
from calibtui._tui.base import app_of
from calibtui._tui.widgets.chart import Chart
from calibtui._tui.widgets.lists import Selector
from calibtui._tui.widgets.table import RowTable

_MOST_ROWS = 400
_SHORTEST_NAME = 18
_PADDING = 2


class Sheet(Vertical):
    def __init__(self, on_turn: Callable[[], None]) -> None:
        super().__init__(id="sheet", classes="panel")
        self.panels = Selector((), on_turn)
        self._chart, self._words = Chart(), Static()
        self._table = RowTable(cursor="css")
        self._view: View | None = None
        self._listed: Sequence[Panel] = ()
        self._source = Table()
        self._rows: list[Row] = []
        self._hidden = 0  # columns

    def compose(self) -> ComposeResult:
        yield self.panels
        yield self._chart
        yield self._table
        with VerticalScroll(id="words", can_focus=False):
            yield self._words

    @property
    def row(self) -> Row | None:
        at = self._table.cursor_row
        return self._rows[at] if self._table.display and 0 <= at < len(self._rows) else None

    def on_resize(self) -> None:
        self._fill()

    def take_focus(self) -> None:
        self.screen.set_focus(self._table if self._table.display else None)
        self._tell_of_columns()

    def open_view(self, view: View) -> None:
        if view is not self._view:
            self._view, self.border_title = view, Text(view.question)
            self._listed = view.panels
            self.panels.rename([panel.name for panel in view.panels])

    @property
    def panel(self) -> Panel:
        return self._listed[self.panels.index]

    def turn_to(self, panel: Panel) -> None:
        self.panels.index = self._listed.index(panel) if panel in self._listed else 0

    def offer(self, panels: Sequence[Panel]) -> bool:
        """List only these, unless there are none. Say if the one in view had to go."""
        if not panels:
            return False
        shown, self._listed = self.panel, panels
        self.panels.rename([panel.name for panel in panels])
        self.turn_to(shown)
        return shown not in panels

    def wait(self) -> None:
        """Nothing of the last answer may stand under the next one's name."""
        self._chart.show(None)
        self._source = Table()
        self._fill()
        self._words.update(Text("Working…", app_of(self).palette.muted))

    def show(self, answer: Answer, *, final: bool) -> None:
        palette = app_of(self).palette
        self._chart.show(answer.figure)
        self._source = answer.table
        self._fill()
        notes = [*answer.notes]
        if len(answer.table.rows) > _MOST_ROWS:
            notes.append(f"The table has its first {_MOST_ROWS} rows; `calibtui analyse` has all.")
        # Without its intervals a sentence would call the evidence too thin.
        sentence = answer.sentence if final else WAITING
        if answer.figure == Blank(sentence):  # it stands in the chart's place already
            sentence = ""
        lead = f"{one_line(sentence, 2000)} ".lstrip()
        rest = one_line(" ".join(notes), 4000)
        self._words.update(Text.assemble((lead, "bold"), (rest, palette.muted)))

    def _fill(self) -> None:
        table, place = self._source, self._table.cursor_row
        self._rows = list(table.rows[:_MOST_ROWS])
        texts = [
            [one_line(cell, 200) for cell in cells]
            for cells in (table.headings, *(row.cells for row in self._rows))
        ]
        widths = fitted_widths(texts, table.names, self.size.width - 1)

        for at, width in enumerate(widths[: table.names]):
            names = list(dict.fromkeys(row[at] for row in texts[1:]))
            short = dict(zip(names, shortened_apart(names, width), strict=True))
            for row in texts[1:]:
                row[at] = short[row[at]]

        def cells(row: Sequence[str]) -> list[Text]:
            return [
                Text(text, justify="left" if at < table.names else "right")
                for at, text in enumerate(row[: len(widths)])
            ]

        self._table.clear(columns=True)
        # Left to measure them itself, the table can draw a frame first, and cut a number short.
        for heading, width in zip(cells(texts[0]), widths, strict=True):
            self._table.add_column(heading, width=width)
        self._table.add_rows(map(cells, texts[1:]))
        self._table.move_cursor(row=place)
        self._hidden = len(table.headings) - len(widths)
        self._tell_of_columns()

    def _tell_of_columns(self) -> None:
        hidden = self._hidden if self._table.display else 0
        self.border_subtitle = (
            f"a wider terminal shows {counted(hidden, 'more column')}" if hidden else ""
        )


def fitted_widths(rows: Sequence[Sequence[str]], names: int, room: int) -> list[int]:
    """Names are shortened, and then whole columns are dropped. A number is never cut."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=False)]
    while sum(widths) + _PADDING * len(widths) > room and len(widths) > 1:
        widest = max(range(min(names, len(widths))), key=widths.__getitem__, default=None)
        if widest is not None and widths[widest] > max(_SHORTEST_NAME, len(rows[0][widest])):
            widths[widest] -= 1
        else:
            widths.pop()
    return widths
