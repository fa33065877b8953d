"""`calibtui stats`: calibration figures for what the database holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._cli.analyse_options import scope_flags
from calibtui._core.condition import PHASES

if TYPE_CHECKING:
    from calibtui._engine.groups import Group

_PLOT_SIZE = (56, 16)


@click.command()
@click.option(
    "--by",
    default="participant,phase",
    show_default=True,
    metavar="KEY,KEY",
    help="Group by any of participant, solver, task_set, task, kind, tier, domain, condition, "
    "variant, step, session and endpoint. Phases and origins are always kept apart.",
)
@click.option("--phase", metavar="P", help="Only pre, mid or post.")
@click.option(
    "--include",
    default="",
    metavar="LABEL,LABEL",
    help="Also show forked, continuation, steered, requested, afterwards, contract, practice, "
    "revised or seen forecasts.",
)
@click.option("--plot", is_flag=True, help="Draw each group's reliability diagram, with intervals.")
@scope_flags
@common.db_option
@common.json_option
def stats(
    by: str, phase: str | None, include: str, plot: bool, as_json: bool, **scope: str
) -> None:
    """Print accuracy, overconfidence, Brier, ECE and AUROC."""
    from calibtui._core.text import counted, printable
    from calibtui._engine import groups
    from calibtui._engine.tally import caveats
    from calibtui._report import figures
    from calibtui._report.palette import EITHER
    from calibtui._store.observations import observations
    from calibtui._store.scopes import Scope, read_scope
    from calibtui._store.store import database_path

    keys = groups.parse_names(by, groups.KEYS, "--by")
    included = groups.parse_names(include, groups.ON_REQUEST, "--include")
    phases = groups.parse_names(phase or "", PHASES, "--phase")
    rows, provenance = common.with_runner(
        "stats", lambda runner: runner.store.read(read_scope, Scope(**scope), observations)
    )
    rows = [row for row in rows if not phases or row.phase in phases]
    chosen = groups.select(rows, included)
    found = groups.group_by(chosen, keys)

    if as_json:
        common.print_json([figures.group_record(group) | provenance.record for group in found])
    elif found and plot:
        for group in found:
            _print_diagram(group)
    elif found:
        common.print_whole(figures.groups_table(found, EITHER))
        for group in found:
            if notes := caveats(group):
                common.console().print(f"{groups.title_of(group.keys)}. {' '.join(notes)}")
    if any(provenance) and not as_json:
        common.console().print(printable(provenance.sentence))
    if not rows:
        path = database_path(common.shared("db"))
        which = f"{' or '.join(phases).upper()} forecasts".strip()
        common.note(f"No {which} in {path}. Make some with `calibtui run`, or check --db.")
    if groups.pools_conditions(chosen, keys):
        common.note(f"Conditions are pooled; --by {','.join([*keys, 'condition'])} parts them.")
    for label, count in groups.set_aside(rows, included).items():
        common.note(f"Not shown: {counted(count, 'forecast')}; add --include {label}.")


def _print_diagram(group: Group) -> None:
    from rich.table import Table

    from calibtui._engine.groups import title_of
    from calibtui._engine.tally import caveats
    from calibtui._report import figures
    from calibtui._report.palette import EITHER
    from calibtui._report.reliability import reliability_diagram

    out = common.console()
    out.print(title_of(group.keys), style="bold")
    out.print("passed % against stated %, with 95% intervals", style=EITHER.muted)
    diagram = reliability_diagram(group.summary.bins, *_PLOT_SIZE, EITHER)
    layout = Table.grid(padding=(0, 3))
    table = figures.figures_table(group, EITHER)
    if out.width >= 96:
        layout.add_row(diagram, table)
    else:
        layout.add_row(diagram)
        layout.add_row(table)
    common.print_whole(layout)
    out.print(" ".join([figures.reading(group), *caveats(group)]), end="\n\n")
