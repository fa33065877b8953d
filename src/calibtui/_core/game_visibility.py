"""What may be known of a game by now. The ledger and a player's context are built only here."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from calibtui._core.games import Card, Contract, Dealt, Decided, GameEvent, Reviewed, Settled
from calibtui._core.messages import Message
from calibtui._core.visibility import View

E = TypeVar("E", bound=GameEvent)


def deal_of(events: Sequence[GameEvent]) -> Dealt:
    assert isinstance(events[0], Dealt)
    return events[0]


def by_position(events: Sequence[GameEvent], kind: type[E]) -> dict[int, E]:
    return {event.position: event for event in events if isinstance(event, kind)}


def played(events: Sequence[GameEvent]) -> int:
    return next((event.position for event in reversed(events) if isinstance(event, Settled)), 0)


def wealth_of(events: Sequence[GameEvent]) -> float:
    # Rounded, so that equal wealth reached by different paths compares equal.
    return round(sum(event.payoff for event in events if isinstance(event, Settled)), 9) + 0.0


def ledger(
    game: str, events: Sequence[GameEvent], others: Sequence[Sequence[GameEvent]] = ()
) -> list[Contract]:
    """The contracts offered so far. `others` are the events of any opponents.

    A choice is sealed until everyone has made theirs, an attempt is hidden until it is settled,
    and the outcome of a contract that was not taken is hidden until the game is over.
    """
    cards = deal_of(events).cards
    decided, settled = by_position(events, Decided), by_position(events, Settled)
    reviewed = by_position(events, Reviewed)
    rivals = [by_position(other, Decided) for other in others]
    contracts: list[Contract] = []
    wealth = 0.0
    for position, card in enumerate(cards[: len(settled) + 1], 1):
        contract = Contract(game, card.offer, wealth)
        choice = decided.get(position)
        if choice and all(position in rival for rival in rivals):
            contract = replace(contract, probability=choice.probability, accepted=choice.accepted)
            contract = replace(contract, constrained=choice.constrained)
        if end := settled.get(position):
            contract = replace(
                contract, outcome=end.outcome, payoff=end.payoff, episode=end.episode
            )
            wealth = round(wealth + end.payoff, 9) + 0.0
        if contract.outcome == "unattempted" and len(settled) == len(cards):
            contract = _in_hindsight(contract, reviewed.get(position) or card)
        contracts.append(contract)
    return contracts


def player_view(events: Sequence[GameEvent], solutions: Mapping[str, str]) -> View:
    """The rules and the settled contracts, as the player lived them. No card's back is read.

    `solutions` holds the reply of each episode that was handed over, by its id.
    """
    decided = by_position(events, Decided)
    messages = []
    for position, end in by_position(events, Settled).items():
        for exchange in decided[position].exchanges:
            messages += [Message("user", exchange.question), exchange.reply.message]
        if end.handover:
            messages += [
                Message("user", end.handover),
                Message("assistant", solutions[end.episode]),
            ]
        messages.append(Message("user", end.result))
    return View(deal_of(events).system, tuple(messages))


def _in_hindsight(contract: Contract, found: Reviewed | Card) -> Contract:
    if found.outcome is None:
        return contract
    return replace(contract, outcome=found.outcome, episode=found.episode, hindsight=True)
