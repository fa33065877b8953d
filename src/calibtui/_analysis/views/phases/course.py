"""What each episode says at each step: its forecast there, or its POST once it has ended.

An earlier forecast is never carried forward. Whether an episode ends soon after a forecast says
how it went, so keeping only those that did would weigh the forecast by its future.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from calibtui._analysis.measures import units_of
from calibtui._analysis.views.paths import entries
from calibtui._forecasts.frame import Frame
from calibtui._stats.influence import Units, distinct
from calibtui._stats.sample import Bools, Floats, Ints

MOST_STEPS = 80


@dataclass(frozen=True, eq=False)
class Moment:
    """The forecasts that count at one step."""

    step: int | None  # None is POST
    stated: Floats  # of each entry
    counted: Bools  # the entries that have a forecast here
    running: int  # episodes
    behind: Ints  # the rows that `stated` comes from


@dataclass(frozen=True, eq=False)
class Course:
    """A group's forecasts step by step.

    It has an entry for each forecaster of each episode that had a forecast at the first step.
    """

    entries: Frame  # a row for each
    passed: Bools
    units: Units
    episodes: int
    moments: list[Moment]
    thinned: bool


def course_of(rows: Frame) -> Course | None:
    """Arrange one group's scored rows by step, or return None without MID forecasts."""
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
    return Course(one, one.passed, units_of(one), one.episodes, moments, len(kept) < len(steps))


def _when(rows: Frame) -> Ints:
    """Return each row's step, with 0 for PRE and -1 for POST."""
    mid = np.where(rows.has("phase", ["mid"]), np.maximum(rows.step, 1), -1)
    return np.where(rows.has("phase", ["pre"]), 0, mid)


def _moments(rows: Frame, entry: Ints, one: Frame, steps: list[int]) -> Iterator[Moment]:
    when = _when(rows)
    length = one.steps.copy()
    np.maximum.at(length, entry, np.maximum(when, rows.step))
    order = when.argsort(kind="stable")
    rising = when[order]
    ends = rising.searchsorted([-1, *steps], "right").tolist()
    posts = np.full(len(one), -1)
    posts[entry[order[: ends[0]]]] = order[: ends[0]]

    def moment(step: int | None, row: Ints, running: int) -> Moment:
        return Moment(step, rows.probability[row], row >= 0, running, rows.rows[row[row >= 0]])

    for step, end in zip(steps, ends[1:], strict=True):
        here = order[rising.searchsorted(step) : end]
        running = length > step
        running[entry[here]] = True
        row = np.where(running, -1, posts)
        row[entry[here]] = here  # of repeated places, the last wins
        yield moment(step, row, distinct(one.episode[running]))
    if ends[0]:
        yield moment(None, posts, 0)
