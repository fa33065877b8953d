"""Writes and reads people's sittings: the plan, how far it has got, and what each has seen."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import msgspec
from msgspec import Struct

from calibtui._core.episode import HUMAN_PREFIX, Episode, now
from calibtui._core.errors import InputError
from calibtui._core.games import Game, Offer
from calibtui._store import owners
from calibtui._store.reading import episodes_where
from calibtui._store.sql import insert, record_from

if TYPE_CHECKING:
    from sqlite_utils import Database


Moment = Literal["started", "finished", "reviewed"]
COMPREHENSION_TRIES = 2


class Sitting(Struct, frozen=True, kw_only=True):
    id: str
    person: str
    study: str
    protocol: str
    role: str
    rotation: int = 0
    consented: bool
    started: str
    instructed: str | None = None
    finished: str | None = None


class PlannedItem(Struct, frozen=True, kw_only=True):
    """A row of `items`."""

    sitting: str
    position: int
    person: str
    kind: Literal["practice", "item", "check"]
    condition: str
    feedback: str
    time_limit: float | None = None
    task_set: str = ""
    task: str
    task_hash: str = ""
    episode: str = ""
    match: str = ""
    started: str | None = None
    finished: str | None = None
    reviewed: str | None = None
    seconds: float = 0.0
    saw_task: bool = False
    knew_task: bool | None = None
    passed: bool | None = None


class Answered(NamedTuple):
    """A row of `background`."""

    question: str
    answer: str
    typed: bool  # free text, which could identify the person
    part: str  # "before" the items, "after" them, or "comprehension"
    passed: bool | None = None


class Exposure(NamedTuple):
    task: bool
    outcome: bool
    numbers: bool


class SeenTasks(NamedTuple):
    hashes: set[str]
    names: set[tuple[str, str]]

    def hold(self, task_set: str, task: str, task_hash: str) -> bool:
        """Whether a task is among them, by its hash or by its name."""
        return task_hash in self.hashes or (task_set, task) in self.names


def sittings_of(db: Database, person: str) -> list[Sitting]:
    rows = db.query("SELECT * FROM sittings WHERE person = ? ORDER BY started", [person])
    return [record_from(row, Sitting) for row in rows]


def protocols_in_use(db: Database, study: str) -> dict[str, str]:
    """Return the settings, by id, of each version of a study that somebody has begun."""
    query = "SELECT p.id, settings FROM protocols p JOIN sittings s ON s.protocol = p.id"
    return dict(db.execute(f"{query} WHERE s.study = ?", [study]).fetchall())


def refuse_if_sitting(db: Database, person: str) -> None:
    """Raise InputError if a live process is running a sitting of this person."""
    query = "SELECT owner FROM sittings WHERE person = ? AND owner IS NOT NULL"
    if any(owners.is_alive(db, owner) for (owner,) in db.execute(query, [person]).fetchall()):
        raise InputError(
            f"{person} is taking part in another window", "Go on there, or close it first."
        )


def add_sitting(
    db: Database,
    sitting: Sitting,
    settings: str,
    plan: Callable[[Counter[int]], tuple[int, Sequence[PlannedItem]]],
    *,
    repeatable: bool,
) -> Sitting:
    """Store a sitting. `plan` is told how often each rotation is in use, under the lock."""
    refuse_if_sitting(db, sitting.person)
    for earlier in sittings_of(db, sitting.person):  # begun elsewhere while consent was read here
        if earlier.protocol == sitting.protocol and not (repeatable and earlier.finished):
            return earlier
    used = db.execute("SELECT rotation FROM sittings WHERE protocol = ?", [sitting.protocol])
    rotation, items = plan(Counter(rotation for (rotation,) in used))
    db.execute(
        "INSERT OR IGNORE INTO protocols VALUES (?, ?, ?)",
        [sitting.protocol, sitting.study, settings],
    )
    insert(db, "sittings", msgspec.structs.asdict(sitting) | {"rotation": rotation})
    add_items(db, items)
    return msgspec.structs.replace(sitting, rotation=rotation)


def add_items(db: Database, items: Sequence[PlannedItem]) -> None:
    for item in items:
        insert(db, "items", msgspec.structs.asdict(item))


def claim(db: Database, person: str, sitting_id: str) -> Sitting:
    """Take a person for this process, and return their sitting as it now stands."""
    refuse_if_sitting(db, person)
    db.execute("UPDATE sittings SET owner = ? WHERE id = ?", [owners.this_process(db), sitting_id])
    for sitting in sittings_of(db, person):
        if sitting.id == sitting_id:
            return sitting
    raise InputError(f"{person} has just been erased", "Begin again, or use another id.")


def release(db: Database, sitting_id: str) -> None:
    db.execute("UPDATE sittings SET owner = NULL WHERE id = ?", [sitting_id])


def note_instructed(db: Database, sitting_id: str) -> None:
    db.execute("UPDATE sittings SET instructed = ? WHERE id = ?", [now(), sitting_id])


def finish(db: Database, sitting_id: str) -> None:
    db.execute("UPDATE sittings SET finished = ? WHERE id = ?", [now(), sitting_id])


def items_of(db: Database, sitting_id: str) -> list[PlannedItem]:
    rows = db.query("SELECT * FROM items WHERE sitting = ? ORDER BY position", [sitting_id])
    return [record_from(row, PlannedItem) for row in rows]


def assign_task(db: Database, item: PlannedItem, task: str, task_hash: str) -> None:
    """Give a task to an adaptive item, which is planned without one."""
    db.execute(
        "UPDATE items SET task = ?, task_hash = ? WHERE sitting = ? AND position = ? AND task = ''",
        [task, task_hash, item.sitting, item.position],
    )


def stamp_item(db: Database, /, item: PlannedItem, moment: Moment, **columns: float | bool) -> None:
    """Record when an item first reached a moment, and set other columns."""
    changes = "".join(f", {column} = ?" for column in columns)
    db.execute(
        f"UPDATE items SET {moment} = coalesce({moment}, ?){changes} "
        "WHERE sitting = ? AND position = ?",
        [now(), *columns.values(), item.sitting, item.position],
    )
    if moment == "finished":
        query = "DELETE FROM drafts WHERE sitting = ? AND position = ?"
        db.execute(query, [item.sitting, item.position])


def catch_up_with_game(db: Database, contracts: Sequence[PlannedItem]) -> bool:
    """Mark the contracts that have been settled, and say whether all have."""
    (played,) = db.execute("SELECT played FROM games WHERE id = ?", [contracts[0].match]).fetchone()
    for contract in contracts[:played]:
        for moment in get_args(Moment):
            stamp_item(db, contract, moment)
    return bool(played == len(contracts))


def keep_draft(
    db: Database, item: PlannedItem, step: int, text: str | None, seconds: float
) -> None:
    """Store the working time and any text, unless the item is over."""
    still_open = db.execute(
        "UPDATE items SET seconds = max(seconds, ?) "
        "WHERE sitting = ? AND position = ? AND finished IS NULL",
        [seconds, item.sitting, item.position],
    ).rowcount
    if still_open and text is not None:
        row = [item.sitting, item.position, item.person, step, text]
        db.execute("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?, ?, ?)", row)


def draft_of(db: Database, item: PlannedItem, step: int) -> str:
    """Return this step's draft. One from an earlier step has been confirmed since."""
    query = "SELECT text FROM drafts WHERE sitting = ? AND position = ? AND step = ?"
    row = db.execute(query, [item.sitting, item.position, step]).fetchone()
    return row[0] if row else ""


