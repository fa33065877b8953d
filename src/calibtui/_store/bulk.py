"""Stores the episodes of imported tables in bulk, and skips those that are already stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from calibtui._core.condition import PHASES, VARIANTS, Condition, Phase
from calibtui._core.episode import Purpose, labels_of, now, task_name
from calibtui._core.events import Started, Timing
from calibtui._core.grades import Outcome
from calibtui._core.text import one_line
from calibtui._store.observations import BALANCED
from calibtui._store.sql import add_condition, add_session
from calibtui._store.table_episodes import ANSWERED, NOT_IN_TABLE, TABLE, event_row, forecast_seq
from calibtui._store.transfer import Added, Bundle, add_bundles
from calibtui._store.writing import surprise_of

if TYPE_CHECKING:
    from sqlite_utils import Database


_MOST_VALUES = 4_000  # in one statement


class ForecastRow(Struct, gc=False):
    """A forecast in a table, with what the table says of its attempt."""

    at: int  # in the sheet
    participant: str
    solver: str
    task_set: str
    task: str
    condition: str
    session: str
    episode: str
    correct: Outcome | None
    phase: Phase
    step: int | None
    confidence: float | None
    domain: str
    tier: str
    question: str
    title: str
    answer: str
    reply: str
    estimator: str  # if the table names one that `variant` did not
    # From calibtui's own exports:
    labels: frozenset[str]
    timing: Timing
    asked: bool
    purpose: Purpose
    variant: str
    kind: str
    reason: str
    constrained: bool
    reasoned: bool
    reasked: bool
    restated: bool
    endpoint: str
    imported_from: str
    observer: bool


Attempt = list[ForecastRow]  # in order of step, which every row has by the time it is stored


def insert_attempts(
    db: Database, ids: Sequence[str], salts: Sequence[str], attempts: Sequence[Attempt]
) -> None:
    """Insert each attempt as an episode, with its outcome, forecasts and search entry."""
    (last,) = db.execute("SELECT coalesce(max(number), 0) FROM episodes").fetchone()
    numbers, started = range(last + 1, last + 1 + len(ids)), now()
    firsts = [attempt[0] for attempt in attempts]
    sessions = [row.session or _session_of(salt) for row, salt in zip(firsts, salts, strict=True)]
    tasks = [row.task or f"row-{one[:12]}" for row, one in zip(firsts, ids, strict=True)]
    steered = ["steered" in row.labels for row in firsts]
    steps = list(map(last_step, attempts))
    detail_of = cache(lambda answer: answer and ANSWERED + one_line(answer, 2000))
    details = [detail_of(attempt[-1].answer) for attempt in attempts]
    for session in dict.fromkeys(sessions):
        add_session(db, session, "import", started)
    episodes: dict[str, Sequence[Any]] = {
        "number": numbers,
        "id": ids,
        "session": sessions,
        "task": tasks,
        "steered": steered,
        **_copied(firsts, "solver", "endpoint", "task_set", "title", "tier", "domain", "purpose"),
        "task_kind": [row.kind for row in firsts],
        "task_source": [
            BALANCED if "balanced" in row.labels else salt
            for row, salt in zip(firsts, salts, strict=True)
        ],
        "condition": _conditions(db, attempts),
        "surprise_rank": list(map(_surprise, attempts)),
    }
    alike = {"started": started, "origin": "imported", "imported_from": TABLE, "task_hash": ""}
    _insert(db, "episodes", episodes, **alike, fork_step=0, inherited=0)
    outcomes: dict[str, Sequence[Any]] = {
        "episode": ids,
        "outcome": [row.correct for row in firsts],
        "steps": steps,
    }
    outcomes |= {**_copied(firsts, "reason", "restated"), "detail": details}
    _insert(db, "outcomes", outcomes, seconds=0.0)
    _insert_forecasts(db, ids, attempts)
    db.conn.executemany(
        "INSERT INTO events VALUES (?, ?, ?, ?, ?)",
        (
            event_row(one, 0, Started(system="", prompt=row.question, budget=budget))
            for one, row, budget in zip(ids, firsts, steps, strict=True)
            if row.question not in ("", row.title)
        ),
    )
    _index(db, numbers, ids, sessions, tasks, attempts)


def last_step(attempt: Attempt) -> int:
    """Count an attempt's steps. Only a POST is asked after the last."""
    return max(1, (attempt[-1].step or 0) + (attempt[-1].phase != "post"))


