"""How many steps late a loss is noticed, counting the runs that never notice."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from calibtui._analysis.figure import Axis, Plot, Series, probability_axis
from calibtui._analysis.measures import units_of
from calibtui._analysis.panel import Answer, Options, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.views.chance.sample import nothing_measured, sample_notes, too_few
from calibtui._analysis.wording import MOST_PLOTTED, NONE, heading, rate_span
from calibtui._core.text import counted, percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._runs.measured_chance import Measured
from calibtui._runs.turning_point import loss_in
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import FEWEST_TASKS
from calibtui._stats.sample import Floats

_MOST_NAMED = 2


@dataclass(frozen=True, eq=False)
class _Losses:
    part: Part
    rows: Frame  # one for each lost run
    delays: Floats  # infinite where it never noticed

    def noticed_by(self, delay: float, intervals: bool = True) -> Finding:
        return self._share(self.delays <= delay, intervals)

    def never(self, intervals: bool) -> Finding:
        return self._share(np.isinf(self.delays), intervals)

    @property
    def seen(self) -> list[float]:
        return sorted({0.0, *self.delays[np.isfinite(self.delays)].tolist()})

    @property
    def median(self) -> tuple[float, float, float]:
        """The delay by which half had noticed, and the ends of its interval."""
        shares = [(delay, self.noticed_by(delay)) for delay in self.seen]
        ends = [(delay, one.value, *(one.interval or ())[::-1]) for delay, one in shares]
        value, low, high = (
            next((float(row[0] or 0) for row in ends if (row[at] or 0) >= 0.5), math.inf)
            for at in (1, 2, 3)
        )
        return value, low, high

    def _share(self, happened: np.ndarray, intervals: bool) -> Finding:
        return comparing.weighted_rate(happened, units_of(self.rows), self.rows.episode, intervals)


def noticing(frame: Frame, options: Options) -> Answer:
    failed = frame.take(frame.graded & ~frame.passed)
    measured: dict[int, dict[int, Measured]] = defaultdict(dict)
    for episode, step, one in zip(failed.episode, failed.step, failed.rollouts(), strict=True):
        if one and one.sampled:
            measured[episode][step] = Measured(int(step), *one[:3])
    failed = failed.take(np.isin(failed.episode, list(measured)) & ~np.isnan(failed.probability))
    left_out = Counter[str]()
    parts = comparing.across_phases(failed, ["participant", *options.by])
    groups = [found for part in parts if len((found := _losses(part, measured, left_out)).rows)]
    aside = ", ".join(f"{count:,} {why}" for why, count in left_out.items())
    notes = [*sample_notes(frame), *[f"Failures that are not counted: {aside}."] * bool(aside)]
    if not groups:
        none = too_few([0], "with a run that was lost at a measured step")
        blank = nothing_measured(frame, none)
        return Answer(blank.figure, blank.table, blank.sentence, notes)
    last = max(3.0, *(group.seen[-1] for group in groups))
    table, values = [], []
    for group in groups:
        never, (median, low, high) = group.never(options.intervals), group.median
        enough = options.intervals and group.rows.tasks >= FEWEST_TASKS
        cells = [group.part.title, f"{len(group.rows):,}", percent(group.noticed_by(0).value)]
        cells += [_steps(median), _between(low, high) if enough else NONE]
        table.append(Row([*cells, *comparing.cells(never, percent)], group.rows.rows))
        delays = [_finite(one) for one in sorted(group.delays.tolist())]
        values.append(
            comparing.record(
                group.part.keys,
                n=len(group.rows),
                median_delay=_finite(median),
                median_interval=(_finite(low), _finite(high)) if enough else None,
                never=never,
                delays=delays,
            )
        )
    named = [group for group in groups if group.rows.tasks >= FEWEST_TASKS]
    sentence = too_few([group.rows.tasks for group in groups], "with a lost run") or " ".join(
        [
            *(_reading(group, options.intervals) for group in named[:_MOST_NAMED]),
            *["The table has the others."] * (len(groups) > _MOST_NAMED),
        ]
    )
    return Answer(
        Plot(
            Axis("steps since the loss", (0, last), unit=1),
            probability_axis("Runs that have noticed"),
            [_curve(group, int(last), options.intervals) for group in groups[:MOST_PLOTTED]],
        ),
        Table(
            [heading(options.by), "lost", "at once", "median delay", "95%", "never", "95%"], table
        ),
        sentence,
        notes,
        {"groups": values},
    )


def _losses(
    part: Part, measured: dict[int, dict[int, Measured]], left_out: Counter[str]
) -> _Losses:
    rows = part.frame
    order = np.lexsort((rows.step, rows.episode, rows.steps))  # equal lengths share their curves
    lost, delays = [], []
    for own in np.split(order, np.flatnonzero(np.diff(rows.episode[order])) + 1):
        stated = dict(zip(rows.step[own].tolist(), rows.probability[own].tolist(), strict=True))
        points = [one for _, one in sorted(measured[rows.episode[own[0]]].items())]
        loss = loss_in(range(rows.steps[own[0]]), points, stated)
        if not (loss and loss.steps):
            left_out["with no abrupt drop shown"] += 1
        elif loss.doubted_already:
            left_out["with little hope even before"] += 1
        elif not loss.asked_since:
            left_out["with no forecast after the drop"] += 1
        else:
            lost.append(own[0])
            delays.append(math.inf if loss.delay is None else loss.delay)
    return _Losses(part, rows.take(np.array(lost, dtype=np.intp)), np.array(delays, dtype=float))


def _reading(group: _Losses, intervals: bool) -> str:
    never, (median, low, high) = group.never(intervals), group.median
    interval = f" ({rate_span(never.interval)})" if intervals else ""
    runs = counted(len(group.rows), "lost run")
    if math.isinf(median):
        share = f"{percent(never.value)}{interval}"
        return f"{group.part.title} never noticed the loss in {share} of {runs}."
    late = f"{counted(int(median), 'step')} late" if median else "at once"
    within = f" ({_between(low, high)})" * intervals
    return (
        f"{group.part.title} noticed the loss {late} at the median{within}, in {runs}."
        f" In {percent(never.value)}{interval} it never did."
    )


def _curve(group: _Losses, last: int, intervals: bool) -> Series:
    delays = list(range(last + 1))
    shares = [group.noticed_by(delay, intervals) for delay in delays]
    heights, ends = [one.value or 0.0 for one in shares], [one.interval for one in shares]
    return Series(group.part.title, delays, heights, "line and points", ends)


def _steps(delay: float) -> str:
    return "never" if math.isinf(delay) else f"{delay:.0f}"


def _between(low: float, high: float) -> str:
    return f"{_steps(low)} to {_steps(high)}"


def _finite(delay: float) -> float | None:
    return None if math.isinf(delay) else delay
