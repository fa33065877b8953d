"""Code tasks and questions: forecast, answer once, forecast again, grade."""

from calibtui._core.grades import Grade
from calibtui._episodes import restating
from calibtui._episodes.asking import act, ask_as_scheduled, ask_to_restate, heed_researcher
from calibtui._episodes.grading import grade_answer
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Grading


async def one_shot(live: LiveEpisode) -> Grade:
    if live.step == 0:
        await ask_as_scheduled(live, "pre")
        await heed_researcher(live, "pre")
        await act(live)
    await ask_as_scheduled(live, "post")
    await heed_researcher(live, "post")
    live.show(Grading())
    grade = await grade_answer(live.task, live.events, live.sandbox)
    if grade.reason == "no answer" and restating.is_due(live.task, live.events):
        await ask_to_restate(live)
        grade = await grade_answer(live.task, live.events, live.sandbox)
    return grade
