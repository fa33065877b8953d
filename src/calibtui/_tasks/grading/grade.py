"""Grades an attempt. A fault of the machine or the task gives an `error` grade."""

import asyncio
from collections import Counter
from functools import partial

from msgspec.structs import replace

from calibtui._core.errors import CalibError
from calibtui._core.fingerprint import fingerprint
from calibtui._core.grades import Grade, TestResult
from calibtui._core.messages import Reply
from calibtui._sandbox.base import Limits, Sandbox, describe_stop
from calibtui._sandbox.workspace import Workspace, opened
from calibtui._tasks.grading import suite, tampering
from calibtui._tasks.grading.answers import grade_question
from calibtui._tasks.grading.extraction import extract_code, sounds_like_refusal, with_preamble
from calibtui._tasks.grading.pytest_run import TestRun, failure, run_pytest, tally, valid_text
from calibtui._tasks.task import SOLUTION_FILE, Files, Task
from calibtui._tasks.workspaces import reference_of

_REFUSED = Grade("fail", "refused", "The solver declined the task.")
_TRUNCATED = Grade(
    "fail", "truncated", "The reply reached the token limit before its answer ended."
)

_reference_cases: dict[str, Counter[str]] = {}  # by the task's digest
_controls: dict[tuple[str, str, bool], TestRun] = {}


async def grade_reply(task: Task, reply: Reply, sandbox: Sandbox | None) -> Grade:
    """Grade a code task or a question from the reply's text. Its reasoning is never read."""
    if reply.stop == "refusal":
        return _REFUSED
    text, cut_short = valid_text(reply.message.text), reply.stop == "length"
    if task.kind == "question":
        if task.matching == "math":  # waits for another process
            return await asyncio.to_thread(_grade_answer, task, text, cut_short)
        return _grade_answer(task, text, cut_short)
    if sandbox is None:
        raise ValueError("code is graded only in a sandbox")
    code = await asyncio.to_thread(extract_code, text, task, cut_short=cut_short)
    if code is None:
        return _without_answer(text, cut_short, "The reply has no code.")
    return await grade_files(task, {**task.files, SOLUTION_FILE: code.encode()}, sandbox)


async def grade_files(task: Task, work: Files, sandbox: Sandbox) -> Grade:
    """Run the hidden tests on a fresh copy of the solver's work."""
    try:
        return await grade_or_raise(task, work, sandbox)
    except CalibError as error:
        return Grade("error", "environment", str(error))


async def grade_or_raise(task: Task, work: Files, sandbox: Sandbox) -> Grade:
    """Grade files as a pass or a fail. Raises CalibError if the machine or the task is at fault."""
    if task.grader:
        return await task.grader.grade(task, work, sandbox)
    if task.has_base:
        raise CalibError(f"{task.name} has no test command", "Give it a test_command.")
    expected = await asyncio.to_thread(suite.expected_tests, task)
    if not suite.graded_files(task):
        raise CalibError(f"{task.name} has no hidden tests", "Add a hidden test_*.py file.")
    cases = Counter(expected)
    run = await _run_guarded(task, work, sandbox, cases)
    if _all_passed(run, cases):
        cases |= await _cases_of_reference(task, sandbox)
    return _judge(task, run, cases)


def _grade_answer(task: Task, text: str, cut_short: bool) -> Grade:
    grade = grade_question(task, text, cut_short)
    return grade or _without_answer(text, cut_short, "No one clear answer could be read.")


def _without_answer(text: str, cut_short: bool, detail: str) -> Grade:
    if cut_short:
        return _TRUNCATED
    return _REFUSED if sounds_like_refusal(text) else Grade("fail", "no answer", detail)


async def _run_guarded(task: Task, work: Files, sandbox: Sandbox, cases: Counter[str]) -> TestRun:
    """Run the tests with the solution in its own process, or where that is unfair, in theirs."""
    reference = reference_of(task)  # with none, the untouched files

    async def control(run: TestRun, apart: bool) -> TestRun:
        key = (await asyncio.to_thread(fingerprint, task), sandbox.name, apart)
        if key not in _controls:
            run = run if work == reference else await _run_tests(task, reference, sandbox, apart)
            _controls[key] = replace(run, result=replace(run.result, output="", report=""))
        return _controls[key]

    async def run_and_excuse(apart: bool) -> TestRun:
        run = await _run_tests(task, work, sandbox, apart)
        needs_control = any(run.tampered.values()) or work == reference
        excused = (await control(run, apart)).tampered if needs_control else {}
        run.tampered = tampering.unexcused(run.tampered, excused)
        return run

    if await asyncio.to_thread(tampering.can_run_apart, task):
        run = await run_and_excuse(apart=True)
        if run.tampered or _all_passed(run, cases):
            return run
        # Only the reference can show that the tests need to share the solution's process.
        if not _may_be_unfair(run, cases) and _all_passed(await control(run, apart=True), cases):
            return run
    return await run_and_excuse(apart=False)


