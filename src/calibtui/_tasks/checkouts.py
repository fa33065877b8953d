"""Git repositories that tasks start from. Everything here blocks.

Files are read straight from git's objects, so no hook or filter of a repository runs.
"""

import contextlib
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from calibtui._core.background import OnProgress, unwatched
from calibtui._core.errors import CalibError, InputError
from calibtui._core.machine import cache_folder
from calibtui._files.writing import locked
from calibtui._sandbox.base_trees import MAX_BYTES, MAX_FILES, is_git_name
from calibtui._sandbox.git import INERT, GitError, error_summary, git, needing_git, offline
from calibtui._sandbox.launcher.folders import remove_tree
from calibtui._sandbox.snapshots import Kind, is_valid_path
from calibtui._sandbox.trees import create
from calibtui._sandbox.watching import run_watched
from calibtui._tasks.task import Checkout

_PROTOCOLS = "file:git:http:https:ssh"
_KINDS: dict[bytes, Kind] = {b"100755": "executable", b"120000": "link"}
_PROGRESS = re.compile(r"([A-Z][a-z]+ [a-z]+): +\d+% \((\d+)/(\d+)\)")


def is_fetched(checkout: Checkout) -> bool:
    return _has_commit(_folder(checkout), checkout.commit)


def fetch(checkout: Checkout, on_progress: OnProgress = unwatched) -> None:
    """Clone a URL once. A commit that the clone lacks is asked for by name."""
    if not is_full_hash(checkout.commit):
        raise InputError(f"{checkout.commit!r:.80} is not a commit's full hash", "Give all of it.")
    if is_fetched(checkout):
        return
    if not _is_url(checkout.repository):
        resolve(checkout.repository, checkout.commit)  # which says what is wrong
        raise _lacks(checkout)
    folder = _folder(checkout)
    try:
        with locked(folder.with_suffix(".lock"), lambda: on_progress("Waiting for another fetch")):
            if not folder.is_dir():
                _clone(checkout, folder, on_progress)
            if not is_fetched(checkout):
                _update(checkout, folder, on_progress)
    except OSError as error:
        raise CalibError(
            f"Cannot keep a repository in {folder.parent}: {error.strerror or error}",
            "Free some space, or set CALIBTUI_CACHE to another folder.",
        ) from error


def resolve(repository_path: str | Path, ref: str) -> Checkout:
    """Find the commit that a branch, a tag or a short hash of a local repository names now."""
    folder = Path(os.path.expanduser(repository_path)).resolve()  # noqa: PTH111
    try:
        git(folder, "rev-parse", "--git-dir", own_settings=True)
    except GitError as error:
        raise InputError(
            f"{folder} cannot be read as a git repository: {error.cause}",
            "Give the repository's top folder.",
        ) from None
    try:
        wanted = ("--verify", "--end-of-options", f"{ref}^{{commit}}")
        found = git(folder, "rev-parse", *wanted, own_settings=True)
    except (GitError, ValueError):
        raise _lacks(Checkout(str(folder), ref)) from None
    return Checkout(str(folder), found.decode().strip())


def unpack(checkout: Checkout, into: Path) -> str:
    """Write a commit's files to an empty folder. A submodule is an empty folder."""
    if not is_fetched(checkout):
        if not _is_url(checkout.repository):
            raise _lacks(checkout)
        raise CalibError(
            f"This needs the task's base, commit {checkout.commit[:12]} of "
            f"{_shown(checkout.repository)}, which is not on this machine",
            "Fetch it by running `calibtui tasks check` on the task's set.",
        )
    folder = _folder(checkout)
    files = _make_folders(checkout, into)
    with tempfile.TemporaryFile() as names:
        names.write(b"".join(name + b"\n" for _, _, name in files))
        names.seek(0)
        with subprocess.Popen(
            [*INERT, "-C", folder, "cat-file", "--batch", "--buffer"],
            stdin=names,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=offline(folder, own_settings=True),
        ) as reader:
            assert reader.stdout
            room = MAX_BYTES
            # Links come last and nothing is overwritten, so nothing is written through one.
            for path, kind, _ in files:
                header = reader.stdout.readline().split()
                if header[1:2] != [b"blob"]:
                    raise _unusable(checkout, f"git lacks {path!r}, as in a partial clone")
                size = int(header[2])
                if (room := room - size) < 0:
                    raise _unusable(checkout, f"it holds over {MAX_BYTES >> 30} GB")
                data = reader.stdout.read(size)
                if reader.stdout.read(1) != b"\n":
                    raise _unusable(checkout, f"git could not read {path!r}")
                with _once(checkout, path):
                    create(f"{into}/{path}", kind, data)
    return f"commit {checkout.commit}"


