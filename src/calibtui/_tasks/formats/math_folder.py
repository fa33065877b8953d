"""MATH as its authors pack it: a folder for each subject, and a JSON file for each problem."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from calibtui._core.errors import InputError
from calibtui._files.json_records import objects_in
from calibtui._files.text import read_text
from calibtui._tasks.formats import questions
from calibtui._tasks.formats.base import BuiltInFormat, TaskFile
from calibtui._tasks.formats.folders import entries, refuse_link
from calibtui._tasks.task import Task

_FIELDS = {"problem", "solution", "level", "type"}


def _recognises(file: TaskFile) -> bool:
    with suppress(InputError, OSError):
        for path in _problems(file.path)[:1] if file.path.is_dir() else ():
            return any(one.values.keys() >= _FIELDS for one in objects_in(read_text(path), path))
    return False


def _load(file: TaskFile) -> list[Task]:
    records = [
        replace(record, values={**record.values, "id": f"{path.parent.name}/{path.stem}"})
        for path in _problems(file.path)
        for record in objects_in(read_text(refuse_link(path)), path)
    ]
    return questions.read_questions(file, records)


FORMAT = BuiltInFormat("MATH", _load, test=_recognises)


def _problems(path: Path) -> list[Path]:
    """List the problems of one subject or split. For the whole, the test split is meant."""
    root = path / "test" if (path / "test").is_dir() else path
    folders = [root, *(one for one in entries(root) if one.is_dir() and not one.is_symlink())]
    files = [file for folder in folders for file in entries(folder)]
    return [file for file in files if file.suffix == ".json" and file.stem.isdigit()]
