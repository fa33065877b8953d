"""The Lab: one database, and everything that can be done with it."""

from __future__ import annotations

import os
from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from calibtui._providers import trust
from calibtui._runs.frontend import Frontend
from calibtui._store.store import Store, database_path

if TYPE_CHECKING:
    from calibtui._lab.agents import Agents
    from calibtui._lab.analysis import Analysis
    from calibtui._lab.corrections import Corrections
    from calibtui._lab.doctor import Doctor
    from calibtui._lab.episodes import Episodes
    from calibtui._lab.files import Files
    from calibtui._lab.follow_ups import FollowingUp
    from calibtui._lab.games import Games
    from calibtui._lab.models import Models
    from calibtui._lab.people import People
    from calibtui._lab.runs import Runs
    from calibtui._lab.studies import Studies
    from calibtui._runs.runner import Executor, Runner


class Lab:
    """Each area, such as `lab.runs`, is imported when first used, so that start-up stays quick.

    `store` and `new_runner` are for the areas. A front end calls the areas' methods, and imports
    the types that they return from the areas' modules.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        frontend: Frontend | None = None,
        *,
        sandbox: str = "auto",
        cluster: str | None = None,
        pace: float = 0.0,
    ) -> None:
        """`cluster` is a Dask scheduler's address. `pace` slows simulations enough to watch."""
        self.path = database_path(None if path is None else os.fspath(path))
        self.store = Store(self.path)
        self.frontend = frontend or Frontend()
        self.sandbox, self.cluster, self.pace = sandbox, cluster, pace
        self._closing = AsyncExitStack()
        self._closing.push_async_callback(self.store.close)

    def new_runner(self, kind: str, pace: float | None = None) -> Runner:
        """Begin a session, which groups the episodes that its runner builds."""
        from calibtui._runs.runner import Runner

        pace = self.pace if pace is None else pace
        return Runner(self.store, kind, self.frontend, executor=self._executor, pace=pace)

    def note_typed(self, base_url: str | None, provider: str = "") -> None:
        """Let keys go to an address that the user gave: as a flag, an argument or in the app.

        Never call it for one that was read from a file or a database.
        """
        if base_url:
            trust.note_typed(base_url, provider)

    async def close(self) -> None:
        """Close the connections to providers and workers, and then the database."""
        await self._closing.aclose()

    @cached_property
    def _executor(self) -> Executor:
        from calibtui._runs.runner import LocalExecutor

        executor: Executor = LocalExecutor(self.sandbox)
        if self.cluster is not None:
            from calibtui._runs.cluster.executor import ClusterExecutor

            executor = ClusterExecutor(self.cluster, self.sandbox, self.frontend.say)
        self._closing.push_async_callback(executor.close)
        return executor

    @cached_property
    def runs(self) -> Runs:
        from calibtui._lab.runs import Runs

        return Runs(self)

    @cached_property
    def follow_ups(self) -> FollowingUp:
        from calibtui._lab.follow_ups import FollowingUp

        return FollowingUp(self)

    @cached_property
    def agents(self) -> Agents:
        from calibtui._lab.agents import Agents

        return Agents(self)

    @cached_property
    def episodes(self) -> Episodes:
        from calibtui._lab.episodes import Episodes

        return Episodes(self)

    @cached_property
    def models(self) -> Models:
        from calibtui._lab.models import Models

        return Models(self)

    @cached_property
    def games(self) -> Games:
        from calibtui._lab.games import Games

        return Games(self)

    @cached_property
    def studies(self) -> Studies:
        from calibtui._lab.studies import Studies

        return Studies(self)

    @cached_property
    def people(self) -> People:
        from calibtui._lab.people import People

        return People(self)

    @cached_property
    def analysis(self) -> Analysis:
        from calibtui._lab.analysis import Analysis

        return Analysis(self)

    @cached_property
    def corrections(self) -> Corrections:
        from calibtui._lab.corrections import Corrections

        return Corrections(self)

    @cached_property
    def files(self) -> Files:
        from calibtui._lab.files import Files

        return Files(self)

    @cached_property
    def doctor(self) -> Doctor:
        from calibtui._lab.doctor import Doctor

        return Doctor(self)
