"""An audience's votes on what is on screen, and its score against the model. None is stored."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, NamedTuple

from calibtui._core.errors import InputError

MOST_VOTERS = 1000
BANDS = (0.1, 0.3, 0.5, 0.7, 0.9)  # what a raised hand counts as


@dataclass
class Poll:
    question: str
    task: str
    id: str = field(default_factory=lambda: secrets.token_urlsafe(6))
    state: Literal["open", "closed", "revealed"] = "open"
    votes: dict[str, float] = field(default_factory=dict)  # by phone
    hands: Sequence[int] = (0,) * len(BANDS)
    model: float | None = None  # both are set by the reveal; None if there is none
    passed: bool | None = None

    @property
    def probabilities(self) -> list[float]:
        raised = [band for band, count in zip(BANDS, self.hands, strict=True) for _ in range(count)]
        return [*self.votes.values(), *raised]

    @property
    def mean(self) -> float | None:
        return fmean(found) if (found := self.probabilities) else None


class Score(NamedTuple):
    """Brier scores, over the rounds in which both sides gave a number and the outcome is known."""

    rounds: int
    people: float
    model: float


class Room:
    def __init__(self) -> None:
        self.current: Poll | None = None
        self.on_change: Callable[[], None] = lambda: None
        self._polls: dict[str, Poll] = {}
        self._moved = asyncio.Event()

    @property
    def stage(self) -> str:
        """Differs whenever phones have something new to show."""
        return f"{self.current.id}.{self.current.state}" if self.current else "waiting"

    async def moved_on(self, stage: str) -> None:
        while stage == self.stage:
            await self._moved.wait()

    def follow(self, subject: str, question: str, task: str, *, closed: bool = False) -> None:
        """Show the poll on this subject. It is opened only if votes could still count."""
        if subject not in self._polls and not closed:
            self._polls[subject] = Poll(question, task)
        before, self.current = self.stage, self._polls.get(subject)
        if self.current and closed and self.current.state == "open":
            self.current.state = "closed"
        if self.stage != before:
            self._announce()

    def reveal(self, passed: bool | None, model: float | None) -> None:
        poll = self.current
        if poll and (poll.state, poll.passed) != ("revealed", passed):
            poll.state, poll.passed, poll.model = "revealed", passed, model
            self._announce()

    def vote(self, voter: str, poll_id: str, probability: float) -> None:
        """A second vote from a phone replaces its first."""
        poll = self._open(poll_id)
        if voter not in poll.votes and len(poll.votes) >= MOST_VOTERS:
            raise InputError(f"The room is full, with {MOST_VOTERS:,} votes")
        poll.votes[voter] = probability
        self.on_change()

    def count_hands(self, poll_id: str, hands: Sequence[int]) -> None:
        if sum(hands) > MOST_VOTERS:
            raise InputError(f"That is {sum(hands):,} hands", f"Count {MOST_VOTERS:,} at most.")
        self._open(poll_id).hands = hands
        self.on_change()

    def score(self, voter: str | None = None) -> Score | None:
        """Score one phone's votes, or else the room's average."""
        rounds = [
            ((said - poll.passed) ** 2, (poll.model - poll.passed) ** 2)
            for poll in self._polls.values()
            if poll.passed is not None and poll.model is not None
            if (said := poll.mean if voter is None else poll.votes.get(voter)) is not None
        ]
        return Score(len(rounds), *map(fmean, zip(*rounds, strict=True))) if rounds else None

    def _open(self, poll_id: str) -> Poll:
        poll = self.current
        if poll is None or poll.id != poll_id or poll.state != "open":
            raise InputError("That vote had closed, so this one was not counted")
        return poll

    def _announce(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()
        self.on_change()