def add_pause(db: Database, item: PlannedItem, seconds: float) -> None:
    db.execute(
        "INSERT INTO pauses SELECT ?1, ?2, count(*), ?3, ?4, ?5 FROM pauses "
        "WHERE sitting = ?1 AND position = ?2",
        [item.sitting, item.position, item.person, now(), seconds],
    )


def pauses_taken(db: Database, sitting_id: str) -> int:
    query = "SELECT count(*) FROM pauses WHERE sitting = ?"
    return int(db.execute(query, [sitting_id]).fetchone()[0])


def answers_given(db: Database, sitting_id: str, part: str) -> list[Answered]:
    query = f"SELECT {', '.join(Answered._fields)} FROM background WHERE sitting = ? AND part = ?"
    return list(map(Answered._make, db.execute(f"{query} ORDER BY number", [sitting_id, part])))


def add_answer(db: Database, sitting: Sitting, answer: Answered) -> None:
    db.execute(
        "INSERT INTO background SELECT ?1, count(*) + 1, ?2, ?3, ?4, ?5, ?6, ?7 FROM background "
        "WHERE sitting = ?1",
        [sitting.id, sitting.person, *answer],
    )


def add_exposure(
    db: Database, person: str, episode: Episode, sitting: str, *, outcome: bool, numbers: bool
) -> None:
    task = [episode.task_set, episode.task, episode.task_hash]
    db.execute(
        """INSERT INTO exposures VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (person, episode, sitting) DO UPDATE SET
        saw_outcome = saw_outcome OR excluded.saw_outcome,
        saw_numbers = saw_numbers OR excluded.saw_numbers""",
        [person, episode.id, sitting, *task, outcome, numbers, now()],
    )


