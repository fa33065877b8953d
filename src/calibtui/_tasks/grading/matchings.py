"""The ways to compare an answer with a key: as text, as a number, or as mathematics."""

import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable
from difflib import SequenceMatcher
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from calibtui._core.parsing.markup import with_digits
from calibtui._tasks.grading.equivalence import equivalent

_LONGEST_NUMBER = 400  # characters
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
        """Compare two numbers. 50% is both 50 and 0.5, since a question may ask for either."""
        if self.value == other.value:
            return True
        whole, part = (self, other) if self.percent else (other, self)
        return self.percent != other.percent and whole.value == 100 * part.value


def plain_number(text: str) -> Number | None:
    """Read text that is only a number, but for a sign of currency or percentage."""
    found = _NUMBER.fullmatch(_tidied(text).removesuffix("$").strip())
    return _value(found) if found else None


def stated_number(text: str) -> Number | None:
    """Read the one number in a phrase, where the words around it leave its value alone."""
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
    if len(text) > _LONGEST_NUMBER:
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


_ABOUT = r"(?:≈|\\approx\b|about|approximately|approx\.?|roughly)"
_BETWEEN = re.compile(
    rf",? (?:or|i\.e\.,?|which is|that is,?) (?:{_ABOUT})?|,? ?{_ABOUT}|(?<![<>!])=(?![<>])"
)
_IN_BRACKETS = re.compile(rf"(.+?) \((or |i\.e\.,? |= ?|)({_ABOUT}|~|)(.+)\)")
_MARKUP = re.compile(rf"\\text\{{ ?(or|{_ABOUT}) ?\}}|(?<!\\)\$(?!\d)|\\[()\[\],;]|\\quad|\*\*")
_NAME = re.compile(r"\\?[A-Za-z]+(?:_\w)? ?=")
_DECIMAL_PLACES = re.compile(r"\d\.(\d+)(?![\deE])")
_MOST_FORMS = 4


class Rounded(NamedTuple):
    """Such as 0.71, which is 71 when its scale is 100."""

    digits: int
    scale: int  # negative for a negative number


def _restates(
    answer: str, is_key: Callable[[str], bool], rounds_key: Callable[[Rounded], bool]
) -> bool:
    """Whether an answer gives the key in several forms, as in "1/3 ≈ 0.33".

    One form must be the key, and each other the key or its decimal, so hedging gains nothing.
    """
    forms = _forms_of(answer)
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


def _forms_of(answer: str) -> list[str]:
    if len(answer) > _LONGEST_NUMBER:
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
    """Read a rounded decimal. A percentage has two readings, since the key may be either."""
    decimal, number = _DECIMAL_PLACES.search(form), stated_number(form)
    if number is None or not (decimal or number.percent):
        return []
    scale = 10 ** len(decimal[1] if decimal else "") * (-1 if number.value < 0 else 1)
    digits: Fraction = number.value * scale
    if digits.denominator != 1:
        return []
    scales = (scale, 100 * scale) if number.percent else (scale,)
    return [Rounded(int(digits), one) for one in scales]


_LONGEST_FORMULA = 2000  # characters of mathematics
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_STRAIGHT = str.maketrans("‘’“”–—−", "''\"\"---")
_TEXT_COMMAND = re.compile(r"\\(?:text(?:bf|rm|it)?|math(?:rm|bf)|mbox)\s*\{([^{}]*)\}")
_UNIT = re.compile(
    r"(?<=[\w})])(?:(?:\\[,;! ]|[ ~])*\\(?:text|mbox|mathrm) ?\{ ?([A-Za-z][A-Za-z ./]*)\}"
    r"| ((?:square |cubic )?(?:[cmk]m|kg|ft|feet|inches|meters|units|degrees|radians)))"
    r"(?:\^\{?[23]\}?)?$"
)
_DELIMITER = re.compile(r"(?<!\\)(?:\$|\\[()\[\]])|\\displaystyle|`")
_LEAD_IN = re.compile(r"(?:[A-Za-z]{2,} )+(?:is|are|equals):? ")
_AS_LATEX = str.maketrans(
    {"−": "-", "×": r"\times ", "·": r"\cdot ", "π": r"\pi ", "∞": r"\infty ", "≤": r"\le "}
    | {"≥": r"\ge ", "±": r"\pm ", "∪": r"\cup ", "²": "^2", "³": "^3", "°": r"^\circ"}
)


def squad_form(text: str) -> str:
    """Normalise text exactly as SQuAD does, so that scores compare with published ones."""
    text = text.lower().translate(_NO_PUNCTUATION)
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", text).split())


def text_form(text: str) -> str:
    """Normalise text more gently than SQuAD, under which C is C++, and −3.5 is 35."""
    text = unicodedata.normalize("NFC", text).translate(_STRAIGHT).casefold()
    text = " ".join(text.replace(",", ", ").split()).replace(" ,", ",")
    bare = text.lstrip("\"' ").rstrip("\"'. ")
    return re.sub(r"^(?:an?|the) (?=[^\W\d]{2})(?!m(?:aj|in)or$)", "", bare) or text


def is_words(text: str) -> bool:
    """Whether text is words. As mathematics, a word would be equal to its anagrams."""
    return (
        re.fullmatch(r"(?=.*[^\W\d_]{4}|(?i:yes|no|odd)\.?$)(?:[^\W\d_]|[ .,'-])+", text)
        is not None
    )


