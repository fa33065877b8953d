"""A progress bar on stderr. Where that is no terminal, an occasional line instead."""

import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from calibtui._cli import common
from calibtui._core.background import OnProgress
from calibtui._core.text import one_line

_SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    notebook = "ipykernel" in type(sys.stderr).__module__
    if not (notebook or sys.stderr.isatty()):
        yield _Lines()
        return
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    words = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    columns = (
        progress.BarColumn(20),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=words),
    )
    # A notebook redraws a line as a terminal does, but cannot take one back.
    console = Console(
        stderr=True,
        markup=False,
        highlight=False,
        emoji=False,
        force_jupyter=False,
        force_terminal=notebook or None,
    )
    with progress.Progress(
        *columns,
        console=console,
        transient=not notebook,
        expand=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        row = bar.add_task("", total=None)

        def show(text: str, done: int = 0, total: int = 0, /) -> None:
            bar.tasks[row].total = total or None  # update() takes None to mean "as it was"
            bar.update(row, description=one_line(text), completed=done)

        yield show


async def wait_with_bar(title: str, work: Callable[[OnProgress], Awaitable[None]]) -> None:
    common.note(f"Preparing {title}.")
    with progress_bar() as show:
        await work(show)


class _Lines:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, text: str, done: int = 0, total: int = 0, /) -> None:
        if time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES:
            self._last = time.monotonic()
            common.note(f"{done / total:4.0%} {one_line(text)}" if total else one_line(text))
