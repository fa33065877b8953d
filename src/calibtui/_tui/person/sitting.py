"""The screen on which a person goes through a study. It shows only what the sitting gives it."""

import asyncio
import math
import time
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Static

from calibtui._core.background import finish_despite_cancel
from calibtui._core.episode import HUMAN_PREFIX, Episode
from calibtui._core.errors import CalibError
from calibtui._core.events import Finished, ToolRan
from calibtui._core.games import Contract, Scoreboard
from calibtui._core.text import one_line, with_choices
from calibtui._episodes.signals import Signal
from calibtui._experiments.people.host import Brief, Draft, Item, Page, PageAnswer, Pause, you_said
from calibtui._lab.people import Study
from calibtui._participants.human import Prompt, Response
from calibtui._render.palette import Palette
from calibtui._tui.base import STYLES, key
from calibtui._tui.episode.cards import ForecastCard, QuestionCard, VerdictCard, gauge
from calibtui._tui.episode.entries import CallEntry, Entry, NoteEntry, spread
from calibtui._tui.episode.transcript import Viewport
from calibtui._tui.episode.transcript_builder import TranscriptBuilder
from calibtui._tui.game.books import Books
from calibtui._tui.game.cards import ChoiceCard, OfferCard, Settlement, signed
from calibtui._tui.person.pages import (
    DOUBLE_PRESS_SECONDS,
    STOP,
    STOP_FOR_NOW,
    SURE_TO_WITHDRAW,
    WITHDRAW,
    PageScreen,
    PauseScreen,
    holding_unsaved_answers,
)
from calibtui._tui.person.panel import PAUSE, AnsweringPage, Assignment
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.document import Document
from calibtui._tui.widgets.prose import plain_lines, prose_lines

_TIME_UP = Page("Time is up", "Your work was taken as it stood.")
_HIDDEN = "The task is hidden until you have answered the question below."
_ROLES = {
    "solver": "You solve",
    "forecaster": "You predict an agent",
    "contractor": "Your balance ",
}
_RULES = {
    "code": "You have one attempt and cannot run code. It must pass every hidden test.",
    "repo": "Your files must pass every hidden test. Each run of the tests or of a command "
    "uses a step, and when the steps run out the files are graded as they are.",
}


def _task_text(brief: Brief) -> str:
    return with_choices(brief.prompt.strip(), brief.choices)


class _TaskEntry(Entry):
    def __init__(self, item: Item) -> None:
        super().__init__(0)
        self._text = _task_text(item.brief)
        self.rules = _RULES.get(item.brief.kind, "") if item.role != "forecaster" else ""

    def plain(self) -> str:
        return self._text

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        rules = plain_lines(f"\n{self.rules}", width, palette.muted) if self.rules else []
        return prose_lines(self._text, width, palette) + rules


