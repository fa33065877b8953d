"""What a person reads off the clock: consent, instructions, background questions, a pause."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input

from calibtui._core.errors import StoreError
from calibtui._core.text import counted, one_line, stated_percent
from calibtui._experiments.people.host import Page, PageAnswer, Said
from calibtui._render.palette import Palette
from calibtui._tui.base import STYLES, BaseApp, BaseScreen, MainScreen, key, with_priority
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.document import Document
from calibtui._tui.widgets.lists import Menu
from calibtui._tui.widgets.prose import plain_lines, prose_lines

DOUBLE_PRESS_SECONDS = 0.4
_YOU = "    you  "
STOP_FOR_NOW = "Stop for now; my answers are kept"
_WITHDRAW = "Withdraw and delete my data"
GO_ON, STOP, WITHDRAW = map(PageAnswer, range(3))  # wherever the choice is to go on or to stop
SURE_TO_WITHDRAW = Page(
    "Withdraw?",
    "This ends your part, and deletes everything stored under your id. It cannot be undone.",
    ("No, go back", _WITHDRAW),
)
_CONFIRM = key("enter", "screen.confirm", "go on", "Go on")  # no priority: it would overtake typing


class _Options(Menu):
    BINDINGS = [_CONFIRM]


class _Line(Input):
    BINDINGS = [_CONFIRM]


def _page_lines(page: Page, width: int, palette: Palette) -> list[Text]:
    lines = prose_lines(page.text, width, palette) if page.text else []
    lines += plain_lines(page.problem, width, palette.warning) if page.problem else []
    if page.recap is None:
        return lines

    def cell(said: Said | None) -> Text:
        if said is None:
            return Text(" " * (len(heads) - len(_YOU)))
        marks = {True: ("✔", palette.good), False: ("✘", palette.bad), None: ("–", palette.muted)}
        return Text.assemble(f"{stated_percent(said.probability):>5} ", marks[said.right], "  ")

    rows = page.recap.rows
    heads = _YOU + "  model  " * any(row.rival for row in rows)
    table = [
        Text.assemble(cell(row.own), cell(row.rival), one_line(row.label, width - len(heads)))
        for row in rows
    ]
    headline = plain_lines(page.recap.headline, width, f"bold {palette.confidence}")
    return [*headline, *lines, Text(), Text(heads, palette.muted), *table]


class PageScreen(ModalScreen[PageAnswer], BaseScreen[PageAnswer]):
    """Shows a page over the task, with none of its choices picked beforehand."""

    HELP = "The clock is stopped while this page is up."

    CSS_PATH = STYLES / "person/person.tcss"
    AUTO_FOCUS = "OptionList, Input"
    BINDINGS = [
        _CONFIRM,
        with_priority(key("pagedown", "scroll(1)", "read on", "Scroll on")),
        with_priority(key("pageup", "scroll(-1)", "scroll", "Scroll back", show=False)),
        key("escape", "escape", "pause", "Pause, or stop for now"),
        key("f1", "app.help", "help", "Show help and all keys"),
        Binding("ctrl+c", "app.interrupt", show=False),
    ]

    def __init__(
        self, page: Page, on_escape: Callable[[], object] | None, last_press: float
    ) -> None:
        """`last_press` is when the page or question before was confirmed."""
        super().__init__()
        self._page, self._on_escape, self._last_press = page, on_escape, last_press
        self._first_choice: int | None = None
        self._text = Document(partial(_page_lines, page))
        choices = (Content(f"› {one_line(one)}") for one in page.choices)
        self._options = _Options(*choices, compact=True)
        self._line = _Line(compact=True, placeholder=" type your answer", max_length=2000)

    def compose(self) -> ComposeResult:
        yield NavBar("")
        with Vertical(id="page", classes="panel") as box:
            box.set_class(not (self._page.choices or self._page.wants_text), "-reading")
            box.border_title = Content(one_line(self._page.title))
            box.border_subtitle = "enter to go on"
            yield self._text
            if self._page.choices:
                box.border_subtitle = "choose with ↑↓, then press enter"
                yield self._options
            elif self._page.wants_text:
                yield self._line
        yield KeyBar()

    def on_mount(self) -> None:
        self._options.highlighted = self._first_choice
        self._text.can_focus = not (self._page.choices or self._page.wants_text)
        if self._text.can_focus:
            self._text.focus()

    def on_resize(self) -> None:
        self.set_timer(0.1, self.refresh_bindings)  # once the text has been laid out

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "escape":
            return self._on_escape is not None
        return action != "scroll" or self._text.max_scroll_y > 0

    def action_escape(self) -> None:
        if self._on_escape:
            self._on_escape()

    def action_scroll(self, direction: int) -> None:
        self._text.scroll_relative(y=direction * (self._text.size.height - 1), animate=False)

    def action_confirm(self) -> None:
        chosen = self._options.highlighted
        if not self.is_active or (self._page.choices and chosen is None):
            return
        typed, now = self._line.value.strip(), time.monotonic()
        if chosen is None and not typed and now - self._last_press < DOUBLE_PRESS_SECONDS:
            self._last_press = now  # so that a key held down turns one page too
            return
        self.dismiss(PageAnswer(chosen, typed))


class PauseScreen(PageScreen):
    BINDINGS = [key("escape", "escape", "back", "Go back to where you were")]

    def __init__(self, left: int | None, *, stopped: bool, may_withdraw: bool) -> None:
        """`left` is the number of pauses that may follow this one."""
        words = "The clock is stopped." if stopped else "You have no pause left: the clock runs on."
        words += f" You have {counted(left, 'pause')} left." if stopped and left is not None else ""
        page = Page("Paused", words, ("Go on", STOP_FOR_NOW, *[_WITHDRAW] * may_withdraw))
        super().__init__(page, lambda: self.dismiss(GO_ON), 0.0)
        self._first_choice = 0


_HELD = "Your latest work is held, but not saved yet. Please tell whoever runs the study."


@contextmanager
def holding_unsaved_answers(app: BaseApp) -> Iterator[None]:
    """Within it, a write that fails waits behind a page. Giving up cancels the calling task."""
    sitting = asyncio.current_task()
    assert sitting is not None

    async def ask_to_retry(error: StoreError) -> bool:
        if await _choice(app, error) == GO_ON:
            return True
        app.failure = StoreError(f"The last of the work was not saved. {error.cause}", error.hint)
        sitting.cancel()
        return False

    try:
        with app.lab.people.holding_failed_writes(ask_to_retry):
            yield
    except StoreError:
        if sitting.cancelling():  # it met the same trouble again on its way out
            raise asyncio.CancelledError from None
        raise


async def _choice(app: BaseApp, error: StoreError) -> PageAnswer | None:
    """Ask whether to try again. Return None if the app closes, which cannot cancel a write."""
    if not app.is_running:
        return None
    if isinstance(app.screen, MainScreen):
        app.screen.before_help()  # stops the clock
    page = Page(
        "Not saved yet", f"{_HELD}\n\n{error}", ("Try again", "Stop, and lose what is not saved")
    )
    answer = asyncio.ensure_future(app.answer_to(PageScreen(page, None, 0.0)))
    while app.is_running and not answer.done():
        await asyncio.wait([answer], timeout=0.1)
    return None if answer.cancel() else answer.result()
