"""`calibtui import`: episodes in from files."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common
from calibtui._core.condition import PHASES, Phase

if TYPE_CHECKING:
    from calibtui._store.bulk import Stored
    from calibtui._store.transfer import Added


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=Path)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=NAME",
    help="A table's column for participant, task, confidence, correct, phase, condition, domain, "
    "task_set, tier, step, solver, episode, session, question, key, answer or reply. "
    "FIELD= means none.",
)
@click.option(
    "--scale",
    metavar="MAX",
    help="The confidence that means certainty. For ratings, the percentage that each end stands "
    "for, as in 1=50,4=100.",
)
@click.option("--participant", default="", metavar="NAME", help="Who made every forecast.")
@click.option("--task-set", default="", metavar="NAME", help="The set that every task is from.")
@click.option("--condition", default="", metavar="NAME", help="The condition of every row.")
@click.option(
    "--phase",
    type=click.Choice(PHASES, case_sensitive=False),
    help="The phase of every row. Otherwise the table's own, or post.",
)
@click.option("--sheet", default="", metavar="NAME", help="Which sheet of a workbook.")
@common.db_option
@common.json_option
def import_files(
    files: tuple[Path, ...],
    columns: tuple[str, ...],
    scale: str | None,
    participant: str,
    task_set: str,
    condition: str,
    phase: Phase | None,
    sheet: str,
    as_json: bool,
) -> None:
    """Import tables of forecasts, bundles, Inspect logs and agents' trajectories.

    A table is CSV, TSV, JSON, JSONL or xlsx, with a confidence and an outcome in each row.
    Trajectories are mini-swe-agent's, ATIF or plain chat messages. A folder means the files in it.
    If any file is bad, nothing is imported.
    """
    from calibtui._cli.import_reports import (
        bundle_report,
        print_reports,
        table_report,
        totals_of,
        warnings_of,
    )
    from calibtui._exchange.gathering import gather
    from calibtui._exchange.tables.columns import parse_choices
    from calibtui._exchange.tables.reading import refuse_another_study
    from calibtui._exchange.tables.rows import Options
    from calibtui._exchange.tables.scales import parse_scale
    from calibtui._store.bulk import add_files

    names = (participant.strip(), task_set.strip(), condition.strip())
    meaning = None if scale is None else parse_scale(scale)
    options = Options(parse_choices(columns), meaning, *names, phase, sheet)
    reports: list[dict[str, Any]] = []

    def store(db: Any) -> tuple[list[Added], list[Stored]]:
        batches = [table.batches for table in tables.values()]
        added, stored = add_files(db, [*bundles.values()], batches)
        for (path, table), one in zip(tables.items(), stored, strict=True):
            if one.namesakes and "participant" not in options.columns:
                refuse_another_study(path, table)
        return added, stored

    gc.disable()  # it would walk a large table's rows again and again, and find nothing to free
    try:
        bundles, skipped, tables = gather(files, options)
        if bundles or tables:
            added, stored = common.with_runner("import", lambda runner: runner.store.write(store))
            reports += map(bundle_report, bundles, bundles.values(), added)
            reports += map(table_report, tables, tables.values(), stored)
    finally:
        gc.freeze()
        gc.enable()
    for warning in warnings_of(reports):
        common.note(warning)
    if as_json:
        left_out = [{"file": str(path), "reason": why} for path, why in skipped.items()]
        common.print_json({**totals_of(reports), "files": reports, "skipped": left_out})
    else:
        print_reports(reports, skipped)
