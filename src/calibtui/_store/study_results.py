"""What a study's jobs have come to: its games, and the plain figures of its cells."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, NamedTuple

from calibtui._store.games import FinishedGame, finished_contracts
from calibtui._store.studies import PlannedJob, Spent, current_jobs

if TYPE_CHECKING:
    from sqlite_utils import Database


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
        f.probability AS stated, f.variant LIKE '%yes-no%' AS yes_no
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
    """Of those that the study still asks for."""
    wanted = current_jobs(db, study)
    return [one for one in finished_contracts(db, player) if one.game.id in wanted]


def planned_jobs(db: Database, study: str) -> list[PlannedJob]:
    columns = ", ".join(PlannedJob._fields)
    rows = db.execute(f"SELECT {columns} FROM study_jobs WHERE {_CURRENT}", [study])
    return list(map(PlannedJob._make, rows))


def cell_figures(db: Database, study: str) -> list[CellFigures]:
    """Quick, since it needs no numpy. Phases are never pooled."""
    scored = list(map(CellFigures._make, db.execute(_CELLS, [study])))
    cells = db.execute(f"SELECT DISTINCT {_CELL} FROM study_jobs WHERE {_CURRENT}", [study])
    unscored = set(cells) - {one[:3] for one in scored}
    empty = [CellFigures._make((*cell, "", 0, None, None)) for cell in unscored]
    return sorted([*scored, *empty], key=lambda one: one[:3])


def mean_profits(db: Database, study: str) -> dict[tuple[str, str, str], float]:
    """Of each cell's finished games."""
    rows = db.execute(
        f"""SELECT {_CELL}, avg(profit) FROM study_jobs
        JOIN (SELECT id, profit FROM games WHERE played = contracts) ON id = job
        WHERE {_CURRENT} GROUP BY {_CELL}""",
        [study],
    )
    return {(model, tasks, condition): profit for model, tasks, condition, profit in rows}
