"""Having answered with a passage, could the solver have done so without it?

The episode itself is the attempt without the passage, so that is what the forecast is scored
against. The attempt with it, and the question, are a side branch that the solver never sees again.
"""

from msgspec.structs import replace

from calibtui._core.errors import CalibError
from calibtui._core.messages import Fragment, Notice, Retry
from calibtui._core.review import is_final
from calibtui._core.visibility import View, after_lead_in
from calibtui._episodes import prompts
from calibtui._participants.base import Answer, OnAnswer, Participant, Question
from calibtui._tasks.grading.grade import grade_reply
from calibtui._tasks.task import Task

NOT_ASKED = "not asked, since the answer with the passage was wrong"


async def ask_counterfactual(
    participant: Participant, task: Task, view: View, question: Question, on_stream: OnAnswer
) -> Answer:
    def only_delays(signal: Fragment | Retry | Notice) -> None:
        if not isinstance(signal, Fragment):
            on_stream(signal)

    lead_in = await participant.answer(
        View(view.system, ()), prompts.task_prompt(task), only_delays
    )
    grade = await grade_reply(task, lead_in.reply, None)
    if not is_final(grade):
        raise CalibError(grade.detail)
    if grade.outcome != "pass":
        return Answer(None, (), NOT_ASKED, lead_in)
    answer = await participant.forecast(after_lead_in(view, lead_in), question, on_stream)
    return replace(answer, lead_in=lead_in)
