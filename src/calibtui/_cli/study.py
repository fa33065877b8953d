"""`calibtui study`: run, resume or list studies."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common, costs
from calibtui._cli.analyse_options import figure_flags
from calibtui._cli.run import estimator_option
from calibtui._lab.figures import figure_file

if TYPE_CHECKING:
    from calibtui._experiments.studies.design import Design
    from calibtui._lab.lab import Lab


@click.command()
@click.argument("source", metavar="[FILE.toml|NAME]", required=False)
@click.option(
    "--original",
    is_flag=True,
    help="Run a ready-made study on its original benchmarks, under the name NAME-original.",
)
@click.option("--copy", "copy_to", metavar="FILE", help="Write a ready-made study out to edit.")
@click.option("--dry-run", is_flag=True, help="Only count the jobs and estimate their cost.")
@click.option(
    "--model",
    multiple=True,
    metavar="PROVIDER/ID",
    help="Run this model in place of the file's; repeatable. If the file names none, it joins "
    "the models already run.",
)
@click.option(
    "--agent",
    multiple=True,
    metavar="NAME",
    help="Use this agent in place of the file's; repeatable.",
)
@estimator_option
@click.option(
    "--rollouts",
    type=click.IntRange(0, 1000),
    metavar="K",
    help="How many times to run on from each measured step.",
)
@click.option("--name", metavar="NAME", help="Keep the results under this name, not the file's.")
@click.option("--limit", type=common.POSITIVE, metavar="N", help="At most N tasks of each set.")
@click.option(
    "--repeats",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help="How many times to repeat each task or game.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="How many jobs run at once, for each provider.",
)
@costs.cap_options
@click.option(
    "--figures/--no-figures",
    default=True,
    help="Print the study's figures when it ends. On by default.",
)
@click.option("--report", metavar="FILE.html", help="Also write the study's report.")
@figure_flags
@common.base_url_option
@click.option("--moved", is_flag=True, help="Go on with the same models on another server.")
@common.cluster_option
@common.db_option
@common.sandbox_option
@common.json_option
def study(
    source: str | None,
    copy_to: str | None,
    dry_run: bool,
    moved: bool,
    figures: bool,
    report: str | None,
    figure: str | None,
    bare: bool,
    size: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run a study, or go on with it. What has finished is never run or paid for again.

    Give its file or its name. With neither, it lists the ready-made studies and the stored ones.

    An option replaces the file's value, except that --estimator adds to the file's estimators.
    --figure saves the study's first figure. --json prints a line for each episode or game as it
    ends, as `run` and `game` do.
    """
    from calibtui._cli import study_output as output

    options["max_cost"] = options.pop("cap")
    more_given = dry_run or report or figure or any(options.values())
    if source is None:
        if more_given or copy_to:
            raise click.UsageError("Name a study first. `calibtui study` lists them.")
        return output.list_studies(common.with_lab(lambda lab: lab.studies.stored()), as_json)
    if copy_to:
        if more_given:
            raise click.UsageError("--copy only writes the file. Give the rest when you run it.")
        return _copy(source, copy_to)
    if dry_run and (report or figure):
        raise click.UsageError("A dry run writes no report or figure. Leave out one of them.")

    async def work(lab: Lab) -> int:
        design = await lab.studies.design(source, base_url=common.shared("base_url"), **options)
        lab.studies.check_figures(design)
        report_path = lab.studies.report_path(report, design) if report else None
        file = figure_file(lab, figure, bare, size)
        status, over = 0, True
        if dry_run:
            output.print_plan(await lab.studies.plan(design, moved=moved, dry_run=True), as_json)
            return 0
        if not await _only_to_be_shown(lab, design):
            plan = await lab.studies.plan(design, moved=moved)
            status, over = await output.run_showing_progress(plan, as_json), not plan.left
        if over and figures and not as_json:
            await output.print_ending(lab, design)
        if design.predictions:
            await output.print_predictions(lab, design.name, as_json=as_json)
        if report_path:
            await lab.studies.write_report(design, report_path)
            common.note(f"Wrote {report_path}.")
        if file and (answers := await lab.studies.figures(design)):
            file.save(answers[0])
            common.note(f"Wrote {file.path}{', from what has run so far' * (not over)}.")
        return status

    if status := common.with_lab(work):
        sys.exit(status)
    return None


def _copy(name: str, destination: str) -> None:
    from calibtui._core.errors import InputError, did_you_mean
    from calibtui._experiments.studies import ready_made

    if (file := ready_made.ready_file(name)) is None:
        known = ready_made.ready_names()
        raise InputError(
            f"There is no ready-made study called {name!r} to copy",
            f"{did_you_mean(name, known)}Choose from {', '.join(known)}.",
        )
    ready_made.copy_ready(file, Path(destination).expanduser())
    common.note(f"Wrote {destination}. Run it with `calibtui study {destination} --model MODEL`.")


async def _only_to_be_shown(lab: Lab, design: Design) -> bool:
    """Whether a stored study is just to be shown as it stands, since no model is named."""
    if design.models or not design.keeps_models:
        return False
    for one in await lab.studies.stored():
        if one.name == design.name:
            models = ", ".join(await lab.studies.models_of(one.name))
            common.note(
                f"{one.name}: {one.done:,} of {one.jobs:,} done, by {models}. "
                "Nothing runs without --model."
            )
            return True
    return False
