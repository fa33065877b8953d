"""One item of a sitting as it meets the screen: what is shown, the draft and the clock."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from calibtui._core.background import finish_despite_cancel
from calibtui._core.episode import Episode
from calibtui._core.events import Acted, Event, Forecast
from calibtui._core.messages import Fragment, Retry
from calibtui._core.timeline import steps_taken
from calibtui._core.visibility import Sight, as_seen
from calibtui._episodes.signals import Acting, Asking, Grading, Notice, RunningTool, Signal
from calibtui._experiments.people.host import Brief, Host, Item, Role
from calibtui._experiments.people.study import Arm
from calibtui._participants.human import Prompt, Response
from calibtui._store import people
from calibtui._store.people import Exposure, Planned
from calibtui._store.store import Store


@dataclass
class Turn:
    store: Store
    host: Host
    planned: Planned
    arm: Arm
    role: Role
    number: int
    total: int
    seconds: float = 0.0  # working time in confirmed answers
    _attempting: float = 0.0  # the part of it that a time limit counts: no confidence question
    _unconfirmed: float = 0.0  # spent on the open question before the sitting was left
    _step: int = 0
    _working: bool = False
    _solver_is_asked: bool = False

    @property
    def practice(self) -> bool:
        return self.planned.kind == "practice"

    def sight(self, *, outcome: bool = False) -> Sight:
        watching = self.role == "forecaster"
        numbers = watching and self.arm.model_number != "hidden"
        key = outcome and (self.practice or self.arm.show_key)
        return Sight(self.planned.sitting, watching, numbers, outcome, key)

    async def enter(self, episode: Episode) -> Exposure:
        """Note that the person is about to see this task, and say what they had seen already."""
        planned = self.planned
        before = await self.store.read(people.exposure, planned.person, episode, planned.sitting)
        await self.expose(episode, outcome=False)
        await self.store.write(people.stamp_item, planned, "started", saw_task=before.task)
        return before

    async def expose(self, episode: Episode, *, outcome: bool) -> None:
        person, sitting, numbers = self.planned.person, self.planned.sitting, self.sight().numbers
        await self.store.write(
            people.add_exposure, person, episode, sitting, outcome=outcome, numbers=numbers
        )

    async def begin(self, brief: Brief, episode: Episode | None, events: Sequence[Event]) -> None:
        seen = [one for event in events if (one := as_seen(event, self.sight()))]
        self.seconds = sum(map(self._seconds_in, seen))
        self._attempting = sum(self._seconds_in(one) for one in seen if isinstance(one, Acted))
        self._unconfirmed = max(self.planned.seconds - self.seconds, 0)
        self._step = steps_taken(events)
        item = Item(
            role=self.role,
            number=self.number,
            total=self.total,
            practice=self.practice,
            brief=brief,
            episode=episode,
            events=seen,
            time_used=self.seconds + self._unconfirmed,
            draft=await self.store.read(people.draft_of, self.planned, self._step),
            keep_draft=self._keep_draft,
            record_pause=self._record_pause,
        )
        self.host.begin(item)

    def show(self, signal: Signal) -> None:
        """Anything not named here is withheld, so a new kind of signal cannot leak."""
        if isinstance(signal, Event):
            if seen := as_seen(signal, self.sight()):
                self.host.show(seen)
        elif isinstance(signal, Asking):
            self._solver_is_asked = True
        elif isinstance(signal, Acting | RunningTool | Grading):
            self._solver_is_asked = False
            self.host.show(signal)
        elif isinstance(signal, Fragment | Retry | Notice):
            private = isinstance(signal, Fragment) and signal.kind == "reasoning"
            if not private and not self._solver_is_asked:
                self.host.show(signal)

    async def ask(self, prompt: Prompt) -> Response:
        self._working = prompt.wants == "work"
        if (limit := self.planned.time_limit) is not None and prompt.phase != "post":
            used = self._attempting + self._unconfirmed * self._working
            prompt = replace(prompt, time_left=max(limit - used, 0.0))
        response = await self.host.ask(prompt)
        seconds, self._unconfirmed = response.seconds + self._unconfirmed, 0.0
        self.seconds += seconds
        self._attempting += seconds * self._working
        self._step += self._working
        self._working = False
        return replace(response, seconds=seconds)

    def _seconds_in(self, event: Event) -> float:
        if isinstance(event, Forecast):
            return event.seconds or 0.0
        return (event.reply.seconds or 0.0) if isinstance(event, Acted) else 0.0

    async def _keep_draft(self, draft: str, seconds: float) -> None:
        text = draft if self._working else None  # between steps, it is the last step's
        await finish_despite_cancel(
            self.store.write(people.keep_draft, self.planned, self._step, text, seconds)
        )

    async def _record_pause(self, seconds: float) -> None:
        await finish_despite_cancel(self.store.write(people.add_pause, self.planned, seconds))
