"""Turns a sheet's rows into forecasts, and groups them into attempts with content-based keys."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import repeat
from operator import ne
from typing import Any, NamedTuple, get_args

from calibtui._core.condition import (
    PHASES,
    Phase,
    as_estimator_name,
    estimator_in,
    estimator_of,
    variant_for,
)
from calibtui._core.episode import HUMAN_PREFIX, Purpose, is_human
from calibtui._core.errors import InputError
from calibtui._core.events import Timing
from calibtui._core.text import one_line
from calibtui._exchange import limits
from calibtui._exchange.bundles import without_secrets
from calibtui._exchange.tables import values
from calibtui._exchange.tables.columns import is_own, names_episodes
from calibtui._exchange.tables.tidy import unguarded
from calibtui._exchange.tables.values import PROBABILITY, ConfidenceScale, probabilities
from calibtui._files.sheet import Sheet
from calibtui._store.bulk import Attempt, ForecastRow, SolverBatch
from calibtui._store.table_episodes import TABLE
from calibtui._tasks.task import Kind

DEFAULT_TASK_SET = "imported"
_TITLE_LENGTH = 160
_PURPOSES = {"forked": "fork", **{name: name for name in ("continuation", "contract", "practice")}}


class ImportOptions(NamedTuple):
    """What the user said of every table in one import. A name given here replaces a column."""

    columns: Mapping[str, str] = {}
    scale: ConfidenceScale | None = None
    participant: str = ""
    task_set: str = ""
    condition: str = ""
    phase: Phase | None = None
    sheet: str = ""
    estimator: str = ""
    people: bool = False


def _one_of(choices: Any, default: object) -> Callable[[str], object]:
    def read(text: str) -> object:
        if text and text not in get_args(choices):
            raise ValueError(f"is none of {', '.join(get_args(choices))}", "Export it again.")
        return text or default

    return read


def _flag(text: str) -> bool:
    return values.outcome(text) == "pass"


def _needed(read: Callable[[str], str], field: str) -> Callable[[str], str]:
    def checked(text: str) -> str:
        if not text:
            raise ValueError(
                f"names no {field}", f"Fill it in, or ignore the column with --column {field}=."
            )
        return read(text)

    return checked


_READERS: dict[str, Callable[[str], object]] = {
    "participant": _needed(values.name, "participant"),
    "task": _needed(values.task, "task"),
    "task_set": lambda text: values.name(text) or DEFAULT_TASK_SET,
    "condition": lambda text: values.name(text) or "default",
    "correct": values.outcome,
    "phase": values.phase,
    "step": values.step,
    **dict.fromkeys(("question", "answer", "reply"), str),
    "endpoint": lambda text: without_secrets(values.name(text)),
    "labels": lambda text: frozenset(text.split()),
    "timing": _one_of(Timing, "scheduled"),
    "purpose": _one_of(Purpose, "probe"),
    "kind": _one_of(Kind, "question"),
    "variant": lambda text: values.name(text) or "neutral",
    **dict.fromkeys(("asked", "constrained", "reasoned", "reasked", "restated"), _flag),
}


def read_rows(
    sheet: Sheet, found: Mapping[str, int], options: ImportOptions, stimuli: int, notes: list[str]
) -> tuple[list[ForecastRow], ConfidenceScale]:
    """Return the forecasts and their scale. Needs a participant, in a column or in `options`."""
    if is_own(sheet.header) and sheet.format in ("CSV", "TSV", "xlsx"):
        sheet = sheet._replace(rows=[list(map(unguarded, row)) for row in sheet.rows])
    count = len(sheet.rows)
    fixed = {
        "participant": values.name(options.participant),
        "task": "",
        "task_set": values.name(options.task_set) or DEFAULT_TASK_SET,
        "condition": values.name(options.condition) or "default",
        "phase": options.phase or "post",
        "estimator": options.estimator,
        "asked": True,
        "confidence": None,
    }
    columns: dict[str, Any] = {"at": range(count)}
    for field in ForecastRow.__struct_fields__[1:]:
        read = _READERS.get(field, values.name)
        if field in found and field != "confidence":
            columns[field] = values.read_each(sheet, found[field], read)
        else:
            columns[field] = [fixed[field] if field in fixed else read("")] * count
    outcomes = sheet.column(found["correct"]) if "correct" in found else ()
    if {text.lower() for text in outcomes} - {""} == {"correct", "error"}:
        # As psychologists write it. Elsewhere an error is the harness's, and is no failure.
        columns["correct"] = [{"error": "fail"}.get(one, one) for one in columns["correct"]]
        notes.append("Every outcome is Correct or Error, so Error is read as a wrong answer.")
    if options.people or "role" in found:  # the export of people's forecasts has no prefix
        people = {one for one in columns["participant"] if one and not is_human(one)}
        for field in ("participant", "solver"):
            columns[field] = [HUMAN_PREFIX * (one in people) + one for one in columns[field]]
    who = columns["participant"]
    columns["solver"] = [solver or one for solver, one in zip(columns["solver"], who, strict=True)]
    _derive(columns, found)
    if options.estimator or "estimator" in found:
        _name_estimators(
            columns, is_own(sheet.header) or names_episodes(sheet, found) or bool(options.estimator)
        )
    if "practice" in found:
        marks = values.read_each(sheet, found["practice"], values.code)
        trained = (mark in ("1", "true") or mark.startswith("train") for mark in marks)
        columns["purpose"] = ["practice" if one else "probe" for one in trained]

    rows: list[ForecastRow] = []
    scale = PROBABILITY if options.scale is None and is_own(sheet.header) else options.scale
    scales = set()
    for field in ("confidence", *PHASES):
        if field in found:
            columns["confidence"], used = probabilities(
                sheet, found[field], scale, who, stimuli, notes
            )
            scales.add(used)
            if field != "confidence":
                columns["phase"] = repeat(field, count)
            rows += map(ForecastRow, *columns.values())
    if len(scales) > 1:
        raise InputError(
            f"{sheet.path}: its columns of confidences seem to be on different scales",
            "Put them on one scale, or give it with --scale MAX.",
        )
    return rows, scales.pop()


def _derive(columns: dict[str, Any], found: Mapping[str, int]) -> None:
    """Fill in the title, observer and purpose from the other columns."""
    if "title" not in found:
        columns["title"] = list(map(_title, columns["question"]))
    if "labels" not in found:
        columns["observer"] = list(map(ne, columns["participant"], columns["solver"]))
        return
    columns["observer"] = [
        "observer" in labels or bool(estimator_in(variant))
        for labels, variant in zip(columns["labels"], columns["variant"], strict=True)
    ]
    if "purpose" not in found:
        columns["purpose"] = [
            next((_PURPOSES[label] for label in _PURPOSES if label in labels), "probe")
            for labels in columns["labels"]
        ]


def _name_estimators(columns: dict[str, Any], meant: bool) -> None:
    """Keep estimators apart. A lone one is the participant's own, unless `meant` is set."""
    meant = meant or len(set(columns["estimator"])) > 1
    for at, name in enumerate(columns["estimator"]):
        if meant and name not in (
            "",
            estimator_of(columns["variant"][at], columns["observer"][at]),
        ):
            columns["variant"][at] = variant_for(as_estimator_name(name))
            columns["observer"][at] = True
            columns["timing"][at] = columns["timing"][at].replace("scheduled", "alongside")
        else:
            columns["estimator"][at] = ""


