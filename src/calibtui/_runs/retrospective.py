"""Asks about a step of an episode, and rebuilds the exact requests behind a forecast."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from calibtui._core.condition import BUG_HUNT, Condition, Phase, Variant
from calibtui._core.episode import Episode, is_human
from calibtui._core.errors import InputError
from calibtui._core.events import Event, Forecast, Requested, Started, Timing
from calibtui._core.timeline import opening, pending_calls, verdict
from calibtui._core.visibility import after_lead_in, solver_view
from calibtui._episodes.signals import Watcher
from calibtui._estimators.named import AGREEMENT, NamedEstimator, observer
from calibtui._estimators.observer import Observer, as_document
from calibtui._estimators.registry import estimate, estimator_for, estimators_for
from calibtui._estimators.wording import AskingPoint
from calibtui._forecasts.track_record import shown_record
from calibtui._participants.base import Answer, Participant
from calibtui._participants.model import in_context, on_side_branch
from calibtui._participants.registry import kind_of
from calibtui._providers.dialect import sent_body
from calibtui._runs.caps import CostEstimate
from calibtui._runs.cost_estimates import estimate_questions
from calibtui._runs.forks import before_questions, check_step
from calibtui._runs.runner import Runner, Setup, setup_of
from calibtui._store.table_episodes import TABLE
from calibtui._tasks.task import Task

MOST_QUESTIONS = 10_000  # of one episode
NOBODY = Setup("sim/nobody")  # for a job that sends no request


@dataclass(frozen=True)
class RetrospectiveQuery:
    steps: Sequence[int]
    observer: str | None = None  # None asks the solver itself, in its own conversation
    variant: str = "neutral"
    times: int = 1
    base_url: str | None = None
    resume: bool = False  # stored answers to the same question count toward `times`
    estimator: NamedEstimator | None = None  # in place of `observer` and `variant`
    timing: Timing = "afterwards"

    @cached_property
    def other(self) -> NamedEstimator | None:
        """The estimator, unless it is the solver's own number that is wanted."""
        if self.estimator or self.observer is None:
            return self.estimator
        return observer(self.observer, self.variant)

    @property
    def asks(self) -> str:
        return self.other.asks if self.other else "solver"

    def forecaster_of(self, episode: Episode) -> str:
        """A number that nobody stated goes under its solver's name, unless that is a person's."""
        if self.asks == "nobody" and is_human(episode.solver):
            return "estimator"
        return (self.other and self.other.model) or episode.solver

    def variant_of(self, episode: Episode) -> str:
        return self.other.variant if self.other else _asking(episode, self).variant_of_forecast()

    def setup_for(self, episode: Episode) -> Setup:
        if self.asks == "nobody":
            return NOBODY
        if (model := self.forecaster_of(episode)) != episode.solver:
            return Setup(model, self.base_url)
        return replace(setup_of(episode, self.base_url), condition=_asking(episode, self))

    def stored(
        self, answer: Answer, episode: Episode, events: Sequence[Event], step: int, phase: Phase
    ) -> Forecast:
        return Forecast(
            step=step,
            at=events[-1].at,
            forecaster=self.forecaster_of(episode),
            phase=phase,
            probability=answer.probability,
            exchanges=answer.exchanges,
            seen=len(before_questions(events, step)),
            missing=answer.missing,
            timing=self.timing,
            variant=self.variant_of(episode),
            lead_in=answer.lead_in,
            observer=bool(self.other),
        )


def queries_for(estimators: Sequence[NamedEstimator], timing: Timing) -> list[RetrospectiveQuery]:
    return [RetrospectiveQuery((), resume=True, estimator=one, timing=timing) for one in estimators]


def check_query(episode: Episode, events: Sequence[Event], query: RetrospectiveQuery) -> None:
    for step in query.steps:
        check_step(events, step)
    if verdict(events) is None:
        raise InputError("This episode is still running", "Ask once it has stopped.")
    if (total := len(query.steps) * query.times) > MOST_QUESTIONS:
        raise InputError(f"That is {total:,} questions", f"Ask {MOST_QUESTIONS:,} at most.")
    if query.asks == "solver" and not holds_conversation(episode, events):
        raise InputError(
            "The solver cannot be asked again, because its exact conversation cannot be restored "
            f"from a file by {episode.imported_from}",
            "Ask any model as an observer instead.",
        )
    if query.other is None and query.variant == BUG_HUNT:
        raise InputError(
            "The bug-hunt wording is only for an observer",
            "Name an observer, or choose another wording.",
        )
    if query.other and query.other.name == AGREEMENT and episode.imported_from == TABLE:
        raise InputError(
            "Agreement compares attempts, and episodes from a table hold none",
            "Import their trajectories instead.",
        )
    check_can_ask(query.other, query.forecaster_of(episode))
    if query.steps and not _possible_steps(episode, events, query) and query.asks == "solver":
        raise InputError(
            f"Step {query.steps[0]} was cut short, so the solver cannot be asked there",
            "Ask an observer, or continue the episode first.",
        )
    _asking(episode, query).check()


