"""`calibtui export`: every forecast as a tidy table."""

from __future__ import annotations

import io
import sys
from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._cli.analyse_options import scope_flags

if TYPE_CHECKING:
    from calibtui._exchange.tables.tidy import Format


@click.command()
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl"], case_sensitive=False),
    default="csv",
    show_default=True,
)
@scope_flags
@common.db_option
def export(form: Format, **scope: str) -> None:
    """Print a row for each forecast, with its outcome and its labels.

    People keep their ids here. `calibtui people export` replaces them, for sharing.
    """
    from calibtui._exchange.tables.tidy import write_rows
    from calibtui._forecasts.export import COLUMNS, tidy_rows
    from calibtui._store.observations import exported
    from calibtui._store.scopes import Scope, read_scope
    from calibtui._store.store import database_path

    found, provenance = common.with_runner(
        "export", lambda runner: runner.store.read(read_scope, Scope(**scope), exported)
    )
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file, whatever the terminal's encoding
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", write_through=False)
    write_rows(sys.stdout, form, COLUMNS, tidy_rows(found))
    sys.stdout.flush()
    if any(provenance):
        common.note(provenance.sentence)
    if not found:
        path = database_path(common.shared("db"))
        common.note(f"No forecasts in {path}. Make some with `calibtui run`, or check --db.")
