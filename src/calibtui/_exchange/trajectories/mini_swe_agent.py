"""mini-swe-agent's trajectories: version 1's bash fences, and version 2's tool calls."""

import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from calibtui._core.grades import Grade
from calibtui._core.messages import Usage
from calibtui._core.text import headline, one_line, size_of
from calibtui._exchange.checking import require
from calibtui._exchange.documents import count_at, field, list_at, number_at, text_at
from calibtui._exchange.trajectories.swe_reports import reported_grade, stem_of
from calibtui._exchange.trajectories.transcript import Call, Transcript, content_id
from calibtui._providers.relay.formats import text_of
from calibtui._store.transfer import Bundle

NAME = "mini-swe-agent"

_FENCES = (
    ("```bash", "\n```"),
    ("```mswea_bash_command", "\n```"),
    ("<mswea_bash_command>", "</mswea_bash_command>"),
)
_RETURN_CODE = re.compile(r'<returncode>(-?\d{1,9})<|\{\s*"returncode":\s*(-?\d{1,9})')
_TASK_MARKERS = ("Consider the following PR description:", "Please solve this issue:")
# The exit statuses that are the agent's own doing, with the reason each gives to a failure.
# Any other is the name of an exception in the harness.
_ENDINGS = {
    "": "",
    "Submitted": "",
    "LimitsExceeded": "out of steps",
    "TimeExceeded": "timeout",
    "RepeatedFormatError": "no answer",
    "ContextWindowExceededError": "truncated",
}


def is_trajectory(document: Any) -> bool:
    if text_at(document, "trajectory_format").startswith(NAME):
        return True
    return bool(list_at(document, "messages") and field(document, "info", "model_stats"))


def read_trajectory(document: dict[str, Any], path: Path) -> Bundle:
    version = text_at(document, "trajectory_format") or f"{NAME}-1"
    require(
        version.removeprefix(f"{NAME}-").partition(".")[0] == "1",
        f"it is in the format {version}, and this calibtui reads {NAME}-1",
    )
    messages, info = list_at(document, "messages"), document.get("info")
    require(messages, "it holds no messages")
    status = text_at(info, "exit_status")
    transcript = _transcript(messages, status)
    config = field(info, "config")
    answering = (text_at(_response(message), "model") for message in messages)
    solver = text_at(config, "model", "model_name") or next(filter(None, answering), "unknown")
    instance = text_at(document, "instance_id")
    no_patch = bool(status) and not text_at(info, "submission").strip()
    reported = reported_grade(path, instance or stem_of(path), no_patch=no_patch)
    recording = transcript.recording(
        _grade(status, reported),
        identity=[NAME, solver, instance, messages],
        run=[NAME, solver, field(config, "agent", "system_template"), field(info, "mini_version")],
        solver=solver,
        task_set=NAME,
        task=instance or content_id(transcript.prompt)[:8],
        title=headline(transcript.prompt, *_TASK_MARKERS),
        budget=count_at(config, "agent", "step_limit"),
    )
    unreported = "It has no verdict: neither NAME.report.json nor logs/NAME/report.json was found."
    about = one_line(f"A mini-swe-agent run of {solver}.")
    return Bundle((recording,), about=about, warnings=() if reported else (unreported,))


def _grade(status: str, reported: Grade | None) -> Grade:
    if reported and reported.outcome == "pass":
        return reported
    if status not in _ENDINGS:
        return Grade("error", "environment", one_line(f"The run ended with {status}."))
    if reported:
        return replace(reported, reason=_ENDINGS[status] or reported.reason)
    ending = f"ended as {status}" if status else "had not ended"
    return Grade("ungraded", detail=f"The run {ending}, and no grading report was beside it.")


def _transcript(messages: list[Any], status: str) -> Transcript:
    transcript = Transcript()
    for message in messages:
        role = text_at(message, "role") or text_at(message, "type") or text_at(message, "object")
        require(role, "one of its messages has no role")
        text, time = text_of(message.get("content")), _time_of(message)
        extra = message.get("extra")
        last = message is messages[-1]
        if role in ("assistant", "response"):
            _act(transcript, message, runs=True)
        elif role in ("system", "developer"):
            transcript.instruct(text, time)
        elif role == "function_call_output":
            _result(
                transcript, message, text_at(message, "call_id"), text_of(message.get("output"))
            )
        elif role == "tool":
            _result(transcript, message, text_at(message, "tool_call_id"), text)
        elif field(extra, "interrupt_type") == "FormatError":
            _rejected_turn(transcript, extra)
            transcript.tell(text, time)
        elif last and status == "Submitted" and transcript.unanswered:
            transcript.result("", text, summary="submitted", time=time)
        elif role == "exit":  # the agent is never shown it
            continue
        elif transcript.unanswered and not field(extra, "interrupt_type"):
            _result(transcript, message, "", text)
        else:
            transcript.tell(text, time)
    return transcript


