"""Follows an agent's main conversation, and tells its steps from its other calls."""

import re

from calibtui._core.messages import AgentRequest, Message, Reply, Request
from calibtui._providers.json_values import Json, as_object
from calibtui._providers.relay.formats import own_words

STEP = ""

_SUBAGENT_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id")
_TITLE = re.compile(
    r"^\W*title\b|title generator|\b(generate|write|give|create|suggest|make|produce|provide)\b"
    r"[^.\n]{0,40}\b(titles?|name for (this|the) (chat|session|conversation|task))\b",
    re.IGNORECASE,
)
_SUMMARY = re.compile(
    r"\bsummar(y|i[sz]e)\b[^.\n]{0,60}\b(conversation|history|so far|above)", re.IGNORECASE
)


def latest_words(said: Request) -> list[str]:
    """Return what the user's side of a request has said since the model's last reply."""
    words: list[str] = []
    for message in reversed(said.messages):
        if message.role == "assistant":
            break
        if message.role == "user" and (text := own_words(message.text)):
            words.insert(0, text)
    return words


class Conversation:
    def __init__(self, task: str = "", *, preset: bool = False) -> None:
        """A `preset` agent declares tools at every step, and marks its subagents' calls."""
        self.steps = 0
        self.results: dict[str, Message] = {}  # of the latest step's calls, as far as seen
        self._task, self._preset = task, preset
        self._last: Request | None = None  # the latest step's
        self._reply, self._reply_id = Message("assistant"), ""
        self._compacted = False

    def declared_purpose(self, request: AgentRequest, said: Request) -> str:
        """Name a call that says it is no step. This needs no earlier reply to have ended."""
        metadata = as_object(request.headers.get("x-codex-turn-metadata", "")) or {}
        if metadata.get("request_kind") == "compaction":
            return "compaction"
        if any(name in request.headers for name in _SUBAGENT_HEADERS):
            return "subagent"
        if request.body.get("max_tokens") == 1:  # a check of the key or the quota
            return "other"
        if said.tools or any(message.role != "user" for message in said.messages):
            return STEP
        words = (text.replace(self._task, "") for text in (said.system, *latest_words(said)))
        return "title" if any(_TITLE.search(text[:500]) for text in words) else STEP

    def purpose(self, request: AgentRequest, said: Request) -> str:
        """Name what a call is for, or return STEP."""
        if declared := self.declared_purpose(request, said):
            return declared
        last, asked = self._last, "\n".join(latest_words(said))
        if last is None or (said.tools and not last.tools):
            return STEP if said.tools or not self._preset else "other"
        summary = (last.tools and "<summary>" in asked) or _SUMMARY.search(asked[:500])
        same_opening = opening_of(said) == opening_of(last)
        # The summary itself comes back in like words, but not after the old history.
        if summary and same_opening and any(one.role == "assistant" for one in said.messages):
            return "compaction"
        if last.tools and not said.tools:
            return "compaction" if "summar" in f"{said.system}{asked}".lower() else "other"
        if asked.startswith("[SUGGESTION MODE"):  # Claude Code guesses the user's next prompt
            return "other"
        same_tools = [tool.name for tool in said.tools] == [tool.name for tool in last.tools]
        if (
            self._preset
            or self._holds_last_reply(request, said)
            or (self._compacted and same_tools)
        ):
            return STEP
        # The history was rewritten or begun again, or this is another conversation.
        rewritten = same_opening or not self._reply.tool_calls
        alike = same_tools and _stable_part(said.system) == _stable_part(last.system)
        return STEP if alike and rewritten else "subagent"

    def note_request(self, purpose: str, said: Request) -> None:
        """Pick up tools' results. After a compaction, only its own request has held them."""
        self._compacted |= purpose == "compaction"
        waiting = {call.id for call in self._reply.tool_calls}
        if purpose in (STEP, "compaction"):
            results = (one for one in said.messages if one.role == "tool")
            self.results |= {one.call_id: one for one in results if one.call_id in waiting}

    def note_step(self, said: Request, reply: Reply, document: Json) -> None:
        self.steps += 1
        self._last, self._reply, self._reply_id = said, reply.message, document.get("id", "")
        self.results, self._compacted = {}, False

    def _holds_last_reply(self, request: AgentRequest, said: Request) -> bool:
        if self._reply_id and request.body.get("previous_response_id") == self._reply_id:
            return True
        calls, text = {call.id for call in self._reply.tool_calls}, self._reply.text.strip()
        replies = [one for one in said.messages if one.role == "assistant"]
        if calls:
            return any(call.id in calls for one in replies for call in one.tool_calls)
        return bool(text) and any(text in one.text for one in replies)


def opening_of(said: Request) -> str:
    return next(filter(None, (own_words(one.text) for one in said.messages)), "")


def _stable_part(system: str) -> str:
    """Remove what changes from request to request: times, counts and Claude Code's billing line."""
    return re.sub(r"x-anthropic-billing-header.*|\d+", "", system)
