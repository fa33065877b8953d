"""One study: its plan and cost, then its progress with the plots growing."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widgets import Static
from textual.widgets.option_list import Option

from calibtui._analysis.figure import Figure
from calibtui._analysis.study_figures import StudyFigure, figures_of, scored_predictions
from calibtui._analysis.views.debrief.panels import DebriefPanel
from calibtui._core.episode import is_simulated
from calibtui._core.errors import CalibError
from calibtui._core.text import one_line
from calibtui._experiments.studies.design import ORIGINAL, Model
from calibtui._experiments.studies.ready_made import design_named
from calibtui._lab.analysis import Scope
from calibtui._render.palette import Palette
from calibtui._tui.base import STYLES, DatabaseScreen, key, left_right_keys
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.episode.tabs import tabs_of
from calibtui._tui.freezes_and_corrections import (
    RECORDS_KEY,
    MenuItem,
    correct_item,
    freeze_item,
    open_records_menu,
)
from calibtui._tui.game.table import TableScreen
from calibtui._tui.history import HistoryScreen
from calibtui._tui.study.forms import predict
from calibtui._tui.study.open_study import OpenStudy
from calibtui._tui.study.progress import cell_rows, cells_title, heading, playing_line, running_line
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.chart import Chart
from calibtui._tui.widgets.dialogs import cap_form
from calibtui._tui.widgets.document import Document
from calibtui._tui.widgets.lists import Menu, Selector
from calibtui._tui.widgets.prose import plain_lines
from calibtui._tui.widgets.table import RowTable

Reopen = Callable[[Path, str, tuple[Model, ...]], Awaitable[None]]  # a file, a name, the models

_REDRAW_SECONDS = 0.25
_MOST_RUNNING_SHOWN = 100
_REST_OVER_WORK = 4  # plotting may take a fifth of the time, and no more


class BoardScreen(DatabaseScreen):
    HELP = """\
The study goes on whichever screen is showing. Stopping it, or quitting, loses nothing: starting \
it again runs only what is left. Its file is read afresh at each start. Tab reaches a long plan, \
to scroll it.

Each row is one model on one task set under one condition; `!` counts errors, which are tried \
again at the next start. Enter on a row lists its episodes, and on a running episode opens it.

In a study of games, `profit` is the mean of a game, and the debrief is of the row under the \
cursor. Enter on a running game opens its attempt if it is making one, and otherwise its table.

