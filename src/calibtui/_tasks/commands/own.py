"""Grading by the test command that a task gives."""

import asyncio
import re
import shlex
from collections import Counter

from calibtui._core.errors import CalibError
from calibtui._core.grades import Grade, TestResult
from calibtui._sandbox.base import Sandbox
from calibtui._tasks.commands.logs import without_colour
from calibtui._tasks.commands.protection import Protection
from calibtui._tasks.commands.running import (
    REPORT,
    Run,
    broken_reference,
    control_run,
    run_command,
    unless_tampered,
)
from calibtui._tasks.task import Files, Grader, Task
from calibtui._tasks.testing import tally
from calibtui._tasks.workspaces import apply_patch, reference_of

_CANNOT_RUN = (126, 127)  # a shell's statuses for a program that is not there


class TestCommand(Grader, frozen=True, kw_only=True, omit_defaults=True):
    """The command must exit with 0, and pass every test that it passes for the reference."""

    __test__ = False  # not one of pytest's

    command: str
    visible_command: str = ""
    reports: str = ""  # a pattern of the JUnit files that the command writes
    test_patch: str = ""  # hidden, like the task's hidden files
    protection: Protection = Protection()

    async def grade(self, task: Task, files: Files, sandbox: Sandbox) -> Grade:
        run = await self._run(task, files, sandbox)

        async def run_control() -> Run:
            known = (
                await asyncio.to_thread(reference_of, task)  # with none, the starting files
            )
            control = run if known == files else await self._run(task, known, sandbox)
            if task.has_reference and (verdict := self._judge(control, control)).outcome != "pass":
                raise broken_reference(task, verdict)
            return control

        control = await control_run(task, sandbox, run_control)
        grade = self._judge(run, control)
        # With no reference, all that we know is what was missing before the solver began.
        if grade.outcome == "fail" and (lacking := _lacking(task, control) & _lacking(task, run)):
            raise CalibError(
                f"The tests of {task.name} need {min(lacking)}, which the sandbox lacks",
                "Add it to packages or the image. If a solver writes it, give a reference.",
            )
        return unless_tampered(grade, run, control)

    def visible_tests(self, path: str) -> str:
        command = self.visible_command or self.command
        return f"{command} {shlex.quote(path)}" if path.strip() else command

    async def _run(self, task: Task, files: Files, sandbox: Sandbox) -> Run:
        patched = await asyncio.to_thread(apply_patch, task, self.test_patch)
        return await run_command(
            task,
            files,
            sandbox,
            command=self.command if self.reports else f"{_asking_pytest()}\n{self.command}",
            hidden={**patched, **task.hidden},
            protection=self.protection,
            reports=self.reports,
        )

    def _judge(self, run: Run, control: Run) -> Grade:
        known = control.report.tests if control.report else []
        names_a_report = self.reports or re.search(r"\bpytest\b|CALIBTUI_REPORT", self.command)
        if run.stopped or (run.report is None and (names_a_report or control.report)):
            return run.failure(f"The tests did not run to their end: {run.last_words}")
        if run.report is None:
            if run.status:
                return run.failure(f"The command ended with status {run.status}: {run.last_words}")
            return Grade("pass", detail="The command ended with status 0. It reported no tests.")
        # Counted without parameters, whose ids may hold an address or a temporary path.
        wanted = Counter(_family(test) for test in known if test.status != "skipped")
        may_skip = Counter(_family(test) for test in known if test.status == "skipped")
        absent = wanted - Counter(map(_family, run.report.tests))
        tests = (*run.report.tests, *(TestResult(name, "not run") for name in absent.elements()))
        for test in tests:
            if test.status == "skipped" and may_skip[_family(test)] > 0:
                may_skip[_family(test)] -= 1
            elif test.status != "passed":
                return run.first_failure(tests, test)
        if run.report.unloaded:
            return run.failure(f"The tests could not load: {run.report.unloaded[0].message}", tests)
        if run.status:
            why = f"The command ended with status {run.status}: {run.last_words}"
            return run.failure(why, tests)
        if all(test.status != "passed" for test in tests):
            return run.failure("No test passed.", tests)
        return Grade("pass", detail=tally(tests), tests=tests)


def _asking_pytest() -> str:
    """A line of shell that reaches pytest through make or a script too."""
    options = f"--continue-on-collection-errors --junitxml='{REPORT}'"
    return f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS {options}"'


def _family(test: TestResult) -> str:
    return test.name.partition("[")[0]


def _lacking(task: Task, run: Run) -> set[str]:
    """The modules and programs that a failed run missed, less those that the prompt asks for."""
    if not run.status:
        return set()
    modules = re.findall(r"No module named '?(\w+)'?$", without_colour(run.log), re.MULTILINE)
    lacking = {
        name
        for name in modules
        if not re.search(rf"\b{name}(\.py\b|/|`? (module|package))", task.prompt)
    }
    if run.status in _CANNOT_RUN:
        found = re.search(r"(\S+): (?:command not found|not found|No such|Permission)", run.log)
        program = found[1] if found else "a program"
        if not ("/" in program and program.removeprefix("./") in task.prompt):
            lacking.add(program)
    return lacking
