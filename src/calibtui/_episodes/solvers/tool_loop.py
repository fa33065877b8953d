"""Repo tasks: the participant works with tools until it submits or runs out of steps.

The loop keeps no state of its own, so it can start from any prefix of an episode's events.
"""

from collections.abc import Sequence

from calibtui._core.events import Acted, Event, Overflowed, Told, ToolRan
from calibtui._core.timeline import last_step, pending_calls, since_last
from calibtui._episodes import prompts
from calibtui._episodes.solvers.base import SolverContext, Submission
from calibtui._tasks.tools import SUBMIT


class ToolLoop:
    resumable = True

    async def solve(self, context: SolverContext) -> Submission:
        while True:
            for call in pending_calls(context.events):
                await context.run_tool(call)
            events = context.events
            if ending := how_it_ended(events, context.budget):
                return Submission(ending)
            if reminder := _reminder(events):
                await context.record(Told(text=reminder))
            await context.checkpoint()
            await context.act()


def how_it_ended(events: Sequence[Event], budget: int) -> str:
    """Return the reason to give a failure, or nothing while the solver has more to do."""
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


def _reminder(events: Sequence[Event]) -> str:
    """Return what to tell a solver whose last reply was cut off or called no tool."""
    last = last_step(events)
    if last is None or any(isinstance(event, Told) for event in since_last(events, Acted)):
        return ""
    if last.reply.stop == "length":
        return prompts.CUT_OFF
    return "" if last.reply.message.tool_calls else prompts.NO_TOOL_CALLED
