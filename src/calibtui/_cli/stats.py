"""`calibtui stats`: calibration figures for what the database holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._cli.analyse_options import scope_flags

if TYPE_CHECKING:
    from calibtui._forecasts.groups import Group

_PLOT_SIZE = (56, 16)
_MOST_READINGS = 6


@click.command()
@click.option(
    "--by",
    default="participant,phase",
    show_default=True,
    metavar="KEY,KEY",
    help="Group by any of participant, solver, task_set, task, kind, tier, domain, condition, "
    "variant, step, session, endpoint and numbers. Phases and origins are always kept apart.",
)
@click.option("--phase", metavar="P", help="Only pre, mid or post.")
@click.option(
    "--include",
    default="",
    metavar="LABEL,LABEL",
    help="Also show forked, continuation, steered, requested, afterwards, contract, practice, "
    "revised or seen forecasts.",
)
@click.option(
    "--numbers",
    default="",
    metavar="WHICH",
    help="Only unforced numbers, or only those forced out by a schema: unforced or forced.",
)
@click.option("--plot", is_flag=True, help="Draw each group's reliability diagram, with intervals.")
@scope_flags
@common.db_option
@common.json_option
def stats(plot: bool, as_json: bool, **options: str) -> None:
    """Print accuracy, overconfidence, Brier, ECE and AUROC."""
    from calibtui._core.text import counted, printable
    from calibtui._forecasts.levels import levels_note

    found = common.with_lab(lambda lab: lab.analysis.stats(**options))
    if as_json:
        common.print_json(found.records())
    elif plot:
        for group in found.groups:
            _print_diagram(group)
    elif found.groups:
        _print_tables(found.groups)
        if apart := found.forced_apart():
            common.console().print("With the forced numbers apart (--numbers unforced drops them):")
            _print_tables(apart)
        _print_readings(found.groups)
    if not as_json:
        for note in filter(None, [levels_note(found.counted), found.provenance.sentence]):
            common.console().print(printable(note))
    if not len(found.matching):
        phases = " or ".join(found.phases).upper()
        which = " ".join(filter(None, [*found.numbers, phases, "forecasts"]))
        common.note(
            f"No {which} in {common.database()}. Make some with `calibtui run`, or check --db."
        )
    if found.counted.pools_conditions(found.by):
        by = ",".join([*found.by, "condition"])
        common.note(f"Conditions are pooled; --by {by} parts them.")
    for label, count in found.matching.set_aside(found.include).items():
        common.note(f"Not shown: {counted(count, 'forecast')}; add --include {label}.")


def _print_tables(found: list[Group]) -> None:
    from calibtui._render.figures import groups_table
    from calibtui._render.palette import EITHER

    for yes_no in (False, True):
        if alike := [group for group in found if bool(group.binary) == yes_no]:
            common.print_whole(groups_table(alike, EITHER))
            common.console().print()


def _print_readings(found: list[Group]) -> None:
    """Among many groups chance alone would give some a verdict, so those get only their notes."""
    from calibtui._forecasts.groups import title_of
    from calibtui._forecasts.tally import MIDS_WEIGH_ALIKE, caveats
    from calibtui._render.figures import reading
    from calibtui._render.palette import EITHER

    few = len(found) <= _MOST_READINGS
    for group in found:
        if notes := [*[reading(group)] * few, *caveats(group)]:
            common.console().print(f"{title_of(group.keys)}. {' '.join(notes)}")
    key = [
        "Under each figure is its 95% interval.",
        "A calibrated forecaster's ECE averages “floor”, and passes “95th” one time in twenty."
        * any(group.summary.ece is not None for group in found),
        MIDS_WEIGH_ALIKE
        * any(
            group.summary.forecasts > group.summary.n and group.keys["phase"] == "mid"
            for group in found
        ),
        "`calibtui analyse` gives verdicts that allow for this many groups." * (not few),
    ]
    common.console().print(" ".join(filter(None, key)), style=EITHER.muted)


def _print_diagram(group: Group) -> None:
    from rich.table import Table

    from calibtui._forecasts.groups import title_of
    from calibtui._forecasts.tally import caveats
    from calibtui._render import figures
    from calibtui._render.palette import EITHER

    out = common.console()
    out.print(title_of(group.keys), style="bold")
    if not group.binary:
        out.print("passed % against stated %, with 95% intervals", style=EITHER.muted)
    diagram = figures.group_chart(group, *_PLOT_SIZE, EITHER)
    layout = Table.grid(padding=(0, 3))
    table = figures.figures_table(group, EITHER)
    if out.width >= 96:
        layout.add_row(diagram, table)
    else:
        layout.add_row(diagram)
        layout.add_row(table)
    common.print_whole(layout)
    out.print(" ".join([figures.reading(group), *caveats(group)]), end="\n\n")
