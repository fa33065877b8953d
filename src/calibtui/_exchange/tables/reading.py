"""Reads and checks one file of forecasts, and reports how it was read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from calibtui._core.condition import Phase
from calibtui._core.errors import InputError
from calibtui._core.text import counted
from calibtui._exchange.tables.columns import OWN, find_columns, names_episodes
from calibtui._exchange.tables.layouts import options_in, read_sheet, to_long_form, with_outcomes
from calibtui._exchange.tables.rows import ImportOptions, attempts_in, batches_of, read_rows
from calibtui._exchange.tables.values import ConfidenceScale
from calibtui._files.sheet import Sheet
from calibtui._store.bulk import Attempt, ForecastRow, SolverBatch

# lm-evaluation-harness numbers each task set from 0, and names it only in the file's name.
_SAMPLES = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT")


class Score(NamedTuple):
    """A number that was computed elsewhere, for what may be a stored episode."""

    place: str  # in the file
    episode: str
    estimator: str  # empty if the table names none
    step: int | None
    phase: Phase | None
    probability: float | None
    outcome: str | None


class ForecastTable(NamedTuple):
    format: str
    columns: dict[str, str]  # by field
    scale: ConfidenceScale
    rows: int
    missing: int  # forecasts with no confidence
    no_outcome: int  # rows left out
    outcomes: dict[str, int]
    batches: list[SolverBatch]
    warnings: list[str]
    numbers_own_people: bool  # from 1, as every study in the Confidence Database does
    scores: list[Score]
    exported: bool


def read_forecasts(path: Path, options: ImportOptions) -> ForecastTable:
    """Read a table of forecasts. Blocks, and raises InputError if any row is ambiguous."""
    given = ("participant", "task_set", "condition", "phase", "estimator")
    chosen = {**options.columns, **{field: "" for field in given if getattr(options, field)}}
    sheet = to_long_form(read_sheet(path, chosen, options.sheet), chosen)
    notes = list(sheet.notes)
    found = find_columns(sheet, chosen, notes)
    sheet.refuse_totals()
    choices = options_in(sheet, found)
    by_id, exported = names_episodes(sheet, found), "purpose" in found
    if "correct" not in found and not (by_id and "key" not in found):
        sheet, found["correct"] = with_outcomes(sheet, found, choices, chosen), len(sheet.header)
    if not (options.task_set or "task_set" in found) and (named := _SAMPLES.match(path.name)):
        options = options._replace(task_set=named[1])
    nameless = _settle_names(sheet, found, options, notes)
    if nameless:
        options = options._replace(participant=Path(path.name.removesuffix(".gz")).stem)
    stimuli = len(choices) if choices and sheet.header[found["key"]].lower() == "stimulus" else 0
    rows, scale = read_rows(sheet, found, options, stimuli, notes)
    phased = bool(options.phase) or "phase" in found or "confidence" not in found
    scores = [
        Score(
            f"{path}, {sheet.place(row.at)}",
            row.episode.removeprefix("'").lower(),
            row.estimator or row.participant * (not nameless),
            row.step,
            row.phase if phased else None,
            row.confidence,
            row.correct,
        )
        for row in (rows if by_id or exported else ())
        if not exported or (row.estimator and row.asked)
    ]
    attempts = attempts_in(sheet, rows)
    kept = [row for attempt in attempts for row in attempt]
    if sheet.rows and not kept and not by_id:
        raise InputError(
            f"{path}: no row has an outcome under {sheet.header[found['correct']]}",
            f"Fill it in, or name another column with --column correct=NAME. {' '.join(notes)}",
        )
    notes += _warnings(attempts, kept)
    columns = {field: sheet.header[at] for field, at in found.items() if field not in (*OWN, "key")}
    return ForecastTable(
        sheet.format,
        columns,
        scale,
        len(sheet.rows),
        sum(row.asked and row.confidence is None for row in kept),
        len(sheet.rows) - len({row.at for row in kept}),
        dict(Counter(str(attempt[0].correct) for attempt in attempts).most_common()),
        batches_of(attempts, exported=exported, nameless=nameless),
        notes,
        "participant" not in options.columns
        and columns.get("participant", "").lower() == "subj_idx",
        scores,
        exported,
    )


def refuse_another_study(path: Path, table: ForecastTable) -> None:
    """Refuse a table whose participants' numbers are taken, if they mean other people."""
    if table.numbers_own_people:
        raise InputError(
            f"{path}: its people have the same numbers as another table's, and would be pooled",
            "Import each study with its own --db. If they are the same people, pass "
            f"--column participant={table.columns['participant']}.",
        )


def _settle_names(
    sheet: Sheet, found: dict[str, int], options: ImportOptions, notes: list[str]
) -> bool:
    """Fill in for a missing task or participant. True if the file's name must serve."""
    if "task" not in found and "question" in found and "task" not in options.columns:
        found["task"] = found["question"]
    if "task" not in found:
        notes.append(
            "No column names the task, so each row is a task of its own and participants cannot "
            "be compared task by task. Name one with --column task=NAME."
        )
    if "participant" in found or options.participant:
        return False
    if "solver" in found:
        found["participant"] = found["solver"]
        return False
    subjects = [name for name in sheet.header if name.lower() == "subject"]
    if subjects and not {"domain", "participant"} & options.columns.keys():
        raise InputError(
            f"{sheet.path}: the column {subjects[0]} could hold participants or topics",
            f"Pass --column participant={subjects[0]}, or --participant NAME.",
        )
    notes.append(
        "No column names the participant, so the file's name is used. "
        "For another, pass --participant NAME or --column participant=NAME."
    )
    return True


def _warnings(attempts: Sequence[Attempt], kept: Sequence[ForecastRow]) -> list[str]:
    warnings = []
    if kept and all(row.confidence is None for row in kept):
        warnings.append(
            "No row has a confidence. Check the column, or pass --column confidence=NAME."
        )
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(row.participant for row in kept):
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(". ␀")
        if (first := spellings.setdefault(plain, name)) != name:
            warnings.append(
                f"{first!r} and {name!r} are kept as two participants. If they are one, spell "
                "them alike and import the table into a new database."
            )
    firsts = [attempt[0] for attempt in attempts]
    sources = {(row.solver, "imported" in row.labels) for row in firsts}
    if both := sorted(solver for solver, was in sources if was and (solver, False) in sources):
        warnings.append(
            f"It has both live and imported episodes by {', '.join(both[:3])}. All are now "
            "imported; group by session to keep them apart."
        )
    tasks = [(row.solver, row.task_set, row.task, row.condition) for row in firsts if row.task]
    if again := len(tasks) - len(set(tasks)):
        warnings.append(f"Kept {counted(again, 'repeated attempt')} at a task.")
    return warnings
