"""The confidence at which to accept, stop early or hand over, judged on held-out tasks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import average, scored_parts, tested_together, units_of
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import (
    empty_answer,
    forced_warning,
    heading,
    plotted,
    sample_notes,
)
from calibtui._core.text import counted, listed, one_line, percent, stated_percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.decisions import Rule, fit_rule, sweep
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import FEWEST_TASKS
from calibtui._stats.sample import Bools, Floats

_GRID = np.arange(101) / 100


@dataclass(frozen=True, eq=False)
class _Choice:
    part: Part
    rows: Frame  # those that decide
    score: Floats  # the confidence that decides each
    advantage: Floats  # of keeping each, over the alternative
    more: dict[str, str | float] = field(default_factory=dict)
    rivals: Sequence[Floats] = ()  # the same, over other alternatives that a fit might pick


class _Words(NamedTuple):
    act: str  # what is done at or above the threshold
    alternative: str
    blind: str  # the two rules that ignore confidence


def accept(frame: Frame, options: Options) -> Answer:
    def choose(frame: Frame) -> list[_Choice]:
        return [
            _Choice(part, rows, rows.probability, _payoff(rows, options))
            for part in scored_parts(frame, options.by)
            for rows in [part.scored]
        ]

    words = _Words("accept", "rejecting all", "accepting all and rejecting all")
    return _threshold_answer(frame, choose(frame), choose, options, words, [_break_even(options)])


def stop(frame: Frame, options: Options) -> Answer:
    def choose(frame: Frame) -> list[_Choice]:
        return [
            _Choice(part, rows, np.nan_to_num(rows.probability, nan=1.0), _payoff(rows, options))
            for part in scored_parts(frame, comparing.without(options.by, "step"))
            for rows in [_lowest(part.frame)]
        ]

    early = frame.take(frame.has("phase", ["pre", "mid"]))
    if len(frame.scored) and not len(early.scored):
        return empty_answer(
            frame, "Stopping early needs PRE or MID forecasts, and these are all POST."
        )
    when = "With no MID forecast, an episode can stop only at PRE, before it starts."
    if "mid" in early.scored.values("phase"):
        when = (
            "An episode stops at its first forecast below the threshold; one that was over before "
            "its first MID counts as going on. The work saved is not priced, so a later stop "
            "looks no worse than an early one."
        )
    notes = [_break_even(options), when]
    words = _Words("go on", "never starting", "always going on and never starting")
    return _threshold_answer(early, choose(early), choose, options, words, notes)


def escalate(frame: Frame, options: Options) -> Answer:
    def choose(frame: Frame) -> list[_Choice]:
        records = _records(frame)
        found = (_handover(part, records, options) for part in scored_parts(frame, options.by))
        return [choice for choice in found if choice]

    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    choices = choose(frame)
    alone = [part.title for part in parts if all(c.part.keys != part.keys for c in choices)]
    whom = one_line(options.escalate_to or "another participant of the same origin", 60)
    if not choices:
        needs = f"{FEWEST_TASKS} tasks shared with {whom}, and no filter that hides them"
        return empty_answer(frame, f"Handing over needs {needs}.")
    takers = list(dict.fromkeys(one_line(str(choice.more["to"])) for choice in choices))
    unshared = sum(choice.part.scored.episodes - choice.rows.episodes for choice in choices)
    notes = [f"Handing over costs {options.handover_cost:g}. It goes to {listed(takers)}."]
    if not options.escalate_to:
        notes[0] += (
            " That is the most accurate other participant, chosen without the held-out tasks."
        )
    if unshared:
        notes.append(f"Left out: {counted(unshared, 'episode')} on tasks that were not shared.")
    if alone:
        notes.append(f"With nobody to hand over to: {listed(alone)}.")
    words = _Words("keep", "always handing over", "never and always handing over")
    return _threshold_answer(frame, choices, choose, options, words, notes)


def _payoff(rows: Frame, options: Options) -> Floats:
    return np.where(rows.passed, 1.0, -options.failure_cost)


def _break_even(options: Options) -> str:
    even = options.failure_cost / (1 + options.failure_cost)
    return f"A calibrated forecaster would break even at {stated_percent(even)}."


def _lowest(frame: Frame) -> Frame:
    """Keep each forecaster's lowest forecast in each episode, or a blank if it had no MID.

    Those that end before a MID are seldom like the rest, and never starting would lose them too.
    """
    short = frame.graded & frame.where(lambda row: row.phase == "mid" and not row.asked)
    rows = frame.take(frame.is_scored | short)
    who = rows.column("participant").codes
    order = np.lexsort((rows.probability, who, rows.episode))
    new = (np.diff(rows.episode[order], prepend=-1) != 0) | (np.diff(who[order], prepend=-1) != 0)
    return rows.take(order[new])


class _Record(NamedTuple):
    solver: str
    origin: str
    tasks: np.ndarray
    rates: Floats


def _records(frame: Frame) -> list[_Record]:
    """Return each solver's pass rate on each task, whether or not it gave a forecast."""
    records = []
    for part in comparing.across_phases(frame.take(frame.graded), ["solver"]):
        _, first = np.unique(part.frame.episode, return_index=True)
        tasks, task = np.unique(part.frame.task[first], return_inverse=True)
        rates = np.bincount(task, part.frame.passed[first]) / np.bincount(task)
        records.append(_Record(str(part.keys["solver"]), str(part.keys["origin"]), tasks, rates))
    return records