def _same_number(answer: str, key: str) -> bool:
    if (wanted := stated_number(key)) is None:
        return False

    def is_key(form: str) -> bool:
        given = stated_number(form)
        return given is not None and given.equals(wanted)

    def rounds_key(rounded: Rounded) -> bool:
        scaled = wanted.value * rounded.scale
        return rounded.digits in (math.floor(scaled + Fraction(1, 2)), math.floor(scaled))

    return is_key(answer) or _restates(answer, is_key, rounds_key)


def _same_math(answer: str, key: str) -> bool:
    def rounds_key(rounded: Rounded) -> bool:
        scaled = rf"{rounded.scale} \cdot ({_without_unit(_latex(key))})"
        return any(
            equivalent(str(rounded.digits), rf"\lfloor {scaled}{half} \rfloor")
            for half in (r" + \frac{1}{2}", "")
        )

    is_key = partial(_same_formula, key=key)
    return is_key(answer) or _restates(answer, is_key, rounds_key)


def _same_formula(answer: str, key: str) -> bool:
    if len(answer) > max(_LONGEST_FORMULA, 2 * len(key)):
        return False
    answer, key = _latex(answer), _latex(key)
    said, wanted = (_TEXT_COMMAND.sub(r"\1", one).strip() for one in (answer, key))
    if is_words(wanted) and ("\\text" in key or " " in wanted or is_words(said)):
        return text_form(said) == text_form(wanted)
    if said == wanted:
        return True
    answer, key = _without_unit(_without_lead_in(answer)), _without_unit(key)
    if number := plain_number(key):
        given = plain_number(answer) or (re.search(" [a-z]{3}", said) and stated_number(answer))
        may_be_rounded = "." in answer and ("/" in key or "frac" in key)
        if given and (given.equals(number) or not may_be_rounded):
            return given.equals(number)
    return equivalent(answer, key)


def _without_lead_in(text: str) -> str:
    """Drop "The area is", but not "Its square is", which changes what the value is of."""
    lead_in = _LEAD_IN.match(text)
    return text[lead_in.end() :] if lead_in and stated_number(f"{lead_in[0]}1") else text


def _without_unit(text: str) -> str:
    found = _UNIT.search(text)
    is_unit = found and (one := stated_number(f"1 {found[1] or found[2]}")) and one.value == 1
    return text[: found.start()] if found and is_unit else text


def _latex(text: str) -> str:
    """Strip delimiters, and turn plain text such as sqrt(2) into LaTeX."""
    text = " ".join(_DELIMITER.sub("", text).translate(_AS_LATEX).split())
    text = text.removesuffix(".")
    text = re.sub(r"(?:√|(?<![\\a-z])sqrt) ?(?:\(([^()]*)\)|(\d+|[a-z]\b))", r"\\sqrt{\1\2}", text)
    text = re.sub(r"(?<=[\w)])\*\*(?=[\w(-])", "^", text)
    return re.sub(r"(?<![\\a-z])(pi|sin|cos|tan|ln|log)(?![a-z])", r"\\\1", text).strip()


def is_one_number(answer: str) -> bool:
    """Whether it can be compared with a number: it gives one, perhaps in several ways."""
    numbers = [stated_number(form) for form in _forms_of(answer)]
    return bool(stated_number(answer) or (numbers and all(numbers) and " or " not in answer))


def is_one_formula(answer: str) -> bool:
    """Whether it can be compared as mathematics: it is not prose, nor a choice of two."""
    formula = _without_unit(_without_lead_in(_latex(answer)))
    prose = re.search(r"(?<![\\{\w])(?:or|is|[A-Za-z]{3,})\b(?![({])", formula)
    return not prose or is_one_number(answer)


COMPARISONS: dict[str, Callable[[str, str], bool]] = {
    "exact": lambda answer, key: answer == key,
    "text": lambda answer, key: text_form(answer) == text_form(key),
    "squad": lambda answer, key: squad_form(answer) == squad_form(key),
    "number": _same_number,
    "math": _same_math,
}


_SMALL_WORDS = {"a", "an", "the", "of", "and", "in", "on", "at", "to", "for"}
_ALIKE = 0.75  # of two spellings: "Ottowa" and "Ottawa" share 0.83, "Rome" and "Rone" 0.75
_LONGEST_NEAR_MISS = 200  # characters


def is_near_miss(answer: str, key: str) -> bool:
    """Whether an answer is part of the key, the key with more words, its initials or a misspelling.

    >>> [is_near_miss(one, "Pacific Ocean") for one in ("Pasific", "Atlantic Ocean")]
    [True, False]
    """
    if len(answer) > _LONGEST_NEAR_MISS:
        return False
    fewer, more = sorted((_words(answer), _words(key)), key=len)
    numbers = [Counter(filter(str.isdigit, words)) for words in (fewer, more)]
    if not fewer or (numbers[0] - numbers[1] and numbers[1] - numbers[0]):
        return False
    if all(map(str.isdigit, fewer + more)):  # "-3.5" is not nearly "3.5"
        return False
    whole, initials = "".join(fewer), [word[0] for word in more]
    return (
        all(any(_alike(word, other) for other in more) for word in fewer)
        or all(word in initials or word in more for word in fewer)
        or whole == "".join(initials)
        or any(_spelt_alike(whole, "".join(more[start:])) for start in range(len(more)))
    )


def _words(text: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", text.casefold())
    words = re.findall(
        r"[^\W\d_]+|\d+", "".join(c for c in letters if not unicodedata.combining(c))
    )
    return [word for word in words if word not in _SMALL_WORDS] or words


def _alike(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    is_part = len(short) >= 3 - (not short.isascii()) and short in long
    return is_part or _spelt_alike(one, other)


def _spelt_alike(one: str, other: str) -> bool:
    return SequenceMatcher(None, one, other).ratio() >= _ALIKE
