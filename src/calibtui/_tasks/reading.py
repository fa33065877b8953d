"""Tells which format a file or folder of tasks is in, and reads it."""

import re
from collections import Counter
from pathlib import Path
from typing import get_args

from calibtui._core.errors import CalibError, InputError
from calibtui._core.registry import Registry
from calibtui._core.text import lettered
from calibtui._files.fields import brief
from calibtui._files.text import stem_of, unreadable
from calibtui._tasks.formats import native, questions
from calibtui._tasks.formats.base import BuiltInFormat, TaskFile, TaskFormat
from calibtui._tasks.grading.answers import MATCHINGS
from calibtui._tasks.grading.equivalence import require_math
from calibtui._tasks.options import Options
from calibtui._tasks.task import Kind, Task, TaskSet

FORMATS = Registry[TaskFormat](
    "task format", "calibtui._tasks.formats", "FORMAT", "calibtui.task_formats"
)

_SPLIT = re.compile(r"(test|train|dev|validation)(?:-\d+-of-\d+(?:-\w+)?)?")
_PLAIN_FOLDERS = ("data", "main", "default", "plain_text")


def read_set(path: Path, name: str, options: Options) -> TaskSet:
    """Read a set, which is called `name` unless its format names it."""
    ours = [one for one in FORMATS.built_in().values() if isinstance(one, BuiltInFormat)]
    columns = [*(key for one in ours for key in one.fields), *questions.USUAL_NAMES]
    columns += [options.given.get(field) or "" for field in questions.FIELDS]
    file = TaskFile(path, _name_of(path) if name == stem_of(path) else name, options, columns)
    try:
        chosen, tasks = _read(file, ours)
    except OSError as error:
        raise unreadable(path, error) from None
    if not tasks:
        hint = " ".join(file.notes) or "Check that it was saved in full."
        raise InputError(f"{path}: there are no tasks in it", hint)
    if any(task.matching == "math" for task in tasks):
        require_math(str(path))
    described = (
        "" if chosen is native.FORMAT else f"Tasks in {chosen.name}'s format, from {path.name}."
    )
    return TaskSet(
        name=tasks[0].set,
        source=str(path),
        description=file.description or described,
        tasks=tuple(tasks),
        remarks=tuple(file.notes),
    )


def _read(file: TaskFile, ours: list[BuiltInFormat]) -> tuple[TaskFormat, list[Task]]:
    """Try our formats first, so that installing a package cannot change what a file means."""
    if "format" in file.options.given:
        name = file.options.text("format")
        named = FORMATS.get(name)
        if not isinstance(named, BuiltInFormat):
            return named, _load_installed(name, named, file)
        if not named.recognises(file):
            raise InputError(
                f"{file.path}: not in the format {name}", "Leave out the option format."
            )
        return named, named.load(file)
    try:
        with file.options.undone_on_error():
            built_in = _built_in_format(file, ours)
            return built_in, built_in.load(file)
    except InputError as error:
        refusal = error
    failures = list(FORMATS.failures())
    for name, installed in FORMATS.all().items():
        try:
            recognised = installed not in ours and installed.recognises(file)
        except InputError:
            continue  # it asked for the text or the records, and the file has none
        except Exception as error:
            failures.append(_crash(name, file, error))
            continue
        if recognised:
            return installed, _load_installed(name, installed, file)
    raise InputError(refusal.cause, " ".join([refusal.hint, *map(str, failures)]))


def _built_in_format(file: TaskFile, ours: list[BuiltInFormat]) -> BuiltInFormat:
    """Choose by layout, then by the fields of the records, with the most specific first."""
    layouts = [
        one for one in ours if not one.fields and one not in (native.FORMAT, questions.FORMAT)
    ]
    for one in (*(() if native.has_main_file(file.path) else layouts), native.FORMAT):
        if one.recognises(file):
            return one
    if not file.records:
        raise InputError(f"{file.path}: the file has no tasks", "Check that it was saved in full.")
    if file.options.given.get("prompt") or file.options.given.get("answer"):
        return questions.FORMAT
    benchmarks = [one for one in ours if one.fields]
    benchmarks.sort(key=lambda one: (one.test is not None, -len(one.fields)))
    for one in (*benchmarks, questions.FORMAT):
        if one.recognises(file):
            return one
    record = file.records[0]
    missing = {
        one: [key for key in one.fields if key not in record] for one in benchmarks if not one.test
    }
    nearest = min(missing, key=lambda one: len(missing[one]))
    if 2 * len(missing[nearest]) < len(nearest.fields):
        return nearest  # a near miss gets the format's own error
    header = list(record.values)
    lacks = [field for field in ("prompt", "answer") if not questions.has_usual(header, field)]
    raise InputError(
        f"{record.where()}: not a known task format (the fields are {brief(header)})",
        f"For questions, name the columns, as in {record.path.name}:"
        f"{','.join(f'{field}=COLUMN' for field in lacks)}. "
        f"{nearest.name}'s format would need {', '.join(missing[nearest])}.",
    )


def _load_installed(name: str, installed: TaskFormat, file: TaskFile) -> list[Task]:
    """Read with another package's format, and refuse tasks that could not be graded rightly."""
    file.description = ""
    try:
        tasks = list(installed.load(file))
        repeats = Counter(task.name.casefold() for task in tasks)
        for task in tasks:
            if problem := "repeats an id" if repeats[task.name.casefold()] > 1 else _flaw(task):
                raise InputError(
                    f"{file.path}: as the format {name!r} reads it, {task.name} {problem}",
                    "Fix the file, or tell the format's author.",
                )
    except CalibError:
        raise
    except Exception as error:
        raise _crash(name, file, error) from error
    return tasks


def _flaw(task: Task) -> str:
    if not all(isinstance(one, str) and one for one in (task.set, task.id, task.prompt)):
        return "needs text as its set, id and prompt"
    if task.kind not in get_args(Kind):
        return f"has the unknown kind {task.kind!r}"
    if task.kind != "question":
        return "" if task.hidden or task.grader else "has no tests"
    if not (isinstance(task.answer, str) and task.answer):
        return "needs text as its answer"
    if task.choices and task.answer not in lettered(task.choices):
        return "needs a choice's letter as its answer"
    return "" if task.matching in MATCHINGS else f"has the unknown matching {task.matching!r}"


def _crash(name: str, file: TaskFile, error: Exception) -> CalibError:
    return CalibError(
        f"The task format {name!r} failed on {file.path.name}: {type(error).__name__}: {error}",
        "Upgrade or uninstall its package.",
    )


def _name_of(path: Path) -> str:
    """Name a set after its file, or after its folder if the file is a split such as test.jsonl."""
    name = re.sub(r"(?i)(?<=.)\.(csv|tsv|xlsx|parquet)$", "", stem_of(path))
    folders = [one.name for one in path.parents if one.name not in ("", *_PLAIN_FOLDERS)]
    if not (split := _SPLIT.fullmatch(name)) or not folders:
        return name
    return folders[0] if split[1] == "test" else f"{folders[0]}-{split[1]}"
