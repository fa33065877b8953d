"""A table of forecasts as text, whether it came as CSV, TSV, JSON, JSONL or xlsx."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from calibtui._core.errors import InputError
from calibtui._exchange.tables.columns import Chosen, likeness
from calibtui._exchange.tables.layouts import column_groups
from calibtui._files.sheet import (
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
    has_outcome = likeness(cells, chosen, "correct") or likeness(cells, chosen, "key")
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
    """The records in `{"model": …, "results": […] or {id: …}}`, or in one of pandas's layouts."""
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
