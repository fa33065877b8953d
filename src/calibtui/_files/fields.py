"""Reads typed values from a record or a TOML table, with errors that name the file and line."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec
import msgspec.inspect as types
from msgspec import Meta, Struct

from calibtui._core.errors import CalibError, InputError, did_you_mean

T = TypeVar("T")
S = TypeVar("S", bound=Struct)

# Types for `Fields.get` and `Fields.convert`. Plain `str` is stripped.
Verbatim = Annotated[str, Meta(title="verbatim")]  # is not stripped
Label = Annotated[str, Meta(title="label")]  # may be written as a whole number
Labels = Annotated[tuple[Label, ...], Meta(title="labels")]  # one alone need not be in a list

_SURROGATE = re.compile("[\ud800-\udfff]")


class Fields(Struct, frozen=True):
    """The named values of one JSON object, row or TOML table, and where it was written."""

    values: Mapping[str, Any]
    path: Path
    line: int = 0
    unit: str = "line"  # what `line` counts
    separator: str = ""  # of the CSV or TSV file that it is a row of
    from_spreadsheet: bool = False  # then every value is text, and may have been "corrected"

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def where(self, *keys: str | int) -> str:
        """Name the file and line of these fields, or if it is known, of a value within them."""
        return f"{self.path}, {self.unit} {self.line}" if self.line else str(self.path)

    def error(self, key: str, problem: str, hint: str) -> InputError:
        return InputError(f"{self.where(key)}: {key!r} {problem}", hint)

    @contextmanager
    def blaming(self, *keys: str | int) -> Iterator[None]:
        """Put the file and line before any InputError that is raised inside."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.where(*keys)}: {error.cause}", error.hint) from None

    @contextmanager
    def using(self, key: str) -> Iterator[None]:
        """Blame a key for any CalibError that is raised while its value is put to use."""
        try:
            yield
        except CalibError as error:
            raise self.error(key, f"cannot be used: {error.cause}", error.hint) from None

    def convert(self, schema: type[S], owner: str = "", others: Collection[str] = ()) -> S:
        """Convert the values to a Struct. Given an `owner`, refuse keys beyond its and `others`."""
        kinds = types_of(schema)
        if owner:
            self.allow_only([*kinds, *others], owner)
        return schema(**self.given(kinds))

    def allow_only(self, known: Collection[str], owner: str) -> None:
        for key in self.values:
            if key not in known:
                near = did_you_mean(key.lower().replace("-", "_"), known)
                raise self.error(
                    key, f"is not a key of {owner}", f"{near}The keys are {', '.join(known)}."
                )

    def given(self, kinds: Mapping[str, Any]) -> dict[str, Any]:
        """Convert the values that are present, each to the type that `kinds` has for its key."""
        return {key: self.get(key, kind, None) for key, kind in kinds.items() if key in self}

    def get(self, key: str, kind: Any, default: T) -> T:
        """Convert one value to a type that msgspec knows, such as a Literal or a bounded int."""
        if key not in self:
            return default
        value = self.values[key]
        try:
            converted: T = msgspec.convert(_tidied(value, kind), kind)
        except msgspec.ValidationError:
            info = types.type_info(kind)
            near = did_you_mean(str(value).strip().lower(), _choices(info))
            hint = f"{near}Give {_described(info)}."
            raise self.error(key, f"cannot be {brief(value)}", hint) from None
        return converted

    def text(self, key: str, default: str = "") -> str:
        """Return text as it was written."""
        value = self.get(key, Verbatim, default)
        if not value.isascii() and _SURROGATE.search(value):
            raise self.error(key, "holds half of a Unicode surrogate pair", "Fix the \\u escape.")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        return self.get(key, tuple[str, ...], ())

    def required(self, key: str, purpose: str) -> str:
        """Return text that must not be blank. `purpose` ends the hint "Give …"."""
        value = self.text(key)
        if not value.strip():
            raise self.error(key, "is empty" if key in self else "is missing", f"Give {purpose}.")
        return value

    def label(self, key: str, purpose: str) -> str:
        """Return required text that people often write as a whole number."""
        value = self.values.get(key)
        return str(value) if type(value) is int else self.required(key, purpose).strip()

    def name(self, key: str, value: str) -> str:
        """Check an id or a set's name, which is printed and typed, and so must be plain."""
        if not value.isprintable():
            raise self.error(key, f"cannot be {brief(value)}", "Use one line of plain text.")
        return value


def types_of(schema: type[Struct], but: Collection[str] = ()) -> dict[str, Any]:
    """Return the type of each field of a Struct, except those named."""
    return {name: kind for name, kind in _types_of(schema) if name not in but}


@cache
def _types_of(schema: type[Struct]) -> list[tuple[str, Any]]:
    return [(field.name, field.type) for field in msgspec.structs.fields(schema)]


def brief(value: object) -> str:
    """Quote a value for a message, in at most 40 characters."""
    shown = repr(value)
    return shown if len(shown) <= 40 else f"{shown[:39]}…"


def _tidied(value: Any, kind: Any) -> Any:
    """Even out the ways in which people write one value: spaces, capitals, 7 for "7"."""
    if kind is Verbatim:
        return value
    if kind is Labels:
        return [_tidied(item, Label) for item in (value if isinstance(value, list) else [value])]
    if isinstance(value, list):
        item_kind = get_args(kind)[0] if get_origin(kind) is tuple else str
        return [item if isinstance(item, list) else _tidied(item, item_kind) for item in value]
    if kind is Label and type(value) is int:
        return str(value)
    if not isinstance(value, str):
        return value
    is_choice = kind not in (str, Label) and _choices(types.type_info(kind))
    return value.strip().lower() if is_choice else value.strip()


def _choices(info: types.Type) -> list[str]:
    if isinstance(info, types.UnionType):
        return [choice for one in info.types for choice in _choices(one)]
    return [str(one) for one in info.values if one] if isinstance(info, types.LiteralType) else []


def _described(info: types.Type) -> str:
    """Say in words what a type accepts."""
    match info:
        case types.Metadata():
            return _described(info.type)
        case types.UnionType():
            return ", or ".join(_described(one) for one in info.types if one != types.NoneType())
        case types.LiteralType():
            return " or ".join(f'"{choice}"' for choice in _choices(info))
        case types.BoolType():
            return "true or false, without quotes"
        case types.IntType() | types.FloatType():
            noun = "a whole number" if isinstance(info, types.IntType) else "a number"
            upper = "to" if info.ge is not None else "and up to"
            bounds = {"from": info.ge, "above": info.gt, upper: info.le}
            words = [f"{word} {at:,.16g}" for word, at in bounds.items() if at is not None]
            return f"{' '.join([noun, *words])}, without quotes"
        case types.VarTupleType():
            return 'a list of text, such as ["a", "b"]'
    return "text, in quotes"
