"""A study that is open in the app. It goes on running whichever screen is showing."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from calibtui._core.errors import CalibError
from calibtui._experiments.studies.design import Design
from calibtui._experiments.studies.layout import plan_of
from calibtui._experiments.studies.preflight import preflight
from calibtui._experiments.studies.progress import standing_of
from calibtui._experiments.studies.run import StudyRun, run_of
from calibtui._experiments.studies.summary import tally_words
from calibtui._runs.caps import parse_limit
from calibtui._tui.base import BaseApp
from calibtui._tui.widgets.dialogs import HOW_TO_RAISE


class Underway:
    def __init__(self, app: BaseApp, read: Callable[[], Design], run: StudyRun) -> None:
        self._app, self._read, self.run = app, read, run
        self._work: asyncio.Task[None] | None = None
        self._held_for = ""
        self.typed_cap = ""  # in place of the file's

    @classmethod
    async def open(cls, app: BaseApp, read: Callable[[], Design]) -> Self:
        """`read` gives the design as its file now has it."""
        return cls(app, read, await _planned(app, read))

    @property
    def busy(self) -> bool:
        return self._work is not None and not self._work.done()

    @property
    def state(self) -> str:
        if self.busy:
            return "running"
        if not self.run.standing.left:
            return "done"
        return "stopped" if self.begun else "not started"

    @property
    def begun(self) -> bool:
        standing = self.run.standing
        return bool(standing.total.total() or standing.stage.total.total())

    @property
    def next_step(self) -> str:
        if self.busy:
            return "It is running."
        standing = self.run.standing
        if standing.left:
            return "Press space to run it." + " To predict its results first, press k." * (
                not self.begun and not standing.to_seal
            )
        return "Press space to seal." if standing.to_seal else "Nothing is left to run."

    async def plan_again(self) -> None:
        """After its records have changed under it."""
        if not self.busy:
            planned = await _planned(self._app, self._design)
            self.run = self.run if self.busy else planned

    async def set_cap(self, typed: str) -> None:
        before, self.typed_cap = self.typed_cap, typed
        try:
            await self.plan_again()
        except CalibError:
            self.typed_cap = before
            raise

    def _design(self) -> Design:
        return self._read().with_limit(parse_limit(self.typed_cap))

    def take_plan_of(self, other: Underway) -> None:
        """A study has one of these however often it is opened, so that it never runs twice over."""
        if not self.busy:
            self._read, self.run, self.typed_cap = other._read, other.run, other.typed_cap

    @contextmanager
    def held_for(self, change: str) -> Iterator[None]:
        """It cannot start meanwhile: a prediction that missed the start would count as late."""
        if self.busy:
            raise CalibError(f"It is too late for {change}: the study is running", "Stop it first.")
        if self._held_for:
            raise CalibError(f"Wait until {self._held_for} is written")
        self._held_for = change
        try:
            yield
        finally:
            self._held_for = ""

    def start(self) -> None:
        if self._held_for:
            self._app.say(f"Not started: {self._held_for} is still being written.")
        elif not self.busy:
            self._work = self._app.start_task(self._see_through(), lambda: None)

    def stop(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()

    async def _see_through(self) -> None:
        shown = self.run.standing.plan
        try:
            run = self.run = await _planned(self._app, self._design)
            if (run.standing.plan.design, run.standing.plan.size) != (shown.design, shown.size):
                self._app.say("The study has changed. Look at its plan (i), then start it again.")
                return
            await preflight(run.runner, run.standing)
            await run.run()
        except CalibError as error:
            self._app.show_error(error)
        else:
            spent = f" Spent {run.cap.total}." if run.cap.spend.tokens else ""
            raising = f" {HOW_TO_RAISE}" if run.cap.stopped else ""
            self._app.say(f"{run.standing.study.name} is {self._ending}.{spent}{raising}")

    @property
    def _ending(self) -> str:
        standing = self.run.standing
        return f"{'stopped' if standing.left else 'done'}: {tally_words(standing) or 'nothing ran'}"


async def _planned(app: BaseApp, read: Callable[[], Design]) -> StudyRun:
    # Simulations are hurried, but not so much that there is nothing to watch.
    runner = app.new_runner("study", app.launch.pace / 5)
    await runner.close_abandoned()
    design = await asyncio.to_thread(read)
    standing = await standing_of(app.store, await plan_of(runner, design))
    return run_of(runner, standing)
