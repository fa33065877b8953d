"""Reads the answer in a reply to a question, and compares it with the key.

The last clear statement of an answer counts. In doubt nothing is read: the solver can be asked to
restate its answer, whereas a guess either way would be published.
"""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from calibtui._core.errors import CalibError
from calibtui._core.grades import Grade
from calibtui._core.parsing.markup import without_markdown, without_markup
from calibtui._core.parsing.reasoning import without_reasoning
from calibtui._core.review import NEAR_MISS
from calibtui._tasks.grading.choices import UNCLEAR, chosen
from calibtui._tasks.grading.equivalence import TooCostly
from calibtui._tasks.grading.matchings import (
    COMPARISONS,
    is_near_miss,
    is_one_formula,
    is_one_number,
    is_words,
    text_form,
)
from calibtui._tasks.task import Task

_START = re.compile(r"\\(?:boxed|fbox)\s*(?:\{|(?<=\s)([^${}\s]+)\$)")
_PADDING = r"(?:[\s$*}]|\\[()\[\],;]|\\quad|\\text\{)*"
_RULES_OUT = re.compile(
    rf"(?:\bnot|\bcannot|n['’]t|\brather than|\binstead of|≠|\\neq?)(?: be)?{_PADDING}\Z", re.I
)
_JOINT = re.compile(
    rf"{_PADDING}(?:,|,? ?(or|and)(?: maybe| perhaps)?|){_PADDING}(?:[a-z] ?={_PADDING})?", re.I
)
# Beside one of these, a box holds only a part of a formula, or one guess among several.
_PART_BEFORE = re.compile(
    rf"(?:\S ?[-+/^]|\d|frac\{{|sqrt\{{|\\(?:cdot|times|pi|pm)) ?\Z|(?:-|\d\$? or {_PADDING})\Z"
)
_PART_AFTER = re.compile(
    r" ?(?:[-+/^](?! ?[a-z]{2}|\{?\\circ)|\d|\\(?:cdot|times|sqrt|pi|pm|d?frac)(?![a-z]))"
    rf"|{_PADDING}[,(]? ?(?:\?|(?:if|unless|maybe|perhaps|is wrong|or(?! {_PADDING}\\boxed))\b)"
)
_MOST_BOXES = 8
_NEAR = 40  # characters


class Box(NamedTuple):
    before: str
    inside: str
    after: str


def _last_box(text: str) -> Box | None:
    """Find the last box. None if there is none, or it is never closed."""
    *_, start = None, *_START.finditer(text)
    if start is None:
        return None
    before, rest = text[: start.start()], text[start.end() :]
    if start[1]:
        return Box(before, start[1], f"${rest}")
    depth = 1
    for brace in re.finditer(r"\\.|[{}]", rest):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return Box(before, rest[: brace.start()].strip(), rest[brace.end() :])
    return None


def boxed(text: str) -> str | None:
    box = _last_box(text)
    return box.inside if box else None


def _boxed_answer(text: str) -> str | None:
    """Read the last box that is not ruled out, with any listed beside it.

    It is empty if the box is not the whole answer, and None if there is no box.
    """
    parts: list[str] = []
    for _ in range(_MOST_BOXES):
        if (box := _last_box(text)) is None:
            break
        text, before, after = box.before, box.before[-_NEAR:], box.after[:_NEAR]
        if _RULES_OUT.search(before):
            if parts:
                break
        elif not parts:
            if _PART_BEFORE.search(before) or _PART_AFTER.match(after.partition("\n")[0]):
                return ""
            parts = [box.inside]
        elif not (
            joint := len(box.after) <= _NEAR and "\n" not in after and _JOINT.fullmatch(after)
        ):
            break
        elif box.inside not in parts:
            parts[:0] = box.inside, f" {joint[1]} " if joint[1] else ", "
    return "".join(parts) or None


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


def _statements(text: str, *, of_choices: bool) -> Iterator[Statement]:
    """Find the places where a reply says what its answer is, last first."""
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
    """Whether a capitalised word comes just before the label, as in "Wrong Answer:"."""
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


# The values of Task.matching. Left empty, it is exact.
MATCHINGS = ("", *COMPARISONS)

