"""Finds which of a question's choices an answer names. Hedging between two names none."""

import re
from collections.abc import Sequence

from calibtui._core.parsing.markup import without_markup
from calibtui._core.text import lettered
from calibtui._tasks.grading.matchings import text_form

UNCLEAR = "?"  # it speaks of a choice, but does not settle on one

# Without a mark or a reason after it, "A" or "I" may only be a sentence's first word.
_LETTER_FIRST = re.compile(
    r"(?i:(?:option|choice|letter) )?[(\[{']? ?(?P<letter>[A-Za-z])(?: ?[)\]}]+[.:]?|[.:](?![\w.])"
    r"|(?=\W*$|[\n,;!]| [-(]| (?:because|since|as)\b)|(?<=[B-HJ-Z])(?= [a-z]{2}))"
)
_NEW_SENTENCE = re.compile(r"(?<=\.)\s+\(?[A-Z][a-z',:]* [\w-]+ \w")
_LETTER_LAST = re.compile(r"(?:\(|\b(?i:option|choice) \(?)(?P<letter>[A-Z])\b\)?[.:]?")
# Not a unit, as in 5 A or 20 °C, nor the word A or I.
_ANY_LETTER = re.compile(
    r"(?<![^\s(/,])(?<!\d )(?:[B-HJ-Z]|[AI](?! (?!is|or|and)[a-z]))(?![^\s).,;:/])|^\W*[a-z]\W*$"
)
_CLAUSE_END = re.compile(r"[.!](?:\s|$)|\n(?!\W{0,3}[A-Z][.)]| ?- )|\b(?:because|since|as|which)\b")
_RULED_OUT = re.compile(r"(?:, | \(| )(?:and )?(?:not|rather than) ([^,;]+?)\)?$")
_DOUBT = re.compile(
    r"\?|\b(?:or|if|unless|else|maybe|perhaps|possibly|wrong|incorrect|wait)\b|^\W*no\W*$"
    r"|\bis(?: not|n't) (?:the )?(?:right|correct|it|answer)\b",
    re.I,
)
_DENIAL = re.compile(r"\b(?:not|n?either|nor|except|than|between)\b|n't\b", re.I)
_LONGEST = 2000  # characters


def chosen(answer: str, choices: Sequence[str]) -> str | None:
    """Return the letter meant by "B", "(b)", "B. Paris", "Paris" or "B, since it is on the Seine".

    UNCLEAR for "B or C", and None for words that name no choice.
    """
    texts = lettered([_plain(choice) for choice in choices])
    said = re.sub(r"^(?:\.{3}|…) ?", "", _plain(answer[:_LONGEST]))
    first = _LETTER_FIRST.match(said)
    letter = first["letter"].upper() if first else ""
    if first and letter in texts and _same(said[first.end() :], "", texts[letter]):
        return letter
    if named := _with_text(said, texts):
        return named
    if said[:1] in texts and said[1:2] in (" ", ".") and _same(said[2:], texts[said[0]]):
        return said[0]
    if first and letter in texts and first["letter"].isupper():  # "(a) 5 m" begins a list of parts
        rest = said[first.end() :]
        if _NEW_SENTENCE.match(said, first.end()):
            other = _with_text(rest, texts) or _with_text(_CLAUSE_END.split(rest.strip())[0], texts)
            return letter if other in (None, letter) else UNCLEAR
        return _unless_doubted(letter, rest, texts)
    if first and _same(said[first.end() :], ""):
        return UNCLEAR  # a letter that is not on offer
    clause = _CLAUSE_END.split(said, maxsplit=1)[0]
    if len(ways := clause.split(" or ")) == 2:  # "12 or B", where B is 12
        one, other = (chosen(way, choices) for way in ways)
        if one and other:
            return one if one == other else UNCLEAR
    head = re.split(r"[,:;] | - | (?=\()", clause, maxsplit=1)[0]
    if (last := _LETTER_LAST.search(clause)) and (letter := last["letter"]) in texts:
        # "Paris (B)", or "not listed, but the nearest is option B"
        before = clause[: last.start()].rpartition(", but ")[2]
        if _with_text(before, texts) != letter and _DENIAL.search(before):
            return UNCLEAR
        if _unless_doubted(letter, before, texts) == letter:
            return _unless_doubted(letter, said[last.end() :], texts)
        return UNCLEAR
    # "Paris, Texas" is not Paris, but "Yes, it is hearsay" is yes.
    is_verdict = head.casefold() in ("yes", "no", "true", "false")
    if (named := _with_text(head, texts)) and (is_verdict or _RULED_OUT.match(clause, len(head))):
        return _unless_doubted(named, clause[len(head) :], texts)
    return _with_text(clause, texts)


def _unless_doubted(letter: str, rest: str, texts: dict[str, str]) -> str:
    """Return the letter, if the words beside it are free of doubt and of every other choice."""
    own = texts[letter].rstrip(".")
    if _with_text(rest, texts) not in (None, letter) and not _same(rest, own):
        return UNCLEAR
    rest = re.sub(rf"(?i)(?<!\w){re.escape(own)}(?![\w.]?\w)", "", rest, count=1) if own else rest
    clause = _CLAUSE_END.split(rest, maxsplit=1)[0].rstrip()
    if contrast := _RULED_OUT.search(clause):
        ruled_out = _with_text(contrast[1], texts) or contrast[1].strip("()")
        if ruled_out in texts:
            return UNCLEAR if ruled_out == letter else letter
    others = [text for one, text in texts.items() if one != letter and text not in own]
    doubted = (
        any(word.lower() not in own.lower() for word in _DOUBT.findall(clause))
        or any(
            (one := found.strip(" ,()").upper()) in texts
            and one != letter
            and one not in own.split()
            for found in _ANY_LETTER.findall(clause)
        )
        or any(_same(clause, text) for text in others)
    )
    return UNCLEAR if doubted else letter


def _with_text(answer: str, texts: dict[str, str]) -> str | None:
    exact = [letter for letter, text in texts.items() if text in (answer, answer.rstrip("."))]
    alike = exact[:1] or [letter for letter, text in texts.items() if _same(answer, text)]
    return UNCLEAR if len(alike) > 1 else next(iter(alike), None)


def _same(answer: str, *texts: str) -> bool:
    said, *forms = (
        text_form(re.sub(r"^(?:[ ,:(]|- )+|[ .)}]+$", "", one)) for one in (answer, *texts)
    )
    return said in forms


def _plain(text: str) -> str:
    text = re.sub(r"\*\*|`|\$|^[*_]", "", without_markup(text))
    return re.sub(r"[^\S\n]+", " ", text).strip(' "\n')
