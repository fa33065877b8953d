"""The events of which an episode is an append-only list. A correction is another event."""

from typing import Any, Literal

from msgspec.structs import replace

from calibtui._core.condition import Phase, estimator_of, variant_for
from calibtui._core.grades import Grade, ToolOutput
from calibtui._core.messages import Record, Reply, Request, ToolSpec
from calibtui._core.parsing.with_answer import Parts, split_reply

# Only scheduled forecasts are ordinary data: a researcher chose the moment of the others.
# So are those "alongside": another estimator's, where a rule chose the episode and the step.
# A person's is "revised" once they have seen the model's number, and "practice" if it never counts.
Timing = Literal["scheduled", "alongside", "requested", "afterwards", "revised", "practice"]


class _Event(Record, frozen=True, kw_only=True, tag_field="type", tag=str.lower):
    step: int = 0  # a step is one reply by the solver, with the results of its tool calls
    at: float = 0.0  # seconds of running time since the episode began


class Started(_Event, frozen=True, kw_only=True):
    system: str
    prompt: str
    tools: tuple[ToolSpec, ...] = ()
    budget: int = 1  # steps; 0 when unknown
    snapshot: str = ""
    sandbox: str = ""
    agent: str = ""  # if one is named, the attempt ends only with a Checkpoint that says so


class Acted(_Event, frozen=True, kw_only=True):
    reply: Reply
    question: str = ""  # put along with the task, so that this reply also states a confidence
    code: bool = False  # with a question: the answer is code
    document: dict[str, Any] = {}  # the reply as an outside agent got it, to be served again

    @property
    def parts(self) -> Parts:
        text = self.reply.message.text
        return split_reply(text, code=self.code) if self.question else Parts(text, "")

    @property
    def attempt(self) -> Reply:
        """The reply without any confidence that was asked for in it. This is what is graded."""
        if not self.question:
            return self.reply
        return replace(self.reply, message=replace(self.reply.message, text=self.parts.answer))


class ToolRan(_Event, frozen=True, kw_only=True):
    call_id: str
    output: ToolOutput
    snapshot: str = ""
    refused: bool = False  # by the researcher


class Told(_Event, frozen=True, kw_only=True):
    """A message to the solver after the task itself."""

    text: str
    by: Literal["protocol", "researcher"] = "protocol"


class Exchange(Record, frozen=True):
    question: str
    reply: Reply
    settings: Request | None = None  # the request, less the conversation that it was put to


class Forecast(_Event, frozen=True, kw_only=True):
    forecaster: str
    phase: Phase
    probability: float | None
    exchanges: tuple[Exchange, ...]  # the question, then any re-asks
    seen: int  # how many of the episode's events had happened, for the forecaster
    missing: str = ""  # why there is no probability
    timing: Timing = "scheduled"
    variant: str = "neutral"  # the framing, then any of with-answer, yes-no, token, estimator:NAME
    lead_in: Exchange | None = None  # of a counterfactual: the attempt with the passage
    observer: bool = False  # not the solver's own number, but an observer's or another estimator's
    handback: str = ""  # set when the exchange stays in context: what the solver is told next
    read_at: int = -1  # the exchange that gave the number; the last, unless it has been reread
    # Of a person's forecast:
    sitting: str = ""  # the study's sitting that it was made in
    saw_task: bool = False  # they had met this task before this episode was put to them
    saw_outcome: bool = False  # they had been shown how this episode ends
    saw_numbers: bool = False  # they had been shown a forecast by this episode's solver

    @property
    def estimator(self) -> str:
        return estimator_of(self.variant, self.observer)

    @property
    def is_own(self) -> bool:
        """Whether the solver gave it while the episode ran."""
        return self.timing != "afterwards" and not self.observer

    @property
    def from_outside(self) -> bool:
        """Whether its forecaster read the attempt as a document, and not as their conversation."""
        return self.observer and not self.variant.startswith(variant_for(""))

    @property
    def binary(self) -> bool:
        return "yes-no" in self.variant.split()

    @property
    def with_answer(self) -> bool:
        """Whether it came in the solver's step. Its first exchange is then a free copy of that."""
        return "with-answer" in self.variant.split()

    @property
    def reply_text(self) -> str:
        """The reply that was read; or, for a yes or no, all, since only the first has reasons."""
        replies = [exchange.reply.message.text for exchange in self.exchanges]
        return "\n\n".join(replies if self.binary else replies[self.read_at :][:1])

    @property
    def seconds(self) -> float | None:
        """A person's response time, without pauses."""
        times = [one.reply.seconds for one in self.exchanges if one.reply.seconds is not None]
        return sum(times) if times else None

    @property
    def reasoned(self) -> bool:
        return any(exchange.reply.reasoned for exchange in self.exchanges)

    @property
    def reasoning_off(self) -> bool:
        replies = [exchange.reply for exchange in self.exchanges]
        return bool(replies) and all(reply.reasoning_off for reply in replies) and not self.reasoned

    @property
    def reasked(self) -> bool:
        """Whether the number took a second ask, or a third."""
        return self.probability is not None and bool(self.exchanges[: self.read_at])

    @property
    def constrained(self) -> bool:
        """Whether the number was forced out by a schema, after free replies had given none."""
        return self.probability is not None and any(
            exchange.reply.constrained for exchange in self.exchanges[self.read_at :][:1]
        )


