"""The ledger beside the table: a row for each contract, and a column for each player."""

from collections.abc import Sequence

from rich.text import Text

from calibtui._core.games import VOID, Contract
from calibtui._core.text import one_line, stated_percent
from calibtui._render.palette import OUTCOME_MARKS, Palette
from calibtui._tui.game.cards import signed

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
