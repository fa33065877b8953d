"""Cells, notes and empty answers that read the same everywhere. It loads no numpy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from calibtui._analysis.figure import Blank, Interval
from calibtui._analysis.panel import Answer, Table
from calibtui._core.text import counted, listed, one_line, percent, points
from calibtui._forecasts.tally import MIDS_WEIGH_ALIKE, caveats

if TYPE_CHECKING:
    from calibtui._forecasts.frame import Frame, Part
    from calibtui._forecasts.groups import Group

MOST_PLOTTED = 6
NONE = "–"


def decimal(value: float | None, places: int = 2, *, signed: bool = False) -> str:
    if value is None:
        return NONE
    plus = "+" if signed and round(value, places) else ""
    return f"{value:{plus}z.{places}f}".replace("-", "−")


def score(value: float | None) -> str:
    return decimal(value, 3)


def gap(value: float | None) -> str:
    """Format a difference of two rates, in percentage points."""
    return NONE if value is None else points(value)


def span(interval: Interval | None, show: Callable[[float], str] = decimal) -> str:
    """Format an interval, as in 0.61–0.74, 55–70% or −3 to +8."""
    if interval is None:
        return NONE
    low, high = map(show, interval)
    if any(end.startswith(("−", "+", "<", ">")) for end in (low, high)):
        return f"{low} to {high}"
    return f"{low.removesuffix('%')}–{high}"


def rate_span(interval: Interval | None) -> str:
    return span(interval, percent)


def bin_name(low: float, high: float) -> str:
    """Name a bin in whole percentages, as in 70–79%: it holds its lower edge but not its upper."""
    return f"{low * 100:.0f}–{100 if high == 1 else high * 100 - 1:.0f}%"


def p_value(p: float | None) -> str:
    return NONE if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def heading(by: Sequence[str]) -> str:
    """Return the heading for the column of the groups' titles."""
    return " · ".join(key.replace("_", " ") for key in by) or "group"


def sample_notes(frame: Frame) -> list[str]:
    """Return notes that give n, what was left out, and any caveats about what was counted."""
    rows = frame.scored
    size = f"{counted(rows.episodes, 'episode')} on {counted(rows.tasks, 'task')}"
    if len(rows) != rows.episodes:
        size = f"{counted(len(rows), 'forecast')} in {size}"
    notes = [f"n = {size}.", *caveats(frame.tally), *_forced_apart(rows)]
    mids = rows.only(phase="mid")
    return [*notes, *[MIDS_WEIGH_ALIKE] * (len(mids) > mids.episodes)]


def _forced_apart(rows: Frame) -> list[str]:
    if len(rows.values("numbers")) < 2 or len(rows.values("phase")) > 1 or rows.tally.binary:
        return []
    forced, unforced = (
        f"{percent(float(each.probability.mean()))} and pass {percent(float(each.passed.mean()))}"
        for each in (rows.only(numbers="forced"), rows.only(numbers="unforced"))
    )
    return [
        f"The forced numbers average {forced}; the others average {unforced}. Filter or group by"
        " “numbers” to part them."
    ]


def set_gap(group: Group) -> str:
    """Name the task sets with the lowest and the highest bias."""
    ranked = sorted(group.summary.bias_by_set.items(), key=lambda each: each[1])
    (low, least), (high, most) = ranked[0], ranked[-1]
    return (
        f"{points(least)} points on {one_line(str(low))}, {points(most)} on {one_line(str(high))}"
    )


def level_verdict(group: Group) -> str:
    """Say whether a group of probabilities is calibrated."""
    from calibtui._stats.verdicts import why_withheld

    summary, bias = group.summary, group.findings["overconfidence"]
    if bias.barred:
        return f"No verdict on bias, since {bias.barred}."
    if bias.p is None:
        return f"{counted(summary.tasks, 'task')}: too few to judge calibration."
    side = group.verdict("overconfidence")
    if side is None:
        return f"No verdict on bias, since {why_withheld(bias, points, 'overconfidence')}."
    level = ("Underconfident", "No clear bias", "Overconfident")[side + 1]
    if group.verdict("set_gap"):
        return f"{level} on average, but the task sets differ: {set_gap(group)}."
    if not side and group.verdict("ece"):
        return (
            f"Not calibrated. Its errors cancel on average, but ECE is {score(summary.ece)}, where"
            f" chance gives up to {score(summary.ece_floor_high)}."
        )
    return f"{level} on average." if side else "No clear bias either way."


def forced_warning(parts: Sequence[Part]) -> str:
    """Return a warning, with a leading space, if a schema forced most of a group's numbers."""
    titles = [part.title for part in parts if part.frame.tally.constrained * 2 > len(part.scored)]
    if not titles:
        return ""
    whose = "these numbers" if len(titles) == len(parts) else f"the numbers of {listed(titles)}"
    return f" Most of {whose} were forced by a schema, so may not be beliefs at all."


def plotted(parts: Sequence[Part]) -> tuple[list[Part], list[str]]:
    """Choose the largest groups to plot, in their own order, with a note if any is left off."""
    filled = [part for part in parts if len(part.scored)]
    if len(filled) <= MOST_PLOTTED:
        return filled, []
    largest = sorted(filled, key=lambda part: -part.scored.episodes)[:MOST_PLOTTED]
    note = (
        f"The figure shows the {MOST_PLOTTED} largest of {len(filled):,} groups; filter for others."
    )
    return [part for part in filled if part in largest], [note]


def empty_answer(frame: Frame, reason: str = "") -> Answer:
    """Return the answer when there is nothing to draw or list."""
    reason = reason or (
        "No graded episode here has a readable forecast."
        if len(frame)
        else "There are no forecasts here. Run or import some, or lift a filter."
    )
    return Answer(Blank(reason), Table(), reason, sample_notes(frame))
