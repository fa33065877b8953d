"""Finding the answer in a reply to a question, and comparing it with the key."""

import re
from collections.abc import Iterator

from calibtui._core.errors import CalibError
from calibtui._core.grades import Grade
from calibtui._tasks.boxes import boxed_answer
from calibtui._tasks.chosen import SAYS_SO, chosen
from calibtui._tasks.equivalence import TooCostly
from calibtui._tasks.extraction import without_reasoning
from calibtui._tasks.matchings import COMPARISONS
from calibtui._tasks.model import Task

# The values of Task.matching. Left empty, it is exact.
MATCHINGS = ("", *COMPARISONS)

_LABEL = re.compile(
    r"(?:^[ \t>#-]*|(?<=[.!?,] )|(?<= )(?=\**(?-i:Answer)))"
    r"(?P<open>[*_`]*)(?:(?:the|my) )?(?:final )?answer(?: is)?"
    r"(?P<close>[*_`]*)[ \t]*[:：](?P<rest>.*)$",
    re.I | re.M,
)
# How MMLU-Pro asks for an answer, and so how many models end whatever they were asked.
_CLOSING_SENTENCE = re.compile(rf"\b{SAYS_SO}(?P<rest>[^\n]+)\s*\Z", re.I)
_DENIAL = re.compile(
    r"(?:(?:not|n['’]t|\bnever)(?! (?:\w+ )?(?:hard|difficult))(?: \w+){0,3}"
    r" (?:think|believe|say|claim|conclude|prove|show|mean|imply"
    r"|follow|know|be|sure|certain|convinced|clear|true|case)"
    r"|\b(?:doubt|if|whether|unless|suppos(?:e|ing)|assum(?:e|ing))|(?:wrong|false)(?= that)"
    r"|\bun(?:likely|sure))(?: that)? $",
    re.I,
)
# Other ways to mark an answer, each with its rewriting. They count only where there is no label.
_OTHER_LABELS = (
    (r"^[ \t#*]*(?:final |correct )?answer[ \t*]*$", "Answer:"),
    (r"^[ \t>#-]*(\**)(?:the )?(?:correct|best) (?:answer|option)(?: is)?(?=\**:)", r"\1Answer"),
    (r"<answer>\s*([^<>]+?)\s*</answer>", r"\nAnswer: \1\n"),
    (r"^[$\\\[ ]{0,4}\\text(?:bf)?\{(?:final )?answer: ?\}(.+?)(?:\$\$?|\\\])?$", r"Answer: \1"),
    (r'^(?:\((answer: .+)\)|"(answer: .+)")$', r"\1\2"),
    (r"^#### ([-$\d,.]+)\s*\Z", r"Answer: \1"),  # as GSM8K's own solutions end
)
_FENCE = re.compile(r"\s*(```+|~~~+)[\w+-]*\s*")
_MOST_LAYERS = 8
_WRAPPED = re.compile(
    r"(?P<mark>`+|\*\*?|\$\$?)(?P<a>.+)(?P=mark)\.?|\\(?:boxed|text(?:tt|bf)?)\{(?P<b>.+)\}\.?"
    r"|\\\((?P<c>.+)\\\)\.?|(?P<d>.+) [✅✔✓]\ufe0f?"
)


def grade_question(task: Task, text: str, cut_short: bool) -> Grade | None:
    """Grade a reply to a question. None if no one clear answer can be read from it."""
    try:
        answer = extract_answer(text, task, cut_short=cut_short)
        right = answer is not None and is_right(answer, task)
    except TooCostly:
        return Grade("fail", "timeout", "The answer is too costly to compare with the key.")
    except CalibError as error:
        return Grade("error", "environment", str(error))
    if answer is None:
        return None
    shown = " ".join(answer.split())[:200]
    if right:
        return Grade("pass", detail=f"Answered {shown}")
    return Grade("fail", "wrong answer", f"Answered {shown}; the key is {task.answer}")


