"""The contract game, a turn at a time: everyone decides, those who accepted attempt, all settle.

A match keeps no state beyond its games' events, so it can go on from any prefix of them.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager

from msgspec.structs import replace

from calibtui._core import games as views
from calibtui._core.background import finish_despite_cancel
from calibtui._core.episode import is_human, new_id
from calibtui._core.errors import CalibError, InputError
from calibtui._core.events import Aside, Event
from calibtui._core.games import Assigned, Decided, GameEvent, Reviewed, Settled
from calibtui._core.timeline import verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.play import budget_for, play
from calibtui._experiments.games import prompts, settling
from calibtui._experiments.games.signals import (
    Attempting,
    Committed,
    Deciding,
    GameSignal,
    GameWatcher,
    LedgerChanged,
    Replayed,
)
from calibtui._experiments.games.state import MatchState, Side
from calibtui._participants.human import AskPerson, HumanParticipant
from calibtui._providers.base import HOPELESS_FAULTS, PASSING_FAULTS
from calibtui._providers.metering import Meter, SpendingStopped, metered
from calibtui._runs.caps import CostEstimate
from calibtui._runs.cost_estimates import estimate_game, total
from calibtui._runs.runner import Runner
from calibtui._runs.scheduler import Failures
from calibtui._store import game_writing, games, reading
from calibtui._store.game_writing import Addition
from calibtui._tasks.task import Task


class GameStopped(CalibError):
    """Nothing is lost or void: the game goes on from here once the cause is mended."""

    def __init__(self, cause: str, hint: str = "", *, fault: str = "") -> None:
        super().__init__(cause, hint)
        self.fault = fault  # the provider's, if that is why


class Match(MatchState):
    def __init__(self, runner: Runner, sides: Sequence[Side], tasks: Mapping[str, Task]) -> None:
        super().__init__(sides, tasks)
        self.show: GameWatcher = lambda player, signal: None
        self.cap: Meter | None = None  # may be shared between matches
        self.failures = Failures()  # and so may these
        self.on_decision: Callable[[Event], None] = lambda paid_for: None
        self._runner = runner
        self._solutions: dict[str, str] = {}
        self._holder: object = None  # the asyncio task that is playing it
        self._owned = False

    def ask_people_with(self, ask: AskPerson) -> None:
        """For this match alone, so that two open games cannot answer each other's questions."""
        self._runner = self._runner.with_person(lambda person: HumanParticipant(person, ask))

    async def play_turn(self) -> None:
        """One contract for all players. After a cancel or a CalibError, call it again to go on."""
        position = self.position
        async with self.claimed():
            if self.finished or position != self.position:  # another process has played it
                return
            undecided = [i for i, side in enumerate(self._sides) if not side.choice(position)]
            sealed = len(undecided) > 1
            for player in set(range(len(self._sides))) - set(undecided):
                self.show(player, Committed())  # before the game was left
            await self._together(undecided, lambda i: self._decide(i, position, sealed=sealed))
            self._tell_all(LedgerChanged())

            attempts: dict[int, tuple[str, list[Event]]] = {}

            async def attempt(player: int) -> None:
                attempts[player] = await self._attempt(player, position)

            takers = [i for i, side in enumerate(self._sides) if side.takes(position)]
            for wave in self._people_first(takers):
                await self._together(wave, attempt)
            await self._record(
                {
                    player: settling.settle(side.events, position, *attempts.get(player, ("", [])))
                    for player, side in enumerate(self._sides)
                }
            )
            ends = (views.by_position(side.events, Settled)[position] for side in self._sides)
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
                outcome = settling.grade_of(events).outcome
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
        """Of the contracts that are left, or at the end of the declined ones."""
        count, cards = self.rules.contracts, views.deal_of(self._sides[0].events).cards
        tasks = [self._tasks[card.task_hash] for card in cards if card.task_hash in self._tasks]
        game = total(estimate_game(side.setup, tasks, self.rules) for side in self._sides)
        return game.times(self.contracts_left(attempt_declined=True) / count)

    def contracts_left(self, *, attempt_declined: bool) -> int:
        declined = self.declined if attempt_declined else 0
        return self.rules.contracts - self.position + 1 + min(declined, self.rules.contracts)

    async def catch_up(self) -> None:
        """With whoever else is playing it, for one who only watches."""
        read = self._runner.store.read
        self._adopt({game.id: await read(games.game_events, game.id) for game in self.games})

    async def _claim(self) -> None:
        current = await self._runner.store.write(game_writing.claim, self.id, ours=self._owned)
        self._owned = True
        self._adopt(current)

    def _adopt(self, current: Mapping[str, list[GameEvent]]) -> None:
        for player, side in enumerate(self._sides):
            if len(current[side.game.id]) != len(side.events):
                side.events = current[side.game.id]
                self.show(player, LedgerChanged())

    async def _release(self) -> None:
        if self._owned:
            await self._runner.store.write(game_writing.release, self.id)
            self._owned = False

    async def _decide(self, player: int, position: int, *, sealed: bool) -> None:
        side, task = self._sides[player], self.task_at(position)
        offer = side.card(position).offer
        budget = budget_for(task, side.setup.condition.max_steps)
        question = prompts.offer_prompt(offer, self.rules.contracts, task, budget)
        participant = await self._runner.participant(side.setup, task)
        for end in views.by_position(side.events, Settled).values():
            if end.handover and end.episode not in self._solutions:
                events = await self._runner.store.read(reading.own_events, end.episode)
                self._solutions[end.episode] = settling.solution_of(events)

        def on_stream(signal: GameSignal) -> None:
            if not sealed:
                self.show(player, signal)

        self.show(player, Deciding(offer))
        view = views.player_view(side.events, self._solutions)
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
        side = self._sides[player]
        if episode := side.card(position).episode:
            events = await self._runner.store.read(reading.own_events, episode)
            self.show(player, Replayed(episode))
        else:
            live = await self._live_episode(player, position)
            self.show(player, Attempting(live))
            earlier = verdict(live.events)
            with metered(self.cap):
                grade = await play(live)
            if live.fault in HOPELESS_FAULTS or grade.outcome == "interrupted":
                raise GameStopped(grade.detail, fault=live.fault)
            again = bool(earlier and earlier.outcome == "error")
            self._stop_at(live.fault, grade.detail, again=again)
            episode, events = live.episode.id, live.events
        self._solutions[episode] = settling.solution_of(events)
        return episode, events

    def _stop_at(self, fault: str, why: str, *, again: bool = False) -> None:
        """Stop, and void nothing, at a fault that may pass or at one too many in a row."""
        self.failures.failed(fault, why, again=again)
        if fault in PASSING_FAULTS or (fault and self.failures.cause):
            raise GameStopped(self.failures.cause or why, fault=fault)

    async def _live_episode(self, player: int, position: int) -> LiveEpisode:
        runner, side, task = self._runner, self._sides[player], self.task_at(position)
        assigned = views.by_position(side.events, Assigned).get(position)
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
            sides = [(self._sides[player], event) for player, event in events.items()]
            additions = [Addition(side.game.id, side.events, event) for side, event in sides]
            store, by_person = self._runner.store, any(is_human(s.game.player) for s, _ in sides)
            write = store.write if by_person else store.write_unsynced
            await write(game_writing.append, additions)
            for side, event in sides:
                side.events.append(event)

        await finish_despite_cancel(commit())

    async def _together(
        self, players: Sequence[int], move: Callable[[int], Awaitable[None]]
    ) -> None:
        """One player's failure waits for the others, whose answers are then not asked again."""
        if len(players) == 1:
            return await move(players[0])
        for result in await asyncio.gather(*map(move, players), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
        return None

    def _tell_all(self, signal: GameSignal) -> None:
        for player in range(len(self._sides)):
            self.show(player, signal)
