"""Confidence, overconfidence and the change in AUROC, step by step.

At each step an episode gives its forecast there, or its POST once it has ended.

An earlier forecast is never carried forward. Whether an episode ends soon after a forecast says
how it went, so keeping only those that did would weigh the forecast by its future.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from calibtui._analysis.figure import Axis, Blank, Figure, Plot, Series, Tone
from calibtui._analysis.measures import bootstrapped_figure, non_empty, tested, units_of
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.phases.by_phase import (
    MOST_SPLIT,
    OUTCOMES,
    by_outcome,
    crowding,
    entries,
)
from calibtui._analysis.wording import decimal, empty_answer, gap, heading, plotted, sample_notes
from calibtui._core.text import counted, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats import discrimination
from calibtui._stats.influence import Finding, Units, distinct, mean
from calibtui._stats.intervals import FEWEST_TASKS
from calibtui._stats.sample import Bools, Floats, Ints

MOST_STEPS = 80


@dataclass(frozen=True, eq=False)
class StepForecasts:
    """The forecasts that count at one step."""

    step: int | None  # None is POST
    stated: Floats  # of each entry
    counted: Bools  # the entries that have a forecast here
    running: int  # episodes
    behind: Ints  # the rows that `stated` comes from


@dataclass(frozen=True, eq=False)
class StepSeries:
    """A group's forecasts step by step.

    It has an entry for each forecaster of each episode that had a forecast at the first step.
    """

    entries: Frame  # a row for each
    passed: Bools
    units: Units
    episodes: int
    moments: list[StepForecasts]
    thinned: bool


def step_series(rows: Frame) -> StepSeries | None:
    """Arrange one group's scored rows by step, or return None without MID forecasts."""
    # An episode that ended before its first MID still belongs, or the quick ones would be lost.
    rows = rows.take(rows.has("kind", rows.only(phase="mid").values("kind")))
    if not len(rows):
        return None
    entry, first = entries(rows)
    when, mid = _when(rows), rows.has("phase", ["mid"])
    enough = distinct(entry[when == 0]) * 2 >= distinct(entry[mid])
    start = 0 if enough else int(when[mid].min())
    cohort = np.bincount(entry, when == start) > 0
    rows = rows.take(cohort[entry] & ((when >= start) | (when < 0)))
    entry, first = entries(rows)
    when, one = _when(rows), rows.take(first)
    steps = np.unique(when[when >= 0])
    kept = np.unique(np.linspace(0, len(steps) - 1, MOST_STEPS).round().astype(np.intp))
    moments = list(_moments(rows, entry, one, steps[kept].tolist()))
    return StepSeries(one, one.passed, units_of(one), one.episodes, moments, len(kept) < len(steps))


def _when(rows: Frame) -> Ints:
    """Return each row's step, with 0 for PRE and -1 for POST."""
    mid = np.where(rows.has("phase", ["mid"]), np.maximum(rows.step, 1), -1)
    return np.where(rows.has("phase", ["pre"]), 0, mid)


def _moments(rows: Frame, entry: Ints, one: Frame, steps: list[int]) -> Iterator[StepForecasts]:
    when = _when(rows)
    length = one.steps.copy()
    np.maximum.at(length, entry, np.maximum(when, rows.step))
    order = when.argsort(kind="stable")
    rising = when[order]
    ends = rising.searchsorted([-1, *steps], "right").tolist()
    posts = np.full(len(one), -1)
    posts[entry[order[: ends[0]]]] = order[: ends[0]]

    def moment(step: int | None, row: Ints, running: int) -> StepForecasts:
        return StepForecasts(
            step, rows.probability[row], row >= 0, running, rows.rows[row[row >= 0]]
        )

    for step, end in zip(steps, ends[1:], strict=True):
        here = order[rising.searchsorted(step) : end]
        running = length > step
        running[entry[here]] = True
        row = np.where(running, -1, posts)
        row[entry[here]] = here  # of repeated places, the last wins
        yield moment(step, row, distinct(one.episode[running]))
    if ends[0]:
        yield moment(None, posts, 0)


