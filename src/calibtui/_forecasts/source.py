"""The whole of the records behind a frame."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibtui._core.episode import task_name
from calibtui._forecasts.groups import Key, key_of, sortable
from calibtui._forecasts.tally import is_graded
from calibtui._stats.sample import Ints
from calibtui._store.columns import Columns, distinct
from calibtui._store.scoped import Background

ReplyReader = Callable[[Ints], list[str]]  # given positions in the columns
AnswerReader = Callable[[], Mapping[str, str]]  # by episode id


class Column(NamedTuple):
    """A row's value is `values[code]`. Values are in order, and some may be of no row here."""

    codes: Ints
    values: Sequence[Key]


class Source:
    """What all the sub-frames of one frame share, worked out when first needed."""

    def __init__(
        self,
        data: Columns,
        read_replies: ReplyReader | None,
        background: Background,
        read_answers: AnswerReader,
    ) -> None:
        self._read_answers = read_answers
        self.background = background
        self.data = data
        self.read_replies = read_replies
        self._columns: dict[str, Column] = {}

    def column(self, key: str) -> Column:
        """With a code for each profile."""
        if key not in self._columns:
            found = [key_of(row, key) for row in self.data.profiles]
            self._columns[key] = _coded(key, found)
        return self._columns[key]

    @cached_property
    def answers(self) -> list[str]:
        """For each episode, or "" where none was kept."""
        found = self._read_answers()
        return [found.get(episode, "") for episode in self.data.episode_ids.tolist()]

    @cached_property
    def task_names(self) -> Column:
        """With a code for each task."""
        names = map(task_name, self.data.task_sets.tolist(), self.data.task_ids.tolist())
        return _coded("task", list(names))

    @cached_property
    def repeat(self) -> Ints:
        """For each episode. One that was not graded takes no number from its retry."""
        data = self.data
        seen: dict[object, int] = {}
        plans = [(p.solver, p.condition, p.origin, p.purpose, p.steered) for p in data.profiles]
        plan = np.array([seen.setdefault(each, len(seen)) for each in plans], dtype=np.intp)
        graded = np.array([is_graded(p) for p in data.profiles], dtype=np.intp)
        episodes, row = np.unique(data.episode, return_index=True)
        series, first = distinct(plan[data.profile[row]], data.task[row])
        order = series.argsort(kind="stable")
        counts = graded[data.profile[row]][order]
        before: NDArray[np.intp] = counts.cumsum() - counts
        starts = series[order].searchsorted(np.arange(len(first)))
        repeat = np.zeros(len(data.episode_ids), dtype=np.intp)
        repeat[episodes[order]] = before - before[starts][series[order]]
        return repeat


def _coded(key: str, found: Sequence[Key]) -> Column:
    values = sorted(set(found), key=partial(sortable, key))
    code = {value: number for number, value in enumerate(values)}
    return Column(np.array([code[value] for value in found], dtype=np.intp), values)
