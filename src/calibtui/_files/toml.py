"""Reads a TOML file into tables that know the line of each key and value."""

import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from calibtui._core.errors import InputError
from calibtui._files.fields import Fields, brief
from calibtui._files.text import MEGABYTE, read_text

MAX_TOML_BYTES = 20 * MEGABYTE

Trail = tuple[str | int, ...]  # the keys and list positions that lead to a value

# Comments and strings come first, so that the punctuation inside them means nothing.
_TOKEN = re.compile(
    r"""#.*|"{3}(?:[^\\]|\\[\s\S])*?"{3,5}|'{3}[\s\S]*?'{3,5}|"(?:[^"\\\n]|\\.)*"|'.*?'"""
    r"""|[\[\]{}=,\n]|[^\[\]{}=,\s#"']+"""
)


class Section(Fields, frozen=True, kw_only=True):
    """A table of a TOML or YAML file. The whole file is one."""

    lines: Callable[[], Mapping[Trail, int]] = dict  # called only when there is an error to place
    trail: Trail = ()
    sources: Mapping[str, "Section"] = {}  # for each key that was written in another table

    def where(self, *keys: str | int) -> str:
        """Name the nearest line that is known. In a list, text finds the item that holds it."""
        if keys and isinstance(keys[0], str) and keys[0] in self.sources:
            return self.sources[keys[0]].where(*keys)
        trail = list(self.trail)
        value: Any = self.values
        for key in keys:
            if isinstance(value, list) and isinstance(key, str):
                key = next((at for at, item in enumerate(value) if _holds(item, key)), -1)
            if not (isinstance(value, Mapping | list) and key in _keys_of(value)):
                break
            trail.append(key)
            value = value[key]  # type: ignore[index]
        found = (self.lines().get(tuple(trail[:end])) for end in range(len(trail), 0, -1))
        line = next(filter(None, found), None)
        return f"{self.path}, line {line}" if line else str(self.path)

    def table(self, key: str) -> "Section":
        """Return the table under this key, which is empty if it is not there."""
        values = self.values[key] if key in self else {}
        if not isinstance(values, dict):
            raise self.error(key, f"cannot be {brief(values)}", f"Give a table, under [{key}].")
        return self._child(key, values)

    def tables(self, key: str, short_for: str = "") -> list["Section"]:
        """Return a list of tables.

        With `short_for`, text stands for a table with only that key, and one needs no list.
        """
        items = self.values.get(key, [])
        if short_for and not isinstance(items, list):
            items = [items]
        allowed = (dict, str) if short_for else dict
        if not isinstance(items, list) or not all(isinstance(item, allowed) for item in items):
            if short_for:
                raise self.error(key, f"cannot be {brief(items)}", "Put each name in quotes.")
            raise self.error(key, "must be a list of tables", f"Start each with [[{key}]].")
        return [
            self._child(key, {short_for: item} if isinstance(item, str) else item, at)
            for at, item in enumerate(items)
        ]

    def inheriting(self, other: "Section", keys: Collection[str]) -> "Section":
        """Take from `other` those of `keys` that are not given here. Errors point there."""
        taken = {key: other for key in keys if key in other and key not in self}
        values = {**self.values, **{key: other.values[key] for key in taken}}
        return replace(self, values=values, sources={**self.sources, **taken})

    def without(self, *keys: str) -> "Section":
        kept = {key: value for key, value in self.values.items() if key not in keys}
        sources = {key: source for key, source in self.sources.items() if key in kept}
        return replace(self, values=kept, sources=sources)

    def _child(self, key: str, values: Mapping[str, Any], *position: int) -> "Section":
        if key in self.sources:
            return self.sources[key]._child(key, values, *position)
        return replace(self, values=values, trail=(*self.trail, key, *position), sources={})


def read_toml(path: Path) -> Section:
    text = read_text(path, MAX_TOML_BYTES)
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise _syntax_error(path, text, error) from None
    return Section(values, path, lines=cache(lambda: _find_lines(text)))


def _syntax_error(path: Path, text: str, error: Exception) -> InputError:
    where, problem = str(path), str(error)
    hint = "Give each key once, with text in straight quotes and code between ''' marks."
    # Before Python 3.14, tomllib gives the position only in its message.
    if found := re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", problem):
        rest = text.split("\n")[int(found[2]) - 1][int(found[3]) - 1 :]
        where = f"{path}, line {found[2]}"
        problem = f"{found[1]} at {brief(rest) if rest else 'the end of the line'}"
        if not rest[:1].isascii() and not rest[0].isprintable():
            name = unicodedata.name(rest[0], "character").lower()
            problem = f"an invisible {name}, U+{ord(rest[0]):04X}, in column {found[3]}"
            hint = "Delete it, or type an ordinary space. It comes with text that is pasted."
    return InputError(f"{where}: not valid TOML ({problem})", hint)


def _find_lines(text: str) -> dict[Trail, int]:
    """Find the line of each table, key and list item in valid TOML, since tomllib keeps none."""
    lines: dict[Trail, int] = {}
    lengths: Counter[Trail] = Counter()  # of each [[list of tables]] so far
    table: Trail = ()
    enclosing: list[Trail] = []  # the lists and inline tables that are open
    value: Trail | None = None  # None while a key or a header is being read
    key, line = "", 1

    def note(trail: Trail) -> Trail:
        for end in range(1, len(trail) + 1):
            lines.setdefault(trail[:end], line)
        return trail

    for token in _TOKEN.findall(f"{text}\n"):
        if token.startswith("#"):
            continue
        if token in ("]", "}") and enclosing:
            value = enclosing.pop()
        elif token == "\n":
            if key:
                table, key = note(_header(key, lengths)), ""
            value = value if enclosing else None
        elif value is None and token == "=":
            value, key = note((*(enclosing[-1] if enclosing else table), *_dotted(key))), ""
        elif value is None:
            key += token
        elif token in ("[", "{"):
            enclosing.append(note(value))
            value = (*value, 0) if token == "[" else None
        elif token == ",":
            value = (*value[:-1], value[-1] + 1) if isinstance(value[-1], int) else None
        else:
            note(value)
        line += token.count("\n")
    return lines


def _header(written: str, lengths: Counter[Trail]) -> Trail:
    *parents, name = _dotted(written.strip("[]"))
    trail: Trail = ()
    for parent in parents:
        trail += (parent, length - 1) if (length := lengths[*trail, parent]) else (parent,)
    trail += (name,)
    if written.startswith("[["):
        lengths[trail] += 1
        trail += (lengths[trail] - 1,)
    return trail


def _dotted(key: str) -> list[str]:
    """Split a key such as a."b.c" into its names."""
    names, level = [], tomllib.loads(f"{key} = 0")
    while level:
        ((name, level),) = level.items()
        names.append(name)
    return names


def _keys_of(value: Mapping[str, Any] | list[Any]) -> Collection[str | int]:
    return range(len(value)) if isinstance(value, list) else value.keys()


def _holds(item: object, text: str) -> bool:
    return text in map(str.strip, map(str, item.values() if isinstance(item, dict) else [item]))
