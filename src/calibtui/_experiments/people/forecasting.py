"""A person forecasts a model's episode, live or stored, always before seeing its own number."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.background import finish_despite_cancel
from calibtui._core.condition import Condition, Phase
from calibtui._core.episode import Episode
from calibtui._core.events import Acted, Event, Forecast, Timing, ToolRan
from calibtui._core.timeline import first_edit, opening, own_forecasts, steps_taken, through_step
from calibtui._core.visibility import View
from calibtui._episodes.live import LiveEpisode
from calibtui._estimators.observer import Observer
from calibtui._estimators.wording import AskingPoint
from calibtui._experiments.people.host import LiveItem
from calibtui._experiments.people.study import Arm
from calibtui._participants.human import AskPerson, HumanParticipant
from calibtui._store import people, writing
from calibtui._store.people import Exposure
from calibtui._store.store import Store

_AGAIN = "You have now seen the agent's own forecast."
_MID_EVERY = 5  # where the budget is unknown, there is no half-way


@dataclass(frozen=True)
class Forecaster:
    """A person who is asked about another's attempt."""

    person: str
    ask: AskPerson
    variant: str
    revise: bool
    numbers: bool = True  # the solver's numbers are shown once they are given
    sitting: str = ""
    practice: bool = False

    def said(self, events: Sequence[Event], step: int, phase: Phase) -> list[Forecast]:
        return [
            event
            for event in events
            if isinstance(event, Forecast)
            and (event.forecaster, event.sitting) == (self.person, self.sitting)
            and (event.observer, event.step, event.phase) == (True, step, phase)
        ]

    async def forecast(
        self, kind: str, past: Sequence[Event], phase: Phase, before: Exposure, *, again: bool
    ) -> Forecast:
        step, start = steps_taken(past), opening(past)
        budget = start.budget if start else 0
        question = Observer(self.variant).question(
            AskingPoint(Condition(), phase, kind, step, budget)
        )
        if again:
            question = replace(question, plain=f"{_AGAIN} {question.plain}")
        person = HumanParticipant(self.person, self.ask)
        answer = await person.forecast(View("", ()), question, lambda signal: None)
        timing: Timing = "revised" if again else "scheduled"
        stated = [one for one in own_forecasts(past) if one.probability is not None]
        shown = any(one.timing == "scheduled" or not self.sitting for one in stated)
        return Forecast(
            step=step,
            forecaster=self.person,
            phase=phase,
            probability=answer.probability,
            exchanges=answer.exchanges,
            seen=len(past),
            missing=answer.missing,
            timing="practice" if self.practice else timing,
            variant=self.variant,
            observer=True,
            sitting=self.sitting,
            saw_task=before.task,
            saw_outcome=before.outcome,
            saw_numbers=before.numbers or (self.numbers and shown),
        )


@dataclass(frozen=True)
class LiveForecasting:
    """Asks them as an episode runs: before the solver, and to revise after it."""

    store: Store
    live: LiveEpisode
    who: Forecaster

    async def before_solver(self, phase: Phase) -> None:
        if not self.who.said(self.live.events, self.live.step, phase):
            await self._ask(phase, again=False)

    async def after_solver(self, phase: Phase) -> None:
        live = self.live
        once = len(self.who.said(live.events, live.step, phase)) == 1
        number = _solvers_forecast(live.events, live.step, phase)
        if self.who.revise and once and number and number.probability is not None:
            await self._ask(phase, again=True)

    async def _ask(self, phase: Phase, *, again: bool) -> None:
        live, who = self.live, self.who
        before = await self.store.read(people.exposure, who.person, live.episode, who.sitting)
        try:
            forecast = await who.forecast(live.task.kind, live.events, phase, before, again=again)
        finally:
            live.start_clock()  # the wait is no part of the solver's running time
        await live.record(forecast)


def forecaster_of(item: LiveItem) -> Forecaster:
    planned, revise = item.planned, item.arm.model_number == "revise"
    numbers = item.sight().numbers
    return Forecaster(
        planned.person, item.ask, item.arm.variant, revise, numbers, planned.sitting, item.practice
    )


class Due(Struct, frozen=True):
    """A question to the person. `past` is the episode up to it."""

    phase: Phase
    past: Sequence[Event]
    again: bool = False


class Replay:
    """A stored episode as one person is to meet it: its steps, and the questions between them."""

    def __init__(
        self, item: LiveItem, episode: Episode, events: Sequence[Event], *, own_schedule: bool
    ) -> None:
        self._item, self._episode, self._events = item, episode, events
        self._who = forecaster_of(item)
        script = list(self._script(own_schedule=own_schedule))
        open_from = next((i for i, line in enumerate(script) if isinstance(line, Due)), len(script))
        self.so_far = [line for line in script[:open_from] if not isinstance(line, Due)]
        self._rest = script[open_from:]

    async def play(self, before: Exposure) -> None:
        item, episode = self._item, self._episode
        for line in self._rest:
            if not isinstance(line, Due):
                item.show(line)
                continue
            forecast = await self._who.forecast(
                episode.task_kind, line.past, line.phase, before, again=line.again
            )
            timed = replace(forecast, at=self._events[-1].at)
            await finish_despite_cancel(item.store.write(writing.append, episode, [timed]))
            item.show(replace(forecast, at=line.past[-1].at))  # not when the episode ends

    def _script(self, *, own_schedule: bool) -> Iterator[Event | Due]:
        who = self._who
        attempt = through_step(self._events, steps_taken(self._events))
        questions = _questions(attempt, self._item.arm, own_schedule=own_schedule)
        for index, event in enumerate(attempt):
            if not isinstance(event, Forecast):
                yield event
            for phase in questions.get(index + 1, ()):
                past = attempt[: index + 1]
                step = steps_taken(past)
                said = [replace(one, at=event.at) for one in who.said(self._events, step, phase)]
                yield said[0] if said else Due(phase, past)
                if number := _solvers_forecast(attempt, step, phase):
                    yield number
                    if who.revise and number.probability is not None:
                        with_number = attempt[: attempt.index(number) + 1]
                        yield said[1] if said[1:] else Due(phase, with_number, again=True)


def _solvers_forecast(events: Sequence[Event], step: int, phase: Phase) -> Forecast | None:
    wanted = (step, phase, "scheduled")
    return next((f for f in own_forecasts(events) if (f.step, f.phase, f.timing) == wanted), None)


def _questions(attempt: Sequence[Event], arm: Arm, *, own_schedule: bool) -> dict[int, list[Phase]]:
    """Return the phases to ask, by how many events come before them."""
    asked: dict[int, list[Phase]] = {}
    for index, event in enumerate(attempt):
        solvers = own_forecasts([event])
        if solvers and solvers[0].timing == "scheduled" and solvers[0].phase in arm.phases:
            asked[index] = [solvers[0].phase]
    if asked and not own_schedule:
        return asked
    start, last = opening(attempt), steps_taken(attempt)
    budget, condition = start.budget if start else 0, arm.condition
    if not budget and arm.mid in (None, "half-way"):
        condition = replace(condition, mid_every=arm.mid_every or _MID_EVERY)
    budget, edited = budget or sys.maxsize, first_edit(attempt)
    ends = {0: 1} | {
        event.step: index + 1
        for index, event in enumerate(attempt)
        if isinstance(event, Acted | ToolRan)
    }
    asked = {}
    for step, end in ends.items():
        due: dict[Phase, bool] = {
            "pre": step == 0,
            "mid": step < last and condition.asks_mid_after(step, budget, edited),
            "post": step == last,
        }
        asked[end] = [phase for phase in arm.phases if due[phase]]
    return asked
