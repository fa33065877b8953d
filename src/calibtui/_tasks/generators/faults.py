"""Repo tasks made by injecting faults into the working programs in `bases/`.

In a function's code, «right¦wrong¦also wrong» marks a site: a place where one fault can go.
A function may call only those above it in its file.

Why the hidden tests catch whichever faults are left: calls never form a cycle, so some faulty
function calls only sound ones. Its own test then fails, as our tests show by trying every
combination of faults in every function.
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from msgspec.structs import replace

from calibtui._tasks.generators.common import Draws
from calibtui._tasks.task import Task

_SITE = re.compile("«(.*?)»", re.DOTALL)
# Named one by one, since a file added to the folder must not change the tasks of stored episodes.
_NAMES = ("bookings", "calendars", "invoices", "league", "routes", "typeset", "versions")


@dataclass(frozen=True)
class Function:
    name: str
    specification: str
    template: str
    cases: tuple[str, ...]  # assertions, or "CALL raises ERROR"; the solver sees the first
    calls: frozenset[str]  # directly or not

    @property
    def sites(self) -> list[int]:
        """How many different faults each site can take."""
        return [site.count("¦") for site in _SITE.findall(self.template)]

    def code(self, faults: Mapping[int, int]) -> str:
        """Write the function. `faults` gives the fault, from 1, at each site that has one."""
        pieces = _SITE.split(self.template)
        pieces[1::2] = [site.split("¦")[faults.get(at, 0)] for at, site in enumerate(pieces[1::2])]
        return "".join(pieces)

    def test(self, cases: int | None = None) -> str:
        lines = [f"def test_{self.name}():"]
        for case in self.cases[:cases]:
            call, raises, error = case.partition(" raises ")
            lines.append(
                f"    with pytest.raises({error}):\n        {call}"
                if raises
                else f"    assert {case}"
            )
        return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Program:
    name: str
    about: str
    functions: tuple[Function, ...]


@cache
def programs() -> tuple[Program, ...]:
    return tuple(map(_read, _NAMES))


def _read(name: str) -> Program:
    written = tomllib.loads((files(__package__) / "bases" / f"{name}.toml").read_text("utf-8"))
    about = written.pop("about")
    functions: list[Function] = []
    for called, parts in written.items():
        used = [one for one in functions if re.search(rf"\b{one.name}\b", parts["code"])]
        calls = frozenset(each for one in used for each in (one.name, *one.calls))
        cases = tuple(parts["cases"].splitlines())
        functions.append(Function(called, parts["spec"].strip(), parts["code"], cases, calls))
    return Program(name, about, tuple(functions))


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
    """Choose at least this many functions, with all that they call, from the fewest programs."""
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
