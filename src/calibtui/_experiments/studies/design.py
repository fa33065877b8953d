"""What a study asks for, as its file says it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from calibtui._core.condition import OWN_AGENT, Condition
from calibtui._core.errors import InputError
from calibtui._core.games import Rules
from calibtui._runs.caps import Limit
from calibtui._store.predictions import Prediction

DEFAULT_CONDITION = "default"
DEFAULT_CONCURRENCY = 4
MOST_CONCURRENCY = 4096
ORIGINAL = "-original"  # ends the name of a study that is run on its original benchmarks

Server = tuple[str, str | None]  # a provider, and its base URL
Pooling = Literal["own", "common"]


@dataclass(frozen=True)
class Model:
    participant: str
    base_url: str | None = None

    @property
    def provider(self) -> str:
        return self.participant.partition("/")[0]

    @property
    def id(self) -> str:
        return self.participant.partition("/")[2]

    @property
    def server(self) -> Server:
        return self.provider, self.base_url


@dataclass(frozen=True)
class TaskChoice:
    source: str
    only: tuple[str, ...] = ()  # task ids
    limit: int | None = None  # the first so many
    sample: int | None = None  # so many at random, by the study's seed
    written: str = ""  # as the file has it
    conditions: tuple[str, ...] = ()  # the names of the only ones that it is run under

    def runs_under(self, condition: str) -> bool:
        return not self.conditions or condition in self.conditions


class FigureChoice(NamedTuple):
    view: str
    panel: str = ""  # else the view's first
    by: tuple[str, ...] = ()
    phase: str = ""


class Filed(NamedTuple):
    prediction: Prediction
    trail: tuple[str | int, ...]  # the keys that lead to it in the file
    model_is_filed: bool  # the file's own models include it


def _nowhere(*keys: str | int) -> str:
    return ""


@dataclass(frozen=True)
class Design:
    name: str
    models: tuple[Model, ...]
    task_sets: tuple[TaskChoice, ...]
    conditions: Mapping[str, Condition] = field(
        default_factory=lambda: {DEFAULT_CONDITION: Condition()}
    )
    agents: tuple[Condition, ...] = ()  # each holds only an agent; `with_agents_crossed` uses them
    about: str = ""
    base_url: str | None = None  # for a model that is added later
    estimators: tuple[str, ...] = ()  # beside the stated number, with any path made absolute
    trusted: tuple[str, ...] = ()  # those of them that the user typed, so that code needs no asking
    rollouts: int = 0  # continuations from each step at which the solver is asked
    repeats: int = 1  # of each task; or, with `game`, how many games
    game: Rules | None = None
    pools: Pooling = "own"  # of a balanced game
    attempt_declined: bool = False  # after each live game
    seed: int = 0
    concurrency: Mapping[str, int] = field(default_factory=dict)  # by provider; "" for the rest
    max_cost: float | None = None  # US dollars, over every run of it; infinite for no cap
    token_cap: int | None = None
    figures: tuple[FigureChoice, ...] = ()  # what it ends in
    original: tuple[str, ...] = ()  # the task sets of its [original] table
    on_original: bool = False
    # The file names no models, so those of earlier runs stay in the study beside this run's.
    keeps_models: bool = False
    predictions: tuple[Filed, ...] = ()
    file: Path | None = None
    # The file and line at which these keys, and then this value, are written.
    place: Callable[..., str] = field(default=_nowhere, compare=False)

    @property
    def limit(self) -> Limit | None:
        """The cap that it asks for. None asks for the default."""
        if self.token_cap:
            return Limit(self.token_cap, "tokens")
        return Limit(self.max_cost, "dollars") if self.max_cost else None

    def with_limit(self, limit: Limit | None) -> "Design":
        """Return the design with this cap in place of its own, if one is given."""
        if limit is None:
            return self
        if limit.unit == "tokens":
            return replace(self, max_cost=None, token_cap=int(limit.amount))
        return replace(self, max_cost=limit.amount, token_cap=None)

    def with_agents_crossed(self) -> "Design":
        """Return the design with each of its conditions once for each of its agents."""
        names = [one.agent or OWN_AGENT for one in self.agents]
        if twice := next((name for name in names if names.count(name) > 1), None):
            problem = InputError(
                f"Two agents are called {twice}", "Give each a table under [conditions]."
            )
            raise self.blame(problem, "agents")
        if not names:
            return self

        def crossed(condition: str) -> list[str]:
            return [
                name if condition == DEFAULT_CONDITION else f"{condition}, {name}" for name in names
            ]

        conditions = {
            name: condition.with_agent(agent.agent_command or agent.agent)
            for written, condition in self.conditions.items()
            for name, agent in zip(crossed(written), self.agents, strict=True)
        }
        task_sets = tuple(
            replace(one, conditions=tuple(name for own in one.conditions for name in crossed(own)))
            for one in self.task_sets
        )
        return replace(self, agents=(), conditions=conditions, task_sets=task_sets)

    def concurrency_of(self, provider: str) -> int:
        return self.concurrency.get(provider) or self.concurrency.get("") or DEFAULT_CONCURRENCY

    def blame(self, error: InputError, *keys: str | int) -> InputError:
        where = self.place(*keys)
        return InputError(f"{where}: {error.cause}", error.hint) if where else error
