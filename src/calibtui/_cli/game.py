"""`calibtui game`: the contract game without a screen."""

import sys
from typing import TYPE_CHECKING, Any, get_args

import click

from calibtui._cli import common, costs
from calibtui._core.messages import Reasoning

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab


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
