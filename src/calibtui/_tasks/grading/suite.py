"""What a task's tests are, what they need, and the tree in which they are graded.

All of it is read from the task, so that nothing a solver does can change it.
"""

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from calibtui._core.errors import CalibError
from calibtui._sandbox.runtime import PYTEST_MODULES
from calibtui._sandbox.snapshots import IGNORED, is_valid_path
from calibtui._tasks.python_source import parse_python
from calibtui._tasks.task import SOLUTION_FILE, Task

# A benchmark's own tests, where the graded file runs them in the solution's module.
CHECKS_FILE = "benchmark_checks.py"

_TEST_FOLDERS = {"test", "tests"}
_START_UP_HOOKS = {"conftest.py", "sitecustomize.py", "usercustomize.py"}
_MACHINERY = {
    *PYTEST_MODULES,
    "unittest",
    "doctest",
    "sitecustomize",
    "usercustomize",
    "_calibtui_launcher",
}


def is_test_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.endswith("_test.py") or (name.startswith("test_") and name.endswith(".py"))


def graded_files(task: Task) -> list[str]:
    return sorted(filter(is_test_file, task.hidden))


def trusted_files(task: Task) -> dict[str, bytes]:
    """Return the task's own tests and their support. A solver's versions are never used."""
    visible = {path: data for path, data in task.files.items() if _belongs_to_tests(task, path)}
    return visible | task.hidden


def own_modules(task: Task) -> set[str]:
    """List the top-level modules that the task has, or that its reference adds."""
    return _top_modules([*task.files, *task.reference, *task.hidden])


