"""Playing a match on the screen, a contract at a time: what every kind of table has in common."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.events import Key
from textual.widgets import Static

from calibtui._core.episode import is_human
from calibtui._core.errors import CalibError
from calibtui._core.events import Event, ToolRan
from calibtui._experiments.games.match import Match
from calibtui._experiments.people.items import brief_of
from calibtui._participants.human import Prompt, Response
from calibtui._tasks.prompt import task_prompt
from calibtui._tui.base import STYLES, key
from calibtui._tui.episode.entries import spread
from calibtui._tui.game.books import Books, standing
from calibtui._tui.game.scene import Scene
from calibtui._tui.person.panel import AnsweringPage, Assignment, FullText
from calibtui._tui.widgets.bars import KeyBar, NavBar
from calibtui._tui.widgets.dialogs import Form
from calibtui._tui.widgets.prose import prose_lines


class PlayScreen(AnsweringPage):
    HELP = """\
The contract on offer is on the left. On the right are the ledger, and each player's wealth beside \
what the first player would have had by always accepting, never accepting, following their own \
probabilities, or knowing every outcome. A line stops where it needs an outcome that is not known.

In the ledger, `no (✔)` is a declined contract that would have passed. A game is saved as it goes, \
so you can leave at any moment and go on later."""

    CSS_PATH = [STYLES / "game/game.tcss", STYLES / "person/person.tcss"]
    BINDINGS = [
        key("space", "turn", "next turn", "Play the next contract"),
        key("left", "look(-1)", "back", "Look at the contract before", show=False),
        key("right", "look(1)", "on", "Look at the contract after", show=False),
    ]

    def __init__(self, match: Match, caption: str) -> None:
        """`caption` stands at the top right until the game is over."""
        super().__init__()
        self._match, self._caption = match, caption
        self._has_person = any(map(is_human, match.players))
        self._scene = Scene(self.app, match, self._as_seen, self._frames.want, self._put_panel_away)
        self._scene.position = min(match.position, match.rules.contracts)
        self._assigned: tuple[int, Assignment] | None = None
        self._work: asyncio.Task[None] | None = None
        self._asking = False  # from before the panel is up, which takes a frame or two
        self._drawn: object = None
        self._status, self._books = Static(id="standing"), Books()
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
        self.action_look(0)
        if self._has_person and not self._match.finished:
            self.action_turn()

    async def on_unmount(self) -> None:
        await self._stopped()

    def on_screen_suspend(self) -> None:
        if not isinstance(self.app.screen, Form | FullText):  # typing a command is work
            self._stop_clock()

    def on_screen_resume(self) -> None:
        self._restart_clock()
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
        if action == "full_text":
            return self.has_class("-working")
        return action not in ("turn", "look") or self._idle

    def action_turn(self) -> None:
        self._begin(self._turn)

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
        return ""

    def _as_seen(self, event: Event) -> Event | None:
        return event

    def _stop_clock(self) -> None:
        self._person.stopwatch.pause()

    def _restart_clock(self) -> None:
        self._person.stopwatch.resume()

    def _begin(self, work: Callable[[], Awaitable[None]]) -> None:
        async def guarded() -> None:
            try:
                await work()
            except CalibError as error:
                self.app.show_error(error)

        if self._has_person:
            self._person.ahead.expect()
        self._work = self.app.start_task(guarded(), self._settle)
        self.refresh_bindings()

    def _settle(self) -> None:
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

    async def _assignment(self) -> Assignment:
        """One clock runs through a contract's decision and its attempt."""
        position = self._shown
        if self._assigned is None or self._assigned[0] != position:
            brief, used = brief_of(self._match.task_at(position)), await self._time_used()
            self._assigned = position, Assignment(brief, lambda: self._scene.events, time_used=used)
            self._person.assign(self._assigned[1])
        return self._assigned[1]

    async def _time_used(self) -> float:
        return 0.0

    async def _ask_person(self, prompt: Prompt) -> Response:
        await self._assignment()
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
        ledgers = [match.ledger(player) for player in range(len(match.players))]
        state = ledgers, self._shown, (cost := self._cost)
        if state == self._drawn:
            return
        self._drawn = state
        self._scene.note_offer()
        self._transcript.border_title = f"Contract {self._shown} of {match.rules.contracts}"
        caption = Text("game over" if match.finished else self._caption, self.palette.muted)
        line = spread(standing(match, self.palette), caption, self.size.width - 2)
        self._status.update(line, layout=False)
        self._spent.update(cost)
        self._spent.display = bool(cost)
        self._books.show(match, self._shown)
