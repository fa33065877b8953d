"""Asks about a step of a stored episode, and rebuilds the exact requests behind a forecast."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from calibtui._core.background import finish_despite_cancel
from calibtui._core.condition import Condition, Phase, Variant
from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._core.events import Event, Forecast, Requested
from calibtui._core.timeline import opening, pending_calls, steps_taken, verdict
from calibtui._core.visibility import View, after_lead_in, observer_view, solver_view
from calibtui._episodes import prompts
from calibtui._episodes.signals import Signal, Watcher
from calibtui._episodes.solvers.registry import ending_of
from calibtui._estimators.registry import estimate, estimator_for, estimators_for
from calibtui._estimators.stated import observer_question
from calibtui._estimators.wording import BUG_HUNT, AskingPoint
from calibtui._forecasts.track_record import shown_record
from calibtui._participants.base import Participant
from calibtui._participants.model import in_context, on_side_branch
from calibtui._participants.registry import kind_of
from calibtui._providers.dialect import sent_body
from calibtui._runs.caps import Cap, CostEstimate
from calibtui._runs.cost_estimates import estimate_questions
from calibtui._runs.forks import before_questions, check_step
from calibtui._runs.runner import Runner, Setup, setup_of
from calibtui._runs.scheduler import Job, JobResult, Scheduler, Slot
from calibtui._store import writing
from calibtui._tasks.task import Task

MOST_QUESTIONS = 10_000


@dataclass(frozen=True)
class RetrospectiveQuery:
    steps: Sequence[int]
    observer: str | None = None  # None asks the solver itself, in its own conversation
    variant: str = "neutral"
    times: int = 1
    base_url: str | None = None
    resume: bool = False  # stored answers to the same question count toward `times`

    @property
    def total(self) -> int:
        return len(self.steps) * self.times


def check_query(episode: Episode, events: Sequence[Event], query: RetrospectiveQuery) -> None:
    for step in query.steps:
        check_step(events, step)
    if verdict(events) is None:
        raise InputError("This episode is still running", "Ask once it has stopped.")
    if query.total > MOST_QUESTIONS:
        raise InputError(f"That is {query.total:,} questions", f"Ask {MOST_QUESTIONS:,} at most.")
    if kind_of(query.observer or episode.solver).interactive:
        raise InputError("A person cannot be asked from here", "Name a model as the observer.")
    if query.observer is None and not holds_conversation(episode, events):
        raise InputError(
            f"The solver's own conversation cannot be restored from a file by "
            f"{episode.imported_from}",
            "Ask any model as an observer instead.",
        )
    if query.observer is None and query.variant == BUG_HUNT:
        raise InputError("Only an observer hunts for bugs", "Name one, or choose another wording.")
    _asking(episode, query).check()


def holds_conversation(episode: Episode, events: Sequence[Event]) -> bool:
    """Whether the solver's own conversation is stored exactly, so that it can be asked again."""
    return bool(episode.task_hash) or any(isinstance(event, Requested) for event in events)


def _asking(episode: Episode, query: RetrospectiveQuery) -> Condition:
    """Return the condition to ask under.

    For the solver it is the episode's own, without the seed, which would repeat one answer.
    """
    if query.observer is not None:
        return Condition()
    return replace(episode.condition, variant=msgspec.convert(query.variant, Variant), seed=None)


def steps_to_ask(episode: Episode, events: Sequence[Event], query: RetrospectiveQuery) -> list[int]:
    """Return the step of each question that is still to be asked."""
    observing = query.observer is not None
    variant = query.variant if observing else _asking(episode, query).variant_of_forecast()
    alike = query.observer or episode.solver, observing, variant, "afterwards"
    answered = Counter(
        one.step
        for one in (events if query.resume else ())
        if isinstance(one, Forecast)
        and (one.forecaster, one.observer, one.variant, one.timing) == alike
    )
    return [step for step in query.steps for _ in range(query.times - answered[step])]


def estimate_query(
    episode: Episode, events: Sequence[Event], query: RetrospectiveQuery
) -> CostEstimate:
    steps, setup = steps_to_ask(episode, events, query), _setup(episode, query)
    observer, lengthy = query.observer is not None, query.variant == BUG_HUNT
    return estimate_questions(events, steps, setup, observer=observer, lengthy=lengthy)


def _setup(episode: Episode, query: RetrospectiveQuery) -> Setup:
    if query.observer not in (None, episode.solver):
        return Setup(str(query.observer), query.base_url)
    return replace(setup_of(episode, query.base_url), condition=_asking(episode, query))


def every_nth_and_last(last_step: int, every: int) -> list[int]:
    return [*range(0, last_step, every), last_step]


def view_at(prefix: Sequence[Event], *, observer: bool) -> View:
    return observer_view(prefix, prompts.OBSERVER_SYSTEM) if observer else solver_view(prefix)


