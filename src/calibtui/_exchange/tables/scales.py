"""Turning a column of confidences into probabilities. A rating is one only if the user says how."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from calibtui._core.errors import InputError
from calibtui._core.text import one_line
from calibtui._exchange.tables import values
from calibtui._files.sheet import Sheet

_STATED_SCALE = re.compile(r"(%|pct|percent)|(?<!\d)0[ _–-]+(?:to[ _])?(100|10|1)(?!\d)")
_LONGEST_USUAL_RATING, _LONG_RATING = 10, 21
_LONGEST_RATING, _MANY_ROWS = 50, 20  # so many percentages would reach above it
_MOST_BELOW_CHANCE = 0.1

_Stated = Sequence[values.Number | None]


class Scale(NamedTuple):
    """The probability at some values, in rising order of value, with straight lines between."""

    points: tuple[tuple[Decimal, Decimal], ...]
    missing: frozenset[Decimal] = frozenset()  # codes for no answer

    @classmethod
    def up_to(cls, top: Decimal | int) -> "Scale":
        return cls(((Decimal(0), Decimal(0)), (Decimal(top), Decimal(1))))

    @property
    def bottom(self) -> Decimal:
        return self.points[0][0]

    @property
    def top(self) -> Decimal:
        return self.points[-1][0]

    def probability(self, value: Decimal) -> float | None:
        """Raises StopIteration if the value is off the scale."""
        if value in self.missing:
            return None
        spans = (span for span in pairwise(self.points) if span[0][0] <= value <= span[1][0])
        (low, at_low), (high, at_high) = next(spans)
        return float(at_low + (at_high - at_low) * (value - low) / (high - low))

    def __str__(self) -> str:
        if self == Scale.up_to(self.top):
            return f"0 to {float(self.top):g}"
        return ", ".join(f"{float(value):g} = {float(p * 100):g}%" for value, p in self.points)


PROBABILITY, PERCENT = Scale.up_to(1), Scale.up_to(100)


def parse_scale(text: str) -> Scale:
    """What `--scale` gave: MAX, or VALUE=PERCENT pairs, of which VALUE= means no answer."""
    hint = (
        "Give the value that means certainty, such as 100, or the percentage that each end of a "
        "rating stands for, as in 1=50,4=100."
    )
    if "=" not in text:
        top = values.number(text.strip())
        if top is None or top.value <= 0:
            raise InputError(f"--scale is {one_line(text, 40)}", hint)
        return Scale.up_to(top.value)
    points, missing = {}, set()
    for pair in text.split(","):
        value, _, meaning = (part.strip() for part in pair.partition("="))
        rating, percent = values.number(value), values.number(meaning)
        if rating and pair.strip().endswith("="):
            missing.add(rating.value)
        elif rating and percent and 0 <= percent.value <= 100 and rating.value not in points:
            points[rating.value] = percent.value / 100
        else:
            raise InputError(f"--scale cannot use '{one_line(pair, 40)}'", hint)
    if len(points) < 2 or max(points.values()) <= Decimal("0.01"):
        raise InputError("--scale needs two or more percentages, from 0 to 100", hint)
    return Scale(tuple(sorted(points.items())), frozenset(missing))


def probabilities(
    sheet: Sheet, at: int, scale: Scale | None, who: Sequence[str], options: int, notes: list[str]
) -> tuple[list[float | None], Scale]:
    """Each row's probability, and the scale of those with no % sign.

    `options` is how many stimuli a person chose among, or 0 for any other kind of table.
    """
    stated = values.read_each(sheet, at, values.confidence)
    bare = {row: one.value for row, one in enumerate(stated) if one and not one.is_percent}
    if scale is None:
        scale = _inferred(sheet, at, stated, bare, who, options) if bare else PERCENT
    elif scale == PERCENT and any(0 < number < 1 for number in bare.values()):
        notes.append("With --scale 100, a confidence of 0.5 is 0.5%.")
    meanings: dict[values.Number | None, float | None] = {None: None}
    for one in filter(None, dict.fromkeys(stated)):
        own = PERCENT if one.is_percent else scale
        try:
            meanings[one] = own.probability(one.value)
        except StopIteration:
            row = stated.index(one)
            raise sheet.refuse(
                row,
                f"{values.shown(sheet, at, sheet.rows[row][at])} is outside "
                f"{float(own.bottom):g} to {float(own.top):g}",
                "Mend it, or give the scale with --scale.",
            ) from None
    return [meanings[one] for one in stated], scale


def _inferred(
    sheet: Sheet,
    at: int,
    stated: _Stated,
    bare: Mapping[int, Decimal],
    who: Sequence[str],
    options: int,
) -> Scale:
    """Probabilities or percentages. Raises wherever the numbers could well be something else."""
    numbers = set(bare.values())
    lowest, highest = min(numbers), max(numbers)

    def row_of(number: Decimal) -> int:
        return next(row for row in bare if bare[row] == number)

    def unclear(row: int, why: str, hint: str) -> InputError:
        cell = values.shown(sheet, at, sheet.rows[row][at])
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
        return Scale.up_to(said)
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
    return Scale.up_to(top)
