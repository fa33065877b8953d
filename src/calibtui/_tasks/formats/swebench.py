"""SWE-bench's records: an issue, the commit that it was raised on, and the tests of its fix."""

import glob
import json
import re
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from calibtui._core.errors import InputError, did_you_mean
from calibtui._files.fields import Fields, brief
from calibtui._sandbox.base import Environment
from calibtui._tasks.formats.base import BuiltInFormat, TaskFile, unique
from calibtui._tasks.formats.patches import Change, checked_changes, patch_of
from calibtui._tasks.grading.commands import ListedTests
from calibtui._tasks.grading.protection import Protection
from calibtui._tasks.task import Checkout, Task


class Repository(NamedTuple):
    command: str
    log: str  # a key of grading.reports.READERS
    protected: tuple[str, ...] = ()  # its test runner's own files
    rebuild: str = ""


_PYTEST = "pytest -rA"
_REBUILD = "python setup.py build_ext --inplace"
# Before 3.0 the image holds an installed copy of Django, which the solver's must come before.
_DJANGO = (
    'PYTHONPATH="$PWD" LC_ALL=C.UTF-8 PYTHONIOENCODING=utf8'
    " python tests/runtests.py --verbosity 2 --settings=test_sqlite --parallel 1"
)
_SYMPY = "PYTHONWARNINGS=ignore::UserWarning,ignore::SyntaxWarning python bin/test -C --verbose"
_OLD_ASTROPY = "pytest -rA -vv -o console_output_style=classic --tb=no"

REPOSITORIES = {
    "astropy/astropy": Repository(_PYTEST, "verbose pytest", rebuild=_REBUILD),
    "django/django": Repository(_DJANGO, "django"),
    "matplotlib/matplotlib": Repository(_PYTEST, "matplotlib", rebuild=_REBUILD),
    "mwaskom/seaborn": Repository("pytest --no-header -rA", "verbose pytest"),
    "pallets/flask": Repository(_PYTEST, "pytest"),
    "psf/requests": Repository(_PYTEST, "pytest with paths"),
    "pydata/xarray": Repository(_PYTEST, "pytest"),
    "pylint-dev/pylint": Repository(_PYTEST, "pytest with paths"),
    "pytest-dev/pytest": Repository(_PYTEST, "pytest"),
    "scikit-learn/scikit-learn": Repository(_PYTEST, "verbose pytest", rebuild=_REBUILD),
    "sphinx-doc/sphinx": Repository(
        "tox --current-env -epy39 -v --", "verbose pytest", ("sphinx/testing/fixtures.py",)
    ),
    "sympy/sympy": Repository(_SYMPY, "sympy", ("/bin", "runtests.py")),
}

# The harness repairs these two in their scripts. For the second it installs a pytest older than
# 7.2, which needs the network; we silence the warning that 7.2 brought in.
_REPAIRED_COMMANDS = {
    "astropy__astropy-8872": f"SETUPTOOLS_USE_DISTUTILS=stdlib {_PYTEST}",
    "astropy__astropy-8707": f"{_PYTEST} -W 'ignore:Support for nose tests'",
}

_LOCAL_REPO = "sphinx-doc/sphinx"
_LOCAL_COMMAND = "python -m pytest -rA"

# The versions that the official images hold.
_SPHINX = (
    "babel==2.16.0 cython==3.0.11 filelock==3.16.1 html5lib==1.1 imagesize==1.4.1"
    " importlib-metadata==8.5.0 packaging==24.1 pluggy==1.5.0 pygments==2.18.0 pytest==8.3.3"
    " requests==2.32.3 setuptools==75.1.0 snowballstemmer==2.2.0 urllib3==2.2.3"
    " sphinxcontrib-jsmath==1.0.1"
)
# These extensions are older than the images', whose releases would bring in a second Sphinx.
_SPHINX_BEFORE_5 = (
    "alabaster==0.7.11 jinja2==2.11.3 markupsafe==2.0.1 sphinxcontrib-applehelp==1.0.4"
    " sphinxcontrib-devhelp==1.0.2 sphinxcontrib-htmlhelp==2.0.1 sphinxcontrib-qthelp==1.0.3"
    " sphinxcontrib-serializinghtml==1.1.5"
)
_SPHINX_FROM_5 = (
    "alabaster==0.7.16 jinja2==3.1.4 markupsafe==3.0.2 sphinxcontrib-applehelp==2.0.0"
    " sphinxcontrib-devhelp==2.0.0 sphinxcontrib-htmlhelp==2.1.0 sphinxcontrib-qthelp==2.0.0"
    " sphinxcontrib-serializinghtml==2.0.0"
)
_DOCUTILS = {
    **dict.fromkeys(("3.0", "3.1", "3.2", "3.3", "3.4", "3.5", "4.0"), "0.21.2"),
    **dict.fromkeys(("4.1", "4.2", "4.3", "sphinx-doc__sphinx-10323"), "0.17.1"),
    **dict.fromkeys(("5.0", "5.1"), "0.18.1"),
    "5.2": "0.19",
    **dict.fromkeys(("7.1", "7.2"), "0.20.1"),
}


