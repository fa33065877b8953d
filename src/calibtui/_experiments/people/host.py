"""What passes between a sitting and its host, which is whatever puts it before the person.

Every message is plain data that can be sent as JSON, and holds only what the person may see. So a
host can show all that it is given. `LiveItem` is the one place that decides what that is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.background import finish_despite_cancel
from calibtui._core.episode import Episode, is_simulated
from calibtui._core.events import Acted, Event, Forecast
from calibtui._core.games import Scoreboard
from calibtui._core.messages import Fragment, Retry
from calibtui._core.text import stated_percent
from calibtui._core.timeline import last_step, steps_taken
from calibtui._core.visibility import Sight, as_seen
from calibtui._episodes.signals import Acting, Asking, Grading, Notice, RunningTool, Signal
from calibtui._experiments.people.study import Arm, Role
from calibtui._participants.human import Prompt, Response
from calibtui._store import people
from calibtui._store.people import Exposure, PlannedItem
from calibtui._store.store import Store
from calibtui._tasks.prompt import statement
from calibtui._tasks.task import SOLUTION_FILE, Task

_ROUNDING = 0.01  # seconds by which an item's stored time can differ from its answers' total


class Said(Struct, frozen=True):
    probability: float
    right: bool | None  # None if it was never put to the test


class Verdict(Struct, frozen=True):
    label: str
    own: Said
    rival: Said | None = None


class Recap(Struct, frozen=True):
    headline: str
    rows: tuple[Verdict, ...]


class Page(Struct, frozen=True):
    """Something to read or to answer, off the clock: consent, instructions, a question."""

    title: str
    text: str
    choices: tuple[str, ...] = ()  # one of these is the answer
    wants_text: bool = False  # or a typed line is; with neither, the page is only read
    numeric: bool = False  # that line should be a number
    problem: str = ""  # with the answer before
    recap: Recap | None = None


class PageAnswer(Struct, frozen=True):
    choice: int | None = None  # an index into the page's choices
    text: str = ""


class Brief(Struct, frozen=True):
    """All of a task that a person may see. It has no key, hidden test or reference."""

    kind: str
    title: str
    prompt: str
    choices: tuple[str, ...] = ()
    stub: str = ""  # a code task's starting text


class Item(Struct, frozen=True, kw_only=True):
    """The next task to solve, episode to watch or contract to decide on."""

    id: int  # for the host to name it by, in a Draft or a Pause
    role: Role
    number: int  # from 1, within the practice items or within the real ones
    total: int
    practice: bool = False
    simulated: bool = False  # the attempt to be watched is a simulation's
    brief: Brief
    events: Sequence[Event] = ()  # what has happened already, on resuming
    scoreboard: Scoreboard | None = None  # a contractor's game so far
    time_used: float = 0.0  # working time before the sitting was last left
    time_lost: bool = False  # it was left with no time stored for the open question
    draft: str = ""  # the text of the last Draft
    covered: bool = False  # until work is asked for, the task may be seen only in a preview
    pauses_left: int | None = None  # None is any number


class Draft(Struct, frozen=True):
    """From the host: unconfirmed work, and the item's working time so far."""

    item: int
    text: str
    seconds: float


class Pause(Struct, frozen=True):
    """From the host: a pause has ended."""

    item: int
    seconds: float


class Host(Protocol):
    """At any time, it may also give a Draft or a Pause to `LiveSitting.save`."""

    async def read(self, page: Page) -> PageAnswer:
        """Show a page, and return its answer once that is confirmed."""

    def begin(self, item: Item) -> None:
        """Clear the screen for the next item. Its clock runs only during `ask`."""

    def show(self, signal: Signal | Scoreboard) -> None:
        """Show something that has happened in this item."""

    async def ask(self, prompt: Prompt) -> Response:
        """Ask for a confidence, a decision or work.

        Work that outlasts `time_left` comes back as it stands, stopped "out of time".
        """

    async def proceed(self) -> None:
        """Wait for a key, leaving the item on screen, as after feedback."""


def brief_of(task: Task) -> Brief:
    stub = task.files.get(SOLUTION_FILE, b"") if task.kind == "code" else b""
    return Brief(
        task.kind, task.title, statement(task), task.choices, stub.decode(errors="replace")
    )


def with_scale(prompt: Prompt, brief: Brief, reply: str | None) -> Prompt:
    """Start a solver's scale at 50% on two choices, unless their `reply` chose neither."""
    return replace(prompt, lowest=50) if len(brief.choices) == 2 and reply != "" else prompt


def you_said(events: Sequence[Event]) -> str:
    """Remind a person of their own numbers, among events that have been through `as_seen`."""
    own = [one for one in events if isinstance(one, Forecast) and one.sitting]
    numbers = [stated_percent(one.probability) for one in own if one.probability is not None]
    return f"You said {', then '.join(numbers)}." if numbers else ""


