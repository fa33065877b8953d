"""Code tasks and questions: the participant answers in one reply."""

from calibtui._episodes.solvers.base import SolverContext, Submission


class OneShot:
    resumable = True

    async def solve(self, context: SolverContext) -> Submission:
        if context.step == 0:
            await context.checkpoint()
            await context.act()
        return Submission()
