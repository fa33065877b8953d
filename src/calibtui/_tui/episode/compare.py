"""Two episodes side by side, with their curves on one chart."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from calibtui._core.episode import short_id
from calibtui._core.text import one_line
from calibtui._core.timeline import own_forecasts
from calibtui._render.curve import Series, confidence_curve, forecast_points
from calibtui._render.summary_line import grade_text
from calibtui._tui.base import Dialog, calib, key, sideways
from calibtui._tui.episode.status import label_badges
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.episode.transcript import Transcript
from calibtui._tui.widgets.chart import Chart
from calibtui._tui.widgets.keybar import KeyBar

if TYPE_CHECKING:
    from calibtui._tui.app import CalibApp


class CompareDialog(Dialog[None]):
    AUTO_FOCUS = "Transcript"
    BINDINGS = [
        *sideways("step", "step both", "step"),
        key("tab", "app.focus_next", "other side", "Move to the other episode"),
    ]

    def __init__(self, left: TabState, right: TabState) -> None:
        super().__init__()
        self._sides = {"A": (left, Transcript()), "B": (right, Transcript())}
        self._step = right.episode.fork_step if right.episode.parent == left.episode.id else 0
        self._chart = Chart()

    @classmethod
    async def open(cls, app: CalibApp, left_id: str, right_id: str) -> None:
        desk, asked_from = app.open_desk, app.screen
        left, right = await desk.load(left_id), await desk.load(right_id)
        if app.screen is asked_from:  # or else the key was pressed twice
            await app.push_screen(cls(left, right))

    def compose(self) -> ComposeResult:
        with Vertical(id="compare"):
            with Horizontal(id="sides"):
                for letter, (watch, transcript) in self._sides.items():
                    with Vertical():
                        yield Static(self._heading(letter, watch), classes="caption")
                        transcript.viewport = watch.viewport
                        transcript.border_title = Text(one_line(watch.episode.task_name))
                        transcript.border_subtitle = short_id(watch.episode.id)
                        yield transcript
            yield self._chart
        yield KeyBar()

    def on_mount(self) -> None:
        self.call_after_refresh(self.action_step, 0)

    def action_step(self, direction: int) -> None:
        last = max(watch.steps for watch, _ in self._sides.values())
        self._step = max(0, min(self._step + direction, last))
        series = []
        for letter, (watch, transcript) in self._sides.items():
            transcript.seek_to(watch.story, self._step)
            points = forecast_points(own_forecasts(watch.forecasts))
            series.append(Series(letter, letter, self._colour(letter), points))
        self._chart.show(partial(confidence_curve, series, last, cursor=self._step))

    def _colour(self, letter: str) -> str:
        palette = calib(self).palette
        return palette.confidence if letter == "A" else palette.measured

    def _heading(self, letter: str, watch: TabState) -> Text:
        palette = calib(self).palette
        return Text.assemble(
            (f" {letter} ", f"bold reverse {self._colour(letter)}"),
            (f" {one_line(watch.episode.solver)}\n", "bold"),
            grade_text(watch.grade, palette),
            label_badges(watch.labels, palette),
        )
