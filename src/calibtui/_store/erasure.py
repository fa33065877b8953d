"""Removes a person from the tables, and then from the bytes of the file."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from calibtui._core.episode import HUMAN_PREFIX, new_id, short_id
from calibtui._core.errors import CalibError, InputError, StoreError
from calibtui._core.events import Forecast
from calibtui._sandbox.overlays import needed_blobs
from calibtui._store import freezes, owners
from calibtui._store.freezes import Extract, Freeze
from calibtui._store.history import index_episode
from calibtui._store.reading import all_events, find_episode
from calibtui._store.sql import AMONG, add_session, as_list, column, file_of
from calibtui._store.table_episodes import store_events
from calibtui._store.workspaces import read_blob

if TYPE_CHECKING:
    from sqlite_utils import Database


# Each in the order of deletion.
PERSON_TABLES = ("drafts", "pauses", "background", "items", "exposures", "sittings", "identities")
EPISODE_TABLES = ("events", "forecasts", "outcomes", "notes", "corrections")
GAME_TABLES = ("game_events", "contracts")
# Rows that others may share, and what may still need them.
_SHARED = {
    "sessions": (("episodes", "session"), ("games", "session"), ("studies", "id")),
    "conditions": (("episodes", "condition"), ("games", "condition")),
    "protocols": (("sittings", "protocol"),),
}
OF_MODELS = ("studies", "study_jobs", "predictions")  # a study file cannot name a person
TABLES = frozenset(
    [
        *OF_MODELS,
        "freezes",
        *PERSON_TABLES,
        *EPISODE_TABLES,
        *GAME_TABLES,
        *_SHARED,
        "episodes",
        "games",
        "blobs",
        "search",
    ]
)
ERASED = "erased"  # the kind of a row in `sessions` that is only a mark
SCRATCH, SCRATCH_FILE = "-merge-", "other.db"  # where a merge keeps its copy of the other file


class Erased(Struct, frozen=True):
    sittings: int = 0
    episodes: int = 0  # with their forks
    games: int = 0
    forecasts: int = 0  # inside other people's and models' episodes
    files: int = 0
    mentions: int = 0  # notes on other episodes that hold the id, and are kept
    freezes: dict[str, str] = {}  # those withdrawn, each with the one that holds the rest, if any


def erase_rows(db: Database, person: str) -> Erased:
    """Delete all of a person's rows. Run it in one transaction, and then `scrub`."""
    _refuse_if_present(db, person)
    # A merge that was killed leaves its copy behind. None is under way while we hold the lock.
    path = Path(file_of(db))
    for beside in path.parent.iterdir():
        if beside.name.startswith(f"{path.name}{SCRATCH}") and (beside / SCRATCH_FILE).exists():
            shutil.rmtree(beside)
    in_use = {table: _used(db, table) for table in _SHARED}
    for mark in marks_of(db, person):
        add_session(db, mark, ERASED, "")
    sittings = len(column(db, "SELECT id FROM sittings WHERE person = ?", person))
    family = _family(db, person)
    _erase_own_rows(db, person)
    games = _erase_games(db, person)
    files = _erase_episodes(db, family)
    forecasts = _erase_forecasts(db, person)
    withdrawn = _withdraw_freezes(db, person, family)
    _redact_reasons(db, person)
    for table, before in in_use.items():
        db.execute(f"DELETE FROM {table} WHERE id {AMONG}", [as_list(before - _used(db, table))])
    # Deleting a row only notes its words as deleted, in the index's own tables.
    db.execute("INSERT INTO search (search) VALUES ('rebuild')")
    return Erased(sittings, len(family), games, forecasts, files, _mentions(db, person), withdrawn)


def scrub(path: Path, lock_wait: float) -> None:
    """Rewrite the file without its free pages, and empty the write-ahead log."""
    from calibtui._store.connection import connect, explained  # slow to import

    try:
        with explained(path), connect(path, lock_wait, writes=True) as db:
            db.execute("PRAGMA secure_delete = ON")
            db.execute("VACUUM")
            busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        cause = f"Another program is reading {path}" if busy else ""
    except StoreError as error:
        cause = error.cause
    if cause:
        raise StoreError(
            f"{cause}, so deleted rows can still be recovered from its bytes",
            "The erasure is not complete: fix that, then erase the same id again.",
        )


