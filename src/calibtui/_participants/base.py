"""A seat answers a protocol's requests. The protocol does not know who is sitting in it."""

from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.condition import Form, Phase
from calibtui._core.events import Acted, Exchange
from calibtui._core.games import Offer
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

DID_NOT_FIT = "the question did not fit in the context"


class Question(Struct, frozen=True):
    phase: Phase
    text: str
    lengthy: bool = False  # it asks for an analysis before the number
    form: Form = "percent"
    answered: Acted | None = None  # it was put with the task, and this step is the first reply


class Answer(Struct, frozen=True):
    probability: float | None
    exchanges: tuple[Exchange, ...]
    missing: str = ""  # why there is no probability
    lead_in: Exchange | None = None


def copy_of(step: Acted, settings: Request | None = None) -> Exchange:
    """A step that stated a confidence, as a forecast's exchange. The step itself bears the cost."""
    message = Message("assistant", step.reply.message.text)
    reply = replace(step.reply, message=message, usage=Usage(), cost=0.0)
    return Exchange(step.question, reply, settings)


class Decision(Struct, frozen=True):
    probability: float | None
    accepted: bool | None
    exchanges: tuple[Exchange, ...]
    missing: str = ""  # why there is no probability, or no decision
    error: str = ""  # the provider failed before both were had, which voids the contract
    fault: str = ""  # the kind of that failure


class Reasked(Struct, frozen=True):
    """The reply held no readable confidence, so the question is being put again."""

    question: str


class OnAnswer(Protocol):
    def __call__(self, signal: Fragment | Retry | Notice | Reasked, /) -> None: ...


class Participant(Protocol):
    @property
    def name(self) -> str: ...

    async def act(self, view: View, on_stream: OnStream) -> Reply:
        """Take the next step of the attempt."""

    async def forecast(self, view: View, question: Question, on_stream: OnAnswer) -> Answer:
        """State the probability that the attempt in view succeeds."""

    async def decide(
        self, view: View, offer: Offer, question: str, on_stream: OnAnswer
    ) -> Decision:
        """State the probability of succeeding at the offered task, and accept or decline it."""

    async def answer(self, view: View, question: str, on_stream: OnStream) -> Exchange:
        """Answer a free question about the attempt in view."""
