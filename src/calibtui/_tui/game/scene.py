"""The contracts of a match as they are shown, kept up with its signals and its stored attempts."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from calibtui._core.episode import Episode, is_human
from calibtui._core.errors import StoreError
from calibtui._core.events import Event, Finished
from calibtui._core.messages import Fragment, Notice, Retry
from calibtui._core.text import one_line
from calibtui._episodes.signals import Signal
from calibtui._experiments.games.match import Attempting, Committed, Deciding, GameSignal, Match
from calibtui._experiments.people.exposure import note_offered, note_seen
from calibtui._participants.base import Reasked
from calibtui._store import reading
from calibtui._tui.base import BaseApp
from calibtui._tui.episode.transcript_builder import TranscriptBuilder
from calibtui._tui.game.round import Round


@dataclass
class Scene:
    app: BaseApp
    match: Match
    as_seen: Callable[[Event], Event | None]  # less what is kept from the viewer
    on_change: Callable[[], None]
    on_verdict: Callable[[], None]
    position: int = 1  # of the contract in view
    events: Sequence[Event] = ()  # of the attempt in hand
    _rounds: dict[int, Round] = field(default_factory=dict)
    _offers_noted: set[int] = field(default_factory=set)

    @property
    def round(self) -> Round:
        if self.position not in self._rounds:
            self._rounds[self.position] = Round(self.match, self.position)
        return self._rounds[self.position]

    def hear(self, player: int, signal: GameSignal) -> None:
        card = self.round.choices[player]
        match signal:
            case Deciding() | Reasked():
                card.state, card.reply = "deciding…", ""
            case Retry():
                card.state, card.reply = f"trying again: {one_line(signal.cause, 60)}", ""
            case Notice():
                card.state = one_line(signal.text, 80)
            case Fragment(kind="text"):
                card.state = "deciding…"
                card.reply += signal.text
            case Committed():
                card.state, card.reply = "sealed", ""
            case Attempting(live=live):
                self.position = 1 + [offer.task for offer in self.match.offers].index(live.task.id)
                how = "attempts it" + " in hindsight" * self.match.finished
                builder = self._add_attempt(self.round, player, live.episode, live.events, how)
                live.show = partial(self._hear_attempt, builder)
                self.events = live.events
        card.changed()
        self.on_change()

    async def load_attempts(self, played: Round) -> None:
        """Those made in an earlier sitting, and a balanced game's stored solutions."""
        store, balanced = self.app.store, self.match.rules.dealing == "balanced"
        for player in range(len(self.match.players)):
            contract = self.match.ledger(player)[played.position - 1]
            if contract.episode and contract.outcome and player not in played.attempts:
                episode = await store.read(reading.find_episode, contract.episode)
                events = await store.read(reading.all_events, episode)
                how = "attempted it earlier, like this" if balanced else "attempted it"
                self._add_attempt(played, player, episode, events, how)
                self.on_change()

    def note_offer(self) -> None:
        """The viewer has now seen this contract's task."""
        if self.position not in self._offers_noted:
            self._offers_noted.add(self.position)
            offer = self.match.offers[self.position - 1]
            self._note(note_offered(self.app.store, self._viewer, self.match.games[0], offer))

    def _hear_attempt(self, builder: TranscriptBuilder, signal: Signal) -> None:
        if shown := self.as_seen(signal) if isinstance(signal, Event) else signal:
            builder.receive(shown)
        if isinstance(signal, Finished):
            self.on_verdict()
        self.on_change()

    def _add_attempt(
        self, played: Round, player: int, episode: Episode, events: list[Event], how: str
    ) -> TranscriptBuilder:
        self._note(note_seen(self.app.store, self._viewer, episode))
        shown = [one for event in events if (one := self.as_seen(event))]
        return played.add_attempt(player, episode, shown, how)

    @property
    def _viewer(self) -> str:
        return next(filter(is_human, self.match.players), self.app.person)

    def _note(self, exposure: Awaitable[None]) -> None:
        async def noted() -> None:
            with suppress(StoreError):  # looking must work while another program holds the lock
                await exposure

        self.app.spawn(noted())
