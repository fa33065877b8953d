"""Builds a task's workspace and its reference, with or without a base. Everything here blocks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from calibtui._core.errors import InputError
from calibtui._sandbox.base_trees import Base, base_for
from calibtui._sandbox.git import GitError, git
from calibtui._sandbox.overlay_workspace import OverlayWorkspace
from calibtui._sandbox.overlays import Overlay, build_overlay, needed_blobs, read_overlay
from calibtui._sandbox.scratch import disk_errors
from calibtui._sandbox.snapshots import Entry, ReadBlob, Snapshot, damaged, read_entry
from calibtui._sandbox.trees import (
    ContentWithKind,
    assumed_kind,
    content_of,
    kind_of,
    put,
    walk,
    write_files,
)
from calibtui._sandbox.workspace import Workspace
from calibtui._tasks import checkouts
from calibtui._tasks.task import Files, Task


def open_workspace(task: Task, files: Files | None = None) -> Workspace:
    """Make a workspace of the base, then the task's files, then `files`, where None deletes."""
    workspace = OverlayWorkspace(_base(task)) if task.has_base else Workspace.create(task.files)
    with _setting_up(workspace, task), disk_errors():
        own = task.files if task.has_base else {}
        write_files(workspace.path, {**own, **(files or {})})
    return workspace


def first_snapshot(task: Task) -> Snapshot:
    if task.has_base and not task.files:  # which spares a copy of the base
        return Snapshot(*build_overlay(Overlay(_base(task).identity, {}, {})))
    with open_workspace(task) as workspace:
        return workspace.snapshot()


def require_base(task: Task) -> None:
    """Raise CalibError if the task has a base and this machine lacks it."""
    if task.has_base:
        _base(task)


def restore_workspace(task: Task, snapshot: str, read_blob: ReadBlob) -> Workspace:
    overlay = read_overlay(snapshot, read_blob)
    if task.has_base != bool(overlay):
        raise damaged("it is not of this task")
    if overlay is None:
        with _setting_up(Workspace.restore(snapshot, read_blob), task) as whole:
            return whole
    workspace = OverlayWorkspace(_base(task))
    with _setting_up(workspace, task):
        workspace.apply(overlay, needed_blobs(snapshot, read_blob))
    return workspace


def base_file(task: Task, path: str) -> bytes | None:
    """Read a file of the base, or of the task's own files if it has no base."""
    entry = _base_entry(task, path)
    if entry is None:
        return None
    return ContentWithKind.of(entry.data, "link") if entry.kind == "link" else entry.data


def apply_patch(task: Task, patch: str) -> dict[str, bytes | None]:
    """Return the files that a git diff against the base changes, with None for a deleted one."""
    if not patch.strip():
        return {}
    given = patch.encode(errors="surrogateescape") + b"\n" * (not patch.endswith("\n"))
    with Workspace() as scratch, disk_errors():
        applying = partial(git, scratch.path, "apply", "--whitespace=nowarn", given=given)
        try:
            # Read backwards too, for the old names of what it renames or copies.
            rows = (applying("--numstat", "-z") + applying("--numstat", "-z", "-R")).split(b"\0")
            paths = {os.fsdecode(row.split(b"\t", 2)[2]) for row in rows if row}
            before = {path: entry for path in paths if (entry := _base_entry(task, path))}
            for entry in before.values():
                put(scratch.path, entry)
            applying()
        except GitError as error:
            raise InputError(
                f"A patch of {task.name} does not apply: {error.cause}",
                "Make it with `git diff --binary` against the task's starting point.",
            ) from None
        after = {
            path: read_entry(scratch.path, path, kind)
            for path, status in walk(scratch.path)
            if (kind := kind_of(status.st_mode)) and kind != "folder"
        }
    changes: dict[str, bytes | None] = {}
    for path in sorted({*before, *after}):
        old, new = before.get(path), after.get(path)
        if old != new:
            changes[path] = content_of(new, old.kind if old else None) if new else None
    return changes


def reference_of(task: Task) -> Files:
    """Return the work that solves the task, in the form that `Workspace.work` gives."""
    return {**task.files, **task.reference, **apply_patch(task, task.reference_patch)}


def _base_entry(task: Task, path: str) -> Entry | None:
    if not task.has_base:
        data = task.files.get(path)
        return None if data is None else Entry(path, assumed_kind(data, None), data)
    entry = _base(task).entry(path)
    return entry if entry and entry.kind != "folder" else None


def _base(task: Task) -> Base:
    if task.environment.workdir:
        from calibtui._sandbox.container.unpacking import image_base

        return image_base(task.environment)
    assert task.checkout
    unpack = partial(checkouts.unpack, task.checkout)
    return base_for(task.checkout.commit, unpack, all_tracked=True)


@contextmanager
def _setting_up(workspace: Workspace, task: Task) -> Iterator[Workspace]:
    workspace.given = frozenset(task.files)
    workspace.mount_point = task.environment.workdir.rstrip("/") or workspace.mount_point
    try:
        yield workspace
    except BaseException:
        workspace.close()
        raise
