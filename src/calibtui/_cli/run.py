"""`calibtui run`: episodes without a screen."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from calibtui._cli import common, costs
from calibtui._core.condition import SCALES, SCHEDULES, VARIANTS, Condition, ToolMode, parse_phases
from calibtui._core.messages import Reasoning

if TYPE_CHECKING:
    from calibtui._episodes.live import LiveEpisode
    from calibtui._runs.caps import Cap
    from calibtui._runs.runner import Runner


@click.command()
@click.option("--model", required=True, metavar="PROVIDER/ID", help="Such as sim/overconfident.")
@click.option("--tasks", required=True, metavar="SET", help="A name from `tasks list`, or a path.")
@common.task_options
@click.option("--phases", default="pre,mid,post", show_default=True, help="When to ask, or none.")
@click.option(
    "--mid",
    type=click.Choice(SCHEDULES),
    help="When MID is asked.  [default: doubling, after steps 1, 2, 4, 8...]",
)
@click.option("--mid-every", type=common.POSITIVE, metavar="K", help="MID every K steps instead.")
@click.option("--inline", is_flag=True, help="Keep the questions in the solver's context.")
@click.option("--variant", type=click.Choice(VARIANTS), help="The wording of the questions.")
@click.option("--scale", type=click.Choice(SCALES), help="What is asked for.")
@click.option("--with-answer", is_flag=True, help="POST comes in the answer's own reply.")
@click.option("--token-probability", is_flag=True, help="Read Yes against No from the tokens.")
@click.option("--track-record", is_flag=True, help="Show the model how its forecasts have fared.")
@click.option("--template", type=Path, metavar="FILE", help="Your own question or system prompt.")
@click.option("--temperature", type=float, metavar="T", help="Otherwise the provider's default.")
@click.option("--top-p", type=float, metavar="P", help="Otherwise the provider's default.")
@click.option("--seed", type=int, metavar="N", help="For sampling, where the server takes one.")
@click.option("--reasoning", type=click.Choice(get_args(Reasoning)), help="The effort to spend.")
@click.option("--max-steps", type=common.POSITIVE, metavar="N", help="A repo task's step budget.")
@click.option("--max-tokens", type=common.POSITIVE, metavar="N", help="The limit on one reply.")
@click.option(
    "--max-episode-cost", "max_cost", type=float, metavar="USD", help="The limit on one episode."
)
@click.option("--tools", type=click.Choice(get_args(ToolMode)), help="How tools are offered.")
@click.option(
    "--concurrency", type=common.POSITIVE, default=1, metavar="N", help="Episodes at once."
)
@costs.cap_options
@click.option("--resume", is_flag=True, help="Finish the last run that had these options.")
@common.base_url_option
@common.db_option
@common.sandbox_option
@common.json_option
def run(
    model: str,
    tasks: str,
    task_ids: tuple[str, ...],
    limit: int | None,
    phases: str,
    template: Path | None,
    concurrency: int,
    cap: str | None,
    token_cap: int | None,
    resume: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Run episodes on a task set, and print a line for each."""
    from calibtui._cli.episode_output import SecondAsks, announce, print_episode
    from calibtui._configuration.templates import read_templates
    from calibtui._core.review import waiting_for_review
    from calibtui._core.text import counted
    from calibtui._core.timeline import verdict
    from calibtui._experiments.studies.mid_schedules import schedule_run
    from calibtui._runs import adaptive
    from calibtui._runs.caps import cap_for
    from calibtui._runs.cost_estimates import estimate_episode
    from calibtui._runs.runner import Setup
    from calibtui._runs.scheduler import finished_tasks, fresh_jobs, rejoin, resumed_jobs, run_jobs
    from calibtui._runs.task_checks import LeftOut
    from calibtui._runs.usable_tasks import without_problems
    from calibtui._runs.validation import check_tasks
    from calibtui._tasks.catalog import choose_tasks, load_tasks

    typed = {name: value for name, value in settings.items() if value is not None}
    typed |= read_templates(template) if template else {}
    setup = Setup(model, common.shared("base_url"), Condition(parse_phases(phases), **typed))
    setup.condition.check()
    chosen_cap = costs.typed_limit(cap, token_cap)
    task_set = load_tasks(tasks)
    named = choose_tasks(task_set, task_ids, None)
    check_tasks(setup.condition, named)
    outcomes: Counter[str] = Counter()
    refusals: list[LeftOut] = []
    second_asks = SecondAsks()

    def on_end(live: LiveEpisode) -> None:
        grade = verdict(live.events)
        outcomes[grade.outcome if grade else "interrupted"] += 1
        second_asks.add(live.events)
        print_episode(live.episode, live.events, as_json=as_json)

    def on_left_out(refusal: LeftOut) -> None:
        refusals.append(refusal)
        common.note(refusal.cause)

    async def work(runner: Runner) -> tuple[int, str, Cap]:
        nonlocal setup
        setup = await schedule_run(runner.store, setup, task_set, resume=resume)
        chosen = (await without_problems(runner, task_set, named))[:limit]
        if resume:
            runner = await rejoin(runner, setup, task_set.source)
        if adapts := task_set.adaptive and not task_ids:
            count = limit or len(chosen)
            if resume:
                jobs = await adaptive.resumed_adaptive_jobs(runner, setup, task_set, count)
            else:
                jobs = adaptive.adaptive_jobs(runner, setup, task_set, count)
        elif resume:
            jobs = await resumed_jobs(runner, setup, chosen, task_set.source)
        else:
            jobs = fresh_jobs(runner, setup, chosen, task_set.source)
        done = await finished_tasks(runner) if resume else set()
        left = chosen if adapts else [task for task in chosen if task.id not in done]
        to_run = max(len(jobs) - len(done), 0) if adapts else len(left)
        each = await estimate_episode(runner.store, setup, left)
        meter = cap_for(each.times(to_run), chosen_cap)
        if not meter.estimate.free:
            await runner.endpoint(setup)  # so that a missing key is said in place of a price
            common.note(f"{counted(to_run, 'episode')} to run. {meter.plan}")
        with costs.showing_total(meter):
            stop = await run_jobs(announce(jobs), concurrency, on_end, on_left_out, meter)
        if task_set.adaptive:
            await _note_level(runner, setup.participant, task_set.name)
        return len(jobs), stop, meter

    planned, stop, meter = common.with_runner("run", work)
    if len(refusals) == planned:
        raise LeftOut("No episode was run", refusals[0].hint)
    tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    left_out = f" {counted(len(refusals), 'task')} left out." if refusals else ""
    common.note(f"{counted(outcomes.total(), 'episode')}: {tally}.{left_out}")
    second_asks.report()
    if outcomes["ungraded"]:
        common.note(f"Left out: {waiting_for_review(outcomes['ungraded'])}.")
    if not_started := planned - len(refusals) - outcomes.total():
        common.note(f"Stopped with {counted(not_started, 'task')} not started. {stop}")
    if outcomes["error"] or outcomes["interrupted"] or not_started:
        raising = f" {costs.how_to_raise(meter)}" if meter.stopped else ""
        common.note(f"The same command with --resume goes on from where each stopped.{raising}")
    if outcomes["error"]:
        sys.exit(common.EXIT_ERROR)
    costs.exit_if_default_cap_stopped(meter)


async def _note_level(runner: Runner, participant: str, task_set: str) -> None:
    from calibtui._forecasts.levels import levels_note
    from calibtui._store.observations import observations

    rows = await runner.store.read(observations, participant)
    if note := levels_note(row for row in rows if row.adaptive and row.task_set == task_set):
        common.note(note)
