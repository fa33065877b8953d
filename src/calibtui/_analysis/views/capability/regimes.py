"""Whether calibration on one-shot tasks carries over to agentic ones."""

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import (
    average,
    bootstrapped_figure,
    overconfidence,
    scored_parts,
    tested,
)
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import empty_answer, gap, heading, plotted, sample_notes, score
from calibtui._core.text import listed, percent
from calibtui._forecasts.frame import Frame
from calibtui._stats.influence import Finding

_REGIMES = ("one-shot", "agentic")


def answer(frame: Frame, options: Options) -> Answer:
    by = comparing.without(options.by, "kind")
    groups = scored_parts(frame, by)
    parts = [p for p in groups if "repo" in (kinds := p.scored.values("kind")) and len(kinds) > 1]
    if not parts:
        reason = "This needs a participant with both repo tasks and code or question tasks."
        return empty_answer(frame, reason if groups else "")

    def change(agentic: Frame, one_shot: Frame) -> Finding:
        found = overconfidence(agentic).minus(overconfidence(one_shot), paired=False)
        return found.finding(options.intervals, (-2, 2))

    drawn, crowded = plotted(parts)
    table, series, values, changes = [], [], [], []
    for part in parts:
        agentic = part.scored.has("kind", ["repo"])
        gaps, findings, found = [], [], dict[str, object]()
        for regime, chosen in zip(_REGIMES, (~agentic, agentic), strict=True):
            rows = part.scored.take(chosen)
            error = rows.probability - rows.passed
            gaps.append(overconfidence(rows))
            findings.append(bootstrapped_figure("overconfidence", rows, options))
            accuracy, brier = (average(rows, each) for each in (rows.passed, error**2))
            cells = [part.title, regime, f"{rows.episodes:,}", percent(accuracy), score(brier)]
            table.append(Row([*cells, *comparing.cells(findings[-1], gap)], rows.rows))
            found[regime] = comparing.record(
                {}, n=rows.episodes, accuracy=accuracy, brier=brier, overconfidence=findings[-1]
            )
        repo = part.frame.has("kind", ["repo"])
        changes.append(tested(change, options, part.frame.take(repo), part.frame.take(~repo)))
        cells = [part.title, "change", "", "", "", *comparing.cells(changes[-1], gap)]
        table.append(Row(cells, part.scored.rows))
        values.append(comparing.record(part.keys, **found, change=changes[-1]))
        if part in drawn:
            heights, spans = [each.value for each in gaps], [each.interval for each in findings]
            series.append(Series(part.title, [0, 1], heights, "line and points", spans))
    sentence = comparing.verdict(
        [part.title for part in parts],
        changes,
        options.intervals,
        up="Overconfidence is higher on agentic tasks for {}.",
        down="Overconfidence is lower on agentic tasks for {}.",
        neither="Overconfidence does not clearly differ between one-shot and agentic tasks.",
        tasks="tasks of each kind",
        show=gap,
    )
    notes = [
        *sample_notes(frame),
        "The two sides are different tasks, which may differ in difficulty.",
    ]
    if lacking := [part.title for part in groups if part not in parts]:
        notes.append(f"Left out, with only one side: {listed(lacking)}.")
    return Answer(
        Plot(
            Axis("tasks", (-0.25, 1.25), categories=_REGIMES),
            Axis("overconfidence", percent=True),
            series,
            levels=[0.0],
        ),
        Table([heading(by), "tasks", "n", "passed", "Brier", "overconf.", "95%"], table, 2),
        sentence,
        [*notes, *comparing.corrected(changes), *crowded],
        {"groups": values},
    )
