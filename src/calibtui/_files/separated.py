"""CSV and TSV, whatever the separator."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from calibtui._core.errors import InputError
from calibtui._files.grid import (
    HEADER_WITHIN,
    MAX_ROWS,
    HeaderSpec,
    Line,
    Sheet,
    find_header,
    under_header,
)

_SEPARATORS = ",;\t|"
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)  # Excel's own first line


def decode_legacy(data: bytes, path: Path, notes: list[str]) -> str:
    """For text that is not Unicode. The user is told of the guess."""
    if b"\0" in data:
        hint = "Save it as .xlsx or CSV." if data[:2] == b"\xd0\xcf" else "Save it as CSV or JSONL."
        raise InputError(f"{path}: it is neither text nor a format that calibtui reads", hint)
    notes.append("It is not all UTF-8, so was read as Windows-1252. Check any accented names.")
    # Line by line, since files in both encodings get joined.
    return "".join(map(_legacy_line, data.splitlines(keepends=True)))


def _legacy_line(line: bytes) -> str:
    for encoding in ("utf-8", "cp1252"):
        with suppress(UnicodeDecodeError):
            return line.decode(encoding)
    return line.decode("latin-1")


def read_separated(path: Path, text: str, sought: HeaderSpec) -> Sheet:
    csv.field_size_limit(2**31 - 1)  # the whole text has a limit already
    separators = _SEPARATORS
    if declared := _HINT.match(text):
        separators, text = declared[1], text[declared.end() - 1 :]
    sample = text[:100_000]

    def fit(separator: str) -> tuple[int, int]:
        top = list(islice(_split(path, sample, separator, strict=False), HEADER_WITHIN))
        score, start = find_header(top, sought)
        return score, len(top[start][1]) if top else 0

    separator = max(separators, key=fit)
    rows = _split(path, text, separator)
    if separator == "\t":
        try:
            rows = iter(list(islice(rows, MAX_ROWS + HEADER_WITHIN + 1)))
        except InputError:  # many programs write TSV with no quoting at all
            rows = ((n, line.split("\t")) for n, line in enumerate(text.split("\n"), 1))
    sheet = under_header(path, "TSV" if separator == "\t" else "CSV", rows, sought)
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
