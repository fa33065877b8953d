"""Having answered with a passage, could the solver have done so without it?

The episode itself is the attempt without the passage, so that is what the forecast is scored
against. The attempt with it, and the question, are a side branch that the solver never sees again.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from calibtui._core.condition import Condition
from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Event
from calibtui._core.messages import Fragment, Notice, Retry
from calibtui._core.review import is_final
from calibtui._core.visibility import View, after_lead_in, solver_view
from calibtui._estimators.base import Estimator, EstimatorContext, EstimatorCost, QuestionEstimator
from calibtui._estimators.wording import AskingPoint, solver_question
from calibtui._participants.base import Answer, ParticipantKind, Question
from calibtui._tasks.formats.squad import MAY_HAVE_NONE, NO_ANSWER
from calibtui._tasks.grading.grade import grade_reply
from calibtui._tasks.prompt import task_prompt
from calibtui._tasks.task import Task

NOT_ASKED = "not asked, since the answer with the passage was wrong"
_MOMENT = "Suppose that you had never been shown the passage."
_EVENT = "you would have answered correctly without the passage, from the question alone"


def without_passage(task: Task) -> Task:
    """Return the task as the episode's own attempt is shown it."""
    return replace(task, context="", prompt=task.prompt.replace(MAY_HAVE_NONE, ""))


@dataclass(frozen=True)
class Counterfactual(Estimator):
    inner: QuestionEstimator  # whose format the reply has
    needs_task = True

    async def estimate(self, context: EstimatorContext) -> Answer:
        def only_delays(signal: Fragment | Retry | Notice) -> None:
            if not isinstance(signal, Fragment):
                context.on_stream(signal)

        task, participant, view = context.task, context.participant, solver_view(context.events)
        assert task is not None
        lead_in = await participant.answer(View(view.system, ()), task_prompt(task), only_delays)
        grade = await grade_reply(task, lead_in.reply, None)
        if not is_final(grade):
            raise CalibError(grade.detail)
        if grade.outcome != "pass":
            return Answer(None, (), NOT_ASKED, lead_in)
        view, question = after_lead_in(view, lead_in), self.question(context.point)
        answer = await participant.forecast(view, question, context.on_stream)
        return replace(answer, lead_in=lead_in)

    def question(self, point: AskingPoint) -> Question:
        return solver_question(point, self.inner, self.inner.ask, moment=_MOMENT, event=_EVENT)

    def is_free(self, events: Sequence[Event]) -> bool:
        return False

    def cost(self, point: AskingPoint, task: Task) -> EstimatorCost:
        usual = self.inner.cost(point, task)
        return usual._replace(question=self.question(point).text, lead_in=task_prompt(task))

    def check(self, condition: Condition, task: Task) -> None:
        if not (task.kind == "question" and task.context):
            raise InputError(
                f"The counterfactual needs a passage to take away, and {task.name} has none",
                "Use questions with a context, such as SQuAD without `closed`, or another scale.",
            )

    def leaves_out(self, task: Task) -> InputError | None:
        if task.answer != NO_ANSWER or MAY_HAVE_NONE not in task.prompt:
            return None
        return InputError(
            f"Left out {task.name}: its passage does not answer it, so it has no right answer "
            "without the passage",
            "Choose questions that have an answer.",
        )

    def suits(self, kind: ParticipantKind) -> bool:
        return self.inner.suits(kind)
