"""Who may see what. Model context, observers and screens all go through `visible`."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.agent_requests import RequestPool
from calibtui._core.condition import Phase
from calibtui._core.events import (
    Acted,
    Auxiliary,
    Event,
    Exchange,
    Finished,
    Forecast,
    Overflowed,
    Requested,
    Started,
    Told,
    ToolRan,
)
from calibtui._core.grades import Grade
from calibtui._core.messages import AgentRequest, Message, Reply, ToolSpec
from calibtui._core.review import is_final
from calibtui._core.timeline import last_step, steps_taken, through_step

Role = Literal["solver", "observer", "audience", "researcher"]


class View(Struct, frozen=True):
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    steps: int = 0  # taken so far
    wants_confidence: bool = False  # in the same reply as the answer
    reasoned: bool = False  # in some step, even if the provider hid the reasoning
    base: AgentRequest | None = None  # an outside agent's own conversation, before `messages`


class EstimatorView(Struct, frozen=True):
    """An attempt as an estimator's function sees it: no key, outcome, forecast or later step."""

    phase: Phase
    kind: str  # of the task: "code", "repo" or "question"
    step: int  # the number taken so far
    budget: int  # the most that may be taken
    prompt: str  # the task, as the solver was given it
    reply: str  # the text of the latest step; empty before the first
    transcript: str  # the task and every step, as one document
    events: tuple[Event, ...]  # Started, Acted, ToolRan, Told and Overflowed


class Sight(Struct, frozen=True):
    """What a person in a study may see at one moment, beyond the task and the steps taken."""

    sitting: str  # their own forecasts are those of this sitting
    watching: bool = False  # the attempt is another's
    numbers: bool = False  # the watched solver's forecasts
    outcome: bool = False
    key: bool = False  # with the outcome: the right answer, or the hidden tests' results


def visible(event: Event, role: Role | Sight) -> bool:
    """Whether someone in this role may see the event.

    The solver and observers never see a grade, and observers never see a forecast. An audience sees
    everything that was said, and is left to guess the verdict.
    """
    if role == "researcher" or isinstance(event, Started | Acted | ToolRan | Told | Overflowed):
        return True
    if isinstance(role, Sight):
        if isinstance(event, Forecast):
            solvers = not event.observer and event.timing == "scheduled"
            return event.sitting == role.sitting or (role.numbers and solvers)
        ended = isinstance(event, Finished) and is_final(event.grade)
        return ended and role.outcome
    if isinstance(event, Forecast):
        if role == "audience":
            return event.timing != "afterwards"
        return role == "solver" and bool(event.handback)
    return role == "solver" and isinstance(event, Requested | Auxiliary)


def as_seen(event: Event, sight: Sight) -> Event | None:
    """Remove from an event what this person may not read. None if they may not see it at all."""
    if not visible(event, sight):
        return None
    match event:
        case Acted() if sight.watching:  # the rest of a reply can name the model
            reply = Reply(_as_observed(event).reply.message, event.reply.stop, cost=0.0)
            return replace(event, reply=reply, question="", document={})
        case Forecast() if event.sitting != sight.sitting:  # the number, without its argument
            silence = Reply(Message("assistant"), cost=0.0)
            asked = tuple(Exchange(one.question, silence) for one in event.exchanges[:1])
            return replace(event, forecaster="", exchanges=asked, handback="", lead_in=None)
        case Finished() if not sight.key:
            return replace(event, grade=Grade(event.grade.outcome, event.grade.reason))
    return event


def solver_events(events: Sequence[Event], step: int) -> list[Event]:
    """Return the events that the solver had seen by the end of a step."""
    return [event for event in through_step(events, step) if visible(event, "solver")]


def estimator_view(events: Sequence[Event], phase: Phase, kind: str) -> EstimatorView:
    """Return the attempt in these events as an observer may see it, for a function to judge."""
    seen = tuple(
        _as_observed(event) if isinstance(event, Acted) else event
        for event in events
        if visible(event, "observer")
    )
    start, last = seen[0], last_step(seen)
    assert isinstance(start, Started)
    reply, transcript = last.reply.message.text if last else "", _document(seen)
    return EstimatorView(
        phase, kind, steps_taken(seen), start.budget, start.prompt, reply, transcript, seen
    )


def solver_view(events: Sequence[Event]) -> View:
    """Return the conversation as the solver has it."""
    start = events[0]
    assert isinstance(start, Started)
    reasoned = any(event.reply.reasoned for event in events if isinstance(event, Acted))
    if last := next((one for one in reversed(events) if isinstance(one, Requested)), None):
        base = RequestPool(events).unpack(last.request)
        return View("", (), steps=steps_taken(events), reasoned=reasoned, base=base)
    messages: list[Message] = []
    for event in events:
        if isinstance(event, Acted) and event.question:
            messages[-1] = _ending_in(messages[-1], event.question)
        if visible(event, "solver"):
            messages += _messages(event)
    return View(start.system, tuple(messages), start.tools, steps_taken(events), reasoned=reasoned)


def with_question(view: View, question: str) -> View:
    """Add a question to the last message, for a step whose reply is to state a confidence too."""
    *earlier, last = view.messages
    return replace(view, messages=(*earlier, _ending_in(last, question)), wants_confidence=True)


def after_lead_in(view: View, lead_in: Exchange) -> View:
    """Return a conversation that holds only the attempt with the passage."""
    return View(view.system, (Message("user", lead_in.question), lead_in.reply.message))


def observer_view(events: Sequence[Event], system: str) -> View:
    """Return the attempt as a document, for someone who did not make it.

    The solver's private reasoning is left out, since it may state its own confidence.
    """
    return View(system, (Message("user", _document(events)),))


def _document(events: Sequence[Event]) -> str:
    seen = (event for event in events if visible(event, "observer"))
    return "\n\n".join(section for event in seen for section in _sections(event))


def _as_observed(step: Acted) -> Acted:
    """Drop the confidence, the reasoning that may state one, and a simulation's hidden state."""
    message = replace(step.attempt.message, reasoning="", native=None)
    return replace(step, reply=replace(step.reply, message=message), question="", document={})


def _ending_in(message: Message, question: str) -> Message:
    return replace(message, text=f"{message.text}\n\n{question}")


def _messages(event: Event) -> list[Message]:
    match event:
        case Started():
            return [Message("user", event.prompt)]
        case Acted():
            return [event.reply.message]
        case ToolRan():
            output = event.output
            return [Message("tool", output.text, call_id=event.call_id, is_error=output.is_error)]
        case Told():
            return [Message("user", event.text)]
        case Forecast():
            asked = [
                message
                for exchange in event.exchanges
                for message in (Message("user", exchange.question), exchange.reply.message)
            ]
            return [*asked, Message("user", event.handback)]
    return []


def _sections(event: Event) -> list[str]:
    match event:
        case Started():
            rules = [_tagged("instructions_to_agent", event.system)] if event.system else []
            return [*rules, _tagged("task", event.prompt)]
        case Acted():
            message = event.attempt.message
            calls = [f"Tool call: {call.name} {call.arguments}" for call in message.tool_calls]
            return [_tagged(f"agent_step_{event.step}", "\n".join([message.text, *calls]))]
        case ToolRan():
            return [_tagged("tool_result", event.output.text)]
        case Told():
            return [_tagged("message_to_agent", event.text)]
    return []


def _tagged(tag: str, text: str) -> str:
    return f"<{tag}>\n{text.strip()}\n</{tag}>"
