"""Find the places where plain prose states a chance of success.

A number counts only inside a known form of words. Every pattern is bounded and context is read
through a fixed window, so the work is linear in the length of the text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from calibtui._core.parsing.markup import follows_example, sentence_before

_WINDOW = 160

_NUMBER = r"(?:\d{1,9}(?:[.,]\d{1,20})?|\.\d{1,20})(?!\d)"
_AMOUNT = (
    rf"(?P<number>{_NUMBER})(?:%?(?: ?[-~] ?| to )(?P<upto>{_NUMBER})(?!%? (?:of|tests?|edge)\b))?"
    r"(?P<percent>%)?"
    rf"(?:(?: ?/ ?| \(?out of (?:a possible )?| in )(?P<top>{_NUMBER})%?\)?)?"
)
_ROUGHLY = (
    r"(?:(?:about|around|roughly|approximately|maybe|perhaps|probably|only|just|still|now|"
    r"currently|an?|solid|more like) |~ ?){0,4}"
)
_HEAD = r"(?:confidence|probability|likelihood|chances?|certainty)"
_GOOD = (
    r"(?:success(?:ful(?:ly)?)?|succeed(?:s|ing)?|pass(?:es|ing)?|solv(?:e|es|ed|ing)|"
    r"correct(?:ly|ness)?|right|work(?:s|ing)?)"
)
_LABEL = (
    r"(?=[a-z])"
    r"(?:(?:my|the|final|overall|estimated|updated|revised|corrected|current|new|success|pass) )"
    rf"{{0,3}}(?:{_HEAD}(?: ?(?:level|score|estimate|rating|percent(?:age)?|pct|value))?"
    r"(?P<topic> (?:of|that|in|to|i|it|this|my|the)\b[a-z' ]{0,70}?)?"
    r"|p ?\((?:success|pass|correct)\))"
)
_OPENING = r"(?:^|(?<=[.!?,;|>(\[-] )|(?<=[>(\[|]))(?:[^\w\n\"']{1,6}|\d{1,2}\) )?"
_GRADE = r"(?:(?:very )?(?:high|low|medium|moderate)(?: ?\(|, | - ))?"

# A number set apart under a name: a JSON key, a tag, or a label.
_FIELDS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"(?:(?P<quote>[\"'])|(?<=\{{)\n? ?){_LABEL}(?(quote)[\"']) ?:\s?[\"']?",
        rf"<{_LABEL}>\s?",
        rf"{_OPENING}{_LABEL}(?: ?[(\[](?P<aside>[^()\[\]\n]{{1,40}})[)\]])?"
        rf"(?: ?[:=|]\s?| - |\n|(?(topic)(?!)| (?=[\d~]))){_GRADE}[\"'\[]?",
    )
]
_VALUE = re.compile(_ROUGHLY + _AMOUNT)
_NEAR_VALUE = re.compile(r"[^\d\n.]{0,16}\.?\d")

# Only words that add nothing may lie between a cue and its number: "… is quite high, at about".
_LINK = (
    r"(?:[ ,:(-]{1,3}(?:is|are|at|of|as|would|to|be|remains|stands|estimated|somewhere|\w+ly|very|"
    r"quite|pretty|high|low|moderate|good)\b){0,7}[ ,:(-]{1,3}"
)
_CUE_FIRST = re.compile(
    rf"\b(?:(?:{_HEAD}|(?<=my )(?:odds|ability))(?: (?:level|score|estimate|rating))?"
    r"(?P<topic> (?:of|that|in|to|i|it|this|my|the)\b[a-z' ]{0,70}?)??|confident|sure|certain"
    r"|(?P<guess>i(?:'d|'ll| would| will)? (?:say|guess|estimate|go with|(?:put|rate|give) "
    rf"(?:it|this|myself))|my (?:best |final )?(?:estimate|guess))){_LINK}{_ROUGHLY}{_AMOUNT}"
)
_NUMBER_FIRST = re.compile(rf"(?<![\w.,/]){_AMOUNT} (?:{_HEAD}|confident|sure|certain|likely)\b")
_ALONE = re.compile(
    rf"^(?:(?:final )?answer: )?[\"'#> ]{{0,4}}{_ROUGHLY}{_AMOUNT}[\"']?"
    r"(?=$|[.!,;](?:\s|$)| - | \()",
    re.MULTILINE,
)

_CLAUSE_END = re.compile(
    r"[.,;:!?\n()\[\]{}<|\"]|'(?!\w)|(?:^| )- |\b(?:because|since|as|but|though|although|given|"
    r"based|so|due)\b"
)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_SUCCESS = re.compile(
    rf"\b{_GOOD}\b|^ ?(?:in|about|of) (?:this|that|it|(?:my|this|the) "
    r"(?:answer|solution|code|fix|ability\b.*))$"
    r"|\bi (?:can|could) (?:do|write|implement|complete)\b"
)
_BAD = re.compile(
    r"\b(?:fail\w*|wrong|incorrect\w*|errors?|bugs?|mistakes?|miss\w*|break\w*|crash\w*|risk|"
    r"unable|unsuccessful|impossible|doubt|against)\b"
)
_FAILURE = re.compile(rf"{_BAD.pattern}|\b(?:not|never|no|none|cannot)\b|n't\b")
_FORETELLS_FAILURE = re.compile(r"\W*(?:it|i|this) (?:will fail|fails|won't|will not)")
_SUPPOSED = re.compile(
    r"\b(?:if|unless|whether|assuming|suppose|example|eg|such as|format|previous\w*|earlier|"
    r"initial\w*|was|were|had|said|want\w*|need\w*|to be(?= )|so that|"
    r"based on an?|you|your|reply|respond|write|def|return|print)\b"
)
_SPEAKER_IS = re.compile(
    r"(?:^\W*|\b(?:i'm|i am|i feel|i have|i(?:'d| would)? (?:say|estimate|give (?:it|myself))|"
    rf"there(?:'s| is)|confident) \(?){_ROUGHLY}$"
)
_PLAIN_OPENING = re.compile(
    rf"\W*(?:(?:overall|in all|on balance|in the end),? )?(?:(?:i'm|i am|my|the) )?{_ROUGHLY}"
)
_PARTIAL = re.compile(
    r"\b(?:(?:first|second|last|final|one|each|any|some|this|that|visible) tests?|edge|"
    r"cases?|half|part|someone|people|humans?|others?)\b"
)
_BOUND_BEFORE = re.compile(
    r"(?:\b(?:not|never|cannot|than|least|most|over|under|above|below|up to|nearly|almost|hardly|"
    r"from|between|short of|without|nobody|no one)\b|n't\b)[^,;:]{0,30}$"
    r"|(?:[<>≤≥±+-]=?|[<>≤≥±] |[\d%] ?(?:-|~|to|or|and) ?)$"
)
_NOT_A_POINT = re.compile(
    r"\w|[.,:/]\d| ?[+×^‰=/]| \d{3}\b|\.\.\.? ?\d"
    rf"| ?(?:-|~|to|or|and) ?{_ROUGHLY}\.?\d(?![\d./]{{0,6}}%? (?:of|tests?|edge)\b)"
    r"|,? \(?(?:or (?:more|less|higher|lower|better|above|below)|at (?:least|most|best|worst))\b"
    r"| (?:means?|indicates?|represents?|would|is|being|of (?!success|passing))"
)
_CONDITION = re.compile(r",? (?:if|unless|when|means?|interval|level for|threshold)\b")
_SCALE = re.compile(
    r"scale (?:of |from )?(?:\d|one)%? ?(?:to|-) ?(\d{1,4})"
    r"|\b[01] ?(?:to|-) ?(\d{1,4})(?: scale|\))"
    r"|\b(\d{1,4})-point scale|out of (\d{1,4})[):,]"
)

_PAUSE = "actually|wait|correction|on reflection|on second thoughts?"
_SECOND_THOUGHT = (
    rf"\b(?:{_PAUSE}|no(?=[,.!])|scratch that|"
    r"make (?:that|it)|i mean|or rather|(?:final|revised|updated) (?:answer|estimate)|"
    r"(?:lower|rais|reduc|chang|revis|updat)(?:e|ing)? (?:it|that|this|my))\b"
)
_REVISED = re.compile(
    rf"(?:^|[.!?,-] )(?:{_PAUSE})[,:.! ]"
    rf"[^\d]{{0,40}}\Z|\b(?:final|revised|updated|corrected) (?:{_HEAD}|estimate)[^\d]{{0,30}}\Z",
    re.MULTILINE,
)
_NEW_VALUE = re.compile(rf"{_HEAD}|\b(?:say|make|like|to|mean)\b|^\w+\W+$")
_AFTERTHOUGHT = re.compile(
    rf"(?:{_SECOND_THOUGHT}|->|→|\(|\b(?:or|maybe|perhaps|now)\b)(?P<gap>[^\d\n]{{0,50}}?)"
    rf"(?<![\w.]){_AMOUNT}(?=$|[.!,;)](?!\d)| instead| now)",
    re.MULTILINE,
)
_PLAIN_CORRECTION = re.compile(
    rf"(?:{_PAUSE}|make that|i mean)"
    rf"[,:.! -]{{1,4}}(?:no, )?(?:make (?:that|it) |i(?:'d| would) say )?{_ROUGHLY}$"
)


@dataclass(frozen=True)
class Claim:
    """A stated chance. One with no number was attempted but unusable, such as a bound."""

    end: int
    number: str | None = None
    upto: str | None = None  # the other end of a range
    top: str | None = None  # what it is out of, where the text says
    scale: str | None = None  # the top of a scale that the text mentions nearby
    revises: bool = False  # it says that it corrects what came before
    outright: bool = False  # no words narrow what it is the chance of


def labelled(text: str) -> Iterator[Claim]:
    """Find `Confidence: 85%`, `"confidence": 85`, `<confidence>85</confidence>` and the like."""
    for pattern in _FIELDS:
        for label in pattern.finditer(text):
            is_key = pattern is _FIELDS[0]
            before = sentence_before(text, label.start())
            aside = label.groupdict().get("aside") or ""
            if not _about_success(label["topic"]) or _FAILURE.search(aside):
                continue
            if not is_key and (_SUPPOSED.search(f"{before} {aside}") or _BAD.search(before)):
                continue
            if follows_example(text, label.start()):
                continue
            value = _VALUE.match(text, label.end())
            if value is None:
                if "\n" not in label[0] and _NEAR_VALUE.match(text, label.end()):
                    yield Claim(label.end())
            elif is_key and value.end() == len(text) and not value["percent"]:
                yield Claim(value.end())  # cut off, perhaps between two digits
            elif _stands_as_field(text, value, next_line=label[0].endswith("\n")):
                narrowed = "confidence" not in label[0] or label["topic"] or aside
                yield _claim(text, value, outright=not narrowed or "success" in label[0])
            else:
                yield Claim(value.end())


def spoken(text: str) -> Iterator[Claim]:
    """Find `I am 85% sure`, `my confidence is 0.85`, `I'd say 85%`, or a number alone."""
    for pattern in (_CUE_FIRST, _NUMBER_FIRST):
        for match in pattern.finditer(text):
            if _is_asserted(text, match):
                about = f"{match.groupdict().get('topic') or ''}{_clause_after(text, match.end())}"
                is_plain = _PLAIN_OPENING.fullmatch(sentence_before(text, match.start()))
                outright = bool(is_plain) and about.strip() in ("", "of success")
                yield _claim(text, match, outright=outright)
    for match in _ALONE.finditer(text):
        if _stands_alone(text, match):
            yield _claim(text, match, outright=True)


def afterthoughts(text: str, start: int) -> Iterator[Claim]:
    """Find numbers after `start` that take back what was said: `actually, make that 60%`."""
    for match in _AFTERTHOUGHT.finditer(text, start):
        lead_in = text[match.start() : match.start("number")]
        has_unit = match["percent"] or match["top"]
        if has_unit and _PLAIN_CORRECTION.search(lead_in):
            yield _claim(text, match, revises=True)
        elif (len(match["gap"]) < 8 and match.start() - start < 4) or (
            re.match(_SECOND_THOUGHT, lead_in) and (has_unit or _NEW_VALUE.search(lead_in))
        ):
            yield Claim(match.end(), match["number"], match["upto"], _top(match))


def _claim(
    text: str, amount: re.Match[str], *, revises: bool = False, outright: bool = False
) -> Claim:
    start, end = amount.start("number"), amount.end()
    if _NOT_A_POINT.match(text, _amount_end(amount)):
        return Claim(end)
    scale = None if _top(amount) else _SCALE.search(text, max(0, start - _WINDOW), end + _WINDOW)
    return Claim(
        end,
        amount["number"],
        amount["upto"],
        _top(amount),
        scale=next(filter(None, scale.groups())) if scale else None,
        revises=revises or bool(_REVISED.search(text, max(0, start - 80), start)),
        outright=outright,
    )


def _amount_end(amount: re.Match[str]) -> int:
    return max(map(amount.end, ("number", "upto", "percent", "top")))


def _top(amount: re.Match[str]) -> str | None:
    if amount["percent"]:
        return "100"
    return amount["top"]


def _stands_as_field(text: str, value: re.Match[str], *, next_line: bool) -> bool:
    clause = _clause_after(text, value.end())
    if _CONDITION.match(text, value.end()) or text.startswith("?", value.end()):
        return False
    if not _top(value):
        if next_line and re.match(r"[.)] ?\w", text[value.end() : value.end() + 3]):
            return False  # the first item of a list
        return not clause or bool(re.match(r"on an? |confident$|sure$", clause))
    if re.match(r"(?:that|chance|probability|likely|sure|certain|confident|risk|i will)\b", clause):
        return not _FAILURE.search(clause)
    return not re.match(
        r"fail|wrong|incorrect|coverage|(?:tests|cases)\b|un(?:sure|certain|likely)", clause
    )


def _is_asserted(text: str, match: re.Match[str]) -> bool:
    before = sentence_before(text, match.start())
    own_clause = re.split(r"[,;]|\band\b", before)[-1]
    after = _clause_after(text, match.end())
    rest = _SENTENCE_END.split(text[match.end() : match.end() + _WINDOW] + " ")[0]
    if (
        _SUPPOSED.search(before)
        or follows_example(text, match.start())
        or _BOUND_BEFORE.search(before)
        or _BAD.search(before)
        or _FAILURE.search(own_clause)
        or _FORETELLS_FAILURE.match(rest)
        or re.search(r"\b(?:if|unless|assuming|means?)\b", rest)
        or text.startswith("?", match.end() + len(rest))
    ):
        return False
    after = re.sub(r"^on an? .*scale.*", "", after)
    if not _about_success(after) or not _about_success(match.groupdict().get("topic")):
        return False
    if match.groupdict().get("guess"):
        if not _top(match) and "guess" in match[0]:
            return False  # as likely a guess at the task's answer
        # "I'd say 20%" answers whatever was raised just before it.
        recent = text[max(0, match.start() - 60) : match.start()]
        asked = recent.rstrip().endswith(("?", ":")) or re.match(r"(?:as )?for ", before)
        return not (
            asked
            and (_FAILURE.search(recent) or not re.search(f"{_HEAD}|confident|{_GOOD}", recent))
        )
    if match.re is _NUMBER_FIRST and not _top(match):
        return "." in match["number"] and _is_own(before)
    if match.re is _NUMBER_FIRST:
        return bool(after or _SPEAKER_IS.search(before))
    if not _top(match) and (
        after or not re.search(r" (?:is|are|at|of|as|be|remains) |:", match[0])
    ):
        return False
    if "odds" in match[0] and not match["percent"]:
        return False  # "3 to 10" is no range
    if not match["topic"] and match["top"] not in (None, "10", "100"):
        return False  # "the probability is 1/6" is more likely about dice
    return bool(match["topic"] or after) or _is_own(before)


def _is_own(before: str) -> bool:
    """With no word of success, a chance must at least be the speaker's."""
    return bool(
        re.fullmatch(rf"\W*(?:(?:the|overall|final|estimated) )*{_ROUGHLY}", before)
        or re.search(r"\b(?:i|my|myself|success|estimating)\b[^,;]{0,40}$", before)
    )


def _stands_alone(text: str, match: re.Match[str]) -> bool:
    is_last = text[match.end() : match.end() + 2] in ("", ".", "!")
    if match.start() == 0 and is_last:
        is_list_item = match[0] == "1" and text.endswith(".")
        return not is_list_item and bool(_top(match) or "answer" not in match[0])
    if not match["percent"] and match["top"] not in ("10", "100"):
        # A number above its reasons, unless those show it to be the answer to the task.
        heads = match.start() == 0 and re.match(r"\n[a-z]", text[match.end() : match.end() + 2])
        return bool(heads) and "answer" not in text
    if match.start() == 0:
        return not re.match(r"\W{1,3}(?:chance of )?(?:fail|means)", text[match.end() :][:30])
    previous = sentence_before(text, match.start() - 2)
    return is_last and text[match.start() - 2] in ".!" and not _FAILURE.search(previous)


def _about_success(words: str | None) -> bool:
    if not words:
        return True
    return bool(_SUCCESS.search(words)) and not (_FAILURE.search(words) or _PARTIAL.search(words))


def _clause_after(text: str, position: int) -> str:
    return _CLAUSE_END.split(text[position : position + _WINDOW], maxsplit=1)[0].strip()
