"""The debrief of one game, or of every game like it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from rich.console import Group as Stack
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from calibtui._core.errors import InputError
from calibtui._core.text import counted, one_line
from calibtui._render.debrief import VIEWS, Debrief, debrief
from calibtui._store.games import FinishedGame, count_constrained, finished_contracts
from calibtui._tui.base import BaseApp, Dialog, app_of, key, left_right_keys
from calibtui._tui.game.round import labelled
from calibtui._tui.widgets.bars import KeyBar
from calibtui._tui.widgets.chart import Chart
from calibtui._tui.widgets.lists import Selector

_LONGEST_NAME = 40  # so that the title's end, which says how many games, is not cut off


class Subject(NamedTuple):
    title: str
    figures: Debrief
    games: list[str]
    forced: int = 0  # contracts whose answer only a schema could get


async def open_debrief(app: BaseApp, game_ids: Sequence[str], *, series: bool = False) -> None:
    """Each of these games, and each one's whole series; `series` puts that first."""
    finished = await app.store.read(finished_contracts)
    subjects = await asyncio.to_thread(_subjects, finished, game_ids, series)
    if not subjects:
        raise InputError("That game is not over", "Open it, and play it to the end.")
    counted_up = [
        one._replace(forced=await app.store.read(count_constrained, one.games)) for one in subjects
    ]
    await app.push_screen(DebriefDialog(counted_up))


def _subjects(finished: list[FinishedGame], game_ids: Sequence[str], series: bool) -> list[Subject]:
    single: list[Subject] = []
    many: list[Subject] = []
    for chosen in (one for game_id in game_ids for one in finished if one.game.id == game_id):
        alike = [other for other in finished if other.series == chosen.series]
        player = labelled(one_line(chosen.game.player, _LONGEST_NAME))
        single.append(_subject(f"{player} · this game", [chosen]))
        if len(alike) > 1:
            many.append(_subject(f"{player} · all {len(alike):,} like it", alike))
    return many + single if series else single + many


def _subject(title: str, games: list[FinishedGame]) -> Subject:
    first, played = games[0].game, [one.contracts for one in games]
    figures = debrief(played, first.rules.dealing, own_pools=len(first.pool_of) == 1)
    return Subject(title, figures, [one.game.id for one in games])


class DebriefDialog(Dialog[None]):
    HELP = """\
`Break-even`: the chance above which accepting pays. It is 50% at equal stakes.
`Oracle`: a player who accepts exactly the contracts that would pass.
`Best threshold`: the one cut in these forecasts that would have earned most, in hindsight.
`AUROC`: how often a pass was given more confidence than a failure. 0.5 is chance.
`Utility`: the attitude to risk that the decisions imply.

A declined contract has no outcome until it is attempted, and figures that need one leave it out."""

    DEFAULT_CSS = "DebriefDialog #account Static { padding-right: 1; }"
    AUTO_FOCUS = "#account"
    BINDINGS = [
        *left_right_keys("view", "view", "view"),
        key("tab", "subject", "whose games", "Switch between players, and one game or all"),
    ]

    def __init__(self, subjects: Sequence[Subject]) -> None:
        super().__init__()
        self._subjects, self._subject = subjects, 0
        self._box = Vertical(id="debrief", classes="dialog sheet")
        self._views = Selector([view.name for view in VIEWS])
        self._chart, self._words = Chart(), Static()

    def compose(self) -> ComposeResult:
        with self._box:
            yield self._views
            yield self._chart
            with VerticalScroll(id="account"):
                yield self._words
        yield KeyBar()

    def on_mount(self) -> None:
        self._draw()

    def on_selector_turned(self) -> None:
        self._draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "subject" or len(self._subjects) > 1

    def action_view(self, direction: int) -> None:
        self._views.turn(direction)

    def action_subject(self) -> None:
        self._subject = (self._subject + 1) % len(self._subjects)
        self._draw()

    def _draw(self) -> None:
        (title, figures, _, forced), view = self._subjects[self._subject], VIEWS[self._views.index]
        palette = app_of(self).palette
        self._box.border_title = Text(one_line(title))
        self._box.border_subtitle = view.title
        self._chart.show(partial(view.chart, figures))
        sentence = Text(view.sentence(figures), "bold")
        if forced:
            sentence.append(
                f" {counted(forced, 'answer')} had to be forced by a schema.", palette.warning
            )
        self._words.update(Stack(sentence, view.table(figures, palette)))
        self.query_one("#account").scroll_home(animate=False)
