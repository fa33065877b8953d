"""Reads what a table's cells mean, and turns confidences into probabilities."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeVar, cast

from calibtui._core.condition import PHASES, Phase
from calibtui._core.errors import InputError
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


class CellNumber(NamedTuple):
    value: Decimal
    is_percent: bool


def read_each(sheet: Sheet, at: int, read: Callable[[str], T]) -> list[T]:
    """Read a column's cells, each distinct text once. `read` raises ValueError(cause, hint)."""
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
            "Fix it, or ignore the column with --column step=.",
        )
    return int(found.value)


@lru_cache(maxsize=20_000)
def name(text: str) -> str:
    return one_line(text, 200)


@lru_cache(maxsize=20_000)  # files share their tasks
def task(text: str) -> str:
    """Read a task's id. `7.0` is 7, as pandas writes it. A long text is not cut."""
    return text[:-2] if re.fullmatch(r"\d+\.0", text) else one_line(text, len(text) + 1)


def code(text: str) -> str:
    """Normalise a choice for comparison with the key. An absent one is empty."""
    word = text.casefold()
    found = number(word)
    return f"{found.value.normalize():f}" if found else "" if word in _ABSENT else word


def confidence(text: str) -> CellNumber | None:
    word = text.lower().removeprefix("'")
    if word in _ABSENT:
        return None
    if found := number(word):
        return found
    raise ValueError(
        "is not a confidence",
        "Write it as 85, 85% or 0.85, leave it empty, or pass --column confidence=NAME.",
    )


def number(text: str) -> CellNumber | None:
    found = _NUMBER.fullmatch(text.replace("．", ".").replace("−", "-"))
    return CellNumber(Decimal(found[1].replace(",", ".")), bool(found[2])) if found else None


def shown(sheet: Sheet, at: int, text: str) -> str:
    return f"'{one_line(text, 40)}' under {one_line(sheet.header[at], 40)}"


_STATED_SCALE = re.compile(r"(%|pct|percent)|(?<!\d)0[ _–-]+(?:to[ _])?(100|10|1)(?!\d)")
_LONGEST_USUAL_RATING, _LONG_RATING = 10, 21
_LONGEST_RATING, _MANY_ROWS = 50, 20  # so many percentages would reach above it
_MOST_BELOW_CHANCE = 0.1

_Stated = Sequence[CellNumber | None]


class ConfidenceScale(NamedTuple):
    """The probability at some values, in rising order of value, with straight lines between."""

    points: tuple[tuple[Decimal, Decimal], ...]
    missing: frozenset[Decimal] = frozenset()  # codes for no answer

    @classmethod
    def up_to(cls, top: Decimal | int) -> "ConfidenceScale":
        return cls(((Decimal(0), Decimal(0)), (Decimal(top), Decimal(1))))

    @property
    def bottom(self) -> Decimal:
        return self.points[0][0]

    @property
    def top(self) -> Decimal:
        return self.points[-1][0]

    def probability(self, value: Decimal) -> float | None:
        """Convert a value to a probability. Raises StopIteration if it is off the scale."""
        if value in self.missing:
            return None
        spans = (span for span in pairwise(self.points) if span[0][0] <= value <= span[1][0])
        (low, at_low), (high, at_high) = next(spans)
        return float(at_low + (at_high - at_low) * (value - low) / (high - low))

    def __str__(self) -> str:
        if self == ConfidenceScale.up_to(self.top):
            return f"0 to {float(self.top):g}"
        return ", ".join(f"{float(value):g} = {float(p * 100):g}%" for value, p in self.points)


PROBABILITY, PERCENT = ConfidenceScale.up_to(1), ConfidenceScale.up_to(100)


def parse_scale(text: str) -> ConfidenceScale:
    """Parse `--scale`: MAX, or VALUE=PERCENT pairs, of which VALUE= means no answer."""
    hint = (
        "Give the value that means certainty, such as 100, or the percentage that each end of a "
        "rating stands for, as in 1=50,4=100."
    )
    if "=" not in text:
        top = number(text.strip())
        if top is None or top.value <= 0:
            raise InputError(f"--scale is {one_line(text, 40)}", hint)
        return ConfidenceScale.up_to(top.value)
    points, missing = {}, set()
    for pair in text.split(","):
        value, _, meaning = (part.strip() for part in pair.partition("="))
        rating, percent = number(value), number(meaning)
        if rating and pair.strip().endswith("="):
            missing.add(rating.value)
        elif rating and percent and 0 <= percent.value <= 100 and rating.value not in points:
            points[rating.value] = percent.value / 100
        else:
            raise InputError(f"--scale cannot use '{one_line(pair, 40)}'", hint)
    if len(points) < 2 or max(points.values()) <= Decimal("0.01"):
        raise InputError("--scale needs two or more percentages, from 0 to 100", hint)
    return ConfidenceScale(tuple(sorted(points.items())), frozenset(missing))


