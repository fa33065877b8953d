"""How the players stand: the line above the table, and the ledger and the chart beside it."""

from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from calibtui._analysis.views.debrief.wealth import wealth_figure
from calibtui._core.episode import is_simulated
from calibtui._core.text import one_line
from calibtui._experiments.games.match import Match
from calibtui._render.palette import Palette
from calibtui._tui.game.cards import signed
from calibtui._tui.game.ledger import ledger_lines
from calibtui._tui.game.round import distinct_names
from calibtui._tui.widgets.chart import Chart
from calibtui._tui.widgets.document import Document


class Books(Vertical):
    def __init__(self) -> None:
        super().__init__(id="books")
        self._ledger, self._chart = Document(id="ledger", classes="panel"), Chart()
        self._ledger.can_focus = False

    def compose(self) -> ComposeResult:
        yield self._ledger
        with Vertical(id="wealth", classes="panel") as wealth:
            wealth.border_title = "Wealth"
            yield self._chart

    def show(self, match: Match, position: int) -> None:
        names = [n if n[:1].isdigit() else n.rpartition("/")[2] for n in distinct_names(match)]
        if len(set(names)) < len(names):  # one model's name, at two providers
            names = [f"{seat}: {name}" for seat, name in enumerate(names, 1)]
        ledgers = [match.ledger(player) for player in range(len(names))]
        self._ledger.show(partial(ledger_lines, ledgers, position), keep_place=True)
        self._ledger.border_title = Text(one_line(" │ ".join(names)))
        self._ledger.scroll_to(y=max(position - self._ledger.size.height, 0), animate=False)
        by_name = dict(zip(names, ledgers, strict=True))
        self._chart.show(wealth_figure(by_name, match.rules.contracts))


def standing(match: Match, palette: Palette) -> Text:
    sides = [
        Text.assemble(
            one_line(name, 30),
            (" [simulated]" * is_simulated(match.players[seat]), palette.warning),
            (f" {signed(match.profit(seat))}", f"bold {palette.primary}"),
        )
        for seat, name in enumerate(distinct_names(match))
    ]
    return Text.assemble(("  vs  ", palette.muted)).join(sides)
