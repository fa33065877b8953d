"""What every command shares: options, the two output streams, and exit statuses."""

import asyncio
import json
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from pathlib import Path

    from rich.console import Console, RenderableType

    from calibtui._lab.lab import Lab

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

EXIT_ERROR, EXIT_USAGE, EXIT_INTERRUPTED = 1, 2, 130
_UNWRAPPED = 10_000


class _Positive(click.types.IntParamType):
    """A count. Unlike click's IntRange, it adds no "[x>=1]" to the help."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        number: int = super().convert(value, param, ctx)
        if number < 1:
            self.fail(f"Give 1 or more, not {number}.", param, ctx)
        return number


POSITIVE = _Positive()


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value is not None:
        context.meta[f"calibtui.{option.name}"] = value


def shared(name: str) -> str | None:
    """The value of an option that may come before or after the command's name."""
    value: str | None = click.get_current_context().meta.get(f"calibtui.{name}")
    return value


def database() -> "Path":
    """Return the path of the chosen database."""
    from calibtui._lab.lab import Lab

    return Lab(shared("db")).path


def use_database(path: "Path") -> None:
    click.get_current_context().meta["calibtui.db"] = str(path)


db_option = click.option(
    "--db",
    metavar="FILE",
    expose_value=False,
    callback=_remember,
    help="The database. By default it is CALIBTUI_DB, or sessions/calibtui.db if ./sessions "
    "exists, or else one in your data folder.",
)
sandbox_option = click.option(
    "--sandbox",
    type=click.Choice(["auto", "bubblewrap", "landlock", "sandbox-exec", "none"]),
    expose_value=False,
    callback=_remember,
    help="What isolates a solver's code. With none, it runs with all your rights.",
)
base_url_option = click.option(
    "--base-url",
    metavar="URL",
    expose_value=False,
    callback=_remember,
    help="The model's server, such as http://127.0.0.1:8080/v1.",
)
cluster_option = click.option(
    "--cluster",
    metavar="ADDRESS",
    expose_value=False,
    callback=_remember,
    help="Run the episodes on the workers of this Dask scheduler.",
)
TASKS_HELP = "A task set's name from `calibtui tasks list`, or a path."
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def task_options(command: F) -> F:
    only = click.option(
        "--task", "task_ids", multiple=True, metavar="ID", help="Only this task; repeatable."
    )
    first = click.option("--limit", type=POSITIVE, metavar="N", help="Only the first N tasks.")
    return only(first(command))


def with_lab(work: Callable[["Lab"], Awaitable[T]]) -> T:
    """Run async work on the chosen database. Ctrl-C and SIGTERM let it record what it has."""
    from calibtui._cli.progress import wait_with_bar
    from calibtui._cli.trust import confirm, terminal_asker
    from calibtui._lab.lab import Lab
    from calibtui._runs.frontend import Frontend

    async def session() -> T:
        this = asyncio.current_task()
        assert this is not None
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, this.cancel)
        frontend = Frontend(note, wait_with_bar, terminal_asker(), confirm)
        sandbox = shared("sandbox") or "auto"
        lab = Lab(shared("db"), frontend, sandbox=sandbox, cluster=shared("cluster"))
        lab.note_typed(shared("base_url"))
        try:
            return await work(lab)
        finally:
            await lab.close()

    try:
        return asyncio.run(session())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_whole(renderable: "RenderableType") -> None:
    """Never cropped or squeezed to the terminal, since half a number is a wrong number."""
    out = console()
    out.width = _UNWRAPPED
    out.print(renderable, soft_wrap=False)


def print_columns(rows: Sequence[Sequence[str]], *, numbers_from: int | None = None) -> None:
    """Plain text, for grep and awk. Columns from `numbers_from` on are set to the right."""
    from rich.cells import cell_len

    from calibtui._core.text import one_line

    lines = [[one_line(text) for text in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    first_number = len(widths) if numbers_from is None else numbers_from
    for line in lines:
        gaps = [" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)]
        cells = [
            text + gap if at < first_number else gap + text
            for at, (text, gap) in enumerate(zip(line, gaps, strict=True))
        ]
        print("  ".join(cells).rstrip())


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)


def note(message: str) -> None:
    from calibtui._core.text import printable

    print(printable(message), file=sys.stderr, flush=True)


def note_no_forecasts(which: str = "forecasts") -> None:
    note(
        f"No {which} in {database()}. "
        "Make some with `calibtui run` or `calibtui import`, or check --db."
    )
