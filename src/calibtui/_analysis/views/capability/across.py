"""Overconfidence and AUROC against accuracy, with a point for each participant."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibtui._analysis.figure import Axis, Blank, Figure, Plot, Series
from calibtui._analysis.frame import Frame, Part
from calibtui._analysis.measures import average, own_figure, scored_parts
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import basis, decimal, forced, gap, nothing, plotted, span
from calibtui._core.text import counted, listed, percent
from calibtui._stats.association import FEWEST_POINTS, spearman
from calibtui._stats.influence import Finding, directions
from calibtui._stats.sample import Ints


@dataclass(frozen=True, eq=False)
class _Point:
    part: Part
    rows: Frame
    accuracy: float
    confidence: float
    figure: Finding
    apart: bool  # shares too few tasks, so is shown on its own and left out of the trend

    @property
    def title(self) -> str:
        return self.part.title + "*" * self.apart


@dataclass(frozen=True, eq=False)
class _Field:
    """Participants who can be set against one another."""

    part: Part
    points: list[_Point]
    shared: int  # tasks
    compared: int  # participants
    rho: Finding


class _Measure(NamedTuple):
    name: str
    tested: Callable[[_Point], float | None]
    tested_name: str
    show: Callable[[float], str]
    axis: Axis
    level: float


def overconfidence(frame: Frame, options: Options) -> Answer:
    axis = Axis("Overconfidence", percent=True)
    measure = _Measure("overconfidence", lambda p: p.confidence, "confidence", gap, axis, 0)
    note = (
        "Overconfidence is confidence minus accuracy, so a fall in the figure is partly built in. "
        "ρ is between confidence and accuracy, which is not."
    )
    return _answer(measure, frame, options, [note])


def auroc(frame: Frame, options: Options) -> Answer:
    axis = Axis("AUROC")
    measure = _Measure("AUROC", lambda p: p.figure.value, "AUROC", decimal, axis, 0.5)
    return _answer(measure, frame, options, [])


def _comparable(members: list[Part]) -> tuple[list[Part], Ints]:
    """As many as still share half of a usual participant's tasks, and the tasks that they share."""
    met = {member: np.unique(member.scored.task) for member in members}
    fewest = np.median([len(tasks) for tasks in met.values()]) / 2
    popularity = np.bincount(np.concatenate(list(met.values())))
    first, *rest = sorted(members, key=lambda member: -popularity[met[member]].sum())
    chosen, common = [first], met[first]
    for member in rest:
        if len(both := np.intersect1d(common, met[member], assume_unique=True)) >= fewest:
            chosen.append(member)
            common = both
    return chosen, common


def _field(measure: _Measure, part: Part, options: Options) -> _Field:
    members = scored_parts(part.frame, ["participant"])
    chosen, common = _comparable(members)
    points = []
    for member in members:
        rows, apart = member.scored, member not in chosen or (len(chosen) == 1 < len(members))
        rows = rows if apart else rows.take(np.isin(rows.task, common))
        accuracy, confidence = (average(rows, v) for v in (rows.passed, rows.probability))
        figure = own_figure(measure.name.lower(), rows, options)
        points.append(_Point(member, rows, accuracy, confidence, figure, apart))
    tested = ((point.accuracy, measure.tested(point)) for point in points if not point.apart)
    x, y = np.array([pair for pair in tested if pair[1] is not None]).reshape(-1, 2).T
    rho = spearman(x, y, intervals=options.intervals)
    return _Field(part, sorted(points, key=lambda p: -p.accuracy), len(common), len(x), rho)


def _answer(measure: _Measure, frame: Frame, options: Options, notes: list[str]) -> Answer:
    parts = scored_parts(frame, comparing.without(options.by, "participant", "solver"))
    if not parts:
        return nothing(frame)
    fields = [_field(measure, part, options) for part in parts]
    several = len(fields) > 1
    table, values = [], []
    for field in fields:
        for point in field.points:
            cells = [point.title, *[field.part.title] * several, f"{point.rows.episodes:,}"]
            cells += [percent(point.accuracy), percent(point.confidence)]
            cells += comparing.cells(point.figure, measure.show)
            table.append(Row(cells, point.rows.rows))
        points = [
            comparing.record(
                {"participant": point.part.keys["participant"]},
                n=point.rows.episodes,
                on_shared_tasks=not point.apart,
                accuracy=point.accuracy,
                confidence=point.confidence,
                **{measure.name.lower(): point.figure},
            )
            for point in field.points
        ]
        rho = {f"rho_of_{measure.tested_name.lower()}_with_accuracy": field.rho}
        values.append(
            comparing.record(field.part.keys, shared_tasks=field.shared, **rho, points=points)
        )
    drawn, crowded = plotted(parts)
    dropped = sum(p.part.scored.episodes - p.rows.episodes for f in fields for p in f.points)
    if dropped:
        notes.append(f"Left out: {counted(dropped, 'episode')} on tasks that not everyone has.")
    if any(point.apart for field in fields for point in field.points):
        notes.append("* Shares too few tasks: shown on its own, and left out of the trend.")
    if any(field.rho.p is not None for field in fields):
        notes.append("Each participant counts as independent; models of one family are not.")
    short = "over" if measure.level == 0 else measure.name
    return Answer(
        _figure(measure, [field for field in fields if field.part in drawn], several),
        Table(
            ["participant", *["group"] * several, "n", "passed", "says", short, "95%"],
            table,
            1 + several,
        ),
        _sentence(measure, fields, options) + forced([p.part for f in fields for p in f.points]),
        [*basis(frame), *notes, *comparing.corrected(field.rho for field in fields), *crowded],
        {"groups": values},
    )


def _figure(measure: _Measure, fields: list[_Field], several: bool) -> Figure:
    series = []
    for field in fields:
        if points := [point for point in field.points if point.figure.value is not None]:
            series.append(
                Series(
                    field.part.title if several else "",
                    [point.accuracy for point in points],
                    [point.figure.value or 0.0 for point in points],
                    intervals=[p.figure.interval for p in points] if len(points) <= 12 else (),
                    labels=[point.title for point in points],
                )
            )
    if not series:
        return Blank("AUROC needs a participant with both a pass and a failure.")
    return Plot(Axis("Accuracy", percent=True), measure.axis, series, levels=[measure.level])


def _sentence(measure: _Measure, fields: list[_Field], options: Options) -> str:
    if not options.intervals:
        return comparing.PENDING
    tested = [field for field in fields if field.rho.p is not None]
    if not tested:
        return (
            f"A trend needs {FEWEST_POINTS} participants on shared tasks, who differ in accuracy "
            f"and in {measure.tested_name}."
        )
    signs = directions([field.rho for field in tested])
    verbs = {1: "rises", -1: "falls", 0: "does not clearly change"}
    if len(fields) == 1:
        (field,) = tested
        return (
            f"Across {field.compared:,} participants on {counted(field.shared, 'shared task')}, "
            f"{measure.tested_name} {verbs[signs[0]]} with accuracy "
            f"(ρ = {decimal(field.rho.value)}, 95% {span(field.rho.interval)})."
        )
    said = [
        f"{verb} with accuracy in {listed(titles)}"
        for sign, verb in verbs.items()
        if (titles := [f.part.title for f, s in zip(tested, signs, strict=True) if s == sign])
    ]
    return f"Across participants, {measure.tested_name} {'; it '.join(said)}."
