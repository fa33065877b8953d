"""The table at which a match is played, a contract at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.events import Key
from textual.widgets import Static

from calibtui._core.episode import Episode, is_human, is_simulated
from calibtui._core.errors import CalibError, StoreError
from calibtui._core.events import Event, Finished, ToolRan
from calibtui._core.messages import Fragment, Retry
from calibtui._core.text import one_line
from calibtui._core.timeline import steps_taken
from calibtui._engine.games import Match
from calibtui._engine.people.exposure import note_offered, note_seen
from calibtui._engine.people.host import Contracts
from calibtui._engine.people.items import brief_of
from calibtui._protocols.game_signals import Attempting, Committed, Deciding, GameSignal
from calibtui._protocols.prompts import task_prompt
from calibtui._protocols.signals import Signal
from calibtui._report.wealth import wealth_chart
from calibtui._seats.base import Reasked
from calibtui._seats.human import Prompt, Response
from calibtui._store import reading
from calibtui._tui.base import STYLES, Page, key
from calibtui._tui.episode.entries import spread
from calibtui._tui.episode.story import Story
from calibtui._tui.game.cards import signed
from calibtui._tui.game.debrief import open_debrief
from calibtui._tui.game.ledger import ledger_lines
from calibtui._tui.game.round import Round, distinct_names
from calibtui._tui.person.panel import Assignment, PersonPanel
from calibtui._tui.person.task_view import TaskView
from calibtui._tui.widgets.chart import Chart
from calibtui._tui.widgets.dialogs import Form, Reader
from calibtui._tui.widgets.document import Document
from calibtui._tui.widgets.frames import Frames
from calibtui._tui.widgets.keybar import KeyBar
from calibtui._tui.widgets.navbar import NavBar
from calibtui._tui.widgets.prose import plain_lines, prose_lines

_BETWEEN_TURNS = 40  # times the pace at which a simulation speaks


class _WorkReader(Reader):
    """Reading it is work, so the clock runs on."""


class InStudy(NamedTuple):
    contracts: Contracts
    pause: Callable[[], None]  # covers the table, and offers to stop for now


class TableScreen(Page):
    HELP = """\
The contract on offer is on the left. On the right are the ledger, and each player's wealth beside \
what the first player would have had by always accepting, never accepting, following their own \
probabilities, or knowing every outcome. A line stops where it needs an outcome that is not known.

