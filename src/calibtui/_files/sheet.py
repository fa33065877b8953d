"""Holds a table's cells as text, and finds its header among titles and notes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from calibtui._core.errors import InputError
from calibtui._core.text import one_line
from calibtui._files.fields import Fields

Line = tuple[int, list[str]]

MAX_ROWS = 1_000_000
MAX_CELLS = 50_000_000
HEADER_WITHIN = 50  # rows

_MOST_LISTED = 12
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|averages?|gesamt|summe)\W*", re.IGNORECASE)
_PERHAPS_TOTAL = re.compile(rf"{_TOTAL.pattern}|(?:mean|sum|avg|overall|all)\W*", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


class BadTable(InputError):
    """The file was read as a table, and something in it cannot be used."""


class HeaderSpec(NamedTuple):
    """How to know the wanted table among titles, notes and other sheets."""

    contents: str  # such as "forecasts"
    likeness: Callable[[Sequence[str]], int]  # of a row to its header
    is_header: Callable[[Sequence[str]], bool]
    sheet_option: str  # how the user chooses a sheet
    holds_fractions: Callable[[str], bool] = lambda name: False  # of a column, by name


class Sheet(NamedTuple):
    path: Path
    format: str
    header: list[str]
    lines: list[int]  # where each row starts
    rows: list[list[str]]  # each as long as the header
    unit: str = "line"
    notes: tuple[str, ...] = ()
    separator: str = ""
    encoding: str = ""

    def column(self, index: int) -> list[str]:
        return list(map(str.strip, map(itemgetter(index), self.rows)))

    def records(self) -> list[Fields]:
        """Return each row's cells by the names of their columns."""
        self.refuse_totals()
        named = [(at, name) for at, name in enumerate(self.header) if name]
        records = []
        for row, (line, cells) in enumerate(zip(self.lines, self.rows, strict=True)):
            values: dict[str, str] = {}
            for at, name in named:
                if values.setdefault(name, cells[at]) != cells[at]:
                    raise self.refuse(row, f"two columns named {name!r} differ", "Rename one.")
            records.append(Fields(values, self.path, line, self.unit, self.separator, True))
        return records

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def refuse(self, row: int, cause: str, hint: str) -> InputError:
        """Make the error for a row. If it looks like a row of totals, that is the cause."""
        if _PERHAPS_TOTAL.fullmatch(label := self._label(row)):
            cause = f"the row '{one_line(label, 20)}' looks like a total of the others"
            hint = "Remove that row."
        return BadTable(f"{self.path}, {self.place(row)}: {cause}", hint)

    def refuse_totals(self) -> None:
        """Refuse a row of totals at the foot. In lower case, `total` may be a task's id."""
        for row in range(max(1, len(self.rows) - 3), len(self.rows)):
            if _TOTAL.fullmatch(label := self._label(row)) and not label.islower():
                raise self.refuse(row, "", "")

    def _label(self, row: int) -> str:
        return next(filter(None, map(str.strip, self.rows[row])), "")


def find_header(rows: Sequence[Line], spec: HeaderSpec) -> tuple[int, int]:
    """Return the score and position of the row that looks most like the header."""
    scores = [spec.likeness(cells) for _, cells in rows]
    best = max(scores, default=0)
    return best, scores.index(best) if best else 0


def under_header(
    path: Path, form: str, rows: Iterator[Line], spec: HeaderSpec, unit: str = "line"
) -> Sheet:
    """Make a sheet of the rows, less titles, empty rows, comments and repeats of the header."""
    top = list(islice(rows, HEADER_WITHIN))
    _, start = find_header(top, spec)
    header = [name.strip() for name in top[start][1]] if top else []
    sheet = Sheet(path, form, header, [], [], unit)
    width, most = len(header), min(MAX_ROWS, MAX_CELLS // (len(header) or 1))
    first = header[0] if header else ""
    for part in (top[start + 1 :], rows):
        for line, cells in part:
            opening = cells[0].strip().lstrip("\ufeff") if cells else ""
            if not opening and not any(map(str.strip, cells)):
                continue
            if opening == first and [cell.strip() for cell in cells[1:]] == header[1:]:
                continue
            if opening.startswith("#") and not any(cells[1:]):
                continue
            if len(cells) != width:
                cells = _fitted(sheet, line, cells, spec)
            sheet.lines.append(line)
            sheet.rows.append(cells)
            if len(sheet.rows) > most:
                raise too_large(path)
    return sheet


def _fitted(sheet: Sheet, line: int, cells: list[str], spec: HeaderSpec) -> list[str]:
    width = len(sheet.header)
    if len(cells) > width and sheet.unit == "line":
        # An empty last cell can be pushed out by a number that was split at its comma.
        split = sheet.format == "CSV" and any(
            cells[at].strip() == "0" and re.fullmatch(r"[2-9]|\d{2,}", cells[at + 1])
            for at in range(width)
            if spec.holds_fractions(sheet.header[at])
        )
        if split or any(map(str.strip, cells[width:])):
            raise InputError(
                f"{sheet.path}, line {line}: {len(cells)} cells under {width} column names",
                'Put quotes around a cell that holds the separator, as in "0,85".',
            )
    return (cells + [""] * width)[:width]


def listed(names: Iterable[str], between: str = ", ") -> str:
    """Join names for a message, which stays short however many or long they are."""
    every = list(names)
    more = f" and {len(every) - _MOST_LISTED:,} more" if len(every) > _MOST_LISTED else ""
    return between.join(one_line(name, 30) for name in every[:_MOST_LISTED]) + more


def check_size(path: Path, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise too_large(path)


def too_large(path: Path) -> InputError:
    return InputError(
        f"{path}: over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells",
        "Split it.",
    )


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    return "" if value is None else str(value)
