"""Merges the whole of another database into this one.

The other file is only ever copied. In that copy, people who were erased here are erased and others
are renamed. Then its episodes, games, sittings and studies are added, or extend those already here.
"""

from __future__ import annotations

import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from calibtui._core.episode import HUMAN_PREFIX, short_id
from calibtui._core.errors import CalibError, InputError, StoreError, did_you_mean
from calibtui._store import disk, owners, studies
from calibtui._store.erasure import (
    PERSON_TABLES,
    SCRATCH,
    SCRATCH_FILE,
    erase_rows,
    marks_left,
    marks_of,
)
from calibtui._store.freezes import free_name
from calibtui._store.games import game_events
from calibtui._store.merging_episodes import KEEP_APART, merge_episodes
from calibtui._store.people import everyone
from calibtui._store.predictions import add_seals, seals_of
from calibtui._store.reading import check_integrity
from calibtui._store.sql import file_of, insert

if TYPE_CHECKING:
    from sqlite_utils import Database


_OWNED = f"""SELECT id, person FROM sittings
UNION ALL SELECT id, solver FROM episodes WHERE solver GLOB '{HUMAN_PREFIX}*'
UNION ALL SELECT id, player FROM games WHERE player GLOB '{HUMAN_PREFIX}*'"""
# Outside a study, an observer has no record with an id of its own.
_TRACES = f"""SELECT person, episode, first_seen FROM exposures
UNION ALL SELECT forecaster, episode, json_array(phase, step, probability, seconds) FROM forecasts
WHERE forecaster GLOB '{HUMAN_PREFIX}*' AND observer AND sitting = ''"""
_NAMED_IN = (
    *((table, "person") for table in PERSON_TABLES),
    *(("episodes", "solver"), ("forecasts", "forecaster")),
    *(("games", "player"), ("games", "opponent")),
)
_NEVER_CHANGED = ("sessions", "conditions", "protocols")
_ANSWERS = ("pauses", "background", "identities")
TABLES = frozenset(
    [
        *(*_NEVER_CHANGED, "blobs"),
        *("episodes", "events", "forecasts", "outcomes", "notes", "search", "corrections"),
        *("studies", "study_jobs", "predictions", "freezes"),
        *("games", "game_events", "contracts"),
        *("sittings", "items", "drafts", "exposures", *_ANSWERS),
    ]
)
_COPY_TRIES = 3


class Merged(Struct, frozen=True):
    people: int = 0  # each count is of what was new
    sittings: int = 0
    episodes: int = 0
    events: int = 0  # added to episodes and games that were here already
    games: int = 0
    renamed: dict[str, str] = {}
    left_out: tuple[str, ...] = ()  # people who have been erased from this file
    erased_there: tuple[str, ...] = ()  # people who are here, and were erased from the other
    endpoints: tuple[str, ...] = ()  # named in the other file, and not kept
    names_taken: dict[str, str] = {}  # the new names of its studies and freezes


def merge_file(
    db: Database, path: Path, rename: Mapping[str, str], same: Collection[str]
) -> Merged:
    """Merge in the database at `path`. Run it in one transaction."""
    import sqlite3  # slow to import

    try:
        with _scratch_copy(path, Path(file_of(db))) as other:
            return _merge(db, other, rename, same)
    except CalibError as error:
        raise InputError(f"Nothing was merged from {path}. {error.cause}", error.hint) from error
    except (sqlite3.IntegrityError, ValueError, zlib.error) as error:
        raise InputError(
            f"Nothing was merged from {path}. It is damaged ({error})", "Use another copy."
        ) from error