def marks_of(db: Database, person: str) -> set[str]:
    """Return the marks that erasing a person leaves, by which a merge keeps them out.

    They are digests of random ids, so say nothing except to someone who holds those records.
    """
    ids = column(
        db,
        """SELECT id FROM sittings WHERE person = ?1
        UNION SELECT id FROM games WHERE player = ?1
            AND match NOT IN (SELECT match FROM items WHERE person = ?1)
        UNION SELECT id FROM episodes WHERE solver = ?1 AND purpose != 'contract'
            AND id NOT IN (SELECT episode FROM items WHERE person = ?1)""",
        person,
    )
    return {hashlib.sha256(f"{ERASED} {one}".encode()).hexdigest()[:24] for one in ids}


def marks_left(db: Database) -> set[str]:
    return set(column(db, "SELECT id FROM sessions WHERE kind = ?", ERASED))


def _refuse_if_present(db: Database, person: str) -> None:
    """Raise InputError if the person is in a sitting or a game right now."""
    held = column(
        db,
        """SELECT owner FROM sittings WHERE person = ?1
        UNION SELECT owner FROM games WHERE ?1 IN (player, opponent)""",
        person,
    )
    if any(owner and owners.is_alive(db, owner) for owner in held):
        raise InputError(f"{person} is taking part right now", "Close that, then try again.")


def _erase_own_rows(db: Database, person: str) -> None:
    for table in PERSON_TABLES:
        db.execute(f"DELETE FROM {table} WHERE person = ?", [person])


def _withdraw_freezes(db: Database, person: str, family: list[str]) -> dict[str, str]:
    """Withdraw the freezes that hold a person, and return the successor of each, by name.

    A name never gives other figures, so what is left is frozen anew under another.
    """
    _redact_freezes(db, person)
    withdrawn = {}
    for freeze in freezes.list_freezes(db):
        if freeze.withdrawn:
            continue
        people = freezes.people_in(db, freeze)
        names = [was for was, today in people.items() if today == person]
        rest: Extract | None
        try:
            before, rest = _without(db, freeze, family, names or [person] * (person not in people))
            if rest == before:
                continue
        except (StoreError, ValueError):
            rest = None  # it is damaged, so nothing shows that they are not in it
        successor = None
        if rest and (rest.tables["episodes"].rows or rest.tables["games"].rows):
            # The same in every copy of the file, so that merging them gives one.
            key = hashlib.sha256(freeze.id.encode() + freezes.encoded(rest)).hexdigest()[:24]
            selection = f"{freeze.name}, less a person who was erased"
            name = freezes.free_name(db, freeze.name)
            merged_in = [one for one in freezes.list_freezes(db) if one.id == key]
            (successor,) = merged_in or [freezes.add_freeze(db, key, name, selection, rest, people)]
        db.execute(
            """UPDATE freezes SET zlib = NULL, selection = '', episodes = 0, games = 0,
            people = '{}', successor = ? WHERE id = ?""",
            [successor.id if successor else "", freeze.id],
        )
        withdrawn[freeze.name] = successor.name if successor else ""
    return withdrawn


def _without(
    db: Database, freeze: Freeze, family: list[str], names: list[str]
) -> tuple[Extract, Extract]:
    """Return a freeze's rows with the person, and without."""
    content = freezes.content_of(db, freeze)
    with freezes.opened(content) as copy:
        before = freezes.extract(copy, freezes.everything(copy), content.study)
        _erase_from_copy(copy, family, names)
        return before, freezes.extract(copy, freezes.everything(copy), content.study)


