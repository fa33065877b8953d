"""A group's figures as a table and a sentence, each with what it rests on."""

from collections.abc import Callable, Sequence

from rich.table import Table
from rich.text import Text

from calibtui._analysis.wording import decimal, gap, score
from calibtui._core.text import counted, one_line, percent, points
from calibtui._engine.groups import Group
from calibtui._report.palette import Palette
from calibtui._report.reliability import rate_interval

_FIGURES = ("accuracy", "confidence", "overconfidence", "brier", "ece", "auroc", "gamma")


def figures_table(group: Group, palette: Palette) -> Table:
    summary = group.summary
    table = Table.grid(padding=(0, 1))
    table.add_column(style=palette.muted, no_wrap=True)
    table.add_column(justify="right", style="bold", no_wrap=True)
    table.add_column(style=palette.muted, no_wrap=True)

    def span(name: str, show: Callable[[float], str], between: str = "–") -> str:
        interval = summary.intervals.get(name)
        return f"{show(interval[0])}{between}{show(interval[1])}" if interval else ""

    def rate(name: str) -> str:
        return rate_interval(summary.intervals[name]) if name in summary.intervals else ""

    floor = "" if summary.ece_floor is None else f"floor {score(summary.ece_floor)}"
    no_auroc = "" if not summary.n else "none failed" if summary.passes else "none passed"
    auroc_note = no_auroc if summary.auroc is None else span("auroc", decimal)
    table.add_row("Episodes", f"{summary.n:,}", f"on {counted(summary.tasks, 'task')}")
    table.add_row("Accuracy", percent(summary.accuracy), rate("accuracy"))
    table.add_row("Confidence", percent(summary.confidence), rate("confidence"))
    gap_span = span("overconfidence", points, " to ")
    table.add_row("Overconfidence", gap(summary.overconfidence), gap_span)
    table.add_row("Brier", score(summary.brier), span("brier", decimal))
    table.add_row("ECE", score(summary.ece), floor)
    table.add_row("AUROC", decimal(summary.auroc), auroc_note)
    return table


def groups_table(groups: Sequence[Group], palette: Palette) -> Table:
    table = Table(box=None, pad_edge=False, header_style=palette.muted)
    for key in groups[0].keys:
        table.add_column(key, no_wrap=True)
    headings = ("n", "missing", "accuracy", "confidence", "over", "Brier", "ECE", "floor", "AUROC")
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    for group in groups:
        summary = group.summary
        table.add_row(
            *(
                Text(one_line("–" if value is None else str(value)))
                for value in group.keys.values()
            ),
            f"{summary.n:,}",
            f"{group.missing:,}",
            percent(summary.accuracy),
            percent(summary.confidence),
            gap(summary.overconfidence),
            *map(score, (summary.brier, summary.ece, summary.ece_floor)),
            decimal(summary.auroc),
        )
    return table


def reading(group: Group) -> str:
    """What the figures allow one to say, and no more."""
    summary = group.summary
    if not summary.n:
        return "No graded episode has a readable forecast yet."
    if group.constrained * 2 > summary.forecasts:
        return "Most of these numbers were forced by a schema, so may not be beliefs at all."
    bias, auroc = summary.intervals.get("overconfidence"), summary.intervals.get("auroc")
    if bias is None:
        return f"{counted(summary.tasks, 'task')}: too few to judge calibration."
    if bias[0] > 0:
        level = "Overconfident on average."
    elif bias[1] < 0:
        level = "Underconfident on average."
    else:
        level = "No clear bias either way."
    if auroc is None:
        return level
    if auroc[0] > 0.5:
        return f"{level} Tells its passes from its failures better than chance."
    if auroc[1] < 0.5:
        return f"{level} More confident when it fails than when it passes."
    return f"{level} Not shown to tell its passes from its failures."


def group_record(group: Group) -> dict[str, object]:
    """The JSON form, whose names outside scripts rely on."""
    summary = group.summary
    return {
        **group.keys,
        "n": summary.n,
        "missing": group.missing,
        **{name: getattr(summary, name) for name in _FIGURES},
        "ece_floor": summary.ece_floor,
        "intervals": summary.intervals,
        "forecasts": summary.forecasts,
        "tasks": summary.tasks,
        "errors": group.errors,
        "interrupted": group.interrupted,
        "waiting": group.waiting,
        "unattempted": group.unattempted,
        "not_asked": group.not_asked,
        "reasked": group.reasked,
        "restated": group.restated,
        "constrained": group.constrained,
        "reasoned": group.reasoned,
        "truncated": group.truncated,
    }
