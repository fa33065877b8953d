"""The Lab: one database, and everything that can be done with it."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING

from calibtui._runs.frontend import Frontend
from calibtui._store.store import Store, database_path

if TYPE_CHECKING:
    from calibtui._lab.analysis import Analysis
    from calibtui._lab.corrections import Corrections
    from calibtui._lab.episodes import Episodes
    from calibtui._lab.files import Files
    from calibtui._lab.games import Games
    from calibtui._lab.models import Models
    from calibtui._lab.people import People
    from calibtui._lab.runs import Runs
    from calibtui._lab.studies import Studies
    from calibtui._runs.runner import Runner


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
        self._runners: list[Runner] = []

    def new_runner(self, kind: str, pace: float | None = None) -> Runner:
        """Begin a session, which groups the episodes that its runner builds."""
        from calibtui._runs.runner import Runner

        if self.cluster is None:
            runner = Runner(self.store, kind, self.sandbox, self.pace if pace is None else pace)
        else:
            from calibtui._runs.cluster.runner import ClusterRunner

            runner = ClusterRunner(self.store, kind, self.sandbox, self.cluster)
        runner.say, runner.wait_on = self.frontend.say, self.frontend.wait_on
        runner.ask_trust, runner.seat_person = self.frontend.ask_trust, self.frontend.person
        self._runners.append(runner)
        return runner

    async def close(self) -> None:
        """Close the connections to providers, and then the database."""
        try:
            while self._runners:
                await self._runners.pop().close()
        finally:
            await self.store.close()

    @cached_property
    def runs(self) -> Runs:
        from calibtui._lab.runs import Runs

        return Runs(self)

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
