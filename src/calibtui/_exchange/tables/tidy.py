"""Writes rows as CSV or JSONL, with no cell that a spreadsheet would run."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TextIO

from calibtui._core.text import printable

Format = Literal["csv", "jsonl"]
Value = str | float | bool | None

# A spreadsheet set to semicolons starts a new cell at each one, even inside quotes.
# Text that already looks guarded is guarded again, so that `unguarded` is exact.
_FORMULA = r"""(?=[\s"']*[=+\-@＝＋－＠])"""
_NEEDS_GUARD = re.compile(rf"(^|;){_FORMULA}")
_GUARD = re.compile(rf"(^|;)'{_FORMULA}")


def write_rows(
    out: TextIO, form: Format, columns: Sequence[str], rows: Iterable[Mapping[str, Value]]
) -> None:
    if form == "jsonl":
        out.writelines(json.dumps({name: row.get(name) for name in columns}) + "\n" for row in rows)
        return
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def unguarded(cell: str) -> str:
    return _GUARD.sub(r"\1", cell) if "'" in cell else cell


def _cell(value: Value) -> str | float | None:
    if not isinstance(value, str):
        return int(value) if isinstance(value, bool) else value
    return _NEEDS_GUARD.sub(r"\1'", printable(value).replace("\n", " "))
