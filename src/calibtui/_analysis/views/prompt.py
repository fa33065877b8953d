"""Whether the way of asking changes the answer.

`contrast` sets each condition against the baseline, on shared items. `regression` fits all
participants at once, and tests whether its effects differ by domain or by model.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from calibtui._analysis.figure import Axis, Blank, Figure, Plot, Series
from calibtui._analysis.measures import scored_parts, tested, tested_together
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table, View
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import (
    NONE,
    decimal,
    empty_answer,
    forced_warning,
    gap,
    heading,
    p_value,
    plotted,
    sample_notes,
)
from calibtui._core.text import counted, listed, one_line, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats import influence
from calibtui._stats.discrimination import gamma
from calibtui._stats.influence import Finding, InfluenceEstimate, Units, distinct
from calibtui._stats.regression import Effect, RegressionData, WaldTest, interaction, prompt_effects
from calibtui._stats.sample import Bools, Floats, Ints, dense
from calibtui._stats.verdicts import holm, verdicts
from calibtui._store.columns import distinct as combinations

NEEDS = (
    "This needs a participant who met the same tasks under two conditions. Run them again with "
    "another --variant, or import a table with a condition column."
)
_BASELINES = ("default", "neutral", "baseline", "control", "none", "")


class Prompts(NamedTuple):
    codes: Ints  # of each row; the lower, the better its claim to be a baseline
    names: list[str]


def prompts_of(rows: Frame) -> Prompts:
    """Number the distinct (condition, variant) pairs, with the likeliest baseline first.

    An observer's wording is its own, so it can differ within one condition of the solver's.
    """
    condition, variant = rows.column("condition"), rows.column("variant")
    codes, first = combinations(condition.codes, variant.codes)
    pairs = [
        (str(condition.values[condition.codes[row]]), str(variant.values[variant.codes[row]]))
        for row in first.tolist()
    ]
    labels = [label for label, _ in pairs]
    names = [label if labels.count(label) == 1 else f"{label}/{word}" for label, word in pairs]

    def precedence(code: int) -> tuple[bool, bool, int, int]:
        label, word = (each.lower() for each in pairs[code])
        word = word.removesuffix(" with-answer").removesuffix(" yes-no").removesuffix(" token")
        tasks = distinct(rows.task[codes == code])
        return label not in _BASELINES, word not in _BASELINES, label.count(", "), -tasks

    order = sorted(range(len(names)), key=precedence)
    return Prompts(np.argsort(order)[codes], [one_line(names[code]) or "none" for code in order])


def items_of(rows: Frame) -> Ints:
    """Return the code on which each row is paired: its participant and task.

    Pooled people seldom meet a task twice, so for them it is the task alone.

    The codes mean the same in every sub-frame.
    """
    if rows.people is not None:
        return rows.task
    return rows.column("participant").codes * (int(rows.whole.task.max()) + 1) + rows.task


def item_weights(rows: Frame, item: Ints) -> Floats:
    """Weight rows so that an item's episodes share a weight of 1.

    Uneven repeats then do not pass for an effect.
    An episode's forecasts do not share its weight, since their number depends on how it went.
    """
    item = dense(item)
    attempts = combinations(rows.episode, rows.column("participant").codes)[1]
    return 1 / np.bincount(item[attempts])[item]


class Measure(NamedTuple):
    name: str
    noun: str
    method: str
    figure: Callable[[Floats, Bools, Units], InfluenceEstimate | None]
    show: Callable[[float], str]
    widest: float  # that a change can be
    in_points: bool = False


MEASURES = (
    Measure(
        "confidence",
        "confidence",
        "The mean forecast.",
        lambda p, _, units: influence.mean(p, units),
        percent,
        1.0,
        in_points=True,
    ),
    Measure(
        "gap",
        "overconfidence",
        "Confidence minus accuracy. Lower is not better for one who is already underconfident.",
        lambda p, y, units: influence.mean(p - y, units, swing=1.0),
        gap,
        2.0,
        in_points=True,
    ),
    Measure(
        "ECE",
        "ECE",
        "ECE in ten equal-width bins. Noise adds to ECE, and more so where forecasts are spread "
        "out, so the interval is widened by what it could add to either side.",
        influence.ece,
        decimal,
        1.0,
    ),
    Measure(
        "gamma",
        "gamma",
        "Goodman and Kruskal's gamma between confidence and correctness.",
        gamma,
        decimal,
        2.0,
    ),
)


@dataclass(frozen=True, eq=False)
class _Contrast:
    part: Part
    condition: str
    baseline: str
    before: float | None
    after: float | None
    change: Finding
    rows: Frame


def contrast(measure: Measure, frame: Frame, options: Options) -> Answer:
    by = comparing.without(options.by, "condition", "variant")
    parts = scored_parts(frame, by)
    found = [each for part in parts for each in _contrasts(measure, part, options)]
    if not found:
        return empty_answer(frame, NEEDS if parts else "")
    changes = [each.change for each in found]
    show_change = gap if measure.in_points else comparing.signed
    mixed = len({each.baseline for each in found}) > 1
    names = {each: each.condition + f" vs {each.baseline}" * mixed for each in found}
    table, values = [], []
    for each, p in zip(found, holm([change.p for change in changes]), strict=True):
        ends = (NONE if end is None else measure.show(end) for end in (each.before, each.after))
        cells = [each.part.title, names[each], f"{each.rows.tasks:,}", "→".join(ends)]
        cells += [*comparing.cells(each.change, show_change), p_value(p)]
        table.append(Row(cells, each.rows.rows))
        values.append(
            comparing.record(
                each.part.keys,
                condition=each.condition,
                baseline=each.baseline,
                tasks=each.rows.tasks,
                before=each.before,
                after=each.after,
                change=each.change,
                holm=p,
            )
        )
    compared = list(dict.fromkeys(each.part for each in found))
    drawn, crowded = plotted(compared)
    sentence = comparing.verdict(
        [f"{each.condition} ({each.part.title})" for each in found],
        changes,
        options.intervals,
        up=f"Against the baseline, {measure.noun} is higher under {{}}.",
        down=f"Against the baseline, {measure.noun} is lower under {{}}.",
        neither=f"No condition clearly changes {measure.noun}; the intervals show how large a "
        "change could have been missed.",
        tasks="tasks met under both conditions",
        show=show_change,
        name="the change",
    )
    notes = [
        *sample_notes(frame),
        f"Baseline: {listed(list(dict.fromkeys(c.baseline for c in found)))}.",
    ]
    used = frame.take(np.isin(frame.rows, np.concatenate([each.rows.rows for each in found])))
    if unpaired := frame.scored.episodes - used.episodes:
        notes.append(f"Left out: {counted(unpaired, 'episode')} with no match to pair with.")
    if measure.name != "confidence":
        failing = used.take(~used.passed).tasks
        notes.append(f"{counted(failing, 'task')} of {used.tasks:,} had any failure.")
    return Answer(
        _figure(measure, [each for each in found if each.part in drawn]),
        Table([heading(by), "condition", "tasks", measure.name, "change", "95%", "p"], table, 2),
        sentence + forced_warning(compared),
        [*notes, *comparing.corrected(changes), *crowded],
        {"contrasts": values},
    )


def _contrasts(measure: Measure, part: Part, options: Options) -> Iterator[_Contrast]:
    stated = part.frame.take(~np.isnan(part.frame.probability))
    prompts = prompts_of(stated)
    sides = [stated.take(prompts.codes == code) for code in range(len(prompts.names))]

    def figures(*pair: Frame) -> list[InfluenceEstimate | None]:
        shared = _on_shared_items(*pair)
        return [_figure_of(measure, rows) if len(rows) else None for rows in shared]

    def change(*pair: Frame) -> Finding:
        before, after = figures(*pair)
        if before is None or after is None:
            return Finding()
        return after.minus(before).finding(options.intervals, (-measure.widest, measure.widest))

    for code, side in enumerate(sides):
        # Runs on another task set may have a baseline of their own.
        pairs = (_on_shared_items(other.scored, side.scored) for other in sides[:code])
        baseline, pair = next(((n, p) for n, p in enumerate(pairs) if len(p[0])), (None, ()))
        if baseline is None:
            continue
        before, after = figures(*pair)
        yield _Contrast(
            part,
            prompts.names[code],
            prompts.names[baseline],
            before.value if before else None,
            after.value if after else None,
            tested(change, options, sides[baseline], side),
            stated.take(np.isin(stated.rows, np.concatenate([rows.rows for rows in pair]))),
        )


def _on_shared_items(first: Frame, second: Frame) -> tuple[Frame, Frame]:
    ours, theirs = items_of(first), items_of(second)
    return first.take(np.isin(ours, theirs)), second.take(np.isin(theirs, ours))


def _figure_of(measure: Measure, rows: Frame) -> InfluenceEstimate | None:
    units = Units(item_weights(rows, items_of(rows)), rows.task, rows.people)
    return measure.figure(rows.probability, rows.passed, units)


def _figure(measure: Measure, found: list[_Contrast]) -> Figure:
    found = [each for each in found if each.change.value is not None]
    if not found:
        return Blank("Gamma needs a pass and a failure with different forecasts in each condition.")
    conditions = list(dict.fromkeys(each.condition for each in found))
    parts = list(dict.fromkeys(each.part for each in found))
    series = []
    for place, part in enumerate(parts):
        own = [each for each in found if each.part is part]
        aside = (place - (len(parts) - 1) / 2) * 0.12
        series.append(
            Series(
                part.title,
                [conditions.index(each.condition) + aside for each in own],
                [each.change.value or 0.0 for each in own],
                intervals=[each.change.interval for each in own],
            )
        )
    return Plot(
        Axis("condition", (-0.5, len(conditions) - 0.5), categories=conditions),
        Axis(f"change in {measure.noun}", percent=measure.in_points),
        series,
        levels=[0.0],
    )


_REGRESSION_NEEDS = (
    f"{NEEDS} If its conditions were run on different tasks, filter to one task set."
)
_FACTORS = {"domain": "domain", "model": "participant"}


@dataclass(frozen=True, eq=False)
class _Fit:
    part: Part
    rows: Frame
    baseline: str
    effects: dict[str, Effect]
    interactions: dict[str, WaldTest]

    @property
    def tests(self) -> dict[tuple[str, str], Finding]:
        effects = {(self.baseline, name): one.finding for name, one in self.effects.items()}
        joints = {("", name): Finding(j.chi2, p=j.p) for name, j in self.interactions.items()}
        return effects | joints


def regression(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, [])
    fits = [fit for part in parts if (fit := _fit(part, options))]
    if not fits:
        return empty_answer(frame, _REGRESSION_NEEDS if parts else "")

    def named(fit: _Fit, term: str) -> str:
        return f"{term} ({fit.part.title})" if len(parts) > 1 else term

    table, series, titles, findings, joints = [], [], list[str](), [], {}
    for fit in fits:
        tests = tested_together(fit.tests, partial(_tests, options), fit.part.frame, options)
        for name in fit.effects:
            finding = tests[fit.baseline, name]
            cells = [named(fit, name), *comparing.cells(finding, comparing.fine)]
            table.append(Row([*cells, "", p_value(finding.p)], fit.rows.rows))
            series.append(
                Series("", [len(titles)], [finding.value or 0.0], intervals=[finding.interval])
            )
            titles.append(named(fit, name))
            findings.append(finding)
        for factor, joint in fit.interactions.items():
            test = f"χ²({joint.degrees}) = {decimal(joint.chi2)}"
            cells = [named(fit, f"prompt × {factor}"), NONE, NONE, joint.untested or test]
            table.append(Row([*cells, p_value(joint.p)], fit.rows.rows))
            joints[named(fit, factor)] = tests["", factor]
    sentence = comparing.verdict(
        titles,
        findings,
        options.intervals,
        up="Confidence minus correctness is higher under {}.",
        down="Confidence minus correctness is lower under {}.",
        neither="No prompt clearly moves confidence minus correctness.",
        undefined="the prompts cannot be told apart from the participants",
        show=comparing.fine,
        name="the effect",
    )
    signs = dict(zip(joints, verdicts(list(joints.values())), strict=True))
    tested = [name for name, joint in joints.items() if joint.p is not None]
    if differing := [name for name in tested if signs[name]]:
        sentence += f" The effect differs by {listed(differing)}."
    elif unclear := [name for name in tested if signs[name] == 0]:
        sentence += f" It was not shown to differ by {' or '.join(unclear)}."
    if shaky := [name for name in tested if signs[name] is None]:
        sentence += f" Whether it differs by {listed(shaky)} depends on what was left out."
    notes = [
        *sample_notes(frame),
        f"Baseline: {listed(list(dict.fromkeys(f.baseline for f in fits)))}.",
    ]
    if unshared := frame.scored.episodes - sum(fit.rows.episodes for fit in fits):
        notes.append(
            f"Left out: {counted(unshared, 'episode')} with no match under each of the "
            "participant's other conditions."
        )
    notes.append(
        "The table's p is unadjusted; the sentence applies Holm's method to the prompts and to "
        "the interactions. The result is about these participants, not others like them."
    )
    return Answer(
        Plot(
            Axis("condition", (-0.5, len(titles) - 0.5), categories=titles),
            Axis("effect on confidence − correctness", percent=True),
            series,
            levels=[0.0],
        ),
        Table(["term", "b", "95%", "test", "p"], table),
        sentence + forced_warning([fit.part for fit in fits]),
        notes,
        {"fits": [_values(fit) for fit in fits]},
    )


def _complete(rows: Frame) -> Frame:
    """Keep each participant's conditions that share most tasks, on the tasks met under them all."""
    who = rows.column("participant").codes
    prompt, item = prompts_of(rows).codes, combinations(who, rows.task)[0]
    arm, _ = combinations(who, prompt)
    cells = combinations(item, prompt)[1]
    paired = np.bincount(item[cells])[item] > 1
    size = np.bincount(arm[cells], paired[cells])[arm]
    largest = np.zeros(who.max() + 1)
    np.maximum.at(largest, who, size)
    # A pilot on a few tasks must not shrink everything else to those tasks.
    kept = paired & (size * 2 > largest[who])
    cells = cells[kept[cells]]
    arms = cells[np.unique(arm[cells], return_index=True)[1]]
    met = np.bincount(item[cells], minlength=item.max() + 1)[item]
    return rows.take(
        kept & (met > 1) & (met == np.bincount(who[arms], minlength=len(largest))[who])
    )


