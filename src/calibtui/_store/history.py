"""Lists and searches episodes, and stores their notes and tags."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from calibtui._core.condition import agent_labels_in
from calibtui._core.episode import Episode, labels_of, task_name
from calibtui._core.events import Acted, Event, Forecast, Started, Told, ToolRan, replies_in, steers
from calibtui._core.timeline import verdict
from calibtui._store.sql import AMONG, as_list

if TYPE_CHECKING:
    from sqlite_utils import Database


FIELDS = ("participant", "task", "outcome", "origin", "tag", "note", "text")
_ALIASES = {"model": "participant", "solver": "participant", "tags": "tag", "is": "origin"}
_WORD = re.compile(r"[^\W_]{1,40}")
_TERM = re.compile(r'(?:(\w+):)?("[^"]*"?|\S*)')
_ESCAPE = re.compile(r"\\[nrt]")  # in a tool call's JSON, these glue onto the next word


class Note(Struct, frozen=True, forbid_unknown_fields=True):
    text: str = ""
    tags: tuple[str, ...] = ()


def read_note(db: Database, episode_id: str) -> Note:
    row = db.execute("SELECT note, tags FROM notes WHERE episode = ?", [episode_id]).fetchone()
    return Note(row[0], tuple(row[1].split())) if row else Note()


def set_note(db: Database, episode_id: str, note: Note) -> None:
    tags = " ".join(note.tags)
    db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", [episode_id, note.text, tags])
    db.execute(
        "UPDATE search SET note = ?, tag = ? "
        "WHERE rowid = (SELECT number FROM episodes WHERE id = ?)",
        [note.text, tags, episode_id],
    )


def index_episode(db: Database, episode: Episode, events: Sequence[Event]) -> None:
    """Add an episode to the search index. Continuations are reached through their parent."""
    if episode.purpose == "continuation":
        return
    grade, note = verdict(events), read_note(db, episode.id)
    words = {word for event in events for text in _texts(event) for word in _WORD.findall(text)}
    labels = episode.labels(steered=any(map(steers, events)))
    db.execute(
        f"INSERT OR REPLACE INTO search (rowid, {', '.join(FIELDS)}) "
        "SELECT number, ?, ?, ?, ?, ?, ?, ? FROM episodes WHERE id = ?",
        [
            episode.solver,
            f"{episode.task_name} {episode.title}",
            f"{grade.outcome} {grade.reason}" if grade else "running",
            " ".join(labels) or "live",
            " ".join(note.tags),
            note.text,
            " ".join([episode.id, episode.session, *sorted({word.lower() for word in words})]),
            episode.id,
        ],
    )


def match_expression(typed: str) -> str:
    """Turn what was typed, such as `outcome:fail haiku cache`, into valid FTS5 syntax."""
    clauses = []
    for prefix, value in _TERM.findall(typed):
        field = _ALIASES.get(prefix.lower(), prefix.lower())
        if field not in FIELDS:
            field, value = "", f"{prefix} {value}"
        if value.strip().startswith("#"):
            field = "tag"
        words = _WORD.findall(value)
        if not words:
            continue
        # The text column holds a set of words, so only the others can match them in order.
        in_order = f'"{" ".join(words)}"*'
        in_text = " AND ".join(f'text:"{word}"*' for word in words)
        if not field:
            clauses.append(f"({in_order} OR ({in_text}))")
        else:
            clauses.append(f"({in_text})" if field == "text" else f"{field}:{in_order}")
    return " AND ".join(clauses)


def _texts(event: Event) -> Iterator[str]:
    if isinstance(event, Forecast) and event.observer:
        return  # no part of the solver's episode, and its author may ask to be erased
    for reply in replies_in(event):
        yield reply.message.text
        yield reply.message.reasoning
    match event:
        case Started():
            yield event.prompt
        case Acted():
            for call in event.reply.message.tool_calls:
                yield f"{call.name} {_ESCAPE.sub(' ', call.arguments)}"
        case ToolRan():
            yield event.output.text
        case Told():
            yield event.text


Order = Literal["newest", "surprise"]


class Listing(Struct, frozen=True):
    """One row of the history."""

    id: str
    started: str
    solver: str
    task_set: str
    task: str
    title: str
    origin: str
    purpose: str
    steered: int
    parent: str | None
    fork_step: int
    outcome: str  # "running" until it has one
    reason: str
    steps: int | None
    cost: float | None
    pre: float | None
    mid: float | None  # the last one
    post: float | None
    note: str
    tags: str
    forced: tuple[str, ...] = ()  # the phases whose number came only under a schema
    inherited: dict[str, float] = {}  # by phase: another solver's, from before the fork
    depth: int = 0  # in its tree of forks
    plugins: list[str] | UnsetType = UNSET  # such as "agent:codex@0.1"; in JSON only if any

    @property
    def task_name(self) -> str:
        return task_name(self.task_set, self.task)

    @property
    def branch(self) -> str:
        """The text that draws a fork under its parent. Empty at the top of a tree."""
        return f"{'  ' * (self.depth - 1)}└ fork at step {self.fork_step}" if self.depth else ""

    @property
    def stated(self) -> dict[str, float | None]:
        return {"pre": self.pre, "mid": self.mid, "post": self.post}

    @property
    def hashtags(self) -> str:
        return " ".join(f"#{tag}" for tag in self.tags.split())

    @property
    def labels(self) -> list[str]:
        own = labels_of(self.solver, self.origin, self.purpose, steered=bool(self.steered))
        return [*own, *(self.plugins or ())]


# A fork has the forecasts that its own solver made before the fork, which its ancestors store.
# Those made by another solver are returned separately.
_LAST_OF_EACH_PHASE = """
WITH RECURSIVE line(id, parent, inherited, upto) AS (
    SELECT id, parent, inherited, 1 << 62 FROM episodes WHERE id = :id
    UNION SELECT e.id, e.parent, e.inherited, min(line.upto, line.inherited)
    FROM line JOIN episodes e ON e.id = line.parent
)
SELECT phase, probability, constrained, line.id = :id OR forecaster = :solver AS own, max(seq)
FROM line CROSS JOIN forecasts ON episode = line.id AND seq < line.upto
WHERE timing != 'afterwards' AND NOT observer
GROUP BY phase, own
"""

_LISTING = """
SELECT e.id, e.started, e.solver, e.task_set, e.task, e.title, e.origin, e.purpose, e.steered,
    e.parent, e.fork_step, coalesce(o.outcome, 'running') AS outcome,
    coalesce(o.reason, '') AS reason, o.steps, o.cost,
    coalesce(n.note, '') AS note, coalesce(n.tags, '') AS tags,
    (SELECT label FROM conditions WHERE id = e.condition) AS condition
