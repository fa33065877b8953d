"""The word index behind history's search box, and the notes and tags that it covers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from calibtui._core.episode import Episode
from calibtui._core.events import Acted, Event, Forecast, Started, Told, ToolRan, replies_in, steers
from calibtui._core.timeline import verdict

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
    """Continuations are left out: they are many, and are reached through their parent."""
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
    """FTS5 syntax for what was typed, such as `outcome:fail haiku cache`. Never invalid."""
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
