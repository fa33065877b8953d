"""Studies, their jobs and their spending. A job's id is that of its episode or match."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.timeline import Spend
from calibtui._store import owners
from calibtui._store.sql import add_session

if TYPE_CHECKING:
    from sqlite_utils import Database


class StoredStudy(NamedTuple):
    id: str  # also that of its session
    name: str
    started: str
    file: str
    game: str  # the rules, as JSON; empty for a study of episodes


class PlannedJob(NamedTuple):
    job: str
    model: str
    task_set: str
    condition_name: str
    condition: str  # its id
    repeat: int


class Begun(NamedTuple):
    task_hash: str
    endpoint: str
    outcome: str  # empty while it runs
    cost: float | None


class Spent(NamedTuple):
    episodes: int
    tokens: int
    cost: float | None  # None if any episode's is unknown
    known_cost: float


class StudyListing(NamedTuple):
    name: str
    started: str
    file: str
    jobs: int
    done: int


_STUDIES = "SELECT id, name, started, file, game FROM studies"
_SPENT = """SELECT count(*), coalesce(sum(o.tokens), 0),
    CASE WHEN count(o.cost) = count(*) THEN total(o.cost) END, total(o.cost)
    FROM episodes e JOIN outcomes o ON o.episode = e.id"""


def study_named(db: Database, name: str) -> StoredStudy | None:
    """The earliest, should a merge have brought in another of that name."""
    row = db.execute(f"{_STUDIES} WHERE name = ? ORDER BY rowid LIMIT 1", [name]).fetchone()
    return StoredStudy(*row) if row else None


def find_study(db: Database, name: str, where: str = "this database") -> StoredStudy:
    if study := study_named(db, name):
        return study
    names = [listing.name for listing in list_studies(db)]
    raise InputError(
        f"There is no study called {name!r} in {where}",
        f"{did_you_mean(name, names)}It has {', '.join(names) or 'none'}.",
    )


def list_studies(db: Database) -> list[StudyListing]:
    rows = db.execute(
        """SELECT s.name, s.started, s.file, count(j.job),
            count(o.episode) + count(g.id)
        FROM studies s LEFT JOIN study_jobs j ON j.study = s.id AND j.current
        LEFT JOIN outcomes o ON o.episode = j.job AND o.outcome IN ('pass', 'fail', 'ungraded')
        LEFT JOIN games g ON g.id = j.job AND g.played = g.contracts
        GROUP BY s.id ORDER BY s.started DESC"""
    )
    return [StudyListing(*row) for row in rows]


def current_jobs(db: Database, study: str) -> set[str]:
    rows = db.execute("SELECT job FROM study_jobs WHERE study = ? AND current", [study])
    return {job for (job,) in rows}


def episodes_of_cell(
    db: Database, study: str, model: str, task_set: str, condition_name: str
) -> list[str]:
    """A game gives those of its attempts."""
    rows = db.execute(
        """WITH cell AS (SELECT job FROM study_jobs WHERE study = ? AND current AND model = ?
            AND task_set = ? AND condition_name = ?)
        SELECT id FROM episodes WHERE id IN cell
        UNION SELECT episode FROM contracts WHERE game IN cell AND episode IS NOT NULL""",
        [study, model, task_set, condition_name],
    )
    return [episode for (episode,) in rows]


def models_of(db: Database, name: str) -> list[str]:
    rows = db.execute(
        """SELECT DISTINCT model FROM study_jobs JOIN studies ON id = study
        WHERE name = ? AND current ORDER BY 1""",
        [name],
    )
    return [model for (model,) in rows]


def conditions_run(db: Database, study: str) -> dict[str, str]:
    """The settings, as JSON, of each condition under which something has begun, by its name."""
    rows = db.execute(
        """SELECT DISTINCT j.condition_name, c.settings FROM study_jobs j
        JOIN conditions c ON c.id = j.condition WHERE j.study = ? AND (
            EXISTS (SELECT 1 FROM episodes WHERE id = j.job)
            OR EXISTS (SELECT 1 FROM games WHERE id = j.job))""",
        [study],
    )
    return dict(rows.fetchall())


def begun(db: Database, study: str) -> dict[str, Begun]:
    rows = db.execute(
        """SELECT e.id, e.task_hash, e.endpoint, coalesce(o.outcome, ''), o.cost
        FROM episodes e LEFT JOIN outcomes o ON o.episode = e.id WHERE e.session = ?""",
        [study],
    )
    return {job: Begun(*rest) for job, *rest in rows}


def endpoints_used(db: Database, study: str, model: str) -> list[str]:
    """Where the model has answered. An error may be that of a mistyped address."""
    rows = db.execute(
        """SELECT e.endpoint FROM episodes e JOIN outcomes o ON o.episode = e.id
            WHERE e.session = ?1 AND e.solver = ?2 AND (o.outcome IN ('pass', 'fail') OR o.tokens)
        UNION SELECT endpoint FROM games WHERE session = ?1 AND player = ?2 AND played""",
        [study, model],
    )
    return [endpoint for (endpoint,) in rows]


def spent_on(db: Database, study: str) -> Spent:
    return Spent(*db.execute(f"{_SPENT} WHERE e.session = ?", [study]).fetchone())


def spent_on_the_like(db: Database, solver: str, task_set: str, condition: str) -> Spent:
    where = """e.solver = ? AND e.task_set = ? AND e.condition = ? AND e.purpose = 'probe'
        AND o.outcome IN ('pass', 'fail') AND o.tokens IS NOT NULL"""
    return Spent(*db.execute(f"{_SPENT} WHERE {where}", [solver, task_set, condition]).fetchone())


def is_running(db: Database, study: str) -> bool:
    row = db.execute("SELECT owner FROM studies WHERE id = ?", [study]).fetchone()
    return bool(row and row[0] and owners.is_alive(db, row[0]))


def claim(db: Database, study: StoredStudy, jobs: Iterable[PlannedJob]) -> None:
    """Take the study for this process, and make these its jobs. Dropped ones keep their results."""
    rival = study_named(db, study.name)
    if (rival and rival.id != study.id) or is_running(db, study.id):
        raise InputError(f"{study.name} is already running elsewhere", "Wait for it, or stop it.")
    add_session(db, study.id, "study", study.started)
    db.execute(
        """INSERT INTO studies (id, name, started, file, game, owner) VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET
            file = excluded.file, game = excluded.game, owner = excluded.owner""",
        [*study, owners.this_process(db)],
    )
    db.execute("UPDATE study_jobs SET current = 0 WHERE study = ?", [study.id])
    db.conn.executemany(
        "INSERT OR REPLACE INTO study_jobs VALUES (?, ?, ?, ?, ?, ?, ?, 1)",
        ((study.id, *job) for job in jobs),
    )


def release(db: Database, study: str) -> None:
    db.execute("UPDATE studies SET owner = NULL WHERE id = ?", [study])


_COLUMNS = "spent_tokens, spent_cost, estimated_tokens, estimated_cost"


def read(db: Database, study: str) -> Spend:
    row = db.execute(f"SELECT {_COLUMNS} FROM studies WHERE id = ?", [study]).fetchone()
    if row is None:
        return Spend()
    return Spend(tokens=row[0], cost=row[1], estimated_tokens=row[2], estimated_cost=row[3])


def write(db: Database, study: str, spend: Spend) -> None:
    amounts = spend.tokens, spend.cost, spend.estimated_tokens, spend.estimated_cost
    db.execute(f"UPDATE studies SET ({_COLUMNS}) = (?, ?, ?, ?) WHERE id = ?", [*amounts, study])
