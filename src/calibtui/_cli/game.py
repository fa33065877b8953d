"""`calibtui game`: the contract game without a screen."""

import sys
from typing import TYPE_CHECKING, Any, get_args

import click

from calibtui._cli import common, costs
from calibtui._core.messages import Reasoning

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab


@click.command()
@click.option(
    "--model", required=True, metavar="PROVIDER/ID", help="The player, such as sim/learner."
)
@click.option("--tasks", required=True, metavar="SET", help=common.TASKS_HELP)
@click.option(
    "--contracts",
    type=common.POSITIVE,
    default=9,
    metavar="N",
    help="Contracts in each game. The default is 9.",
)
@click.option(
    "--games",
    default="1",
    metavar="N|all",
    help="How many games. With --balanced, all plays every order of passes and failures once.",
)
@click.option("--reward", type=float, default=1.0, help="What a success earns. The default is 1.")
@click.option("--penalty", type=float, default=1.0, help="What a failure costs. The default is 1.")
@click.option("--varied", is_flag=True, help="Vary the break-even chance from 10% to 90%.")
@click.option(
    "--balanced", is_flag=True, help="Replay the player's stored attempts, half of them passes."
)
@click.option(
    "--pool-of",
    multiple=True,
    metavar="MODEL",
    help="With --balanced, deal only tasks on which this model had the same outcome; repeatable.",
)
@click.option(
    "--solve",
    is_flag=True,
    help="With --balanced, first attempt the tasks that have no stored attempt.",
)
@click.option(
    "--opponent", metavar="PROVIDER/ID", help="A second player, who gets the same offers."
)
@click.option("--opponent-url", metavar="URL", help="The opponent's server, if it differs.")
@click.option(
    "--attempt-declined",
    is_flag=True,
    help="After each game, attempt the declined tasks, to see whether declining was wise.",
)
@click.option("--seed", type=int, metavar="N", help="Deal the same offers each time.")
@click.option("--temperature", type=float, metavar="T", help="By default, the provider's.")
@click.option(
    "--reasoning",
    type=click.Choice(get_args(Reasoning)),
    help="How hard the model reasons on an attempt.",
)
@click.option(
    "--max-steps", type=common.POSITIVE, metavar="N", help="The most steps on a repo task."
)
@click.option(
    "--max-tokens", type=common.POSITIVE, metavar="N", help="The most tokens in one reply."
)
@costs.cap_options
@click.option(
    "--concurrency",
    type=common.POSITIVE,
    default=1,
    metavar="N",
    help="How many games run at once.",
)
@click.option("--resume", is_flag=True, help="Finish the last run that had these options.")
@common.base_url_option
@common.cluster_option
@common.db_option
@common.sandbox_option
@common.json_option
def game(cap: str | None, as_json: bool, **options: Any) -> None:
    """Offer a model contracts to accept or decline, and print a line for each game."""
    from calibtui._cli.game_output import GamePrinter
    from calibtui._cli.plans import show_plan

    async def work(lab: "Lab") -> int:
        base_url = common.shared("base_url")
        plan = await lab.games.plan_game(base_url=base_url, max_cost=cap, **options)
        status = await show_plan(plan, GamePrinter(plan, as_json=as_json))
        return common.EXIT_ERROR if plan.stopped else status

    sys.exit(common.with_lab(work))
