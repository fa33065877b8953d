"""A group's statistics as a chart, a table, a sentence and JSON. It loads no numpy."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from calibtui._analysis.figure import Plot
from calibtui._analysis.panel import Answer, Row, Styled, Table
from calibtui._analysis.views.reliability import reliability_figure, yes_no_figure
from calibtui._analysis.wording import NONE, decimal, gap, level_verdict, score, span
from calibtui._core.text import counted, percent
from calibtui._forecasts.groups import Group, title_of
from calibtui._forecasts.tally import caveats

if TYPE_CHECKING:
    from calibtui._stats.summary import Summary

_FIGURES = ("accuracy", "confidence", "overconfidence", "brier", "ece", "auroc", "gamma")


class _Statistic(NamedTuple):
    key: str  # a field of `Summary`, or a name in its `detection`
    name: str  # in one group's list, if it is there
    heading: str  # in the table of groups, likewise
    show: Callable[[float], str]


_ACCURACY = _Statistic("accuracy", "Accuracy", "accuracy", percent)
_AUROC = _Statistic("auroc", "AUROC", "AUROC", decimal)
_OF_PROBABILITIES = (
    _ACCURACY,
    _Statistic("confidence", "Confidence", "confidence", percent),
    _Statistic("overconfidence", "Overconfidence", "overconf.", gap),
    _Statistic("brier", "Brier", "Brier", score),
    _Statistic("ece", "ECE", "ECE", score),
    _Statistic("ece_floor_high", "", "noise", lambda value: f"≤{score(value)}"),
    _AUROC,
)
_OF_YES_NO = (
    _ACCURACY,
    _Statistic("confidence", "Said yes", "said yes", percent),
    _Statistic("hit_rate", "Hits", "hits", percent),
    _Statistic("false_alarm_rate", "False alarms", "false alarms", percent),
    _Statistic("d_prime", "d′", "d′", decimal),
    _Statistic("criterion", "Criterion", "criterion", decimal),
    _AUROC,
)
_WHERE_DEFINED = (
    _Statistic("auroc_within_sets", "  within sets", "in sets", decimal),
    _Statistic("meta_d_prime", "Meta-d′", "", decimal),
    _Statistic("m_ratio", "M-ratio", "M-ratio", decimal),
)


def _figures_of(groups: Sequence[Group]) -> list[_Statistic]:
    usual = _OF_YES_NO if groups[0].binary else _OF_PROBABILITIES
    extra = [f for f in _WHERE_DEFINED if any(_cells(g.summary, f)[0] != NONE for g in groups)]
    return [*usual, *extra]


def _cells(summary: "Summary", figure: _Statistic) -> tuple[str, str]:
    """Return the value, and its interval if it has one."""
    value, interval = getattr(summary, figure.key, None), summary.intervals.get(figure.key)
    if found := summary.detection.get(figure.key):
        value, interval = found.value, found.interval
    coarse = decimal if figure.show is score else figure.show
    return NONE if value is None else figure.show(value), span(interval, coarse) if interval else ""


def figures_table(group: Group) -> Table:
    summary = group.summary
    lines = [("Episodes", f"{summary.n:,}", f"on {counted(summary.tasks, 'task')}")]
    remarks = {}
    if summary.ece_floor_high is not None:
        remarks["ece"] = f"noise ≤{score(summary.ece_floor_high)}"
    if summary.n and summary.auroc is None:
        remarks["auroc"] = "none failed" if summary.passes else "none passed"
    for figure in _figures_of([group]):
        value, interval = _cells(summary, figure)
        if figure.name:
            lines.append((figure.name, value, remarks.get(figure.key, interval)))
        if figure.key == "overconfidence" and group.unforced and group.unforced.n:
            lines.append(("  unforced only", *_cells(group.unforced, figure)))
    rows = [
        Row([Styled(name, "reference"), Styled(value, "bold"), Styled(remark, "reference")])
        for name, value, remark in lines
    ]
    return Table((), rows, prose=[2])


def group_figure(group: Group) -> Plot:
    """Chart the reliability diagram, or the four counts of yes/no judgements."""
    summary = group.summary
    if group.binary:
        return yes_no_figure(summary.bins)
    return reliability_figure(summary.drawn_bins, summary.histogram)


def group_answer(group: Group, aside: str) -> Answer:
    """Say in plain words how one participant did, beside their diagram."""
    summary, facts = group.summary, ""
    if summary.n and not group.binary:
        verb = "Estimated" if "estimator:" in str(group.keys.get("origin")) else "Said"
        facts = (
            f"{verb} {percent(summary.confidence)} on average, and passed "
            f"{percent(summary.accuracy)} of {counted(summary.n, 'episode')}. "
        )
    notes = [*caveats(group), *filter(None, [aside])]
    title = title_of(group.keys)
    return Answer(group_figure(group), Table(), facts + reading(group), notes, title=title)


def groups_table(groups: Sequence[Group]) -> Table:
    """List groups of one scale, with each statistic's 95% interval beneath it."""
    figures = [figure for figure in _figures_of(groups) if figure.heading]
    rows = []
    for group in groups:
        names = [NONE if one is None else str(one) for one in group.keys.values()]
        values, spans = zip(*(_cells(group.summary, figure) for figure in figures), strict=True)
        rows.append(Row([*names, f"{group.summary.n:,}", f"{group.missing:,}", *values]))
        if any(spans):
            rows.append(Row([""] * (len(names) + 2) + [Styled(one, "reference") for one in spans]))
    keys = list(groups[0].keys)
    return Table([*keys, "n", "missing", *(figure.heading for figure in figures)], rows, len(keys))


def reading(group: Group) -> str:
    """Say what the statistics show, and no more."""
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
        0: "No clear sign that it can tell its passes from its failures",
    }[side]
    if pooled:
        words += (
            f" within a task set (AUROC {decimal(found.value)}; {decimal(summary.auroc)} pooled)"
        )
    return f"{words}."


def group_record(group: Group) -> dict[str, object]:
    """Return the JSON form, whose names outside scripts rely on."""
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
