"""Read a confidence that a person typed."""

import re
import unicodedata
from decimal import Decimal

from calibtui._core.errors import InputError

_TYPED = re.compile(r"(\d{1,3}(?:[.,]\d{0,2})?|[.,]\d{1,2})\s*(%?)", re.ASCII)


def read_typed_confidence(typed: str, lowest: int = 0) -> float:
    """Return it from 0 to 1. Anything that could mean two things is queried, not guessed."""
    text = unicodedata.normalize("NFKC", typed).strip()
    found = _TYPED.fullmatch(text)
    number = Decimal(found[1].replace(",", ".")) if found else None
    if found is None or number is None or number > 100:
        raise InputError(f"Type a number from {lowest} to 100")
    if not found[2] and 0 < number <= 1 and not found[1].isdigit():
        whole, small = (f"{value.normalize():f}" for value in (number * 100, number))
        raise InputError(f"Do you mean {whole}% or {small}%? Type it with a % sign")
    if number < lowest:
        raise InputError(f"Even a guess has a {lowest}% chance, so type {lowest} to 100")
    return float(number / 100)
