"""Pass rate and Brier score down a ladder of difficulty, with their ranges over seeds."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibtui._analysis.figure import Axis, Interval, Plot, Series
from calibtui._analysis.measures import scored_parts, tested, units_of
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import (
    empty_answer,
    heading,
    plotted,
    sample_notes,
    score,
    span,
)
from calibtui._core.text import one_line, percent
from calibtui._forecasts.frame import Frame
from calibtui._stats.influence import Finding, InfluenceEstimate, distinct, mean
from calibtui._stats.sample import Floats

RUNG_KEYS = ("task_set", "tier")
_RISING = (
    *("trivial", "easy", "plain", "medium", "tricky", "hard", "treacherous", "very hard"),
    *("expert", "repo", "frontier"),
)
_NUMBERED = re.compile(r"(?:level|tier|rung)? ?(\d{1,5})")
_FULLEST = 0.8  # of a rung's tasks, for a seed to count


class Measure(NamedTuple):
    name: str
    of_rows: Callable[[Frame], Floats]
    show: Callable[[float], str]
    attempts: bool = False  # it counts each graded episode once, whatever its forecasts


PASS_RATE = Measure("pass rate", lambda rows: rows.passed.astype(float), percent, attempts=True)
BRIER = Measure("Brier", lambda rows: (rows.probability - rows.passed) ** 2, score)


@dataclass(frozen=True)
class Ladder:
    names: dict[tuple[str, str], str]  # by task set and tier, from the easiest

    def __len__(self) -> int:
        return len(self.names)

    def of(self, rows: Frame) -> Iterator[tuple[str, Frame]]:
        """Yield the rungs on which these rows have a scored forecast."""
        found = {key: each for key, each in _split(rows).items() if len(each.scored)}
        return ((name, found[key]) for key, name in self.names.items() if key in found)


def ladder(rows: Frame) -> tuple[Ladder, bool]:
    """Order the tiers and task sets from the easiest.

    Also returns whether the order had to be taken from the pass rates.
    """
    found = _split(rows)
    one_set = len({task_set for task_set, _ in found}) == 1
    sets = {str(part.keys["task_set"]): part.frame for part in rows.partition(RUNG_KEYS[:1])}
    order, observed = _from_easiest(sets)
    names = {}
    for name in order:
        tiers, guessed = _from_easiest({t: each for (s, t), each in found.items() if s == name})
        observed |= guessed
        for tier in tiers:
            words = tier if one_set and tier else " ".join(dict.fromkeys((name, tier)))
            names[name, tier] = one_line(words) or "all"
    return Ladder(names), observed


def answer(measure: Measure, frame: Frame, options: Options) -> Answer:
    by = comparing.without(options.by, *RUNG_KEYS)
    parts = scored_parts(frame, by)
    if not parts:
        return empty_answer(frame)
    rungs, observed = ladder(frame.scored)
    if len(rungs) < 2:
        return empty_answer(frame, "A ladder needs two tiers or task sets, and here there is one.")
    names = list(rungs.names.values())
    drawn, crowded = plotted(parts)
    table, series, values, changes = [], [], [], []

    def figure_of(rows: Frame) -> InfluenceEstimate:
        return mean(measure.of_rows(rows), units_of(rows), swing=1.0)

    def change(first: Frame, last: Frame) -> Finding:
        return figure_of(last).minus(figure_of(first), paired=False).finding(options.intervals)

    for part in parts:
        own = dict(rungs.of(part.frame))
        places, figures, ranges = [], list[InfluenceEstimate](), []
        for rung, whole in own.items():
            rows = whole.attempts if measure.attempts else whole.scored
            figure, seeds = figure_of(rows), _by_seed(rows, measure.of_rows(rows))
            extent: Interval | None = (min(seeds), max(seeds)) if len(seeds) > 1 else None
            places.append(names.index(rung))
            figures.append(figure)
            ranges.append(extent)
            cells = [part.title, rung, f"{rows.episodes:,}", measure.show(figure.value)]
            table.append(Row([*cells, str(len(seeds)), span(extent, measure.show)], rows.rows))
            values.append(
                comparing.record(
                    part.keys, rung=rung, n=rows.episodes, value=figure.value, seeds=seeds
                )
            )
        # Ends that were picked for their pass rates would differ even if the rungs did not.
        changes.append(Finding())
        if len(own) > 1 and not observed:
            first, *_, last = own.values()
            changes[-1] = tested(change, options, first, last, attempts=measure.attempts)
        if part in drawn:
            heights = [figure.value for figure in figures]
            series.append(Series(part.title, places, heights, "line and points", ranges))
    sentence = comparing.verdict(
        [part.title for part in parts],
        changes,
        options.intervals,
        up=f"From the first tier to the last, {measure.name} rises for {{}}.",
        down=f"From the first tier to the last, {measure.name} falls for {{}}.",
        neither=f"From the first tier to the last, {measure.name} does not clearly change.",
        tasks="tasks on both the first tier and the last",
        undefined="no group has two tiers",
        name="the change",
    )
    if observed:
        sentence = (
            f"The tiers, from {names[0]} to {names[-1]}, are sorted by pass rate. "
            "So a slope is partly built in, and is not tested."
        )
    top = 1.0 if measure is PASS_RATE else None
    return Answer(
        Plot(
            Axis("tier", categories=names),
            Axis(measure.name, (0, top) if top else None, percent=bool(top)),
            series,
        ),
        Table([heading(by), "tier", "n", measure.name, "seeds", "range"], table, 2),
        sentence,
        [
            *sample_notes(frame),
            f"A range is over the seeds that cover {_FULLEST:.0%} of the tier's tasks.",
            *comparing.corrected(changes),
            *crowded,
        ],
        {"rungs": names, "ordered_by_pass_rate": observed, "points": values},
    )


def _split(rows: Frame) -> dict[tuple[str, str], Frame]:
    return {
        (str(part.keys["task_set"]), str(part.keys["tier"])): part.frame
        for part in rows.partition(RUNG_KEYS)
    }


def _from_easiest(rungs: dict[str, Frame]) -> tuple[list[str], bool]:
    """Sort rungs by their names where those give an order, and otherwise by pass rate.

    Also returns whether pass rates were used.
    """
    ranks = {name: _rank(name) for name in rungs}
    if len(rungs) < 2 or len(set(ranks.values()) - {None}) == len(rungs):
        return sorted(rungs, key=lambda name: ranks[name] or 0.0), False
    return sorted(rungs, key=lambda name: -rungs[name].attempts.passed.mean()), True


def _rank(name: str) -> float | None:
    words = name.lower().replace("_", " ").replace("-", " ")
    if words in _RISING:
        return _RISING.index(words)
    numbered = _NUMBERED.fullmatch(words)
    return int(numbered[1]) if numbered else None


def _by_seed(rows: Frame, scores: Floats) -> list[float]:
    order = rows.repeat.argsort(kind="stable")
    seeds = np.split(order, np.flatnonzero(np.diff(rows.repeat[order])) + 1)
    return [
        float(scores[seed].mean())
        for seed in seeds
        if distinct(rows.task[seed]) >= _FULLEST * rows.tasks
    ]
