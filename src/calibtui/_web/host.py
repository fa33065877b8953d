"""The browser's Host: it holds the one screen that is up, however many tabs ask for it."""

import asyncio
import math
import secrets
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from msgspec.structs import replace

from calibtui._core.errors import InputError
from calibtui._core.events import Event
from calibtui._core.games import Scoreboard
from calibtui._core.parsing.typed_confidence import read_typed_confidence
from calibtui._core.stopwatch import Stopwatch
from calibtui._core.text import one_line
from calibtui._episodes.signals import Signal
from calibtui._experiments.people.host import Draft, Item, Page, PageAnswer, Pause
from calibtui._participants.human import Prompt, Response, answering, deciding

LONGEST_ANSWER = 2000  # characters
GRACE_SECONDS = 3.0  # for an answer that was sent in time to arrive
RELOAD_SECONDS = 3.0  # a page that is asked for again so soon has not been left
_MOST_VIEWS = 100  # of one screen, whose times are kept
_CLOCK_SECONDS = 2.0  # how often a timed question's clock is stored


@dataclass
class _View:
    """One showing of a screen in a tab, by the screen's clock."""

    start: float
    end: float | None = None  # until its browser sends the form, or says that it was left


@dataclass
class Screen:
    """A page, a prompt, or with neither the item as it ended."""

    page: Page | None = None
    prompt: Prompt | None = None
    token: str = field(default_factory=lambda: secrets.token_urlsafe(9))
    answer: asyncio.Future[Any] = field(default_factory=asyncio.Future)
    clock: Stopwatch = field(default_factory=Stopwatch)  # from when it was first sent
    problem: str = ""
    typed: Mapping[str, str] = field(default_factory=dict)  # the form that had the problem
    views: list[_View] = field(default_factory=list)
    time_lost: bool = False

    def note_shown(self) -> None:
        self.time_lost |= len(self.views) >= _MOST_VIEWS
        if not (self.time_lost or self.clock.paused):
            self.views.append(_View(self.clock.elapsed))
        self.clock.start()

    def note_seen(self, form: Mapping[str, str]) -> None:
        """Note until when the form's page was shown, or that it is being shown again."""
        with suppress(ValueError, IndexError):
            view = self.views[int(form.get("view", -1))]
            view.end = None if form.get("action") == "back" else _seconds(self, form)

    @property
    def time_shown(self) -> float | None:
        """For how long some tab showed it, or None if a tab was left and did not say when."""
        total = reached = 0.0
        starts = [*(view.start for view in self.views), self.clock.elapsed]
        for view, following in zip(self.views, starts[1:], strict=True):
            start = max(view.start, reached)
            if view.end is None and following - start > RELOAD_SECONDS:
                return None
            reached = max(start, following if view.end is None else view.end)
            total += reached - start
        return None if self.time_lost else total

    @property
    def time_left(self) -> float | None:
        prompt = self.prompt
        if prompt and prompt.time_left is not None and prompt.wants in ("work", "preview"):
            return prompt.time_left - self.clock.elapsed
        return None


