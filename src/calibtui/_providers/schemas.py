"""Reply schemas: put in the form each API takes, and checked against what came back.

Ours are flat objects, whose values are bounded numbers or one of a few words.
"""

import operator
from typing import Any

from calibtui._providers.jsonish import Json, as_object

_TYPES = {"string": (str,), "number": (int, float), "integer": (int,)}
_BOUNDS = {"minimum": operator.ge, "maximum": operator.le}


def closed(schema: Json, *, limits: bool = True) -> Json:
    """The schema with no extra properties allowed, which hosted APIs insist on.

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
