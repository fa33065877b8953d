"""Work that has been checked and priced, and has not started."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from calibtui._core.events import Forecast
    from calibtui._episodes.live import LiveEpisode
    from calibtui._experiments.games.match import Match
    from calibtui._runs.caps import Cap

R = TypeVar("R")


class Listener:
    """Is told what happens while a plan runs. A front end overrides what it shows."""

    def progress(self, done: int, total: int) -> None:
        """A job has ended. Every plan calls this, so a progress bar needs nothing else."""

    def episode_started(self, live: LiveEpisode) -> None: ...

    def episode_ended(self, live: LiveEpisode) -> None: ...

    def forecast_made(self, forecast: Forecast) -> None: ...

    def match_started(self, match: Match) -> None: ...

    def match_ended(self, match: Match) -> None: ...


class Plan(ABC, Generic[R]):
    """What every `plan_…` method returns. Making one refuses bad input and spends nothing."""

    noun: str  # what a job is, such as "episode" or "continuation"
    jobs: int  # how many are left to run
    cap: Cap  # holds the estimate, the limit and the running total
    stopped: str = ""  # after `run`, why some jobs did not finish

    @abstractmethod
    async def run(self, listener: Listener) -> R:
        """Run the jobs that are left. If it is cancelled, what has finished is kept."""
