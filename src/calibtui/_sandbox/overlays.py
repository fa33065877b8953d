"""The snapshot of a workspace that has a base, and reading snapshots of either sort.

Its root is a JSON object: the base's identity, and a row of [path, kind, hash, hash in the base]
for each path that differs. The base's versions let a machine without the base show the changes.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from calibtui._sandbox import snapshots
from calibtui._sandbox.snapshots import Entry, Kind, ReadBlob, checked_blob, damaged

MAX_ROWS = 500_000
MAX_ORIGINAL_BYTES = 8 * 2**20  # in all, so that deleting a repository does not store it
NOT_KEPT = b"\0"  # stands in for a base's file past that, and reads as binary


class Overlay(NamedTuple):
    base: str
    changes: dict[str, Entry | None]  # None is deleted
    originals: dict[str, bytes]  # the base's files at those paths


class _Root(Struct, forbid_unknown_fields=True):
    base: str
    changes: list[tuple[str, Kind | Literal["gone"], str, str]]


def is_git_path(path: str) -> bool:
    """Return whether a path is in .git.

    Those files are restored with the rest, but are neither shown nor graded.
    """
    return path == ".git" or path.startswith(".git/")


def build_overlay(overlay: Overlay) -> tuple[str, dict[str, bytes]]:
    """Serialise an overlay, and return its root hash and every blob."""
    blobs: dict[str, bytes] = {}

    def keep(data: bytes | None) -> str:
        if data is None:
            return ""
        digest = hashlib.sha256(data).hexdigest()
        blobs[digest] = data
        return digest

    rows = [
        (
            path,
            entry.kind if entry else "gone",
            keep(entry.data if entry and entry.kind != "folder" else None),
            keep(overlay.originals.get(path)),
        )
        for path, entry in sorted(overlay.changes.items())
    ]
    root = json.dumps({"base": overlay.base, "changes": rows}, separators=(",", ":"))
    return keep(root.encode()), blobs


def read_overlay(root: str, read_blob: ReadBlob) -> Overlay | None:
    """Read and validate an overlay as untrusted input.

    Returns None if the snapshot is a whole tree.
    """
    found = _root(root, read_blob)
    if found is None:
        return None
    overlay = Overlay(found.base, {}, {})
    room = snapshots.MAX_TOTAL_BYTES + MAX_ORIGINAL_BYTES + MAX_ROWS
    for path, kind, now, was in found.changes:
        data = checked_blob(now, read_blob) if now else b""
        overlay.changes[path] = None if kind == "gone" else Entry(path, kind, data)
        if was:
            overlay.originals[path] = checked_blob(was, read_blob)
        room -= len(data) + len(overlay.originals.get(path, b""))
        if room < 0 or len(data) > snapshots.MAX_FILE_BYTES:
            raise damaged("it is larger than a snapshot can be")
        if kind == "link" and (not data or b"\0" in data or len(data) >= 4096):
            raise damaged(f"the link {path!r} has no usable target")
    return overlay


def check_snapshot(root: str, read_blob: ReadBlob) -> None:
    if read_overlay(root, read_blob) is None:
        snapshots.read_entries(root, read_blob)


def needed_blobs(root: str, read_blob: ReadBlob) -> set[str]:
    """Return the hash of every blob that a snapshot needs, its root included."""
    found = _root(root, read_blob)
    if found is None:
        return snapshots.reachable(root, read_blob)
    return {root, *(digest for row in found.changes for digest in row[2:] if digest)}


def originals_of(overlays: Iterable[Overlay]) -> dict[str, bytes]:
    originals: dict[str, bytes] = {}
    for overlay in overlays:
        for path, data in overlay.originals.items():
            if originals.get(path, NOT_KEPT) == NOT_KEPT:
                originals[path] = data
    return originals


def touched_files(overlay: Overlay, originals: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return `originals` with the overlay's changes applied. A link reads as its target's name."""
    files = {path: data for path, data in originals.items() if path not in overlay.changes}
    for path, entry in overlay.changes.items():
        if entry and entry.kind != "folder" and not is_git_path(path):
            files[path] = entry.data
    return files


def comparable_files(roots: list[str], read_blob: ReadBlob) -> tuple[str, list[dict[str, bytes]]]:
    """Return the base of an episode's snapshots, if any, and each one's files, for comparing them.

    With a base, they are only the files that differ from it in some snapshot, so the base need not
    be on this machine.
    """
    overlays = [overlay for root in roots if (overlay := read_overlay(root, read_blob))]
    if len(overlays) < len(roots):
        return "", [snapshots.read_tree(root, read_blob) for root in roots]
    originals = originals_of(overlays)
    return overlays[0].base, [touched_files(overlay, originals) for overlay in overlays]


def _root(root: str, read_blob: ReadBlob) -> _Root | None:
    data = checked_blob(root, read_blob)
    if not data.startswith(b"{"):
        return None
    try:
        found = msgspec.convert(json.loads(data), _Root)  # msgspec's JSON lacks lone surrogates
    except (ValueError, RecursionError, msgspec.ValidationError):
        raise damaged("its list of changes cannot be read") from None
    if len(found.changes) > MAX_ROWS:
        raise damaged("it has more entries than a snapshot can have")
    for path, kind, now, was in found.changes:
        if not snapshots.is_valid_path(path):
            raise damaged(f"it holds the name {path!r:.80}")
        hashes = ([] if kind in ("gone", "folder") and not now else [now]) + [was] * bool(was)
        if not all(re.fullmatch("[0-9a-f]{64}", digest) for digest in hashes):
            raise damaged(f"its entry for {path!r} has no hash")
    return found
