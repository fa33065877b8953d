"""Asking a solver to restate an answer that could not be read, and reading what it then says."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from msgspec.structs import replace

from calibtui._core.events import Acted, Aside, Event
from calibtui._core.messages import Message, Reply
from calibtui._providers.json_values import as_object
from calibtui._tasks.task import Task

# A way out, so that a solver that gave no answer is not made to guess one.
_NOT_GIVEN = "not given"
_OPENING = "I could not read a final answer in your reply. Do not work on the question again."


def is_due(task: Task, events: Sequence[Event]) -> bool:
    """Only once, and only of a complete reply: any other would get a second attempt."""
    attempt = next(event for event in events if isinstance(event, Acted)).attempt
    asked = any(isinstance(event, Aside) and event.restating for event in events)
    complete = attempt.stop == "end" and bool(attempt.message.text.strip())
    return task.kind == "question" and complete and not asked


def question(task: Task) -> tuple[str, dict[str, Any] | None]:
    """The words, and for a choice the schema. Other answers may hold LaTeX, which JSON mangles."""
    if not task.choices:
        form = "one line of the form `Answer: ...` that holds the answer that you gave, alone"
        return f"{_OPENING} Reply with only {form}, or `Answer: {_NOT_GIVEN}`.", None
    letters = [*ascii_uppercase[: len(task.choices)], _NOT_GIVEN]
    schema = {
        "type": "object",
        "properties": {"answer": {"type": "string", "enum": letters}},
        "required": ["answer"],
        "additionalProperties": False,
    }
    value = f'the letter that you chose, or "{_NOT_GIVEN}" if you chose none'
    return f'{_OPENING} Reply with only a JSON object whose key "answer" holds {value}.', schema


def as_answer(reply: Reply) -> Reply:
    """The restatement in the form that the grader reads. It is empty if it gives no answer."""
    text = reply.message.text
    if "answer" in (fields := as_object(text) or {}):
        text = f"Answer: {fields['answer']}"
    return replace(reply, message=Message("assistant", "" if _NOT_GIVEN in text.lower() else text))
