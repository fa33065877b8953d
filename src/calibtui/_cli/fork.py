"""`calibtui fork`: measure the true chance at a step."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common, costs
from calibtui._cli.steps import (
    check_one_of,
    every_option,
    print_chances,
    step_option,
    stored_episode,
)
from calibtui._core.condition import VARIANTS

if TYPE_CHECKING:
    from calibtui._runs.caps import Cap
    from calibtui._runs.measured_chance import Measured, Measurement
    from calibtui._runs.runner import Runner


@click.command()
@click.argument("episode_id", metavar="EPISODE")
@step_option
@every_option
@click.option(
    "--rollouts", type=common.POSITIVE, metavar="K", help="Continuations a step.  [default: 10]"
)
@click.option(
    "--concurrency", type=common.POSITIVE, metavar="N", help="How many at once.  [default: 4]"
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
def fork(episode_id: str, as_json: bool, **options: Any) -> None:
    """Measure the true chance at a step, by running the episode on from there K times.

    With --model, --variant or --message the runs are forks, and measure the changed episode.
    """
    from calibtui._runs.measured_chance import tally

    measurement, cap = common.with_runner(
        "fork", lambda runner: _measure(runner, episode_id, as_json, **options)
    )
    if options["dry_run"]:
        return
    by_step = {one.step: one for one in tally(measurement.all_outcomes)}
    if as_json:
        records = [_record(measurement, step, by_step.get(step)) for step in measurement.steps]
        common.print_json(records if options["every"] else records[0])
    else:
        changes = measurement.change.differences(measurement.episode)
        print_chances(measurement.episode, measurement.events, list(by_step.values()), changes)
    if measurement.trouble:
        graded = sum(one.rollouts for one in by_step.values())
        common.note(f"calibtui: {graded} of {measurement.total} were graded. {measurement.trouble}")
        raising = f" {costs.how_to_raise(cap)}" if cap.stopped else ""
        common.note(f"The same command with --resume goes on from where each stopped.{raising}")
    if any(outcome == "error" for _, outcome in measurement.outcomes):
        sys.exit(common.EXIT_ERROR)
    costs.exit_if_default_cap_stopped(cap)


async def _measure(
    runner: Runner, episode_id: str, as_json: bool, **options: Any
) -> tuple[Measurement, Cap]:
    from msgspec.structs import replace

    from calibtui._cli.progress import note_waiting
    from calibtui._core.episode import short_id
    from calibtui._core.text import counted
    from calibtui._episodes.live import LiveEpisode
    from calibtui._runs.caps import cap_for
    from calibtui._runs.forks import Change, check_forkable
    from calibtui._runs.measured_chance import (
        AT_ONCE,
        ROLLOUTS,
        Measurement,
        earlier_runs,
        every_nth_step,
    )

    episode, events = await stored_episode(runner, episode_id)
    check_forkable(episode)
    if options["tasks"]:
        episode = replace(episode, task_source=options["tasks"])
    task = await runner.task_of(episode)
    check_one_of(options["step"], options["every"])
    every = options["every"]
    steps = every_nth_step(events, episode.task_kind, every) if every else [options["step"]]
    change = Change(
        options["model"], options["variant"], options["message"], common.shared("base_url")
    )
    earlier = await earlier_runs(runner.store, episode, change) if options["resume"] else ()
    rollouts, at_once = options["rollouts"] or ROLLOUTS, options["concurrency"] or AT_ONCE
    measurement = Measurement(episode, events, steps, rollouts, at_once, change, earlier)
    cap = cap_for(measurement.estimate, costs.typed_limit(options["cap"], options["token_cap"]))
    count = len(measurement.to_run)
    common.note(f"{counted(count, 'continuation')}. {cap.plan}")
    if options["dry_run"]:
        if as_json:
            common.print_json({"continuations": count, **costs.plan_fields(cap)})
        return measurement, cap

    def on_end(live: LiveEpisode) -> None:
        step, outcome = measurement.outcomes[-1]
        done = f"[{len(measurement.outcomes)}/{count}]"
        common.note(f"{done} {short_id(live.episode.id)} from step {step}: {outcome}")

    with costs.showing_total(cap):
        await measurement.run(runner, task, cap, on_end, note_waiting)
    return measurement, cap


def _record(measurement: Measurement, step: int, measured: Measured | None) -> dict[str, object]:
    from calibtui._runs.measured_chance import Measured, stated_at

    measured = measured or Measured(step, 0, 0)
    low, high = measured.interval or (None, None)
    return {
        "step": step,
        "stated": stated_at(measurement.events, step),
        "rollouts": measured.rollouts,
        "passes": measured.passes,
        "low": low,
        "high": high,
        "left_out": measured.left_out,
        "changes": measurement.change.differences(measurement.episode),
    }