_TAKES_BACK = re.compile(
    r"(?:\n|[.!?] )\W{0,4}(?:(?:but|oh|no),? )?(?:wait|actually|correction|scratch that|no[,.]|or"
    r"|maybe|perhaps|on (?:reflection|second thoughts?))(?!\w)"
    r"|\bnone of the (?:\w+ )?(?:options|choices|answers) (?:is|are) (?:correct|right)",
    re.I,
)
_SENTENCE_END = re.compile(
    r"(?:(?<!\b[A-Z])(?<!\b[A-Z][a-z])\.[*_]{0,2}\s|\n)\s*(?=[*_(]{0,2}[A-Z][a-z':,]* \w)"
    r"|,? \(?(?:because|since) "
)
_LEAD_IN = re.compile(
    r"(?:I (?:think|believe) )?(?:(?:it|that)(?: is|'s| was)"
    r"|(?:the )?(?:final )?answer(?: is:?|:)) ",
    re.I,
)
_CONCLUDES = re.compile(
    r"\b(?:is|be|to|with|matches|choose|select|pick|therefore|thus|hence|so)[,:]?\s+"
    r"(?P<named>(?:option|choice) \(?[A-Z]\b.*|\([A-Z]\).*|(?:(?<=choose )|(?<=go with ))[A-Z]\W*$)"
    r"|^(?:\w+, )?(?P<subject>(?:[Oo]ption )?\(?[A-Z]\)?) is (?:the )?(?:correct|right|best|answer)"
)
_NEW_TURN = re.compile(r"\n(?:Question|Q|User|Human):")
_HEDGES = re.compile(r"\b(?:or|not|maybe|perhaps)\b|n['’]t\b|\?", re.I)
_WRAPPED = re.compile(
    r"(?P<mark>`+|\*\*?|\$\$?)(?P<a>.+)(?P=mark)\.?|\\(?:boxed|text(?:tt|bf)?)\{(?P<b>.+)\}\.?"
    r"|\\[(\[](?P<c>.+)\\[)\]]\.?|(?P<d>.+) [✅✔✓]\ufe0f?",
    re.S,
)
_NUMERIC = ("number", "math")
_MOST_LAYERS = 8
_LINES_AT_EACH_END = 8
_LONGEST = 2000  # characters of an answer that is not compared exactly


def grade_question(task: Task, text: str, cut_short: bool) -> Grade | None:
    """Grade a reply to a question. None if no one clear answer can be read from it."""
    try:
        if (answer := extract_answer(text, task, cut_short=cut_short)) is None:
            return None
        right = is_right(answer, task)
    except TooCostly:
        return Grade("fail", "timeout", "The answer is too costly to compare with the key.")
    except CalibError as error:
        return Grade("error", "environment", str(error))
    shown = " ".join(answer.split())[:200]
    if right:
        return Grade("pass", detail=f"Answered {shown}")
    if _is_near_miss(plain := _plain(answer, task), task):
        # A review knows the same answer by this detail, so it holds the answer as it is matched.
        matched = text_form(plain) if task.matching else plain
        return Grade("ungraded", NEAR_MISS, f"Answered {matched}; the key is {task.answer}")
    if not _is_clear(answer, task):
        return None
    return Grade("fail", "wrong answer", f"Answered {shown}; the key is {task.answer}")


def extract_answer(text: str, task: Task, *, cut_short: bool = False) -> str | None:
    """Return the words in which the reply last gives its answer. None if it takes them back."""
    text = without_reasoning(text)
    if (task.choices or task.matching) and (end := _start_of_another_question(text, task)):
        text, cut_short = text[:end], False
    if cut_short:  # the last line, or a block that is still open, may be half of an answer
        text = text.rpartition("```" if text.count("```") % 2 else "\n")[0]
    found = [
        one
        for one in _statements(text, of_choices=bool(task.choices))
        if one.is_label or not (cut_short or _is_remark(one.value, task))
    ]
    if not (task.choices or task.matching in _NUMERIC):
        found = _outside_labelled_text(found, text, task)
    if not found:
        return None if cut_short else _unannounced(text, task)
    last = found[0]
    answer = last.value if last.is_label or task.choices else last.value.removesuffix(".")
    if not last.is_firm and any(_differ(one.value, answer, task) for one in found if one.is_firm):
        return None
    rest = text[last.start :]
    if not (task.choices or task.matching):
        rest = rest.partition(last.value)[2]  # a program's output may say anything
    elif not cut_short:
        box = _boxed_answer(rest.partition(_first_sentence(last.value))[2])
        if box and not _is_remark(box, task):
            answer, rest = box, rest.rpartition(box)[2]
    return None if _is_taken_back(rest, task) else answer