def _may_be_unfair(run: TestRun, cases: Counter[str]) -> bool:
    """Whether being kept apart could be why this solution, unlike the reference, did not pass."""
    if run.needs_one_process or (run.slowed and run.result.stopped):
        return True
    failed = {test.name for test in _unpassed(run, cases)}
    return run.done and bool(failed) and failed <= run.lending  # it may tell a proxy from the real


async def _run_tests(task: Task, work: Files, sandbox: Sandbox, apart: bool) -> TestRun:
    run = await _run_hidden_tests(task, work, sandbox, apart=apart, plain=True)
    return await _run_hidden_tests(task, work, sandbox, apart=apart) if run.needs_pytest else run


async def _run_hidden_tests(
    task: Task,
    work: Files,
    sandbox: Sandbox,
    *,
    apart: bool = False,
    collect_only: bool = False,
    plain: bool = False,
) -> TestRun:
    files = {path: data for path, data in work.items() if data is not None}
    needs: set[str] = set()
    guards: dict[str, object] = {}

    def prepare() -> Workspace:
        needs.update(suite.needed_modules(task, files))
        tree = suite.grading_tree(task, files)
        if task.preamble and SOLUTION_FILE in tree:
            tree[SOLUTION_FILE] = with_preamble(task.preamble, tree[SOLUTION_FILE])
        guards.update(tampering.guards_for(task, tree, apart=apart))
        return Workspace.create(tree)

    async with opened(prepare) as workspace:
        run = await run_pytest(
            sandbox,
            workspace.path,
            suite.graded_files(task),
            Limits(seconds=task.timeout),
            own=suite.own_modules(task),
            needs=needs,
            trusted=suite.trusted_files(task),
            collect_only=collect_only,
            plain=plain,
            guards=guards,
        )
    if run.missing:
        raise CalibError(
            f"The tests of {task.name} import {', '.join(run.missing)}, which the sandbox lacks",
            "Tests may use only the standard library, pytest and the packages that their set"
            " declares.",
        )
    return run


async def _cases_of_reference(task: Task, sandbox: Sandbox) -> Counter[str]:
    """Count each test's cases under the reference, where they depend on the code under test."""
    if not task.reference or not await asyncio.to_thread(suite.solver_shapes_tests, task):
        return Counter()
    digest = task.digest()
    if digest not in _reference_cases:
        run = await _run_hidden_tests(task, reference_of(task), sandbox, collect_only=True)
        if run.broken or not run.done:
            raise CalibError(
                f"The tests of {task.name} cannot be listed with its reference solution",
                "Fix the reference or the tests.",
            )
        _reference_cases[digest] = Counter(map(_without_parameters, run.collected))
    return _reference_cases[digest]


def _without_parameters(name: str) -> str:
    path, _, test = name.partition("::")
    return f"{path}::{test.partition('[')[0]}"


def _all_results(run: TestRun, cases: Counter[str]) -> list[TestResult]:
    """List a result for each test that was collected or should have been."""
    results = [run.results.get(name, TestResult(name, "not run")) for name in run.collected]
    for name in cases - Counter(map(_without_parameters, run.collected)):
        results.append(TestResult(name, "not run", run.broken.get(name.partition("::")[0], "")))
    return results


def _unpassed(run: TestRun, cases: Counter[str]) -> list[TestResult]:
    return [test for test in _all_results(run, cases) if test.status != "passed"]


def _all_passed(run: TestRun, cases: Counter[str]) -> bool:
    return run.done and bool(run.collected) and not run.broken and not _unpassed(run, cases)


def _judge(task: Task, run: TestRun, cases: Counter[str]) -> Grade:
    tests, unpassed = tuple(_all_results(run, cases)), _unpassed(run, cases)
    fail = partial(failure, tests)

    during = f" in {run.last_begun.partition('::')[2]}" if run.last_begun else ""
    if run.tampered:
        return tampering.grade(run.tampered, tests)
    if stopped := run.result.stopped:
        what = describe_stop(stopped, Limits(seconds=task.timeout))
        return fail(f"Stopped{during}: it {what}.", "timeout" if stopped == "time" else "tests")
    if not (run.done or run.result.status):
        return tampering.grade(tampering.EARLY_EXIT, tests)
    if exits := tampering.exits_in([*run.broken.values(), *(test.message for test in unpassed)]):
        return tampering.grade(exits, tests)
    if not run.done:
        return fail(f"The process ended early{during}, with status {run.result.status}.")
    if run.broken:
        return fail(f"The tests could not load: {next(iter(run.broken.values()))}")
    if unpassed:
        first = unpassed[0]
        why = _gist(first.message) or first.status
        return fail(f"{tally(tests)}. {first.name.partition('::')[2]}: {why}")
    if not tests:
        raise CalibError(f"The hidden files of {task.name} define no test", "Add a test_ function.")
    return Grade("pass", detail=tally(tests), tests=tests)


def _gist(message: str) -> str:
    """Return a message's first line, and the next if the first only names the exception."""
    first, *rest = message.removeprefix("Failed: ").split("\n")
    if first.rstrip().endswith("Error:"):
        return f"{first} {next((line for line in rest if any(map(str.isalpha, line))), '')}"
    return first
