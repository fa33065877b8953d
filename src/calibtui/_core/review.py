"""Verdicts that no hidden test gave: a review of a near miss, a user's check, or their own word."""

from calibtui._core.grades import Grade
from calibtui._core.text import counted
from calibtui._core.timeline import is_graded

NEAR_MISS = "near miss"  # the reason of an "ungraded" outcome that waits for a review
REVIEWED = "reviewed"  # the reason of the pass or fail that the review gave it
CHECKED = "checked"  # of one from the user's own command, after `calibtui attach`
JUDGED = "judged"  # of one that the user gave an ungraded episode


def takes_verdict(grade: Grade | None) -> bool:
    """Whether the user may give it a verdict, or change the one that they gave."""
    return grade is not None and (grade.outcome == "ungraded" or grade.reason == JUDGED)


def awaits_review(grade: Grade | None) -> bool:
    return grade is not None and grade.reason == NEAR_MISS


def is_final(grade: Grade | None) -> bool:
    """Whether the attempt is over for good, so that resuming must not play it again."""
    return is_graded(grade) or awaits_review(grade)


def waiting_for_review(count: int) -> str:
    """Word a count of near misses, with the command that reviews them."""
    return f"{counted(count, 'answer')} close to the key, waiting for `calibtui correct --review`"
