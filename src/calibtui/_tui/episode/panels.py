"""The column beside the transcript: the confidence curve, the task, and the track record."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Digits, Static

from calibtui._analysis.figure import Mark
from calibtui._analysis.views.episode_chance import chance_figure, stop_marks
from calibtui._analysis.views.reliability import bin_label, reliability_figure
from calibtui._analysis.wording import rate_span
from calibtui._core.events import Forecast
from calibtui._core.text import percent, stated_percent
from calibtui._core.timeline import own_forecasts
from calibtui._render.palette import Palette
from calibtui._render.summary_line import grade_text
from calibtui._render.terminal import legend
from calibtui._tui.base import app_of
from calibtui._tui.episode.cards import change_text, how_it_fared, is_spoken_number
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.episode.transcript_builder import by_parents_model
from calibtui._tui.widgets.chart import Chart
from calibtui._tui.widgets.document import Document
from calibtui._tui.widgets.prose import prose_lines


def forecasts_in_view(tab: TabState) -> list[Forecast]:
    """Return what the solver had said by the step that the reader is looking at."""
    step = tab.step
    return [forecast for forecast in own_forecasts(tab.forecasts) if forecast.step <= step]


def latest_change(forecasts: Sequence[Forecast], palette: Palette) -> Text:
    """Show how far the last forecast is from the last number before it."""
    earlier = [one.probability for one in forecasts[:-1] if one.probability is not None]
    return change_text(forecasts[-1].probability, earlier[-1] if earlier else None, palette)


class ConfidencePanel(Vertical):
    def __init__(self) -> None:
        super().__init__(id="confidence", classes="panel")
        self._digits, self._caption, self._chart = Digits(), Static(), Chart(bare=True)

    def compose(self) -> ComposeResult:
        with Horizontal(id="headline"):
            yield self._digits
            yield self._caption
        yield self._chart

    def show(self, tab: TabState) -> None:
        palette, forecasts = app_of(self).palette, forecasts_in_view(tab)
        title, number, caption = Text("Confidence"), "", Text("no forecast yet", palette.muted)
        if forecasts:
            latest = forecasts[-1]
            change = latest_change(forecasts, palette)
            caption = Text.assemble((f"{latest.phase.upper()} ", "bold"), change)
            if latest.probability is None:
                caption.append("missing", palette.warning)
            else:
                number = stated_percent(latest.probability)
                caption.append("\nforced" if latest.constrained else "", palette.warning)
            title.append(f" {number or 'missing'}", f"bold {palette.confidence}")
        if tab.grade:
            caption = Text("\n").join([caption, grade_text(tab.grade, palette)])
        self.border_title = title
        self._digits.update(number)
        self._caption.update(caption, layout=False)
        cursor = [] if tab.cursor is None else [Mark(tab.cursor)]
        marks = [*cursor, *stop_marks(tab.track_record, tab.forecasts)]
        figure = chance_figure(tab.events, tab.measured, tab.extent, marks)
        curves = [one for one in figure.series if one.x and one.tone not in ("pass", "fail")]
        self.border_subtitle = legend(replace(figure, series=curves), palette) if curves[1:] else ""
        self._chart.show(figure)


class TaskPanel(Document):
    def __init__(self) -> None:
        super().__init__(id="task", classes="panel")
        self.border_title = "Task"
        self.can_focus = False
        self._showing: object = None

    def show_task(self, tab: TabState) -> None:
        start = tab.start
        if start is not self._showing:
            self._showing = start
            self.show(partial(prose_lines, start.prompt) if start else None)


class RecordPanel(Vertical):
    def __init__(self) -> None:
        super().__init__(id="record", classes="panel")
        self._words, self._chart = Static(), Chart(bare=True)

    def compose(self) -> ComposeResult:
        yield self._words
        yield self._chart

    def show(self, tab: TabState) -> None:
        palette, record, episode = app_of(self).palette, tab.track_record, tab.episode
        forecasts = [one for one in forecasts_in_view(tab) if not by_parents_model(episode, one)]
        latest = forecasts[-1] if forecasts else None
        phase = latest.phase if latest else "pre"
        self.border_title = f"Track record · {phase.upper()}"
        group = record.by_phase.get(phase) if record else None
        self.border_subtitle = f"n={group.summary.n:,}" if group and group.summary.n else ""
        if record is None or group is None or not group.summary.n:
            words = "This solver has no other graded forecasts yet." if record else "Counting…"
            self._words.update(Text(words, palette.muted), layout=False)
            self.remove_class("-plotted")
            return
        self.add_class("-plotted")
        summary = group.summary
        stated = latest.probability if latest and is_spoken_number(latest) else None
        lines = []
        if found := record.at(phase, stated):
            lines.append(Text(f"{bin_label(found)}: {how_it_fared(found)}", "bold"))
            lines.append(Text(f"95% interval {rate_span(found.interval)}", palette.muted))
        elif stated is not None:
            lines.append(Text(f"None near {stated_percent(stated)} yet", palette.muted))
        overall = f"said {percent(summary.confidence)}, passed {percent(summary.accuracy)}"
        lines.append(Text(f"All: {overall}", palette.muted))
        self._words.update(Text("\n").join(lines), layout=False)
        self._chart.show(reliability_figure(summary.drawn_bins, summary.histogram, stated))