def grading_tree(task: Task, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Lay the task's tests over the solver's files, less whatever could steer them."""
    trusted = trusted_files(task)
    folders = {str(parent) for path in trusted for parent in PurePosixPath(path).parents}
    packages = {path.removesuffix(".py") for path in trusted} - folders  # would hide a module
    # A solver may call a module of its own statistics.py, so long as the tests import no such name.
    its_own = imported_by(files) - imported_by(trusted)
    shadows = (_MACHINERY | (sys.stdlib_module_names - its_own)) - own_modules(task)
    if task.environment.packages and not task.has_base:
        shadows |= needed_modules(task, files)  # a numpy.py could make any comparison hold

    def is_kept(path: str) -> bool:
        pure = PurePosixPath(path)
        return not (
            not is_valid_path(path)
            or _belongs_to_tests(task, path)
            or path in folders
            or any(str(parent) in trusted or str(parent) in packages for parent in pure.parents)
            or pure.suffix in (".pth", ".pyc", ".so")
            or IGNORED.intersection(pure.parts)
            or (pure.suffix == ".py" and _top_modules([path]) & shadows)
        )

    return {path: data for path, data in files.items() if is_kept(path)} | trusted


def expected_tests(task: Task) -> list[str]:
    """List the tests that the graded files define, without their parameters."""
    names = []
    for path in graded_files(task):
        for node in _parse(task, path).body:
            if _is_test(node):
                names.append(f"{path}::{getattr(node, 'name', '')}")
            elif isinstance(node, ast.ClassDef) and is_test_class(node):
                methods = [getattr(method, "name", "") for method in node.body if _is_test(method)]
                names += [f"{path}::{node.name}::{method}" for method in methods]
    return list(dict.fromkeys(names))


def solver_shapes_tests(task: Task) -> bool:
    """Whether the solver's code may have a say in how many tests there are."""
    own = own_modules(task) | {"solution"}
    for path in graded_files(task):
        tree = _parse(task, path)
        tainted = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom) and own & set(imported(node)):
                tainted |= {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
        if "*" in tainted and re.search(rb"parametrize|params *=", task.hidden[path]):
            return True
        at_import = [node for top in tree.body for node in _run_at_import(top, tree)]
        if any(isinstance(node, ast.Name) and node.id in tainted for node in at_import):
            return True
    return False


def needed_modules(task: Task, files: Mapping[str, bytes]) -> set[str]:
    """List what the tests import that is neither the task's code nor the solver's to write."""
    trusted = trusted_files(task)
    needed: set[str] = set()
    for path in trusted:
        if path in graded_files(task) or PurePosixPath(path).name in ("conftest.py", CHECKS_FILE):
            needed.update(_imports(_parse(task, path)))
    needed.update(re.findall(r"^(?:import|from) +(\w+)\b(?=[., \w]*$)", task.preamble, re.M))
    known = [*task.files, *task.reference, *task.hidden, SOLUTION_FILE]
    local = {part.removesuffix(".py") for path in known for part in path.split("/")}
    # Helpers that the tests import have needs of their own.
    for path in trusted:
        if path.endswith(".py") and PurePosixPath(path).stem in needed:
            needed.update(_imports(_parse(task, path)))
    needed -= local
    if not task.reference:
        needed -= _top_modules(files)
        needed -= {name for name in needed if _asked_for(name, task.prompt)}
    return needed


def _belongs_to_tests(task: Task, path: str) -> bool:
    *folders, name = path.split("/")
    if name in _START_UP_HOOKS:
        return True
    for depth, folder in enumerate(folders):
        # Deeper down, a folder called test may be part of the package under test.
        prefix = "/".join([*folders[: depth + 1], ""])
        has_hidden = any(hidden.startswith(prefix) for hidden in task.hidden)
        if folder in _TEST_FOLDERS and (depth == 0 or has_hidden):
            return True
    # A module under test may itself be called load_test.py; then the reference changes it.
    return is_test_file(path) and path not in task.reference


def _top_modules(paths: Iterable[str]) -> set[str]:
    modules = [path.removeprefix("src/") for path in paths if path.endswith(".py")]
    return {path.partition("/")[0].removesuffix(".py") for path in modules}


def imported_by(files: Mapping[str, bytes]) -> set[str]:
    """List the modules that files import, by pattern, since a solver's files may not parse."""
    sources = (data for path, data in files.items() if path.endswith(".py"))
    lines = re.findall(rb"^[ \t]*(?:import ([\w., ]+)|from (\w+))", b"\n".join(sources), re.M)
    return {word.decode() for line in lines for word in re.findall(rb"\w+", b" ".join(line))}


def _asked_for(module: str, prompt: str) -> bool:
    kind = "(?:module|package)"
    pattern = rf"\b{module}(?:\.py\b|/|`? {kind})|{kind} (?:called |named )?`?{module}\b"
    return re.search(pattern, prompt) is not None


@lru_cache(32)
def parsed(source: bytes) -> ast.Module:
    """Parse a test file. The tree is cached, so do not change it."""
    return parse_python(source)


def _parse(task: Task, path: str) -> ast.Module:
    try:
        return parsed(task.hidden[path] if path in task.hidden else task.files[path])
    except SyntaxError as error:
        raise CalibError(
            f"{path} of {task.name} is not valid Python: {error}", "Fix the task's tests."
        ) from None


def _is_test(node: ast.stmt) -> bool:
    return (
        isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and node.name.startswith("test")
        and not any(
            "fixture" in ast.unparse(mark).partition("(")[0] for mark in node.decorator_list
        )
    )


def is_test_class(node: ast.ClassDef) -> bool:
    if any(isinstance(part, ast.Name) and part.id == "__test__" for part in ast.walk(node)):
        return False
    if any(ast.unparse(base).endswith("TestCase") for base in node.bases):
        return True
    has_init = any(getattr(part, "name", "") == "__init__" for part in node.body)
    return node.name.startswith("Test") and not has_init


def _run_at_import(node: ast.AST, module: ast.Module, seen: tuple[str, ...] = ()) -> list[ast.AST]:
    """List the nodes that importing evaluates, following calls to the module's own functions."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        is_hook = node.name.startswith("pytest_")
        children: list[ast.AST] = [*node.decorator_list, *(node.body if is_hook else [])]
    else:
        children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Name) and node.id not in seen:
        for function in module.body:
            if isinstance(function, ast.FunctionDef) and function.name == node.id:
                children, seen = list(function.body), (*seen, node.id)
    return [node, *(found for child in children for found in _run_at_import(child, module, seen))]


def imported(node: ast.Import | ast.ImportFrom) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name.partition(".")[0] for alias in node.names]
    return [node.module.partition(".")[0]] if node.module and not node.level else []


def _imports(node: ast.AST) -> Iterator[str]:
    """Yield the imports that must succeed: not under an `if`, or a `try` that catches something."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield from imported(node)
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "importorskip":
        if node.args and isinstance(node.args[0], ast.Constant):
            yield str(node.args[0].value).partition(".")[0]
    elif not (isinstance(node, ast.If) or (isinstance(node, ast.Try) and node.handlers)):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child)
