"""The table at which a match is played a contract at a time, with every move the user's."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.events import Key
from textual.widgets import Static

from calibtui._core.episode import is_human
from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import ToolRan
from calibtui._core.timeline import last_step
from calibtui._experiments.games.match import GameStopped, Match
from calibtui._experiments.people.host import brief_of, with_scale
from calibtui._experiments.room import Room
from calibtui._participants.human import Prompt, Response
from calibtui._runs.scheduler import Failures
from calibtui._tasks.prompt import task_prompt
from calibtui._tui.audience import ROOM_KEYS, RoomScreen, audience_of
from calibtui._tui.base import STYLES, key, with_priority
from calibtui._tui.episode.entries import spread
from calibtui._tui.game.books import Books, score_line
from calibtui._tui.game.debrief import open_debrief
from calibtui._tui.game.ending import who_won
from calibtui._tui.game.scene import Scene
from calibtui._tui.person.panel import AnsweringPage, Assignment, FullText
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.dialogs import HOW_TO_RAISE, Form, confirm, edit_cap
from calibtui._tui.widgets.prose import prose_lines

_BETWEEN_TURNS = 40  # times the pace at which a simulation speaks


class TableScreen(AnsweringPage, RoomScreen):
    HELP = """\
The contract on offer is on the left. On the right are the ledger, and each player's wealth beside \
what the first player would have had by always accepting, never accepting, following their own \
probabilities, or knowing every outcome. A line stops where it needs an outcome that is not known.

