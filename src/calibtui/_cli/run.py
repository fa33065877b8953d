"""`calibtui run`, `fork`, `ask` and `chart`: episodes and their steps, without a screen."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from calibtui._cli import common, costs
from calibtui._cli.analyse_options import SELECTION, figure_flags, selection_flags
from calibtui._core.background import unwatched
from calibtui._core.condition import SCALES, SCHEDULES, VARIANTS, ToolMode
from calibtui._core.messages import Reasoning
from calibtui._lab.figures import figure_file

if TYPE_CHECKING:
    from calibtui._lab.follow_ups import FollowUpPlan
    from calibtui._lab.lab import Lab
    from calibtui._lab.plan import Plan

_step_option = click.option(
    "--step", type=int, metavar="N", help="Only this step, where 0 is the start."
)
_every_option = click.option("--every", type=common.POSITIVE, metavar="N", help="Every N-th step.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Only estimate the cost.")
estimator_option = click.option(
    "--estimator",
    multiple=True,
    metavar="NAME",
    help="Another estimator to run beside the stated number: steps, agreement, fitted, "
    "token-probability, observer[:MODEL], bug-hunt[:MODEL], WORDING.txt[:MODEL], a plug-in, "
    "FILE.py:FUNCTION or MODULE:FUNCTION. Repeatable.",
)


def question_options(command: common.F) -> common.F:
    options = [
        click.option(
            "--phases",
            default="pre,mid,post",
            show_default=True,
            metavar="LIST",
            help="When to ask: before (pre), during (mid) or after (post) the attempt, or none.",
        ),
        click.option(
            "--mid",
            type=click.Choice(SCHEDULES),
            help="When to ask during an attempt.  [default: doubling, after steps 1, 2, 4, 8...]",
        ),
        click.option(
            "--mid-every",
            type=common.POSITIVE,
            metavar="K",
            help="Ask every K steps, in place of --mid.",
        ),
        click.option(
            "--variant", type=click.Choice(VARIANTS), help="The wording of the questions."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.option(
    "--model", required=True, metavar="PROVIDER/ID", help="The model, such as sim/overconfident."
)
@click.option("--tasks", required=True, metavar="SET", help=common.TASKS_HELP)
@common.task_options
@question_options
@click.option("--inline", is_flag=True, help="Keep the questions in the solver's context.")
@click.option(
    "--scale", type=click.Choice(SCALES), help="The form of the answer. By default, percent."
)
@click.option(
    "--with-answer", is_flag=True, help="Ask for the answer and the POST confidence in one reply."
)
@click.option(
    "--token-probability",
    is_flag=True,
    help="Take the confidence from the probabilities of the tokens Yes and No.",
)
@click.option("--track-record", is_flag=True, help="Show the model how its forecasts have fared.")
@click.option(
    "--template",
    type=Path,
    metavar="FILE",
    help="A file with your own wording of the questions or the system prompt.",
)
@estimator_option
@click.option(
    "--agent",
    metavar="NAME",
    help="An outside agent to drive the model: claude-code, codex, opencode, mini-swe-agent, "
    "a plug-in, or a quoted command in which {prompt} becomes the task.",
)
@click.option("--temperature", type=float, metavar="T", help="By default, the provider's.")
@click.option("--top-p", type=float, metavar="P", help="By default, the provider's.")
@click.option("--seed", type=int, metavar="N", help="The sampling seed, if the server takes one.")
@click.option(
    "--reasoning", type=click.Choice(get_args(Reasoning)), help="How hard the model reasons."
)
@click.option(
    "--max-steps", type=common.POSITIVE, metavar="N", help="The most steps on a repo task."
)
@click.option(
    "--max-tokens", type=common.POSITIVE, metavar="N", help="The most tokens in one reply."
)
@click.option(
    "--max-episode-cost", type=float, metavar="USD", help="The most to spend on one episode."
)
@click.option("--tools", type=click.Choice(get_args(ToolMode)), help="How tools are offered.")
@click.option(
    "--concurrency",
    type=common.POSITIVE,
    default=1,
    metavar="N",
    help="How many episodes run at once.",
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
@click.argument("episode_id", metavar="[EPISODE]", required=False)
@_step_option
@_every_option
@click.option("--locate", is_flag=True, help="Find the step at which a failed run was lost.")
@click.option(
    "--rollouts",
    type=common.POSITIVE,
    metavar="K",
    help="How many times to run on from each step: 10 by default. With --locate it is the "
    "limit for the whole search: 150 by default.",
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
@_dry_run_option
@figure_flags
@selection_flags
@common.base_url_option
@common.cluster_option
@common.db_option
@common.sandbox_option
@common.json_option
def fork(
    episode_id: str | None,
    dry_run: bool,
    as_json: bool,
    figure: str | None,
    bare: bool,
    size: str | None,
    **options: Any,
) -> None:
    """Measure an episode's true chance at a step, or find where it was lost.

    It runs the episode on from the step many times, and counts the passes. EPISODE is the start of
    an id from `calibtui history`. With --model, --variant or --message, it measures the episode as
    changed.

    With --all, --study or a filter in place of EPISODE, it measures every episode that matches, by
    default at each step where the solver was asked. It then runs only what is not yet stored.
    """
    from calibtui._cli.plans import ForkPrinter, show_plan
    from calibtui._cli.steps import print_changes
    from calibtui._lab.follow_ups import check_chart, check_one_or_many
    from calibtui._lab.runs import LocatePlan

    selection = {key: options.pop(key) for key in SELECTION}
    check_one_or_many(episode_id, selection)
    check_chart(figure, episode_id, options)

    async def many(lab: Lab) -> int:
        plan = await lab.follow_ups.plan_rollouts(**given(options), **selection)
        if dry_run:
            return _only_estimate(plan, as_json)
        status = await _follow_up(plan, as_json, one=False)
        if as_json:
            common.print_json(await plan.records())
        return status

    async def one(lab: Lab) -> int:
        assert episode_id
        file = figure_file(lab, figure, bare, size)
        plan = await lab.runs.plan_fork(episode_id, **given(options))
        if dry_run:
            return _only_estimate(plan, as_json)
        printer = ForkPrinter(plan, as_json=as_json, many=bool(options["every"]))
        status = await show_plan(plan, printer)
        if isinstance(plan, LocatePlan) and not as_json and (lost := plan.finding()["lost"]):
            await print_changes(lab, plan.measurement.events, lost["first"], lost["last"])
        if file:
            await lab.analysis.chart(episode_id, file)
            common.note(f"Wrote {file.path}.")
        return status

    sys.exit(common.with_lab(one if episode_id else many))


@click.command()
@click.argument("episode_id", metavar="[EPISODE]", required=False)
@_step_option
@_every_option
@estimator_option
@click.option("--observer", metavar="PROVIDER/ID", help="Ask this model, not the solver itself.")
@click.option(
    "--variant",
    type=click.Choice([*VARIANTS, "bug-hunt"]),
    default="neutral",
    help="The wording of the question.",
)
@click.option(
    "--times", type=common.POSITIVE, default=1, metavar="N", help="Ask N times at each step."
)
@click.option("--concurrency", type=common.POSITIVE, metavar="N", help="How many at once.")
@costs.cap_options
@click.option("--resume", is_flag=True, help="Count stored answers to the same questions.")
@_dry_run_option
@selection_flags
@common.base_url_option
@common.cluster_option
@common.db_option
@common.sandbox_option
@common.json_option
def ask(episode_id: str | None, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Ask for a confidence at a step of a stored episode.

    The forecaster sees only what had happened by then.

    With --all, --study or a filter in place of EPISODE, it asks about every episode that matches,
    by default at each step where the solver was asked. It then asks only what is not yet stored.
    """
    from calibtui._cli.steps import print_chances

    async def work(lab: Lab) -> int:
        plan = await lab.follow_ups.plan_ask(episode_id, **given(options))
        if dry_run:
            return _only_estimate(plan, as_json)
        status = await _follow_up(plan, as_json, one=bool(episode_id))
        if episode_id and not as_json:
            print_chances(*await lab.episodes.load(episode_id), [])
        return status

    sys.exit(common.with_lab(work))


