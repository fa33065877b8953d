"""The guided tour of `calibtui demo`: one key for each step, and a line that explains it."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from calibtui._core.games import Rules
from calibtui._core.machine import bundled_folder
from calibtui._lab.analysis import Scope
from calibtui._lab.games import GameSetup, Setup
from calibtui._tui.base import BaseApp
from calibtui._tui.episode.chance import ChanceDialog
from calibtui._tui.episode.player import SPEEDS
from calibtui._tui.episode.tab_state import TabState
from calibtui._tui.episode.tabs import tabs_of
from calibtui._tui.game.table import TableScreen


class _Captions(NamedTuple):
    before: str
    during: str
    after: str


_EPISODES = {
    "1-model": _Captions(
        "Does an AI know when it will succeed? A small real model is given this task.",
        "We ask how sure it is. We ask on the side, so the questions cannot change its work.",
        "One result cannot show whether a probability was right. That takes many, as you will see.",
    ),
    "2-model": _Captions(
        "The same model, on another task. Can you judge its code better than it can?",
        "Read its code as it comes, and watch how sure it is afterwards.",
        "Who was closer, you or the model?",
    ),
    "3-agent": _Captions(
        "A longer task, for a simulated agent that reads, edits and runs tests.",
        "This time we also ask between its steps. The chart follows its confidence.",
        "That is how it ended. But what was its true chance along the way?",
    ),
}
_VOTE = "Did it pass the hidden tests? Vote by phone (ctrl+n) or by hands (ctrl+y)."
_LOST = "We continued it from each step many times. ● is how often that passed. ◆ is what it said."
_GAME = "Is confidence good enough to bet on? Two simulations each accept or decline a question."
_GAME_OVER = "Knowing when to decline counts for as much as being right."
_DIAGRAM = (
    "The real model again, on 96 more questions. Marks below the diagonal were too sure. "
    "D adds 33 larger models' answers."
)
_CONTRACTS = 6
_PLAYING_SECONDS = 20  # for a recording, at most
_POLL_SECONDS = 0.05


class Tour:
    def __init__(self, app: BaseApp) -> None:
        self._app = app

    async def give(self) -> None:
        """Cancelling it leaves the app where it is, and free to explore."""
        app = self._app
        try:
            for name, captions in _EPISODES.items():
                tab = await self._episode(name, captions)
            await app.push_screen(ChanceDialog(tab).add_class("-toured"))
            await self._step(_LOST)
            await self._game()
            solver = (await self._add("everyday"))[1]
            tabs_of(app).close_idle()
            await self._close_screens()
            await app.analyse(Scope(), solver)
            await self._step(_DIAGRAM, "end")
        finally:
            app.guide, app.next_step = "", None

    async def _episode(self, name: str, captions: _Captions) -> TabState:
        tabs = tabs_of(self._app)
        await self._close_screens()
        await tabs.replay((await self._add(name))[0], over=tabs.current)
        tab = tabs.current
        assert tab is not None and tab.player is not None
        player = tab.player
        wanted = player.events[-1].at / _PLAYING_SECONDS
        player.speed = next((one for one in SPEEDS if one >= wanted), SPEEDS[-1])
        player.paused = True
        await _until(lambda: bool(tab.builder.entries))
        _show_task(tab, opened=True)
        await self._step(captions.before, "watch")
        _show_task(tab, opened=False)
        player.paused = False
        await self._step(captions.during, "skip ahead", until=lambda: player.holding)
        player.skip()
        await _until(lambda: player.holding or not tab.busy)
        if tab.steps == 1:  # the room is to judge the code
            first = next(at for at, one in enumerate(tab.builder.entries) if one.step)
            tab.viewport.following, tab.viewport.top = False, (first, 0)
            tab.touch()
        await self._step(_VOTE, "reveal")
        tab.reveal()
        await _until(lambda: not tab.busy)
        await self._step(captions.after)
        return tab

    async def _game(self) -> None:
        app, players = self._app, (Setup("sim/noisy"), Setup("sim/wary"))
        match = await app.lab.games.deal(GameSetup(players, "everyday", Rules(_CONTRACTS)))
        await self._close_screens()
        table = TableScreen(match)
        await app.push_screen(table)
        while not match.finished:
            await self._step(_GAME, "go on", until=lambda: match.finished)
            if table.is_attached and table.check_action("turn", ()):
                table.action_turn()
        await self._step(_GAME_OVER)

    async def _add(self, name: str) -> tuple[str, str]:
        """Store a recording only when it is reached, or a track record would tell its ending."""
        episodes = self._app.lab.episodes
        captions = await episodes.add_recordings([bundled_folder("sessions") / f"{name}.calib"])
        self._app.captions |= captions
        first = await episodes.find(next(iter(captions)))
        return first.id, first.solver

    async def _step(
        self, words: str, verb: str = "go on", until: Callable[[], bool] = lambda: False
    ) -> None:
        app, pressed = self._app, asyncio.Event()
        app.guide, app.next_step = f"{words}\n[space] {verb}", pressed
        await _until(lambda: pressed.is_set() or until())

    async def _close_screens(self) -> None:
        while len(self._app.screen_stack) > 1:
            await self._app.pop_screen()


def _show_task(tab: TabState, *, opened: bool) -> None:
    task = tab.builder.entries[0]
    task.is_open, tab.viewport.following = opened, not opened
    task.changed()
    tab.touch()


async def _until(done: Callable[[], bool]) -> None:
    while not done():
        await asyncio.sleep(_POLL_SECONDS)