class SittingScreen(AnsweringPage):
    """The terminal's Host: see `_experiments.people.host`."""

    HELP = """\
When you are asked for your confidence, give your chance of success from 0 to 100. Type it, or \
move the slider with the arrows or the mouse, then press enter. It cannot be changed afterwards.

The clock is stopped while you read this, and escape pauses it too. All that you have confirmed is \
saved, so you can stop and come back with the same id."""

    CSS_PATH = [STYLES / "game/game.tcss", STYLES / "person/person.tcss"]
    BINDINGS = [key("space,enter", "proceed", "next", "Go on to the next"), PAUSE]

    def __init__(self, study: Study, person: str) -> None:
        super().__init__()
        self._study, self._name_of_person = study, person
        self._item: Item | None = None
        self._builder: TranscriptBuilder | None = None
        self._task_entry = Entry(0)
        self._scoreboard: Scoreboard | None = None
        self._sitting = self.app.lab.people.sitting(study, person, self)
        self._last_output = ""
        self._covered = self._withdrawing = False
        self._preview: float | None = None  # seconds left, while a covered task is shown
        self._pauses_left: int | None = None
        self._confirmed_at, self._out_of_time = 0.0, False
        self._proceeding: asyncio.Event | None = None
        self._work: asyncio.Task[None] | None = None
        self._status = Static(id="progress-line")
        self._beside = Document(id="brief", classes="panel")
        self._books = Books()
        self._books.display = False

    def compose(self) -> ComposeResult:
        yield NavBar("")
        yield self._status
        with Horizontal(id="sitting"):
            with Vertical():
                yield self._transcript
                yield self._person
            yield self._beside
            yield self._books
        yield KeyBar()

    def on_mount(self) -> None:
        self._beside.border_title, self._beside.can_focus = "Task", False
        self.app.lock_for(self._study, self._name_of_person)
        self._work = self.app.start_task(self._sit(), self._leave)

    def on_key(self, key: Key) -> None:
        """Go on here and not by the binding, so that the next keys find it done."""
        if key.key in ("space", "enter") and self._proceeding:
            key.stop().prevent_default()
            if key.key == "space" or time.monotonic() - self._confirmed_at > DOUBLE_PRESS_SECONDS:
                self.action_proceed()
        else:
            self._person.catch(key)

    def on_screen_resume(self) -> None:
        self.remove_class("-covered")
        if self._person.stopwatch.paused:
            length = self._person.stopwatch.resume()
            if self._item:
                self.app.spawn(self._sitting.save(Pause(self._item.id, length)))
        self._person.take_focus()

    def before_help(self) -> None:
        self.add_class("-covered")
        self._stop_clock()

    def _stop_clock(self) -> bool:
        """Use up a pause, if one is left."""
        if not self._person.stopwatch.paused and self._pauses_left != 0:
            self._pauses_left = self._pauses_left and self._pauses_left - 1
            self._person.stopwatch.pause()
        return self._person.stopwatch.paused

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        long_item = self._item is not None and self._item.brief.kind != "question"
        return {
            "proceed": self._proceeding is not None,
            "full_text": long_item and not self._covered,
        }.get(action, True)

    def action_proceed(self) -> None:
        if self._proceeding:
            self._proceeding.set()
            self._proceeding = None
            self._person.ahead.expect()

    def action_full_text(self) -> None:
        if self._item:
            self._read_in_full(_TaskEntry(self._item).lay_out, self._last_output)

    def action_pause(self) -> None:
        self._show_pause(stopped=self._stop_clock())

    def _show_pause(self, *, stopped: bool = True) -> None:
        def chosen(choice: PageAnswer | None) -> None:
            if choice == WITHDRAW:
                self.app.push_screen(PageScreen(SURE_TO_WITHDRAW, None, 0.0), confirmed)
            elif choice == STOP and self._work:
                self._work.cancel()

        def confirmed(choice: PageAnswer | None) -> None:
            self._withdrawing = bool(choice and choice.choice)
            if self._withdrawing and self._work:
                self._work.cancel()

        may_withdraw = not self._study.repeatable  # there, the id holds all of the user's own data
        pause = PauseScreen(self._pauses_left, stopped=stopped, may_withdraw=may_withdraw)
        self.app.push_screen(pause, chosen)

    async def read(self, page: Page, *, last: bool = False) -> PageAnswer:
        await self._unobstructed()
        pause = None if last else self._show_pause
        answer = await self.app.answer_to(PageScreen(page, pause, self._confirmed_at))
        self._confirmed_at = time.monotonic()
        self._person.ahead.forget()
        self._person.ahead.expect()
        return answer or PageAnswer()

    def begin(self, item: Item) -> None:
        brief, task = item.brief, _TaskEntry(item)
        # The builder needs an episode for its labels, and the person is told of none.
        unnamed = Episode(
            id="", session="", started="", solver="", task_set="", task="", task_kind=""
        )
        self._builder = builder = TranscriptBuilder(unnamed, lambda: None)
        self._item, self._task_entry, self._last_output = item, task, ""
        self._covered = item.covered
        self._pauses_left = item.pauses_left and max(item.pauses_left, 0)
        self._transcript.viewport = Viewport(following=False)
        self._transcript.border_title = Content(one_line(brief.title))
        self._beside.show(partial(prose_lines, _task_text(brief)))
        self.set_class(brief.kind != "question" and not item.scoreboard, "-long-task")
        self._books.display, self._scoreboard = bool(item.scoreboard), None
        if item.scoreboard:
            offer = item.scoreboard.ledgers[0][item.number - 1].offer
            self._task_entry = OfferCard(offer, f"{task.plain()}\n\n{task.rules}".strip())
            self._transcript.border_title = f"Contract {item.number} of {item.total}"
            self.show(item.scoreboard)

        async def keep_draft(text: str, seconds: float) -> None:
            await self._sitting.save(Draft(item.id, text, seconds))

        self._person.assign(
            Assignment(brief, lambda: builder.events, item.time_used, item.draft, keep_draft)
        )
        for event in item.events:
            self.show(event)
        self.refresh_bindings()
        self._frames.want()

    def show(self, signal: Signal | Scoreboard) -> None:
        assert self._item is not None
        assert self._builder is not None
        if isinstance(signal, Scoreboard):
            self._scoreboard = signal
            self._books.show(signal, self._item.number)
        else:
            self._builder.receive(signal)
        if self._builder.steps or (self._contract and self._contract.outcome):
            self._transcript.viewport.following = True
        if isinstance(signal, ToolRan):
            self._last_output = signal.output.text
        elif isinstance(signal, Finished):
            self._person.rest()
        self._frames.want()

    async def ask(self, prompt: Prompt) -> Response:
        self._frames.want()
        if prompt.wants == "preview":
            return await self._show_preview(prompt.time_left or 0.0)
        if self._out_of_time:  # a page, or the end of their answer would be typed into this
            self._out_of_time = False
            await self.read(_TIME_UP)
        response = await self._person.ask(prompt)
        self._confirmed_at, self._covered = time.monotonic(), False
        if response.stop == "out of time":
            self._out_of_time = True
            self.pop_until_active()  # a dialog about work that has now been taken
        if self._item and self._item.role == "forecaster":
            self._person.rest()
        return response

    async def _show_preview(self, seconds: float) -> Response:
        assert self._item is not None
        clock = self._person.stopwatch
        self._person.rest()
        end = clock.elapsed + seconds
        clock.start()
        try:
            while (left := end - clock.elapsed) > 0:
                self._preview = left
                self._frames.want()
                await asyncio.sleep(min(left, 0.2))
        finally:
            clock.stop()
            self._preview = None
            self._person.ahead.forget()
            self._frames.want()
            await self._sitting.save(Draft(self._item.id, "", clock.elapsed))
        return Response("", seconds)

    async def proceed(self) -> None:
        self._person.rest()
        self._person.ahead.forget()
        self._out_of_time = False  # the verdict says so
        self._proceeding = waiting = asyncio.Event()
        self._transcript.focus()
        self.refresh_bindings()
        self._frames.want()
        try:
            await waiting.wait()
        finally:
            self._proceeding = None
            self.refresh_bindings()

    async def _unobstructed(self) -> None:
        while isinstance(self.app.screen, ModalScreen):  # a pause, or help
            await asyncio.sleep(0.05)

    async def _sit(self) -> None:
        try:
            await self._to_the_end()
        except asyncio.CancelledError:
            if not self._withdrawing:
                raise
            words = "You have withdrawn, and your answers are deleted."
            try:
                await finish_despite_cancel(self.app.lab.people.erase(self._name_of_person))
            except CalibError as error:
                self.app.failure = error
                words = "Your answers could not be wholly deleted. Please tell the researcher."
            if self._work and not self.app.quitting:
                self._work.uncancel()  # it goes on, so quitting has to stop it again
                self.pop_until_active()
                await self.read(Page("Withdrawn", f"{words}\n\nPress enter to close."), last=True)

    async def _to_the_end(self) -> None:
        study, person = self._study, self._name_of_person
        while True:
            try:
                with holding_unsaved_answers(self.app):
                    ending = await self._sitting.run()
                break
            except CalibError as error:
                words = str(error).replace(HUMAN_PREFIX, "")
                choice = await self.read(Page("Stopped", words, ("Try again", STOP_FOR_NOW)))
                if choice == STOP:
                    return
                self._sitting = self.app.lab.people.sitting(study, person, self)
        if study.locked:
            thanks = "Nothing about you was kept." if ending.declined else "You have finished."
            await self.read(Page("Thank you", f"{thanks}\n\nPress enter to close."), last=True)

    def _leave(self) -> None:
        """Quit or close, so that a participant never falls through to the rest of the app."""
        if self._study.locked:
            self.app.exit()
        elif self.is_attached and self.app.is_running:
            self.app.call_later(self._close)

    def _close(self) -> None:
        """Close all of its screens at once, so that no key can open another half-way."""
        app = self.app
        app.unlock()
        while self in app.screen_stack:
            app.pop_screen()

    @property
    def _contract(self) -> Contract | None:
        """The one on screen, for a contractor."""
        board, item = self._scoreboard, self._item
        return board.ledgers[0][item.number - 1] if board and item else None

    def _draw(self) -> None:
        item, builder, palette = self._item, self._builder, self.palette
        if item is None or builder is None:
            return
        entries = list(filter(self._wanted, builder.entries[1:]))
        if (contract := self._contract) and contract.outcome:
            choice = ChoiceCard("You")
            choice.contract = contract
            entries = [choice, *entries, Settlement({"You": contract})]
        hidden = self._covered and self._preview is None
        task = NoteEntry(0, _HIDDEN) if hidden else self._task_entry
        self.set_class(builder.steps > 0 and item.role == "forecaster", "-begun")
        self._transcript.viewport.entries = [task, *entries]
        self._transcript.viewport.last_step = builder.steps
        self._transcript.redraw()
        kind = "Practice" if item.practice else "Task"
        done = gauge((item.number - 1) / max(item.total, 1), 20, palette)
        place = Text.assemble((f"{kind} {item.number} of {item.total} ", "bold"), done)
        role = Text(_ROLES[item.role], palette.muted)
        if self._preview is not None:
            role = Text(
                f"Read it now. It will be hidden in {math.ceil(self._preview)} s", palette.warning
            )
        if item.simulated:
            role.append(" [simulated]", palette.warning)
        if self._scoreboard:
            role.append(signed(self._scoreboard.profit(0)), f"bold {palette.primary}")
        self._status.update(spread(place, role, self.size.width - 2), layout=False)

    def _wanted(self, entry: Entry) -> bool:
        """Hide a person's earlier numbers, which would anchor them, and their own file reads."""
        if isinstance(entry, ForecastCard):
            entry.heading = "The agent's own forecast"
            return not entry.forecast.sitting
        if isinstance(entry, VerdictCard) and self._builder:
            entry.said = you_said(self._builder.events)
        own_reading = isinstance(entry, CallEntry) and entry.name == "read_file"
        solving = self._item is not None and self._item.role != "forecaster"
        return not (solving and (own_reading or isinstance(entry, QuestionCard)))
