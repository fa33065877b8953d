"""Writing a finished picture or report: all of it or nothing, and never over a database."""

from pathlib import Path

from calibtui._core.errors import CalibError, InputError
from calibtui._files import writing

_SQLITE = b"SQLite format 3\0"


def check_destination(path: Path) -> None:
    """Cheap, so that a slip is reported before the slow work and not after it."""
    try:
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}", "Make it, or choose another.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not an ordinary file", "Give the name of a file.")
        if path.exists():
            with path.open("rb") as file:
                if file.read(len(_SQLITE)) == _SQLITE:
                    raise InputError(f"{path} is a database", "Choose another name.")
    except OSError as error:
        raise _unwritable(path, error) from None


def write_whole(path: Path, data: bytes) -> None:
    check_destination(path)
    try:
        writing.write_whole(path, data)
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> CalibError:
    return CalibError(f"Cannot write {path}: {error.strerror}", "Choose another place for it.")
