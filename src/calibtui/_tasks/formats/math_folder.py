"""MATH as its authors pack it: a folder for each subject, and a JSON file for each problem."""

from contextlib import suppress
from pathlib import Path

from calibtui._core.errors import InputError
from calibtui._files.fields import Fields
from calibtui._files.text import read_rows
from calibtui._tasks.formats import questions
from calibtui._tasks.formats.base import PathFormat
from calibtui._tasks.formats.folders import entries, refuse_link
from calibtui._tasks.options import Options
from calibtui._tasks.task import Task

_FIELDS = {"problem", "solution", "level", "type"}


def _recognises(path: Path) -> bool:
    with suppress(InputError, OSError):
        for file in _problems(path)[:1] if path.is_dir() else ():
            return any(row.fields.keys() >= _FIELDS for row in read_rows(file))
    return False


def _load(path: Path, set_name: str, options: Options) -> list[Task]:
    records = [
        Fields({**row.fields, "id": f"{file.parent.name}/{file.stem}"}, file, row.line)
        for file in _problems(path)
        for row in read_rows(refuse_link(file))
    ]
    return questions.FORMAT.load(records, set_name, options)


FORMAT = PathFormat("MATH", _recognises, _load)


def _problems(path: Path) -> list[Path]:
    """Of one subject, of one split, or of the whole, where the test split is meant."""
    root = path / "test" if (path / "test").is_dir() else path
    folders = [root, *(one for one in entries(root) if one.is_dir() and not one.is_symlink())]
    files = [file for folder in folders for file in entries(folder)]
    return [file for file in files if file.suffix == ".json" and file.stem.isdigit()]