FROM episodes e LEFT JOIN outcomes o ON o.episode = e.id LEFT JOIN notes n ON n.episode = e.id
"""


def list_episodes(
    db: Database,
    search: str = "",
    order: Order = "newest",
    limit: int = 100,
    among: Sequence[str] | None = None,
) -> list[Listing]:
    """List matching episodes. Unsearched and newest first, forks come under their parents."""
    match = match_expression(search)
    if among is not None:
        return _among(db, among, match, order, limit)
    if order == "newest" and not match:
        roots = _listings(db, "WHERE e.parent IS NULL ORDER BY e.number DESC LIMIT ?", limit)
        return [listing for root in roots for listing in _with_forks(db, root)]
    if order == "newest":
        newest = "SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?"
        return _listings(db, f"WHERE e.number IN ({newest}) ORDER BY e.number DESC", match, limit)
    # The plus keeps the planner walking the surprise index instead of sorting every match.
    matching = "AND +e.number IN (SELECT rowid FROM search WHERE search MATCH ?)" if match else ""
    return _listings(
        db,
        f"WHERE e.surprise_rank IS NOT NULL {matching} ORDER BY e.surprise_rank DESC LIMIT ?",
        *([match] if match else []),
        limit,
    )


def change_stamp(db: Database) -> tuple[int | None, ...]:
    """Return a value that differs once any process has added to an episode, a game or a study."""
    latest = "SELECT max(rowid) FROM {}"
    tables = ["episodes", "forecasts", "outcomes", "notes", "game_events", "corrections", "freezes"]
    counts = db.execute("SELECT count(*), count(finished) FROM sittings").fetchone()
    return (*counts, *(db.execute(latest.format(table)).fetchone()[0] for table in tables))


def count_episodes(db: Database) -> int:
    return int(db.execute("SELECT count(*) FROM episodes").fetchone()[0])


def _among(db: Database, ids: Sequence[str], match: str, order: Order, limit: int) -> list[Listing]:
    matching = "AND number IN (SELECT rowid FROM search WHERE search MATCH ?)" if match else ""
    rank = "number" if order == "newest" else "surprise_rank"
    page = f"""SELECT number FROM episodes WHERE id {AMONG} {matching}
        ORDER BY {rank} DESC LIMIT ?"""
    values = [as_list(ids), *([match] if match else []), limit]
    return _listings(db, f"WHERE e.number IN ({page}) ORDER BY e.{rank} DESC", *values)


def _with_forks(db: Database, parent: Listing) -> list[Listing]:
    forks = _listings(db, "WHERE e.parent = ? AND e.purpose = 'fork' ORDER BY e.number", parent.id)
    deeper = [msgspec.structs.replace(fork, depth=parent.depth + 1) for fork in forks]
    return [parent, *(listing for fork in deeper for listing in _with_forks(db, fork))]


def _listings(db: Database, clauses: str, *values: object) -> list[Listing]:
    rows = list(db.query(_LISTING + clauses, values))
    for row in rows:
        row |= _stated(db, row["id"], row["solver"])
        if plugins := agent_labels_in(row["condition"]):
            row["plugins"] = plugins
    return msgspec.convert(rows, list[Listing])


def _stated(db: Database, episode_id: str, solver: str) -> dict[str, object]:
    """Return a listing's last forecast of each phase, and which were forced or inherited."""
    last = db.execute(_LAST_OF_EACH_PHASE, {"id": episode_id, "solver": solver}).fetchall()
    stated = {phase: probability for phase, probability, _, own, _ in last if own}
    return {
        **dict.fromkeys(("pre", "mid", "post")),
        **stated,
        "forced": [phase for phase, _, constrained, own, _ in last if own and constrained],
        "inherited": {phase: p for phase, p, *_ in last if phase not in stated and p is not None},
    }


def latest_forecaster(db: Database) -> str:
    row = db.execute("SELECT forecaster FROM forecasts ORDER BY rowid DESC LIMIT 1").fetchone()
    return row[0] if row else ""
