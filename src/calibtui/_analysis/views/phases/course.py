"""What a fixed set of episodes had last said at each step."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from calibtui._analysis.frame import Frame, Part
from calibtui._analysis.measures import units_of
from calibtui._analysis.views.paths import entries
from calibtui._stats.influence import Units, distinct
from calibtui._stats.sample import Bools, Floats, Ints

MOST_STEPS = 80


@dataclass(frozen=True, eq=False)
class Moment:
    step: int | None  # None is POST
    stated: Floats  # of each entry
    counted: Bools  # every entry, except at POST
    running: int  # episodes
    behind: Ints  # the rows that `stated` comes from


@dataclass(frozen=True, eq=False)
class Course:
    """An entry for each forecaster of each episode that had a forecast at the first step."""

    part: Part
    entries: Frame  # a row for each
    passed: Bools
    units: Units
    episodes: int
    moments: list[Moment]
    thinned: bool


def course_of(part: Part) -> Course | None:
    """None without MID forecasts."""
    rows = part.scored
    # An episode that ended before its first MID still belongs, or the quick ones would be lost.
    rows = rows.take(rows.has("kind", rows.only(phase="mid").values("kind")))
    if not len(rows):
        return None
    entry, first = entries(rows)
    when, mid = _when(rows), rows.has("phase", ["mid"])
    enough = distinct(entry[when == 0]) * 2 >= distinct(entry[mid])
    start = 0 if enough else int(when[mid].min())
    cohort = np.bincount(entry, when == start) > 0
    rows = rows.take(cohort[entry] & ((when >= start) | (when < 0)))
    entry, first = entries(rows)
    when, one = _when(rows), rows.take(first)
    steps = np.unique(when[when >= 0])
    kept = np.unique(np.linspace(0, len(steps) - 1, MOST_STEPS).round().astype(np.intp))
    moments = list(_moments(rows, entry, one, steps[kept].tolist()))
    return Course(
        part, one, one.passed, units_of(one), one.episodes, moments, len(kept) < len(steps)
    )


def _when(rows: Frame) -> Ints:
    """0 for PRE and -1 for POST."""
    mid = np.where(rows.has("phase", ["mid"]), np.maximum(rows.step, 1), -1)
    return np.where(rows.has("phase", ["pre"]), 0, mid)


def _moments(rows: Frame, entry: Ints, one: Frame, steps: list[int]) -> Iterator[Moment]:
    when = _when(rows)
    length = one.steps.copy()
    np.maximum.at(length, entry, np.maximum(when, rows.step))
    order = when.argsort(kind="stable")
    ends = when[order].searchsorted([-1, *steps], "right").tolist()
    latest, everyone = np.zeros(len(one), dtype=np.intp), np.ones(len(one), dtype=np.bool_)
    for step, begin, end in zip(steps, ends, ends[1:], strict=False):
        latest[entry[order[begin:end]]] = order[begin:end]  # of repeated places, the last wins
        running = distinct(one.episode[length >= step])
        yield Moment(step, rows.probability[latest], everyone, running, rows.rows[latest])
    if len(after := order[: ends[0]]):
        latest[entry[after]] = after
        counted = np.bincount(entry[after], minlength=len(one)) > 0
        yield Moment(None, rows.probability[latest], counted, 0, rows.rows[latest[counted]])
