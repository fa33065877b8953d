"""The researcher's view of a human baseline: who has got how far, and how they compare."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Group as Stack
from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from calibtui._analysis.views.people import comparison_answers, left_out_reading
from calibtui._core.episode import HUMAN_PREFIX
from calibtui._core.errors import CalibError, InputError
from calibtui._core.text import counted, one_line
from calibtui._experiments.people.comparison import Comparisons
from calibtui._lab.people import (
    EFFORT_PAYS_FROM,
    Progress,
    Study,
    check_bonus_terms,
    choose_study,
    person_name,
    read_renames,
)
from calibtui._render.palette import Palette
from calibtui._render.people import (
    bonus_reading,
    bonus_table,
    merge_gains,
    merge_remarks,
    progress_table,
)
from calibtui._render.tables import draw_table
from calibtui._tui.base import STYLES, DatabaseScreen, Dialog, key, left_right_keys
from calibtui._tui.episode.tabs import tabs_of
from calibtui._tui.notes_and_export import new_file
from calibtui._tui.person.results import open_results
from calibtui._tui.person.sitting import SittingScreen
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.dialogs import (
    Field,
    Form,
    Values,
    optional_count,
    optional_number,
    required,
)
from calibtui._tui.widgets.lists import Menu, Selector

_NOBODY = """\
Measure a person with the same tasks, questions and grader as a model.

F9 tests you, in three minutes.
n starts a participant at this keyboard.
`calibtui serve --protocol FILE` runs a study in people's browsers.
+ merges another laptop's database."""
_NO_STUDY = "Nobody has taken a study yet. n starts a participant here, and F9 tests you."
_NOTHING_SHARED = "Nothing to compare yet. Press F2, and run a model on the same tasks and phases."
_BROWSER_COMMANDS = {
    "calibtui serve --protocol FILE": "runs it; its people appear here",
    "calibtui people link ID": "lets someone go on in another browser",
    "calibtui people bonus --prolific": "lists the bonuses to pay",
}
_VIEWS = ("Progress", "Against models", "Bonus")


