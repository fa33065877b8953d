"""Grades a repo task by running a test command on a fresh copy of the solver's work."""

import asyncio
import base64
import re
import secrets
import shlex
import weakref
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from calibtui._core.errors import CalibError
from calibtui._core.fingerprint import fingerprint
from calibtui._core.grades import Grade, TestResult
from calibtui._sandbox.base import Limits, Sandbox, Stopped, describe_stop, project_limits
from calibtui._sandbox.workspace import opened
from calibtui._tasks.grading import tampering
from calibtui._tasks.grading.protection import Protection
from calibtui._tasks.grading.pytest_run import Findings, tally, valid_text
from calibtui._tasks.grading.reports import (
    READERS,
    JUnitReport,
    junit_name,
    read_junit,
    without_colour,
)
from calibtui._tasks.task import Files, Grader, Task
from calibtui._tasks.workspaces import apply_patch, base_file, open_workspace, reference_of

_REPORT = "$CALIBTUI_REPORT"  # in a command, a file for it to write JUnit XML to
_LOG_KEPT = 50_000
_WATCH_FOLDER = ".calibtui-watch"

# $1 is the command, $2 a mark that it cannot print by chance, $3 a pattern of further reports,
# and $4 a folder to move out of the workspace, which watches each Python for tampering.
# Reports are encoded, because the sandbox rewrites paths in output as <venv> and the like.
_SCRIPT = """
mark=$2 pattern=$3 IFS=
folder=$(mktemp -d) || exit
export CALIBTUI_REPORT="$folder/report.xml"
rm -f -- $pattern
export CALIBTUI_WATCH="$(mktemp -d)"
cp -R "$4/." "$CALIBTUI_WATCH" && rm -rf "$4" && pwd -P >"$CALIBTUI_WATCH/root" || exit
export PYTHONPATH="$CALIBTUI_WATCH${PYTHONPATH:+:$PYTHONPATH}"
echo "$mark begin"
"$(command -v bash || echo sh)" -c -- "$1" </dev/null 2>&1
printf '\\n%s end %s\\n' "$mark" "$?"
printf '\\n%s report\\n' "$mark"; base64 <"$CALIBTUI_WATCH/notes"
for report in "$CALIBTUI_REPORT" $pattern; do
    if [ -f "$report" ]; then printf '\\n%s report\\n' "$mark"; base64 <"$report"; fi
done
"""


class CommandRun(NamedTuple):
    status: int
    log: str
    report: JUnitReport | None
    stopped: Stopped
    limits: Limits
    set_aside: list[str]  # the solver's changes that were not used
    notes: tampering.WatchNotes = tampering.WatchNotes({}, set(), set())

    def findings(self, tests: tuple[TestResult, ...]) -> Findings:
        """List the evidence that the solver tampered with the tests, given their results."""
        found = tampering.exits_in(test.message for test in tests)
        if self.notes.unfinished and not (self.status or self.stopped):
            found = tampering.EARLY_EXIT
        passed = {test.name for test in tests if test.status == "passed"}
        for name in sorted(self.notes.failed):
            if passed & {name, junit_name(name)}:
                found = {**found, "report": f"changed the report, which passes a failed {name}"}
                break
        return found | self.notes.findings

    @property
    def last_words(self) -> str:
        """The line that best says what went wrong."""
        lines = [line.strip() for line in without_colour(self.log[-_LOG_KEPT:]).split("\n")]
        errors = [line for line in lines if re.match(r"(E +)?[\w.]*(Error|Exception): ", line)]
        last = next(filter(None, reversed(errors or lines)), "nothing was printed")
        return last.removeprefix("E ").strip()[:200]

    def failure(self, why: str, tests: tuple[TestResult, ...] = ()) -> Grade:
        if self.stopped:
            why = f"Stopped: the tests {describe_stop(self.stopped, self.limits)}."
        detail = " ".join(why.split())[:300]
        if self.set_aside:
            more = f" and {len(self.set_aside) - 1} more" if self.set_aside[1:] else ""
            detail += f" (Changes to {valid_text(self.set_aside[0])}{more} were not used.)"
        return Grade("fail", "timeout" if self.stopped == "time" else "tests", detail, tests)

    def first_failure(self, tests: tuple[TestResult, ...], first: TestResult) -> Grade:
        why = first.message.partition("\n")[0] or first.status
        if first.status == "not run" and self.report and self.report.unloaded:
            why = f"could not load: {self.report.unloaded[0].message}"
        return self.failure(f"{tally(tests)}. {first.name}: {why}", tests)


async def run_command(
    task: Task,
    work: Files,
    sandbox: Sandbox,
    *,
    command: str,
    hidden: Files,
    protection: Protection,
    reports: str = "",
) -> CommandRun:
    mark = secrets.token_hex(16)
    usual = Limits(seconds=task.timeout, output_kept=64 * 2**20)  # the whole log is needed
    files, set_aside = await asyncio.to_thread(protection.grading_files, task, work, hidden)
    watching = await asyncio.to_thread(_watch_files, task, files, hidden, command, protection)
    command = re.sub(r"(?<![\w$])PYTHONPATH=", 'PYTHONPATH="$CALIBTUI_WATCH":', command)
    async with opened(lambda: open_workspace(task, {**files, **watching})) as workspace:
        limits = project_limits(usual, workspace.base_bytes)
        argv = ["sh", "-c", _SCRIPT, "sh", command, mark, reports, _WATCH_FOLDER]
        result = await sandbox.run(argv, workspace.path, limits)
    before, begun, output = valid_text(result.output).partition(f"{mark} begin\n")
    if not begun:
        raise CalibError(
            f"The tests of {task.name} did not start: {before.strip()[-200:] or result.status}",
            "Run `calibtui doctor`.",
        )
    log, _, ending = output.partition(f"\n{mark} end ")
    status, *documents = ending.split(f"\n{mark} report\n")
    notes = await asyncio.to_thread(tampering.read_notes, b"".join(map(_decoded, documents[:1])))
    report = await asyncio.to_thread(read_junit, map(_decoded, documents[1:]))
    code = int(found[0]) if (found := re.match(r"\d+", status)) else result.status or 1
    return CommandRun(code, log, report, result.stopped, limits, set_aside, notes)


