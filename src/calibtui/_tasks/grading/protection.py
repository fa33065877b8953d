"""Sets aside those of a solver's changes that could steer the tests."""

import re
import sys
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from msgspec import Struct

from calibtui._sandbox.runtime import PYTEST_MODULES
from calibtui._tasks.grading.suite import imported_by
from calibtui._tasks.task import Files, Task
from calibtui._tasks.workspaces import base_file

# Deeper down, a folder called test or testing is often part of the package, as Django's is.
_TESTS = ("tests", "/test", "/testing", "__tests__", "test_*.py", "*_test.py", "*_test.go")
_SCRIPT_TESTS = ("*.test.[jt]s", "*.test.[jt]sx", "*.spec.[jt]s", "*.spec.[jt]sx")
_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "noxfile.py")
_SHARED_SETTINGS = ("setup.cfg", "pyproject.toml")
_HOOKS = ("conftest.py", "sitecustomize*", "usercustomize*", "*.pyc", "*.egg-info", "*.dist-info")
_ALWAYS = (*_TESTS, *_SCRIPT_TESTS, *_SETTINGS, *_SHARED_SETTINGS, *_HOOKS)
_RUNNERS = {*PYTEST_MODULES, "unittest", "doctest", "tox"}


class Protection(Struct, frozen=True, omit_defaults=True):
    """Patterns as in .gitignore: one with a slash starts at the root, and a folder has its all."""

    protected: tuple[str, ...] = ()  # besides the tests and their settings
    editable: tuple[str, ...] = ()  # exceptions

    def covers(self, path: str) -> bool:
        return _matches(path, (*_ALWAYS, *self.protected)) and not _matches(path, self.editable)

    def grading_files(self, task: Task, work: Files, hidden: Files) -> tuple[Files, list[str]]:
        """Return the files to lay over the base, and the paths of the changes set aside. Blocks."""
        trusted = {path: data for path, data in task.files.items() if self.covers(path)} | dict(
            hidden
        )
        files = {path for path, data in trusted.items() if data is not None}
        folders = {str(parent) for path in files for parent in PurePosixPath(path).parents}

        relied_on = _RUNNERS | _libraries_of(task, trusted)

        def is_set_aside(path: str) -> bool:
            return (
                path in trusted
                or self.covers(path)
                or path in folders
                or any(str(parent) in files for parent in PurePosixPath(path).parents)
                or (_shadows(task, path, relied_on) and not _matches(path, self.editable))
            )

        kept = {path: data for path, data in work.items() if not is_set_aside(path)}
        changed = [
            path
            for path, data in work.items()
            if path not in kept and (data is None or data != task.files.get(path))
        ]
        return kept | trusted, sorted(changed)


def _matches(path: str, patterns: Iterable[str]) -> bool:
    parts = path.split("/")
    beginnings = ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
    for written in patterns:
        pattern = written.rstrip("/")
        anywhere = pattern.startswith("**/") or "/" not in pattern
        pattern = pattern.removeprefix("**/").removeprefix("./").lstrip("/")
        for beginning in beginnings:
            if _fits(beginning, pattern, anywhere):
                return True
    return False


def _fits(path: str, pattern: str, anywhere: bool) -> bool:
    if not anywhere:
        return fnmatchcase(path, pattern) or fnmatchcase(path, pattern.replace("/**/", "/"))
    return fnmatchcase("/".join(path.split("/")[-1 - pattern.count("/") :]), pattern)


def _libraries_of(task: Task, tests: Files) -> set[str]:
    """List the standard and installed modules that tests import, less any the task asks for."""
    sources = {path: data for path, data in tests.items() if data}
    installed = {re.split(r"[^\w.-]", text)[0].lower() for text in task.environment.packages}
    asked = "\n".join([task.prompt, task.reference_patch, *task.reference])
    return {
        name
        for name in {"math", *imported_by(sources)} & (sys.stdlib_module_names | installed)
        if not re.search(rf"\b{name}(\.py\b|/)", asked)
    }


def _shadows(task: Task, path: str, modules: set[str]) -> bool:
    """Whether it is a new module that would be imported in place of pytest, say."""
    root = next((root for root in ("src/", "lib/") if path.startswith(root)), "")
    top = path.removeprefix(root)
    name = top.partition("/")[0].partition(".")[0]
    if name not in modules or not top.endswith((".py", ".so")):
        return False
    return all(
        own not in task.files and not (task.has_base and base_file(task, own) is not None)
        for own in (f"{root}{name}.py", f"{root}{name}/__init__.py")
    )
