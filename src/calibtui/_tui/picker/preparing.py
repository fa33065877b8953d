"""Getting a task set ready from the picker: downloading, installing and checking."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from calibtui._core.background import OnProgress
from calibtui._core.text import counted
from calibtui._tasks import named_sets, needs
from calibtui._tasks.checking import TaskCheck
from calibtui._tasks.task import Task, TaskSet
from calibtui._tui.base import BaseApp
from calibtui._tui.widgets.dialogs import ConfirmDialog, ProgressDialog


async def download(app: BaseApp, source: str) -> bool:
    """Offer to download a benchmark that is not here. Return whether the set can be loaded."""
    benchmark = named_sets.benchmark_to_get(source)
    if benchmark is None:
        return True
    if not await _agrees(app, "Download", "\n".join(named_sets.terms_of(benchmark))):
        return False

    async def fetch(report: OnProgress) -> None:
        from calibtui._tasks import downloads  # slow to import

        await asyncio.to_thread(downloads.download, benchmark, report)

    return bool(await app.answer_to(ProgressDialog(benchmark.title, fetch)))


async def set_up(app: BaseApp, tasks: Sequence[Task]) -> bool:
    """Offer to install what these tasks lack. Return whether they now have it all."""
    wanted = needs.distinct(await asyncio.to_thread(needs.unmet_needs, tasks))
    if not wanted:
        return True
    lead = f"For {tasks[0].name if len(tasks) == 1 else tasks[0].set}, calibtui would:"
    if not await _agrees(app, "Install", "\n\n".join([lead, *needs.describe(wanted)])):
        return False

    async def install(report: OnProgress) -> None:
        for need in wanted:
            await asyncio.to_thread(need.meet, report)

    return bool(await app.answer_to(ProgressDialog(f"Setting up {tasks[0].set}", install)))


async def check(app: BaseApp, title: str, tasks: Sequence[Task]) -> dict[str, TaskCheck] | None:
    """Check tasks behind a progress bar. Return the findings by id, or None if stopped."""
    checker = app.lab.runs.checker
    found: dict[str, TaskCheck] = {}

    async def work(report: OnProgress) -> None:
        invalid = 0

        def on_checked(task: Task, result: TaskCheck, earlier: bool) -> None:
            nonlocal invalid
            found[task.id] = result
            invalid += bool(result.problem)
            report(f"{len(found):,} checked, {invalid:,} invalid", len(found), len(tasks))

        report("Grading each reference solution, and each task with nothing done.")
        await checker.check(tasks, on_checked)

    return found if await app.answer_to(ProgressDialog(f"Checking {title}", work)) else None


async def check_set(app: BaseApp, task_set: TaskSet) -> None:
    if await set_up(app, task_set.tasks) and (
        found := await check(app, task_set.name, task_set.tasks)
    ):
        invalid = sum(bool(result.problem) for result in found.values())
        rest = f" {counted(invalid, 'task')} will be left out." if invalid else ""
        app.say(f"{task_set.name}: {len(found) - invalid:,} of {len(found):,} valid.{rest}")


async def make_ready(app: BaseApp, task: Task) -> bool:
    """Set up and check a task. Return False if the user stopped; starting refuses a bad one."""
    if not needs.may_break_here(task):
        return True
    if not await set_up(app, [task]):
        return False
    unproven = await app.lab.runs.checker.unproven([task])
    return not unproven or await check(app, task.name, unproven) is not None


async def _agrees(app: BaseApp, verb: str, about: str) -> bool:
    return bool(await app.answer_to(ConfirmDialog(verb, about)))
