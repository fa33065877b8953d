"""A repository with as many injected faults as its level, and more code to hide them in.

Why the hidden tests catch whichever faults are left: calls never form a cycle, so some faulty
function calls only sound ones. Its own test then fails, as our tests show by trying every
combination of faults in every function.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from calibtui._tasks.generators.draws import Draws
from calibtui._tasks.generators.programs import Function, Program, programs
from calibtui._tasks.task import Task

_PROMPT = (
    "The code in this repository has one or more faults: places where it does not do what "
    "`SPEC.md` says. Find and mend them all, keeping each function's name and parameters.\n\n"
    "The tests in `tests/` cover only a little of the specification. Hidden tests cover the rest."
)


def make(level: int, draws: Draws) -> Task:
    chosen = _excerpts(level * 3 // 2, draws)
    functions = [function for program in chosen for function in program.functions]
    sites = [(one, at, kinds) for one in functions for at, kinds in enumerate(one.sites)]
    faults: dict[Function, dict[int, int]] = {function: {} for function in functions}
    for function, at, kinds in draws.some(sites, level):
        faults[function][at] = draws.between(1, kinds)
    files = {"SPEC.md": "\n".join(map(_specification, chosen))}
    hidden, reference = {}, {}
    for program in chosen:
        path = f"{program.name}.py"
        files[path] = "\n\n".join(one.code(faults[one]) for one in program.functions)
        files[f"tests/test_{path}"] = _tests(program, 1)
        hidden[f"tests/test_hidden_{path}"] = _tests(program, None)
        if any(faults[one] for one in program.functions):
            reference[path] = "\n\n".join(one.code({}) for one in program.functions)
    task = Task(set="", id="", kind="repo", title="Mend the faults", prompt=_PROMPT)
    return replace(
        task,
        max_steps=10 + level,
        files={path: text.encode() for path, text in files.items()},
        hidden={path: text.encode() for path, text in hidden.items()},
        reference={path: text.encode() for path, text in reference.items()},
    )


def _excerpts(wanted: int, draws: Draws) -> Sequence[Program]:
    """At least this many functions, with all that they call, from as few programs as will do."""
    chosen = []
    for program in draws.shuffled(programs()):
        names: set[str] = set()
        for function in draws.shuffled(program.functions):
            if len(names) < wanted:
                names |= {function.name, *function.calls}
        if names:
            kept = tuple(function for function in program.functions if function.name in names)
            chosen.append(Program(program.name, program.about, kept))
        wanted -= len(names)
    return sorted(chosen, key=lambda program: program.name)


def _specification(program: Program) -> str:
    parts = [f"## `{one.name}`\n\n{one.specification}\n" for one in program.functions]
    return "\n".join([f"# {program.name}.py\n\n{program.about}\n", *parts])


def _tests(program: Program, cases: int | None) -> str:
    tests = "\n\n".join(function.test(cases) for function in program.functions)
    names = ", ".join(function.name for function in program.functions)
    imports = "import pytest\n\n" if "pytest" in tests else ""
    return f"{imports}from {program.name} import {names}\n\n\n{tests}"
