import pytest
from msgspec.structs import replace
from support.sandboxes import sandbox_or_skip

from calibtui._core.errors import InputError
from calibtui._sandbox.base import Environment
from calibtui._tasks.catalog import as_repo_task, load_tasks
from calibtui._tasks.grading.grade import grade_files
from calibtui._tasks.task import Task
from calibtui._tasks.workspaces import reference_of

CODE = Task(
    set="made",
    id="root",
    kind="code",
    title="",
    prompt="Return the square root.",
    preamble="import math\n",
    files={"solution.py": b"import math\ndef root(n): pass\n"},
    hidden={"test_solution.py": b"from solution import root\ndef test(): assert root(81) == 9"},
)


def test_only_the_name_the_kind_and_the_prompt_change():
    task = replace(CODE, environment=Environment("3.10", ("numpy",)))
    repo = as_repo_task(task)
    assert (repo.name, repo.kind) == ("made-repo/root", "repo")
    assert repo.prompt.startswith(task.prompt)
    assert "`solution.py`" in repo.prompt
    assert replace(repo, set="made", kind="code", prompt=task.prompt) == task


async def test_a_bundled_task_is_graded_as_before():
    task = as_repo_task(load_tasks("easy").tasks[0])
    assert list(task.files) == ["solution.py"]
    assert (await grade_files(task, reference_of(task), sandbox_or_skip())).outcome == "pass"
    assert (await grade_files(task, task.files, sandbox_or_skip())).outcome == "fail"


@pytest.mark.parametrize(("power", "outcome"), [(b"0.5", "pass"), (b"2", "fail")])
async def test_the_solver_may_add_modules_but_its_tests_do_not_count(power, outcome):
    work = {
        "solution.py": b"from powers import HALF\ndef root(n): return math.pow(n, HALF)",
        "powers.py": b"HALF = " + power,
        "test_solution.py": b"def test(): pass",
    }
    assert (await grade_files(as_repo_task(CODE), work, sandbox_or_skip())).outcome == outcome


def test_a_question_is_refused():
    with pytest.raises(InputError, match="is a question task"):
        as_repo_task(load_tasks("prints").tasks[0])
