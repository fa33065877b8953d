"""From a finished attempt to its grade: as an episode ends, and when it is graded again."""

from collections.abc import Sequence

from msgspec.structs import replace

from calibtui._core.events import Acted, Aside, Event
from calibtui._core.grades import Grade
from calibtui._episodes import restating
from calibtui._sandbox.base import Sandbox
from calibtui._tasks.grading.grade import grade_files, grade_reply
from calibtui._tasks.task import Files, Task


async def grade_answer(task: Task, events: Sequence[Event], sandbox: Sandbox | None) -> Grade:
    attempt = next(event for event in events if isinstance(event, Acted)).attempt
    grade = await grade_reply(task, attempt, sandbox)
    if _plain_failure(grade) and attempt.stop in ("gave up", "out of time"):
        # Or a person would be told that their reply lacks a line that only models are asked for.
        detail = "" if grade.reason == "no answer" else grade.detail
        return replace(grade, reason=attempt.stop, detail=detail)
    again = next((one for one in events if isinstance(one, Aside) and one.restating), None)
    if grade.reason == "no answer" and again:
        restated = await grade_reply(task, restating.as_answer(again.exchange.reply), sandbox)
        if restated.reason in ("", "wrong answer") or restated.outcome != "fail":
            return replace(restated, restated=True)
    return grade


async def grade_work(task: Task, files: Files, ending: str, sandbox: Sandbox) -> Grade:
    grade = await grade_files(task, files, sandbox)
    if _plain_failure(grade) and ending != "submitted":
        return replace(grade, reason=ending)
    return grade


def _plain_failure(grade: Grade) -> bool:
    """Whether how the attempt ended may stand as the reason. Tampering matters more."""
    return grade.outcome == "fail" and grade.reason != "tampering"
