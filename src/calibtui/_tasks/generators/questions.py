"""What the generators of questions share. The set and the id are filled in later."""

from calibtui._tasks.task import Task


def number_question(title: str, prompt: str, answer: int) -> Task:
    key = str(answer)
    return Task(
        set="", id="", kind="question", title=title, prompt=prompt, answer=key, matching="number"
    )


def digits_question(title: str, prompt: str, digits: str) -> Task:
    """Leading zeros count, so it is no number. Gaps and a full stop do not spoil an answer."""
    key, *others = (gap.join(digits) + end for gap in ("", " ", ",", ", ") for end in ("", "."))
    return Task(
        set="",
        id="",
        kind="question",
        title=title,
        prompt=prompt,
        answer=key,
        also_right=tuple(others),
    )
