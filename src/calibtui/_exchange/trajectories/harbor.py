"""The verdict and the task's name that a Harbor trial keeps near its ATIF trajectory."""

from pathlib import Path
from typing import Any, NamedTuple

from calibtui._core.grades import Grade
from calibtui._core.text import one_line
from calibtui._exchange import documents
from calibtui._exchange.documents import number_at, text_at
from calibtui._files.text import read_text

_MOST_BYTES = 1_000_000


class Trial(NamedTuple):
    grade: Grade
    task: str
    task_set: str


def trial_of(trajectory: Path) -> Trial | None:
    """Read the trial that holds this file, in its own folder or in agent/."""
    folder = trajectory.absolute().parent
    folder = (
        folder.parent if folder.name == "agent" and not (folder / "verifier").is_dir() else folder
    )
    if not (folder / "verifier").is_dir():
        return None
    result = _load(folder / "result.json")
    grade, fault = _grade(folder / "verifier"), text_at(result, "exception_info", "exception_type")
    if fault == "AgentTimeoutError" and grade.outcome == "fail":
        grade = Grade("fail", "timeout", grade.detail)
    elif fault and grade.outcome != "pass":
        grade = Grade("error", "environment", f"Its trial ended in {one_line(fault, 80)}.")
    return Trial(grade, text_at(result, "task_name"), text_at(result, "source"))


def _grade(verifier: Path) -> Grade:
    text, named = verifier / "reward.txt", _load(verifier / "reward.json")
    if text.is_file():
        said = read_text(text, _MOST_BYTES).strip()
    else:
        values = list(named.values()) if isinstance(named, dict) else []
        said = values[0] if len(values) == 1 else documents.field(named, "reward")
    reward = number_at([said], 0)
    if reward in (0, 1):
        return Grade(
            "pass" if reward else "fail",
            "" if reward else "tests",
            f"Harbor's reward is {reward:g}.",
        )
    if reward is None:
        return Grade("ungraded", detail="Its Harbor trial has no reward that can be read.")
    return Grade("ungraded", detail=f"Harbor's reward is {reward:g}, which is neither 0 nor 1.")


def _load(path: Path) -> Any:
    return documents.load_related(path, "a file of its trial") if path.is_file() else None