def _repository_at(name: str, version: str, instance: str) -> Repository:
    repository = REPOSITORIES[name]
    if name == "astropy/astropy" and version.startswith(("0.", "1.")):
        return repository._replace(command=_OLD_ASTROPY)
    return repository._replace(command=_REPAIRED_COMMANDS.get(instance, repository.command))


def _official_environment(instance: str) -> Environment:
    name = instance.lower().replace("__", "_1776_")  # a registry allows no double underscore
    return Environment(
        image=f"swebench/sweb.eval.x86_64.{name}:latest",
        workdir="/testbed",
        activate=". /opt/miniconda3/bin/activate && conda activate testbed",
    )


def _local_environment(name: str, version: str, instance: str) -> Environment | None:
    docutils = _DOCUTILS.get(instance) or _DOCUTILS.get(version)
    if name != _LOCAL_REPO or not docutils:
        return None
    rest = _SPHINX_BEFORE_5 if version.startswith(("3.", "4.")) else _SPHINX_FROM_5
    packages = f"{_SPHINX} {rest} docutils=={docutils}".split()
    return Environment(python="3.9", packages=tuple(sorted(packages)))


_MAX_STEPS = 70
_TIMEOUT = 1800.0  # the official harness's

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


def _load(file: TaskFile) -> list[Task]:
    records, options = file.records, file.options
    tasks = unique([_task(one, file.set_name) for one in records], records, "instance_id")
    clones = options.path("repos")
    if not (options.flag("local") or clones):
        return tasks
    source = _clone_in(clones) if clones else f"https://github.com/{_LOCAL_REPO}.git"
    local = [_local_task(*pair, source) for pair in zip(tasks, records, strict=True)]
    if not any(local):
        raise InputError(
            f"{records[0].path}: none of its tasks can run without an image",
            f"The options local and repos are for {_LOCAL_REPO}. Leave them out.",
        )
    return [task for task in local if task]


_FIELDS = ("instance_id", "repo", "base_commit", "problem_statement", "patch", "test_patch")
FORMAT = BuiltInFormat("SWE-bench", _load, (*_FIELDS, "FAIL_TO_PASS", "PASS_TO_PASS"))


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
        max_steps=_MAX_STEPS,
        timeout=_TIMEOUT,
        environment=_official_environment(instance),
        reference_patch=patch_of(fix),
        grader=_grader(fields, name, fix),
    )


def _local_task(task: Task, fields: Fields, source: str) -> Task | None:
    """Make the task run without its image, if we know the packages that it needs."""
    name = fields.text("repo").strip()
    if name == _LOCAL_REPO and not _version(fields):
        raise fields.error("version", "is missing", "Give it: it decides which packages are used.")
    environment = _local_environment(name, _version(fields), task.id)
    if environment is None:
        return None
    assert isinstance(task.grader, ListedTests)
    return replace(
        task,
        set=f"{task.set}-local",
        environment=environment,
        checkout=Checkout(source, _commit(fields)),
        grader=replace(task.grader, command=_LOCAL_COMMAND),
    )


def _grader(fields: Fields, name: str, fix: list[Change]) -> ListedTests:
    repository = _repository_at(name, _version(fields), fields.text("instance_id").strip())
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
    """Read a list of tests, or the JSON text of one."""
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
    """Find the clone that the option repos names, or the one in the folder that it names."""
    owner, _, name = _LOCAL_REPO.partition("/")
    try:
        names = (name, f"{owner}__{name}", _LOCAL_REPO)
        inside = [folder / f"{stem}{ending}" for stem in names for ending in ("", ".git")]
        for path in (*inside, folder):
            if (path / ".git").exists() or (path / "HEAD").is_file():
                return str(path)
    except (OSError, ValueError, RuntimeError):
        pass  # not a possible path
    raise InputError(
        f"repos={folder} holds no clone of {_LOCAL_REPO}",
        f"Give a clone, or a folder with one called {name}, {owner}__{name} or {_LOCAL_REPO}.",
    )
