"""Reads a table from CSV, TSV, JSON, JSON Lines, xlsx or Parquet, told apart by content."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from calibtui._core.errors import InputError, to_install
from calibtui._files.fields import Fields
from calibtui._files.json_records import objects_in
from calibtui._files.sheet import (
    HEADER_WITHIN,
    MAX_ROWS,
    HeaderSpec,
    Line,
    Sheet,
    find_header,
    too_large,
    under_header,
)
from calibtui._files.text import (
    MAX_DATASET_BYTES,
    MEGABYTE,
    UNICODE,
    WINDOWS_1252,
    decode,
    read_unpacked,
)
from calibtui._files.workbooks import is_workbook, read_workbook

_MAX_OBJECTS = 20_000_000  # two bytes of JSON can take sixty in memory
_MAX_UNPACKED_BYTES = 5 * MAX_DATASET_BYTES
_JSON = re.compile(r'\s*(?:\{|\[\s*(?:[\[{\]"]|\d+\s*[,\]])|\Z)')
_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)  # Excel's own first line
_NOT_UNICODE = "It is not UTF-8, so was read as Windows-1252. Check any accented names."


class Objects(NamedTuple):
    """A table whose records keep their types and nesting."""

    format: str
    records: list[Fields]
    notes: tuple[str, ...] = ()
    encoding: str = ""


def read_table(path: Path, spec: HeaderSpec, sheet: str = "") -> Sheet | Objects:
    """Read JSON and Parquet as objects, and the rest as rows of text under a header.

    `sheet` chooses among a workbook's.
    """
    if path.is_file() and is_workbook(path):
        return read_workbook(path, spec, sheet)
    data = read_unpacked(path, MAX_DATASET_BYTES)
    if data[:5] in (b"PAR1\x15", b"PAR1"):
        return Objects("Parquet", _read_parquet(path, data))
    text, encoding = decode(data, path, (*UNICODE, WINDOWS_1252))
    notes = (_NOT_UNICODE,) * (encoding == WINDOWS_1252)
    if _JSON.match(text):
        if text.count("{") > _MAX_OBJECTS:
            raise too_large(path)
        form = "JSON" if text.lstrip().startswith("[") else "JSONL"
        return Objects(form, objects_in(text, path), notes, encoding)
    is_named_json = {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes}
    if is_named_json and not _has_header(path, text, spec):
        objects_in(text, path)  # for its error, which says where the JSON is broken
    return read_separated(path, text, spec)._replace(notes=notes, encoding=encoding)


def _has_header(path: Path, text: str, spec: HeaderSpec) -> bool:
    return any(spec.is_header(cells) for one in _SEPARATORS for _, cells in _top(path, text, one))


def _top(path: Path, text: str, separator: str) -> list[Line]:
    return list(islice(_split(path, text[:100_000], separator, strict=False), HEADER_WITHIN))


def read_separated(path: Path, text: str, spec: HeaderSpec) -> Sheet:
    """Split CSV or TSV by the separator that best shows a header."""
    csv.field_size_limit(2**31 - 1)  # the whole text has a limit already
    separators = _SEPARATORS
    if declared := _DECLARED_SEPARATOR.match(text):
        separators, text = declared[1], text[declared.end() - 1 :]

    def fit(separator: str) -> tuple[int, int]:
        top = _top(path, text, separator)
        score, start = find_header(top, spec)
        return score, len(top[start][1]) if top else 0

    separator = max(separators, key=fit)
    rows = _split(path, text, separator)
    if separator == "\t":
        try:
            rows = iter(list(islice(rows, MAX_ROWS + HEADER_WITHIN + 1)))
        except InputError:  # many programs write TSV with no quoting at all
            rows = ((n, line.split("\t")) for n, line in enumerate(text.split("\n"), 1))
    sheet = under_header(path, "TSV" if separator == "\t" else "CSV", rows, spec)
    return sheet._replace(separator=separator)


def _split(path: Path, text: str, separator: str, *, strict: bool = True) -> Iterator[Line]:
    if strict and '" ' in text[:2000]:  # columns padded to line up
        text = re.sub(rf'(?<!")" +(?=\n|{re.escape(separator)} *")', '"', text)
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quoted cell is not closed where it should be",
            'Write a quote inside a cell as "". If the file was cut short, copy it again.',
        ) from None


def _read_parquet(path: Path, content: bytes) -> list[Fields]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"{path}: reading Parquet needs pyarrow",
            f"{to_install('parquet')}, or save the file as JSONL or CSV.",
        ) from None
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
    return [Fields(row, path, number, "row") for number, row in enumerate(rows, 1)]