def _tests(options: Options, case: Frame) -> dict[tuple[str, str], Finding]:
    fit = _fit(Part({}, "", case), options) if len(case.scored) else None
    return fit.tests if fit else {}


def _fit(part: Part, options: Options) -> _Fit | None:
    rows = _complete(part.scored)
    if not len(rows):
        return None
    prompts, who = prompts_of(rows), dense(rows.column("participant").codes)
    weight = item_weights(rows, combinations(who, rows.task, prompts.codes)[0])
    data = RegressionData(
        rows.probability - rows.passed, weight, dense(rows.task), prompts.codes, who
    )
    effects = prompt_effects(data, intervals=options.intervals)
    if effects[0].finding.value is None:
        return None
    interactions = {
        name: interaction(data, dense(rows.column(key).codes))
        if options.intervals
        else WaldTest(untested="not run")
        for name, key in _FACTORS.items()
    }
    named = dict(zip(prompts.names[1:], effects, strict=True))
    return _Fit(part, rows, prompts.names[0], named, interactions)


def _values(fit: _Fit) -> dict[str, object]:
    return comparing.record(
        fit.part.keys,
        n=fit.rows.episodes,
        tasks=fit.rows.tasks,
        baseline=fit.baseline,
        effects={
            name: {**effect.finding.record(), "standard_error": effect.error}
            for name, effect in fit.effects.items()
        },
        interactions={name: asdict(joint) for name, joint in fit.interactions.items()},
    )


_PAIRED = (
    " Each condition is set against the baseline (the default or neutral one, else the largest) "
    "on the tasks that the same participant met under both, each weighing alike. Intervals take "
    "the task as the unit, and p is adjusted over the table by Holm's method."
)

VIEW = View(
    "prompt",
    "Does the prompt matter?",
    (
        *(
            Panel(
                measure.name[0].upper() + measure.name[1:],
                f"Change in {measure.noun} between conditions",
                measure.method + _PAIRED,
                partial(contrast, measure),
                conditions="own",
                equal_width=measure.name == "ECE",
                needs_probabilities=measure.name in ("gap", "ECE"),
            )
            for measure in MEASURES
        ),
        Panel(
            "Regression",
            "Confidence minus correctness, by prompt",
            "Least squares of confidence minus correctness on prompt and participant, on the "
            "tasks that a participant met under all its conditions, with standard errors "
            "clustered by task. Each interaction is added in turn and tested by Wald's statistic. "
            "Its p comes from Hotelling's T², since χ² rejects too often with few tasks.",
            regression,
            needs_probabilities=True,
            conditions="own",
        ),
    ),
)
