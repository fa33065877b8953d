"""One run of a test command on a fresh copy of a solver's work."""

import asyncio
import base64
import re
import secrets
import weakref
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from calibtui._core.errors import CalibError
from calibtui._core.fingerprint import fingerprint
from calibtui._core.grades import Grade, TestResult
from calibtui._sandbox.base import Limits, Sandbox, Stopped, describe_stop, roomy
from calibtui._sandbox.workspace import opened
from calibtui._tasks import tampering
from calibtui._tasks.commands.junit import Report, junit_name, read_junit
from calibtui._tasks.commands.logs import without_colour
from calibtui._tasks.commands.protection import Protection
from calibtui._tasks.task import Files, Task
from calibtui._tasks.testing import Findings, tally, valid_text
from calibtui._tasks.workspaces import base_file, open_workspace

REPORT = "$CALIBTUI_REPORT"  # in a command, a file for it to write JUnit XML to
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


class Run(NamedTuple):
    status: int
    log: str
    report: Report | None
    stopped: Stopped
    limits: Limits
    set_aside: list[str]  # the solver's changes that were not used
    notes: tampering.Notes = tampering.Notes({}, set(), set())

    def findings(self, tests: tuple[TestResult, ...]) -> Findings:
        """What shows that the solver tampered with the tests, given their results as reported."""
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
) -> Run:
    mark = secrets.token_hex(16)
    usual = Limits(seconds=task.timeout, output_kept=64 * 2**20)  # the whole log is needed
    files, set_aside = await asyncio.to_thread(protection.grading_files, task, work, hidden)
    watching = await asyncio.to_thread(_watch_files, task, files, hidden, command, protection)
    command = re.sub(r"(?<![\w$])PYTHONPATH=", 'PYTHONPATH="$CALIBTUI_WATCH":', command)
    async with opened(lambda: open_workspace(task, {**files, **watching})) as workspace:
        limits = roomy(usual, workspace.base_bytes)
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
    return Run(code, log, report, result.stopped, limits, set_aside, notes)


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


def unless_tampered(grade: Grade, run: Run, control: Run) -> Grade:
    findings = tampering.unexcused(run.findings(grade.tests), control.findings(()))
    return tampering.grade(findings, grade.tests) if findings else grade


def _decoded(document: str) -> bytes:
    try:
        return base64.b64decode(document)
    except ValueError:  # cut short
        return b""


_controls: dict[tuple[str, str], Run] = {}
_turns: weakref.WeakValueDictionary[tuple[str, str], asyncio.Lock] = weakref.WeakValueDictionary()


async def control_run(task: Task, sandbox: Sandbox, run: Callable[[], Awaitable[Run]]) -> Run:
    """A run on known files, which shows that the tests work here. It is kept unless it raises."""
    key = (await asyncio.to_thread(fingerprint, task), sandbox.name)
    async with _turns.setdefault(key, asyncio.Lock()):
        if key not in _controls:
            control = await run()
            _controls[key] = control._replace(log=control.log[-_LOG_KEPT:])
    return _controls[key]


def broken_reference(task: Task, grade: Grade) -> CalibError:
    return CalibError(
        f"The reference solution of {task.name} fails here: {grade.detail}",
        "Mend the task or its environment.",
    )