def _make_folders(checkout: Checkout, into: Path) -> list[tuple[str, Kind, bytes]]:
    """Make a commit's folders, and list each file's path, kind and object, with links last."""
    folder = _folder(checkout)
    files: list[tuple[str, Kind, bytes]] = []
    folders = {""}
    with subprocess.Popen(
        [*INERT, "-C", folder, "ls-tree", "-r", "-t", "-z", "--full-tree", checkout.commit],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=offline(folder, own_settings=True),
    ) as lister:
        assert lister.stdout
        listing = lister.stdout.read(MAX_FILES * 200)  # a small tree can name billions of files
        if lister.stdout.read(1) or listing.count(b"\0") > MAX_FILES:
            raise _unusable(checkout, "it holds too many files")
    if lister.returncode:
        raise _unusable(checkout, "git could not list its files")
    for row in listing.split(b"\0")[:-1]:
        about, _, raw = row.partition(b"\t")
        mode, sort, name = about.split()
        path = os.fsdecode(raw)
        parent, _, last = path.rpartition("/")
        if not is_valid_path(path) or is_git_name(last) or parent not in folders:
            raise _unusable(checkout, f"it holds the path {path!r:.200}")
        if sort == b"blob":
            files.append((path, _KINDS.get(mode, "file"), name))
        else:
            folders.add(path)
            with _once(checkout, path):
                (into / path).mkdir()
    return sorted(files, key=lambda file: file[1] == "link")


@contextlib.contextmanager
def _once(checkout: Checkout, path: str) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise _unusable(checkout, f"two things in it are both called {path!r}") from None


def _clone(checkout: Checkout, folder: Path, on_progress: OnProgress) -> None:
    partial = folder.with_suffix(".partial")
    remove_tree(partial)  # of a process that was killed
    try:
        clone = ["clone", "--bare", "--template=", "--progress", "--", checkout.repository]
        _transfer([*clone, str(partial)], checkout, on_progress)
        partial.rename(folder)
    finally:
        remove_tree(partial)


def _update(checkout: Checkout, folder: Path, on_progress: OnProgress) -> None:
    # As one pack: loose objects come one by one, so a commit could arrive without its files.
    settings = ("-c", "gc.auto=0", "-c", "fetch.unpackLimit=1")
    fetching = ["-C", str(folder), *settings, "fetch", "--progress", "--"]
    by_name = f"{checkout.commit}:refs/kept/{checkout.commit}"
    try:
        try:
            _transfer([*fetching, checkout.repository, by_name], checkout, on_progress)
        except GitError:  # not every server gives out a commit by name
            branches = "+refs/heads/*:refs/remotes/origin/*"
            _transfer([*fetching, checkout.repository, branches], checkout, on_progress)
    finally:
        for unfinished in folder.glob("objects/pack/tmp_*"):
            unfinished.unlink()
    if not is_fetched(checkout):
        raise _lacks(checkout)


def _transfer(arguments: list[str], checkout: Checkout, on_progress: OnProgress) -> None:
    """Run a git transfer with the user's own settings, which hold their proxies and credentials."""
    shown = _shown(checkout.repository)
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
    environment = {name: value for name, value in os.environ.items() if name not in local}
    environment |= {"GIT_ALLOW_PROTOCOL": _PROTOCOLS, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    give_up_when_stalled = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60")

    def watch(said: str) -> None:
        stage, done, total = [("connecting", 0, 0), *_PROGRESS.findall(said[-4000:])][-1]
        on_progress(f"Fetching {shown}: {stage.lower()}", int(done), int(total))

    with needing_git():
        status, said = run_watched(
            [*INERT, *give_up_when_stalled, *arguments], watch, env=environment
        )
    if status:
        why = error_summary(said).replace(checkout.repository, shown)
        raise GitError(f"Cannot fetch {shown}: {why}", "Check the address and the connection.")


def _has_commit(folder: Path, commit: str) -> bool:
    if not (is_full_hash(commit) and folder.is_dir()):
        return False
    try:
        return git(folder, "cat-file", "-t", commit, own_settings=True) == b"commit\n"
    except CalibError:
        return False


def _folder(checkout: Checkout) -> Path:
    if not _is_url(checkout.repository):
        return Path(checkout.repository)
    address = checkout.repository.rstrip("/").removesuffix(".git")
    name = re.sub(r"[^\w-]", "-", address.rpartition("/")[2])[:40]
    digest = hashlib.sha256(address.encode(errors="replace")).hexdigest()[:16]
    return cache_folder("repositories") / f"{name}-{digest}.git"


def _is_url(repository: str) -> bool:
    return not repository.startswith("/")


def is_full_hash(commit: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", commit))


def _shown(repository: str) -> str:
    return re.sub(r"://[^/]*@", "://", repository)  # less any password


def _lacks(checkout: Checkout) -> InputError:
    return InputError(
        f"There is no commit {checkout.commit:.64} in {_shown(checkout.repository)}",
        "Name one that it has, or bring the repository up to date.",
    )


def _unusable(checkout: Checkout, why: str) -> InputError:
    return InputError(
        f"Commit {checkout.commit[:12]} of {_shown(checkout.repository)} cannot be used: {why}",
        "Use another commit, or a full clone.",
    )
