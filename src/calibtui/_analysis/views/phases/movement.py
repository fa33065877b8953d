"""Movement toward the truth against movement toward the middle."""

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.frame import Frame
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.paths import paths_of
from calibtui._analysis.views.phases.slopes import NEEDS
from calibtui._analysis.wording import basis, forced, gap, heading, nothing, plotted
from calibtui._core.text import counted, listed
from calibtui._stats.influence import Finding, directions, distinct
from calibtui._stats.movement import movement

_MOVES = (("pre", "mid"), ("pre", "post"), ("mid", "post"))


def answer(frame: Frame, options: Options) -> Answer:
    found = [path for move in _MOVES for path in paths_of(frame, options.by, move)]
    if not found:
        return nothing(frame, NEEDS if len(frame.scored) else "")
    groups = {path.part.title: path.part for path in found}
    order = {title: place for place, title in enumerate(groups)}
    drawn, crowded = plotted(list(groups.values()))
    table, series, values, titles, partings, middles = [], [], [], [], [], []
    for path in sorted(found, key=lambda path: order[path.part.title]):
        before, after = path.forecasts.values()
        moved = movement(before, after, path.passed, path.units)
        truth, middle = (each.finding(options.intervals) for each in (moved.truth, moved.middle))
        parting = moved.parting.finding(options.intervals, (-2, 2)) if moved.parting else Finding()
        move, title = "→".join(path.forecasts).upper(), path.part.title
        cells = [title, move, f"{path.episodes:,}", gap(truth.value), gap(middle.value)]
        table.append(Row([*cells, *comparing.cells(parting, gap)], path.rows.rows))
        values.append(
            comparing.record(
                path.part.keys,
                move=list(path.forecasts),
                n=path.episodes,
                truth=truth,
                middle=middle,
                parting=parting,
            )
        )
        titles.append(f"{title} {move}" if len(groups) > 1 else move)
        partings.append(parting)
        middles.append(middle)
        if groups[title] in drawn:
            x, y = [moved.middle.value], [moved.truth.value]
            series.append(Series(title, x, y, intervals=[truth.interval], labels=[move]))
    single = frame.scored.episodes - distinct(np.concatenate([path.episode for path in found]))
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
        _sentence(titles, partings, middles, options) + forced(list(groups.values())),
        [*notes, *crowded],
        {"moves": values},
    )


def _sentence(
    titles: list[str], partings: list[Finding], middles: list[Finding], options: Options
) -> str:
    if not options.intervals:
        return comparing.PENDING
    if all(each.p is None for each in (*partings, *middles)):
        return comparing.too_little(middles, "tasks with both phases")
    signs = directions([*partings, *middles])
    pairs = list(zip(titles, signs[: len(titles)], signs[len(titles) :], strict=True))
    said = {
        "Passes and failures part in the right direction for {}.": [
            t for t, a, _ in pairs if a > 0
        ],
        "Passes and failures part the wrong way for {}.": [t for t, a, _ in pairs if a < 0],
        "Confidence drifts toward 50%, with no clear parting by outcome, for {}.": [
            title for title, parted, drifted in pairs if drifted > 0 and not parted
        ],
    }
    return " ".join(words.format(listed(who)) for words, who in said.items() if who) or (
        "There is no clear parting of passes from failures, and no clear drift toward 50%."
    )
