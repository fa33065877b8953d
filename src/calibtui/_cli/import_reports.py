"""What an import found in each file, as records and as lines."""

from collections import Counter
from pathlib import Path
from typing import Any

from calibtui._core.episode import short_id
from calibtui._core.text import counted, one_line, printable
from calibtui._core.timeline import verdict
from calibtui._exchange.tables.reading import Table
from calibtui._store.bulk import Stored
from calibtui._store.transfer import Added, Bundle

_SKIPS_NAMED = 3
_MOST_LINES = 5  # of any one kind; --json has the rest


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
    if stored.namesakes:
        warnings.append(
            "Its participants have the same numbers as those of another table, and are taken for "
            "the same people. If they are not, import it into a database of its own."
        )
    if stored.clashes:
        warnings.append(
            f"{counted(len(stored.clashes), 'task id')}, such as {stored.clashes[0]}, came with "
            "two different questions. Import each set of tasks with its own --task-set NAME."
        )
    copied = ("format", "columns", "rows", "missing", "no_outcome", "outcomes")
    return {
        "file": str(path),
        **{name: getattr(table, name) for name in copied},
        "scale": float(table.scale.top),
        "scale_as_read": str(table.scale),
        "episodes": stored.added + stored.repeated,
        "added": len(stored.added),
        "repeated": len(stored.repeated),
        "graded": 0,
        "warnings": warnings,
    }


def totals_of(reports: list[dict[str, Any]]) -> dict[str, int]:
    return {key: sum(report[key] for report in reports) for key in ("added", "repeated", "graded")}


def warnings_of(reports: list[dict[str, Any]]) -> list[str]:
    """Each is said once, however many files it is true of."""
    files: dict[str, list[str]] = {}
    for report in reports:
        for warning in report["warnings"]:
            files.setdefault(warning, []).append(report["file"])
    lines = [f"{_and_others(paths)}: {warning}" for warning, paths in files.items()]
    return _few(lines, 2 * _MOST_LINES)


def print_reports(reports: list[dict[str, Any]], skipped: dict[Path, str]) -> None:
    lines, told = [], ""
    if len(reports) <= _MOST_LINES:
        for report in reports:
            lines.append(_summary([report]))
            if "rows" in report and told != (told := _how_read(report)):
                lines.append(told)
    else:
        for form in dict.fromkeys(report["format"] for report in reports):
            alike = [report for report in reports if report["format"] == form]
            ways = dict.fromkeys(_how_read(report) for report in alike if "rows" in report)
            lines += [_summary(alike), *_few(list(ways), _MOST_LINES)]
    skips = []
    for why in dict.fromkeys(skipped.values()):
        paths = [str(path) for path in skipped if skipped[path] == why]
        if len(paths) <= _SKIPS_NAMED:
            skips += [f"Skipped {path}: {why}." for path in paths]
        else:
            skips.append(f"Skipped {_and_others(paths)}: {why}.")
    totals = totals_of(reports)
    lines += _few(skips, 2 * _MOST_LINES)
    lines.append(f"Imported {counted(totals['added'], 'episode')}{_known(totals)}.")
    print(printable("\n".join(lines)))


def _summary(reports: list[dict[str, Any]]) -> str:
    """Of files of one format."""
    episodes = [episode for report in reports for episode in report["episodes"]]
    sums = {
        key: sum(report.get(key, 0) for report in reports)
        for key in ("rows", "missing", "no_outcome", "repeated", "graded")
    }
    which = counted(len(episodes), "episode")
    if "rows" in reports[0]:
        which = f"{counted(sums['rows'], 'row')}, {which}"
    elif len(episodes) == 1:
        which = f"episode {short_id(episodes[0])}"
    outcomes = sum((Counter(report["outcomes"]) for report in reports), Counter[str]())
    tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    tally = f" ({tally})" if tally else ""
    files = _and_others([report["file"] for report in reports])
    return f"{files}: {reports[0]['format']}, {which}{tally}{_gaps(sums)}{_known(sums)}"


def _and_others(paths: list[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1:,} like it" if paths[1:] else "")


def _few(lines: list[str], most: int) -> list[str]:
    rest = len(lines) - most
    return lines if rest <= 1 else [*lines[:most], f"And {rest:,} more, which --json lists."]


def _gaps(report: dict[str, Any]) -> str:
    missing = f"; {report['missing']:,} with a missing confidence" if report["missing"] else ""
    skipped = f"; {report['no_outcome']:,} left out with no outcome" if report["no_outcome"] else ""
    return missing + skipped


def _how_read(report: dict[str, Any]) -> str:
    columns = [
        field if field == name else f"{field}={one_line(name, 40)}"
        for field, name in report["columns"].items()
    ]
    return f"  Read {', '.join(columns)}; scale {report['scale_as_read']}."


def _known(counts: dict[str, Any]) -> str:
    repeated = f"; {counts['repeated']:,} already there" if counts["repeated"] else ""
    graded = f"; {counts['graded']:,} given the verdict it lacked" if counts["graded"] else ""
    return repeated + graded
