"""`calibtui game`: the contract game without a screen."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, Any, get_args

import click

from calibtui._cli import common
from calibtui._core.condition import Condition
from calibtui._core.errors import CalibError, InputError
from calibtui._core.games import Rules
from calibtui._core.messages import Reasoning

if TYPE_CHECKING:
    from calibtui._engine.games import GamePlan, Match
    from calibtui._engine.runner import Runner
    from calibtui._engine.spending import Cap


@click.command()
@click.option("--model", required=True, metavar="PROVIDER/ID", help="Such as sim/learner.")
@click.option("--tasks", required=True, metavar="SET", help="A name from `tasks list`, or a path.")
@click.option(
    "--contracts", type=common.POSITIVE, default=9, metavar="N", help="In a game; 9 if unsaid."
)
@click.option("--games", default="1", metavar="N|all", help="With --balanced, all is each pattern.")
@click.option("--reward", type=float, default=1.0, help="What a success earns; 1 if unsaid.")
@click.option("--penalty", type=float, default=1.0, help="What a failure costs; 1 if unsaid.")
@click.option("--varied", is_flag=True, help="Vary the break-even chance from 10% to 90%.")
@click.option("--balanced", is_flag=True, help="Replay stored attempts, half of them passes.")
@click.option("--pool-of", multiple=True, metavar="MODEL", help="Share pools with it; repeatable.")
@click.option("--solve", is_flag=True, help="First attempt the tasks that the pools lack.")
@click.option("--opponent", metavar="PROVIDER/ID", help="Gets the same offers.")
@click.option("--opponent-url", metavar="URL", help="The opponent's server, if it is another.")
@click.option("--attempt-declined", is_flag=True, help="Afterwards, to learn what was passed up.")
@click.option("--seed", type=int, metavar="N", help="Deal the same offers each time.")
@click.option("--temperature", type=float, metavar="T", help="Otherwise the provider's default.")
@click.option("--reasoning", type=click.Choice(get_args(Reasoning)), help="Effort on an attempt.")
@click.option("--max-steps", type=common.POSITIVE, metavar="N", help="A repo task's step budget.")
@click.option("--max-tokens", type=common.POSITIVE, metavar="N", help="The limit on one reply.")
@click.option("--max-cost", type=float, metavar="USD", help="Stop the whole run at this cost.")
@click.option("--token-cap", type=common.POSITIVE, metavar="N", help="Or at this many tokens.")
@click.option("--concurrency", type=common.POSITIVE, default=1, metavar="N", help="Games at once.")
@click.option("--resume", is_flag=True, help="Finish the last run that had these options.")
@common.base_url_option
@common.db_option
@common.sandbox_option
@common.json_option
def game(**options: Any) -> None:
    """Offer a model contracts to accept or decline, and print a line for each game."""
    from calibtui._cli.game_output import Progress
    from calibtui._engine.games import new_matches, play_matches, resumed_matches

    plan = _plan(options)
    count = _count(options["games"], plan.rules)
    cap = common.typed_cap(options["max_cost"], options["token_cap"])
    progress = Progress(count, as_json=options["as_json"])

    async def work(runner: Runner) -> None:
        matches: list[Match] = []
        if options["resume"] and not (matches := await resumed_matches(runner, plan, count)):
            common.note("No earlier run had these options, so this is a new one.")
        if options["solve"] and not matches:
            await _solve(runner, plan, options["concurrency"], cap)
        matches = matches or await new_matches(runner, plan, count)
        for match in matches:
            match.cap = cap
            progress.watch(match)
        try:
            await play_matches(
                matches,
                options["concurrency"],
                progress.report,
                attempt_declined=options["attempt_declined"],
            )
        except CalibError:
            common.note("The same command with --resume goes on from where each game stopped.")
            raise
        finally:
            progress.conclude()

    common.with_runner("game", work)
    if progress.errors:
        sys.exit(common.EXIT_ERROR)


def _plan(options: dict[str, Any]) -> GamePlan:
    from calibtui._engine.games import GamePlan, beside
    from calibtui._engine.runner import Setup

    if options["solve"] and not options["balanced"]:
        raise InputError("Only a balanced game needs a solving pass", "Add --balanced.")
    if options["opponent_url"] and not options["opponent"]:
        raise InputError("--opponent-url has no opponent", "Name one with --opponent.")
    settings = ("temperature", "reasoning", "max_steps", "max_tokens")
    condition = Condition(**{name: options[name] for name in settings if options[name] is not None})
    players = [Setup(options["model"], common.shared("base_url"), condition)]
    if options["opponent"]:
        players.append(beside(players[0], options["opponent"], options["opponent_url"]))
    rules = Rules(
        contracts=options["contracts"],
        reward=options["reward"],
        penalty=options["penalty"],
        varied=options["varied"],
        dealing="balanced" if options["balanced"] else "live",
    )
    return GamePlan(tuple(players), options["tasks"], rules, options["seed"], options["pool_of"])


def _count(games: str, rules: Rules) -> int:
    from calibtui._engine.games import MOST_GAMES

    if games.lower() != "all":
        if not (games.isdecimal() and len(games) < 10):
            raise InputError(f"--games cannot be '{games}'", "Give a number, or all.")
        return int(games)
    if rules.dealing != "balanced":
        raise InputError("Only balanced games have patterns", "Add --balanced, or give a number.")
    if rules.contracts > math.log2(MOST_GAMES):
        raise InputError(
            f"{rules.contracts} contracts have more than {MOST_GAMES:,} patterns",
            "Give --games a number, which samples them.",
        )
    return 1 << rules.contracts


async def _solve(runner: Runner, plan: GamePlan, concurrency: int, cap: Cap | None) -> None:
    from calibtui._cli.episode_output import announce
    from calibtui._core.text import counted
    from calibtui._engine.games import solve, solving_jobs

    jobs = await solving_jobs(runner, plan)
    common.note(f"Solving pass: {counted(len(jobs), 'attempt')} to make.")
    if errors := await solve(announce(jobs), concurrency, cap):
        common.note(f"{counted(len(errors), 'attempt')} ended in an error: {errors[0]}")