_NEEDS = "This needs MID forecasts. Run some repo tasks."


class _Measure(NamedTuple):
    figures: Callable[[StepSeries, StepForecasts, Options], dict[str, Finding]]
    headings: Sequence[str]
    cells: Callable[[dict[str, Finding]], list[str]]
    drawn: Sequence[str]  # which figures
    axis: Axis
    levels: Sequence[float] = ()


@dataclass(frozen=True, eq=False)
class _Curve:
    part: Part
    course: StepSeries
    figures: list[dict[str, Finding]]  # for each moment


def confidence(frame: Frame, options: Options) -> Answer:
    def figures(course: StepSeries, moment: StepForecasts, options: Options) -> dict[str, Finding]:
        found = dict.fromkeys(OUTCOMES, Finding())
        for outcome, chosen in by_outcome(course.passed):
            if (rows := chosen & moment.counted).any():
                entries, stated = course.entries.take(rows), moment.stated[rows]
                found[outcome] = bootstrapped_figure("confidence", entries, options, stated)
        return found

    def change(course: StepSeries) -> Finding:
        last = _last(course)
        if not (chosen := ~course.passed & last.counted).any():
            return Finding()
        drift = (last.stated - course.moments[0].stated)[chosen]
        return mean(drift, course.units[chosen]).finding(options.intervals, (-1, 1))

    measure = _Measure(
        figures,
        ["passed", "95%", "failed", "95%"],
        lambda found: [cell for k in OUTCOMES for cell in comparing.cells(found[k], percent)],
        list(OUTCOMES),
        Axis("confidence", (0, 1), percent=True),
    )
    noun = "confidence in episodes that go on to fail"
    lack = {"tasks": "tasks with a failure", "undefined": "no episode failed", "show": gap}
    return _answer(measure, frame, options, change, noun, **lack)


def overconfidence(frame: Frame, options: Options) -> Answer:
    def figures(course: StepSeries, moment: StepForecasts, options: Options) -> dict[str, Finding]:
        rows = moment.counted
        stated, units = moment.stated[rows], course.units[rows]
        return {
            "confidence": Finding(float(units.share @ stated)),
            "overconfidence": bootstrapped_figure(
                "overconfidence", course.entries.take(rows), options, stated
            ),
        }

    def change(course: StepSeries) -> Finding:
        # The first step keeps all its episodes: those that last were not a fair sample then.
        first, now = (
            mean((m.stated - course.passed)[m.counted], course.units[m.counted], swing=1.0)
            for m in (course.moments[0], _last(course))
        )
        return now.minus(first).finding(options.intervals, (-2, 2))

    measure = _Measure(
        figures,
        ["confidence", "overconf.", "95%"],
        lambda f: [percent(f["confidence"].value), *comparing.cells(f["overconfidence"], gap)],
        ["overconfidence"],
        Axis("overconfidence", percent=True),
        [0.0],
    )
    return _answer(measure, frame, options, change, "confidence minus accuracy", show=gap)


def auroc(frame: Frame, options: Options) -> Answer:
    def change(course: StepSeries) -> Finding:
        return _ranking(course, _last(course), options)["change"]

    measure = _Measure(
        _ranking,
        ["AUROC", "change", "95%"],
        lambda f: [decimal(f["auroc"].value), *comparing.cells(f["change"], comparing.signed)],
        ["change"],
        Axis("change in AUROC"),
        [0.0],
    )
    return _answer(measure, frame, options, change, "AUROC")


def _last(course: StepSeries) -> StepForecasts:
    """Return the last step at which enough tasks still count for a test, or else the very last."""
    steps = [moment for moment in course.moments if moment.step is not None]
    enough = [each for each in steps[1:] if course.units[each.counted].tasks >= FEWEST_TASKS]
    return (enough or steps)[-1]


def _ranking(course: StepSeries, moment: StepForecasts, options: Options) -> dict[str, Finding]:
    rows, start = moment.counted, course.moments[0]
    now, first = (
        discrimination.auroc(each.stated[rows], course.passed[rows], course.units[rows])
        for each in (moment, start)
    )
    if now is None or first is None:
        return {"auroc": Finding(), "change": Finding()}
    change = now.minus(first).finding(options.intervals and moment is not start, (-1, 1))
    return {"auroc": Finding(now.value), "change": change}


