"""Shows how the players stand: the line above the table, and the ledger and chart beside it."""

from collections.abc import Sequence
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from calibtui._analysis.views.debrief.wealth import wealth_figure
from calibtui._core.episode import is_simulated
from calibtui._core.games import VOID, Contract, Scoreboard
from calibtui._core.text import one_line, stated_percent
from calibtui._render.palette import OUTCOME_MARKS, Palette
from calibtui._tui.audience import RoomPanel
from calibtui._tui.base import app_of
from calibtui._tui.game.cards import distinct_names, signed
from calibtui._tui.widgets.chart import Chart
from calibtui._tui.widgets.digits import centred, large
from calibtui._tui.widgets.document import Document


class LargeProfit(Widget):
    profit = 0.0

    def render(self) -> Text:
        palette, (width, height) = app_of(self).palette, self.size
        colour = palette.good if self.profit > 0 else palette.bad if self.profit else palette.text
        words = signed(self.profit)
        rows = large(words, min(width - 2, (width - 2) * len(words) // 2), height)
        rows = rows if len(rows[0]) <= width else [words]
        return centred([Text(row, colour) for row in rows], width, height)


class Books(Vertical):
    def __init__(self) -> None:
        super().__init__(id="books")
        self._ledger, self._chart = Document(id="ledger", classes="panel"), Chart()
        self._ledger.can_focus = False
        self._scores = Horizontal(id="profits")

    def compose(self) -> ComposeResult:
        yield self._scores
        yield RoomPanel()
        yield self._ledger
        with Vertical(id="wealth", classes="panel") as wealth:
            wealth.border_title = "Wealth"
            yield self._chart

    def show(self, scoreboard: Scoreboard, position: int) -> None:
        names = [player.rpartition("/")[2] for player in scoreboard.players]
        if len(set(names)) < len(names):  # one model twice, or at two providers
            names = [f"{seat}: {name}" for seat, name in enumerate(names, 1)]
        ledgers = scoreboard.ledgers
        self._ledger.show(partial(ledger_lines, ledgers, position), keep_place=True)
        self._ledger.border_title = Text(one_line(" │ ".join(names)))
        self._ledger.keep_in_view(position - 1)
        if not self._scores.children:
            self._scores.mount_all(LargeProfit(classes="panel") for _ in names)
        for seat, panel in enumerate(self._scores.query_children(LargeProfit)):
            panel.border_title, panel.profit = Text(one_line(names[seat])), scoreboard.profit(seat)
            panel.refresh()
        by_name = dict(zip(names, ledgers, strict=True))
        self._chart.show(wealth_figure(by_name, scoreboard.contracts))


def score_line(scoreboard: Scoreboard, palette: Palette) -> Text:
    sides = [
        Text.assemble(
            one_line(name, 30),
            (" [simulated]" * is_simulated(scoreboard.players[seat]), palette.warning),
            (f" {signed(scoreboard.profit(seat))}", f"bold {palette.primary}"),
        )
        for seat, name in enumerate(distinct_names(scoreboard.players))
    ]
    return Text.assemble(("  vs  ", palette.muted)).join(sides)


_WIDEST_COLUMN = 16


def ledger_lines(
    ledgers: Sequence[Sequence[Contract]],
    shown: int,
    width: int,
    palette: Palette,
) -> list[Text]:
    """`shown` is the position that the transcript has on it."""
    digits = len(str(len(ledgers[0])))
    column = max(min((width - digits - 2) // len(ledgers), _WIDEST_COLUMN), 6)
    title_room = width - digits - 2 - column * len(ledgers)
    title_room = title_room if title_room >= 10 else 0
    lines = []
    for contracts in zip(*ledgers, strict=True):
        offer = contracts[0].offer
        marker = "▐" if offer.position == shown else " "
        line = Text.assemble(
            (marker, palette.primary), (f"{offer.position:>{digits}} ", palette.muted)
        )
        if title_room:
            line.append(f"{one_line(offer.title, title_room - 1):<{title_room}}")
        for contract in contracts:
            cell = _cell(contract, palette)
            cell.truncate(column, overflow="ellipsis", pad=True)
            line.append(cell)
        lines.append(line)
    return lines


def _cell(contract: Contract, palette: Palette) -> Text:
    if contract.outcome is None and contract.accepted is None:
        return Text("   …", palette.muted)
    cell = Text.assemble((f"{stated_percent(contract.probability):>4} ", palette.confidence))
    outcome = contract.outcome
    if contract.payoff and outcome:
        return cell.append(
            f"{OUTCOME_MARKS[outcome]} {signed(contract.payoff)}", palette.of_outcome(outcome)
        )
    if outcome in VOID and not contract.hindsight:
        return cell.append("void", palette.warning)
    if contract.accepted:
        return cell.append("yes")
    passed_up = f" ({OUTCOME_MARKS[outcome]})" if outcome in ("pass", "fail") else ""
    return cell.append(("no" if contract.accepted is False else "?") + passed_up, palette.muted)
