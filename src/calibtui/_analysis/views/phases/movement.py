"""Movement toward the truth against movement toward the middle."""

from functools import partial

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import filled, tested, units_of
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.paths import Move, move_of
from calibtui._analysis.views.phases.slopes import NEEDS
from calibtui._analysis.wording import basis, gap, heading, nothing, plotted
from calibtui._core.text import counted, listed
from calibtui._forecasts.frame import Frame
from calibtui._stats.influence import Finding, distinct
from calibtui._stats.movement import Movement, movement
from calibtui._stats.verdicts import verdicts

_MOVES = (("pre", "mid"), ("pre", "post"), ("mid", "post"))


def answer(frame: Frame, options: Options) -> Answer:
    found = [
        (part, ends, move)
        for part in filled(comparing.across_phases(frame, options.by))
        for ends in _MOVES
        if (move := move_of(part.scored, *ends))
    ]
    if not found:
        return nothing(frame, NEEDS if len(frame.scored) else "")
    groups = list(dict.fromkeys(part for part, _, _ in found))
    drawn, crowded = plotted(groups)
    table, series, values, titles, partings, middles = [], [], [], [], [], []
    for part, ends, move in found:
        truth = _movement(move).truth.finding(options.intervals)
        middle, parting = (
            tested(partial(_figure, name, ends, options), options, part.frame)
            for name in ("middle", "parting")
        )
        name, n = "→".join(ends).upper(), move.pairs.episodes
        cells = [part.title, name, f"{n:,}", gap(truth.value), gap(middle.value)]
        table.append(Row([*cells, *comparing.cells(parting, gap)], move.rows.rows))
        figures = {"truth": truth, "middle": middle, "parting": parting}
        values.append(comparing.record(part.keys, move=list(ends), n=n, **figures))
        titles.append(f"{part.title} {name}" if len(groups) > 1 else name)
        partings.append(parting)
        middles.append(middle)
        if part in drawn:
            x, y = [middle.value or 0.0], [truth.value or 0.0]
            series.append(Series(part.title, x, y, intervals=[truth.interval], labels=[name]))
    paired = np.concatenate([move.pairs.episode for _, _, move in found])
    single = frame.scored.episodes - distinct(paired)
    notes = [
        *basis(frame),
        "In points: truth is nearer the outcome, middle nearer 50%, and parting how much further "
        "passes rose than failures that began alike. It needs both outcomes.",
        "Each move is on the episodes that have both its phases."
        + f" Left out, with one phase: {counted(single, 'episode')}." * bool(single),
        *comparing.corrected([*partings, *middles]),
    ]
    name = heading(comparing.without(options.by, "phase", "step"))
    return Answer(
        Plot(
            Axis("Toward 50%", percent=True),
            Axis("Toward the truth", percent=True),
            series,
            levels=[0.0],
            marks=[(0.0, "")],
        ),
        Table([name, "move", "n", "truth", "middle", "parting", "95%"], table, 2),
        _sentence(titles, partings, middles, options),
        [*notes, *crowded],
        {"moves": values},
    )


def _movement(move: Move) -> Movement:
    return movement(move.before, move.after, move.pairs.passed, units_of(move.pairs))


def _figure(name: str, ends: tuple[str, str], options: Options, rows: Frame) -> Finding:
    move = move_of(rows, *ends)
    figure = getattr(_movement(move), name) if move else None
    return figure.finding(options.intervals, (-2, 2)) if figure else Finding()


def _sentence(
    titles: list[str], partings: list[Finding], middles: list[Finding], options: Options
) -> str:
    if not options.intervals:
        return comparing.PENDING
    if all(each.p is None for each in (*partings, *middles)):
        return comparing.too_little(middles, "tasks with both phases")
    signs = verdicts([*partings, *middles])
    pairs = list(zip(titles, signs[: len(titles)], signs[len(titles) :], strict=True))
    said = {
        "Passes and failures part in the right direction for {}.": [
            t for t, a, _ in pairs if a == 1
        ],
        "Passes and failures part the wrong way for {}.": [t for t, a, _ in pairs if a == -1],
        "Confidence drifts toward 50%, with no clear parting by outcome, for {}.": [
            title for title, parted, drifted in pairs if drifted == 1 and parted == 0
        ],
    }
    claims = [words.format(listed(who)) for words, who in said.items() if who]
    claims += comparing.withheld(titles, partings, signs[: len(titles)], gap, "the parting")
    return " ".join(claims) or (
        "There is no clear parting of passes from failures, and no clear drift toward 50%."
    )
