"""Collects whole episodes into a bundle, and adds a bundle to a database."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from calibtui._core.corrections import corrected, key_of
from calibtui._core.episode import Episode, short_id
from calibtui._core.errors import InputError
from calibtui._core.events import Checkpoint, Event, Finished, Forecast, Started, ToolRan
from calibtui._core.grades import Grade
from calibtui._core.text import counted
from calibtui._core.timeline import is_graded, steps_taken, verdict
from calibtui._sandbox.overlays import needed_blobs
from calibtui._store.history import Note, read_note, set_note
from calibtui._store.reading import (
    all_events,
    episodes_beginning,
    episodes_where,
    find_episode,
    session_episodes,
    stored_events,
)
from calibtui._store.table_episodes import TABLE
from calibtui._store.workspaces import add_blobs, read_blob
from calibtui._store.writing import add_episode, append

if TYPE_CHECKING:
    from sqlite_utils import Database

BUNDLE = "bundle"  # as `Episode.imported_from` says it


class Recording(Struct, frozen=True, forbid_unknown_fields=True):
    episode: Episode
    events: tuple[Event, ...]  # its own: a fork's earlier ones are in its parent's recording
    note: Note = Note()
    condition_name: str = ""  # what the table that it came from called its condition


class Bundle(Struct, frozen=True):
    recordings: tuple[Recording, ...]  # parents before their forks
    blobs: dict[str, bytes] = {}
    about: str = ""  # a sentence on what produced it
    warnings: tuple[str, ...] = ()  # from reading a file; never written to one

    def histories(self) -> dict[str, list[Event]]:
        """Return each episode's events by its id, with inherited ones and corrections."""
        found: dict[str, list[Event]] = {}
        for recording in self.recordings:
            episode = recording.episode
            inherited = found[episode.parent][: episode.inherited] if episode.parent else []
            found[episode.id] = [*inherited, *corrected(recording.events)]
        return found


class Added(Struct, frozen=True):
    added: tuple[str, ...]
    repeated: tuple[str, ...]  # already there, and left as they were
    graded: tuple[str, ...] = ()  # already there without a verdict, and now given one
    disputed: tuple[str, ...] = ()  # those of the repeated whose stored verdict is the opposite


def collect(db: Database, name: str) -> Bundle:
    """Bundle an episode or a session, with its ancestors and its forks."""
    chosen = _named(db, name)
    family = {episode.id: episode for episode in chosen}
    descendants = list(chosen)
    for episode in descendants:
        for child in episodes_where(db, "e.parent = ?", episode.id):
            if child.id not in family:
                family[child.id] = child
                descendants.append(child)
    for episode in chosen:
        while episode.parent and episode.parent not in family:
            episode = family[episode.parent] = find_episode(db, episode.parent)

    def number(episode: Episode) -> int:  # a parent is always stored before its forks
        row = db.execute("SELECT number FROM episodes WHERE id = ?", [episode.id]).fetchone()
        return int(row[0])

    recordings = tuple(
        Recording(
            episode,
            tuple(stored_events(db, episode.id)),
            read_note(db, episode.id),
            _condition_name(db, episode),
        )
        for episode in sorted(family.values(), key=number)
    )
    return Bundle(recordings, _blobs(db, snapshots_in(recordings)), describe(recordings))


def add_bundle(db: Database, bundle: Bundle) -> Added:
    """Store what `read_file` has read and checked. Run it in one transaction."""
    histories = bundle.histories()
    found_here: dict[str, Episode] = {}  # as the bundle describes them
    added, repeated, graded, disputed = [], [], [], []
    for recording in bundle.recordings:
        episode, history = recording.episode, histories[recording.episode.id]
        if stored := episodes_where(db, "e.id = ?", episode.id):
            found_here[episode.id] = episode
            known = all_events(db, stored[0])
            old, new = verdict(known), verdict(history)
            if old and new and _supplies_verdict(episode, old, new):
                ending = Finished(step=steps_taken(known), at=history[-1].at, grade=new)
                append(db, stored[0], [ending])
                graded.append(episode.id)
                continue
            repeated.append(episode.id)
            if old and new and {old.outcome, new.outcome} == {"pass", "fail"}:
                disputed.append(episode.id)
            continue
        if episode.parent in found_here:
            _check_parent(db, episode, history, found_here[episode.parent])
        add_episode(db, episode, "import", recording.condition_name)
        if recording.note != Note():
            set_note(db, episode.id, recording.note)
        append(db, episode, [*recording.events, *closing(history)])
        added.append(episode.id)
    if added:
        add_blobs(db, bundle.blobs)
    return Added(tuple(added), tuple(repeated), tuple(graded), tuple(disputed))


