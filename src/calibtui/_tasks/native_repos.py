"""Repo tasks in our own format: a folder of files, or a commit of a git repository."""

from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from calibtui._core.errors import InputError, did_you_mean
from calibtui._files.fields import Fields, has_a_test, parse_python, syntax_problem
from calibtui._sandbox.snapshots import is_valid_path
from calibtui._tasks.folders import entries, read_tree
from calibtui._tasks.suite import is_test_file
from calibtui._tasks.task import Task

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
        from calibtui._tasks.native_commands import with_command  # slow to import, and rare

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
