"""Games as lines of text or JSON on stdout, and their progress on stderr."""

from collections import Counter
from functools import partial

from calibtui._cli import common
from calibtui._cli.progress import note_waiting
from calibtui._core.episode import is_simulated, short_id
from calibtui._core.games import Contract, money
from calibtui._core.text import counted, one_line, stated_percent
from calibtui._experiments.games.dealing import Match
from calibtui._experiments.games.signals import Attempting, GameSignal, LedgerChanged

_CHOICES = {True: "accepted", False: "declined", None: "no decision"}
_PROGRESS_LINES = 20


class Progress:
    """A single game is told contract by contract, and many are counted."""

    def __init__(self, matches: int, *, as_json: bool) -> None:
        self._matches = matches
        self._as_json = as_json
        self._done = 0
        self._told: Counter[int] = Counter()
        self._errors: list[str] = []
        self._unreadable = self._unattempted = self._constrained = 0

    @property
    def errors(self) -> int:
        return len(self._errors)

    def watch(self, match: Match) -> None:
        match.show = partial(self._on_signal, match)

    def report(self, match: Match) -> None:
        for player in range(len(match.players)):
            contracts = match.ledger(player)
            if self._as_json:
                common.print_json(_record(match, player))
            else:
                print(one_line(_line(match, player)), flush=True)
            for contract in contracts:
                self._constrained += match.constrained(player, contract.offer.position)
                if contract.outcome == "error":
                    self._errors.append(match.trouble(player, contract.offer.position))
                else:
                    self._unreadable += None in (contract.probability, contract.accepted)
                    self._unattempted += contract.outcome == "unattempted"
        self._done += 1
        if self._matches > 1 and self._done % max(1, self._matches // _PROGRESS_LINES) == 0:
            common.note(f"[{self._done}/{self._matches}] games played")

    def conclude(self) -> None:
        if self._done < self._matches:
            common.note(f"Stopped with {self._done} of {counted(self._matches, 'game')} played.")
        if self._errors:
            cause = next(filter(None, self._errors), "See the attempt in `calibtui history`.")
            common.note(f"{counted(self.errors, 'contract')} ended in an error. {one_line(cause)}")
        if self._unreadable:
            which = counted(self._unreadable, "contract")
            common.note(f"{which} had no readable probability, or no readable decision.")
        if self._constrained:
            common.note(forced_note(self._constrained))
        if self._unattempted:
            common.note(
                f"{counted(self._unattempted, 'contract')} not taken, so with no outcome. "
                "Add --resume --attempt-declined to find out what was passed up."
            )

    def _on_signal(self, match: Match, player: int, signal: GameSignal) -> None:
        if isinstance(signal, Attempting):
            signal.live.show = note_waiting
        elif isinstance(signal, LedgerChanged) and self._matches == 1:
            for contract in match.ledger(player)[self._told[player] : match.position - 1]:
                self._told[player] += 1
                place = f"[{contract.offer.position}/{match.rules.contracts}]"
                common.note(one_line(f"{place} {match.players[player]}: {_turn(contract)}"))
        else:
            note_waiting(signal)


def forced_note(contracts: int) -> str:
    return f"In {counted(contracts, 'contract')}, only a schema could force out a readable answer."


def _turn(contract: Contract) -> str:
    parts = [contract.offer.task, stated_percent(contract.probability), _CHOICES[contract.accepted]]
    if contract.outcome == "error":
        parts.append("void")
    elif contract.accepted:
        parts.append(f"{contract.outcome} {money(contract.payoff, signed=True)}")
    return ", ".join(parts)


def _line(match: Match, player: int) -> str:
    game, contracts = match.games[player], match.ledger(player)
    void = sum(contract.outcome == "error" and not contract.hindsight for contract in contracts)
    unread = sum(c.accepted is None and (c.outcome != "error" or c.hindsight) for c in contracts)
    taken = [c for c in contracts if c.accepted and c.outcome != "error"]
    parts = [
        f"{short_id(game.id)} {game.player}: profit {money(match.profit(player), signed=True)}",
        f"accepted {len(taken)} of {len(contracts) - void - unread}",
        f"passed {sum(contract.outcome == 'pass' for contract in taken)} of those",
        void and f"{void} void",
        unread and f"{unread} with no decision",
    ]
    labels = ["simulated"] * is_simulated(game.player) + ["balanced"] * bool(game.pool_of)
    return ", ".join(str(part) for part in parts if part) + f" [{', '.join(labels)}]" * bool(labels)


def _record(match: Match, player: int) -> dict[str, object]:
    game = match.games[player]
    return {
        "game": game.id,
        "match": game.match,
        "participant": game.player,
        "opponent": game.opponent or None,
        "origin": "simulated" if is_simulated(game.player) else "live",
        "task_set": game.task_set,
        "dealing": game.rules.dealing,
        "seed": game.seed,
        "profit": match.profit(player),
        "contracts": [
            {
                "task": contract.offer.task,
                "probability": contract.probability,
                "accepted": contract.accepted,
                "outcome": contract.outcome,
                "reward": contract.offer.reward,
                "penalty": contract.offer.penalty,
                "payoff": contract.payoff,
                "hindsight": contract.hindsight,
                "constrained": match.constrained(player, contract.offer.position),
                "episode": contract.episode or None,
                "detail": match.trouble(player, contract.offer.position),
            }
            for contract in match.ledger(player)
        ],
    }
