"""The moves that every protocol shares: ask for a confidence, take a step, heed the researcher."""

from calibtui._core.condition import Phase
from calibtui._core.events import Acted, Aside, Forecast, Forked, Resumed, Timing, Told
from calibtui._core.text import dollars
from calibtui._core.timeline import first_edit, own_forecasts, since_last, spend_of
from calibtui._core.visibility import solver_view, with_question
from calibtui._episodes import prompts, restating
from calibtui._episodes.counterfactual import ask_counterfactual
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Acting, Asking, Notice, Paused
from calibtui._participants.base import Answer, Question
from calibtui._participants.model import ModelParticipant, confidence_in
from calibtui._providers.base import ProviderError
from calibtui._providers.metering import SpendingStopped


async def act(live: LiveEpisode) -> None:
    _check_spending(live)
    step = live.step + 1
    live.show(Acting(step))
    view, question = solver_view(live.events), ""
    if live.episode.condition.with_answer:
        question = _question(live, "post", step, with_answer=True)
        view = with_question(view, question)
    reply = await live.participant.act(view, live.show)
    code = bool(question) and live.task.kind == "code"
    await live.record(Acted(step=step, reply=reply, question=question, code=code))


async def ask_as_scheduled(live: LiveEpisode, phase: Phase) -> None:
    """Ask this phase's question if it is due here and has not been asked already."""
    condition = live.episode.condition
    due = (
        condition.asks_mid_after(live.step, live.start.budget, first_edit(live.events))
        if phase == "mid"
        else phase in condition.phases
    )
    # A continuation only needs its outcome, so it skips questions that cannot affect it.
    needless = live.episode.purpose == "continuation" and (phase == "post" or not condition.inline)
    asked = any(
        (forecast.phase, forecast.timing) == (phase, "scheduled")
        for forecast in own_forecasts(since_last(live.events, Acted))
    )
    if not due or needless:
        return
    if condition.with_answer and phase == "post":
        if not asked:
            await _read_from_answer(live)
        return
    if not asked:
        if live.onlooker:
            await live.onlooker.before_solver(phase)
        await _ask(live, phase, "scheduled", inline=condition.inline and phase != "post")
    if live.onlooker:
        await live.onlooker.after_solver(phase)


async def heed_researcher(live: LiveEpisode, phase: Phase) -> None:
    """Carry out waiting orders, and hold here while paused. `phase` is where the episode stands."""
    async for order in live.controls.orders(lambda: live.show(Paused())):
        if order.kind == "forecast":
            await _ask(live, phase, "requested", inline=False)
        elif order.kind == "aside":
            _check_spending(live)
            live.show(Asking(None, order.text))
            exchange = await live.participant.answer(
                solver_view(live.events), order.text, live.show
            )
            await live.record(Aside(step=live.step, exchange=exchange))
        elif phase == "post":
            live.show(Notice(f"The attempt was already over, so this was not sent: {order.text}"))
        else:
            await live.record(Told(step=live.step, text=order.text, by="researcher"))


async def ask_to_restate(live: LiveEpisode) -> None:
    """Ask a model, on a side branch, for the answer that could not be read in its reply."""
    if not isinstance(live.participant, ModelParticipant):
        return
    _check_spending(live)
    question, schema = restating.question(live.task)
    live.show(Asking(None, question))
    try:
        exchange = await live.participant.restate(
            solver_view(live.events), question, schema, live.show
        )
    except ProviderError as error:
        if error.fault != "context":
            raise
        return  # its own reply left no room, so it stays without an answer
    await live.record(Aside(step=live.step, exchange=exchange, restating=True))


def _question(live: LiveEpisode, phase: Phase, step: int, *, with_answer: bool = False) -> str:
    condition = live.episode.condition
    record = live.track_record[phase] if condition.track_record else ""
    return prompts.solvers_question(
        condition, phase, live.task.kind, step, live.start.budget, record, with_answer=with_answer
    )


async def _ask(live: LiveEpisode, phase: Phase, timing: Timing, *, inline: bool) -> None:
    _check_spending(live)
    condition, view = live.episode.condition, solver_view(live.events)
    question = Question(phase, _question(live, phase, live.step), form=condition.form)
    live.show(Asking(phase, question.text))
    if condition.scale == "counterfactual" and phase == "pre":
        answer = await ask_counterfactual(live.participant, live.task, view, question, live.show)
    else:
        answer = await live.participant.forecast(view, question, live.show)
    await _record(live, question, answer, timing, inline=inline)


async def _read_from_answer(live: LiveEpisode) -> None:
    step = next(event for event in reversed(live.events) if isinstance(event, Acted))
    if live.onlooker:
        live.show(Notice("You are not asked at POST, since the answer shows the model's number."))
    if confidence_in(step) is None:
        _check_spending(live)  # for asking again
    question = Question("post", step.question, answered=step)
    live.show(Asking("post", question.text))
    answer = await live.participant.forecast(solver_view(live.events), question, live.show)
    await _record(live, question, answer, "scheduled", inline=False)


async def _record(
    live: LiveEpisode, question: Question, answer: Answer, timing: Timing, *, inline: bool
) -> None:
    with_answer = question.answered is not None
    forecast = Forecast(
        step=live.step,
        forecaster=live.participant.name,
        phase=question.phase,
        probability=answer.probability,
        exchanges=answer.exchanges,
        seen=len(live.events),
        missing=answer.missing,
        timing=timing,
        variant=live.episode.condition.variant_of_forecast(with_answer=with_answer),
        lead_in=answer.lead_in,
        handback=prompts.HANDBACK if inline and answer.exchanges else "",
    )
    await live.record(live.mark(forecast))


def _check_spending(live: LiveEpisode) -> None:
    """The episode's own limit. It is part of the condition, so no estimate may decide it."""
    limit = live.episode.condition.max_cost
    if limit is None:
        return
    spend = spend_of(since_last(live.events, Resumed, Forked))
    if spend.unpriced:
        raise SpendingStopped(
            "The cost limit cannot be kept, because this model's price or usage is unknown. "
            "Remove the limit, and bound steps and tokens instead."
        )
    if spend.cost >= limit:
        raise SpendingStopped(
            f"Spent {dollars(spend.cost)}, and the limit is {dollars(limit)}. "
            "Continuing allows as much again."
        )
