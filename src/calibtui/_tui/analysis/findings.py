"""The first page of the analysis: a few findings, each a sentence beside its picture."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static

from calibtui._analysis.findings import LEADING, MOST_FINDINGS, Finding
from calibtui._analysis.panel import View
from calibtui._core.text import one_line
from calibtui._tui.analysis.passes import WAITING
from calibtui._tui.base import app_of, key
from calibtui._tui.widgets.chart import Chart


class Card(Horizontal, can_focus=True):
    BINDINGS = [
        key("down", "app.focus_next", "next finding", "Go to the next finding", display="↑↓"),
        key("up", "app.focus_previous", "", "Go to the finding before", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.finding: Finding | None = None
        self.display = False
        self._chart, self._words = Chart(), Static()

    def compose(self) -> ComposeResult:
        yield self._chart
        yield self._words

    def show(self, finding: Finding, *, final: bool) -> None:
        self.finding, found, palette = finding, finding.answer, app_of(self).palette
        self.border_title = Text(finding.view.question)
        self._chart.show(found.figure_beside_sentence)
        sentence = one_line(found.sentence, 2000) if final else WAITING
        about = one_line(found.title or finding.panel.title), palette.primary
        notes = one_line(" ".join(found.notes), 2000), palette.muted
        self._words.update(Text.assemble(about, "\n", (sentence, "bold"), "\n\n", notes))


class Findings(VerticalScroll, can_focus=False):
    def __init__(self) -> None:
        super().__init__(id="findings")
        self._cards = [Card() for _ in range(MOST_FINDINGS)]
        self._found: dict[str, tuple[Finding, bool] | None] = {}

    def compose(self) -> ComposeResult:
        yield from self._cards

    @property
    def chosen(self) -> Card:
        return next((card for card in self._cards if card.has_focus), self._cards[0])

    def take_focus(self) -> None:
        self.chosen.focus(scroll_visible=False)

    def clear(self) -> None:
        self._found.clear()
        self._deal()

    def show(self, view: View, finding: Finding | None, *, final: bool) -> None:
        self._found[view.name] = finding and (finding, final)
        self._deal()

    def _deal(self) -> None:
        found = list(filter(None, map(self._found.get, LEADING)))[:MOST_FINDINGS]
        for at, card in enumerate(self._cards):
            card.display, card.border_subtitle = at < len(found), f"{at + 1} of {len(found)}"
            if at >= len(found):
                card.finding = None
            elif card.finding is not found[at][0]:
                card.show(found[at][0], final=found[at][1])
