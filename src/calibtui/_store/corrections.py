"""Selects episodes to correct, applies corrections to the derived tables, and lists them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from calibtui._core.corrections import corrections_in, key_of
from calibtui._core.episode import Episode, task_name
from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.events import Event, Forecast, Regraded, Reread
from calibtui._core.grades import Grade
from calibtui._core.review import NEAR_MISS, REVIEWED
from calibtui._core.timeline import verdict
from calibtui._store.reading import episodes_where
from calibtui._store.sql import AMONG, as_list, insert
from calibtui._store.studies import find_study

if TYPE_CHECKING:
    from sqlite_utils import Database


class CorrectionScope(NamedTuple):
    """Selects the episodes that match every filter. No filter can depend on an outcome."""

    study: str = ""
    session: str = ""
    participant: str = ""  # the solver
    task_set: str = ""
    condition: str = ""  # its label

    def __str__(self) -> str:
        given = [f"{key.replace('_', ' ')} {one}" for key, one in self._asdict().items() if one]
        return "; ".join(given) or "all"


class CorrectionListing(NamedTuple):
    episode: str
    solver: str
    task: str
    batch: str
    made: str
    selection: str
    reason: str
    kind: str  # "reply" or "grade"
    phase: str
    step: int
    old_probability: float | None
    new_probability: float | None
    old_outcome: str
    new_outcome: str
    old_task_hash: str
    new_task_hash: str

    @property
    def moves_a_figure(self) -> bool:
        return self.old_probability != self.new_probability or self.old_outcome != self.new_outcome


class NearMiss(NamedTuple):
    episode: Episode
    outcome: str
    detail: str  # the answer and the key


_WITH_FORKS = """e.id IN (WITH RECURSIVE family(id) AS (
    SELECT id FROM episodes WHERE session = ?
    UNION SELECT child.id FROM episodes child JOIN family ON child.parent = family.id
) SELECT id FROM family)"""


def episodes_of(db: Database, whole: CorrectionScope) -> list[Episode]:
    """Return the episodes in a scope.

    A study or a session includes its forks, so that a measured chance follows its episode.
    """
    tests = []
    if whole.study:
        tests.append((_WITH_FORKS, find_study(db, whole.study).id))
    if whole.session:
        tests.append((_WITH_FORKS, _session(db, whole.session)))
    for what, column, wanted in (
        ("solver", "e.solver", whole.participant),
        ("task set", "e.task_set", whole.task_set),
        ("condition", "c.label", whole.condition),
    ):
        if wanted:
            _require(db, what, column, wanted)
            tests.append((f"{column} = ?", wanted))
    where = " AND ".join(test for test, _ in tests) or "1"
    return episodes_where(db, f"{where} ORDER BY e.number", *(value for _, value in tests))


def _session(db: Database, prefix: str) -> str:
    query = "SELECT DISTINCT session FROM episodes WHERE substr(session, 1, length(?1)) = ?1"
    found = [one for (one,) in db.execute(query, [prefix])]
    if prefix not in found and len(found) != 1:
        raise InputError(
            f"{'Several sessions begin' if found else 'No session begins'} with {prefix}",
            "`calibtui stats --by session` lists them.",
        )
    return prefix if prefix in found else str(found[0])


def _require(db: Database, what: str, column: str, wanted: str) -> None:
    """Raise InputError unless some episode has this value in the column."""
    rows = f"SELECT DISTINCT {column} FROM episodes e JOIN conditions c ON c.id = e.condition"
    known = sorted(one for (one,) in db.execute(rows))
    if wanted not in known:
        some = "; ".join(known[:8]) + "; and others" * (len(known) > 8)
        raise InputError(
            f"No episode has the {what} '{wanted}'",
            f"{did_you_mean(wanted, known)}This database has {some or 'none'}.",
        )


def describe(episode: Episode, event: Reread | Regraded) -> CorrectionListing:
    batch = event.batch
    head = episode.id, episode.solver, episode.task_name, batch.id, batch.made
    start = (*head, batch.selection, batch.reason)
    if isinstance(event, Reread):
        values = event.phase, event.asked_at, event.was, event.probability
        return CorrectionListing(*start, "reply", *values, "", "", "", "")
    outcomes = event.was, event.grade.outcome if event.grade else event.was
    hashes = event.was_hash, event.task_hash
    return CorrectionListing(*start, "grade", "", event.step, None, None, *outcomes, *hashes)


def add_row(db: Database, episode: Episode, seq: int, event: Reread | Regraded) -> None:
    row = {"seq": seq, **describe(episode, event)._asdict()}
    del row["solver"], row["task"]
    insert(db, "corrections", row)


def apply_to_tables(db: Database, episode: Episode, own: Sequence[Event]) -> None:
    """Update an episode's forecast, outcome and task hash rows to match its corrections.

    `own` are its own events, with the corrections applied.
    """
    corrections = corrections_in(own)
    reread = {one.forecast for one in corrections if isinstance(one, Reread)}
    for seq, event in enumerate(own, episode.inherited):
        if isinstance(event, Forecast) and key_of(event) in reread:
            read = event.probability, event.missing, event.constrained, event.reasked
            db.execute(
                """UPDATE forecasts SET probability = ?, missing = ?, constrained = ?, reasked = ?,
                reply = ? WHERE episode = ? AND seq = ?""",
                [*read, event.reply_text, episode.id, seq],
            )
    regraded = [one for one in corrections if isinstance(one, Regraded)]
    if regraded:
        db.execute(
            "UPDATE episodes SET task_hash = ? WHERE id = ?", [regraded[-1].task_hash, episode.id]
        )
    if regraded and (grade := verdict(own)):
        db.execute(
            """UPDATE outcomes SET outcome = ?, reason = ?, detail = ?, restated = ?
            WHERE episode = ?""",
            [grade.outcome, grade.reason, grade.detail, grade.restated, episode.id],
        )


def near_misses(db: Database, task_set: str) -> list[NearMiss]:
    """List the near misses, whether waiting or reviewed, by task and then by answer."""
    if task_set:
        _require(db, "task set", "e.task_set", task_set)
    rows = db.execute(
        """SELECT e.id, o.outcome, o.detail FROM outcomes o JOIN episodes e ON e.id = o.episode
        WHERE o.reason IN (?, ?) AND o.detail != '' AND ? IN ('', e.task_set)
        ORDER BY e.task_set, e.task, o.detail, e.id""",
        [NEAR_MISS, REVIEWED, task_set],
    ).fetchall()
    episodes = episodes_where(db, f"e.id {AMONG}", as_list([one for one, *_ in rows]))
    by_id = {episode.id: episode for episode in episodes}
    return [NearMiss(by_id[one], outcome, detail) for one, outcome, detail in rows]


def as_reviewed(db: Database, episode: Episode, near_miss: Grade) -> Grade:
    """Return the grade that a review gave the same answer to the same task, or `near_miss`."""
    decided = db.execute(
        """SELECT DISTINCT o.outcome FROM outcomes o JOIN episodes e ON e.id = o.episode
        WHERE o.reason = ? AND o.detail = ? AND e.task_set = ? AND e.task = ?""",
        [REVIEWED, near_miss.detail, episode.task_set, episode.task],
    ).fetchall()
    if len(decided) != 1:  # two merged databases may disagree
        return near_miss
    return replace(near_miss, outcome=decided[0][0], reason=REVIEWED)


def list_corrections(db: Database) -> list[CorrectionListing]:
    """List every correction, oldest first."""
    rows = db.execute(
        f"""SELECT e.id, e.solver, e.task_set, e.task,
            {", ".join(f"k.{name}" for name in CorrectionListing._fields[3:])}
        FROM corrections k JOIN episodes e ON e.id = k.episode
        ORDER BY k.made, k.batch, e.number, k.seq"""
    )
    return [
        CorrectionListing(episode, solver, task_name(task_set, task), *rest)
        for episode, solver, task_set, task, *rest in rows
    ]


def overruled_contracts(db: Database) -> set[str]:
    """Return, as GAME:POSITION, the contracts settled on a grade that was later reversed."""
    rows = db.execute(
        """SELECT k.game || ':' || k.position FROM contracts k JOIN outcomes o USING (episode)
        WHERE k.episode IN (SELECT episode FROM corrections)
            AND k.outcome IN ('pass', 'fail') AND k.outcome != o.outcome"""
    )
    return {one for (one,) in rows}


def count_contracts_on(db: Database, episodes: Sequence[str]) -> int:
    query = f"SELECT count(*) FROM contracts WHERE episode {AMONG}"
    return int(db.execute(query, [as_list(episodes)]).fetchone()[0])


def count_games(db: Database) -> int:
    return int(db.execute("SELECT count(*) FROM games").fetchone()[0])
