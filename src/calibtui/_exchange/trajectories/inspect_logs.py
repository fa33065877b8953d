"""Reads Inspect's logs, `.eval` and `.json`: an episode for each sample and epoch."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from calibtui._core.events import Finished
from calibtui._core.grades import Grade
from calibtui._core.messages import Usage
from calibtui._core.text import counted, headline, one_line
from calibtui._exchange import limits
from calibtui._exchange.checking import UnknownKind, require
from calibtui._exchange.documents import Archive, count_at, field, list_at, number_at, text_at
from calibtui._exchange.trajectories.transcript import Call, Transcript
from calibtui._providers.relay.formats import text_of
from calibtui._store.transfer import Bundle, Recording

NAME = "Inspect"

_NEWEST_VERSION = 2
_HEADERS = ("header.json", "_journal/start.json")  # a run that never ended has only the second
_REFERENCES = ("attachment://", "tc://")


def is_log(document: Any) -> bool:
    return bool(text_at(document, "eval", "task") and text_at(document, "eval", "model"))


def read_log(document: dict[str, Any]) -> Bundle:
    return _read(document, list_at(document, "samples"))


def read_archive(archive: Archive) -> Bundle:
    header = next((archive.document(name) for name in _HEADERS if name in archive.names), None)
    if not is_log(header):
        raise UnknownKind("it is a zip archive, but not an Inspect log")
    names = [n for n in archive.names if n.startswith("samples/") and n.endswith(".json")]
    require(
        not any(name.endswith("/sample.json") for name in names),
        "its samples are in Inspect's chunked layout, which cannot be read: "
        "convert it with `inspect log convert --to json`",
    )
    return _read(header, map(archive.document, names))


def _read(header: Any, samples: Iterable[Any]) -> Bundle:
    version = count_at(header, "version")
    require(
        version <= _NEWEST_VERSION,
        f"it is a version {version} Inspect log, and this calibtui reads up to {_NEWEST_VERSION}",
    )
    spec, attachments = header["eval"], _Attachments()
    read: list[tuple[tuple[object, ...], Recording, Scoring]] = []
    for sample in samples:
        name = field(sample, "id")
        require(isinstance(name, int | str), "a sample's id is not text or a whole number")
        require(len(read) < limits.MAX_EPISODES, f"it has over {limits.MAX_EPISODES:,} samples")
        order = (isinstance(name, str), name, count_at(sample, "epoch"))
        read.append((order, _recording(spec, sample, attachments), scoring_of(sample)))
    if not read:
        raise UnknownKind("it is an Inspect log that holds no samples")
    read.sort(key=lambda entry: entry[0])
    scales = scales_in(scoring for _, _, scoring in read)
    recordings = tuple(_with_grade(r, grade_of(scoring, scales)) for _, r, scoring in read)
    status = one_line(text_at(header, "status"), 20) or "started"
    warnings = [f"The run's status is '{status}', so samples may be missing."] * (
        status != "success"
    )
    if attachments.missing:
        warnings.append(f"It lacks {counted(attachments.missing, 'attachment')}.")
    about = one_line(f"An Inspect log of {spec['model']} on {spec['task']}.")
    return Bundle(recordings, about=about, warnings=tuple(warnings))


def _with_grade(recording: Recording, grade: Grade) -> Recording:
    *events, end = recording.events
    return replace(recording, events=(*events, Finished(step=end.step, at=end.at, grade=grade)))


class _Attachments:
    """Inspect keeps long text once and refers to it, so a small file can stand for a great deal."""

    def __init__(self) -> None:
        self.missing = 0
        self._room = limits.MAX_UNPACKED_BYTES

    def resolved(self, value: Any, sample: Any) -> Any:
        if isinstance(value, list):
            return [self.resolved(item, sample) for item in value]
        if isinstance(value, dict):
            if value.get("type") in ("image", "audio", "video") and value["type"] in value:
                return {"type": value["type"]}
            return {key: self.resolved(item, sample) for key, item in value.items()}
        if not (isinstance(value, str) and value.startswith(_REFERENCES)):
            return value
        text = field(sample, "attachments", value.partition("://")[2])
        if not isinstance(text, str):
            self.missing += 1
            return value
        self._room -= len(text)
        require(self._room >= 0, "its attachments expand to more text than can be imported")
        return text


def _recording(spec: Any, sample: Any, attachments: _Attachments) -> Recording:
    given = attachments.resolved(sample.get("input"), sample)
    inputs = given if isinstance(given, list) else [{"role": "user", "content": given}]
    messages = attachments.resolved(list_at(sample, "messages"), sample) or inputs
    events = list_at(sample, "events") or list_at(sample, "transcript", "events")
    began = sample.get("started_at") or field(events, 0, "timestamp") or spec.get("created")
    transcript = Transcript(began)
    generations = _generations(events, sample, attachments)
    tool_events = {text_at(e, "id"): e for e in events if field(e, "event") == "tool"}
    for message in messages:
        role, text = text_at(message, "role"), text_of(field(message, "content"))
        require(role, f"a message of sample {sample['id']} has no role")
        if role == "system":
            transcript.instruct(text)
        elif role == "assistant" and message.get("source") == "input":
            transcript.quote(text, _calls(message))
        elif role == "assistant":
            waiting = generations.get(_key(message))
            _act(transcript, message, waiting.popleft() if waiting else None)
        elif role == "tool":
            call = text_at(message, "tool_call_id")
            error = text_at(message, "error", "message") or text_at(message, "tool_error")
            text = "\n".join(filter(None, [error, text]))
            transcript.result(call, text, failed=bool(error), time=_end_of(tool_events.get(call)))
        else:
            transcript.tell(text)
    name, epoch = str(sample["id"]), count_at(sample, "epoch") or 1
    asked = [field(message, "content") for message in inputs if field(message, "role") == "user"]
    title = headline(text_of(asked[-1]) if asked else transcript.prompt)
    # A retry copies the samples that had finished into a new log, under the same task id.
    said = [text_of(field(message, "content")) for message in messages]
    attempt = text_at(sample, "uuid") or [spec.get("task_id") or spec.get("created"), said]
    return transcript.recording(
        Grade("ungraded"),
        identity=[NAME, spec["model"], spec["task"], name, epoch, attempt],
        run=[NAME, spec.get("task_id") or spec.get("created"), spec["model"], spec["task"]],
        solver=spec["model"],
        task_set=spec["task"],
        task=name,
        title=title + (f" (epoch {epoch})" if epoch > 1 else ""),
        ended=sample.get("completed_at") or (_end_of(events[-1]) if events else None),
    )


def _generations(
    events: list[Any], sample: Any, attachments: _Attachments
) -> dict[str, deque[Any]]:
    """Index the model events by the message that each produced. A scorer's match no message."""
    found: dict[str, deque[Any]] = defaultdict(deque)
    for event in events:
        message = field(event, "output", "choices", 0, "message")
        if field(event, "event") == "model" and message:
            known = message if text_at(message, "id") else attachments.resolved(message, sample)
            found[_key(known)].append(event)
    return found


