"""What a front end is told as an episode runs: its events, and the activity between them."""

from collections.abc import Callable

from msgspec import Struct

from calibtui._core.condition import Phase
from calibtui._core.events import Event
from calibtui._core.messages import Fragment, Retry, ToolCall
from calibtui._core.messages import Notice as Notice
from calibtui._participants.base import Reasked


class Acting(Struct, frozen=True):
    step: int


class Asking(Struct, frozen=True):
    phase: Phase | None  # None for a free question
    question: str


class RunningTool(Struct, frozen=True):
    call: ToolCall


class AwaitingApproval(Struct, frozen=True):
    call: ToolCall


class StartingAgent(Struct, frozen=True):
    pass


class Replaying(Struct, frozen=True):
    """An outside agent is being brought back to a step."""

    step: int
    steps: int


class Paused(Struct, frozen=True):
    pass


class Grading(Struct, frozen=True):
    pass


Activity = (
    Acting | Asking | RunningTool | AwaitingApproval | StartingAgent | Replaying | Paused | Grading
)
Signal = Event | Activity | Fragment | Retry | Reasked | Notice
Watcher = Callable[[Signal], None]
