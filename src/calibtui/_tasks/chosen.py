"""Which of a question's choices an answer names. Hedging between two names none."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from calibtui._tasks.matchings import text_form

SAYS_SO = r"the (?:final |correct |best )?(?:answer|option|choice) is "

_LETTER = re.compile(
    r"(?:(?:option|choice) )?[(\[]?(?P<letter>[a-z])(?P<mark>[)\].:,]+|\s|$)(?P<rest>.*)", re.I
)
_DOUBT = re.compile(
    r"^(?:and|else|&|/|no$|is(?: not|n['’]t) (?:right|correct|it\b|the answer))|\?"
    r"|\b(?:or|but|maybe|perhaps|possibly|wrong|incorrect|wait)\b"
)
_RULED_OUT = re.compile(r"(.+?)(?:, | \()(?:and )?(?:not|rather than) (.+?)\)?\.?")
_PADDING = " .()-–—:"


def chosen(answer: str, choices: Sequence[str]) -> str | None:
    """The letter meant by "B", "(b)", "B. Paris", "Paris" or "B, since it is on the Seine"."""
    texts = {letter: text.strip() for letter, text in zip(ascii_uppercase, choices, strict=False)}
    plain = re.sub(f"(?i)^{SAYS_SO}", "", _unmarked(answer)).strip('"')
    found = _LETTER.fullmatch(plain)
    letter = found["letter"].upper() if found else ""
    if found and letter in texts and _bare(found["rest"]) in ("", _bare(texts[letter])):
        return letter
    if named := _with_text(answer, texts):
        return named[0] if len(named) == 1 else None
    if contrast := _RULED_OUT.fullmatch(plain):  # "B, not C"
        meant, other = (_named_alone(part, texts) for part in contrast.groups())
        if meant and other:
            return None if meant == other else meant
    if len(ways := plain.split(" or ")) == 2:  # "12 or B", where B is 12
        meant, other = (chosen(way, choices) for way in ways)
        if meant and meant == other:
            return meant
    if found and letter in texts:
        # Without a mark after it, "A" or "I" may only be a sentence's first word.
        is_label = found["mark"].strip() or found["rest"].startswith(tuple("(-–—"))
        return letter if is_label and _only_explains(found["rest"], letter, texts) else None
    head = re.fullmatch(r"(.+?)(?:[,.:] | [-–—] | (?=\())(.+)", plain)
    if head and len(named := _with_text(head[1], texts)) == 1:
        # "Paris, Texas" is not Paris, but "Yes, it is hearsay" is yes.
        is_verdict = head[1].casefold() in ("yes", "no", "true", "false")
        if head[2].strip(_PADDING) == named[0] or (
            is_verdict and _only_explains(head[2], named[0], texts)
        ):
            return named[0]
    return None


def _named_alone(text: str, texts: dict[str, str]) -> str | None:
    return None if _RULED_OUT.fullmatch(text) else chosen(text, list(texts.values()))


def _with_text(answer: str, texts: dict[str, str]) -> list[str]:
    exact = [letter for letter, text in texts.items() if text in (answer, answer.rstrip("."))]
    return exact or [one for one, text in texts.items() if text_form(text) == text_form(answer)]


def _only_explains(rest: str, letter: str, texts: dict[str, str]) -> bool:
    """Whether these words, less the choice's own, are free of doubt and of every other choice."""
    said, own = text_form(_bare(rest)), text_form(_bare(texts[letter]))
    others = {one: text_form(_bare(text)) for one, text in texts.items() if one != letter}
    if any(_holds(said, text) for text in others.values() if text and not _holds(own, text)):
        return False
    if said in others.values() or _bare(rest).upper() in others:
        return False
    rest = re.sub(re.escape(own), " ", rest, flags=re.I) if len(own) > 1 else rest
    return not (_DOUBT.search(_bare(rest)) or any(_holds(rest, one) for one in others))


def _holds(text: str, part: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text) is not None


def _unmarked(text: str) -> str:
    return re.sub(r"[*`]", "", text).strip()


def _bare(text: str) -> str:
    return _unmarked(text).strip(_PADDING).casefold()
