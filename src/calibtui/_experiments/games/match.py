"""The contract game, a turn at a time: everyone decides, those who accepted attempt, all settle.

A match keeps no state beyond its games' events, so it can go on from any prefix of them.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.background import finish_despite_cancel
from calibtui._core.episode import is_human, new_id
from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Acted, Aside, Event, steers
from calibtui._core.games import (
    Assigned,
    Card,
    Contract,
    Decided,
    Game,
    GameEvent,
    Offer,
    Reviewed,
    Rules,
    Scoreboard,
    Settled,
    by_position,
    deal_of,
    ledger,
    played,
    player_view,
    wealth_of,
)
from calibtui._core.grades import Grade
from calibtui._core.messages import Fragment, Notice, Retry
from calibtui._core.review import awaits_review
from calibtui._core.timeline import is_graded, verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.play import budget_for
from calibtui._experiments.games import prompts
from calibtui._participants.base import Reasked
from calibtui._participants.human import AskPerson, HumanParticipant
from calibtui._providers.base import HOPELESS_FAULTS, PASSING_FAULTS
from calibtui._providers.metering import SpendingStopped, metered
from calibtui._runs.caps import Cap, CostEstimate
from calibtui._runs.cost_estimates import estimate_game, total
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.scheduler import Failures
from calibtui._store import games, reading
from calibtui._store.games import Addition
from calibtui._tasks.task import Task


class Deciding(Struct, frozen=True):
    """The first of the signals that a watcher is sent, each with the index of its player."""

    offer: Offer


class Committed(Struct, frozen=True):
    """The player has decided. The decision stays sealed until everyone has."""


class Attempting(Struct, frozen=True):
    """Sent before the attempt is played. A resumed one has events already."""

    live: LiveEpisode
    position: int


class LedgerChanged(Struct, frozen=True):
    pass


GameSignal = Deciding | Committed | Attempting | LedgerChanged | Fragment | Retry | Notice | Reasked
GameWatcher = Callable[[int, GameSignal], None]


@dataclass
class Side:
    """One player's half of a match."""

    game: Game
    setup: Setup
    events: list[GameEvent]

    def card(self, position: int) -> Card:
        return deal_of(self.events).cards[position - 1]

    def choice(self, position: int) -> Decided | None:
        return by_position(self.events, Decided).get(position)

    def takes(self, position: int) -> bool:
        choice = self.choice(position)
        return bool(choice and choice.accepted and not choice.error)


class MatchState:
    """Says where a match stands, and what may be seen of it, from its games' events alone."""

    def __init__(self, sides: Sequence[Side], tasks: Mapping[str, Task]) -> None:
        """`tasks` are by hash, so one that has changed since the deal is not found."""
        self.sides = sides
        self._tasks = tasks

    @property
    def id(self) -> str:
        return self.sides[0].game.match

    @property
    def games(self) -> list[Game]:
        return [side.game for side in self.sides]

    @property
    def players(self) -> list[str]:
        return [side.game.player for side in self.sides]

    @property
    def rules(self) -> Rules:
        return self.sides[0].game.rules

    @property
    def offers(self) -> list[Offer]:
        return [card.offer for card in deal_of(self.sides[0].events).cards]

    @property
    def position(self) -> int:
        """The next to play, from 1; one past the last when the game is over."""
        return played(self.sides[0].events) + 1

    @property
    def finished(self) -> bool:
        return self.position > self.rules.contracts

    @property
    def declined(self) -> int:
        """How many attempts `attempt_declined` would make."""
        return len(self._untried())

    def task_at(self, position: int) -> Task:
        card = self.sides[0].card(position)
        if card.task_hash not in self._tasks:
            raise InputError(
                f"The task {card.offer.task} has changed or gone since this game was dealt",
                f"Restore {self.sides[0].game.task_source} as it was, or start a new game.",
            )
        return self._tasks[card.task_hash]

    @property
    def scoreboard(self) -> Scoreboard:
        ledgers = tuple(map(self.ledger, range(len(self.sides))))
        return Scoreboard(tuple(self.players), self.rules.contracts, ledgers)

    def ledger(self, player: int) -> list[Contract]:
        """Return the settled contracts and the one on offer, with only what may be known by now."""
        side = self.sides[player]
        others = [other.events for other in self.sides if other is not side]
        return ledger(side.game.id, side.events, others)

    def profit(self, player: int) -> float:
        return wealth_of(self.sides[player].events)

    def reason(self, player: int, position: int) -> str:
        """Return the replies behind a decision, or nothing while it is sealed."""
        choice = self._revealed(player, position)
        return "\n\n".join(one.reply.message.text for one in choice.exchanges) if choice else ""

    def trouble(self, player: int, position: int) -> str:
        """Say why a contract is void, or lacks a probability or a decision; otherwise nothing."""
        choice = self._revealed(player, position)
        end = by_position(self.sides[player].events, Settled).get(position)
        return (end.error if end else "") or (choice.error or choice.missing if choice else "")

    def _people_first(self, players: Iterable[int]) -> list[list[int]]:
        """Split players into people and others, so a person answers before seeing an answer."""
        waves: list[list[int]] = [[], []]
        for player in players:
            waves[not is_human(self.players[player])].append(player)
        return waves

    def _untried(self) -> list[tuple[int, int]]:
        if not self.finished:
            return []
        ledgers = self.scoreboard.ledgers
        people, others = self._people_first(range(len(self.sides)))
        return [
            (player, index + 1)
            for player in (*people, *others)
            for index, contract in enumerate(ledgers[player])
            if contract.outcome == "unattempted"
            # A person who has watched the opponent's attempt can no longer make a fair one.
            and not (player in people and any(own[index].episode for own in ledgers))
        ]

    def _revealed(self, player: int, position: int) -> Decided | None:
        choices = [side.choice(position) for side in self.sides]
        return choices[player] if all(choices) else None


