"""One contract of a match as a transcript, kept in step with what its players may know."""

from calibtui._core.episode import Episode, is_simulated
from calibtui._core.errors import InputError
from calibtui._core.events import Event
from calibtui._experiments.games.match import Match
from calibtui._tasks.prompt import task_prompt
from calibtui._tui.episode.entries import Entry, NoteEntry
from calibtui._tui.episode.transcript import Viewport
from calibtui._tui.episode.transcript_builder import TranscriptBuilder
from calibtui._tui.game.cards import ChoiceCard, OfferCard, Settlement


def labelled(player: str) -> str:
    return f"{player} [simulated]" if is_simulated(player) else player


def distinct_names(match: Match) -> list[str]:
    """A model may play against itself."""
    twins = len(set(match.players)) < len(match.players)
    return [f"{seat}: {name}" if twins else name for seat, name in enumerate(match.players, 1)]


class Round:
    def __init__(self, match: Match, position: int) -> None:
        self.position = position
        self.viewport = Viewport()
        self.choices = [ChoiceCard(labelled(player)) for player in match.players]
        self.attempts: dict[
            int, tuple[Entry, TranscriptBuilder]
        ] = {}  # by player, in the order made
        self._match = match
        try:
            text = task_prompt(match.task_at(position))
        except InputError as error:
            text = str(error)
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
            entries.append(Settlement(dict(zip(distinct_names(match), contracts, strict=True))))
        self.viewport.entries = entries
        self.viewport.last_step = max(
            (builder.steps for _, builder in self.attempts.values()), default=0
        )
