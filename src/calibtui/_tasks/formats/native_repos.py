"""Repo tasks in our own format: a folder of files, or a git commit and a test command."""

import contextlib
import os
import re
import tempfile
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from calibtui._core.errors import CalibError, InputError, did_you_mean
from calibtui._files.fields import Fields, brief, has_a_test, parse_python, syntax_problem
from calibtui._files.text import read_bytes, read_text
from calibtui._sandbox.git import git
from calibtui._sandbox.snapshots import is_valid_path
from calibtui._tasks import checkouts
from calibtui._tasks.formats.folders import MAX_TREE_BYTES, entries, file_inside, read_tree
from calibtui._tasks.formats.patches import Change, checked_changes, patch_of
from calibtui._tasks.grading.protection import Protection
from calibtui._tasks.grading.suite import is_test_file
from calibtui._tasks.task import Checkout, Task

TASK_FILE = "task.toml"
REPO_FOLDERS = ("workspace", "hidden", "reference")
# A set may hand these down.
COMMAND_FIELDS = (
    *("repository", "commit", "test_command", "visible_command", "test_report"),
    *("protected", "editable"),
)
REFERENCE_FIELDS = ("reference_commit", "reference_patch")


def repo_task(task: Task, fields: Fields, top: Fields) -> Task:
    """`top` holds the fields of its set."""
    has_folder = fields.path.name == TASK_FILE
    if has_folder:
        task = _with_folders(task, fields.path.parent)
    has_command = "test_command" in fields or "test_command" in top
    if has_command:
        task = with_command(task, fields, top)
    else:
        for key in (*COMMAND_FIELDS, *REFERENCE_FIELDS, "workdir"):
            if key in (owner := fields.or_else(top, key)):
                raise owner.error(key, "needs a test_command", 'Add one, such as "pytest tests".')
    if not (has_folder or task.has_base):
        raise fields.error(
            "kind",
            "is repo, which needs a folder",
            f"Move the task to {task.id}/{TASK_FILE}, beside workspace/ and hidden/, "
            "or give a repository.",
        )
    if not (task.files or task.has_base):
        raise InputError(
            f"{fields.path.parent / 'workspace'}: missing or empty",
            "Put the solver's starting files there.",
        )
    if not has_command:
        _check_hidden_tests(fields.path.parent / "hidden", task.hidden)
    return _with_deletions(task, fields)


def _with_folders(task: Task, folder: Path) -> Task:
    for path in entries(folder):
        # A misspelt reference/ would otherwise pass for a task that has none.
        nearest = did_you_mean(path.name.lower(), REPO_FOLDERS)
        if nearest and path.name not in REPO_FOLDERS and path.is_dir():
            raise InputError(f"{path}: not a folder of a repo task", f"{nearest}Rename or move it.")
    files, hidden, solved = (read_tree(folder / name) for name in REPO_FOLDERS)
    return replace(task, files=files, hidden=hidden, reference=dict(solved))


def _with_deletions(task: Task, fields: Fields) -> Task:
    deleted: dict[str, bytes | None] = {}
    for written in fields.texts("delete"):
        name = PurePosixPath(written.replace("\\", "/")).as_posix()
        if name not in task.files and not (task.has_base and is_valid_path(name)):
            hint = f"{did_you_mean(name, task.files)}Give a file's path from inside workspace/."
            raise fields.error("delete", f"names {written!r}, which is not in the workspace", hint)
        if name in task.reference:
            problem = f"names {written!r}, which reference/ also holds"
            raise fields.error("delete", problem, "Keep one or the other.")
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
                    f"{folder / name}: {syntax_problem(error)}", "Mend it, and save it as UTF-8."
                ) from None
    if not found:
        raise InputError(f"{folder}: no tests", "Add a test_*.py file with functions named test_*.")


DEFAULT_TIMEOUT = 600.0