class GameStopped(CalibError):
    """Nothing is lost or void: the game goes on from here once the cause is fixed."""

    def __init__(self, cause: str, hint: str = "", *, fault: str = "") -> None:
        super().__init__(cause, hint)
        self.fault = fault  # the provider's, if that is why


class Match(MatchState):
    def __init__(self, runner: Runner, sides: Sequence[Side], tasks: Mapping[str, Task]) -> None:
        super().__init__(sides, tasks)
        self.show: GameWatcher = lambda player, signal: None
        self.cap: Cap | None = None  # for a match that no scheduler meters
        self.failures = Failures()  # may be shared between matches
        self.on_decision: Callable[[Event], None] = lambda paid_for: None
        self._runner = runner
        self._solutions: dict[str, str] = {}
        self._holder: object = None  # the asyncio task that is playing it
        self._owned = False

    def ask_people_with(self, ask: AskPerson) -> None:
        """Put this match's questions to `ask`, so that two open games cannot swap answers."""
        self._runner = self._runner.with_person(lambda person: HumanParticipant(person, ask))

    async def play_turn(self) -> None:
        """Play one contract. After a cancel or a CalibError, call it again to go on."""
        position = self.position
        async with self.claimed():
            if self.finished or position != self.position:  # another process has played it
                return
            undecided = [i for i, side in enumerate(self.sides) if not side.choice(position)]
            sealed = len(undecided) > 1
            for player in set(range(len(self.sides))) - set(undecided):
                self.show(player, Committed())  # before the game was left
            await self._together(undecided, lambda i: self._decide(i, position, sealed=sealed))
            self._tell_all(LedgerChanged())

            attempts: dict[int, tuple[str, list[Event]]] = {}

            async def attempt(player: int) -> None:
                attempts[player] = await self._attempt(player, position)

            takers = [i for i, side in enumerate(self.sides) if side.takes(position)]
            for wave in self._people_first(takers):
                await self._together(wave, attempt)
            await self._record(
                {
                    player: settle(side.events, position, *attempts.get(player, ("", [])))
                    for player, side in enumerate(self.sides)
                }
            )
            ends = (by_position(side.events, Settled)[position] for side in self.sides)
            if not any(end.error for end in ends):
                self.failures.succeeded()
            self._tell_all(LedgerChanged())

    async def attempt_declined(self) -> None:
        """Find out what was passed up. No money moves, and no player's context is told."""
        async with self.claimed():
            if not self.finished:
                raise InputError("The game is not over", "Attempt declined contracts after it.")
            for player, position in self._untried():
                episode, events = await self._attempt(player, position)
                outcome = grade_of(events).outcome
                if outcome != "error":
                    self.failures.succeeded()
                await self._record(
                    {player: Reviewed(position=position, outcome=outcome, episode=episode)}
                )
                self.show(player, LedgerChanged())

    @asynccontextmanager
    async def claimed(self) -> AsyncIterator[None]:
        """Keep every other process and task from playing this match, and catch up with them."""
        this = asyncio.current_task()
        if self._holder is this:
            yield
            return
        if self._holder is not None:
            raise InputError("A turn of this game is still being played", "Wait for it.")
        self._holder = this
        try:
            await finish_despite_cancel(self._claim())
            yield
        finally:
            try:
                await finish_despite_cancel(self._release())
            finally:
                self._holder = None

    @property
    def estimate(self) -> CostEstimate:
        """The cost of the contracts that are left or, at the end, of the declined ones."""
        count, cards = self.rules.contracts, deal_of(self.sides[0].events).cards
        tasks = [self._tasks[card.task_hash] for card in cards if card.task_hash in self._tasks]
        game = total(estimate_game(side.setup, tasks, self.rules) for side in self.sides)
        return game.times(self.contracts_left(attempt_declined=True) / count)

    def contracts_left(self, *, attempt_declined: bool) -> int:
        declined = self.declined if attempt_declined else 0
        return self.rules.contracts - self.position + 1 + min(declined, self.rules.contracts)

    async def attempt_so_far(self, player: int) -> list[Event]:
        """Return the events of an unfinished attempt at the contract on offer, if there is one."""
        assigned = by_position(self.sides[player].events, Assigned).get(self.position)
        read = self._runner.store.read
        return await read(reading.own_events, assigned.episode) if assigned else []

    async def catch_up(self) -> None:
        """Read what another process has played since, for one who only watches."""
        read = self._runner.store.read
        self._adopt({game.id: await read(games.game_events, game.id) for game in self.games})

    async def _claim(self) -> None:
        current = await self._runner.store.write(games.claim, self.id, ours=self._owned)
        self._owned = True
        self._adopt(current)

    def _adopt(self, current: Mapping[str, list[GameEvent]]) -> None:
        for player, side in enumerate(self.sides):
            if len(current[side.game.id]) != len(side.events):
                side.events = current[side.game.id]
                self.show(player, LedgerChanged())

    async def _release(self) -> None:
        if self._owned:
            await self._runner.store.write(games.release, self.id)
            self._owned = False

    async def _decide(self, player: int, position: int, *, sealed: bool) -> None:
        side, task = self.sides[player], self.task_at(position)
        offer = side.card(position).offer
        budget = budget_for(task, side.setup.condition.max_steps)
        question = prompts.offer_prompt(offer, self.rules.contracts, task, budget)
        participant = await self._runner.participant(side.setup, task)
        for end in by_position(side.events, Settled).values():
            if end.handover and end.episode not in self._solutions:
                events = await self._runner.store.read(reading.own_events, end.episode)
                self._solutions[end.episode] = solution_of(events)

        def on_stream(signal: GameSignal) -> None:
            if not sealed or isinstance(signal, Retry):  # which tells nothing of the decision
                self.show(player, signal)

        self.show(player, Deciding(offer))
        view = player_view(side.events, self._solutions)
        try:
            with metered(self.cap):
                decision = await participant.decide(view, offer, question, on_stream)
        except SpendingStopped as stop:
            raise GameStopped(str(stop)) from None
        for paid_for in (Aside(exchange=exchange) for exchange in decision.exchanges):
            self.on_decision(paid_for)
        self._stop_at(decision.fault, decision.error)
        choice = Decided(
            position=position,
            probability=decision.probability,
            accepted=decision.accepted,
            exchanges=decision.exchanges,
            missing=decision.missing,
            error=decision.error,
        )
        await self._record({player: choice})
        self.show(player, Committed())

    async def _attempt(self, player: int, position: int) -> tuple[str, list[Event]]:
        side = self.sides[player]
        if episode := side.card(position).episode:
            events = await self._runner.store.read(reading.own_events, episode)
        else:
            live = await self._live_episode(player, position)
            self.show(player, Attempting(live, position))
            earlier = verdict(live.events)
            with metered(self.cap):
                grade = await self._runner.play(live, side.setup)
            if live.fault in HOPELESS_FAULTS or grade.outcome == "interrupted":
                raise GameStopped(grade.detail, fault=live.fault)
            again = bool(earlier and earlier.outcome == "error")
            self._stop_at(live.fault, grade.detail, again=again)
            episode, events = live.episode.id, live.events
        self._solutions[episode] = solution_of(events)
        return episode, events

    def _stop_at(self, fault: str, why: str, *, again: bool = False) -> None:
        """Stop, and void nothing, at a fault that may pass or at one too many in a row."""
        self.failures.failed(fault, why, again=again)
        if fault in PASSING_FAULTS or (fault and self.failures.cause):
            raise GameStopped(self.failures.cause or why, fault=fault)

    async def _live_episode(self, player: int, position: int) -> LiveEpisode:
        runner, side, task = self._runner, self.sides[player], self.task_at(position)
        assigned = by_position(side.events, Assigned).get(position)
        if assigned is None:
            assigned = Assigned(position=position, episode=new_id())
            await self._record({player: assigned})
        else:
            await runner.close_abandoned()
        events = await runner.store.read(reading.own_events, assigned.episode)
        if events:
            episode = await runner.store.read(reading.find_episode, assigned.episode)
            if verdict(events) is None:
                raise GameStopped("This contract's attempt is running elsewhere", "Wait for it.")
        else:
            episode = replace(
                await runner.describe(side.setup, task, side.game.task_source),
                id=assigned.episode,
                session=side.game.session,
                purpose="contract",
            )
        return await runner.build_episode(episode, side.setup, task, events)

    async def _record(self, events: Mapping[int, GameEvent]) -> None:
        async def commit() -> None:
            sides = [(self.sides[player], event) for player, event in events.items()]
            additions = [Addition(side.game.id, side.events, event) for side, event in sides]
            store, by_person = self._runner.store, any(is_human(s.game.player) for s, _ in sides)
            write = store.write if by_person else store.write_unsynced
            await write(games.append, additions)
            for side, event in sides:
                side.events.append(event)

        await finish_despite_cancel(commit())

    async def _together(
        self, players: Sequence[int], move: Callable[[int], Awaitable[None]]
    ) -> None:
        """Make the players' moves at once. A failure waits for the others, so none is lost."""
        if len(players) == 1:
            return await move(players[0])
        for result in await asyncio.gather(*map(move, players), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
        return None

    def _tell_all(self, signal: GameSignal) -> None:
        for player in range(len(self.sides)):
            self.show(player, signal)


def settle(
    events: Sequence[GameEvent], position: int, episode: str, attempt: Sequence[Event]
) -> Settled:
    """Work out what money moves and what the player is told.

    `episode` and its events, `attempt`, are empty if the contract was not taken.
    """
    card, choice = deal_of(events).cards[position - 1], by_position(events, Decided)[position]
    payoff, handover = 0.0, ""
    if choice.error:
        grade, words = Grade("error", "provider", choice.error), prompts.VOID
    elif not choice.accepted:
        grade = Grade("unattempted")
        words = prompts.UNREADABLE if choice.accepted is None else prompts.DECLINED
    elif not is_graded(grade := grade_of(attempt)):
        words = prompts.NEAR_MISS if awaits_review(grade) else prompts.VOID
    else:
        payoff = card.offer.reward if grade.outcome == "pass" else -card.offer.penalty
        words = prompts.verdict_words(grade, payoff)
        if card.task_kind == "repo":
            words = f"{prompts.account_of(attempt)} {words}"
        elif solution_of(attempt).strip():
            handover = prompts.HANDOVER
    return Settled(
        position=position,
        outcome=grade.outcome,
        payoff=payoff,
        episode=episode,
        handover=handover,
        result=prompts.result_prompt(position, words, wealth_of(events) + payoff),
        error=grade.detail if grade.outcome == "error" else "",
    )


def grade_of(attempt: Sequence[Event]) -> Grade:
    if any(map(steers, attempt)):
        return Grade("error", "environment", "The attempt was steered, so it is not the player's.")
    grade = verdict(attempt)
    assert grade is not None
    return grade


def solution_of(attempt: Sequence[Event]) -> str:
    return next((event.reply.message.text for event in attempt if isinstance(event, Acted)), "")
