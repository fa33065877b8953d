"""Where a match stands, and what may be seen of it, answered from its games' events alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from calibtui._core import games as views
from calibtui._core.episode import is_human
from calibtui._core.errors import InputError
from calibtui._core.games import Card, Contract, Decided, Game, GameEvent, Offer, Rules, Settled
from calibtui._runs.runner import Setup
from calibtui._tasks.task import Task


@dataclass
class Side:
    game: Game
    setup: Setup
    events: list[GameEvent]

    def card(self, position: int) -> Card:
        return views.deal_of(self.events).cards[position - 1]

    def choice(self, position: int) -> Decided | None:
        return views.by_position(self.events, Decided).get(position)

    def takes(self, position: int) -> bool:
        choice = self.choice(position)
        return bool(choice and choice.accepted and not choice.error)


class MatchState:
    def __init__(self, sides: Sequence[Side], tasks: Mapping[str, Task]) -> None:
        """`tasks` are by hash, so one that has changed since the deal is not found."""
        self._sides = sides
        self._tasks = tasks

    @property
    def id(self) -> str:
        return self._sides[0].game.match

    @property
    def games(self) -> list[Game]:
        return [side.game for side in self._sides]

    @property
    def players(self) -> list[str]:
        return [side.game.player for side in self._sides]

    @property
    def rules(self) -> Rules:
        return self._sides[0].game.rules

    @property
    def offers(self) -> list[Offer]:
        return [card.offer for card in views.deal_of(self._sides[0].events).cards]

    @property
    def position(self) -> int:
        """The next to play, from 1; one past the last when the game is over."""
        return views.played(self._sides[0].events) + 1

    @property
    def finished(self) -> bool:
        return self.position > self.rules.contracts

    @property
    def declined(self) -> int:
        """How many attempts `attempt_declined` would make."""
        return len(self._untried())

    def task_at(self, position: int) -> Task:
        card = self._sides[0].card(position)
        if card.task_hash not in self._tasks:
            raise InputError(
                f"The task {card.offer.task} has changed or gone since this game was dealt",
                f"Restore {self._sides[0].game.task_source} as it was, or start a new game.",
            )
        return self._tasks[card.task_hash]

    def ledger(self, player: int) -> list[Contract]:
        """The settled contracts and the one on offer, with only what may be known by now."""
        side = self._sides[player]
        others = [other.events for other in self._sides if other is not side]
        return views.ledger(side.game.id, side.events, others)

    def profit(self, player: int) -> float:
        return views.wealth_of(self._sides[player].events)

    def reason(self, player: int, position: int) -> str:
        """The replies behind a decision, or nothing while it is sealed."""
        choice = self._revealed(player, position)
        return "\n\n".join(one.reply.message.text for one in choice.exchanges) if choice else ""

    def constrained(self, player: int, position: int) -> bool:
        """Whether a revealed decision, or its probability, was forced out by a schema."""
        choice = self._revealed(player, position)
        return bool(choice and choice.constrained)

    def trouble(self, player: int, position: int) -> str:
        """Why a contract is void, or lacks a probability or a decision; otherwise nothing."""
        choice = self._revealed(player, position)
        end = views.by_position(self._sides[player].events, Settled).get(position)
        return (end.error if end else "") or (choice.error or choice.missing if choice else "")

    def _people_first(self, players: Iterable[int]) -> list[list[int]]:
        """A person must finish answering before there is another's answer to be seen."""
        waves: list[list[int]] = [[], []]
        for player in players:
            waves[not is_human(self.players[player])].append(player)
        return waves

    def _untried(self) -> list[tuple[int, int]]:
        if not self.finished:
            return []
        ledgers = [self.ledger(player) for player in range(len(self._sides))]
        people, others = self._people_first(range(len(self._sides)))
        return [
            (player, index + 1)
            for player in (*people, *others)
            for index, contract in enumerate(ledgers[player])
            if contract.outcome == "unattempted"
            # A person who has watched the opponent's attempt can no longer make a fair one.
            and not (player in people and any(ledger[index].episode for ledger in ledgers))
        ]

    def _revealed(self, player: int, position: int) -> Decided | None:
        choices = [side.choice(position) for side in self._sides]
        return choices[player] if all(choices) else None
