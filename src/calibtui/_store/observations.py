"""Forecasts beside their outcomes, from the plain tables, for statistics."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from calibtui._core.episode import is_human

if TYPE_CHECKING:
    from sqlite_utils import Database


BALANCED = "balanced"  # as the task source of a contract that came back from an export


class Observation(NamedTuple):
    """A forecast, or an episode's want of one at a phase that its condition asked for."""

    episode: str
    participant: str
    solver: str
    phase: str
    step: int | None
    probability: float | None
    asked: bool
    timing: str
    observer: bool
    variant: str
    constrained: bool
    reasoned: bool
    outcome: str | None  # None while it runs
    reason: str | None
    task_set: str
    task: str
    kind: str
    tier: str
    domain: str
    condition: str
    session: str
    endpoint: str
    origin: str
    purpose: str
    steered: bool
    balanced: bool = False  # a contract whose task was picked for its stored outcome
    task_hash: str = ""  # empty for a contract
    # Of a person's forecast:
    sitting: str = ""
    seconds: float | None = None
    saw_task: bool = False
    saw_outcome: bool = False
    saw_numbers: bool = False
    knew_task: bool = False  # by their own account
    # Of a model's reply that could not be read:
    reasked: bool = False  # the number took a second ask
    restated: bool = False  # the answer did
    adaptive: bool = False  # its task's level followed the solver's results


def from_adaptive_set(source: str) -> str:
    """SQL for whether this column names a generator, not a path, with the option `adaptive`."""
    return f"({source} GLOB '[a-z]*:*adaptive*')"


_OF_EPISODE = f"""o.outcome, o.reason, e.task_set, e.task, e.task_kind, e.tier, e.domain, c.label,
    e.session, e.endpoint, e.origin, e.purpose, e.steered,
    e.purpose = 'contract' AND e.task_source = '{BALANCED}', e.task_hash"""
_EPISODES = """
FROM episodes e JOIN conditions c ON c.id = e.condition LEFT JOIN outcomes o ON o.episode = e.id"""

_ASKED = f"""
SELECT e.id, f.forecaster, e.solver, f.phase, f.step, f.probability, 1, f.timing, f.observer,
    f.variant, f.constrained, f.reasoned, {_OF_EPISODE},
    f.sitting, f.seconds, f.saw_task, f.saw_outcome, f.saw_numbers,
    f.sitting != '' AND EXISTS (
        SELECT 1 FROM items INDEXED BY items_by_episode
        WHERE episode = e.id AND sitting = f.sitting AND knew_task
    ), f.reasked, coalesce(o.restated, 0), {from_adaptive_set("e.task_source")} {_EPISODES}
JOIN forecasts f ON f.episode = e.id
"""

# An episode that ended before a question came must still be counted as left out.
# Its variant is that of Condition.variant_of_forecast.
NOT_ASKED = f"""
WITH wanted AS (
    SELECT c.id AS condition, phase.value AS phase,
        coalesce(json_extract(c.settings, '$.variant'), 'neutral') || CASE
            WHEN json_extract(c.settings, '$.token_probability') THEN ' token'
            WHEN json_extract(c.settings, '$.scale') != 'percent' THEN ' yes-no'
            WHEN json_extract(c.settings, '$.with_answer') AND phase.value = 'post'
                THEN ' with-answer'
            ELSE '' END AS variant
    FROM conditions c,
        json_each(coalesce(json_extract(c.settings, '$.phases'), '["pre","mid","post"]')) phase
    LIMIT -1  -- so that it is worked out once, and not for each episode
)
SELECT e.id, e.solver, e.solver, w.phase, NULL, NULL, 0, 'scheduled', 0, w.variant, 0, 0,
    {_OF_EPISODE}, coalesce(i.sitting, ''), NULL, coalesce(i.saw_task, 0), 0, 0,
    coalesce(i.knew_task, 0), 0, coalesce(o.restated, 0),
    {from_adaptive_set("e.task_source")} {_EPISODES}
JOIN wanted w ON w.condition = e.condition
LEFT JOIN items i INDEXED BY items_by_episode ON i.episode = e.id AND i.person = e.solver
WHERE e.purpose = 'probe' AND (w.phase != 'mid' OR e.task_kind = 'repo') AND NOT EXISTS (
    SELECT 1 FROM forecasts
    WHERE episode = e.id AND phase = w.phase AND timing = 'scheduled' AND NOT observer
)
"""