def _redact_freezes(db: Database, person: str) -> None:
    """Take an id out of freezes' names and descriptions, which are no part of their hashes."""
    naming = _name_pattern(person)
    for freeze in freezes.list_freezes(db):
        name, selection = (naming.sub("erased", text) for text in (freeze.name, freeze.selection))
        name = name if name == freeze.name else freezes.free_name(db, name)
        db.execute(
            "UPDATE freezes SET name = ?, selection = ? WHERE id = ?", [name, selection, freeze.id]
        )


def _erase_from_copy(copy: Database, family: list[str], names: list[str]) -> None:
    """Erase a person from a freeze's rows, which may know them by other names."""
    for name in names:
        _erase_own_rows(copy, name)
        _erase_games(copy, name)
        copy.execute("DELETE FROM forecasts WHERE forecaster = ?", [name])
        family = [*family, *_family(copy, name)]
    _erase_episodes(
        copy, column(copy, f"SELECT id FROM episodes WHERE id {AMONG}", as_list(family))
    )
    for name in names:
        _redact_reasons(copy, name)


def _erase_games(db: Database, person: str) -> int:
    """Delete a person's games, and make their opponents' games solo. Return how many went."""
    games = as_list(column(db, "SELECT id FROM games WHERE player = ?", person))
    for table in GAME_TABLES:
        db.execute(f"DELETE FROM {table} WHERE game {AMONG}", [games])
    erased = db.execute("DELETE FROM games WHERE player = ?", [person]).rowcount
    plans: dict[str, str] = defaultdict(lambda: new_id()[:16])  # a plan is a digest of the names
    against = "SELECT id, match, plan, pool_of FROM games WHERE opponent = ?"
    for game, match, plan, pool_of in db.execute(against, [person]).fetchall():
        pool = as_list(name for name in json.loads(pool_of) if name != person)
        db.execute(
            "UPDATE games SET opponent = '', match = id, seat = 0, plan = ?, pool_of = ? "
            "WHERE id = ?",
            [plans[plan], pool, game],
        )
        db.execute("UPDATE items SET match = ? WHERE match = ?", [game, match])
    return erased


def _family(db: Database, person: str) -> list[str]:
    """Return the ids of a person's episodes, and of all forks of those."""
    return column(
        db,
        """WITH RECURSIVE family(id) AS (
            SELECT id FROM episodes WHERE solver = ?
            UNION SELECT e.id FROM episodes e JOIN family ON e.parent = family.id
        ) SELECT id FROM family""",
        person,
    )


def _erase_episodes(db: Database, family: list[str]) -> int:
    """Delete these episodes, and return how many stored files went with them."""
    for episode in family:
        refuse_if_running(db, episode)
    ids = as_list(family)
    theirs = _blobs_needed(db, f"episode {AMONG}", ids)
    for table in EPISODE_TABLES:
        db.execute(f"DELETE FROM {table} WHERE episode {AMONG}", [ids])
    numbers = f"SELECT number FROM episodes WHERE id {AMONG}"
    db.execute(f"DELETE FROM search WHERE rowid IN ({numbers})", [ids])
    db.execute(f"DELETE FROM episodes WHERE id {AMONG}", [ids])
    unneeded = theirs and theirs - _blobs_needed(db, "1")
    return db.execute(f"DELETE FROM blobs WHERE hash {AMONG}", [as_list(unneeded)]).rowcount


def _erase_forecasts(db: Database, person: str) -> int:
    """Delete a person's forecasts from others' episodes. Return how many went."""
    erased = 0
    theirs = "FROM forecasts WHERE forecaster = ?"
    for episode in column(db, f"SELECT DISTINCT episode {theirs}", person):
        # Read afresh each time: erasing from a parent moves the events of its forks.
        positions = column(db, f"SELECT seq {theirs} AND episode = ?", person, episode)
        remove_events(db, episode, positions)
        erased += len(positions)
    return erased


def _blobs_needed(db: Database, where: str, *values: str) -> set[str]:
    snapshots = column(
        db,
        "SELECT DISTINCT json_extract(data, '$.snapshot') FROM events "
        f"WHERE type IN ('started', 'toolran', 'checkpoint') AND {where}",
        *values,
    )
    needed, read = set(), cache(partial(read_blob, db))
    for snapshot in filter(None, snapshots):
        needed.add(snapshot)
        with suppress(CalibError):  # a damaged workspace must not block a withdrawal
            needed |= needed_blobs(snapshot, read)
    return needed


