"""Forecasts as columns. All selecting, grouping and counting of forecasts goes through `Frame`."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from calibtui._core.episode import is_human, task_name
from calibtui._forecasts.groups import ON_REQUEST, Group, Key, key_of, sortable, title_of, withheld
from calibtui._forecasts.levels import levels_reached
from calibtui._forecasts.tally import COUNTS, Count, Tally, is_graded, rates_own_answer
from calibtui._stats import influence
from calibtui._stats.sample import Bools, Floats, Ints
from calibtui._stats.summary import Summary, findings, summarize, without_verdict_on_level
from calibtui._stats.verdicts import AS_SCORED, UNFORCED, Case, cases
from calibtui._store.columns import Columns, Texts, columns_from, distinct
from calibtui._store.observations import Observation, Rollouts
from calibtui._store.scopes import Background

ReplyReader = Callable[[Ints], list[str]]  # given positions in the columns
AnswerReader = Callable[[], Mapping[str, str]]  # by episode id
CostReader = Callable[[Ints], tuple[Floats, Floats, Floats]]


class Costs(NamedTuple):
    """For each row. NaN where it is unknown."""

    tokens: Floats  # of the forecast
    dollars: Floats
    of_episode: Floats  # in dollars


class Column(NamedTuple):
    """A categorical column: a row's value is `values[code]`.

    The values are sorted, and may include some that no row of this frame has.
    """

    codes: Ints
    values: Sequence[Key]


class _Source:
    """What all the sub-frames of one frame share, worked out when first needed."""

    def __init__(
        self,
        data: Columns,
        read_replies: ReplyReader | None,
        background: Background,
        read_answers: AnswerReader,
        read_costs: CostReader | None,
    ) -> None:
        self.read_costs = read_costs
        self._read_answers = read_answers
        self.background = background
        self.data = data
        self.read_replies = read_replies
        self._columns: dict[str, Column] = {}

    def column(self, key: str) -> Column:
        """Return a key's column, with a code for each profile."""
        if key not in self._columns:
            found = [key_of(row, key) for row in self.data.profiles]
            self._columns[key] = _coded(key, found)
        return self._columns[key]

    @cached_property
    def answers(self) -> list[str]:
        """The option that each episode chose, or "" where none was kept."""
        found = self._read_answers()
        return [found.get(episode, "") for episode in self.data.episode_ids.tolist()]

    @cached_property
    def task_names(self) -> Column:
        """The column of names, with a code for each task."""
        names = map(task_name, self.data.task_sets.tolist(), self.data.task_ids.tolist())
        return _coded("task", list(names))

    @cached_property
    def repeat(self) -> Ints:
        """Each episode's repeat number. An ungraded episode shares its number with its retry."""
        data = self.data
        seen: dict[object, int] = {}
        plans = [(p.solver, p.condition, p.origin, p.purpose, p.steered) for p in data.profiles]
        plan = np.array([seen.setdefault(each, len(seen)) for each in plans], dtype=np.intp)
        graded = np.array([is_graded(p) for p in data.profiles], dtype=np.intp)
        episodes, row = np.unique(data.episode, return_index=True)
        series, first = distinct(plan[data.profile[row]], data.task[row])
        order = series.argsort(kind="stable")
        counts = graded[data.profile[row]][order]
        before: Ints = counts.cumsum() - counts
        starts = series[order].searchsorted(np.arange(len(first)))
        repeat = np.zeros(len(data.episode_ids), dtype=np.intp)
        repeat[episodes[order]] = before - before[starts][series[order]]
        return repeat


def _coded(key: str, found: Sequence[Key]) -> Column:
    values = sorted(set(found), key=partial(sortable, key))
    code = {value: number for number, value in enumerate(values)}
    return Column(np.array([code[value] for value in found], dtype=np.intp), values)


