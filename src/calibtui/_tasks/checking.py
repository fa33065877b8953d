"""Whether a task can be trusted here: its reference passes, and doing nothing does not."""

import asyncio
import re
import time
from typing import Literal

from msgspec import Struct

from calibtui._core.errors import CalibError
from calibtui._core.grades import Grade
from calibtui._core.messages import Message, Reply
from calibtui._sandbox.base import Sandbox
from calibtui._sandbox.scratch import DiskError
from calibtui._tasks.grading import grade_or_raise, grade_reply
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


class Check(Struct, frozen=True):
    problem: Problem = ""
    detail: str = ""
    runs: int = 0  # of the reference; 0 where there is none

    @property
    def reason(self) -> str:
        return f"{self.problem}: {self.detail}" if self.problem else ""


async def check_task(task: Task, sandbox: Sandbox | None, repeats: int = 1) -> Check:
    """The reference is run at least `repeats` times, and more often if chance seems to matter.

    Raises DiskError, which is no finding about the task.
    """
    if task.kind == "question":
        return await _check_key(task)
    assert sandbox is not None
    try:
        check = await _check_reference(task, sandbox, repeats) if task.has_reference else Check()
        if check.problem:
            return check
        stub = await grade_or_raise(task, task.files, sandbox)
    except DiskError:
        raise
    except CalibError as error:
        return Check("broken", str(error))
    if stub.outcome == "pass":
        return Check("trivial", "it passes with nothing done", check.runs)
    return check


async def _check_key(task: Task) -> Check:
    key = task.answer.strip()
    said = f"Answer:\n```\n{key}\n```" if "\n" in key else f"Answer: {key}"
    grade = await grade_reply(task, Reply(Message("assistant", said)), None)
    if grade.outcome != "pass":
        return Check("broken", f"its own key is not accepted. {grade.detail}", 1)
    return Check(runs=1)


async def _check_reference(task: Task, sandbox: Sandbox, repeats: int) -> Check:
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


def _verdict_on(grades: list[Grade]) -> Check:
    runs, unpassed = len(grades), [grade for grade in grades if grade.outcome != "pass"]
    if not unpassed:
        return Check(runs=runs)
    first = unpassed[0]
    if len(unpassed) < runs:
        passes = f"the reference passed {runs - len(unpassed)} of {runs} runs"
        return Check("flaky", f"{passes}. {first.detail}", runs)
    return Check("broken", f"the reference fails. {first.detail}", runs)


def _leaves_room_for_chance(task: Task, reference: Files) -> bool:
    sources = [*task.hidden.values(), *filter(None, reference.values()), task.preamble.encode()]
    code = b"\n".join(sources)
    return bool(_UNREPEATABLE.search(code)) or (b"random" in code and b"seed(" not in code)
