"""Builds an episode's events from another program's conversation, a message at a time."""

import hashlib
import json
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from calibtui._core.condition import Condition, agent_name
from calibtui._core.episode import Episode, is_simulated, now
from calibtui._core.events import Acted, Event, Finished, Started, Told, ToolRan
from calibtui._core.grades import Grade, ToolOutput
from calibtui._core.keys import mask_keys, without_keys
from calibtui._core.messages import Message, Reply, Stop, ToolCall, Usage
from calibtui._core.text import one_line, size_of
from calibtui._exchange import limits
from calibtui._providers.relay.formats import as_text
from calibtui._store.transfer import Recording

_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "model_length": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
}


class Call(NamedTuple):
    id: str  # the file's own, which may be missing or repeated
    name: str
    arguments: Any


class Transcript:
    """Each `time` is a timestamp as the file has it. One that cannot be read is ignored."""

    def __init__(self, began: Any = None) -> None:
        self.steps = 0
        self.unanswered: dict[str, None] = {}  # the latest step's calls with no result, in order
        self._system: list[str] = []
        self._prompt: list[str] = []
        self._events: list[Event] = []
        self._calls: dict[str, deque[str]] = defaultdict(deque)  # ours, by the file's id
        self._used_tools = False
        self._began = _moment(began)
        self._at = 0.0

    @property
    def prompt(self) -> str:
        return "\n\n".join(self._prompt)

    @property
    def has_task(self) -> bool:
        return bool(self._prompt)

    def instruct(self, text: str, time: Any = None) -> None:
        if self.steps:
            self.tell(text, time)
        elif text.strip():
            self._clock(time)
            self._system.append(text)

    def tell(self, text: str, time: Any = None) -> None:
        """Add a user's message. Before the model's first turn, it is part of the task."""
        at = self._clock(time)
        if text.strip() and self.steps:
            self._events.append(Told(step=self.steps, at=at, text=text))
        elif text.strip():
            self._prompt.append(text)

    def quote(self, text: str, calls: Sequence[Call] = ()) -> None:
        """Add a turn that was put into the model's context as an example, not taken by it."""
        made = [f"Tool call: {call.name} {as_text(call.arguments)}" for call in calls]
        self.tell("\n".join(["[Given as an earlier reply]", text, *made]))

    def add(self, message: Message, time: Any = None, **about_reply: Any) -> None:
        """Add a message of any role. `about_reply` are `act`'s other keywords."""
        if message.role == "assistant":
            calls = [Call(one.id, one.name, one.arguments) for one in message.tool_calls]
            self.act(message.text, calls, reasoning=message.reasoning, time=time, **about_reply)
        elif message.role == "tool":
            self.result(message.call_id, message.text, failed=message.is_error, time=time)
        else:
            self.tell(message.text, time)

    def act(
        self,
        text: str,
        calls: Sequence[Call] = (),
        *,
        reasoning: str = "",
        stop: str = "",
        usage: Usage | None = None,
        cost: float | None = None,
        model: str = "",
        time: Any = None,
    ) -> None:
        self.steps += 1
        self._used_tools |= bool(calls)
        made = tuple(
            ToolCall(f"call_{self.steps}_{number}", call.name, as_text(call.arguments))
            for number, call in enumerate(calls, 1)
        )
        for call in calls:
            self._calls.pop(call.id, None)
        for theirs, ours in zip(calls, made, strict=True):
            self._calls[theirs.id].append(ours.id)
        self.unanswered = dict.fromkeys(call.id for call in made)
        if text.lstrip().startswith("<think>"):  # an observer is never shown reasoning
            thought, _, text = text.lstrip().removeprefix("<think>").partition("</think>")
            reasoning, text = f"{reasoning}\n\n{thought.strip()}".strip(), text.lstrip()
        message = Message("assistant", text, reasoning, made)
        reply = Reply(message, _STOPS.get(stop, "end"), usage, cost, model)
        self._events.append(Acted(step=self.steps, at=self._clock(time), reply=reply))

    def result(
        self, call: str, text: str, *, failed: bool = False, summary: str = "", time: Any = None
    ) -> None:
        """Add a tool's result. One that names no call answers the first that is waiting."""
        if not self.steps:
            self.tell(text, time)
            return
        self._used_tools = True
        if call and self._calls.get(call):
            ours = self._calls[call].popleft()
        elif not call and self.unanswered:
            ours = next(iter(self.unanswered))
        else:
            ours = f"result_{len(self._events)}"
        self.unanswered.pop(ours, None)
        output = ToolOutput(text, failed, summary or ("error" if failed else size_of(text)))
        at = self._clock(time)
        self._events.append(ToolRan(step=self.steps, at=at, call_id=ours, output=output))

    def recording(
        self,
        grade: Grade,
        *,
        identity: object,
        run: object,
        solver: str,
        task_set: str,
        task: str,
        title: str,
        budget: int = 0,
        ended: Any = None,
        agent: tuple[str, str] = ("", ""),
    ) -> Recording:
        """Finish the episode. `identity` and `run` are hashed into its id and its session's.

        `agent` has a name and a version, which keep it apart from other agents' episodes.
        """
        solver = one_line(solver, 200) or "unknown"
        episode = Episode(
            id=content_id("episode", identity),
            session=content_id("session", run),
            started=self._began.isoformat(timespec="milliseconds") if self._began else now(),
            solver=f"imported/{solver}" if is_simulated(solver) else solver,
            task_set=one_line(task_set, 200),
            task=one_line(task, 200),
            task_kind="repo" if self._used_tools else "question",
            title=one_line(title, 160),
            condition=Condition(
                phases=(),
                agent=agent[0] and agent_name([agent[0].replace(" ", "-")]),
                agent_version=re.sub(r"[^\w.-]", "", agent[1])[:40],
            ),
        )
        budget = budget if 0 < budget <= limits.MAX_STEPS else 0
        start = Started(system="\n\n".join(self._system), prompt=self.prompt, budget=budget)
        end = Finished(step=self.steps, at=self._clock(ended), grade=grade)
        # Logs often hold secrets, which a transcript would otherwise carry into every bundle.
        return Recording(
            replace(episode, title=mask_keys(episode.title)),
            without_keys((start, *self._events, end)),
        )

    def _clock(self, time: Any) -> float:
        if moment := _moment(time):
            self._began = self._began or moment
            elapsed = (moment - self._began).total_seconds()
            if elapsed <= limits.MAX_SECONDS:
                self._at = max(self._at, round(elapsed, 3))
        return self._at


def content_id(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def _moment(time: Any) -> datetime | None:
    try:
        if isinstance(time, str):
            moment = datetime.fromisoformat(time)
        else:
            moment = datetime.fromtimestamp(time, UTC)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        return None
    return moment if 2000 <= moment.year < 3000 else None
