"""MMLU-Pro's records: a question with up to ten options, and its category."""

from string import ascii_uppercase

from calibtui._files.fields import Fields, brief
from calibtui._tasks.formats.base import BuiltInFormat, TaskFile, unique
from calibtui._tasks.formats.cells import as_text, cell, list_in, title_of, twins_of
from calibtui._tasks.task import Task

_PADDING = "N/A"  # fills the options out to ten in some releases


def _load(file: TaskFile) -> list[Task]:
    return unique([_task(one, file.set_name) for one in file.records], file.records, "question_id")


FORMAT = BuiltInFormat(
    "MMLU-Pro", _load, ("question_id", "question", "options", "answer", "answer_index", "category")
)


def _task(fields: Fields, set_name: str) -> Task:
    question = fields.required("question", "the question").strip()
    letter = fields.required("answer", "the right option's letter").strip().upper()
    choices = [
        as_text(one, fields, "options") for one in list_in(fields.values.get("options")) or ()
    ]
    if not 2 <= len(choices) <= len(ascii_uppercase):
        raise fields.error("options", "cannot be used", "Give a list of 2 to 26 options.")
    at = ascii_uppercase.find(letter) if len(letter) == 1 else -1
    if not 0 <= at < len(choices):
        hint = f"Give a letter from A to {ascii_uppercase[len(choices) - 1]}."
        raise fields.error("answer", f"is {brief(letter)}, which is not an option", hint)
    while len(choices) > max(2, at + 1) and choices[-1] == _PADDING:
        choices.pop()
    # Where the two disagree the letter wins, as in the authors' own scoring.
    return Task(
        set=set_name,
        id=fields.name("question_id", fields.label("question_id", "a number")),
        kind="question",
        title=title_of(question),
        prompt=question,
        domain=fields.name("category", cell(fields, "category")),
        choices=tuple(choices),
        answer=letter,
        also_right=twins_of(letter, tuple(choices)),
    )
