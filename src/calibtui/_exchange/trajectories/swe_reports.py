"""The SWE-bench grading report of a trajectory: beside it, or elsewhere in its submission."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from calibtui._core.grades import Grade, TestResult
from calibtui._exchange import documents
from calibtui._exchange.checking import Unusable
from calibtui._exchange.documents import field, list_at

_ENDING = re.compile(r"(\.traj)?(\.jsonl?)?(\.gz)?$", re.IGNORECASE)


def stem_of(trajectory: Path) -> str:
    return _ENDING.sub("", trajectory.name, count=1)


def is_report(document: Any) -> bool:
    """Whether it is a grading report, bare or under its instance's id."""
    if not isinstance(document, dict):
        return False
    return any(
        isinstance(field(entry, "resolved"), bool) for entry in (document, *document.values())
    )


def reported_grade(trajectory: Path, instance: str, *, no_patch: bool = False) -> Grade | None:
    """Find a trajectory's grade. `no_patch` means that the trajectory says it submitted nothing."""
    own = trajectory.with_name(f"{stem_of(trajectory)}.report.json")
    if own.is_file():
        document = _load(own)
        report = field(document, instance) or document
        if not isinstance(field(report, "resolved"), bool):
            raise Unusable(f"{own.name} does not say whether {instance} was resolved")
        return _grade(report)
    places = [trajectory.with_name("report.json")]
    submission = _submission_of(trajectory)
    if submission and re.fullmatch(r"\w[\w.-]{0,200}", instance):
        logs = submission / "logs"
        places += [logs / instance / "report.json", submission / "per_instance_details.json"]
    # Under these names a report could be about any trajectory, so it must name the instance.
    for place in filter(Path.is_file, places):
        report = field(_load(place), instance)
        if isinstance(field(report, "resolved"), bool):
            return _grade(report)
    if submission is None:
        return None
    results = submission / "results" / "results.json"
    lists = _load(results) if results.is_file() else None
    if isinstance(field(lists, "resolved"), list) and instance not in list_at(lists, "no_logs"):
        unmade = instance in list_at(lists, "no_generation")
        return _grade({"resolved": instance in list_at(lists, "resolved"), "patch_is_None": unmade})
    # The harness writes no report of an empty patch, and leaving those out would flatter.
    return Grade("fail", "no answer", "No patch was submitted.") if no_patch else None


def _submission_of(trajectory: Path) -> Path | None:
    """Find the graded folder that has it as trajs/ID.traj.json or trajs/ID/ID.traj.json."""
    for folder in trajectory.absolute().parents[:2]:
        graded = ("logs", "results", "per_instance_details.json")
        if folder.name == "trajs" and any((folder.parent / name).exists() for name in graded):
            return folder.parent
    return None


def _load(path: Path) -> Any:
    status = path.stat()
    return _loaded(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)  # a submission's summary serves all of its trajectories
def _loaded(path: Path, *version: int) -> Any:
    return documents.load_related(path, "its report")


def _grade(report: Any) -> Grade:
    tests = tuple(
        TestResult(str(name), "passed" if result == "success" else "failed")
        for group in ("FAIL_TO_PASS", "PASS_TO_PASS")
        for result in ("failure", "success")
        for name in list_at(report, "tests_status", group, result)
    )
    if report["resolved"]:
        return Grade("pass", detail="Resolved, says its report.", tests=tests)
    if report.get("patch_is_None") or report.get("patch_exists") is False:
        return Grade("fail", "no answer", "There was no patch, says its report.")
    if report.get("patch_successfully_applied") is False:
        return Grade("fail", "tests", "The patch did not apply, says its report.")
    return Grade("fail", "tests", "Not resolved, says its report.", tests)
