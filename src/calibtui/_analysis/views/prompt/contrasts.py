"""Each condition against the baseline, on shared items."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from calibtui._analysis.figure import Axis, Blank, Figure, Plot, Series
from calibtui._analysis.frame import Frame, Part
from calibtui._analysis.measures import scored_parts, units_of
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
from calibtui._stats import influence
from calibtui._stats.influence import Finding, Pulled, Units
from calibtui._stats.sample import Bools, Floats, Ints


class Measure(NamedTuple):
    name: str
    noun: str
    method: str
    figure: Callable[[Floats, Bools, Units], Pulled | None]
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
        influence.gamma,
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
    for each, p in zip(found, influence.holm([change.p for change in changes]), strict=True):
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
    rows = part.scored
    prompts = prompts_of(rows)
    if len(prompts.names) < 2:
        return
    item, person = items_of(rows), units_of(rows).person

    def figure(chosen: Bools, item: Ints = item) -> Pulled | None:
        side = rows.take(chosen)
        units = Units(item_weights(side, item[chosen]), side.task)
        units = units if person is None else replace(units, person=person[chosen])
        return measure.figure(side.probability, side.passed, units)

    met = [np.bincount(item, prompts.codes == code) > 0 for code in range(len(prompts.names))]
    for code, name in enumerate(prompts.names):
        # Runs on another task set may have a baseline of their own.
        baseline = next((other for other in range(code) if (met[other] & met[code]).any()), None)
        if baseline is None:
            continue
        sides = prompts.codes == baseline, prompts.codes == code
        shared = (met[baseline] & met[code])[item]
        before, after = (figure(side & shared) for side in sides)
        change = Finding()
        if before and after:
            limits = -measure.widest, measure.widest
            change = after.minus(before).finding(options.intervals, limits)
        yield _Contrast(
            part,
            name,
            prompts.names[baseline],
            before.value if before else None,
            after.value if after else None,
            change,
            rows.take(shared & (sides[0] | sides[1])),
        )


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
