"""One participant's reliability diagram and figures, growing as episodes finish."""

from rich.console import Group as Stack
from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Static

from calibtui._analysis.views.reliability import bin_table
from calibtui._analysis.views.summary import figures_table, group_figure, reading
from calibtui._core.text import one_line
from calibtui._forecasts.groups import Group
from calibtui._forecasts.tally import caveats
from calibtui._lab.analysis import Who
from calibtui._render.layout import shortened
from calibtui._render.tables import draw_table
from calibtui._render.terminal import legend
from calibtui._tui.analysis.passes import WAITING
from calibtui._tui.base import app_of
from calibtui._tui.episode.status import label_badges
from calibtui._tui.widgets.chart import Chart
from calibtui._tui.widgets.lists import Menu


class Overview(Vertical):
    def __init__(self) -> None:
        super().__init__(id="overview")
        self._everyone: list[Who] = []
        self._list = Menu(id="participants", classes="panel", compact=True)
        self._diagram = Vertical(id="diagram", classes="panel")
        self._chart, self._figures, self._reading = Chart(bare=True), Static(), Static(id="reading")

    def compose(self) -> ComposeResult:
        with Horizontal():
            with self._diagram:
                yield self._chart
            with Vertical(id="numbers"):
                yield self._list
                with VerticalScroll(id="figures", classes="panel", can_focus=False) as figures:
                    figures.border_title = "Figures, with 95% intervals"
                    yield self._figures
        yield self._reading

    def on_mount(self) -> None:
        self._list.border_title = "Participant"

    @property
    def who(self) -> Who | None:
        index = self._list.highlighted
        return self._everyone[index] if index is not None and index < len(self._everyone) else None

    def take_focus(self) -> None:
        self._list.focus()
        self._list.scroll_to_highlight()  # it had no height while it was hidden

    def list_everyone(self, everyone: list[Who], turn_to: str = "") -> None:
        chosen = next((who for who in everyone if who[0] == turn_to), self.who)
        self._everyone = everyone
        self._list.set_options(self._title(who, 43 if self._roomy else 35) for who in everyone)
        if everyone:
            self._list.highlighted = everyone.index(chosen) if chosen in everyone else 0

    def show(self, who: Who, group: Group, aside: str) -> None:
        palette, bins = app_of(self).palette, group.summary.drawn_bins
        figure = group_figure(group)
        phase = str(group.keys["phase"]).upper()
        self._diagram.border_title = Text(f"{phase} · ") + self._title(
            who, 70 if self._roomy else 27
        )
        self._diagram.border_subtitle = (
            legend(figure, palette) if group.binary else "↑ pass rate  → stated confidence"
        )
        self._chart.show(figure)
        parts: list[RenderableType] = [draw_table(figures_table(group), palette)]
        if bins and not group.binary:
            parts += [Text(), draw_table(bin_table(bins, means=self._roomy), palette)]
        self._figures.update(Stack(*parts))
        notes = " ".join([*caveats(group), aside])
        waiting = group.summary.n and not group.summary.intervals
        words = WAITING if waiting else reading(group)
        self._reading.update(Text.assemble((words, "bold"), (f" {notes}", palette.muted)))

    def _title(self, who: Who, room: int) -> Text:
        """Show a name with its labels. The name is shortened to fit, and never the labels."""
        labels = label_badges([] if who[1] == "live" else who[1].split(", "), app_of(self).palette)
        return Text.assemble(shortened(one_line(who[0]), max(room - labels.cell_len, 8)), labels)

    @property
    def _roomy(self) -> bool:
        return self.screen.has_class("-wide")
