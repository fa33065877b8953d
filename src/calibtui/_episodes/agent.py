"""Repo tasks: forecast, work with tools until done, forecasting on the way, then grade.

The loop keeps no state of its own, so it can start from any prefix of an episode's events.
"""

import asyncio
from collections.abc import Sequence

from calibtui._core.condition import Phase
from calibtui._core.events import Acted, Event, Overflowed, Told, ToolRan
from calibtui._core.grades import Grade, ToolOutput
from calibtui._core.messages import ToolCall
from calibtui._core.timeline import latest_snapshot, pending_calls, since_last
from calibtui._episodes import prompts
from calibtui._episodes.asking import act, ask_as_scheduled, heed_researcher
from calibtui._episodes.grading import grade_work
from calibtui._episodes.live import Blobs, LiveEpisode
from calibtui._episodes.signals import AwaitingApproval, Grading, RunningTool
from calibtui._providers.base import ProviderError
from calibtui._sandbox.workspace import Workspace
from calibtui._tasks.task import Task
from calibtui._tasks.tools import SUBMIT, run_tool
from calibtui._tasks.workspaces import restore_workspace


async def agent_loop(live: LiveEpisode) -> Grade:
    assert live.sandbox is not None
    snapshot = latest_snapshot(live.events)
    blobs = await live.read_blobs(snapshot)
    workspace = await _restore(live.task, snapshot, blobs)
    try:
        while True:
            for call in pending_calls(live.events):
                await _run_call(live, call, workspace)
            if ending := how_it_ended(live.events, live.start.budget):
                break
            await _nudge_if_idle(live)
            phase: Phase = "mid" if live.step else "pre"
            await ask_as_scheduled(live, phase)
            await heed_researcher(live, phase)
            await _act_or_overflow(live)
        files = await asyncio.to_thread(workspace.work)
    finally:
        await asyncio.shield(asyncio.to_thread(workspace.close))

    await ask_as_scheduled(live, "post")
    await heed_researcher(live, "post")
    live.show(Grading())
    return await grade_work(live.task, files, ending, live.sandbox)


def how_it_ended(events: Sequence[Event], budget: int) -> str:
    """Empty while the solver has more to do; otherwise the reason to give a failure."""
    newest_first = (event for event in reversed(events) if isinstance(event, Acted))
    last, previous = next(newest_first, None), next(newest_first, None)
    if last is None:
        return ""
    submits = {call.id for call in last.reply.message.tool_calls if call.name == SUBMIT}
    for event in since_last(events, Acted):
        if isinstance(event, Overflowed):
            return "out of context"
        if isinstance(event, ToolRan) and event.call_id in submits and not event.output.is_error:
            return "submitted"
    if last.reply.stop == "refusal":
        return "refused"
    if last.reply.stop in ("gave up", "out of time"):
        return last.reply.stop
    if previous and not last.reply.message.tool_calls and not previous.reply.message.tool_calls:
        # Nudged once and still no call: the solver has said all that it is going to.
        return "truncated" if last.reply.stop == "length" else "submitted"
    return "out of steps" if last.step >= budget else ""


async def _act_or_overflow(live: LiveEpisode) -> None:
    """Take a step. A solver that has filled its own context is done, and its files are graded.

    A task that does not fit before any step is taken is no fault of the solver's.
    """
    try:
        await act(live)
    except ProviderError as error:
        if error.fault != "context" or not live.step:
            raise
        await live.record(Overflowed(step=live.step, detail=error.cause))


async def _restore(task: Task, snapshot: str, blobs: Blobs) -> Workspace:
    restoring = asyncio.ensure_future(
        asyncio.to_thread(restore_workspace, task, snapshot, blobs.__getitem__)
    )
    try:
        return await asyncio.shield(restoring)
    except asyncio.CancelledError:
        (await restoring).close()
        raise


async def _run_call(live: LiveEpisode, call: ToolCall, workspace: Workspace) -> None:
    assert live.sandbox is not None
    if live.controls.approving:
        decision = live.controls.decision()
        live.show(AwaitingApproval(call))
        if not await decision:
            output = ToolOutput(prompts.REFUSED_CALL, is_error=True, summary="refused")
            await live.record(ToolRan(step=live.step, call_id=call.id, output=output, refused=True))
            return
    live.show(RunningTool(call))
    output = await run_tool(call, live.task, workspace, live.sandbox)
    snapshot = await asyncio.to_thread(workspace.snapshot)
    await live.record(
        ToolRan(step=live.step, call_id=call.id, output=output, snapshot=snapshot.root),
        snapshot.blobs,
    )


async def _nudge_if_idle(live: LiveEpisode) -> None:
    last = next((event for event in reversed(live.events) if isinstance(event, Acted)), None)
    if last is None or (last.reply.message.tool_calls and last.reply.stop != "length"):
        return
    if not any(isinstance(event, Told) for event in since_last(live.events, Acted)):
        text = prompts.CUT_OFF if last.reply.stop == "length" else prompts.NO_TOOL_CALLED
        await live.record(Told(step=live.step, text=text))
