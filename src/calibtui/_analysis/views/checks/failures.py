"""How many failures and passes a result rests on."""

import numpy as np

from calibtui._analysis.figure import Axis
from calibtui._analysis.measures import (
    area,
    scored_parts,
    spoken_of,
    titles,
)
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.views.checks.bars import Bars, worst_bars
from calibtui._analysis.wording import (
    basis,
    heading,
    nothing,
    score,
    span,
)
from calibtui._core.text import counted
from calibtui._forecasts.frame import Frame
from calibtui._stats.discrimination import without_each_task
from calibtui._stats.sample import dense

_FEW = 10  # tasks with the rarer outcome


def _answer(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return nothing(frame)
    lines, records, sides = [], [], []
    for part in parts:
        rows = part.scored
        passed, failed = rows.take(rows.passed), rows.take(~rows.passed)
        found, extremes = area(rows), None
        if found:
            each = without_each_task(rows.probability, rows.passed, dense(rows.task))
            extremes = None if np.isnan(each).any() else (float(each.min()), float(each.max()))
        auroc = found.value if found else None
        counts = (f"{count:,}" for count in (failed.episodes, failed.tasks, passed.episodes))
        cells = [part.title, *counts, score(auroc), span(extremes, score)]
        lines.append(Row(cells, (failed if len(failed) else rows).rows))
        records.append(
            {**part.keys, "failures": failed.episodes, "tasks_failed": failed.tasks}
            | {"passes": passed.episodes, "tasks_passed": passed.tasks}
            | {"auroc": auroc, "auroc_without_one_task": extremes}
        )
        sides.append((passed, failed))
    rarer = [min(passed.tasks, failed.tasks) for passed, failed in sides]
    bars: Bars = [
        ("passed", [passed.episodes for passed, _ in sides], "pass"),
        ("failed", [failed.episodes for _, failed in sides], "fail"),
    ]
    figure, notes = worst_bars(
        [p.title for p in parts], Axis("episodes"), bars, [-n for n in rarer]
    )
    large = spoken_of(parts)
    worst = min(map(parts.index, large), key=rarer.__getitem__)
    passed, failed = sides[worst]
    few, noun = (
        (failed, ("failure",)) if failed.tasks <= passed.tasks else (passed, ("pass", "passes"))
    )
    sentence = f"{parts[worst].title} has {counted(few.episodes, *noun)}"
    sentence += f" on {counted(few.tasks, 'task')}" if few.tasks else ""
    sentence += ", and no group rests on fewer tasks." if len(large) > 1 else "."
    if rarer[worst] < _FEW:
        thin = (
            f" for {titles(large, [rarer[parts.index(p)] < _FEW for p in large])}"
            if large[1:]
            else ""
        )
        sentence += f" With under {_FEW} tasks of one outcome, AUROC and gamma say little{thin}."
    notes.append("“Less one task” is the lowest and highest AUROC when any one task is dropped.")
    return Answer(
        figure,
        Table(
            (heading(options.by), "failed", "on tasks", "passed", "AUROC", "less one task"), lines
        ),
        sentence,
        [*basis(frame), *notes],
        {"groups": records},
    )


PANEL = Panel(
    "Failures",
    "How many failures and passes a result rests on",
    "AUROC and gamma compare passes with failures, so they are only as firm as the rarer of"
    " the two, counted in tasks. Each task is dropped in turn to show how far one can move"
    " AUROC.",
    _answer,
)
