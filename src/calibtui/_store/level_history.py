"""Reads which tasks of a generated set a participant has been given, and their results."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import msgspec

from calibtui._core.condition import Condition
from calibtui._store.people import seen_tasks

if TYPE_CHECKING:
    from sqlite_utils import Database


class Result(NamedTuple):
    task: str
    passed: bool
    condition: Condition


class Given(NamedTuple):
    ids: set[str]
    hashes: set[str]


def results(db: Database, solver: str, generator: str) -> list[Result]:
    """Return a solver's own graded attempts at a generated set, oldest first.

    A task file that merely shares the generator's name does not count.
    """
    rows = db.execute(
        """SELECT e.task, o.outcome, c.settings FROM episodes e
        JOIN outcomes o ON o.episode = e.id JOIN conditions c ON c.id = e.condition
        WHERE e.solver = ?1 AND e.task_set = ?2 AND (e.task_source || ':') GLOB (?2 || ':*')
            AND e.purpose IN ('probe', 'contract') AND e.origin != 'imported' AND NOT e.steered
            AND o.outcome IN ('pass', 'fail')
        ORDER BY e.number""",
        [solver, generator],
    )
    return [
        Result(task, outcome == "pass", msgspec.json.decode(settings, type=Condition))
        for task, outcome, settings in rows
    ]


def given(db: Database, participants: list[str], generator: str) -> Given:
    """Return the tasks that any of them has met, or been dealt in a game or a sitting."""
    found = Given(set(), set())
    for participant in participants:
        seen = seen_tasks(db, participant)
        found.hashes.update(seen.hashes)
        found.ids.update(task for task_set, task in seen.names if task_set == generator)
        for task, task_hash in db.execute(
            """SELECT json_extract(value, '$.offer.task'), json_extract(value, '$.task_hash')
            FROM games g JOIN game_events v ON v.game = g.id AND v.seq = 0,
                json_each(v.data, '$.cards')
            WHERE g.player = ?1 AND g.task_set = ?2
            UNION SELECT task, task_hash FROM items WHERE person = ?1 AND task_set = ?2""",
            [participant, generator],
        ):
            found.ids.add(task)
            found.hashes.add(task_hash)
    return found
