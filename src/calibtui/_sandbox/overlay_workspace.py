"""A workspace that starts as a copy of a base, and from then on reads only what has changed."""

import os
from collections.abc import Callable, Iterator, Mapping

from calibtui._core.errors import InputError
from calibtui._sandbox import snapshots
from calibtui._sandbox.base_trees import Base
from calibtui._sandbox.diffs import diff_files
from calibtui._sandbox.overlays import (
    MAX_ORIGINAL_BYTES,
    NOT_KEPT,
    Overlay,
    build_overlay,
    is_git_path,
    originals_of,
    touched_files,
)
from calibtui._sandbox.scratch import disk_errors
from calibtui._sandbox.snapshots import Entry, Snapshot, is_valid_path, read_entry
from calibtui._sandbox.trees import content_of, kind_of, put, remove, walk
from calibtui._sandbox.workspace import Workspace

_Signature = tuple[int, int, int, int, int]


class OverlayWorkspace(Workspace):
    def __init__(self, base: Base) -> None:
        super().__init__()
        self.base, self.base_bytes = base, base.disk
        # What each path looked like when it was last read, and how it then differed, if it did.
        self._seen: dict[str, tuple[_Signature, Entry | None]] = {}
        try:
            base.copy_to(self.path)
            with disk_errors():
                now = self._clock()
                for path, status in walk(self.path):
                    if status.st_ctime_ns < now:
                        self._seen[path] = _signature(status), None
        except BaseException:
            self.close()
            raise

    def apply(self, overlay: Overlay, known_blobs: set[str]) -> None:
        if overlay.base != self.base.identity:
            raise InputError(
                f"This episode started from {overlay.base}, but the task now starts from "
                f"{self.base.identity}",
                "It can be replayed, but going on from it needs the same base.",
            )
        with disk_errors():
            for path, entry in sorted(overlay.changes.items()):
                if entry:
                    put(self.path, entry)
                else:
                    remove(self.path, path)
        self._known_blobs = known_blobs

    def snapshot(self) -> Snapshot:
        changes, left_out = self._changes()
        return self._unseen(*build_overlay(self._overlay(changes)), left_out)

    def work(self) -> dict[str, bytes | None]:
        changes, _ = self._changes()
        work: dict[str, bytes | None] = {}
        for path in sorted({*changes, *self.given}):
            entry = changes[path] if path in changes else self.base.entry(path)
            replaced = self.base.kinds.get(path)
            if is_git_path(path):
                continue
            if entry and entry.kind != "folder":
                work[path] = content_of(entry, replaced)
            elif path in self.given or replaced not in (None, "folder"):
                work[path] = None
        return work

    def watch(self) -> Callable[[], str]:
        before = self._overlay(self._changes()[0])

        def diff() -> str:
            after = self._overlay(self._changes()[0])
            originals = originals_of([before, after])
            return diff_files(touched_files(before, originals), touched_files(after, originals))

        return diff

    def _overlay(self, changes: dict[str, Entry | None]) -> Overlay:
        base, room = self.base, MAX_ORIGINAL_BYTES
        files = [path for path in changes if base.kinds.get(path, "folder") != "folder"]
        originals = {}
        # Edited files come before deleted ones, whose diffs say less.
        for path in sorted(files, key=lambda path: (not changes[path], base.sizes[path], path)):
            if not is_git_path(path):
                entry = base.entry(path) if base.sizes[path] <= room else None
                originals[path] = entry.data if entry else NOT_KEPT
                room -= len(entry.data) if entry else 0
        return Overlay(base.identity, changes, originals)

    def _changes(self) -> tuple[dict[str, Entry | None], list[str]]:
        """Return how it differs from the base, and the paths left out."""
        changes: dict[str, Entry | None] = {}
        unreadable: list[str] = []
        with disk_errors():
            now = self._clock()
        present, differing = set(), []
        for path, status in walk(self.path, unreadable):
            seen = self._seen.get(path)
            if seen and seen[0] == _signature(status) and seen[1] is None:
                present.add(path)
            elif kind := kind_of(status.st_mode):
                present.add(path)
                size = 0 if kind == "folder" else status.st_size
                rank = 2 if is_git_path(path) else int(path not in self.base.kinds)
                differing.append((rank, size, path, kind, status))
        left_out, room = list(unreadable), snapshots.MAX_TOTAL_BYTES
        # Edits before new files, and small before large, so that junk never displaces source.
        for _, size, path, kind, status in sorted(differing):
            seen = self._seen.pop(path, None)
            if size > min(room, snapshots.MAX_FILE_BYTES) or len(changes) >= snapshots.MAX_ENTRIES:
                entry = None
            elif seen and seen[0] == _signature(status):
                entry = seen[1]
            elif kind == "folder":
                entry = Entry(path, kind)
            else:
                entry = read_entry(self.path, path, kind)
            if entry is None or not is_valid_path(path):
                left_out.append(path)
                continue
            if not self._as_in_base(entry):
                changes[path] = entry
                room -= size
            # A file written in this tick of the disk's clock could change again and look the same.
            if status.st_ctime_ns < now:
                self._seen[path] = _signature(status), changes.get(path)
        for path in self.base.kinds.keys() - present:
            if not path.startswith(tuple(unreadable)):
                changes[path] = None
        return changes, left_out

    def _as_in_base(self, entry: Entry) -> bool:
        if self.base.kinds.get(entry.path) != entry.kind:
            return False
        same_size = self.base.sizes[entry.path] == len(entry.data)
        return entry.kind == "folder" or (same_size and self.base.entry(entry.path) == entry)

    def _clock(self) -> int:
        os.utime(self.path)
        return self.path.stat().st_ctime_ns


class WholeTree(Mapping[str, bytes]):
    """The files of a base with an overlay on it, each read only when asked for."""

    def __init__(self, base: Base, overlay: Overlay) -> None:
        self._base, self._changed = base, touched_files(overlay, {})
        kinds = base.kinds | {path: entry and entry.kind for path, entry in overlay.changes.items()}
        files = (path for path, kind in kinds.items() if kind in ("file", "executable"))
        self._paths = dict.fromkeys(sorted(path for path in files if not is_git_path(path)))

    def __getitem__(self, path: str) -> bytes:
        if path not in self._paths:
            raise KeyError(path)
        entry = None if path in self._changed else self._base.entry(path)
        return entry.data if entry else self._changed[path]

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def _signature(status: os.stat_result) -> _Signature:
    """Return the fields of `stat` that show a change.

    They include the change time, which a program cannot set as it can the modification time.
    """
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_mode, status.st_ino