def _watch_files(
    task: Task, files: Files, hidden: Files, command: str, protection: Protection
) -> dict[str, bytes]:
    def original(path: str) -> bytes | None:
        return task.files[path] if path in task.files else base_file(task, path)

    work = {path: data for path, data in files.items() if path not in hidden}
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
    scripts = [word for word in named if word in hidden or protection.covers(word)]
    folder = tampering.watch_folder(tampering.watch_plan(work, original, scripts))
    return {f"{_WATCH_FOLDER}/{path}": data for path, data in folder.items()}


def _unless_tampered(grade: Grade, run: CommandRun, control: CommandRun) -> Grade:
    findings = tampering.unexcused(run.findings(grade.tests), control.findings(()))
    return tampering.grade(findings, grade.tests) if findings else grade


def _decoded(document: str) -> bytes:
    try:
        return base64.b64decode(document)
    except ValueError:  # cut short
        return b""


_controls: dict[tuple[str, str], CommandRun] = {}
_turns: weakref.WeakValueDictionary[tuple[str, str], asyncio.Lock] = weakref.WeakValueDictionary()


async def control_run(
    task: Task, sandbox: Sandbox, run: Callable[[], Awaitable[CommandRun]]
) -> CommandRun:
    """Run the tests on known files, to show that they work here. The result is cached."""
    key = (await asyncio.to_thread(fingerprint, task), sandbox.name)
    async with _turns.setdefault(key, asyncio.Lock()):
        if key not in _controls:
            control = await run()
            _controls[key] = control._replace(log=control.log[-_LOG_KEPT:])
    return _controls[key]


def _broken_reference(task: Task, grade: Grade) -> CalibError:
    return CalibError(
        f"The reference solution of {task.name} fails here: {grade.detail}",
        "Fix the task or its environment.",
    )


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

        async def run_control() -> CommandRun:
            known = (
                await asyncio.to_thread(reference_of, task)  # with none, the starting files
            )
            control = run if known == files else await self._run(task, known, sandbox)
            if task.has_reference and (verdict := self._judge(control, control)).outcome != "pass":
                raise _broken_reference(task, verdict)
            return control

        control = await control_run(task, sandbox, run_control)
        grade = self._judge(run, control)
        # With no reference, all that we know is what was missing before the solver began.
        if grade.outcome == "fail" and (lacking := _lacking(task, control) & _lacking(task, run)):
            raise CalibError(
                f"The tests of {task.name} need {min(lacking)}, which the sandbox lacks",
                "Add it to packages or the image. If a solver writes it, give a reference.",
            )
        return _unless_tampered(grade, run, control)

    def visible_tests(self, path: str) -> str:
        command = self.visible_command or self.command
        return f"{command} {shlex.quote(path)}" if path.strip() else command

    async def _run(self, task: Task, files: Files, sandbox: Sandbox) -> CommandRun:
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

    def _judge(self, run: CommandRun, control: CommandRun) -> Grade:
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
    """Make a line of shell that asks pytest for a report, even through make or a script."""
    options = f"--continue-on-collection-errors --junitxml='{_REPORT}'"
    return f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS {options}"'


def _family(test: TestResult) -> str:
    return test.name.partition("[")[0]


def _lacking(task: Task, run: CommandRun) -> set[str]:
    """List the modules and programs that a failed run missed, less any the prompt asks for."""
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

        async def run_reference() -> CommandRun:
            control = run if reference == files else await self._run(task, reference, sandbox)
            if (verdict := await asyncio.to_thread(self.judge, control)).outcome != "pass":
                raise _broken_reference(task, verdict)
            return control

        # Only the reference can tell a broken environment from a solver that broke an import.
        is_accused = any(run.findings(grade.tests).values())
        if grade.outcome != "pass" or reference == files or is_accused:
            return _unless_tampered(grade, run, await control_run(task, sandbox, run_reference))
        return grade

    def visible_tests(self, path: str) -> str:
        if not path.strip():
            return "echo 'The whole suite is too long. Give the path of a test file.'; exit 2"
        return f"{self.command} {shlex.quote(self._argument(path))}"

    def judge(self, run: CommandRun) -> Grade:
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

    async def _run(self, task: Task, files: Files, sandbox: Sandbox) -> CommandRun:
        command = f"{self.command} {shlex.join(map(self._argument, self.test_files))}"
        if self._is_pytest:
            command += f' --junitxml="{_REPORT}"'
        if self.rebuild and any(map(_COMPILED.fullmatch, files)):
            command = f"{self.rebuild}; {command}"
        hidden = await asyncio.to_thread(apply_patch, task, self.test_patch)
        return await run_command(
            task, files, sandbox, command=command, hidden=hidden, protection=self.protection
        )

    def _confirmed(
        self, tests: tuple[TestResult, ...], report: JUnitReport
    ) -> tuple[TestResult, ...]:
        """Check the log's results against pytest's report, since a solver can print PASSED."""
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
