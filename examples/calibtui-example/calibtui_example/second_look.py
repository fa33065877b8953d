"""An agent that sends the model back to check its work the first time that it stops."""

from calibtui.extend import SolverContext, Submission, Told


class SecondLook:
    resumable = False  # `sent_back` is not stored

    async def solve(self, context: SolverContext) -> Submission:
        sent_back = False
        while True:
            await context.checkpoint()
            calls = (await context.act()).message.tool_calls
            for call in calls:
                await context.run_tool(call)
            if calls and all(call.name != "submit" for call in calls):
                continue
            if sent_back or context.step == context.budget:
                return Submission()
            sent_back = True
            await context.record(Told(text="Check your work once more, then submit again."))


SOLVER = SecondLook()
