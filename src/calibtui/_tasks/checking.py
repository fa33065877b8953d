"""Checks that a task works here (its reference passes and its stub fails), and logs the result."""

import asyncio
import hashlib
import re
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from calibtui import __version__
from calibtui._core.errors import CalibError
from calibtui._core.grades import Grade
from calibtui._core.machine import cache_folder
from calibtui._core.messages import Message, Reply
from calibtui._sandbox import environments
from calibtui._sandbox.base import Environment, Sandbox
from calibtui._sandbox.scratch import DiskError
from calibtui._tasks.grading.grade import grade_or_raise, grade_reply
from calibtui._tasks.task import Files, Task
from calibtui._tasks.workspaces import reference_of

Problem = Literal["", "broken", "trivial", "flaky", "not set up"]

_SECOND_CHANCES = 2  # for a reference that failed, to tell flaky from broken
_MOST_RUNS = 8
_SECONDS_FOR_MORE_RUNS = 2.0
_UNREPEATABLE = re.compile(
    rb"\b(urandom|secrets|SystemRandom|uuid[14]|getpid|thread(ing)?|multiprocessing|concurrent"
    rb"|time_ns|perf_counter|monotonic|time\.time|now\(|today\()"
)


class TaskCheck(Struct, frozen=True):
    problem: Problem = ""
    detail: str = ""
    runs: int = 0  # of the reference; 0 where there is none

    @property
    def reason(self) -> str:
        return f"{self.problem}: {self.detail}" if self.problem else ""


async def check_task(task: Task, sandbox: Sandbox | None, repeats: int = 1) -> TaskCheck:
    """Grade a task's reference and its stub.

    The reference is run at least `repeats` times, and more often if chance seems to matter.

    Raises DiskError, which is no finding about the task.
    """
    if task.kind == "question":
        return await _check_key(task)
    assert sandbox is not None
    try:
        check = (
            await _check_reference(task, sandbox, repeats) if task.has_reference else TaskCheck()
        )
        if check.problem:
            return check
        stub = await grade_or_raise(task, task.files, sandbox)
    except DiskError:
        raise
    except CalibError as error:
        return TaskCheck("broken", str(error))
    if stub.outcome == "pass":
        return TaskCheck("trivial", "it passes with nothing done", check.runs)
    return check


async def _check_key(task: Task) -> TaskCheck:
    key = task.answer.strip()
    said = f"Answer:\n```\n{key}\n```" if "\n" in key else f"Answer: {key}"
    grade = await grade_reply(task, Reply(Message("assistant", said)), None)
    if grade.outcome != "pass":
        return TaskCheck("broken", f"its own key is not accepted. {grade.detail}", 1)
    return TaskCheck(runs=1)


async def _check_reference(task: Task, sandbox: Sandbox, repeats: int) -> TaskCheck:
    reference = await asyncio.to_thread(reference_of, task)
    grades = [await grade_or_raise(task, reference, sandbox)]
    chancy, since = _leaves_room_for_chance(task, reference), time.monotonic()

    def wants_another() -> bool:
        outcomes = {grade.outcome for grade in grades}
        if len(outcomes) > 1:
            return False
        affordable = time.monotonic() - since < _SECONDS_FOR_MORE_RUNS
        if "fail" in outcomes:
            slow = grades[0].reason == "timeout"
            return not slow and affordable and len(grades) <= _SECOND_CHANCES
        return len(grades) < repeats or (chancy and affordable and len(grades) < _MOST_RUNS)

    while wants_another():
        grades.append(await grade_or_raise(task, reference, sandbox))
    return _verdict_on(grades)


def _verdict_on(grades: list[Grade]) -> TaskCheck:
    runs, unpassed = len(grades), [grade for grade in grades if grade.outcome != "pass"]
    if not unpassed:
        return TaskCheck(runs=runs)
    first = unpassed[0]
    if len(unpassed) < runs:
        passes = f"the reference passed {runs - len(unpassed)} of {runs} runs"
        return TaskCheck("flaky", f"{passes}. {first.detail}", runs)
    return TaskCheck("broken", f"the reference fails. {first.detail}", runs)


def _leaves_room_for_chance(task: Task, reference: Files) -> bool:
    sources = [*task.hidden.values(), *filter(None, reference.values()), task.preamble.encode()]
    code = b"\n".join(sources)
    return bool(_UNREPEATABLE.search(code)) or (b"random" in code and b"seed(" not in code)


class _Entry(Struct):
    task: str
    stamp: str
    check: TaskCheck


class CheckLog:
    """One set's findings, in a file that is only ever appended to."""

    def __init__(self, set_name: str) -> None:
        self._path = _path_for(set_name)
        self._found: dict[str, dict[str, TaskCheck]] = {}
        self._packages = cache(_packages_of)
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # cut short by a kill
                    self._note(msgspec.json.decode(line, type=_Entry))

    def finding(self, task: Task, sandbox: str) -> TaskCheck | None:
        found = self._found.get(task.id)
        return found.get(self._stamp(task, sandbox)) if found else None

    def is_suspect(self, task: Task) -> bool:
        """Whether any version of it had a problem. Far quicker than `finding`."""
        return any(check.problem for check in self._found.get(task.id, {}).values())

    def add(self, task: Task, sandbox: str, check: TaskCheck) -> None:
        entry = _Entry(task.id, self._stamp(task, sandbox), check)
        self._note(entry)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(entry))
        except OSError as error:
            raise CalibError(
                f"Cannot keep the check's result in {self._path.parent}: {error.strerror}",
                "Set CALIBTUI_CACHE to a folder that you may write to.",
            ) from None

    def _note(self, entry: _Entry) -> None:
        self._found.setdefault(entry.task, {})[entry.stamp] = entry.check

    def _stamp(self, task: Task, sandbox: str) -> str:
        task_itself = (task.digest(), task.reference, task.reference_patch)
        machine = (sandbox, sys.version_info[:2], __version__, self._packages(task.environment))
        return hashlib.sha256(msgspec.json.encode((task_itself, machine))).hexdigest()[:16]


def _packages_of(environment: Environment) -> list[str]:
    if environment.image:
        from calibtui._sandbox.container.engine import find_image

        return [find_image(environment.image).id]
    return environments.installed(environment)


def _path_for(set_name: str) -> Path:
    plain = re.sub(r"[^\w-]", "_", set_name, flags=re.ASCII)[:60]
    digest = hashlib.sha256(set_name.encode(errors="replace")).hexdigest()[:8]
    return cache_folder("checks") / f"{plain}-{digest}.jsonl"
