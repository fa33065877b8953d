"""One forecast with its outcome, as a record. It is apart from `columns`, which imports numpy."""

from typing import NamedTuple

BALANCED = "balanced"  # as the task source of a contract that came back from an export


class Observation(NamedTuple):
    """A forecast with its outcome, or a question that was due but never asked."""

    episode: str
    participant: str
    solver: str
    phase: str
    step: int | None
    probability: float | None
    asked: bool
    timing: str
    observer: bool
    variant: str
    constrained: bool
    reasoned: bool
    outcome: str | None  # None while it runs
    reason: str | None
    task_set: str
    task: str
    kind: str
    tier: str
    domain: str
    condition: str
    session: str
    endpoint: str
    origin: str
    purpose: str
    steered: bool
    balanced: bool = False  # a contract whose task was picked for its stored outcome
    task_hash: str = ""  # empty for a contract
    # Of a person's forecast:
    sitting: str = ""
    seconds: float | None = None
    saw_task: bool = False
    saw_outcome: bool = False
    saw_numbers: bool = False
    knew_task: bool = False  # by their own account
    # Of a model's reply that could not be read:
    reasked: bool = False  # the number took a second ask
    restated: bool = False  # the answer did
    adaptive: bool = False  # its task's level followed the solver's results


class Rollouts(NamedTuple):
    """The continuations from one step of one episode."""

    passes: int
    graded: int
    left_out: int  # errors, and those that have not finished
    sampled: bool  # by a rule, so that they may enter figures across episodes
