"""Grades a finished attempt, as an episode ends and when it is graded again."""

from collections.abc import Sequence

from msgspec.structs import replace

from calibtui._core.events import Acted, Aside, Event
from calibtui._core.grades import Grade
from calibtui._core.messages import Message, Reply
from calibtui._core.text import lettered
from calibtui._core.visibility import solver_view
from calibtui._episodes.asking import check_spending
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Asking
from calibtui._participants.base import Schema
from calibtui._participants.registry import kind_of
from calibtui._providers.base import ProviderError
from calibtui._providers.json_values import as_object
from calibtui._sandbox.base import Sandbox
from calibtui._tasks.grading.grade import grade_files, grade_reply
from calibtui._tasks.task import Files, Task

# A way out, so that a solver that gave no answer is not made to guess one.
_NOT_GIVEN = "not given"
_OPENING = "I could not read a final answer in your reply. Do not work on the question again."


async def grade_work(task: Task, files: Files, ending: str, sandbox: Sandbox) -> Grade:
    """Grade a repo task's files. A failure's reason is the ending, unless it was submitted."""
    grade = await grade_files(task, files, sandbox)
    if _plain_failure(grade) and ending != "submitted":
        return replace(grade, reason=ending)
    return grade


async def grade_answer(task: Task, events: Sequence[Event], sandbox: Sandbox | None) -> Grade:
    """Grade the one reply of a code task or a question, or else its stored restatement."""
    attempt = _attempt(events)
    grade = await grade_reply(task, attempt, sandbox)
    if _plain_failure(grade) and attempt.stop in ("gave up", "out of time"):
        # Or a person would be told that their reply lacks a line that only models are asked for.
        detail = "" if grade.reason == "no answer" else grade.detail
        return replace(grade, reason=attempt.stop, detail=detail)
    if grade.reason == "no answer" and (again := _restatement(events)):
        restated = await grade_reply(task, _as_answer(again), sandbox)
        if restated.reason in ("", "wrong answer") or restated.outcome != "fail":
            return replace(restated, restated=True)
    return grade


async def grade_live_answer(live: LiveEpisode) -> Grade:
    """Grade the reply. If no answer can be read in it, ask a model to restate it, on the side."""
    grade = await grade_answer(live.task, live.events, live.sandbox)
    if grade.reason != "no answer" or not _may_restate(live):
        return grade
    check_spending(live)
    question, schema = _restating_question(live.task)
    live.show(Asking(None, question))
    try:
        view = solver_view(live.events)
        exchange = await live.participant.restate(view, question, schema, live.show)
    except ProviderError as error:
        if error.fault != "context":
            raise
        return grade  # its own reply left no room, so it stays without an answer
    await live.record(Aside(step=live.step, exchange=exchange, restating=True))
    return await grade_answer(live.task, live.events, live.sandbox)


def _plain_failure(grade: Grade) -> bool:
    """Whether how the attempt ended may stand as the reason. Tampering matters more."""
    return grade.outcome == "fail" and grade.reason != "tampering"


def _attempt(events: Sequence[Event]) -> Reply:
    return next(event for event in events if isinstance(event, Acted)).attempt


def _restatement(events: Sequence[Event]) -> Reply | None:
    asides = (one for one in events if isinstance(one, Aside) and one.restating)
    return next((one.exchange.reply for one in asides), None)


def _may_restate(live: LiveEpisode) -> bool:
    """Allow it once, and only after a complete reply: any other would get a second attempt."""
    attempt = _attempt(live.events)
    complete = attempt.stop == "end" and bool(attempt.message.text.strip())
    is_model = kind_of(live.participant.name).uses_provider
    return is_model and live.task.kind == "question" and complete and not _restatement(live.events)


def _restating_question(task: Task) -> tuple[str, Schema | None]:
    """Return the words, and for a choice a schema. JSON would mangle other answers' LaTeX."""
    if not task.choices:
        form = "one line of the form `Answer: ...` that holds the answer that you gave, alone"
        return f"{_OPENING} Reply with only {form}, or `Answer: {_NOT_GIVEN}`.", None
    letters = [*lettered(task.choices), _NOT_GIVEN]
    schema = {
        "type": "object",
        "properties": {"answer": {"type": "string", "enum": letters}},
        "required": ["answer"],
        "additionalProperties": False,
    }
    value = f'the letter that you chose, or "{_NOT_GIVEN}" if you chose none'
    return f'{_OPENING} Reply with only a JSON object whose key "answer" holds {value}.', schema


def _as_answer(reply: Reply) -> Reply:
    """Put a restatement in the form that the grader reads. It is empty if it gives no answer."""
    text = reply.message.text
    if "answer" in (fields := as_object(text) or {}):
        text = f"Answer: {fields['answer']}"
    return replace(reply, message=Message("assistant", "" if _NOT_GIVEN in text.lower() else text))
