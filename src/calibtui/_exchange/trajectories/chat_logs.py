"""Runs saved as plain chat messages with a verdict beside them, as tau-bench's are.

Only the messages and the fields named here are read. The rest of a record often holds the answer.
"""

from collections import Counter
from pathlib import Path
from typing import Any

from calibtui._core.grades import Grade
from calibtui._core.text import counted, headline, one_line
from calibtui._exchange import limits
from calibtui._exchange.checking import require
from calibtui._exchange.documents import field, text_at
from calibtui._exchange.tables.columns import likeness
from calibtui._exchange.tables.rows import DEFAULT_TASK_SET, ImportOptions
from calibtui._exchange.trajectories.swe_reports import reported_grade, stem_of
from calibtui._exchange.trajectories.transcript import Transcript, content_id
from calibtui._providers.relay.formats import messages_in, text_of
from calibtui._store.transfer import Bundle

NAME = "chat messages"

_MESSAGES = ("messages", "traj", "trajectory", "history", "conversation", "conversations")
_VERDICTS = ("resolved", "success", "passed", "solved", "correct", "is_correct", "reward")
_TASKS = ("task_id", "instance_id", "problem_id", "id")
_MODELS = ("model", "model_name", "model_name_or_path")
_TRIALS = ("trial", "attempt", "epoch", "run_id")
_ROLES = {"gpt": "assistant", "model": "assistant", "ai": "assistant", "observation": "tool"}
_WORDS = {"true": 1, "false": 0, "1": 1, "0": 0, "1.0": 1, "0.0": 0}


def runs_in(document: Any) -> list[Any]:
    """Return the runs in a document, if it is one or a list. Runs with confidences are a table."""
    if _are_messages(document):
        return [{"messages": document}]
    runs = document if isinstance(document, list) else [document]
    first = next(filter(_messages_of, runs), None)
    if first is None:
        return []
    nested = [name for value in first.values() if isinstance(value, dict) for name in value]
    return [] if likeness([*first, *nested], {}, "confidence") else runs


def read_runs(runs: list[Any], path: Path, options: ImportOptions) -> Bundle:
    """Read runs. A file of many lends its name to their solver and task set, unless given."""
    require(len(runs) <= limits.MAX_EPISODES, f"it holds over {limits.MAX_EPISODES:,} episodes")
    name = stem_of(path) if len(runs) > 1 else ""
    # A 1 is a pass only if its field holds nothing but passes and failures.
    marks = [key for key in _VERDICTS if all(_mark(run, key) in (0, 1, None) for run in runs)]
    met: Counter[str] = Counter()
    recordings = []
    for number, run in enumerate(runs, 1):
        messages = _messages_of(run)
        crashed = bool(field(run, "error") or field(run, "info", "error"))
        require(messages or crashed, f"its record {number} holds no messages")
        transcript = _transcript(messages)
        model, task = _first(run, _MODELS), _first(run, _TASKS)
        said = content_id(model, task, _first(run, _TRIALS), messages)
        met[said] += 1
        reported = reported_grade(path, task or stem_of(path)) if len(runs) == 1 else None
        solver = options.participant or model or name or "unknown"
        recordings.append(
            transcript.recording(
                reported or _grade(run, marks, crashed=crashed),
                identity=[NAME, options.participant, said, met[said]],
                run=[NAME, solver, name],
                solver=solver,
                task_set=options.task_set or name or DEFAULT_TASK_SET,
                task=task or content_id(transcript.prompt)[:8],
                title=headline(transcript.prompt),
            )
        )
    warnings = []
    if not (options.participant or _first(runs[0], _MODELS)):
        warnings.append(
            f"It names no model, so {'its own name' if name else 'unknown'} is used. "
            "For another, pass --participant NAME."
        )
    about = one_line(f"{counted(len(runs), 'run')} saved as chat messages.")
    return Bundle(tuple(recordings), about=about, warnings=tuple(warnings))


def _are_messages(value: Any) -> bool:
    opening = value[:5] if isinstance(value, list) else []
    return any(_role_of(one) and ("content" in one or "value" in one) for one in opening)


def _role_of(message: Any) -> str:
    return text_at(message, "role") or text_at(message, "from")


def _messages_of(run: Any) -> list[Any]:
    return next((run[key] for key in _MESSAGES if _are_messages(field(run, key))), [])


def _first(run: Any, keys: tuple[str, ...]) -> str:
    return next((str(run[key]) for key in keys if type(field(run, key)) in (str, int)), "")


def _mark(run: Any, key: str) -> object:
    value = field(run, key)
    return _WORDS.get(value.lower(), value) if isinstance(value, str) else value


def _grade(run: Any, marks: list[str], *, crashed: bool) -> Grade:
    said = {key: _mark(run, key) for key in marks if _mark(run, key) is not None}
    verdicts, source = set(said.values()), f"Says its field {' and '.join(said)}."
    if verdicts == {1}:
        return Grade("pass", detail=source)
    if crashed:
        return Grade("error", "environment", "Its record holds an error of the harness.")
    if verdicts == {0}:
        return Grade("fail", "tests", source)
    if verdicts:
        return Grade("ungraded", detail=f"Its fields {' and '.join(said)} disagree.")
    if partial := [key for key in _VERDICTS if _mark(run, key) is not None]:
        return Grade("ungraded", detail=f"The file's {partial[0]} is not only passes and failures.")
    return Grade("ungraded", detail="Its record holds no verdict.")


def _transcript(messages: list[Any]) -> Transcript:
    """Build a transcript from OpenAI's, Anthropic's or ShareGPT's messages."""
    transcript = Transcript()
    for message in messages:
        role = _role_of(message).lower()
        require(role, "one of its messages has no role")
        content = message.get("content", message.get("value"))
        if role in ("system", "developer"):
            transcript.instruct(text_of(content))
            continue
        for one in messages_in(_ROLES.get(role, role), message | {"content": content}):
            transcript.add(one)
    return transcript
