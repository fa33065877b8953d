"""`calibtui human`: one person's sitting of a study."""

from typing import Any

import click

from calibtui._cli import common
from calibtui._cli.screens import open_app


@click.command()
@click.option("--participant", required=True, metavar="ID", help="A pseudonym, such as p07.")
@click.option("--tasks", metavar="SET", help="A name from `tasks list`, or a path.")
@click.option("--protocol", metavar="FILE", help="The study, in place of the options below.")
@click.option("--name", metavar="NAME", help="The study's name. Otherwise one is made up.")
@click.option(
    "--role", type=click.Choice(["solver", "forecaster", "contractor"]), help="By default, solver."
)
@click.option("--limit", type=common.POSITIVE, metavar="N", help="Only the first N tasks.")
@click.option("--practice", type=common.POSITIVE, metavar="N", help="Practise on the last N tasks.")
@click.option("--phases", metavar="LIST", help="When to ask. By default, pre,mid,post.")
@click.option("--feedback", type=click.Choice(["each", "end", "never"]), help="By default, end.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Of each person's order.")
@click.option("--time-limit", type=float, metavar="SECONDS", help="Working time for each item.")
@click.option("--model", metavar="PROVIDER/ID", help="Forecast this model's stored episodes.")
@click.option("--live", is_flag=True, default=None, help="Run that model now instead.")
@click.option("--episode", "episodes", multiple=True, metavar="ID", help="Or these; repeatable.")
@click.option(
    "--model-number",
    type=click.Choice(["hidden", "after", "revise"]),
    help="Hide the model's forecast, show it after the person's, or then ask them again.",
)
@click.option(
    "--contracts", type=common.POSITIVE, metavar="N", help="The length of a contractor's game."
)
@common.base_url_option
@common.db_option
@common.sandbox_option
def human(participant: str, protocol: str | None, **options: Any) -> None:
    """Measure a person with the same instrument as a model. The same id resumes."""
    from calibtui._lab.people import choose_study, person_name

    person, study = (
        person_name(participant),
        choose_study(protocol, common.shared("base_url"), **options),
    )
    common.with_lab(lambda lab: lab.people.check_sitting(study, person))
    open_app(sitting=(study, person))