class PeopleScreen(DatabaseScreen):
    HELP = """\
Each person is known only by an id that you choose. A participant sees nothing else of the app, \
which quits when they finish or stop. To let them go on later, start the same id on the same study.

People are compared with a model only on tasks that both did, and practice never counts."""

    CSS_PATH = STYLES / "person/person.tcss"
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS = [
        *left_right_keys("view", "view", "view"),
        key("n", "seat", "new", "Start a participant at this keyboard, or resume one"),
        key("enter", "results", "results", "Show one person's own results"),
        key("dollar_sign", "pay", "bonus", "Set the bonus, by the Brier rule", display="$"),
        key("b", "export", "export", "Export people's forecasts, without identifying text"),
        key("plus", "merge", "merge", "Merge in another laptop's database", display="+"),
        key("delete", "erase", "erase", "Erase a person who has withdrawn", display="del"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._views, self._body = Selector(_VIEWS, self._turned), Static()
        self._commands = Static(id="commands")
        self._sittings: list[Progress] = []
        self._people: list[str] = []
        self._bonus = self.app.preferences.bonus or (5.0, EFFORT_PAYS_FROM)

    def compose(self) -> ComposeResult:
        yield NavBar("people")
        yield Static(classes="empty")
        with Vertical(id="people", classes="panel content") as box:
            box.border_title = "People"
            yield self._views
            with VerticalScroll():
                yield self._body
            yield self._commands
        yield KeyBar()

    async def load(self) -> None:
        people, palette = self.app.lab.people, self.palette
        self._sittings, self._people = await people.progress(), await people.everyone()
        self.show_instead(None if self._people else _NOBODY)
        self.refresh_bindings()
        self._commands.update(_browser_commands(palette))
        self._commands.display = _VIEWS[self._views.index] == "Progress"
        if self._views.index == 1:
            self._body.update(_comparisons(await people.compare(), palette))
        elif not self._sittings:
            self._body.update(Text(_NO_STUDY, palette.muted))
        elif self._views.index == 0:
            self._body.update(progress_table(self._sittings, palette))
        else:
            most, share = self._bonus
            rows = await people.bonuses(most, accuracy_share=share)
            terms = Text(f"{bonus_reading(rows)} $ changes the terms.\n")
            self._body.update(Stack(terms, bonus_table(rows, palette)))

    def _turned(self) -> None:
        self.query_one(VerticalScroll).scroll_home(animate=False)
        self.reload()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("results", "pay"):
            return bool(self._sittings)
        return action not in ("view", "export", "erase") or bool(self._people)

    def action_view(self, direction: int) -> None:
        self._views.turn(direction)

    def action_seat(self) -> None:
        fields = [
            Field("id", "Participant id", hint="a pseudonym, such as p07"),
            Field("protocol", "Protocol file", hint="or leave it empty, and fill in the rest"),
            Field("role", "Role", "solver", options=("solver", "forecaster", "contractor")),
            Field("tasks", "Task set", "everyday"),
            Field("limit", "How many tasks", "10", "all"),
            Field("model", "Model", hint="whose stored episodes a forecaster watches"),
            Field("feedback", "Feedback", "end", options=("each", "end", "never")),
        ]

        preferences = self.app.preferences
        fields = [_as_last_time(field, preferences.seating) for field in fields]

        def read(values: Values) -> tuple[Values, Study, str]:
            return values, *_study(values)

        async def begin(values: Values, study: Study, person: str) -> None:
            await self.app.lab.people.check_sitting(study, person)
            preferences.seating = {name: one for name, one in values.items() if name != "id"}
            self.app.save_preferences()
            await self.app.push_screen(SittingScreen(study, person))

        about = "They see nothing else of the app, which quits when they finish."
        self.app.ask_then(
            Form("New participant", fields, read, about=about, verb="Begin"),
            lambda chosen: begin(*chosen),
        )

    def action_results(self) -> None:
        self.app.ask_then(
            WhoseResults(self._sittings),
            lambda one: open_results(self.app, one.person, one.study),
        )

    def action_pay(self) -> None:
        def read(values: Values) -> tuple[float, float]:
            most = optional_number(values, "most", "The bonus") or 0
            share = optional_number(values, "share", "The share") or 0
            check_bonus_terms(most, share)
            return most, share

        async def show(terms: tuple[float, float]) -> None:
            self._bonus = self.app.preferences.bonus = terms
            self.app.save_preferences()
            self._views.turn(_VIEWS.index("Bonus") - self._views.index)

        fields = [
            Field("most", "Largest bonus", f"{self._bonus[0]:g}"),
            Field("share", "Accuracy's share", f"{self._bonus[1]:g}"),
        ]
        about = (
            "Accuracy's share of the bonus, from 0 to 1, pays for right answers. The rest pays for "
            f"good forecasts. Below {EFFORT_PAYS_FROM}, a solver can earn by failing on purpose."
        )
        self.app.ask_then(Form("Bonus", fields, read, about=about, verb="Set"), show)

    def action_export(self) -> None:
        async def export(path: Path) -> None:
            text = await self.app.lab.people.export("jsonl" if path.suffix == ".jsonl" else "csv")
            try:
                await asyncio.to_thread(path.write_bytes, text.encode())
            except OSError as error:
                raise CalibError(
                    f"Cannot write {path}: {error.strerror}", "Choose another."
                ) from None
            self.app.say(f"Wrote {path.absolute()}")

        about = "A row for each forecast, with fresh codes for ids and no free text."
        fields = [Field("file", "File", "people.csv", ".csv or .jsonl")]
        self.app.ask_then(Form("Export", fields, new_file, about=about, verb="Export"), export)

    def action_merge(self) -> None:
        def read(values: Values) -> tuple[str, list[str], list[str]]:
            renames = values["rename"].split()
            read_renames(renames)
            return required(values, "file", "The file's name"), renames, values["same"].split()

        async def merge(chosen: tuple[str, list[str], list[str]]) -> None:
            name, renames, same = chosen
            path = Path(os.path.expanduser(name))  # noqa: PTH111 (this form never raises)
            merged = await self.app.lab.people.merge(path, renames, same)
            remarks = " ".join(merge_remarks(merged))
            self.app.say(f"{name}: {merge_gains(merged)}. {remarks}")
            self.reload()

        fields = [
            Field("file", "Database", hint="the path of the other laptop's file"),
            Field("rename", "Rename", hint="p01=p01b, if two people share an id"),
            Field("same", "Same", hint="ids that are one person in both files"),
        ]
        about = "The other file is left as it is. Merging it twice adds nothing."
        self.app.ask_then(Form("Merge", fields, read, about=about, verb="Merge"), merge)

    def action_erase(self) -> None:
        async def read(values: Values) -> str:
            person = await self.app.lab.people.named(required(values, "id", "The id"))
            if person not in self._people:
                raise InputError(
                    f"There is nobody called {person} here", "Type an id from the list."
                )
            return person

        async def erase(person: str) -> None:
            erased = await self.app.lab.people.erase(person)
            tabs_of(self.app).close_idle()  # they may hold copies of what has gone
            notes = f" Their id is still in {counted(erased.mentions, 'note')} of yours." * bool(
                erased.mentions
            )
            notes += f" Freezes withdrawn: {', '.join(erased.freezes)}." * bool(erased.freezes)
            self.app.say(f"Erased {person}. Backups and exports are not touched.{notes}")
            self.reload()

        about = "Removes all that they did from this file. It cannot be undone."
        self.app.ask_then(
            Form[str]("Erase a person", [Field("id", "Their id")], read, about=about, verb="Erase"),
            erase,
        )


def _as_last_time(field: Field, seating: Values) -> Field:
    value = seating.get(field.name, field.value)
    return replace(field, value=value) if value in (field.options or [value]) else field


def _study(values: Values) -> tuple[Study, str]:
    person = person_name(required(values, "id", "The id"))
    if values["protocol"]:
        return choose_study(values["protocol"]), person
    limit = optional_count(values, "limit", "The number of tasks")
    if values["role"] == "contractor":
        options: dict[str, Any] = {"contracts": limit}
    else:
        options = {"limit": limit, "feedback": values["feedback"], "model": values["model"]}
    given = {name: value for name, value in options.items() if value}
    tasks = required(values, "tasks", "The task set")
    return choose_study(tasks=tasks, role=values["role"], **given), person


def _browser_commands(palette: Palette) -> Text:
    text = Text("For a study in people's browsers, use the shell:", palette.muted)
    for command, what in _BROWSER_COMMANDS.items():
        text.append(f"\n{command:34}", palette.measured).append(what)
    return text


def _comparisons(found: Comparisons, palette: Palette) -> Stack:
    answers = comparison_answers(found)
    parts: list[RenderableType] = [] if answers else [Text(_NOTHING_SHARED)]
    for one in answers:
        title = Text(one.title, f"bold {palette.primary}")
        parts += [title, draw_table(one.table, palette), Text(f"{one.sentence}\n")]
    return Stack(*parts, Text(left_out_reading(found), palette.muted))


class WhoseResults(Dialog[Progress]):
    DEFAULT_CSS = "WhoseResults Menu { height: auto; max-height: 18; }"

    def __init__(self, sittings: Sequence[Progress]) -> None:
        """A study that someone has sat more than once is listed once."""
        super().__init__()
        self._sittings = list({(one.person, one.study): one for one in sittings}.values())

    def compose(self) -> ComposeResult:
        names = (f"{one.person.removeprefix(HUMAN_PREFIX)} · {one.study}" for one in self._sittings)
        with Vertical(classes="dialog form") as box:
            box.border_title = "Whose results?"
            box.border_subtitle = "↑↓ choose · enter show · esc cancel"
            yield Menu(*(Content(one_line(name)) for name in names), compact=True)

    def on_option_list_option_selected(self, selected: Menu.OptionSelected) -> None:
        self.dismiss(self._sittings[selected.option_index])
