"""How far the stated chance is from the true one, and whether the two move together."""

import math
from functools import partial

import numpy as np

from calibtui._analysis.figure import Axis, Interval, Plot, Series, probability_axis
from calibtui._analysis.measures import units_of
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.chance.sample import Sampled, nothing_measured, sample_notes, too_few
from calibtui._analysis.wording import MOST_PLOTTED, gap, heading, span
from calibtui._core.text import one_line, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats import true_chance
from calibtui._stats.influence import Finding, Units
from calibtui._stats.sample import Ints
from calibtui._stats.true_chance import Chances

_MOST_NAMED = 2
_MOST_DOTS = 300
_MOST_BINS = 8
_WHOLE: Interval = (-1.0, 1.0)


def distance(frame: Frame, options: Options) -> Answer:
    measured = Sampled.of(frame).rows
    names = [one_line(str(name)) for name in measured.values("participant")]
    keys = list(dict.fromkeys([*options.by, "phase", "origin"]))
    parts = measured.partition(keys, titled=keys[:1] if names[1:] else ["phase"])
    groups = [(part, Sampled.of(part.frame)) for part in parts]
    groups = [(part, sample) for part, sample in groups if len(sample.under()[0])]
    if not groups:
        return nothing_measured(frame)

    def bias(rows: Frame, chances: Chances) -> Finding:
        found = true_chance.bias(rows.probability, chances, units_of(rows))
        return found.finding(options.intervals, (-1, 1))

    def error(rows: Frame, chances: Chances) -> Finding:
        found = true_chance.squared_error(rows.probability, chances, units_of(rows))
        return found.finding(options.intervals)

    table, series, values, biases, said, tasks = [], [], [], [], [], []
    for part, sample in groups:
        rows, chances = sample.under()
        biases.append(sample.tested(bias, options.intervals))
        far = _root(sample.tested(error, options.intervals))
        stated, chance = float(rows.probability.mean()), float(chances.rate.mean())
        cells = [part.title, f"{len(rows):,}", percent(stated), percent(chance)]
        cells += [*comparing.cells(biases[-1], gap), *comparing.cells(far, _size)]
        table.append(Row(cells, rows.rows))
        figures = {"stated": stated, "measured": chance, "bias": biases[-1], "distance": far}
        values.append(comparing.record(part.keys, n=len(rows), tasks=rows.tasks, **figures))
        series.append(_binned(part, rows, chances, options.intervals))
        tasks.append(rows.tasks)
        if far.interval and far.value is not None:
            said.append(f"{_size(far.value)} points ({span(far.interval, _size)}) for {part.title}")
    verdict = comparing.verdict(
        [part.title for part, _ in groups],
        biases,
        options.intervals,
        up="It is too high on average for {}.",
        down="It is too low on average for {}.",
        neither="There is no clear bias either way.",
        show=gap,
        name="the bias, in points,",
    )
    whose = "The stated chance" + f" of {names[0]}" * (len(names) == 1)
    lead = f"{whose} is off the true one by {' and by '.join(said)}. "
    if not 0 < len(said) <= _MOST_NAMED:
        lead, verdict = "", verdict.replace("It is too", f"{whose} is too", 1)
    return Answer(
        Plot(
            probability_axis("Stated chance"),
            probability_axis("Measured chance"),
            series[:MOST_PLOTTED],
            diagonal=True,
        ),
        Table(
            [
                heading(options.by) if names[1:] else "at",
                "steps",
                "stated",
                "measured",
                "bias",
                "95%",
                "distance",
                "95%",
            ],
            table,
        ),
        too_few(tasks, "with measured steps") or lead + verdict,
        [
            *sample_notes(frame),
            "Bias and distance are in points. Distance is the root mean square, with the rollouts'"
            " own noise taken out. The figure pools forecasts in bins of about equal count.",
            *comparing.corrected(biases),
            *_crowded(len(series)),
        ],
        {"groups": values},
    )


def _size(value: float) -> str:
    return f"{100 * value:.0f}"


def _root(squared: Finding) -> Finding:
    """Take the square root. The interval covers every case that a verdict must survive."""

    def root(value: float) -> float:
        return math.sqrt(min(max(value, 0.0), 1.0))

    ends = [end for one in (squared, *squared.otherwise.values()) for end in one.interval or ()]
    interval = (root(min(ends)), root(max(ends))) if squared.interval else None
    return Finding(None if squared.value is None else root(squared.value), interval)


