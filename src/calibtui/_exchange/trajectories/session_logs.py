"""Claude Code's and Codex's own logs of a session. Neither holds a verdict.

Both formats are internal and change often, so a line of a kind that is not known is passed over.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibtui._core.grades import Grade
from calibtui._core.messages import Message, Usage
from calibtui._core.text import headline, one_line
from calibtui._exchange import documents, limits
from calibtui._exchange.checking import UnknownKind, Unusable, require
from calibtui._exchange.documents import count_at, text_at
from calibtui._exchange.trajectories.transcript import Transcript, content_id
from calibtui._providers.relay.formats import FORMATS, own_words
from calibtui._store.transfer import Bundle

CLAUDE_CODE, CODEX = "Claude Code log", "Codex log"

_LOCAL_COMMAND = re.compile(r"\s*<(local-command-|command-name>/(clear|exit|model|compact)\b)")
_OF_A_SUBAGENT = "it is a subagent's log, whose result is in its session's"


class PassedOver(UnknownKind):
    """The log is sound, but is no episode."""


@dataclass
class _Turn:
    """One message, or the pieces of one reply."""

    time: Any
    pieces: list[Message]
    model: str = ""
    stop: str = ""
    usage: Usage | None = None
    ended: bool = False


def kind_of(document: Any) -> str:
    """Return which of the two logs this is, or nothing."""
    lines = document if isinstance(document, list) else [document]
    if lines and text_at(lines[0], "type") == "session_meta":
        return CODEX
    ours = (one for one in lines if text_at(one, "sessionId") and "parentUuid" in one)
    return CLAUDE_CODE if any(ours) else ""


def may_be_log(path: Path) -> bool:
    """Whether a file begins as these logs do, whose nested fields can pass for a table's."""
    with suppress(OSError), path.open("rb") if path.is_file() else io.BytesIO() as file:
        return bool(re.search(rb'"(parentUuid|leafUuid|sessionId|session_meta)"', file.read(2**16)))
    return False