def add_bundles(db: Database, bundles: Sequence[Bundle]) -> list[Added]:
    return [add_bundle(db, bundle) for bundle in bundles]


def closing(history: Sequence[Event]) -> list[Finished]:
    """Return the event that ends an episode which was copied while it ran, or no events."""
    if verdict(history) is not None:
        return []
    grade = Grade("interrupted", "exported while running")
    return [Finished(step=steps_taken(history), at=history[-1].at, grade=grade)]


def snapshots_in(recordings: Iterable[Recording]) -> set[str]:
    return {
        event.snapshot
        for recording in recordings
        for event in recording.events
        if isinstance(event, Started | ToolRan | Checkpoint) and event.snapshot
    }


def describe(recordings: Sequence[Recording]) -> str:
    solvers = sorted({recording.episode.solver for recording in recordings})
    others = f" and {counted(len(solvers) - 3, 'other')}" if len(solvers) > 3 else ""
    return f"{counted(len(recordings), 'episode')} by {', '.join(solvers[:3])}{others}."


def _named(db: Database, name: str) -> list[Episode]:
    prefix = name.strip().lower()
    span = (prefix, f"{prefix}\uffff")
    episodes = episodes_beginning(db, prefix)
    sessions = db.execute(
        "SELECT DISTINCT session FROM episodes WHERE session >= ? AND session < ? LIMIT 2", span
    ).fetchall()
    if not prefix or not (episodes or sessions):
        raise InputError(
            f"There is no episode or session {prefix} in this database",
            "Use an id from the history screen, and check --db.",
        )
    if len(episodes) + len(sessions) > 1:
        raise InputError(
            f"Several episodes or sessions begin with {prefix}", "Give more of the id."
        )
    return episodes or session_episodes(db, sessions[0][0])


def _condition_name(db: Database, episode: Episode) -> str:
    if episode.imported_from != TABLE:
        return ""
    label = "SELECT label FROM episodes e JOIN conditions c ON c.id = condition WHERE e.id = ?"
    return str(db.execute(label, [episode.id]).fetchone()[0])


def _blobs(db: Database, snapshots: Iterable[str]) -> dict[str, bytes]:
    blobs: dict[str, bytes] = {}

    def read(digest: str) -> bytes:
        if digest not in blobs:
            blobs[digest] = read_blob(db, digest)
        return blobs[digest]

    for snapshot in snapshots:
        for digest in needed_blobs(snapshot, read):
            read(digest)
    return blobs


def _supplies_verdict(episode: Episode, old: Grade, new: Grade) -> bool:
    """Whether an imported trajectory grades a stored copy that had no grade.

    A trajectory's id comes from its content, so the two are the same run.
    """
    from_trajectory = episode.imported_from not in ("", BUNDLE, TABLE)
    return from_trajectory and old.outcome == "ungraded" and is_graded(new)


def _check_parent(db: Database, fork: Episode, history: list[Event], brought: Episode) -> None:
    """Refuse a fork whose stored parent differs from its own, since it reads its past there."""
    stored = find_episode(db, fork.parent)
    past = all_events(db, stored)[: fork.inherited]
    same_past = len(past) == fork.inherited and all(
        _same(ours, theirs) for ours, theirs in zip(past, history, strict=False)
    )
    if stored.parent != brought.parent or not same_past:
        raise InputError(
            f"Episode {short_id(fork.id)} is a fork of {short_id(fork.parent)}, "
            "of which this database holds a shorter or different copy",
            "Import the file into another database, with --db.",
        )


def _same(ours: Event, theirs: Event) -> bool:
    """Whether two events are copies of one.

    Export takes local paths out of an ending's detail, and one copy may have been parsed again.
    """
    if isinstance(ours, Finished) and isinstance(theirs, Finished):
        return ours.grade.outcome == theirs.grade.outcome
    if isinstance(ours, Forecast) and isinstance(theirs, Forecast):
        return key_of(ours) == key_of(theirs)
    return ours == theirs
