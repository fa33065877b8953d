"""Tell which format a file or folder is in, and read it."""

import importlib
import pkgutil
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

from calibtui._core.errors import InputError
from calibtui._files.fields import Fields, brief, stem_of
from calibtui._files.records import Noted, read_records
from calibtui._files.text import read_text, unreadable, without_fence
from calibtui._tasks import formats
from calibtui._tasks.formats import questions
from calibtui._tasks.formats.base import PathFormat, RecordFormat
from calibtui._tasks.formats.native import SET_FILE, TASK_FILE, load_native, refuse_duplicates
from calibtui._tasks.formats.questions import FIELDS, USUAL_NAMES, has_usual
from calibtui._tasks.grading.equivalence import require_math
from calibtui._tasks.options import Options
from calibtui._tasks.task import Task, TaskSet

_RECORD_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet"}
_SPLIT = re.compile(r"(test|train|dev|validation)(?:-\d+-of-\d+(?:-\w+)?)?")
_PLAIN_FOLDERS = ("data", "main", "default", "plain_text")


def read_set(path: Path, name: str, options: Options) -> TaskSet:
    """`name` is for a format that gives the set none."""
    if name == stem_of(path):
        name = _name_of(path)
    task_set = _read(path, name, options)
    if any(task.matching == "math" for task in task_set.tasks):
        require_math(str(path))
    return task_set


def _read(path: Path, name: str, options: Options) -> TaskSet:
    try:
        if not any((path / ours).exists() for ours in (SET_FILE, TASK_FILE)):
            for layout in _formats():
                if isinstance(layout, PathFormat) and layout.recognises(path):
                    return _set_of(layout.load(path, name, options), layout.name, path)
        return load_native(path) if _is_native(path) else _read_records(path, name, options)
    except OSError as error:
        raise unreadable(path, error) from None


def _name_of(path: Path) -> str:
    """Every benchmark has a test.jsonl, and results are pooled by name, so its folder names it."""
    name = re.sub(r"(?i)(?<=.)\.(csv|tsv|xlsx|parquet)$", "", stem_of(path))
    folders = [one.name for one in path.parents if one.name not in ("", *_PLAIN_FOLDERS)]
    if not (split := _SPLIT.fullmatch(name)) or not folders:
        return name
    return folders[0] if split[1] == "test" else f"{folders[0]}-{split[1]}"


@cache
def _modules() -> list[ModuleType]:
    names = sorted(module.name for module in pkgutil.iter_modules(formats.__path__))
    modules = [importlib.import_module(f"{formats.__name__}.{name}") for name in names]
    return [module for module in modules if hasattr(module, "FORMAT")]


def _formats() -> list[RecordFormat | PathFormat]:
    return [module.FORMAT for module in _modules()]


def _is_native(path: Path) -> bool:
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if path.is_dir() or ".toml" in suffixes:
        return True
    if suffixes & _RECORD_SUFFIXES:
        return False
    start = r"(?:\s|#.*)*+(\[\[\s*task|[\w-]+\s*=)"
    return re.match(start, without_fence(read_text(path))) is not None


def _read_records(path: Path, name: str, options: Options) -> TaskSet:
    names = [key for one in _formats() if isinstance(one, RecordFormat) for key in one.fields]
    names += [*USUAL_NAMES, *(options.given.get(field) or "" for field in FIELDS)]
    sheet = options.text("sheet") if "sheet" in options.given else ""
    records = read_records(path, names, sheet)
    if not records:
        raise InputError(f"{path}: the file has no tasks", "Check that it was saved in full.")
    layout = _format_of(records, options)
    tasks = layout.load(records, name, options)
    if layout.id_field and len(tasks) == len(records):
        refuse_duplicates(tasks, records, layout.id_field)
    return _set_of(tasks, layout.name, path, records.notes)


def _set_of(tasks: list[Task], layout: str, path: Path, notes: Sequence[str] = ()) -> TaskSet:
    notes = [*notes, *(tasks.notes if isinstance(tasks, Noted) else ())]
    if not tasks:
        hint = " ".join(notes) or "Check that it was saved in full."
        raise InputError(f"{path}: there are no tasks in it", hint)
    what = "Questions" if layout == questions.FORMAT.name else f"Tasks in {layout}'s format,"
    return TaskSet(
        name=tasks[0].set,
        source=str(path),
        description=f"{what} from {path.name}.",
        tasks=tuple(tasks),
        remarks=tuple(notes),
    )


def _format_of(records: Sequence[Fields], options: Options) -> RecordFormat:
    """By its fields, unless its module has a `recognises(records)` to tell it by their content."""
    record = records[0]

    def missing(layout: RecordFormat) -> list[str]:
        return [key for key in layout.fields if key not in record]

    if options.given.get("prompt") or options.given.get("answer"):
        return questions.FORMAT
    modules = [one for one in _modules() if isinstance(one.FORMAT, RecordFormat)]
    layouts: list[RecordFormat] = [one.FORMAT for one in modules if not hasattr(one, "recognises")]
    nearest = min(layouts, key=lambda layout: (len(missing(layout)), -len(layout.fields)))
    if not missing(nearest):
        return nearest
    for module in sorted(modules, key=lambda module: module is questions):  # the widest last
        if hasattr(module, "recognises") and module.recognises(records):
            layout: RecordFormat = module.FORMAT
            return layout
    if 2 * len(missing(nearest)) < len(nearest.fields):
        return nearest  # a near miss gets the format's own error
    lacks = [field for field in ("prompt", "answer") if not has_usual(list(record.values), field)]
    raise InputError(
        f"{record.where()}: not a known task format (the fields are {brief(list(record.values))})",
        f"For questions, name the columns, as in {record.path.name}:"
        f"{','.join(f'{field}=COLUMN' for field in lacks)}. "
        f"{nearest.name}'s format would need {', '.join(missing(nearest))}.",
    )