def is_right(answer: str, task: Task) -> bool:
    """Compare an answer with the keys.

    For "math" it blocks, and may raise TooCostly or CalibError.
    """
    keys = [key.strip() for key in (task.answer, *task.also_right)]
    if task.choices:
        return _letter(answer, task) in {key.upper() for key in keys}
    forms = list(_unwrapped(answer))
    if any(key in forms for key in keys):
        return True
    if task.matching in _NUMERIC:
        forms = [] if _solves_for_another(answer, task) else [_plain(answer, task)]
    elif task.matching or task.review_near_misses:
        forms.append(_plain(answer, task))
    same = COMPARISONS[task.matching or "exact"]
    return any(same(form, key) for key in keys for form in forms if form)


def _start_of_another_question(text: str, task: Task) -> int:
    """Find where a model that has answered sets itself a new question; 0 if it does not."""
    for heading in islice(_NEW_TURN.finditer(text), 2):  # the first may repeat our question
        earlier = _statements(text[: heading.start()], of_choices=bool(task.choices))
        ours_follows = task.prompt[:40] in text[heading.start() :]
        if not ours_follows and any(not _is_remark(one.value, task) for one in earlier):
            return heading.start()
    return 0


def _is_taken_back(text: str, task: Task) -> bool:
    """Whether the text has a second thought, other than in a key such as "Dr. No"."""
    for own in (*task.choices, task.answer, *task.also_right):
        text = text.replace(own, "…") if _TAKES_BACK.search(f". {own}.") else text
    return bool(_TAKES_BACK.search(re.sub(r"^[\s*_]+", "", text)))


def _outside_labelled_text(found: list[Statement], text: str, task: Task) -> list[Statement]:
    """Ignore statements inside a labelled answer.

    Free text may itself say "the answer is", so its label stands unless it is taken back.
    """
    labels = [one for one in found if one.is_label]
    if not labels:
        return found
    line = [one for one in labels if "\n" not in text[one.start : labels[0].start]]
    label = labels[0] if task.matching else line[-1]
    corrected = _is_taken_back(text[label.start : found[0].start], task)
    return found if corrected else [label]


def _unannounced(text: str, task: Task) -> str | None:
    """Read a reply that never says "answer": a box, or a line that holds nothing else."""
    box = _boxed_answer(text)
    if box is not None and not _is_remark(box, task):
        return None if not box or _is_taken_back(text.rpartition(box)[2], task) else box
    lines = [
        line.strip() for line in text.split("\n") if re.search(r"\w", line) and "```" not in line
    ]
    if not lines or len(lines[-1]) > _LONGEST or lines[-1].endswith(":"):
        return None
    if task.choices:
        return _unannounced_choice(lines, task)
    if task.matching == "number" and len(lines[-1].split()) == 1:
        return lines[-1] if len(lines) == 1 or len(lines[-2].split()) > 1 else None
    is_bare = len(lines) == 1 and (len(lines[0].split()) <= 3 or is_right(lines[0], task))
    return lines[0] if is_bare else None


def _unannounced_choice(lines: list[str], task: Task) -> str | None:
    echoed = re.fullmatch(r"(?:A|Label): (.+?)\.?", lines[0])
    if echoed and echoed[1] in task.choices:  # in the manner of a prompt's examples
        return echoed[1]
    sentence = without_markup(re.split(r"(?<=[^A-Z][.!?]) (?=[A-Z])", lines[-1])[-1])
    concluding = _CONCLUDES.search(sentence)
    if concluding and not _HEDGES.search(sentence[: concluding.start()]):
        return concluding["named"] or concluding["subject"]
    ends = lines[:_LINES_AT_EACH_END] + lines[_LINES_AT_EACH_END:][-_LINES_AT_EACH_END:]
    alone = [line for line in ends if _stands_alone(line, task)]
    is_only = len(alone) == 1 and alone[0] in (lines[0], lines[-1])
    return alone[0] if is_only and not _is_taken_back("\n".join(lines), task) else None


