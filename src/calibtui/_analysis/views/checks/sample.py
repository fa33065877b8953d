"""What was counted, and what was left out."""

from collections.abc import Sequence

import numpy as np

from calibtui._analysis.figure import Axis
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.views.checks.bars import Bars, worst_bars
from calibtui._analysis.wording import (
    basis,
    forced,
    heading,
    nothing,
    plotted,
)
from calibtui._core.text import counted, percent
from calibtui._forecasts.frame import Frame
from calibtui._stats.verdicts import large_enough


def _answer(frame: Frame, options: Options) -> Answer:
    parts = frame.groups(options.by)
    if not parts:
        return nothing(frame)
    lines, records, kept, lost = [], [], [], []
    for part in parts:
        rows, tally = part.scored, part.frame.tally
        absent = part.frame.episodes - rows.episodes
        silent = part.frame.take(part.frame.graded & ~np.isin(part.frame.episode, rows.episode))
        passes = rows.take(rows.passed).episodes + silent.take(silent.passed).episodes
        unknown = absent - silent.episodes
        bounds = [each / part.frame.episodes for each in (passes, passes + unknown)]
        accuracy = float(rows.attempts.passed.mean()) if len(rows) else None
        other = tally.interrupted + tally.waiting + tally.unattempted + tally.not_asked
        counts = rows.episodes, rows.tasks, tally.missing, tally.errors, other
        low, high = map(percent, bounds)
        of_all = high if low == high else f"{low.removesuffix('%')}–{high}"
        left_out = part.frame.rows[~part.frame.is_scored]
        cells = [part.title, *(f"{count:,}" for count in counts), percent(accuracy), of_all]
        lines.append(Row(cells, left_out if len(left_out) else rows.rows))
        records.append(
            {**part.keys, "n": rows.episodes, "tasks": rows.tasks, "forecasts": len(rows)}
            | {"left_out": absent, **vars(tally)}
            | {"accuracy": accuracy, "accuracy_of_all": bounds}
        )
        kept.append(rows.episodes)
        lost.append(absent)
    shares = [out / (out + n) for n, out in zip(kept, lost, strict=True)]
    worst_first: Sequence[float] = shares if any(lost) else kept
    bars: Bars = [("counted", kept, "auto")]
    bars += [("left out", lost, "reference")] if any(lost) else []
    figure, notes = worst_bars([part.title for part in parts], Axis("episodes"), bars, worst_first)
    sentence = "No episode was left out."
    if not any(lost):
        notes = plotted(parts)[1]
    else:
        large = large_enough(
            [part.frame.tasks * bool(out) for part, out in zip(parts, lost, strict=True)]
        )
        worst = int(np.argmax(np.multiply(shares, large)))
        sentence = (
            f"{parts[worst].title} has {lost[worst]:,} of"
            f" {counted(lost[worst] + kept[worst], 'episode')} left out ({percent(shares[worst])})"
            f"{', the largest share of any group' if sum(large) > 1 else ''}."
        )
        notes.append("A row opens what it left out, if anything.")
    notes.append(
        "“Other” is unfinished, never tried or never asked. “Of all” is the pass rate with nothing"
        " left out, were every ungraded episode a failure, or a pass."
    )
    headings = heading(options.by), "n", "tasks", "missing", "errors", "other", "passed", "of all"
    return Answer(
        figure,
        Table(headings, lines),
        sentence + forced(parts),
        [*basis(frame), *notes],
        {"groups": records},
    )


PANEL = Panel(
    "Sample",
    "What was counted, and what was left out",
    "An episode counts if it was graded and has a readable forecast. A missing forecast is"
    " never taken as 50%, nor an error as a failure. What is left out may not be like the"
    " rest, so the pass rate is also given for all episodes, at its least and its most.",
    _answer,
)
