"""Filters out the tasks that cannot be trusted on this machine, and reports them."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from calibtui._core.background import OnProgress
from calibtui._core.text import counted
from calibtui._runs.runner import Runner
from calibtui._runs.task_checks import LeftOut
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.task import Task, TaskSet

_MOST_NAMED = 3


async def usable_tasks(runner: Runner, source: str) -> TaskSet:
    """Load a task set, without the tasks that have a known problem.

    A caller that assigns tasks in advance should also call `broken_among`.
    """
    task_set = await asyncio.to_thread(load_tasks, source)
    return replace(task_set, tasks=tuple(await without_problems(runner, task_set, task_set.tasks)))


async def broken_among(runner: Runner, tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks with a problem, first checking any that have never run on this machine."""
    known = await runner.checker.known_problems(tasks)
    unproven = await runner.checker.unproven([task for task in tasks if task.id not in known])
    if not unproven:
        return [task for task in tasks if task.id in known]

    async def check(report: OnProgress) -> None:
        done = count(1)
        text = "Checking that each task can run here. This is done once."
        report(text, 0, len(unproven))
        await runner.checker.check(unproven, lambda *_: report(text, next(done), len(unproven)))

    await runner.frontend.wait_on(f"{counted(len(unproven), 'task')} of {unproven[0].set}", check)
    known = await runner.checker.known_problems(tasks)
    return [task for task in tasks if task.id in known]


async def without_problems(runner: Runner, task_set: TaskSet, tasks: Sequence[Task]) -> list[Task]:
    """Drop the tasks with a known problem, and say so. `Runner.prepare` may yet refuse others."""
    for remark in task_set.remarks:
        runner.say(f"{task_set.name}: {remark}")
    problems = await runner.checker.known_problems(tasks)
    if not problems:
        return list(tasks)
    if len(tasks) == 1:
        raise LeftOut.of(tasks[0], problems[tasks[0].id], task_set.source)
    kinds = Counter(check.problem for check in problems.values())
    tally = ", ".join(f"{number} {kind}" for kind, number in kinds.most_common())
    if set(kinds) == {"not set up"}:
        hint = f"`calibtui tasks add {task_set.source}` sets them up."
    else:
        hint = f"`calibtui tasks check {task_set.source}` gives the reasons."
    if len(problems) == len(tasks):
        raise LeftOut(f"No task of {task_set.name} can be run here ({tally})", hint)
    named = ", ".join(list(problems)[:_MOST_NAMED]) + ", …" * (len(problems) > _MOST_NAMED)
    runner.say(f"Left out {counted(len(problems), 'task')} ({tally}): {named}. {hint}")
    return [task for task in tasks if task.id not in problems]