def probabilities(
    sheet: Sheet,
    at: int,
    scale: ConfidenceScale | None,
    who: Sequence[str],
    options: int,
    notes: list[str],
) -> tuple[list[float | None], ConfidenceScale]:
    """Return each row's probability, and the scale of those with no % sign.

    `options` is how many stimuli a person chose among, or 0 for any other kind of table.
    """
    stated = read_each(sheet, at, confidence)
    bare = {row: one.value for row, one in enumerate(stated) if one and not one.is_percent}
    if scale is None:
        scale = _inferred(sheet, at, stated, bare, who, options) if bare else PERCENT
    elif scale == PERCENT and any(0 < number < 1 for number in bare.values()):
        notes.append("With --scale 100, a confidence of 0.5 is 0.5%.")
    meanings: dict[CellNumber | None, float | None] = {None: None}
    for one in filter(None, dict.fromkeys(stated)):
        own = PERCENT if one.is_percent else scale
        try:
            meanings[one] = own.probability(one.value)
        except StopIteration:
            row = stated.index(one)
            raise sheet.refuse(
                row,
                f"{shown(sheet, at, sheet.rows[row][at])} is outside "
                f"{float(own.bottom):g} to {float(own.top):g}",
                "Fix it, or give the scale with --scale.",
            ) from None
    return [meanings[one] for one in stated], scale


def _inferred(
    sheet: Sheet,
    at: int,
    stated: _Stated,
    bare: Mapping[int, Decimal],
    who: Sequence[str],
    options: int,
) -> ConfidenceScale:
    """Tell probabilities from percentages, and raise if the numbers could be something else."""
    numbers = set(bare.values())
    lowest, highest = min(numbers), max(numbers)

    def row_of(number: Decimal) -> int:
        return next(row for row in bare if bare[row] == number)

    def unclear(row: int, why: str, hint: str) -> InputError:
        cell = shown(sheet, at, sheet.rows[row][at])
        return sheet.refuse(row, f"the scale is unclear: {cell} {why}", hint)

    def as_ratings(row: int, why: str, otherwise: int) -> InputError:
        bottom, top = min(float(lowest), int(highest > 1)), max(float(highest), 1)
        ends = f"{bottom:g}={100 // (options or 2)},{top:g}=100"
        return unclear(
            row,
            f"{why}, so these may be ratings, which are not probabilities",
            f"Say what percentage the scale's ends stand for, as in --scale {ends}. If they are "
            f"{'probabilities' if otherwise == 1 else 'percentages'}, pass --scale {otherwise}.",
        )

    declared = _STATED_SCALE.search(sheet.header[at].lower())
    said = int(declared[2] or 100) if declared else None
    fractions = [number for number in numbers if 0 < number < 1]
    has_percents = any(one and one.is_percent for one in stated)
    if 0 < highest <= 1 and ((said or 1) > 1 or (has_percents and not fractions)):
        hint = f"Pass --scale 1 if 1 is certainty, or else --scale {said or 100}."
        raise unclear(row_of(highest), "may be a probability or a very low figure", hint)
    if said in (None, 100) and fractions and highest > _LONGEST_USUAL_RATING and lowest >= 0:
        raise unclear(
            min(map(row_of, fractions)),
            f"looks like a probability, but {sheet.place(row_of(highest))} has {highest}",
            "Put them on one scale, or pass --scale 100 if all are percentages.",
        )
    if said:
        return ConfidenceScale.up_to(said)
    top = 1 if highest <= 1 else 100
    if lowest < 0:
        raise as_ratings(row_of(lowest), "is below 0", top)
    if numbers == {0, 1}:
        raise as_ratings(row_of(highest), "is one of only two values", top)
    longest = _LONGEST_RATING if len(bare) >= _MANY_ROWS else _LONG_RATING
    if 1 < highest <= (_LONGEST_USUAL_RATING if has_percents else longest):
        raise as_ratings(row_of(highest), "is the highest", top)
    # A slider from "guessing" to "certain" looks like a probability, but starts at chance.
    below = [row for row, number in bare.items() if number * options < top] if options else []
    if len(below) > _MOST_BELOW_CHANCE * len(bare):
        share = f"{len(below) / len(bare):.0%}"
        raise as_ratings(below[0], f"is below the chance of a guess, as {share} are", top)
    if top == 100:  # one participant may have answered out of 1, 5 or 10 among the others
        reach = {who[row] for row, number in bare.items() if number > _LONGEST_USUAL_RATING}
        for row, number in bare.items():
            if number and who[row] not in reach:
                raise unclear(
                    row,
                    f"is from {who[row]}, who never stated over {_LONGEST_USUAL_RATING}",
                    "Import their rows apart, or pass --scale 100 if all are percentages.",
                )
    return ConfidenceScale.up_to(top)