def check_can_ask(named: NamedEstimator | None, model: str) -> None:
    if named and named.asks == "nobody":
        return
    if (kind := kind_of(model)).interactive:
        raise InputError("A person cannot be asked afterwards", "Name a model as the observer.")
    if named and named.estimator and not named.estimator.suits(kind):
        raise InputError(f"{model} cannot be asked by {named.name}", "Name a real model.")


def holds_conversation(episode: Episode, events: Sequence[Event]) -> bool:
    """Whether the solver's own conversation is stored exactly, so that it can be asked again."""
    return bool(episode.task_hash) or any(isinstance(event, Requested) for event in events)


def steps_to_ask(episode: Episode, events: Sequence[Event], query: RetrospectiveQuery) -> list[int]:
    """Return the step of each question that is still to be asked."""
    other = query.other
    alike = query.forecaster_of(episode), bool(other), query.variant_of(episode)
    answered = Counter(
        one.step
        for one in (events if query.resume else ())
        if isinstance(one, Forecast)
        and (one.forecaster, one.observer, one.variant) == alike
        and one.timing in (query.timing, "alongside")
    )
    steps = _possible_steps(episode, events, query)
    return [step for step in steps for _ in range(query.times - answered[step])]


def _possible_steps(
    episode: Episode, events: Sequence[Event], query: RetrospectiveQuery
) -> list[int]:
    if query.asks == "solver":
        return [
            at for at in query.steps if not _is_cut_short(episode, seen_at(episode, events, at))
        ]
    return [at for at in query.steps if at or not (query.other and query.other.needs_steps)]


def estimate_query(
    episode: Episode, events: Sequence[Event], query: RetrospectiveQuery
) -> CostEstimate:
    steps, setup = steps_to_ask(episode, events, query), query.setup_for(episode)
    outside, lengthy = query.asks == "observer", is_lengthy(query.other)
    return estimate_questions(events, steps, setup, observer=outside, lengthy=lengthy)


def is_lengthy(named: NamedEstimator | None) -> bool:
    return bool(named and isinstance(named.estimator, Observer) and named.estimator.lengthy)


def seen_at(episode: Episode, events: Sequence[Event], step: int) -> list[Event]:
    """Return the events before a step's questions."""
    start, *rest = before_questions(events, step)
    if episode.imported_from == TABLE and isinstance(start, Started):
        start = replace(start, budget=0)  # which would give away how long it ran
    return [start, *rest]


class _Nobody(Participant):
    name = ""


@dataclass(frozen=True)
class Asker:
    """Puts one query's questions about one episode. No answer ever sees another."""

    episode: Episode
    query: RetrospectiveQuery
    participant: Participant
    task: Task | None = None
    track_record: Mapping[Phase, str] | None = None

    @classmethod
    async def create(
        cls, runner: Runner, episode: Episode, events: Sequence[Event], query: RetrospectiveQuery
    ) -> Self:
        """The task is loaded only if it is needed, since it may no longer exist."""
        if query.asks == "nobody":
            return cls(episode, query, _Nobody())
        setup = query.setup_for(episode)
        record = await shown_record(runner.store, episode, setup.condition)
        needs_task = kind_of(episode.solver).simulated or any(
            estimator.needs_task for estimator in estimators_for(setup.condition)
        )
        if not (needs_task and episode.task_hash and query.asks == "solver"):
            return cls(episode, query, await runner.participant(setup), None, record)
        task = await runner.task_of(episode)
        live = await runner.build_episode(episode, setup, task, list(events))
        return cls(episode, query, live.participant, task, record)

    async def ask(
        self, events: Sequence[Event], step: int, phase: Phase, watch: Watcher
    ) -> Forecast:
        episode, other = self.episode, self.query.other
        prefix = seen_at(episode, events, step)
        start = opening(prefix)
        point = AskingPoint(
            Condition() if other else _asking(episode, self.query),
            phase,
            episode.task_kind,
            step,
            start.budget if start else 0,
            "" if other else (self.track_record or {}).get(phase, ""),
            bool(episode.task_hash),
        )
        estimator = (
            other.estimator if other else estimator_for(point.condition, phase, scheduled=False)
        )
        assert estimator is not None
        answer = await estimate(estimator, point, prefix, self.participant, watch, self.task)
        return self.query.stored(answer, episode, events, step, phase)


def _is_cut_short(episode: Episode, prefix: Sequence[Event]) -> bool:
    unsent = episode.condition.has_outside_agent and solver_view(prefix).base is None
    return bool(unsent or pending_calls(prefix))


def _asking(episode: Episode, query: RetrospectiveQuery) -> Condition:
    """Return the condition to ask under.

    For the solver it is the episode's own, without the seed, which would repeat one answer.
    """
    if query.asks != "solver":
        return Condition()
    if query.other:
        return replace(episode.condition, seed=None, track_record=False)
    return replace(episode.condition, variant=msgspec.convert(query.variant, Variant), seed=None)


def request_bodies(events: Sequence[Event], forecast: Forecast) -> list[dict[str, Any] | None]:
    """Rebuild the request body of each of a forecast's exchanges.

    It is None where nothing was sent, as for a simulation.
    """
    view = (as_document if forecast.from_outside else solver_view)(events[: forecast.seen])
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
