"""JSON from a stranger, made safe to look into."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from calibtui._exchange import limits
from calibtui._exchange.checking import Foreign, Unusable, require
from calibtui._files.json_records import objects_in
from calibtui._files.text import read_text

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def load(path: Path) -> Any:
    """A JSON file in any Unicode encoding, gzipped or not. JSON Lines give a list."""
    text = read_text(path, limits.MAX_DOCUMENT_BYTES)
    start = text[:4096].lstrip()
    require(text.strip(), "it is empty")
    if not start.startswith(("{", "[")):
        raise Foreign("it is not JSON")
    if is_named_as_lines(path):
        _refuse_too_many_values(text)
        records = [row.values for row in objects_in(text, path)]
        text = json.dumps(records[0] if len(records) == 1 else records)
    return parse(text)


def is_named_as_lines(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))


def _refuse_too_many_values(text: str) -> None:
    values = sum(map(text.count, "[{,"))
    require(values <= limits.MAX_VALUES, f"it holds over {limits.MAX_VALUES:,} values")


def parse(text: str) -> Any:
    """NaN is let through, since Inspect writes it. Half a surrogate pair becomes U+FFFD."""
    _refuse_too_many_values(text)
    try:
        document = json.loads(text)
        if _SURROGATE_ESCAPE.search(text):
            document = json.loads(
                _SURROGATE.sub("\ufffd", json.dumps(document, ensure_ascii=False))
            )
    except json.JSONDecodeError as error:
        rest = text[error.pos :].strip()
        if error.msg.startswith("Unterminated") or (len(rest) < 6 and not set(rest) & set("]}")):
            raise Unusable("its JSON is cut short") from None
        raise Unusable(
            f"it is not valid JSON ({error.msg} at line {error.lineno}, column {error.colno})"
        ) from None
    except RecursionError:
        raise Unusable("it is nested too deeply") from None
    except ValueError:
        raise Unusable("it holds a number that is too long") from None
    return document


def field(value: Any, *keys: str | int) -> Any:
    """`value[key][key]…`, or None where the way is barred: for what a file may leave out."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return None
    return value


def text_at(value: Any, *keys: str | int) -> str:
    found = field(value, *keys)
    return found if isinstance(found, str) else ""


def list_at(value: Any, *keys: str | int) -> list[Any]:
    found = field(value, *keys)
    return found if isinstance(found, list) else []


def number_at(value: Any, *keys: str | int) -> float | None:
    found = field(value, *keys)
    if isinstance(found, str):
        with suppress(ValueError):
            found = float(found)
    is_number = isinstance(found, int | float) and not isinstance(found, bool)
    return found if is_number and abs(found) < 2**63 else None


def count_at(value: Any, *keys: str | int) -> int:
    return int(number_at(value, *keys) or 0)
