"""Reads JSON that a model or a server wrote, and checks it against a reply schema.

Our schemas are flat objects, whose values are bounded numbers or one of a few words.
"""

import operator
from typing import Any, TypeVar, cast

import msgspec

Json = dict[str, Any]
T = TypeVar("T")


def clean(value: T) -> T:
    """Rejoin surrogate pairs that were split over chunks, and replace lone ones, at any depth."""
    if isinstance(value, str) and not value.isascii():
        return cast(T, value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    if isinstance(value, dict):
        return cast(T, {clean(key): clean(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return cast(T, [clean(item) for item in value])
    return value


def as_object(text: str) -> Json | None:
    """Parse text that is strictly a JSON object. Return None for anything else."""
    try:
        value = msgspec.json.decode(clean(text))
    except (msgspec.DecodeError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def dig(value: Any, *path: str) -> Any:
    """Return a nested field, or None if any part of the path is missing."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def count(value: Any, *path: str) -> int:
    """Return a nested field as a count, or 0 if it is missing or not a plausible number."""
    found = dig(value, *path)
    return int(found) if isinstance(found, int | float) and 0 < found < 2**53 else 0


def merged(first: Json, second: Json) -> Json:
    """Merge two objects recursively. The second wins where they disagree."""
    result = dict(first)
    for key, value in second.items():
        both = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both else value
    return result


_TYPES = {"string": (str,), "number": (int, float), "integer": (int,)}
_BOUNDS = {"minimum": operator.ge, "maximum": operator.le}


def closed(schema: Json, *, limits: bool = True) -> Json:
    """Return the schema with no extra properties allowed, which hosted APIs insist on.

    Anthropic rejects numeric limits, so without `limits` they move to the description.
    """
    parts = schema["properties"].items()
    properties = {name: part if limits else _limits_in_words(part) for name, part in parts}
    return {**schema, "properties": properties, "additionalProperties": False}


def _limits_in_words(part: Json) -> Json:
    rest = {key: value for key, value in part.items() if key not in _BOUNDS}
    told = ", ".join(f"{key} {part[key]}" for key in sorted(_BOUNDS) if key in part)
    return {**rest, "description": f"({told})"} if told else rest


def fits(text: str, schema: Json) -> bool:
    """Whether the text is JSON that the closed schema allows."""
    fields, parts = as_object(text), schema["properties"]
    if fields is None or not set(schema["required"]) <= fields.keys() <= parts.keys():
        return False
    return all(_allows(parts[name], value) for name, value in fields.items())


def _allows(part: Json, value: Any) -> bool:
    if type(value) not in _TYPES[part["type"]] or value not in part.get("enum", [value]):
        return False
    return all(within(value, part[bound]) for bound, within in _BOUNDS.items() if bound in part)
