"""How far other attempts at the same task came to the same result. It sees no grades."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean

from calibtui._core.events import Acted, ToolRan
from calibtui._core.messages import ToolCall
from calibtui._core.visibility import EstimatorView
from calibtui._tasks.grading.answers import extract_answer
from calibtui._tasks.grading.extraction import extract_code
from calibtui._tasks.task import Task

Work = frozenset[str]

_CHOICE = re.compile(r"\W*([A-Z])(?:\W*$|[).:]\W*\s)")
_CHANGED_LINE = re.compile(r"^(?!\+\+\+ |--- )([-+])(.*\S.*)$", re.MULTILINE)


def work_of(view: EstimatorView, other_diffs: Sequence[str] = ()) -> Work:
    """Reduce an attempt to what it came to: its answer, its code, its edits or else its calls.

    `other_diffs` are an outside agent's edits that belong to no one call, which a view lacks.
    """
    keyless = Task(set="", id="", kind="code", title="", prompt=view.prompt)
    if view.kind == "question":
        answer = extract_answer(view.reply, keyless) or ""
        letter = _CHOICE.match(answer)
        words = letter[1] if letter else re.sub(r"[*`$,\s]", "", answer).rstrip(".")
        return frozenset(filter(None, [words.casefold()]))
    if view.kind == "code":
        lines = (extract_code(view.reply, keyless) or "").splitlines()
        return frozenset(filter(None, (line.partition("#")[0].strip() for line in lines)))
    diffs = [*other_diffs, *(one.output.diff for one in view.events if isinstance(one, ToolRan))]
    edits = {sign + line.strip() for diff in diffs for sign, line in _CHANGED_LINE.findall(diff)}
    return frozenset(edits or calls_in(view))


def calls_in(view: EstimatorView) -> list[str]:
    """List the tool calls so far, written so that the same call is the same text."""
    steps = (one for one in view.events if isinstance(one, Acted))
    return [_normalised(call) for one in steps for call in one.reply.message.tool_calls]


def agreement(own: Work, others: Sequence[Work]) -> float:
    """Return the mean overlap (Jaccard's). With single answers, it is the share that agree.

    An attempt with nothing to show agrees with none.
    """
    return fmean(len(own & other) / len(own | other) if own else 0.0 for other in others)


def _normalised(call: ToolCall) -> str:
    with suppress(ValueError, RecursionError):
        return f"{call.name} {json.dumps(json.loads(call.arguments), sort_keys=True)}"
    return f"{call.name} {call.arguments}"