class Frame:
    """One row for each forecast, or question never asked. Immutable: `take` gives a sub-frame.

    Codes (`episode`, `task`, `column`) mean the same in every sub-frame, so they have gaps.
    """

    def __init__(
        self, source: _Source, index: Ints, rows: Ints, ungraded: bool | None = None
    ) -> None:
        self._ungraded = ungraded  # the outcome assumed for ungraded episodes, if any
        self._source = source
        self._index = index
        self.rows = rows  # where each row is in the frame that the panel was given: `Row.behind`

    @classmethod
    def of(
        cls,
        data: Columns,
        read_replies: ReplyReader | None = None,
        background: Background | None = None,
        read_answers: AnswerReader = dict,
        read_costs: CostReader | None = None,
    ) -> Frame:
        everything = np.arange(len(data.profile))
        source = _Source(data, read_replies, background or Background(), read_answers, read_costs)
        return cls(source, everything, everything)

    @classmethod
    def of_observations(cls, observations: Sequence[Observation]) -> Frame:
        return cls.of(columns_from(observations))

    def __len__(self) -> int:
        return len(self._index)

    def take(self, chosen: Bools | Ints) -> Frame:
        """Return the rows of a mask, or at some positions."""
        return Frame(self._source, self._index[chosen], self.rows[chosen], self._ungraded)

    def rebased(self) -> Frame:
        """Return the same rows, with `rows` counting from 0 again."""
        return Frame(self._source, self._index, np.arange(len(self)), self._ungraded)

    def counted(self, include: Collection[str] = ()) -> Frame:
        """Drop the rows that are hidden by default, unless their labels are in `include`."""
        return self.take(~self.where(lambda row: withheld(row, include)))

    def set_aside(self, include: Collection[str] = ()) -> dict[str, int]:
        """Count the forecasts that `counted` drops, by the label that would bring them back."""
        rows = self.take(self.where(lambda row: row.asked and withheld(row, include)))

        def carrying(label: str) -> int:
            return int(rows.where(lambda row: label in withheld(row, include)).sum())

        return {label: count for label in ON_REQUEST if (count := carrying(label))}

    def supposing(self, case: Case) -> Frame:
        """Return these rows under one case of the sensitivity analysis.

        A case counts ungraded episodes as passes or as failures, or drops forecasts forced by a
        schema.
        """
        if case == AS_SCORED:
            return self
        rows = self if case.forced else self.take(~self.where(lambda row: row.constrained))
        return Frame(self._source, rows._index, rows.rows, case.ungraded)

    @cached_property
    def cases(self) -> list[Case]:
        """The sensitivity cases that apply to these rows. The first is the rows as scored."""
        stated = ~np.isnan(self.probability)
        forced = self.is_scored & self.where(lambda row: row.constrained)
        return cases(ungraded=bool((stated & ~self.graded).any()), forced=bool(forced.any()))

    @property
    def background(self) -> Background:
        return self._source.background

    @cached_property
    def whole(self) -> Frame:
        """The unfiltered frame that this one was taken from."""
        everything = np.arange(len(self._source.data.profile))
        return Frame(self._source, everything, everything)

    @cached_property
    def probability(self) -> Floats:
        """Each row's forecast, or NaN where there is none."""
        return self._source.data.probability[self._index]

    @cached_property
    def passed(self) -> Bools:
        return self.where(lambda row: row.outcome == "pass" if is_graded(row) else self._ungraded)

    @cached_property
    def graded(self) -> Bools:
        return self.where(lambda row: is_graded(row) or self._ungraded is not None)

    @cached_property
    def is_scored(self) -> Bools:
        return self.graded & ~np.isnan(self.probability)

    @cached_property
    def scored(self) -> Frame:
        """The rows with both a probability and a pass or a failure. The rest are left out."""
        return self.take(self.is_scored)

    @cached_property
    def attempts(self) -> Frame:
        """One row for each graded episode, with or without a forecast: the basis of a pass rate."""
        graded = self.take(self.graded)
        return graded.take(np.unique(graded.episode, return_index=True)[1])

    @cached_property
    def episode(self) -> Ints:
        """A code that rises in the order in which episodes began."""
        return self._source.data.episode[self._index]

    @cached_property
    def task(self) -> Ints:
        """One code for each set and id, whoever attempted it."""
        return self._source.data.task[self._index]

    @cached_property
    def task_hashes(self) -> Texts:
        """The digest of each row's task. It is empty for a contract and for an import."""
        return self._source.data.task_hashes[self.episode]

    @cached_property
    def step(self) -> Ints:
        """The steps taken when it was asked; -1 if it never was."""
        return self._source.data.step[self._index]

    @cached_property
    def steps(self) -> Ints:
        """The steps that its episode took in all; -1 while it runs, and for a contract."""
        return self._source.data.steps[self._index]

    @cached_property
    def repeat(self) -> Ints:
        """How many graded attempts its solver had already made at the task, in that condition."""
        return self._source.repeat[self.episode]

    @cached_property
    def people(self) -> Ints | None:
        """A code for each row's person, or None unless every row is a person's.

        People are treated as a sample from a population, and models are not.
        """
        if not self.where(lambda row: is_human(row.participant)).all():
            return None
        return self.column("participant").codes

    @cached_property
    def episodes(self) -> int:
        return influence.distinct(self.episode)

    @cached_property
    def tasks(self) -> int:
        return influence.distinct(self.task)

    @property
    def has_one_source(self) -> bool:
        """Whether these are one participant's forecasts on one task set."""
        return len(self.values("participant")) == len(self.values("task_set")) == 1

    def where(self, test: Callable[[Observation], object]) -> Bools:
        """Return a mask, such as `where(lambda row: row.observer)`.

        The test runs once for each profile, so it sees no episode, task, task hash, step,
        probability or seconds.
        """
        kinds, kind = self._kinds
        return np.array([bool(test(row)) for row in kinds], dtype=np.bool_)[kind]

    def column(self, key: str) -> Column:
        """Return the column for any of `groups.KEYS`, or for "sitting" or "attempt"."""
        if key == "task":
            codes, values = self._source.task_names
            return Column(codes[self.task], values)
        if key == "step":
            steps, codes = np.unique(self.step, return_inverse=True)
            return Column(codes, [None if step < 0 else step for step in steps.tolist()])
        codes, values = self._source.column(key)
        return Column(codes[self._source.data.profile[self._index]], values)

    def values(self, key: str) -> list[Key]:
        """Return the values of a key that some row here has, in order."""
        codes, values = self.column(key)
        return [values[code] for code in np.flatnonzero(np.bincount(codes)).tolist()]

    def has(self, key: str, wanted: Collection[Key]) -> Bools:
        """Return a mask of the rows whose value for the key is one of those wanted."""
        codes, values = self.column(key)
        return np.array([value in wanted for value in values], dtype=np.bool_)[codes]

    def only(self, **wanted: Key) -> Frame:
        """Return the rows with these values, as in `only(phase="pre", participant=name)`."""
        mask = np.ones(len(self), dtype=np.bool_)
        for key, value in wanted.items():
            mask &= self.has(key, [value])
        return self.take(mask)

    def groups(self, by: Iterable[str] = ("participant",)) -> list[Part]:
        """Split by these keys. Phases and origins are never pooled, so they are always keys."""
        by = list(by)
        return self.partition(list(dict.fromkeys([*by, "phase", "origin"])), titled=by[:1])

    def pools_conditions(self, by: Collection[str]) -> bool:
        """Whether some group's figures rest on more than one condition."""
        if "condition" in by or len(self.values("condition")) < 2:
            return False
        return any(len(part.scored.values("condition")) > 1 for part in self.groups(by))

    def partition(self, keys: Sequence[str], titled: Sequence[str] = ()) -> list[Part]:
        """Split by these keys alone. A title has those in `titled`, and any that varies."""
        found = [self.column(key) for key in keys]
        number, first = distinct(*(column.codes for column in found))
        members = np.split(number.argsort(kind="stable"), np.bincount(number).cumsum()[:-1])
        named = [
            {key: column.values[column.codes[row]] for key, column in zip(keys, found, strict=True)}
            for row in first.tolist()
        ]
        shown = [key for key in keys if key in titled or len({each[key] for each in named}) > 1]
        short = _short_labels({str(each["condition"]) for each in named if "condition" in each})

        def title(each: dict[str, Key]) -> str:
            worded = each | {"condition": short.get(str(each.get("condition")))}
            return title_of({key: worded[key] for key in shown})

        return [
            Part(each, title(each), self.take(rows))
            for each, rows in zip(named, members, strict=False)
        ]

    def task_name(self, code: int) -> str:
        data = self._source.data
        return task_name(data.task_sets[code], data.task_ids[code])

    def observations(self) -> list[Observation]:
        """Return each row as a record, for export and for joins. It is slow on a large frame."""
        data, index = self._source.data, self._index
        own = {
            "episode": data.episode_ids[self.episode].tolist(),
            "task": data.task_ids[self.task].tolist(),
            "task_hash": self.task_hashes.tolist(),
            "step": [None if step < 0 else step for step in self.step.tolist()],
            "probability": _optional(self.probability),
            "seconds": _optional(data.seconds[index]),
        }
        profiles = [data.profiles[code] for code in data.profile[index].tolist()]
        shared = zip(Observation._fields, zip(*profiles, strict=True), strict=False)
        fields = (own.get(name, values) for name, values in shared)
        return list(map(Observation._make, zip(*fields, strict=True)))

    def in_order(self) -> Frame:
        """Sort by when episodes began, then by when questions were asked. The unasked come last."""
        seq = self._source.data.seq[self._index]
        return self.take(np.lexsort((seq, seq < 0, self.episode)))

    def among(self, ids: Container[str]) -> Bools:
        """Return a mask of the rows of these episodes, contracts and games."""
        everyone = self._source.data.episode_ids.tolist()
        kept = [one in ids or one.partition(":")[0] in ids for one in everyone]
        return np.array(kept, dtype=np.bool_)[self.episode]

    def record_ids(self) -> set[str]:
        """Return the ids of these rows' episodes, and of their contracts' games."""
        ids = self._source.data.episode_ids[np.unique(self.episode)]
        return {one.partition(":")[0] for one in ids.tolist()}

    def episode_ids(self, rows: Ints | None = None) -> list[str]:
        """Return each episode's id once. A contract gives its attempt's, if it had one."""
        data = self._source.data
        codes = self.episode if rows is None else self.episode[rows]
        ids = data.episode_ids[np.array(list(dict.fromkeys(codes.tolist())), dtype=np.intp)]
        return list(dict.fromkeys(filter(None, (data.attempts.get(i, i) for i in ids.tolist()))))

    def replies(self, rows: Ints | None = None) -> list[str]:
        """Read each row's raw reply from the database, or "" where none was kept. Blocking."""
        index = self._index if rows is None else self._index[rows]
        read = self._source.read_replies
        return read(index) if read else [""] * len(index)

    def costs(self) -> Costs:
        """Read what each row's forecast and episode cost. Blocking."""
        read = self._source.read_costs
        return Costs(*(read(self._index) if read else np.full((3, len(self)), np.nan)))

    def rollouts(self) -> list[Rollouts | None]:
        """Return the continuations from each row's step, if any were run."""
        data = self._source.data
        if not data.rollouts:
            return [None] * len(self)
        places = zip(data.episode_ids[self.episode].tolist(), self.step.tolist(), strict=True)
        return list(map(data.rollouts.get, places))

    def answers(self) -> list[str] | None:
        """Read the option that each row's episode chose. Blocking.

        None unless these are one participant's ratings of its own answers on one task set.
        """
        if not self.has_one_source or not self.where(rates_own_answer).all():
            return None
        return [self._source.answers[episode] for episode in self.episode.tolist()]

    def summary(self, *, intervals: bool = True, **options: Any) -> Summary:
        """Summarize the scored rows. The noise floor is simulated, at up to 0.1 s a group."""
        rows = self.scored
        codes, names = rows.column("task_set")
        return summarize(
            rows.probability,
            rows.passed,
            episodes=rows.episode.tolist(),
            tasks=rows.task.tolist(),
            task_sets=[names[code] for code in codes.tolist()],
            people=None if rows.people is None else rows.people.tolist(),
            yes_no=bool(self.tally.binary),
            intervals=intervals,
            **options,
        )

    @cached_property
    def tally(self) -> Tally:
        """The counts of rows that are left out of the figures, or that need a caveat."""
        pools: dict[str, Bools | bool] = {
            "all": True,
            "unanswered": np.isnan(self.probability),
            "scored": self.is_scored,
        }

        def number(count: Count) -> int:
            episodes = self.episode[self.where(count.test) & pools[count.among]]
            return influence.distinct(episodes) if count.unit == "episodes" else len(episodes)

        return Tally(**{name: number(count) for name, count in COUNTS.items()})

    @cached_property
    def _kinds(self) -> tuple[list[Observation], Ints]:
        """The distinct profiles among these rows, and each row's index into them."""
        data = self._source.data
        profile = data.profile[self._index]
        present = np.bincount(profile) > 0
        kinds = [data.profiles[code] for code in np.flatnonzero(present).tolist()]
        return kinds, (present.cumsum() - 1)[profile]


