"""A question's choices, and which of them its key means."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from calibtui._files.fields import Fields, brief
from calibtui._files.records import list_in, plain_name
from calibtui._tasks.questions.cells import as_text, cell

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
    """Empty for a question that has none."""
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
    """We letter them ourselves."""
    bare = []
    for letter, choice in zip(ascii_uppercase, choices, strict=False):
        found = _MARKED.fullmatch(choice)
        if not found or found[1].upper() != letter:
            return tuple(choices)
        bare.append(found[2])
    return tuple(bare)


def letters_of(
    rows: Sequence[tuple[Fields, str, tuple[str, ...]]], column: str, kind: str
) -> list[str]:
    """The letter of each (record, key, choices). One reading must suit the whole column."""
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
    """Other letters whose choice is the right one over again."""
    right = choices[ascii_uppercase.index(letter)]
    if choices.count(right) == 1:
        return ()
    lettered = zip(ascii_uppercase, choices, strict=False)
    return tuple(one for one, choice in lettered if choice == right and one != letter)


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
