"""A short name for a record's content, by which it is recognised in any later version."""

import hashlib
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import fields

_fields = cache(fields)  # listing a class's fields evaluates all of its annotations


def fingerprint(value: object) -> str:
    """Hash a value. The hash stays the same when a record in it gains a field with a default."""
    return hashlib.sha256(msgspec.json.encode(substance(value), order="sorted")).hexdigest()[:16]


def substance(value: object) -> Any:
    """Convert to plain types, keeping only what differs from each record's defaults."""
    if isinstance(value, msgspec.Struct):
        return dict(_differences(value))
    if isinstance(value, dict):
        return {key: substance(one) for key, one in value.items()}
    return list(map(substance, value)) if isinstance(value, list | tuple) else value


def _differences(record: msgspec.Struct) -> Iterator[tuple[str, object]]:
    """Yield the fields that do not equal their defaults. msgspec itself tests only identity."""
    config = record.__struct_config__
    if config.tag_field:
        yield config.tag_field, config.tag
    for field in _fields(type(record)):
        value, make = getattr(record, field.name), field.default_factory
        if value != (field.default if make is msgspec.NODEFAULT else make()):
            is_whole_float = isinstance(value, int) and field.type in (float, float | None)
            yield field.name, float(value) if is_whole_float else substance(value)
