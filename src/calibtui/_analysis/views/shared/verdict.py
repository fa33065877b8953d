"""The test of self-knowledge: confidence against outcome, with difficulty held fixed.

It is the one test in this view that shared difficulty and unequal ability cannot pass by
themselves.
"""

import numpy as np

from calibtui._analysis.figure import Axis, Interval, Plot, Series
from calibtui._analysis.panel import Answer, Panel, Row, Table
from calibtui._analysis.views.shared.grid import Claim, Grid, on_grid
from calibtui._analysis.views.shared.numbers import around, cell, with_interval
from calibtui._analysis.wording import span
from calibtui._core.text import counted, listed
from calibtui._stats.intervals import student_t
from calibtui._stats.private_signal import (
    BLOCKS,
    FEWEST_ITEMS,
    FEWEST_OF_A_KIND,
    FEWEST_PARTICIPANTS,
    PrivateSignal,
    private_signal,
)
from calibtui._stats.sample import defined

MARGIN = 0.02  # outcomes that are not quite logistic in one difficulty can leave this much
SMALL = 0.1
_FOUND: dict[str | None, str] = {"some": "private"}  # either says that there is self-knowledge
_NEEDS = (
    f"{FEWEST_ITEMS} tasks that {FEWEST_PARTICIPANTS} or more participants met, with "
    f"{FEWEST_OF_A_KIND} passes, {FEWEST_OF_A_KIND} failures and {FEWEST_OF_A_KIND} confidences "
    "other than its usual one"
)


def _answer(grid: Grid) -> Answer | str:
    found = private_signal(grid.confidence, grid.passed, grid.rng())
    usable = ~np.isnan(found.private)
    if not usable.any():
        return f"Too little to tell. A participant needs {_NEEDS}."
    order = np.argsort(-found.private, kind="stable")[: usable.sum()].tolist()
    interval = _interval(found.mean_private, found.mean_error)
    spans = [_interval(*each) for each in zip(found.private, found.errors, strict=True)]
    verdict, sentence = _verdict(grid, found, interval)
    claim = Claim(_FOUND.get(verdict, verdict), found.mean_private)
    if why := grid.why_withheld(claim, _claim, "the correlation with difficulty held fixed"):
        verdict, sentence = None, f"No verdict on self-knowledge: {why}."

    means = cell(found.mean_plain), cell(found.mean_private), span(interval)
    tasks = int((np.sum(~np.isnan(grid.passed), 0) >= FEWEST_PARTICIPANTS).sum())
    rows = [Row(("mean", *means, f"{tasks:,}"), grid.behind(*order))]
    each = []
    for who in [*order, *np.flatnonzero(~usable).tolist()]:
        name, items = grid.names[who], int(found.items[who])
        cells = cell(found.plain[who]), cell(found.private[who]), span(spans[who])
        rows.append(Row((name, *cells, f"{items:,}"), grid.behind(who)))
        figures = {"plain": defined(found.plain[who]), "private": defined(found.private[who])}
        each.append({"participant": name, "tasks": items, **figures, "interval": spans[who]})
    points = Series(
        "",
        found.plain[order].tolist(),
        found.private[order].tolist(),
        intervals=[spans[who] for who in order],
        labels=[grid.names[who] for who in order],
    )
    axes = Axis("plain correlation"), Axis("private: difficulty fixed")
    notes = [
        "Plain is the correlation of confidence ranks with outcomes. Private is the same with "
        f"difficulty held fixed: 0 if confidence knows only what all share. Tasks that fewer than "
        f"{FEWEST_PARTICIPANTS} met are not used."
    ]
    if not usable.all():
        notes.append(
            f"Not measured: {counted(int((~usable).sum()), 'participant')} without {_NEEDS}."
        )
    values = {
        "verdict": verdict,
        "plain": found.mean_plain,
        "private": found.mean_private,
        "interval": interval,
        "participants": each,
    }
    table = Table(("participant", "plain", "private", "95%", "tasks"), rows)
    return Answer(Plot(*axes, [points], levels=[0]), table, sentence, notes, values)


def _interval(value: float, error: float) -> Interval | None:
    return around(value, error, student_t(BLOCKS - 1))


def _claim(grid: Grid) -> Claim | None:
    found = private_signal(grid.confidence, grid.passed, grid.rng())
    if np.isnan(found.mean_private):
        return None
    verdict, _ = _verdict(grid, found, _interval(found.mean_private, found.mean_error))
    return Claim(_FOUND.get(verdict, verdict), found.mean_private)


def _verdict(grid: Grid, found: PrivateSignal, interval: Interval | None) -> tuple[str | None, str]:
    figures = (
        f"confidence correlates {cell(found.mean_plain)} with a participant's own outcomes on "
        f"average, and {with_interval(found.mean_private, interval)} with difficulty held fixed."
    )
    if interval is None:
        return None, f"No verdict without intervals: {figures}"
    if interval[0] > MARGIN:
        claim = f"There is {'a little ' * (interval[1] < SMALL)}self-knowledge"
        return "private", f"{claim} beyond shared difficulty: {figures}{_caveat(grid)}"
    if names := _standing_out(grid, found):
        claim = f"Self-knowledge is clear only in {listed(names)}"
        return "some", f"{claim}: {figures}{_caveat(grid)}"
    if interval[1] < -MARGIN:
        return "inverse", f"Beyond shared difficulty, confidence points the wrong way: {figures}"
    if interval[1] < SMALL:
        return "shared", f"Little or no self-knowledge beyond shared difficulty: {figures}"
    return "unclear", f"These data cannot tell self-knowledge from shared difficulty: {figures}"


def _standing_out(grid: Grid, found: PrivateSignal) -> list[str]:
    """Name the participants who show self-knowledge individually, which a mean can hide.

    Misfit does not cancel for one alone, so the bar is higher.
    """
    tested = np.count_nonzero(~np.isnan(found.private))
    t = student_t(BLOCKS - 1, 0.025 / tested)
    return [grid.names[who] for who in np.flatnonzero(found.private - t * found.errors > SMALL)]


def _caveat(grid: Grid) -> str:
    if grid.rows.values("phase") != ["pre"]:
        return " These forecasts saw the attempt, so this is not foresight."
    if grid.rows.tally.reasoned:
        return " Some were made with reasoning on, and may come from solving the task first."
    return ""


PANEL = Panel(
    "Verdict",
    "What confidence knows beyond shared difficulty",
    "Each participant's confidence ranks are correlated with its outcomes, holding fixed the "
    "others' mean confidence and a weighted count of everyone who passed the task, itself "
    "included. Among tasks with the same count, who passed says nothing more about difficulty, so "
    "a confidence that knows only difficulty and its own general ability scores 0. The mean "
    f"weighs participants by their tasks. Intervals are from a jackknife over {BLOCKS} blocks of "
    f"tasks, and self-knowledge is claimed only where the mean's lies above {MARGIN}.",
    on_grid(_answer, fewest=FEWEST_PARTICIPANTS),
)
