"""A stopping rule with a promise, fitted on some tasks and checked on the others."""

from dataclasses import dataclass

import numpy as np

from calibtui._analysis.figure import Axis, Mark, Plot, Series
from calibtui._analysis.measures import non_empty, units_of
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import (
    NONE,
    empty_answer,
    forced_warning,
    heading,
    plotted,
    sample_notes,
    span,
)
from calibtui._core.text import dollars, listed, percent, stated_percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._forecasts.stopping import runs_in
from calibtui._forecasts.tally import MIDS_WEIGH_ALIKE
from calibtui._stats.influence import Finding
from calibtui._stats.stopping import Runs, tasks_needed

_POINTS = 40


@dataclass(frozen=True, eq=False)
class _Checked:
    """A rule fitted to every task, with what such rules did on tasks that they had not seen."""

    part: Part
    runs: Runs
    rows: Frame  # one for each graded run
    threshold: float
    passes_stopped: Finding
    failures_stopped: Finding
    steps_saved: int
    steps: int
    dollars_saved: float | None

    @property
    def share_saved(self) -> float:
        return self.steps_saved / max(self.steps, 1)


def promise(frame: Frame, options: Options) -> Answer:
    mids = frame.only(phase="mid")
    by = ["participant", *comparing.without(options.by, "step")]
    if not (parts := non_empty(mids.groups(by))):
        return empty_answer(mids, "A stopping rule needs MID forecasts of graded episodes.")
    found = [(part, *runs_in(part.frame)) for part in parts]
    needed, most = tasks_needed(options.promise), stated_percent(options.promise)
    rules = [_checked(*one, options) for one in found if one[1].tasks_with_a_pass >= needed]
    if not rules:
        has = max(runs.tasks_with_a_pass for _, runs, _ in found)
        looser = next((one for one in (0.1, 0.2, 0.3, 0.5) if tasks_needed(one) <= has), None)
        offer = f" `--promise {percent(looser)}` needs {tasks_needed(looser)}." if looser else ""
        return empty_answer(
            mids,
            f"There are too few to tell: a promise of {most} needs {needed} tasks with a pass, and"
            f" these are worth {has}.{offer}",
        )
    drawn, crowded = plotted([one.part for one in rules])
    small = [part.title for part in parts if all(part is not one.part for one in rules)]
    widest = min(1.0, 4 * options.promise)
    return Answer(
        Plot(
            Axis("passing runs that are stopped", (0, widest), percent=True),
            Axis("steps saved", percent=True),
            [_curve(one, widest) for one in rules if one.part in drawn],
            marks=[Mark(options.promise, "promise")],
        ),
        Table(
            [heading(options.by), "runs", "below", "passes", "95%", "failures", "steps", "saved"],
            list(map(_row, rules)),
        ),
        _sentence(rules, most) + forced_warning(parts),
        [
            *(note for note in sample_notes(mids) if note != MIDS_WEIGH_ALIKE),
            "The threshold and the figure use every task. The shares of passes and failures"
            " stopped, and the steps and dollars saved, are on held-out tasks. The promise holds"
            " with 95% confidence, for more tasks like these, asked in the same way.",
            *[f"Left out, with under {needed} tasks that have a pass: {listed(small)}."]
            * bool(small),
            *crowded,
        ],
        {"promise": options.promise, "groups": list(map(_values, rules))},
    )


def _checked(part: Part, runs: Runs, each: Frame, options: Options) -> _Checked:
    thresholds, graded = runs.held_out(options.promise, options.seed), each.graded
    stopped, saved = runs.lowest < thresholds, runs.steps_saved(thresholds) * graded

    def rate(among: np.ndarray) -> Finding:
        if not among.any():
            return Finding()
        units, episodes = units_of(each)[among], each.episode[among]
        return comparing.weighted_rate(stopped[among], units, episodes, options.intervals)

    costs = each.take(saved > 0).costs().of_episode * saved[saved > 0] / runs.steps[saved > 0]
    return _Checked(
        part,
        runs,
        each.take(graded),
        runs.threshold(options.promise) or 0.0,
        rate(runs.outcome == 1),
        rate(runs.outcome == 0),
        int(saved.sum()),
        int(runs.steps[graded].sum()),
        None if np.isnan(costs).any() else float(costs.sum()),
    )


def _sentence(rules: list[_Checked], most: str) -> str:
    best = max(rules, key=lambda one: one.share_saved)
    if not best.steps_saved:
        return f"No rule saved a step while promising to stop at most {most} of the passing runs."
    whose = "confidence" if len(rules) == 1 else f"the confidence of {best.part.title}"
    passes, interval = best.passes_stopped.value or 0.0, best.passes_stopped.interval
    within = f" ({span(interval, _share)})" if interval else ""
    money = f", about {dollars(best.dollars_saved)}" if best.dollars_saved else ""
    return (
        f"Stopping once {whose} is below {stated_percent(best.threshold)} stops at most {most} of"
        f" the runs that would have passed. On unseen tasks it stopped {_share(passes)}{within} of"
        f" them and {percent(best.failures_stopped.value)} of the failures, and saved"
        f" {_share(best.share_saved)} of all steps{money}."
        + f" That is the most of the {len(rules)} groups."
        * (len(rules) > 1)
    )


def _share(value: float) -> str:
    return f"{value:.1%}"


def _row(rule: _Checked) -> Row:
    cells = [rule.part.title, f"{len(rule.rows):,}", stated_percent(rule.threshold)]
    cells += [*comparing.cells(rule.passes_stopped, _share), percent(rule.failures_stopped.value)]
    money = NONE if rule.dollars_saved is None else dollars(rule.dollars_saved)
    return Row([*cells, _share(rule.share_saved), money], rule.rows.rows)


def _values(rule: _Checked) -> dict[str, object]:
    names = ("threshold", "passes_stopped", "failures_stopped", "steps_saved", "steps")
    figures = {name: getattr(rule, name) for name in (*names, "dollars_saved")}
    return comparing.record(rule.part.keys, n=len(rule.rows), **figures)


def _curve(rule: _Checked, widest: float) -> Series:
    runs = rule.runs
    lowest, graded = runs.lowest[runs.outcome == 1].clip(0, 1), ~np.isnan(runs.outcome)
    cuts = np.unique(np.quantile(lowest, np.linspace(0, widest, _POINTS), method="lower"))
    x = [float((lowest < cut).mean()) for cut in cuts]
    y = [runs.steps_saved(cut)[graded].sum() / max(rule.steps, 1) for cut in cuts]
    few = len(x) <= _POINTS // 2
    return Series(rule.part.title, x, list(map(float, y)), "line and points" if few else "line")