def _binned(part: Part, rows: Frame, chances: Chances, intervals: bool) -> Series:
    """Bin by the stated chance. Binning by the measured one would bend the curve with its noise."""
    count = max(1, min(len(rows) // 10, rows.tasks // 5, _MOST_BINS))
    edges = np.quantile(rows.probability, np.arange(1, count) / count, method="higher")
    bins = np.searchsorted(edges, rows.probability, "right")
    members = [np.flatnonzero(bins == one) for one in np.unique(bins)]

    def measured(at: Ints) -> Finding:
        """Each step weighs alike, however many rollouts it had."""
        rollouts = chances.rollouts[at]
        row, each = np.repeat(at, rollouts), np.arange(rollouts.sum())
        passed = each - np.repeat(rollouts.cumsum() - rollouts, rollouts) < chances.passes[row]
        units = Units(1 / chances.rollouts[row], rows.task[row])
        return comparing.weighted_rate(passed, units, each, intervals)

    found = list(map(measured, members))
    return Series(
        part.title,
        [float(rows.probability[at].mean()) for at in members],
        [one.value or 0.0 for one in found],
        "line and points",
        [one.interval for one in found],
    )


def _crowded(groups: int) -> list[str]:
    note = f"The figure shows the first {MOST_PLOTTED} of {groups:,} groups; filter for others."
    return [note] * (groups > MOST_PLOTTED)


def changes(frame: Frame, options: Options) -> Answer:
    parts = comparing.across_phases(Sampled.of(frame).rows, options.by)
    groups = [(part, Sampled.of(part.frame)) for part in parts]
    groups = [(part, sample) for part, sample in groups if len(_pairs(sample.under()[0])[0])]
    if not groups:
        return nothing_measured(frame, "No episode has been measured at two steps. It takes MID.")
    table, series, values, slopes, tasks = [], [], [], [], []
    for part, sample in groups:
        rows, chances = sample.under()
        before, after = _pairs(rows)
        slope = sample.tested(partial(_slope, intervals=options.intervals), options.intervals)
        slopes.append(slope)
        tasks.append(rows.take(after).tasks)
        cells = [part.title, f"{len(after):,}", f"{tasks[-1]:,}", *comparing.cells(slope)]
        table.append(Row(cells, rows.rows[after]))
        values.append(comparing.record(part.keys, n=len(after), tasks=tasks[-1], slope=slope))
        x, y = (one[after] - one[before] for one in (chances.rate, rows.probability))
        shown = np.unique(np.linspace(0, len(x) - 1, _MOST_DOTS // len(groups) + 1).astype(np.intp))
        series.append([Series(part.title, x[shown].tolist(), y[shown].tolist())])
        if slope.value is not None:
            across = np.linspace(x.min(), x.max(), 21)
            line = y.mean() + slope.value * (across - x.mean())
            within = np.abs(line) <= 1
            series[-1].append(
                Series(part.title, across[within].tolist(), line[within].tolist(), "line")
            )
    sentence = comparing.verdict(
        [part.title for part, _ in groups],
        slopes,
        options.intervals,
        up="Changes in confidence follow real changes in chance for {}.",
        down="Confidence moves against the true chance for {}.",
        neither="Changes in confidence do not clearly follow real changes in chance.",
        undefined="the true chance is not shown to change between steps",
        name="the slope",
    )
    if len(slopes) == 1 and slopes[0].interval and slopes[0].value is not None:
        moves = f"{_size(slopes[0].value)} ({span(slopes[0].interval, _size)})".replace("-", "−")
        sentence += f" When the chance moves by 100 points, confidence moves by {moves}."
    axis = partial(Axis, limits=_WHOLE, percent=True, unit=0.5, signed=True)
    return Answer(
        Plot(
            axis("Change in measured chance"),
            axis("Change in confidence"),
            [one for pair in series[:MOST_PLOTTED] for one in pair],
            diagonal=True,
        ),
        Table([heading(options.by), "changes", "tasks", "slope", "95%"], table),
        too_few(tasks, "measured at two steps") or sentence,
        [
            *sample_notes(frame),
            "The line allows for the rollouts' noise, which spreads the points sideways.",
            *comparing.corrected(slopes),
            *_crowded(len(series)),
        ],
        {"groups": values},
    )


def _pairs(rows: Frame) -> tuple[Ints, Ints]:
    """Return the rows at the start and at the end of each change, by one forecaster."""
    who = rows.column("participant").codes
    order = np.lexsort((rows.step, who, rows.episode))
    same = (np.diff(rows.episode[order]) == 0) & (np.diff(who[order]) == 0)
    at = np.flatnonzero(same & (np.diff(rows.step[order]) > 0))
    return order[at], order[at + 1]


def _slope(rows: Frame, chances: Chances, *, intervals: bool) -> Finding:
    before, after = _pairs(rows)
    if not len(after):
        return Finding()
    sides = chances[before], chances[after], units_of(rows)[after]
    real = true_chance.real_change(*sides).finding()
    if not (real.interval and real.interval[0] > 0):
        return Finding()
    moved = rows.probability[after] - rows.probability[before]
    return true_chance.tracking(moved, *sides).finding(intervals)