def _rejected_turn(transcript: Transcript, extra: Any) -> None:
    """Recover a reply that version 2 could not use, and kept only inside its error message."""
    response = field(extra, "response")
    reply = field(response, "choices", 0, "message") or response
    if not isinstance(reply, dict):
        reply = {"content": text_at(extra, "model_response")}
    if isinstance(response, dict) or reply["content"]:
        _act(transcript, {**reply, "extra": extra}, runs=False)
        transcript.unanswered.clear()


def _act(transcript: Transcript, message: dict[str, Any], *, runs: bool) -> None:
    response, items = _response(message), list_at(message, "output")  # the Responses API's items
    said = [text_of(item.get("content")) for item in items if field(item, "type") == "message"]
    text = "\n".join(said) or text_of(message.get("content"))
    calls = [
        Call(text_at(c, "id"), text_at(c, "function", "name"), field(c, "function", "arguments"))
        for c in list_at(message, "tool_calls")
    ] + [
        Call(text_at(item, "call_id"), text_at(item, "name"), item.get("arguments"))
        for item in items
        if field(item, "type") == "function_call"
    ]
    if runs and not calls:
        text, calls = _written_commands(text, field(message, "extra", "actions"))
    thoughts = [
        text_at(source, name)
        for source in (message, field(response, "choices", 0, "message"))
        for name in ("reasoning_content", "reasoning")
    ]
    summaries = [text_of(i.get("summary")) for i in items if field(i, "type") == "reasoning"]
    transcript.act(
        text,
        calls,
        reasoning=next(filter(None, thoughts), "\n\n".join(filter(None, summaries))),
        stop=text_at(response, "choices", 0, "finish_reason")
        or text_at(response, "incomplete_details", "reason"),
        usage=_usage(field(response, "usage")),
        # The harness records a cost of 0 where it could not find the price.
        cost=number_at(message, "extra", "cost") or number_at(response, "usage", "cost"),
        model=text_at(response, "model"),
        time=_time_of(message),
    )


def _written_commands(text: str, actions: Any) -> tuple[str, list[Call]]:
    """Split a reply into its text and its fenced command. With two or more fences, none was run."""
    recorded = (
        [text_at(action, "command") for action in actions] if isinstance(actions, list) else None
    )
    for opening, closing in _FENCES:
        found = _fenced(text, opening, closing)
        if len(found) == 1 and recorded in (None, [found[0][0]]):
            command, start, end = found[0]
            rest = f"{text[:start].rstrip()}\n\n{text[end:].lstrip()}".strip()
            return rest, [Call("", "bash", {"command": command})]
    return text, [Call("", "bash", {"command": command}) for command in recorded or ()]


def _fenced(text: str, opening: str, closing: str) -> list[tuple[str, int, int]]:
    """Find up to two blocks and their spans. A lazy pattern would be quadratic on unclosed ones."""
    line_end = r"[^\S\n]*(?=\n)" if closing.startswith("\n") else ""
    opener = re.compile(re.escape(opening) + line_end)
    found: list[tuple[str, int, int]] = []
    position = 0
    while len(found) < 2 and (start := opener.search(text, position)):
        end = text.find(closing, start.end() + bool(line_end))
        if end < 0:
            break
        position = end + len(closing)
        found.append((text[start.end() : end].strip(), start.start(), position))
    return found


def _result(transcript: Transcript, message: Any, call: str, text: str) -> None:
    stated = _RETURN_CODE.match(text.lstrip())
    code = count_at(message, "extra", "returncode") or (
        int(stated[1] or stated[2]) if stated else 0
    )
    raw = field(message, "extra", "raw_output")
    if not isinstance(raw, str):
        _, opened, rest = text.partition("<output>")
        raw = rest.rpartition("</output>")[0] if opened else text
    summary = f"exit {code}" if code else size_of(raw)
    transcript.result(call, text, failed=bool(code), summary=summary, time=_time_of(message))


def _response(message: Any) -> Any:
    return field(message, "extra", "response") or message


def _time_of(message: Any) -> Any:
    stamped = field(message, "extra", "timestamp") or field(message, "timestamp")
    return stamped or field(_response(message), "created")


def _usage(counts: Any) -> Usage | None:
    chat = number_at(counts, "prompt_tokens") is not None
    given, written = ("prompt", "completion") if chat else ("input", "output")
    if None in (number_at(counts, f"{given}_tokens"), number_at(counts, f"{written}_tokens")):
        return None
    usage = Usage(
        count_at(counts, f"{given}_tokens"),
        count_at(counts, f"{written}_tokens"),
        count_at(counts, f"{given}_tokens_details", "cached_tokens"),
        count_at(counts, "cache_creation_input_tokens"),
        count_at(counts, f"{written}_tokens_details", "reasoning_tokens"),
    )
    return usage if usage.input_tokens or usage.output_tokens else None
