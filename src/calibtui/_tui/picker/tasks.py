"""The rows of the task list, and the preview of one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from calibtui._core.text import counted, one_line
from calibtui._render.palette import Palette
from calibtui._tui.widgets.lists import Choice, matching

if TYPE_CHECKING:
    from calibtui._tasks.task import Task, TaskSet


class Listed(NamedTuple):
    task: Task
    task_set: TaskSet
    problem: str = ""  # why it is left out of runs

    @property
    def adaptive(self) -> bool:
        return self.task_set.adaptive


class Unopened(NamedTuple):
    """A path, a name with options, or a benchmark that is yet to be downloaded."""

    source: str
    about: str = ""


Pick = Listed | Unopened

_ADAPTIVE = (
    "Each task is made afresh. The difficulty follows this participant's results, until they "
    "pass about half."
)
_AS_SUITS = "as hard as suits the solver"


@dataclass
class TaskList:
    offers: list[Choice[Pick]] = field(default_factory=list)
    _rows: dict[str, list[Choice[Pick]]] = field(default_factory=dict)
    _all: list[Choice[Pick]] = field(default_factory=list)

    def add(self, source: str, rows: list[Choice[Pick]], *, first: bool = False) -> None:
        if first:
            self._rows.pop(source, None)
        self._rows = ({source: rows} | self._rows) if first else (self._rows | {source: rows})
        self._all = [row for rows in self._rows.values() for row in rows]
        self.offers = [offer for offer in self.offers if offer.name not in self._rows]

    def choices(self, typed: str) -> list[Choice[Pick]]:
        offers = matching(self.offers, typed)
        found = matching(self._all, typed)
        # Thousands of tasks could bury an offer, which a filter that matches it is meant for.
        found = offers + found if len(typed.strip()) > 2 else found + offers
        path = typed.strip().strip("'\"")  # as a terminal pastes a dragged file
        if path and (not found or _is_file(path)):
            found.insert(0, Choice(Unopened(path), path, "open this set, file or folder"))
        return found


def first_sets() -> tuple[list[TaskSet], list[str], list[Choice[Pick]]]:
    """The bundled sets, the names of further ones, and offers. Also imports what previews need."""
    from calibtui._episodes import prompts  # noqa: F401
    from calibtui._tasks import named_sets
    from calibtui._tasks.benchmarks import BENCHMARKS
    from calibtui._tasks.catalog import bundled_names, load_tasks
    from calibtui._tasks.generators.sets import GENERATORS
    from calibtui._tui.widgets import prose  # noqa: F401

    offers: list[Choice[Pick]] = []
    for name, generator in GENERATORS.items():
        about = f"{generator.description} Type {name}:level=7 for one difficulty, from 1 to 20."
        adaptive = f"{name}:adaptive"
        offers.append(Choice(Unopened(name, about), name, generator.description))
        offers.append(Choice(Unopened(adaptive, f"{about}\n\n{_ADAPTIVE}"), adaptive, _AS_SUITS))
    for name, benchmark in BENCHMARKS.items():
        if named_sets.benchmark_to_get(name):
            terms = "\n".join(named_sets.terms_of(benchmark))
            offers.append(Choice(Unopened(name, terms), name, f"download {benchmark.title}"))
    return (
        [load_tasks(name) for name in reversed(bundled_names())],
        named_sets.names_at_hand(),
        offers,
    )


def rows_of(task_set: TaskSet, problems: Mapping[str, str]) -> list[Choice[Pick]]:
    sample = Listed(task_set.tasks[len(task_set.tasks) // 4], task_set)
    if sample.adaptive:
        return [Choice(sample, task_set.source, _AS_SUITS)]
    return [
        Choice(Listed(task, task_set, problems[task.id]), task.name, "left out", "warning")
        if task.id in problems
        else Choice(Listed(task, task_set), task.name, task.title)
        for task in task_set.tasks
    ]


def preview(pick: Pick, width: int, palette: Palette) -> list[Text]:
    from calibtui._episodes.prompts import task_prompt
    from calibtui._tui.widgets.prose import plain_lines, prose_lines, wrap

    if isinstance(pick, Unopened):
        return plain_lines(pick.about, width, palette.text)
    task = pick.task
    files = "a repository" if task.has_base else counted(len(task.files), "file")
    facts = {
        "code": ["one reply, graded by hidden tests"],
        "question": ["one answer"],
        "repo": [files, f"{task.max_steps} steps with tools"],
    }[task.kind]
    tier = task.tier if task.tier != task.set else ""
    details = " · ".join(filter(None, [tier, task.domain, *facts]))
    heading = Text.assemble(
        (one_line(task.title), "bold"), (f"  {one_line(details)}", palette.muted)
    )
    remark = f"{_ADAPTIVE} This one is a sample." if pick.adaptive else ""
    remark = f"Left out, as {pick.problem}" if pick.problem else remark
    lines = plain_lines(remark, width, palette.warning) if remark else []
    lines += [*wrap(heading, width), *prose_lines(task_prompt(task), width, palette)]
    if task.kind == "repo":
        lines += [Text(), *plain_lines("  ".join(sorted(task.files)), width, palette.muted)]
    return lines


def _is_file(path: str) -> bool:
    try:
        return Path(path).expanduser().is_file()
    except (OSError, ValueError, RuntimeError):
        return False
