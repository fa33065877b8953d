"""What is shown around the transcript: tabs, status line, timeline and presenter's panel."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.style import Style
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from calibtui._core.episode import is_human, is_simulated
from calibtui._core.review import is_final
from calibtui._core.text import compact, dollars, one_line, stated_percent
from calibtui._episodes.signals import (
    Acting,
    Asking,
    AwaitingApproval,
    Grading,
    Paused,
    Replaying,
    RunningTool,
    StartingAgent,
)
from calibtui._render.palette import OUTCOME_MARKS, Palette
from calibtui._tui.base import app_of
from calibtui._tui.episode.cards import gauge
from calibtui._tui.episode.entries import spread
from calibtui._tui.episode.panels import forecasts_in_view, latest_change
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.widgets.digits import centred, large


def label_badges(labels: Sequence[str], palette: Palette) -> Text:
    return Text("".join(f" [{label}]" for label in labels), palette.warning)


def status_line(tab: TabState, width: int, palette: Palette) -> Text:
    episode, spend = tab.episode, tab.spend
    budget = tab.start.budget if tab.start else 0
    figures = []
    if episode.task_kind == "repo":
        figures.append(f"step {tab.steps}/{budget}" if budget else f"{tab.steps} steps")
    free = is_simulated(episode.solver) or is_human(episode.solver)
    if tab.running and tab.plan and tab.plan.cap.status:
        figures.append(tab.plan.cap.status)
    elif spend.replies and not free:
        unknown = spend.uncounted == spend.replies
        at_least = "≥" if spend.uncounted else ""
        figures.append("tokens unknown" if unknown else f"{at_least}{compact(spend.tokens)} tokens")
        partly = spend.unpriced and spend.cost
        figures.append(f"≥{dollars(spend.cost)}" if partly else dollars(spend.known_cost))
    right = Text(" · ".join(figures), palette.muted)
    badges = label_badges(tab.labels, palette)
    name = Text(one_line(episode.solver), "bold")
    name.truncate(max(width - right.cell_len - badges.cell_len - 1, 8), overflow="ellipsis")
    return spread(Text.assemble(name, badges), right, width)


def activity_words(tab: TabState) -> str:
    if tab.problem:
        return "not saved · r tries again"
    if player := tab.player:
        state = "paused" if player.paused else f"×{player.speed:g}"
        return "recording · verdict hidden" if player.holding else f"recording · {state}"
    if tab.holding:
        return "verdict hidden"
    if tab.progress:
        return tab.progress
    suffix = " · pausing" if tab.paused else ""
    match tab.activity:
        case Paused():
            return "paused"
        case AwaitingApproval():
            return "waiting for your approval"
        case Acting():
            return f"working…{suffix}"
        case Asking(phase=phase):
            return f"asking {phase.upper() if phase else 'your question'}…{suffix}"
        case RunningTool(call=call):
            return f"running {one_line(call.name, 30)}…{suffix}"
        case StartingAgent():
            return f"starting {one_line(tab.episode.condition.agent)}…{suffix}"
        case Replaying(step=step, steps=steps):
            return f"replaying step {step} of {steps}…{suffix}"
        case Grading():
            return "grading…"
    return ""


class TabStrip(Widget):
    @dataclass
    class Chosen(Message):
        tab: TabState

    tabs: Sequence[TabState] = ()
    current: TabState | None = None

    def render(self) -> Text:
        palette, strip = app_of(self).palette, Text(no_wrap=True)
        room = max(self.size.width // max(len(self.tabs), 1) - 4, 1)
        for index, tab in enumerate(self.tabs):
            outcome = tab.grade.outcome if tab.grade else "running"
            here = tab is self.current
            link = Style(meta={"tab": index}, bold=here, underline=here)
            strip.append(f" {OUTCOME_MARKS.get(outcome, '?')} ", palette.of_outcome(outcome))
            name = one_line(tab.episode.task + "↳" * bool(tab.episode.parent), room + 1)
            strip.append(name, link + Style(color=palette.text if here else palette.muted))
        return strip

    def on_click(self, click: events.Click) -> None:
        index = click.style.meta.get("tab")
        if index is not None and index < len(self.tabs):
            self.post_message(self.Chosen(self.tabs[index]))


class Timeline(Widget):
    """The steps from left to right, with a diamond where a forecast was made. Drag to seek."""

    @dataclass
    class Seek(Message):
        step: int

    shown: TabState | None = None

    def render(self) -> Text:
        tab, palette = self.shown, app_of(self).palette
        if tab is None:
            return Text()
        length, last_step = self._length, self._last_step

        def column(step: int) -> int:
            return min(round(step / last_step * (length - 1)), length - 1)

        done = column(tab.steps) + 1
        cells = [("━", palette.faint)] * done + [("┄", palette.faint)] * (length - done)
        for forecast in tab.forecasts:
            cells[column(forecast.step)] = ("◆", palette.confidence)
        if (grade := tab.grade) and is_final(grade):
            cells[done - 1] = (OUTCOME_MARKS[grade.outcome], palette.of_outcome(grade.outcome))
        if tab.cursor is not None:
            cells[column(tab.step)] = ("█", palette.primary)
        return Text.assemble((self._label(tab.step), palette.muted), *cells)

    def on_mouse_down(self, press: events.MouseDown) -> None:
        self._seek(press.x)

    def on_mouse_move(self, move: events.MouseMove) -> None:
        if move.button:
            self._seek(move.x)

    def _seek(self, x: int) -> None:
        fraction = (x - self.styles.padding.left - len(self._label(0))) / max(self._length - 1, 1)
        self.post_message(self.Seek(round(fraction * self._last_step)))

    def _label(self, step: int) -> str:
        return f"← step {step:>{len(str(self._last_step))}} → "

    @property
    def _last_step(self) -> int:
        return self.shown.extent if self.shown else 1

    @property
    def _length(self) -> int:
        return max(self.size.width - len(self._label(0)), 1)


_OTHER_LINES = 4


class PresenterPanel(Widget):
    """The confidence in digits that the back row can read."""

    shown: TabState | None = None

    def render(self) -> Text:
        tab, palette = self.shown, app_of(self).palette
        if tab is None:
            return Text()
        forecasts = forecasts_in_view(tab)
        latest = forecasts[-1] if forecasts else None
        stated = latest.probability if latest else None
        heading = Text("Will it succeed?", "bold")
        if latest:
            heading = Text.assemble(
                (f"{latest.phase.upper()} confidence ", "bold"),
                latest_change(forecasts, palette),
                (" missing" if stated is None else " forced" * latest.constrained, palette.warning),
            )
        width, height = self.size
        number = "?" if stated is None else stated_percent(stated)
        # Scaled for the widest usual number, so that the digits do not jump about.
        room = min(width - 2, (width - 2) * (4 * len(number)) // 16)
        digits = [
            Text(row, palette.confidence) for row in large(number, room, height - _OTHER_LINES)
        ]
        ending = Text()
        if tab.holding:
            ending = Text(" Did it pass? ", f"bold reverse {palette.warning}")
        elif (grade := tab.grade) and is_final(grade):
            words = f"   {OUTCOME_MARKS[grade.outcome]} {grade.outcome.upper()}   "
            ending = Text(words, f"bold reverse {palette.of_outcome(grade.outcome)}")
        lines = [heading, Text(), *digits, gauge(stated or 0, max(width - 6, 1), palette), ending]
        return centred(lines, width, height)
