"""Reliability diagrams, and the histogram of stated confidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from calibtui._analysis.figure import Axis, Interval, Plot, Series, Tone, one_or_multiples
from calibtui._analysis.measures import (
    by_probability,
    large_groups,
    scored_parts,
    titles,
)
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.reliability import extent, reliability_plot
from calibtui._analysis.wording import (
    bin_name,
    empty_answer,
    forced_warning,
    heading,
    level_verdict,
    plotted,
    rate_span,
    sample_notes,
)
from calibtui._core.text import listed, percent, points
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.calibration import (
    BINS,
    Bin,
    assign_bins,
    bins_to_draw,
    block_intervals,
    histogram,
    isotonic_blocks,
    make_bins,
)
from calibtui._stats.influence import allowing_for_people
from calibtui._stats.sample import Floats, Ints, Sample
from calibtui._stats.summary import verdicts_on

_STATED = Axis("stated confidence", (0, 1), percent=True)


@dataclass(frozen=True)
class _Mark:
    """A bin, or a block of the isotonic fit."""

    rows: Frame
    name: str
    low: float
    high: float
    confidence: float
    accuracy: float
    interval: Interval | None


def _drawn_bins(rows: Frame, sample: Sample, options: Options) -> list[_Mark]:
    bins = make_bins(sample, equal_mass=True) if options.equal_mass else bins_to_draw(sample)
    return _marks(rows, bins, options)


def _ten_bins(rows: Frame, sample: Sample, options: Options) -> list[_Mark]:
    return _marks(rows, make_bins(sample, equal_mass=options.equal_mass), options)


def _marks(rows: Frame, bins: Sequence[Bin], options: Options) -> list[_Mark]:
    marks, start = [], 0
    for each in bins:
        within = np.arange(start, start := start + each.count)
        interval = _with_people(each.interval, rows, within) if options.intervals else None
        figures = each.low, each.high, each.confidence, each.accuracy
        marks.append(_Mark(rows.take(within), extent(each.low, each.high), *figures, interval))
    return marks


def _blocks(rows: Frame, sample: Sample, options: Options) -> list[_Mark]:
    blocks = isotonic_blocks(sample)
    rng = np.random.default_rng(options.seed)
    intervals = block_intervals(sample, blocks, rng) if options.intervals else []
    marks = []
    for number, block in enumerate(blocks):
        within = np.arange(block.start, block.stop)
        low, high = sample.probability[within[[0, -1]]].tolist()
        interval = _with_people(intervals[number], rows, within) if intervals else None
        figures = low, high, block.confidence, block.accuracy
        marks.append(_Mark(rows.take(within), extent(low, high), *figures, interval))
    return marks


def _with_people(interval: Interval, rows: Frame, within: Ints) -> Interval:
    if (people := rows.people) is None:
        return interval
    passed = rows.passed[within].astype(np.float64)
    return allowing_for_people(interval, passed, people[within])


def _points(marks: Sequence[_Mark]) -> list[Series]:
    x, y = [mark.confidence for mark in marks], [mark.accuracy for mark in marks]
    intervals, counts = [mark.interval for mark in marks], [mark.rows.episodes for mark in marks]
    return [Series("", x, y, "points", intervals, tone="stated", counts=counts)]


def _stairs(marks: Sequence[_Mark]) -> list[Series]:
    x = [end for mark in marks for end in (mark.low, mark.high)]
    y = [mark.accuracy for mark in marks for _ in range(2)]
    return [Series("", x, y, "line", tone="stated"), *_points(marks)]


def _diagram(
    frame: Frame,
    options: Options,
    make_marks: Callable[[Frame, Sample, Options], list[_Mark]],
    draw: Callable[[Sequence[_Mark]], list[Series]],
    make_bins_for_json: Callable[[Frame, Sample, Options], list[_Mark]] | None = None,
) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    plots, lines, records, unrepeated, notes = [], [], [], [], []
    for part in parts:
        seeds = options.resample == "seeds" and bool(np.ptp(part.scored.repeat))
        unrepeated += [] if seeds else [part.title]
        rows, sample = by_probability(part.scored, seeds=seeds)
        marks = make_marks(rows, sample, options)
        plots.append((part.title, reliability_plot(draw(marks), histogram(sample))))
        lines += [Row([part.title, *_cells(mark)], mark.rows.rows) for mark in marks]
        unit = "seeds" if seeds else "tasks"
        bins = make_bins_for_json(rows, sample, options) if make_bins_for_json else marks
        found = {"bins": list(map(_record, bins)), "marks": list(map(_record, marks))}
        records.append({**part.keys, "intervals_over": unit, **found})
    if options.resample == "seeds":
        if len(unrepeated) < len(parts):
            notes.append(
                "Intervals are over seeds, so they speak of these tasks only. The sentence's test"
                " of bias is still over tasks."
            )
        if unrepeated:
            notes.append(f"Only one seed, so intervals are over tasks: {listed(unrepeated)}.")
    headings = heading(options.by), "stated", "n", "mean", "passed", "95%"
    return Answer(
        one_or_multiples(plots),
        Table(headings, lines, names=2),
        _calibration_sentence(large_groups(parts), options),
        [*sample_notes(frame), *notes],
        {"groups": records},
    )


def _cells(mark: _Mark) -> list[str]:
    return [
        mark.name,
        f"{mark.rows.episodes:,}",
        percent(mark.confidence),
        percent(mark.accuracy),
        rate_span(mark.interval),
    ]


def _record(mark: _Mark) -> dict[str, object]:
    figures = {name: value for name, value in vars(mark).items() if name not in ("rows", "name")}
    return {**figures, "n": mark.rows.episodes, "forecasts": len(mark.rows)}


def _calibration_sentence(parts: Sequence[Part], options: Options) -> str:
    means = [(float(p.scored.probability.mean()), float(p.scored.passed.mean())) for p in parts]
    low, high = (points(end(said - passed for said, passed in means)) for end in (min, max))
    extent = f"is {low}" if low == high else f"runs from {low} to {high}"
    facts = f"Confidence minus pass rate {extent} points"
    if len(parts) == 1:
        facts = "On average, {} says {} and passes {}".format(
            parts[0].title, *map(percent, means[0])
        )
    if not options.intervals:
        return f"{facts}."
    groups = [part.measured(ranking=False, seed=options.seed) for part in parts]
    if len(parts) == 1:
        return f"{facts}. {level_verdict(groups[0])}"
    found = [group.findings for group in groups]
    biases = [each["overconfidence"] for each in found]
    if all(each.p is None for each in biases):
        barred = all(each.barred for each in biases)
        why = comparing.too_little(biases) if barred else "There are too few tasks to judge."
        return f"{facts}. {why}"
    sides, errors, sets = (
        verdicts_on(name, found) for name in ("overconfidence", "ece", "set_gap")
    )
    chosen = {
        "Clearly overconfident": [side == 1 for side in sides],
        "Clearly underconfident": [side == -1 for side in sides],
        "Not calibrated, though the errors cancel on average": [
            side == 0 and error == 1 for side, error in zip(sides, errors, strict=True)
        ],
        "The bias differs between task sets": [each == 1 for each in sets],
    }
    claims = [f"{words}: {titles(parts, who)}." for words, who in chosen.items() if any(who)]
    names = [part.title for part in parts]
    claims += comparing.withheld(names, biases, sides, points, "overconfidence")
    return " ".join([f"{facts}.", *(claims or ["No group shows a clear bias."])])


def _histogram(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    shown, notes = plotted(parts)
    large = large_groups(parts)
    middles = (np.arange(BINS) + 0.5) / BINS
    series, lines, records, fullest = [], [], [], []
    for part in parts:
        rows, sample = by_probability(part.scored)
        index, share = assign_bins(sample), 1 / len(sample)
        passes, failures = (
            np.bincount(index, share * y, BINS).astype(np.float64)
            for y in (rows.passed, ~rows.passed)
        )
        both = (passes + failures).clip(0, 1)
        bars: list[tuple[str, Floats, Tone]] = [(part.title, both, "auto")]
        if len(parts) == 1:
            bars = [("passed", passes, "pass"), ("failed", failures, "fail")]
        if part in shown:
            series += [
                Series(name, middles[y > 0].tolist(), y[y > 0].tolist(), "bars", tone=tone)
                for name, y, tone in bars
                if y.any()
            ]
        for number in np.unique(index).tolist():
            within = rows.take(index == number)
            counts = (f"{within.take(y).episodes:,}" for y in (within.passed, ~within.passed))
            cells = [part.title, _bin_name(number), percent(both[number]), *counts]
            lines.append(Row(cells, within.rows))
        records.append({**part.keys, "passed": passes.tolist(), "failed": failures.tolist()})
        fullest += [(float(both.max()), int(both.argmax()), part.title)] * (part in large)
    most, number, title = max(fullest)
    sentence = f"{title} puts {percent(most)} of its forecasts at {_bin_name(number)}"
    return Answer(
        Plot(_STATED, Axis("share of forecasts", percent=True), series),
        Table((heading(options.by), "stated", "share", "passed", "failed"), lines, names=2),
        f"{sentence}{', the most of any group' if len(large) > 1 else ''}." + forced_warning(parts),
        [*sample_notes(frame), *notes],
        {"groups": records},
    )


def _bin_name(number: int) -> str:
    return bin_name(number / BINS, (number + 1) / BINS)


RELIABILITY = Panel(
    "Reliability",
    "Pass rate against stated confidence",
    "Neighbouring forecasts are joined until each mark rests on about n^0.6 of the n episodes, and"
    " on four at least; or else they fall in ten bins of equal mass. The bars beneath count them."
    " A calibrated forecaster lies on the diagonal, and an overconfident one below it."
    " Each interval is Wilson's, at the number of"
    " independent episodes that the bin's tasks (or seeds) are worth. A bias is called clear at 5%"
    " over all the groups (Holm). Errors that cancel, between bins or between task sets, are"
    " reported at 1%.",
    lambda frame, options: _diagram(frame, options, _drawn_bins, _points, _ten_bins),
    needs_probabilities=True,
    over_seeds=True,
)
ISOTONIC = Panel(
    "Isotonic",
    "The best rising fit of pass rate to confidence",
    "The isotonic fit lets the data choose the bins: it is the rising curve nearest to the"
    " outcomes. Each row is a stretch over which it is level. An interval is for the pass rate at"
    " that stretch's mean forecast, and covers both Wilson's interval and the middle 95% of 200"
    " fits to resampled tasks (or seeds).",
    lambda frame, options: _diagram(frame, options, _blocks, _stairs),
    needs_probabilities=True,
    over_seeds=True,
)
HISTOGRAM = Panel(
    "Histogram",
    "How often each confidence was stated",
    "The share of each group's forecasts in ten bins of equal width, each closed on the left."
    " A single group is split by outcome.",
    _histogram,
    needs_probabilities=True,
    equal_width=True,
)
