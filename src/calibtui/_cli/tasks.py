"""`calibtui tasks`: list, add, make and check task sets."""

from __future__ import annotations

import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from calibtui._cli import common
from calibtui._cli.progress import progress_bar
from calibtui._core.errors import InputError
from calibtui._core.text import counted, one_line

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab
    from calibtui._tasks.checking import TaskCheck
    from calibtui._tasks.task import Task, TaskSet

_yes_option = click.option(
    "--yes", "-y", is_flag=True, help="Install what is needed without asking."
)


@click.group()
def tasks() -> None:
    """List, add, make and check task sets.

    A SET is a name or a path. Options follow a colon, as in mbpp:easy,repo or trace:level=5.
    """


@tasks.command("list")
@click.argument("source", metavar="[SET]", required=False)
@common.sandbox_option
@common.json_option
def list_sets(source: str | None, as_json: bool) -> None:
    """List the named task sets, or the tasks in one set."""
    rows = _task_rows(source) if source else _set_rows()
    if as_json:
        common.print_json(rows)
        return
    shown = [name for name in rows[0] if any(row[name] for row in rows)]
    headings = [name.replace("_", " ") for name in shown]
    common.print_columns([headings, *([str(row[name]) for name in shown] for row in rows)])


@tasks.command()
@click.argument("source", metavar="SET")
@common.task_options
@_yes_option
def add(source: str, task_ids: tuple[str, ...], limit: int | None, yes: bool) -> None:
    """Download a benchmark, or give your own set a name, and install what its tasks need."""
    from calibtui._tasks import catalog, named_sets

    if benchmark := named_sets.benchmark_to_get(source):
        from calibtui._tasks.downloads import download

        common.note("\n".join(named_sets.terms_of(benchmark)))
        with progress_bar() as show:
            download(benchmark, show)
    task_set = catalog.load_tasks(source)
    chosen = catalog.choose_tasks(task_set, task_ids, limit)
    # The solver will be shown these, so a set from elsewhere must not name one unseen.
    for repository in sorted({task.checkout.repository for task in chosen if task.checkout}):
        if repository.startswith("/"):
            common.note(f"Its tasks start from the repository at {repository}.")
    _set_up(task_set, chosen, yes)
    name = shlex.quote(given := named_sets.name_for(task_set))
    print(f"{name}: {counted(len(chosen), 'task')} ready.")
    if "/" in catalog.split_source(given)[0]:
        why = "is taken" if catalog.could_be_name(task_set.name) else "has punctuation in it"
        common.note(f"The name {task_set.name!r} {why}, so this set goes by its path.")
    common.note(f"To see which of them work on this machine: calibtui tasks check {name}")


@tasks.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete a downloaded benchmark, or forget your own set's name. Episodes are kept."""
    from calibtui._tasks import named_sets

    print(named_sets.remove(name))


@tasks.command()
@click.argument("folder", type=click.Path(path_type=Path))
def new(folder: Path) -> None:
    """Make a folder with one working task of each kind, to start your own set from."""
    from calibtui._tasks.scaffold import scaffold

    for path in scaffold(folder):
        print(path)
    where = folder if folder.is_absolute() else f"./{folder}"
    common.note(f"Edit them, then: calibtui tasks check {shlex.quote(str(where))}")


@tasks.command()
@click.argument("source", metavar="SET")
@common.task_options
@click.option(
    "--repeats",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="Run each known solution at least N times, to catch flaky tests.",
)
@click.option("--afresh", is_flag=True, help="Also run the tasks that were checked before.")
@_yes_option
@common.sandbox_option
@common.json_option
def check(
    source: str,
    task_ids: tuple[str, ...],
    limit: int | None,
    repeats: int,
    afresh: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Check that each task's known solution passes, and that its starting files fail.

    Tasks that fail this check are left out of runs.
    """
    from calibtui._tasks.catalog import choose_tasks, load_tasks

    task_set = load_tasks(source)
    chosen = choose_tasks(task_set, task_ids, limit)
    _set_up(task_set, chosen, yes, some_will_do=True)
    found: dict[str, TaskCheck] = {}
    counts: Counter[str] = Counter()

    async def work(lab: Lab) -> None:
        def on_checked(task: Task, result: TaskCheck, earlier: bool) -> None:
            found[task.id] = result
            counts.update(earlier=int(earlier), invalid=int(bool(result.problem)))
            show(f"{len(found)} checked, {counts['invalid']} invalid", len(found), len(chosen))

        with progress_bar() as show:
            await lab.files.check_tasks(chosen, on_checked, repeats=repeats, afresh=afresh)

    common.with_lab(work)
    invalid = [(task, found[task.id]) for task in chosen if found[task.id].problem]
    valid = len(chosen) - len(invalid)
    unproven = [task.id for task in chosen if not (task.has_reference or found[task.id].problem)]
    if as_json:
        reasons = [
            {"task": task.id, "reason": result.reason, "problem": result.problem}
            for task, result in invalid
        ]
        common.print_json(
            {"total": len(chosen), "valid": valid, "invalid": reasons, "no_reference": unproven}
        )
    else:
        for task, result in invalid:
            print(f"{one_line(task.id)}  {one_line(result.reason)}")
        rest = " The others are left out of runs on this machine." if invalid else ""
        print(f"{one_line(task_set.name)}: {valid} of {len(chosen)} valid.{rest}")
    if unproven:
        common.note(f"With no reference, {len(unproven)} could not be shown to be solvable.")
    if counts["earlier"]:
        common.note(f"{counts['earlier']} had been checked before. --afresh runs them again.")


def _set_up(task_set: TaskSet, chosen: list[Task], yes: bool, some_will_do: bool = False) -> None:
    from calibtui._tasks.needs import describe, distinct, unmet_needs

    for remark in task_set.remarks:
        common.note(f"{task_set.name}: {remark}")
    unmet = unmet_needs(chosen)
    if not unmet:
        return
    needs = distinct(unmet)
    common.note(f"For {counted(len(unmet), 'task')} of {task_set.name}, calibtui would:")
    common.note("\n".join(f"  {line}" for line in describe(needs)))
    if not (yes or (sys.stdin.isatty() and click.confirm("Go ahead?", err=True))):
        if some_will_do and len(unmet) < len(chosen):
            return
        raise InputError("Nothing was installed", "To agree, run it again with --yes.")
    with progress_bar() as show:
        for need in needs:
            need.meet(show)


def _set_rows() -> list[dict[str, object]]:
    from calibtui._tasks.named_sets import named_sets

    return [entry._asdict() for entry in named_sets()]


def _task_rows(source: str) -> list[dict[str, object]]:
    from calibtui._tasks.catalog import load_tasks

    task_set = load_tasks(source)
    problems = common.with_lab(lambda lab: lab.files.known_problems(task_set.tasks))
    return [
        {
            "task": task.id,
            **{name: getattr(task, name) for name in ("kind", "tier", "domain", "title")},
            "left_out": problems[task.id].reason if task.id in problems else "",
        }
        for task in task_set.tasks
    ]
