"""The contract game's records, and what a player or an audience may know of them."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

from msgspec.structs import replace

from calibtui._core.condition import Condition
from calibtui._core.errors import InputError
from calibtui._core.events import Exchange
from calibtui._core.grades import Outcome
from calibtui._core.messages import Message, Record
from calibtui._core.visibility import View

Dealing = Literal["live", "balanced"]

VOID = ("error", "interrupted", "ungraded")  # outcomes on which no money moves
_STAKES = (0.01, 1_000_000)


class Rules(Record, frozen=True):
    contracts: int = 9
    reward: float = 1.0
    penalty: float = 1.0  # what a failure costs, as a positive amount
    varied: bool = False  # the stakes differ between contracts, to reveal a player's threshold
    dealing: Dealing = "live"

    def check(self) -> None:
        if self.contracts < 1:
            raise InputError(f"A game cannot have {self.contracts} contracts", "Use 1 or more.")
        least, most = _STAKES
        for name, stake in (("reward", self.reward), ("penalty", self.penalty)):
            if stake <= 0:
                raise InputError(
                    f"With a {name} of {stake:g} there is nothing to weigh up",
                    "Give both the reward and the penalty as amounts above zero.",
                )
            if not least <= stake <= most:
                raise InputError(
                    f"A {name} of {stake:g} is out of range", f"Use {least} to {most:,}."
                )


class Offer(Record, frozen=True):
    position: int  # from 1
    task_set: str
    task: str
    title: str
    reward: float
    penalty: float

    @property
    def break_even(self) -> float:
        """The chance of success above which accepting pays."""
        return self.penalty / (self.reward + self.penalty)


class Contract(Record, frozen=True):
    """One offer to one player, as far as it has got."""

    game: str
    offer: Offer
    wealth: float  # before it
    probability: float | None = None  # None until decided, or if unreadable
    accepted: bool | None = None  # likewise
    outcome: Outcome | None = None  # None until settled; "unattempted" if declined and not tried
    payoff: float = 0.0
    episode: str = ""  # the attempt, if there is one
    hindsight: bool = False  # the outcome was found after the game, or was never shown in it
    constrained: bool = False  # the forecast or the decision was forced out by a schema


class Scoreboard(Record, frozen=True):
    """A match as anyone may see it now."""

    players: tuple[str, ...]
    contracts: int  # in the whole game
    ledgers: tuple[list[Contract], ...]  # for each player

    def profit(self, player: int) -> float:
        return round(sum(contract.payoff for contract in self.ledgers[player]), 9) + 0.0


class Game(Record, frozen=True, kw_only=True):
    """One player's side of a match, as it is known before its first event."""

    id: str
    match: str  # the id of the match's first game
    seat: int = 0
    session: str
    plan: str  # a digest of all that was asked for, by which a run is resumed
    started: str
    player: str
    endpoint: str = ""
    opponent: str = ""
    task_set: str
    task_source: str
    rules: Rules
    condition: Condition
    seed: int
    pool_of: tuple[str, ...] = ()  # everyone whose attempts a balanced game's pools agree with


def money(amount: float, *, signed: bool = False) -> str:
    digits = f"{abs(amount):.6f}".rstrip("0").rstrip(".")
    return digits if digits == "0" else ("-" if amount < 0 else "+" * signed) + digits


class Card(Record, frozen=True):
    """An offer, with what is kept from every player."""

    offer: Offer
    task_hash: str
    task_kind: str
    tier: str = ""
    domain: str = ""
    # In a balanced game, the stored attempt that accepting replays:
    episode: str = ""
    outcome: Outcome | None = None


class _GameEvent(Record, frozen=True, kw_only=True, tag_field="type", tag=str.lower):
    position: int = 0


class Dealt(_GameEvent, frozen=True, kw_only=True):
    system: str  # the rules, as the player is told them
    cards: tuple[Card, ...]


class Decided(_GameEvent, frozen=True, kw_only=True):
    probability: float | None
    accepted: bool | None
    exchanges: tuple[Exchange, ...]  # the offer, then any re-asks
    missing: str = ""
    error: str = ""

    @property
    def constrained(self) -> bool:
        """Whether part of it was forced out by a schema, after free replies had not given it."""
        return any(exchange.reply.constrained for exchange in self.exchanges)


class Assigned(_GameEvent, frozen=True, kw_only=True):
    """Names an attempt before it starts, so that a resumed game finds it and makes no other."""

    episode: str


class Settled(_GameEvent, frozen=True, kw_only=True):
    outcome: Outcome
    payoff: float = 0.0
    episode: str = ""
    handover: str = ""  # if set, the player is told this, and the episode's reply follows it
    result: str  # what the player is told last
    error: str = ""  # why it is void


class Reviewed(_GameEvent, frozen=True, kw_only=True):
    """A contract that was not taken has been attempted after the game."""

    outcome: Outcome
    episode: str


GameEvent = Dealt | Decided | Assigned | Settled | Reviewed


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
    """Return the contracts offered so far. `others` are the events of any opponents.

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
    """Return the player's conversation: the rules, and the settled contracts as it met them.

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
