"""Read the chance of success that a reply states."""

import math
import re
from dataclasses import replace
from fractions import Fraction
from itertools import islice

from calibtui._core.errors import InputError
from calibtui._core.parsing.claims import Claim, afterthoughts, labelled, spoken
from calibtui._core.parsing.markup import plain_prose

_MOST_CLAIMS = 200  # a reply with this many is stuck in a loop
_WIDEST_RANGE = Fraction(1, 5)


def parse_confidence(text: str, scale: float = 100) -> float | None:
    """The confidence that `text` states, from 0 to 1, or None if it states no one clear value.

    `scale` is the top of the range that was asked for, and applies to a number with no unit.
    The last outright statement counts, and a range of up to 20 points is its midpoint. Wider
    ranges, bounds and chances of failure give None: a question can be asked again, whereas a
    wrong number would be published.

    >>> parse_confidence("Confidence: 72.5%\\nAbout 90% of the cases are simple.")
    0.725
    >>> parse_confidence("8", scale=10)
    0.8
    >>> parse_confidence("I am not 100% sure.") is None
    True
    """
    if not 0 < scale < math.inf:
        raise InputError(f"The scale is {scale}", "Give the top of the range, such as 100.")
    prose = plain_prose(text)
    claims = list(islice(labelled(prose), _MOST_CLAIMS))
    said = list(islice(spoken(prose), _MOST_CLAIMS))
    if _MOST_CLAIMS in (len(claims), len(said)):
        return None
    if claims:
        # The reason that follows a labelled value may weigh other chances. One that sounds
        # like a new estimate casts doubt on the label, but does not replace it.
        last = max(claim.end for claim in claims)
        later = (one for one in said if one.end > last and (one.revises or one.outright))
        claims += [replace(one, revises=False, outright=False) for one in later]
    else:
        claims = said
    if not claims:
        return None
    claims += afterthoughts(prose, min(claim.end for claim in claims))

    values: set[Fraction | None] = set()
    for claim in sorted(claims, key=lambda claim: (claim.end, claim.revises or claim.outright)):
        if claim.revises or claim.outright:
            values.clear()
        values.add(_value(claim, Fraction(str(scale))))
    value = values.pop()
    return None if values or value is None else float(value)


def _value(claim: Claim, scale: Fraction) -> Fraction | None:
    if claim.upto is None:
        return _point(claim, scale)
    if claim.top is None and claim.number in ("0", "1"):
        return None  # "1-10" names a scale
    low, high = _point(claim, scale), _point(replace(claim, number=claim.upto), scale)
    if low is None or high is None or not 0 < high - low <= _WIDEST_RANGE:
        return None
    return (low + high) / 2


def _point(claim: Claim, scale: Fraction) -> Fraction | None:
    if claim.number is None or re.search(r",\d{3}\b", f"{claim.number} {claim.top}"):
        return None  # 1,000 may be one or a thousand
    number = Fraction(claim.number.replace(",", "."))
    if claim.top is not None:
        top = Fraction(claim.top.replace(",", "."))
        if number > 0 and number + top == 100:
            return None  # 50/50 and 30/70 are odds
    elif claim.scale is not None and int(claim.scale) != scale:
        return None
    elif scale > 1 and 0 < number <= 1 and not claim.number.isdecimal():
        # Asked for 0-100, "0.85" is a probability, but "1.0" may be either end of the scale.
        return number if scale == 100 and number < 1 else None
    else:
        top = scale
    return number / top if top > 0 and number <= top else None