_URL = re.compile(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@\w[\w.-]*:\S+")


def with_command(task: Task, fields: Fields, top: Fields) -> Task:
    from calibtui._tasks.grading.commands import TestCommand  # slow to import, and rare

    def owner(key: str) -> Fields:
        return fields.or_else(top, key)

    task = replace(task, checkout=_checkout(fields, top))
    protection = Protection(
        _patterns(owner("protected"), "protected"), _patterns(owner("editable"), "editable")
    )
    # A fix comes with its tests. Those are hidden, and the rest is the reference.
    changes = _reference_changes(task, fields)
    tests = [change for change in changes if any(map(protection.covers, change.paths))]
    solved = {path: data for path, data in task.reference.items() if not protection.covers(path)}
    hidden = {
        path: data
        for path, data in task.reference.items()
        if path not in solved and data is not None
    }
    if (changes or task.reference) and len(tests) == len(changes) and not solved:
        key = next((key for key in ("reference_commit", "reference_patch") if key in fields), "")
        raise fields.error(
            key or "reference/",
            "changes only tests and their settings, which a solver cannot",
            "List the files that the solver is to change under editable.",
        )
    grader = TestCommand(
        command=_command(owner("test_command"), "test_command"),
        visible_command=_command(owner("visible_command"), "visible_command"),
        reports=_reports(owner("test_report")),
        test_patch=patch_of(tests),
        protection=protection,
    )
    if re.search(r"--junit-?xml", grader.command) and not (
        grader.reports or "CALIBTUI_REPORT" in grader.command
    ):
        hint = "Remove that option, or give the file's path as test_report."
        raise owner("test_command").error("test_command", "writes a report of its own", hint)
    return replace(
        task,
        timeout=task.timeout if "timeout" in owner("timeout") else DEFAULT_TIMEOUT,
        hidden=hidden | task.hidden,
        reference=solved,
        reference_patch=patch_of(change for change in changes if change not in tests),
        grader=grader,
    )


def _command(fields: Fields, key: str) -> str:
    command = fields.required(key, "a shell command").strip() if key in fields else ""
    if "\0" in command:
        raise fields.error(key, "holds a NUL character", "Remove it.")
    return command


def _reports(fields: Fields) -> str:
    pattern = fields.text("test_report").strip()
    path = PurePosixPath(pattern)
    # The files that it matches are deleted before the tests run.
    is_inside = not (path.is_absolute() or ".." in pattern) and pattern.isprintable()
    if pattern and not (is_inside and pattern.endswith(".xml")):
        hint = 'Give the path of JUnit files in the workspace, such as "reports/*.xml".'
        raise fields.error("test_report", f"cannot be {brief(pattern)}", hint)
    return pattern


def _patterns(fields: Fields, key: str) -> tuple[str, ...]:
    patterns = tuple(pattern.strip().replace("\\", "/") for pattern in fields.texts(key))
    for pattern in patterns:
        if not pattern.strip("./") or ".." in pattern.split("/") or pattern.startswith("!"):
            hint = 'Give paths in the workspace, such as "Makefile" or "checks/*.sh".'
            raise fields.error(key, f"cannot hold {brief(pattern)}", hint)
    return patterns


def _checkout(fields: Fields, top: Fields) -> Checkout | None:
    place, start = fields.or_else(top, "repository"), fields.or_else(top, "commit")
    if "repository" not in place:
        for owner, key in ((start, "commit"), (fields, "reference_commit")):
            if key in owner:
                raise owner.error(key, "needs a repository", "Give its folder or its URL.")
        return None
    written = place.required("repository", "a git repository's folder or URL").strip()
    if not written.isprintable():
        raise place.error("repository", f"cannot be {brief(written)}", "Give a folder or a URL.")
    if _URL.fullmatch(written):
        if "reference_commit" in fields:  # loading a set connects to nothing
            hint = "Clone it and name the folder, or give a reference_patch."
            raise fields.error("reference_commit", "needs a repository on this machine", hint)
        commit = start.required("commit", "the full hash of the commit to start from").strip()
        if not checkouts.is_full_hash(commit.lower()):
            hint = "For a URL, give the commit's full hash."
            raise start.error("commit", f"cannot be {brief(commit)}", hint)
        return Checkout(written, commit.lower())
    folder = place.path.parent / os.path.expanduser(written)  # noqa: PTH111
    if not any((folder / name).exists() for name in (".git", "HEAD")):
        hint = f"Give its top folder, from {place.path.parent} or in full, or its URL."
        raise place.error("repository", f"is {written!r}, which is not a git repository", hint)
    if "commit" not in start and "reference_commit" in fields:
        return _resolved(folder, fields, "reference_commit", "^")
    return _resolved(folder, start, "commit")


def _resolved(folder: Path, fields: Fields, key: str, suffix: str = "") -> Checkout:
    name = fields.required(key, "a commit's hash, a tag or a branch").strip()
    try:
        return checkouts.resolve(folder, name + suffix)
    except CalibError as error:
        raise fields.error(key, f"cannot be used: {error.cause}", error.hint) from None


def _reference_changes(task: Task, fields: Fields) -> list[Change]:
    given = [key for key in ("reference_commit", "reference_patch") if key in fields]
    if not given:
        return []
    if given[1:] or task.reference:
        hint = "Keep one of reference_commit, reference_patch and reference/."
        raise fields.error(given[-1], "is a second reference", hint)
    if "reference_commit" in fields:
        assert task.checkout
        patch = _difference(task.checkout, fields)
    else:
        patch = _patch_file(fields)
    return checked_changes(patch, fields, given[0])


def _difference(start: Checkout, fields: Fields) -> str:
    folder = Path(start.repository)
    end = _resolved(folder, fields, "reference_commit")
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
    raise fields.error("reference_commit", problem, hint)


def _patch_file(fields: Fields) -> str:
    written = fields.required("reference_patch", "a patch file's path").strip()
    path = file_inside(fields.path.parent, written)
    if path is None:
        hint = f"Give the path of a file in {fields.path.parent}, from there."
        raise fields.error("reference_patch", f"is {brief(written)}, which is no file here", hint)
    try:
        return read_bytes(path, MAX_TREE_BYTES).decode("utf-8-sig")  # its line ends are content
    except UnicodeDecodeError:
        return read_text(path, MAX_TREE_BYTES)
