"""The analysis screen. Each answer is drawn at once, and its intervals fill in behind it."""

import asyncio
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Static

from calibtui._analysis import selection as selecting
from calibtui._analysis.catalog import VIEWS
from calibtui._analysis.panel import Answer, Options, Panel, View
from calibtui._analysis.selection import Selection
from calibtui._core.background import OnProgress
from calibtui._core.text import one_line
from calibtui._forecasts.frame import Frame
from calibtui._lab.analysis import Query, Scope
from calibtui._lab.figures import FigureFile
from calibtui._tui.analysis.forms import PICTURES, FilterDialog, offer_file, options_form
from calibtui._tui.analysis.overview import Overview
from calibtui._tui.analysis.passes import Passes
from calibtui._tui.analysis.sheet import Sheet
from calibtui._tui.base import STYLES, DatabaseScreen, key, left_right_keys, with_priority
from calibtui._tui.episode.tabs import tabs_of
from calibtui._tui.freezes_and_corrections import (
    KEEP_HONEST,
    correct_item,
    freeze_item,
    keep_honest,
)
from calibtui._tui.history import HistoryScreen
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.dialogs import plain_reader
from calibtui._tui.widgets.lists import Selector

_NOTHING_YET = """\
Nothing to plot yet.

F2 starts an episode, and n then starts the next one.
`calibtui import` reads forecasts that you have already."""


