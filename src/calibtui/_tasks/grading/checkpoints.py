"""Grades a SlopCodeBench checkpoint: every test that counts must pass."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from calibtui._core.errors import CalibError
from calibtui._core.grades import Grade, TestResult
from calibtui._sandbox.base import AgentMounts, Limits, Result, Sandbox, describe_stop
from calibtui._sandbox.scratch import disk_errors
from calibtui._sandbox.workspace import Workspace, opened
from calibtui._tasks.grading import tampering
from calibtui._tasks.grading.pytest_run import TestRun, failure, run_pytest, tally
from calibtui._tasks.task import Files, Grader, Task
from calibtui._tasks.workspaces import reference_of

TESTS_FOLDER = ".evaluation_tests"  # where the benchmark's harness puts them
_RUNNER_FOLDER = ".evaluation_runner"
_LIMITS = Limits(seconds=1800, memory=4 * 2**30, disk=2**30, file_size=2**28, output_kept=2**24)
# One failure decides. A server that never starts would cost its whole wait in every test.
_MOST_FAILURES = 5
_HOLDS_ANSWERS = re.compile(r"expected|\.py$", re.I)
_TIMED_OUT = re.compile(r"[\w.]*Timeout\w*\b|Failed: Timeout")
_LACKING = re.compile(r"not available|not installed|failed to start|could not import", re.I)


class CheckpointGrader(Grader, frozen=True):
    checkpoint: str
    entry_file: str
    test_files: tuple[str, ...]  # within TESTS_FOLDER; the checkpoint's own comes last
    seconds: float  # for each test; 0 for no limit
    assets: tuple[str, ...]

    async def grade(self, task: Task, files: Files, sandbox: Sandbox) -> Grade:
        run = await self._run(task, files, sandbox)
        if _only_timed_out(run):  # the tests' limits are on the wall clock, so a stall can do that
            run = await self._run(task, files, sandbox)
        if run.tampered and task.reference:
            reference = reference_of(task)
            control = run if reference == files else await self._run(task, reference, sandbox)
            run.tampered = tampering.unexcused(run.tampered, control.tampered)
        return self._judge(task, run)

    async def _run(self, task: Task, files: Files, sandbox: Sandbox) -> TestRun:
        ours = (TESTS_FOLDER, _RUNNER_FOLDER)
        tree = {
            path: data
            for path, data in files.items()
            if data is not None and path.partition("/")[0].lower() not in ours
        }
        answers = [path for path in task.hidden if _HOLDS_ANSWERS.search(path)]
        plan = {**tampering.watch_plan(tree, task.files.get, answers), "handed": True}
        for path, data in tampering.watch_folder(plan).items():
            tree[f"{_RUNNER_FOLDER}/watch/{path}"] = data
        async with opened(lambda: Workspace.create(tree | task.hidden)) as workspace:
            harness = _Harness(sandbox, self)
            return await run_pytest(harness, workspace.path, self.test_files, _LIMITS, own=())

    def _judge(self, task: Task, run: TestRun) -> Grade:
        if run.broken or not run.last_begun:  # pytest imports none of the solver's code
            said = [line for line in run.result.output.split("\n") if "error" in line.lower()]
            why = next(iter(run.broken.values()), said[-1] if said else "")
            raise CalibError(
                f"The tests of {task.name} cannot run: {why[:200] or 'they define no test'}",
                "Check that the problem's folder is whole, and its test_dependencies.",
            )
        tests = tuple(run.results.get(name, TestResult(name, "not run")) for name in run.collected)
        fail = partial(failure, tests)
        if run.tampered:
            return tampering.grade(run.tampered, tests)
        if stopped := run.result.stopped:
            detail = f"Stopped in {run.last_begun}: it {describe_stop(stopped, _LIMITS)}."
            return fail(detail, "timeout" if stopped == "time" else "tests")
        if not run.done:
            return fail(f"The tests ended early in {run.last_begun}.")
        if unpassed := [test for test in tests if test.status in ("failed", "not run")]:
            why = unpassed[0].message.partition("\n")[0] or unpassed[0].status
            reason = "timeout" if _only_timed_out(run) else "tests"
            return fail(f"{tally(tests)}. {unpassed[0].name}: {why}", reason)
        self._refuse_hollow_pass(task, tests)
        return Grade("pass", detail=tally(tests), tests=tests)

    def _refuse_hollow_pass(self, task: Task, tests: Sequence[TestResult]) -> None:
        """Refuse a pass that rests on skipped tests.

        Tests skip what a later checkpoint retires, but also what the machine cannot run.
        """
        for test in tests:
            if test.status == "skipped" and _LACKING.search(test.message):
                raise CalibError(
                    f"A test of {task.name} cannot run here: {test.message}",
                    "Install what it needs, or leave the task out.",
                )
        own = [test for test in tests if test.name.startswith(f"{self.test_files[-1]}::")]
        if not any(test.status == "passed" for test in own):
            raise CalibError(f"{task.name} ran no test of its own", "Fix its tests.")


def _only_timed_out(run: TestRun) -> bool:
    failed = [test for test in run.results.values() if test.status == "failed"]
    return bool(failed) and all(_TIMED_OUT.match(test.message) for test in failed)


class _Harness:
    """A sandbox with the benchmark's way of running pytest in place of ours."""

    def __init__(self, sandbox: Sandbox, grader: CheckpointGrader) -> None:
        self.name = sandbox.name
        self._sandbox = sandbox
        self._grader = grader

    async def run(
        self, argv: Sequence[str], folder: Path, limits: Limits, agent: AgentMounts | None = None
    ) -> Result:
        return await self._sandbox.run(argv, folder, limits, agent)

    async def run_pytest(self, plan: Mapping[str, object], folder: Path, limits: Limits) -> Result:
        grader = self._grader
        options = [
            f"--entrypoint=uv run {shlex.quote(grader.entry_file)}",
            f"--checkpoint={grader.checkpoint}",
            f"--maxfail={_MOST_FAILURES}",
            *([f"--timeout={grader.seconds:g}"] if grader.seconds else []),
        ]
        assets = f"{TESTS_FOLDER}/assets"
        variables = {f"SCBENCH_ASSET_{name.upper()}": f"{assets}/{name}" for name in grader.assets}
        variables |= {"SCBENCH_ASSETS_DIR": assets} if grader.assets else {}
        variables |= {"TERM": "xterm", "COLUMNS": "240", "LINES": "60"}  # or prompts would wrap
        order = {**plan, "folder": TESTS_FOLDER, "options": options, "variables": variables}
        with disk_errors():
            runner = folder / _RUNNER_FOLDER
            (runner / "plan.json").write_text(json.dumps(order))
            (runner / "runner.py").write_bytes(
                Path(__file__).with_name("checkpoint_runner.py").read_bytes()
            )
        # Isolated, so that no file of the solver's is imported in place of a library.
        argv = ["python", "-I", "-B", "-Xutf8", f"{_RUNNER_FOLDER}/runner.py"]
        result = await self.run(argv, folder, limits)
        return replace(result, report=result.output)
