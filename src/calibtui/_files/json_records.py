"""Reads the objects in JSON Lines or in a JSON array."""

import json
import re
from pathlib import Path
from typing import Any

from calibtui._core.errors import InputError
from calibtui._files.fields import Fields

_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")  # marks recur where files were joined


def objects_in(text: str, path: Path) -> list[Fields]:
    """Read JSON Lines or a JSON array into objects, each with the line that it starts on."""
    position = _skip(text, 0)
    in_array = text.startswith("[", position)
    position = _skip(text, position + in_array)
    rows: list[Fields] = []
    line, counted = 1, 0
    while position < len(text):
        if in_array and text[position] == "]":
            in_array = False
            position = _skip(text, position + 1)
            continue
        line, counted = line + text.count("\n", counted, position), position
        fields, end = _decode_object(text, position, path, line)
        rows.append(Fields(fields, path, line))
        position = _skip(text, end)
    if in_array:
        raise InputError(
            f"{path}: the JSON array has no closing ]", "If the file was cut short, copy it again."
        )
    return rows


def _decode_object(text: str, start: int, path: Path, line: int) -> tuple[dict[str, Any], int]:
    hint = "Each record must be a complete JSON object; fix or remove this one."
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
