"""A task as it is put to whoever solves it. The exact text is stored with each episode."""

from calibtui._core.text import with_choices
from calibtui._tasks.task import Task

_ANSWER_FORMS = {  # by a question's matching
    "text": "Give the answer in as few words as you can.",
    "squad": "Give the answer as a short phrase, not a sentence.",
    "number": "Give the answer as one number.",
    "math": "Give the answer exactly, as a number or in LaTeX.",
}
_FROM_PASSAGE = "Give the answer as the shortest span of the passage that answers the question."


def task_prompt(task: Task) -> str:
    return with_choices(statement(task), task.choices)


def statement(task: Task) -> str:
    """Return a task without its choices: any passage, the problem and the form of the answer."""
    text = task.prompt.strip()
    form = "" if task.choices else _ANSWER_FORMS.get(task.matching, "")
    if task.context:
        text = f"Passage:\n\n{task.context.strip()}\n\nQuestion:\n\n{text}"
        form = _FROM_PASSAGE if form and task.matching == "squad" else form
    return f"{text}\n\n{form}".strip()
