"""The risk among the more confident episodes, and what each stated confidence has meant."""

from functools import partial

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import scored_parts, tested, tested_together, units_of
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import (
    decimal,
    empty_answer,
    forced_warning,
    gap,
    heading,
    plotted,
    sample_notes,
    score,
)
from calibtui._core.text import percent, stated_percent
from calibtui._forecasts.frame import Frame
from calibtui._stats.decisions import Sweep, area_under_risk, sweep
from calibtui._stats.influence import Finding, mean
from calibtui._stats.recalibration import Recalibration, recalibrate
from calibtui._stats.verdicts import BALANCED

_COVERAGES = (1.0, 0.75, 0.5, 0.25)
_MOST_POINTS = 200


def risk_coverage(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    drawn, crowded = plotted(parts)
    table, series, values, savings = [], [], [], []
    for part in parts:
        rows = part.scored
        units, failed = units_of(rows), ~rows.passed
        curve = sweep(rows.probability, failed.astype(float))
        area, cuts = area_under_risk(curve), list[object]()
        for at in dict.fromkeys(_nearest(curve, coverage) for coverage in _COVERAGES):
            threshold, coverage = float(curve.threshold[at]), float(curve.coverage[at])
            kept = rows.probability >= threshold
            risk = comparing.weighted_rate(
                failed[kept], units[kept], rows.episode[kept], options.intervals
            )
            behind = rows.take(kept)
            cells = [part.title, f"{behind.episodes:,}", f"≥{stated_percent(threshold)}"]
            cells += [percent(coverage), *comparing.cells(risk, percent)]
            table.append(Row([*cells, "" if cuts else decimal(area)], behind.rows))
            cuts.append(comparing.record({}, threshold=threshold, coverage=coverage, risk=risk))
        savings.append(tested(partial(_saving, options=options), options, part.frame))
        values.append(
            comparing.record(
                part.keys, n=rows.episodes, area=area, cuts=cuts, risk_saved=savings[-1]
            )
        )
        if part in drawn:
            # A few episodes at the very top would set the scale for everyone.
            start = int((curve.coverage * rows.episodes >= min(10, rows.episodes / 20)).argmax())
            last = len(curve.total) - 1
            shown = np.unique(np.linspace(start, last, _MOST_POINTS).astype(np.intp))
            x, y = curve.coverage[shown], (curve.total / curve.coverage)[shown].clip(0, 1)
            few = len(shown) <= 30
            series.append(
                Series(part.title, x.tolist(), y.tolist(), "line and points" if few else "line")
            )
    sentence = comparing.verdict(
        [part.title for part in parts],
        savings,
        options.intervals,
        up="Keeping only the more confident episodes lowers the risk for {}.",
        down="The more confident episodes fail more often for {}.",
        neither="The more confident episodes are not clearly safer than the rest.",
        tasks="tasks on each side of the cut",
        undefined="every forecast is the same, so there is nowhere to cut",
        show=gap,
        name="the risk saved, in points,",
    )
    top = max(0.1, *(max(each.y) for each in series))
    return Answer(
        Plot(
            Axis("coverage: share kept", (0, 1), percent=True),
            Axis("risk: failures among those kept", (0, min(1.0, top * 1.1)), percent=True),
            series,
        ),
        Table([heading(options.by), "n", "at least", "coverage", "risk", "95%", "area"], table),
        sentence + forced_warning(parts),
        [
            *sample_notes(frame),
            "The sentence tests the cut nearest to half coverage. Area is the mean risk over every"
            " coverage.",
            *comparing.corrected(savings),
            *crowded,
        ],
        {"groups": values},
    )


def _nearest(curve: Sweep, coverage: float) -> int:
    return int(np.abs(curve.coverage - coverage).argmin())


def _saving(rows: Frame, options: Options) -> Finding:
    """Test the failure rate of the less confident half minus that of the rest."""
    curve = sweep(rows.probability, np.zeros(len(rows)))
    if len(curve.threshold) < 2:
        return Finding()
    kept = rows.probability >= curve.threshold[min(_nearest(curve, 0.5), len(curve.threshold) - 2)]
    units, failed = units_of(rows), (~rows.passed).astype(float)
    low, high = (mean(failed[side], units[side], swing=1.0) for side in (~kept, kept))
    return low.minus(high).finding(options.intervals, (-1, 1))


def recalibration(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    drawn, crowded = plotted(parts)
    table, series, values, gains = [], [], [], []
    for part in parts:
        rows = part.scored
        fit = _recalibrated(rows, options)
        usual = float(np.quantile(rows.probability, 0.5, method="inverted_cdf"))
        meant = float(np.interp(usual, fit.stated, fit.meant))
        gains.append(_tested_gain(fit.gain, part.frame, options))
        cells = [part.title, f"{rows.episodes:,}", f"{stated_percent(usual)}→{percent(meant)}"]
        cells += [score(fit.brier), *comparing.cells(fit.gain, comparing.fine)]
        table.append(Row([*cells, score(fit.base_rate)], rows.rows))
        stated, mapped = fit.stated.tolist(), fit.meant.tolist()
        values.append(
            comparing.record(
                part.keys,
                n=rows.episodes,
                stated=stated,
                meant=mapped,
                brier=fit.brier,
                held_out_brier=fit.held_out,
                base_rate_brier=fit.base_rate,
                gain=fit.gain,
            )
        )
        if part in drawn:
            series.append(Series(part.title, stated, mapped, "line and points"))
    sentence = comparing.verdict(
        [part.title for part in parts],
        gains,
        options.intervals,
        up="On unseen tasks, recalibrating improves the forecasts of {}.",
        down="Recalibrating makes the forecasts of {} worse.",
        neither="On unseen tasks, recalibrating does not clearly improve the forecasts.",
        show=comparing.fine,
        name="the gain",
    )
    return Answer(
        Plot(Axis("stated", (0, 1), True), Axis("recalibrated", (0, 1), True), series, True),
        Table([heading(options.by), "n", "median", "Brier", "gain", "95%", "flat"], table),
        sentence + forced_warning(parts),
        [
            *sample_notes(frame),
            "Median: the middle forecast, before and after recalibrating. Gain: the fall in Brier "
            "on held-out tasks. Flat: the Brier of always saying the pass rate.",
            *comparing.corrected(gains),
            *crowded,
        ],
        {"groups": values},
    )


def _recalibrated(rows: Frame, options: Options) -> Recalibration:
    units = units_of(rows)
    return recalibrate(
        rows.probability, rows.passed, units, seed=options.seed, intervals=options.intervals
    )


def _tested_gain(gain: Finding, frame: Frame, options: Options) -> Finding:
    def again(case: Frame) -> dict[str, Finding]:
        return {"gain": _recalibrated(case.scored, options).gain} if len(case.scored) else {}

    if frame.tally.balanced:
        return Finding(gain.value, barred=BALANCED)
    return tested_together({"gain": gain}, again, frame, options)["gain"]
