"""One contract as transcript entries: the offer, each player's choice, and the settlement."""

import re
from collections.abc import Sequence

from rich.text import Text

from calibtui._core.episode import is_simulated
from calibtui._core.games import VOID, Contract, Offer, money
from calibtui._core.text import one_line, percent, stated_percent
from calibtui._render.palette import OUTCOME_MARKS, Palette
from calibtui._tui.episode.cards import framed, gauge
from calibtui._tui.episode.entries import Entry, spread, tail_lines
from calibtui._tui.widgets.prose import plain_lines, prose_lines

_FORM_LINES = re.compile(r"(?im)^\W*(confidence\W*[\d.,]+\s*%?|decision\W*(accept|decline))\W*")
_REASON_LINES = 2


def signed(amount: float) -> str:
    return money(amount, signed=True).replace("-", "−")


def labelled(player: str) -> str:
    return f"{player} [simulated]" if is_simulated(player) else player


def distinct_names(players: Sequence[str]) -> list[str]:
    """Number the players if a model plays against itself."""
    twins = len(set(players)) < len(players)
    return [f"{seat}: {name}" if twins else name for seat, name in enumerate(players, 1)]


class OfferCard(Entry):
    """Open while it is being decided; afterwards folded, to leave room for what happened."""

    def __init__(self, offer: Offer, task_text: str) -> None:
        super().__init__(0)
        self.is_open = True
        self._offer, self._text = offer, task_text

    def plain(self) -> str:
        return self._text

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        offer = self._offer
        stakes = Text.assemble(
            (signed(offer.reward), f"bold {palette.good}"),
            (" or ", palette.muted),
            (signed(-offer.penalty), f"bold {palette.bad}"),
        )
        title = Text.assemble(
            ("▾ " if self.is_open else "▸ ", palette.muted), (one_line(offer.title), "bold")
        )
        body = prose_lines(self._text, width, palette) if self.is_open else []
        return [spread(title, stakes, width), *body]


class ChoiceCard(Entry):
    """`contract` is from the match's ledger, so it holds only what may be known by now."""

    spaced = True

    def __init__(self, player: str) -> None:
        super().__init__(0)
        self._player = player
        self.contract: Contract | None = None
        self.state = ""  # while the choice is not yet revealed
        self.reply = ""
        self.trouble = ""

    def plain(self) -> str:
        return self.reply

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        contract, inner = self.contract, width - 2
        name = Text(f"◆ {one_line(self._player)}", f"bold {palette.confidence}")
        if contract is None or self.state:
            lines = [spread(name, Text(self.state, palette.muted), inner)]
            lines += tail_lines(self.reply, inner, "") if self.reply else []
            return framed(lines, palette.confidence, width, palette)
        choice = {True: "ACCEPTS", False: "declines", None: "no decision"}[contract.accepted]
        lines = [spread(name, Text(choice, "bold" if contract.accepted else palette.muted), inner)]
        if contract.probability is not None:
            needed = Text(f"break-even {percent(contract.offer.break_even)}", palette.muted)
            bar = gauge(contract.probability, max(min(inner - 22, 40), 4), palette)
            number = (f"{stated_percent(contract.probability):>4} ", f"bold {palette.confidence}")
            lines.append(spread(Text.assemble(number, bar), needed, inner))
        if self.is_open:
            lines += plain_lines(self.reply, inner)
        elif reason := one_line(_FORM_LINES.sub("", self.reply), inner * _REASON_LINES - 8):
            lines += plain_lines(f"“{reason}”", inner, "italic")
        if self.trouble:
            lines += plain_lines(self.trouble, inner, palette.warning)
        return framed(lines, palette.confidence, width, palette)


class Settlement(Entry):
    spaced = True

    def __init__(self, contracts: dict[str, Contract]) -> None:
        super().__init__(0)
        self._contracts = contracts

    def plain(self) -> str:
        return "\n".join(f"{name}: {signed(one.payoff)}" for name, one in self._contracts.items())

    def lay_out(self, width: int, palette: Palette) -> list[Text]:
        lines = []
        for name, contract in self._contracts.items():
            outcome = contract.outcome or ""
            words, colour = "no money moves", palette.muted
            if contract.payoff:
                verb = "earns" if contract.payoff > 0 else "loses"
                words = f"{OUTCOME_MARKS[outcome]} {verb} {money(abs(contract.payoff))}"
                colour = f"bold {palette.of_outcome(outcome)}"
            elif outcome in VOID:
                words, colour = "void", palette.warning
            elif contract.hindsight and outcome in ("pass", "fail"):
                words = f"would have {outcome}ed"
            lines.append(spread(Text(one_line(name)), Text(words, colour), width - 2))
        return framed(lines, palette.primary, width, palette)