def _key(message: Any) -> str:
    """Identify a message by its id, or in older logs by its content."""
    calls = [call.id for call in _calls(message)]
    return text_at(message, "id") or json.dumps([text_of(field(message, "content")), calls])


def _calls(message: Any) -> list[Call]:
    return [
        Call(text_at(call, "id"), text_at(call, "function"), field(call, "arguments"))
        for call in list_at(message, "tool_calls")
    ]


def _act(transcript: Transcript, message: Any, event: Any) -> None:
    parts = list_at(message, "content")
    hosted = [part for part in parts if field(part, "type") == "tool_use"]  # run by the provider
    thoughts = [
        text_at(part, "summary") if part.get("redacted") else text_at(part, "reasoning")
        for part in parts
        if field(part, "type") == "reasoning"
    ]
    spoken = [part for part in parts if field(part, "type") != "tool_use"]
    calls = [Call(text_at(p, "id"), text_at(p, "name"), p.get("arguments")) for p in hosted]
    output = field(event, "output")
    transcript.act(
        text_of(spoken if parts else message.get("content")),
        [*calls, *_calls(message)],
        reasoning="\n\n".join(filter(None, [text_at(message, "reasoning"), *thoughts])),
        stop=text_at(output, "choices", 0, "stop_reason"),
        usage=_usage(field(output, "usage")),
        cost=number_at(output, "usage", "total_cost"),
        model=text_at(message, "model") or text_at(output, "model"),
        time=_end_of(event),
    )
    for part in hosted:
        error = text_at(part, "error")
        transcript.result(text_at(part, "id"), error or text_at(part, "result"), failed=bool(error))


