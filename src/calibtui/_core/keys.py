"""Masks what looks like a key or a password in text that is about to be stored."""

import re
from typing import TypeVar

import msgspec

from calibtui._core.errors import KEY_START

T = TypeVar("T")

MASK = "[key]"
_SHAPES = (
    KEY_START + r"(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}",
    r"\b(?:gh[pousr]_|github_pat_)\w{20,}",
    r"\b(?:AKIA|ASIA)[A-Z\d]{16}\b",
    r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",  # a JSON web token
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!----)){0,20000}(?:-----END [A-Z ]*-----)?",
)
# A value is known by what stands before it. It must hold a digit, so that code is left alone.
_NAMED = (
    r"(?i:(?:api.?key|secret|secret.?(?:access.?)?key|token|passw(?:or)?d)"
    r"\\?[\"']? ?[=:] ?\\?[\"']?"
    r"|bearer |basic )"
)
_VALUE = r"(?=[\w+/=.~-]{0,200}\d)[\w+/=.~-]{12,}(?![\w+/=.~(\[-])"
_KEY = re.compile(
    "|".join(
        [
            *_SHAPES,
            f"(?P<name>{_NAMED}){_VALUE}",
            r"(?P<user>://[^\s/:@]{1,80}:)[^\s/@]{3,200}(?=@)",
        ]
    )
)
_KEYS_NAME, _KEYS_VALUE = re.compile(f"{_NAMED}$"), re.compile(_VALUE)
_ESCAPED_SPACE = re.compile(r"(\\[nrt])")  # in a call's arguments, which are JSON


def mask_keys(text: str) -> str:
    def masked(found: re.Match[str]) -> str:
        return (found["name"] or found["user"] or "") + MASK

    pieces = [text] if "PRIVATE KEY" in text else _ESCAPED_SPACE.split(text)
    return "".join(_KEY.sub(masked, piece) for piece in pieces)


def without_keys(value: T) -> T:
    """Mask each string of a record, at any depth."""
    changed: object = value
    if isinstance(value, str):
        changed = mask_keys(value)
    elif isinstance(value, list | tuple):
        changed = type(value)(map(without_keys, value))
    elif isinstance(value, dict):
        changed = {name: _masked_field(name, item) for name, item in value.items()}
    elif isinstance(value, msgspec.Struct):
        changed = msgspec.structs.replace(value, **without_keys(msgspec.structs.asdict(value)))
    return changed  # type: ignore[return-value]


def _masked_field(name: object, value: object) -> object:
    """Mask a field's value as if it stood after its name, as in a call's arguments or a header."""
    if isinstance(value, str) and _KEYS_VALUE.match(value) and _KEYS_NAME.search(f"{name}="):
        value = _KEYS_VALUE.sub(MASK, value, count=1)
    return without_keys(value)
