"""The analysis screen. Each answer is drawn at once, and its intervals fill in behind it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Static

from calibtui._analysis import selection as selecting
from calibtui._analysis.catalog import VIEWS, view_named
from calibtui._analysis.findings import LEADING, Finding
from calibtui._analysis.panel import Answer, Options, Panel, View
from calibtui._analysis.selection import Selection
from calibtui._core.background import OnProgress
from calibtui._core.text import one_line
from calibtui._forecasts.frame import Frame
from calibtui._lab.analysis import Query, Scope, Who
from calibtui._lab.figures import FigureFile
from calibtui._lab.files import download_atlas, read_files
from calibtui._tasks.atlas import ATLAS
from calibtui._tasks.named_sets import terms_of
from calibtui._tui.analysis.findings import Findings
from calibtui._tui.analysis.forms import PICTURES, FilterDialog, offer_file, options_form
from calibtui._tui.analysis.overview import Overview
from calibtui._tui.analysis.passes import Passes
from calibtui._tui.analysis.sheet import Sheet
from calibtui._tui.base import STYLES, DatabaseScreen, key, left_right_keys, with_priority
from calibtui._tui.episode.tabs import tabs_of
from calibtui._tui.freezes_and_corrections import (
    RECORDS_KEY,
    correct_item,
    freeze_item,
    open_records_menu,
)
from calibtui._tui.history import HistoryScreen
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.dialogs import ProgressDialog, confirm, plain_reader
from calibtui._tui.widgets.lists import Selector

_NOTHING_YET = """\
Nothing to plot yet.

F2 starts an episode, and n then starts the next one.
F9 tests you against a real model.
D downloads 33 real models' answers to explore (8 MB).
`calibtui import` reads forecasts that you have already."""


_PAGES = ("Findings", "Figures")  # before the views


class AnalysisScreen(DatabaseScreen):
    HELP = """\
Findings shows the main results, and enter opens one in full. Figures shows one participant's \
numbers. A reliability diagram has the stated confidence across, and the pass rate up. The line \
through a mark is a 95% interval, and the bars beneath count the forecasts.

`Overconfidence`: mean confidence minus accuracy, in points.
`Brier`: mean squared error. 0 is perfect, and always saying 50% scores 0.25.
`ECE`: how far the marks lie from the diagonal. Its `noise` is what a perfectly calibrated \
forecaster could show by chance on the same forecasts.
`AUROC`: how often a pass was given more confidence than a failure. 0.5 is chance.

