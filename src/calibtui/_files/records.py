"""The records of a file, whatever kind of file it is."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from calibtui._core.errors import InputError, to_install
from calibtui._files.fields import Fields
from calibtui._files.grid import MAX_ROWS, HeaderSpec, Sheet, too_large
from calibtui._files.separated import decode_legacy, read_separated
from calibtui._files.text import (
    MAX_DATASET_BYTES,
    MEGABYTE,
    objects_in,
    read_bytes,
    read_text,
    without_fence,
)
from calibtui._files.workbooks import is_workbook, read_workbook

_Item = TypeVar("_Item")

_MAX_UNPACKED_BYTES = 5 * MAX_DATASET_BYTES
_JSON = re.compile(r'(?:\s*(?:#|//).*\n)*+\s*(?:\{|\[\s*(?:[\[{\]"]|\d+\s*[,\]])|version https:)')
_QUOTED = re.compile(r"'(?:[^'\\]++|\\.)*+'" r'|"(?:[^"\\]++|\\.)*+"')


class Noted(list[_Item]):
    """Records or tasks, with what the user should be told of how they were read."""

    def __init__(self, items: Iterable[_Item] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(items)
        self.notes = list(notes)


@dataclass(frozen=True)
class TableRow(Fields):
    unit: str = "row"
    separator: str = ""
    from_spreadsheet: bool = False  # then every value is text, and may have been "corrected"

    def where(self, key: str = "") -> str:
        return f"{self.path}, {self.unit} {self.line}"


def read_records(path: Path, names: Collection[str] = (), sheet: str = "") -> Noted[Fields]:
    """JSON, JSONL, CSV, TSV, xlsx or Parquet, told by content.

    `names` are those of likely columns. They tell a header from the titles above it.
    """
    if _is_parquet(path):
        return _parquet(path)
    sought = _sought({plain_name(name) for name in names})
    if path.is_file() and is_workbook(path):
        return _rows(read_workbook(path, read_bytes(path, MAX_DATASET_BYTES), sought, sheet))
    if sheet:
        raise InputError(f"{path}: it is not a workbook", "Leave out the option sheet.")
    notes: list[str] = []
    suffixes = {suffix.lower() for suffix in path.suffixes}
    legacy = (lambda data: _western(data, path, notes)) if suffixes & {".csv", ".tsv"} else None
    text = without_fence(read_text(path, legacy=legacy))
    if _JSON.match(text) or not text.strip():
        return Noted(Fields(row.fields, path, row.line) for row in objects_in(text, path))
    table = read_separated(path, text, sought)
    if suffixes & {".json", ".jsonl", ".ndjson"} and not sought.is_header(table.header):
        objects_in(text, path)  # for its error, which says where the JSON is broken
    return _rows(table._replace(notes=tuple(notes)))


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`Question ID`, `questionId` and `question_id` are one name."""
    return re.sub(r"[\W_]+", "", name[:100].casefold())


def list_in(value: object) -> list[Any] | None:
    """A list, or one that was written into a cell by JSON, Python or numpy. Otherwise None."""
    if isinstance(value, list):
        return value
    text = value.strip() if isinstance(value, str) else ""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(text))
    with (
        suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        # numpy leaves out the commas, and Python would join its items into one.
        if not _QUOTED.sub("", text[1:-1]).strip(", \n"):
            items = _QUOTED.findall(text)
            return [ast.literal_eval(item) if "\\" in item else item[1:-1] for item in items]
        if isinstance(found := ast.literal_eval(text), list):
            return found
    return None


def _sought(names: set[str]) -> HeaderSpec:
    def likeness(cells: Sequence[str]) -> int:
        return len(names.intersection(map(plain_name, cells)) - {""})

    return HeaderSpec(
        "tasks",
        # One word proves nothing: a title may be "Question", or a cell "A".
        likeness=lambda cells: count if (count := likeness(cells)) > 1 else 0,
        is_header=lambda cells: likeness(cells) > 1,
        holds_fractions=lambda name: False,
        sheet_option="the option sheet=NAME",
    )


def _rows(sheet: Sheet) -> Noted[Fields]:
    sheet.refuse_totals()
    named = [(at, name) for at, name in enumerate(sheet.header) if name]
    records: Noted[Fields] = Noted(notes=sheet.notes)
    for row, (line, cells) in enumerate(zip(sheet.lines, sheet.rows, strict=True)):
        values: dict[str, str] = {}
        for at, name in named:
            if values.setdefault(name, cells[at]) != cells[at]:
                raise sheet.refuse(row, f"two columns named {name!r} differ", "Rename one.")
        records.append(
            TableRow(
                values,
                sheet.path,
                line,
                unit=sheet.unit,
                separator=sheet.separator,
                from_spreadsheet=True,
            )
        )
    return records


def _western(data: bytes, path: Path, notes: list[str]) -> str:
    """Excel's plain CSV. Other alphabets come in runs, and a guess would garble every key."""
    text = decode_legacy(data, path, notes)
    if found := re.search("[\xa1-\xff]{3}|[\x80-\x9f]", text):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text", "Save the file as CSV UTF-8.")
    return text


def _is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:  # a fault is reported when it is read in full
        return file.read(5) in (b"PAR1\x15", b"PAR1")
    return False


def _parquet(path: Path) -> Noted[Fields]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"{path}: reading Parquet needs pyarrow",
            f"{to_install('parquet')}, or save the file as JSONL or CSV.",
        ) from None
    content = read_bytes(path, MAX_DATASET_BYTES)
    rows: list[dict[str, Any]] = []
    unpacked = 0
    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        if table.metadata.num_rows > MAX_ROWS:
            raise too_large(path)
        for batch in table.iter_batches(256, use_threads=False):
            if (unpacked := unpacked + batch.nbytes) > _MAX_UNPACKED_BYTES:
                limit = _MAX_UNPACKED_BYTES // MEGABYTE
                raise InputError(f"{path}: larger, unpacked, than {limit} MB", "Split it.")
            rows += batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise InputError(
            f"{path}: the Parquet data is damaged or cut short", "Download or copy it again."
        ) from None
    return Noted(TableRow(row, path, number) for number, row in enumerate(rows, 1))
