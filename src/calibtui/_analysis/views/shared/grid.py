"""A frame as participants crossed with tasks, which most of these panels read.

It also formats values and intervals from such arrays, in which NaN means undefined.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calibtui._analysis.figure import Interval
from calibtui._analysis.panel import Answer, Options
from calibtui._analysis.wording import decimal, empty_answer, forced_warning, sample_notes, span
from calibtui._core.text import counted, one_line, stated_percent
from calibtui._forecasts.frame import Frame, Part
from calibtui._stats.crossed import split
from calibtui._stats.influence import Finding
from calibtui._stats.intervals import Z
from calibtui._stats.sample import Bools, Floats, Ints, defined, dense, ratio
from calibtui._stats.verdicts import AS_SCORED, Case, combined, why_withheld
from calibtui._store.columns import distinct as combinations

MOST_PARTICIPANTS = 100
MOST_PAIRED = 40  # where the work grows with the number of pairs


class Claim(NamedTuple):
    """A verdict that is more than the sign of one figure, and the figure that it rests on."""

    verdict: Hashable
    figure: float


@dataclass(frozen=True, eq=False)
class Grid:
    """Arrays with a row for each participant, a column for each task, and NaN in the gaps."""

    rows: Frame  # scored, at one phase and of one origin
    options: Options
    # The same in each other case that a verdict must survive; None where too little is left.
    otherwise: Mapping[Case, "Grid | None"] = field(default_factory=dict)

    def tested(
        self, found: Mapping[str, Finding], again: Callable[["Grid"], Mapping[str, Finding]]
    ) -> dict[str, Finding]:
        """Attach to each finding what `again` finds in the other cases."""
        others = {case: again(grid) if grid else {} for case, grid in self.otherwise.items()}
        return {
            name: combined(
                {AS_SCORED: one} | {c: o.get(name, Finding()) for c, o in others.items()}
            )
            for name, one in found.items()
        }

    def why_withheld(self, found: Claim, again: Callable[["Grid"], Claim | None], name: str) -> str:
        """Describe the figure's range, unless `again` makes the same claim in every case."""
        others = {case: grid and again(grid) for case, grid in self.otherwise.items()}
        if all(other and other.verdict == found.verdict for other in others.values()):
            return ""
        every = {AS_SCORED: found} | others
        figures = {case: Finding(c.figure, p=0.0) if c else Finding() for case, c in every.items()}
        return why_withheld(combined(figures), decimal, name)

    @cached_property
    def who(self) -> Ints:
        return dense(self.rows.column("participant").codes)

    @cached_property
    def item(self) -> Ints:
        return dense(self.rows.task)

    @cached_property
    def names(self) -> list[str]:
        return [one_line(str(name)) for name in self.rows.values("participant")]

    @cached_property
    def confidence(self) -> Floats:
        return self.spread(self.rows.probability)

    @cached_property
    def passed(self) -> Floats:
        return self.spread(self.rows.passed)

    @property
    def confident(self) -> Floats:
        return self._split[0]

    @property
    def cuts(self) -> list[float]:
        return self._split[1]

    @cached_property
    def _is_yes_or_no(self) -> bool:
        return bool(np.isin(self.rows.probability, (0, 1)).all())

    @property
    def threshold(self) -> float | None:
        """The cut for "confident", or None for each participant's median.

        Yes/no judgements are cut at 1, since by the median one who always says no would be
        confident.
        """
        return 1.0 if self._is_yes_or_no else self.options.threshold

    @cached_property
    def _split(self) -> tuple[Floats, list[float]]:
        confident, cuts = np.zeros(len(self.rows), dtype=np.bool_), []
        for who in range(len(self.names)):
            own = self.who == who
            confident[own], cut = split(self.rows.probability[own], self.threshold)
            cuts.append(cut)
        return self.spread(confident), cuts

    @property
    def split_note(self) -> str:
        if self._is_yes_or_no:
            return "Confident means a yes."
        if self.threshold is not None:
            return f"Confident means {stated_percent(self.threshold)} or more."
        low, high = stated_percent(min(self.cuts)), stated_percent(max(self.cuts))
        return (
            "Confidence is split at each participant's median, with ties kept together: "
            f"confident starts at {low if low == high else f'{low} to {high}'}."
        )

    def spread(self, values: Floats | Bools) -> Floats:
        """Average row values into the grid's cells."""
        shape = len(self.names), int(self.item.max()) + 1
        cell, size = self.who * shape[1] + self.item, shape[0] * shape[1]
        totals, weights = np.bincount(cell, values * 1.0, size), np.bincount(cell, minlength=size)
        return ratio(totals, weights).reshape(shape).round(10)

    def behind(self, *participants: int) -> Ints:
        return self.rows.rows[np.isin(self.who, participants)]

    def behind_items(self, chosen: Bools) -> Ints:
        return self.rows.rows[chosen[self.item]]

    def rng(self) -> np.random.Generator | None:
        """Return a seeded generator, or None where intervals and nulls are not wanted yet."""
        return np.random.default_rng(self.options.seed) if self.options.intervals else None


