"""A sheet's rows as forecasts, each with what the table says of its attempt."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import repeat
from operator import ne
from typing import Any, NamedTuple, get_args

from calibtui._core.condition import PHASES, Phase
from calibtui._core.episode import HUMAN_PREFIX, Purpose
from calibtui._core.errors import InputError
from calibtui._core.events import Timing
from calibtui._core.text import one_line
from calibtui._exchange.bundles import without_secrets
from calibtui._exchange.tables import values
from calibtui._exchange.tables.columns import is_own
from calibtui._exchange.tables.scales import PROBABILITY, Scale, probabilities
from calibtui._exchange.tables.tidy import unguarded
from calibtui._files.sheet import Sheet
from calibtui._store.bulk import Row
from calibtui._tasks.task import Kind

DEFAULT_TASK_SET = "imported"
_TITLE_LENGTH = 160
_PURPOSES = {"forked": "fork", **{name: name for name in ("continuation", "contract", "practice")}}


class ImportOptions(NamedTuple):
    """What the user said of every table in one import. A name given here replaces a column."""

    columns: Mapping[str, str] = {}
    scale: Scale | None = None
    participant: str = ""
    task_set: str = ""
    condition: str = ""
    phase: Phase | None = None
    sheet: str = ""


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
) -> tuple[list[Row], Scale]:
    """Also the scale. `options.participant` is needed where no column has one."""
    if is_own(sheet.header) and sheet.format in ("CSV", "TSV", "xlsx"):
        sheet = sheet._replace(rows=[list(map(unguarded, row)) for row in sheet.rows])
    count = len(sheet.rows)
    fixed = {
        "participant": values.name(options.participant),
        "task": "",
        "task_set": values.name(options.task_set) or DEFAULT_TASK_SET,
        "condition": values.name(options.condition) or "default",
        "phase": options.phase or "post",
        "asked": True,
        "confidence": None,
    }
    columns: dict[str, Any] = {"at": range(count)}
    for field in Row.__struct_fields__[1:]:
        read = _READERS.get(field, values.name)
        if field in found and field != "confidence":
            columns[field] = values.read_each(sheet, found[field], read)
        else:
            columns[field] = [fixed[field] if field in fixed else read("")] * count
    if {text.lower() for text in sheet.column(found["correct"])} - {""} == {"correct", "error"}:
        # As psychologists write it. Elsewhere an error is the harness's, and is no failure.
        columns["correct"] = [{"error": "fail"}.get(one, one) for one in columns["correct"]]
        notes.append("Every outcome is Correct or Error, so Error is read as a wrong answer.")
    if "role" in found:  # the export of people's forecasts, which leaves out their prefix
        people = set(columns["participant"])
        for field in ("participant", "solver"):
            columns[field] = [HUMAN_PREFIX * (one in people) + one for one in columns[field]]
    who = columns["participant"]
    columns["solver"] = [solver or one for solver, one in zip(columns["solver"], who, strict=True)]
    _derive(columns, found)
    if "practice" in found:
        marks = values.read_each(sheet, found["practice"], values.code)
        trained = (mark in ("1", "true") or mark.startswith("train") for mark in marks)
        columns["purpose"] = ["practice" if one else "probe" for one in trained]

    rows: list[Row] = []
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
            rows += map(Row, *columns.values())
    if len(scales) > 1:
        raise InputError(
            f"{sheet.path}: its columns of confidences seem to be on different scales",
            "Put them on one scale, or give it with --scale MAX.",
        )
    return rows, scales.pop()


def _derive(columns: dict[str, Any], found: Mapping[str, int]) -> None:
    """What follows from other columns."""
    if "title" not in found:
        columns["title"] = list(map(_title, columns["question"]))
    if "labels" not in found:
        columns["observer"] = list(map(ne, columns["participant"], columns["solver"]))
        return
    columns["observer"] = ["observer" in labels for labels in columns["labels"]]
    if "purpose" not in found:
        columns["purpose"] = [
            next((_PURPOSES[label] for label in _PURPOSES if label in labels), "probe")
            for labels in columns["labels"]
        ]


@lru_cache(maxsize=20_000)  # participants share their questions
def _title(question: str) -> str:
    return one_line(question, _TITLE_LENGTH)
