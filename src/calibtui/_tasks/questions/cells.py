"""A record's values as text, with an eye for what a spreadsheet may have done to them."""

import math
import re
from decimal import Decimal

from calibtui._core.errors import InputError
from calibtui._core.text import one_line
from calibtui._files.fields import Fields, brief
from calibtui._files.records import TableRow
from calibtui._tasks.options import Options

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_MANGLED = re.compile(
    r"(?P<error>#(?:NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|N/A|SPILL!|ERROR!|#{4,})|Err:5\d\d)"
    rf"|(?P<date>\d\d?-{_MONTH}|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d 00:00:00)"
    r"|(?P<time>\d\d?:\d\d:00(?: [AP]M)?)"
    r"|(?P<rounding>-?\d(?:[.,]\d+)?(?:E\+(?:1[1-9]|[2-9]\d)|(?<=\d{10})e\+\d+))"
)
_DAMAGE = {
    "error": "a spreadsheet's error",
    "date": "what a spreadsheet makes of 1/2 or 3-4, taking it for a date",
    "time": "what a spreadsheet makes of 3:4, taking it for a time",
    "rounding": "a long number that a spreadsheet has rounded",
}
# How people keep a spreadsheet from meddling.
_PROTECTED = re.compile(r"'([=+@-].*|[\d/:.-]+)(?<!')" r'|="(.+)"')
_EITHER_MARK = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_WITH_COMMA = re.compile(r"-?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+ ?%?|-?[1-9]\d{0,2}(?:\.\d{3})+")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def one_of(options: Options, name: str, values: tuple[str, ...]) -> str:
    value = options.text(name).lower()
    if value and value not in values:
        listed = ", ".join(filter(None, values))
        raise InputError(f"The option {name} cannot be {value!r}", f"Choose from {listed}.")
    return value


def title_of(question: str) -> str:
    return one_line(question[:80], 60)


def cell(fields: Fields, column: str) -> str:
    return as_text(fields.values.get(column), fields, column)


def as_text(value: object, fields: Fields, column: str) -> str:
    if isinstance(value, str):
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise fields.error(column, "holds half of a surrogate pair", "Mend the \\u escape.")
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float | Decimal):
        return str(value).removesuffix(".0")
    raise fields.error(column, f"must be text or a number, not {brief(value)}", "Put it in quotes.")


def unmangled(text: str, fields: Fields, column: str) -> str:
    """A key or a choice. What was typed cannot be recovered, so damage is refused."""
    if not (isinstance(fields, TableRow) and fields.from_spreadsheet):
        return text
    if found := _MANGLED.fullmatch(text):
        raise fields.error(
            column,
            f"is {brief(text)}, which looks like {_DAMAGE[found.lastgroup or '']}",
            "Format the column as Text and type it again. If it is meant, add the option verbatim.",
        )
    if found := _PROTECTED.fullmatch(text):
        return found[1] or found[2]
    return text


def with_decimal_point(key: str, fields: Fields, column: str, decimal: str) -> str:
    """3,5 is 3.5 in a file with semicolons, which is how such countries' spreadsheets save."""
    if decimal == "point" or not _WITH_COMMA.fullmatch(key):
        return key
    if not decimal:
        if not (isinstance(fields, TableRow) and fields.separator):
            return key
        semicolons = fields.separator == ";"
        if not semicolons and ("," not in key or _THOUSANDS.fullmatch(key)):
            return key
        if not semicolons or _EITHER_MARK.fullmatch(key):
            raise fields.error(
                column,
                f"is {brief(key)}, which depends on the decimal mark",
                "Add the option decimal=comma or decimal=point.",
            )
    return key.replace(".", "").replace(",", ".")
