"""`calibtui export`: every forecast as a tidy table."""

from __future__ import annotations

import io
import sys
from itertools import chain, islice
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
    help="How to write the rows.",
)
@scope_flags
@common.db_option
def export(form: Format, **scope: str) -> None:
    """Print a row for each forecast, with its outcome and its labels.

    People keep their ids here. `calibtui people export` replaces them, for sharing.
    """
    from calibtui._exchange.tables.tidy import write_rows
    from calibtui._forecasts.export import COLUMNS

    rows, provenance = common.with_lab(lambda lab: lab.analysis.export(**scope))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file, whatever the terminal's encoding
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", write_through=False)
    first = list(islice(rows, 1))
    write_rows(sys.stdout, form, COLUMNS, chain(first, rows))
    sys.stdout.flush()
    if any(provenance):
        common.note(provenance.sentence)
    if not first:
        common.note_no_forecasts()
