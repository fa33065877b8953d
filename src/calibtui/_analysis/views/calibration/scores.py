"""Calibration as single numbers: ECE, the Brier and log scores, and a leaderboard."""

import math
from collections.abc import Sequence
from dataclasses import asdict, astuple

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import (
    auroc_estimate,
    average,
    bonferroni_over_pairs,
    bootstrapped_figure,
    brier,
    by_probability,
    different_tasks,
    large_groups,
    on_shared_tasks,
    scored_parts,
    tested,
    titles,
    units_of,
)
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import (
    MOST_PLOTTED,
    NONE,
    decimal,
    empty_answer,
    gap,
    heading,
    plotted,
    sample_notes,
    score,
    span,
)
from calibtui._core.text import counted, listed, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.calibration import (
    LOG_CLIP,
    corp,
    ece,
    log_score,
    make_bins,
    smooth_ece,
)
from calibtui._stats.influence import Finding, mean
from calibtui._stats.verdicts import BALANCED, verdict, verdicts


def _ece(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    found: dict[Part, dict[str, float | None]] = {}
    tests = dict.fromkeys(parts, Finding())
    for part in parts:
        sample = by_probability(part.scored)[1]
        floor = high = None
        if options.intervals:  # the floor is simulated, which takes as long as an interval
            group = part.measured(ranking=False, seed=options.seed, equal_mass=options.equal_mass)
            floor, high = group.summary.ece_floor, group.summary.ece_floor_high
            tests[part] = group.findings["ece"]
        found[part] = {
            "ece": ece(make_bins(sample, equal_mass=options.equal_mass)),
            "ece_floor": floor,
            "ece_floor_high": high,
            "smooth_ece": smooth_ece(sample),
        }
    shown, notes = plotted(parts)
    x = list(range(len(shown)))
    series = [Series("ECE", x, [found[part]["ece"] or 0.0 for part in shown], "bars")]
    if options.intervals:
        floors = [found[part]["ece_floor_high"] or 0.0 for part in shown]
        series.append(Series("if calibrated, at most (95%)", x, floors, "bars", tone="reference"))
    lines = [
        Row([part.title, f"{part.scored.episodes:,}", *map(score, one.values())], part.scored.rows)
        for part, one in found.items()
    ]
    notes.append(
        "By luck alone, a calibrated forecaster has an ECE of “noise” on average, and one "
        "above “limit” 5% of the time."
    )
    notes += ["Bins are of equal mass."] if options.equal_mass else []
    return Answer(
        Plot(Axis("", categories=[part.title for part in shown]), Axis("ECE"), series),
        Table((heading(options.by), "n", "ECE", "noise", "limit", "smooth"), lines),
        _beside_floor(found, tests, options),
        [*sample_notes(frame), *notes],
        {"groups": [{**p.keys, "n": p.scored.episodes, **one} for p, one in found.items()]},
    )


def _beside_floor(
    found: dict[Part, dict[str, float | None]], tests: dict[Part, Finding], options: Options
) -> str:
    parts = large_groups(list(found))
    low, high = (score(end(found[part]["ece"] or 0.0 for part in parts)) for end in (min, max))
    facts = f"ECE is {low}" if low == high else f"ECE runs from {low} to {high}"
    if not options.intervals:
        return f"{facts}. Its noise floor comes with the intervals."
    findings = [tests[part] for part in parts]
    if all(each.p is None for each in findings):
        return f"{facts}. {comparing.too_little(findings, undefined='there are too few tasks')}"
    sides = verdicts(findings)
    claims = comparing.withheld([part.title for part in parts], findings, sides, score, "ECE")
    if 1 in sides:
        who = f": {titles(parts, [side == 1 for side in sides])}" if parts[1:] else ""
        claims.insert(0, f"That is clearly more than perfect calibration would show{who}.")
    if not claims:
        return f"{facts}, no more than chance could give a perfectly calibrated forecaster."
    return " ".join([f"{facts}.", *claims])


def _gain_on_constant(rows: Frame) -> Finding:
    """Test how much lower the Brier score is than that of always saying the pass rate."""
    p, y = rows.probability, rows.passed
    swing = 2 * float(((p - y.mean()) ** 2).mean() ** 0.5)
    if rows.tally.balanced:
        return Finding(barred=BALANCED)
    return mean((y.mean() - y) ** 2 - (p - y) ** 2, units_of(rows), swing).finding()


def _scores(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return empty_answer(frame)
    lines, records, splits, wrong = [], [], [], 0
    for part in parts:
        rows, sample = by_probability(part.scored)
        split, log, clipped = corp(sample), log_score(sample), log_score(sample, LOG_CLIP)
        certain = int((rows.probability == ~rows.passed).sum())
        figures = [*map(score, astuple(split)), "∞" if certain else score(log), score(clipped)]
        lines.append(Row([part.title, *figures], rows.rows))
        records.append(
            {**part.keys, "n": rows.episodes, **asdict(split)}
            | {"log_score": log if math.isfinite(log) else None, "certain_and_wrong": certain}
            | {"log_score_clipped": clipped}
        )
        splits.append(split)
        wrong += certain
    notes = [
        "Brier = MCB − DSC + UNC: miscalibration, discrimination and uncertainty. The fit is to"
        " these same outcomes, so a small sample raises both MCB and DSC.",
        f"“Clipped” is the log score with forecasts held to {LOG_CLIP:.0%}–{1 - LOG_CLIP:.0%}.",
    ]
    if wrong:
        notes.append(f"∞: {counted(wrong, 'forecast')} of 0% or 100% proved wrong.")
    x, y = [s.miscalibration for s in splits], [s.discrimination for s in splits]
    across, up = ((0.0, 1.05 * max(0.01, *each)) for each in (x, y))
    marks = Series("", x, y, labels=[part.title for part in parts])
    sentence = comparing.verdict(
        [part.title for part in parts],
        [tested(_gain_on_constant, options, part.frame) for part in parts],
        options.intervals,
        up="The forecasts of {} score better than always saying the pass rate.",
        down="The forecasts of {} score worse than always saying the pass rate.",
        neither="The forecasts are not clearly better or worse than always saying the pass rate.",
        show=comparing.fine,
        name="the gain in Brier score",
    )
    return Answer(
        Plot(Axis("miscalibration", across), Axis("discrimination", up), [marks], True),
        Table((heading(options.by), "Brier", "MCB", "DSC", "UNC", "log", "clipped"), lines),
        sentence,
        [*sample_notes(frame), *notes],
        {"groups": records, "clip": LOG_CLIP},
    )


def _leaderboard(frame: Frame, options: Options) -> Answer:
    scores = {part: brier(part.scored).value for part in scored_parts(frame, options.by)}
    if not scores:
        return empty_answer(frame)
    large = sorted(large_groups(list(scores)), key=scores.__getitem__)
    parts = [*large, *(part for part in scores if part not in large)]
    rounded = [round(scores[part], 12) for part in large]
    ranks = [*(rounded.index(each) + 1 for each in rounded), *[None] * (len(parts) - len(large))]
    intervals = [bootstrapped_figure("brier", part.scored, options).interval for part in parts]
    lines, records = [], []
    for part, rank, interval in zip(parts, ranks, intervals, strict=True):
        rows, ranking = part.scored, auroc_estimate(part.scored)
        accuracy, confidence = average(rows, rows.passed), average(rows, rows.probability)
        auroc = ranking.value if ranking else None
        cells = [f"{rank or NONE} {part.title}", score(scores[part]), span(interval, score)]
        cells += [f"{rows.episodes:,}", percent(accuracy), gap(confidence - accuracy)]
        lines.append(Row([*cells, decimal(auroc)], rows.rows))
        records.append(
            {**part.keys, "rank": rank, "n": rows.episodes, "tasks": rows.tasks}
            | {"brier": scores[part], "brier_interval": interval, "accuracy": accuracy}
            | {"confidence": confidence, "overconfidence": confidence - accuracy, "auroc": auroc}
        )
    names = [part.title for part in large]
    few = len(large) <= MOST_PLOTTED
    x = Axis("", categories=names) if few else Axis("place")
    places = [place + (not few) for place in range(len(large))]
    marks = Series("", places, [scores[part] for part in large], intervals=intervals[: len(large)])
    warning = different_tasks(large)
    notes = ["Brier also rewards a pass rate near 0% or 100%; Scores splits that off."]
    notes += [f"{NONE}: too few tasks to be ranked."] * (len(large) < len(parts))
    return Answer(
        Plot(x, Axis("Brier (lower is better)"), [marks]),
        Table((heading(options.by), "Brier", "95%", "n", "passed", "overconf.", "AUROC"), lines),
        _lead(large, scores[large[0]], options) + warning,
        [*sample_notes(frame), *notes],
        {"groups": records, "same_tasks": not warning},
    )


def _lead(parts: Sequence[Part], lowest: float, options: Options) -> str:
    leader, *others = parts
    if not others:
        return f"{leader.title} has a Brier score of {score(lowest)}."
    facts = f"{leader.title} has the lowest Brier score, {score(lowest)}."
    if not options.intervals:
        return facts

    def lead(ours: Frame, theirs: Frame) -> Finding:
        ours, theirs = on_shared_tasks(ours, theirs)
        return brier(theirs).minus(brier(ours)).finding() if len(ours) else Finding()

    leads = [
        bonferroni_over_pairs(tested(lead, options, leader.frame, o.frame), len(parts))
        for o in others
    ]
    if all(each.p is None for each in leads):
        return f"{facts} It shares too few tasks with any other for a comparison."
    sides = [verdict(each) for each in leads]

    def whom(side: int) -> str:
        names = [other.title for other, each in zip(others, sides, strict=True) if each == side]
        return listed(names) if len(names) <= 2 else f"{len(names):,} of the other {len(others):,}"

    places = ((-1, "behind"), (1, "ahead of"))
    claims = " and ".join(f"clearly {word} {whom(side)}" for side, word in places if side in sides)
    if not claims and 0 in sides:
        claims = f"not clearly ahead of {whom(0)}"
    against = [f"it against {other.title}" for other in others]
    doubts = comparing.withheld(against, leads, sides, comparing.fine, "its lead")
    return " ".join([facts, *[f"On shared tasks it is {claims}."] * bool(claims), *doubts])


ECE = Panel(
    "ECE",
    "Expected calibration error, beside its noise floor",
    "ECE is the gap between each bin's mean forecast and its pass rate, weighted by count. Chance"
    " alone makes it large in a small sample, so it stands beside what perfect calibration would"
    " show on the same forecasts, found by simulation. Smooth ECE (Błasiok and Nakkiran) uses a"
    " Gaussian kernel in place of bins; the floor is not for it.",
    _ece,
    needs_probabilities=True,
)
SCORES = Panel(
    "Scores",
    "The Brier score, its split, and the log score",
    "Brier is the mean squared error. CORP splits it by the isotonic fit: MCB is what recalibrating"
    " would save, DSC is what the recalibrated forecasts gain on a constant, and UNC is the score"
    " of that constant. Above the diagonal, the forecasts beat the constant. The log score is the"
    " mean of −ln(the chance given to what happened). One certainty that is wrong makes it"
    " infinite, and it is shown so, beside a clipped score that is named as such.",
    _scores,
    needs_probabilities=True,
)
LEADERBOARD = Panel(
    "Leaderboard",
    "Groups in order of Brier score",
    "Each group is scored on its own tasks, with a bootstrap interval over tasks. The leader is"
    " then set against each other group on the tasks that the two share, and is called clearly"
    " ahead or behind at 5% over every possible pair (Bonferroni), as the data chose the leader.",
    _leaderboard,
    compares=True,
    needs_probabilities=True,
)
