"""Adapts a frame's scored rows to `_stats`, and runs the tests that several views share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, product
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from calibtui._analysis.panel import Options
from calibtui._core.text import listed
from calibtui._forecasts.frame import Frame, Part
from calibtui._forecasts.groups import family_of
from calibtui._stats.bootstrap import RANKING, bootstrap_intervals, seeded
from calibtui._stats.discrimination import auroc
from calibtui._stats.influence import Finding, InfluenceEstimate, Units, mean
from calibtui._stats.sample import Floats, Sample, dense, make_sample
from calibtui._stats.summary import figure_of, headline_finding
from calibtui._stats.verdicts import AS_SCORED, BALANCED, Case, cases, combined, large_enough

K = TypeVar("K")


def scored_parts(frame: Frame, by: Sequence[str]) -> list[Part]:
    return non_empty(frame.groups(by))


def non_empty(parts: Iterable[Part]) -> list[Part]:
    return [part for part in parts if len(part.scored)]


def large_groups(parts: Sequence[Part]) -> list[Part]:
    """Return the groups that are large enough for a sentence to name, or to take its range from."""
    return list(compress(parts, large_enough([part.scored.tasks for part in parts])))


def tested(
    measure: Callable[..., Finding], options: Options, *frames: Frame, attempts: bool = False
) -> Finding:
    """Runs `measure` on each frame's scored rows, in every case that a verdict must survive.

    Give it the frames with their ungraded rows. Those of two frames may go opposite ways. With
    `attempts`, it is run on each frame's `attempts` instead, whatever their forecasts.
    """
    own = [
        cases(ungraded=not f.graded.all(), forced=False) if attempts else f.cases for f in frames
    ]

    def found(*each: Case) -> Finding:
        supposed = [frame.supposing(case) for frame, case in zip(frames, each, strict=True)]
        rows = [frame.attempts if attempts else frame.scored for frame in supposed]
        return measure(*rows) if all(map(len, rows)) else Finding()

    if not options.intervals:
        return found(*[AS_SCORED] * len(frames))
    alike = {case: found(*[case] * len(frames)) for case in dict.fromkeys(chain(*own))}
    ways = product(*([case for case in each if case.ungraded is not None] for each in own))
    return combined(alike | {each: found(*each) for each in ways if len(set(each)) > 1})


def tested_together(
    found: Mapping[K, Finding],
    again: Callable[[Frame], Mapping[K, Finding]],
    frame: Frame,
    options: Options,
) -> dict[K, Finding]:
    """Attach every other case to findings that come from one analysis, as `tested` does.

    `again` repeats the analysis in each case.
    """
    every = {case: again(frame.supposing(case)) for case in frame.cases[1:] if options.intervals}
    every = {AS_SCORED: found} | every
    return {
        key: combined({case: each.get(key, Finding()) for case, each in every.items()})
        for key in found
    }


def tested_figure(name: str, frame: Frame, options: Options) -> Finding:
    """Compute `bootstrapped_figure` in every case that a verdict must survive."""
    if name == "overconfidence" and frame.tally.balanced:
        return replace(bootstrapped_figure(name, frame.scored, options), p=None, barred=BALANCED)
    return tested(lambda rows: bootstrapped_figure(name, rows, options), options, frame)


def units_of(rows: Frame) -> Units:
    return Units(np.ones(len(rows)), rows.task, rows.people)


def by_probability(rows: Frame, *, seeds: bool = False) -> tuple[Frame, Sample]:
    """Sort scored rows by rising forecast, and make a sample in that same order.

    With `seeds`, the independent unit is the repeat of the whole set, and not the task.
    """
    rows = rows.take(np.lexsort((rows.task, rows.probability)))
    episode, unit = map(dense, (rows.episode, rows.repeat if seeds else rows.task))
    counts = int(episode.max()) + 1, int(unit.max()) + 1
    return rows, Sample(rows.probability, rows.passed, episode, unit, *counts)


def average(rows: Frame, values: ArrayLike) -> float:
    return float(np.mean(np.asarray(values)))


def overconfidence(rows: Frame) -> InfluenceEstimate:
    return mean(rows.probability - rows.passed, units_of(rows), swing=1.0)


def brier(rows: Frame) -> InfluenceEstimate:
    swing = average(rows, np.abs(2 * rows.probability - 1))
    return mean((rows.probability - rows.passed) ** 2, units_of(rows), swing)


def auroc_estimate(rows: Frame) -> InfluenceEstimate | None:
    return auroc(rows.probability, rows.passed, units_of(rows))


def bootstrapped_figure(
    name: str, rows: Frame, options: Options, stated: Floats | None = None
) -> Finding:
    """Compute a statistic of one set of scored rows, with the interval that the overview gives it.

    `stated` stands in for the rows' own forecasts. For a difference, see `influence`.
    """
    p, y = rows.probability if stated is None else stated, rows.passed
    figure = figure_of(name, p, y, units_of(rows))
    if figure is None or not options.intervals:
        return Finding(figure.value if figure else None)
    sample = make_sample(p, y, rows.episode.tolist(), rows.task.tolist())
    intervals = bootstrap_intervals(sample, seeded(options.seed), ranking=name in RANKING)
    return headline_finding(name, figure, intervals.get(name))


def on_shared_tasks(first: Frame, second: Frame) -> tuple[Frame, Frame]:
    return (
        first.take(np.isin(first.task, second.task)),
        second.take(np.isin(second.task, first.task)),
    )


def bonferroni_over_pairs(finding: Finding, groups: int) -> Finding:
    """Multiply p by the number of pairs (Bonferroni), since the data chose which to look at."""
    pairs = groups * (groups - 1) // 2
    otherwise = {
        case: bonferroni_over_pairs(each, groups) for case, each in finding.otherwise.items()
    }
    p = None if finding.p is None else min(1.0, finding.p * pairs)
    return replace(finding, p=p, otherwise=otherwise)


def different_tasks(parts: Sequence[Part]) -> str:
    """Return a warning, with a leading space, if the groups were scored on different tasks."""
    done = np.bincount(np.concatenate([np.unique(part.scored.task) for part in parts]))
    common, every = int((done == len(parts)).sum()), int(np.count_nonzero(done))
    if common == every:
        return ""
    return (
        f" The groups were scored on different tasks ({common:,} of {every:,} are common to all),"
        " so their figures are not like for like."
    )


def titles(parts: Sequence[Part], chosen: Sequence[bool]) -> str:
    """Name the chosen groups if they are few, and otherwise count them."""
    names = [part.title for part, is_chosen in zip(parts, chosen, strict=True) if is_chosen]
    if len(names) == len(parts) > 2:
        return f"all {len(parts):,} groups"
    return listed(names) if len(names) <= 2 else f"{len(names):,} of {len(parts):,} groups"


def by_family(names: Sequence[str]) -> dict[str, Sequence[int]]:
    """Sort many models' places by family, for a colour each. Empty where that would not help."""
    places: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        places.setdefault(family_of(name), []).append(at)
    return dict(places) if 1 < len(places) <= min(len(names) // 2, 10) else {}
