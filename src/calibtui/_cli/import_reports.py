"""What an import found in each file, as records and as lines."""

from collections import Counter
from pathlib import Path
from typing import Any

from calibtui._core.episode import short_id
from calibtui._core.text import counted, printable
from calibtui._core.timeline import verdict
from calibtui._exchange.tables.reading import Table
from calibtui._store.bulk import Stored
from calibtui._store.transfer import Added, Bundle

_SKIPS_NAMED = 3


def bundle_report(path: Path, read: Bundle, added: Added) -> dict[str, Any]:
    grades = [verdict(recording.events) for recording in read.recordings]
    disputes = [
        f"Episode {short_id(episode)} is stored with the opposite verdict, which is kept."
        for episode in added.disputed
    ]
    return {
        "file": str(path),
        "format": read.recordings[0].episode.imported_from,
        "episodes": [recording.episode.id for recording in read.recordings],
        "outcomes": dict(Counter(grade.outcome for grade in grades if grade).most_common()),
        "added": len(added.added),
        "repeated": len(added.repeated),
        "graded": len(added.graded),
        "warnings": [*read.warnings, *disputes],
    }


def table_report(path: Path, table: Table, stored: Stored) -> dict[str, Any]:
    warnings = list(table.warnings)
    if stored.retried:
        warnings.append(
            f"Kept {counted(stored.retried, 'further attempt')} at tasks that the same participant "
            "has in another table. If this is a corrected copy, import it into a new database."
        )
    if stored.clashes:
        warnings.append(
            f"{counted(len(stored.clashes), 'task id')}, such as {stored.clashes[0]}, came with "
            "two different questions. Import each set of tasks with its own --task-set NAME."
        )
    copied = ("format", "columns", "scale", "rows", "missing", "no_outcome", "outcomes")
    return {
        "file": str(path),
        **{name: getattr(table, name) for name in copied},
        "episodes": stored.added + stored.repeated,
        "added": len(stored.added),
        "repeated": len(stored.repeated),
        "graded": 0,
        "warnings": warnings,
    }


def totals_of(reports: list[dict[str, Any]]) -> dict[str, int]:
    return {key: sum(report[key] for report in reports) for key in ("added", "repeated", "graded")}


def print_reports(reports: list[dict[str, Any]], skipped: dict[Path, str]) -> None:
    lines, told = [], ""
    for report in reports:
        episodes = report["episodes"]
        which = counted(len(episodes), "episode")
        if "rows" in report:
            which = f"{counted(report['rows'], 'row')}, {which}"
        elif len(episodes) == 1:
            which = f"episode {short_id(episodes[0])}"
        tally = ", ".join(f"{count} {outcome}" for outcome, count in report["outcomes"].items())
        tally = f" ({tally})" if tally else ""
        gaps = _gaps(report) if "rows" in report else ""
        lines.append(f"{report['file']}: {report['format']}, {which}{tally}{gaps}{_known(report)}")
        if "rows" in report and told != (told := _how_read(report)):
            lines.append(told)
    for why in dict.fromkeys(skipped.values()):
        paths = [str(path) for path in skipped if skipped[path] == why]
        if len(paths) <= _SKIPS_NAMED:
            lines += [f"Skipped {path}: {why}." for path in paths]
        else:
            lines.append(f"Skipped {paths[0]} and {len(paths) - 1} like it: {why}.")
    totals = totals_of(reports)
    lines.append(f"Imported {counted(totals['added'], 'episode')}{_known(totals)}.")
    print(printable("\n".join(lines)))


def _gaps(report: dict[str, Any]) -> str:
    missing = f"; {report['missing']:,} with a missing confidence" if report["missing"] else ""
    skipped = f"; {report['no_outcome']:,} left out with no outcome" if report["no_outcome"] else ""
    return missing + skipped


def _how_read(report: dict[str, Any]) -> str:
    columns = [
        field if field == name else f"{field}={name}" for field, name in report["columns"].items()
    ]
    return f"  Read {', '.join(columns)}; scale 0 to {report['scale']:g}."


def _known(counts: dict[str, Any]) -> str:
    repeated = f"; {counts['repeated']:,} already there" if counts["repeated"] else ""
    graded = f"; {counts['graded']:,} given the verdict it lacked" if counts["graded"] else ""
    return repeated + graded
