import ast
import itertools

import pytest
from support.sandboxes import sandbox_or_skip

from calibtui._tasks.generators.faults import programs
from calibtui._tasks.generators.sets import GENERATORS, LEVELS
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.workspaces import reference_of

FUNCTIONS = [(program, function) for program in programs() for function in program.functions]


def passes(test, namespace):
    try:
        exec(test, namespace)
        for name in [name for name in namespace if name.startswith("test_")]:
            namespace[name]()
    except (Exception, pytest.fail.Exception):
        return False
    return True


@pytest.mark.parametrize("program", programs(), ids=lambda program: program.name)
def test_every_combination_of_faults_in_a_function_fails_its_own_test(program):
    """With no cycle among the calls, this covers whatever is left after any partial repair."""
    missed = []
    for index, function in enumerate(program.functions):
        sound = {"pytest": pytest}
        for called in program.functions[:index]:
            if called.name in function.calls:
                exec(called.code({}), sound)
        test = compile(function.test(), function.name, "exec")
        for choice in itertools.product(*(range(kinds + 1) for kinds in function.sites)):
            namespace = dict(sound)
            exec(function.code(dict(enumerate(choice))), namespace)
            if passes(test, namespace) == any(choice):
                missed.append((function.name, choice))
    assert missed == []


def test_functions_call_only_those_above_them():
    for program, function in FUNCTIONS:
        for choice in range(3):
            faults = {at: min(choice, kinds) for at, kinds in enumerate(function.sites)}
            nodes = ast.walk(ast.parse(function.code(faults)))
            used = {node.id for node in nodes if isinstance(node, ast.Name)}
            assert used & {one.name for one in program.functions} <= function.calls


@pytest.mark.parametrize("level", [1, 2, 7, LEVELS])
def test_a_task_has_as_many_faults_as_its_level(level):
    for number in range(1, 6):
        task = GENERATORS["faults"].make(level, number)
        found = 0
        for program, function in FUNCTIONS:
            code = task.files.get(f"{program.name}.py", b"").decode()
            if f"def {function.name}(" in code:
                choices = itertools.product(*(range(kinds + 1) for kinds in function.sites))
                choice = next(c for c in choices if function.code(dict(enumerate(c))) in code)
                found += sum(map(bool, choice))
        assert found == level


def test_any_repository_has_room_for_its_faults():
    assert min(len(function.sites) for _, function in FUNCTIONS) >= 2
    assert len(FUNCTIONS) >= LEVELS * 3 // 2


async def test_the_real_grader_fails_a_partial_repair_and_passes_a_whole_one():
    sandbox, task = sandbox_or_skip(), GENERATORS["faults"].make(9, 1)
    mended = reference_of(task)
    spared = min(task.reference)
    assert len(task.reference) > 1
    partly = await grade_files(task, {**mended, spared: task.files[spared]}, sandbox)
    assert (partly.outcome, partly.reason) == ("fail", "tests")
    assert (await grade_files(task, mended, sandbox)).outcome == "pass"
