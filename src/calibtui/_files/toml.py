"""A table of a TOML file, read with errors that name the line and the nearest valid name."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from calibtui._core.errors import InputError, did_you_mean
from calibtui._files.fields import brief

T = TypeVar("T")


@dataclass(frozen=True)
class Places:
    """tomllib keeps no positions, so they are found again in the text."""

    path: Path
    text: str
    original: Collection[str] = ()  # keys whose values are those under [original]

    def __call__(self, *keys: str) -> str:
        """Each of `keys`, a key or a value, is looked for after the one before it."""
        bare = re.sub(r"""("[^"\n]*"|'[^'\n]*')|#.*""", lambda found: found[1] or "", self.text)
        at = None
        keys = ("original", *keys) if keys and keys[0] in self.original else keys
        for key in keys:
            word = re.escape(key)
            pattern = rf"""(?:^|(?<=[\s\[{{,.])){word}(?=\s*[=.\]])|(["']){word}\1"""
            if found := re.compile(pattern, re.M).search(bare, at or 0):
                at = found.end()
        line = "" if at is None else f", line {bare.count(chr(10), 0, at) + 1}"
        return f"{self.path}{line}"


@dataclass(frozen=True)
class Table:
    values: Mapping[str, Any]
    places: Places
    trail: tuple[str, ...] = ()  # the keys that lead to it

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def error(self, key: str, problem: str, hint: str) -> InputError:
        return InputError(f"{self.places(*self.trail, key)}: {key!r} {problem}", hint)

    @contextmanager
    def blaming(self, *keys: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            where = self.places(*self.trail, *keys)
            raise InputError(f"{where}: {error.cause}", error.hint) from None

    def allow_only(self, known: Collection[str], owner: str) -> None:
        for key in self.values:
            if key not in known:
                near = did_you_mean(key.lower().replace("-", "_"), known)
                raise self.error(
                    key, f"is not a key of {owner}", f"{near}The keys are {', '.join(known)}."
                )

    def get(self, key: str, kind: Any, default: T, wanted: str) -> T:
        """`wanted` describes the type in words."""
        if key not in self:
            return default
        value = self.values[key]
        try:
            converted: T = msgspec.convert(value, kind)
        except msgspec.ValidationError:
            if isinstance(value, str) and _fits_without_quotes(value, kind):
                problem = f"cannot be {brief(value)}, which its quotes make text"
                raise self.error(key, problem, f"Write {key} = {value}, without quotes.") from None
            raise self.error(key, f"cannot be {brief(value)}", f"Give {wanted}.") from None
        return converted

    def text(self, key: str, default: str = "") -> str:
        return self.get(key, str, default, "text, in quotes").strip()

    def count(self, key: str, most: int, least: int = 1) -> int | None:
        wanted = f"a whole number from {least} to {most:,}, without quotes"
        value: int | None = self.get(key, int, None, wanted)
        if value is not None and not least <= value <= most:
            raise self.error(key, f"cannot be {value}", f"Give {wanted}.")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        """One alone need not be in a list."""
        value = self.values.get(key, [])
        items = value if isinstance(value, list) else [value]
        if not all(type(item) in (str, int) for item in items):
            raise self.error(key, f"cannot be {brief(value)}", f'Write {key} = ["a", "b"].')
        return tuple(str(item).strip() for item in items)

    def table(self, key: str) -> "Table":
        values: dict[str, Any] = self.get(key, dict[str, Any], {}, f"a table, under [{key}]")
        return Table(values, self.places, (*self.trail, key))

    def tables(self, key: str, short_for: str) -> list["Table"]:
        """A list of tables, in which plain text stands for a table with only that one key."""
        value, found = self.values.get(key, []), []
        for item in value if isinstance(value, list) else [value]:
            if not isinstance(item, str | dict):
                raise self.error(key, f"cannot hold {brief(item)}", "Put each name in quotes.")
            values = {short_for: item} if isinstance(item, str) else item
            found.append(Table(values, self.places, (*self.trail, key)))
        return found


def _fits_without_quotes(text: str, kind: Any) -> bool:
    try:
        msgspec.convert(tomllib.loads(f"value = {text[:100]}")["value"], kind)
    except (ValueError, msgspec.ValidationError):
        return False
    return True
