"""What the views that set groups, phases or conditions side by side have in common."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from calibtui._analysis.measures import units_of
from calibtui._analysis.wording import NONE, decimal, span
from calibtui._core.text import counted, listed
from calibtui._forecasts.frame import Frame, Part
from calibtui._forecasts.groups import Key
from calibtui._stats.influence import Finding, Units, distinct
from calibtui._stats.intervals import FEWEST_OF_EACH_OUTCOME, rate_interval
from calibtui._stats.sample import Bools, Ints
from calibtui._stats.verdicts import Verdict, verdicts, why_withheld

_UNDEFINED = "it takes a pass and a failure, with different forecasts"
PENDING = "Without intervals, no difference is claimed."


def weighted_rate(happened: Bools, units: Units, episode: Ints, intervals: bool) -> Finding:
    value = min(1.0, float(np.average(happened, weights=units.weight)))
    if not intervals:
        return Finding(value)
    low, high = rate_interval(happened, units.weight, episode, units.task)
    if units.person is not None and distinct(units.person) > 1:
        wider = rate_interval(happened, units.weight, episode, units.person)
        low, high = min(low, wider[0]), max(high, wider[1])
    return Finding(value, (low, high))


def pass_rate(rows: Frame, intervals: bool) -> Finding:
    return weighted_rate(rows.passed, units_of(rows), rows.episode, intervals)


def without(by: Iterable[str], *keys: str) -> list[str]:
    return [key for key in by if key not in keys]


def across_phases(frame: Frame, by: Iterable[str]) -> list[Part]:
    """Group rows without splitting by phase, for a panel that keeps phases apart itself."""
    by = without(by, "phase", "step")
    return frame.partition(list(dict.fromkeys([*by, "origin"])), titled=by[:1])


def cells(finding: Finding, show: Callable[[float], str] = decimal) -> list[str]:
    """Format a value and its interval."""
    return [NONE if finding.value is None else show(finding.value), span(finding.interval, show)]


def signed(value: float) -> str:
    return decimal(value, signed=True)


def fine(value: float | None) -> str:
    return decimal(value, 3, signed=True)


def record(keys: Mapping[str, Key], **figures: object) -> dict[str, object]:
    plain = {k: v.record() if isinstance(v, Finding) else v for k, v in figures.items()}
    return {**keys, **plain}


def verdict(
    titles: Sequence[str],
    findings: Sequence[Finding],
    intervals: bool,
    *,
    up: str,
    down: str,
    neither: str,
    tasks: str = "tasks",
    undefined: str = _UNDEFINED,
    show: Callable[[float], str] = signed,
    name: str = "the difference",
    beside: Sequence[Finding] = (),
) -> str:
    """Say which groups are clearly above or below zero, correcting for their number (Holm).

    `up` and `down` have a {} for who. Groups too small for a test are not mentioned.
    Where a verdict is withheld, the range of the figure called `name` is given with `show`.
    The correction also counts the tests `beside`, which the caller words itself.
    """
    if not intervals:
        return PENDING
    tested = [(t, each) for t, each in zip(titles, findings, strict=True) if each.p is not None]
    if not tested:
        return too_little(findings, tasks, undefined)
    titles, findings = [title for title, _ in tested], [each for _, each in tested]
    signs = verdicts([*findings, *beside])[: len(findings)]

    def named(sign: int) -> str:
        names = [title for title, each in zip(titles, signs, strict=True) if each == sign]
        return listed(names) if len(names) <= 3 else f"{len(names):,} of the {len(titles):,} tested"

    said = [words.format(named(sign)) for sign, words in ((1, up), (-1, down)) if sign in signs]
    said += withheld(titles, findings, signs, show, name)
    if not said:
        return neither
    unclear = signs.count(0)
    return " ".join([*said, *([f"For {counted(unclear, 'other')} it is unclear."] * bool(unclear))])


def withheld(
    titles: Sequence[str],
    findings: Sequence[Finding],
    signs: Sequence[Verdict],
    show: Callable[[float], str],
    name: str,
) -> list[str]:
    """Return a sentence on the verdicts that do not survive what was left out, if there are any."""
    shaky = [index for index, sign in enumerate(signs) if sign is None]
    if not shaky:
        return []
    why = why_withheld(findings[shaky[0]], show, name)
    others = f" Nor for {listed([titles[index] for index in shaky[1:]], 2)}." if shaky[1:] else ""
    return [f"No verdict for {titles[shaky[0]]}: {why}.{others}"]


def too_little(
    findings: Sequence[Finding], tasks: str = "tasks", undefined: str = _UNDEFINED
) -> str:
    """Say why no finding could be tested.

    `tasks` names the tasks that count, and `undefined` says why there is no value.
    """
    if all(each.barred for each in findings) and findings:
        return f"There is no verdict: {findings[0].barred}."
    short = [each for each in findings if each.tasks and each.tasks < each.fewest]
    reasons = []
    if short:
        most = max(short, key=lambda each: each.tasks or 0)
        has = "no group has more than" if len(findings) == len(short) > 1 else "has"
        reasons.append(f"a test needs {most.fewest} {tasks}, and {has} {most.tasks}")
    if any(each.tasks == 0 for each in findings):
        each_side = FEWEST_OF_EACH_OUTCOME
        reasons.append(f"a test needs {each_side} tasks with a pass and {each_side} with a failure")
    if any(each.tasks and each.tasks >= each.fewest for each in findings):
        reasons.append("the figure is the same on every task")
    return f"There is too little to tell: {'; elsewhere, '.join(reasons) or undefined}."


def corrected(findings: Iterable[Finding]) -> list[str]:
    tests = sum(each.p is not None for each in findings)
    note = f"The verdict is corrected for {tests:,} tests (Holm). The intervals are not."
    return [note] if tests > 1 else []
