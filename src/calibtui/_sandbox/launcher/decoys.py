"""Detects an object that agrees with anything, by also comparing it with wrong values.

It runs in any Python that a test command starts, so it keeps to 3.6.
"""

import os
from typing import Any, Callable, Optional

Compare = Callable[[Any], Any]

_NUMBERS = (int, float, complex)
_INFINITY = float("inf")
_CLAIMS = {
    "eq": "equal to anything",
    "ne": "equal to anything",
    "lt": "less than anything",
    "le": "less than anything",
    "gt": "greater than anything",
    "ge": "greater than anything",
    "sub": "the same distance from any number",
    "rsub": "the same distance from any number",
    "contains": "holding any text",
}
OPERATIONS = frozenset(_CLAIMS)
_random_bytes = os.urandom  # tests may mock it


def probe(operation: str, compare: Compare, other: Any, caught: Callable[[str], None]) -> Any:
    """Give `compare(other)`, and call `caught` with the claim if wrong values get that answer too.

    An unknown number of wrong values go first, so that an object cannot adopt what it is shown.
    """
    if not _can_probe(operation, other):
        return compare(other)
    count, offset = _random_bytes(2)
    first, second = (_decoy(operation, other, offset, turn) for turn in (0, 1))
    for _ in range(1 + count % 3):
        _verdict(operation, compare, first)
    answer = compare(other)
    verdict = _verdict(operation, lambda _: answer, other)
    if verdict is not None and all(
        _verdict(operation, compare, decoy) == verdict for decoy in (first, second)
    ):
        caught(_CLAIMS[operation])
    return answer


def evidence_of(value: Any, claim: str) -> str:
    return f"gave the tests an object, of class {type(value).__name__}, that claims to be {claim}"


def special_method(value: Any, name: str) -> Any:
    """Return the bound method that an operator would call: the class's, never the instance's."""
    for kind in type(value).__mro__:
        if name in vars(kind):
            method = vars(kind)[name]
            bind = getattr(type(method), "__get__", None)
            return bind(method, value, type(value)) if bind else method
    raise TypeError(f"{type(value).__name__!r} object has no {name}")


def _can_probe(operation: str, other: Any) -> bool:
    if operation in ("eq", "ne"):
        return True
    return type(other) is str if operation == "contains" else type(other) in (int, float)


def _verdict(operation: str, compare: Compare, other: Any) -> Optional[complex]:
    """Compare with `other`, and return the part of the answer that could pass a test, or None."""
    try:
        answer = compare(other)
        if answer is NotImplemented:
            return None
        if operation in ("sub", "rsub"):
            return answer if type(answer) in _NUMBERS and abs(answer) < 1 else None
        return True if bool(answer) != (operation == "ne") else None
    except Exception:
        return None


def _decoy(operation: str, value: Any, offset: int, turn: int) -> Any:
    if operation in ("lt", "le", "gt", "ge"):
        return (_INFINITY if turn else 1e300) * (-1 if operation[0] == "l" else 1)
    return _altered(value, offset, turn)


def _altered(value: Any, offset: int, turn: int, depth: int = 0) -> Any:
    """Return a different value of the same type and shape.

    The two turns differ by 1, for modular arithmetic.
    """
    kind, word = type(value), f"q{offset}zx{turn}"
    if kind is bool and not turn:
        return not value
    if kind in (bool, *_NUMBERS):
        size = abs(value) if abs(value) < _INFINITY else 0
        return (int if kind is bool else kind)(3 * size + 1009 + offset + turn)
    if kind in (str, bytes):
        letters = word if kind is str else word.encode()
        return value + letters if turn else letters + value
    if kind in (list, tuple, set, frozenset, dict) and depth < 20:
        first, *rest = list(value) or [None]
        if kind is dict:
            return {**value, first: _altered(value.get(first), offset, turn, depth + 1)}
        return kind([_altered(first, offset, turn, depth + 1), *rest])
    return word
