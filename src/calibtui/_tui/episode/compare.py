"""Two episodes side by side, with their curves on one chart."""

from __future__ import annotations

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from calibtui._analysis.views.episode_chance import SIDES, comparison_figure
from calibtui._core.episode import short_id
from calibtui._core.text import one_line
from calibtui._render.summary_line import grade_text
from calibtui._tui.base import BaseApp, Dialog, app_of, key, left_right_keys
from calibtui._tui.episode.status import label_badges
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.episode.tabs import tabs_of
from calibtui._tui.episode.transcript import Transcript
from calibtui._tui.widgets.bars import KeyBar
from calibtui._tui.widgets.chart import Chart


class CompareDialog(Dialog[None]):
    AUTO_FOCUS = "Transcript"
    BINDINGS = [
        *left_right_keys("step", "step both", "step"),
        key("tab", "app.focus_next", "other side", "Move to the other episode"),
    ]

    def __init__(self, left: TabState, right: TabState) -> None:
        super().__init__()
        self._sides = {"A": (left, Transcript()), "B": (right, Transcript())}
        self._step = right.episode.fork_step if right.episode.parent == left.episode.id else 0
        self._chart = Chart(bare=True)

    @classmethod
    async def open(cls, app: BaseApp, left_id: str, right_id: str) -> None:
        tabs, asked_from = tabs_of(app), app.screen
        left, right = await tabs.load(left_id), await tabs.load(right_id)
        if app.screen is asked_from:  # or else the key was pressed twice
            await app.push_screen(cls(left, right))

    def compose(self) -> ComposeResult:
        with Vertical(id="compare"):
            with Horizontal(id="sides"):
                for letter, (tab, transcript) in self._sides.items():
                    with Vertical():
                        yield Static(self._heading(letter, tab), classes="caption")
                        transcript.viewport = tab.viewport
                        transcript.border_title = Text(one_line(tab.episode.task_name))
                        transcript.border_subtitle = short_id(tab.episode.id)
                        yield transcript
            yield self._chart
        yield KeyBar()

    def on_mount(self) -> None:
        self.call_after_refresh(self.action_step, 0)

    def action_step(self, direction: int) -> None:
        last = max(tab.steps for tab, _ in self._sides.values())
        self._step = max(0, min(self._step + direction, last))
        for tab, transcript in self._sides.values():
            transcript.seek_to(tab.builder, self._step)
        forecasts = {letter: tab.forecasts for letter, (tab, _) in self._sides.items()}
        self._chart.show(comparison_figure(forecasts, last, self._step))

    def _heading(self, letter: str, tab: TabState) -> Text:
        palette = app_of(self).palette
        return Text.assemble(
            (f" {letter} ", f"bold reverse {palette.of_tone(SIDES[letter])}"),
            (f" {one_line(tab.episode.solver)}\n", "bold"),
            grade_text(tab.grade, palette),
            label_badges(tab.labels, palette),
        )
