"""Confidence beside accuracy: for each tier, and at each phase."""

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import (
    average,
    bootstrapped_figure,
    by_family,
    large_groups,
    non_empty,
    scored_parts,
    tested_figure,
)
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.capability import predicted
from calibtui._analysis.views.capability.rungs import RUNG_KEYS, ladder
from calibtui._analysis.wording import NONE, empty_answer, gap, heading, plotted, sample_notes
from calibtui._core.text import listed, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.influence import Finding
from calibtui._stats.verdicts import Verdict, verdicts


def tiers(frame: Frame, options: Options) -> Answer:
    by = comparing.without(options.by, *RUNG_KEYS)
    parts = scored_parts(frame, by)
    if not parts:
        return empty_answer(frame)
    rungs, _ = ladder(frame.scored)
    several = len(rungs) > 1
    # Points do not tangle as lines do, so with one each, all are drawn alike.
    drawn, crowded = plotted(parts)
    alike = bool(crowded) and not several
    table, series, values, titles, gaps = [], [], [], [], []
    for part in parts:
        for rung, whole in rungs.of(part.frame):
            rows = whole.scored
            accuracy = average(rows, rows.passed)
            confidence = average(rows, rows.probability)
            gaps.append(tested_figure("overconfidence", whole, options))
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
        series, crowded = (
            [
                Series(name, [x[i] for i in at], [y[i] for i in at], labels=[titles[i] for i in at])
                for name, at in (by_family(titles) or {"": range(len(titles))}).items()
            ],
            [],
        )
    marks, marked = predicted.marks(frame)
    series += marks
    # A rung has fewer tasks than the whole, so it can fail to show a bias that the whole does.
    large = large_groups(parts) if several and options.intervals else []
    overall = [tested_figure("overconfidence", part.frame, options) for part in large]
    sentence = comparing.verdict(
        titles,
        gaps,
        options.intervals,
        up="Confidence exceeds accuracy for {}.",
        down="Confidence falls short of accuracy for {}.",
        neither="Confidence is not clearly above or below accuracy on any one tier."
        if several
        else "Confidence is not clearly above or below accuracy.",
        show=gap,
        name="overconfidence",
        tasks="tasks in a tier" if several else "tasks",
        beside=overall,
    )
    sentence += _over_all_rungs(large, verdicts([*overall, *gaps])[: len(overall)])
    # Strong models would crowd into one corner of the whole square.
    least = min((value for one in series for value in (*one.x, *one.y)), default=0)
    ends = int(10 * min(least, 0.5)) / 10, 1
    headings = [heading(by), *["tier"] * several, "n", "passed", "confidence", "overconf.", "95%"]
    return Answer(
        Plot(Axis("accuracy", ends, True), Axis("confidence", ends, True), series, True),
        Table(headings, table, 1 + several),
        sentence,
        [*sample_notes(frame), *comparing.corrected([*gaps, *overall]), *crowded, *marked],
        {"points": values},
    )


def _over_all_rungs(parts: list[Part], sides: list[Verdict]) -> str:
    """Return a sentence on bias over all rungs together, if it is clear."""
    named = {
        word: [part.title for part, each in zip(parts, sides, strict=True) if each == side]
        for side, word in ((1, "too high"), (-1, "too low"))
    }
    claims = [f"{word} for {listed(who, 2)}" for word, who in named.items() if who]
    return f" Over all tiers together it is {', and '.join(claims)}." if claims else ""


def bars(frame: Frame, options: Options) -> Answer:
    parts = non_empty(comparing.across_phases(frame, options.by))
    if not parts:
        return empty_answer(frame)
    drawn, crowded = plotted(parts)
    phases = [str(phase) for phase in frame.scored.values("phase")]
    table, values, gaps, firsts = [], [], [], []
    heights: dict[str, list[tuple[int, Finding]]] = {}

    for part in parts:
        at = {phase: rows for phase in phases if len(rows := part.scored.only(phase=phase))}
        most = max(rows.episodes for rows in at.values())
        first = next(phase for phase, rows in at.items() if 2 * rows.episodes >= most)
        found = {"accuracy": comparing.pass_rate(at[first], options.intervals)}
        cells = [
            part.title,
            f"{at[first].episodes:,}",
            *comparing.cells(found["accuracy"], percent),
        ]
        for phase in phases:
            cells.append(NONE)
            if phase in at:
                found[phase] = bootstrapped_figure("confidence", at[phase], options)
                cells[-1] = percent(found[phase].value)
                # Episodes that reach a phase are not like the rest, so it has its own pass rate.
                if not np.array_equal(np.sort(at[phase].episode), np.sort(at[first].episode)):
                    own = comparing.pass_rate(at[phase], options.intervals)
                    found[f"accuracy_at_{phase}"] = own
                    cells[-1] += f" ({percent(own.value)})"
        gaps.append(tested_figure("overconfidence", part.frame.only(phase=first), options))
        firsts.append(first.upper())
        table.append(Row(cells, part.scored.rows))
        values.append(comparing.record(part.keys, n=at[first].episodes, **found))
        if part in drawn:
            for name, finding in found.items():
                heights.setdefault(name, []).append((drawn.index(part), finding))
    names = {"accuracy": "passed"}
    for phase in phases:
        names |= {phase: phase.upper(), f"accuracy_at_{phase}": f"passed after {phase.upper()}"}
    series = [
        Series(
            words,
            [place for place, _ in heights[name]],
            [each.value or 0.0 for _, each in heights[name]],
            "bars",
            [each.interval for _, each in heights[name]],
        )
        for name, words in names.items()
        if name in heights
    ]
    subject = f"{firsts[0]} confidence" if len(set(firsts)) == 1 else "The first forecast"
    sentence = comparing.verdict(
        [part.title for part in parts],
        gaps,
        options.intervals,
        up=f"{subject} exceeds accuracy for {{}}.",
        down=f"{subject} falls short of accuracy for {{}}.",
        neither=f"{subject} is not clearly above or below accuracy.",
        show=gap,
        name="overconfidence",
    )
    notes = sample_notes(frame)
    if any("(" in cell for row in table for cell in row.cells[4:]):
        notes.append(
            "A phase that rests on other episodes, or weighs them otherwise, has its own pass rate"
            " in brackets. Compare it with that."
        )
    name = heading(comparing.without(options.by, "phase", "step"))
    return Answer(
        Plot(
            Axis(name, categories=[part.title for part in drawn]),
            Axis("accuracy and confidence", (0, 1), percent=True),
            series,
        ),
        Table([name, "n", "passed", "95%", *map(str.upper, phases)], table),
        sentence,
        [*notes, *comparing.corrected(gaps), *crowded],
        {"groups": values},
    )
