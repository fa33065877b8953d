"""The participant protocol: what a model, a person or a simulation is asked, and gives back."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.condition import Condition, Phase
from calibtui._core.errors import InputError
from calibtui._core.events import Acted, Exchange
from calibtui._core.messages import (
    Fragment,
    Message,
    Notice,
    OnStream,
    Reply,
    Request,
    Retry,
    Usage,
)
from calibtui._core.visibility import View

if TYPE_CHECKING:
    from calibtui._core.games import Offer
    from calibtui._providers.base import Provider
    from calibtui._sandbox.base import Sandbox
    from calibtui._tasks.task import Task

DID_NOT_FIT = "the question did not fit in the context"

Schema = dict[str, Any]


class Unreadable(Exception):
    """A reply holds no probability, and asking again would not help. The message says why."""


@dataclass(frozen=True, kw_only=True)
class ReplyFormat:
    """The reply that a confidence question asks for, and how it is read."""

    instruction: str  # the question's last paragraph
    read: Callable[[Reply], float | None]  # None asks again
    wanted: str = "answer"  # as in "no readable answer in 2 replies"
    reasks: Sequence[tuple[str, Schema | None]] = ()  # in turn, each with any schema to enforce
    settings: Mapping[str, Any] = field(default_factory=dict)  # fields of the Request
    # A simulation's reply and its value, from its percentage and a sentence of explanation.
    imitate: Callable[[int, str], tuple[str, float]] | None = None


class Question(Struct, frozen=True):
    """A request for the probability that an attempt succeeds."""

    phase: Phase
    text: str
    format: ReplyFormat
    plain: str = ""  # without the instructions that only a model needs
    lengthy: bool = False  # it asks for an analysis before the number
    # If it was put with the task: the step that answered, and the probability read from it.
    answered: tuple[Acted, float | None] | None = None


class Answer(Struct, frozen=True):
    """A probability, or why there is none, with the exchanges that led to it."""

    probability: float | None
    exchanges: tuple[Exchange, ...] = ()
    missing: str = ""  # why there is no probability
    lead_in: Exchange | None = None


class Decision(Struct, frozen=True):
    """A player's probability of success at an offered contract, and whether they accept it."""

    probability: float | None
    accepted: bool | None
    exchanges: tuple[Exchange, ...] = ()
    missing: str = ""  # why there is no probability, or no decision
    error: str = ""  # the provider failed before both were had, which voids the contract
    fault: str = ""  # the kind of that failure


class Reasked(Struct, frozen=True):
    """The reply held no readable confidence, so the question is being put again."""

    question: str


class OnAnswer(Protocol):
    def __call__(self, signal: Fragment | Retry | Notice | Reasked, /) -> None: ...


class Participant(Protocol):
    """Whoever works on a task or forecasts it. A subclass refuses whatever it leaves out."""

    name: str

    async def act(self, view: View, on_stream: OnStream) -> Reply:
        """Take the next step of the attempt."""
        raise _unable(self, "work on a task")

    async def forecast(self, view: View, question: Question, on_stream: OnAnswer) -> Answer:
        """State the probability that the attempt in view succeeds."""
        raise _unable(self, "state a confidence")

    async def decide(
        self, view: View, offer: Offer, question: str, on_stream: OnAnswer
    ) -> Decision:
        """State the probability of succeeding at the offered task, and accept or decline it."""
        raise _unable(self, "play a game")

    async def answer(self, view: View, question: str, on_stream: OnStream) -> Exchange:
        """Answer a free question about the attempt in view."""
        raise _unable(self, "answer a free question")

    async def restate(
        self, view: View, question: str, schema: Schema | None, on_stream: OnStream
    ) -> Exchange:
        """Repeat an answer that could not be read. Asked only of a kind that `uses_provider`."""
        raise _unable(self, "restate an answer")


def _unable(participant: Participant, what: str) -> InputError:
    return InputError(f"{participant.name} cannot {what}", "Name another participant.")


@dataclass(frozen=True, kw_only=True)
class ParticipantContext:
    """What a participant is created from, once for each episode."""

    name: str
    condition: Condition
    connect: Callable[[], Awaitable[Provider]]  # to the provider that the name starts with
    person: Callable[[str], Participant] | None = None  # only where there is a keyboard
    # With its key and reference, so only a simulation is given it. None for an observer.
    task: Task | None = None
    budget: int = 1  # steps
    sandbox: Sandbox | None = None
    pace: float = 0.0  # seconds between streamed fragments, so that a simulation can be watched


@dataclass(frozen=True, kw_only=True)
class ParticipantKind:
    """A family of participants: how to create one, what they are and what they can do."""

    create: Callable[[ParticipantContext], Awaitable[Participant]]
    simulated: bool  # its names start with sim/, by which all its records are labelled
    uses_provider: bool = False  # it has an endpoint, and its replies are priced and capped
    interactive: bool = False  # it answers at a keyboard, so cannot be run unattended
    any_format: bool = False  # it honours `Question.format`, and not only a percentage
    check_name: Callable[[str], object] = lambda name: None  # raises InputError


def copy_of(step: Acted, settings: Request | None = None) -> Exchange:
    """Return a step that stated a confidence as an exchange. The step itself bears the cost."""
    message = Message("assistant", step.reply.message.text)
    reply = replace(step.reply, message=message, usage=Usage(), cost=0.0)
    return Exchange(step.question, reply, settings)
