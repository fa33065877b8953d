"""What a task format provides, and what it is given to read."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol

from calibtui._core.errors import InputError
from calibtui._files.fields import Fields, brief
from calibtui._files.text import WINDOWS_1252, read_text
from calibtui._tasks.options import Options
from calibtui._tasks.task import Task

TEST_FILE = "test_solution.py"  # a code task's hidden tests

# How Windows-1252 shows other alphabets, which come in runs, and UTF-8.
_GARBLED = re.compile("[\xa1-\xff]{3}|Ã[\xa0-\xbf]|â€")


class TaskFile:
    """The file or folder that the user named, as a format sees it."""

    def __init__(
        self, path: Path, set_name: str, options: Options, columns: Collection[str] = ()
    ) -> None:
        """`columns` are likely names, which tell a table's header from the titles above it."""
        self.path = path
        # An option that changes what is asked must change the tasks' set name too.
        self.set_name = set_name
        self.options = options  # what followed the colon; any that no one reads is refused
        self.notes: list[str] = []  # tell the user what was left out or assumed
        self.description = ""
        self._columns = columns
        self._sheet = options.text("sheet") if "sheet" in options.given and path.is_file() else ""

    @cached_property
    def text(self) -> str:
        """The file's text, unpacked and decoded, with Unix line ends."""
        return read_text(self.path)

    @cached_property
    def records(self) -> list[Fields]:
        """The rows of a CSV, TSV, JSON, JSON Lines, xlsx or Parquet file. A folder has none."""
        return [] if self.path.is_dir() else self.read_records(self.path)

    def has_fields(self, *names: str) -> bool:
        """Whether the first record has all of these."""
        return bool(self.records) and all(name in self.records[0] for name in names)

    def read_records(self, path: Path) -> list[Fields]:
        """Read the rows of a table, such as one in the folder."""
        from calibtui._files.sheet import HeaderSpec, Sheet
        from calibtui._files.table import read_table  # the bundled sets need neither

        names = set(map(plain_name, self._columns)) - {""}

        def likeness(cells: Sequence[str]) -> int:
            count = len(names.intersection(map(plain_name, cells)))
            return count if count > 1 else 0  # a title may be "Question", or a cell "A"

        spec = HeaderSpec(
            "tasks", likeness, lambda cells: likeness(cells) > 0, "the option sheet=NAME"
        )
        table = read_table(path, spec, self._sheet)
        if self._sheet and table.format != "xlsx":
            raise InputError(f"{path}: it is not a workbook", "Leave out the option sheet.")
        records = table.records() if isinstance(table, Sheet) else table.records
        if table.encoding == WINDOWS_1252:
            _refuse_garbled(records)
        self.notes += [note for note in table.notes if note not in self.notes]
        return records


class TaskFormat(Protocol):
    """Reads tasks from one layout of file or folder. It runs none of their code.

    Register one under the entry-point group `calibtui.task_formats`. It is asked only about files
    that no built-in format reads, unless the user chooses it with the option `format=NAME`.
    """

    @property
    def name(self) -> str:
        """What the format is called on screen."""

    def recognises(self, file: TaskFile) -> bool:
        """Say quickly whether the file is in this format."""

    def load(self, file: TaskFile) -> list[Task]:
        """Read its tasks. For a bad record, raise what `record.error` returns."""


@dataclass(frozen=True)
class BuiltInFormat:
    """One of our formats. By default, it recognises records that have all of its `fields`."""

    name: str
    read: Callable[[TaskFile], list[Task]]
    fields: tuple[str, ...] = ()
    test: Callable[[TaskFile], bool] | None = None  # for a folder, or where the names are common

    def recognises(self, file: TaskFile) -> bool:
        return self.test(file) if self.test else file.has_fields(*self.fields)

    def load(self, file: TaskFile) -> list[Task]:
        return self.read(file)


def unique(tasks: list[Task], origins: Sequence[Fields], key: str) -> list[Task]:
    """Return the tasks, or refuse the first whose id, given under `key`, repeats another's."""
    first: dict[str, int] = {}
    for at, (task, fields) in enumerate(zip(tasks, origins, strict=True)):
        if (earlier := first.setdefault(task.name.casefold(), at)) != at:
            problem = f"repeats {task.id!r} from {origins[earlier].where(key)}"
            raise fields.error(key, problem, "Give each task its own id.")
    return tasks


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Reduce `Question ID`, `questionId` and `question_id` to one name."""
    return re.sub(r"[\W_]+", "", name[:100].casefold())


def _refuse_garbled(records: Sequence[Fields]) -> None:
    """Refuse tasks from another code page, whose keys no answer could match."""
    for record in records:
        for key, value in record.values.items():
            if _GARBLED.search(str(value)):
                problem = f"is not UTF-8 text, and reads as {brief(value)}"
                raise record.error(key, problem, "Save the file as CSV UTF-8.")