def extract_answer(text: str, task: Task, *, cut_short: bool = False) -> str | None:
    """What follows the last "Answer:", or else the whole of a reply that is only an answer."""
    text = without_reasoning(text.replace("\r\n", "\n"))
    if cut_short:
        text = text.rpartition("\n")[0]  # the last line may be half of an answer
    labels = list(_LABEL.finditer(text))
    closing_answer = None if labels or cut_short else _in_closing(text)
    if closing_answer and (task.choices or task.matching in ("number", "math")):
        return closing_answer  # any other key could itself be those very words
    if not labels and _LABEL.search(relabelled := _relabelled(text)):
        text, labels = relabelled, list(_LABEL.finditer(relabelled))
    if not labels:
        lines = [line for line in text.split("\n") if line.strip() and not _FENCE.fullmatch(line)]
        bare = len(lines) == 1 and not cut_short
        echoed = re.fullmatch(r"(?:A|Label): (.+?)\.?", lines[0].strip()) if bare else None
        if echoed and echoed[1] in task.choices:  # in the manner of a prompt's examples
            return echoed[1]
        if bare and (len(lines[0].split()) <= 3 or is_right(lines[0], task)):
            return lines[0].strip()
        return closing_answer
    label = labels[-1]
    answer = label["rest"].strip()
    closing = label["open"][::-1]
    if closing and not label["close"]:  # "**Answer:** 4", or "**Answer: 4**"
        if label["rest"].startswith(closing):
            answer = label["rest"].removeprefix(closing).strip()
        else:
            answer = re.sub(rf"{re.escape(closing)}\.?$", "", answer).strip()
    if answer and not _FENCE.fullmatch(answer):
        return answer
    following = [answer, *text[label.end() :].split("\n")]
    return _on_later_lines(following, cut_short) or None


def is_right(answer: str, task: Task) -> bool:
    """Under the matching "math" it blocks, and may raise TooCostly or CalibError."""
    keys = [key.strip() for key in (task.answer, *task.also_right)]
    forms = list(_unwrapped(answer))
    if task.choices:
        letters = {key.upper() for key in keys}
        return any(chosen(form, task.choices) in letters for form in forms)
    if any(key in forms for key in keys):
        return True
    if task.matching == "math":  # it knows its own delimiters, and each comparison is slow
        forms = [re.sub(r"^(\*\*?)(.+)\1\.?$", r"\2", forms[0])]
    same = COMPARISONS[task.matching or "exact"]
    return any(same(form, key) for key in keys for form in forms)


def _in_closing(text: str) -> str | None:
    """What the last box holds, or what the last sentence says that the answer is."""
    end = text[-1000:]
    sentence = _CLOSING_SENTENCE.search(end)
    if sentence is None or _DENIAL.search(end[: sentence.start()]):
        return boxed_answer(text) or None
    return boxed_answer(text) or sentence["rest"].strip().removesuffix(".") or None


def _relabelled(text: str) -> str:
    for pattern, label in _OTHER_LABELS:
        text = re.sub(pattern, label, text, flags=re.I | re.M)
    return text


def _on_later_lines(lines: list[str], cut_short: bool) -> str:
    """A whole fenced block or paragraph, so that a right first line cannot carry wrong ones."""
    text = "\n".join(lines).strip()
    first, _, rest = text.partition("\n")
    if not _FENCE.fullmatch(first):
        return re.split(r"\n\s*\n|\n\s*```", text)[0].strip()
    inside, *after = re.split(r"(?m)^\s*(?:```|~~~)", rest)
    return inside.strip() if after or not cut_short else ""


def _unwrapped(answer: str) -> Iterator[str]:
    """The answer, then with each layer of markup taken off: a key may itself look like markup."""
    answer = answer.strip()
    yield answer
    for _ in range(_MOST_LAYERS):
        if not (found := _WRAPPED.fullmatch(answer)):
            return
        answer = (found["a"] or found["b"] or found["c"] or found["d"]).strip()
        yield answer
        if (found["mark"] or "").startswith("`"):
            return  # what is inside backticks is literal
