"""GSM8K's records: a word problem, and a worked answer that ends with #### and a number."""

from calibtui._files.fields import Fields, brief
from calibtui._tasks.formats.base import BuiltInFormat, TaskFile
from calibtui._tasks.formats.cells import title_of
from calibtui._tasks.grading.matchings import plain_number
from calibtui._tasks.task import Task

_MARK = "####"


def _recognises(file: TaskFile) -> bool:
    """Look for the mark in the answers, since any table of questions may have these columns."""
    answers = [str(one.values.get("answer")) for one in file.records[:20] if "question" in one]
    return 2 * sum(f"{_MARK} " in answer for answer in answers) >= len(answers) > 0


def _load(file: TaskFile) -> list[Task]:
    return [_task(fields, file.set_name, number) for number, fields in enumerate(file.records)]


FORMAT = BuiltInFormat("GSM8K", _load, ("question", "answer"), _recognises)


def _task(fields: Fields, set_name: str, number: int) -> Task:
    question = fields.required("question", "the problem").strip()
    _, mark, key = fields.required("answer", "a worked answer").rpartition(_MARK)
    if not mark or plain_number(key) is None:
        problem = f"ends with {brief(key[-30:])}"
        raise fields.error("answer", problem, f"End it with {_MARK} and a number.")
    return Task(
        set=set_name,
        id=str(number),
        kind="question",
        title=title_of(question),
        prompt=question,
        domain="math",
        answer=key.strip(),
        matching="number",
    )
