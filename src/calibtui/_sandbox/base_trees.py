"""A base: the untouched tree that a task's workspaces are copied from and compared with."""

import shutil
import subprocess
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Hashable
from pathlib import Path

from calibtui._core.errors import CalibError
from calibtui._sandbox.git import git
from calibtui._sandbox.launcher.folders import remove_tree
from calibtui._sandbox.scratch import disk_errors, new_folder
from calibtui._sandbox.snapshots import Entry, Kind, read_entry
from calibtui._sandbox.trees import kind_of, walk

Unpack = Callable[[Path], str]  # fills an empty folder, and returns what identifies its content

MAX_FILES = 400_000
MAX_BYTES = 8 * 2**30

_COPY = ("cp", "-a", "--reflink=auto") if sys.platform == "linux" else ("cp", "-pRP")
_FIRST_COMMIT = (
    "tree {0}\nauthor {1} 946684800 +0000\ncommitter {1} 946684800 +0000\n\nThe starting point\n"
)
_SETTINGS = "[user]\nname = solver\nemail = solver@invalid\n[gc]\nauto = 0\n"


class Base:
    """An unpacked tree in a temporary folder, which is removed when the object is collected."""

    def __init__(self, unpack: Unpack, *, all_tracked: bool) -> None:
        self.folder = new_folder("base-")
        discard = weakref.finalize(self, remove_tree, self.folder)
        try:
            with disk_errors():
                self.identity = unpack(self.folder)
                if shutil.which("git"):
                    _commit(self.folder, all_tracked)
                found = dict(walk(self.folder))
        except BaseException:
            discard()
            raise
        self.kinds: dict[str, Kind] = {
            path: kind for path, status in found.items() if (kind := kind_of(status.st_mode))
        }
        self.sizes = {path: status.st_size for path, status in found.items()}
        self.disk = sum(max(4096, size) for size in self.sizes.values())

    def entry(self, path: str) -> Entry | None:
        kind = self.kinds.get(path)
        if kind is None or kind == "folder":
            return kind and Entry(path, kind)
        entry = read_entry(self.folder, path, kind)
        if entry is None:
            raise CalibError(f"The temporary copy of {self.identity} has lost {path}", "Run again.")
        return entry

    def copy_to(self, folder: Path) -> None:
        """Copy the tree with its modification times, which builds and Python's caches go by."""
        done = subprocess.run(
            [*_COPY, f"{self.folder}/.", folder], capture_output=True, check=False
        )
        if done.returncode:
            with disk_errors():
                raise OSError(done.stderr.decode(errors="replace").rpartition(": ")[2])


_lock = threading.Lock()
_turns: dict[Hashable, threading.Lock] = {}
_open: weakref.WeakValueDictionary[Hashable, Base] = weakref.WeakValueDictionary()
_recent: deque[Base] = deque(maxlen=4)  # kept though unused, for the grader or a fork


def base_for(key: Hashable, unpack: Unpack, *, all_tracked: bool) -> Base:
    """Return the base for `key`, unpacking it if none is open.

    It blocks. Without `all_tracked`, git in the workspace ignores what .gitignore names.
    """
    with _lock:
        turn = _turns.setdefault(key, threading.Lock())
    with turn:
        base = _open.get(key)
        if base is None or not base.folder.is_dir():
            base = Base(unpack, all_tracked=all_tracked)
        with _lock:
            _open[key] = base
            if base not in _recent:
                _recent.append(base)
    return base


def base_in_use(identity: str) -> Base | None:
    with _lock:
        return next((base for base in _open.values() if base.identity == identity), None)


def is_git_name(name: str) -> bool:
    """Return whether any file system would take it for .git, which a base never brings with it."""
    return name.encode("ascii", "ignore").lower() == b".git"


def _commit(folder: Path, all_tracked: bool) -> None:
    """Give the folder a git history of one commit, so that `git diff` and the like work.

    The commit is the same on every machine.
    """
    git(folder, "init", "--quiet", "--template=")
    own = folder / ".git"
    (own / "HEAD").write_text("ref: refs/heads/main\n")
    with (own / "config").open("a") as settings:
        settings.write(_SETTINGS)
    (own / "info").mkdir()
    (own / "info/attributes").write_text("* -text -ident -filter -working-tree-encoding\n")
    (own / "info/exclude").write_text("__pycache__\n.pytest_cache\n")
    into_one_pack = ("-c", "core.bigFileThreshold=1", "-c", "core.compression=1")
    git(folder, *into_one_pack, "add", "--all", *(["--force"] if all_tracked else []))
    tree = git(folder, "write-tree").decode().strip()
    commit = _FIRST_COMMIT.format(tree, "calibtui <calibtui@invalid>").encode()
    name = git(folder, "hash-object", "-w", "-t", "commit", "--stdin", given=commit)
    (own / "refs/heads/main").write_bytes(name)
    git(folder, "repack", "-dqn", "--window=0")  # or each folder's listing is a file to copy