@lru_cache(maxsize=20_000)  # participants share their questions
def _title(question: str) -> str:
    return one_line(question, _TITLE_LENGTH)


_EXPORTED_ID = re.compile(r"[0-9a-f]{24}(?::\d{1,9})?")  # an episode, or a game's contract


def attempts_in(sheet: Sheet, rows: Sequence[ForecastRow]) -> list[Attempt]:
    """Group rows into the attempts that have an outcome.

    Unless rows name their episode, the nth PRE goes with the nth POST.
    """
    groups: dict[tuple[object, ...], Attempt] = defaultdict(list)
    for row in rows:
        alone = None if row.task or row.episode else row.at
        where = (row.solver, row.task_set, row.task, row.condition, row.session, alone)
        groups[where, row.episode, None if row.episode else row.correct].append(row)
    found: list[Attempt] = []
    for group in groups.values():
        if len(group) == 1:
            found.append(group)
        elif group[0].episode:
            found += _split_repeats(_agreed(sheet, group), named=True)
        else:
            found += _split_repeats(group, named=False)
    return [_in_order(sheet, attempt) for attempt in found if attempt[0].correct]


def _in_order(sheet: Sheet, attempt: Attempt) -> Attempt:
    """Sort an attempt's rows by step.

    With no steps given, PRE is at 0, the MIDs follow one by one, and POST is last.
    """
    if len(attempt) == 1 and attempt[0].step is None:
        attempt[0].step = int(attempt[0].phase != "pre")
        return attempt
    mids: Counter[str] = Counter()
    last = 1
    attempt.sort(key=lambda row: PHASES.index(row.phase))
    for row in attempt:
        mids[who := row.participant + row.estimator] += row.phase == "mid"
        if row.step is None:
            row.step = {"pre": 0, "mid": mids[who], "post": last}[row.phase]
        if row.step > limits.MAX_TABLE_STEP:
            cause = f"its episode has over {limits.MAX_TABLE_STEP:,} steps"
            raise sheet.refuse(row.at, cause, "Name a column with --column episode=NAME.")
        last = max(last, row.step + (row.phase != "post"))
    return sorted(attempt, key=lambda row: row.step or 0)


