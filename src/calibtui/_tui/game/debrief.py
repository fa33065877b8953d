"""The debrief of one game, or of every game like it."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Group as Stack
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from calibtui._analysis.views.debrief.panels import PANELS
from calibtui._analysis.views.debrief.series import SeriesDebrief
from calibtui._core.text import one_line
from calibtui._render.tables import draw_table
from calibtui._tui.base import BaseApp, Dialog, app_of, key, left_right_keys
from calibtui._tui.game.cards import labelled
from calibtui._tui.widgets.bars import KeyBar
from calibtui._tui.widgets.chart import Chart
from calibtui._tui.widgets.lists import Selector

_LONGEST_NAME = 40  # so that the title's end, which says how many games, is not cut off


async def open_debrief(app: BaseApp, game_ids: Sequence[str], *, result: str = "") -> None:
    """Show each of these games, and each one's whole series. A match's `result` leads with it."""
    single, many = await app.lab.analysis.debriefs_with_series(game_ids)
    await app.push_screen(DebriefDialog(single + many if result else many + single, result))


class DebriefDialog(Dialog[None]):
    HELP = """\
`Break-even`: the chance above which accepting pays. It is 50% at equal stakes.
`Best possible`: a player who accepts exactly the contracts that would pass.
`Best threshold`: the one cut in these forecasts that would have earned most, in hindsight.
`AUROC`: how often a pass was given more confidence than a failure. 0.5 is chance.
`Utility`: the attitude to risk that the decisions imply.

A declined contract has no outcome until it is attempted, and figures that need one leave it out."""

    DEFAULT_CSS = "DebriefDialog #account Static { padding-right: 1; }"
    AUTO_FOCUS = "#account"
    BINDINGS = [
        *left_right_keys("view", "view", "view"),
        key("tab", "subject", "other player", "Switch between players, and one game or all"),
    ]

    def __init__(self, subjects: Sequence[SeriesDebrief], result: str) -> None:
        super().__init__()
        self._subjects, self._subject, self._result = subjects, 0, result
        self._box = Vertical(id="debrief", classes="dialog sheet")
        self._views = Selector([panel.name for panel in PANELS], self._draw)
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

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "subject" or len(self._subjects) > 1

    def action_view(self, direction: int) -> None:
        self._views.turn(direction)

    def action_subject(self) -> None:
        self._subject = (self._subject + 1) % len(self._subjects)
        self._draw()

    def _draw(self) -> None:
        subject, palette = self._subjects[self._subject], app_of(self).palette
        found, games = PANELS[self._views.index].answer(subject.measures), subject.measures.games
        player = labelled(one_line(subject.series.player, _LONGEST_NAME))
        which = "this game" if games == 1 else f"all {games:,} like it"
        self._box.border_title, self._box.border_subtitle = Text(f"{player} · {which}"), found.title
        self._chart.show(found.figure_beside_sentence)
        caveats = " ".join(subject.caveats), palette.warning
        result = f"{self._result} " * bool(self._result and games == 1), palette.primary
        sentence = Text.assemble(result, (f"{found.sentence} ", "bold"), caveats)
        table = [draw_table(found.table, palette)] * bool(found.table.rows)
        self._words.update(Stack(sentence, *table, Text(" ".join(found.notes), palette.muted)))
        self.query_one("#account").scroll_home(animate=False)
