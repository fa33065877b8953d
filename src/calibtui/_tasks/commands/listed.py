"""SWE-bench's grading: some listed tests must come to pass, and others must not break."""

import asyncio
import re
import shlex
from collections import defaultdict

from calibtui._core.grades import Grade, TestResult
from calibtui._sandbox.base import Sandbox
from calibtui._tasks.commands.junit import Report, junit_name
from calibtui._tasks.commands.logs import READERS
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

_COMPILED = re.compile(r".*\.(c|cc|cpp|h|hpp|pyx|pxd|pxi|tp)")


class ListedTests(Grader, frozen=True, kw_only=True):
    command: str  # the tests' files are added to it
    log: str  # a key of READERS
    test_files: tuple[str, ...]
    test_patch: str
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    protection: Protection
    rebuild: str = ""  # comes first, if compiled sources have changed

    async def grade(self, task: Task, files: Files, sandbox: Sandbox) -> Grade:
        run = await self._run(task, files, sandbox)
        grade = await asyncio.to_thread(self.judge, run)
        reference = await asyncio.to_thread(reference_of, task)

        async def run_reference() -> Run:
            control = run if reference == files else await self._run(task, reference, sandbox)
            if (verdict := await asyncio.to_thread(self.judge, control)).outcome != "pass":
                raise broken_reference(task, verdict)
            return control

        # Only the reference can tell a broken environment from a solver that broke an import.
        is_accused = any(run.findings(grade.tests).values())
        if grade.outcome != "pass" or reference == files or is_accused:
            return unless_tampered(grade, run, await control_run(task, sandbox, run_reference))
        return grade

    def visible_tests(self, path: str) -> str:
        if not path.strip():
            return "echo 'The whole suite is too long. Give the path of a test file.'; exit 2"
        return f"{self.command} {shlex.quote(self._argument(path))}"

    def judge(self, run: Run) -> Grade:
        statuses = READERS[self.log](run.log)
        if run.stopped or not statuses or (self._is_pytest and run.report is None):
            return run.failure(f"The tests did not run to their end: {run.last_words}")
        listed = dict.fromkeys([*self.fail_to_pass, *self.pass_to_pass])
        tests = tuple(TestResult(name, statuses.get(name, "not run")) for name in listed)
        if run.report:
            tests = self._confirmed(tests, run.report)
        may_skip = set(self.pass_to_pass).difference(self.fail_to_pass)
        for test in tests:
            if test.status != "passed" and not (test.status == "skipped" and test.name in may_skip):
                return run.first_failure(tests, test)
        if run.status and "failed" not in statuses.values():
            why = f"The tests ended with status {run.status} but named no failure: {run.last_words}"
            return run.failure(why, tests)
        return Grade("pass", detail=tally(tests), tests=tests)

    @property
    def _is_pytest(self) -> bool:
        return self.log not in ("django", "sympy")

    def _argument(self, path: str) -> str:
        if self.log != "django":
            return path
        label = path.removeprefix("./").removeprefix("tests/").replace(".py::", "::")
        return re.sub("/|::", ".", label.removesuffix(".py").rstrip("/"))

    async def _run(self, task: Task, files: Files, sandbox: Sandbox) -> Run:
        command = f"{self.command} {shlex.join(map(self._argument, self.test_files))}"
        if self._is_pytest:
            command += f' --junitxml="{REPORT}"'
        if self.rebuild and any(map(_COMPILED.fullmatch, files)):
            command = f"{self.rebuild}; {command}"
        hidden = await asyncio.to_thread(apply_patch, task, self.test_patch)
        return await run_command(
            task, files, sandbox, command=command, hidden=hidden, protection=self.protection
        )

    def _confirmed(self, tests: tuple[TestResult, ...], report: Report) -> tuple[TestResult, ...]:
        """A solver's code can print PASSED, so pytest's own report has to agree."""
        cases = defaultdict(list)
        for case in report.tests:
            cases[case.name.partition("[")[0]].append(case)

        def confirmed(test: TestResult) -> TestResult:
            # The lists also hold scraps of tests' output, such as [100%], which no report has.
            if test.status == "not run" or test.name.partition("::")[0] not in self.test_files:
                return test
            name = junit_name(test.name)
            family = cases[name.partition("[")[0]]
            own = [case for case in family if name in (case.name, case.name.partition(" ")[0])]
            for case in own:
                if case.status == "failed":
                    return TestResult(test.name, "failed", case.message)
            if test.status == "passed" and all(case.status != "passed" for case in own or family):
                return TestResult(test.name, "not run")
            return test

        return tuple(map(confirmed, tests))