def _answer(
    measure: _Measure,
    frame: Frame,
    options: Options,
    change: Callable[[StepSeries], Finding],
    noun: str,
    **lack: Any,
) -> Answer:
    parts = non_empty(comparing.across_phases(frame, options.by))
    curves = [
        _Curve(part, course, [measure.figures(course, each, options) for each in course.moments])
        for part in parts
        if (course := step_series(part.scored))
    ]
    if not curves:
        return empty_answer(frame, _NEEDS if parts else "")

    def changed_in(rows: Frame) -> Finding:
        return change(found) if (found := step_series(rows)) else Finding()

    courses = [curve.course for curve in curves]
    changes = [tested(changed_in, options, curve.part.frame) for curve in curves]
    table, values = [], []
    for curve, changed in zip(curves, changes, strict=True):
        course, steps = curve.course, []
        for moment, found in zip(course.moments, curve.figures, strict=True):
            step = "POST" if moment.step is None else str(moment.step or "PRE")
            cells = [curve.part.title, step, f"{len(moment.behind):,}", f"{moment.running:,}"]
            cells += measure.cells(found)
            table.append(Row(cells, moment.behind))
            figures = comparing.record({}, n=len(moment.behind), running=moment.running, **found)
            steps.append({"step": "post" if moment.step is None else moment.step, **figures})
        values.append(comparing.record(curve.part.keys, first_to_last=changed, steps=steps))
    sentence = comparing.verdict(
        [curve.part.title for curve in curves],
        changes,
        options.intervals,
        up=f"From the first step to the last, {noun} rises for {{}}.",
        down=f"From the first step to the last, {noun} falls for {{}}.",
        neither=f"From the first step to the last, {noun} does not clearly change.",
        name="the change",
        **lack,
    )
    if len(measure.drawn) > 1:
        drawn = sorted(curves, key=lambda curve: -curve.course.episodes)[:MOST_SPLIT]
        crowded = crowding(len(curves))
    else:
        largest, crowded = plotted([curve.part for curve in curves])
        drawn = [curve for curve in curves if curve.part in largest]
    notes = [
        *sample_notes(frame),
        "An episode that has ended carries its POST forward, or drops out if it has none.",
    ]
    if lacking := sum(p.scored.episodes for p in parts) - sum(c.episodes for c in courses):
        notes.append(
            f"Left out: {counted(lacking, 'episode')}, one-shot or with no first forecast."
        )
    if any(course.thinned for course in courses):
        notes.append(f"{MOST_STEPS} of the steps are shown.")
    name = heading(comparing.without(options.by, "phase", "step"))
    return Answer(
        _figure(measure, drawn),
        Table([name, "step", "n", "running", *measure.headings], table),
        sentence,
        [*notes, *comparing.corrected(changes), *crowded],
        {"groups": values},
    )


def _figure(measure: _Measure, curves: Sequence[_Curve]) -> Figure:
    series = []
    for curve in curves:
        for name in measure.drawn:
            points = [
                (moment.step, found[name].value or 0.0, found[name].interval)
                for moment, found in zip(curve.course.moments, curve.figures, strict=True)
                if moment.step is not None and found[name].value is not None
            ]
            if not points:
                continue
            title = curve.part.title
            tone: Tone = "auto"
            if name in OUTCOMES:
                title, tone = (f"{title} {name}", tone) if curves[1:] else (name, OUTCOMES[name])
            x, y, spans = map(list, zip(*points, strict=True))
            bars = spans if len(curves) * len(measure.drawn) <= 2 else []
            series.append(
                Series(title, x, y, "line" if x[25:] else "line and points", bars, tone=tone)
            )
    if not series:
        return Blank("AUROC needs both a pass and a failure.")
    return Plot(Axis("step (0 is PRE)"), measure.axis, series, levels=measure.levels)