def _merge(
    db: Database, other: Database, rename: Mapping[str, str], same: Collection[str]
) -> Merged:
    for table in sorted(TABLES):
        if other.table(table).columns_dict.keys() != db.table(table).columns_dict.keys():
            raise ValueError(f"its table {table} has other columns than it should")
    people, our_marks, their_marks = everyone(db), marks_left(db), marks_left(other)
    left_out = [person for person in everyone(other) if marks_of(other, person) & our_marks]
    other.execute("UPDATE sittings SET owner = NULL")
    other.execute("UPDATE games SET owner = NULL")
    for person in left_out:
        erase_rows(other, person)
    erased_there = [person for person in people if marks_of(db, person) & their_marks]
    renamed = _resolve_names(db, other, rename, same)

    # A fork or a resumed game sends a key to the stored endpoint, so only ours may be stored.
    used = "SELECT solver, endpoint FROM episodes WHERE origin != 'imported'"
    trusted = set(db.execute(f"{used} UNION SELECT player, endpoint FROM games"))
    dropped = set()

    def endpoint_for(participant: str, endpoint: str) -> str:
        if not endpoint or (participant, endpoint) in trusted:
            return endpoint
        dropped.add(endpoint)
        return ""

    for table in _NEVER_CHANGED:
        _copy(db, other, table)
    _merge_blobs(db, other)
    episodes, events = merge_episodes(db, other, endpoint_for)
    games, moves = _merge_games(db, other, endpoint_for)
    sittings = _merge_sittings(db, other)
    return Merged(
        people=len(everyone(db)) - len(people),
        sittings=sittings,
        episodes=episodes,
        events=events + moves,
        games=games,
        renamed=renamed,
        left_out=tuple(left_out),
        erased_there=tuple(erased_there),
        endpoints=tuple(sorted(dropped)),
        names_taken=_merge_studies(db, other),
    )


@contextmanager
def _scratch_copy(path: Path, here: Path) -> Iterator[Database]:
    """Yield the other database, upgraded, in a copy that the merge may change."""
    from calibtui._store.connection import DiskFull, NewerDatabase, connect, explained

    if not path.is_file():
        raise InputError("There is no such file", "Name the other laptop's database.")
    if path.samefile(here):
        raise InputError("That is this database", "Name the other one, or choose with --db.")
    if not path.stat().st_size:
        raise InputError("It is empty", "Copy it again.")
    with TemporaryDirectory(prefix=f"{here.name}{SCRATCH}", dir=here.parent) as folder:
        copy = Path(folder, SCRATCH_FILE)
        try:
            with explained(path):
                _copy_database(path, copy)
                other = connect(copy, 0)
        except DiskFull as error:
            raise InputError(f"The disk that holds {here} is full", error.hint) from error
        except StoreError as error:
            newer = isinstance(error, NewerDatabase)
            hint = "Upgrade calibtui." if newer else "Name a calibtui database."
            raise InputError(error.cause.replace(str(path), path.name), hint) from error
        with other:
            check_integrity(other)
            yield other


def _copy_database(path: Path, copy: Path) -> None:
    """Copy a database, checking first so that a large file of the wrong kind fails at once."""
    import sqlite3

    from calibtui._store.connection import connect_read_only, refuse_if_not_ours

    for _ in range(_COPY_TRIES):
        before = disk.version(path)
        with connect_read_only(path, 1) as other, closing(sqlite3.connect(copy)) as target:
            refuse_if_not_ours(other, path)
            other.conn.backup(target)
        if disk.version(path) == before:
            return
    raise InputError("It is being written to", "Close calibtui there, then try again.")


