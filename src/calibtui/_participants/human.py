"""A person as a participant. Each request goes to the front end, and the response is awaited."""

import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Literal

from msgspec import Struct

from calibtui._core.condition import Phase
from calibtui._core.errors import InputError
from calibtui._core.events import Exchange
from calibtui._core.games import Offer
from calibtui._core.messages import Message, OnStream, Reply, Stop, ToolCall, Usage
from calibtui._core.text import stated_percent
from calibtui._core.visibility import View
from calibtui._participants.base import (
    Answer,
    Decision,
    OnAnswer,
    Participant,
    ParticipantContext,
    ParticipantKind,
    Question,
)


class Prompt(Struct, frozen=True):
    """What a person is asked for: a confidence, a confidence and a choice, or a step of work.

    A preview asks for nothing. It shows a covered task until `time_left` has passed.
    """

    wants: Literal["confidence", "decision", "work", "words", "preview"]
    text: str = ""  # the question, as it is shown and stored
    phase: Phase | None = None
    offer: Offer | None = None
    time_left: float | None = None  # seconds, for the attempt. Only work uses them up
    lowest: int = 0  # the percentage at which the scale starts


class Response(Struct, frozen=True):
    text: str  # as it was typed; for work, the reply that is graded
    seconds: float  # working time
    probability: float | None = None
    accepted: bool | None = None
    calls: tuple[tuple[str, Mapping[str, str]], ...] = ()  # tools and their arguments
    stop: Stop = "end"
    time_known: bool = True  # otherwise `seconds` is 0, and is stored as missing


def answering(answer: str) -> Response:
    """Put a short answer as a model would give it."""
    return Response(f"Answer: {answer}" if answer else "", 0.0)


def deciding(probability: float | None, accepted: bool) -> Response:
    said, decision = stated_percent(probability), "accept" if accepted else "decline"
    return Response(f"Confidence: {said}\nDecision: {decision}", 0.0, probability, accepted)


AskPerson = Callable[[Prompt], Awaitable[Response]]


class HumanParticipant(Participant):
    def __init__(self, name: str, ask: AskPerson) -> None:
        self.name = name
        self._ask = ask

    async def act(self, view: View, on_stream: OnStream) -> Reply:
        return _reply(await self._ask(Prompt("work")), view.steps + 1)

    async def forecast(self, view: View, question: Question, on_stream: OnAnswer) -> Answer:
        response = await self._ask(Prompt("confidence", question.plain, question.phase))
        missing = "" if response.probability is not None else response.stop
        return Answer(response.probability, (Exchange(question.plain, _reply(response)),), missing)

    async def decide(
        self, view: View, offer: Offer, question: str, on_stream: OnAnswer
    ) -> Decision:
        text = "How likely are you to succeed, and do you accept the contract?"
        response = await self._ask(Prompt("decision", text, "pre", offer))
        exchanges = (Exchange(text, _reply(response)),)
        return Decision(response.probability, response.accepted, exchanges)

    async def answer(self, view: View, question: str, on_stream: OnStream) -> Exchange:
        return Exchange(question, _reply(await self._ask(Prompt("words", question))))


def _reply(response: Response, step: int = 0) -> Reply:
    calls = tuple(
        ToolCall(f"person_{step}_{index}", name, json.dumps(dict(arguments)))
        for index, (name, arguments) in enumerate(response.calls)
    )
    message = Message("assistant", response.text, tool_calls=calls)
    seconds = round(response.seconds, 3) if response.time_known else None
    return Reply(message, response.stop, Usage(), cost=0.0, seconds=seconds)


async def _create(context: ParticipantContext) -> Participant:
    if context.person is None:
        raise InputError(
            f"{context.name} is a person, who can only answer in the app",
            "Open it with `calibtui`, or name a model.",
        )
    return context.person(context.name)


KIND = ParticipantKind(create=_create, simulated=False, interactive=True)