class BrowserHost:
    save: Callable[[Draft | Pause], Awaitable[None]]  # the sitting's

    def __init__(self) -> None:
        self.screen: Screen | None = None
        self.ready = asyncio.Event()  # a screen is up, or none will come
        self.item: Item | None = None
        self.events: list[Event] = []
        self.scoreboard: Scoreboard | None = None
        self.covered = False
        self.pauses_left: float = math.inf
        self.notice = ""  # for the next screen
        self._used = 0.0  # the item's working time before this screen
        self._time_lost = False  # of the item's first screen, before the sitting was left

    async def read(self, page: Page) -> PageAnswer:
        answer: PageAnswer = await self._put_up(Screen(page, problem=page.problem))
        return answer

    def begin(self, item: Item) -> None:
        self.item, self.events, self.scoreboard = item, list(item.events), item.scoreboard
        self.covered, self._used = item.covered, item.time_used
        self._time_lost = item.time_lost
        self.pauses_left = math.inf if item.pauses_left is None else item.pauses_left

    def show(self, signal: Signal | Scoreboard) -> None:
        if isinstance(signal, Scoreboard):
            self.scoreboard = signal
        elif isinstance(signal, Event):
            self.events.append(signal)

    async def ask(self, prompt: Prompt) -> Response:
        screen, self._time_lost = Screen(prompt=prompt, time_lost=self._time_lost), False
        self.covered &= prompt.wants != "work"
        if screen.time_left == 0:
            self._end_in_time(screen, "")
        try:
            response: Response = await self._put_up(screen)
        except asyncio.CancelledError:
            await self._keep_clock(screen)
            await self._end_pause(screen)
            raise
        self._used += response.seconds
        self.covered &= prompt.wants == "preview"
        return response

    async def proceed(self) -> None:
        await self._put_up(Screen())

    def expire(self) -> None:
        """End a screen whose time has passed, though no browser has said so."""
        screen = self.screen
        if screen and screen.prompt and (left := screen.time_left) is not None:
            grace = GRACE_SECONDS if screen.prompt.wants == "work" else 0
            if left <= -grace:
                self._end_in_time(screen, "")

    def note_seen(self, form: Mapping[str, str]) -> None:
        if self.screen and form.get("screen") == self.screen.token:
            self.screen.note_seen(form)

    async def submit(self, form: Mapping[str, str]) -> None:
        """Act on a form. One from an earlier screen is a repeat, and changes nothing."""
        self.expire()
        screen, action = self.screen, form.get("action")
        if screen is None or form.get("screen") != screen.token:
            return
        self.notice = ""
        screen.note_seen(form)
        if action == "pause":
            if screen.prompt and self.pauses_left > 0 and not screen.clock.paused:
                self.pauses_left -= 1
                screen.clock.pause()
                screen.typed = form
        elif action == "resume":
            await self._end_pause(screen)
        elif not screen.clock.paused:
            try:
                self._answer(screen, form)
            except InputError as error:
                screen.problem, screen.typed = f"{error}.", form

    def _answer(self, screen: Screen, form: Mapping[str, str]) -> None:
        text = form.get("text", "")
        if len(text) > LONGEST_ANSWER:
            raise InputError(f"An answer can have {LONGEST_ANSWER:,} characters at most")
        text, prompt = one_line(text, LONGEST_ANSWER), screen.prompt
        if screen.page:
            choice = _chosen(form, len(screen.page.choices))
            self._resolve(screen, PageAnswer(choice, text * screen.page.wants_text))
        elif prompt is None:
            self._resolve(screen, None)
        elif prompt.wants == "preview":
            self._end_in_time(screen, "")
        elif prompt.wants == "work":
            self._work(screen, form, text)
        else:
            probability = read_typed_confidence(text, prompt.lowest)
            response = Response(text, 0.0, probability)
            if prompt.offer:
                response = deciding(probability, _chosen(form, 2) == 0)
            self._resolve(screen, _timed(response, screen, form))

    def _work(self, screen: Screen, form: Mapping[str, str], text: str) -> None:
        assert self.item is not None
        late = form.get("action") == "time-up" and screen.time_left is not None
        if form.get("action") == "give-up":
            self._resolve(screen, _timed(Response("", 0.0, stop="gave up"), screen, form))
            return
        if choices := self.item.brief.choices:
            unanswered = late and "choice" not in form
            text = "" if unanswered else ascii_uppercase[_chosen(form, len(choices)) or 0]
        if late:
            self._end_in_time(screen, text)
        elif text:
            self._resolve(screen, _timed(answering(text), screen, form))
        else:
            raise InputError("Type an answer, or give up")

    def _end_in_time(self, screen: Screen, text: str) -> None:
        assert screen.prompt is not None
        if screen.prompt.wants == "work":
            self.notice = "Time is up. Your answer was taken as it stood."
        seconds = screen.prompt.time_left or 0.0
        self._resolve(screen, replace(answering(text), seconds=seconds, stop="out of time"))

    def _resolve(self, screen: Screen, answer: object) -> None:
        self.screen = None
        self.ready.clear()
        screen.answer.set_result(answer)

    async def _put_up(self, screen: Screen) -> Any:
        if not screen.answer.done():
            self.screen = screen
            self.ready.set()
        timed = screen.time_left is not None
        try:
            while not screen.answer.done():
                await asyncio.wait([screen.answer], timeout=_CLOCK_SECONDS if timed else None)
                if timed and not screen.answer.done():
                    await self._keep_clock(screen)
                    self.expire()
        finally:
            self.screen = None
        return screen.answer.result()

    async def _keep_clock(self, screen: Screen) -> None:
        seconds = screen.time_shown if screen.time_left is None else screen.clock.elapsed
        if self.item and seconds:
            await self.save(Draft(self.item.id, "", self._used + seconds))

    async def _end_pause(self, screen: Screen) -> None:
        if self.item and screen.clock.paused:
            await self.save(Pause(self.item.id, screen.clock.resume()))


def _chosen(form: Mapping[str, str], count: int) -> int | None:
    if not count:
        return None
    if form.get("choice") not in [str(one) for one in range(count)]:
        raise InputError("Choose one of the answers")
    return int(form["choice"])


def _timed(response: Response, screen: Screen, form: Mapping[str, str]) -> Response:
    """Add the working time. Only under a time limit does time away from the page count."""
    seconds = screen.time_shown if screen.time_left is None else _seconds(screen, form)
    return replace(response, seconds=seconds or 0.0, time_known=seconds is not None)


def _seconds(screen: Screen, form: Mapping[str, str]) -> float:
    """Take the browser's time, which has no network in it, unless it cannot be true."""
    with suppress(ValueError):
        if 0 <= (seconds := float(form.get("seconds", ""))) <= screen.clock.elapsed:
            return seconds
    return screen.clock.elapsed