def note_offered(db: Database, person: str, game: Game, offer: Offer) -> None:
    """Record that a contract's task was shown. A declined one has no episode to name it by."""
    row = [person, f"{game.id}:{offer.position}", offer.task_set, offer.task, now()]
    db.execute("INSERT OR IGNORE INTO exposures VALUES (?, ?, '', ?, ?, '', 0, 0, ?)", row)


def seen_tasks(db: Database, person: str, episode: str = "", sitting: str = "") -> SeenTasks:
    """Return the tasks that a person has met, other than in one episode of one sitting."""
    rows = db.execute(
        """SELECT task_set, task, task_hash FROM exposures
            WHERE person = ?1 AND NOT (episode = ?2 AND sitting = ?3)
        UNION SELECT task_set, task, task_hash FROM episodes WHERE solver = ?1 AND id != ?2
        UNION SELECT task_set, task, task_hash FROM episodes
            WHERE id != ?2 AND id IN (SELECT episode FROM forecasts WHERE forecaster = ?1)
        UNION SELECT g.task_set, k.task, '' FROM contracts k JOIN games g ON g.id = k.game
            WHERE g.player = ?1""",
        [person, episode, sitting],
    ).fetchall()
    return SeenTasks({row[2] for row in rows} - {""}, {(row[0], row[1]) for row in rows})


def exposure(db: Database, person: str, episode: Episode, sitting: str) -> Exposure:
    """Return what a person knows of an episode from anywhere but this showing of it."""
    outcome, numbers = db.execute(
        "SELECT max(saw_outcome), max(saw_numbers) FROM exposures "
        "WHERE person = ? AND episode = ? AND sitting != ?",
        [person, episode.id, sitting],
    ).fetchone()
    seen = seen_tasks(db, person, episode.id, sitting)
    task = seen.hold(episode.task_set, episode.task, episode.task_hash)
    return Exposure(task, bool(outcome), bool(numbers))


def episodes_to_watch(db: Database, solver: str) -> list[Episode]:
    """Return a solver's ordinary graded episodes, in the same order in any copy of the file."""
    return episodes_where(
        db,
        """e.solver = ? AND e.purpose = 'probe' AND NOT e.steered AND EXISTS (
            SELECT 1 FROM outcomes WHERE episode = e.id AND outcome IN ('pass', 'fail')
        ) ORDER BY e.started, e.id""",
        solver,
    )


class ItemRow(NamedTuple):
    position: int
    kind: str
    condition: str
    feedback: str
    time_limit: float | None
    episode: str
    match: str
    task: str
    task_hash: str
    knew_task: bool | None
    finished: str | None
    seconds: float
    passed: bool | None  # an attention check
    pauses: int
    paused_seconds: float
    outcome: str | None
    task_kind: str | None


class SittingRow(NamedTuple):
    id: str
    person: str
    study: str
    role: str
    rotation: int
    settings: str  # the protocol, as JSON
    finished: str | None
    last_seen: str
    misunderstood: int  # comprehension checks that were failed at every try
    items: list[ItemRow]

    @property
    def checks_failed(self) -> int:
        return self.misunderstood + [item.passed for item in self.items].count(False)


_ITEMS = """
SELECT i.sitting, i.position, i.kind, i.condition, i.feedback, i.time_limit, i.episode, i.match,
    i.task, i.task_hash, i.knew_task, i.finished, i.seconds, i.passed, count(p.seconds),
    total(p.seconds), o.outcome, e.task_kind
FROM items i LEFT JOIN pauses p USING (sitting, position)
LEFT JOIN episodes e ON e.id = i.episode LEFT JOIN outcomes o ON o.episode = i.episode
GROUP BY i.sitting, i.position ORDER BY i.sitting, i.position
"""
_SITTINGS = f"""
SELECT s.id, s.person, s.study, s.role, s.rotation, p.settings, s.finished, max(
    s.started, coalesce(s.instructed, ''), coalesce(s.finished, ''),
    (SELECT coalesce(max(coalesce(reviewed, finished, started)), '') FROM items
        WHERE sitting = s.id),
    (SELECT coalesce(max(ended), '') FROM pauses WHERE sitting = s.id)
), (
    SELECT count(*) FROM (
        SELECT 1 FROM background WHERE sitting = s.id AND NOT passed
        GROUP BY question HAVING count(*) >= {COMPREHENSION_TRIES}
    )
)
FROM sittings s JOIN protocols p ON p.id = s.protocol ORDER BY s.study, s.person, s.started, s.id
"""


