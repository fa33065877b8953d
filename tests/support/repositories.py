"""Small git repositories, and tasks that start from them."""

import subprocess

from calibtui._core.grades import Grade
from calibtui._sandbox.base import Limits
from calibtui._tasks.task import Grader, Task
from calibtui._tasks.workspaces import open_workspace


def git(folder, *arguments, given=None):
    named = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    done = subprocess.run(
        ["git", *named, "-C", folder, *arguments], input=given, capture_output=True, check=True
    )
    return done.stdout.decode().removesuffix("\n")


def commit(folder, script):
    """Run a shell script in a repository, made if need be, and commit what it did."""
    if not folder.exists():
        git(folder.parent, "init", "-q", folder.name)
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    git(folder, "add", "-Af")
    git(folder, "commit", "-qm", "A change")
    return git(folder, "rev-parse", "HEAD")


class ShellCheck(Grader, frozen=True):
    command: str

    async def grade(self, task, files, sandbox):
        with open_workspace(task, files) as workspace:
            result = await sandbox.run(["sh", "-c", self.command], workspace.path, Limits())
        return Grade("fail", "tests") if result.status else Grade("pass")

    def visible_tests(self, path):
        return f"echo visible {path}"


def repo_task(**fields):
    return Task(set="toy", id="based", kind="repo", title="Based", prompt="Mend it.", **fields)
