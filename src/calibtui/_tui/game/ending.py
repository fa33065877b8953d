"""How a game ended: who won, the players side by side, and the costliest bet."""

from statistics import fmean

from rich.text import Text

from calibtui._core.games import Scoreboard, money
from calibtui._core.text import one_line, percent, stated_percent
from calibtui._render.layout import shortened_apart
from calibtui._render.palette import Palette
from calibtui._tui.episode.cards import framed
from calibtui._tui.episode.entries import Entry
from calibtui._tui.game.cards import distinct_names, signed
from calibtui._tui.widgets.prose import plain_lines

_LABELS = 13


def who_won(board: Scoreboard) -> str:
    names = distinct_names(board.players)
    ranked = sorted(range(len(names)), key=board.profit, reverse=True)
    best, *others = (signed(board.profit(seat)) for seat in ranked)
    if not others:
        return f"{names[0]} ends on {best}."
    if best == others[0]:
        return f"A draw, at {best} each."
    return f"{names[ranked[0]]} beats {names[ranked[1]]}, {best} to {others[0]}."


def costliest_bet(board: Scoreboard) -> str:
    """Of equal losses, the costliest is the one that was taken most surely."""
    sides = zip(distinct_names(board.players), board.ledgers, strict=True)
    losses = [(name, one) for name, ledger in sides for one in ledger if one.payoff < 0]
    if not losses:
        return "No bet was lost."
    name, bet = min(losses, key=lambda loss: (loss[1].payoff, -(loss[1].probability or 0)))
    sure = "" if bet.probability is None else f" was {stated_percent(bet.probability)} sure and"
    which = f"contract {bet.offer.position} ({one_line(bet.offer.title, 40)})"
    return f"The costliest bet was {which}, where {name}{sure} lost {money(-bet.payoff)}."


class EndingCard(Entry):
    spaced = True

    def __init__(self, board: Scoreboard) -> None:
        super().__init__(0)
        self._board = board

    def plain(self) -> str:
        return f"{who_won(self._board)} {costliest_bet(self._board)}"

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        board, inner = self._board, width - 2
        each = min((inner - _LABELS) // len(board.players), 24)
        stated = [
            [c.probability for c in one if c.probability is not None] for one in board.ledgers
        ]
        rows = {
            "": shortened_apart(distinct_names(board.players), max(each - 1, 4)),
            "Profit": [signed(board.profit(seat)) for seat in range(len(board.players))],
            "Bets won": [str(sum(c.payoff > 0 for c in one)) for one in board.ledgers],
            "Bets lost": [str(sum(c.payoff < 0 for c in one)) for one in board.ledgers],
            "Declined": [str(sum(not c.accepted for c in one)) for one in board.ledgers],
            "Confidence": [percent(fmean(one) if one else None) for one in stated],
        }
        table = [
            Text.assemble((label.ljust(_LABELS), palette.muted), *(c.rjust(each) for c in cells))
            for label, cells in rows.items()
        ]
        lines = plain_lines(f"★ {who_won(board)}", inner, f"bold {palette.warning}")
        lines += [*table, *plain_lines(costliest_bet(board), inner)]
        return framed(lines, palette.warning, width, palette)
