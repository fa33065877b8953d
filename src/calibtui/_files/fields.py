"""Typed access to a task's fields, with errors that name the file, the line and the mend."""

import ast
import re
import threading
import tomllib
import unicodedata
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from calibtui._core.errors import InputError, did_you_mean
from calibtui._files.text import MEGABYTE, read_text, without_fence

MAX_TOML_BYTES = 20 * MEGABYTE

_parsing = threading.Lock()

# Comments and one-line strings are matched so that quotes inside them open nothing.
_TOML_TEXT = re.compile(
    r'''#.*|"""(?:[^\\]|\\[\s\S])*?"{3,5}|\'{3}[\s\S]*?\'{3,5}|"(?:[^"\\\n]|\\.)*"|'.*?\''''
)
_TOML_KEY = re.compile(r"""\s*\[{0,2}\s*["']?([\w -]+?)["']?\s*[=.\]]""")
_TASK_HEADER = re.compile(r"\s*\[\[\s*task\s*\]\]")


@dataclass(frozen=True)
class Fields:
    """One TOML table or JSON object, and where it was written."""

    values: Mapping[str, Any]
    path: Path
    line: int | None = None
    key_lines: Mapping[str, int] = field(default_factory=dict)
    nested: bool = False  # a [[task]] table rather than a whole file

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def or_else(self, other: "Fields", key: str) -> "Fields":
        """These if they give the key, and otherwise any that hand it down."""
        return other if key in other and key not in self else self

    def where(self, key: str = "") -> str:
        line = self.key_lines.get(key, self.line)
        return f"{self.path}, line {line}" if line else str(self.path)

    def error(self, key: str, problem: str, hint: str) -> InputError:
        return InputError(f"{self.where(key)}: {key!r} {problem}", hint)

    def allow_only(self, known: Collection[str], owner: str) -> None:
        for key in self.values:
            if key not in known:
                hint = f"{did_you_mean(key.lower(), known)}The fields are {', '.join(known)}."
                raise self.error(key, f"is not a field of {owner}", hint)

    def text(self, key: str, default: str = "") -> str:
        if key not in self:
            return default
        value = self.values[key]
        if not isinstance(value, str):
            raise self.error(key, f"must be text, not {brief(value)}", "Put it in quotes.")
        if re.search("[\ud800-\udfff]", value):
            raise self.error(key, "holds half of a Unicode surrogate pair", "Mend the \\u escape.")
        return value

    def required(self, key: str, purpose: str) -> str:
        value = self.text(key)
        if not value.strip():
            raise self.error(key, "is empty" if key in self else "is missing", f"Give {purpose}.")
        return value

    def label(self, key: str, purpose: str) -> str:
        """Required text that people often write as a whole number."""
        value = self.values.get(key)
        return str(value) if type(value) is int else self.required(key, purpose).strip()

    def name(self, key: str, value: str) -> str:
        """An id or a set's name, which is printed and typed, and so must be plain."""
        if not value.isprintable():
            raise self.error(key, f"cannot be {brief(value)}", "Use one line of plain text.")
        return value

    def texts(self, key: str) -> list[str]:
        value = self.values.get(key, [])
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise self.error(
                key, f"must be a list of text, not {brief(value)}", f'Write {key} = ["a", "b"].'
            )
        return value

    def whole_number(self, key: str, default: int, most: int) -> int:
        value = self.values.get(key, default)
        if type(value) is not int or not 0 < value <= most:
            hint = f"Give a whole number from 1 to {most}, without quotes."
            raise self.error(key, f"cannot be {brief(value)}", hint)
        return value

    def seconds(self, key: str, default: float, most: int) -> float:
        value = self.values.get(key, default)
        if type(value) not in (int, float) or not 0 < value <= most:
            hint = f"Give a number of seconds above 0 and up to {most}, without quotes."
            raise self.error(key, f"cannot be {brief(value)}", hint)
        return float(value)

    def python(self, key: str, source: str) -> ast.Module:
        """Parse, and never run, the code that a field holds."""
        try:
            return parse_python(source)
        except SyntaxError as error:
            raise self.error(key, f"is {syntax_problem(error)}", "Mend the code.") from None


def parse_python(source: str | bytes) -> ast.Module:
    # A warning about an escape in somebody's docstring would be printed over the screen.
    # Neither the warning filters nor, in Python 3.11, the parser is safe between threads.
    with _parsing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None


def has_a_test(module: ast.Module) -> bool:
    return any(
        isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")
        for node in ast.walk(module)
    )


def syntax_problem(error: SyntaxError) -> str:
    return f"not valid Python ({error.msg}, on its line {error.lineno or 1})"


def brief(value: object) -> str:
    shown = repr(value)
    return shown if len(shown) <= 40 else f"{shown[:39]}…"


def stem_of(path: Path) -> str:
    """The name without any of the endings that saving and packing add."""
    return re.sub(r"(?i)(?<=.)(\.(toml|jsonl?|ndjson|gz|txt))+$", "", path.name)


def fenced(code: str) -> str:
    """Python as a Markdown block that no backticks inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    body = code.lstrip("\n").rstrip()
    return f"{fence}python\n{body}\n{fence}"


def read_toml(path: Path) -> tuple[Fields, list[Fields]]:
    """The file's top level, and its [[task]] tables."""
    text = without_fence(read_text(path, MAX_TOML_BYTES))
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        where, problem = str(path), str(error)
        hint = "Give each field once, with text in straight quotes and code between ''' marks."
        if found := re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", problem):
            rest = text.split("\n")[int(found[2]) - 1][int(found[3]) - 1 :]
            where = f"{path}, line {found[2]}"
            problem = f"{found[1]} at {brief(rest) if rest else 'the end of the line'}"
            if not rest[:1].isascii() and not rest[0].isprintable():
                name = unicodedata.name(rest[0], "character").lower()
                problem = f"an invisible {name}, U+{ord(rest[0]):04X}, in column {found[3]}"
                hint = "Delete it, or type an ordinary space. It comes with text that is pasted."
        raise InputError(f"{where}: not valid TOML ({problem})", hint) from None
    top_lines, *table_lines = _key_lines(text)
    top = Fields(values, path, key_lines=top_lines)
    tables = values.get("task", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise top.error("task", "must be a list of tables", "Start each task with [[task]].")
    if len(table_lines) != len(tables):  # written inline
        table_lines = [{} for _ in tables]
    return top, [
        Fields(table, path, lines.get("task"), lines, nested=True)
        for table, lines in zip(tables, table_lines, strict=True)
    ]


def _key_lines(text: str) -> list[dict[str, int]]:
    """The line of each key, at the top level and then in each [[task]]: tomllib keeps none."""
    bare = _TOML_TEXT.sub(lambda found: "\n" * found[0].count("\n") or found[0], text)
    tables: list[dict[str, int]] = [{}]
    for number, line in enumerate(bare.split("\n"), 1):
        if _TASK_HEADER.match(line):
            tables.append({})
        if key := _TOML_KEY.match(line):
            tables[-1].setdefault(key[1], number)
    return tables