# A contract stands in for an episode: a declined one may have none, and a replayed one shares it.
CONTRACTS = f"""
SELECT k.game || ':' || k.position, g.player, g.player, 'pre', 0, k.probability,
    k.probability IS NOT NULL OR k.missing != '', 'scheduled', 0, 'contract', k.constrained,
    k.reasoned, CASE k.outcome WHEN 'ungraded' THEN o.outcome ELSE k.outcome END,
    o.reason, g.task_set, k.task, k.task_kind, k.tier, k.domain, c.label,
    g.session, g.endpoint, CASE WHEN g.player GLOB 'sim/*' THEN 'simulated' ELSE 'live' END,
    'contract', 0, g.dealing = 'balanced', '',
    coalesce(i.sitting, ''), NULL, coalesce(i.saw_task, 0), 0, 0, 0,
    k.asks > 1 AND k.probability IS NOT NULL, coalesce(o.restated, 0),
    {from_adaptive_set("g.task_source")}
FROM contracts k JOIN games g ON g.id = k.game JOIN conditions c ON c.id = g.condition
LEFT JOIN outcomes o ON o.episode = k.episode
LEFT JOIN items i ON i.person = g.player AND i.match = g.match AND i.task = k.task
"""


def observations_with_replies(db: Database) -> Iterator[tuple[Observation, str]]:
    for reply, *row in db.execute(_ASKED.replace("SELECT", "SELECT f.reply,", 1)):
        yield Observation._make(row), reply
    for row in (*db.execute(NOT_ASKED), *db.execute(CONTRACTS)):
        yield Observation._make(row), ""


def observations(db: Database, participant: str | None = None) -> list[Observation]:
    if participant is None:
        rows = [*db.execute(_ASKED), *db.execute(NOT_ASKED), *db.execute(CONTRACTS)]
    else:
        rows = [
            *db.execute(f"{_ASKED} WHERE f.forecaster = ?", [participant]),
            *db.execute(f"{NOT_ASKED} AND e.solver = ?", [participant]),
            *db.execute(f"{CONTRACTS} WHERE g.player = ?", [participant]),
        ]
    return list(map(Observation._make, rows))


# As the grader writes it, "Answered B; the key is C", or an imported table, "Answered: B".
_ANSWERED = re.compile(r"Answered:? ([^;]*)")


def answers(db: Database) -> dict[str, str]:
    """By episode. An episode whose answer was not kept is absent."""
    rows = db.execute("SELECT episode, detail FROM outcomes WHERE detail LIKE 'Answered%'")
    found = ((episode, _ANSWERED.match(detail)) for episode, detail in rows)
    return {episode: match[1].strip().upper() for episode, match in found if match}


class Exported(NamedTuple):
    observation: Observation
    title: str
    imported_from: str
    reply: str


def exported(db: Database) -> list[Exported]:
    """In the order in which episodes began, then contracts. Nothing that a person typed."""
    episodes = {
        one: (number, title, source)
        for number, one, title, source in db.execute(
            "SELECT number, id, title, imported_from FROM episodes"
        )
    }
    contracts = """SELECT game || ':' || position, title FROM contracts JOIN games g ON g.id = game
        ORDER BY g.number, position"""
    last = max((number for number, _, _ in episodes.values()), default=0)
    for number, (one, title) in enumerate(db.execute(contracts), last + 1):
        episodes[one] = (number, title, "")

    def rows() -> Iterator[Exported]:
        for row, reply in observations_with_replies(db):
            _, title, source = episodes[row.episode]
            yield Exported(row, title, source, "" if is_human(row.participant) else reply)

    return sorted(rows(), key=lambda row: episodes[row.observation.episode][0])
