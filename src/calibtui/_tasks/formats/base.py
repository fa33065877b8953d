"""What a reader of a format provides. Reading runs none of a set's code and connects to nothing."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from calibtui._files.fields import Fields
from calibtui._tasks.options import Options
from calibtui._tasks.task import Task


class RecordFormat(NamedTuple):
    """A record for each task, in any kind of file. It is known by the fields that they have."""

    name: str
    fields: tuple[str, ...]
    # Given the set's name. An option that changes what is asked must change that name too.
    load: Callable[[Sequence[Fields], str, Options], list[Task]]
    id_field: str = ""  # blamed when two tasks have one id


class PathFormat(NamedTuple):
    """A folder, or a file that is not a list of records."""

    name: str
    recognises: Callable[[Path], bool]  # quick, and never raises for another format's path
    load: Callable[[Path, str, Options], list[Task]]
