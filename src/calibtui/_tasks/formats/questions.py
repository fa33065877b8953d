"""Questions in any table: a user's own, or a benchmark's such as MATH and Omni-MATH."""

import re
from collections.abc import Collection, Sequence
from string import ascii_lowercase

from msgspec.structs import replace

from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.text import counted
from calibtui._files.fields import Fields, brief
from calibtui._files.sheet import listed
from calibtui._tasks.formats.base import BuiltInFormat, TaskFile, plain_name, unique
from calibtui._tasks.formats.cells import (
    KEY_KINDS,
    as_text,
    cell,
    choices_of,
    letters_of,
    list_in,
    title_of,
    twins_of,
    unmangled,
    with_decimal_point,
)
from calibtui._tasks.grading.answers import MATCHINGS, boxed
from calibtui._tasks.grading.matchings import is_words, plain_number, stated_number
from calibtui._tasks.options import Options
from calibtui._tasks.task import Task

# Names before a bar are preferred to those after it. Two of one rank are ambiguous.
_NAMES = {
    "prompt": "prompt question problem question_text | query input stem",
    "answer": "answer final_answer correct_answer right_answer answer_key gold gold_answer "
    "ground_truth | answers target key correct_option correct_choice expected expected_answer "
    "| answer_index answer_idx label correct | solution",
    "choices": "choices options answer_choices answer_options",
    "id": "id | question_id task_id problem_id item_id unique_id qid | uid idx index",
    "domain": "domain | category | subject | topic | type",
    "tier": "tier | difficulty | level",
    "context": "context | passage | text | body story paragraph article",
}
_RANKS = {
    field: [[plain_name(name) for name in rank.split()] for rank in names.split("|")]
    for field, names in _NAMES.items()
}
_CHOICE = re.compile(r"(option|opt|choice|answer|)([a-z]|\d{1,2})")
_GIVES_AWAY = re.compile("solution|answer|explanation|rationale|reasoning|formula|equation")
_SENTENCE_WORDS = 4

FIELDS = tuple(_NAMES)
USUAL_NAMES = tuple(name for ranks in _RANKS.values() for rank in ranks for name in rank)


def _header_of(records: Sequence[Fields]) -> list[str]:
    return list(dict.fromkeys(name for record in records for name in record.values))


def has_usual(header: Sequence[str], field: str) -> bool:
    return any(plain_name(name) in rank for rank in _RANKS[field] for name in header)


def _find_columns(records: Sequence[Fields], options: Options) -> tuple[dict[str, str], list[str]]:
    """Find each field's column, and the columns of the choices."""
    header, path = _header_of(records), str(records[0].path)
    given = {field: options.text(field) for field in FIELDS}
    choices = _named_choices(given["choices"], header, path)
    found = {
        field: _named(name, header, path)
        for field, name in given.items()
        if field != "choices" and name not in ("", "none")
    }
    free = [name for name in header if name not in (*found.values(), *choices)]
    for field in FIELDS:
        if not given[field] and (name := _usual(field, free, records)):
            found[field] = name
    for field in ("prompt", "answer"):
        if field not in found:
            raise InputError(
                f"{path}: no column holds the {field} (there are {listed(header)})",
                f"Name one after the path, as in {records[0].path.name}:{field}=COLUMN.",
            )
    if "choices" in found:
        choices = [found.pop("choices")]
    elif not given["choices"]:
        choices = _lettered([name for name in free if name not in found.values()], path)
    return found, choices


def _unused_text(records: Sequence[Fields], used: Collection[str]) -> list[str]:
    """Warn of unread columns that hold sentences, since a question may depend on one."""
    sample = records[:50]
    unused = [
        name
        for name in _header_of(sample)
        if name not in used
        and not _GIVES_AWAY.search(plain_name(name))
        and any(str(one.values.get(name)).count(" ") >= _SENTENCE_WORDS - 1 for one in sample)
    ]
    if not unused:
        return []
    return [
        f"Not shown to the solver: the column{'s' * (len(unused) > 1)} {listed(unused)}. If the "
        f"questions need it, name it after the path, as in :context={listed(unused[:1])}."
    ]


def _usual(field: str, header: Sequence[str], records: Sequence[Fields]) -> str:
    for rank in _RANKS[field]:
        found = [name for name in header if plain_name(name) in rank]
        if any(
            one.values.get(name) != one.values.get(found[0])
            for name in found[1:]
            for one in records
        ):
            raise InputError(
                f"{records[0].path}: the {field} could be the column {' or '.join(found)}",
                f"Choose after the path, as in :{field}={found[0]}.",
            )
        if found:
            return found[0]
    return ""


def _named(wanted: str, header: Sequence[str], path: str) -> str:
    alike = [name for name in header if plain_name(name) == plain_name(wanted)]
    if wanted in header or len(alike) == 1:
        return wanted if wanted in header else alike[0]
    raise InputError(
        f"{path}: there is no column {wanted!r}",
        f"{did_you_mean(wanted, header)}There are {listed(header)}.",
    )


def _named_choices(written: str, header: Sequence[str], path: str) -> list[str]:
    if written in ("", "none"):
        return []
    names = [written] if written in header else written.split("+")
    return [_named(name.strip(), header, path) for name in names]


