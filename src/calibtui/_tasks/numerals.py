"""A number as people write one: 1,000 or $18.00 or 18 dollars. Nothing is evaluated."""

import re
from fractions import Fraction
from typing import NamedTuple

from calibtui._core.parsing.markup import with_digits

_LONGEST = 400  # characters
_DIGITS = r"(?:[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+)(?!\d)|\d+)"
_DECIMAL = rf"(?:{_DIGITS}(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{{1,3}}(?!\d))?"
_NUMBER = re.compile(
    r"(?P<sign>(?<![^\W\d])[+-] ?[$€£¥₹]? ?|[$€£¥₹] ?[+-]?)?"
    rf"(?:(?:(?P<whole>\d+) )?(?P<top>\d+) ?/ ?(?P<bottom>\d+)|(?P<decimal>{_DECIMAL}))"
    r"(?P<percent> ?(?:%|per ?cent\b))?"
)
_FROM_LATEX = (
    (r"\\[dt]?frac ?\{(-?)(\d+)\} ?\{(\d+)\}", r" \1\2/\3"),
    (r"\\(?:text(?:bf|rm)?|math(?:rm|bf)|mbox|boxed) ?\{([^{}]*)\}", r" \1 "),
    (r"\{,\}|,\\!\s*", ","),
    (r"\^\{?\\circ\}?", "°"),
    (r"\\([$%])", r"\1"),
    (r"\\[,;! ()\[\]]|~(?<=\d~)|[*`]{2,}|`|\s+", " "),
    (r"[−–]", "-"),
    (r" +", " "),
)
_MULTIPLES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "k": 10**3}
_MULTIPLES |= {"million": 10**6, "billion": 10**9, "trillion": 10**12}
_SHORT_FOR = {"M": "million", "B": "billion", "bn": "billion"}
# As in "18 (9 eggs × $2)".
_WITH_WORKING = re.compile(r"([^()]*\d[^()]*) \((\$?\d[^()]*(?:[×*+÷]| [-x/] )[^()]*\d[^()]*)\)\.?")
_DOUBT = re.compile(r"\b(?:or|if|maybe|perhaps|not)\b", re.I)
_WORDS = re.compile(
    r"(?:[^\W\d_]|[ $€£¥₹°.,:!'’\"()]|^ *[≈~]|—(?= ?[a-z])"
    r"|(?<= )/(?=[a-z]{2})|(?<=[a-z])(?:[/-](?=[a-z])|\^[23]))*",
    re.I,
)
# Beside any of these, the number is not itself the answer.
_CHANGES_IT = re.compile(
    r"\b(?:not|n?or|never|than|least|most|minus|negative|plus|half|halves|thirds?|quarters? of"
    r"|(?:its|whose) \w+ is|(?:square|cube|double|reciprocal|inverse|opposite) is"
    r"|twice|squared|cubed|factorial|root|sqrt|log|ln|sin|cos|tan|pi|π|dozens?|tenths?"
    r"|(?:hundred|thousand)(?:th)?s?|[mb]illions?|trillions?)\b|n['’]t\b|[¼-¾⅐-⅞]"
    r"|[,.(—] ?(?:no|wait|wrong|(?:but )?(?:maybe|perhaps))\b|\band (?:up|above|over|more)\.?$"
)
_BOUND = re.compile(r"(?<!left )\b(?:over|under|above|below|up to) $", re.I)
_OUT_OF_PLACE = re.compile(r"^(?:[!²³]|[.,]\S|[abceijnpqrtuvwxyz]\b| [eixyz]\b)")


class Number(NamedTuple):
    value: Fraction
    percent: bool

    def equals(self, other: "Number") -> bool:
        """50% is both 50 and 0.5, since a question may have asked for either."""
        if self.value == other.value:
            return True
        whole, part = (self, other) if self.percent else (other, self)
        return self.percent != other.percent and whole.value == 100 * part.value


def plain_number(text: str) -> Number | None:
    """Only if the text is nothing else, but for a sign of currency or percentage."""
    found = _NUMBER.fullmatch(_tidied(text).removesuffix("$").strip())
    return _value(found) if found else None


def stated_number(text: str) -> Number | None:
    """The one number in a phrase, where the words around it leave its value alone."""
    text = _tidied(text)
    if (worked := _WITH_WORKING.fullmatch(text)) and not _DOUBT.search(worked[2]):
        text = worked[1]
    if not re.search(r"\d", text):
        text = re.sub(r"^one\b", "1", with_digits(text.casefold()))
    text = re.sub(r"(?<=\d) ?(M|B|bn)\b", lambda short: f" {_SHORT_FOR[short[1]]}", text)
    if text.count("=") == 1 and not re.search(r"\bn?or?t?\b|[<>!≠]", text):
        text = text.partition("=")[2].strip()
    found = _NUMBER.search(text)
    if not found or (number := _value(found)) is None:
        return None
    before, after = text[: found.start()], text[found.end() :].casefold()
    if multiple := re.match(rf" ?({'|'.join(_MULTIPLES)})\b", after):
        number = number._replace(value=number.value * _MULTIPLES[multiple[1]])
        after = after[multiple.end() :]
    words = f"{before} {after}".casefold()
    if not _WORDS.fullmatch(words) or _CHANGES_IT.search(words) or _OUT_OF_PLACE.match(after):
        return None
    joined = before[-1:].isalpha() and not (before[-1].isupper() and found[0].startswith("$"))
    return None if joined or _BOUND.search(before) else number


def _tidied(text: str) -> str:
    if len(text) > _LONGEST:
        return ""
    if not text.isdigit():
        for pattern, replacement in _FROM_LATEX:
            text = re.sub(pattern, replacement, text)
    return text.strip()


def _value(found: re.Match[str]) -> Number | None:
    if found["decimal"]:
        value = Fraction(re.sub("[, ]", "", found["decimal"]))
    elif int(found["bottom"]):
        value = int(found["whole"] or 0) + Fraction(int(found["top"]), int(found["bottom"]))
    else:
        return None
    return Number(-value if "-" in (found["sign"] or "") else value, bool(found["percent"]))
