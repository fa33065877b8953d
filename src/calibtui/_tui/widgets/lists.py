"""Widgets for choosing one item: a menu, a dropdown, a filtered list and a row of names."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, OptionList, Select
from textual.widgets._select import SelectOverlay
from textual.widgets.option_list import Option

from calibtui._core.text import one_line
from calibtui._tui.base import app_of

T = TypeVar("T")

_MOST_SHOWN = 200
_NOTE_ROOM = 15  # with the margins and the scrollbar
_CATCH_UP_SECONDS = 5


class OrderedInput(Input):
    """An input that acts on keys in the order typed.

    Textual inserts a character at once but sends a bound key, such as backspace, round by the app,
    so in a burst the next characters would overtake it.
    """

    async def on_key(self, pressed: events.Key) -> None:
        for binding in self._bindings.key_to_bindings.get(pressed.key, ()):
            if await self.app.run_action(binding.action, self):
                pressed.stop().prevent_default()
                return

    async def catch_up(self) -> None:
        """Wait until it has taken in the keys that were sent to it."""
        done = asyncio.Event()
        if self.call_later(done.set):
            with suppress(TimeoutError):  # it may be removed first
                await asyncio.wait_for(done.wait(), _CATCH_UP_SECONDS)


class Menu(OptionList):
    """An option list that is safe to page through with no room, and to click as it shrinks."""

    async def _on_click(self, click: events.Click) -> None:
        if click.style.meta.get("option", 0) >= self.option_count:  # Textual would raise
            click.prevent_default()

    def _move_page(self, direction: Literal[-1, 1]) -> None:
        if self.scrollable_content_region:  # or no line is laid out, and Textual would raise
            super()._move_page(direction)


class _Overlay(SelectOverlay, Menu):
    pass


class Dropdown(Select[str]):
    def compose(self) -> ComposeResult:
        for widget in super().compose():
            if isinstance(widget, SelectOverlay):
                yield _Overlay().data_bind(compact=Select.compact)
            else:
                yield widget


@dataclass(frozen=True)
class Choice(Generic[T]):
    value: T
    name: str
    note: str = ""
    tone: str = "muted"  # the note's colour, by its name in the palette
    searched: tuple[str, str] = field(init=False, repr=False)  # the name; the name and the note

    def __post_init__(self) -> None:
        name = self.name.lower()
        object.__setattr__(self, "searched", (name, f"{name} {self.note.lower()}"))


def matching(choices: Sequence[Choice[T]], typed: str) -> list[Choice[T]]:
    """Return the choices that hold every word typed, with matches in the name first."""
    words, whole = typed.lower().split(), typed.strip().lower()
    found = by_name = list(choices)
    for word in words:
        found = [choice for choice in found if word in choice.searched[1]]
    for word in words:
        by_name = [choice for choice in by_name if word in choice.searched[0]]
    by_name.sort(key=lambda choice: choice.searched[0] != whole)
    if len(by_name) == len(found):
        return by_name
    named = set(map(id, by_name))
    return by_name + [choice for choice in found if id(choice) not in named]


class Chooser(Vertical, Generic[T]):
    """A list under a filter box. Focus stays in the box, and the arrows move through the list."""

    BINDINGS = [
        Binding("up", "move('cursor_up')", show=False),
        Binding("down", "move('cursor_down')", show=False),
        Binding("pageup", "move('page_up')", show=False),
        Binding("pagedown", "move('page_down')", show=False),
    ]

    @dataclass
    class Moved(Message):
        chooser: Vertical

    @dataclass
    class Picked(Message):
        chooser: Vertical

    def __init__(
        self, title: str, hint: str, source: Callable[[str], Sequence[Choice[T]]], id: str
    ) -> None:
        """`source` gives the choices for what has been typed."""
        super().__init__(id=id, classes="panel")
        self.border_title = title
        self._source = source
        self._shown: Sequence[Choice[T]] = ()
        self._filled_for = ""
        self.box = OrderedInput(placeholder=hint, compact=True, select_on_focus=False)
        self._list = Menu(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        yield self.box
        yield self._list

    @property
    def chosen(self) -> Choice[T] | None:
        if self._filled_for != self.box.value:  # Enter can outrun the last keystroke's message
            self.fill()
        index = self._list.highlighted
        return self._shown[index] if index is not None and index < len(self._shown) else None

    def type(self, text: str) -> None:
        self.box.value = text
        self.box.cursor_position = len(text)

    def fill(self, highlight: str | None = None) -> None:
        """Ask the source again, and highlight the choice of this name or else the first."""
        self._filled_for = self.box.value
        choices = self._source(self.box.value)
        index = next((at for at, one in enumerate(choices) if one.name == highlight), 0)
        first = max(0, index - _MOST_SHOWN // 2) if index >= _MOST_SHOWN else 0
        self._shown = choices[first : first + _MOST_SHOWN]
        self._list.set_options(self._options())
        self._list.highlighted = index - first if choices else None
        hidden = len(choices) - len(self._shown)
        self.border_subtitle = f"type to reach {hidden:,} more" if hidden else ""
        self.post_message(self.Moved(self))

    def refill(self) -> None:
        self.fill(self.chosen.name if self.chosen else None)

    async def action_move(self, action: str) -> None:
        await self._list.run_action(action)

    def on_resize(self) -> None:
        self.refill()

    def on_click(self, click: events.Click) -> None:
        self.box.focus()
        if click.chain == 2 and click.widget is self._list:
            self.post_message(self.Picked(self))

    def on_input_changed(self, changed: Input.Changed) -> None:
        changed.stop()
        if self._filled_for != self.box.value:
            self.fill()

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        submitted.stop()
        self.post_message(self.Picked(self))

    def on_option_list_option_highlighted(self, moved: OptionList.OptionHighlighted) -> None:
        moved.stop()
        self.post_message(self.Moved(self))

    def _options(self) -> list[Option]:
        """Build the rows. Long names are shortened in the middle, to keep the notes in line."""
        names = [one_line(choice.name) for choice in self._shown]
        room = max(self.size.width - _NOTE_ROOM, _NOTE_ROOM)
        column = min(max(map(cell_len, names), default=0), room)
        options = []
        for name, choice in zip(names, self._shown, strict=True):
            note = (one_line(choice.note), getattr(app_of(self).palette, choice.tone))
            options.append(Option(Text.assemble(f" {_fitted(name, column)} ", note)))
        return options


def _fitted(name: str, width: int) -> str:
    if cell_len(name) > width:
        from calibtui._render.layout import shortened

        name = shortened(name, width, ending=0.7)
    return set_cell_size(name, width)


class Selector(Widget):
    """A row of names of which one is chosen, by key or by click.

    `on_turn` is called at once, since the next key could outrun a message.
    """

    DEFAULT_CSS = "Selector { height: 1; text-wrap: nowrap; }"

    def __init__(self, names: Sequence[str], on_turn: Callable[[], None]) -> None:
        super().__init__()
        self._names, self._on_turn = names, on_turn
        self.index = 0

    def turn(self, by: int) -> None:
        self.index = (self.index + by) % len(self._names)
        self.refresh()
        if self.is_mounted:
            self._on_turn()

    def rename(self, names: Sequence[str], index: int = 0) -> None:
        self._names, self.index = names, index
        self.refresh()

    def render(self) -> Text:
        palette, width, names = app_of(self).palette, self.size.width, []
        roomy = sum(len(name) + 3 for name in self._names) <= width
        for index, name in enumerate(self._names):
            here = index == self.index
            colour = palette.confidence if here else palette.muted
            look = Style(color=colour, bold=here, reverse=here, meta={"index": index})
            pad = " " * (roomy or here)
            names.append(Text.assemble((f"{pad}{one_line(name)}{pad}", look)))
        row = Text(" ").join(names)
        if row.cell_len <= width:
            return Text(" " * ((width - row.cell_len) // 2)) + row
        # Too long, so slide it to keep the chosen name in view.
        middle = (
            sum(name.cell_len + 1 for name in names[: self.index]) + len(names[self.index]) // 2
        )
        start = max(0, min(middle - width // 2, row.cell_len - width))
        shown = row[start + 1 : start + width - 1] if start else row[: width - 1]
        return Text.assemble(
            "‹" * bool(start), shown, row[-1:] if start + width >= len(row) else "›"
        )

    def on_click(self, click: events.Click) -> None:
        if (index := click.style.meta.get("index")) is not None:
            self.turn(index - self.index)
