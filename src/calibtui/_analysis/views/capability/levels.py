"""Confidence beside accuracy: for each tier, and at each phase."""

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.frame import Frame
from calibtui._analysis.measures import average, own_figure, scored_parts
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.capability import predicted
from calibtui._analysis.views.capability.rungs import RUNG_KEYS, ladder
from calibtui._analysis.views.paths import left_out, paths_of
from calibtui._analysis.wording import NONE, basis, forced, gap, heading, nothing, plotted
from calibtui._core.condition import PHASES
from calibtui._core.text import percent
from calibtui._stats.influence import Finding


def tiers(frame: Frame, options: Options) -> Answer:
    by = comparing.without(options.by, *RUNG_KEYS)
    parts = scored_parts(frame, by)
    if not parts:
        return nothing(frame)
    rungs, _ = ladder(frame.scored)
    several = len(rungs) > 1
    # Points do not tangle as lines do, so with one each, all are drawn alike.
    drawn, crowded = plotted(parts)
    alike = bool(crowded) and not several
    table, series, values, titles, gaps = [], [], [], [], []
    for part in parts:
        for rung, rows in rungs.of(part.scored):
            accuracy = average(rows, rows.passed)
            confidence = average(rows, rows.probability)
            gaps.append(own_figure("overconfidence", rows, options))
            titles.append(f"{part.title} on {rung}" if several else part.title)
            cells = [part.title, *[rung] * several, f"{rows.episodes:,}", percent(accuracy)]
            cells += [percent(confidence), *comparing.cells(gaps[-1], gap)]
            table.append(Row(cells, rows.rows))
            values.append(
                comparing.record(
                    part.keys,
                    rung=rung,
                    n=rows.episodes,
                    accuracy=accuracy,
                    confidence=confidence,
                    overconfidence=gaps[-1],
                )
            )
            if alike or part in drawn:
                labels = [rung] if several else [part.title] * alike
                name = "" if alike else part.title
                series.append(Series(name, [accuracy], [confidence], labels=labels))
    if alike:
        x, y = ([getattr(each, axis)[0] for each in series] for axis in "xy")
        series, crowded = [Series("", x, y, labels=titles)], []
    marks, marked = predicted.marks(frame)
    series += marks
    sentence = comparing.verdict(
        titles,
        gaps,
        options.intervals,
        up="Confidence exceeds accuracy for {}.",
        down="Confidence falls short of accuracy for {}.",
        neither="Confidence is nowhere clearly above or below accuracy.",
        tasks="tasks on a rung" if several else "tasks",
    )
    headings = [heading(by), *["rung"] * several, "n", "passed", "says", "over", "95%"]
    return Answer(
        Plot(Axis("Accuracy", (0, 1), True), Axis("Confidence", (0, 1), True), series, True),
        Table(headings, table, 1 + several),
        sentence + forced(parts),
        [*basis(frame), *comparing.corrected(gaps), *crowded, *marked],
        {"points": values},
    )


def bars(frame: Frame, options: Options) -> Answer:
    paths = paths_of(frame, options.by)
    if not paths:
        return nothing(frame)
    parts = [path.part for path in paths]
    drawn, crowded = plotted(parts)
    phases = [phase for phase in PHASES if any(phase in path.forecasts for path in paths)]
    table, values, gaps, titles = [], [], [], []
    heights: dict[str, list[tuple[int, Finding]]] = {}
    for path in paths:
        found = {
            "accuracy": comparing.weighted_rate(
                path.passed, path.units, path.episode, options.intervals
            )
        }
        at = {phase: path.rows.only(phase=phase) for phase in path.forecasts}
        found |= {phase: own_figure("confidence", rows, options) for phase, rows in at.items()}
        gaps.append(own_figure("overconfidence", next(iter(at.values())), options))
        titles.append(path.part.title)
        cells = [path.part.title, f"{path.episodes:,}"]
        cells += comparing.cells(found["accuracy"], percent)
        cells += [percent(found[phase].value) if phase in found else NONE for phase in phases]
        table.append(Row(cells, path.rows.rows))
        values.append(comparing.record(path.part.keys, n=path.episodes, **found))
        if path.part in drawn:
            for name, finding in found.items():
                heights.setdefault(name, []).append((drawn.index(path.part), finding))
    series = [
        Series(
            "passed" if name == "accuracy" else name.upper(),
            [place for place, _ in heights[name]],
            [each.value or 0.0 for _, each in heights[name]],
            "bars",
            [each.interval for _, each in heights[name]],
        )
        for name in ("accuracy", *phases)
        if name in heights
    ]
    sentence = comparing.verdict(
        titles,
        gaps,
        options.intervals,
        up="The first forecast exceeds accuracy for {}.",
        down="The first forecast falls short of accuracy for {}.",
        neither="The first forecast is nowhere clearly above or below accuracy.",
    )
    name = heading(comparing.without(options.by, "phase", "step"))
    return Answer(
        Plot(
            Axis(name.capitalize(), categories=[part.title for part in drawn]),
            Axis("Accuracy and confidence", (0, 1), percent=True),
            series,
        ),
        Table([name, "n", "passed", "95%", *map(str.upper, phases)], table),
        sentence + forced(parts),
        [*basis(frame), *left_out(paths), *comparing.corrected(gaps), *crowded],
        {"groups": values},
    )
