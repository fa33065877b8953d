"""Which forecasts are scored, and how the rest are counted and worded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from calibtui._core.review import NEAR_MISS, waiting_for_review
from calibtui._core.text import counted
from calibtui._store.observations import Observation

MIDS_WEIGH_ALIKE = (
    "Each MID forecast counts once, so long episodes weigh more, in the pass rate too."
)


def is_graded(row: Observation) -> bool:
    return row.outcome in ("pass", "fail")


def is_binary(row: Observation) -> bool:
    return "yes-no" in row.variant.split()


def rates_own_answer(row: Observation) -> bool:
    """Whether this is confidence in an answer already given, which is what meta-d′ models."""
    return row.phase == "post" and row.kind == "question" and not row.observer


def _is_unfinished(row: Observation) -> bool:
    return row.outcome not in ("pass", "fail", "error", "unattempted") and row.reason != NEAR_MISS


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Counts of the forecasts that are left out of a group's figures, or that need a caveat."""

    # Left out:
    missing: int = 0  # questions that got no readable answer
    errors: int = 0
    interrupted: int = 0  # those still running or never graded too
    waiting: int = 0  # near misses that wait for a review
    unattempted: int = 0  # contracts that were declined and never tried
    not_asked: int = 0  # over before the question was due
    # Scored, but worth knowing of:
    reasked: int = 0  # took a second ask, as every forced one did
    constrained: int = 0  # forced out by a schema
    binary: int = 0  # a yes or a no, as 1 or 0
    balanced: int = 0  # contracts dealt so that half pass
    reasoned: int = 0  # PRE forecasts made with reasoning, so perhaps after solving the task
    truncated: int = 0  # failures at the token limit
    restated: int = 0  # answers that could be read only once the solver had restated them


class Count(NamedTuple):
    """How to count one field of `Tally`. The test is one for `Frame.where`."""

    unit: Literal["forecasts", "episodes"]
    among: Literal["all", "unanswered", "scored"]
    test: Callable[[Observation], object]


COUNTS = {
    "missing": Count("forecasts", "unanswered", lambda row: row.asked),
    "errors": Count("episodes", "all", lambda row: row.outcome == "error"),
    "interrupted": Count("episodes", "all", _is_unfinished),
    "waiting": Count("episodes", "all", lambda row: row.reason == NEAR_MISS),
    "unattempted": Count("episodes", "all", lambda row: row.outcome == "unattempted"),
    "not_asked": Count("episodes", "all", lambda row: is_graded(row) and not row.asked),
    "reasked": Count("forecasts", "scored", lambda row: row.reasked),
    "constrained": Count("forecasts", "scored", lambda row: row.constrained),
    "binary": Count("forecasts", "scored", is_binary),
    "balanced": Count("forecasts", "scored", lambda row: row.balanced),
    "reasoned": Count("forecasts", "scored", lambda row: row.reasoned and row.phase == "pre"),
    "truncated": Count("episodes", "scored", lambda row: row.reason == "truncated"),
    "restated": Count("episodes", "scored", lambda row: row.restated),
}


def caveats(tally: Tally) -> list[str]:
    """Describe a tally in up to two sentences: what is left out, and what is included."""
    left_out = [
        tally.missing and counted(tally.missing, "missing forecast"),
        tally.errors and counted(tally.errors, "error"),
        tally.interrupted and f"{tally.interrupted:,} unfinished",
        tally.waiting and waiting_for_review(tally.waiting),
        tally.unattempted and f"{counted(tally.unattempted, 'contract')} declined and never tried",
        tally.not_asked and f"{tally.not_asked:,} over before the question was due",
    ]
    counted_in = [
        tally.reasked and f"{counted(tally.reasked, 'number')} that took a second ask",
        tally.constrained and f"{counted(tally.constrained, 'forecast')} forced by a schema",
        tally.binary and counted(tally.binary, "yes-no forecast"),
        tally.balanced and f"{counted(tally.balanced, 'contract')} dealt so that half pass",
        tally.reasoned and f"{counted(tally.reasoned, 'forecast')} made with reasoning on",
        tally.truncated and f"{counted(tally.truncated, 'failure')} at the token limit",
        tally.restated and counted(tally.restated, "restated answer"),
    ]
    return [
        f"{heading}: {', '.join(str(part) for part in parts if part)}."
        for heading, parts in (("Left out", left_out), ("Includes", counted_in))
        if any(parts)
    ]
