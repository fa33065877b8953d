"""Forecasts as columns, grouped by the rules of `_engine.groups` and `_engine.tally`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from calibtui._core.episode import is_human, task_name
from calibtui._forecasts.groups import Group, Key, group_from, kept_apart, title_of
from calibtui._forecasts.source import AnswerReader, Column, ReplyReader, Source
from calibtui._forecasts.tally import COUNTS, Count, Tally, is_graded, rates_own_answer
from calibtui._stats import influence
from calibtui._stats.sample import Bools, Floats, Ints
from calibtui._stats.summary import Summary, summarize
from calibtui._stats.verdicts import AS_SCORED, Case, cases
from calibtui._store.columns import Columns, columns_from, distinct
from calibtui._store.observations import Observation
from calibtui._store.scoped import Background


class Frame:
    """One row for each forecast, or want of one. Never changed: `take` gives a sub-frame.

    Codes (`episode`, `task`, `column`) mean the same in every sub-frame, so they have gaps.
    """

    def __init__(
        self, source: Source, index: Ints, rows: Ints, ungraded: bool | None = None
    ) -> None:
        self._ungraded = ungraded  # the outcome that is supposed for them, if any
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
    ) -> Frame:
        everything = np.arange(len(data.profile))
        source = Source(data, read_replies, background or Background(), read_answers)
        return cls(source, everything, everything)

    @classmethod
    def of_observations(cls, observations: Sequence[Observation]) -> Frame:
        return cls.of(columns_from(observations))

    def __len__(self) -> int:
        return len(self._index)

    def take(self, chosen: Bools | Ints) -> Frame:
        """The rows of a mask, or at some positions."""
        return Frame(self._source, self._index[chosen], self.rows[chosen], self._ungraded)

    def rebased(self) -> Frame:
        """The same rows, with `rows` counting from 0 again."""
        return Frame(self._source, self._index, np.arange(len(self)), self._ungraded)

    def supposing(self, case: Case) -> Frame:
        """These rows as they count in one of the cases that a verdict must survive."""
        if case == AS_SCORED:
            return self
        rows = self if case.forced else self.take(~self.where(lambda row: row.constrained))
        return Frame(self._source, rows._index, rows.rows, case.ungraded)

    @cached_property
    def cases(self) -> list[Case]:
        """Those that differ for these rows, beginning with the rows as they are scored."""
        stated = ~np.isnan(self.probability)
        forced = self.is_scored & self.where(lambda row: row.constrained)
        return cases(ungraded=bool((stated & ~self.graded).any()), forced=bool(forced.any()))

    @property
    def background(self) -> Background:
        return self._source.background

    @cached_property
    def whole(self) -> Frame:
        """Every row of the records, whatever was taken from them since."""
        everything = np.arange(len(self._source.data.profile))
        return Frame(self._source, everything, everything)

    @cached_property
    def probability(self) -> Floats:
        """NaN where there is none."""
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
        """Rises in the order in which episodes began."""
        return self._source.data.episode[self._index]

    @cached_property
    def task(self) -> Ints:
        """One code for each set and id, whoever attempted it."""
        return self._source.data.task[self._index]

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
        """The seed: how many graded attempts its solver had made at the task, in that condition."""
        return self._source.repeat[self.episode]

    @cached_property
    def people(self) -> Ints | None:
        """Each row's person, where the rows are of people. Models are not a sample of anything."""
        if not self.where(lambda row: is_human(row.participant)).all():
            return None
        return self.column("participant").codes

    @cached_property
    def episodes(self) -> int:
        return influence.distinct(self.episode)

    @cached_property
    def tasks(self) -> int:
        return influence.distinct(self.task)

    def where(self, test: Callable[[Observation], object]) -> Bools:
        """A mask, such as `where(lambda row: row.observer)`.

        The test is run once for each kind of row, and sees no episode, task, step or probability.
        """
        kinds, kind = self._kinds
        return np.array([bool(test(row)) for row in kinds], dtype=np.bool_)[kind]

    def column(self, key: str) -> Column:
        """For any of `_engine.groups.KEYS`."""
        if key == "task":
            codes, values = self._source.task_names
            return Column(codes[self.task], values)
        if key == "step":
            steps, codes = np.unique(self.step, return_inverse=True)
            return Column(codes, [None if step < 0 else step for step in steps.tolist()])
        codes, values = self._source.column(key)
        return Column(codes[self._source.data.profile[self._index]], values)

    def values(self, key: str) -> list[Key]:
        """Those that some row here has, in order."""
        codes, values = self.column(key)
        return [values[code] for code in np.flatnonzero(np.bincount(codes)).tolist()]

    def has(self, key: str, wanted: Collection[Key]) -> Bools:
        codes, values = self.column(key)
        return np.array([value in wanted for value in values], dtype=np.bool_)[codes]

    def only(self, **wanted: Key) -> Frame:
        """As in `only(phase="pre", participant=name)`."""
        mask = np.ones(len(self), dtype=np.bool_)
        for key, value in wanted.items():
            mask &= self.has(key, [value])
        return self.take(mask)

    def groups(self, by: Iterable[str] = ("participant",)) -> list[Part]:
        by = list(by)
        return self.partition(kept_apart(by), titled=by[:1])

    def partition(self, keys: Sequence[str], titled: Sequence[str] = ()) -> list[Part]:
        """By these keys and no others. A title has those in `titled`, and any that varies."""
        found = [self.column(key) for key in keys]
        number, first = distinct(*(column.codes for column in found))
        members = np.split(number.argsort(kind="stable"), np.bincount(number).cumsum()[:-1])
        named = [
            {key: column.values[column.codes[row]] for key, column in zip(keys, found, strict=True)}
            for row in first.tolist()
        ]
        shown = [key for key in keys if key in titled or len({each[key] for each in named}) > 1]
        short = _told_apart({str(each["condition"]) for each in named if "condition" in each})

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
        """One for each episode, with its task's name, and no step or probability."""
        kinds, kind = self._kinds
        first = np.unique(self.episode, return_index=True)[1].tolist()
        return [kinds[kind[row]]._replace(task=self.task_name(self.task[row])) for row in first]

    def among(self, ids: Container[str]) -> Bools:
        """A mask of the rows of these episodes and contracts, and of these games' contracts."""
        everyone = self._source.data.episode_ids.tolist()
        kept = [one in ids or one.partition(":")[0] in ids for one in everyone]
        return np.array(kept, dtype=np.bool_)[self.episode]

    def record_ids(self) -> set[str]:
        """Of these rows' episodes, and of their contracts' games."""
        ids = self._source.data.episode_ids[np.unique(self.episode)]
        return {one.partition(":")[0] for one in ids.tolist()}

    def episode_ids(self, rows: Ints | None = None) -> list[str]:
        """Of these rows' episodes, once each. A contract gives its attempt's, if it had one."""
        data = self._source.data
        codes = self.episode if rows is None else self.episode[rows]
        ids = data.episode_ids[np.array(list(dict.fromkeys(codes.tolist())), dtype=np.intp)]
        return list(dict.fromkeys(filter(None, (data.attempts.get(i, i) for i in ids.tolist()))))

    def replies(self, rows: Ints | None = None) -> list[str]:
        """Each row's raw reply, or "" where none was kept. Reads the database, so it blocks."""
        index = self._index if rows is None else self._index[rows]
        read = self._source.read_replies
        return read(index) if read else [""] * len(index)

    def answers(self) -> list[str] | None:
        """The option that each row's episode chose. Reads the database, so it blocks.

        None unless these are one participant's ratings of its own answers on one task set.
        """
        one_source = len(self.values("participant")) == len(self.values("task_set")) == 1
        if not one_source or not self.where(rates_own_answer).all():
            return None
        return [self._source.answers[episode] for episode in self.episode.tolist()]

    def summary(self, *, intervals: bool = True, **options: Any) -> Summary:
        """Of the scored rows. Its noise floor is simulated, at up to 0.1 s a group."""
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
        answers = self.scored.answers() if m_ratio else None
        summaries = {AS_SCORED: self.frame.summary(intervals=intervals, answers=answers, **options)}
        for case in self.frame.cases[1:] if intervals else ():
            summaries[case] = self.frame.supposing(case).summary(**options)
        return group_from(self.keys, summaries, self.frame.tally)


def _told_apart(labels: set[str]) -> dict[str, str]:
    """Conditions' labels, less the settings that they all have."""
    settings = {label: label.split(", ") for label in labels}
    shared = set.intersection(*map(set, settings.values())) if len(labels) > 1 else set()
    short = {
        label: ", ".join(one for one in own if one not in shared) or "baseline"
        for label, own in settings.items()
    }
    return short if len(set(short.values())) == len(labels) else {label: label for label in labels}