def has_records(db: Database, person: str) -> bool:
    query = """SELECT 1 FROM sittings WHERE person = ?1
        UNION ALL SELECT 1 FROM exposures WHERE person = ?1
        UNION ALL SELECT 1 FROM episodes WHERE solver = ?1
        UNION ALL SELECT 1 FROM games WHERE player = ?1"""
    return db.execute(query, [person]).fetchone() is not None


def headcount(db: Database, study: str) -> int:
    return int(db.execute("SELECT count(*) FROM sittings WHERE study = ?", [study]).fetchone()[0])


def everyone(db: Database) -> list[str]:
    """Return the ids of all the people in the database."""
    names = db.execute(
        """SELECT person FROM sittings UNION SELECT person FROM exposures
        UNION SELECT person FROM identities
        UNION SELECT solver FROM episodes WHERE solver GLOB ?1
        UNION SELECT forecaster FROM forecasts WHERE forecaster GLOB ?1
        UNION SELECT player FROM games WHERE player GLOB ?1""",
        [f"{HUMAN_PREFIX}*"],
    )
    return sorted(name for (name,) in names)


def sittings(db: Database) -> list[SittingRow]:
    items = defaultdict(list)
    for sitting, *row in db.execute(_ITEMS):
        items[sitting].append(ItemRow._make(row))
    return [SittingRow._make([*row, items[row[0]]]) for row in db.execute(_SITTINGS)]


def closed_answers(db: Database) -> list[tuple[str, str, str]]:
    """Return the sitting, question and answer, where the answer was picked and not typed."""
    return db.execute(
        "SELECT sitting, question, answer FROM background "
        "WHERE NOT typed AND passed IS NULL ORDER BY number"
    ).fetchall()


def replies_to_questions(db: Database) -> dict[str, str]:
    """Return people's replies to question tasks, by episode and by a contract's `game:position`."""
    rows = db.execute(
        """SELECT e.id, k.game || ':' || k.position, json_extract(v.data, '$.reply.message.text')
        FROM episodes e JOIN events v ON v.episode = e.id AND v.type = 'acted'
        LEFT JOIN contracts k ON k.episode = e.id
        WHERE e.solver GLOB ? AND e.task_kind = 'question'""",
        [f"{HUMAN_PREFIX}*"],
    )
    return {key: text or "" for *keys, text in rows for key in keys if key}


def contract_terms(db: Database) -> dict[str, list[tuple[float, float, float | None]]]:
    """Return the reward, penalty and any payoff of each contract dealt, by sitting."""
    terms = defaultdict(list)
    for sitting, *row in db.execute(
        """SELECT i.sitting, json_extract(card.value, '$.offer.reward'),
            json_extract(card.value, '$.offer.penalty'), k.payoff
        FROM (SELECT DISTINCT sitting, match, person FROM items) i
        JOIN games g ON g.match = i.match AND g.player = i.person
        JOIN game_events v ON v.game = g.id AND v.type = 'dealt'
        JOIN json_each(v.data, '$.cards') card
        LEFT JOIN contracts k ON k.game = g.id AND k.position = card.key + 1
            AND k.position <= g.played"""
    ):
        terms[sitting].append(tuple(row))
    return terms


def contract_seconds(db: Database) -> dict[str, float]:
    """Return the time that each sitting's player took over a game's offers and attempts."""
    rows = db.execute(
        """WITH played AS (
            SELECT DISTINCT i.sitting, g.id AS game FROM items i
            JOIN games g ON g.match = i.match AND g.player = i.person
        ), moves AS (
            SELECT sitting, data FROM played JOIN game_events USING (game) WHERE type = 'decided'
            UNION ALL SELECT sitting, data FROM played JOIN contracts USING (game)
            JOIN events USING (episode) WHERE type = 'acted'
        ) SELECT sitting, total(part.value) FROM moves, json_tree(moves.data) part
        WHERE part.key = 'seconds' AND part.path GLOB '*.reply' GROUP BY sitting"""
    )
    return dict(rows.fetchall())


def contract_decisions(db: Database) -> dict[str, tuple[bool | None, float, float | None]]:
    """Return the decision, payoff and response time of people's contracts, by `game:position`."""
    rows = db.execute(
        """SELECT k.game || ':' || k.position, k.accepted, k.payoff, (
            SELECT sum(json_extract(value, '$.reply.seconds'))
            FROM game_events v, json_each(v.data, '$.exchanges')
            WHERE v.game = k.game AND v.position = k.position AND v.type = 'decided'
        ) FROM contracts k JOIN games g ON g.id = k.game WHERE g.player GLOB ?""",
        [f"{HUMAN_PREFIX}*"],
    )
    return {
        key: (None if accepted is None else bool(accepted), payoff, seconds)
        for key, accepted, payoff, seconds in rows
    }
