"""Plays stored events back at the pace at which they happened, and holds the verdict."""

import asyncio
import time
from collections.abc import Callable, Sequence

from calibtui._core.events import Acted, Aside, Event, Finished, Forecast, ToolRan
from calibtui._core.messages import Fragment, Message, ToolCall
from calibtui._core.review import is_final
from calibtui._core.visibility import visible
from calibtui._episodes.signals import Acting, Asking, RunningTool, Signal, Watcher
from calibtui._participants.base import Reasked

SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16, 64)
_TICK_SECONDS = 1 / 30
_UNTIMED_SECONDS = 1.0  # for each event of a file that recorded no times
_LONGEST_WAIT = 120.0  # longer than this, the episode was paused rather than working
_FRAGMENT_SIZE = 3
_MOST_FRAGMENTS = 600


class Player:
    def __init__(self, events: Sequence[Event], on_state: Callable[[], None]) -> None:
        self.events = events
        self.speed: float = 1
        self.paused = False
        self.holding = False  # all but the verdict has been shown
        self._skipping = False
        self._on_state = on_state
        self._calls: dict[str, ToolCall] = {}

    def change_speed(self, direction: int) -> None:
        self.speed = SPEEDS[max(0, min(SPEEDS.index(self.speed) + direction, len(SPEEDS) - 1))]

    def skip(self) -> None:
        self._skipping, self.paused = True, False

    async def play(self, show: Watcher, start: int = 0) -> None:
        """Show each event in its time. Those before `start` are shown at once."""
        timed = any(event.at for event in self.events)
        clock, held = 0.0, False
        for index, event in enumerate(self.events):
            if isinstance(event, Finished) and is_final(event.grade) and not held:
                self.holding = held = True
                self._on_state()
                while self.holding:
                    await asyncio.sleep(_TICK_SECONDS)
            if index >= start and index and not held and visible(event, "audience"):
                seconds = min(event.at - clock, _LONGEST_WAIT) if timed else _UNTIMED_SECONDS
                await self._perform(self._lead_up(event), seconds, show)
            clock = event.at
            if isinstance(event, Acted):
                self._calls = {call.id: call for call in event.reply.message.tool_calls}
            show(event)

    async def _perform(self, signals: Sequence[Signal], seconds: float, show: Watcher) -> None:
        played, shown, before = 0.0, 0, time.monotonic()
        while not self._skipping and (played < seconds or self.paused):
            due = int(len(signals) * played / seconds) + 1 if played < seconds else len(signals)
            for signal in signals[shown:due]:
                show(signal)
            shown = max(shown, due)
            await asyncio.sleep(_TICK_SECONDS)
            now = time.monotonic()
            played += 0 if self.paused else (now - before) * self.speed
            before = now

    def _lead_up(self, event: Event) -> list[Signal]:
        """Rebuild the signals that came before an event. Fragments, being unstored, are even."""
        match event:
            case Acted():
                return [Acting(event.step), *_fragments(event.reply.message)]
            case ToolRan() if event.call_id in self._calls:
                return [RunningTool(self._calls[event.call_id])]
            case Aside():
                exchange = event.exchange
                return [Asking(None, exchange.question), *_fragments(exchange.reply.message)]
            case Forecast():
                signals: list[Signal] = []
                for one in event.exchanges:
                    asking = Reasked(one.question) if signals else Asking(event.phase, one.question)
                    signals += [asking, *_fragments(one.reply.message)]
                return signals
        return []


def _fragments(message: Message) -> list[Fragment]:
    wholes = [
        Fragment("reasoning", message.reasoning),
        Fragment("text", message.text),
        *(
            Fragment("tool", call.arguments, at, call.name)
            for at, call in enumerate(message.tool_calls)
        ),
    ]
    size = max(_FRAGMENT_SIZE, sum(len(whole.text) for whole in wholes) // _MOST_FRAGMENTS)
    return [
        Fragment(whole.kind, whole.text[at : at + size], whole.call, whole.name)
        for whole in wholes
        for at in range(0, len(whole.text), size)
    ]
