"""Decides whether a verdict may be given. Every sentence that judges a forecaster asks here.

Episodes that end in an error or never finish are seldom like the rest, and a number forced out by
a schema may not be a belief. So a figure is tested in each of several cases, and a verdict stands
only if they all give it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from calibtui._stats.influence import Finding
from calibtui._stats.intervals import FEWEST_TASKS, Interval, student_p, student_t
from calibtui._stats.sample import Bools, Floats

Verdict = Literal[1, -1, 0] | None  # above, below or not clearly either; None if it is withheld


class Case(NamedTuple):
    """One way of counting the forecasts that are in doubt."""

    ungraded: bool | None = None  # counted as passes, as failures, or not at all
    forced: bool = True  # forced forecasts are counted

    def apply(self, outcome: Floats, forced: Bools) -> tuple[Bools, Bools]:
        """Return which rows count, and whether each passed.

        An outcome is 1, 0, or NaN if ungraded.
        """
        unknown = np.isnan(outcome)
        counted = (~unknown | (self.ungraded is not None)) & (~forced | self.forced)
        return counted, np.where(unknown, bool(self.ungraded), outcome == 1)


BALANCED = "half of these contracts were dealt to pass, whatever the forecaster's real pass rate"
AS_SCORED = Case()
UNFORCED = Case(forced=False)


def cases(*, ungraded: bool, forced: bool) -> list[Case]:
    """List the cases that differ, given whether any forecast is ungraded or forced."""
    return [AS_SCORED, *[Case(False), Case(True)] * ungraded, *[UNFORCED] * forced]


def combined(found: Mapping[Any, Finding]) -> Finding:
    """Return the first finding, which is as scored, with those of the other cases attached."""
    (_, first), *others = found.items()
    return replace(first, otherwise=dict(others))


def tested(outcome: Floats, forced: Bools, measure: Callable[[Bools, Bools], Finding]) -> Finding:
    """Runs `measure(counted, passed)` in every case. Give it only rows that have a forecast."""
    every = cases(ungraded=bool(np.isnan(outcome).any()), forced=bool(forced.any()))
    return combined({case: measure(*case.apply(outcome, forced)) for case in every})


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """Adjust p-values for being one of several. Those that are None were not tests."""
    tested = sorted((p, index) for index, p in enumerate(ps) if p is not None)
    adjusted: list[float | None] = [None] * len(ps)
    highest = 0.0
    for rank, (p, index) in enumerate(tested):
        adjusted[index] = highest = min(1.0, max(highest, p * (len(tested) - rank)))
    return adjusted


def directions(findings: Sequence[Finding], null: float = 0.0, level: float = 0.05) -> list[int]:
    """Return 1 or -1 for each that is clear of `null` at `level` over them all, and else 0.

    A sentence must ask `verdicts` instead, which also allows for what was left out.
    """
    return [
        0 if p is None or p >= level or each.value is None else int(np.sign(each.value - null))
        for each, p in zip(findings, holm([each.p for each in findings]), strict=True)
    ]


def verdicts(findings: Sequence[Finding], null: float = 0.0, level: float = 0.05) -> list[Verdict]:
    """Return each finding's side of `null`, at `level` over them all (Holm).

    The verdict is None if it would differ in another case, and 0 if the finding could not be
    tested.
    """
    signs = directions(findings, null, level)
    holds = [True] * len(findings)
    for case in {case for each in findings for case in each.otherwise}:
        others = [each.otherwise.get(case, each) for each in findings]
        for index, sign in enumerate(directions(others, null, level)):
            untestable = case == UNFORCED and others[index].p is None
            holds[index] &= sign == signs[index] and not untestable
    return [
        None if each.p is not None and not held else 1 if sign > 0 else -1 if sign else 0
        for each, sign, held in zip(findings, signs, holds, strict=True)
    ]


def verdict(finding: Finding, null: float = 0.0, level: float = 0.05) -> Verdict:
    return verdicts([finding], null, level)[0]


def extent(finding: Finding) -> Interval | None:
    """Return the value's range over the ways of counting ungraded episodes, if there are any."""
    others = [each for case, each in finding.otherwise.items() if case != UNFORCED]
    values = [each.value for each in (finding, *others) if each.value is not None]
    return (min(values), max(values)) if others and values else None


def why_withheld(finding: Finding, show: Callable[[float], str], name: str = "it") -> str:
    """Return a clause that gives the range which stands in for a verdict."""
    reasons = []
    if ends := extent(finding):
        low, high = map(show, ends)
        reasons.append(
            f"{name} {f'stays near {low}' if low == high else f'runs from {low} to {high}'}"
            " if ungraded episodes count as all passes or all failures"
        )
    if unforced := finding.otherwise.get(UNFORCED):
        reasons.append(
            "too few numbers were given without being forced by a schema"
            if unforced.p is None or unforced.value is None or finding.value is None
            else f"{name} is {show(finding.value)} with the forced numbers and"
            f" {show(unforced.value)} without them"
        )
    return ", and ".join(reasons)


def large_enough(tasks: Sequence[int]) -> list[bool]:
    """Return which groups have enough tasks to be named in a sentence. If none has, all count."""
    enough = [count >= FEWEST_TASKS for count in tasks]
    return enough if any(enough) else [True] * len(tasks)


def from_interval(value: float, interval: Interval, units: int, null: float = 0.0) -> Finding:
    """Make a finding whose p is under 5% exactly when the 95% interval leaves `null` out.

    Holm's correction needs smaller p-values than a bootstrap can show, so the arm of the interval
    that faces `null` is read as Student's, over this many independent units.
    """
    if math.isclose(value, null, abs_tol=1e-9):
        return Finding(value, interval, 1.0)
    arm = value - interval[0] if value > null else interval[1] - value
    t = student_t(units - 1) * abs(value - null) / max(arm + 1e-9, 1e-9)
    return Finding(value, interval, student_p(t, units - 1))
