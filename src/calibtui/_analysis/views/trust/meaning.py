"""The recalibration map."""

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import scored_parts, tested_together, units_of
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import basis, forced, heading, nothing, plotted, score
from calibtui._core.text import percent, stated_percent
from calibtui._forecasts.frame import Frame
from calibtui._stats.influence import Finding
from calibtui._stats.recalibration import Recalibration, recalibrate
from calibtui._stats.verdicts import BALANCED


def answer(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return nothing(frame)
    drawn, crowded = plotted(parts)
    table, series, values, gains = [], [], [], []
    for part in parts:
        rows = part.scored
        fit = _fit(rows, options)
        usual = float(np.quantile(rows.probability, 0.5, method="inverted_cdf"))
        meant = float(np.interp(usual, fit.stated, fit.meant))
        gains.append(_tested(fit.gain, part.frame, options))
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
        up="On unseen tasks, the map forecasts better than the stated numbers of {}.",
        down="The stated numbers of {} do better than the map.",
        neither="On unseen tasks, the map is not clearly better than the stated numbers.",
        show=comparing.fine,
        name="the gain",
    )
    return Answer(
        Plot(Axis("Says", (0, 1), percent=True), Axis("Has meant", (0, 1), True), series, True),
        Table([heading(options.by), "n", "median", "Brier", "gain", "95%", "flat"], table),
        sentence + forced(parts),
        [
            *basis(frame),
            "Median: the middle forecast, and what it has meant. Gain: the fall in Brier on "
            "held-out tasks. Flat: the Brier of always saying the pass rate.",
            *comparing.corrected(gains),
            *crowded,
        ],
        {"groups": values},
    )


def _fit(rows: Frame, options: Options) -> Recalibration:
    units = units_of(rows)
    return recalibrate(
        rows.probability, rows.passed, units, seed=options.seed, intervals=options.intervals
    )


def _tested(gain: Finding, frame: Frame, options: Options) -> Finding:
    def again(case: Frame) -> dict[str, Finding]:
        return {"gain": _fit(case.scored, options).gain} if len(case.scored) else {}

    if frame.tally.balanced:
        return Finding(gain.value, barred=BALANCED)
    return tested_together({"gain": gain}, again, frame, options)["gain"]
