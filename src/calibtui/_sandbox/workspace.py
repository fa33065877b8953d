"""A solver's files, in a temporary folder. Everything here blocks, so call it in a thread.

No sandboxed process outlives its command, so nothing changes the folder while we use it. The
exception is an outside agent, beside which only `snapshot` may be called.
"""

import asyncio
import errno
import os
import stat
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Self

from calibtui._core.errors import InputError
from calibtui._sandbox.diffs import diff_files
from calibtui._sandbox.launcher.folders import remove_tree
from calibtui._sandbox.scratch import disk_errors, new_folder
from calibtui._sandbox.snapshots import (
    MAX_FILE_BYTES,
    Entry,
    ReadBlob,
    Snapshot,
    build_tree,
    files_of,
    is_valid_path,
    reachable,
    read_entries,
    scan,
)
from calibtui._sandbox.trees import assumed_kind, check_path, create

MOUNT_POINT = "/workspace"  # where commands find it, in a sandbox that can move folders
_MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.EMFILE, errno.ENFILE}


class PathError(Exception):
    """A path that the solver gave cannot be used. The message is for the solver."""


class Workspace:
    def __init__(self) -> None:
        self.path = new_folder("work-")
        self.mount_point = MOUNT_POINT
        self.given: frozenset[str] = frozenset()  # the paths of the task's own files
        self.base_bytes = 0  # on disk from the start, so not the solver's to answer for
        self._known_blobs: set[str] = set()

    @classmethod
    def create(cls, files: Mapping[str, bytes]) -> Self:
        """Make a workspace that holds these files. Those that start with #! are made executable."""
        folders: set[str] = set()
        for path in files:
            check_path(path)
            folders.update(path[:at] for at, letter in enumerate(path) if letter == "/")
        entries = [Entry(folder, "folder") for folder in sorted(folders)]
        for path, data in files.items():
            entries.append(Entry(path, assumed_kind(data, None), data))
        return cls._holding(entries)

    @classmethod
    def restore(cls, root: str, read_blob: ReadBlob) -> Self:
        known = reachable(root, read_blob)
        workspace = cls._holding(read_entries(root, read_blob))
        workspace._known_blobs = known
        return workspace

    @classmethod
    def _holding(cls, entries: list[Entry]) -> Self:
        workspace = cls()
        try:
            # Links come last and nothing is overwritten, so nothing is written through one.
            for entry in sorted(entries, key=lambda entry: entry.kind == "link"):
                workspace._add(entry)
        except BaseException:
            workspace.close()
            raise
        return workspace

    def _add(self, entry: Entry) -> None:
        target = self.path / entry.path
        with disk_errors():
            try:
                if entry.kind == "folder":
                    target.mkdir()
                else:
                    create(str(target), entry.kind, entry.data)
            except FileExistsError:
                raise InputError(
                    f"Two things in the workspace are both called {entry.path!r}", "Rename one."
                ) from None

    def files(self) -> dict[str, bytes]:
        return files_of(scan(self.path)[0])

    def work(self) -> dict[str, bytes | None]:
        """Return what a grader is given: every file, or with a base, the changes.

        None means deleted.
        """
        return {**dict.fromkeys(sorted(self.given)), **self.files()}

    def watch(self) -> Callable[[], str]:
        """Return a function that gives a diff of what has changed since this call."""
        before = self.files()
        return lambda: diff_files(before, self.files())

    def snapshot(self) -> Snapshot:
        """Take a snapshot.

        It holds only the blobs that this workspace has neither given out nor been restored from.
        """
        entries, left_out = scan(self.path)
        return self._unseen(*build_tree(entries), left_out)

    def _unseen(self, root: str, blobs: dict[str, bytes], left_out: list[str]) -> Snapshot:
        new = {digest: data for digest, data in blobs.items() if digest not in self._known_blobs}
        self._known_blobs.update(new)
        return Snapshot(root, new, tuple(left_out))

    def locate(self, path: str) -> str:
        """Resolve a solver's path, links included, to one relative to the root, which is ""."""
        given = path
        if path == self.mount_point or path.startswith(f"{self.mount_point}/"):
            path = f".{path.removeprefix(self.mount_point)}"
        try:
            real = Path(os.path.realpath(self.path / path))
        except (ValueError, OSError, RecursionError):
            raise PathError(f"{given!r} is not a usable path.") from None
        if not real.is_relative_to(self.path):
            raise PathError(f"{given} is outside the workspace. Use a path relative to its root.")
        if real == self.path:
            return ""
        relative = real.relative_to(self.path).as_posix()
        if not is_valid_path(relative):
            raise PathError("That path is too long or too deep.")
        # realpath gives up at a loop of links and leaves the rest of the path unresolved.
        parts = Path(relative)
        if any(os.path.islink(self.path / part) for part in (parts, *parts.parents)):  # noqa: PTH114
            raise PathError(f"{given} leads through a loop of links.")
        return relative

    def read(self, path: str) -> bytes:
        with _solver_errors(path), os.fdopen(self._open(path, os.O_RDONLY), "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise PathError(f"{path} is over {MAX_FILE_BYTES >> 20} MB. Use the shell to read it.")
        return data

    def write(self, path: str, data: bytes) -> None:
        if len(data) > MAX_FILE_BYTES:
            raise PathError(f"A file may hold at most {MAX_FILE_BYTES >> 20} MB.")
        with _solver_errors(path):
            (self.path / self.locate(path)).parent.mkdir(parents=True, exist_ok=True)
            with os.fdopen(self._open(path, os.O_WRONLY | os.O_CREAT), "wb") as file:
                file.truncate()
                file.write(data)

    def _open(self, path: str, flags: int) -> int:
        target = self.path / self.locate(path)
        descriptor = os.open(target, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644)
        mode = os.fstat(descriptor).st_mode
        if not stat.S_ISREG(mode):
            os.close(descriptor)
            code = errno.EISDIR if stat.S_ISDIR(mode) else errno.ENXIO
            raise OSError(code, os.strerror(code))
        return descriptor

    def close(self) -> None:
        remove_tree(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@asynccontextmanager
async def opened(make: Callable[[], Workspace]) -> AsyncIterator[Workspace]:
    """Make a workspace and close it afterwards, both in threads, even if cancelled."""
    making = asyncio.ensure_future(asyncio.to_thread(make))
    try:
        yield await asyncio.shield(making)
    finally:
        await asyncio.wait([making])  # even if cancelled meanwhile, it makes a folder
        if making.exception() is None:
            await asyncio.to_thread(making.result().close)


@contextmanager
def _solver_errors(path: str) -> Iterator[None]:
    with disk_errors():
        try:
            yield
        except OSError as error:
            if error.errno in _MACHINE_FAULTS:
                raise
            why = {
                errno.ENOENT: "does not exist",
                errno.EISDIR: "is a folder, not a file",
                errno.ENXIO: "is not a regular file",
                errno.ENOTDIR: "has a file where it needs a folder",
                errno.EEXIST: "has a file where it needs a folder",
            }.get(error.errno or 0, f"cannot be used: {error.strerror}")
            raise PathError(f"{path} {why}.") from None