Before you start it, `k` registers a prediction. Afterwards it freezes or corrects the records."""

    CSS_PATH = [STYLES / "study/study.tcss", STYLES / "widgets/tables.tcss"]
    AUTO_FOCUS = "DataTable"
    BINDINGS = [
        key("space", "start", "start", "Run what is left of this study"),
        key("x", "stop", "stop", "Stop; what has finished is kept"),
        Binding("enter", "open", "open", priority=True),
        Binding("tab", "app.focus_next", "switch", show=False),
        *left_right_keys("figure", "figure", "figure"),
        key("g", "analyse", "analyse", "Open this study on the analysis screen"),
        key("i", "plan", "plan", "Switch between the figures and the plan with its cost"),
        key("dollar_sign", "cap", "cap", "Raise or remove the cap on spending", display="$"),
        RECORDS_KEY,
        key("escape", "dismiss", "back", "Go back to the list of studies"),
    ]

    def __init__(self, study: OpenStudy, reopen: Reopen) -> None:
        super().__init__()
        self._study, self._reopen = study, reopen
        design = study.plan.progress.design
        self._figures = figures_of(design)
        if design.predictions and all(one.name != "Predictions" for one in self._figures):
            self._figures.append(scored_predictions())
        self._names = Selector([figure.name for figure in self._figures], self._turned)
        self._heading, self._sentence = Static(id="heading"), Static(id="sentence")
        self._cells = RowTable(classes="panel")
        self._at_work = Menu(id="running", classes="panel", compact=True)
        self._chart, self._plan = Chart(), Document(id="plan-of-study", classes="panel")
        self._figure = Vertical(id="figure", classes="panel")
        self._drawn_rows: object = None
        self._drawn_running: list[tuple[str, Text]] = []
        self._drawn_games: set[str] = set()
        self._was: object = None
        self._row = 0

    def compose(self) -> ComposeResult:
        yield NavBar("study")
        yield self._heading
        yield Static(classes="empty")
        with Horizontal(id="board", classes="content"):
            with Vertical(id="jobs"):
                yield self._cells
                yield self._at_work
            yield self._plan
            with self._figure:
                yield self._names
                yield self._chart
        yield self._sentence
        yield KeyBar()

    def on_mount(self) -> None:
        self._at_work.border_title, self._plan.border_title = "Running", "Plan"
        progress = self._study.plan.progress
        self.set_class(bool(progress.left or progress.to_seal) and not self._study.busy, "-plan")
        self.set_interval(_REDRAW_SECONDS, self._draw)
        self.call_after_refresh(self._draw)

    def _turned(self) -> None:
        self._chart.show(None)
        self._sentence.update("")
        self.reload()

    def on_data_table_row_highlighted(self) -> None:
        if self._row != (row := self._cells.cursor_row):
            self._row = row
            if not isinstance(self._figures[self._names.index], StudyFigure):
                self._turned()

    def on_data_table_row_selected(self) -> None:
        self.action_open()

    def on_option_list_option_selected(self) -> None:
        self.action_open()

    async def load(self) -> None:
        studies, name = self.app.lab.studies, self._study.plan.progress.name
        self.show_instead(None)
        if self.has_class("-plan") or not await studies.is_stored(name):
            return
        began, index, busy = time.monotonic(), self._names.index, self._study.busy
        figure = self._figures[index]
        if isinstance(figure, StudyFigure):
            frame = await studies.frame(name)
            found = await asyncio.to_thread(figure.answer, frame, intervals=not busy)
            chart: Figure | None = found.figure
            # Without its intervals a sentence would call the evidence too thin.
            words = found.notes[0] if busy and found.notes else found.sentence
        else:
            chart, words = await self._debriefed(figure)
        if index == self._names.index:
            self._figure.border_title = Text(one_line(figure.title))
            self._chart.show(chart)
            self._sentence.update(Text(one_line(words, 600), self.palette.muted if busy else ""))
        if busy:
            await asyncio.sleep(min(_REST_OVER_WORK * (time.monotonic() - began), 10))

    async def _debriefed(self, panel: DebriefPanel) -> tuple[Figure | None, str]:
        """Debrief the row under the cursor, since the games of two rows are never pooled."""
        progress = self._study.plan.progress
        cell = progress.layout.cells[self._cells.cursor_row]
        games = await self.app.lab.studies.finished_games(progress.name, cell.model.participant)
        terms = cell.task_set.name, cell.setup.condition
        own = [one for one in games if (one.game.task_set, one.game.condition) == terms]
        if not own:
            return None, f"No game of {cell.model.participant} has ended yet."
        found = panel.answer((await self.app.lab.analysis.debriefs_of(own))[0].measures)
        who = cell.model.participant + " [simulated]" * is_simulated(cell.model.participant)
        return found.figure_beside_sentence, f"{who}: {found.sentence}"

    def repaint(self) -> None:
        super().repaint()
        self._drawn_rows = self._was = None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        busy, begun = self._study.busy, self._study.begun
        return {
            "start": not busy,
            "stop": busy,
            "cap": not busy and not self._study.plan.cap.estimate.free,
            "open": begun or busy,
            "analyse": begun,
            "plan": begun,
            "figure": len(self._figures) > 1 and not self.has_class("-plan"),
        }.get(action, True)

    def action_start(self) -> None:
        self._study.start()
        if self._study.busy:
            self.remove_class("-plan")
            self._draw()

    def action_stop(self) -> None:
        self._study.stop()

    def action_cap(self) -> None:
        about = "For all runs of this study together, in place of any in its file."
        self.app.ask_then(cap_form(self._study.typed_cap, about), self._study.set_cap)

    def action_figure(self, direction: int) -> None:
        self._names.turn(direction)

    def action_plan(self) -> None:
        self.toggle_class("-plan")
        self.refresh_bindings()
        self.reload()

    def action_analyse(self) -> None:
        self.app.spawn(self.app.analyse(Scope(study=self._study.plan.progress.name)))

    def action_records_menu(self) -> None:
        app, study = self.app, self._study
        name, items = study.plan.progress.name, []
        if study.begun:
            items.append(freeze_item(app, name))
        if study.begun and not study.busy:
            correcting = correct_item(app, name, study.plan_again)
            items.append(self._before_starting("the correction", correcting))
        if not study.busy:
            late = "It counts as late for what has begun"
            about = late if study.begun else "Say what you expect, before it runs"
            predicting = MenuItem("Predict", about, self._predict)
            items.append(self._before_starting("the prediction", predicting))
        open_records_menu(app, name, items)

    def _before_starting(self, change: str, item: MenuItem) -> MenuItem:
        async def work() -> None:
            with self._study.held_for(change):
                await item.work()

        return item._replace(work=work)

    async def _predict(self) -> None:
        progress = self._study.plan.progress
        design = progress.design
        if file := await predict(self.app, progress, self._cells.cursor_row):
            name = design.name
            if file != design.file:
                name = (await asyncio.to_thread(design_named, file)).name
                name += ORIGINAL * design.on_original
            await self._reopen(file, name, design.models)

    def action_open(self) -> None:
        if self._at_work.has_focus or not self._study.plan.progress.total.total():
            self.app.spawn(self._open_running())
        else:
            self.app.spawn(self._list_cell())

    async def _open_running(self) -> None:
        at = self._at_work.highlighted or 0
        if at >= len(self._drawn_running):
            return
        tabs, episode_id = tabs_of(self.app), self._drawn_running[at][0]
        plan = self._study.plan
        if episode_id in self._drawn_games:
            playing = plan.games.get(episode_id)
            if not (playing and playing.attempt):
                self.app.push_screen(WatchedTable(await self.app.lab.games.open(episode_id)))
                return
            episode_id = playing.attempt.live.episode.id
        running = plan.episodes.get(episode_id)
        if running is None or any(one.episode.id == episode_id for one in tabs.all):
            await tabs.open(episode_id)
            return
        tab = TabState(running.live.episode, running.live.events, tabs.changed)
        running.watchers.append(tab.receive)
        tabs.work_on(tab, running.ended.wait())
        await tabs.add(tab)

    async def _list_cell(self) -> None:
        progress = self._study.plan.progress
        cell = progress.layout.cells[self._cells.cursor_row]
        ids = await self.app.lab.studies.episode_ids(progress.name, cell)
        if not ids:
            raise CalibError("That row has no episodes yet")
        self.app.push_screen(HistoryScreen(ids, " · ".join(cell.names), "study"))

    def _draw(self) -> None:
        if not self.is_active:
            return
        study, palette = self._study, self.palette
        plan = study.plan
        self._heading.update(heading(plan, study.state, self.size.width - 2, palette))
        self._draw_cells()
        self._draw_running()
        if self._was != (now := (plan, study.busy, study.begun)):
            self._was = now
            self.set_class(study.busy, "-running")
            design = plan.progress.design
            lines = [
                *filter(None, [design.about]),
                *plan.lines,
                study.next_step,
            ]
            self._plan.show(partial(_paragraphs, lines))
            self.refresh_bindings()
            self.reload()

    def _draw_cells(self) -> None:
        table = self._cells
        rows = cell_rows(self._study.plan.progress, table.size.width, self.palette)
        if rows != self._drawn_rows:
            self._drawn_rows, place, scrolled = rows, table.cursor_row, table.scroll_y
            table.border_title = cells_title(self._study.plan.progress)
            table.clear(columns=True)
            table.add_columns(*rows[0])
            table.add_rows(rows[1:])
            table.move_cursor(row=place, scroll=False)
            table.scroll_y = scrolled

    def _draw_running(self) -> None:
        plan, palette = self._study.plan, self.palette
        games = list(plan.games.items())[:_MOST_RUNNING_SHOWN]
        running = list(plan.episodes.items())[:_MOST_RUNNING_SHOWN]
        lines = [(job, playing_line(one, palette)) for job, one in games]
        lines = lines or [(job, running_line(one, palette)) for job, one in running]
        self._drawn_games = {job for job, _ in games}
        if lines == self._drawn_running:
            return
        at = self._at_work.highlighted or 0
        followed = self._drawn_running[at][0] if at < len(self._drawn_running) else ""
        self._drawn_running, ids = lines, [job for job, _ in lines]
        self._at_work.set_options(Option(text) for _, text in lines)
        if ids:
            self._at_work.highlighted = ids.index(followed) if followed in ids else 0


def _paragraphs(lines: list[str], width: int, palette: Palette) -> list[Text]:
    *facts, next_step = lines
    shown = [text for line in facts for text in plain_lines(line, width)]
    return [*shown, Text(), *plain_lines(next_step, width, f"bold {palette.primary}")]


_LOOK_SECONDS = 0.5
_MOVES = ("turn", "play_on", "stop", "hindsight", "cap")


class WatchedTable(TableScreen):
    """The table of a game that the study is playing, for one who only watches."""

    def compose(self) -> ComposeResult:
        for widget in super().compose():
            yield NavBar("study") if isinstance(widget, NavBar) else widget

    def on_mount(self) -> None:
        self.set_interval(_LOOK_SECONDS, lambda: self.app.spawn(self._catch_up()))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in _MOVES and super().check_action(action, parameters)

    @property
    def _cost(self) -> str:
        return ""  # the study's board has it

    async def _catch_up(self) -> None:
        match = self._match
        following = self._shown >= min(match.position, match.rules.contracts)
        await match.catch_up()
        if self.is_attached:
            self.action_look(match.rules.contracts * following)
            self.refresh_bindings()
