"""A group's figures as a table and a sentence, each with what it rests on."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from rich.table import Table
from rich.text import Text

from calibtui._analysis.wording import NONE, decimal, gap, level_verdict, score, span
from calibtui._core.text import counted, one_line, percent
from calibtui._forecasts.groups import Group
from calibtui._render.palette import Palette
from calibtui._render.reliability import reliability_diagram

if TYPE_CHECKING:
    from calibtui._stats.summary import Summary

_FIGURES = ("accuracy", "confidence", "overconfidence", "brier", "ece", "auroc", "gamma")


class _Figure(NamedTuple):
    key: str  # a field of `Summary`, or a name in its `detection`
    name: str  # in one group's list, if it is there
    heading: str  # in the table of groups, likewise
    show: Callable[[float], str]


_ACCURACY = _Figure("accuracy", "Accuracy", "accuracy", percent)
_AUROC = _Figure("auroc", "AUROC", "AUROC", decimal)
_OF_PROBABILITIES = (
    _ACCURACY,
    _Figure("confidence", "Confidence", "confidence", percent),
    _Figure("overconfidence", "Overconfidence", "over", gap),
    _Figure("brier", "Brier", "Brier", score),
    _Figure("ece", "ECE", "ECE", score),
    _Figure("ece_floor", "", "floor", score),
    _Figure("ece_floor_high", "", "95th", score),
    _AUROC,
)
_OF_YES_NO = (
    _ACCURACY,
    _Figure("confidence", "Said yes", "said yes", percent),
    _Figure("hit_rate", "Hits", "hits", percent),
    _Figure("false_alarm_rate", "False alarms", "false alarms", percent),
    _Figure("d_prime", "d′", "d′", decimal),
    _Figure("criterion", "Criterion", "criterion", decimal),
    _AUROC,
)
_WHERE_DEFINED = (
    _Figure("auroc_within_sets", "  within sets", "in sets", decimal),
    _Figure("meta_d_prime", "Meta-d′", "", decimal),
    _Figure("m_ratio", "M-ratio", "M-ratio", decimal),
)


def _figures_of(groups: Sequence[Group]) -> list[_Figure]:
    usual = _OF_YES_NO if groups[0].binary else _OF_PROBABILITIES
    extra = [f for f in _WHERE_DEFINED if any(_cells(g.summary, f)[0] != NONE for g in groups)]
    return [*usual, *extra]


def _cells(summary: "Summary", figure: _Figure) -> tuple[str, str]:
    """The value, and its interval if it has one."""
    value, interval = getattr(summary, figure.key, None), summary.intervals.get(figure.key)
    if found := summary.detection.get(figure.key):
        value, interval = found.value, found.interval
    coarse = decimal if figure.show is score else figure.show
    return NONE if value is None else figure.show(value), span(interval, coarse) if interval else ""


def figures_table(group: Group, palette: Palette) -> Table:
    summary = group.summary
    table = Table.grid(padding=(0, 1))
    table.add_column(style=palette.muted, no_wrap=True)
    table.add_column(justify="right", style="bold", no_wrap=True)
    table.add_column(style=palette.muted, no_wrap=True)
    table.add_row("Episodes", f"{summary.n:,}", f"on {counted(summary.tasks, 'task')}")
    remarks = {}
    if summary.ece_floor_high is not None:
        remarks["ece"] = f"noise ≤{score(summary.ece_floor_high)}"
    if summary.n and summary.auroc is None:
        remarks["auroc"] = "none failed" if summary.passes else "none passed"
    for figure in _figures_of([group]):
        value, interval = _cells(summary, figure)
        if figure.name:
            table.add_row(figure.name, value, remarks.get(figure.key, interval))
        if figure.key == "overconfidence" and group.unforced and group.unforced.n:
            table.add_row("  unforced only", *_cells(group.unforced, figure))
    return table


def group_chart(group: Group, width: int, height: int, palette: Palette) -> Text:
    """The reliability diagram; or for yes/no judgements, which have none, their four counts."""
    bins = group.summary.bins
    if not group.binary:
        return reliability_diagram(bins, width, height, palette)
    chart = Text(f"\n{'passed':>18}{'failed':>9}", palette.muted)
    for found in reversed(bins):
        passes = round(found.accuracy * found.count)
        chart.append(f"\n said {'yes' if found.confidence > 0.5 else 'no':<3}")
        chart.append(f"{passes:>9,}", f"bold {palette.of_outcome('pass')}")
        chart.append(f"{found.count - passes:>9,}", f"bold {palette.of_outcome('fail')}")
    return chart


def groups_table(groups: Sequence[Group], palette: Palette) -> Table:
    """Each figure has its 95% interval beneath it. Give it groups of one scale."""
    table = Table(box=None, pad_edge=False, header_style=palette.muted)
    for key in groups[0].keys:
        table.add_column(key, no_wrap=True)
    figures = [figure for figure in _figures_of(groups) if figure.heading]
    for heading in ("n", "missing", *(figure.heading for figure in figures)):
        table.add_column(heading, justify="right", no_wrap=True)
    for group in groups:
        names = [Text(one_line(NONE if one is None else str(one))) for one in group.keys.values()]
        values, spans = zip(*(_cells(group.summary, figure) for figure in figures), strict=True)
        table.add_row(*names, f"{group.summary.n:,}", f"{group.missing:,}", *values)
        if any(spans):
            table.add_row(*[""] * (len(names) + 2), *spans, style=palette.muted)
    return table


def reading(group: Group) -> str:
    """What the figures allow one to say, and no more."""
    if not group.summary.n:
        return "No graded episode has a readable forecast yet."
    level = (
        "A yes or no is not a probability, so has no bias or ECE."
        if group.binary
        else level_verdict(group)
    )
    return " ".join(filter(None, [level, _ranking(group)]))


def _ranking(group: Group) -> str:
    from calibtui._stats.verdicts import why_withheld

    summary = group.summary
    pooled = summary.task_sets > 1
    name = "auroc_within_sets" if pooled else "auroc"
    found, side = group.findings[name], group.verdict(name)
    if found.p is None:
        return ""
    if side is None:
        return f"No verdict on ranking, since {why_withheld(found, decimal, 'AUROC')}."
    words = {
        1: "Tells its passes from its failures better than chance",
        -1: "More confident when it fails than when it passes",
        0: "Not shown to tell its passes from its failures",
    }[side]
    if pooled:
        words += (
            f" within a task set (AUROC {decimal(found.value)}; {decimal(summary.auroc)} pooled)"
        )
    return f"{words}."


def group_record(group: Group) -> dict[str, object]:
    """The JSON form, whose names outside scripts rely on."""
    from calibtui._stats.verdicts import extent

    summary, level = group.summary, group.level
    return {
        **group.keys,
        "n": summary.n,
        "missing": group.missing,
        **{name: getattr(summary, name) for name in _FIGURES},
        "ece_floor": summary.ece_floor,
        "ece_floor_high": summary.ece_floor_high,
        "auroc_within_sets": summary.auroc_within_sets,
        **{name: found.value for name, found in summary.detection.items()},
        "intervals": summary.intervals
        | {name: found.interval for name, found in summary.detection.items() if found.interval},
        "sentence": reading(group),
        "overconfidence_range": extent(group.findings["overconfidence"]),
        "level": level and level.level,
        "level_interval": level and level.interval,
        "unforced": group.unforced
        and {name: getattr(group.unforced, name) for name in ("n", *_FIGURES)},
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
