"""Tells an episode that another copy of the app is running from one whose process has died.

Each process locks one byte of an empty file beside the database, and names that byte as the
owner of its episodes. The kernel drops the lock however the process ends.
"""

from __future__ import annotations

import fcntl
import os
import secrets
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from calibtui._store.disk import Identity, identity, unwritable_part
from calibtui._store.sql import file_of

if TYPE_CHECKING:
    from sqlite_utils import Database

_guard = threading.Lock()  # or the store's two threads could each take a byte
# Descriptor and byte, by lock file. Never closed: closing any descriptor would drop our lock.
_held: dict[Identity | None, tuple[int, int]] = {}


def this_process(db: Database) -> int:
    """Return this process's owner number, locking a byte for it the first time."""
    lock_file = Path(f"{file_of(db)}-owners")
    with _guard:
        if (held := _held.get(identity(lock_file))) is None:
            descriptor = os.open(lock_file, os.O_RDWR | os.O_CREAT, 0o666)
            held = descriptor, 1 + secrets.randbelow(2**31 - 2)
            fcntl.lockf(descriptor, fcntl.LOCK_EX, 1, held[1])
            opened = os.fstat(descriptor)
            _held[opened.st_dev, opened.st_ino] = held
        return held[1]


def is_alive(db: Database, owner: int) -> bool:
    """Whether an owner's process is still running. It creates no file.

    It is always true for a database that we cannot write, so that its work is left as it stands.
    """
    file = file_of(db)
    if not file or unwritable_part(Path(file)):
        return True
    lock_file = Path(f"{file}-owners")
    with _guard:
        if held := _held.get(identity(lock_file)):
            return owner == held[1] or _is_locked(held[0], owner)
        try:
            with lock_file.open("rb") as opened:
                return _is_locked(opened.fileno(), owner)
        except FileNotFoundError:
            return False


def _is_locked(descriptor: int, byte: int) -> bool:
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, byte)
    except OSError:
        return True
    fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, byte)
    return False
