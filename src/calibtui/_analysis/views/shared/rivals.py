"""Own confidence against the others', as a predictor of one's own outcomes."""

import numpy as np

from calibtui._analysis.figure import Axis, Interval, Plot, Series
from calibtui._analysis.panel import Answer, Panel, Row, Table
from calibtui._analysis.views.shared.grid import MOST_PAIRED, Grid, on_grid
from calibtui._analysis.views.shared.numbers import around, cell, with_interval
from calibtui._analysis.wording import decimal, span
from calibtui._stats.crossed import known_mean
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import student_t
from calibtui._stats.rival_forecasts import FEWEST_OF_A_KIND, FEWEST_SHARED, Lead, Rivals, rivals
from calibtui._stats.sample import defined
from calibtui._stats.verdicts import Verdict, from_interval, verdicts, why_withheld


def _answer(grid: Grid) -> Answer | str:
    found = rivals(grid.confidence, grid.passed)
    crowd, another = found.over_consensus, found.over_another
    usable = np.flatnonzero(~np.isnan(found.own))
    if not len(usable):
        return (
            f"Too little to tell. A participant needs {FEWEST_SHARED} shared tasks, with "
            f"{FEWEST_OF_A_KIND} passes and {FEWEST_OF_A_KIND} failures."
        )

    def interval(value: float, error: float) -> Interval | None:
        return around(value, error) if grid.options.intervals and error > 0 else None

    tests = grid.tested(
        _tests(grid, found), lambda case: _tests(case, rivals(case.confidence, case.passed))
    )
    over_crowd, over_another = (test.interval for test in tests.values())
    own, consensus = float(known_mean(found.own)), float(known_mean(found.consensus))
    means = [cell(own), cell(consensus), cell(crowd.mean, signed=True), span(over_crowd)]
    means.append(cell(another.mean, signed=True))
    rows, each = [Row(("mean", *means), grid.behind(*usable))], []
    for who in np.argsort(-crowd.each, kind="stable").tolist():
        lead = interval(crowd.each[who], crowd.errors[who])
        cells = [grid.names[who], cell(found.own[who]), cell(found.consensus[who])]
        cells += [cell(crowd.each[who], signed=True), span(lead)]
        rows.append(Row([*cells, cell(another.each[who], signed=True)], grid.behind(who)))
        each.append(
            {
                "participant": grid.names[who],
                "tasks": int(found.items[who]),
                "own": defined(found.own[who]),
                "consensus": defined(found.consensus[who]),
                "over_consensus_interval": lead,
                "over_another": defined(another.each[who]),
                "over_another_interval": interval(another.each[who], another.errors[who]),
            }
        )
    sentence = f"On average, own confidence has an AUROC of {cell(own)}."
    for (rival, test), sign in zip(tests.items(), verdicts(list(tests.values())), strict=True):
        sentence += _compared(test, sign, rival)
    points = Series(
        "",
        found.consensus[usable].tolist(),
        found.own[usable].tolist(),
        labels=[grid.names[who] for who in usable],
    )
    # One scale for both, so that the diagonal is always in view.
    scale = min(*points.x, *points.y), max(*points.x, *points.y)
    axes = Axis("AUROC of the others' consensus", scale), Axis("own AUROC", scale)
    figure = Plot(*axes, [points], diagonal=True)
    notes = [
        "Lead is own AUROC less the consensus's. Over one is own AUROC less that of one "
        "other participant's confidence, averaged over the others.",
        "This says whose forecast to use, and does not test self-knowledge: a consensus averages "
        "noise away, and whoever reads difficulty best leads without knowing itself.",
    ]
    values = {
        "own": own,
        "consensus": consensus,
        "over_consensus": crowd.mean,
        "over_consensus_interval": over_crowd,
        "over_another": defined(another.mean),
        "over_another_interval": over_another,
        "participants": each,
    }
    table = Table(("participant", "own", "consensus", "lead", "95%", "over one"), rows)
    return Answer(figure, table, sentence, notes, values)


def _tests(grid: Grid, found: Rivals) -> dict[str, Finding]:
    def test(lead: Lead) -> Finding:
        if not (grid.options.intervals and lead.mean_error > 0):
            return Finding(defined(lead.mean))
        tasks = int(found.items.max())
        half = student_t(tasks - 1) * lead.mean_error
        return from_interval(lead.mean, (lead.mean - half, lead.mean + half), tasks)

    return {
        "the others' consensus": test(found.over_consensus),
        "a typical other participant": test(found.over_another),
    }


def _compared(lead: Finding, sign: Verdict, rival: str) -> str:
    if lead.value is None:
        return ""
    if sign is None:
        return f" No verdict against {rival}: {why_withheld(lead, decimal, 'its lead')}."
    how = {1: "It beats", -1: "It trails", 0: "It is not clearly apart from"}[sign]
    if lead.interval is None:
        how = "It differs from"
    return f" {how} {rival}: {with_interval(lead.value, lead.interval, signed=True)}."


PANEL = Panel(
    "Consensus",
    "Own confidence against the others'",
    "A participant's outcomes are ranked by its own confidence, by each other participant's on "
    "the tasks that the two share, and by the mean of the others' confidence ranks. Differences "
    "in AUROC are paired, with intervals over tasks by DeLong's method.",
    on_grid(_answer, most=MOST_PAIRED),
)
