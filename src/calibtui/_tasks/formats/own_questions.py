"""Questions in any table: a user's own, or a benchmark's such as MATH and Omni-MATH."""

import re
from collections.abc import Sequence
from dataclasses import replace as with_values

from msgspec.structs import replace

from calibtui._core.text import counted
from calibtui._files.fields import Fields, brief
from calibtui._files.records import Noted, TableRow, list_in, plain_name
from calibtui._tasks.answers import MATCHINGS
from calibtui._tasks.boxes import boxed
from calibtui._tasks.formats.base import RecordFormat
from calibtui._tasks.native import refuse_duplicates
from calibtui._tasks.numerals import stated_number
from calibtui._tasks.options import Options
from calibtui._tasks.questions.cells import (
    as_text,
    cell,
    one_of,
    title_of,
    unmangled,
    with_decimal_point,
)
from calibtui._tasks.questions.choices import KEY_KINDS, choices_of, letters_of, twins_of
from calibtui._tasks.questions.columns import find_columns, has_usual, header_of, unused_text
from calibtui._tasks.questions.keys import is_mathematical, is_prose, matching_for
from calibtui._tasks.task import Task

_Read = list[tuple[Fields, Task]]
_WITH_UNIT = re.compile(r"(-?\d[\d.,]*) \([^\d()]+\)")  # ASDiv's 7 (pens)


def recognises(records: Sequence[Fields]) -> bool:
    header = header_of(_unwrapped(records)[:20])
    return has_usual(header, "prompt") and has_usual(header, "answer")


def _load(records: Sequence[Fields], set_name: str, options: Options) -> list[Task]:
    records = _unwrapped(records)
    columns, choice_columns = find_columns(records, options)
    matching = one_of(options, "matching", MATCHINGS)
    key_kind = one_of(options, "keys", KEY_KINDS)
    decimal = one_of(options, "decimal", ("point", "comma"))
    if options.flag("verbatim"):
        records = [
            with_values(one, from_spreadsheet=False) if isinstance(one, TableRow) else one
            for one in records
        ]
    read = [
        (fields, _task(fields, columns, choice_columns, set_name, number))
        for number, fields in enumerate(records, 1)
    ]
    if "id" in columns:
        refuse_duplicates([task for _, task in read], list(records), columns["id"])
    column = columns["answer"]
    finished = _multiple_choice([one for one in read if one[1].choices], column, key_kind)
    short = _short_answer([one for one in read if not one[1].choices], column, matching, decimal)
    by_id = {task.id: task for task in (*finished, *short)}
    notes = short.notes + unused_text(records, [*columns.values(), *choice_columns])
    return Noted((by_id[task.id] for _, task in read if task.id in by_id), notes)


FORMAT = RecordFormat("a table of questions", ("question", "answer"), _load)


def _unwrapped(records: Sequence[Fields]) -> Sequence[Fields]:
    """The records in `{"questions": […]}`."""
    if len(records) != 1 or has_usual(list(records[0].values), "answer"):
        return records
    tables = [
        value
        for value in records[0].values.values()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    ]
    if len(tables) != 1:
        return records
    path = records[0].path
    return [TableRow(item, path, at, unit="record") for at, item in enumerate(tables[0], 1)]


def _task(
    fields: Fields, columns: dict[str, str], choice_columns: list[str], set_name: str, number: int
) -> Task:
    """With its keys as they were written."""
    prompt = cell(fields, columns["prompt"])
    if not prompt:
        raise fields.error(columns["prompt"], "is empty", "Give the question, or remove the row.")
    task_id = str(number)
    if "id" in columns:
        task_id = fields.name(columns["id"], cell(fields, columns["id"]).removesuffix(".json"))
        if not task_id:
            raise fields.error(columns["id"], "is empty", "Give an id, or add the option id=none.")
    choices = choices_of(fields, choice_columns) if choice_columns else ()
    answer, *also_right = _keys(fields, columns["answer"]) or [""]
    tier = _label(fields, columns.get("tier", ""))
    if re.fullmatch(r"[\d.]+", tier):
        tier = f"{columns['tier']} {tier.removesuffix('.0')}"
    return Task(
        set=set_name,
        id=task_id,
        kind="question",
        title=title_of(prompt),
        prompt=prompt,
        context=cell(fields, columns["context"]) if "context" in columns else "",
        domain=_label(fields, columns.get("domain", "")),
        tier=tier.lower(),
        choices=tuple(
            unmangled(choice, fields, choice_columns[min(at, len(choice_columns) - 1)])
            for at, choice in enumerate(choices)
        ),
        answer=answer,
        also_right=tuple(also_right),
    )