def _resolve_names(
    db: Database, other: Database, rename: Mapping[str, str], same: Collection[str]
) -> dict[str, str]:
    """Rename people in `other`, a scratch copy, and return the new names by the old.

    Two records are one person's only if the files share something of theirs, or `same` says so.
    """
    ours, theirs = set(everyone(db)), everyone(other)
    for name in rename:
        if name not in theirs:
            raise InputError(f"It has nobody called {name}", did_you_mean(name, theirs))
    here, known_as = dict(db.execute(_OWNED).fetchall()), defaultdict(set)
    for record, person in other.execute(_OWNED):
        if record in here:
            known_as[person].add(here[record])
    names = {}
    for person in theirs:
        names[person] = rename.get(person) or min(known_as[person], default=person)
        if known_as[person] - {names[person]}:
            raise InputError(
                f"Its {person} is already here as {' and '.join(sorted(known_as[person]))}",
                "Merge it without renaming them, or keep that file apart.",
            )
    if len(set(names.values())) < len(names):
        raise InputError("That would give two of its people one id", "Choose an unused id.")
    changed = {old: new for old, new in names.items() if old != new}
    for old in changed:  # by way of a name that nobody has, so that two can swap
        _rename(other, old, f" {old}")
    for old, new in changed.items():
        _rename(other, f" {old}", new)

    traced = {row[0] for row in set(db.execute(_TRACES)) & set(other.execute(_TRACES))}
    for old, new in names.items():
        if new in ours and not (known_as[old] or new in traced or new in same):
            was, now = old.removeprefix(HUMAN_PREFIX), new.removeprefix(HUMAN_PREFIX)
            raise InputError(
                f"Both files have someone called {now}, and nothing shows that they are one person",
                f"Add --rename {was}=NEW for two people, or --same {now} for one.",
            )
    return changed


def _rename(db: Database, old: str, new: str) -> None:
    db.execute(
        """UPDATE events SET data = json_set(data, '$.forecaster', ?2)
        WHERE (episode, seq) IN (SELECT episode, seq FROM forecasts WHERE forecaster = ?1)""",
        [old, new],
    )
    db.execute(
        "UPDATE games SET pool_of = replace(pool_of, json_quote(?1), json_quote(?2))", [old, new]
    )
    db.execute(
        """UPDATE events SET data = replace(data, json_quote('model ' || ?1),
        json_quote('model ' || ?2)) WHERE type = 'forked'""",
        [old, new],
    )
    for freeze, people in db.execute("SELECT id, people FROM freezes").fetchall():
        today = {was: new if one == old else one for was, one in json.loads(people).items()}
        db.execute("UPDATE freezes SET people = ? WHERE id = ?", [json.dumps(today), freeze])
    for table, column in _NAMED_IN:
        db.execute(f"UPDATE {table} SET {column} = ?2 WHERE {column} = ?1", [old, new])


def _merge_blobs(db: Database, other: Database) -> None:
    for digest, packed in other.execute("SELECT hash, zlib FROM blobs"):
        if db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", [digest, packed]).rowcount:
            content = zlib.decompress(packed)
            if hashlib.sha256(content).hexdigest() != digest:
                raise ValueError(f"the stored file {digest[:12]} has been altered")


def _merge_games(
    db: Database, other: Database, endpoint_for: Callable[[str, str], str]
) -> tuple[int, int]:
    """Return how many games were new, and how many events extended those that were here."""
    games = moves = 0
    for game in list(other.query("SELECT * FROM games ORDER BY number")):
        ours, theirs = game_events(db, game["id"]), game_events(other, game["id"])
        if ours[: len(theirs)] != theirs[: len(ours)]:
            raise InputError(
                f"Game {short_id(game['id'])} ({game['player']}) went on differently in the two "
                "files",
                KEEP_APART,
            )
        if len(theirs) <= len(ours):
            continue
        if ours:
            _refuse_if_held(db, "games", game["id"], game["player"])
            db.execute("UPDATE games SET played = :played, profit = :profit WHERE id = :id", game)
            moves += len(theirs) - len(ours)
        else:
            endpoint = endpoint_for(game["player"], game["endpoint"])
            insert(db, "games", game | {"number": None, "endpoint": endpoint})
            games += 1
        _copy(db, other, "game_events", game=game["id"])
        db.execute("DELETE FROM contracts WHERE game = ?", [game["id"]])
        _copy(db, other, "contracts", game=game["id"])
    return games, moves


