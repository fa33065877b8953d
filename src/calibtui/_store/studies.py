"""Studies: their jobs, spending and results. A job's id is that of its episode or match."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.timeline import Spend
from calibtui._store import owners
from calibtui._store.games import FinishedGame, finished_contracts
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
    """The state of a job whose episode has started."""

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


class DealtGame(NamedTuple):
    player: str
    deck: str  # a digest of what it was dealt from
    condition: str  # its id
    pool_of: tuple[str, ...]
    finished: bool
    profit: float
    void: int  # contracts that ended in an error
    unattempted: int
    decisions: Spent  # whose `episodes` is 0
    attempts: Spent  # those made in the game, and not those replayed


class CellFigures(NamedTuple):
    model: str
    task_set: str
    condition_name: str
    phase: str  # empty where nothing was scored
    n: int  # episodes or contracts with both a forecast and a pass or a failure
    accuracy: float | None
    confidence: float | None


_STUDIES = "SELECT id, name, started, file, game FROM studies"
_SPENT = """SELECT count(*), coalesce(sum(o.tokens), 0),
    CASE WHEN count(o.cost) = count(*) THEN total(o.cost) END, total(o.cost)
    FROM episodes e JOIN outcomes o ON o.episode = e.id"""


def study_named(db: Database, name: str) -> StoredStudy | None:
    """Return the earliest study of this name; a merge may have brought in another."""
    row = db.execute(f"{_STUDIES} WHERE name = ? ORDER BY rowid LIMIT 1", [name]).fetchone()
    return StoredStudy(*row) if row else None


def find_study(db: Database, name: str, where: str = "this database") -> StoredStudy:
    if study := study_named(db, name):
        return study
    if db.execute("SELECT 1 FROM sittings WHERE study = ?", [name]).fetchone():
        raise InputError(
            f"{name!r} is a study of people, and here --study takes only a study of models",
            "Use `calibtui people results --study NAME`, or --participant 'human/*'.",
        )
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


def episode_ids(db: Database, study: str, *cell: str) -> list[str]:
    """List a study's episodes, or those of one model, set and condition.

    A game contributes the episodes of its attempts.
    """
    only = f"AND ({_CELL}) = (?, ?, ?)" if cell else ""
    rows = db.execute(
        f"""WITH job AS (SELECT job FROM study_jobs WHERE {_CURRENT} {only})
        SELECT id FROM episodes WHERE id IN job
        UNION SELECT episode FROM contracts WHERE game IN job AND episode IS NOT NULL""",
        [study, *cell],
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
    """Return the settings, as JSON, of each condition with a job that has begun, by name."""
    rows = db.execute(
        """SELECT DISTINCT j.condition_name, c.settings FROM study_jobs j
        JOIN conditions c ON c.id = j.condition WHERE j.study = ? AND (
            EXISTS (SELECT 1 FROM episodes WHERE id = j.job)
            OR EXISTS (SELECT 1 FROM games WHERE id = j.job))""",
        [study],
    )
    return dict(rows.fetchall())


def begun(db: Database, study: str) -> dict[str, Begun]:
    """Return the study's episodes that have started, by id."""
    rows = db.execute(
        """SELECT e.id, e.task_hash, e.endpoint, coalesce(o.outcome, ''), o.cost
        FROM episodes e LEFT JOIN outcomes o ON o.episode = e.id WHERE e.session = ?""",
        [study],
    )
    return {job: Begun(*rest) for job, *rest in rows}


def endpoints_used(db: Database, study: str, model: str) -> list[str]:
    """List the servers on which the model has answered. An error may be a mistyped address."""
    rows = db.execute(
        """SELECT e.endpoint FROM episodes e JOIN outcomes o ON o.episode = e.id
            WHERE e.session = ?1 AND e.solver = ?2 AND (o.outcome IN ('pass', 'fail') OR o.tokens)
        UNION SELECT endpoint FROM games WHERE session = ?1 AND player = ?2 AND played""",
        [study, model],
    )
    return [endpoint for (endpoint,) in rows]


def spent_on(db: Database, study: str) -> Spent:
    return Spent(*db.execute(f"{_SPENT} WHERE e.session = ?", [study]).fetchone())


def spent_on_similar(db: Database, solver: str, task_set: str, condition: str) -> Spent:
    """Total what a solver's graded episodes on this set, under this condition, have used."""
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


def spend_of_study(db: Database, study: str) -> Spend:
    row = db.execute(f"SELECT {_COLUMNS} FROM studies WHERE id = ?", [study]).fetchone()
    if row is None:
        return Spend()
    return Spend(tokens=row[0], cost=row[1], estimated_tokens=row[2], estimated_cost=row[3])


def save_spend(db: Database, study: str, spend: Spend) -> None:
    amounts = spend.tokens, spend.cost, spend.estimated_tokens, spend.estimated_cost
    db.execute(f"UPDATE studies SET ({_COLUMNS}) = (?, ?, ?, ?) WHERE id = ?", [*amounts, study])


