"""The studies in the database, and the ready-made ones."""

import asyncio
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from calibtui._analysis.study_figures import figures_of
from calibtui._core.text import local_time, one_line
from calibtui._experiments.studies.design import ORIGINAL, Design, Model
from calibtui._experiments.studies.ready_made import design_named, ready_made, stored_file
from calibtui._lab.analysis import Scope
from calibtui._tui.base import STYLES, DatabaseScreen, key
from calibtui._tui.freezes_and_corrections import (
    RECORDS_KEY,
    correct_item,
    freeze_item,
    open_records_menu,
)
from calibtui._tui.study.board import BoardScreen
from calibtui._tui.study.forms import file_form, models_form
from calibtui._tui.study.open_study import OpenStudy
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.table import RowTable

_MARGINS = 10  # the borders, the cells' padding and a scrollbar


class _StudyRow(NamedTuple):
    name: str
    file: Path
    progress: str
    about: str
    stored: bool


class StudiesScreen(DatabaseScreen):
    HELP = """\
A study runs models on task sets under conditions, as often as you ask, and ends in its figures. \
One TOML file describes it.

Open a ready-made one, or a file of your own. On the episode screen, `u` turns that episode into a \
study. You see the count and the cost before anything runs.

`p` opens a study on its original benchmarks, under a name of its own. Models that have run a \
ready-made study stay in its figures when you run it with others."""

    CSS_PATH = [STYLES / "study/study.tcss", STYLES / "widgets/tables.tcss"]
    AUTO_FOCUS = "DataTable"
    BINDINGS = [
        Binding("enter", "open", "open", priority=True),
        key(
            "p",
            "original",
            "public tasks",
            "Open this study on the public benchmarks that inspired it",
        ),
        key("o", "open_file", "open a file", "Open a study's TOML file"),
        key("g", "analyse", "analyse", "Open this study on the analysis screen"),
        RECORDS_KEY,
    ]

    def __init__(self) -> None:
        super().__init__()
        self._table = RowTable(classes="panel content")
        self._about = Static(id="about", classes="content", markup=False)
        self._rows: list[_StudyRow] = []
        self._ready: list[Design] = []
        self._open: dict[str, OpenStudy] = {}

    def compose(self) -> ComposeResult:
        yield NavBar("study")
        yield Static(classes="empty")
        yield self._table
        yield self._about
        yield KeyBar()

    async def load(self) -> None:
        self._ready = self._ready or await asyncio.to_thread(ready_made)
        stored = await self.app.lab.studies.stored()
        abouts = {design.file: design.about for design in self._ready}
        self._rows = [
            _StudyRow(
                one.name,
                stored_file(one.file),
                f"{one.done:,}/{one.jobs:,}" + " running" * self._is_running(one.name),
                f"Begun {local_time(one.started)}. {abouts.get(stored_file(one.file), one.file)}",
                True,
            )
            for one in stored
        ]
        begun = {row.name for row in self._rows}
        self._rows += [
            _StudyRow(design.name, design.file, "ready to run", design.about, False)
            for design in self._ready
            if design.file and design.name not in begun
        ]
        self.show_instead(None)
        table, place, palette = self._table, self._table.cursor_row, self.palette
        table.border_title = "Studies"
        table.clear(columns=True)
        table.add_columns("name", "progress", "about")
        names = [one_line(row.name, 26) for row in self._rows]
        taken = max(map(len, names)) + max(len(row.progress) for row in self._rows) + _MARGINS
        for name, row in zip(names, self._rows, strict=True):
            about = Text(one_line(row.about, 600), palette.muted, overflow="ellipsis")
            about.truncate(max(self.size.width - taken, 10))
            progress = Text(row.progress, "" if row.stored else palette.muted)
            table.add_row(Text(name), progress, about)
        table.move_cursor(row=place)
        table.focus()
        self.on_data_table_row_highlighted()

    def on_resize(self) -> None:
        self.reload()

    def on_data_table_row_highlighted(self) -> None:
        about = self._row.about if self._row else ""
        if self._original:
            about += f" Original benchmarks: {', '.join(self._original)}."
        self._about.update(one_line(about, 600))
        self.refresh_bindings()

    def on_data_table_row_selected(self) -> None:
        self.action_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        row = self._row
        return {
            "open": bool(row),
            "original": bool(self._original),
            "analyse": bool(row and row.stored),
            "records_menu": bool(row and row.stored),
        }.get(action, True)

    def action_open(self) -> None:
        if row := self._row:
            self.app.spawn(self.open_study(row.file, row.name if row.stored else ""))

    def action_original(self) -> None:
        if row := self._row:
            self.app.spawn(self.open_study(row.file, row.name + ORIGINAL))

    def action_open_file(self) -> None:
        self.app.ask_then(file_form(), self.open_study)

    def action_analyse(self) -> None:
        if row := self._row:
            self.app.spawn(self.app.analyse(Scope(study=row.name)))

    def action_records_menu(self) -> None:
        """Offer the menu here too, since a study with a fixed task opens only once corrected."""
        if row := self._row:
            app, name = self.app, row.name
            open_records_menu(app, name, [freeze_item(app, name), correct_item(app, name)])

    async def open_study(self, file: Path, name: str = "", models: tuple[Model, ...] = ()) -> None:
        """Plan a study and show its board. `name` is a stored study's, if not the file's.

        `models` are for a file that names none. Without them the user is asked.
        """
        design = await asyncio.to_thread(design_named, file, name)
        name, models = design.name, design.models or models
        if not self._is_running(name):
            figures_of(design)
            if not models:
                if not (chosen := await self._models_for(design)):
                    return
                models = chosen
            opened = await OpenStudy.open(self.app, partial(_read, file, name, models))
            self._open.setdefault(name, opened).take_plan_of(opened)
        if isinstance(self.app.screen, BoardScreen):
            await self.app.pop_screen()
        if self.is_active:
            await self.app.push_screen(BoardScreen(self._open[name], self.open_study))

    @property
    def _row(self) -> _StudyRow | None:
        at = self._table.cursor_row
        return self._rows[at] if 0 <= at < len(self._rows) else None

    @property
    def _original(self) -> tuple[str, ...]:
        row = self._row
        if row is None or row.name.endswith(ORIGINAL):
            return ()
        return next((design.original for design in self._ready if design.file == row.file), ())

    def _is_running(self, name: str) -> bool:
        return name in self._open and self._open[name].busy

    async def _models_for(self, design: Design) -> tuple[Model, ...] | None:
        earlier = await self.app.lab.studies.models_of(design.name)
        return await self.app.answer_to(models_form(self.app, design, earlier))


def _read(file: Path, name: str, models: tuple[Model, ...]) -> Design:
    design = design_named(file, name)
    return replace(design, models=design.models or models)
