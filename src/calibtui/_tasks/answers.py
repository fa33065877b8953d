"""Reading the answer in a reply to a question, and comparing it with the key.

The last clear statement of an answer counts. In doubt nothing is read: the solver can be asked to
restate its answer, whereas a guess either way would be published.
"""

import re
from collections.abc import Iterator
from itertools import islice

from calibtui._core.errors import CalibError
from calibtui._core.grades import Grade
from calibtui._core.parsing.markup import without_markdown, without_markup
from calibtui._core.parsing.reasoning import without_reasoning
from calibtui._core.review import NEAR_MISS
from calibtui._tasks.boxes import boxed_answer
from calibtui._tasks.chosen import UNCLEAR, chosen
from calibtui._tasks.equivalence import TooCostly
from calibtui._tasks.matchings import (
    COMPARISONS,
    is_one_formula,
    is_one_number,
    is_words,
    text_form,
)
from calibtui._tasks.near_misses import is_near_miss
from calibtui._tasks.statements import Statement, statements
from calibtui._tasks.task import Task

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
    """The words in which the reply last gives its answer. None if it then takes them back."""
    text = without_reasoning(text)
    if (task.choices or task.matching) and (end := _start_of_another_question(text, task)):
        text, cut_short = text[:end], False
    if cut_short:  # the last line, or a block that is still open, may be half of an answer
        text = text.rpartition("```" if text.count("```") % 2 else "\n")[0]
    found = [
        one
        for one in statements(text, of_choices=bool(task.choices))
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
        box = boxed_answer(rest.partition(_first_sentence(last.value))[2])
        if box and not _is_remark(box, task):
            answer, rest = box, rest.rpartition(box)[2]
    return None if _is_taken_back(rest, task) else answer


def is_right(answer: str, task: Task) -> bool:
    """Under the matching "math" it blocks, and may raise TooCostly or CalibError."""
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
    """Where a model that has answered goes on to set itself a new question; 0 if it does not."""
    for heading in islice(_NEW_TURN.finditer(text), 2):  # the first may repeat our question
        earlier = statements(text[: heading.start()], of_choices=bool(task.choices))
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
    """Free text may itself say "the answer is", so its label stands unless it is taken back."""
    labels = [one for one in found if one.is_label]
    if not labels:
        return found
    line = [one for one in labels if "\n" not in text[one.start : labels[0].start]]
    label = labels[0] if task.matching else line[-1]
    corrected = _is_taken_back(text[label.start : found[0].start], task)
    return found if corrected else [label]


def _unannounced(text: str, task: Task) -> str | None:
    """The answer of a reply that never says "answer": a box, or a line that holds nothing else."""
    box = boxed_answer(text)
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
    """The answer itself, without markup, a lead-in or the reasons after it. Empty if unclear."""
    sentence = _first_sentence(answer)
    if (box := boxed_answer(sentence)) is not None:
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
    """The answer, then with each layer of markup taken off: a key may itself look like markup."""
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
