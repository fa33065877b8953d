"""Read text and JSON records as people really save them."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from calibtui._core.errors import InputError

MEGABYTE = 1_000_000
MAX_DATASET_BYTES = 200 * MEGABYTE

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Comments are allowed.
# Marks recur where files were joined with cat; Ctrl-Z ends a file joined by Windows' copy.
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//).*)*")


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.exists() and not path.is_file():  # opening a pipe would wait for ever
            raise InputError(f"{path}: not an ordinary file", "Put an ordinary file in its place.")
        _refuse_if_over(limit, path.stat().st_size, path)
        with path.open("rb") as file:
            return _within(limit, file.read(limit + 1), path)
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"{error.filename or path}: cannot be read ({error.strerror})",
        "Check the path and its permissions.",
    )


def read_text(
    path: Path, limit: int = MAX_DATASET_BYTES, legacy: Callable[[bytes], str] | None = None
) -> str:
    """The file's text with Unix line ends. Gzip and the encoding are told by content.

    `legacy` decodes what is not Unicode, for a caller to whom a wrong accent is no great harm.
    """
    data = read_bytes(path, limit)
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data, limit, path)
    if data.startswith(b"PK\x03\x04"):
        raise InputError(f"{path}: this is a zip archive", "Unpack it and give the file inside.")
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if legacy is None or encoding != "utf-8":
            # A guess at a code page could change an answer key unseen.
            line = data[: error.start].decode(encoding, "replace").count("\n") + 1
            raise InputError(
                f"{path}, line {line}: not {encoding.upper()} text", "Save the file as UTF-8."
            ) from None
        text = legacy(data)
    text = text.lstrip("\ufeff").rstrip("\x1a")
    return re.sub(r"\r+\n?", _line_ends, text) if "\r" in text else text


def without_fence(text: str) -> str:
    """Take off the Markdown fence that comes with text copied from a chat. Lines stay put."""
    found = re.fullmatch(r"(\s*)(`{3,})\w*(\n.*\n)\2\s*", text, re.DOTALL)
    return found[1] + found[3] if found else text


def read_rows(path: Path) -> list[Row]:
    """The objects in a JSON Lines file or a JSON array, each with the line that it starts on."""
    return objects_in(without_fence(read_text(path)), path)


def objects_in(text: str, path: Path) -> list[Row]:
    position = _skip(text, 0)
    if text.startswith("version https://git-lfs", position):
        raise InputError(f"{path}: this is only a Git LFS pointer", "Run git lfs pull.")
    in_array = text.startswith("[", position)
    position = _skip(text, position + in_array)
    rows: list[Row] = []
    line, counted = 1, 0
    while position < len(text):
        if in_array and text[position] == "]":
            in_array = False
            position = _skip(text, position + 1)
            continue
        line, counted = line + text.count("\n", counted, position), position
        fields, end = _decode_object(text, position, path, line)
        rows.append(Row(line, fields))
        position = _skip(text, end)
    if in_array:
        raise InputError(
            f"{path}: the JSON array has no closing ]", "If the file was cut short, copy it again."
        )
    return rows


def _decode_object(text: str, start: int, path: Path, line: int) -> tuple[dict[str, Any], int]:
    hint = "Each record must be a complete JSON object; mend or remove this one."
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(
            f"{path}, line {line}: not valid JSON "
            f"({problem} at line {error.lineno}, column {error.colno})",
            hint,
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}, line {line}: not usable JSON ({error})", hint) from None
    if not isinstance(value, dict):
        raise InputError(f"{path}, line {line}: not a JSON object", hint)
    return value, end


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if fields.setdefault(key, value) is not value and fields[key] != value:
            raise ValueError(f"{key!r} has two values")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN_RECORDS.match(text, position)
    return gap.end() if gap else position


def _line_ends(match: re.Match[str]) -> str:
    # CR CR LF is one line end that was converted twice; bare CRs are one each.
    return "\n" if match[0].endswith("\n") else "\n" * len(match[0])


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows as a zero byte beside the first character, which is ASCII.
    if len(data) > 1 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8"


def _gunzip(data: bytes, limit: int, path: Path) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            return _within(limit, file.read(limit + 1), path)
    except (OSError, EOFError, zlib.error):
        raise InputError(
            f"{path}: the gzip data is damaged or cut short", "Download or copy it again."
        ) from None


def _within(limit: int, data: bytes, path: Path) -> bytes:
    _refuse_if_over(limit, len(data), path)
    return data


def _refuse_if_over(limit: int, size: int, path: Path) -> None:
    if size > limit:
        raise InputError(
            f"{path}: larger than the limit of {limit // MEGABYTE} MB", "Shorten or split it."
        )
