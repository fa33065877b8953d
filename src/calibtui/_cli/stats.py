"""`calibtui stats`: calibration figures for what the database holds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common
from calibtui._cli.analyse_options import (
    BY_HELP,
    filter_flags,
    include_flag,
    phase_flag,
    scope_flags,
)

if TYPE_CHECKING:
    from rich.console import RenderableType

    from calibtui._forecasts.groups import Group

_PLOT_SIZE = (56, 16)
_MOST_READINGS = 6


@click.command()
@click.option("--by", default="participant,phase", metavar="KEY,KEY", help=BY_HELP)
@phase_flag
@include_flag
@click.option("--plot", is_flag=True, help="Draw each group's reliability diagram, with intervals.")
@filter_flags
@scope_flags
@common.db_option
@common.json_option
def stats(plot: bool, as_json: bool, **options: Any) -> None:
    """Print each participant's accuracy, overconfidence, Brier score, ECE and AUROC."""
    from calibtui._core.text import counted, printable
    from calibtui._forecasts.groups import ON_REQUEST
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
            common.console().print(
                "Some numbers came only when a schema forced them. --numbers unforced drops those, "
                "which are shown apart here:"
            )
            _print_tables(apart)
        _print_readings(found.groups)
    if not as_json:
        for note in filter(None, [levels_note(found.counted), found.provenance.sentence]):
            common.console().print(printable(note))
    if not len(found.matching):
        phases = " or ".join(found.phases).upper()
        which = " ".join(filter(None, [*found.numbers, phases, "forecasts"]))
        common.note_no_forecasts(which)
    if found.counted.pools_conditions(found.by):
        by = ",".join([*found.by, "condition"])
        common.note(f"Conditions are pooled. Add --by {by} to see each one.")
    for label, count in found.matching.set_aside(found.include).items():
        hidden = f"{counted(count, 'forecast')} {ON_REQUEST[label]}"
        common.note(f"Not shown: {hidden}. Add --include {label} to see them.")


def _print_tables(found: list[Group]) -> None:
    from calibtui._analysis.views.summary import groups_table
    from calibtui._render.palette import EITHER
    from calibtui._render.tables import draw_table

    for yes_no in (False, True):
        if alike := [group for group in found if bool(group.binary) == yes_no]:
            common.print_whole(draw_table(groups_table(alike), EITHER))
            common.console().print()


def _print_readings(found: list[Group]) -> None:
    """Among many groups chance alone would give some a verdict, so those get only their notes."""
    from calibtui._analysis.views.summary import reading
    from calibtui._forecasts.groups import title_of
    from calibtui._forecasts.tally import MIDS_WEIGH_ALIKE, caveats
    from calibtui._render.palette import EITHER

    few = len(found) <= _MOST_READINGS
    for group in found:
        if notes := [*[reading(group)] * few, *caveats(group)]:
            common.console().print(f"{title_of(group.keys)}. {' '.join(notes)}")
    key = [
        "Under each figure is its 95% interval.",
        "By luck alone, a calibrated forecaster's ECE can reach “noise”, and passes it one time in "
        "twenty." * any(group.summary.ece is not None for group in found),
        MIDS_WEIGH_ALIKE
        * any(
            group.summary.forecasts > group.summary.n and group.keys["phase"] == "mid"
            for group in found
        ),
        "`calibtui analyse` gives verdicts that allow for this many groups." * (not few),
    ]
    common.console().print(" ".join(filter(None, key)), style=EITHER.muted)


def _print_diagram(group: Group) -> None:
    from rich.columns import Columns

    from calibtui._analysis.views import summary
    from calibtui._forecasts.groups import title_of
    from calibtui._forecasts.tally import caveats
    from calibtui._render.palette import EITHER
    from calibtui._render.tables import draw_table
    from calibtui._render.terminal import draw_figure

    out = common.console()
    out.print(title_of(group.keys), style="bold")
    if not group.binary:
        out.print("Pass rate against stated confidence, with 95% intervals", style=EITHER.muted)
    diagram = draw_figure(summary.group_figure(group), *_PLOT_SIZE, EITHER, bare=not group.binary)
    parts: list[RenderableType] = [diagram, draw_table(summary.figures_table(group), EITHER)]
    for row in [parts] if out.width >= 96 else [[part] for part in parts]:
        common.print_whole(Columns(row, padding=(0, 3)))
    out.print(" ".join([summary.reading(group), *caveats(group)]), end="\n\n")
