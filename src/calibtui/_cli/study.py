"""`calibtui study`: run, resume or list studies."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common, costs
from calibtui._cli.predictions import print_predictions

if TYPE_CHECKING:
    from pathlib import Path

    from calibtui._experiments.studies.design import Design
    from calibtui._runs.runner import Runner


@click.command()
@click.argument("source", metavar="[FILE.toml|NAME]", required=False)
@click.option("--original", is_flag=True, help="On its original benchmarks, as NAME-original.")
@click.option("--copy", "copy_to", metavar="FILE", help="Write a ready-made study out to edit.")
@click.option("--dry-run", is_flag=True, help="Only count the jobs and estimate their cost.")
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="PROVIDER/ID",
    help="In place of the file's; repeatable. Adds to a study whose file names none.",
)
@click.option("--name", help="Keep the results under this name, not the file's.")
@click.option("--limit", type=common.POSITIVE, metavar="N", help="At most N tasks of each set.")
@click.option(
    "--repeats", type=click.IntRange(1, 100_000), metavar="N", help="In place of the file's."
)
@click.option("--concurrency", type=click.IntRange(1, 4096), metavar="N", help="For each provider.")
@costs.cap_options
@click.option("--figures/--no-figures", default=True, help="Printed once all has run.")
@click.option("--report", metavar="FILE.html", help="Also write the study's report.")
@common.base_url_option
@click.option("--moved", is_flag=True, help="Go on with the same models on another server.")
@common.cluster_option
@common.db_option
@common.sandbox_option
@common.json_option
def study(
    source: str | None,
    original: bool,
    copy_to: str | None,
    name: str | None,
    dry_run: bool,
    moved: bool,
    figures: bool,
    report: str | None,
    as_json: bool,
    **overrides: Any,
) -> None:
    """Run a study, or go on with it. What has finished is never run or paid for again.

    Give its file or its name. With neither, list the ready-made studies and the stored ones.
    With --json, prints a line for each episode or game as it ends, as `run` and `game` do.
    """
    from calibtui._cli import study_ending, study_finding, study_progress
    from calibtui._experiments.studies.layout import plan_of
    from calibtui._experiments.studies.preflight import preflight, refuse_changed_servers
    from calibtui._experiments.studies.progress import standing_of
    from calibtui._experiments.studies.run import run_of
    from calibtui._experiments.studies.summary import plan_lines

    if source is None:
        if original or copy_to or name or dry_run or report or any(overrides.values()):
            raise click.UsageError("Name a study first. `calibtui study` lists them.")
        return study_finding.list_studies(as_json)
    if copy_to:
        if original or name or dry_run or report or any(overrides.values()):
            raise click.UsageError("--copy only writes the file. Give the rest when you run it.")
        return study_finding.copy_study(source, copy_to)
    if dry_run and report:
        raise click.UsageError("A dry run writes no report. Leave out one of them.")
    design = _overridden(study_finding.find_design(source, name, original=original), **overrides)
    if design.game and common.shared("cluster") is not None:
        raise click.UsageError("A study of games cannot run on a cluster. Leave out --cluster.")
    study_ending.check_figures(design)
    report_path = _report_path(report, design) if report else None

    async def work(runner: Runner) -> int:
        status, over = 0, True
        if dry_run or not await _only_to_be_shown(runner, design):
            if not dry_run:
                await runner.close_abandoned()
            standing = await standing_of(runner.store, await plan_of(runner, design))
            run = run_of(runner, standing)
            if dry_run:
                if not moved:
                    await refuse_changed_servers(runner, standing)
                study_progress.print_plan(run, as_json)
                return 0
            common.note("\n".join([design.name, *plan_lines(standing, run.cap)]))
            await preflight(runner, standing, moved=moved)
            await study_progress.watch(run, as_json)
            study_progress.conclude(run)
            status, over = study_progress.exit_status(run), not standing.left
        if over and figures and not as_json:
            await study_ending.print_ending(runner.store, design)
        if design.predictions:
            await print_predictions(runner.store, design.name, as_json=as_json)
        if report_path:
            await study_ending.write_study_report(runner.store, design, report_path)
        return status

    if status := common.with_runner("study", work):
        sys.exit(status)
    return None


async def _only_to_be_shown(runner: Runner, design: Design) -> bool:
    """With no model named, a stored study is shown as it stands, and nothing is spent."""
    from calibtui._store import studies

    if design.models or not design.keeps_models:
        return False
    for one in await runner.store.read(studies.list_studies):
        if one.name == design.name:
            models = ", ".join(await runner.store.read(studies.models_of, one.name))
            common.note(
                f"{one.name}: {one.done:,} of {one.jobs:,} done, by {models}. "
                "Nothing runs without --model."
            )
            return True
    return False


def _report_path(name: str, design: Design) -> Path:
    from calibtui._cli.analyse import output_path
    from calibtui._render.pictures import require_matplotlib

    path = output_path(name)
    if design.file and path.resolve() == design.file.resolve():
        raise click.UsageError(f"{path} is the study's own file. Choose another name.")
    if not design.game:
        require_matplotlib()
    return path


def _overridden(
    design: Design, models: tuple[str, ...], limit: int | None, concurrency: int | None, **rest: Any
) -> Design:
    from calibtui._experiments.studies.design import Model
    from calibtui._experiments.studies.file import check_participant

    design = design.with_limit(costs.typed_limit(rest.pop("cap"), rest.pop("token_cap")))
    for model in models:
        check_participant(model)
    filed = {model.participant: model for model in design.models}
    chosen = [filed.get(name, Model(name, design.base_url)) for name in dict.fromkeys(models)]
    base_url = common.shared("base_url")
    return replace(
        design,
        models=tuple(
            replace(model, base_url=base_url or model.base_url) for model in chosen or design.models
        ),
        task_sets=tuple(
            replace(choice, sample=min(limit, choice.sample or limit)) if limit else choice
            for choice in design.task_sets
        ),
        concurrency={"": concurrency} if concurrency else design.concurrency,
        **{name: value for name, value in rest.items() if value},
    )
