"""The ways to compare an answer with a key."""

import math
import re
import string
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from calibtui._tasks.equivalence import equivalent
from calibtui._tasks.numerals import plain_number, stated_number
from calibtui._tasks.restatements import Rounded, forms_of, restates

_LONGEST = 2000  # characters of mathematics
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
    """SQuAD's own normalisation, to the letter, so that scores compare with published ones."""
    text = text.lower().translate(_NO_PUNCTUATION)
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", text).split())


def text_form(text: str) -> str:
    """Gentler than SQuAD's, under which C is C++, and −3.5 is 35."""
    text = unicodedata.normalize("NFC", text).translate(_STRAIGHT).casefold()
    text = " ".join(text.replace(",", ", ").split()).replace(" ,", ",")
    bare = text.lstrip("\"' ").rstrip("\"'. ")
    return re.sub(r"^(?:an?|the) (?=[^\W\d]{2})(?!m(?:aj|in)or$)", "", bare) or text


def is_words(text: str) -> bool:
    """As mathematics, a word would be a product of letters, and equal to its anagrams."""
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

    return is_key(answer) or restates(answer, is_key, rounds_key)


def _same_math(answer: str, key: str) -> bool:
    def rounds_key(rounded: Rounded) -> bool:
        scaled = rf"{rounded.scale} \cdot ({_without_unit(_latex(key))})"
        return any(
            equivalent(str(rounded.digits), rf"\lfloor {scaled}{half} \rfloor")
            for half in (r" + \frac{1}{2}", "")
        )

    is_key = partial(_same_formula, key=key)
    return is_key(answer) or restates(answer, is_key, rounds_key)


def _same_formula(answer: str, key: str) -> bool:
    if len(answer) > max(_LONGEST, 2 * len(key)):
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
    """Without delimiters, and with what is typed as plain text, such as sqrt(2), made LaTeX."""
    text = " ".join(_DELIMITER.sub("", text).translate(_AS_LATEX).split())
    text = text.removesuffix(".")
    text = re.sub(r"(?:√|(?<![\\a-z])sqrt) ?(?:\(([^()]*)\)|(\d+|[a-z]\b))", r"\\sqrt{\1\2}", text)
    text = re.sub(r"(?<=[\w)])\*\*(?=[\w(-])", "^", text)
    return re.sub(r"(?<![\\a-z])(pi|sin|cos|tan|ln|log)(?![a-z])", r"\\\1", text).strip()


def is_one_number(answer: str) -> bool:
    """Whether it can be compared with a number: it gives one, perhaps in several ways."""
    numbers = [stated_number(form) for form in forms_of(answer)]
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
