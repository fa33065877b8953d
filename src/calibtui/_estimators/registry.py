"""Chooses the estimator for a condition or a stored forecast, and runs it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from calibtui._core.condition import PHASES, Condition, Phase, estimator_in
from calibtui._core.events import Event, Forecast
from calibtui._core.registry import Registry
from calibtui._core.timeline import own_forecasts
from calibtui._core.visibility import solver_events
from calibtui._estimators.base import Estimator, EstimatorContext
from calibtui._estimators.counterfactual import Counterfactual
from calibtui._estimators.plugin import guarded, is_probability
from calibtui._estimators.stated import STATED
from calibtui._estimators.token_probability import TOKEN_PROBABILITY
from calibtui._estimators.with_answer import WITH_ANSWER
from calibtui._estimators.wording import AskingPoint
from calibtui._estimators.yes_no import YES_NO
from calibtui._participants.base import Answer, OnAnswer, Participant

if TYPE_CHECKING:
    from calibtui._tasks.task import Task

# These take the place of the stated percentage, so they are part of a condition.
BY_OPTION = {
    "yes-no": "Use --scale yes-no.",
    "counterfactual": "Use --scale counterfactual.",
    "with-answer": "Use --with-answer.",
}
_IN_NAMED = ("stated", "observer", "bug-hunt", "agreement", "fitted")
# These run beside it.
ESTIMATORS = Registry[object](
    "estimator",
    "calibtui._estimators",
    "ESTIMATOR",
    "calibtui.estimators",
    reserved=BY_OPTION | dict.fromkeys(_IN_NAMED, "`named.py` finds it."),
)
_BY_FORM = {"percent": STATED, "yes-no": YES_NO, "token": TOKEN_PROBABILITY}


def estimator_for(condition: Condition, phase: Phase, *, scheduled: bool = True) -> Estimator:
    """Return the estimator that a condition uses at a phase, for the solver's own number."""
    if condition.with_answer and phase == "post" and scheduled:
        return WITH_ANSWER
    asking = _BY_FORM[condition.form]
    counterfactual = condition.scale == "counterfactual" and phase == "pre"
    return Counterfactual(asking) if counterfactual else asking


def estimators_for(condition: Condition) -> list[Estimator]:
    return [estimator_for(condition, phase) for phase in PHASES]


async def estimate(
    estimator: Estimator,
    point: AskingPoint,
    events: Sequence[Event],
    participant: Participant,
    on_stream: OnAnswer,
    task: Task | None,
) -> Answer:
    """Run an estimator on what the solver had seen at this point, and on nothing else."""
    seen, task = solver_events(events, point.step), task if estimator.needs_task else None
    answer = await estimator.estimate(EstimatorContext(point, seen, participant, on_stream, task))
    if answer.probability is None or is_probability(answer.probability):
        return answer
    why = f"{answer.probability!r} is not a probability from 0 to 1"
    return replace(answer, probability=None, missing=why)


def reread_replies(forecast: Forecast, events: Sequence[Event]) -> list[float | None]:
    """Read each reply of a stored forecast again. Empty if no installed estimator parsed them."""
    # Only a model records its settings. People, simulations and tables give numbers.
    parsed = forecast.exchanges and all(exchange.settings for exchange in forecast.exchanges)
    reader = _reader_of(forecast) if parsed else None
    return reader.reread(forecast, events) if reader else []


def needs_trial(condition: Condition) -> bool:
    """Whether one episode should show that the model can serve this condition before more start."""
    return bool(condition.phases) and any(one.needs_trial for one in estimators_for(condition))


def trial_failure(events: Sequence[Event]) -> str:
    """Say why an episode shows that its model cannot serve its estimator, with the remedy."""
    asked = [forecast for forecast in own_forecasts(events) if forecast.exchanges]
    reader = _reader_of(asked[0]) if asked else None
    return reader.trial_failure(asked) if reader else ""


def _reader_of(forecast: Forecast) -> Estimator | None:
    """Return the estimator that read a stored forecast's replies, if it is installed."""
    if (name := estimator_in(forecast.variant)) and not forecast.from_outside:
        return guarded(name, ESTIMATORS.get(name)) if name in ESTIMATORS.all() else None
    if forecast.with_answer:
        return WITH_ANSWER
    return _BY_FORM.get(forecast.variant.rpartition(" ")[2], STATED)
