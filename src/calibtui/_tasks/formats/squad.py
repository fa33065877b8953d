"""SQuAD 1.1 and 2.0, as the authors' nested JSON or as a row for each question."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from calibtui._core.text import counted
from calibtui._files.fields import Fields, brief
from calibtui._tasks.formats.base import BuiltInFormat, TaskFile, unique
from calibtui._tasks.formats.cells import list_in, title_of
from calibtui._tasks.grading.matchings import squad_form
from calibtui._tasks.task import Task

NO_ANSWER = "unanswerable"
# Said with every question of a set that has any such, or it would give them away.
MAY_HAVE_NONE = f"If the passage does not say, the answer is: {NO_ANSWER}"
# As pandas writes the answers into a cell.
_PRINTED = re.compile(
    r"""['"]text['"]: (?:array\()?(\[.*?\])(?:,\s+dtype|, ['"]answer_|\})""", re.S
)


def _recognises(file: TaskFile) -> bool:
    if not file.records:
        return False
    first = file.records[0]
    data = first.values.get("data")
    if isinstance(data, list) and data and isinstance(data[0], dict):
        return "paragraphs" in data[0] or "context" in data[0]
    return all(name in first for name in ("context", "question")) and _is_spans(first)


def _load(file: TaskFile) -> list[Task]:
    rows = [row for record in file.records for row in _questions(record)]
    keys = [_keys(row) for row in rows]
    closed = file.options.flag("closed")
    aside = "" if closed or all(keys) else f"\n\n{MAY_HAVE_NONE}"
    tasks = []
    for number, (fields, right) in enumerate(zip(rows, keys, strict=True)):
        question = fields.required("question", "the question").strip()
        context = fields.required("context", "the passage").strip()
        task_id = fields.label("id", "an id") if "id" in fields else str(number)
        tasks.append(
            Task(
                set=f"{file.set_name}-closed" if closed else file.set_name,
                id=fields.name("id", task_id),
                kind="question",
                title=title_of(question),
                prompt=question + aside,
                context="" if closed else context,
                answer=right[0] if right else NO_ANSWER,
                also_right=tuple(right[1:]),
                matching="squad",
            )
        )
    unique(tasks, rows, "id")
    if not closed or all(keys):
        return tasks
    file.notes.append(
        f"Left out {counted(keys.count([]), 'question')} that the passage does not answer, "
        "which have no key without it."
    )
    return [task for task, right in zip(tasks, keys, strict=True) if right]


FORMAT = BuiltInFormat("SQuAD", _load, ("context", "question", "answers"), _recognises)


def _is_spans(fields: Fields) -> bool:
    """Whether the answers are spans of the passage. A plain list is a user's own."""
    answers = fields.values.get("answers")
    if isinstance(answers, list):
        return all(isinstance(one, dict) for one in answers)
    return isinstance(answers, dict) or "answer_start" in str(answers)


def _questions(record: Fields) -> Iterator[Fields]:
    if "data" not in record:
        yield record
        return
    for at, article in enumerate(_objects(record, "data"), 1):
        outer = Fields(article, record.path, at, unit="article")
        if "context" in article:  # rows, under a wrapper
            yield outer
            continue
        for number, paragraph in enumerate(_objects(outer, "paragraphs"), 1):
            inner = Fields(paragraph, record.path, number, unit=f"article {at}, paragraph")
            unit = f"article {at}, paragraph {number}, question"
            for place, asked in enumerate(_objects(inner, "qas"), 1):
                values = {**asked, "context": paragraph.get("context")}
                yield Fields(values, record.path, place, unit=unit)


def _objects(fields: Fields, key: str) -> list[dict[str, Any]]:
    value = fields.values.get(key)
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise fields.error(key, f"cannot be {brief(value)}", "Give a list of objects.")
    return value


def _keys(fields: Fields) -> list[str]:
    """Return the right answers, or none for a question that has no answer."""
    answers = fields.values.get("answers")
    if isinstance(answers, str):
        with suppress(ValueError, RecursionError):
            answers = json.loads(answers)
    texts: Any = None
    if isinstance(answers, str) and (printed := _PRINTED.search(answers)):
        texts = list_in(printed[1])
    elif isinstance(answers, dict):
        texts = answers.get("text")
    elif isinstance(answers, list):
        texts = [one.get("text") if isinstance(one, dict) else one for one in answers]
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        hint = 'Give a list of {"text": …}, or {"text": […]}.'
        raise fields.error("answers", f"cannot be {brief(answers)}", hint)
    keys = list(dict.fromkeys(" ".join(text.split()) for text in texts if text.strip()))
    if fields.values.get("is_impossible") is False and not keys:
        raise fields.error("answers", "is empty", "Give an answer, or set is_impossible.")
    # A key of only "." would match any reply that is only punctuation.
    return [key for key in keys if squad_form(key)] or keys
