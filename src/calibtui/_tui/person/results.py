"""A person's own reliability diagram and figures, with a reading in plain words."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from calibtui._analysis.panel import Answer
from calibtui._core.text import one_line
from calibtui._render.tables import draw_table
from calibtui._tui.base import BaseApp, Dialog, app_of, left_right_keys
from calibtui._tui.widgets.bars import KeyBar
from calibtui._tui.widgets.chart import Chart

_KEY = (
    "Across: what you said. Up: how often it came true. Marks on the diagonal are just right, "
    "and marks below it were too sure."
)


async def open_results(app: BaseApp, person: str, study: str) -> None:
    if found := await app.lab.people.results(person, study):
        await app.answer_to(ResultsDialog(person, found))
    else:
        app.say(f"{person} has no results in {study} yet.")


class ResultsDialog(Dialog[None]):
    BINDINGS = [*left_right_keys("part", "other parts", "part of the results")]

    def __init__(self, person: str, parts: Sequence[Answer]) -> None:
        super().__init__()
        self._person, self._parts, self._index = person, parts, 0
        self._box = Vertical(id="results", classes="dialog sheet")
        self._chart, self._figures, self._reading = Chart(bare=True), Static(), Static(id="finding")

    def compose(self) -> ComposeResult:
        with self._box:
            with Horizontal():
                yield self._chart
                with Vertical(id="scores"):
                    yield self._figures
                    yield Static(_KEY, classes="about")
            yield self._reading
        yield KeyBar()

    def on_mount(self) -> None:
        self.action_part(0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "part" or len(self._parts) > 1

    def action_part(self, direction: int) -> None:
        self._index = (self._index + direction) % len(self._parts)
        part = self._parts[self._index]
        self._box.border_title = Text(one_line(f"{self._person} · {part.title}"))
        self._box.border_subtitle = f"{self._index + 1} of {len(self._parts)}" * (
            len(self._parts) > 1
        )
        self._chart.show(part.figure)
        self._figures.update(draw_table(part.table, app_of(self).palette))
        self._reading.update(Text(part.sentence, "bold"))
