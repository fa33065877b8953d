"""Checks tasks on this machine, and keeps broken or flaky ones out of runs."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from calibtui._core.background import task_group
from calibtui._core.errors import InputError
from calibtui._core.machine import usable_cores
from calibtui._sandbox.base import Sandbox
from calibtui._tasks.checking import CheckLog, TaskCheck, check_task
from calibtui._tasks.needs import Need, may_break_here, unmet_needs
from calibtui._tasks.task import Task


class LeftOut(InputError):
    """A task is excluded, since its outcome would measure this machine and not the solver."""

    @classmethod
    def of(cls, task: Task, check: TaskCheck, source: str) -> "LeftOut":
        command = "add" if check.problem == "not set up" else "check"
        lead = "Run" if command == "add" else "Once it is fixed, run"
        return cls(
            f"{task.name} is left out, as {check.reason}",
            f"{lead} `calibtui tasks {command} {source} --task {task.id}`.",
        )


class Checker:
    def __init__(self, sandbox_for: Callable[[Task], Awaitable[Sandbox]]) -> None:
        self._sandbox_for = sandbox_for
        self._logs: dict[str, CheckLog] = {}
        self._under_way: dict[str, asyncio.Lock] = {}

    async def check(
        self,
        tasks: Sequence[Task],
        on_checked: Callable[[Task, TaskCheck, bool], None],
        *,
        repeats: int = 1,
        afresh: bool = False,
    ) -> None:
        """Check tasks, and pass each finding to `on_checked`, with whether it is an earlier one.

        Broken tasks are always tried again, since the machine may have been fixed. A flaky one is
        not, or it might pass by luck.
        """
        unmet = await asyncio.to_thread(unmet_needs, tasks)
        waiting = iter(tasks)

        async def worker() -> None:
            for task in waiting:
                if task.id in unmet:
                    on_checked(task, _not_set_up(unmet[task.id]), False)
                    continue
                earlier = None if afresh else await self._finding(task)
                if earlier and _stands(earlier, repeats):
                    on_checked(task, earlier, True)
                else:
                    on_checked(task, await self._run(task, repeats), False)
                await asyncio.sleep(0)  # a question's check never waits for anything

        async with task_group() as workers:
            for _ in range(min(usable_cores() + 1, len(tasks))):
                workers.create_task(worker())

    async def known_problems(self, tasks: Sequence[Task]) -> dict[str, TaskCheck]:
        """Return the problems that are already known, by task id, without running anything."""
        with_needs = list(filter(may_break_here, tasks))
        unmet = await asyncio.to_thread(unmet_needs, with_needs) if with_needs else {}
        problems = {}
        for task in tasks:
            if task.id in unmet:
                problems[task.id] = _not_set_up(unmet[task.id])
            elif (await self._log(task)).is_suspect(task):
                check = await self._finding(task)
                if check and check.problem:
                    problems[task.id] = check
        return problems

    async def unproven(self, tasks: Sequence[Task]) -> list[Task]:
        """Return the tasks that `require_usable` would have to run first."""
        return [task for task in filter(may_break_here, tasks) if not await self._finding(task)]

    async def require_usable(self, task: Task, source: str) -> None:
        """Raise LeftOut if a task has a problem, checking it first if it never has been.

        Checking before any attempt keeps the choice blind to outcomes.
        """
        check = (await self.known_problems([task])).get(task.id)
        if check is None and may_break_here(task):
            async with self._under_way.setdefault(task.name, asyncio.Lock()):
                check = await self._finding(task) or await self._run(task, 1)
        if check and check.problem:
            raise LeftOut.of(task, check, source)

    async def _run(self, task: Task, repeats: int) -> TaskCheck:
        sandbox = await self._sandbox(task)
        check = await check_task(task, sandbox, repeats)
        (await self._log(task)).add(task, sandbox.name if sandbox else "", check)
        return check

    async def _finding(self, task: Task) -> TaskCheck | None:
        sandbox = await self._sandbox(task)
        return (await self._log(task)).finding(task, sandbox.name if sandbox else "")

    async def _sandbox(self, task: Task) -> Sandbox | None:
        return None if task.kind == "question" else await self._sandbox_for(task)

    async def _log(self, task: Task) -> CheckLog:
        if task.set not in self._logs:
            self._logs.setdefault(task.set, await asyncio.to_thread(CheckLog, task.set))
        return self._logs[task.set]


def _stands(earlier: TaskCheck, repeats: int) -> bool:
    """Whether an earlier finding makes another check unnecessary."""
    if earlier.problem:
        return earlier.problem == "flaky"
    return earlier.runs == 0 or earlier.runs >= repeats


def _not_set_up(needs: list[Need]) -> TaskCheck:
    lacks = {
        "packages": "its packages are not installed",
        "repository": "its repository is not cloned",
        "image": "its container image is not pulled",
    }
    return TaskCheck("not set up", " and ".join(lacks[need.kind] for need in needs))
