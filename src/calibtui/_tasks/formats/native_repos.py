"""Repo tasks in our own format: a folder of files, or a git commit and a test command."""

import contextlib
import os
import re
import tempfile
from pathlib import Path, PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.errors import CalibError, InputError, did_you_mean
from calibtui._files.fields import brief, types_of
from calibtui._files.text import decode, read_bytes
from calibtui._files.toml import Section
from calibtui._sandbox.git import git
from calibtui._sandbox.snapshots import is_valid_path
from calibtui._tasks import checkouts
from calibtui._tasks.formats.folders import MAX_TREE_BYTES, entries, file_inside, read_tree
from calibtui._tasks.formats.patches import Change, checked_changes, patch_of
from calibtui._tasks.grading.protection import Protection
from calibtui._tasks.grading.suite import is_test_file
from calibtui._tasks.python_source import has_a_test, parse_python, syntax_problem
from calibtui._tasks.task import Checkout, Task

TASK_FILE = "task.toml"
REPO_FOLDERS = ("workspace", "hidden", "reference")
OWN_KEYS = ("delete", "reference_commit", "reference_patch")  # a set cannot hand these down
_DEFAULT_TIMEOUT = 600.0

_URL = re.compile(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@\w[\w.-]*:\S+")


class RepoKeys(Struct):
    delete: tuple[str, ...] = ()
    # The rest need a test_command.
    workdir: str = ""
    repository: str = ""
    commit: str = ""
    test_command: str = ""
    visible_command: str = ""
    test_report: str = ""
    protected: tuple[str, ...] = ()
    editable: tuple[str, ...] = ()
    reference_commit: str = ""
    reference_patch: str = ""


def repo_task(task: Task, table: Section) -> Task:
    keys, has_folder = table.convert(RepoKeys), table.path.name == TASK_FILE
    if has_folder:
        task = _with_folders(task, table.path.parent)
    if "test_command" in table:
        task = _with_command(task, table, keys)
    else:
        for key in types_of(RepoKeys, but=("delete",)):
            if key in table:
                raise table.error(key, "needs a test_command", 'Add one, such as "pytest tests".')
    if not (has_folder or task.has_base):
        raise table.error(
            "kind",
            "is repo, which needs a folder",
            f"Move the task to {task.id}/{TASK_FILE}, beside workspace/ and hidden/, "
            "or give a repository.",
        )
    if not (task.files or task.has_base):
        raise InputError(
            f"{table.path.parent / 'workspace'}: missing or empty",
            "Put the solver's starting files there.",
        )
    if not task.grader:
        _check_hidden_tests(table.path.parent / "hidden", task.hidden)
    return _with_deletions(task, table, keys.delete)


def _with_folders(task: Task, folder: Path) -> Task:
    for path in entries(folder):
        # A misspelt reference/ would otherwise pass for a task that has none.
        nearest = did_you_mean(path.name.lower(), REPO_FOLDERS)
        if nearest and path.name not in REPO_FOLDERS and path.is_dir():
            raise InputError(f"{path}: not a folder of a repo task", f"{nearest}Rename or move it.")
    files, hidden, solved = (read_tree(folder / name) for name in REPO_FOLDERS)
    return replace(task, files=files, hidden=hidden, reference=dict(solved))


def _with_deletions(task: Task, table: Section, paths: tuple[str, ...]) -> Task:
    deleted: dict[str, bytes | None] = {}
    for written in paths:
        name = PurePosixPath(written.replace("\\", "/")).as_posix()
        if name not in task.files and not (task.has_base and is_valid_path(name)):
            hint = f"{did_you_mean(name, task.files)}Give a file's path from inside workspace/."
            raise table.error("delete", f"names {written!r}, which is not in the workspace", hint)
        if name in task.reference:
            problem = f"names {written!r}, which reference/ also holds"
            raise table.error("delete", problem, "Keep one or the other.")
        deleted[name] = None
    return replace(task, reference=task.reference | deleted)


def _check_hidden_tests(folder: Path, hidden: dict[str, bytes]) -> None:
    found = False
    for name, content in hidden.items():
        if is_test_file(name):
            try:
                found |= has_a_test(parse_python(content))
            except SyntaxError as error:
                raise InputError(
                    f"{folder / name}: {syntax_problem(error)}", "Fix it, and save it as UTF-8."
                ) from None
    if not found:
        raise InputError(f"{folder}: no tests", "Add a test_*.py file with functions named test_*.")


def _with_command(task: Task, table: Section, keys: RepoKeys) -> Task:
    from calibtui._tasks.grading.commands import TestCommand  # slow to import, and rare

    task = replace(task, checkout=_checkout(table))
    protection = Protection(
        _patterns(table, "protected", keys.protected), _patterns(table, "editable", keys.editable)
    )
    # A fix comes with its tests. Those are hidden, and the rest is the reference.
    changes = _reference_changes(task, table)
    tests = [change for change in changes if any(map(protection.covers, change.paths))]
    solved = {path: data for path, data in task.reference.items() if not protection.covers(path)}
    hidden = {
        path: data
        for path, data in task.reference.items()
        if path not in solved and data is not None
    }
    if (changes or task.reference) and len(tests) == len(changes) and not solved:
        key = next((key for key in ("reference_commit", "reference_patch") if key in table), "")
        raise table.error(
            key or "reference/",
            "changes only tests and their settings, which a solver cannot",
            "List the files that the solver is to change under editable.",
        )
    grader = TestCommand(
        command=_command(table, "test_command"),
        visible_command=_command(table, "visible_command"),
        reports=_reports(table),
        test_patch=patch_of(tests),
        protection=protection,
    )
    if re.search(r"--junit-?xml", grader.command) and not (
        grader.reports or "CALIBTUI_REPORT" in grader.command
    ):
        hint = "Remove that option, or give the file's path as test_report."
        raise table.error("test_command", "writes a report of its own", hint)
    return replace(
        task,
        timeout=task.timeout if "timeout" in table else _DEFAULT_TIMEOUT,
        hidden=hidden | task.hidden,
        reference=solved,
        reference_patch=patch_of(change for change in changes if change not in tests),
        grader=grader,
    )


def _command(table: Section, key: str) -> str:
    command = table.required(key, "a shell command").strip() if key in table else ""
    if "\0" in command:
        raise table.error(key, "holds a NUL character", "Remove it.")
    return command


def _reports(table: Section) -> str:
    pattern = table.text("test_report").strip()
    path = PurePosixPath(pattern)
    # The files that it matches are deleted before the tests run.
    is_inside = not (path.is_absolute() or ".." in pattern) and pattern.isprintable()
    if pattern and not (is_inside and pattern.endswith(".xml")):
        hint = 'Give the path of JUnit files in the workspace, such as "reports/*.xml".'
        raise table.error("test_report", f"cannot be {brief(pattern)}", hint)
    return pattern


def _patterns(table: Section, key: str, written: tuple[str, ...]) -> tuple[str, ...]:
    patterns = tuple(pattern.replace("\\", "/") for pattern in written)
    for pattern in patterns:
        if not pattern.strip("./") or ".." in pattern.split("/") or pattern.startswith("!"):
            hint = 'Give paths in the workspace, such as "Makefile" or "checks/*.sh".'
            raise table.error(key, f"cannot hold {brief(pattern)}", hint)
    return patterns


def _checkout(table: Section) -> Checkout | None:
    if "repository" not in table:
        for key in ("commit", "reference_commit"):
            if key in table:
                raise table.error(key, "needs a repository", "Give its folder or its URL.")
        return None
    written = table.required("repository", "a git repository's folder or URL").strip()
    if not written.isprintable():
        raise table.error("repository", f"cannot be {brief(written)}", "Give a folder or a URL.")
    if _URL.fullmatch(written):
        if "reference_commit" in table:  # loading a set connects to nothing
            hint = "Clone it and name the folder, or give a reference_patch."
            raise table.error("reference_commit", "needs a repository on this machine", hint)
        commit = table.required("commit", "the full hash of the commit to start from").strip()
        if not checkouts.is_full_hash(commit.lower()):
            hint = "For a URL, give the commit's full hash."
            raise table.error("commit", f"cannot be {brief(commit)}", hint)
        return Checkout(written, commit.lower())
    home = table.sources.get("repository", table).path.parent
    folder = home / os.path.expanduser(written)  # noqa: PTH111
    if not any((folder / name).exists() for name in (".git", "HEAD")):
        hint = f"Give its top folder, from {home} or in full, or its URL."
        raise table.error("repository", f"is {written!r}, which is not a git repository", hint)
    if "commit" not in table and "reference_commit" in table:
        return _resolved(folder, table, "reference_commit", "^")
    return _resolved(folder, table, "commit")


def _resolved(folder: Path, table: Section, key: str, suffix: str = "") -> Checkout:
    name = table.required(key, "a commit's hash, a tag or a branch").strip()
    with table.using(key):
        return checkouts.resolve(folder, name + suffix)


def _reference_changes(task: Task, table: Section) -> list[Change]:
    given = [key for key in ("reference_commit", "reference_patch") if key in table]
    if not given:
        return []
    if given[1:] or task.reference:
        hint = "Keep one of reference_commit, reference_patch and reference/."
        raise table.error(given[-1], "is a second reference", hint)
    if "reference_commit" in table:
        assert task.checkout
        patch = _difference(task.checkout, table)
    else:
        patch = _patch_file(table)
    return checked_changes(patch, table, given[0])


def _difference(start: Checkout, table: Section) -> str:
    folder = Path(start.repository)
    end = _resolved(folder, table, "reference_commit")
    plain = ("--no-renames", "--no-ext-diff", "--no-textconv")
    diff = ("diff-tree", "-r", "-p", "--binary", *plain, start.commit, end.commit)
    try:
        with contextlib.suppress(UnicodeDecodeError):
            if patch := git(folder, *diff, own_settings=True).decode():
                return patch
            raise CalibError("it has the same files as commit", "Name the commit with the fix.")
        # A file is in a legacy code page, so have git encode them all as binary.
        with tempfile.NamedTemporaryFile(buffering=0) as attributes:
            attributes.write(b"* -diff\n")
            setting = f"core.attributesFile={attributes.name}"
            return git(folder, "-c", setting, *diff, own_settings=True).decode()
    except UnicodeDecodeError:
        problem, hint = "changes text that is not UTF-8", "Put the solved files in reference/."
    except CalibError as error:
        problem, hint = f"cannot be used: {error.cause}", error.hint
    raise table.error("reference_commit", problem, hint)


def _patch_file(table: Section) -> str:
    written = table.required("reference_patch", "a patch file's path").strip()
    path = file_inside(table.path.parent, written)
    if path is None:
        hint = f"Give the path of a file in {table.path.parent}, from there."
        raise table.error("reference_patch", f"is {brief(written)}, which is no file here", hint)
    # Its line ends are content, so they are not converted.
    return decode(read_bytes(path, MAX_TREE_BYTES), path, keep_line_ends=True)[0]