@dataclass(frozen=True, eq=False)
class Part:
    """One group of a frame."""

    keys: dict[str, Key]
    title: str  # its first key, and whichever others tell it from the groups beside it
    frame: Frame  # left-out rows too

    @property
    def scored(self) -> Frame:
        return self.frame.scored

    def measured(self, *, intervals: bool = True, m_ratio: bool = False, **options: Any) -> Group:
        """Compute the group's statistics. With `intervals`, do so in every sensitivity case."""
        frame, scored = self.frame, self.scored
        answers = scored.answers() if m_ratio else None
        summaries = {AS_SCORED: frame.summary(intervals=intervals, answers=answers, **options)}
        for case in frame.cases[1:] if intervals else ():
            summaries[case] = frame.supposing(case).summary(**options)
        if frame.tally.balanced:
            summaries = {case: without_verdict_on_level(each) for case, each in summaries.items()}
        levels = levels_reached(frame)
        level = levels[0] if len(levels) == 1 and scored.has_one_source else None
        found, unforced = findings(summaries), summaries.get(UNFORCED)
        return Group(self.keys, summaries[AS_SCORED], found, unforced, level, **vars(frame.tally))


def _optional(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _short_labels(labels: set[str]) -> dict[str, str]:
    """Map each condition's label to a shorter one, without the settings that all share."""
    settings = {label: label.split(", ") for label in labels}
    shared = set.intersection(*map(set, settings.values())) if len(labels) > 1 else set()
    short = {
        label: ", ".join(one for one in own if one not in shared) or "baseline"
        for label, own in settings.items()
    }
    return short if len(set(short.values())) == len(labels) else {label: label for label in labels}
