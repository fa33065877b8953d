"""The contracts of a match as they are shown, kept up with its signals and its stored attempts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from calibtui._core.episode import Episode, is_human
from calibtui._core.errors import InputError
from calibtui._core.events import Event, Finished
from calibtui._core.messages import Fragment, Notice, Retry
from calibtui._core.text import one_line
from calibtui._episodes.signals import Signal
from calibtui._experiments.games.match import Attempting, Committed, Deciding, GameSignal, Match
from calibtui._participants.base import Reasked
from calibtui._tasks.prompt import task_prompt
from calibtui._tui.base import BaseApp
from calibtui._tui.episode.entries import Entry, NoteEntry
from calibtui._tui.episode.transcript import Viewport
from calibtui._tui.episode.transcript_builder import TranscriptBuilder
from calibtui._tui.game.cards import ChoiceCard, OfferCard, Settlement, distinct_names, labelled
from calibtui._tui.game.ending import EndingCard


class Round:
    """One contract as a transcript, kept in step with what its players may know."""

    def __init__(self, match: Match, position: int) -> None:
        self.position = position
        self.viewport = Viewport()
        self.choices = [ChoiceCard(labelled(player)) for player in match.players]
        self.attempts: dict[int, tuple[Entry, TranscriptBuilder]] = {}  # by player, in order
        self._match = match
        try:
            text = task_prompt(match.task_at(position))
            self.task_text = text
        except InputError as error:  # which is for the presenter alone
            text, self.task_text = str(error), ""
        self._offer = OfferCard(match.offers[position - 1], text)

    def add_attempt(
        self, player: int, episode: Episode, events: list[Event], how: str
    ) -> TranscriptBuilder:
        builder = TranscriptBuilder(episode, lambda: None)
        for event in events:
            builder.receive(event)
        heading = NoteEntry(0, f"» {labelled(self._match.players[player])} {how}", tone="primary")
        heading.spaced = True
        self.attempts[player] = heading, builder
        return builder

    def refresh(self, *, person_is_asked: bool) -> None:
        match, position = self._match, self.position
        contracts = [match.ledger(player)[position - 1] for player in range(len(self.choices))]
        for player, (card, contract) in enumerate(zip(self.choices, contracts, strict=True)):
            reply, trouble = match.reason(player, position), match.trouble(player, position)
            if contract.constrained:
                trouble = f"Forced by a schema, after replies that could not be read. {trouble}"
            if (reply or trouble) and (card.state, card.contract, card.trouble) != (
                "",
                contract,
                trouble,
            ):
                card.state, card.contract, card.reply, card.trouble = "", contract, reply, trouble
                card.changed()
        entries: list[Entry] = [self._offer]
        if not person_is_asked:  # while they are, the task has the space
            entries += [card for card in self.choices if card.state or card.contract]
        for heading, builder in self.attempts.values():
            if builder.entries[1:]:
                entries += [heading, *builder.entries[1:]]
        if all(contract.outcome for contract in contracts):
            entries.append(
                Settlement(dict(zip(distinct_names(match.players), contracts, strict=True)))
            )
        if match.finished and position == match.rules.contracts:
            entries.append(EndingCard(match.scoreboard))
        self.viewport.entries = entries
        self.viewport.last_step = max(
            (builder.steps for _, builder in self.attempts.values()), default=0
        )


@dataclass
class Scene:
    app: BaseApp
    match: Match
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
            case Attempting(live=live, position=position):
                self.position = position
                how = "attempts it" + " in hindsight" * self.match.finished
                builder = self._add_attempt(self.round, player, live.episode, live.events, how)
                live.show = partial(self._hear_attempt, builder)
                self.events = live.events
        card.changed()
        self.on_change()

    async def load_attempts(self, played: Round) -> None:
        """Add the attempts that were made before, and a balanced game's stored solutions."""
        balanced = self.match.rules.dealing == "balanced"
        for player in range(len(self.match.players)):
            contract = self.match.ledger(player)[played.position - 1]
            if contract.episode and contract.outcome and player not in played.attempts:
                episode, events = await self.app.lab.episodes.load(contract.episode)
                how = "attempted it earlier, like this" if balanced else "attempted it"
                self._add_attempt(played, player, episode, events, how)
                self.on_change()

    def note_offer(self) -> None:
        """Record that the viewer has seen this contract's task."""
        if self.position not in self._offers_noted:
            self._offers_noted.add(self.position)
            offer = self.match.offers[self.position - 1]
            self.app.spawn(
                self.app.lab.people.note_offered(self._viewer, self.match.games[0], offer)
            )

    def _hear_attempt(self, builder: TranscriptBuilder, signal: Signal) -> None:
        builder.receive(signal)
        if isinstance(signal, Finished):
            self.on_verdict()
        self.on_change()

    def _add_attempt(
        self, played: Round, player: int, episode: Episode, events: list[Event], how: str
    ) -> TranscriptBuilder:
        self.app.spawn(self.app.lab.people.note_seen(self._viewer, episode))
        return played.add_attempt(player, episode, events, how)

    @property
    def _viewer(self) -> str:
        return next(filter(is_human, self.match.players), self.app.person)
