"""A dialog with a progress bar, for work that can take minutes. Escape stops the work."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import ProgressBar, Static

from calibtui._core.background import OnProgress
from calibtui._core.errors import CalibError
from calibtui._core.text import one_line
from calibtui._tui.base import Dialog, calib, in_background

if TYPE_CHECKING:
    from calibtui._tui.app import CalibApp


class _Stopped(Exception):
    pass


class Working(Dialog[bool]):
    """Dismissed with True when the work is done. An error is shown, and closes it."""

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
        in_background(self, self._see_through)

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

    async def _see_through(self) -> None:
        done = None
        try:
            await self._work(self._report)
            done = True
        except CalibError as error:
            calib(self).complain(error)
        except _Stopped:
            return
        while not self.is_active:  # help is open over it
            await asyncio.sleep(0.1)
        self.dismiss(done)


async def wait_in_dialog(
    app: "CalibApp", title: str, work: Callable[[OnProgress], Awaitable[None]]
) -> None:
    """For work whose failure is its caller's to report."""
    failures: list[CalibError] = []

    async def attempt(report: OnProgress) -> None:
        try:
            await work(report)
        except CalibError as error:
            failures.append(error)

    if not await app.answer_to(Working(title, attempt)):
        raise CalibError(f"{title} was stopped before it was ready")
    if failures:
        raise failures[0]
