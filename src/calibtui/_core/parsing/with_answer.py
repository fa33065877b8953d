"""Split a reply that holds both an answer and a confidence.

The grader must never see the confidence, and the answer's own numbers, such as "25%" or "a 95%
confidence level", must never be read as one.
"""

import re
from typing import NamedTuple

from calibtui._core.parsing.reasoning import without_reasoning

_LEAD = (
    r"(?![ \t]{15})"  # passes quickly over a reply that is stuck on spaces
    r"(?:[,;|]|(?<=\s)[-–—])?[ \t]{0,9}(?<![^\s,;|.)*])[(\[]?[#> ]{0,5}[*_`]{0,3}"
)
_CLAIM = re.compile(
    rf"{_LEAD}(?P<claim>(?:(?:my|final|overall) ){{0,2}}confidence"
    r"(?: level| score| in (?:my|the|this) (?:answer|solution))?(?: \([^()\n]{1,20}\))?"
    r"[*_` ]{0,4}(?:[:：=]|(?:is)? (?=\d))[*_` \t]{0,9}(?:\s{1,4}(?=[*_]{0,2}\d))?[^\n]*?"
    r"|(?:with |I am |I'm )?[\d.]{1,6} ?% (?:confiden(?:ce|t)|sure|certain)[*_`)\]. ]{0,9})"
    r"(?=$|[,;.| *_]{1,5}(?:final )?answer[*_]{0,2}:)",
    re.I | re.M,
)
_ANSWER = re.compile(r"\banswer(?: is)?[*_`]{0,3}[ \t]*[:：][*_`]{0,3}", re.I)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.M)
_NOTHING_MORE = re.compile(r"[\s`~]*\Z")
_ONLY_A_GAP = re.compile(r"[\W_]*(?:(?:the|my|final) )*\Z", re.I)
_PERCENT_LINE = re.compile(r"\W*confidence\W*[\d.]+ ?%\W*", re.I)
# As in "Answer: B (80%)". It may equally restate the answer, so it is neither graded nor read.
_BARE_PERCENT = re.compile(rf"({_ANSWER.pattern} *[^\s*].*?) [(\[][\d.]+ ?%[)\]](?=\W*$)", re.I)
_MOST_CLAIMS = 20
_LAST_WORDS = 2000  # characters


class Parts(NamedTuple):
    answer: str  # the reply without its confidence
    confidence: str  # the words that state it; empty if there are none


def split_reply(text: str, *, code: bool) -> Parts:
    """Separate the answer from the words that state a confidence.

    >>> split_reply("Answer: 25%, Confidence: 90%", code=False)
    Parts(answer='Answer: 25%\\n', confidence='Confidence: 90%')
    """
    text = without_reasoning(text)
    found = list(_CLAIM.finditer(text))[-_MOST_CLAIMS:]
    claims = _beside_code(text, found) if code else _beside_answer(text, found)
    if not (claims or code):
        bare = _BARE_PERCENT.search(text, max(0, len(text) - _LAST_WORDS))
        return Parts(text[: bare.end(1)] + text[bare.end() :] if bare else text, "")
    kept, at = [], 0
    for claim in claims:
        kept.append(text[at : claim.start()])
        at = claim.end()
    rest = text[at:]
    stated = [claim["claim"].removeprefix("with ") for claim in claims]
    if claims and not (_ANSWER.search(rest) or _FENCE.search(rest) or code):
        stated.append(rest)  # it may hold a second thought
    kept.append(rest.lstrip(",;.| ") if claims else rest)
    return Parts("\n".join(kept), "\n".join(stated).strip())


def _beside_answer(text: str, claims: list[re.Match[str]]) -> list[re.Match[str]]:
    """Keep the claims next to the answer. One amid the working may be part of the problem."""
    labels = [
        label
        for label in _ANSWER.finditer(text)
        if not any(claim.start() <= label.start() < claim.end() for claim in claims)
    ]
    if not labels:
        return [
            one for one in claims if not (text[: one.start()].strip() and text[one.end() :].strip())
        ]
    label = labels[-1]
    return [
        claim
        for claim in claims
        if (
            text[label.end() : claim.start("claim")].strip(" \t*_`")  # else it is the answer itself
            if claim.start() >= label.start()
            else _ONLY_A_GAP.match(text[claim.end() : label.start()])
            or not text[: claim.start()].strip()
        )
    ]


def _beside_code(text: str, claims: list[re.Match[str]]) -> list[re.Match[str]]:
    """Keep the claims outside the code, or in percent on its last line. Others are its own."""
    fences = [fence.start() for fence in _FENCE.finditer(text)]

    def is_ours(claim: re.Match[str]) -> bool:
        if fences and sum(fence < claim.start() for fence in fences) % 2 == 0:
            return True
        line = text[text.rfind("\n", 0, claim.start()) + 1 : claim.end()]
        return bool(_NOTHING_MORE.match(text, claim.end()) and _PERCENT_LINE.fullmatch(line))

    return list(filter(is_ours, claims))
