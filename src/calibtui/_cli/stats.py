"""`calibtui stats`: calibration figures for what the database holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._cli.analyse_options import scope_flags
from calibtui._core.condition import PHASES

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
def stats(
    by: str, phase: str | None, include: str, numbers: str, plot: bool, as_json: bool, **scope: str
) -> None:
    """Print accuracy, overconfidence, Brier, ECE and AUROC."""
    from calibtui._core.text import counted, printable
    from calibtui._forecasts import groups
    from calibtui._forecasts.levels import levels_note
    from calibtui._render import figures
    from calibtui._store.observations import answers, observations
    from calibtui._store.scopes import Scope, read_scope
    from calibtui._store.store import database_path

    keys = groups.parse_names(by, groups.KEYS, "--by")
    included = groups.parse_names(include, groups.ON_REQUEST, "--include")
    phases = groups.parse_names(phase or "", PHASES, "--phase")
    kinds = groups.parse_names(numbers, ("forced", "unforced"), "--numbers")
    (rows, chose), provenance = common.with_runner(
        "stats",
        lambda runner: runner.store.read(
            read_scope, Scope(**scope), lambda db: (observations(db), answers(db))
        ),
    )
    rows = [row for row in rows if not phases or row.phase in phases]
    rows = [row for row in rows if not kinds or groups.key_of(row, "numbers") in kinds]
    chosen = groups.select(rows, included)
    found = groups.group_by(chosen, keys, chose)

    if as_json:
        common.print_json([figures.group_record(group) | provenance.record for group in found])
    elif found and plot:
        for group in found:
            _print_diagram(group)
    elif found:
        _print_tables(found)
        if mixed := [group.keys for group in found if group.unforced and group.unforced.n]:
            apart = [
                row for named, own in groups.split(chosen, keys) if named in mixed for row in own
            ]
            common.console().print("With the forced numbers apart (--numbers unforced drops them):")
            _print_tables(groups.group_by(apart, [*keys, "numbers"]))
        _print_readings(found)
    if not as_json and (note := levels_note(row for row in chosen if row.adaptive)):
        common.console().print(note)
    if any(provenance) and not as_json:
        common.console().print(printable(provenance.sentence))
    if not rows:
        path = database_path(common.shared("db"))
        which = " ".join([*kinds, *filter(None, [" or ".join(phases).upper()]), "forecasts"])
        common.note(f"No {which} in {path}. Make some with `calibtui run`, or check --db.")
    if groups.pools_conditions(chosen, keys):
        common.note(f"Conditions are pooled; --by {','.join([*keys, 'condition'])} parts them.")
    for label, count in groups.set_aside(rows, included).items():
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
