"""Each condition against the baseline, on shared items."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibtui._analysis.figure import Axis, Blank, Figure, Plot, Series
from calibtui._analysis.measures import scored_parts, tested
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.prompt.conditions import NEEDS, item_weights, items_of, prompts_of
from calibtui._analysis.wording import (
    NONE,
    basis,
    decimal,
    forced,
    gap,
    heading,
    nothing,
    p_value,
    plotted,
)
from calibtui._core.text import counted, listed, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats import influence
from calibtui._stats.discrimination import gamma
from calibtui._stats.influence import Finding, InfluenceEstimate, Units
from calibtui._stats.sample import Bools, Floats
from calibtui._stats.verdicts import holm


class Measure(NamedTuple):
    name: str
    noun: str
    method: str
    figure: Callable[[Floats, Bools, Units], InfluenceEstimate | None]
    show: Callable[[float], str]
    widest: float  # that a change can be
    in_points: bool = False


MEASURES = (
    Measure(
        "confidence",
        "confidence",
        "The mean forecast.",
        lambda p, _, units: influence.mean(p, units),
        percent,
        1.0,
        in_points=True,
    ),
    Measure(
        "gap",
        "overconfidence",
        "Confidence minus accuracy. Lower is not better for one who is already underconfident.",
        lambda p, y, units: influence.mean(p - y, units, swing=1.0),
        gap,
        2.0,
        in_points=True,
    ),
    Measure(
        "ECE",
        "ECE",
        "ECE in ten equal-width bins. Noise adds to ECE, and more so where forecasts are spread "
        "out, so the interval is widened by what it could add to either side.",
        influence.ece,
        decimal,
        1.0,
    ),
    Measure(
        "gamma",
        "gamma",
        "Goodman and Kruskal's gamma between confidence and correctness.",
        gamma,
        decimal,
        2.0,
    ),
)


@dataclass(frozen=True, eq=False)
class _Contrast:
    part: Part
    condition: str
    baseline: str
    before: float | None
    after: float | None
    change: Finding
    rows: Frame


def answer(measure: Measure, frame: Frame, options: Options) -> Answer:
    by = comparing.without(options.by, "condition", "variant")
    parts = scored_parts(frame, by)
    found = [each for part in parts for each in _contrasts(measure, part, options)]
    if not found:
        return nothing(frame, NEEDS if parts else "")
    changes = [each.change for each in found]
    show_change = gap if measure.in_points else comparing.signed
    mixed = len({each.baseline for each in found}) > 1
    names = {each: each.condition + f" vs {each.baseline}" * mixed for each in found}
    table, values = [], []
    for each, p in zip(found, holm([change.p for change in changes]), strict=True):
        ends = (NONE if end is None else measure.show(end) for end in (each.before, each.after))
        cells = [each.part.title, names[each], f"{each.rows.tasks:,}", "→".join(ends)]
        cells += [*comparing.cells(each.change, show_change), p_value(p)]
        table.append(Row(cells, each.rows.rows))
        values.append(
            comparing.record(
                each.part.keys,
                condition=each.condition,
                baseline=each.baseline,
                tasks=each.rows.tasks,
                before=each.before,
                after=each.after,
                change=each.change,
                holm=p,
            )
        )
    compared = list(dict.fromkeys(each.part for each in found))
    drawn, crowded = plotted(compared)
    sentence = comparing.verdict(
        [f"{each.condition} ({each.part.title})" for each in found],
        changes,
        options.intervals,
        up=f"Against the baseline, {measure.noun} is higher under {{}}.",
        down=f"Against the baseline, {measure.noun} is lower under {{}}.",
        neither=f"No condition clearly changes {measure.noun}; the intervals show how large a "
        "change could have been missed.",
        tasks="tasks met under both conditions",
        show=show_change,
        name="the change",
    )
    notes = [*basis(frame), f"Baseline: {listed(list(dict.fromkeys(c.baseline for c in found)))}."]
    used = frame.take(np.isin(frame.rows, np.concatenate([each.rows.rows for each in found])))
    if unpaired := frame.scored.episodes - used.episodes:
        notes.append(f"Left out: {counted(unpaired, 'episode')} with no match to pair with.")
    if measure.name != "confidence":
        failing = used.take(~used.passed).tasks
        notes.append(f"{counted(failing, 'task')} of {used.tasks:,} had any failure.")
    return Answer(
        _figure(measure, [each for each in found if each.part in drawn]),
        Table([heading(by), "condition", "tasks", measure.name, "change", "95%", "p"], table, 2),
        sentence + forced(compared),
        [*notes, *comparing.corrected(changes), *crowded],
        {"contrasts": values},
    )


def _contrasts(measure: Measure, part: Part, options: Options) -> Iterator[_Contrast]:
    stated = part.frame.take(~np.isnan(part.frame.probability))
    prompts = prompts_of(stated)
    sides = [stated.take(prompts.codes == code) for code in range(len(prompts.names))]

    def figures(*pair: Frame) -> list[InfluenceEstimate | None]:
        shared = _on_shared_items(*pair)
        return [_figure_of(measure, rows) if len(rows) else None for rows in shared]

    def change(*pair: Frame) -> Finding:
        before, after = figures(*pair)
        if before is None or after is None:
            return Finding()
        return after.minus(before).finding(options.intervals, (-measure.widest, measure.widest))

    for code, side in enumerate(sides):
        # Runs on another task set may have a baseline of their own.
        pairs = (_on_shared_items(other.scored, side.scored) for other in sides[:code])
        baseline, pair = next(((n, p) for n, p in enumerate(pairs) if len(p[0])), (None, ()))
        if baseline is None:
            continue
        before, after = figures(*pair)
        yield _Contrast(
            part,
            prompts.names[code],
            prompts.names[baseline],
            before.value if before else None,
            after.value if after else None,
            tested(change, options, sides[baseline], side),
            stated.take(np.isin(stated.rows, np.concatenate([rows.rows for rows in pair]))),
        )


def _on_shared_items(first: Frame, second: Frame) -> tuple[Frame, Frame]:
    ours, theirs = items_of(first), items_of(second)
    return first.take(np.isin(ours, theirs)), second.take(np.isin(theirs, ours))


def _figure_of(measure: Measure, rows: Frame) -> InfluenceEstimate | None:
    units = Units(item_weights(rows, items_of(rows)), rows.task, rows.people)
    return measure.figure(rows.probability, rows.passed, units)


def _figure(measure: Measure, found: list[_Contrast]) -> Figure:
    found = [each for each in found if each.change.value is not None]
    if not found:
        return Blank("Gamma needs a pass and a failure with different forecasts in each condition.")
    conditions = list(dict.fromkeys(each.condition for each in found))
    parts = list(dict.fromkeys(each.part for each in found))
    series = []
    for place, part in enumerate(parts):
        own = [each for each in found if each.part is part]
        aside = (place - (len(parts) - 1) / 2) * 0.12
        series.append(
            Series(
                part.title,
                [conditions.index(each.condition) + aside for each in own],
                [each.change.value or 0.0 for each in own],
                intervals=[each.change.interval for each in own],
            )
        )
    return Plot(
        Axis("Condition", (-0.5, len(conditions) - 0.5), categories=conditions),
        Axis(f"Change in {measure.noun}", percent=measure.in_points),
        series,
        levels=[0.0],
    )
