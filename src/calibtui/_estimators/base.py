"""The estimator protocol, and the estimator that asks the participant one question."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from calibtui._core.condition import Condition
from calibtui._core.errors import InputError
from calibtui._core.events import Event, Forecast
from calibtui._core.messages import Reply
from calibtui._core.visibility import solver_view
from calibtui._estimators.wording import HOW_LIKELY, AskingPoint, solver_question
from calibtui._participants.base import (
    Answer,
    OnAnswer,
    Participant,
    ParticipantKind,
    Question,
    ReplyFormat,
    Unreadable,
)

if TYPE_CHECKING:
    from calibtui._tasks.task import Task


@dataclass(frozen=True)
class EstimatorContext:
    """What one estimate is made from. Only `registry.estimate` builds one."""

    point: AskingPoint
    events: Sequence[Event]  # what the solver had seen by then: no grade and no later step
    participant: Participant
    on_stream: OnAnswer
    task: Task | None  # it holds the key, so only an estimator that `needs_task` is given it


class EstimatorCost(NamedTuple):
    """What one estimate adds to an episode's requests, for a cost estimate to price."""

    question: str = ""
    reply_tokens: int = 0
    own_request: bool = False  # which reads the conversation again, and may reason
    lead_in: str = ""  # a prompt that is attempted first, and then stands for the conversation


class Estimator(ABC):
    """A way of getting the probability that an attempt succeeds. The defaults ask nothing."""

    asks: ClassVar[Literal["solver", "observer", "nobody"]] = "solver"
    needs_steps = False  # it has nothing to go on at PRE
    needs_task = False
    needs_trial = False  # some models cannot serve it, so a run tries one episode before the rest

    @abstractmethod
    async def estimate(self, context: EstimatorContext) -> Answer:
        """Return the probability, or why it is missing."""

    def question(self, point: AskingPoint) -> Question | None:
        """Word the question that it puts to the participant, if it puts one."""
        return None

    def is_free(self, events: Sequence[Event]) -> bool:
        """Whether an estimate after these events sends no request."""
        return True

    def cost(self, point: AskingPoint, task: Task) -> EstimatorCost:
        return EstimatorCost()

    def reread(self, forecast: Forecast, events: Sequence[Event]) -> list[float | None]:
        """Read each of a stored forecast's replies again, for `calibtui correct`."""
        return []

    def check(self, condition: Condition, task: Task) -> None:  # noqa: B027
        """Raise InputError if a run under this condition cannot include this task."""

    def leaves_out(self, task: Task) -> InputError | None:
        """Say why a run must skip this task and go on with the others."""
        return None

    def suits(self, kind: ParticipantKind) -> bool:
        return True

    def trial_failure(self, asked: Sequence[Forecast]) -> str:
        """Say why these forecasts show that the model cannot serve it, with the remedy."""
        return ""


@dataclass(frozen=True, kw_only=True)
class QuestionEstimator(ReplyFormat, Estimator):
    """Asks the participant one question, and reads the probability from the reply."""

    ask: str = HOW_LIKELY  # {event} becomes, say, "you will solve it"
    reply_tokens: int = 70  # in a typical reply, for cost estimates

    async def estimate(self, context: EstimatorContext) -> Answer:
        view, question = solver_view(context.events), self.question(context.point)
        return await context.participant.forecast(view, question, context.on_stream)

    def question(self, point: AskingPoint) -> Question:
        return solver_question(point, self, self.ask)

    def is_free(self, events: Sequence[Event]) -> bool:
        return False

    def cost(self, point: AskingPoint, task: Task) -> EstimatorCost:
        return EstimatorCost(self.question(point).text, self.reply_tokens, own_request=True)

    def reread(self, forecast: Forecast, events: Sequence[Event]) -> list[float | None]:
        return [self._read_or_none(exchange.reply) for exchange in forecast.exchanges]

    def suits(self, kind: ParticipantKind) -> bool:
        return kind.any_format and (self.imitate is not None or not kind.simulated)

    def _read_or_none(self, reply: Reply) -> float | None:
        with suppress(Unreadable):
            return self.read(reply)
        return None