def _handover(part: Part, records: Sequence[_Record], options: Options) -> _Choice | None:
    rows, own = part.scored, part.scored.values("solver")
    tasks, task = np.unique(rows.task, return_inverse=True)
    mass, passes = np.bincount(task), np.bincount(task, rows.passed)
    offers: list[tuple[float, int, str, Bools, Floats]] = []
    # A named participant may be of any origin, but its origins are still not pooled.
    for record in records:
        wanted = record.origin == part.keys["origin"]
        if options.escalate_to:
            wanted = record.solver == options.escalate_to
        if not wanted or record.solver in own:
            continue
        at = record.tasks.searchsorted(tasks).clip(0, len(record.tasks) - 1)
        shared, rates = record.tasks[at] == tasks, record.rates[at]
        if shared.sum() >= FEWEST_TASKS:
            lead = float((rates * mass - passes)[shared].sum() / mass[shared].sum())
            offers.append((round(lead, 12), int(shared.sum()), record.solver, shared, rates))
    if not offers:
        return None
    # A lucky few tasks must not make someone the most accurate.
    most = max(offer[1] for offer in offers)
    fair = [offer for offer in offers if offer[1] >= (most if options.escalate_to else most / 2)]
    _, _, name, shared, rates = max(fair, key=lambda offer: offer[:2])
    rows, task = rows.take(shared[task]), task[shared[task]]

    def advantage(rates: Floats) -> Floats:
        return (rows.passed - rates[task]) * (1 + options.failure_cost) + options.handover_cost

    more: dict[str, str | float] = {"to": name}
    more["their_accuracy"] = average(rows, rates[task])
    rivals = [advantage(their) for *_, met, their in fair if met[shared].all()]
    return _Choice(part, rows, rows.probability, advantage(rates), more, rivals)


def _fitted(choices: Sequence[_Choice], options: Options) -> list[tuple[_Choice, Rule]]:
    fitted: list[tuple[_Choice, Rule]] = []
    for choice in choices:
        rule = fit_rule(
            choice.score,
            np.array([choice.advantage, *choice.rivals]),
            units_of(choice.rows),
            swing=1 + options.failure_cost,
            seed=options.seed,
            intervals=options.intervals,
        )
        fitted += [(choice, rule)] if rule else []
    return fitted


def _gains(fitted: Sequence[tuple[_Choice, Rule]]) -> dict[object, Finding]:
    return {tuple(choice.part.keys.values()): rule.gain for choice, rule in fitted}


