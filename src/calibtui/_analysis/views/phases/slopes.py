"""Slopegraphs from phase to phase, by outcome."""

from collections.abc import Iterator

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series, Tone
from calibtui._analysis.frame import Frame
from calibtui._analysis.measures import own_figure
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.paths import Path, left_out, paths_of
from calibtui._analysis.wording import NONE, basis, forced, gap, heading, nothing
from calibtui._core.condition import PHASES
from calibtui._core.text import listed, percent
from calibtui._stats.influence import Finding, mean
from calibtui._stats.sample import Bools

NEEDS = (
    "This needs episodes with forecasts at two phases, such as PRE and POST. Run some, or import "
    "a table with a phase column."
)
OUTCOMES: dict[str, Tone] = {"passed": "pass", "failed": "fail"}
MOST_SPLIT = 3  # groups drawn, at two lines each
_MOST_EPISODES = 24  # drawn one by one


def answer(frame: Frame, options: Options) -> Answer:
    found = paths_of(frame, options.by)
    paths = [path for path in found if len(path.forecasts) > 1]
    if not paths:
        return nothing(frame, NEEDS if found else "")
    phases = [str(phase) for phase in PHASES if any(phase in path.forecasts for path in paths)]
    drawn = sorted(paths, key=lambda path: -path.episodes)[:MOST_SPLIT]
    singly = len(paths) == 1 and len(paths[0].passed) <= _MOST_EPISODES
    table, series, values, changes = [], [], [], []
    for path in paths:
        first, *_, last = path.forecasts.values()
        places = [phases.index(phase) for phase in path.forecasts]
        sides = dict[str, object]()
        for outcome, chosen in by_outcome(path.passed):
            units, rows = path.units[chosen], path.rows.take(chosen[path.entry])
            means = {
                phase: own_figure("confidence", rows.only(phase=phase), options)
                for phase in path.forecasts
            }
            moved = mean((last - first)[chosen], units).finding(options.intervals, (-1, 1))
            cells = [path.part.title, outcome, f"{rows.episodes:,}"]
            cells += [percent(means[phase].value) if phase in means else NONE for phase in phases]
            table.append(Row([*cells, *comparing.cells(moved, gap)], rows.rows))
            sides[outcome] = comparing.record({}, n=rows.episodes, **means, change=moved)
            tone = OUTCOMES[outcome] if len(paths) == 1 else "auto"
            name = outcome if len(paths) == 1 else f"{path.part.title} {outcome}"
            if singly:
                lines = np.column_stack(list(path.forecasts.values()))[chosen].tolist()
                series += [Series(name, places, y, "line and points", tone=tone) for y in lines]
            elif path in drawn:
                y = [each.value or 0.0 for each in means.values()]
                spans = [each.interval for each in means.values()]
                series.append(Series(name, places, y, "line and points", spans, tone=tone))
        changes.append(_brier_change(path, options))
        values.append(comparing.record(path.part.keys, **sides, brier_change=changes[-1]))
    sentence = comparing.verdict(
        [path.part.title for path in paths],
        changes,
        options.intervals,
        up="The last forecast has a worse Brier score than the first for {}.",
        down="The last forecast has a better Brier score than the first for {}.",
        neither="The last forecast is not clearly better or worse than the first.",
    )
    notes = [*basis(frame), *left_out(paths)]
    notes.append(f"A line is {'one episode' if singly else 'a mean'}; change is last minus first.")
    if single := [path.part.title for path in found if path not in paths]:
        notes.append(f"Left out, with one phase: {listed(single)}.")
    name = heading(comparing.without(options.by, "phase", "step"))
    shown = [phase.upper() for phase in phases]
    return Answer(
        Plot(Axis("Phase", categories=shown), Axis("Confidence", (0, 1), percent=True), series),
        Table([name, "ended", "n", *shown, "change", "95%"], table, 2),
        sentence + forced([path.part for path in paths]),
        [*notes, *comparing.corrected(changes), *crowding(len(paths))],
        {"groups": values},
    )


def by_outcome(passed: Bools) -> Iterator[tuple[str, Bools]]:
    sides = zip(OUTCOMES, (passed, ~passed), strict=True)
    return ((outcome, chosen) for outcome, chosen in sides if chosen.any())


def crowding(groups: int) -> list[str]:
    note = f"The figure shows the {MOST_SPLIT} largest of {groups:,} groups; filter for others."
    return [note] * (groups > MOST_SPLIT)


def _brier_change(path: Path, options: Options) -> Finding:
    first, *_, last = path.forecasts.values()
    swing = 2 * float(np.sqrt(path.units.share @ (last - first) ** 2))
    change = mean((last - path.passed) ** 2 - (first - path.passed) ** 2, path.units, swing)
    return change.finding(options.intervals, (-1, 1))
