"""Prints games as lines of text or JSON on stdout, and their progress on stderr."""

from collections import Counter
from functools import partial
from typing import Any

from calibtui._cli import common
from calibtui._cli.plans import Printer
from calibtui._core.episode import is_simulated, short_id
from calibtui._core.games import Contract, money
from calibtui._core.review import waiting_for_review
from calibtui._core.text import counted, one_line, stated_percent
from calibtui._episodes.live import LiveEpisode
from calibtui._experiments.games.match import GameSignal, LedgerChanged
from calibtui._lab.games import GamePlan, Match, game_record
from calibtui._lab.plan import Plan

_CHOICES = {True: "accepted", False: "declined", None: "no decision"}
_PROGRESS_LINES = 20


class GamePrinter(Printer):
    """A single game is told contract by contract, and many are counted."""

    how_to_resume = "The same command with --resume goes on from where each game stopped."

    def __init__(self, plan: GamePlan, *, as_json: bool) -> None:
        super().__init__(as_json=as_json)
        self._plan = plan
        self._attempts = 0
        self._told: Counter[int] = Counter()
        self._ended: list[Match] = []

    def begin(self, plan: Plan[Any]) -> None:
        if not plan.cap.estimate.free:
            super().begin(plan)

    def episode_started(self, live: LiveEpisode) -> None:
        assert self._plan.solving is not None
        self._attempts += 1
        sandbox = f", sandbox: {live.sandbox.name}" if live.sandbox else ""
        place = f"[{self._attempts}/{self._plan.solving.jobs}]"
        common.note(f"{place} {one_line(live.episode.task_name)}{sandbox}")

    def match_started(self, match: Match) -> None:
        if self._plan.count == 1:
            match.show = partial(self._tell_contracts, match)

    def match_ended(self, match: Match) -> None:
        self._ended.append(match)
        for player in range(len(match.players)):
            if self.as_json:
                common.print_json(game_record(match, player))
            else:
                print(one_line(_line(match, player)), flush=True)
        done, count = len(self._ended), self._plan.count
        if count > 1 and done % max(1, count // _PROGRESS_LINES) == 0:
            common.note(f"[{done}/{count}] games played")

    def conclude(self) -> None:
        """Say what is missing from the games that ended."""
        causes, played = [], []
        for match in self._ended:
            for player, ledger in enumerate(match.scoreboard.ledgers):
                void = [one.offer.position for one in ledger if one.outcome == "error"]
                causes += [match.trouble(player, position) for position in void]
                played += ledger
        if causes:
            cause = one_line(next(filter(None, causes), "See the attempt in `calibtui history`."))
            common.note(f"{counted(len(causes), 'contract')} ended in an error. {cause}")
        kept = [one for one in played if one.outcome != "error"]
        if unreadable := sum(None in (one.probability, one.accepted) for one in kept):
            which = counted(unreadable, "contract")
            common.note(f"{which} had no readable probability, or no readable decision.")
        if forced := sum(one.constrained for one in played):
            common.note(forced_note(forced))
        outcomes = Counter(one.outcome for one in played)
        if outcomes["unattempted"]:
            common.note(
                f"{counted(outcomes['unattempted'], 'contract')} not taken, so with no outcome. "
                "Add --resume --attempt-declined to find out what was passed up."
            )
        if outcomes["ungraded"]:
            common.note(f"Left out: {waiting_for_review(outcomes['ungraded'])}.")

    def _tell_contracts(self, match: Match, player: int, signal: GameSignal) -> None:
        if isinstance(signal, LedgerChanged):
            for contract in match.ledger(player)[self._told[player] : match.position - 1]:
                self._told[player] += 1
                place = f"[{contract.offer.position}/{match.rules.contracts}]"
                common.note(one_line(f"{place} {match.players[player]}: {_turn(contract)}"))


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
