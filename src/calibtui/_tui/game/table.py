"""The table that is opened from the list of games, where every move is the user's to make."""

import asyncio

from calibtui._engine.games import Match
from calibtui._tui.base import everywhere, key
from calibtui._tui.game.debrief import open_debrief
from calibtui._tui.game.play import PlayScreen
from calibtui._tui.widgets.dialogs import confirm

_BETWEEN_TURNS = 40  # times the pace at which a simulation speaks


class TableScreen(PlayScreen):
    BINDINGS = [
        key("greater_than_sign", "play_on", "play on", "Play on to the end", display=">"),
        key("x", "stop", "stop", "Stop; the game goes on from here later"),
        key("h", "hindsight", "try declined", "Attempt the declined contracts, for no money"),
        key("g", "debrief", "debrief", "See the graphs and findings of this game's debrief"),
        # Ahead of the editor, which would take escape to move the focus.
        everywhere(key("escape", "leave", "back", "Leave the table; the game is saved")),
    ]

    def __init__(self, match: Match) -> None:
        super().__init__(match, f"{match.rules.dealing} deal")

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
                await asyncio.sleep(self.calib.launch.pace * _BETWEEN_TURNS)

        self._begin(to_the_end)

    def action_hindsight(self) -> None:
        self._begin(self._match.attempt_declined)

    def action_stop(self) -> None:
        self._stop()

    def action_debrief(self) -> None:
        self.calib.attempt(open_debrief(self.calib, [game.id for game in self._match.games]))

    async def action_leave(self) -> None:
        if self.has_class("-working"):
            words = "The game is saved, but what you have not yet run or submitted is lost."
            confirm(self.app, "Leave", words, lambda: self.call_later(self._leave))
        else:
            await self._leave()

    async def _leave(self) -> None:
        await self._stopped()
        self.dismiss()
