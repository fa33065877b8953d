"""A study's sealed predictions, beside what was observed."""

from functools import partial
from typing import NamedTuple

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import tested, tested_figure
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import NONE, empty_answer, gap
from calibtui._core.text import counted, listed, one_line, percent, stated_percent
from calibtui._forecasts.frame import Frame
from calibtui._forecasts.groups import ON_REQUEST, labels
from calibtui._stats.influence import Finding
from calibtui._store.freezes import SHOWN_DIGITS
from calibtui._store.predictions import Sealed

_UNCOUNTED = set(ON_REQUEST) - {"contract"} | {"observer"}
_LEGEND = {"registered": "predicted", "late": "predicted late"}


class Score(NamedTuple):
    sealed: Sealed
    figure: str  # "pass rate" or "confidence"
    phase: str  # of a confidence
    predicted: float
    observed: Finding
    n: int

    @property
    def within(self) -> bool | None:
        """Whether the prediction is inside the observed interval.

        It is None without an interval, or if the answer depends on what was left out.
        """
        spans = [each.interval for each in (self.observed, *self.observed.otherwise.values())]
        sides = {span and (self.predicted < span[0], self.predicted > span[1]) for span in spans}
        side = sides.pop()
        return None if sides or side is None else not any(side)


def answer(frame: Frame, options: Options) -> Answer:
    predictions = _of_those_in(frame)
    if not predictions:
        return empty_answer(frame, "No prediction is sealed here. Look at a study that has some.")
    scores, series = [], []
    for sealed in predictions:
        said = sealed.seal.prediction
        rate, confidence = _observed(frame, sealed, options)
        for score, predicted in ((rate, said.pass_rate), (confidence, said.confidence)):
            scores += [score._replace(predicted=predicted)] if predicted is not None else []
        series += _marks(sealed, confidence.phase, confidence.phase)
        x, y = rate.observed.value, confidence.observed.value
        if x is not None and y is not None:
            series.append(Series("observed", [x], [y], labels=[one_line(said.title)]))
            if said.pass_rate is not None and said.confidence is not None and _is_drawn(sealed):
                path = [said.pass_rate, x], [said.confidence, y]
                series.append(Series("", *path, "line", tone="reference"))
    headings = "prediction", "status", "of", "predicted", "observed", "95%", "off by", "n"
    return Answer(
        Plot(Axis("accuracy", (0, 1), True), Axis("confidence", (0, 1), True), series, True),
        Table(headings, [_row(frame, score) for score in scores], names=3),
        _sentence(scores) if options.intervals else comparing.PENDING,
        _notes(predictions),
        {"predictions": [_record(score) for score in scores]},
    )


def marks(frame: Frame) -> tuple[list[Series], list[str]]:
    """Return series that mark the predictions on a plot of confidence against accuracy.

    The frame has one phase. A note for the plot comes with them.
    """
    phase = next(map(str, frame.values("phase")), "")
    series = [
        mark
        for sealed in _of_those_in(frame)
        for mark in _marks(sealed, _phase_of(_rows_of(frame.whole, sealed), sealed), phase)
    ]
    note = (
        "Predictions are marked, as a line where one gives one figure, and scored in their panel."
    )
    return series, [note] if series else []


def _of_those_in(frame: Frame) -> list[Sealed]:
    """List the sealed predictions, except those about a model that a filter has hidden."""
    predictions = frame.background.predictions
    if not predictions or not len(frame):
        return list(predictions)
    hidden = set(frame.whole.values("solver")) - set(frame.values("solver"))
    return [one for one in predictions if one.seal.prediction.model not in hidden]


def _rows_of(frame: Frame, sealed: Sealed) -> Frame:
    tier = sealed.seal.prediction.tier
    counted_in = frame.where(lambda r: tier in ("", r.tier) and _UNCOUNTED.isdisjoint(labels(r)))
    return frame.take(counted_in & frame.among(sealed.jobs))


def _phase_of(rows: Frame, sealed: Sealed) -> str:
    return sealed.seal.prediction.phase or next(map(str, rows.values("phase")), "pre")