Each of the other views answers one question, and offers only the panels that have data. Phases \
are never pooled, nor are live, simulated and imported episodes."""

    CSS_PATH = [STYLES / "analysis/screen.tcss", STYLES / "widgets/tables.tcss"]
    AUTO_FOCUS = ""
    BINDINGS = [
        with_priority(key("tab", "question(1)", "next view", "Go to the next view")),
        with_priority(key("shift+tab", "question(-1)", "", "Go to the view before", show=False)),
        *left_right_keys("panel", "panel", "panel"),
        key("right_square_bracket", "phase(1)", "phase", "Show the next phase"),
        key("left_square_bracket", "phase(-1)", "", "Show the phase before", show=False),
        key("v", "table", "table", "View the table behind the chart, or the chart again"),
        key("slash", "filter", "filter", "Choose which forecasts count, or a study or a freeze"),
        key("e", "options", "group", "Edit the grouping, thresholds and costs"),
        Binding("enter", "episodes", "open", priority=True),
        key("escape", "everything", "all", "Analyse the whole database again"),
        key("l", "zoom", "large", "Switch the large chart on or off"),
        key("i", "method", "method", "Read this panel's notes and method"),
        key("ctrl+s", "save_figure", "save", "Save this figure as PDF, SVG or PNG"),
        key("b", "report", "export", "Export the main findings as one HTML report"),
        RECORDS_KEY,
        key("D", "atlas", "example data", "Download 33 real models' answers, and add them here"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._query, self._passes = Query(), Passes(self)
        self._questions, self._offered = Selector(_PAGES, self._turned), Passes(self)
        self._views: Sequence[View] = ()  # those that have something to say
        self._findings = Findings()
        self._overview, self._sheet, self._scope = (
            Overview(),
            Sheet(self._turned),
            Static(id="scope"),
        )
        self._answer: tuple[Answer, Frame] | None = None
        self._phases: list[str] = []
        self._followed: object = None
        self._turn_to = ""
        self._asked_of: Who | None = None
        self._offered_for: tuple[Query, View | None] | None = None
        self._views_of: Query | None = None
        self._records = Scope()
        self._scopes: list[Scope] = []

    def compose(self) -> ComposeResult:
        yield NavBar("analysis")
        yield Static(classes="empty")
        with Vertical(classes="content"):
            yield self._questions
            yield self._scope
            yield self._findings
            yield self._overview
            yield self._sheet
        yield KeyBar()

    async def load(self) -> None:
        self._scopes = await self.app.lab.analysis.scopes()
        frame = await self.app.lab.analysis.frame(*self._records)
        newest = await self.app.lab.analysis.newest()
        if newest != self._query.newest:
            self._turn_to = self._turn_to or newest
        self._query = replace(self._query.with_frame(frame), newest=newest)
        self._phases = selecting.values_of(frame, "phase")
        self.show_instead(None if len(frame) else _NOTHING_YET)
        await self._list_everyone()
        self._ask(afresh=False)

    def look_at(self, records: Scope, participant: str = "") -> None:
        self._records, self._turn_to = records, participant
        self._questions.turn(-self._questions.index)
        self.reload()

    def action_atlas(self) -> None:
        app = self.app

        async def add(report: OnProgress) -> None:
            paths = await asyncio.to_thread(download_atlas, report)
            report("Reading 47,000 answers")
            await app.lab.files.add(await asyncio.to_thread(read_files, paths, task_set=ATLAS.name))

        where = "Nothing is kept." if app.launch.temporary else f"It is added to {app.lab.path}."
        words = "\n".join([*terms_of(ATLAS), where])
        confirm(app, "Download", words, lambda: app.push_screen(ProgressDialog(ATLAS.title, add)))

    def action_records_menu(self) -> None:
        app, (study, freeze) = self.app, self._records
        items = [freeze_item(app, study, self._query.selection), correct_item(app, study)]
        open_records_menu(app, study, [] if freeze else items)

    def action_everything(self) -> None:
        self.look_at(Scope())

    def on_resize(self) -> None:
        self.call_after_refresh(self._settle_focus)

    def _turned(self) -> None:
        view = self._view
        self.set_class(view is not None, "-asking")
        self.set_class(self._questions.index == 1, "-figures")
        if view:
            self._sheet.open_view(view)
        self._ask()

    def on_option_list_option_highlighted(self) -> None:
        if self._view is None and self._overview.who != self._asked_of:
            self._ask()

    def on_data_table_row_highlighted(self) -> None:
        self.refresh_bindings()

    def on_data_table_row_selected(self) -> None:
        self.action_episodes()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "everything":
            return any(self._records)
        if not len(self._query.frame):
            return action == "atlas"
        view, row = self._view, self._sheet.row
        return {
            "panel": view is not None,
            "options": view is not None,
            "table": view is not None,
            "zoom": view is not None,
            "phase": len(self._phases) > 1 and (view is None or not self._sheet.panel.all_phases),
            "episodes": view is None or (row is not None and row.behind is not None),
            "method": self._answer is not None,
            "save_figure": self._answer is not None,
        }.get(action, True)

    def action_question(self, direction: int) -> None:
        self._questions.turn(direction)

    def action_panel(self, direction: int) -> None:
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
        if self._questions.index == 0:
            self._open_finding()
        elif self._view is None and who:
            self.app.push_screen(HistoryScreen(self._query.episodes_of(who), who[0], "analysis"))
        elif self._answer and row and row.behind is not None:
            ids = self._answer[1].episode_ids(row.behind)
            self.app.push_screen(HistoryScreen(ids, " · ".join(row.cells[:2]), "analysis"))

    def _open_finding(self) -> None:
        """The first is about one participant, and opens on their figures."""
        if (finding := self._findings.chosen.finding) and finding.view in self._views[1:]:
            self._questions.turn(len(_PAGES) + self._views.index(finding.view))
            self._sheet.turn_to(finding.panel)
            self._ask()
        else:
            self._questions.turn(1)

    def action_method(self) -> None:
        if self._answer:
            answer, panel = self._answer[0], self._sheet.panel
            text = "\n\n".join([answer.sentence, "\n".join(answer.notes), panel.method])
            self.app.push_screen(plain_reader(panel.title, text, text))

    def action_save_figure(self) -> None:
        query, view, panel = self._query, self._view, self._sheet.panel
        assert view is not None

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
        at = self._questions.index - len(_PAGES)
        return self._views[at] if at >= 0 else None

    async def _list_everyone(self) -> None:
        query = self._query
        everyone = await asyncio.to_thread(selecting.overview, query.frame, query.selection)
        tab, turn_to, self._turn_to = tabs_of(self.app).current, self._turn_to, ""
        if tab and tab is not self._followed:  # whoever was watched last
            self._followed, turn_to = tab, tab.episode.solver
        self._overview.list_everyone(everyone, turn_to)

    def _settle_focus(self) -> None:
        page = self._overview if self._questions.index else self._findings
        if self.has_class("-empty"):
            self.set_focus(None)
        else:
            (self._sheet if self._view else page).take_focus()
        self.refresh_bindings()

    def _ask(self, *, afresh: bool = True) -> None:
        """Without `afresh` it is the same question, so the old answer stands for now."""
        query, who = self._query, self._overview.who
        self._asked_of = who
        self._passes.drop()
        self._find_what_to_offer()
        self._show_scope()
        self.call_after_refresh(self._settle_focus)
        if afresh or not self._view:
            self._answer = None
        if self._view:
            if afresh:
                self._sheet.wait()
            self._passes.start(
                partial(query.answer, self._sheet.panel), self._show, len(query.frame)
            )
            return
        self._overview.set_class(who is None, "-nobody")
        if self._questions.index == 0:
            if afresh:
                self._findings.clear()
            for view in map(view_named, LEADING):
                work, show = partial(query.finding, view, who), partial(self._lead, view)
                self._passes.start(work, show, len(query.frame))
        elif who:
            self._passes.start(
                partial(query.figures, who),
                lambda found, _: self._overview.show(who, *found),
                len(query.frame),
            )

    def _lead(self, view: View, finding: Finding | None, final: bool) -> None:
        self._findings.show(view, finding, final=final)
        self._settle_focus()

    def _find_what_to_offer(self) -> None:
        """Work out which views, and which of this view's panels, have something to say."""
        query, view = self._query, self._view
        if (query, view) == self._offered_for:
            return
        self._offered_for, known = (query, view), self._views_of is query
        self._offered.drop()

        def work(_: bool) -> tuple[Sequence[View], list[Panel]]:
            views = self._views if known else query.views(VIEWS)
            return views, query.panels_of(view) if view else []

        def offer(found: tuple[Sequence[View], list[Panel]], _: bool) -> None:
            (views, panels), here = found, self._view
            self._views = [one for one in VIEWS if one in views or one is here]
            self._views_of = query
            names = [*_PAGES, *(one.name.capitalize() for one in self._views)]
            at = len(_PAGES) + self._views.index(here) if here else self._questions.index
            self._questions.rename(names, at)
            if here is view and self._sheet.offer(panels):
                self._ask()

        self._offered.start(work, offer, 0)

    def _show(self, found: tuple[Answer, Frame], final: bool) -> None:
        self._answer = found
        self._sheet.show(found[0], final=final)
        self.refresh_bindings()

    def _show_scope(self) -> None:
        parts = self._query.narrowing(grouped=self._view is not None)
        if self._query.selection.filters and self._overview.who is None:
            parts.insert(0, "No forecast matches these filters")
        self._scope.update(Text(one_line(" · ".join(parts)), self.palette.warning), layout=False)
        self._scope.display = bool(parts)
