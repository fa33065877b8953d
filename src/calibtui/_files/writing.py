"""Writes files atomically, and locks those that several processes share."""

import errno
import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file atomically, keeping a link and the mode. Raises OSError."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".calibtui-{secrets.token_hex(6)}"
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # it may be new, or on a disk that keeps no modes
                shutil.copymode(target, draft)
            file.write(data)
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_new(path: Path, text: str) -> None:
    """Create a file. On a full disk, leave no empty one to stand in the way of the next try."""
    file = path.open("x", encoding="utf-8")
    try:
        with file:
            file.write(text)
    except OSError:
        path.unlink()
        raise


def raise_if_disk_is_full(complaint: str) -> None:
    """Raise OSError if another program's error output says that the disk is full."""
    said = " ".join(complaint.lower().split())
    for code in (errno.ENOSPC, errno.EDQUOT):
        if os.strerror(code).lower() in said:
            raise OSError(code, os.strerror(code))


@contextmanager
def locked(path: Path, while_waiting: Callable[[], object]) -> Iterator[int]:
    """Hold an exclusive lock, among threads and processes. `while_waiting` raises to give up.

    Yields the lock's descriptor. The lock goes when its process does, but its empty file stays:
    removing that would be a race.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            while_waiting()
            time.sleep(0.1)
        yield file.fileno()
