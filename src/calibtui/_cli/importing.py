"""`calibtui import`: episodes in from files."""

from __future__ import annotations

import gc
from collections import Counter
from pathlib import Path
from typing import Any

import click

from calibtui._cli import common
from calibtui._core.condition import PHASES
from calibtui._core.episode import short_id
from calibtui._core.text import counted, listed, one_line, printable

_SKIPS_NAMED = 3
_MOST_LINES = 5  # of any one kind; --json has the rest


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=Path)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=NAME",
    help="Name the table's column that holds a field: participant, task, confidence, correct, "
    "phase, condition, domain, task_set, tier, step, solver, episode, session, question, key, "
    "answer, reply or estimator. With no NAME, the field is not read.",
)
@click.option(
    "--scale",
    metavar="MAX",
    help="The number that means certainty, such as 1 or 100. For ratings, give the percentage "
    "that each end stands for, as in 1=50,4=100.",
)
@click.option("--participant", default="", metavar="NAME", help="Who made every forecast.")
@click.option("--people", is_flag=True, help="The participants are people, not models.")
@click.option("--task-set", default="", metavar="NAME", help="The set that every task is from.")
@click.option("--condition", default="", metavar="NAME", help="The condition of every row.")
@click.option(
    "--phase",
    type=click.Choice(PHASES, case_sensitive=False),
    help="The phase of every row. Otherwise the table's own, or post.",
)
@click.option(
    "--estimator", default="", metavar="NAME", help="The estimator that gave every score."
)
@click.option("--sheet", default="", metavar="NAME", help="Which sheet of a workbook.")
@common.db_option
@common.json_option
def import_files(files: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Import tables of forecasts, bundles, Inspect logs and agents' trajectories.

    A table is CSV, TSV, JSON, JSONL or xlsx, with a confidence and an outcome in each row.
    Trajectories are Claude Code's, Codex's, mini-swe-agent's, ATIF or plain chat messages, and what
    looks like a key in them is masked. If a table's `episode` column has the ids of stored
    episodes, its scores are added to those episodes.

    A folder means the files in it. If any file is bad, nothing is imported.
    """
    from calibtui._lab.files import read_files

    gc.disable()  # it would walk a large table's rows again and again, and find nothing to free
    try:
        found = read_files(files, **options)
        report = common.with_lab(lambda lab: lab.files.add(found))
    finally:
        gc.freeze()
        gc.enable()
    for warning in _warnings(report["files"]):
        common.note(warning)
    if as_json:
        common.print_json(report)
    else:
        _print_reports(report["files"], found.skipped)
        for one in report.get("scores", ()):
            print(printable(_attached(one)))
        if report["files"] or "scores" not in report:
            print(f"Imported {counted(report['added'], 'episode')}{_known(report)}.")


def _attached(report: dict[str, Any]) -> str:
    scores = f"{counted(report['scores'], 'score')} by {listed(report['estimators'])}"
    repeated = f"; {report['repeated']:,} already there" if report["repeated"] else ""
    episodes = counted(len(report["episodes"]), "stored episode")
    scale = report["scale_as_read"]
    return f"{report['file']}: added {scores} to {episodes}{repeated}; scale {scale}."


def _warnings(reports: list[dict[str, Any]]) -> list[str]:
    """List each warning once, however many files it is true of."""
    files: dict[str, list[str]] = {}
    for report in reports:
        for warning in report["warnings"]:
            files.setdefault(warning, []).append(report["file"])
    lines = [f"{_and_others(paths)}: {warning}" for warning, paths in files.items()]
    return _few(lines, 2 * _MOST_LINES)


def _print_reports(reports: list[dict[str, Any]], skipped: dict[Path, str]) -> None:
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
    lines += _few(skips, 2 * _MOST_LINES)
    if lines:
        print(printable("\n".join(lines)))


def _summary(reports: list[dict[str, Any]]) -> str:
    """Sum up files of one format in a line."""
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
