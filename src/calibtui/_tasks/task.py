"""What a task is, whatever format it was read from."""

from collections.abc import Callable, Mapping
from typing import Literal

import msgspec
from msgspec import Struct

from calibtui._core.episode import task_name
from calibtui._core.fingerprint import fingerprint
from calibtui._core.grades import Grade
from calibtui._sandbox.base import Environment, Sandbox

# A solver's work, by path. Where the task has a base, only what differs from it; None is deleted.
Files = Mapping[str, bytes | None]
Kind = Literal["code", "repo", "question"]

SOLUTION_FILE = "solution.py"


class Checkout(Struct, frozen=True):
    repository: str  # a URL, or an absolute path
    commit: str  # a full hash


class Grader(Struct, frozen=True, tag=True):
    """For a task that is not graded by running its hidden files under our pytest.

    A subclass's name and fields are part of the task's digest.
    """

    async def grade(self, task: "Task", files: Files, sandbox: Sandbox) -> Grade:
        """Grade the solver's files. Raises CalibError where the machine or the task is at fault."""
        raise NotImplementedError

    def visible_tests(self, path: str) -> str:
        """Return the command behind the solver's run_tests tool, or nothing for our pytest."""
        return ""


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A problem and its grader. Paths are relative, with forward slashes."""

    set: str
    id: str
    kind: Kind
    title: str
    prompt: str  # all that the solver is told about this task, as Markdown
    tier: str = ""
    domain: str = ""
    max_steps: int = 10  # the default budget of a repo task
    timeout: float = 10.0  # seconds for one run of the tests
    # The starting workspace. A code task has its stub here, as SOLUTION_FILE.
    files: dict[str, bytes] = {}
    # Laid over the solver's files for grading, and never shown to it.
    hidden: dict[str, bytes] = {}
    # Laid over `files`, this solves the task; None deletes a file. Empty when there is none.
    reference: dict[str, bytes | None] = {}
    # Put before a code task's solution, for benchmarks whose prompt has imports and helpers.
    preamble: str = ""
    entry_point: str = ""  # the name that a code task's solution must define
    answer: str = ""  # a question's key; with choices, the letter
    choices: tuple[str, ...] = ()
    also_right: tuple[str, ...] = ()  # further keys
    matching: str = ""  # how an answer is compared with a key; by default, exactly
    context: str = ""  # a passage that is shown before the prompt
    environment: Environment = Environment()
    checkout: Checkout | None = None  # a base that `files` is laid over
    reference_patch: str = ""  # solves a task with a base, in place of `reference`
    grader: Grader | None = None
    level: int = 0  # a generated task's difficulty
    review_near_misses: bool = False  # an answer close to the key waits for a review
    decoys: tuple[str, ...] = ()  # other questions' keys, for a simulation to be wrong with

    @property
    def name(self) -> str:
        return task_name(self.set, self.id)

    @property
    def has_reference(self) -> bool:
        return bool(self.reference or self.reference_patch or self.answer)

    @property
    def has_base(self) -> bool:
        """Whether it starts from a tree that is kept elsewhere: a commit's, or an image's."""
        return bool(self.checkout or self.environment.workdir)

    def digest(self) -> str:
        """Hash the problem and its grading, but not its labels."""
        substance = msgspec.structs.replace(
            self,
            set="",
            id="",
            title="",
            tier="",
            domain="",
            level=0,
            review_near_misses=False,
            decoys=(),
            reference={},
            reference_patch="",
            checkout=self.checkout and Checkout("", self.checkout.commit),  # any mirror will do
        )
        return fingerprint(substance)


class DifficultyLevels(Struct, frozen=True):
    """How a generated set makes a task at any difficulty."""

    levels: int  # from 1 up to this
    make: Callable[[int, int], Task]  # from a level and a number
    adaptive: bool = False  # the level follows the participant's results


class TaskSet(Struct, frozen=True, kw_only=True):
    name: str
    source: str  # what loads it again: a name or an absolute path, with any options
    description: str = ""
    tasks: tuple[Task, ...]
    difficulty: DifficultyLevels | None = None
    remarks: tuple[str, ...] = ()  # what reading it left out or assumed

    @property
    def adaptive(self) -> bool:
        return bool(self.difficulty and self.difficulty.adaptive)
