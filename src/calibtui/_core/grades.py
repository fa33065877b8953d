"""How an attempt ended."""

from typing import Literal

from calibtui._core.messages import Record

# "ungraded" is an imported trajectory with no verdict, or a near miss that waits for a review.
Outcome = Literal["pass", "fail", "error", "interrupted", "unattempted", "ungraded"]


class TestResult(Record, frozen=True):
    __test__ = False  # not one of pytest's

    name: str
    status: Literal["passed", "failed", "skipped", "not run"]
    message: str = ""


class Grade(Record, frozen=True):
    outcome: Outcome
    # For a fail: tests, wrong answer, no answer, timeout, truncated, refused, tampering, out of
    # steps or out of context.
    # For an error: provider or environment.
    reason: str = ""
    detail: str = ""  # one line for a person; for an error, the cause and the remedy
    tests: tuple[TestResult, ...] = ()
    restated: bool = False  # of the answer as the solver gave it again, the first being unreadable


class ToolOutput(Record, frozen=True):
    text: str  # what the solver is told
    is_error: bool = False
    summary: str = ""  # the folded form, such as "41 lines" or "3 passed, 1 failed"
    diff: str = ""  # a unified diff of what the call changed
    tests: tuple[TestResult, ...] = ()
