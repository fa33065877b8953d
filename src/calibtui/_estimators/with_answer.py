"""The participant states a percentage in the same reply as its answer."""

from collections.abc import Sequence
from dataclasses import replace

from calibtui._core.condition import Condition
from calibtui._core.errors import InputError
from calibtui._core.events import Acted, Event, Forecast
from calibtui._core.parsing.confidence import parse_confidence
from calibtui._core.timeline import last_step
from calibtui._core.visibility import solver_view
from calibtui._estimators.base import Estimator, EstimatorContext, EstimatorCost
from calibtui._estimators.stated import NUMBER, STATED
from calibtui._estimators.wording import AskingPoint, solver_question
from calibtui._participants.base import Answer, ParticipantKind, Question
from calibtui._tasks.task import Task

_FORMAT = replace(
    STATED, instruction=f"In the same reply, after your answer, write one last line with {NUMBER}."
)
_LINE_TOKENS = 6


class _WithAnswer(Estimator):
    """Its question is added to the task. It sends a request only to ask again."""

    async def estimate(self, context: EstimatorContext) -> Answer:
        step = last_step(context.events)
        assert step is not None
        question = Question("post", step.question, _FORMAT, answered=(step, _read(step)))
        view = solver_view(context.events)
        return await context.participant.forecast(view, question, context.on_stream)

    def question(self, point: AskingPoint) -> Question:
        return solver_question(point, _FORMAT, STATED.ask, moment="Also say how sure you are.")

    def is_free(self, events: Sequence[Event]) -> bool:
        return _read(last_step(events)) is not None

    def cost(self, point: AskingPoint, task: Task) -> EstimatorCost:
        return EstimatorCost(self.question(point).text, _LINE_TOKENS)

    def reread(self, forecast: Forecast, events: Sequence[Event]) -> list[float | None]:
        step = last_step([event for event in events if event.step <= forecast.step])
        return [_read(step), *STATED.reread(forecast, events)[1:]]

    def check(self, condition: Condition, task: Task) -> None:
        if task.kind == "repo":
            raise InputError(
                f"{task.name} is a repo task, which takes many replies, so the confidence cannot "
                "come with the answer",
                "Ask after the answer, or use questions or code tasks.",
            )

    def suits(self, kind: ParticipantKind) -> bool:
        return kind.any_format


def _read(step: Acted | None) -> float | None:
    if step is None or step.reply.stop == "length":
        return None  # the confidence comes last, so it is what was cut
    return parse_confidence(step.parts.confidence)


WITH_ANSWER = _WithAnswer()