def _merge_sittings(db: Database, other: Database) -> int:
    """Keep whichever copy of each item has got further. Return how many sittings were new."""
    added = _copy(db, other, "sittings")
    for sitting in other.query("SELECT * FROM sittings"):
        db.execute(
            """UPDATE sittings SET consented = max(consented, :consented),
            instructed = coalesce(instructed, :instructed), finished = coalesce(finished, :finished)
            WHERE id = :id""",
            sitting,
        )
    this = "WHERE sitting = :sitting AND position = :position"
    for item in other.query("SELECT * FROM items"):
        ours = next(db.query(f"SELECT * FROM items {this}", item), None)
        if ours is None or _progress_of(item) > _progress_of(ours):
            _refuse_if_held(db, "sittings", item["sitting"], item["person"])
            for table in ("items", "drafts"):
                db.execute(f"DELETE FROM {table} {this}", item)
                _copy(db, other, table, sitting=item["sitting"], position=item["position"])
    for table in _ANSWERS:
        _copy(db, other, table)
    _copy(db, other, "exposures")
    for exposure in other.query("SELECT * FROM exposures"):
        db.execute(
            """UPDATE exposures SET saw_outcome = max(saw_outcome, :saw_outcome),
            saw_numbers = max(saw_numbers, :saw_numbers), first_seen = min(first_seen, :first_seen)
            WHERE person = :person AND episode = :episode AND sitting = :sitting""",
            exposure,
        )
    return added


def _merge_studies(db: Database, other: Database) -> dict[str, str]:
    """Merge studies and freezes. Return the new names of any whose own are taken here."""
    renamed = {}
    for kind, table in (("study", "studies"), ("freeze", "freezes")):
        here = {one for (one,) in db.execute(f"SELECT id FROM {table}")}
        for row in other.query(f"SELECT * FROM {table} ORDER BY rowid"):
            if row["id"] in here:
                continue
            name = free_name(db, row["name"], table)
            if name != row["name"]:
                renamed[f"{kind} {row['name']}"] = name
            insert(db, table, row | {"name": name} | ({"owner": None} if "owner" in row else {}))
    jobs = other.execute("SELECT * FROM study_jobs ORDER BY rowid")
    marks = ", ".join("?" * len(jobs.description))
    db.conn.executemany(f"INSERT OR IGNORE INTO study_jobs VALUES ({marks})", jobs)
    for study, name in other.execute("SELECT id, name FROM studies"):
        ours = {seal.prediction.subject: seal.prediction for seal in seals_of(db, study)}
        for seal in seals_of(other, study):
            if ours.get(seal.prediction.subject, seal.prediction) != seal.prediction:
                raise InputError(
                    f"The two files seal different predictions for {seal.prediction.title} in "
                    f"the study {name}",
                    "Keep that file apart.",
                )
        add_seals(db, study, seals_of(other, study))
        # Not their sum: both accounts hold what was spent before the file was copied.
        spend = studies.spend_of_study(db, study)
        spend.rise_to(studies.spend_of_study(other, study))
        studies.save_spend(db, study, spend)
    return renamed


def _progress_of(item: Mapping[str, Any]) -> tuple[float, ...]:
    """Return a key by which the copy of an item that has got further is the greater."""
    stages = ("reviewed", "finished", "knew_task", "passed", "started")
    return (*(item[stage] is not None for stage in stages), item["seconds"])


def _refuse_if_held(db: Database, table: str, record: str, who: str) -> None:
    """Raise InputError if a live process owns this game or sitting."""
    (owner,) = db.execute(f"SELECT owner FROM {table} WHERE id = ?", [record]).fetchone()
    if owner and owners.is_alive(db, owner):
        raise InputError(f"{who} is taking part here right now", "Close that, then try again.")


def _copy(db: Database, other: Database, table: str, **only: object) -> int:
    """Copy the rows that are not here yet, and return how many."""
    where = " AND ".join(f"{column} = :{column}" for column in only) or "1"
    rows = other.query(f"SELECT * FROM {table} WHERE {where} ORDER BY rowid", only)
    return sum(insert(db, table, row, if_new=True) for row in rows)
