"""Rows gathered into attempts, each with a key that comes from what it says."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256

from calibtui._core.condition import PHASES
from calibtui._exchange import limits
from calibtui._files.sheet import Sheet
from calibtui._store.bulk import Attempt, Batch, Row
from calibtui._store.table_episodes import TABLE

_EXPORTED_ID = re.compile(r"[0-9a-f]{24}(?::\d{1,9})?")  # an episode, or a game's contract


def attempts_in(sheet: Sheet, rows: Sequence[Row]) -> list[Attempt]:
    """Those with an outcome. Unless rows name their episode, the nth PRE goes with the nth POST."""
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
            found += _dealt_out(_agreed(sheet, group), named=True)
        else:
            found += _dealt_out(group, named=False)
    return [_in_order(sheet, attempt) for attempt in found if attempt[0].correct]


def _in_order(sheet: Sheet, attempt: Attempt) -> Attempt:
    """With no steps given, PRE is at 0, the MIDs follow one by one, and POST is last."""
    if len(attempt) == 1 and attempt[0].step is None:
        attempt[0].step = int(attempt[0].phase != "pre")
        return attempt
    mids: Counter[str] = Counter()
    last = 1
    attempt.sort(key=lambda row: PHASES.index(row.phase))
    for row in attempt:
        mids[row.participant] += row.phase == "mid"
        if row.step is None:
            row.step = {"pre": 0, "mid": mids[row.participant], "post": last}[row.phase]
        if row.step > limits.MAX_TABLE_STEP:
            cause = f"its episode has over {limits.MAX_TABLE_STEP:,} steps"
            raise sheet.refuse(row.at, cause, "Name a column with --column episode=NAME.")
        last = max(last, row.step + (row.phase != "post"))
    return sorted(attempt, key=lambda row: row.step or 0)


def _agreed(sheet: Sheet, group: Attempt) -> Attempt:
    """An episode's outcome may be on only one of its rows."""
    first = next((row for row in group if row.correct), group[0])
    for row in group:
        if row.correct not in (None, first.correct):
            raise sheet.refuse(
                row.at,
                f"episode {row.episode} has another outcome on {sheet.place(first.at)}",
                "Mend one, or ignore the column with --column episode=.",
            )
        row.correct = first.correct
    return group


def _dealt_out(group: Attempt, *, named: bool) -> list[Attempt]:
    ends = Counter((row.participant, row.phase) for row in group if row.phase != "mid")
    if named or set(ends.values()) == {1}:
        return [group]
    met: Counter[tuple[object, ...]] = Counter()
    attempts: dict[int, Attempt] = defaultdict(list)
    for row in group:
        question = (row.participant, row.phase, row.step if row.phase == "mid" else None)
        attempts[met[question]].append(row)
        met[question] += 1
    return list(attempts.values())


def batches_of(attempts: Sequence[Attempt], *, exported: bool, nameless: bool) -> list[Batch]:
    """`nameless`: the participant is only the file's name, which a copy would not share."""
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
        batches.append(Batch(solver, salt, keys, own))
    return batches


def _exported_key(row: Row) -> int:
    """A stand-in has an id of its own, so that it is never taken for the whole episode."""
    kept = row.imported_from == TABLE and ":" not in row.episode
    return int(row.episode, 16) if kept else _digest(f"exported {row.episode}")


def _content_keys(attempts: Sequence[Attempt], unsaid: str) -> list[int]:
    """From meanings and not from text, so that order, spelling and format make no difference."""
    met: dict[str, int] = {}
    keys = []
    for attempt in attempts:
        one = attempt[0]
        said = [
            _said(
                "" if row.participant == unsaid else row.participant,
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
