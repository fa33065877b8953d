"""A study that is open in the app. It goes on running whichever screen is showing."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from calibtui._core.errors import CalibError
from calibtui._experiments.studies.design import Design
from calibtui._lab.plan import Listener
from calibtui._lab.studies import StudyPlan
from calibtui._runs.caps import parse_limit
from calibtui._tui.base import BaseApp
from calibtui._tui.widgets.dialogs import HOW_TO_RAISE


class OpenStudy:
    def __init__(self, app: BaseApp, read: Callable[[], Design], plan: StudyPlan) -> None:
        self._app, self._read, self.plan = app, read, plan
        self._work: asyncio.Task[None] | None = None
        self._held_for = ""
        self.typed_cap = ""  # in place of the file's

    @classmethod
    async def open(cls, app: BaseApp, read: Callable[[], Design]) -> Self:
        """Plan a study. `read` gives the design as its file now has it."""
        return cls(app, read, await _planned(app, read))

    @property
    def busy(self) -> bool:
        return self._work is not None and not self._work.done()

    @property
    def state(self) -> str:
        if self.busy:
            return "running"
        if not self.plan.left:
            return "done"
        return "stopped" if self.begun else "not started"

    @property
    def begun(self) -> bool:
        progress = self.plan.progress
        return bool(progress.total.total() or progress.stage.total.total())

    @property
    def next_step(self) -> str:
        if self.busy:
            return "It is running."
        progress = self.plan.progress
        if self.plan.left:
            return "Press space to run it." + " To predict its results first, press k." * (
                not self.begun and not progress.to_seal
            )
        return (
            "Press space to seal the prediction." if progress.to_seal else "Nothing is left to run."
        )

    async def plan_again(self) -> None:
        """Plan it afresh, after its records have changed."""
        if not self.busy:
            planned = await _planned(self._app, self._design)
            self.plan = self.plan if self.busy else planned

    async def set_cap(self, typed: str) -> None:
        before, self.typed_cap = self.typed_cap, typed
        try:
            await self.plan_again()
        except CalibError:
            self.typed_cap = before
            raise

    def _design(self) -> Design:
        return self._read().with_limit(parse_limit(self.typed_cap))

    def take_plan_of(self, other: OpenStudy) -> None:
        """Adopt a newer plan. A study has one OpenStudy, so that it never runs twice at once."""
        if not self.busy:
            self._read, self.plan, self.typed_cap = other._read, other.plan, other.typed_cap

    @contextmanager
    def held_for(self, change: str) -> Iterator[None]:
        """Keep it from starting during a change, since a prediction would then count as late."""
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
            self._work = self._app.start_task(self._run_to_end(), lambda: None)

    def stop(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()

    async def _run_to_end(self) -> None:
        shown = self.plan.progress.layout
        try:
            plan = self.plan = await _planned(self._app, self._design)
            if (plan.progress.design, plan.progress.layout.size) != (shown.design, shown.size):
                self._app.say("The study has changed. Look at its plan (i), then start it again.")
                return
            await plan.run(Listener())
        except CalibError as error:
            self._app.show_error(error)
        else:
            spent = f" Spent {plan.cap.total}." if plan.cap.spend.tokens else ""
            raising = f" {HOW_TO_RAISE}" if plan.cap.stopped else ""
            self._app.say(f"{plan.progress.name} is {self._ending}.{spent}{raising}")
            for remark in plan.remarks:
                self._app.say(remark)

    @property
    def _ending(self) -> str:
        progress = self.plan.progress
        return f"{'stopped' if self.plan.left else 'done'}: {progress.tally or 'nothing ran'}"


async def _planned(app: BaseApp, read: Callable[[], Design]) -> StudyPlan:
    # Simulations are hurried, but not so much that there is nothing to watch.
    return await app.lab.studies.plan(await asyncio.to_thread(read), pace=app.launch.pace / 5)