def is_unused(path: Path) -> bool:
    """Whether it is the empty file that Claude Code leaves of a session with no prompt."""
    named = re.fullmatch(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\.jsonl", path.name)
    return bool(named) and path.is_file() and not path.stat().st_size


def read_log(kind: str, document: Any, path: Path) -> Bundle:
    lines = [
        one
        for one in (document if isinstance(document, list) else [document])
        if isinstance(one, dict)
    ]
    if any(
        one.name == "agent" and (one / "trajectory.json").is_file()
        for one in path.absolute().parents
    ):
        raise PassedOver("it repeats its Harbor trial's trajectory.json")
    try:
        if kind == CODEX:
            about, turns = lines[0]["payload"], _codex_turns(_with_history(lines, path))
            agent, session, version = "codex", text_at(about, "id"), text_at(about, "cli_version")
        else:
            about, turns = next((one for one in lines if "cwd" in one), {}), _claude_turns(lines)
            agent, session, version = (
                "claude-code",
                text_at(about, "sessionId"),
                text_at(about, "version"),
            )
    except (LookupError, TypeError, AttributeError):
        raise Unusable(f"it is a {kind}, but a message in it is of an unknown shape") from None
    transcript = _transcript(turns)
    if not transcript.steps:
        raise PassedOver(f"it is a {kind} in which the model never replied")
    models = {turn.model for turn in turns if turn.model}
    solver = "+".join(sorted(models)) or f"{agent} (model unknown)"
    recording = transcript.recording(
        Grade("ungraded", detail=f"A {kind} holds no verdict."),
        identity=[kind, session, [repr(turn.pieces) for turn in turns]],
        run=[kind, solver, about.get("cwd")],
        solver=solver,
        task_set=re.split(r"[/\\]", text_at(about, "cwd").rstrip("/\\"))[-1] or agent,
        task=content_id(transcript.prompt)[:8],
        title=headline(transcript.prompt),
        agent=(agent, version),
    )
    return Bundle((recording,), about=one_line(f"A {kind} of {solver}."))


def _transcript(turns: list[_Turn]) -> Transcript:
    transcript = Transcript()
    for turn in turns:
        if replies := [one for one in turn.pieces if one.role == "assistant"]:
            reply = Message(
                "assistant",
                "\n\n".join(filter(None, (one.text for one in replies))),
                "\n\n".join(filter(None, (one.reasoning for one in replies))),
                tuple(call for one in replies for call in one.tool_calls),
            )
            transcript.add(reply, turn.time, stop=turn.stop, usage=turn.usage, model=turn.model)
        for one in turn.pieces:
            if one.role == "tool":
                transcript.add(one, turn.time)
            elif one.role == "user" and not _LOCAL_COMMAND.match(one.text):
                transcript.tell(own_words(one.text), turn.time)
    return transcript


def _claude_turns(lines: list[Any]) -> list[_Turn]:
    said = [one for one in lines if one.get("type") in ("user", "assistant")]
    if said and all(one.get("isSidechain") for one in said):
        raise PassedOver(_OF_A_SUBAGENT)
    said = [one for one in said if not (one.get("isSidechain") or one.get("isMeta"))]
    # A rewind leaves its turns in the file. The results of parallel calls are off the chain too.
    chain = set(
        _chain([one for one in lines if text_at(one, "uuid") and not one.get("isSidechain")])
    )
    kept = {
        _reply_of(one) for one in said if one["type"] == "assistant" and one.get("uuid") in chain
    }
    turns: dict[object, _Turn] = {}
    calls, seen = set[str](), set[object]()
    for number, line in enumerate(said):
        if (uuid := line.get("uuid", number)) in seen:  # a resumed session can repeat its lines
            continue
        seen.add(uuid)
        message, on_chain = line["message"], uuid in chain or "uuid" not in line
        pieces = list(FORMATS["messages"].messages({"role": line["type"]} | message))
        if line["type"] == "user":
            pieces = [one for one in pieces if on_chain or one.call_id in calls]
            turns[number] = _Turn(line.get("timestamp"), pieces)
        elif (on_chain or _reply_of(line) in kept) and message.get("model") != "<synthetic>":
            turn = turns.setdefault(_reply_of(line), _Turn(line.get("timestamp"), []))
            turn.pieces += pieces
            turn.model, turn.stop = text_at(message, "model"), text_at(message, "stop_reason")
            turn.usage = _claude_usage(message.get("usage")) or turn.usage
            calls.update(call.id for one in pieces for call in one.tool_calls)
    return list(turns.values())


def _chain(lines: list[Any]) -> Iterator[str]:
    """Walk back from the last line. If a parent is not in the file, the line before stands in."""
    places = {one["uuid"]: at for at, one in reversed(list(enumerate(lines)))}
    at = len(lines) - 1
    while at >= 0:
        yield lines[at]["uuid"]
        parent = text_at(lines[at], "parentUuid") or text_at(lines[at], "logicalParentUuid")
        at = min(places.get(parent, at - 1), at - 1)


def _reply_of(line: Any) -> tuple[str, str]:
    """Identify the reply that a line is a piece of."""
    request = text_at(line, "requestId") or text_at(line, "requestRef")
    return text_at(line, "message", "id") or repr(line), request


def _claude_usage(usage: Any) -> Usage | None:
    read, written = (count_at(usage, f"cache_{how}_input_tokens") for how in ("read", "creation"))
    fresh, output = count_at(usage, "input_tokens"), count_at(usage, "output_tokens")
    return Usage(fresh + read + written, output, read, written) if fresh or output else None


def _codex_turns(lines: list[Any]) -> list[_Turn]:
    turns, model = list[_Turn](), ""
    for line in lines:
        kind, payload, time = line.get("type"), line.get("payload") or {}, line.get("timestamp")
        open_reply = turns[-1] if turns and turns[-1].model and not turns[-1].ended else None
        if kind == "turn_context":
            model = text_at(payload, "model") or model
        elif kind == "compacted":
            summary = text_at(payload, "message")
            if (
                turns
                and (text := turns[-1].pieces[-1].text.strip())
                and turns[-1].model
                and text in summary
            ):
                turns.pop()  # the summary's own call, which is no step
            turns.append(_Turn(time, [Message("user", summary)]))
        elif kind == "token_usage_record" or text_at(payload, "type") == "token_count":
            usage = payload.get("usage") or documents.field(payload, "info", "last_token_usage")
            last = next((one for one in reversed(turns) if one.model), None)
            if last and usage and not last.ended:
                last.usage, last.ended = _codex_usage(usage), True
        elif kind == "response_item" and payload.get("role") not in ("system", "developer"):
            for piece in FORMATS["responses"].messages(payload):
                if piece.role == "assistant" and open_reply:
                    open_reply.pieces.append(piece)
                else:
                    by = (model or "unknown") if piece.role == "assistant" else ""
                    turns.append(_Turn(time, [piece], by))
    return turns


def _codex_usage(usage: Any) -> Usage:
    names = ("input", "output", "cached_input", "cache_write_input", "reasoning_output")
    return Usage(*(count_at(usage, f"{name}_tokens") for name in names))


def _with_history(lines: list[Any], path: Path, depth: int = 0) -> list[Any]:
    """Put before a fork's lines those that it inherits, which only its parent's file holds."""
    about = lines[0]["payload"]
    if text_at(about, "parent_thread_id") or documents.field(about, "source", "subagent"):
        raise PassedOver(_OF_A_SUBAGENT)
    if not (base := about.get("history_base")):
        return lines
    parent = re.sub(r"[^\w-]", "", text_at(base, "thread_id"))
    home = next((one for one in path.absolute().parents if one.name == "sessions"), path.parent)
    found = next((one for one in home.rglob(f"*{parent}.jsonl") if parent and one != path), None)
    require(depth < limits.MAX_FORK_DEPTH, f"it is over {limits.MAX_FORK_DEPTH} forks deep")
    require(found, f"it is a fork of the session {parent}, whose log must be beside it")
    assert found is not None
    end = count_at(base, "end_ordinal_exclusive")
    inherited = [one for one in documents.load(found) if not end or count_at(one, "ordinal") < end]
    return [*_with_history(inherited, found, depth + 1), *lines[1:]]