def _lettered(header: Sequence[str], path: str) -> list[str]:
    """Find the columns A, B, C, or option_1, option_2, in their own order whatever the file's."""
    series: dict[str, dict[str, str]] = {}
    for name in header:
        if found := _CHOICE.fullmatch(plain_name(name)):
            series.setdefault(found[1], {})[found[2]] = name
    runs = []
    for columns in series.values():
        size = len(columns)
        marks = [list(map(str, range(start, start + size))) for start in (0, 1)]
        for run in [list(ascii_lowercase[:size]), *marks]:
            if size > 1 and set(run) == set(columns):
                runs.append([columns[mark] for mark in run])
                break
        else:
            if {"a", "b"} <= set(columns) or {"1", "2"} <= set(columns):  # with one left out
                runs += [list(columns.values())] * 2
    if len(runs) > 1:
        raise InputError(
            f"{path}: it is not clear which columns hold the choices",
            f"Name them after the path, as in :choices={'+'.join(runs[0])}, or :choices=none.",
        )
    return runs[0] if runs else []


_COMMAND = re.compile(r"\\[A-Za-z]+")
_MATH = re.compile(
    r"(?<![:\\])\\(?:[dt]?frac|sqrt|pi|cdot|times|infty|left|begin|binom|text|pm|le|ge|log|ln"
    r"|sin|cos|tan|alpha|theta|circ)(?![A-Za-z\\])|[\w)]\^[\w{(\\-]|√|^\$[^$]+\$$"
    r"|^(?!.*[A-Za-z]{2})(?=.*\d)(?=.*[a-z])[\w (]+[+*=][\w +*/=().-]+$"
)


def _is_mathematical(keys: Sequence[str]) -> bool:
    """Whether a set has any key that is a formula. If so, 8 may be answered as 2^3."""
    return any(_MATH.search(key) and ("frac" in key or not plain_number(key)) for key in keys)


def _matching_for(key: str, mathematical: bool) -> str:
    if mathematical and not is_words(key):
        return "math"
    return "number" if plain_number(key) else "text"


def _is_prose(key: str) -> bool:
    """Whether a key is a sentence, which only a reader could compare with an answer."""
    text = _COMMAND.sub(" ", re.sub(r"\\(?:begin|end)\{\w+\}", " ", key))
    return len(re.findall(r"(?<![\w^])[A-Za-z]{3,}", text)) > 3


_Read = list[tuple[Fields, Task]]
_WITH_UNIT = re.compile(r"(-?\d[\d.,]*) \([^\d()]+\)")  # ASDiv's 7 (pens)


def _recognises(file: TaskFile) -> bool:
    header = _header_of(_unwrapped(file.records)[:20])
    return has_usual(header, "prompt") and has_usual(header, "answer")


def _load(file: TaskFile) -> list[Task]:
    file.description = f"Questions from {file.path.name}."
    return read_questions(file, _unwrapped(file.records))


def read_questions(file: TaskFile, records: Sequence[Fields]) -> list[Task]:
    options = file.options
    columns, choice_columns = _find_columns(records, options)
    matching = options.choice("matching", MATCHINGS)
    key_kind = options.choice("keys", KEY_KINDS)
    decimal = options.choice("decimal", ("point", "comma"))
    if options.flag("verbatim"):
        records = [replace(one, from_spreadsheet=False) for one in records]
    read = [
        (fields, _task(fields, columns, choice_columns, file.set_name, number))
        for number, fields in enumerate(records, 1)
    ]
    if "id" in columns:
        unique([task for _, task in read], records, columns["id"])
    column = columns["answer"]
    finished = _multiple_choice([one for one in read if one[1].choices], column, key_kind)
    without_choices = [one for one in read if not one[1].choices]
    short = _short_answer(without_choices, column, matching, decimal, file.notes)
    by_id = {task.id: task for task in (*finished, *short)}
    file.notes += _unused_text(records, [*columns.values(), *choice_columns])
    return [by_id[task.id] for _, task in read if task.id in by_id]


FORMAT = BuiltInFormat("a table of questions", _load, test=_recognises)


def _unwrapped(records: Sequence[Fields]) -> Sequence[Fields]:
    """Return the records in `{"questions": […]}`."""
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
    return [Fields(item, path, at, unit="record") for at, item in enumerate(tables[0], 1)]


def _task(
    fields: Fields, columns: dict[str, str], choice_columns: list[str], set_name: str, number: int
) -> Task:
    """Make a task, with its keys as they were written."""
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
    """Read a tier or a domain. Omni-MATH's is a list of paths, such as Mathematics -> Algebra."""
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


def _short_answer(
    read: _Read, column: str, matching: str, decimal: str, notes: list[str]
) -> list[Task]:
    worked = 2 * sum("\\boxed" in task.answer for _, task in read) > len(read)
    if worked:  # MATH gives only a solution, with the key in a box
        read = [(fields, replace(task, answer=boxed(task.answer) or "")) for fields, task in read]
    mathematical = _is_mathematical([task.answer for _, task in read])
    if matching == "math" or (mathematical and not matching):
        decimal = decimal or "point"  # 3,5 is two roots
    tasks = []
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
        if (not keys[0] and published) or (mathematical and not matching and _is_prose(keys[0])):
            left_out.append(task.id)
            continue
        _check_keys(keys, fields, column, matching)
        ways = {matching or _matching_for(key, mathematical) for key in keys}
        way = ways.pop() if len(ways) == 1 else "math" if mathematical else "text"
        if way == "number":  # whoever wrote 3,5 will have it typed back
            keys += [key for key in as_written if stated_number(key) is None]
        reviewed = way == "text" and not published  # a public benchmark keeps its own matching
        keyed = replace(task, answer=keys[0], also_right=tuple(keys[1:]))
        tasks.append(replace(keyed, matching=way, review_near_misses=reviewed))
    if left_out:
        notes.append(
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
            raise fields.error(column, problem, "Fix it, or choose another matching.")
        if plain_name(column) == "solution" and not matching and _is_prose(key):
            problem = "is a worked solution, with no \\boxed{} answer"
            raise fields.error(column, problem, "Name the column of answers with answer=COLUMN.")
