"""`calibtui run`, `fork` and `ask`: episodes, continuations and questions without a screen."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from calibtui._cli import common, costs
from calibtui._core.condition import SCALES, SCHEDULES, VARIANTS, ToolMode
from calibtui._core.messages import Reasoning

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab

_step_option = click.option("--step", type=int, metavar="N", help="This step; 0 is the start.")
_every_option = click.option("--every", type=common.POSITIVE, metavar="N", help="Every N-th step.")


def question_options(command: common.F) -> common.F:
    options = [
        click.option(
            "--phases", default="pre,mid,post", show_default=True, help="When to ask, or none."
        ),
        click.option(
            "--mid",
            type=click.Choice(SCHEDULES),
            help="When MID is asked.  [default: doubling, after steps 1, 2, 4, 8...]",
        ),
        click.option(
            "--mid-every", type=common.POSITIVE, metavar="K", help="MID every K steps instead."
        ),
        click.option(
            "--variant", type=click.Choice(VARIANTS), help="The wording of the questions."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.option("--model", required=True, metavar="PROVIDER/ID", help="Such as sim/overconfident.")
@click.option("--tasks", required=True, metavar="SET", help="A name from `tasks list`, or a path.")
@common.task_options
@question_options
@click.option("--inline", is_flag=True, help="Keep the questions in the solver's context.")
@click.option("--scale", type=click.Choice(SCALES), help="What is asked for.")
@click.option("--with-answer", is_flag=True, help="POST comes in the answer's own reply.")
@click.option("--token-probability", is_flag=True, help="Read Yes against No from the tokens.")
@click.option("--track-record", is_flag=True, help="Show the model how its forecasts have fared.")
@click.option("--template", type=Path, metavar="FILE", help="Your own question or system prompt.")
@click.option("--estimator", metavar="NAME", help="An installed estimator gives the forecasts.")
@click.option(
    "--agent",
    metavar="NAME",
    help="What drives the model, in place of our tool loop: claude-code, codex, opencode, "
    "mini-swe-agent, a plug-in, or a quoted command in which {prompt} becomes the task.",
)
@click.option("--temperature", type=float, metavar="T", help="Otherwise the provider's default.")
@click.option("--top-p", type=float, metavar="P", help="Otherwise the provider's default.")
@click.option("--seed", type=int, metavar="N", help="For sampling, where the server takes one.")
@click.option("--reasoning", type=click.Choice(get_args(Reasoning)), help="The effort to spend.")
@click.option("--max-steps", type=common.POSITIVE, metavar="N", help="A repo task's step budget.")
@click.option("--max-tokens", type=common.POSITIVE, metavar="N", help="The limit on one reply.")
@click.option("--max-episode-cost", type=float, metavar="USD", help="The limit on one episode.")
@click.option("--tools", type=click.Choice(get_args(ToolMode)), help="How tools are offered.")
@click.option(
    "--concurrency", type=common.POSITIVE, default=1, metavar="N", help="Episodes at once."
)
@costs.cap_options
@click.option("--resume", is_flag=True, help="Finish the last run that had these options.")
@common.base_url_option
@common.cluster_option
@common.db_option
@common.sandbox_option
@common.json_option
def run(task_ids: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run episodes on a task set, and print a line for each."""
    from calibtui._cli.plans import RunPrinter, show_plan

    async def work(lab: Lab) -> int:
        plan = await lab.runs.plan_run(task=task_ids, **given(options))
        return await show_plan(plan, RunPrinter(plan, as_json=as_json))

    sys.exit(common.with_lab(work))


@click.command()
@click.argument("episode_id", metavar="EPISODE")
@_step_option
@_every_option
@click.option("--locate", is_flag=True, help="Find where a failed run was lost, in few rollouts.")
@click.option(
    "--rollouts",
    type=common.POSITIVE,
    metavar="K",
    help="Continuations a step, 10 by default. With --locate, the most in all, 150 by default.",
)
@click.option(
    "--concurrency",
    type=common.POSITIVE,
    metavar="N",
    help="How many at once: 4 by default, or 1 with --locate.",
)
@costs.cap_options
@click.option("--resume", is_flag=True, help="Count stored continuations, and finish stopped ones.")
@click.option("--model", metavar="PROVIDER/ID", help="Go on with another model.")
@click.option("--variant", type=click.Choice(VARIANTS), help="Go on with another wording.")
@click.option("--message", default="", metavar="TEXT", help="Tell the solver this first.")
@click.option("--tasks", metavar="SET", help="Where the episode's task is, if it has moved.")
@click.option("--dry-run", is_flag=True, help="Only estimate the cost.")
@common.base_url_option
@common.cluster_option
@common.db_option
@common.sandbox_option
@common.json_option
def fork(episode_id: str, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Measure the true chance at a step, by running the episode on from there K times.

    With --model, --variant or --message the runs are forks, and measure the changed episode.
    """
    from calibtui._cli.plans import ForkPrinter, estimate_record, show_plan
    from calibtui._cli.steps import print_changes
    from calibtui._lab.runs import LocatePlan

    async def work(lab: Lab) -> int:
        plan = await lab.runs.plan_fork(episode_id, **given(options))
        if not dry_run:
            many = bool(options["every"])
            status = await show_plan(plan, ForkPrinter(plan, as_json=as_json, many=many))
            if isinstance(plan, LocatePlan) and not as_json and (lost := plan.finding()["lost"]):
                await print_changes(lab, plan.measurement.events, lost["first"], lost["last"])
            return status
        common.note(plan.summary)
        if as_json:
            common.print_json({"continuations": plan.jobs, **estimate_record(plan.cap)})
        return 0

    sys.exit(common.with_lab(work))


@click.command()
@click.argument("episode_id", metavar="EPISODE")
@_step_option
@_every_option
@click.option("--observer", metavar="PROVIDER/ID", help="Ask this model, not the solver itself.")
@click.option(
    "--variant", type=click.Choice([*VARIANTS, "bug-hunt"]), default="neutral", help="The wording."
)
@click.option(
    "--times", type=common.POSITIVE, default=1, metavar="N", help="Ask N times at each step."
)
@costs.cap_options
@click.option("--resume", is_flag=True, help="Count stored answers to the same questions.")
@common.base_url_option
@common.cluster_option
@common.db_option
@common.sandbox_option
@common.json_option
def ask(episode_id: str, as_json: bool, **options: Any) -> None:
    """Ask for a confidence about a step of a stored episode, showing only what came before."""
    from calibtui._cli.plans import AskPrinter, show_plan

    async def work(lab: Lab) -> int:
        plan = await lab.runs.plan_ask(episode_id, **given(options))
        return await show_plan(plan, AskPrinter(plan, as_json=as_json))

    sys.exit(common.with_lab(work))


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that have a value, as a plan's keywords."""
    options = options | {"base_url": common.shared("base_url"), "max_cost": options["cap"]}
    return {name: value for name, value in options.items() if value is not None and name != "cap"}
