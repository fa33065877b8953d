"""Stores and reads each step's workspace. A file that does not change is stored once."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from calibtui._core.errors import StoreError
from calibtui._sandbox import overlays
from calibtui._sandbox.overlays import needed_blobs, read_overlay, touched_files
from calibtui._sandbox.snapshots import read_tree

if TYPE_CHECKING:
    from sqlite_utils import Database


def add_blobs(db: Database, blobs: Mapping[str, bytes]) -> None:
    for digest, content in blobs.items():
        if not db.execute("SELECT 1 FROM blobs WHERE hash = ?", [digest]).fetchone():
            db.execute("INSERT INTO blobs VALUES (?, ?)", [digest, zlib.compress(content)])


def files_at(db: Database, snapshot: str) -> Mapping[str, bytes]:
    """Return a snapshot's files.

    If the task has a base, these are only the changed files, unless an episode is using that base.
    """
    overlay = read_overlay(snapshot, partial(read_blob, db))
    if overlay is None:
        return read_tree(snapshot, partial(read_blob, db))
    from calibtui._sandbox.base_trees import base_in_use
    from calibtui._sandbox.overlay_workspace import WholeTree

    base = base_in_use(overlay.base)
    return WholeTree(base, overlay) if base else touched_files(overlay, {})


def comparable_files(db: Database, snapshots: list[str]) -> tuple[str, list[dict[str, bytes]]]:
    return overlays.comparable_files(snapshots, partial(read_blob, db))


def blobs_of(db: Database, snapshot: str) -> dict[str, bytes]:
    """Return every blob that is needed to restore a snapshot."""
    return {
        digest: read_blob(db, digest) for digest in needed_blobs(snapshot, partial(read_blob, db))
    }


def read_blob(db: Database, digest: str) -> bytes:
    row = db.execute("SELECT zlib FROM blobs WHERE hash = ?", [digest]).fetchone()
    try:
        return zlib.decompress(row[0])
    except (TypeError, zlib.error) as error:
        raise StoreError(
            f"The stored file {digest[:12]} is missing or damaged",
            "Restore a copy of the database.",
        ) from error
