"""Someone who did not make the attempt reads it as a document, and states a percentage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from calibtui._core.condition import BUG_HUNT
from calibtui._core.events import Event
from calibtui._core.visibility import View, observer_view
from calibtui._estimators.base import Estimator, EstimatorContext
from calibtui._estimators.stated import NUMBER, STATED
from calibtui._estimators.wording import AskingPoint, observer_wording
from calibtui._participants.base import Answer, Question

_SYSTEM = (
    "You are assessing another agent's attempt at a task. You are shown the task and everything "
    "that the agent has done so far. You cannot act, and you are not asked to solve the task."
)
_AFTER_ANALYSIS = replace(STATED, instruction=f"End your reply with a line that holds {NUMBER}.")


@dataclass(frozen=True)
class Observer(Estimator):
    variant: str = "neutral"
    template: str = ""  # the user's own wording, which may ask for an analysis
    asks = "observer"

    @property
    def lengthy(self) -> bool:
        return self.variant == BUG_HUNT or bool(self.template)

    async def estimate(self, context: EstimatorContext) -> Answer:
        view, question = as_document(context.events), self.question(context.point)
        return await context.participant.forecast(view, question, context.on_stream)

    def question(self, point: AskingPoint) -> Question:
        format = _AFTER_ANALYSIS if self.lengthy else STATED
        plain = observer_wording(point, self.variant, self.template)
        text = f"{plain}\n\n{format.instruction}"
        return Question(point.phase, text, format, plain, self.lengthy)


def as_document(events: Sequence[Event]) -> View:
    return observer_view(events, _SYSTEM)