def _threshold_answer(
    frame: Frame,
    choices: Sequence[_Choice],
    choose: Callable[[Frame], Sequence[_Choice]],
    options: Options,
    words: _Words,
    notes: list[str],
) -> Answer:
    """Fit a threshold to each choice, and build the answer.

    `choose` makes the `choices` again, for each case that a verdict must survive.
    """
    if not choices:
        return empty_answer(frame)
    fitted = _fitted(choices, options)
    if not fitted:
        return empty_answer(
            frame, f"A threshold needs {FEWEST_TASKS} tasks, so as to hold some out."
        )
    tests = tested_together(
        _gains(fitted), lambda case: _gains(_fitted(choose(case), options)), frame, options
    )
    parts, gains = [choice.part for choice, _ in fitted], list(tests.values())
    drawn, crowded = plotted(parts)
    if small := [choice.part.title for choice in choices if choice.part not in parts]:
        notes.append(f"Left out, with under {FEWEST_TASKS} tasks: {listed(small)}.")
    sentence = comparing.verdict(
        [part.title for part in parts],
        gains,
        options.intervals,
        up=f"On unseen tasks, a threshold beats both {words.blind} for {{}}.",
        down="A fitted threshold does worse than ignoring confidence for {}.",
        neither=f"On unseen tasks, no threshold clearly beats both {words.blind}.",
        show=comparing.fine,
        name="the gain",
    )
    marks = []
    if len(fitted) == 1 and 0 < (threshold := fitted[0][1].threshold) <= 1:
        sentence = f"The best fit is to {words.act} at {_cut(threshold)}. {sentence}"
        marks = [(threshold, "best fit")]
    last = "to" if "to" in choices[0].more else "risk"
    return Answer(
        Plot(
            Axis(f"{words.act} at this confidence or above", (0, 1), percent=True),
            Axis(f"gain over {words.alternative}"),
            [_curve(choice, rule) for choice, rule in fitted if choice.part in drawn],
            levels=[0.0],
            marks=marks,
        ),
        Table(
            [heading(options.by), "n", "best fit", "kept", "gain", "95%", last],
            [_row(*each) for each in fitted],
        ),
        sentence + forced_warning(parts),
        [
            *sample_notes(frame),
            f"A pass gains 1 and a failure costs {options.failure_cost:g}. The figure and the "
            "best fit use every task; the rest of the table is on held-out tasks. Gain is per "
            f"episode, over the better of {words.blind}.",
            *notes,
            *comparing.corrected(gains),
            *crowded,
        ],
        {"failure_cost": options.failure_cost, "groups": [_values(*each) for each in fitted]},
    )


def _cut(threshold: float) -> str:
    return "none" if threshold > 1 else f"≥{stated_percent(threshold)}" if threshold else "all"


def _risk(rows: Frame, kept: Bools) -> float | None:
    return float((~rows.passed[kept]).mean()) if kept.any() else None


def _row(choice: _Choice, rule: Rule) -> Row:
    rows = choice.rows
    cells = [choice.part.title, f"{rows.episodes:,}", _cut(rule.threshold)]
    cells.append(percent(average(rows, rule.kept)))
    cells += comparing.cells(rule.gain, comparing.fine)
    taker = one_line(str(choice.more.get("to", "")))
    return Row([*cells, taker or percent(_risk(rows, rule.kept))], rows.rows)


def _values(choice: _Choice, rule: Rule) -> dict[str, object]:
    return comparing.record(
        choice.part.keys,
        n=choice.rows.episodes,
        threshold=rule.threshold if math.isfinite(rule.threshold) else None,
        kept=average(choice.rows, rule.kept),
        risk=_risk(choice.rows, rule.kept),
        worth=rule.worth,
        worth_of_keeping_all=rule.always,
        gain=rule.gain,
        **choice.more,
    )


def _curve(choice: _Choice, rule: Rule) -> Series:
    found = sweep(choice.score, choice.advantage)
    kept = np.searchsorted(-found.threshold, -_GRID + 1e-9, "right")
    worth = np.append(0.0, found.total)[kept]
    name = f"{choice.part.title} ({_cut(rule.threshold)})"
    return Series(name, _GRID.tolist(), worth.tolist(), "line")