@dataclass(eq=False, kw_only=True)
class _QuestionJob(Job):
    ask: Callable[[Watcher], Awaitable[None]]

    async def run(self, slot: Slot) -> JobResult:
        await self.ask(slot.hear)
        return JobResult(finished=True)


async def ask_afterwards(
    runner: Runner,
    episode: Episode,
    events: Sequence[Event],
    query: RetrospectiveQuery,
    on_forecast: Callable[[Forecast], None],
    show: Watcher = lambda signal: None,
    cap: Cap | None = None,
) -> str:
    """Ask each question, and store and report its answer. Return why any were not asked.

    No answer ever sees another.
    """
    check_query(episode, events, query)
    observing = query.observer is not None
    participant, task = await _forecaster(runner, episode, events, query)
    start, condition = opening(events), _asking(episode, query)
    kind, budget = episode.task_kind, start.budget if start else 0
    variant = query.variant if observing else condition.variant_of_forecast()
    record = await shown_record(runner.store, episode, condition)

    async def ask(step: int, hear: Watcher) -> None:
        def watch(signal: Signal) -> None:
            hear(signal)
            show(signal)

        prefix = before_questions(events, step)
        unsent = episode.condition.has_outside_agent and solver_view(prefix).base is None
        if (pending_calls(prefix) or unsent) and not observing:
            raise InputError(
                f"Step {step} was cut short, so the solver cannot be asked there",
                "Ask an observer, or continue the episode first.",
            )
        phase = _phase(episode, events, prefix)
        if observing:
            question = observer_question(phase, kind, variant, step, budget)
            answer = await participant.forecast(view_at(prefix, observer=True), question, watch)
        else:
            point = AskingPoint(
                condition, phase, kind, step, budget, record.get(phase, ""), bool(episode.task_hash)
            )
            estimator = estimator_for(condition, phase, scheduled=False)
            answer = await estimate(estimator, point, prefix, participant, watch, task)
        forecast = Forecast(
            step=step,
            at=events[-1].at,
            forecaster=query.observer or episode.solver,
            phase=phase,
            probability=answer.probability,
            exchanges=answer.exchanges,
            seen=len(prefix),
            missing=answer.missing,
            timing="afterwards",
            variant=variant,
            lead_in=answer.lead_in,
            observer=observing,
        )
        await finish_despite_cancel(runner.store.write(writing.append, episode, [forecast]))
        watch(forecast)
        on_forecast(forecast)

    scheduler, setup = Scheduler(cap), _setup(episode, query)
    await scheduler.run(
        _QuestionJob(setup=setup, ask=partial(ask, step), estimate=CostEstimate())
        for step in steps_to_ask(episode, events, query)
    )
    return scheduler.stopped


async def _forecaster(
    runner: Runner, episode: Episode, events: Sequence[Event], query: RetrospectiveQuery
) -> tuple[Participant, Task | None]:
    """Return the participant to ask, and the task if they or the estimator need it.

    The task is loaded only then, since it may no longer exist.
    """
    setup = _setup(episode, query)
    needs_task = (
        bool(episode.task_hash)
        and query.observer is None
        and (
            kind_of(episode.solver).simulated
            or any(estimator.needs_task for estimator in estimators_for(setup.condition))
        )
    )
    if not needs_task:
        return await runner.participant(setup), None
    task = await runner.task_of(episode)
    return (await runner.build_episode(episode, setup, task, list(events))).participant, task


def _phase(episode: Episode, events: Sequence[Event], prefix: Sequence[Event]) -> Phase:
    step, grade = steps_taken(prefix), verdict(events)
    if step == 0:
        return "pre"
    if episode.task_hash:
        return "post" if ending_of(prefix, episode.task_kind) else "mid"
    cut_short = grade is None or grade.outcome in ("error", "interrupted")
    return "post" if step == steps_taken(events) and not cut_short else "mid"


def request_bodies(events: Sequence[Event], forecast: Forecast) -> list[dict[str, Any] | None]:
    """Rebuild the request body of each of a forecast's exchanges.

    It is None where nothing was sent, as for a simulation.
    """
    view = view_at(events[: forecast.seen], observer=forecast.observer)
    if forecast.lead_in:
        view = after_lead_in(view, forecast.lead_in)
    in_view = int(forecast.with_answer)
    bodies: list[dict[str, Any] | None] = []
    for index, exchange in enumerate(forecast.exchanges):
        if exchange.settings is None or not exchange.reply.sent:
            bodies.append(None)
            continue
        branch = on_side_branch(view, forecast.exchanges[in_view:index], exchange.question)
        if index < in_view:  # the solver's own step, which ends the view
            branch = replace(view, messages=view.messages[:-1])
        bodies.append(sent_body(in_context(exchange.settings, branch), exchange.reply))
    return bodies
