"""What a table's cells mean. Each distinct text is read once."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

from calibtui._core.condition import PHASES, Phase
from calibtui._core.grades import Outcome
from calibtui._core.text import one_line
from calibtui._exchange import limits
from calibtui._files.sheet import Sheet

T = TypeVar("T")

_ABSENT = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "\\n"}
    | {"-", "--", "–", "—", ".", "?"}
)
_NUMBER = re.compile(r"\+?(-?(?:\d{1,30}[.,]?\d{0,60}|[.,]\d{1,60})(?:e[+-]?\d{1,3})?)\s*([%％]?)")
_WORDS: dict[Outcome, str] = {
    # With what spreadsheets in other languages write for TRUE and FALSE.
    "pass": "true t yes y pass passed correct right success succeeded solved resolved ✓ ✔ "
    "wahr vrai verdadero verdadeiro vero waar",
    "fail": "false f no n fail failed failure incorrect wrong unsolved unresolved ✗ ✘ "
    "falsch faux falso onwaar",
    "error": "error",
    "interrupted": "interrupted running",
    "unattempted": "unattempted",
    "ungraded": "ungraded",
}
_OUTCOMES = {word: outcome for outcome, words in _WORDS.items() for word in words.split()}
_PHASES: dict[str, Phase] = {
    **{phase: phase for phase in PHASES},
    "before": "pre",
    "prospective": "pre",
    "during": "mid",
    "after": "post",
    "retrospective": "post",
}


class Number(NamedTuple):
    value: Decimal
    is_percent: bool


def read_each(sheet: Sheet, at: int, read: Callable[[str], T]) -> list[T]:
    """`read` refuses a cell with ValueError(what it is not, the mend)."""
    cells = sheet.column(at)
    if read is str:
        return cast("list[T]", cells)
    meanings = {}
    for text in dict.fromkeys(cells):
        try:
            meanings[text] = read(text)
        except ValueError as error:
            cause, hint = error.args
            raise sheet.refuse(
                cells.index(text), f"{shown(sheet, at, text)} {cause}", hint
            ) from None
    return list(map(meanings.__getitem__, cells))


def outcome(text: str) -> Outcome | None:
    word = text.lower().removeprefix("'")
    if word in _ABSENT:
        return None
    if word in _OUTCOMES:
        return _OUTCOMES[word]
    found = number(word)
    score = found and (found.value / 100 if found.is_percent else found.value)
    if score in (0, 1):
        return "pass" if score else "fail"
    other = "name another column with --column correct=NAME."
    if score and 0 < score < 1:
        raise ValueError("is partial credit, not a pass or a fail", f"Make it 1 or 0, or {other}")
    raise ValueError("is not an outcome", f"Use true/false, 1/0, yes/no or pass/fail, or {other}")


def phase(text: str) -> Phase:
    if text.lower() not in _PHASES:
        raise ValueError(
            "is not a phase", "Use pre, mid or post, or ignore the column with --column phase=."
        )
    return _PHASES[text.lower()]


def step(text: str) -> int | None:
    if text.lower() in _ABSENT:
        return None
    found = number(text)
    if (
        not found
        or found.is_percent
        or not 0 <= found.value <= limits.MAX_TABLE_STEP
        or found.value % 1
    ):
        raise ValueError(
            f"is not a step from 0 to {limits.MAX_TABLE_STEP:,}",
            "Mend it, or ignore the column with --column step=.",
        )
    return int(found.value)


@lru_cache(maxsize=20_000)
def name(text: str) -> str:
    return one_line(text, 200)


@lru_cache(maxsize=20_000)  # files share their tasks
def task(text: str) -> str:
    """`7.0` is task 7, once pandas has seen a gap in the column. A long text is not cut."""
    return text[:-2] if re.fullmatch(r"\d+\.0", text) else one_line(text, len(text) + 1)


def code(text: str) -> str:
    """A choice as it is compared with the key, or nothing if it is absent."""
    word = text.casefold()
    found = number(word)
    return f"{found.value.normalize():f}" if found else "" if word in _ABSENT else word


def confidence(text: str) -> Number | None:
    word = text.lower().removeprefix("'")
    if word in _ABSENT:
        return None
    if found := number(word):
        return found
    raise ValueError(
        "is not a confidence",
        "Write it as 85, 85% or 0.85, leave it empty, or pass --column confidence=NAME.",
    )


def number(text: str) -> Number | None:
    found = _NUMBER.fullmatch(text.replace("．", ".").replace("−", "-"))
    return Number(Decimal(found[1].replace(",", ".")), bool(found[2])) if found else None


def shown(sheet: Sheet, at: int, text: str) -> str:
    return f"'{one_line(text, 40)}' under {one_line(sheet.header[at], 40)}"
