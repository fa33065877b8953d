"""What every solver's episode shares: taking a step, asking for forecasts, following orders."""

from calibtui._core.condition import Phase
from calibtui._core.events import Acted, Aside, Forecast, Forked, Resumed, Timing, Told
from calibtui._core.messages import Reply
from calibtui._core.text import dollars
from calibtui._core.timeline import first_edit, own_forecasts, since_last, spend_of
from calibtui._core.visibility import solver_view, with_question
from calibtui._episodes import prompts
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Acting, Asking, Notice, Paused
from calibtui._estimators.registry import estimate, estimator_for
from calibtui._estimators.with_answer import WITH_ANSWER
from calibtui._estimators.wording import AskingPoint
from calibtui._providers.metering import SpendingStopped


async def act(live: LiveEpisode) -> Reply:
    """Have the participant take the next step, and record it."""
    check_spending(live)
    step = live.step + 1
    live.show(Acting(step))
    view, question = solver_view(live.events), ""
    if live.episode.condition.with_answer:
        question = WITH_ANSWER.question(_point(live, "post", step)).text
        view = with_question(view, question)
    reply = await live.participant.act(view, live.show)
    code = bool(question) and live.task.kind == "code"
    await live.record(Acted(step=step, reply=reply, question=question, code=code))
    return reply


async def ask_as_scheduled(live: LiveEpisode, phase: Phase) -> None:
    """Ask for this phase's forecast if it is due here and has not been given already."""
    condition = live.episode.condition
    if not _is_due(live, phase, first_edit(live.events)):
        return
    asked = any(
        (forecast.phase, forecast.timing) == (phase, "scheduled")
        for forecast in own_forecasts(since_last(live.events, Acted))
    )
    shown = condition.with_answer and phase == "post"
    if not asked:
        if live.onlooker and shown:
            why = "since the answer shows the model's number"
            live.show(Notice(f"You are not asked at POST, {why}."))
        elif live.onlooker:
            await live.onlooker.before_solver(phase)
        await _forecast(live, phase, "scheduled")
    if live.onlooker and not shown:
        await live.onlooker.after_solver(phase)
    if live.on_asked:
        await live.on_asked(phase)


async def before_step(live: LiveEpisode) -> None:
    """Ask any forecast that is due before the next step, and wait while the run is paused."""
    phase: Phase = "mid" if live.step else "pre"
    await ask_as_scheduled(live, phase)
    await follow_orders(live, phase)


def may_hold(live: LiveEpisode) -> bool:
    """Whether a question or an order may come before the next step, whatever the last one did."""
    due = _is_due(live, "mid" if live.step else "pre", first_edit(live.events) or live.step)
    return due or live.controls.holding


def _is_due(live: LiveEpisode, phase: Phase, edited_at: int) -> bool:
    condition = live.episode.condition
    # A continuation only needs its outcome, so it skips questions that cannot affect it.
    if live.episode.purpose == "continuation" and (phase == "post" or not condition.inline):
        return False
    if phase == "mid":
        return condition.asks_mid_after(live.step, live.start.budget, edited_at)
    return phase in condition.phases


async def follow_orders(live: LiveEpisode, phase: Phase) -> None:
    """Carry out the researcher's orders, and wait while paused. The episode stands at `phase`."""
    async for order in live.controls.orders(lambda: live.show(Paused())):
        if order.kind == "forecast":
            await _forecast(live, phase, "requested")
        elif order.kind == "aside":
            check_spending(live)
            live.show(Asking(None, order.text))
            view = solver_view(live.events)
            exchange = await live.participant.answer(view, order.text, live.show)
            await live.record(Aside(step=live.step, exchange=exchange))
        elif phase == "post":
            live.show(Notice(f"The attempt was already over, so this was not sent: {order.text}"))
        else:
            await live.record(Told(step=live.step, text=order.text, by="researcher"))


def check_spending(live: LiveEpisode) -> None:
    """Stop at the episode's own limit. It is part of the condition, so no estimate decides it."""
    limit = live.episode.condition.max_cost
    if limit is None:
        return
    spend = spend_of(since_last(live.events, Resumed, Forked))
    if spend.unpriced:
        raise SpendingStopped(
            "The cost limit cannot be kept, because this model's price or usage is unknown. "
            "Remove it, and limit steps and tokens instead."
        )
    if spend.cost >= limit:
        raise SpendingStopped(
            f"Spent {dollars(spend.cost)}, and the limit is {dollars(limit)}. If you continue the "
            "episode, it may spend that much again."
        )


def _point(live: LiveEpisode, phase: Phase, step: int) -> AskingPoint:
    condition = live.episode.condition
    record = live.track_record[phase] if condition.track_record else ""
    return AskingPoint(
        condition,
        phase,
        live.task.kind,
        step,
        live.start.budget,
        record,
        tested=live.episode.origin != "attached",
    )


async def _forecast(live: LiveEpisode, phase: Phase, timing: Timing) -> None:
    condition, point = live.episode.condition, _point(live, phase, live.step)
    estimator = estimator_for(condition, phase, scheduled=timing == "scheduled")
    if not estimator.is_free(live.events):
        check_spending(live)
    question = estimator.question(point)
    live.show(Asking(phase, question.text if question else ""))
    answer = await estimate(estimator, point, live.events, live.participant, live.show, live.task)
    inline = condition.inline and timing == "scheduled" and phase != "post"
    forecast = Forecast(
        step=live.step,
        forecaster=live.participant.name,
        phase=phase,
        probability=answer.probability,
        exchanges=answer.exchanges,
        seen=len(live.events),
        missing=answer.missing,
        timing=timing,
        variant=condition.variant_of_forecast(with_answer=estimator is WITH_ANSWER),
        lead_in=answer.lead_in,
        handback=prompts.HANDBACK if inline and answer.exchanges else "",
    )
    await live.record(live.mark(forecast))
