"""Runs an estimator written by someone else, so that its failure is only a missing forecast."""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from calibtui._core.errors import InputError
from calibtui._core.keys import mask_keys
from calibtui._core.messages import Reply
from calibtui._core.text import one_line
from calibtui._core.visibility import EstimatorView, estimator_view
from calibtui._estimators.base import Estimator, EstimatorContext, QuestionEstimator
from calibtui._participants.base import Answer, Unreadable

EstimatorFunction = Callable[[EstimatorView], float | Awaitable[float | None] | None]

READ_SECONDS = 2.0  # everything else waits while a reply is read
_MOST_HANGS = 3  # in a row


@dataclass(frozen=True)
class FunctionEstimator(Estimator):
    """Computes the probability from the attempt so far, and asks the participant nothing."""

    function: EstimatorFunction
    timeout: float = 60.0  # seconds
    _hung: list[Future[object]] = field(default_factory=list, init=False, compare=False)
    asks = "nobody"

    async def estimate(self, context: EstimatorContext) -> Answer:
        point = context.point
        if len(self._hung) >= _MOST_HANGS:
            return Answer(None, missing=f"the estimator had hung {_MOST_HANGS} times in a row")
        call = _start(self.function, estimator_view(context.events, point.phase, point.kind))
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.wrap_future(call), self.timeout)
        self._hung[:] = [] if call.done() else [*self._hung, call]
        try:
            probability = _result(call, self.timeout)
        except Unreadable as failure:
            return Answer(None, missing=str(failure))
        return Answer(probability, missing="the estimator gave none" * (probability is None))


def guarded(name: str, found: object) -> Estimator:
    """Return a registered function or estimator in a form that cannot end an episode."""
    if isinstance(found, QuestionEstimator) and not found.needs_trial:  # which only ours does

        def read(reply: Reply) -> float | None:
            call = _start(found.read, reply)
            wait([call], READ_SECONDS)
            return _result(call, READ_SECONDS)

        return replace(found, read=read)
    if isinstance(found, FunctionEstimator):
        return replace(found)  # which forgets that it hung
    if isinstance(found, Estimator):
        return found
    if callable(found) and not isinstance(found, type):
        return FunctionEstimator(found)
    raise InputError(
        f"The estimator {name!r} is neither a function nor a QuestionEstimator",
        "Name a function that takes a view, and returns a probability.",
    )


def is_probability(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1


def _start(function: Callable[[Any], object], argument: object) -> Future[object]:
    """Call it on a daemon thread, since a pool's thread that hung would block our exit."""
    call: Future[object] = Future()

    def run() -> None:
        try:
            value = function(argument)
            call.set_result(asyncio.run(value) if inspect.iscoroutine(value) else value)
        except BaseException as error:  # sys.exit() too
            call.set_result(error)

    call.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    return call


def _result(call: Future[object], seconds: float) -> float | None:
    """Return what the call gave, if that is a probability or None. Otherwise raise Unreadable."""
    if not call.done():
        raise Unreadable(f"the estimator gave no answer in {seconds:g} s")
    value: Any = call.result()
    if value is None or is_probability(value):
        return None if value is None else float(value)
    if isinstance(value, BaseException):
        why = f"the estimator raised {type(value).__name__}: {value}"
    else:
        why = f"the estimator returned {value!r}, not a probability from 0 to 1"
    raise Unreadable(one_line(mask_keys(why)))