def _stands_alone(line: str, task: Task) -> bool:
    is_prose = re.search(r"\w (?:\([A-Z]\)|(?i:option|choice) \(?[A-Z]\b)", line)
    return not is_prose and bool(chosen(line, task.choices))


def _letter(answer: str, task: Task) -> str | None:
    return chosen(answer, task.choices) or chosen(_plain(answer, task), task.choices)


def _plain(answer: str, task: Task) -> str:
    """Strip an answer of markup, a lead-in and the reasons after it. Empty if unclear."""
    sentence = _first_sentence(answer)
    if (box := _boxed_answer(sentence)) is not None:
        sentence = box
    elif "\\boxed" in sentence:
        return ""  # it is ruled out
    text = (without_markdown if task.matching in _NUMERIC else without_markup)(sentence).strip()
    lead_in = _LEAD_IN.match(text)
    return text[lead_in.end() if lead_in else 0 :].strip('"')


def _first_sentence(answer: str) -> str:
    return _SENTENCE_END.split(answer[:_LONGEST], maxsplit=1)[0]


def _is_remark(value: str, task: Task) -> bool:
    """Whether "the answer is …" goes on to talk about the answer, and does not give one."""
    if task.choices:
        return _letter(value, task) is None
    if task.matching in _NUMERIC and not is_words(task.answer):
        return is_words(_plain(value, task)) and not is_one_number(_plain(value, task))
    return bool(re.match(r"\w+ed (?:on|by|from|in|with)\b|(?:correct|because)\b", value))


def _differ(one: str, other: str, task: Task) -> bool:
    if task.choices:
        return _letter(one, task) not in (None, _letter(other, task))
    return text_form(_plain(one, task)) != text_form(_plain(other, task))


def _is_clear(answer: str, task: Task) -> bool:
    """Whether an answer that does not match the key is definite enough to be called wrong."""
    if task.choices:
        return _letter(answer, task) not in (None, UNCLEAR)
    if not task.matching:
        return True
    plain = _plain(answer, task)
    if not plain or _solves_for_another(answer, task):
        return False
    if task.matching == "number":
        return is_one_number(plain)
    if task.matching == "math" and not is_words(without_markup(task.answer)):
        return is_one_formula(plain)
    return not (_HEDGES.search(plain) or re.search(r"\w (?:is|are|was|were) \w", plain))


def _is_near_miss(plain: str, task: Task) -> bool:
    return task.review_near_misses and any(
        is_near_miss(plain, key) and (_HEDGES.search(key) or not _HEDGES.search(plain))
        for key in (task.answer, *task.also_right)
    )


def _solves_for_another(answer: str, task: Task) -> bool:
    """Whether it gives the value of an expression that was not asked for, as "2x = 18" does."""
    left, equals, _ = without_markup(_plain(answer, task)).partition("=")
    left = re.sub(r"(?<=\d) ?x ?(?=\d)|\s", "", left)
    variable = r"(?<![A-Za-z\\])[a-z](?![A-Za-z])"
    outside = re.sub(r"(?<=[A-Za-z])\(.*\)|_\{.*?\}", "", left)
    if (
        not equals
        or "=" in task.answer
        or not re.search(rf"[-+*/^\d]{variable}|{variable}[-+*/^]", outside)
    ):
        return False
    asked = re.sub(r"\s", "", without_markup(task.prompt))
    return not re.search(rf"{re.escape(left)}(?![-+*/^=])", asked)


def _unwrapped(answer: str) -> Iterator[str]:
    """Yield the answer with each layer of markup taken off in turn: a key may look like markup."""
    answer = answer.strip()
    yield answer
    for _ in range(_MOST_LAYERS):
        if repeated := re.match(r"Answer: ", answer):
            yield (answer := answer[repeated.end() :])
        if not (found := _WRAPPED.fullmatch(answer)):
            return
        answer = (found["a"] or found["b"] or found["c"] or found["d"]).strip()
        yield answer
        if (found["mark"] or "").startswith("`"):
            return  # what is inside backticks is literal
