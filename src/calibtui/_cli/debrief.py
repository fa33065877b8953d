"""`calibtui debrief`: what games show of their players."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._cli.analyse_options import scope_flags
from calibtui._cli.answers import print_answer
from calibtui._core.text import counted, one_line

if TYPE_CHECKING:
    from calibtui._analysis.views.debrief.series import SeriesDebrief


@click.command()
@click.argument("game", required=False)
@click.option("--model", metavar="PROVIDER/ID", help="Only this player.")
@click.option("--tables", is_flag=True, help="Print the tables behind the findings.")
@click.option("--plot", is_flag=True, help="Draw the charts too.")
@scope_flags
@common.db_option
@common.json_option
def debrief(
    game: str | None, model: str | None, tables: bool, plot: bool, as_json: bool, **scope: str
) -> None:
    """Say where profit was lost, in one contract game or in all finished ones.

    Games are pooled only if they share a player, rules, task set, settings and pools.
    """
    if game and any(scope.values()):
        raise click.UsageError("Give a GAME, or --study or --freeze, but not both.")
    found, unfinished = common.with_lab(
        lambda lab: lab.analysis.debriefs(game, model=model, **scope)
    )
    if as_json:
        common.print_json([one.record for one in found])
    else:
        for one in found:
            _print_debrief(one, tables=tables or plot, plot=plot)
    if not found:
        whose = f" by {model}" if model else ""
        common.note(f"No finished games{whose}. Play some with `calibtui game`, or check --db.")
    if unfinished:
        games = counted(unfinished, "unfinished game")
        common.note("This game is unfinished." if game else f"Left out: {games}.")


def _print_debrief(one: SeriesDebrief, *, tables: bool, plot: bool) -> None:
    out = common.console()
    out.print(one.title, style="bold")
    for note in filter(None, [*one.caveats, one.provenance.sentence]):
        out.print(one_line(note, 500))
    if tables:
        for answer in one.sections():
            out.print()
            print_answer(answer, chart=plot)
    else:
        out.print("\n".join(one.findings))
    out.print()
