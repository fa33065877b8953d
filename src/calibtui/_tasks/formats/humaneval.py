"""HumanEval's records: a prompt to complete, and a `check(candidate)` function."""

import ast

from calibtui._files.fields import Fields
from calibtui._tasks.formats.base import TEST_FILE, BuiltInFormat, TaskFile, unique
from calibtui._tasks.python_source import fenced, parse_field, parse_python
from calibtui._tasks.task import SOLUTION_FILE, Task

# The benchmark's code has a module of its own, where pytest collects nothing. It starts with the
# prompt, so the checks use the prompt's helpers whatever the solver calls its own.
_CHECKS_FILE = "humaneval_checks.py"
_TEST = """\
import random

import pytest

pytest.register_assert_rewrite("humaneval_checks")

import humaneval_checks


def test_check():
    import solution

    # Some checks call the function by its own name as well.
    humaneval_checks.{entry_point} = solution.{entry_point}
    random.seed(0)  # some draw their inputs unseeded
    humaneval_checks.check(solution.{entry_point})
"""


def _load(file: TaskFile) -> list[Task]:
    return unique([_task(one, file.set_name) for one in file.records], file.records, "task_id")


FORMAT = BuiltInFormat("HumanEval", _load, ("task_id", "prompt", "entry_point", "test"))


def _task(fields: Fields, set_name: str) -> Task:
    task_id = fields.name("task_id", fields.label("task_id", "an id, such as HumanEval/0"))
    prompt = fields.required("prompt", "the function's signature and docstring")
    entry_point = fields.required("entry_point", "the function's name").strip()
    checks = fields.required("test", "code that defines check(candidate)")
    solution = fields.text("canonical_solution")

    if solution.startswith(" ") and prompt.rpartition("\n")[2].strip():
        prompt += "\n"  # stripped in some copies
    stub = _runnable(prompt)
    if entry_point not in _defined(parse_field(fields, "prompt", stub)):
        problem = f"is {entry_point!r}, which the prompt does not define"
        raise fields.error("entry_point", problem, "Use the same name in both.")
    module = parse_field(fields, "test", checks)
    if "check" not in _defined(module):
        raise fields.error("test", "does not define check", "Add def check(candidate).")
    return Task(
        set=set_name,
        id=task_id,
        kind="code",
        title=entry_point,
        prompt=f"Complete the Python function `{entry_point}`.\n\n{fenced(prompt)}",
        domain="python",
        preamble=stub,
        entry_point=entry_point,
        files={SOLUTION_FILE: stub.encode()},
        hidden={
            TEST_FILE: _TEST.format(entry_point=entry_point).encode(),
            _CHECKS_FILE: f"{stub}\n{_without_own_call(checks, module)}".encode(),
        },
        reference={SOLUTION_FILE: (prompt + solution).encode()} if solution.strip() else {},
    )


def _runnable(prompt: str) -> str:
    """Make a prompt valid Python, by giving a body to one that stops at the signature."""
    try:
        parse_python(prompt)
    except SyntaxError:
        return f"{prompt.rstrip()}\n    pass\n"
    return prompt if prompt.endswith("\n") else f"{prompt}\n"


def _defined(module: ast.Module) -> set[str]:
    return {node.name for node in module.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}


def _without_own_call(checks: str, module: ast.Module) -> str:
    """Drop a closing check(function), which on import would check the empty stub."""
    match module.body[-1]:
        case ast.Expr(ast.Call(ast.Name("check"))):
            return ast.unparse(ast.Module(module.body[:-1], []))
    return checks
