"""Choosing which forecasts are analysed, and how."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from calibtui._analysis.panel import Options
from calibtui._analysis.selection import FILTERS, Selection, values_of
from calibtui._core.background import OnProgress
from calibtui._core.errors import InputError
from calibtui._core.text import one_line
from calibtui._forecasts.frame import Frame
from calibtui._forecasts.groups import KEYS, ON_REQUEST, parse_names
from calibtui._lab.analysis import Scope
from calibtui._tui.base import BaseApp, Dialog, key, left_right_keys
from calibtui._tui.notes_and_export import new_file
from calibtui._tui.widgets.bars import KeyBar
from calibtui._tui.widgets.dialogs import (
    Field,
    Form,
    ProgressDialog,
    Values,
    optional_number,
)
from calibtui._tui.widgets.lists import Menu, Selector

_INCLUDE, _RECORDS = "include", "records"
PICTURES = ".pdf, .svg or .png"
_BINS = ("equal width", "equal mass")
_BEST = "the most accurate"


class FilterDialog(Dialog[tuple[Selection, Scope]]):
    """With nothing ticked, a filter lets everything through."""

    AUTO_FOCUS = "OptionList"
    HOLDS_WORK = True
    BINDINGS = [
        Binding("enter", "apply", "apply", priority=True),
        key("space", "tick", "tick", "Tick or untick this value"),
        *left_right_keys("turn", "filter", "filter"),
        key("backspace", "clear", "clear all", "Clear every filter"),
    ]

    def __init__(
        self, frame: Frame, selection: Selection, scope: Scope, scopes: Sequence[Scope]
    ) -> None:
        """`scopes` are the studies and freezes, of which one at most can be ticked."""
        super().__init__()
        self._selection, self._scope = selection, scope
        self._scopes = {_name_of(one): one for one in scopes}
        self._values = {name: values_of(frame, name) for name in FILTERS}
        useful = [name for name in FILTERS if self._values[name][1:] or name in selection.filters]
        if self._values["solver"] == self._values["participant"]:
            useful = [name for name in useful if name != "solver"]
        self._names = [*useful, _INCLUDE, *[_RECORDS] * bool(scopes)]
        self._values[_RECORDS] = list(self._scopes)
        self._values[_INCLUDE] = list(ON_REQUEST)
        self._tabs = Selector([name.removeprefix("task_") for name in self._names], self._turned)
        self._list = Menu(compact=True)

    def compose(self) -> ComposeResult:
        with Vertical(id="filters", classes="dialog reader") as box:
            box.border_title, box.border_subtitle = "Filter", "none ticked means all"
            yield self._tabs
            yield self._list
        yield KeyBar()

    def on_mount(self) -> None:
        self._turned()

    def _turned(self) -> None:
        self._fill(0)

    def on_option_list_option_selected(self) -> None:
        self.action_tick()

    def action_tick(self) -> None:
        name, at = self._names[self._tabs.index], self._list.highlighted or 0
        ticked = set(self._ticked(name)) ^ {self._values[name][at]}
        if name == _RECORDS:
            chosen = self._scopes[self._values[name][at]]
            self._scope = Scope() if chosen == self._scope else chosen
        elif name == _INCLUDE:
            self._selection = replace(self._selection, include=sorted(ticked))
        else:
            self._selection = self._selection.having(name, *ticked)
        self._fill(at)

    def _fill(self, highlighted: int) -> None:
        name = self._names[self._tabs.index]
        ticked = self._ticked(name)
        self._list.set_options(
            Text(f"[{'✔' if value in ticked else ' '}] {one_line(value) or '(none)'}")
            for value in self._values[name]
        )
        self._list.highlighted = highlighted

    def action_turn(self, direction: int) -> None:
        self._tabs.turn(direction)

    def action_clear(self) -> None:
        self._selection, self._scope = Selection(phase=self._selection.phase), Scope()
        self._turned()

    def action_apply(self) -> None:
        self.dismiss((self._selection, self._scope))

    def _ticked(self, name: str) -> Collection[str]:
        if name == _RECORDS:
            return [_name_of(self._scope)]
        return (
            self._selection.include if name == _INCLUDE else self._selection.filters.get(name, ())
        )


def _name_of(scope: Scope) -> str:
    return f"freeze {scope.freeze}" if scope.freeze else f"study {scope.study}"


def options_form(options: Options, participants: Sequence[str]) -> Form[Options]:
    def read(values: Values) -> Options:
        cost = optional_number(values, "cost", "The cost of a failure")
        split = optional_number(values, "threshold", "The split")
        precision = optional_number(values, "precision", "The precision")
        handover = optional_number(values, "handover", "The cost to escalate")
        if cost is None or handover is None or not (0 <= cost <= 1e6 and 0 <= handover <= 1e6):
            raise InputError("A cost is empty or out of range", "Use 0 or more; a success gains 1.")
        if split is not None and not 0 <= split <= 100:
            raise InputError("The split is out of range", "Use 0 to 100.")
        if precision is None or not 0 < precision < 50:
            raise InputError("The precision is out of range", "Use points, between 0 and 50.")
        return replace(
            options,
            by=parse_names(values["by"], KEYS, "Grouping") or ("participant",),
            resample=values["resample"],
            equal_mass=values["bins"] == _BINS[True],
            threshold=None if split is None else split / 100,
            failure_cost=cost,
            handover_cost=handover,
            escalate_to=None if values["escalate"] == _BEST else values["escalate"],
            precision=precision / 100,
        )

    split = "" if options.threshold is None else f"{options.threshold * 100:g}"
    helper = options.escalate_to if options.escalate_to in participants else None
    fields = [
        Field("by", "Group by", ", ".join(options.by), "participant"),
        Field("bins", "Bins", _BINS[options.equal_mass], options=_BINS),
        Field("resample", "Intervals over", options.resample, options=("tasks", "seeds")),
        Field("cost", "Cost of a failure", f"{options.failure_cost:g}"),
        Field("handover", "Cost to escalate", f"{options.handover_cost:g}"),
        Field("escalate", "Escalate to", helper or _BEST, options=(_BEST, *participants)),
        Field("threshold", "Confident from (%)", split, "each one's median"),
        Field("precision", "Precision (points)", f"{options.precision * 100:g}"),
    ]
    about = f"Group by any of: {', '.join(KEYS)}. Phases and origins are always kept apart."
    return Form("Grouping and options", fields, read, about=about, verb="Apply")


def offer_file(
    app: BaseApp, title: str, name: str, hint: str, write: Callable[[Path, OnProgress], None]
) -> None:
    """Ask for a new file's name, and write it on a thread."""

    async def written(path: Path) -> None:
        writing = ProgressDialog(
            f"Writing {path.name}", lambda show: asyncio.to_thread(write, path, show)
        )
        if await app.answer_to(writing):
            app.say(f"Wrote {path.absolute()}")

    app.ask_then(Form(title, [Field("file", "File", name, hint)], new_file, verb="Write"), written)
