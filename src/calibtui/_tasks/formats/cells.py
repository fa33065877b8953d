"""Reads the cells of a question: text, choices and keys, and what a spreadsheet did to them."""

import ast
import json
import math
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from string import ascii_uppercase
from typing import Any

from calibtui._core.text import lettered, one_line
from calibtui._files.fields import Fields, brief
from calibtui._tasks.formats.base import plain_name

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
_QUOTED = re.compile(r"'(?:[^'\\]++|\\.)*+'" r'|"(?:[^"\\]++|\\.)*+"')
_EITHER_MARK = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_WITH_COMMA = re.compile(r"-?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+ ?%?|-?[1-9]\d{0,2}(?:\.\d{3})+")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def title_of(question: str) -> str:
    return one_line(question[:80], 60)


def cell(fields: Fields, column: str) -> str:
    return as_text(fields.values.get(column), fields, column)


def as_text(value: object, fields: Fields, column: str) -> str:
    if isinstance(value, str):
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise fields.error(column, "holds half of a surrogate pair", "Fix the \\u escape.")
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float | Decimal):
        return str(value).removesuffix(".0")
    raise fields.error(column, f"must be text or a number, not {brief(value)}", "Put it in quotes.")


def unmangled(text: str, fields: Fields, column: str) -> str:
    """Return a key or a choice, or refuse one that a spreadsheet has changed beyond recovery."""
    if not fields.from_spreadsheet:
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
    """Turn a decimal comma into a point. In a file with semicolons, 3,5 is 3.5."""
    if decimal == "point" or not _WITH_COMMA.fullmatch(key):
        return key
    if not decimal:
        if not fields.separator:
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


KEY_KINDS = ("letter", "text", "0", "1")  # the last two are positions, by where they start

_MARKED = re.compile(r"\(?([A-Za-z])[).:]\s*(.+)", re.S)
_LETTER = re.compile(r"(?:(?:option|choice)[ _]?)?\(?([a-z])[).]?", re.I)
_READ_AS = {
    "letter": "letters",
    "text": "the choices' own text",
    "0": "positions from 0",
    "1": "positions from 1",
}


def choices_of(fields: Fields, columns: Sequence[str]) -> tuple[str, ...]:
    """Return a question's choices, which may be none."""
    if len(columns) == 1:
        items = _items(fields, columns[0])
        choices = [as_text(item, fields, columns[0]) for item in items]
    else:
        choices = [cell(fields, column) for column in columns]
    while choices and not choices[-1]:
        choices.pop()
    if not all(choices):
        column = columns[choices.index("")] if len(columns) > 1 else columns[0]
        raise fields.error(column, "leaves a gap among the choices", "Fill it in, or close it.")
    if len(choices) == 1 or len(choices) > len(ascii_uppercase):
        raise fields.error(
            columns[0],
            f"holds {len(choices)} choice{'s' * (len(choices) > 1)}",
            'Give 2 to 26, as ["a", "b"], or with | or a new line between them.',
        )
    return _without_letters(choices)


def _items(fields: Fields, column: str) -> Sequence[object]:
    value = fields.values.get(column)
    if isinstance(value, dict):  # {"A": …, "B": …}, or ARC's {"text": […], "label": […]}
        if isinstance(value.get("text"), list):
            return list(value["text"])
        given = {name.upper(): item for name, item in value.items()}
        if set(given) == set(ascii_uppercase[: len(given)]):
            return [given[letter] for letter in sorted(given)]
    if (items := list_in(value)) is not None:
        return items
    text = cell(fields, column)
    for mark in "\n|;":
        if mark in text:
            return [part for part in text.split(mark) if mark != "\n" or part.strip()]
    return [text]


def _without_letters(choices: list[str]) -> tuple[str, ...]:
    """Strip "A.", "B." and so on from the choices, since we letter them ourselves."""
    bare = []
    for letter, choice in lettered(choices).items():
        found = _MARKED.fullmatch(choice)
        if not found or found[1].upper() != letter:
            return tuple(choices)
        bare.append(found[2])
    return tuple(bare)


def letters_of(
    rows: Sequence[tuple[Fields, str, tuple[str, ...]]], column: str, kind: str
) -> list[str]:
    """Find the letter of each (record, key, choices). One reading must suit the whole column."""
    kinds = [kind] if kind else list(KEY_KINDS)
    if not kind and re.search("index|idx", plain_name(column)):
        kinds = ["0", "1"]
    readings: dict[str, list[str]] = {one: [] for one in kinds}
    for fields, key, choices in rows:
        suited = list(readings)
        for one in suited:
            if letter := _letter(key, choices, one):
                readings[one].append(letter)
            else:
                del readings[one]
        if not readings:
            raise fields.error(
                column,
                f"is {brief(key)}, which is none of its {len(choices)} choices",
                f"Give every key in one way: as {' or '.join(_READ_AS[one] for one in suited)}. "
                "If these are not choices, add the option choices=none.",
            )
    for (fields, key, _), *letters in zip(rows, *readings.values(), strict=True):
        if len(set(letters)) > 1:
            raise fields.error(
                column,
                f"is {brief(key)}, and the keys could be "
                f"{' or '.join(_READ_AS[one] for one in readings)}",
                f"Add the option {' or '.join(f'keys={one}' for one in readings)}.",
            )
    return next(iter(readings.values()))


def twins_of(letter: str, choices: tuple[str, ...]) -> tuple[str, ...]:
    """List the other letters whose choice is the same as the right one."""
    texts = lettered(choices)
    return tuple(one for one in texts if texts[one] == texts[letter] and one != letter)


def _letter(key: str, choices: tuple[str, ...], kind: str) -> str:
    at = -1
    if kind == "text":
        alike = [choice for choice in choices if choice.casefold() == key.casefold()]
        if key in choices or len(set(alike)) == 1:
            at = choices.index(key if key in choices else alike[0])
    elif kind != "letter":
        if found := re.fullmatch(r"(\d\d?)(?:\.0+)?", key):
            at = int(found[1]) - int(kind)
    elif found := _LETTER.fullmatch(key) or _MARKED.fullmatch(key):
        at = ord(found[1].upper()[0]) - ord("A")
        if found.re is _MARKED and choices[at : at + 1] != (found[2],):
            return ""
    return ascii_uppercase[at] if 0 <= at < len(choices) else ""


def list_in(value: object) -> list[Any] | None:
    """Return a list, or one that JSON, Python or numpy wrote into a cell. Otherwise None."""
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
