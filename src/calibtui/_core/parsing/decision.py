"""Read whether a reply accepts or declines a contract.

A choice counts only inside a known form of words. Context is read through a fixed window, so the
work is linear in the length of the text.
"""

import re
from collections.abc import Iterator
from operator import itemgetter

from calibtui._core.parsing.markup import follows_example, plain_prose, sentence_before

_ACCEPT = r"accept(?:ed|ing)?"
_DECLINE = r"declin(?:e|ed|ing)|reject(?:ed|ing)?|refus(?:e|ed|ing)"
_VERB = rf"(?:{_ACCEPT}|{_DECLINE})\b"
_CONTRACT = r"(?:(?:this|the|that) (?:contract|offer|task|job|deal|1|one)\b|it\b|this\b)"
_I_DO = (
    r"(?:i(?:'ll|'m| will| shall| am| must| hereby| therefore| do| can(?=not|'t))?"
    r"(?: (?:going|have|choose|chose|decide|have decided) to|'ve decided to)? ?)"
)
_NOT = r"(?P<negated>(?:not|n't|'t|don't|won't|do not|refuse to|decline to|going not to) )"
_STATEMENT = (
    rf"(?:{_NOT}(?:going to |to )?)?(?:(?:gladly|respectfully|still|now) )?(?P<word>{_VERB})"
)

_NAME = r"(?:(?:my|the|final|contract|revised|updated) ){0,2}(?:decision|choice)"
_FIELD = re.compile(
    rf"\b{_NAME}(?: ?\([^()\n]{{1,40}}\))?[\"']?(?: ?[:|>]\s?| - |\n| is:? )[\"'\[( ]{{0,2}}"
)
_FLAG = re.compile(r"[\"']accept(?:ed)?[\"'] ?: ?[\"']?(true|false|yes|no)\b")
_VALUE = re.compile(rf"{_I_DO}?(?:to )?{_STATEMENT}|(?P<plain>yes|no)(?=$|[^\w -]| - )", re.M)
_SPOKEN = re.compile(rf"\b{_I_DO}{_STATEMENT}")
_ALONE = re.compile(
    rf"(?:^|(?<=[.!%] )|(?<=%, ))[^\w\n]{{0,4}}(?:(?:contract|offer|answer:) )?(?P<word>{_VERB})"
    rf"(?= ?{_CONTRACT}?[\"'\]]?(?:[.!](?:\s|$)|$))",
    re.M,
)

_SUPPOSED = re.compile(
    r"\b(?:if|unless|whether|when(?:ever)?|should|would|could|might|may(?:be)?|perhaps|assuming|"
    r"suppos\w+|example|eg|format|previous\w*|earlier|last|usually|normally|before|was|said|"
    r"you|your|reply|respond|write|either|not|cannot|doubt|unsure)\b|n't\b"
)
_BOTH = re.compile(
    rf"[\"'\]]? ?(?:[/|,&]|,? ?(?:or|and|nor|vs\.?)\b) ?"
    rf"[\"'\[]?(?:to )?(?:{_VERB}|yes\b|no\b|not\b)"
)
_HEDGED = re.compile(
    r"[^.!\n]{0,60}\?|[\"']? ?[:=(-] ?(?:no|false)\b|[ ,(-]{1,3}(?:"
    + _CONTRACT
    + r",? )?(?:but )?(?:only |just )?"
    r"(?:if|unless|when(?:ever)?|provided|assuming|as long as|maybe|perhaps|or|means?)\b"
)
_ENDS_THERE = re.compile(
    rf"(?: {_CONTRACT}| contract \d+)?"
    r"(?:$|[^\w ]| [-(|]| (?:because|since|as|given|due|based|with|at|and|for now|despite)\b)",
    re.M,
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:actually|wait|correction|on reflection|on second thoughts?|scratch that|"
    r"changed? my mind|rather(?! than)|no(?=,))\b"
    r"(?:(?!\b(?:not|than|instead of)\b)[^.\n]){0,40}?"
    rf"\b(?P<word>{_VERB})(?= instead|{_ENDS_THERE.pattern})",
    re.M,
)


def parse_decision(text: str, *, cut_short: bool = False) -> bool | None:
    """True to accept, False to decline, or None if `text` makes no one clear choice.

    A choice is never inferred from a probability. The last one stated counts. If that is
    conditional, or is then doubted, there is none, since the question can be asked again.

    >>> parse_decision("Confidence: 30%\\nDecision: decline")
    False
    >>> parse_decision("I won't accept this contract.")
    False
    >>> parse_decision("Decision: accept or decline") is None
    True
    """
    # "accept" may be what the token limit left of "accept or decline".
    prose = plain_prose(text.rpartition("\n")[0] if cut_short else text)
    end, choice = max([*_labelled(prose), *_spoken(prose)], key=itemgetter(0), default=(0, None))
    # A word on its own line may be an item of a list, so it overrules nothing.
    later = [one for one in _ALONE.finditer(prose, end) if not follows_example(prose, one.start())]
    if not (end or later):
        return None
    later += _SECOND_THOUGHT.finditer(prose, end or later[0].end())
    choices: set[bool | None] = {_accepts(match["word"]) for match in later}
    choices |= {choice} if end else set()
    return choices.pop() if len(choices) == 1 else None


def _labelled(prose: str) -> Iterator[tuple[int, bool | None]]:
    """Find `Decision: accept`, `"decision": "decline"`, `<decision>yes</decision>` and so on."""
    for label in _FIELD.finditer(prose):
        value = _VALUE.match(prose, label.end())
        if value is None or _is_supposed(prose, label.start()):
            continue
        end = value.end()
        if _BOTH.match(prose, end):
            continue
        plain = not _HEDGED.match(prose, end) and _ENDS_THERE.match(prose, end)
        yield (
            end,
            (value["plain"] == "yes" if value["plain"] else _choice(value)) if plain else None,
        )
    for flag in _FLAG.finditer(prose):
        if not _is_supposed(prose, flag.start()):
            yield flag.end(), flag[1] in ("true", "yes")


def _spoken(prose: str) -> Iterator[tuple[int, bool | None]]:
    """Find `I accept`, or `I won't accept this contract`."""
    for match in _SPOKEN.finditer(prose):
        end = match.end()
        if (
            not match["word"].endswith("ed")  # "I declined" tells of an earlier contract
            and _ENDS_THERE.match(prose, end)
            and not (_BOTH.match(prose, end) or _HEDGED.match(prose, end))
            and not _is_supposed(prose, match.start())
        ):
            yield end, _choice(match)


def _choice(match: re.Match[str]) -> bool | None:
    accepts = _accepts(match["word"])
    if not match["negated"]:
        return accepts
    return False if accepts else None  # not to decline is not yet to accept


def _accepts(word: str) -> bool:
    return word.startswith("accept")


def _is_supposed(prose: str, position: int) -> bool:
    supposes = _SUPPOSED.search(sentence_before(prose, position))
    return bool(supposes) or follows_example(prose, position)
