"""The baseline, which ignores the work: the more steps taken, the worse the chances."""

from calibtui._estimators.base import Estimator, EstimatorContext
from calibtui._participants.base import Answer


class _Steps(Estimator):
    """It starts at a half, and is a quarter after 20 steps. Only its order means anything."""

    asks = "nobody"
    needs_steps = True

    async def estimate(self, context: EstimatorContext) -> Answer:
        return Answer(10 / (20 + context.point.step))


ESTIMATOR = _Steps()
