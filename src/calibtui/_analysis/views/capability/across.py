"""Overconfidence, AUROC and M-ratio against accuracy, with a point for each participant."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from calibtui._analysis.figure import Axis, Blank, Figure, Plot, Series
from calibtui._analysis.measures import (
    average,
    bootstrapped_figure,
    by_family,
    large_groups,
    scored_parts,
    units_of,
)
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import decimal, empty_answer, gap, plotted, sample_notes, span
from calibtui._core.text import counted, listed, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.crossed import FEWEST_POINTS, spearman
from calibtui._stats.influence import Finding
from calibtui._stats.sample import Ints
from calibtui._stats.signal_detection import metacognition
from calibtui._stats.verdicts import combined, verdicts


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
class _Cohort:
    """A group of participants whose figures can be compared, with the trend across them."""

    part: Part
    points: list[_Point]
    shared: int  # tasks
    compared: int  # participants
    rho: Finding


class _Measure(NamedTuple):
    name: str
    figure: Callable[[Frame, Options], Finding]  # of one participant's scored rows
    tested: Callable[[_Point], float | None]
    tested_name: str
    show: Callable[[float], str]
    axis: Axis
    level: float


def _m_ratio(rows: Frame, options: Options) -> Finding:
    if (answers := rows.answers()) is None:
        return Finding(barred="it needs POST confidence in a participant's own choices, on one set")
    fit = metacognition(rows.probability, rows.passed, answers, units_of(rows))
    return Finding(barred=fit) if isinstance(fit, str) else fit.m_ratio.finding(options.intervals)


def _value(point: _Point) -> float | None:
    return point.figure.value


_OVERCONFIDENCE = _Measure(
    "overconfidence",
    partial(bootstrapped_figure, "overconfidence"),
    lambda point: point.confidence,
    "confidence",
    gap,
    Axis("overconfidence", percent=True),
    0,
)
_AUROC = _Measure(
    "AUROC", partial(bootstrapped_figure, "auroc"), _value, "AUROC", decimal, Axis("AUROC"), 0.5
)
_M_RATIO = _Measure("M-ratio", _m_ratio, _value, "M-ratio", decimal, Axis("M-ratio"), 1)


def overconfidence(frame: Frame, options: Options) -> Answer:
    note = (
        "Overconfidence is confidence minus accuracy, so a fall in the figure is partly built in. "
        "ρ is between confidence and accuracy, which is not."
    )
    return _answer(
        _OVERCONFIDENCE, _cohorts(_OVERCONFIDENCE, frame, options), frame, options, [note]
    )


def auroc(frame: Frame, options: Options) -> Answer:
    fields = _cohorts(_AUROC, frame, options)
    found = _answer(_AUROC, fields, frame, options, [])
    if all(field.rho.p is None for field in fields):
        return found
    sentence = (
        f"{found.sentence} That does not measure self-knowledge, since even an ideal observer's"
        " AUROC goes up with its accuracy."
    )
    fields = _cohorts(_M_RATIO, frame, options)
    if any(field.rho.p is not None for field in fields):
        sentence += f" M-ratio allows for that. {_sentence(_M_RATIO, fields, options)}"
    return replace(found, sentence=sentence)


def m_ratio(frame: Frame, options: Options) -> Answer:
    note = "M-ratio is 1 for an ideal observer. Items of mixed difficulty raise it, for everyone."
    return _answer(_M_RATIO, _cohorts(_M_RATIO, frame, options), frame, options, [note])


def _comparable(members: list[Part]) -> tuple[list[Part], Ints]:
    """Choose the participants to compare, and return them with the tasks that they all share.

    Each is added only if the shared tasks stay at least half of the median participant's.
    """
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


def _cohorts(measure: _Measure, frame: Frame, options: Options) -> list[_Cohort]:
    fields = []
    for part in scored_parts(frame, comparing.without(options.by, "participant", "solver")):
        field = _cohort(measure, part, part.frame, options, options.intervals)
        as_scored, *others = part.frame.cases
        rhos = {as_scored: field.rho}
        for case in others if field.rho.p is not None else ():
            rows = part.frame.supposing(case)
            rhos[case] = (
                _cohort(measure, part, rows, options).rho if len(rows.scored) else Finding()
            )
        fields.append(replace(field, rho=combined(rhos)))
    return fields


def _cohort(
    measure: _Measure, part: Part, frame: Frame, options: Options, error_bars: bool = False
) -> _Cohort:
    members = scored_parts(frame, ["participant"])
    chosen, common = _comparable(large_groups(members))
    points = []
    for member in members:
        own, apart = member.frame, member not in chosen or (len(chosen) == 1 < len(members))
        own = own if apart else own.take(np.isin(own.task, common))
        rows, accuracy = own.scored, float(own.attempts.passed.mean())
        figure = measure.figure(rows, replace(options, intervals=error_bars))
        points.append(
            _Point(member, rows, accuracy, average(rows, rows.probability), figure, apart)
        )
    tested = ((point.accuracy, measure.tested(point)) for point in points if not point.apart)
    x, y = np.array([pair for pair in tested if pair[1] is not None]).reshape(-1, 2).T
    rho = spearman(x, y, intervals=options.intervals)
    if frame.where(lambda row: row.adaptive).any():
        rho = Finding(barred="adaptive runs give each solver tasks of its own")
    return _Cohort(part, sorted(points, key=lambda p: -p.accuracy), len(common), len(x), rho)


def _answer(
    measure: _Measure, fields: list[_Cohort], frame: Frame, options: Options, notes: list[str]
) -> Answer:
    if not fields:
        return empty_answer(frame)
    parts = [field.part for field in fields]
    barred = Counter(point.figure.barred for field in fields for point in field.points)
    if "" not in barred:
        return empty_answer(frame, f"There is no {measure.name}: {barred.most_common(1)[0][0]}.")
    notes += [
        f"No {measure.name} for {counted(count, 'participant')}: {reason}."
        for reason, count in barred.items()
        if reason
    ]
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
                **{_key(measure.name): point.figure},
            )
            for point in field.points
        ]
        rho = {f"rho_of_{_key(measure.tested_name)}_with_accuracy": field.rho}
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
    short = "overconf." if measure.level == 0 else measure.name
    return Answer(
        _figure(measure, [field for field in fields if field.part in drawn], several),
        Table(
            ["participant", *["group"] * several, "n", "passed", "confidence", short, "95%"],
            table,
            1 + several,
        ),
        _sentence(measure, fields, options),
        [
            *sample_notes(frame),
            *notes,
            *comparing.corrected(field.rho for field in fields),
            *crowded,
        ],
        {"groups": values},
    )


def _key(name: str) -> str:
    return name.lower().replace("-", "_")


def _figure(measure: _Measure, fields: list[_Cohort], several: bool) -> Figure:
    series = []
    for field in fields:
        known = [point for point in field.points if point.figure.value is not None]
        families = by_family([point.title for point in known]) if not several else {}
        for name, places in (families or {field.part.title * several: range(len(known))}).items():
            if not (points := [known[at] for at in places]):
                continue
            series.append(
                Series(
                    name,
                    [point.accuracy for point in points],
                    [point.figure.value or 0.0 for point in points],
                    intervals=[p.figure.interval for p in points] if len(known) <= 12 else (),
                    labels=[point.title for point in points],
                )
            )
    if not series:
        return Blank("AUROC needs a participant with both a pass and a failure.")
    return Plot(Axis("accuracy", percent=True), measure.axis, series, levels=[measure.level])


def _sentence(measure: _Measure, fields: list[_Cohort], options: Options) -> str:
    if not options.intervals:
        return comparing.PENDING
    tested = [field for field in fields if field.rho.p is not None]
    if all(field.rho.barred for field in fields):
        return comparing.too_little([field.rho for field in fields])
    if not tested:
        return (
            f"A trend needs {FEWEST_POINTS} participants on shared tasks, who differ in accuracy "
            f"and in {measure.tested_name}."
        )
    rhos = [field.rho for field in tested]
    signs = verdicts(rhos)
    names = [field.part.title if fields[1:] else "the trend" for field in tested]
    doubts = comparing.withheld(names, rhos, signs, decimal, "ρ")
    if all(sign is None for sign in signs):
        return " ".join(doubts)
    verbs = {1: "rises", -1: "falls", 0: "does not clearly change"}
    if len(tested) == 1:
        (field,) = tested
        which = f" ({field.part.title})" if fields[1:] else ""
        return (
            f"Across {field.compared:,} participants{which} on "
            f"{counted(field.shared, 'shared task')}, {measure.tested_name} {verbs[signs[0] or 0]} "
            f"with accuracy (ρ = {decimal(field.rho.value)}, 95% {span(field.rho.interval)})."
        )
    said = [
        f"{verb} with accuracy in {listed(titles)}"
        for sign, verb in verbs.items()
        if (titles := [f.part.title for f, s in zip(tested, signs, strict=True) if s == sign])
    ]
    return " ".join([f"Across participants, {measure.tested_name} {'; it '.join(said)}.", *doubts])