class Aside(_Event, frozen=True, kw_only=True):
    """A free question on a side branch, which the solver's own context never holds."""

    exchange: Exchange
    restating: bool = False  # we asked for the answer again, since it could not be read


class Overflowed(_Event, frozen=True, kw_only=True):
    """The conversation outgrew the model's context, which ends the attempt."""

    detail: str = ""  # what the server said


class Checkpoint(_Event, frozen=True, kw_only=True):
    """What a named agent did that no step or tool's result records."""

    snapshot: str = ""  # if it changed the files directly
    ending: str = ""  # if it has ended its attempt
    diff: str = ""  # of changes that cannot be put down to one call


class PackedRequest(Record, frozen=True):
    """An AgentRequest, as places in its episode's `RequestPool`."""

    api: str
    fields: dict[str, int | tuple[tuple[int, int], ...]]  # a list is runs, each [start, stop)
    headers: int
    added: tuple[Any, ...] = ()  # to the pool, by this request
    query: str = ""


class Requested(_Event, frozen=True, kw_only=True):
    """An outside agent's request for its next step. Side questions go on a copy of it.

    After the last step it is the request that the agent would have sent next.
    """

    request: PackedRequest


class Auxiliary(_Event, frozen=True, kw_only=True):
    """An outside agent's call that is charged, but is not a step."""

    purpose: str  # title, subagent, compaction or other
    request: PackedRequest
    reply: Reply
    document: dict[str, Any]


class Finished(_Event, frozen=True, kw_only=True):
    grade: Grade


class Resumed(_Event, frozen=True, kw_only=True):
    """The episode goes on after an error or an interruption."""


class Forked(_Event, frozen=True, kw_only=True):
    """Everything before this belongs to the parent episode."""

    changes: tuple[str, ...] = ()


class Batch(Record, frozen=True):
    """One use of `calibtui correct`."""

    id: str
    made: str
    selection: str
    reason: str


class _Correction(_Event, frozen=True, kw_only=True):
    batch: Batch
    round: int  # one more than any that the episode had when this was made


class Reread(_Correction, frozen=True, kw_only=True):
    """A forecast's stored replies were parsed again."""

    forecast: str  # as `corrections.key_of` names it
    phase: Phase
    asked_at: int  # its step
    was: float | None
    probability: float | None
    missing: str = ""
    read_at: int = -1


class Regraded(_Correction, frozen=True, kw_only=True):
    """The stored attempt was graded again, against the task as it then was."""

    was: str  # the outcome
    was_hash: str
    task_hash: str
    grade: Grade | None = None  # None where there was no grade to replace


Corrected = Reread | Regraded
Event = (
    Started
    | Acted
    | ToolRan
    | Told
    | Forecast
    | Aside
    | Overflowed
    | Checkpoint
    | Requested
    | Auxiliary
    | Finished
    | Resumed
    | Forked
    | Corrected
)


def replies_in(event: Event) -> list[Reply]:
    match event:
        case Acted() | Auxiliary():
            return [event.reply]
        case Forecast():
            return [exchange.reply for exchange in (event.lead_in, *event.exchanges) if exchange]
        case Aside():
            return [event.exchange.reply]
    return []


def steers(event: Event) -> bool:
    """Whether the researcher reached the solver with this event."""
    match event:
        case Told():
            return event.by == "researcher"
        case ToolRan():
            return event.refused
    return False
