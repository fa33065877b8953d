"""`calibtui debrief`: what games show of their players."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._cli.analyse_options import scope_flags
from calibtui._core.episode import is_simulated
from calibtui._core.errors import InputError
from calibtui._core.games import money

if TYPE_CHECKING:
    from calibtui._render.debrief import Debrief
    from calibtui._runs.runner import Runner
    from calibtui._store.games import Series
    from calibtui._store.scoped import Games

_CHART_SIZE = (72, 16)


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
    """Say where profit was lost, in one game or over all finished games.

    Games are pooled only if they share a player, rules, task set, settings and pools.
    """
    from calibtui._analysis.views.corrected import overruled_note
    from calibtui._cli.game_output import forced_note
    from calibtui._core.text import counted, one_line
    from calibtui._render import debrief as report
    from calibtui._store.scoped import finished_games_in
    from calibtui._store.scopes import Scope

    if game and any(scope.values()):
        raise click.UsageError("Give a GAME, or --study or --freeze, but not both.")

    async def work(runner: Runner) -> Games:
        if game is None:
            return await runner.store.read(finished_games_in, Scope(**scope), model)
        return await _one_game(runner, game, model)

    found, unfinished, forced, overruled, provenance = common.with_runner("debrief", work)
    debriefs = {
        series: report.debrief(games, series.rules.dealing, own_pools=len(series.pool_of) == 1)
        for series, games in found.items()
    }
    if as_json:
        common.print_json(
            [
                _keys(series)
                | {"constrained": forced[series], "overruled": overruled[series]}
                | report.debrief_record(one)
                | provenance.record
                for series, one in debriefs.items()
            ]
        )
    else:
        for series, one in debriefs.items():
            common.console().print(one_line(_title(series, one.games)), style="bold")
            if forced[series]:
                common.console().print(forced_note(forced[series]))
            if overruled[series]:
                common.console().print(overruled_note(overruled[series]))
            if any(provenance):
                common.console().print(one_line(provenance.sentence, 500))
            if tables or plot:
                _print_views(one, plot=plot)
            else:
                common.console().print("\n".join(report.findings(one)), end="\n\n")
    if not found:
        whose = f" by {model}" if model else ""
        common.note(f"No finished games{whose}. Play some with `calibtui game`, or check --db.")
    if unfinished:
        games = counted(unfinished, "unfinished game")
        common.note("This game is unfinished." if game else f"Left out: {games}.")


async def _one_game(runner: Runner, game: str, model: str | None) -> Games:
    from calibtui._experiments.games.dealing import open_match
    from calibtui._store import games
    from calibtui._store.scoped import with_caveats

    match = await open_match(runner, game)
    if model and model not in match.players:
        raise InputError(f"{model} did not play that game", f"{' and '.join(match.players)} did.")
    sides = [
        games.FinishedGame(side, match.ledger(player)[: match.position - 1])
        for player, side in enumerate(match.games)
        if model in (None, side.player)
    ]
    return await runner.store.read(with_caveats, games.in_series(sides), not match.finished)


def _keys(series: Series) -> dict[str, object]:
    from msgspec.structs import asdict

    return {
        "participant": series.player,
        "origin": "simulated" if is_simulated(series.player) else "live",
        "task_set": series.task_set,
        "rules": asdict(series.rules),
        "condition": series.condition.label,
        "pool_of": series.pool_of,
    }


def _title(series: Series, games: int) -> str:
    from calibtui._core.text import counted

    rules = series.rules
    stakes = f"+{money(rules.reward)}/-{money(rules.penalty)}"
    parts = [
        series.player + " (simulated)" * is_simulated(series.player),
        series.task_set,
        f"{counted(games, f'{rules.dealing} game')} of {counted(rules.contracts, 'contract')}",
        f"stakes varied around {stakes}" if rules.varied else stakes,
        series.condition.label.removeprefix("no questions").strip(", "),
        f"pools common to {', '.join(series.pool_of)}" if len(series.pool_of) > 1 else "",
    ]
    return " · ".join(filter(None, parts))


def _print_views(one: Debrief, *, plot: bool) -> None:
    from calibtui._render.debrief import VIEWS
    from calibtui._render.palette import EITHER

    out = common.console()
    for view in VIEWS:
        out.print(f"\n{view.title}", style="bold")
        if plot:
            common.print_whole(view.chart(one, *_CHART_SIZE, EITHER))
        common.print_whole(view.table(one, EITHER))
        out.print(view.sentence(one))
    out.print()