_DECISIONS = """SELECT v.game, 0,
    total(json_extract(x.value, '$.reply.usage.input_tokens'))
        + total(json_extract(x.value, '$.reply.usage.output_tokens')),
    count(json_extract(x.value, '$.reply.cost')) = count(*),
    total(json_extract(x.value, '$.reply.cost'))
    FROM games g JOIN game_events v ON v.game = g.id, json_each(v.data, '$.exchanges') x
    WHERE g.session = ? AND v.type = 'decided' GROUP BY v.game"""
_ATTEMPTS = """SELECT v.game, count(*), total(o.tokens), count(o.cost) = count(*), total(o.cost)
    FROM games g JOIN game_events v ON v.game = g.id
    JOIN outcomes o ON o.episode = json_extract(v.data, '$.episode')
    WHERE g.session = ? AND v.type = 'assigned' GROUP BY v.game"""
_GAMES = """SELECT g.id, g.player, g.plan, g.condition, g.pool_of, g.played = g.contracts, g.profit,
    count(CASE k.outcome WHEN 'error' THEN 1 END),
    count(CASE k.outcome WHEN 'unattempted' THEN 1 END)
    FROM games g LEFT JOIN contracts k ON k.game = g.id WHERE g.session = ? GROUP BY g.id"""
# Forecasts weigh alike. A yes or a no is not a probability, so it gives no confidence.
_CELLS = """WITH job AS (SELECT * FROM study_jobs WHERE study = ? AND current), scored AS (
    SELECT j.model, j.task_set, j.condition_name, f.phase, o.outcome, e.id,
        f.probability AS stated, f.variant LIKE '% yes-no' AS yes_no
    FROM job j JOIN episodes e ON e.id = j.job JOIN outcomes o ON o.episode = e.id
    JOIN forecasts f ON f.episode = e.id
    WHERE f.timing = 'scheduled' AND NOT f.observer AND NOT e.steered
    UNION ALL SELECT j.model, j.task_set, j.condition_name, 'pre', k.outcome,
        k.game || ':' || k.position, k.probability, 0
    FROM job j JOIN games g ON g.id = j.job JOIN contracts k ON k.game = g.id
    WHERE g.played = g.contracts)
    SELECT model, task_set, condition_name, phase, count(DISTINCT id), avg(outcome = 'pass'),
        avg(CASE WHEN NOT yes_no THEN stated END)
    FROM scored WHERE stated IS NOT NULL AND outcome IN ('pass', 'fail') GROUP BY 1, 2, 3, 4
    ORDER BY 1, 2, 3, instr('pre mid post', phase)"""
_CELL, _CURRENT = "model, task_set, condition_name", "study = ? AND current"
_NOTHING = Spent(0, 0, 0.0, 0.0)


def dealt_games(db: Database, study: str) -> dict[str, DealtGame]:
    decisions, attempts = (
        {
            game: Spent(episodes, round(tokens), cost if priced else None, cost)
            for game, episodes, tokens, priced, cost in db.execute(query, [study])
        }
        for query in (_DECISIONS, _ATTEMPTS)
    )
    games = {}
    for game, player, deck, condition, pool_of, *state in db.execute(_GAMES, [study]):
        spent = decisions.get(game, _NOTHING), attempts.get(game, _NOTHING)
        games[game] = DealtGame._make(
            (player, deck, condition, tuple(json.loads(pool_of)), *state, *spent)
        )
    return games


def finished_games(db: Database, study: str, player: str | None = None) -> list[FinishedGame]:
    """List the finished games among those that the study still asks for."""
    wanted = current_jobs(db, study)
    return [one for one in finished_contracts(db, player) if one.game.id in wanted]


def planned_jobs(db: Database, study: str) -> list[PlannedJob]:
    columns = ", ".join(PlannedJob._fields)
    rows = db.execute(f"SELECT {columns} FROM study_jobs WHERE {_CURRENT}", [study])
    return list(map(PlannedJob._make, rows))


def cell_figures(db: Database, study: str) -> list[CellFigures]:
    """Score each cell and phase in SQL, which is quick since it needs no numpy."""
    scored = list(map(CellFigures._make, db.execute(_CELLS, [study])))
    cells = db.execute(f"SELECT DISTINCT {_CELL} FROM study_jobs WHERE {_CURRENT}", [study])
    unscored = set(cells) - {one[:3] for one in scored}
    empty = [CellFigures._make((*cell, "", 0, None, None)) for cell in unscored]
    return sorted([*scored, *empty], key=lambda one: one[:3])


def mean_profits(db: Database, study: str) -> dict[tuple[str, str, str], float]:
    """Return the mean profit of each cell's finished games."""
    rows = db.execute(
        f"""SELECT {_CELL}, avg(profit) FROM study_jobs
        JOIN (SELECT id, profit FROM games WHERE played = contracts) ON id = job
        WHERE {_CURRENT} GROUP BY {_CELL}""",
        [study],
    )
    return {(model, tasks, condition): profit for model, tasks, condition, profit in rows}
