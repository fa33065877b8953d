"""The table of a game that a study is playing, for one who only watches."""

from textual.app import ComposeResult

from calibtui._tui.game.table import TableScreen
from calibtui._tui.widgets.bars import NavBar

_LOOK_SECONDS = 0.5
_MOVES = ("turn", "play_on", "stop", "hindsight", "cap")


class WatchedTable(TableScreen):
    def compose(self) -> ComposeResult:
        for widget in super().compose():
            yield NavBar("study") if isinstance(widget, NavBar) else widget

    def on_mount(self) -> None:
        self.set_interval(_LOOK_SECONDS, lambda: self.app.spawn(self._catch_up()))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in _MOVES and super().check_action(action, parameters)

    @property
    def _cost(self) -> str:
        return ""  # the study's board has it

    async def _catch_up(self) -> None:
        match = self._match
        following = self._shown >= min(match.position, match.rules.contracts)
        await match.catch_up()
        if self.is_attached:
            self.action_look(match.rules.contracts * following)
            self.refresh_bindings()
