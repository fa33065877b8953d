"""An answer that gives one value in several ways, as in "1/3 ≈ 0.33" or "0.75 (75%)"."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from calibtui._tasks.numerals import stated_number

_ABOUT = r"(?:≈|\\approx\b|about|approximately|approx\.?|roughly)"
_BETWEEN = re.compile(
    rf",? (?:or|i\.e\.,?|which is|that is,?) (?:{_ABOUT})?|,? ?{_ABOUT}|(?<![<>!])=(?![<>])"
)
_IN_BRACKETS = re.compile(rf"(.+?) \((or |i\.e\.,? |= ?|)({_ABOUT}|~|)(.+)\)")
_MARKUP = re.compile(rf"\\text\{{ ?(or|{_ABOUT}) ?\}}|(?<!\\)\$(?!\d)|\\[()\[\],;]|\\quad|\*\*")
_NAME = re.compile(r"\\?[A-Za-z]+(?:_\w)? ?=")
_DECIMAL = re.compile(r"\d\.(\d+)(?![\deE])")
_MOST_FORMS = 4
_LONGEST = 400  # characters


class Rounded(NamedTuple):
    """Such as 0.71, which is 71 when its scale is 100."""

    digits: int
    scale: int  # negative for a negative number


def restates(
    answer: str, is_key: Callable[[str], bool], rounds_key: Callable[[Rounded], bool]
) -> bool:
    """One form must be the key, and each other the key or its decimal, so hedging gains nothing."""
    forms = forms_of(answer)
    if not 2 <= len(forms) <= _MOST_FORMS:
        return False
    others = [form for form in forms if not is_key(form)]
    offers_a_choice = re.search(rf"\bor\b(?! *{_ABOUT})", _plain(answer))
    if len(others) == len(forms) or (others and offers_a_choice):
        return False
    return all(any(map(rounds_key, _readings(form))) for form in others)


def _plain(answer: str) -> str:
    answer = re.sub(r"\.\.\.|…|\\[lc]?dots", "", _MARKUP.sub(r" \1 ", answer))
    return " ".join(answer.split()).removesuffix(".").strip()


def forms_of(answer: str) -> list[str]:
    if len(answer) > _LONGEST:
        return []
    text = _plain(answer)
    if name := _NAME.match(text):
        text = text[name.end() :]
    pieces = [text]
    # With no word to say so, and no sign of a plain number, the bracket could be a factor.
    if (found := _IN_BRACKETS.fullmatch(text)) and (
        found[2] or found[3] or re.search(r"\d\.\d|%|\$\d", text)
    ):
        pieces = [found[1], found[4]]
    return [form.strip() for piece in pieces for form in _BETWEEN.split(piece)]


def _readings(form: str) -> list[Rounded]:
    """Two for a percentage, since the key may be either the fraction or the percentage."""
    decimal, number = _DECIMAL.search(form), stated_number(form)
    if number is None or not (decimal or number.percent):
        return []
    scale = 10 ** len(decimal[1] if decimal else "") * (-1 if number.value < 0 else 1)
    digits: Fraction = number.value * scale
    if digits.denominator != 1:
        return []
    scales = (scale, 100 * scale) if number.percent else (scale,)
    return [Rounded(int(digits), one) for one in scales]