def _usage(counts: Any) -> Usage | None:
    """Whether cached and reasoning tokens are counted apart varies; the total tells which."""
    given, written = count_at(counts, "input_tokens"), count_at(counts, "output_tokens")
    cache_read = count_at(counts, "input_tokens_cache_read")
    cache_write = count_at(counts, "input_tokens_cache_write")
    cached, reasoning = cache_read + cache_write, count_at(counts, "reasoning_tokens")
    if None in (number_at(counts, "input_tokens"), number_at(counts, "output_tokens")):
        return None
    if not (given or written or cached):  # what a server that counts nothing leaves
        return None
    rest = count_at(counts, "total_tokens") - given - written
    if rest in (cached, cached + reasoning) or cached > given:
        given, rest = given + cached, rest - cached
    if rest == reasoning:
        written += reasoning
    return Usage(given, written, cache_read, cache_write, reasoning)


def _end_of(event: Any) -> Any:
    return field(event, "completed") or field(event, "timestamp")


_WORDS = {"c": True, "yes": True, "true": True, "i": False, "n": False, "no": False, "false": False}
_LIMIT_REASONS = {
    "message": "out of steps",
    "turn": "out of steps",
    "time": "timeout",
    "working": "timeout",
    "token": "truncated",
    "context": "truncated",
}


class Scoring(NamedTuple):
    values: dict[str, Any]  # by scorer
    error: str
    limit: str
    invalidated: bool


def scoring_of(sample: dict[str, Any]) -> Scoring:
    scores = sample.get("scores") or {"score": sample.get("score")}  # the first version had one
    values: dict[str, Any] = {}
    for scorer, score in scores.items() if isinstance(scores, dict) else ():
        value = field(score, "value")
        if isinstance(value, dict):
            values |= {f"{scorer}.{key}": part for key, part in value.items()}
        elif score is not None:
            values[scorer] = value
    error = sample.get("error")
    message = (text_at(error, "message") or "The sample ended in an error.") if error else ""
    return Scoring(
        values, message, text_at(sample, "limit", "type"), bool(sample.get("invalidation"))
    )


def scales_in(scorings: Iterable[Scoring]) -> set[str]:
    """Find the scorers that gave a number other than 0 or 1. Their 1 may be the worst of ten."""
    return {
        scorer
        for scoring in scorings
        for scorer, value in scoring.values.items()
        if (number := _number(value)) not in (None, 0, 1)
        and number == number  # NaN marks a sample that was not scored
    }


def grade_of(scoring: Scoring, scales: set[str]) -> Grade:
    if scoring.error:
        return Grade("error", "environment", one_line(scoring.error))
    said = one_line(", ".join(f"{scorer} = {value}" for scorer, value in scoring.values.items()))
    said += f"; the {one_line(scoring.limit)} limit was reached" if scoring.limit else ""
    verdicts = {
        None if scorer in scales else _verdict(value) for scorer, value in scoring.values.items()
    }
    if scoring.invalidated:
        return Grade("ungraded", detail="The sample is marked as invalid in its log.")
    if not verdicts:
        return Grade("ungraded", detail=f"The log holds no score for this sample{said}.")
    if scales & scoring.values.keys():
        return Grade("ungraded", detail=f"Scored on a scale, not as pass or fail: {said}.")
    if None in verdicts:
        return Grade("ungraded", detail=f"The score is neither pass nor fail: {said}.")
    if len(verdicts) > 1:
        return Grade("ungraded", detail=f"The scorers disagree: {said}.")
    if True in verdicts:
        return Grade("pass", detail=f"Scored {said}.")
    wrong = "no answer" if "N" in scoring.values.values() else "wrong answer"
    return Grade("fail", _LIMIT_REASONS.get(scoring.limit, wrong), f"Scored {said}.")


def _verdict(value: Any) -> bool | None:
    if isinstance(value, str) and value.lower() in _WORDS:
        return _WORDS[value.lower()]
    number = _number(value)
    return number == 1 if number in (0, 1) else None


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None