In the ledger, `no (✔)` is a declined contract that would have passed. A game is saved as it goes, \
so you can leave at any moment and resume it from the list."""

    CSS_PATH = [STYLES / "game/game.tcss", STYLES / "person/person.tcss"]
    AUTO_FOCUS = "Transcript"
    BINDINGS = [
        key("space", "turn", "next turn", "Play the next contract"),
        key("p", "play_on", "play on", "Play on to the end"),
        key("x", "stop", "stop", "Stop; the game goes on from here later"),
        key("h", "hindsight", "try declined", "Attempt the declined contracts, for no money"),
        key("g", "debrief", "debrief", "Debrief this game"),
        key("left", "look(-1)", "back", "Look at the contract before", show=False),
        key("right", "look(1)", "on", "Look at the contract after", show=False),
        key("escape", "leave", "leave", "Leave the table; the game is saved"),
        key("f2", "read_task", "task", "Read the task, while you work on it", display="F2"),
        key("f3", "read_output", "output", "Read all of the last output", display="F3"),
        key("pageup", "page(-1)", "scroll", "Scroll back", show=False),
        key("pagedown", "page(1)", "scroll", "Scroll on", show=False),
        # Ahead of the editor, which would take escape to move the focus.
        replace(key("escape", "pause", "pause", "Pause the clock"), priority=True),
    ]

    def __init__(self, match: Match, study: InStudy | None = None) -> None:
        """In a study there is no debrief, and leaving the table ends the sitting for now."""
        super().__init__()
        self._match, self._study = match, study
        self._has_person = any(map(is_human, match.players))
        self._events: Sequence[Event] = ()  # of the attempt in hand
        self._assigned: tuple[int, Assignment] | None = None
        self._offers_noted: set[int] = set()
        self._rounds: dict[int, Round] = {}
        self._shown = min(match.position, match.rules.contracts)
        self._work: asyncio.Task[None] | None = None
        self._drawn: object = None
        self._transcript, self._person = TaskView(), PersonPanel()
        self._status, self._chart = Static(id="standing"), Chart()
        self._ledger = Document(id="ledger", classes="panel")
        self._ledger.can_focus = False
        self._frames = Frames(self, self._draw)

    def compose(self) -> ComposeResult:
        yield NavBar("game")
        yield self._status
        with Horizontal(id="table-top"):
            with Vertical(id="play"):
                yield self._transcript
                yield self._person
            with Vertical(id="books"):
                yield self._ledger
                with Vertical(id="wealth", classes="panel") as wealth:
                    wealth.border_title = "Wealth"
                    yield self._chart
        yield KeyBar()

    def on_mount(self) -> None:
        self._match.show = self._hear
        self._match.ask_people_with(self._ask_person)
        self.action_look(0)
        if self._has_person and not self._match.finished:
            self.action_turn()

    async def on_unmount(self) -> None:
        await self._stopped()

    def on_screen_suspend(self) -> None:
        if not isinstance(self.app.screen, Form | _WorkReader):  # typing a command is work
            self._person.stopwatch.pause()
            self.set_class(self._study is not None, "-covered")

    def on_screen_resume(self) -> None:
        self.remove_class("-covered")
        if (length := self._person.stopwatch.resume()) and self._study:
            self.calib.attempt(self._study.contracts.record_pause(self._shown, length))
        self._person.take_focus()

    def on_key(self, key: Key) -> None:
        if key.key == "space" and self.check_action("turn", ()):
            key.stop()  # played here, so that the next keys find the turn begun
            self.action_turn()
        else:
            self._person.catch(key)

    def on_resize(self) -> None:
        self.repaint()

    def repaint(self) -> None:
        self._drawn = None
        self._frames.want()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match, idle = self._match, self._work is None or self._work.done()
        open_play, working = self._study is None, self.has_class("-working")
        return {
            "turn": idle and (not match.finished or not open_play),
            "play_on": idle and not match.finished and open_play,
            "stop": not idle and not self._person.prompt and open_play,
            "hindsight": idle and match.declined > 0 and open_play,
            "debrief": idle and match.finished and open_play,
            "look": idle,
            "leave": open_play,
            "pause": not open_play,
            "read_task": working,
            "read_output": working and any(isinstance(one, ToolRan) for one in self._events),
        }.get(action, True)

    def action_turn(self) -> None:
        if not self._match.finished:
            self._begin(self._turn)
        else:
            self.dismiss()

    def action_pause(self) -> None:
        if self._study:
            self._study.pause()

    def action_read_task(self) -> None:
        task = self._match.task_at(self._shown)
        self.app.push_screen(_WorkReader(task.title, partial(prose_lines, task_prompt(task))))

    def action_read_output(self) -> None:
        text = [one for one in self._events if isinstance(one, ToolRan)][-1].output.text
        self.app.push_screen(_WorkReader("Output", lambda width, _: plain_lines(text, width)))

    def action_page(self, direction: int) -> None:
        self._transcript.action_page(direction)

    def action_play_on(self) -> None:
        async def to_the_end() -> None:
            while not self._match.finished:
                await self._turn()
                await asyncio.sleep(self.calib.launch.pace * _BETWEEN_TURNS)

        self._begin(to_the_end)

    def action_hindsight(self) -> None:
        self._begin(self._match.attempt_declined)

    def action_stop(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()

    def action_debrief(self) -> None:
        self.calib.attempt(open_debrief(self.calib, [game.id for game in self._match.games]))

    def action_look(self, direction: int) -> None:
        reached = min(self._match.position, self._match.rules.contracts)
        self._shown = max(1, min(self._shown + direction, reached))
        self.calib.attempt(self._load_attempts(self._round))
        self._frames.want()

    async def action_leave(self) -> None:
        await self._stopped()
        self.dismiss()

    @property
    def _round(self) -> Round:
        if self._shown not in self._rounds:
            self._rounds[self._shown] = Round(self._match, self._shown)
        return self._rounds[self._shown]

    def _begin(self, work: Callable[[], Awaitable[None]]) -> None:
        async def guarded() -> None:
            try:
                await work()
            except CalibError as error:
                self.calib.complain(error)

        if self._has_person:
            self._person.ahead.expect()
        self._work = self.calib.start_task(guarded(), self._settle)
        self.refresh_bindings()

    def _settle(self) -> None:
        self._person.ahead.forget()
        if self.is_attached:
            for _, story in self._round.attempts.values():
                story.drop_drafts()
            self._put_panel_away()
            self.refresh_bindings()

    async def _stopped(self) -> None:
        self.action_stop()
        if self._work:
            await asyncio.wait([self._work])

    async def _turn(self) -> None:
        self._shown = self._match.position
        self._events = ()
        await self._match.play_turn()
        await self._load_attempts(self._round)

    async def _assign(self, prompt: Prompt) -> None:
        """One clock runs through a contract's decision and its attempt."""
        position, step = self._shown, steps_taken(self._events)
        contracts = self._study.contracts if self._study else None
        if self._assigned is None or self._assigned[0] != position:
            used = await contracts.time_used(position) if contracts else 0.0
            brief = brief_of(self._match.task_at(position))
            self._assigned = position, Assignment(brief, lambda: self._events, time_used=used)
            self._person.assign(self._assigned[1])
        if contracts:
            assignment, working = self._assigned[1], prompt.wants == "work"
            assignment.draft = await contracts.draft(position, step) if working else ""
            assignment.keep_draft = lambda draft, seconds: contracts.keep(
                position, step, draft if working else None, seconds
            )

    async def _ask_person(self, prompt: Prompt) -> Response:
        await self._assign(prompt)
        viewport = self._round.viewport
        first_look = not any(story.steps for _, story in self._round.attempts.values())
        viewport.following, viewport.top = not first_look, (0, 0)
        self._frames.want()
        try:
            response = await self._person.ask(prompt)
        finally:
            viewport.following = True
            self._frames.want()
        if self._study:
            elapsed = self._person.stopwatch.elapsed
            self.calib.attempt(self._study.contracts.keep(self._shown, 0, None, elapsed))
        if not response.calls:
            self._put_panel_away()
        return response

    def _put_panel_away(self) -> None:
        if self._person.is_attached:  # quitting ends an attempt after the screen has gone
            self._person.rest()
            self.set_focus(self._transcript)
            self._frames.want()

    def _hear(self, player: int, signal: GameSignal) -> None:
        card = self._round.choices[player]
        match signal:
            case Deciding() | Retry() | Reasked():
                card.state, card.reply = "deciding…", ""
                if isinstance(signal, Retry):
                    card.state = f"trying again: {one_line(signal.cause, 60)}"
            case Fragment(kind="text"):
                card.reply += signal.text
            case Committed():
                card.state, card.reply = "sealed", ""
            case Attempting(live=live):
                self._shown = 1 + [offer.task for offer in self._match.offers].index(live.task.id)
                how = "attempts it" + " in hindsight" * self._match.finished
                story = self._add_attempt(self._round, player, live.episode, live.events, how)
                live.show = partial(self._hear_attempt, story)
                self._events = live.events
        card.changed()
        self._frames.want()

    def _hear_attempt(self, story: Story, signal: Signal) -> None:
        if shown := self._shown_of(signal) if isinstance(signal, Event) else signal:
            story.receive(shown)
        if isinstance(signal, Finished):
            self._put_panel_away()
        self._frames.want()

    async def _load_attempts(self, played: Round) -> None:
        """Those made in an earlier sitting, and a balanced game's stored solutions."""
        store, balanced = self.calib.store, self._match.rules.dealing == "balanced"
        for player in range(len(self._match.players)):
            contract = self._match.ledger(player)[played.position - 1]
            if contract.episode and contract.outcome and player not in played.attempts:
                episode = await store.read(reading.find_episode, contract.episode)
                events = await store.read(reading.all_events, episode)
                how = "attempted it earlier, like this" if balanced else "attempted it"
                self._add_attempt(played, player, episode, events, how)
                self._frames.want()

    def _add_attempt(
        self, played: Round, player: int, episode: Episode, events: list[Event], how: str
    ) -> Story:
        self._note(note_seen(self.calib.store, self._viewer, episode))
        shown = [one for event in events if (one := self._shown_of(event))]
        return played.add_attempt(player, episode, shown, how)

    def _shown_of(self, event: Event) -> Event | None:
        return self._study.contracts.shown(event) if self._study else event

    @property
    def _viewer(self) -> str:
        return next(filter(is_human, self._match.players), self.calib.person)

    def _note(self, exposure: Awaitable[None]) -> None:
        async def noted() -> None:
            with suppress(StoreError):  # looking must work while another program holds the lock
                await exposure

        self.calib.attempt(noted())

    def _draw(self) -> None:
        match, played, asked = self._match, self._round, self._person.prompt
        played.refresh(person_is_asked=asked is not None)
        self._transcript.viewport = played.viewport
        self._transcript.redraw()
        ledgers = [match.ledger(player) for player in range(len(match.players))]
        if self._drawn == (ledgers, self._shown):
            return
        self._drawn = (ledgers, self._shown)
        if self._shown not in self._offers_noted:
            self._offers_noted.add(self._shown)
            offer = match.offers[self._shown - 1]
            self._note(note_offered(self.calib.store, self._viewer, match.games[0], offer))
        names, total = distinct_names(match), match.rules.contracts
        self._transcript.border_title = f"Contract {self._shown} of {total}"
        self._status.update(self._standing(names), layout=False)
        short = [name.rpartition("/")[2] if not name[:1].isdigit() else name for name in names]
        self._ledger.show(partial(ledger_lines, ledgers, self._shown), keep_place=True)
        self._ledger.border_title = Text(one_line(" │ ".join(short)))
        rows = self._ledger.size.height
        self._ledger.scroll_to(y=max(self._shown - rows, 0), animate=False)
        self._chart.show(partial(wealth_chart, dict(zip(short, ledgers, strict=True)), total))

    def _standing(self, names: list[str]) -> Text:
        match, palette = self._match, self.palette
        sides = [
            Text.assemble(
                one_line(name, 30),
                (" [simulated]" * is_simulated(player), palette.warning),
                (f" {signed(match.profit(seat))}", f"bold {palette.primary}"),
            )
            for seat, (name, player) in enumerate(zip(names, match.players, strict=True))
        ]
        dealing = "" if self._study else f"{match.rules.dealing} deal"
        state = Text("game over" if match.finished else dealing, palette.muted)
        return spread(
            Text.assemble(("  vs  ", palette.muted)).join(sides), state, self.size.width - 2
        )
