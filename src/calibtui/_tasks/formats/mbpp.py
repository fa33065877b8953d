"""MBPP's records, full or sanitized: a sentence, and asserts that the solver is shown."""

import ast
import textwrap

from calibtui._files.fields import Fields, brief
from calibtui._tasks.formats.base import TEST_FILE, BuiltInFormat, TaskFile, unique
from calibtui._tasks.formats.cells import list_in
from calibtui._tasks.python_source import fenced, parse_field
from calibtui._tasks.task import SOLUTION_FILE, Task

_SECONDS = 60.0  # the slowest reference needs about 9
_MOST_STATEMENTS_IF_EASY = 5

# The asserts run in the solution's module, as they would after it in one script: some use its
# imports, and one calls a function named sum. Nothing of the solution's is in pytest's sight.
_HARNESS = """\
import pytest

SETUP = {setup!r}


@pytest.fixture(scope="module")
def names():
    import solution

    exec(SETUP, vars(solution))
    return vars(solution)


def check(line, names):
    try:
        exec(line, names)
    except AssertionError:
        pytest.fail(line, pytrace=False)
"""
_TEST = "\n\ndef test_{number}(names):\n    check({line!r}, names)\n"
_STUB = "def {name}(*args):\n    raise NotImplementedError\n"
_CLASS_STUB = "class {name}:\n    pass\n"


def _load(file: TaskFile) -> list[Task]:
    return unique([_task(one, file.set_name) for one in file.records], file.records, "task_id")


FORMAT = BuiltInFormat("MBPP", _load, ("task_id", "code", "test_list"))


def _task(fields: Fields, set_name: str) -> Task:
    task_id = fields.name("task_id", fields.label("task_id", "an id, such as 11"))
    text = fields.required("prompt" if "prompt" in fields else "text", "the task in words")
    code = _unix(fields.required("code", "a solution, which also tells the task's tier"))
    reference = parse_field(fields, "code", code)
    asserts = _lines(fields, "test_list")
    if not asserts:
        raise fields.error("test_list", "has no tests", "Give a list of assert statements.")
    setup = "\n".join(_lines(fields, "test_imports") + _lines(fields, "test_setup_code"))
    shown = "\n".join([setup, *asserts])

    stubs = _stubs(reference, parse_field(fields, "test_list", shown))
    if not stubs:
        hint = "Use the same function's name in both."
        raise fields.error("test_list", "uses nothing that 'code' defines", hint)
    tests = "".join(_TEST.format(number=n, line=line) for n, line in enumerate(asserts, 1))
    statements = sum(isinstance(node, ast.stmt) for node in ast.walk(reference))
    return Task(
        set=set_name,
        id=task_id,
        kind="code",
        title=list(stubs)[-1],
        prompt=f"{_unix(text).strip()}\n\nYour code should pass these tests:\n\n{fenced(shown)}",
        tier="easy" if statements <= _MOST_STATEMENTS_IF_EASY else "hard",
        domain="python",
        timeout=_SECONDS,
        # With several names to define, the stub lists them.
        entry_point=next(iter(stubs)) if len(stubs) == 1 else "",
        files={SOLUTION_FILE: "\n\n".join(stubs.values()).encode()},
        hidden={TEST_FILE: (_HARNESS.format(setup=setup) + tests).encode()},
        reference={SOLUTION_FILE: f"{code.rstrip()}\n".encode()},
    )


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")


def _lines(fields: Fields, key: str) -> list[str]:
    """Read statements: one text for the set-up, and otherwise a list, which may be in a cell."""
    if fields.values.get(key) in (None, ""):
        return []
    given = [fields.text(key)] if key == "test_setup_code" else list_in(fields.values[key])
    if given is None or not all(isinstance(line, str) for line in given):
        problem = f"must be a list of text, not {brief(fields.values[key])}"
        raise fields.error(key, problem, "Put each statement in quotes, between [ and ].")
    lines = [textwrap.dedent(_unix(line)).strip() for line in given if line.strip()]
    for line in lines:
        module = parse_field(fields, key, line)
        if key == "test_list" and not any(isinstance(n, ast.Assert) for n in ast.walk(module)):
            raise fields.error(key, f"has {brief(line)}, which asserts nothing", "Add assert.")
    return lines


def _stubs(reference: ast.Module, tests: ast.Module) -> dict[str, str]:
    """Make a stub for each name that the solver must define.

    They tell no more than the tests do.
    """
    used = {node.id for node in ast.walk(tests) if isinstance(node, ast.Name)}
    return {
        node.name: (_CLASS_STUB if isinstance(node, ast.ClassDef) else _STUB).format(name=node.name)
        for node in reference.body
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name in used
    }