def own_forecasts(frame: Frame) -> tuple[Frame, list[str]]:
    """Drop observers' forecasts, with a note, since self-knowledge is about one's own attempts."""
    own = frame.where(lambda row: row.participant == row.solver and not row.observer)
    others = int((~own).sum())
    note = f"Left out: {counted(others, 'forecast')} made as an observer."
    return frame.take(own), [note] if others else []


def on_grid(
    answer: Callable[[Grid], Answer | str], *, fewest: int = 2, most: int = MOST_PARTICIPANTS
) -> Callable[[Frame, Options], Answer]:
    """Wrap a function of a grid as a panel's function.

    It may return a string, as the reason for having nothing to show.
    """

    def answering(frame: Frame, options: Options) -> Answer:
        if not len(frame.scored):
            return empty_answer(frame)
        own, notes = own_forecasts(frame)
        own = _one_origin(own, notes)
        own = _first_of_each_episode(own, notes)
        rows = _shared(own.scored, most, notes)

        def supposing(case: Case) -> Grid | None:
            left = _shared(own.supposing(case).scored, most, [])
            return Grid(left, options) if len(left.values("participant")) >= fewest else None

        if len(rows.values("participant")) < fewest:
            found: Answer | str = (
                f"This needs {fewest} or more participants of one origin on the same tasks. "
                "Run or import more, or lift a filter."
            )
        else:
            others = {case: supposing(case) for case in own.cases[1:] if options.intervals}
            found = answer(Grid(rows, options, others))
        if isinstance(found, str):
            empty = empty_answer(own, found)
            return replace(empty, notes=[*empty.notes, *notes])
        used = own.take(~own.is_scored | np.isin(own.rows, rows.rows))
        parts: list[Part] = rows.groups()
        size, *left_out = sample_notes(used)
        size = f"{size.removesuffix('.')}, by {counted(len(parts), 'participant')}."
        notes = [size, *left_out, *notes, *_pooling(rows, parts, options), *found.notes]
        return replace(found, sentence=found.sentence + forced_warning(parts), notes=notes)

    return answering


def _one_origin(frame: Frame, notes: list[str]) -> Frame:
    parts = frame.groups(["origin"])
    if len(parts) < 2:
        return frame
    best = max(parts, key=lambda p: (len(p.scored.values("participant")), len(p.scored)))
    notes.append(
        f"Origins and phases are not pooled, so this is {best.title} alone, which has the most "
        f"participants. Filter for the other {counted(len(frame) - len(best.frame), 'forecast')}."
    )
    return best.frame


def _first_of_each_episode(frame: Frame, notes: list[str]) -> Frame:
    """Keep each episode's first forecast.

    A mean over an episode's MIDs would reflect how long it went on, which no one forecast knew.
    """
    order = np.lexsort((frame.step, np.isnan(frame.probability)))
    first = np.sort(order[combinations(frame.episode[order])[1]])
    if later := len(frame) - len(first):
        notes.append(f"Each episode's first MID is used. Left out: {counted(later, 'later one')}.")
    return frame.take(first) if later else frame


def _shared(rows: Frame, most: int, notes: list[str]) -> Frame:
    """Keep the rows on tasks that two or more met, for the `most` largest participants."""
    kept = _met_by_two(rows)
    who = kept.column("participant").codes
    sizes = np.bincount(who)
    if (everyone := np.count_nonzero(sizes)) > most:
        kept = _met_by_two(kept.take(np.isin(who, np.argsort(-sizes, kind="stable")[:most])))
        notes.append(f"Only the {most} largest of {everyone:,} participants are compared.")
    if len(kept) and (lost := rows.episodes - kept.episodes):
        notes.append(f"Left out: {counted(lost, 'episode')} with no one here to compare with.")
    return kept


def _met_by_two(rows: Frame) -> Frame:
    if not len(rows):
        return rows
    tasks = int(rows.task.max()) + 1
    cells = np.unique(rows.column("participant").codes * tasks + rows.task)
    return rows.take(np.bincount(cells % tasks)[rows.task] > 1)


def _pooling(rows: Frame, parts: list[Part], options: Options) -> list[str]:
    notes = []
    if any(part.frame.episodes > part.frame.tasks for part in parts):
        notes.append("A participant's repeats of a task are averaged, and weigh as one.")
    if any(len(part.frame.values("condition")) > 1 for part in parts):
        notes.append("A participant's conditions are pooled. Filter to see one alone.")
    if set(options.by) - {"participant", "phase", "origin"}:
        notes.append("This panel always groups by participant. Use filters to narrow it.")
    return notes


def cell(value: float, *, signed: bool = False) -> str:
    return decimal(defined(value), signed=signed)


def around(value: float, error: float, z: float = Z, least: float = -1.0) -> Interval | None:
    if math.isnan(value + error):
        return None
    return max(least, float(value - z * error)), min(1.0, float(value + z * error))


def with_interval(value: float, interval: Interval | None, *, signed: bool = False) -> str:
    return cell(value, signed=signed) + (f" ({span(interval)})" if interval else "")
