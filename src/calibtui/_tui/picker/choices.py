"""What the picker shows: the rows of its two lists, a task's preview, and a newcomer's guide."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rich.style import Style
from rich.text import Text

from calibtui._core.episode import SIMULATED_PREFIX, is_simulated
from calibtui._core.errors import to_install
from calibtui._core.text import counted, one_line
from calibtui._lab.models import (
    LOCAL,
    SIMULATIONS,
    ModelInfo,
    Preset,
    installed_participants,
    provider_of,
    providers,
    without_credentials,
)
from calibtui._render.palette import Palette
from calibtui._tui.widgets.bars import NAVIGATION
from calibtui._tui.widgets.lists import Choice, matching
from calibtui._tui.widgets.prose import plain_lines, prose_lines, wrap

if TYPE_CHECKING:
    from calibtui._tasks.task import Task, TaskSet


@dataclass
class ModelList:
    recent: list[str]
    base_urls: dict[str, str]
    listed: dict[str, list[ModelInfo]] = field(default_factory=dict)  # by the provider's API
    providers: dict[str, Preset] = field(default_factory=lambda: providers(installed=False))
    plugins: list[str] = field(default_factory=list)  # prefixes of other kinds of participant

    def add_installed(self) -> None:
        """Add what other packages provide. It is slow, so it waits for the first frame."""
        self.providers, self.plugins = providers(), installed_participants()

    def is_provider_row(self, value: str) -> bool:
        return value.removesuffix("/") in self.providers

    def has_server(self, provider: str) -> bool:
        return provider in self.providers and provider != LOCAL

    def choices(self, typed: str) -> list[Choice[str]]:
        typed = typed.strip()
        ranked = sorted(self.providers, key=lambda name: not self._is_set_up(name))
        names = [
            *self.recent,
            *(f"{name}/" for name in ranked if self._is_set_up(name)),
            *(SIMULATED_PREFIX + name for name in SIMULATIONS),
            *(f"{name}/" for name in ranked),
        ]
        notes = {}
        for provider in ranked if typed else ():
            suggested = [ModelInfo(model) for model in self.providers[provider].suggested]
            for model in self.listed.get(provider, suggested):
                names.append(f"{provider}/{model.id}")
                notes[names[-1]] = model.note
        if self.listed.get(typed.removesuffix("/")):
            names = [name for name in names if name != typed]
        rows = [self._row(name, notes.get(name, "")) for name in dict.fromkeys(names)]
        found = matching(rows, typed)
        if typed.partition("/")[2] and all(row.value != typed for row in found):
            found.append(Choice(typed, typed, "use as typed"))
        return found

    def readiness(self, participant: str) -> tuple[bool, str]:
        provider = provider_of(participant)
        if is_simulated(participant):
            return True, "simulated"
        if provider not in self.providers:
            installed = provider in self.plugins
            return installed, "plug-in" if installed else "unknown provider"
        return self.providers[provider].readiness(self.base_urls.get(provider))

    def describe(self, participant: str) -> str:
        """Return a sentence about the highlighted row."""
        provider = provider_of(participant)
        if is_simulated(participant):
            traits = SIMULATIONS.get(participant.removeprefix(SIMULATED_PREFIX))
            if traits is None:
                return "A simulation, such as sim/skill=0.6,bias=0.2,noise=0.05."
            return (
                f"Simulated, with no key: skill {traits.skill:g}, bias {traits.bias:+g}, "
                f"noise {traits.noise:g}."
            )
        if provider not in self.providers:
            if provider in self.plugins:
                return f"{provider} is a kind of participant from an installed package."
            known = ", ".join(["sim", *self.providers, *self.plugins])
            return f"Write a model as PROVIDER/ID, with one of {known}."
        preset = self.providers[provider]
        ready, note = self.readiness(participant)
        if provider == LOCAL:
            about = "Runs on this machine. Type local/OWNER/MODEL from the Hub, or local/./FOLDER."
            if not self.is_provider_row(participant):
                about = f"{participant.partition('/')[2]} runs here, downloaded first if need be."
            return about if ready else f"Needs PyTorch. {to_install('local')}, and restart."
        url = preset.chosen_url(self.base_urls.get(provider))
        if not url:
            return f"{preset.title}: press enter to give its address."
        if not ready:
            return f"{preset.title}: {note} in the environment or in .env, then start again."
        action = " Enter lists its models." if self.is_provider_row(participant) else ""
        return f"{preset.title} at {without_credentials(url) or 'no valid address'}.{action}"

    def _is_set_up(self, provider: str) -> bool:
        return self.readiness(f"{provider}/")[0] and not self.providers[provider].local

    def _row(self, name: str, note: str) -> Choice[str]:
        ready, status = self.readiness(name)
        label = f"{name}…" if self.is_provider_row(name) else name
        provider = provider_of(name)
        if provider == LOCAL:
            status = "no key" if ready else "to install"
        elif ready and provider in self.providers:
            if note or (provider not in self.listed and self.providers[provider].local):
                return Choice(name, label, note or "○ if running")
            status = status if self.is_provider_row(name) else "ready"
        return (
            Choice(name, label, f"✔ {status}", "good")
            if ready
            else Choice(name, label, f"○ {status}")
        )


class ListedTask(NamedTuple):
    task: Task
    task_set: TaskSet
    problem: str = ""  # why it is left out of runs

    @property
    def adaptive(self) -> bool:
        return self.task_set.adaptive


class UnopenedSet(NamedTuple):
    """A path, a name with options, or a benchmark that is yet to be downloaded."""

    source: str
    about: str = ""


TaskChoice = ListedTask | UnopenedSet

_ADAPTIVE = (
    "Each task is made afresh. The difficulty follows this participant's results, until they "
    "pass about half."
)
_AS_SUITS = "as hard as suits the solver"


@dataclass
class TaskList:
    offers: list[Choice[TaskChoice]] = field(default_factory=list)
    _rows: dict[str, list[Choice[TaskChoice]]] = field(default_factory=dict)
    _all: list[Choice[TaskChoice]] = field(default_factory=list)

    def add(self, source: str, rows: list[Choice[TaskChoice]], *, first: bool = False) -> None:
        if first:
            self._rows.pop(source, None)
        self._rows = ({source: rows} | self._rows) if first else (self._rows | {source: rows})
        self._all = [row for rows in self._rows.values() for row in rows]
        self.offers = [offer for offer in self.offers if offer.name not in self._rows]

    def choices(self, typed: str) -> list[Choice[TaskChoice]]:
        offers = matching(self.offers, typed)
        found = matching(self._all, typed)
        # Thousands of tasks could bury an offer, which a filter that matches it is meant for.
        found = offers + found if len(typed.strip()) > 2 else found + offers
        path = typed.strip().strip("'\"")  # as a terminal pastes a dragged file
        if path and (not found or _is_file(path)):
            found.insert(0, Choice(UnopenedSet(path), path, "open this set, file or folder"))
        return found


def first_sets() -> tuple[list[TaskSet], list[str], list[Choice[TaskChoice]]]:
    """Return the bundled sets, the names of others, and offers."""
    from calibtui._tasks import named_sets
    from calibtui._tasks.benchmarks import BENCHMARKS
    from calibtui._tasks.catalog import bundled_names, load_tasks
    from calibtui._tasks.generators.sets import GENERATORS

    offers: list[Choice[TaskChoice]] = []
    for name, generator in GENERATORS.items():
        about = f"{generator.description} Type {name}:level=7 for one difficulty, from 1 to 20."
        adaptive = f"{name}:adaptive"
        offers.append(Choice(UnopenedSet(name, about), name, generator.description))
        offers.append(Choice(UnopenedSet(adaptive, f"{about}\n\n{_ADAPTIVE}"), adaptive, _AS_SUITS))
    for name, benchmark in BENCHMARKS.items():
        if named_sets.benchmark_to_get(name):
            terms = "\n".join(named_sets.terms_of(benchmark))
            offers.append(Choice(UnopenedSet(name, terms), name, f"download {benchmark.title}"))
    return (
        [load_tasks(name) for name in reversed(bundled_names())],
        named_sets.local_names(),
        offers,
    )


def rows_of(task_set: TaskSet, problems: Mapping[str, str]) -> list[Choice[TaskChoice]]:
    sample = ListedTask(task_set.tasks[len(task_set.tasks) // 4], task_set)
    if sample.adaptive:
        return [Choice(sample, task_set.source, _AS_SUITS)]
    return [
        Choice(ListedTask(task, task_set, problems[task.id]), task.name, "left out", "warning")
        if task.id in problems
        else Choice(ListedTask(task, task_set), task.name, task.title)
        for task in task_set.tasks
    ]


def preview(pick: TaskChoice, width: int, palette: Palette) -> list[Text]:
    from calibtui._tasks.prompt import task_prompt

    if isinstance(pick, UnopenedSet):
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


GUIDE_TITLE = "Does it know when it will succeed?"

# A key, what it leads to, and the action that a click on it runs.
_WAYS_IN = (
    ("enter", "Choose a model, then a task, and watch. `sim/` models need no key", ""),
    ("type", "A real model: `anthropic`, `openai`, `ollama`, or `local` to run one here", ""),
    ("^g", "A real agent: `claude-code`, `codex`, `opencode`, `mini-swe-agent`", "screen.agent"),
    *(
        (NAVIGATION[name].key.upper(), NAVIGATION[name].meaning, f"app.go('{name}')")
        for name in ("game", "people", "study")
    ),
    ("F9", "Test yourself, on ten questions", "app.test_yourself"),
    ("", "From the shell, `calibtui demo` gives a guided tour", ""),
)


def guide(pick: TaskChoice | None, width: int, palette: Palette) -> list[Text]:
    """Lay out what a newcomer can do, with a task's preview underneath if one is given."""
    lines = []
    for keys, meaning, action in _WAYS_IN:
        line = Text.assemble((f"{keys:<7}", f"bold {palette.primary}"))
        for index, piece in enumerate(meaning.split("`")):
            line.append(piece, palette.measured if index % 2 else palette.text)
        if action:
            line.stylize(Style(meta={"@click": action}))
        line.truncate(width, overflow="ellipsis")
        lines.append(line)
    if pick:
        lines += [Text("─" * width, palette.faint), *preview(pick, width, palette)]
    return lines
