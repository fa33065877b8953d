"""The large chart of stated against measured chance, which fills in as results arrive."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, ScrollableContainer, Vertical
from textual.widgets import Static

from calibtui._analysis.views.episode_chance import (
    axis_end,
    chance_figure,
    chance_table,
    episode_answer,
    left_out_sentence,
    loss_marks,
    loss_sentence,
    stop_marks,
)
from calibtui._core.episode import short_id
from calibtui._core.text import one_line
from calibtui._render.tables import draw_table
from calibtui._render.terminal import legend
from calibtui._runs.turning_point import find_loss
from calibtui._tui.base import Dialog, app_of, key
from calibtui._tui.episode.files import FilesDialog
from calibtui._tui.episode.status import label_badges
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.chart import Chart

_REFRESH_SECONDS = 0.1
_NOT_MEASURED = "Press m to measure the true chance, or a to ask about these steps again."
_UNMEASURABLE = "Press a to ask an observer about these steps."


class ChanceDialog(Dialog[str]):
    """Dismissed with the name of an episode-screen command when the user asks for one."""

    AUTO_FOCUS = "#table"
    BINDINGS = [
        key("m", "dismiss('measure')", "measure", "Measure the true chance"),
        key("L", "dismiss('locate')", "where lost", "Find the step at which it was lost"),
        key(
            "o", "open_files", "that step's diff", "See what changed at the step that lost the run"
        ),
        key("a", "dismiss('ask_again')", "ask again", "Ask about these steps again"),
        key("ctrl+s", "save_figure", "save", "Save this chart as PDF, SVG or PNG"),
        key("x", "stop", "stop", "Stop; what has finished is kept"),
    ]

    def __init__(self, tab: TabState) -> None:
        super().__init__()
        self._tab, self._drawn = tab, -1
        self._lost_at: int | None = None
        self._box = Vertical(id="chance", classes="dialog sheet")
        self._chart, self._key, self._table = Chart(bare=True), Static(), Static()
        self._finding = Static(id="finding")

    def compose(self) -> ComposeResult:
        if app_of(self).guide:
            yield NavBar("")
        with self._box:
            with Container(id="evidence"):
                with Vertical(id="plot"):
                    yield self._chart
                    yield self._key
                with ScrollableContainer(id="table"):
                    yield self._table
            yield self._finding
        yield KeyBar()

    def on_mount(self) -> None:
        self._draw()
        self.set_interval(_REFRESH_SECONDS, self._draw)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        busy = self._tab.busy
        if parameters == ("measure",) and not self._tab.episode.task_hash:
            return False
        if parameters == ("locate",) and not self._tab.can_be_located:
            return False
        diff = self._lost_at is not None and self._tab.has_files
        return {"stop": busy, "dismiss": not busy, "open_files": diff}.get(action, True)

    def action_open_files(self) -> None:
        self.app.push_screen(FilesDialog(self._tab, self._lost_at))

    def action_save_figure(self) -> None:
        from calibtui._lab.figures import FigureFile
        from calibtui._tui.analysis.forms import PICTURES, offer_file

        tab = self._tab
        found = episode_answer(tab.episode, [*tab.events], tab.measured)
        name = f"chance-{short_id(tab.episode.id)}.pdf"
        offer_file(
            app_of(self),
            "Save the chart",
            name,
            PICTURES,
            lambda path, _: FigureFile(path).save(found),
        )

    def action_stop(self) -> None:
        self._tab.stop()

    def _draw(self) -> None:
        tab, palette = self._tab, app_of(self).palette
        if self._drawn == tab.revision:
            return
        self._drawn = tab.revision
        events, measured = tab.events, tab.measured
        loss = None if tab.busy else find_loss(events, measured)  # which could yet change
        self._lost_at = loss.steps[0] if loss and loss.steps else None
        title = Text(one_line(f"{tab.episode.solver} on {tab.episode.task_name}"))
        badges = label_badges(tab.labels, palette)
        title.truncate(max(self.app.size.width - badges.cell_len - 8, 8), overflow="ellipsis")
        self._box.border_title = title + badges
        self._box.border_subtitle = Text(
            tab.progress or "↑ chance of success   → step   │ 95% interval"
        )
        marks = [*loss_marks(loss), *stop_marks(tab.track_record, events)]
        last_step = axis_end(events, tab.episode.task_kind)
        figure = chance_figure(events, measured, last_step, marks)
        self._chart.show(figure)
        self._key.update(legend(figure, palette))
        self._table.update(draw_table(chance_table(events, measured), palette))
        sentence = (
            left_out_sentence(measured) if tab.busy else loss_sentence(events, measured, loss)
        )
        hint = _NOT_MEASURED if tab.episode.task_hash else _UNMEASURABLE
        hint = "" if measured or tab.busy else hint
        self._finding.update(Text(sentence, "bold") if sentence else Text(hint, palette.muted))
        self.refresh_bindings()
