"""The Agent Trajectory Interchange Format, versions 1.x. Only Harbor keeps a verdict beside it."""

import re
from pathlib import Path
from typing import Any

from calibtui._core.grades import Grade
from calibtui._core.messages import Usage
from calibtui._core.text import dollars, headline, one_line
from calibtui._core.timeline import spend_of
from calibtui._exchange import documents, limits
from calibtui._exchange.checking import require
from calibtui._exchange.documents import count_at, field, list_at, number_at, text_at
from calibtui._exchange.trajectories.harbor import trial_of
from calibtui._exchange.trajectories.transcript import Call, Transcript, content_id
from calibtui._providers.relay.formats import text_of
from calibtui._store.transfer import Bundle

NAME = "ATIF"

_PART_NUMBER = re.compile(r"\.cont-\d+(?=\.json$)")


def is_trajectory(document: Any) -> bool:
    return text_at(document, "schema_version").startswith(NAME)


def read_trajectory(document: dict[str, Any], path: Path) -> Bundle:
    """Read a trajectory.

    A run that goes on in other files is one episode, whichever of them is given.
    """
    first = path.with_name(_PART_NUMBER.sub("", path.name))
    parts = _parts(_load(first), first) if first != path and first.is_file() else {}
    if path not in parts:
        parts = _parts(document, path)
    head, last = next(iter(parts.values())), next(reversed(parts.values()))
    steps = [step for part in parts.values() for step in part["steps"]]
    transcript = _transcript(steps)
    agent = text_at(head, "agent", "name") or NAME
    models = [text_at(head, "agent", "model_name"), *(text_at(s, "model_name") for s in steps)]
    solver = next(filter(None, models), f"{agent} (model unknown)")
    asked = [step for step in steps if step["source"] == "user"]
    task = text_of(asked[0].get("message")) if asked else transcript.prompt
    trial = trial_of(path)
    recording = transcript.recording(
        trial.grade if trial else Grade("ungraded", detail="An ATIF trajectory holds no verdict."),
        identity=[NAME, solver, head.get("session_id"), head.get("trajectory_id"), steps],
        run=[NAME, solver, agent, field(head, "agent", "version")],
        solver=solver,
        task_set=(trial.task_set or "harbor") if trial else agent,
        task=(trial.task if trial else "") or content_id(task)[:8],
        agent=(agent, text_at(head, "agent", "version")) if trial else ("", ""),
        title=headline(task, "Task Description:", "NEW TASK DESCRIPTION ---------------------"),
    )
    warnings = []
    if rest := text_at(last, "continued_trajectory_ref"):
        warnings.append(f"It goes on in {one_line(rest, 80)}, which is not beside it.")
    if field(head, "agent", "extra", "continuation_index"):
        warnings.append("It continues a trajectory that is not beside it.")
    total = number_at(last, "final_metrics", "total_cost_usd") or 0
    counted = spend_of(recording.events).known_cost
    if counted is not None and total > counted * 1.001:
        warnings.append(
            f"Its steps cost {dollars(counted)} of a total of {dollars(total)}. "
            "The rest, such as sub-agents' work, is not counted."
        )
    about = one_line(f"An ATIF trajectory of {solver} in {agent}.")
    return Bundle((recording,), about=about, warnings=tuple(warnings))


def _parts(document: Any, path: Path) -> dict[Path, Any]:
    parts: dict[Path, Any] = {}
    room = limits.MAX_UNPACKED_BYTES
    while True:
        version = text_at(document, "schema_version")
        require(
            version.startswith(f"{NAME}-v1."),
            f"{path.name} is {version or 'not ATIF'}, and this calibtui reads {NAME}-v1",
        )
        require(list_at(document, "steps"), f"{path.name} holds no steps")
        parts[path] = document
        following = _following(text_at(document, "continued_trajectory_ref"), path)
        if following is None:
            return parts
        require(following not in parts, "its continuations go round in a circle")
        path, document = following, _load(following)
        room -= len(str(document))
        require(room >= 0, "its continuations are too large together")


def _following(reference: str, path: Path) -> Path | None:
    """Find the file that continues a run. It is in the same folder, whatever path is given."""
    name = reference.replace("\\", "/").rpartition("/")[2]
    if not name.endswith(".json") or "\0" in name or len(name) > 120:
        return None
    prefix = path.name.rpartition("trajectory")[0]  # copies are often renamed with one
    candidates = (path.with_name(prefix + name), path.with_name(name))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _load(path: Path) -> Any:
    return documents.load_related(path, "its other part")


def _transcript(steps: list[Any]) -> Transcript:
    transcript = Transcript()
    said: set[tuple[str, str]] = set()
    for step in steps:
        source, text = text_at(step, "source"), text_of(field(step, "message"))
        require(source in ("system", "user", "agent"), "a step is not from system, user or agent")
        time, copied = step.get("timestamp"), step.get("is_copied_context")
        if copied and (source, text) in said:
            continue
        said.add((source, text))
        calls = [
            Call(text_at(c, "tool_call_id"), text_at(c, "function_name"), field(c, "arguments"))
            for c in list_at(step, "tool_calls")
        ]
        acted = source == "agent" and not copied
        if acted:
            transcript.act(
                text,
                calls,
                reasoning=text_at(step, "reasoning_content"),
                usage=_usage(step.get("metrics")),
                cost=number_at(step, "metrics", "cost_usd"),
                model=text_at(step, "model_name"),
                time=time,
            )
        elif source == "agent":
            transcript.quote(text, calls)
        elif source == "system" and not transcript.has_task:
            transcript.instruct(text, time)
        else:
            transcript.tell(text, time)
        for result in list_at(step, "observation", "results"):
            content = text_of(field(result, "content"))
            if not acted:
                transcript.tell(content)
            elif not content and field(result, "subagent_trajectory_ref"):
                transcript.result(text_at(result, "source_call_id"), "[a sub-agent's trajectory]")
            else:
                transcript.result(text_at(result, "source_call_id"), content)
    return transcript


def _usage(metrics: Any) -> Usage | None:
    if None in (number_at(metrics, "prompt_tokens"), number_at(metrics, "completion_tokens")):
        return None
    usage = Usage(
        count_at(metrics, "prompt_tokens"),
        count_at(metrics, "completion_tokens"),
        count_at(metrics, "cached_tokens"),
        count_at(metrics, "extra", "cache_creation_input_tokens"),
        count_at(metrics, "extra", "reasoning_tokens"),
    )
    return usage if usage.input_tokens or usage.output_tokens else None
