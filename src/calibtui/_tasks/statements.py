"""The places where a reply says what its answer is, whatever kind of answer that is."""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

_MARKS = r"[*_`\"'}]{0,4}"
_CUE = re.compile(
    rf"(?<![^\W_])(?P<noun>answer|option|choice){_MARKS}"
    r"(?:(?P<which>,? (?:to|that|which|for|from|among|in|here|closest|based|\w+ing)\b"
    r"[^.:\n]{0,80}?)?? (?P<verb>is|(?:must|should|would|will|seems to|appears to) be)\b"
    rf"(?:{_MARKS} ?[:：])?|[ \t]?[:：]|(?P<loosely> [-=] | (?=\(\w\))|[ \t]*$))"
    r"|<answer>|^####(?= [-$\d,.]+\s*\Z)",  # as GSM8K's own solutions end
    re.I | re.M,
)
_SENTENCE_START = re.compile(r"[.!?]\s|\n")
# Any other word, as in "the naive answer", may make it some other answer than the solver's own.
_QUALIFIERS = (
    r"(?:[*_]*(?:final|correct(?:ed)?|right|best|closest|nearest|only|true|actual|exact|short"
    r"|simplified|numerical|revised|updated|remaining|matching|(?:most |more )\w+|likely)[*_]* )*"
    r"[*_]*$"
)
_OWN = re.compile(rf"(?<![^\W_])(?:the|my|our|a better) {_QUALIFIERS}", re.I)
_OPENS = re.compile(rf"(?:^|[,:] )(?:[\W_\d]|\\[a-z]+)*(?:so )?(?:the |my )?{_QUALIFIERS}", re.I)
_DENIED = re.compile(
    r"(?:(?:not|n['’]t|\bnever)(?! (?:\w+ )?(?:hard|difficult))(?: \w+){0,3}"
    r" (?:think|believe|say|claim|conclude|prove|show|mean|follow|know|sure|certain|true)"
    r"|\b(?:doubt|if|whether|unless|suppose|assum(?:e|ing)|wrong|false|unlikely))"
    r"(?: that)? the(?: \w+)? $",
    re.I,
)
_SUPPOSES = re.compile(r"\b(?:if|unless|had|were|might|may|could|thought|some|many)\b", re.I)
_PAIRS = {"(": ")", "{": "}", "\\(": "\\)", "\\[": "\\]"}
_MARK = re.compile(
    r"(?<![\w*])(?:\*+|_+)(?=\S)|(?<=\S)(?:\*+|_+)(?![\w*])|`+|\$+|\\[()\[\]]|[(){}\"]"
)
_JSON_VALUE = re.compile(r'\s*(?:"((?:[^"\\\n]|\\.)*)"|([^\s,}\[]+))')
_FENCE = re.compile(r"\s*(```+|~~~+)[\w+-]*\s*")
_MOST_STATEMENTS = 40  # the last ones; a reply with more is stuck in a loop
_WINDOW = 160  # characters


class Statement(NamedTuple):
    start: int  # of the value, in the reply
    value: str  # the rest of the line, or else the paragraph or block below
    is_label: bool  # "Answer: 4", as against "so the answer is 4"
    is_firm: bool  # not "if it were red, the answer would be 4"


def statements(text: str, *, of_choices: bool) -> Iterator[Statement]:
    """The last comes first."""
    for cue in reversed(deque(_CUE.finditer(text), _MOST_STATEMENTS)):
        before = _SENTENCE_START.split(text[max(0, cue.start() - _WINDOW) : cue.start()])[-1]
        noun, has_colon = cue["noun"] or "Answer", cue[0].endswith((":", "：", ">", "#"))
        opens = bool(_OPENS.search(before)) or (noun.istitle() and not _ends_in_title(before))
        is_label = opens and not cue["which"] and (has_colon or not cue["verb"])
        if noun.lower() != "answer" and not (of_choices and re.search("[A-Za-z]", before)):
            continue  # "Option: B" is an item of a list
        if cue["loosely"] is not None and not (
            _OPENS.search(before) and f"{before}{noun}".strip() != "answer"
        ):
            continue  # "answer = 0" is code
        if not (opens or _OWN.search(before)) or _DENIED.search(before):
            continue
        supposes = cue["which"] or cue["verb"] == "would be" or _SUPPOSES.search(before)
        if value := _value(text[cue.end() :], before + cue[0]):
            yield Statement(cue.end(), value, is_label, is_label or not supposes)


def _ends_in_title(before: str) -> bool:
    """As in "Wrong Answer:", unlike a label that runs on from the working."""
    return bool(re.search(r"\b[A-Z][a-z]+ $", before))


def _value(rest: str, opening: str) -> str:
    if re.search(r'"\w+" ?:$', opening) and (field := _JSON_VALUE.match(rest)):
        return re.sub(r'\\(["\\])', r"\1", field[1] or field[2] or "")
    line, _, below = rest.partition("</answer>")[0].partition("\n")
    value = _without_closers(line.strip(), opening)
    if value.strip("$\\[ ") and not _FENCE.fullmatch(value):
        return value
    # A whole block or paragraph, so that a right first line cannot carry wrong ones.
    text = f"{value}\n{below}".strip()
    first, _, others = text.partition("\n")
    if not _FENCE.fullmatch(first):
        return re.split(r"\n\s*\n|\n\s*```", text, maxsplit=1)[0].strip()
    return re.split(r"(?m)^[ \t]*(?:```|~~~)", others, maxsplit=1)[0].strip()


def _without_closers(value: str, opening: str) -> str:
    """Drop the ends of what was opened before the value, as in **Answer: 4** or **Answer:** 4."""
    closers: list[str] = []
    for mark in _MARK.findall(opening):
        if closers[-1:] == [mark]:
            closers.pop()
        else:
            closers.append(_PAIRS.get(mark, mark))
    while (
        closers
        and value.startswith(closers[-1])
        and value[len(closers[-1]) :][:1] in ("", " ", ":")
    ):
        value = value.removeprefix(closers.pop()).lstrip(": ")
    for closer in closers:
        value = re.sub(rf"{re.escape(closer)}\.?$", "", value).rstrip()
    return value
