"""The forecasts whose steps were measured by a rule, and what to say where there are few."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from calibtui._analysis.figure import Blank
from calibtui._analysis.panel import Answer, Table
from calibtui._core.text import counted
from calibtui._forecasts.frame import Frame
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import FEWEST_TASKS
from calibtui._stats.true_chance import Chances
from calibtui._stats.verdicts import AS_SCORED, Case, cases, combined
from calibtui._store.observations import Rollouts

_HOW = "Set `rollouts` in a study, or run `calibtui fork --all`."


@dataclass(frozen=True, eq=False)
class Sampled:
    """Forecasts with a probability, each with the continuations from its step."""

    rows: Frame
    passes: np.ndarray
    graded: np.ndarray
    left_out: np.ndarray

    @classmethod
    def of(cls, frame: Frame) -> "Sampled":
        found = frame.rollouts()
        kept = np.array([bool(one and one.sampled) for one in found], dtype=np.bool_)
        kept &= ~np.isnan(frame.probability) & ~frame.has("phase", ["post"])
        counts = [one[:3] for one, keep in zip(found, kept, strict=True) if one and keep]
        return cls(frame.take(kept), *np.array(counts, dtype=np.intp).reshape(-1, 3).T)

    def under(self, case: Case = AS_SCORED) -> tuple[Frame, Chances]:
        """Keep those with two rollouts or more, since one cannot show its own noise."""
        extra = self.left_out * (case.ungraded is not None)
        chances = Chances(self.passes + extra * bool(case.ungraded), self.graded + extra)
        kept = (chances.rollouts > 1) & (case.forced | ~self._forced)
        return self.rows.take(kept), chances[np.flatnonzero(kept)]

    def tested(self, measure: Callable[[Frame, Chances], Finding], intervals: bool) -> Finding:
        """Measure in every case that a verdict must survive."""
        every = cases(ungraded=bool(self.left_out.any()), forced=bool(self._forced.any()))
        supposed = {case: self.under(case) for case in (every if intervals else every[:1])}
        return combined(
            {case: measure(*one) if len(one[0]) else Finding() for case, one in supposed.items()}
        )

    @property
    def _forced(self) -> np.ndarray:
        return self.rows.where(lambda row: row.constrained)


def sample_notes(frame: Frame) -> list[str]:
    """Give n, and count what was left out."""
    steps: dict[tuple[int, int], Rollouts] = {}
    for episode, step, one in zip(frame.episode, frame.step, frame.rollouts(), strict=True):
        if one:
            steps[episode, step] = one
    sampled = [one for one in steps.values() if one.sampled]
    rows = Sampled.of(frame).rows
    missing = sum(
        bool(one and one.sampled) for one in frame.take(np.isnan(frame.probability)).rollouts()
    )
    left_out = {
        "continuation": (sum(one.left_out for one in sampled), "that erred or are unfinished"),
        "step": (sum(one.graded == 1 for one in sampled), "with only one rollout"),
        "forecast": (missing, "with no readable number"),
        "measured step": (len(steps) - len(sampled), "picked by hand"),
    }
    parts = [f"{counted(n, noun)} {why}" for noun, (n, why) in left_out.items() if n]
    rollouts = counted(sum(one.graded for one in sampled), "rollout")
    size = (
        f"n = {counted(len(sampled), 'step')} of {counted(rows.episodes, 'episode')} on"
        f" {counted(rows.tasks, 'task')}, by {rollouts}."
    )
    return [size, *[f"Left out: {', '.join(parts)}."] * bool(parts)]


def nothing_measured(frame: Frame, reason: str = "") -> Answer:
    if not len(Sampled.of(frame).under()[0]):
        reason = f"No sample of steps has been measured, with two rollouts or more. {_HOW}"
    return Answer(Blank(reason), Table(), reason, sample_notes(frame))


def too_few(tasks: Sequence[int], what: str) -> str:
    """Say how many more are needed. Empty if some group has enough."""
    if max(tasks) >= FEWEST_TASKS:
        return ""
    has = "no group has more than" if len(tasks) > 1 else "has"
    return (
        f"There are too few to tell: it needs {FEWEST_TASKS} tasks {what}, and {has} {max(tasks)}."
    )