@click.command()
@click.argument("episode_id", metavar="EPISODE")
@figure_flags
@common.db_option
def chart(episode_id: str, figure: str | None, bare: bool, size: str | None) -> None:
    """Chart an episode's stated and measured chance at each step.

    Any other estimators' forecasts are drawn too.
    """
    from calibtui._cli.answers import print_answer

    async def work(lab: Lab) -> None:
        file = figure_file(lab, figure, bare, size)
        print_answer(await lab.analysis.chart(episode_id, file))
        if file:
            common.note(f"Wrote {file.path}.")

    common.with_lab(work)


async def _follow_up(plan: FollowUpPlan, as_json: bool, *, one: bool) -> int:
    from calibtui._cli.plans import FollowUpPrinter, show_plan
    from calibtui._cli.progress import progress_bar

    with nullcontext(unwatched) if one else progress_bar() as bar:
        return await show_plan(plan, FollowUpPrinter(plan, bar, as_json=as_json, one=one))


def _only_estimate(plan: Plan[Any], as_json: bool) -> int:
    from calibtui._cli.plans import estimate_record

    common.note(plan.summary)
    if as_json:
        common.print_json({f"{plan.noun}s": plan.jobs, **estimate_record(plan.cap)})
    return 0


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that have a value, as a plan's keywords."""
    options = options | {"base_url": common.shared("base_url"), "max_cost": options["cap"]}
    return {name: value for name, value in options.items() if value is not None and name != "cap"}
