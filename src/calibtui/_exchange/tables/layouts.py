"""Tables that are not one forecast and one outcome to a row, rewritten so that they are."""

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256

from calibtui._core.condition import PHASES
from calibtui._exchange.tables import values
from calibtui._exchange.tables.columns import REQUIRED, Chosen, is_name_of, likeness
from calibtui._files.sheet import (
    HEADER_WITHIN,
    BadTable,
    Sheet,
    check_size,
    listed,
)

_SEPARATOR = re.compile(r"[ _.:/-]+")
_MOST_GROUPS = 1_000
_MOST_OPTIONS = 10
_MANY_ROWS = 100
_LEAST_KAPPA = 0.1
_MOST_STRAY = 0.05  # of responses, such as a code for running out of time

_Groups = dict[str, dict[int, str]]  # by name: its columns' places, and their names without it


def column_groups(header: Sequence[str]) -> _Groups:
    """The sets of columns such as alpha_confidence and alpha_correct, or conf_1 and correct_1."""
    splits = [
        [(name[: gap.start()], name[gap.end() :]) for gap in _SEPARATOR.finditer(name[:200])]
        for name in header[: HEADER_WITHIN * _MOST_GROUPS]
    ]
    for ways in (splits, [[pair[::-1] for pair in reversed(way)] for way in splits]):
        names = {
            next((name for name, rest in way if is_name_of("correct", rest)), "") for way in ways
        }
        groups: _Groups = {}
        for at, way in enumerate(ways):
            if own := [(name, rest) for name, rest in way if name and name in names]:
                name, rest = own[-1]  # the longest, so that gpt-4-mini is not taken for gpt-4
                groups.setdefault(name, {})[at] = rest
        groups = {
            name: own for name, own in groups.items() if likeness([*own.values()], {}, "confidence")
        }
        if groups:
            return groups
    return {}


def lengthened(sheet: Sheet, chosen: Chosen) -> Sheet:
    """A table with columns for each participant gets a row for each instead."""
    if not chosen.keys().isdisjoint(REQUIRED) or not (groups := column_groups(sheet.header)):
        return sheet
    grouped = {at for own in groups.values() for at in own}
    shared = [at for at in range(len(sheet.header)) if at not in grouped]
    header = [sheet.header[at] for at in shared]
    rest = header if len(groups) > 1 else sheet.header
    if all(likeness(rest, {}, field) for field in REQUIRED):
        return sheet
    fields = ("participant", "condition", "task_set")
    if {name.lower() for name in groups} <= set(PHASES):
        field = "phase"
    elif free := [one for one in fields if one not in chosen and not likeness(header, {}, one)]:
        field = free[0]
    else:
        return sheet
    names = list(dict.fromkeys(name for own in groups.values() for name in own.values()))
    check_size(sheet.path, len(sheet.rows) * len(groups), len(header) + len(names))
    common = [[row[at] for at in shared] for row in sheet.rows]
    if field in ("participant", "phase") and not any(
        likeness(header, chosen, one) for one in ("task", "question")
    ):  # a row is still one task for all of them
        whole = sha256(repr(sheet.rows).encode()).hexdigest()[:6]
        header.append("task")
        common = [[*cells, f"row-{whole}-{at}"] for at, cells in enumerate(common, 1)]
    rows = []
    for group, own in groups.items():
        place = {name: at for at, name in own.items()}
        for cells, row in zip(common, sheet.rows, strict=True):
            rows.append(
                [*cells, *(row[place[one]] if one in place else "" for one in names), group]
            )
    note = f"Took the {field.replace('_', ' ')} from the columns' names: {listed(groups)}."
    return sheet._replace(
        header=[*header, *names, field],
        rows=rows,
        lines=sheet.lines * len(groups),
        notes=(*sheet.notes, note),
    )


def options_in(sheet: Sheet, found: dict[str, int]) -> set[str]:
    """The few right answers that every item chose among, or none if it was not such a choice."""
    if "key" not in found or "answer" not in found:
        return set()
    keys = set(_codes(sheet, found["key"])) - {""}
    answers = Counter(filter(None, _codes(sheet, found["answer"])))
    stray = sum(count for answer, count in answers.items() if answer not in keys)
    # With 7 strengths of stimulus and 2 responses, an equal code would be a coincidence.
    all_given = keys <= answers.keys() or answers.total() < _MANY_ROWS
    alike = stray <= _MOST_STRAY * answers.total() and all_given
    return keys if alike and 2 <= len(keys) <= _MOST_OPTIONS else set()


def with_outcomes(sheet: Sheet, found: dict[str, int], options: set[str], chosen: Chosen) -> Sheet:
    """Adds a last column that says whether the answer was the key. A stray answer gets none."""
    key, answer = (sheet.header[found[field]] for field in ("key", "answer"))
    if sheet.rows and not options:
        raise BadTable(
            f"{sheet.path}: no column holds whether each attempt succeeded, and {answer} cannot "
            f"be checked against {key}, since they are not the same few choices",
            "Add a column of 1s and 0s named correct.",
        )
    keys, answers = _codes(sheet, found["key"]), _codes(sheet, found["answer"])
    pairs = zip(keys, answers, strict=True)
    right = [str(one == other) if one and other in options else "" for one, other in pairs]
    graded = len(right) - right.count("")
    if graded >= _MANY_ROWS and "key" not in chosen:
        chance = sum(keys.count(one) * answers.count(one) for one in options) / len(keys) ** 2
        if right.count("True") / graded - chance < _LEAST_KAPPA * (1 - chance):
            raise BadTable(
                f"{sheet.path}: {answer} is the same as {key} no more often than by chance, so "
                f"{key} may not be the right answer",
                f"If it is, pass --column key={key}. If not, add a column named correct.",
            )
    rows = [[*row, outcome] for row, outcome in zip(sheet.rows, right, strict=True)]
    return sheet._replace(header=[*sheet.header, f"({answer} is {key})"], rows=rows)


def _codes(sheet: Sheet, at: int) -> list[str]:
    return values.read_each(sheet, at, values.code)