def _keys(fields: Fields, column: str) -> list[str]:
    value = fields.values.get(column)
    # Under "answer", [1, 2] in a cell is an interval.
    items = list_in(value) if plain_name(column) == "answers" or isinstance(value, list) else None
    if items and len(items) > 1 and plain_name(column) != "answers":
        problem = f"is the list {brief(items)}, which could be one answer or several"
        raise fields.error(column, problem, "Put it in quotes, or name the column answers.")
    keys = [as_text(item, fields, column) for item in ([value] if items is None else items)]
    return [unmangled(key, fields, column) for key in keys if key]


def _label(fields: Fields, column: str) -> str:
    """Omni-MATH's domain is a list of paths, such as Mathematics -> Algebra -> Series."""
    if not column:
        return ""
    value = fields.values.get(column)
    if (items := list_in(value)) is not None:
        value = items[0] if items else ""
    steps = as_text(value, fields, column).split(" -> ")
    return fields.name(column, " ".join(steps[min(1, len(steps) - 1)].split()))


def _multiple_choice(read: _Read, column: str, key_kind: str) -> list[Task]:
    for fields, task in read:
        if not task.answer or task.also_right:
            raise fields.error(column, "must name one choice", "Give its letter.")
    rows = [(fields, task.answer, task.choices) for fields, task in read]
    return [
        replace(task, answer=letter, also_right=twins_of(letter, task.choices))
        for (_, task), letter in zip(read, letters_of(rows, column, key_kind), strict=True)
    ]


def _short_answer(read: _Read, column: str, matching: str, decimal: str) -> Noted[Task]:
    worked = 2 * sum("\\boxed" in task.answer for _, task in read) > len(read)
    if worked:  # MATH gives only a solution, with the key in a box
        read = [(fields, replace(task, answer=boxed(task.answer) or "")) for fields, task in read]
    mathematical = is_mathematical([task.answer for _, task in read])
    if matching == "math" or (mathematical and not matching):
        decimal = decimal or "point"  # 3,5 is two roots
    tasks: Noted[Task] = Noted()
    left_out = []
    for fields, task in read:
        keys = [" ".join(task.answer.split()), *task.also_right]
        as_written = list(keys)
        if matching in ("", "number") and (counted_in := _WITH_UNIT.fullmatch(keys[0])):
            keys[0] = counted_in[1]
        if matching == "exact":
            keys[0] = task.answer
        elif matching != "text":
            keys = [with_decimal_point(key, fields, column, decimal) for key in keys]
        published = worked or (mathematical and "solution" in fields.values)
        if (not keys[0] and published) or (mathematical and not matching and is_prose(keys[0])):
            left_out.append(task.id)
            continue
        _check_keys(keys, fields, column, matching)
        ways = {matching or matching_for(key, mathematical) for key in keys}
        way = ways.pop() if len(ways) == 1 else "math" if mathematical else "text"
        if way == "number":  # whoever wrote 3,5 will have it typed back
            keys += [key for key in as_written if stated_number(key) is None]
        reviewed = way == "text" and not published  # a public benchmark keeps its own matching
        keyed = replace(task, answer=keys[0], also_right=tuple(keys[1:]))
        tasks.append(replace(keyed, matching=way, review_near_misses=reviewed))
    if left_out:
        tasks.notes.append(
            f"Left out {counted(len(left_out), 'question')} whose key is missing or is a sentence, "
            f"which no rule could match: {', '.join(left_out[:5])}{'…' * (len(left_out) > 5)}."
        )
    return tasks


def _check_keys(keys: list[str], fields: Fields, column: str, matching: str) -> None:
    for key in keys:
        if not key:
            hint = "Give the right answer. If it is a formula, save the file from a spreadsheet."
            raise fields.error(column, "is empty", hint)
        if "\n" in key:
            raise fields.error(column, "has several lines", "Give an answer that fits on one.")
        if matching == "number" and stated_number(key) is None:
            problem = f"is {brief(key)}, which is not a number"
            raise fields.error(column, problem, "Mend it, or choose another matching.")
        if plain_name(column) == "solution" and not matching and is_prose(key):
            problem = "is a worked solution, with no \\boxed{} answer"
            raise fields.error(column, problem, "Name the column of answers with answer=COLUMN.")
