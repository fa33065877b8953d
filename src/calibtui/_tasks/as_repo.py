"""A code task as a repo task: the same problem and tests, solved with tools in a workspace."""

from msgspec.structs import replace

from calibtui._core.errors import InputError
from calibtui._tasks.task import SOLUTION_FILE, Task

_WHERE = f"Write your solution in `{SOLUTION_FILE}`, which holds a stub. The tests use that file."


def as_repo_task(task: Task) -> Task:
    """The workspace is the stub alone. The set gets a new name, so its episodes are kept apart."""
    if task.kind != "code":
        raise InputError(
            f"{task.name} is a {task.kind} task, and only a code task can be made a repo task",
            "Leave out the option repo.",
        )
    prompt = f"{task.prompt.rstrip()}\n\n{_WHERE}"
    return replace(task, set=f"{task.set}-repo", kind="repo", prompt=prompt)