def _observed(frame: Frame, sealed: Sealed, options: Options) -> tuple[Score, Score]:
    """Measure the pass rate and confidence over every job that a prediction was about.

    Filters are ignored, so that none can make it come true.
    """
    rows = _rows_of(frame.whole, sealed)
    phase = _phase_of(rows, sealed)
    stated = rows.only(phase=phase)
    pass_rate = partial(comparing.pass_rate, intervals=options.intervals)
    rate = tested(pass_rate, options, rows, attempts=True)
    confidence = tested_figure("confidence", stated, options)
    return (
        Score(sealed, "pass rate", "", 0, rate, len(rows.attempts)),
        Score(sealed, "confidence", phase, 0, confidence, stated.scored.episodes),
    )


def _is_drawn(sealed: Sealed) -> bool:
    return sealed.status in _LEGEND


def _marks(sealed: Sealed, own_phase: str, shown_phase: str) -> list[Series]:
    if not _is_drawn(sealed):
        return []
    said, name = sealed.seal.prediction, _LEGEND[sealed.status]
    x, y = said.pass_rate, said.confidence if own_phase == shown_phase else None
    title = one_line(said.title)
    if x is not None and y is not None:
        return [Series(name, [x], [y], labels=[title])]
    if x is not None:
        return [Series(f"{name} pass rate", [x, x], [0, 1], "line", labels=[title, ""])]
    if y is not None:
        return [Series(f"{name} confidence", [0, 1], [y, y], "line", labels=[title, ""])]
    return []


def _row(frame: Frame, score: Score) -> Row:
    seen = score.observed.value
    cells = [
        *(one_line(score.sealed.seal.prediction.title), score.sealed.status),
        *(f"{score.phase.upper()} {score.figure}".strip(), stated_percent(score.predicted)),
        *comparing.cells(score.observed, percent),
        *(NONE if seen is None else gap(score.predicted - seen), f"{score.n:,}"),
    ]
    return Row(cells, _rows_of(frame, score.sealed).rows)


def _sentence(scores: list[Score]) -> str:
    registered = [one for one in scores if one.sealed.status == "registered"]
    judged = [one.within for one in registered if one.within is not None]
    missed = [_miss(one) for one in registered if one.within is False]
    late, altered = (sum(one.sealed.status == s for one in scores) for s in ("late", "altered"))
    parts = [
        f"Registered figures inside the 95% interval of what was observed: {sum(judged):,} of"
        f" {len(judged):,}."
        if judged
        else "No registered figure can be judged.",
        f"Outside: {listed(missed, 2)}." if missed else "",
        f"Too little has run, or too much was left out, for {len(registered) - len(judged):,} more."
        * (0 < len(judged) < len(registered)),
        f"Not counted, as made after results existed: {late:,}." * bool(late),
        f"Not counted, as altered since sealing: {altered:,}." * bool(altered),
    ]
    return " ".join(filter(None, parts))


def _miss(score: Score) -> str:
    title = one_line(score.sealed.seal.prediction.title)
    said, seen = stated_percent(score.predicted), percent(score.observed.value)
    return f"{title} {score.figure} (predicted {said}, observed {seen})"


def _notes(predictions: list[Sealed]) -> list[str]:
    notes = []
    for sealed in predictions:
        seal = sealed.seal
        remarks = [
            f"sealed {seal.sealed[:16].replace('T', ' ')} UTC as {seal.digest[:SHOWN_DIGITS]}",
            seal.earlier and f"after {counted(seal.earlier, 'other result')} on those tasks",
            sealed.dropped and f"with {counted(sealed.dropped, 'job')} since dropped from the file",
        ]
        said = ", ".join(str(remark) for remark in remarks if remark)
        notes.append(f"{one_line(seal.prediction.title)}: {said}.")
    return [*notes, "“Off by” is predicted minus observed, in points. No filter changes a score."]


def _record(score: Score) -> dict[str, object]:
    seal = score.sealed.seal
    said = seal.prediction
    return {
        "model": said.model,
        "task_set": seal.task_set,
        "tier": said.tier,
        "condition": said.condition_name,
        "phase": score.phase,
        "of": score.figure,
        "status": score.sealed.status,
        "sealed": seal.sealed,
        "digest": seal.digest,
        "predicted": score.predicted,
        "observed": score.observed.value,
        "interval": score.observed.interval,
        "within": score.within,
        "n": score.n,
        "earlier": seal.earlier,
        "dropped": score.sealed.dropped,
    }
