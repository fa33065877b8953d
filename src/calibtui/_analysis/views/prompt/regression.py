"""One regression for all participants, and whether its effects differ by domain or by model."""

from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import scored_parts, tested_together
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.prompt.conditions import NEEDS, item_weights, prompts_of
from calibtui._analysis.wording import NONE, basis, decimal, forced, nothing, p_value
from calibtui._core.text import counted, listed
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.influence import Finding
from calibtui._stats.regression import Data, Effect, Joint, interaction, prompt_effects
from calibtui._stats.sample import dense
from calibtui._stats.verdicts import verdicts
from calibtui._store.columns import distinct as combinations

_NEEDS = f"{NEEDS} If its conditions were run on different tasks, filter to one task set."
_FACTORS = {"domain": "domain", "model": "participant"}


@dataclass(frozen=True, eq=False)
class _Fit:
    part: Part
    rows: Frame
    baseline: str
    effects: dict[str, Effect]
    interactions: dict[str, Joint]

    @property
    def tests(self) -> dict[tuple[str, str], Finding]:
        effects = {(self.baseline, name): one.finding for name, one in self.effects.items()}
        joints = {("", name): Finding(j.chi2, p=j.p) for name, j in self.interactions.items()}
        return effects | joints


def answer(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, [])
    fits = [fit for part in parts if (fit := _fit(part, options))]
    if not fits:
        return nothing(frame, _NEEDS if parts else "")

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
    notes = [*basis(frame), f"Baseline: {listed(list(dict.fromkeys(f.baseline for f in fits)))}."]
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
            Axis("Condition", (-0.5, len(titles) - 0.5), categories=titles),
            Axis("Effect on confidence − correctness", percent=True),
            series,
            levels=[0.0],
        ),
        Table(["term", "b", "95%", "test", "p"], table),
        sentence + forced([fit.part for fit in fits]),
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
    data = Data(rows.probability - rows.passed, weight, dense(rows.task), prompts.codes, who)
    effects = prompt_effects(data, intervals=options.intervals)
    if effects[0].finding.value is None:
        return None
    interactions = {
        name: interaction(data, dense(rows.column(key).codes))
        if options.intervals
        else Joint(untested="not run")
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
