"""Runs pytest in the sandbox, and reads its results."""

import asyncio
import json
import secrets
import weakref
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from calibtui._core.errors import CalibError
from calibtui._core.grades import Grade, TestResult
from calibtui._core.machine import usable_cores
from calibtui._sandbox.base import Limits, Result, Sandbox

_SHORT_REPORT = 2**14  # read sooner than it could be handed to a thread
_turns: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore]
_turns = weakref.WeakKeyDictionary()

Findings = dict[str, str]  # evidence of tampering by kind; none if the solver is not to blame


class TestRun(Struct):
    __test__ = False  # not one of pytest's

    result: Result
    collected: list[str] = []
    results: dict[str, TestResult] = {}
    broken: dict[str, str] = {}  # files that could not be collected, and why
    missing: list[str] = []  # modules that the tests need and the sandbox lacks
    tampered: Findings = {}
    last_begun: str = ""
    needs_pytest: bool = False  # they were not plain tests after all, so the run proves nothing
    needs_one_process: bool = False  # nor does this: the solution could not be kept apart
    slowed: bool = False  # by passing much between the processes
    lending: set[str] = set()  # tests that gave the solution a proxy, such as of a callback
    done: bool = False


async def run_pytest(
    sandbox: Sandbox,
    folder: Path,
    paths: Sequence[str],
    limits: Limits,
    *,
    own: Collection[str],
    needs: Collection[str] = (),
    trusted: Collection[str] | None = None,
    collect_only: bool = False,
    plain: bool = False,
    guards: Mapping[str, object] | None = None,
) -> TestRun:
    """Run pytest in the sandbox, and read its results.

    With `plain`, plain test functions may be run without a session. See `needs_pytest`.

    `guards` are the parts of the plan that `tampering.guards_for` gives.
    """
    token = secrets.token_hex(16)
    plan = {
        "token": token,
        "paths": list(paths),
        "own": sorted(own),
        "needs": sorted(needs),
        "trusted": None if trusted is None else sorted(trusted),
        "collect_only": collect_only,
        "plain": plain,
        **(guards or {}),
    }
    loop = asyncio.get_running_loop()
    async with _turns.setdefault(loop, asyncio.Semaphore(usable_cores() + 1)):
        result = await sandbox.run_pytest(plan, folder, limits)
    if len(result.report) < _SHORT_REPORT:
        return _read_report(result, token)
    return await asyncio.to_thread(_read_report, result, token)


def tally(tests: Iterable[TestResult]) -> str:
    """Count results, as in "3 passed, 1 failed"."""
    counts = Counter[str](test.status for test in tests)
    order = ("passed", "failed", "skipped", "not run")
    return ", ".join(f"{counts[status]} {status}" for status in order if counts[status])


def failure(tests: tuple[TestResult, ...], detail: str, reason: str = "tests") -> Grade:
    return Grade("fail", reason, " ".join(detail.split())[:300], tests)


def valid_text(text: str) -> str:
    """Replace lone surrogates, which cannot be stored or sent."""
    return text.encode(errors="replace").decode()


def _read_report(result: Result, token: str) -> TestRun:
    run, ready = TestRun(result), False
    for line in result.report.split("\n"):
        if not line.startswith(token):
            continue
        try:
            event = json.loads(line.removeprefix(token))
        except ValueError:
            continue  # cut short by a kill
        match event:
            case ["ready", next_token] if not ready:
                ready, token = True, next_token
            case ["missing", modules] if not ready:
                run.missing = modules
            case ["collected", names]:
                run.collected = [valid_text(name) for name in names]
            case ["broken", name, message]:
                run.broken[valid_text(name)] = valid_text(message)
            case ["begin", name]:
                run.last_begun = valid_text(name)
            case ["result", name, status, message]:
                name = valid_text(name)
                if name not in run.results or run.results[name].status == "passed":
                    run.results[name] = TestResult(name, status, valid_text(message))
            case ["tampered", kind, evidence]:
                run.tampered[kind] = run.tampered.get(kind) or valid_text(evidence)
            case ["slowed"]:
                run.slowed = True
            case ["lent"]:
                run.lending.add(run.last_begun)
            case ["needs one process"]:
                run.needs_one_process = True
            case ["needs pytest"]:
                run.needs_pytest = True
            case ["done"]:
                run.done = True
    if not ready and not run.missing:
        last_words = result.output.strip().rpartition("\n")[2][:200] or f"exit {result.status}"
        raise CalibError(
            f"pytest did not start in the sandbox: {last_words}", "Run `calibtui doctor`."
        )
    return run
