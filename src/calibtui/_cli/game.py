"""`calibtui game`: the contract game without a screen."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, Any, get_args

import click

from calibtui._cli import common, costs
from calibtui._core.condition import Condition
from calibtui._core.errors import CalibError, InputError
from calibtui._core.games import Rules
from calibtui._core.messages import Reasoning

if TYPE_CHECKING:
    from calibtui._experiments.games.dealing import GameSetup, Match
    from calibtui._runs.caps import Cap
    from calibtui._runs.runner import Runner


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
@costs.cap_options
@click.option("--concurrency", type=common.POSITIVE, default=1, metavar="N", help="Games at once.")
@click.option("--resume", is_flag=True, help="Finish the last run that had these options.")
@common.base_url_option
@common.db_option
@common.sandbox_option
@common.json_option
def game(**options: Any) -> None:
    """Offer a model contracts to accept or decline, and print a line for each game."""
    from calibtui._cli.game_output import Progress
    from calibtui._core.review import waiting_for_review
    from calibtui._experiments.games import dealing
    from calibtui._runs.caps import cap_for

    plan = _plan(options)
    count = _count(options["games"], plan.rules)
    limit = costs.typed_limit(options["cap"], options["token_cap"])
    progress = Progress(count, as_json=options["as_json"])

    async def work(runner: Runner) -> None:
        matches: list[Match] = []
        if options["resume"] and not (
            matches := await dealing.resumed_matches(runner, plan, count)
        ):
            common.note("No earlier run had these options, so this is a new one.")
        solving, declined = options["solve"] and not matches, options["attempt_declined"]
        left = sum(match.contracts_left(attempt_declined=declined) for match in matches)
        estimate = await dealing.estimate_games(
            plan, left / plan.rules.contracts if matches else count
        )
        if solving:
            estimate = estimate.plus(await dealing.estimate_solving(runner, plan))
        cap = cap_for(estimate, limit)
        if not (solving or matches):
            matches = await dealing.new_matches(runner, plan, count)
        if not estimate.free:
            common.note(cap.plan)
        try:
            with costs.showing_total(cap):
                if solving:
                    await _solve(runner, plan, options["concurrency"], cap)
                    matches = await dealing.new_matches(runner, plan, count)
                await play(matches, cap)
        finally:
            if cap.stopped:
                common.note(costs.how_to_raise(cap))

    async def play(matches: list[Match], cap: Cap) -> None:
        for match in matches:
            match.cap = cap
            progress.watch(match)
        at_once, declined = options["concurrency"], options["attempt_declined"]
        try:
            await dealing.play_matches(matches, at_once, progress.report, attempt_declined=declined)
        except CalibError:
            common.note("The same command with --resume goes on from where each game stopped.")
            raise
        finally:
            progress.conclude()
            ledgers = (one.ledger(seat) for one in matches for seat in range(len(one.players)))
            if waiting := sum(one.outcome == "ungraded" for ledger in ledgers for one in ledger):
                common.note(f"Left out: {waiting_for_review(waiting)}.")

    common.with_runner("game", work)
    if progress.errors:
        sys.exit(common.EXIT_ERROR)


def _plan(options: dict[str, Any]) -> GameSetup:
    from calibtui._experiments.games.dealing import GameSetup, beside
    from calibtui._runs.runner import Setup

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
    return GameSetup(tuple(players), options["tasks"], rules, options["seed"], options["pool_of"])


def _count(wanted: str, rules: Rules) -> int:
    from calibtui._experiments.games.dealing import MOST_GAMES

    if wanted.lower() != "all":
        if not (wanted.isdecimal() and len(wanted) < 10):
            raise InputError(f"--games cannot be '{wanted}'", "Give a number, or all.")
        return int(wanted)
    if rules.dealing != "balanced":
        raise InputError("Only balanced games have patterns", "Add --balanced, or give a number.")
    if rules.contracts > math.log2(MOST_GAMES):
        raise InputError(
            f"{rules.contracts} contracts have more than {MOST_GAMES:,} patterns",
            "Give --games a number, which samples them.",
        )
    return 1 << rules.contracts


async def _solve(runner: Runner, plan: GameSetup, concurrency: int, cap: Cap) -> None:
    from calibtui._cli.episode_output import announce
    from calibtui._core.text import counted
    from calibtui._experiments.games.dealing import solve, solving_jobs

    jobs = await solving_jobs(runner, plan)
    common.note(f"Solving pass: {counted(len(jobs), 'attempt')} to make.")
    if errors := await solve(announce(jobs), concurrency, cap):
        common.note(f"{counted(len(errors), 'attempt')} ended in an error: {errors[0]}")
