"""The solver protocol, and the context through which a solver acts on its episode."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.errors import CalibError
from calibtui._core.events import Acted, Checkpoint, Event, Overflowed, Told, ToolRan
from calibtui._core.grades import ToolOutput
from calibtui._core.messages import Reply, ToolCall
from calibtui._core.timeline import latest_snapshot, pending_calls
from calibtui._core.visibility import solver_events
from calibtui._episodes import asking, prompts
from calibtui._episodes.signals import AwaitingApproval, RunningTool
from calibtui._providers.base import ProviderError
from calibtui._tasks.tools import run_tool

if TYPE_CHECKING:
    from calibtui._episodes.live import LiveEpisode
    from calibtui._sandbox.workspace import Workspace


class Submission(Struct, frozen=True):
    """The end of an attempt. What is graded is the workspace, or else the one reply."""

    ending: str = "submitted"  # any other, such as "gave up", is stored as a failure's reason


class Solver(Protocol):
    # Whether `solve` can go on from any prefix of the events, as forking and resuming need.
    resumable: bool

    async def solve(self, context: SolverContext) -> Submission:
        """Drive the attempt to its end. The POST forecast and the grade follow."""


class AttemptOver(Exception):
    """No further step can be taken. A solver lets this pass, and its files are graded."""


class SolverContext:
    """A solver's access to its episode. It never holds the hidden tests or the reference."""

    def __init__(self, live: LiveEpisode, workspace: Workspace | None) -> None:
        self._live, self._workspace = live, workspace
        self._lent = False  # whether files may have changed other than through `run_tool`

    @property
    def step(self) -> int:
        """The number of steps taken."""
        return self._live.step

    @property
    def budget(self) -> int:
        """The most steps that may be taken."""
        return self._live.start.budget

    @property
    def events(self) -> list[Event]:
        """The events that the participant may see. The first holds the task."""
        return solver_events(self._live.events, self.step)

    @property
    def workspace(self) -> Workspace:
        """The task's files, with blocking `read`, `write` and `files` methods."""
        assert self._workspace is not None
        self._lent = True
        return self._workspace

    async def checkpoint(self) -> None:
        """Store changed files, ask any forecast that is due, and wait while the run is paused.

        Call it before each step.
        """
        await self.save()
        await asking.before_step(self._live)

    async def act(self) -> Reply:
        """Have the participant take the next step, and record it."""
        self._require_a_step_left()
        try:
            return await asking.act(self._live)
        except ProviderError as error:
            # A task that does not fit before any step is taken is no fault of the solver's.
            if error.fault != "context" or not self.step:
                raise
            await self.record(Overflowed(detail=error.cause))
            raise AttemptOver("out of context") from None

    async def run_tool(self, call: ToolCall) -> ToolOutput:
        """Run one of the latest step's calls in the sandbox, and record its result."""
        live = self._live
        assert live.sandbox is not None and self._workspace is not None
        if live.controls.approving:
            decision = live.controls.decision()
            live.show(AwaitingApproval(call))
            if not await decision:
                output = ToolOutput(prompts.REFUSED_CALL, is_error=True, summary="refused")
                await self.record(ToolRan(call_id=call.id, output=output, refused=True))
                return output
        live.show(RunningTool(call))
        output = await run_tool(call, live.task, self._workspace, live.sandbox)
        snapshot = await asyncio.to_thread(self._workspace.snapshot)
        ran = ToolRan(step=self.step, call_id=call.id, output=output, snapshot=snapshot.root)
        await live.record(ran, snapshot.blobs)
        return output

    async def record(self, event: Acted | ToolRan | Told | Overflowed) -> None:
        """Add a step, a tool's result or a message to the conversation. Its step is filled in."""
        if not isinstance(event, Acted | ToolRan | Told | Overflowed):
            raise TypeError(f"a solver cannot record a {type(event).__name__}")
        if is_step := isinstance(event, Acted):
            self._require_a_step_left()
        await self._live.record(replace(event, step=self.step + is_step))

    async def save(self, ending: str = "") -> None:
        """Store the files if they were changed directly, and any ending."""
        if waiting := pending_calls(self._live.events):  # no API takes a question after that
            raise CalibError(
                f"The agent left its call to {waiting[0].name} without a result",
                "It must run or record each call of a step before it goes on.",
            )
        root, blobs = "", {}
        if self._lent:
            snapshot = await asyncio.to_thread(self.workspace.snapshot)
            if snapshot.root != latest_snapshot(self._live.events):
                root, blobs = snapshot.root, dict(snapshot.blobs)
        if root or ending:
            await self._live.record(Checkpoint(step=self.step, snapshot=root, ending=ending), blobs)

    def _require_a_step_left(self) -> None:
        if self.step >= self.budget:
            raise AttemptOver("out of steps")
