"""Near misses: answers close to the key, which are neither pass nor fail until reviewed."""

from calibtui._core.grades import Grade
from calibtui._core.text import counted
from calibtui._core.timeline import is_graded

NEAR_MISS = "near miss"  # the reason of an "ungraded" outcome that waits for a review
REVIEWED = "reviewed"  # the reason of the pass or fail that the review gave it


def awaits_review(grade: Grade | None) -> bool:
    return grade is not None and grade.reason == NEAR_MISS


def is_final(grade: Grade | None) -> bool:
    """Whether the attempt is over for good, so that resuming must not play it again."""
    return is_graded(grade) or awaits_review(grade)


def waiting_for_review(count: int) -> str:
    """Word a count of near misses, with the command that reviews them."""
    return f"{counted(count, 'answer')} close to the key, waiting for `calibtui correct --review`"
