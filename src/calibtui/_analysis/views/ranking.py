"""Whether passes were given higher forecasts than failures: ROC, gamma and signal detection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from calibtui._analysis.figure import (
    Axis,
    Blank,
    Figure,
    Plot,
    Series,
    one_or_multiples,
    probability_axis,
)
from calibtui._analysis.measures import (
    auroc_estimate,
    average,
    bonferroni_over_pairs,
    large_groups,
    on_shared_tasks,
    scored_parts,
    tested,
    tested_figure,
    titles,
    units_of,
)
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table, View
from calibtui._analysis.views import comparing
from calibtui._analysis.views.estimators import ESTIMATORS
from calibtui._analysis.wording import (
    MOST_PLOTTED,
    decimal,
    empty_answer,
    heading,
    p_value,
    sample_notes,
    score,
    span,
)
from calibtui._core.text import counted, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._forecasts.tally import is_binary
from calibtui._stats.discrimination import (
    against_chance,
    auroc_within,
    delong_error,
    roc_curve,
    tied_share,
)
from calibtui._stats.influence import Finding, InfluenceEstimate
from calibtui._stats.signal_detection import Detection, detection
from calibtui._stats.verdicts import Verdict, holm, verdict, verdicts

_MOST_PAIRED = 8  # groups; with more, each is set against the best alone
_MOST_CORNERS = 200
_ONE_CLASS = "This needs a pass and a failure in one group. Add harder or easier tasks."


def _roc(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    areas = {part: auroc_estimate(part.scored) for part in parts}
    findings = {part: tested_figure("auroc", part.frame, options) for part in parts}
    within = _within_sets(parts, options)
    lines, records = [], []
    for part, found in areas.items():
        rows, finding = part.scored, findings[part]
        failures = rows.take(~rows.passed).episodes
        cells = [part.title, score(finding.value), span(finding.interval, score)]
        cells += comparing.cells(within.get(part, Finding()), score) if within else []
        lines.append(Row([*cells, f"{rows.episodes:,}", f"{failures:,}"], rows.rows))
        independent = found is not None and len(rows) == rows.tasks
        records.append(
            {**part.keys, "n": rows.episodes, "failures": failures, "auroc": finding.value}
            | {"interval": finding.interval}
            | ({"within_sets": within[part].record()} if part in within else {})
            | {
                "delong_se": delong_error(found.influence, rows.passed)
                if found and independent
                else None
            }
        )
    defined = {part: found for part, found in areas.items() if found}
    figure = one_or_multiples(
        [(part.title, _curve(part, found.value)) for part, found in defined.items()]
    )
    notes = []
    if any(len(part.scored) > part.scored.tasks for part in defined):
        notes.append("Tasks repeat, so the interval is from resampling whole tasks.")
    notes += ["“In sets” compares only passes and failures from one task set."] * bool(within)
    if undefined := len(parts) - len(defined):
        notes.append(f"No AUROC where all passed or all failed: {counted(undefined, 'group')}.")
    return Answer(
        figure if defined else Blank(_ONE_CLASS),
        Table(
            (
                heading(options.by),
                "AUROC",
                "95%",
                *["in sets", "95%"] * bool(within),
                "n",
                "failed",
            ),
            lines,
        ),
        _verdict("AUROC", findings, within, 0.5, options) if defined else _ONE_CLASS,
        [*sample_notes(frame), *notes],
        {"groups": records},
    )


def _curve(part: Part, area: float) -> Plot:
    x, y = roc_curve(part.scored.probability, part.scored.passed)
    if len(x) > _MOST_CORNERS:
        kept = np.unique((x + y).searchsorted(np.linspace(0, 2, _MOST_CORNERS)))
        x, y = x[kept], y[kept]
    axes = probability_axis("false positive rate"), probability_axis("true positive rate")
    curve = Series("", x.tolist(), y.tolist(), "line", tone="stated")
    return Plot(*axes, [curve], diagonal=True, sides=("", f"AUROC {decimal(area)}"))


def _within_sets(parts: Sequence[Part], options: Options) -> dict[Part, Finding]:
    """Test AUROC within task sets, for the groups that pool several."""

    def within(rows: Frame) -> Finding:
        sets = rows.column("task_set").codes
        found = auroc_within(rows.probability, rows.passed, units_of(rows), sets)
        return against_chance(found, options.intervals)

    pooling = [part for part in parts if len(part.scored.values("task_set")) > 1]
    return {part: tested(within, options, part.frame) for part in pooling}


def _verdict(
    name: str,
    found: dict[Part, Finding],
    within: dict[Part, Finding],
    chance: float,
    options: Options,
) -> str:
    """Say which groups rank better than chance.

    A group that pools task sets is judged within them, since it may only know which set is harder.
    """
    parts = large_groups([part for part, each in found.items() if each.value is not None])
    facts = f"{name} {_extent([found[part] for part in parts])}, where chance gives {chance:g}."
    inside = [within[part] for part in parts if part in within]
    if any(each.value is not None for each in inside):
        whose = "" if len(inside) == len(parts) else " for the groups that have several"
        facts += f" Within task sets, AUROC {_extent(inside)}{whose}."
    if not options.intervals:
        return facts
    # Both figures are moved so that chance gives 0, and the sentence can judge them together.
    findings = [within.get(part, found[part]) for part in parts]
    tests = [
        _less(each, 0.5 if part in within else chance)
        for part, each in zip(parts, findings, strict=True)
    ]
    if all(each.p is None for each in tests):
        return f"{facts} There are too few tasks, passes, failures or distinct forecasts to tell."
    signs, where = verdicts(tests), " within sets" * bool(inside)
    claims = [
        f"Clearly {word} than chance{where}: {titles(parts, [sign == side for sign in signs])}."
        for side, word in ((1, "better"), (-1, "worse"))
        if side in signs
    ]
    claims += comparing.withheld([part.title for part in parts], findings, signs, decimal, "it")
    return " ".join([facts, *(claims or ["That is not clearly different from chance."])])


def _extent(findings: Sequence[Finding]) -> str:
    values = [each.value for each in findings if each.value is not None]
    low, high = (decimal(end(values)) for end in (min, max))
    return f"is {low}" if low == high else f"runs from {low} to {high}"


def _less(finding: Finding, chance: float) -> Finding:
    value = None if finding.value is None else finding.value - chance
    otherwise = {case: _less(each, chance) for case, each in finding.otherwise.items()}
    return replace(finding, value=value, otherwise=otherwise)


@dataclass(frozen=True, eq=False)
class _Pair:
    first: Part
    second: Part
    rows: tuple[Frame, Frame]  # on the tasks that they share
    areas: tuple[float, float]
    difference: Finding


def _pair(first: Part, second: Part, options: Options) -> _Pair | None:
    def areas(*rows: Frame) -> list[InfluenceEstimate]:
        return [
            found
            for each in on_shared_tasks(*rows)
            if len(each) and (found := auroc_estimate(each))
        ]

    def difference(*rows: Frame) -> Finding:
        both = areas(*rows)
        return both[0].minus(both[1]).finding(options.intervals, (-1, 1)) if both[1:] else Finding()

    # Two answers cannot rank as finely as a hundred, so yes/no is not set against percentages.
    alike = bool(first.frame.tally.binary) == bool(second.frame.tally.binary)
    if not alike or len(both := areas(first.scored, second.scored)) < 2:
        return None
    found = tested(difference, options, first.frame, second.frame)
    rows = on_shared_tasks(first.scored, second.scored)
    return _Pair(first, second, rows, (both[0].value, both[1].value), found)


def _paired(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    areas = {
        part: each.value for part in large_groups(parts) if (each := auroc_estimate(part.scored))
    }
    ranked = sorted(areas, key=lambda part: -areas[part])
    every = len(ranked) <= _MOST_PAIRED
    wanted = list(combinations(ranked, 2)) if every else [(ranked[0], p) for p in ranked[1:]]
    pairs = [pair for both in wanted if (pair := _pair(*both, options))]
    if not pairs:
        return empty_answer(
            frame,
            "This needs two groups that each passed some and failed some of the same tasks."
            " Run another participant on them, or group by condition.",
        )
    if every:
        adjusted = holm([pair.difference.p for pair in pairs])
        signs = verdicts([pair.difference for pair in pairs])
        notes = ["p is adjusted for the number of pairs (Holm); the intervals are not."]
    else:
        allowed = [bonferroni_over_pairs(pair.difference, len(ranked)) for pair in pairs]
        adjusted, signs = [each.p for each in allowed], list(map(verdict, allowed))
        notes = [
            f"Each group is set against the best, {ranked[0].title}. Filter to compare others.",
            "p is adjusted for every possible pair (Bonferroni); the intervals are not.",
        ]
    if skipped := len(wanted) - len(pairs):
        notes.append(f"No shared passes and failures on one scale: {counted(skipped, 'pair')}.")
    names = [
        f"{pair.first.title} − {pair.second.title}" if every else pair.second.title
        for pair in pairs
    ]
    lines, records = [], []
    for name, pair, p in zip(names, pairs, adjusted, strict=True):
        found, tasks = pair.difference, pair.rows[0].tasks
        cells = [
            name,
            comparing.fine(found.value),
            span(found.interval, comparing.fine),
            p_value(p),
            f"{tasks:,}",
        ]
        lines.append(Row(cells, np.concatenate([side.rows for side in pair.rows])))
        records.append(
            {"first": pair.first.keys, "second": pair.second.keys, "tasks": tasks}
            | {"aurocs": pair.areas, "difference": found.value, "interval": found.interval}
            | {"p": found.p, "p_adjusted": p}
        )
    return Answer(
        _dots(names, [pair.difference for pair in pairs], Axis("difference in AUROC")),
        Table(("pair" if every else "the best, less", "ΔAUROC", "95%", "p", "tasks"), lines),
        _differences(pairs, signs, options),
        [*sample_notes(frame), *notes],
        {"pairs": records},
    )


def _dots(names: Sequence[str], found: Sequence[Finding], y: Axis) -> Plot:
    few = len(names) <= MOST_PLOTTED
    places = [place + (not few) for place in range(len(names))]
    values, intervals = [each.value or 0.0 for each in found], [each.interval for each in found]
    x = Axis("", categories=names) if few else Axis("row of the table")
    return Plot(x, y, [Series("", places, values, intervals=intervals)], levels=[0.0])


def _differences(pairs: Sequence[_Pair], signs: Sequence[Verdict], options: Options) -> str:
    def size(pair: _Pair) -> float:
        return abs(pair.difference.value or 0.0)

    facts = f"On shared tasks, AUROC differs by {'up to ' * (len(pairs) > 1)}"
    facts += f"{score(max(map(size, pairs)))}."
    if not options.intervals:
        return facts
    if all(pair.difference.p is None for pair in pairs):
        return f"{facts} There are too few tasks, passes, failures or distinct forecasts to tell."
    clear = [pair for pair, sign in zip(pairs, signs, strict=True) if sign]
    names = [f"{pair.first.title} against {pair.second.title}" for pair in pairs]
    findings = [pair.difference for pair in pairs]
    claims = comparing.withheld(names, findings, signs, comparing.fine, "the difference")
    if not clear:
        none = "No difference is clear, which does not show that there is none."
        return " ".join([facts, *(claims or [none])])
    widest = max(clear, key=size)
    order = 1 if (widest.difference.value or 0.0) > 0 else -1
    ahead, behind = (widest.first.title, widest.second.title)[::order]
    higher, lower = (average(rows, rows.passed) for rows in widest.rows[::order])
    claim = f"{ahead} clearly tells its passes from its failures better than {behind} does"
    count = f"; {len(clear):,} of {len(pairs):,} differences are clear" if len(pairs) > 1 else ""
    caution = " It also passes more, which alone can raise AUROC." * (higher > lower)
    return " ".join([facts, f"{claim}{count}.{caution}", *claims])


def _gamma(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    gammas = {p: tested_figure("gamma", p.frame, options) for p in parts}
    findings = {p: each for p, each in gammas.items() if each.value is not None}
    order = sorted(
        findings, key=lambda p: (bool(p.frame.tally.binary), -(findings[p].value or 0.0))
    )
    lines, records = [], []
    for part in [*order, *(part for part in parts if part not in findings)]:
        rows, found = part.scored, findings.get(part, Finding())
        mixed = rows.passed.any() and not rows.passed.all()
        tied = tied_share(rows.probability, rows.passed) if mixed else None
        cells = [part.title, decimal(found.value), span(found.interval), percent(tied)]
        lines.append(Row([*cells, f"{rows.episodes:,}"], rows.rows))
        records.append(
            {**part.keys, "n": rows.episodes, "gamma": found.value}
            | {"interval": found.interval, "tied": tied}
        )
    sentence = "Gamma needs a pass and a failure that were given different forecasts."
    figure: Figure = Blank(sentence)
    if order:
        figure = _dots(
            [p.title for p in order], [findings[p] for p in order], Axis("gamma", (-1, 1))
        )
        sentence = _verdict("Gamma", gammas, _within_sets(parts, options), 0.0, options)
    return Answer(
        figure,
        Table((heading(options.by), "gamma", "95%", "tied", "n"), lines),
        sentence,
        [
            *sample_notes(frame),
            "“Tied” is the share of pass and failure pairs at one forecast. Gamma ignores them.",
        ],
        {"groups": records},
    )


def _hits_and_false_alarms(frame: Frame, options: Options) -> Answer:
    judged = frame.take(frame.where(is_binary))
    parts = scored_parts(judged, options.by)
    if not parts:
        reason = "This needs yes/no judgements. Ask for them with --scale yes-no."
        return empty_answer(frame, reason if len(frame.scored) else "")

    def d_prime(rows: Frame) -> Finding:
        found = _detection(rows).d_prime
        return found.finding(options.intervals) if found else Finding()

    lines, records, findings, points = [], [], [], []
    for part in parts:
        rows, found = part.scored, _detection(part.scored)
        criterion = found.criterion.finding(options.intervals) if found.criterion else Finding()
        hits, alarms = found.hit_rate, found.false_alarm_rate
        findings.append(tested(d_prime, options, part.frame))
        cells = [part.title, f"{rows.episodes:,}", percent(hits.value), percent(alarms.value)]
        cells += [*comparing.cells(findings[-1]), comparing.cells(criterion, comparing.signed)[0]]
        lines.append(Row(cells, rows.rows))
        figures = {"hit_rate": hits, "false_alarm_rate": alarms, "criterion": criterion}
        records.append(
            comparing.record(part.keys, n=rows.episodes, d_prime=findings[-1], **figures)
        )
        if hits.value is not None and alarms.value is not None:
            points.append((alarms.value, hits.value, hits.interval, part.title))
    if not points:
        return empty_answer(judged, "This needs a pass and a failure in one group.")
    x, y, spans, names = zip(*points, strict=True)
    sentence = comparing.verdict(
        [part.title for part in parts],
        findings,
        options.intervals,
        up="A yes comes more often with a pass than with a failure for {}.",
        down="A yes comes more often with a failure than with a pass for {}.",
        neither="A yes is not clearly more or less common with a pass than with a failure.",
        undefined="it takes a pass and a failure, and a yes and a no",
        show=decimal,
        name="d′",
    )
    return Answer(
        Plot(
            Axis("false alarms: failures with a yes", (0, 1), percent=True),
            Axis("hits: passes with a yes", (0, 1), percent=True),
            [Series("", x, y, intervals=spans if len(x) <= 12 else (), labels=names)],
            diagonal=True,
        ),
        Table((heading(options.by), "n", "hits", "false alarms", "d′", "95%", "criterion"), lines),
        sentence,
        [
            *sample_notes(judged),
            "d′ is 0 for guessing. A criterion below 0 leans to yes, as it should where most pass.",
            *comparing.corrected(findings),
        ],
        {"groups": records},
    )


def _detection(rows: Frame) -> Detection:
    return detection(rows.probability > 0.5, rows.passed, units_of(rows))


DETECTION = Panel(
    "Detection",
    "Hits against false alarms, for yes/no judgements",
    "The hit rate is the share of passes that got a yes, and the false-alarm rate the share of"
    " failures. d′ is the distance between the two as normal deviates, and the criterion is minus"
    " their mean. Each cell gets half a count, so both stay finite. A yes is no claim of"
    " certainty, so these judgements have no ECE and no overconfidence.",
    _hits_and_false_alarms,
)


VIEW = View(
    "ranking",
    "Can it tell which it will solve?",
    (
        Panel(
            "ROC",
            "ROC curve: do passes get higher confidence than failures?",
            "AUROC is the area under the curve: the chance that a pass had a higher forecast than a"
            " failure, with ties as half. The interval is from a bootstrap over tasks,"
            " which allows for one task unlike any seen. A result is"
            " called clear at 5% over all the groups (Holm). A group that pools task sets is judged"
            " within them, since it may only know which set is harder.",
            _roc,
        ),
        Panel(
            "Paired",
            "Differences in AUROC on shared tasks",
            "Two groups are compared only on the tasks that both were scored on, each against its"
            " own outcomes. DeLong's terms are differenced task by task, so luck that the two share"
            f" cancels. Up to {_MOST_PAIRED} groups, every pair is tested; with more, each is set"
            " against the best.",
            _paired,
        ),
        Panel(
            "Gamma",
            "Goodman and Kruskal's gamma",
            "Over pairs of a pass and a failure, gamma is (concordant − discordant) / (concordant +"
            " discordant). It ignores tied pairs, so a forecaster who nearly always says the same"
            " can have a high gamma that rests on very few. Intervals are made as for AUROC.",
            _gamma,
        ),
        DETECTION,
        ESTIMATORS,
    ),
)
