"""GSM8K's records: a word problem, and a worked answer that ends with #### and a number."""

from collections.abc import Sequence

from calibtui._files.fields import Fields, brief
from calibtui._tasks.formats.base import RecordFormat
from calibtui._tasks.formats.cells import title_of
from calibtui._tasks.grading.matchings import plain_number
from calibtui._tasks.options import Options
from calibtui._tasks.task import Task

_MARK = "####"


def recognises(records: Sequence[Fields]) -> bool:
    """Its fields' names are anybody's."""
    answers = [str(one.values.get("answer")) for one in records[:20] if "question" in one]
    return 2 * sum(f"{_MARK} " in answer for answer in answers) >= len(answers) > 0


def _load(records: Sequence[Fields], set_name: str, options: Options) -> list[Task]:
    return [_task(fields, set_name, number) for number, fields in enumerate(records)]


FORMAT = RecordFormat("GSM8K", ("question", "answer"), _load)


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
