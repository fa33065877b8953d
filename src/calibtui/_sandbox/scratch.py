"""The one temporary folder that holds every workspace of this process."""

import atexit
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from calibtui._core.errors import CalibError
from calibtui._sandbox.launcher.folders import remove_tree

_lock = threading.Lock()
_root: Path | None = None


class DiskError(CalibError):
    """The temporary folder cannot be used for now, which says nothing about any task."""

    @classmethod
    def of(cls, why: str) -> "DiskError":
        return cls(
            f"Cannot use the temporary folder: {why}",
            "Free some space, or set TMPDIR to another folder.",
        )


def scratch_root() -> Path:
    """Return the folder, making it if need be.

    It is removed at exit, or by the launcher if we are killed.
    """
    global _root
    with _lock, disk_errors():
        if _root is None or not _root.is_dir():
            _root = Path(tempfile.mkdtemp(prefix="calibtui-")).resolve()
            atexit.register(remove_tree, _root)
        return _root


def new_folder(prefix: str) -> Path:
    with disk_errors():
        return Path(tempfile.mkdtemp(prefix=prefix, dir=scratch_root()))


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DiskError.of(error.strerror or str(error)) from error
