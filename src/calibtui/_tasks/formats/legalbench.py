"""LegalBench: a folder for each task, with base_prompt.txt and its rows in TSV files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase

from calibtui._core.errors import InputError
from calibtui._files.fields import Fields
from calibtui._files.records import Noted, read_records
from calibtui._files.text import MEGABYTE, read_text
from calibtui._tasks.folders import entries, refuse_link
from calibtui._tasks.formats.base import PathFormat
from calibtui._tasks.native import refuse_duplicates
from calibtui._tasks.options import Options
from calibtui._tasks.questions.cells import cell, title_of
from calibtui._tasks.questions.few_shot import Template
from calibtui._tasks.task import Task

_SET = "legalbench"  # however it is reached, so that a question keeps its name
_PROMPT = "base_prompt.txt"
_TEST, _TRAIN = "test.tsv", "train.tsv"
# The authors score these by hand, by F1, or within a tolerance.
_OPEN_ENDED = re.compile(
    r"rule_qa|citation_prediction_open|definition_extraction|sara_numeric|ssla_.*"
    r"|successor_liability"
)
_LONGEST_LABEL = 60
_PAIRS = (
    ("Yes", "No"),
    ("Correct", "Incorrect"),
    ("Relevant", "Irrelevant"),
    ("Entailment", "Contradiction"),
    ("UCC", "Common Law"),
)
_LETTERED = re.compile(r"^Option ([A-Z]): *(.+)|(?:\[|; )([A-Z]): ([^;\]\n]+)(?=[;\]])", re.M)


class _Unusable(InputError):
    """Refused when asked for alone, and left out of a folder of tasks."""


def _recognises(path: Path) -> bool:
    with suppress(OSError):
        if path.is_dir():
            return bool(_task_folders(path))
        return path.suffix.lower() == ".tsv" and _is_task(path.parent)
    return False


def _load(path: Path, set_name: str, options: Options) -> list[Task]:
    prompts = options.path("prompts")
    if not path.is_dir():
        return _tasks(path.parent, path, prompts)
    if _is_task(path):
        return _tasks(path, None, prompts)
    tasks: Noted[Task] = Noted()
    left_out: dict[str, _Unusable] = {}
    for folder in _task_folders(path):
        try:
            tasks += _tasks(refuse_link(folder), None, prompts)
        except _Unusable as error:
            left_out[folder.name] = error
    if left_out and not tasks:
        raise next(iter(left_out.values()))
    if left_out:
        tasks.notes.append(f"Left out, as open-ended or without rows: {', '.join(left_out)}.")
    return tasks


FORMAT = PathFormat("LegalBench", _recognises, _load)


def _is_task(folder: Path) -> bool:
    """Hugging Face's copy has the rows without the prompts."""
    has_rows = any((folder / name).is_file() for name in (_TEST, _TRAIN))
    is_within = any("legalbench" in name.lower() for name in folder.parts[-3:-1])
    return (folder / _PROMPT).is_file() or (has_rows and is_within)


def _task_folders(path: Path) -> list[Path]:
    if _is_task(path):
        return [path]
    for root in (path, path / "tasks", path / "data"):
        if root.is_dir() and (found := [one for one in entries(root) if _is_task(one)]):
            return found
    return []


def _tasks(folder: Path, file: Path | None, prompts: Path | None) -> list[Task]:
    if _OPEN_ENDED.fullmatch(folder.name):
        raise _open_ended(folder)
    files = [one for one in (folder / _TEST, folder / _TRAIN) if refuse_link(one).is_file()]
    file = file or next(iter(files), None)
    tables = {one: read_records(one, ("index", "answer")) for one in {*files, file} if one}
    if file is None or not tables[file]:
        raise _Unusable(f"{file or folder}: there are no rows", f"Add the task's {_TEST}.")
    template = _template(prompts / folder.name if prompts else folder)
    labels = _labels([row for rows in tables.values() for row in rows], template, folder)
    prefix = f"{folder.name}/" if file.name == _TEST else f"{folder.name}/{file.stem}-"
    tasks = []
    for number, fields in enumerate(tables[file]):
        index = cell(fields, "index") or str(number)
        values = {name: cell(fields, name) for name in template.names if name in fields}
        for name in template.names:
            if name not in values:
                raise fields.error(name, "is missing", f"{_PROMPT} needs it. Add the column.")
        prompt = template.filled(values, may_be_reworded=file.name == _TRAIN)
        if prompt is None:
            raise fields.error(
                template.names[0],
                f"is also in {_PROMPT}, where it cannot be told from the instructions",
                "Remove it from one of them.",
            )
        tasks.append(
            Task(
                set=_SET,
                id=fields.name("index", prefix + index),
                kind="question",
                title=title_of(values[template.names[0]]) or folder.name,
                prompt=prompt,
                domain=folder.name.replace(",", ""),  # an option cannot hold one
                choices=tuple(labels.values()),
                answer=ascii_uppercase[list(labels).index(cell(fields, "answer").casefold())],
            )
        )
    refuse_duplicates(tasks, tables[file], "index")
    return tasks


def _template(folder: Path) -> Template:
    file = refuse_link(folder / _PROMPT)
    if not file.is_file():
        raise InputError(
            f"{file}: missing, and the rows alone ask nothing",
            "Copy it from LegalBench's repository, or name that one's tasks folder with "
            "the option prompts=FOLDER.",
        )
    template = Template(read_text(file, MEGABYTE))
    if not template.names or "answer" in template.names:
        raise InputError(f"{file}: not a usable prompt", "Mark the question's place with {{text}}.")
    return template


def _labels(rows: Sequence[Fields], template: Template, folder: Path) -> dict[str, str]:
    """The text of each choice, by its label in lower case. The order owes nothing to the rows'."""
    seen = {
        label.casefold(): label
        for label in sorted({row.label("answer", "the row's label") for row in rows})
    }
    lettered = {
        (a or b).lower(): (x or y).strip() for a, x, b, y in _LETTERED.findall(template.text)
    }
    numbered = {name[7:]: name[7:] for name in template.names if re.fullmatch(r"choice_\d", name)}
    pairs = [{label.casefold(): label for label in pair} for pair in _PAIRS]
    for known in (dict(sorted(lettered.items())), numbered, *pairs):
        if seen.keys() <= known.keys():
            return known
    seen = {label.casefold(): label for label in template.labels} | seen
    if not 2 <= len(seen) <= len(ascii_uppercase) or max(map(len, seen)) > _LONGEST_LABEL:
        raise _open_ended(folder)
    return dict(sorted(seen.items()))


def _open_ended(folder: Path) -> InputError:
    return _Unusable(
        f"{folder}: its answers are not a fixed set of labels, so matching cannot grade them",
        "Choose one of LegalBench's classification tasks.",
    )