class AnalysisScreen(DatabaseScreen):
    HELP = """\
The overview is one participant's reliability diagram. Each ● is a tenth of the confidence scale: \
across is what was said, up is how often those episodes passed, the bar is a 95% interval, and the \
number underneath counts the episodes. Marks below the diagonal are overconfident.

`Overconfidence`: mean confidence minus accuracy, in points.
`Brier`: mean squared error. 0 is perfect, and always saying 50% scores 0.25.
`ECE`: how far the marks lie from the diagonal. The `floor` is what a perfectly calibrated \
forecaster would show by chance on the same forecasts.
`AUROC`: how often a pass was given more confidence than a failure. 0.5 is chance.

Each of the other views answers one question, in several panels. Phases and origins are never \
pooled."""

    CSS_PATH = [STYLES / "analysis/screen.tcss", STYLES / "widgets/tables.tcss"]
    AUTO_FOCUS = "#participants"
    BINDINGS = [
        with_priority(key("tab", "question(1)", "view", "Go to the next question")),
        with_priority(
            key("shift+tab", "question(-1)", "", "Go to the question before", show=False)
        ),
        *left_right_keys("panel", "panel", "panel"),
        key("right_square_bracket", "phase(1)", "phase", "Show the next phase"),
        key("left_square_bracket", "phase(-1)", "", "Show the phase before", show=False),
        key("v", "table", "table", "View the table behind the chart, or the chart again"),
        key("slash", "filter", "filter", "Choose which forecasts count, or a study or a freeze"),
        key("e", "options", "group", "Edit the grouping, thresholds and costs"),
        Binding("enter", "episodes", "open", priority=True),
        key("escape", "everything", "all", "Count the whole database again"),
        key("l", "zoom", "large", "Give the chart all the room, or take it back"),
        key("i", "method", "method", "Read this panel's notes and method"),
        key("ctrl+s", "save_figure", "save", "Save this figure as PDF, SVG or PNG"),
        key("b", "report", "export", "Export every view as one HTML report"),
        KEEP_HONEST,
    ]

    def __init__(self) -> None:
        super().__init__()
        self._query, self._passes = Query(), Passes(self)
        self._questions = Selector(["Overview", *(view.name.capitalize() for view in VIEWS)])
        self._overview, self._sheet, self._scope = Overview(), Sheet(), Static(id="scope")
        self._answer: tuple[Answer, Frame] | None = None
        self._phases: list[str] = []
        self._followed: object = None
        self._records = Scope()
        self._scopes: list[Scope] = []

    def compose(self) -> ComposeResult:
        yield NavBar("analysis")
        yield Static(classes="empty")
        with Vertical(classes="content"):
            yield self._questions
            yield self._scope
            yield self._overview
            yield self._sheet
        yield KeyBar()

    async def load(self) -> None:
        self._scopes = await self.app.lab.analysis.scopes()
        frame = await self.app.lab.analysis.frame(*self._records)
        self._query = self._query.with_frame(frame)
        self._phases = selecting.values_of(frame, "phase")
        self.show_instead(None if len(frame) else _NOTHING_YET)
        await self._list_everyone()
        self._ask(afresh=False)

    def look_at(self, records: Scope) -> None:
        self._records = records
        self.reload()

    def action_keep_honest(self) -> None:
        app, (study, freeze) = self.app, self._records
        items = [freeze_item(app, study, self._query.selection), correct_item(app, study)]
        keep_honest(app, study, [] if freeze else items)

    def action_everything(self) -> None:
        self.look_at(Scope())

    def on_resize(self) -> None:
        self.call_after_refresh(self._settle_focus)

    def on_selector_turned(self) -> None:
        self._follow_question()
        self._ask()

    def on_option_list_option_highlighted(self) -> None:
        if self._view is None:
            self._ask()

    def on_data_table_row_highlighted(self) -> None:
        self.refresh_bindings()

    def on_data_table_row_selected(self) -> None:
        self.action_episodes()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "everything":
            return any(self._records)
        if not len(self._query.frame):
            return False
        view, row = self._view, self._sheet.row
        return {
            "panel": view is not None,
            "options": view is not None,
            "table": view is not None,
            "zoom": view is not None,
            "phase": len(self._phases) > 1 and (view is None or not self._panel.all_phases),
            "episodes": view is None or (row is not None and row.behind is not None),
            "method": self._answer is not None,
            "save_figure": self._answer is not None,
        }.get(action, True)

    def action_question(self, direction: int) -> None:
        self._questions.turn(direction)

    def action_panel(self, direction: int) -> None:
        self._follow_question()  # a key can outrun the message that the question has turned
        self._sheet.panels.turn(direction)

    def action_phase(self, direction: int) -> None:
        known, now = self._phases, self._query.phase(None if self._view else self._overview.who)
        wanted = known[(known.index(now) + direction) % len(known)] if now in known else known[0]
        self._query = replace(self._query, selection=replace(self._query.selection, phase=wanted))
        self._ask()

    def action_table(self) -> None:
        self.toggle_class("-tabled")
        self.call_after_refresh(self._settle_focus)

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        self.call_after_refresh(self._settle_focus)

    def action_filter(self) -> None:
        async def apply(chosen: tuple[Selection, Scope]) -> None:
            selection, records = chosen
            self._query = replace(self._query, selection=selection)
            if records != self._records:
                self.look_at(records)
                return
            await self._list_everyone()
            self._ask()

        frame, selection = self._query.frame, self._query.selection
        self.app.ask_then(FilterDialog(frame, selection, self._records, self._scopes), apply)

    def action_options(self) -> None:
        async def apply(options: Options) -> None:
            self._query = replace(self._query, options=options)
            self._ask()

        participants = selecting.values_of(self._query.frame, "participant")
        self.app.ask_then(options_form(self._query.options, participants), apply)

    def action_episodes(self) -> None:
        row, who = self._sheet.row, self._overview.who
        if self._view is None and who:
            self.app.push_screen(HistoryScreen(self._query.episodes_of(who), who[0], "analysis"))
        elif self._answer and row and row.behind is not None:
            ids = self._answer[1].episode_ids(row.behind)
            self.app.push_screen(HistoryScreen(ids, " · ".join(row.cells[:2]), "analysis"))

    def action_method(self) -> None:
        if self._answer:
            answer, panel = self._answer[0], self._panel
            text = "\n\n".join([answer.sentence, "\n".join(answer.notes), panel.method])
            self.app.push_screen(plain_reader(panel.title, text, text))

    def action_save_figure(self) -> None:
        query, view, panel = self._query, VIEWS[self._questions.index - 1], self._panel

        def save(path: Path, show: OnProgress) -> None:
            show(panel.title)
            query.published(view, panel, FigureFile(path))

        name = f"{panel.name.lower().replace(' ', '-')}.svg"
        offer_file(self.app, "Save the figure", name, PICTURES, save)

    def action_report(self) -> None:
        write = self._query.write_report
        offer_file(self.app, "Write a report", "report.html", "one offline file", write)

    @property
    def _view(self) -> View | None:
        return VIEWS[self._questions.index - 1] if self._questions.index else None

    @property
    def _panel(self) -> Panel:
        panels = VIEWS[self._questions.index - 1].panels
        return panels[self._sheet.panels.index % len(panels)]

    async def _list_everyone(self) -> None:
        query = self._query
        everyone = await asyncio.to_thread(selecting.overview, query.frame, query.selection)
        tab, turn_to = tabs_of(self.app).current, ""
        if tab and tab is not self._followed:  # whoever was watched last
            self._followed, turn_to = tab, tab.episode.solver
        self._overview.list_everyone(everyone, turn_to)

    def _settle_focus(self) -> None:
        (self._sheet if self._view else self._overview).take_focus()
        self.refresh_bindings()

    def _follow_question(self) -> None:
        view = self._view
        self.set_class(view is not None, "-asking")
        if view:
            self._sheet.open_view(view)

    def _ask(self, *, afresh: bool = True) -> None:
        """Without `afresh` it is the same question, so the old answer stands for now."""
        query, who = self._query, self._overview.who
        self._passes.drop()
        self._show_scope()
        self.call_after_refresh(self._settle_focus)
        if afresh or not self._view:
            self._answer = None
        if self._view:
            if afresh:
                self._sheet.wait()
            self._passes.start(partial(query.answer, self._panel), self._show, len(query.frame))
            return
        self._overview.set_class(who is None, "-nobody")
        if who:
            self._passes.start(
                partial(query.figures, who),
                lambda found, _: self._overview.show(who, *found),
                len(query.frame),
            )

    def _show(self, found: tuple[Answer, Frame], final: bool) -> None:
        self._answer = found
        self._sheet.show(found[0], final=final)
        self.refresh_bindings()

    def _show_scope(self) -> None:
        parts = self._query.narrowing(grouped=self._view is not None)
        if self._query.selection.filters and self._overview.who is None:
            parts.insert(0, "Nothing passes these filters")
        self._scope.update(Text(one_line(" · ".join(parts)), self.palette.warning), layout=False)
        self._scope.display = bool(parts)
