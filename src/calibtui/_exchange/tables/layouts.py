"""Reads a table of forecasts, and reshapes it to one forecast and one outcome in each row."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

from calibtui._core.condition import PHASES
from calibtui._core.errors import InputError
from calibtui._exchange.tables import values
from calibtui._exchange.tables.columns import REQUIRED, Chosen, is_name_of, likeness
from calibtui._files.sheet import (
    HEADER_WITHIN,
    BadTable,
    HeaderSpec,
    Sheet,
    as_text,
    check_size,
    listed,
)
from calibtui._files.table import Objects, read_table

_MANY_KEYS = 20  # more than this are ids, not the names of fields


def read_sheet(path: Path, chosen: Chosen, only: str) -> Sheet:
    spec = HeaderSpec(
        "forecasts",
        likeness=lambda cells: likeness(_ungrouped(cells), chosen),
        is_header=lambda cells: _is_header(_ungrouped(cells), chosen),
        holds_fractions=lambda name: likeness([name], {}, "confidence") > 0,
        sheet_option="--sheet NAME",
    )
    table = read_table(path, spec, only)
    return _as_sheet(path, table) if isinstance(table, Objects) else table


def _ungrouped(cells: Sequence[str]) -> list[str]:
    return [*cells, *next(iter(column_groups(cells).values()), {}).values()]


def _is_header(cells: Sequence[str], chosen: Chosen) -> bool:
    has_outcome = any(likeness(cells, chosen, one) for one in ("correct", "key", "episode"))
    return bool(has_outcome and likeness(cells, chosen, "confidence"))


def _as_sheet(path: Path, table: Objects) -> Sheet:
    """Flatten nested objects into columns with dotted names."""
    if not table.records:
        raise InputError(f"{path}: it is empty", "Copy or export it again, or leave it out.")
    form, unit = table.format, table.records[0].unit
    lines, records = (
        [one.line for one in table.records],
        [dict(one.values) for one in table.records],
    )
    if len(records) == 1 and (inner := _unwrapped(records[0], path)) is not None:
        form, records = "JSON", inner
    if len(set(lines)) != len(records):
        unit, lines = "record", list(range(1, len(records) + 1))
    flat = [dict(_flattened(record)) for record in records]
    header = list(dict.fromkeys(name for record in flat for name in record))
    check_size(path, len(flat), len(header))
    rows = [[record.get(name, "") for name in header] for record in flat]
    return Sheet(path, form, header, lines, rows, unit, table.notes)


def _unwrapped(document: dict[str, Any], path: Path) -> list[dict[str, Any]] | None:
    """Find the records in `{"model": …, "results": […] or {id: …}}`, or in a pandas layout."""
    names, data = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(data, list):
        _same_length([names, *data], path)
        return [dict(zip(map(str, names), row, strict=True)) for row in data]
    keyed = {key: value for key, value in document.items() if _holds_keyed_forecasts(value)}
    if len(keyed) == 1 or any(len(records) > 1 for records in keyed.values()):
        document = document | {key: _with_ids(records) for key, records in keyed.items()}
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):
        if not likeness(list(document), {}, "confidence"):
            return _with_ids(document)
        index = dict.fromkeys(key for column in values for key in column)
        return [{name: column.get(key) for name, column in document.items()} for key in index]
    shared = {key: value for key, value in document.items() if not isinstance(value, list | dict)}
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if likeness(list(lists), {}, "confidence"):
        _same_length(list(lists.values()), path)
        rows = zip(*lists.values(), strict=True)
        return [shared | dict(zip(lists, row, strict=True)) for row in rows]
    tables = [
        key
        for key, items in lists.items()
        if items
        and all(isinstance(item, dict) for item in items)
        and (len(lists) == 1 or likeness(list(items[0]), {}, "confidence"))
    ]
    if len(tables) > 1:
        raise InputError(
            f"{path}: it holds several tables ({listed(tables)})", "Save each as its own file."
        )
    if not tables or likeness(list(shared), {}) > likeness(list(lists[tables[0]][0]), {}) + 3:
        return None
    # A figure beside the records is a total, and would pass for each record's own.
    about = {key: value for key, value in shared.items() if isinstance(value, str) and key != "id"}
    return [about | record for record in lists[tables[0]]]


def _holds_keyed_forecasts(value: Any) -> bool:
    if not (isinstance(value, dict) and value):
        return False
    if not all(isinstance(record, dict) for record in value.values()):
        return False
    names = {name for record in islice(value.values(), 20) for name, _ in _flattened(record)}
    return len(value) > _MANY_KEYS or likeness(list(names), {}, "confidence") > 0


def _with_ids(records: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"id": key, **record} for key, record in records.items()]


def _same_length(lists: Sequence[Any], path: Path) -> None:
    if not all(isinstance(one, list) and len(one) == len(lists[0]) for one in lists):
        raise InputError(f"{path}: its lists differ in length", "Save it as a list of records.")


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterable[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict) and prefix.count(".") < 3:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield as_text(f"{prefix}{key}"), as_text(value)


_SEPARATOR = re.compile(r"[ _.:/-]+")
_MOST_GROUPS = 1_000
_MOST_OPTIONS = 10
_MANY_ROWS = 100
_LEAST_KAPPA = 0.1
_MOST_STRAY = 0.05  # of responses, such as a code for running out of time

_Groups = dict[str, dict[int, str]]  # by name: its columns' places, and their names without it


def column_groups(header: Sequence[str]) -> _Groups:
    """Find sets of columns such as alpha_confidence and alpha_correct, or conf_1 and correct_1."""
    splits = [
        [(name[: gap.start()], name[gap.end() :]) for gap in _SEPARATOR.finditer(name[:200])]
        for name in header[: HEADER_WITHIN * _MOST_GROUPS]
    ]
    for ways in (splits, [[pair[::-1] for pair in reversed(way)] for way in splits]):
        names = {
            next((name for name, rest in way if is_name_of("correct", rest)), "") for way in ways
        }
        groups: _Groups = {}
        for at, way in enumerate(ways):
            if own := [(name, rest) for name, rest in way if name and name in names]:
                name, rest = own[-1]  # the longest, so that gpt-4-mini is not taken for gpt-4
                groups.setdefault(name, {})[at] = rest
        groups = {
            name: own for name, own in groups.items() if likeness([*own.values()], {}, "confidence")
        }
        if groups:
            return groups
    return {}


def to_long_form(sheet: Sheet, chosen: Chosen) -> Sheet:
    """Give a table that has columns for each participant a row for each instead."""
    if not chosen.keys().isdisjoint(REQUIRED) or not (groups := column_groups(sheet.header)):
        return sheet
    grouped = {at for own in groups.values() for at in own}
    shared = [at for at in range(len(sheet.header)) if at not in grouped]
    header = [sheet.header[at] for at in shared]
    rest = header if len(groups) > 1 else sheet.header
    if all(likeness(rest, {}, field) for field in REQUIRED):
        return sheet
    fields = ("participant", "condition", "task_set")
    if {name.lower() for name in groups} <= set(PHASES):
        field = "phase"
    elif free := [one for one in fields if one not in chosen and not likeness(header, {}, one)]:
        field = free[0]
    else:
        return sheet
    names = list(dict.fromkeys(name for own in groups.values() for name in own.values()))
    check_size(sheet.path, len(sheet.rows) * len(groups), len(header) + len(names))
    common = [[row[at] for at in shared] for row in sheet.rows]
    if field in ("participant", "phase") and not any(
        likeness(header, chosen, one) for one in ("task", "question")
    ):  # a row is still one task for all of them
        whole = sha256(repr(sheet.rows).encode()).hexdigest()[:6]
        header.append("task")
        common = [[*cells, f"row-{whole}-{at}"] for at, cells in enumerate(common, 1)]
    rows = []
    for group, own in groups.items():
        place = {name: at for at, name in own.items()}
        for cells, row in zip(common, sheet.rows, strict=True):
            rows.append(
                [*cells, *(row[place[one]] if one in place else "" for one in names), group]
            )
    note = f"Took the {field.replace('_', ' ')} from the columns' names: {listed(groups)}."
    return sheet._replace(
        header=[*header, *names, field],
        rows=rows,
        lines=sheet.lines * len(groups),
        notes=(*sheet.notes, note),
    )


def options_in(sheet: Sheet, found: dict[str, int]) -> set[str]:
    """Return the few answers that every item chose among, or none if it was not such a choice."""
    if "key" not in found or "answer" not in found:
        return set()
    keys = set(_codes(sheet, found["key"])) - {""}
    answers = Counter(filter(None, _codes(sheet, found["answer"])))
    stray = sum(count for answer, count in answers.items() if answer not in keys)
    # With 7 strengths of stimulus and 2 responses, an equal code would be a coincidence.
    all_given = keys <= answers.keys() or answers.total() < _MANY_ROWS
    alike = stray <= _MOST_STRAY * answers.total() and all_given
    return keys if alike and 2 <= len(keys) <= _MOST_OPTIONS else set()


def with_outcomes(sheet: Sheet, found: dict[str, int], options: set[str], chosen: Chosen) -> Sheet:
    """Add a last column that says whether the answer was the key. A stray answer gets none."""
    key, answer = (sheet.header[found[field]] for field in ("key", "answer"))
    if sheet.rows and not options:
        raise BadTable(
            f"{sheet.path}: no column holds whether each attempt succeeded, and {answer} cannot "
            f"be checked against {key}, since they are not the same few choices",
            "Add a column of 1s and 0s named correct.",
        )
    keys, answers = _codes(sheet, found["key"]), _codes(sheet, found["answer"])
    pairs = zip(keys, answers, strict=True)
    right = [str(one == other) if one and other in options else "" for one, other in pairs]
    graded = len(right) - right.count("")
    if graded >= _MANY_ROWS and "key" not in chosen:
        chance = sum(keys.count(one) * answers.count(one) for one in options) / len(keys) ** 2
        if right.count("True") / graded - chance < _LEAST_KAPPA * (1 - chance):
            raise BadTable(
                f"{sheet.path}: {answer} is the same as {key} no more often than by chance, so "
                f"{key} may not be the right answer",
                f"If it is, pass --column key={key}. If not, add a column named correct.",
            )
    rows = [[*row, outcome] for row, outcome in zip(sheet.rows, right, strict=True)]
    return sheet._replace(header=[*sheet.header, f"({answer} is {key})"], rows=rows)


def _codes(sheet: Sheet, at: int) -> list[str]:
    return values.read_each(sheet, at, values.code)