In the ledger, `no (✔)` is a declined contract that would have passed. A game is saved as it goes, \
so you can leave at any moment and go on later."""

    CSS_PATH = [STYLES / "game/game.tcss", STYLES / "person/person.tcss"]
    BINDINGS = [
        key("space", "turn", "play a turn", "Play the next contract"),
        key("left", "look(-1)", "back", "Look at the contract before", show=False),
        key("right", "look(1)", "on", "Look at the contract after", show=False),
        key("greater_than_sign", "play_on", "play all", "Play on to the end", display=">"),
        key("x", "stop", "stop", "Stop; the game goes on from here later"),
        key("h", "hindsight", "try declined", "Attempt the declined contracts, for no money"),
        key("dollar_sign", "cap", "cap", "Raise or remove the cap on spending", show=False),
        key("g", "debrief", "debrief", "See the graphs and findings of this game's debrief"),
        key("l", "present", "large", "Switch the large view on or off"),
        *ROOM_KEYS,
        # Ahead of the editor, which would take escape to move the focus.
        with_priority(key("escape", "leave", "back", "Leave the table; the game is saved")),
    ]

    def __init__(self, match: Match) -> None:
        super().__init__()
        self._match = match
        self._cap_typed = ""
        self._has_person = any(map(is_human, match.players))
        self._scene = Scene(self.app, match, self._frames.want, self._put_panel_away)
        self._scene.position = min(match.position, match.rules.contracts)
        self._assigned = 0  # the contract that the panel was last given
        self._work: asyncio.Task[None] | None = None
        self._asking = False  # from before the panel is up, which takes a frame or two
        self._drawn: object = None
        self._status, self._books = Static(id="score"), Books()
        self._spent = Static(classes="caption", markup=False)
        self._spent.display, self._spent.styles.height = False, 1

    def compose(self) -> ComposeResult:
        yield NavBar("game")
        yield self._status
        yield self._spent
        with Horizontal(id="table-top"):
            with Vertical(id="play"):
                yield self._transcript
                yield self._person
            yield self._books
        yield KeyBar()

    def on_mount(self) -> None:
        self._match.show = self._scene.hear
        self._match.ask_people_with(self._ask_person)
        with suppress(InputError):  # which the first move will report
            self._set_cap()
        self.action_look(0)
        if self._has_person and not self._match.finished:
            self.action_turn()

    async def on_unmount(self) -> None:
        await self._stopped()

    def on_screen_suspend(self) -> None:
        if not isinstance(self.app.screen, Form | FullText):  # typing a command is work
            self._person.stopwatch.pause()

    def on_screen_resume(self) -> None:
        self._person.stopwatch.resume()
        self._person.take_focus()

    def on_key(self, key: Key) -> None:
        if key.key == "space" and self.check_action("turn", ()):
            key.stop()  # played here, so that the next keys find the turn begun
            self.action_turn()
        else:
            self._person.catch(key)

    def repaint(self) -> None:
        self._drawn = None
        super().repaint()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match, idle = self._match, self._idle
        return {
            "full_text": self.has_class("-working"),
            "look": idle,
            "turn": idle and not match.finished,
            "play_on": idle and not match.finished,
            "stop": not idle and not self._person.prompt,
            "hindsight": idle and match.declined > 0,
            "debrief": idle and match.finished,
            "leave": not self.app.guide,
        }.get(action, True)

    def action_turn(self) -> None:
        """A room needs to see the next offer, and vote on it, before it is played."""
        if audience_of(self.app).present and self._shown != self._match.position:
            self.action_look(self._match.position - self._shown)
        else:
            self._begin(self._turn)

    def action_present(self) -> None:
        self.toggle_class("-presenting")

    def tell_room(self, room: Room) -> None:
        """The vote is on the first model at the table, or else on the first person."""
        match = self._match
        seat = min(range(len(match.players)), key=lambda one: is_human(match.players[one]))
        contract = match.ledger(seat)[self._shown - 1]
        question = f"Will {match.players[seat].split('/')[-1]} get it right?"
        closed = contract.accepted is not None or contract.outcome is not None
        subject = f"{match.id} {self._shown}"
        room.follow(subject, question, self._scene.round.task_text, closed=closed)
        if contract.outcome:
            passed = {"pass": True, "fail": False}.get(contract.outcome)
            room.reveal(passed, contract.probability)

    def action_play_on(self) -> None:
        async def to_the_end() -> None:
            while not self._match.finished:
                await self._turn()
                await asyncio.sleep(self.app.launch.pace * _BETWEEN_TURNS)

        self._begin(to_the_end)

    def action_hindsight(self) -> None:
        self._begin(self._match.attempt_declined)

    def action_cap(self) -> None:
        edit_cap(self.app)

    def action_stop(self) -> None:
        self._stop()

    def action_debrief(self) -> None:
        games, result = [game.id for game in self._match.games], who_won(self._match.scoreboard)
        self.app.spawn(open_debrief(self.app, games, result=result))

    async def action_leave(self) -> None:
        if self.has_class("-working"):
            words = "The game is saved, but what you have not yet run or submitted is lost."
            confirm(self.app, "Leave", words, lambda: self.call_later(self._leave))
        else:
            await self._leave()

    def action_full_text(self) -> None:
        task = task_prompt(self._match.task_at(self._shown))
        outputs = [one.output.text for one in self._scene.events if isinstance(one, ToolRan)]
        self._read_in_full(partial(prose_lines, task), outputs[-1] if outputs else "")

    def action_look(self, direction: int) -> None:
        reached = min(self._match.position, self._match.rules.contracts)
        self._scene.position = max(1, min(self._shown + direction, reached))
        self.app.spawn(self._scene.load_attempts(self._scene.round))
        self._frames.want()

    @property
    def _shown(self) -> int:
        return self._scene.position

    @property
    def _idle(self) -> bool:
        return self._work is None or self._work.done()

    @property
    def _cost(self) -> str:
        """What the models at this table have spent, if that is to be shown."""
        cap = self._match.cap
        if not (cap and cap.status):
            return ""
        if not (self._match.finished and self._idle):
            return cap.status
        return f"Spent {cap.total}." if cap.spend.tokens else ""

    def _set_cap(self) -> None:
        """Set a new cap at first, after it has stopped the game, and when the user changes it."""
        cap, typed = self._match.cap, self.app.preferences.cap
        if cap is None or cap.stopped or typed != self._cap_typed:
            self.app.lab.games.set_cap(self._match, typed).on_spend = self._frames.want
            self._cap_typed = typed

    def _begin(self, work: Callable[[], Awaitable[None]]) -> None:
        async def guarded() -> None:
            match = self._match
            match.failures = Failures()  # the user asked for this move, whatever failed before
            try:
                self._set_cap()
                await work()
            except CalibError as error:
                if isinstance(error, GameStopped) and match.cap and match.cap.stopped:
                    hint = f"Press space to spend as much again. {HOW_TO_RAISE}"
                    error = GameStopped(error.cause, hint)
                self.app.show_error(error)

        if self._has_person:
            self._person.ahead.expect()
        self._work = self.app.start_task(guarded(), self._after_move)
        self.refresh_bindings()

    def _after_move(self) -> None:
        self._person.ahead.forget()
        if self.is_attached:
            for _, builder in self._scene.round.attempts.values():
                builder.drop_drafts()
            self._put_panel_away()
            self.refresh_bindings()

    def _stop(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()

    async def _stopped(self) -> None:
        self._stop()
        if self._work:
            await asyncio.wait([self._work])

    async def _turn(self) -> None:
        self._scene.position, self._scene.events = self._match.position, ()
        await self._match.play_turn()
        await self._scene.load_attempts(self._scene.round)

    async def _leave(self) -> None:
        await self._stopped()
        self.dismiss()

    async def _ask_person(self, prompt: Prompt) -> Response:
        brief = brief_of(self._match.task_at(self._shown))
        if self._assigned != self._shown:  # one clock runs through a decision and its attempt
            self._assigned = self._shown
            self._person.assign(Assignment(brief, lambda: self._scene.events))
        last = last_step(self._scene.events)
        prompt = with_scale(prompt, brief, last.reply.message.text if last else None)
        played = self._scene.round
        viewport = played.viewport
        viewport.following = any(builder.steps for _, builder in played.attempts.values())
        viewport.top, self._asking = (0, 0), True
        self._frames.want()
        try:
            response = await self._person.ask(prompt)
        finally:
            viewport.following, self._asking = True, False
            self._frames.want()
        if not response.calls:
            self._put_panel_away()
        return response

    def _put_panel_away(self) -> None:
        if self._person.is_attached:  # quitting ends an attempt after the screen has gone
            self._person.rest()
            self.set_focus(self._transcript)
            self._frames.want()

    def _draw(self) -> None:
        match, played = self._match, self._scene.round
        played.refresh(person_is_asked=self._asking)
        self._transcript.viewport = played.viewport
        self._transcript.redraw()
        scoreboard = match.scoreboard
        state = scoreboard, self._shown, (cost := self._cost)
        if state == self._drawn:
            return
        self._drawn = state
        self._scene.note_offer()
        self.follow_room()
        self._transcript.border_title = f"Contract {self._shown} of {match.rules.contracts}"
        dealing = "balanced dealing" if match.rules.dealing == "balanced" else ""
        caption = Text("game over" if match.finished else dealing, self.palette.muted)
        line = spread(score_line(scoreboard, self.palette), caption, self.size.width - 2)
        self._status.update(line, layout=False)
        self._spent.update(cost)
        self._spent.display = bool(cost)
        self._books.show(scoreboard, self._shown)