def _insert_forecasts(db: Database, ids: Sequence[str], attempts: Sequence[Attempt]) -> None:
    episodes, places, rows = [], [], []
    for one, attempt in zip(ids, attempts, strict=True):
        before, steered = 0, "steered" in attempt[0].labels
        for row in attempt:
            if row.asked:
                episodes.append(one)
                places.append(forecast_seq(before, row.step or 0, steered=steered))
                rows.append(row)
                before += 1
    asks = [
        2 if row.reasked else bool(row.reply or row.constrained or row.reasoned) for row in rows
    ]
    forecasts: dict[str, Sequence[Any]] = {
        "episode": episodes,
        "seq": places,
        "asks": asks,
        **_copied(rows, "phase", "step", "timing", "observer", "variant", "reply"),
        **_copied(rows, "constrained", "reasoned", "reasked"),
        "forecaster": [row.participant for row in rows],
        "probability": [row.confidence for row in rows],
        "missing": ["not in the table" if row.confidence is None else "" for row in rows],
        "question": [NOT_IN_TABLE if asked else "" for asked in asks],
        "saw_task": ["seen" in row.labels for row in rows],
        "saw_numbers": ["informed" in row.labels for row in rows],
    }
    _insert(db, "forecasts", forecasts, reasoning_off=0)


def _index(
    db: Database,
    numbers: Sequence[int],
    ids: Sequence[str],
    sessions: Sequence[str],
    tasks: Sequence[str],
    attempts: Sequence[Attempt],
) -> None:
    """Add the attempts to the search index, except continuations."""

    @cache
    def origin(solver: str, purpose: str, steered: bool) -> str:
        return " ".join(labels_of(solver, "imported", purpose, steered=steered))

    rows = []
    for number, one, session, task, attempt in zip(
        numbers, ids, sessions, tasks, attempts, strict=True
    ):
        row = attempt[0]
        if row.purpose != "continuation":
            question = "" if row.question == row.title else row.question
            replies = " ".join([each.reply for each in attempt if not each.observer])
            rows.append(
                (
                    number,
                    row.solver,
                    f"{task_name(row.task_set, task)} {row.title}",
                    f"{row.correct} {row.reason}",
                    origin(row.solver, row.purpose, "steered" in row.labels),
                    f"{one} {session} {question} {attempt[-1].answer} {replies}",
                )
            )
    if rows:
        names = ("rowid", "participant", "task", "outcome", "origin", "text")
        _insert(
            db, "search", dict(zip(names, zip(*rows, strict=True), strict=True)), tag="", note=""
        )


def _conditions(db: Database, attempts: Sequence[Attempt]) -> list[str]:
    """Store each attempt's condition, which asks for the phases that it has rows for."""

    @cache
    def stored(name: str, variant: str, *asked: str) -> str:
        known = next((one for one in VARIANTS if one == variant), VARIANTS[0])
        phases = tuple(phase for phase in PHASES if phase in asked)
        return add_condition(db, Condition(phases=phases, variant=known), name)

    found = []
    for attempt in attempts:
        own = [row for row in attempt if row.timing == "scheduled" and not row.observer]
        first = (own or attempt)[0]
        found.append(stored(first.condition, first.variant, *[row.phase for row in own]))
    return found


def _surprise(attempt: Attempt) -> float | None:
    """Return the surprise rank of the solver's last forecast during the attempt."""
    for row in reversed(attempt):
        if row.confidence is not None and not row.observer and row.timing != "afterwards":
            return surprise_of(row.purpose, row.correct, row.confidence)
    return None


@cache
def _session_of(salt: str) -> str:
    return salt[::-1].zfill(24)


def _copied(rows: Sequence[ForecastRow], *names: str) -> dict[str, Sequence[Any]]:
    return {name: list(map(attrgetter(name), rows)) for name in names}


def _insert(
    db: Database, table: str, columns: Mapping[str, Sequence[Any]], **alike: object
) -> None:
    """Insert columns in bulk. Binding is most of the cost, so a shared value is bound once."""
    (key, keys), *rest = columns.items()
    varying = {key: keys}
    for name, values in rest:
        if values and values[0] == values[-1] and values.count(values[0]) == len(values):
            alike[name] = values[0]
        else:
            varying[name] = values
    head = f"INSERT INTO {table} ({', '.join([*alike, *varying])}) SELECT {'?, ' * len(alike)}*"
    marks, size = f"({', '.join('?' * len(varying))})", _MOST_VALUES // len(varying)
    for start in range(0, len(keys), size):
        part = [values[start : start + size] for values in varying.values()]
        db.conn.execute(
            f"{head} FROM (VALUES {', '.join([marks] * len(part[0]))})",
            [*alike.values(), *chain.from_iterable(zip(*part, strict=True))],
        )


_CHUNK = 50_000  # episodes whose rows are held at once
_CACHE_KIB = 128_000  # random ids touch every page of an index


