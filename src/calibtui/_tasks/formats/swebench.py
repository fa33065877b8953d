"""SWE-bench's records: an issue, the commit that it was raised on, and the tests of its fix."""

import glob
import json
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from calibtui._core.errors import InputError, did_you_mean
from calibtui._files.fields import Fields, brief
from calibtui._tasks.commands.listed import ListedTests
from calibtui._tasks.commands.patches import Change, checked_changes, patch_of
from calibtui._tasks.commands.protection import Protection
from calibtui._tasks.formats.base import RecordFormat
from calibtui._tasks.formats.swebench_repositories import (
    LOCAL_COMMAND,
    LOCAL_REPOSITORY,
    REPOSITORIES,
    local_environment,
    official_environment,
    repository_at,
)
from calibtui._tasks.options import Options
from calibtui._tasks.task import Checkout, Task

MAX_STEPS = 70
TIMEOUT = 1800.0  # the official harness's

_DATA = (".json", ".png", "csv", ".txt", ".md", ".jpg", ".jpeg", ".pkl", ".yml", ".yaml", ".toml")
_TIERS = {
    "<15 min fix": "under-15-min",
    "15 min - 1 hour": "under-1-hour",
    "1-4 hours": "under-4-hours",
    ">4 hours": "over-4-hours",
}
_PROMPT = """\
The workspace holds the repository {repository}. Change its code to resolve the issue below. Your \
changes to its tests and their settings are not used in grading.

---

{issue}"""


def _load(records: Sequence[Fields], set_name: str, options: Options) -> list[Task]:
    clones = options.path("repos")
    if not (options.flag("local") or clones):
        return [_task(fields, set_name) for fields in records]
    source = _clone_in(clones) if clones else f"https://github.com/{LOCAL_REPOSITORY}.git"
    tasks = [_local_task(fields, f"{set_name}-local", source) for fields in records]
    if not any(tasks):
        raise InputError(
            f"{records[0].path}: none of its tasks can run without an image",
            f"The options local and repos are for {LOCAL_REPOSITORY}. Leave them out.",
        )
    return [task for task in tasks if task]


_FIELDS = ("instance_id", "repo", "base_commit", "problem_statement", "patch", "test_patch")
FORMAT = RecordFormat("SWE-bench", (*_FIELDS, "FAIL_TO_PASS", "PASS_TO_PASS"), _load, "instance_id")


def _task(fields: Fields, set_name: str) -> Task:
    instance = fields.required("instance_id", "an id, such as owner__name-123").strip()
    if not re.fullmatch(r"[\w.-]+", instance, re.ASCII):
        hint = "Use the benchmark's id, which also names the task's image."
        raise fields.error("instance_id", f"cannot be {brief(instance)}", hint)
    name = fields.required("repo", "the repository's owner/name").strip()
    if name not in REPOSITORIES:
        raise fields.error(
            "repo",
            f"is {brief(name)}, which is not in SWE-bench Verified",
            f"{did_you_mean(name, REPOSITORIES)}For another repository, write a TOML task.",
        )
    _commit(fields)
    issue = fields.required("problem_statement", "the issue's text").replace("\r\n", "\n").strip()
    fix = _changes(fields, "patch")
    difficulty = fields.text("difficulty").strip()
    return Task(
        set=set_name,
        id=instance,
        kind="repo",
        title=" ".join(issue.partition("\n")[0].split())[:100],
        prompt=_PROMPT.format(repository=name, issue=issue),
        tier=_TIERS.get(difficulty, difficulty),
        domain=name.partition("/")[2],
        max_steps=MAX_STEPS,
        timeout=TIMEOUT,
        environment=official_environment(instance),
        reference_patch=patch_of(fix),
        grader=_grader(fields, name, fix),
    )


def _local_task(fields: Fields, set_name: str, source: str) -> Task | None:
    task = _task(fields, set_name)
    name = fields.text("repo").strip()
    if name == LOCAL_REPOSITORY and not _version(fields):
        raise fields.error("version", "is missing", "Give it: it decides which packages are used.")
    environment = local_environment(name, _version(fields), task.id)
    if environment is None:
        return None
    assert isinstance(task.grader, ListedTests)
    return replace(
        task,
        environment=environment,
        checkout=Checkout(source, _commit(fields)),
        grader=replace(task.grader, command=LOCAL_COMMAND),
    )


def _grader(fields: Fields, name: str, fix: list[Change]) -> ListedTests:
    repository = repository_at(name, _version(fields), fields.text("instance_id").strip())
    tests = _changes(fields, "test_patch")
    fail_to_pass = _test_names(fields, "FAIL_TO_PASS")
    if not fail_to_pass:
        raise fields.error("FAIL_TO_PASS", "is empty", "List the tests that the fix makes pass.")
    protection = Protection(repository.protected)
    # What the real fix changes, a solver may change too.
    needed = {path for change in fix for path in change.paths if protection.covers(path)}
    editable = tuple(f"/{glob.escape(path)}" for path in sorted(needed))
    return ListedTests(
        command=repository.command,
        log=repository.log,
        test_files=tuple(change.new for change in tests if not change.new.endswith(_DATA)),
        test_patch=patch_of(tests),
        fail_to_pass=fail_to_pass,
        pass_to_pass=_test_names(fields, "PASS_TO_PASS"),
        protection=replace(protection, editable=editable),
        rebuild=repository.rebuild,
    )


def _commit(fields: Fields) -> str:
    commit = fields.required("base_commit", "the commit's full hash").strip().lower()
    if not re.fullmatch("[0-9a-f]{40}", commit):
        raise fields.error("base_commit", f"cannot be {brief(commit)}", "Give all 40 digits.")
    return commit


def _version(fields: Fields) -> str:
    value = fields.values.get("version")
    if type(value) in (int, float):  # a spreadsheet or pandas made a number of it
        return f"{value:.1f}"
    version = fields.text("version").strip()
    return f"{version}.0" if version.isdigit() else version


def _changes(fields: Fields, key: str) -> list[Change]:
    return checked_changes(fields.required(key, "a patch"), fields, key)


def _test_names(fields: Fields, key: str) -> tuple[str, ...]:
    """A list, or the JSON text of one."""
    if key not in fields:
        raise fields.error(key, "is missing", "Give a list of tests, even if it is empty.")
    names = fields.values[key]
    try:
        names = json.loads(names) if isinstance(names, str) else names
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        problem = f"must be a list of tests, not {brief(fields.values[key])}"
        raise fields.error(key, problem, 'Write it as JSON, such as ["a", "b"].')
    return tuple(names)


def _clone_in(folder: Path) -> str:
    """The clone that the option repos names, or the one in the folder that it names."""
    owner, _, name = LOCAL_REPOSITORY.partition("/")
    try:
        names = (name, f"{owner}__{name}", LOCAL_REPOSITORY)
        inside = [folder / f"{stem}{ending}" for stem in names for ending in ("", ".git")]
        for path in (*inside, folder):
            if (path / ".git").exists() or (path / "HEAD").is_file():
                return str(path)
    except (OSError, ValueError, RuntimeError):
        pass  # not a possible path
    raise InputError(
        f"repos={folder} holds no clone of {LOCAL_REPOSITORY}",
        f"Give a clone, or a folder with one called {name}, {owner}__{name} or {LOCAL_REPOSITORY}.",
    )
