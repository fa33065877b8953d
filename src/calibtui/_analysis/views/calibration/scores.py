"""Calibration as single numbers, and the groups in order of one of them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, astuple

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.frame import Frame, Part
from calibtui._analysis.measures import (
    among_pairs,
    area,
    average,
    brier,
    by_probability,
    different_tasks,
    on_shared_tasks,
    own_figure,
    scored_parts,
    titles,
)
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.wording import (
    MOST_PLOTTED,
    basis,
    decimal,
    forced,
    gap,
    heading,
    nothing,
    plotted,
    score,
    span,
)
from calibtui._core.text import counted, percent
from calibtui._stats.calibration import ece, make_bins
from calibtui._stats.scores import LOG_CLIP, corp, log_score, smooth_ece


def _ece(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return nothing(frame)
    found: dict[Part, dict[str, float | None]] = {}
    for part in parts:
        sample = by_probability(part.scored)[1]
        floor = high = None
        if options.intervals:  # the floor is simulated, which takes as long as an interval
            summary = part.frame.summary(
                intervals=False, seed=options.seed, equal_mass=options.equal_mass
            )
            floor, high = summary.ece_floor, summary.ece_floor_high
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
        floors = [found[part]["ece_floor"] or 0.0 for part in shown]
        series.append(Series("if perfectly calibrated", x, floors, "bars", tone="reference"))
    lines = [
        Row([part.title, f"{part.scored.episodes:,}", *map(score, one.values())], part.scored.rows)
        for part, one in found.items()
    ]
    notes.append(
        "“Floor” and “95th” are the mean and 95th percentile of ECE under perfect calibration."
    )
    notes += ["Bins are of equal mass."] if options.equal_mass else []
    return Answer(
        Plot(Axis("", categories=[part.title for part in shown]), Axis("ECE"), series),
        Table((heading(options.by), "n", "ECE", "floor", "95th", "smooth"), lines),
        _beside_floor(found, options) + forced(parts),
        [*basis(frame), *notes],
        {"groups": [{**p.keys, "n": p.scored.episodes, **one} for p, one in found.items()]},
    )


def _beside_floor(found: dict[Part, dict[str, float | None]], options: Options) -> str:
    errors = [one["ece"] or 0.0 for one in found.values()]
    low, high = score(min(errors)), score(max(errors))
    facts = f"ECE is {low}" if low == high else f"ECE runs from {low} to {high}"
    if not options.intervals:
        return f"{facts}. Its noise floor comes with the intervals."
    above = [(one["ece"] or 0.0) > (one["ece_floor_high"] or 0.0) for one in found.values()]
    if not any(above):
        return f"{facts}, no more than chance could give a perfectly calibrated forecaster."
    if len(found) == 1:
        return f"{facts}, more than perfect calibration shows 95 times in 100."
    return (
        f"{facts}. Above the floor's 95th percentile: {titles(list(found), above)}."
        " Chance alone puts one calibrated group in twenty there."
    )


def _scores(frame: Frame, options: Options) -> Answer:
    parts = scored_parts(frame, options.by)
    if not parts:
        return nothing(frame)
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
    better = [s.brier < s.uncertainty - 1e-12 for s in splits]
    who = titles(parts, better) if any(better) else "no group" if len(parts) > 1 else ""
    verdict = f"{who} scored" if who else f"{parts[0].title} scored no"
    return Answer(
        Plot(Axis("miscalibration", across), Axis("discrimination", up), [marks], True),
        Table((heading(options.by), "Brier", "MCB", "DSC", "UNC", "log", "clipped"), lines),
        f"In this sample, {verdict} better than a constant forecast of the pass rate."
        + forced(parts),
        [*basis(frame), *notes],
        {"groups": records, "clip": LOG_CLIP},
    )


def _leaderboard(frame: Frame, options: Options) -> Answer:
    scores = {part: brier(part.scored).value for part in scored_parts(frame, options.by)}
    if not scores:
        return nothing(frame)
    parts = sorted(scores, key=scores.__getitem__)
    rounded = np.round([scores[part] for part in parts], 12)
    ranks = (rounded.searchsorted(rounded) + 1).tolist()
    intervals = [own_figure("brier", part.scored, options).interval for part in parts]
    lines, records = [], []
    for part, rank, interval in zip(parts, ranks, intervals, strict=True):
        rows, ranking = part.scored, area(part.scored)
        accuracy, confidence = average(rows, rows.passed), average(rows, rows.probability)
        auroc = ranking.value if ranking else None
        cells = [f"{rank} {part.title}", score(scores[part]), span(interval, score)]
        cells += [f"{rows.episodes:,}", percent(accuracy), gap(confidence - accuracy)]
        lines.append(Row([*cells, decimal(auroc)], rows.rows))
        records.append(
            {**part.keys, "rank": rank, "n": rows.episodes, "tasks": rows.tasks}
            | {"brier": scores[part], "brier_interval": interval, "accuracy": accuracy}
            | {"confidence": confidence, "overconfidence": confidence - accuracy, "auroc": auroc}
        )
    names = [part.title for part in parts]
    few = len(parts) <= MOST_PLOTTED
    x = Axis("", categories=names) if few else Axis("place")
    places = [place + (not few) for place in range(len(parts))]
    marks = Series("", places, [scores[part] for part in parts], intervals=intervals)
    warning = different_tasks(parts)
    return Answer(
        Plot(x, Axis("Brier (lower is better)"), [marks]),
        Table((heading(options.by), "Brier", "95%", "n", "passed", "over", "AUROC"), lines),
        _lead(parts, scores[parts[0]], options) + warning + forced(parts),
        [*basis(frame), "Brier also rewards a pass rate near 0% or 100%; Scores splits that off."],
        {"groups": records, "same_tasks": not warning},
    )


def _lead(parts: Sequence[Part], lowest: float, options: Options) -> str:
    leader, *others = parts
    if not others:
        return f"{leader.title} has a Brier score of {score(lowest)}."
    facts = f"{leader.title} has the lowest Brier score, {score(lowest)}."
    if not options.intervals:
        return facts
    beaten = 0
    for other in others:
        ours, theirs = on_shared_tasks(leader.scored, other.scored)
        if len(ours):
            found = among_pairs(brier(ours).minus(brier(theirs)).finding(), len(parts))
            beaten += found.p is not None and found.p < 0.05 and (found.value or 0.0) < 0
    if len(others) == 1:
        whom = f"{'' if beaten else 'not '}clearly ahead of {others[0].title}"
    else:
        whom = f"clearly ahead of {beaten or 'none'} of the other {len(others):,}"
    return f"{facts} On shared tasks it is {whom}."


ECE = Panel(
    "ECE",
    "Expected calibration error, beside its noise floor",
    "ECE is the gap between each bin's mean forecast and its pass rate, averaged by weight. Chance"
    " alone makes it large in a small sample, so it stands beside what perfect calibration would"
    " show on the same forecasts, found by simulation. Smooth ECE (Błasiok and Nakkiran) uses a"
    " Gaussian kernel in place of bins; the floor is not for it.",
    _ece,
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
)
LEADERBOARD = Panel(
    "Leaderboard",
    "Groups in order of Brier score",
    "Each group is scored on its own tasks, with a bootstrap interval over tasks. The leader is"
    " then set against each other group on the tasks that the two share, and is called clearly"
    " ahead at 5% over every possible pair (Bonferroni), since the data chose the leader.",
    _leaderboard,
)