class SolverBatch(NamedTuple):
    """One solver's attempts in one table.

    Two runs often share a row by chance, and dropping those alone would bias every figure. So an
    episode's id is its own key XOR `salt`, the digest of the whole batch. The salt is kept as
    `task_source`, by which a longer or shorter copy of the table is known.
    """

    solver: str
    salt: int  # 0 for an export, whose keys are its ids
    keys: list[int]
    attempts: list[Attempt]


class StoredTable(NamedTuple):
    """What importing one table added and skipped, and what to warn of."""

    added: list[str]
    repeated: list[str]
    retried: int  # added, at tasks that the solver has in another table
    clashes: list[str]  # tasks whose id came with two different questions
    namesakes: bool  # a participant known only by a number is in another table too


def add_files(
    db: Database, bundles: Sequence[Bundle], tables: Sequence[Sequence[SolverBatch]]
) -> tuple[list[Added], list[StoredTable]]:
    """Store imported bundles and tables. Run it in one transaction."""
    return add_bundles(db, bundles), add_tables(db, tables)


def add_tables(db: Database, tables: Sequence[Sequence[SolverBatch]]) -> list[StoredTable]:
    if not tables:
        return []
    intake = _Intake(db)
    results = list(map(intake.admit, tables))
    (usual,) = db.execute("PRAGMA cache_size").fetchone()
    db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    try:
        for start in range(0, len(intake.fresh), _CHUNK):
            insert_attempts(db, *zip(*intake.fresh[start : start + _CHUNK], strict=True))
    finally:
        db.execute(f"PRAGMA cache_size = {usual}")
    return results


class _Intake:
    """Tells new attempts from those stored already, or met earlier in this import."""

    def __init__(self, db: Database) -> None:
        self.fresh: list[tuple[str, str, Attempt]] = []  # each with its id and salt
        self._ids = {one for (one,) in db.execute("SELECT id FROM episodes")}
        self._ids |= {one for (one,) in db.execute("SELECT game || ':' || position FROM contracts")}
        self._keys: dict[str, dict[int, set[int]]] = {}  # by solver and salt
        self._tried: set[tuple[str, ...]] = set()
        self._titles: dict[tuple[str, str], str] = {}
        for one, solver, source, task_set, task, title, condition in db.execute(
            """SELECT e.id, solver, task_source, task_set, task, title, label
            FROM episodes e JOIN conditions c ON c.id = condition WHERE imported_from = ?""",
            [TABLE],
        ):
            if len(source) == 24 and not source.strip("0123456789abcdef"):
                salt = int(source, 16)
                self._keys.setdefault(solver, {}).setdefault(salt, set()).add(int(one, 16) ^ salt)
            self._tried.add((solver, task_set, task, condition))
            if title:
                self._titles[task_set, task] = title

    def admit(self, batches: Sequence[SolverBatch]) -> StoredTable:
        """Queue one table's new attempts in `fresh`, and report what was new or repeated."""
        added, repeated, tried, clashes = [], [], [], {}
        namesakes = False
        for batch in batches:
            salt = self._salt_for(batch)
            namesakes |= batch.solver.isdigit() and len(self._keys.get(batch.solver, ())) > 1
            source = f"{salt:024x}" if salt else ""
            for key, attempt in zip(batch.keys, batch.attempts, strict=True):
                one, row = f"{key ^ salt:024x}", attempt[0]
                if one in self._ids or (not salt and row.episode in self._ids):
                    repeated.append(one if one in self._ids else row.episode)
                    continue
                self._ids.add(one)
                added.append(one)
                self.fresh.append((one, source, attempt))
                if row.task and salt:
                    task, title = (row.task_set, row.task), row.title
                    tried.append((row.solver, *task, row.condition))
                    if title and _differ(self._titles.setdefault(task, title), title):
                        clashes[task_name(*task)] = True
        retried = sum(attempt in self._tried for attempt in tried)
        self._tried.update(tried)
        return StoredTable(added, repeated, retried, list(clashes), namesakes)

    def _salt_for(self, batch: SolverBatch) -> int:
        """Return the salt of a longer or shorter copy of this batch, or else its own."""
        if not batch.salt:
            return 0
        new, earlier = set(batch.keys), self._keys.setdefault(batch.solver, {})
        copies = (salt for salt, old in earlier.items() if new <= old or old <= new)
        salt = batch.salt if batch.salt in earlier else next(copies, batch.salt)
        earlier.setdefault(salt, set()).update(new)
        return salt


def _differ(one: str, other: str) -> bool:
    """Whether two titles differ by more than being cut short or saved in another encoding."""
    if one == other:
        return False
    ours, theirs = ([c for c in text if c.isascii() and c.isalnum()] for text in (one, other))
    return ours[: len(theirs)] != theirs[: len(ours)]
