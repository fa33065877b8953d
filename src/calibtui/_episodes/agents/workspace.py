"""Watches the workspace of an agent that changes it directly. All blocking."""

from collections.abc import Mapping
from typing import NamedTuple

from calibtui._sandbox.diffs import diff_files
from calibtui._sandbox.overlays import comparable_files, is_git_path
from calibtui._sandbox.workspace import Workspace


class Change(NamedTuple):
    root: str  # of the new snapshot; empty if nothing changed
    blobs: dict[str, bytes]
    diff: str


class WatchedWorkspace:
    def __init__(self, workspace: Workspace, root: str, blobs: Mapping[str, bytes]) -> None:
        """`root` is the episode's latest snapshot. `blobs` holds that one, and its first."""
        self._workspace, self._root, self._blobs = workspace, root, dict(blobs)

    def change(self) -> Change:
        """Take a snapshot, and compare it with the last. Files in .git are in no diff."""
        snapshot = self._workspace.snapshot()
        self._blobs |= snapshot.blobs
        if snapshot.root == self._root:
            return Change("", {}, "")
        _, both = comparable_files([self._root, snapshot.root], self._blobs.__getitem__)
        self._root = snapshot.root
        work = ({path: one[path] for path in one if not is_git_path(path)} for one in both)
        return Change(snapshot.root, snapshot.blobs, diff_files(*work))