def _used(db: Database, table: str) -> set[str]:
    """Return the ids in a shared table that some other row refers to."""
    users = " UNION ".join(f"SELECT {key} FROM {user}" for user, key in _SHARED[table])
    return set(column(db, users))


def _name_pattern(person: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(person.removeprefix(HUMAN_PREFIX))}(?!\w)", re.I)


def _redact_reasons(db: Database, person: str) -> None:
    """Take an id out of corrections' reasons, which unlike notes cannot be edited by hand."""
    for reason in column(db, "SELECT DISTINCT reason FROM corrections"):
        if (unnamed := _name_pattern(person).sub(ERASED, reason)) != reason:
            db.execute(
                """UPDATE events SET data = json_set(data, '$.batch.reason', ?2)
                WHERE (episode, seq) IN (SELECT episode, seq FROM corrections WHERE reason = ?1)""",
                [reason, unnamed],
            )
            db.execute("UPDATE corrections SET reason = ?2 WHERE reason = ?1", [reason, unnamed])


def _mentions(db: Database, person: str) -> int:
    """Count the notes that hold a person's id."""
    word = _name_pattern(person)
    notes = column(db, "SELECT note || ' ' || tags FROM notes")
    return sum(bool(word.search(note)) for note in notes)


def remove_events(db: Database, episode_id: str, positions: Collection[int]) -> None:
    """Delete events, and close the gaps in `seq` and in each `seen` and `inherited`."""
    waiting = [(episode_id, sorted(positions))]
    for episode, gone in waiting:
        refuse_if_running(db, episode)
        store_events(db, episode)
        for table in ("events", "forecasts", "corrections"):
            rows = f"SELECT seq FROM {table} WHERE episode = ? AND seq >= ? ORDER BY seq"
            for (seq,) in db.execute(rows, [episode, gone[0]]).fetchall():
                where = "WHERE episode = ? AND seq = ?"
                if seq in gone:
                    db.execute(f"DELETE FROM {table} {where}", [episode, seq])
                else:
                    moved = seq - bisect_left(gone, seq)
                    db.execute(f"UPDATE {table} SET seq = ? {where}", [moved, episode, seq])
        _recount_seen(db, episode, gone)
        forks = "SELECT id, inherited FROM episodes WHERE parent = ? AND inherited > ?"
        for fork, inherited in db.execute(forks, [episode, gone[0]]).fetchall():
            lost = gone[: bisect_left(gone, inherited)]
            db.execute(
                "UPDATE episodes SET inherited = ? WHERE id = ?", [inherited - len(lost), fork]
            )
            waiting.append((fork, lost))
    for episode, _ in waiting:
        stored = find_episode(db, episode)
        index_episode(db, stored, all_events(db, stored))


def refuse_if_running(db: Database, episode_id: str) -> None:
    """Refuse a running episode, whose process would go on counting from the events it holds."""
    (owner,) = db.execute("SELECT owner FROM episodes WHERE id = ?", [episode_id]).fetchone()
    if owner and owners.is_alive(db, owner):
        raise InputError(
            f"Episode {short_id(episode_id)} is running", "Let it end, or stop it, then try again."
        )


def _recount_seen(db: Database, episode: str, gone: list[int]) -> None:
    """Lower each forecast's `seen` by the number of deleted events before it."""
    rows = "SELECT seq, data FROM events WHERE episode = ? AND type = 'forecast'"
    for seq, data in db.execute(rows, [episode]).fetchall():
        forecast = msgspec.json.decode(data, type=Forecast)
        if lost := bisect_left(gone, forecast.seen):
            shifted = msgspec.structs.replace(forecast, seen=forecast.seen - lost)
            db.execute(
                "UPDATE events SET data = ? WHERE episode = ? AND seq = ?",
                [msgspec.json.encode(shifted).decode(), episode, seq],
            )
