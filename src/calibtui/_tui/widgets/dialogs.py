"""Shared dialogs: forms, confirmations, text to read, and progress."""

from __future__ import annotations

import asyncio
import inspect
import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Input, Label, OptionList, ProgressBar, Select, Static

from calibtui._core.background import OnProgress
from calibtui._core.errors import CalibError, InputError
from calibtui._core.text import one_line, printable
from calibtui._lab.models import Question
from calibtui._runs.caps import parse_limit
from calibtui._tui.base import BaseApp, Dialog, in_background, key
from calibtui._tui.widgets.bars import KeyBar
from calibtui._tui.widgets.document import Document, Layout
from calibtui._tui.widgets.lists import Dropdown, OrderedInput
from calibtui._tui.widgets.prose import plain_lines

T = TypeVar("T")
Values = Mapping[str, str]

_FIELD = "field-"  # or a field would take the style of any screen's widget of its name
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: str = ""
    hint: str = ""
    options: Sequence[str] = ()  # with these it is a menu, and without them a line of text


class Form(Dialog[T]):
    """A form that stays open, with all that was typed, until `read` accepts it."""

    BINDINGS = [
        key("ctrl+s", "submit", "confirm", "Accept these values"),
        # At once, or what is typed just after would go to the field that is being left.
        Binding("tab", "app.focus_next", show=False, priority=True),
        Binding("shift+tab", "app.focus_previous", show=False, priority=True),
    ]
    AUTO_FOCUS = "Input, Select, Button"
    HOLDS_WORK = True

    def __init__(
        self,
        title: str,
        fields: Sequence[Field],
        read: Callable[[Values], Awaitable[T]] | Callable[[Values], T],
        *,
        about: str = "",
        verb: str = "OK",
        preview: Callable[[T], str] | None = None,
    ) -> None:
        """`read` raises a CalibError to refuse. `preview` says what the values would lead to.

        With a preview, `read` runs at every keystroke, so it must be quick and change nothing.
        """
        super().__init__()
        self._heading, self._about, self._verb = title, about, verb
        self._fields, self._read, self._preview = fields, read, preview

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog form", can_focus=False) as box:
            box.border_title = Content(one_line(self._heading))
            if self._about:
                yield Static(printable(self._about), classes="about", markup=False)
            for field in self._fields:
                with Horizontal(classes="field"):
                    if field.label:
                        yield Label(field.label, markup=False)
                    yield self._control(field)
            yield Static(id="remark", classes="" if self._preview else "no-preview", markup=False)
            with Horizontal(classes="buttons"):
                yield Button(self._verb, "primary", id="submit", compact=True)
                yield Button("Cancel", id="cancel", compact=True)

    def on_descendant_focus(self) -> None:
        """Update the hint, since Enter means something else on a menu and on Cancel."""
        verb, focused = self._verb.lower(), self.focused
        if isinstance(focused, OptionList):
            hint = "↑↓ move · enter choose · esc close"
        elif isinstance(focused, Select):
            hint = f"tab next · enter choices · ^s {verb} · esc cancel"
        elif focused and focused.id == "cancel":
            hint = f"tab next · ^s {verb} · enter cancel"
        else:
            hint = f"tab next · enter {verb} · esc cancel"
        self.query_one(".form").border_subtitle = Content(hint)

    async def on_input_changed(self) -> None:
        await self._show_preview()

    async def on_select_changed(self) -> None:
        await self._show_preview()

    def on_input_submitted(self) -> None:
        self.action_submit()

    def on_button_pressed(self, pressed: Button.Pressed) -> None:
        if pressed.button.id == "submit":
            self.action_submit()
        else:
            self.action_cancel()

    def action_submit(self) -> None:
        self.call_later(self._submit)

    async def _submit(self) -> None:
        for line in self.query(OrderedInput):
            await line.catch_up()
        if self._has_closed():
            return
        try:
            result = await self._result()
        except CalibError as error:
            self._remark(str(error), refusal=True)
        else:
            self.dismiss(result)

    def _control(self, field: Field) -> Input | Select[str]:
        id = _FIELD + field.name
        if field.options:
            options = [(Content(option), option) for option in field.options]
            return Dropdown(options, value=field.value, allow_blank=False, compact=True, id=id)
        return OrderedInput(field.value, field.hint, compact=True, id=id)

    def _values(self) -> Values:
        controls = self.query("Input, Select").results()
        return {
            control.id.removeprefix(_FIELD): str(control.value).strip()
            for control in controls
            if control.id and isinstance(control, Input | Select)
        }

    async def _result(self) -> T:
        result = self._read(self._values())
        return cast(T, await result if inspect.isawaitable(result) else result)

    def _has_closed(self) -> bool:
        """Whether its fields are being removed, while its own messages are still queued."""
        return self.app.quitting or self not in self.app.screen_stack

    async def _show_preview(self) -> None:
        if self._has_closed():
            return
        try:
            self._remark(self._preview(await self._result()) if self._preview else "")
        except CalibError:
            self._remark("")  # half-typed values are not yet mistakes

    def _remark(self, text: str, *, refusal: bool = False) -> None:
        remark = self.query_one("#remark", Static)
        if remark.content != printable(text):
            remark.update(printable(text))
            # A change made while the form is first laid out would keep the old height.
            self.call_after_refresh(remark.refresh, layout=True)
        remark.set_class(refusal, "refusal")
        if refusal:  # a long form scrolls
            self.call_after_refresh(remark.scroll_visible, animate=False)


