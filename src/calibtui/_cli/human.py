"""`calibtui human`: one person's sitting of a study."""

from typing import Any

import click

from calibtui._cli import common
from calibtui._cli.screens import open_app


@click.command()
@click.option("--participant", required=True, metavar="ID", help="A pseudonym, such as p07.")
@click.option("--tasks", metavar="SET", help=common.TASKS_HELP)
@click.option(
    "--protocol", metavar="FILE", help="The study's TOML file, in place of the options below."
)
@click.option("--name", metavar="NAME", help="The study's name. By default, one is made up.")
@click.option(
    "--role",
    type=click.Choice(["solver", "forecaster", "contractor"]),
    help="Whether they attempt tasks (the default), forecast a model or play the game.",
)
@click.option("--limit", type=common.POSITIVE, metavar="N", help="Only the first N tasks.")
@click.option("--practice", type=common.POSITIVE, metavar="N", help="Practise on the last N tasks.")
@click.option("--phases", metavar="LIST", help="When to ask. By default, pre,mid,post.")
@click.option(
    "--feedback",
    type=click.Choice(["each", "end", "never"]),
    help="When they are told the results. By default, at the end.",
)
@click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="Seed the order of each person's tasks."
)
@click.option("--time-limit", type=float, metavar="SECONDS", help="Working time for each item.")
@click.option("--model", metavar="PROVIDER/ID", help="Forecast this model's stored episodes.")
@click.option("--live", is_flag=True, default=None, help="Run that model now instead.")
@click.option(
    "--episode",
    "episodes",
    multiple=True,
    metavar="ID",
    help="Forecast this stored episode; repeatable.",
)
@click.option(
    "--model-number",
    type=click.Choice(["hidden", "after", "revise"]),
    help="Hide the model's forecast, show it after the person's, or show it and let them revise.",
)
@click.option(
    "--contracts", type=common.POSITIVE, metavar="N", help="The length of a contractor's game."
)
@common.base_url_option
@common.db_option
@common.sandbox_option
def human(participant: str, protocol: str | None, **options: Any) -> None:
    """Give a person at this keyboard the same tasks and questions as a model.

    With an id that has already begun, it goes on from where they stopped.
    """
    from calibtui._lab.people import choose_study, person_name

    person, study = (
        person_name(participant),
        choose_study(protocol, common.shared("base_url"), **options),
    )
    common.with_lab(lambda lab: lab.people.check_sitting(study, person))
    open_app(sitting=(study, person))
