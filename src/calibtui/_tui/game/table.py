"""The table that is opened from the list of games, where every move is the user's to make."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from calibtui._core.errors import InputError
from calibtui._experiments.games.match import GameStopped, Match
from calibtui._runs.caps import Cap
from calibtui._runs.scheduler import Failures
from calibtui._tui.base import key, with_priority
from calibtui._tui.game.debrief import open_debrief
from calibtui._tui.game.play import PlayScreen
from calibtui._tui.widgets.dialogs import HOW_TO_RAISE, confirm, edit_cap

_BETWEEN_TURNS = 40  # times the pace at which a simulation speaks


class TableScreen(PlayScreen):
    BINDINGS = [
        key("greater_than_sign", "play_on", "play on", "Play on to the end", display=">"),
        key("x", "stop", "stop", "Stop; the game goes on from here later"),
        key("h", "hindsight", "try declined", "Attempt the declined contracts, for no money"),
        key("dollar_sign", "cap", "cap", "Raise or remove the cap on spending", show=False),
        key("g", "debrief", "debrief", "See the graphs and findings of this game's debrief"),
        # Ahead of the editor, which would take escape to move the focus.
        with_priority(key("escape", "leave", "back", "Leave the table; the game is saved")),
    ]

    def __init__(self, match: Match) -> None:
        super().__init__(match, f"{match.rules.dealing} deal")
        self._cap: Cap | None = None
        self._cap_typed = ""

    def on_mount(self) -> None:
        with suppress(InputError):  # which the first move will report
            self._set_cap()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match, idle = self._match, self._idle
        return super().check_action(action, parameters) and {
            "turn": not match.finished,
            "play_on": idle and not match.finished,
            "stop": not idle and not self._person.prompt,
            "hindsight": idle and match.declined > 0,
            "debrief": idle and match.finished,
        }.get(action, True)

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
        self.app.spawn(open_debrief(self.app, [game.id for game in self._match.games]))

    async def action_leave(self) -> None:
        if self.has_class("-working"):
            words = "The game is saved, but what you have not yet run or submitted is lost."
            confirm(self.app, "Leave", words, lambda: self.call_later(self._leave))
        else:
            await self._leave()

    @property
    def _cost(self) -> str:
        if not (self._cap and self._cap.status):
            return ""
        if not (self._match.finished and self._idle):
            return self._cap.status
        return f"Spent {self._cap.total}." if self._cap.spend.tokens else ""

    def _begin(self, work: Callable[[], Awaitable[None]]) -> None:
        async def capped() -> None:
            cap, self._match.failures = self._set_cap(), Failures()
            try:
                await work()
            except GameStopped as stop:
                hint = f"Press space to spend as much again. {HOW_TO_RAISE}"
                raise GameStopped(stop.cause, hint if cap.stopped else stop.hint) from None

        super()._begin(capped)

    def _set_cap(self) -> Cap:
        """A new one at first, after it has stopped the game, and when the user has changed it."""
        cap, typed = self._cap, self.app.preferences.cap
        if cap is None or cap.stopped or typed != self._cap_typed:
            cap = self.app.lab.games.set_cap(self._match, typed)
            cap.on_spend = self._frames.want
            self._cap, self._cap_typed = cap, typed
        return cap

    async def _leave(self) -> None:
        await self._stopped()
        self.dismiss()