class ConfirmDialog(Form[bool]):
    """Asks the user to accept some terms, or to confirm an action."""

    def __init__(self, verb: str, terms: str) -> None:
        super().__init__(f"{verb}?", (), lambda _: True, about=terms, verb=verb)


def optional_number(values: Values, name: str, label: str) -> float | None:
    """Read a number. A comma groups thousands in 100,000, and is a decimal point in 0,5."""
    text = values[name].removeprefix("$")
    if not text:
        return None
    with suppress(ValueError):
        if math.isfinite(
            number := float(text.replace(",", "" if _THOUSANDS.fullmatch(text) else "."))
        ):
            return number
    raise InputError(f"{label} cannot be '{values[name]}'", "Type a number.")


def optional_count(values: Values, name: str, label: str, least: int = 1) -> int | None:
    text = values[name].replace("," if _THOUSANDS.fullmatch(values[name]) else "_", "")
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) >= least):
        raise InputError(f"{label} cannot be '{text}'", f"Type a whole number, {least} or more.")
    return int(text)


def required(values: Values, name: str, label: str) -> str:
    if not values[name]:
        raise InputError(f"{label} is empty", "Type it, or press escape.")
    return values[name]


class TextDialog(Dialog[None]):
    """A page of text to read, and to copy if `copyable` is given."""

    BINDINGS = [key("c", "copy", "copy", "Copy all of this")]

    def __init__(self, title: str, layout: Layout, copyable: str = "") -> None:
        super().__init__()
        self._heading, self._page, self._copyable = title, layout, copyable

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog reader") as box:
            box.border_title = Content(one_line(self._heading))
            yield Document(self._page)
        yield KeyBar()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "copy" or bool(self._copyable)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._copyable)


def plain_reader(title: str, text: str, copyable: str = "") -> TextDialog:
    return TextDialog(title, lambda width, _: plain_lines(text, width), copyable)


def confirm(app: App[Any], verb: str, about: str, on_yes: Callable[[], object]) -> None:
    def answered(yes: bool | None) -> None:
        if yes:
            on_yes()

    app.push_screen(ConfirmDialog(verb, about), answered)


HOW_TO_RAISE = "The $ key raises or removes the cap."
_DEFAULT = "Left empty, it is three times the high estimate, and at least $5."


def cap_field(typed: str = "") -> Field:
    return Field("cap", "Spending cap", typed, "automatic; or type $20, 5M tokens or none")


def cap_form(typed: str, about: str) -> Form[str]:
    def read(values: Values) -> str:
        parse_limit(values["cap"])
        return values["cap"]

    return Form("Spending cap", [cap_field(typed)], read, about=f"{about} {_DEFAULT}", verb="Set")


def edit_cap(app: BaseApp) -> None:
    """Set the cap that the app remembers."""

    def keep(typed: str | None) -> None:
        if typed is not None:
            app.preferences.cap = typed
            app.save_preferences()

    about = "For each episode, fork, game or measurement that you start or continue from now on."
    app.push_screen(cap_form(app.preferences.cap, about), keep)


class TrustDialog(Form[bool]):
    """Asks whether a key may go to an address that the user did not choose.

    It opens on Cancel, since the Enter that began the work may be pressed twice.
    """

    AUTO_FOCUS = "#cancel"

    def __init__(self, question: Question) -> None:
        about = f"{question.text}\n\nIf you trust it, you will not be asked again."
        super().__init__("Trust this address?", (), lambda _: True, about=about, verb="Trust")


class _Stopped(Exception):
    pass


class ProgressDialog(Dialog[bool]):
    """A progress bar for slow work. Gives True when done; Escape or an error closes it."""

    HOLDS_WORK = True

    def __init__(self, title: str, work: Callable[[OnProgress], Awaitable[object]]) -> None:
        super().__init__()
        self._heading, self._work = title, work
        self._latest = ("Starting…", 0, 0)
        self._stopping = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog form") as box:
            box.border_title = Content(one_line(self._heading))
            box.border_subtitle = "esc stop"
            yield ProgressBar(show_eta=False)
            yield Static(id="remark", markup=False)

    def on_mount(self) -> None:
        self.set_interval(0.1, self._show)
        in_background(self, self._run)

    def on_unmount(self) -> None:
        self._stopping = True  # a thread cannot be cancelled, but stops at its next report

    def _report(self, text: str, done: int = 0, total: int = 0, /) -> None:
        if self._stopping:
            raise _Stopped
        self._latest = text, done, total

    def _show(self) -> None:
        text, done, total = self._latest
        self.query_one(ProgressBar).update(total=total or None, progress=done)
        self.query_one("#percentage").visible = bool(total)
        self.query_one("#remark", Static).update(one_line(text, 120))

    async def _run(self) -> None:
        done = None
        try:
            await self._work(self._report)
            done = True
        except CalibError as error:
            self.app.show_error(error)
        except _Stopped:
            return
        while not self.is_active:  # help is open over it
            await asyncio.sleep(0.1)
        self.dismiss(done)


async def wait_in_dialog(
    app: BaseApp, title: str, work: Callable[[OnProgress], Awaitable[None]]
) -> None:
    """Run work behind a progress bar, and raise its error to the caller."""
    failures: list[CalibError] = []

    async def caught(report: OnProgress) -> None:
        try:
            await work(report)
        except CalibError as error:
            failures.append(error)

    if not await app.answer_to(ProgressDialog(title, caught)):
        raise CalibError(f"{title} was stopped before it was ready")
    if failures:
        raise failures[0]
