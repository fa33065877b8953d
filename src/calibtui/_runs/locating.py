"""Finds where a failed run was lost, choosing each continuation from those so far."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cached_property

from calibtui._core.errors import InputError
from calibtui._core.timeline import steps_taken, verdict
from calibtui._runs.measured_chance import UNFINISHED, Measurement, Round, tally
from calibtui._runs.turning_point import MOST_STEPS, curves_over

MOST_ROLLOUTS = 150  # unless the user says otherwise
_ERRORS_A_STEP = 3  # after which a step that has given no grade is not tried again
_SPARE_ERRORS = 8  # by which errors may outnumber grades


@dataclass
class Search(Measurement):
    """Runs continuations until the answer is sure, and `rollouts` of them at most."""

    def __post_init__(self) -> None:
        grade = verdict(self.events)
        if grade is None or grade.outcome != "fail":
            how = f"ended as '{grade.outcome}'" if grade else "has not ended"
            raise InputError(
                f"Only a failed episode has a step at which it was lost, and this one {how}",
                "Choose one that failed, or measure its chance at some steps.",
            )
        if len(self.steps) > MOST_STEPS:
            raise InputError(
                f"This episode has over {MOST_STEPS:,} steps, which is too many to search",
                "Measure every n-th step instead.",
            )
        super().__post_init__()

    @property
    def total(self) -> int:
        return self.rollouts

    @cached_property
    def to_run(self) -> Round:
        """As many as may run, spread evenly for the estimate. None, if the answer is known."""
        if self.settled and not self._stopped:
            return []
        n = max(self.rollouts - len(self._stopped), 0)
        spread = [(self.steps[index * len(self.steps) // n], None) for index in range(n)]
        return [*self._stopped, *spread][: self.rollouts]

    @property
    def settled(self) -> bool:
        found = curves_over(self.steps, steps_taken(self.events)).decline(self._counts())
        return found is not None and found.settled

    @property
    def shortfall(self) -> str:
        if self.settled or not self.trouble:
            return ""
        return f"Stopped before it was sure. {self.trouble}"

    async def _rounds(self) -> AsyncIterator[Round]:
        curves = curves_over(self.steps, steps_taken(self.events))
        yield self._stopped[: self.rollouts]
        while (left := self.rollouts - len(self.outcomes)) > 0 and not self.settled:
            errors = Counter(step for step, outcome in self.outcomes if outcome in UNFINISHED)
            counts = self._counts()
            graded = {step for step, _, tried in counts if tried}
            avoid = [step for step in errors.keys() - graded if errors[step] >= _ERRORS_A_STEP]
            number = min(self.concurrency, left)
            steps = await asyncio.to_thread(curves.next_steps, counts, number, avoid)
            if not steps or 2 * errors.total() - len(self.outcomes) >= _SPARE_ERRORS:
                return
            yield [(step, None) for step in steps]

    def _counts(self) -> list[tuple[int, int, int]]:
        return [(one.step, one.passes, one.rollouts) for one in tally(self.all_outcomes)]