def _agreed(sheet: Sheet, group: Attempt) -> Attempt:
    """Copy an episode's outcome to all of its rows, and refuse two that differ."""
    first = next((row for row in group if row.correct), group[0])
    for row in group:
        if row.correct not in (None, first.correct):
            raise sheet.refuse(
                row.at,
                f"episode {row.episode} has another outcome on {sheet.place(first.at)}",
                "Fix one, or ignore the column with --column episode=.",
            )
        row.correct = first.correct
    return group


def _split_repeats(group: Attempt, *, named: bool) -> list[Attempt]:
    ends = Counter(
        (row.participant, row.estimator, row.phase) for row in group if row.phase != "mid"
    )
    if named or set(ends.values()) == {1}:
        return [group]
    met: Counter[tuple[object, ...]] = Counter()
    attempts: dict[int, Attempt] = defaultdict(list)
    for row in group:
        step = row.step if row.phase == "mid" else None
        question = row.participant, row.estimator, row.phase, step
        attempts[met[question]].append(row)
        met[question] += 1
    return list(attempts.values())


def batches_of(attempts: Sequence[Attempt], *, exported: bool, nameless: bool) -> list[SolverBatch]:
    """Group attempts by solver, and give each a key.

    With `nameless`, the participant is only the file's name, which a copy would not share.
    """
    by_solver: dict[tuple[str, bool], list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        first = attempt[0]
        has_id = exported and bool(_EXPORTED_ID.fullmatch(first.episode))
        by_solver[first.solver, has_id].append(attempt)
    batches = []
    for (solver, has_id), own in by_solver.items():
        if has_id:
            salt, keys = 0, [_exported_key(attempt[0]) for attempt in own]
        else:
            keys = _content_keys(own, solver if nameless else "")
            salt = _digest(str(sum(keys)))
        batches.append(SolverBatch(solver, salt, keys, own))
    return batches


def _exported_key(row: ForecastRow) -> int:
    """Make the key of an exported row, which differs from the id of the episode that it sums up."""
    kept = row.imported_from == TABLE and ":" not in row.episode
    return int(row.episode, 16) if kept else _digest(f"exported {row.episode}")


def _content_keys(attempts: Sequence[Attempt], unsaid: str) -> list[int]:
    """Hash each attempt's values, so that order, spelling and format make no difference."""
    met: dict[str, int] = {}
    keys = []
    for attempt in attempts:
        one = attempt[0]
        said = [
            _said(
                ("" if row.participant == unsaid else row.participant) + row.estimator,
                row.phase,
                row.step,
                row.confidence,
            )
            for row in attempt
        ]
        said.sort()
        solver = "" if one.solver == unsaid else one.solver
        where = [solver, one.task_set, one.task, one.condition, one.session, one.episode]
        content = "\n".join([*where, one.correct or "", *said])
        count = met[content] = met.get(content, 0) + 1
        keys.append(_digest(f"{content}\n{count}"))
    return keys


@lru_cache(maxsize=4096)
def _said(participant: str, phase: str, step: int | None, confidence: float | None) -> str:
    stated = "" if confidence is None else f"{confidence:.12f}"  # a spreadsheet keeps 15 digits
    return f"{participant}\t{phase}\t{step}\t{stated}"


def _digest(text: str) -> int:
    return int.from_bytes(sha256(text.encode()).digest()[:12])