@dataclass
class LiveItem:
    """An item in progress. It filters what the host is sent, and keeps the clock and the draft."""

    store: Store
    host: Host
    planned: PlannedItem
    arm: Arm
    role: Role
    number: int
    total: int
    max_pauses: int | None = None
    seconds: float = 0.0  # working time in confirmed answers
    _attempting: float = 0.0  # the part of it that a time limit counts: no confidence question
    _unconfirmed: float = 0.0  # spent on the open question before the sitting was left
    _step: int = 0
    _working: bool = False
    _solver_is_asked: bool = False
    _simulated: bool = False
    _brief: Brief = field(init=False)
    _reply: str | None = None
    _covered: bool = False

    @property
    def practice(self) -> bool:
        return self.planned.kind == "practice"

    def sight(self, *, outcome: bool = False) -> Sight:
        """Return what the person may see now. A contractor is told each outcome at once."""
        watching, outcome = self.role == "forecaster", outcome or self.role == "contractor"
        numbers = watching and self.arm.model_number != "hidden"
        key = outcome and (self.practice or self.arm.show_key)
        return Sight(self.planned.sitting, watching, numbers, outcome, key)

    async def enter(self, episode: Episode) -> Exposure:
        """Record that the person is about to see this task. Return what they had seen already."""
        planned = self.planned
        before = await self.store.read(people.exposure, planned.person, episode, planned.sitting)
        await self.expose(episode, outcome=False)
        await self.store.write(people.stamp_item, planned, "started", saw_task=before.task)
        return before

    async def expose(self, episode: Episode, *, outcome: bool) -> None:
        """Record that the person is shown this episode, and label it if it is simulated."""
        person, sitting, numbers = self.planned.person, self.planned.sitting, self.sight().numbers
        self._simulated = is_simulated(episode.solver)
        await self.store.write(
            people.add_exposure, person, episode, sitting, outcome=outcome, numbers=numbers
        )

    async def begin(
        self,
        brief: Brief,
        events: Sequence[Event] = (),
        scoreboard: Scoreboard | None = None,
        deciding: float = 0.0,
    ) -> None:
        """Send the item to the host. `deciding` is the time that a contract's decision took."""
        seen = [one for event in events if (one := as_seen(event, self.sight()))]
        self.seconds = deciding + sum(map(_seconds_in, seen))
        self._attempting = sum(_seconds_in(one) for one in seen if isinstance(one, Acted))
        self._unconfirmed = max(self.planned.seconds - self.seconds, 0)
        self._step, self._brief, last = steps_taken(events), brief, last_step(events)
        self._reply = last.reply.message.text if last else None
        asked = bool(deciding) or any(isinstance(one, Forecast | Acted) for one in seen)
        previewed = "pre" in self.arm.phases and self.planned.kind != "check"
        self._covered = bool(self.arm.preview) and previewed and not asked
        pauses_left = self.max_pauses
        if pauses_left is not None:
            pauses_left -= await self.store.read(people.pauses_taken, self.planned.sitting)
        item = Item(
            id=self.planned.position,
            role=self.role,
            number=self.number,
            total=self.total,
            practice=self.practice,
            simulated=self._simulated,
            brief=brief,
            events=seen,
            scoreboard=scoreboard,
            time_used=self.seconds + self._unconfirmed,
            time_lost=bool(self.planned.started) and self._unconfirmed < _ROUNDING,
            draft=await self.store.read(people.draft_of, self.planned, self._step),
            covered=self._covered,
            pauses_left=pauses_left,
        )
        self.host.begin(item)

    def show(self, signal: Signal) -> None:
        """Pass a signal on if it is named here, so that a new kind of signal cannot leak."""
        if isinstance(signal, Event):
            if seen := as_seen(signal, self.sight()):
                self.host.show(seen)
        elif isinstance(signal, Asking):
            self._solver_is_asked = True
        elif isinstance(signal, Acting | RunningTool | Grading):
            self._solver_is_asked = False
            self.host.show(signal)
        elif self._solver_is_asked:
            return
        elif isinstance(signal, Fragment) and signal.kind != "reasoning":
            self.host.show(signal)
        # A provider's own words can name the model, its address or the researcher's account.
        elif isinstance(signal, Retry):
            self.host.show(replace(signal, cause="The agent did not answer"))
        elif isinstance(signal, Notice):
            self.host.show(Notice("Waiting for the agent."))

    async def ask(self, prompt: Prompt) -> Response:
        """Ask through the host, under any time limit, and count the time taken."""
        if (
            self._covered
            and prompt.phase == "pre"
            and (left := (self.arm.preview or 0) - self._unconfirmed) > 0
        ):
            self._unconfirmed += max(
                (await self.host.ask(Prompt("preview", time_left=left))).seconds, left
            )
            await self.save(Draft(self.planned.position, "", self._unconfirmed))
        self._covered, self._working = False, prompt.wants == "work"
        if self.role != "forecaster":
            prompt = with_scale(prompt, self._brief, self._reply)
        if (limit := self.planned.time_limit) is not None and prompt.phase != "post":
            used = self._attempting + self._unconfirmed * self._working
            prompt = replace(prompt, time_left=max(limit - used, 0.0))
        response = await self.host.ask(prompt)
        seconds = response.seconds + self._unconfirmed if response.time_known else 0.0
        self._unconfirmed = 0.0
        self.seconds += seconds
        self._attempting += seconds * self._working
        self._step += self._working
        self._reply = response.text if self._working else self._reply
        self._working = False
        return replace(response, seconds=seconds)

    async def save(self, message: Draft | Pause) -> None:
        write, planned = self.store.write, self.planned
        if isinstance(message, Pause):
            await finish_despite_cancel(write(people.add_pause, planned, message.seconds))
        else:
            text = message.text if self._working else None  # between steps, it is the last step's
            await finish_despite_cancel(
                write(people.keep_draft, planned, self._step, text, message.seconds)
            )


def _seconds_in(event: Event) -> float:
    if isinstance(event, Forecast):
        return event.seconds or 0.0
    return (event.reply.seconds or 0.0) if isinstance(event, Acted) else 0.0
