"""Work that has been checked and priced, and has not started."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Generic, TypeVar

from calibtui._core.errors import InputError
from calibtui._core.events import Event, replies_in
from calibtui._core.messages import Notice, Retry
from calibtui._core.text import counted, one_line
from calibtui._runs.caps import Cap, Limit, parse_limit

if TYPE_CHECKING:
    from calibtui._core.episode import Episode
    from calibtui._core.events import Forecast
    from calibtui._episodes.live import LiveEpisode
    from calibtui._episodes.signals import Signal
    from calibtui._experiments.games.match import Match

R = TypeVar("R")
MaxCost = float | str | None  # dollars, or as typed: "20", "5M tokens", "none"


class Listener:
    """Is told what happens while a plan runs. A front end overrides what it shows."""

    def progress(self, done: int, total: int) -> None:
        """A job has ended. Every plan calls this, so a progress bar needs nothing else."""

    def signal(self, signal: Signal) -> None:
        """Something has happened inside a job, such as a reply, a retry or a notice."""

    def episode_started(self, live: LiveEpisode) -> None: ...

    def episode_ended(self, live: LiveEpisode) -> None: ...

    def forecast_made(self, episode: Episode, forecast: Forecast) -> None: ...

    def match_started(self, match: Match) -> None: ...

    def match_ended(self, match: Match) -> None: ...


class SignalNotes:
    """Says why a request is taking long and, once for each, which settings were not applied."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._warned = say, set[str]()

    def __call__(self, signal: object) -> None:
        if isinstance(signal, Retry):
            self._say(f"{one_line(signal.cause)}; trying again in {signal.wait:.0f} s")
        elif isinstance(signal, Notice):
            self._say(one_line(signal.text))
        for reply in replies_in(signal) if isinstance(signal, Event) else ():
            for setting in reply.not_applied.keys() - self._warned:
                self._warned.add(setting)
                self._say(f"not applied: {setting} ({one_line(reply.not_applied[setting])})")


class Plan(ABC, Generic[R]):
    """What every `plan_…` method returns. Making one refuses bad input and spends nothing."""

    noun: str  # what a job is, such as "episode" or "continuation"
    jobs: int  # how many are left to run
    cap: Cap  # holds the estimate, the limit and the running total
    stopped: str = ""  # after `run`, what was left undone and why. Empty if nothing was
    errors: int = 0  # after `run`, how many jobs ended in an error
    remarks: Sequence[str] = ()  # after `run`, what else the user should know

    @property
    def summary(self) -> str:
        """The jobs, the estimate and the cap, as said before the work begins."""
        return f"{counted(self.jobs, self.noun)}. {self.cap.plan}"

    @property
    def resumable(self) -> bool:
        """Whether, after `run`, resuming would find more to do."""
        return bool(self.stopped or self.errors)

    @abstractmethod
    async def run(self, listener: Listener) -> R:
        """Run the jobs that are left. If it is cancelled, what has finished is kept."""


def chosen_limit(max_cost: MaxCost, token_cap: int | None = None) -> Limit | None:
    """Read the two options that set a cap. None asks for the default cap."""
    if max_cost is not None and token_cap:
        raise InputError("That is two spending limits", "Give --max-cost or --token-cap, not both.")
    if token_cap:
        return Limit(token_cap, "tokens")
    return parse_limit("" if max_cost is None else str(max_cost))
