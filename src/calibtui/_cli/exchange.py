"""`calibtui import` and `calibtui bundle`: episodes in from files, and out to one."""

from __future__ import annotations

import gc
import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from calibtui._cli import common
from calibtui._core.condition import PHASES, Phase
from calibtui._core.errors import InputError

if TYPE_CHECKING:
    from calibtui._exchange.tables.reading import Table
    from calibtui._store.bulk import Stored
    from calibtui._store.transfer import Added, Bundle

_SKIPS_NAMED = 3


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=Path)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=NAME",
    help="A table's column for participant, task, confidence, correct, phase, condition, domain, "
    "task_set, tier, step, solver, episode, session, question, answer or reply. FIELD= means none.",
)
@click.option("--scale", type=float, metavar="MAX", help="The confidence that means certainty.")
@click.option("--participant", default="", metavar="NAME", help="Who made every forecast.")
@click.option("--task-set", default="", metavar="NAME", help="The set that every task is from.")
@click.option("--condition", default="", metavar="NAME", help="The condition of every row.")
@click.option(
    "--phase",
    type=click.Choice(PHASES, case_sensitive=False),
    help="The phase of every row. Otherwise the table's own, or post.",
)
@click.option("--sheet", default="", metavar="NAME", help="Which sheet of a workbook.")
@common.db_option
@common.json_option
def import_files(
    files: tuple[Path, ...],
    columns: tuple[str, ...],
    scale: float | None,
    participant: str,
    task_set: str,
    condition: str,
    phase: Phase | None,
    sheet: str,
    as_json: bool,
) -> None:
    """Import tables of forecasts, bundles, Inspect logs and agents' trajectories.

    A table is CSV, TSV, JSON, JSONL or xlsx, with a confidence and an outcome in each row.
    Trajectories are mini-swe-agent's or ATIF. A folder means the files in it. If any file is bad,
    nothing is imported.
    """
    from calibtui._exchange.gathering import gather
    from calibtui._exchange.tables.columns import parse_choices
    from calibtui._exchange.tables.rows import Options
    from calibtui._store.bulk import add_files

    if scale is not None and not 0 < scale < math.inf:
        raise InputError(f"--scale is {scale:g}", "Give the top of the scale, such as 1 or 100.")
    names = (participant.strip(), task_set.strip(), condition.strip())
    options = Options(parse_choices(columns), scale, *names, phase, sheet)
    reports: list[dict[str, Any]] = []
    gc.disable()  # it would walk a large table's rows again and again, and find nothing to free
    try:
        bundles, skipped, tables = gather(files, options)
        if bundles or tables:
            batches = [table.batches for table in tables.values()]
            added, stored = common.with_runner(
                "import", lambda runner: runner.store.write(add_files, [*bundles.values()], batches)
            )
            reports += map(_report, bundles, bundles.values(), added)
            reports += map(_table_report, tables, tables.values(), stored)
    finally:
        gc.freeze()
        gc.enable()
    for report in reports:
        for warning in report["warnings"]:
            common.note(f"{report['file']}: {warning}")
    if as_json:
        left_out = [{"file": str(path), "reason": why} for path, why in skipped.items()]
        common.print_json({**_totals(reports), "files": reports, "skipped": left_out})
    else:
        _print_reports(reports, skipped)


@click.command()
@click.argument("name", metavar="EPISODE_OR_SESSION")
@click.option("-o", "--output", required=True, metavar="FILE", type=Path, help="Such as run.calib.")
@click.option("--about", metavar="TEXT", help="A sentence on what produced it.")
@click.option("--force", is_flag=True, help="Replace FILE if it is a bundle already.")
@common.db_option
def bundle(name: str, output: Path, about: str | None, force: bool) -> None:
    """Export an episode or a session as one portable file, with its forks, notes and files."""
    from msgspec.structs import replace

    from calibtui._core.text import counted, one_line, printable
    from calibtui._exchange.bundles import write_bundle
    from calibtui._store.transfer import collect

    _check_destination(output, force=force)
    collected = common.with_runner("bundle", lambda runner: runner.store.read(collect, name))
    write_bundle(replace(collected, about=one_line(about or collected.about)), output)
    print(printable(f"Wrote {counted(len(collected.recordings), 'episode')} to {output}."))


def _check_destination(path: Path, *, force: bool) -> None:
    try:
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}", "Make it, or choose another.")
        if not (path.exists() or path.is_symlink()):
            return
        if not path.is_file():
            raise InputError(f"{path} is not a file", "Give a file's name, such as run.calib.")
        if not force:
            raise InputError(f"{path} is there already", "Choose another name, or pass --force.")
        with path.open("rb") as file:
            if file.read(2) not in (b"", b"\x1f\x8b"):  # it could be the database itself
                raise InputError(f"{path} is not a bundle, so it is kept", "Choose another name.")
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror}", "Choose another name.") from None


def _report(path: Path, read: Bundle, added: Added) -> dict[str, Any]:
    from calibtui._core.episode import short_id
    from calibtui._core.timeline import verdict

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


def _table_report(path: Path, table: Table, stored: Stored) -> dict[str, Any]:
    from calibtui._core.text import counted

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


def _totals(reports: list[dict[str, Any]]) -> dict[str, int]:
    return {key: sum(report[key] for report in reports) for key in ("added", "repeated", "graded")}


def _print_reports(reports: list[dict[str, Any]], skipped: dict[Path, str]) -> None:
    from calibtui._core.episode import short_id
    from calibtui._core.text import counted, printable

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
    totals = _totals(reports)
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
