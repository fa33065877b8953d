"""Reads forecasts and games from a scope: the whole database, one study, or a freeze."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from calibtui._core.errors import StoreError
from calibtui._core.games import Contract
from calibtui._store import freezes, games, studies
from calibtui._store.corrections import CorrectionListing, list_corrections, overruled_contracts
from calibtui._store.games import Series
from calibtui._store.predictions import Sealed, sealed_in

if TYPE_CHECKING:
    from sqlite_utils import Database

    from calibtui._store.columns import Columns

T = TypeVar("T")
Played = dict[Series, list[list[Contract]]]


class Scope(NamedTuple):
    study: str = ""  # only the jobs that its file asked for when it was last run
    freeze: str = ""  # with a study too, that study as the freeze holds it


class Provenance(NamedTuple):
    """The study or freeze that was read, which every result must cite."""

    study: str = ""
    freeze: str = ""
    digest: str = ""

    def __str__(self) -> str:
        study = self.study and f"study {self.study}"
        freeze = self.freeze and f"freeze {self.freeze}, hash {self.digest[: freezes.SHOWN_DIGITS]}"
        return " in ".join(filter(None, [study, freeze]))

    @property
    def sentence(self) -> str:
        if not any(self):
            return ""
        return f"From {self}." if self.freeze else f"From {self}, as it now stands."

    @property
    def record(self) -> dict[str, str]:
        named = {"study": self.study, "freeze": self.freeze, "freeze_hash": self.digest}
        return {key: value for key, value in named.items() if value}


class Background(NamedTuple):
    """The provenance, predictions and corrections that go with some forecasts."""

    provenance: Provenance = Provenance()
    predictions: Sequence[Sealed] = ()  # only where the records are one study's
    corrections: Sequence[CorrectionListing] = ()
    overruled: Collection[str] = ()  # contracts settled on a grade that has since been reversed


class Snapshot(NamedTuple):
    """A scope's forecasts with all their texts, read at one moment."""

    data: Columns
    provenance: Provenance
    replies: list[str]  # for each row
    answers: dict[str, str]  # by episode
    titles: dict[str, tuple[str, str]]


class Games(NamedTuple):
    """Finished games by series, with the counts that a debrief gives as caveats."""

    played: Played
    unfinished: int
    forced: dict[Series, int]  # contracts with an answer forced out by a schema
    overruled: dict[Series, int]
    provenance: Provenance = Provenance()


def columns_in(whole: Database, scope: Scope, participant: str = "") -> tuple[Columns, Background]:
    from calibtui._store.columns import columns  # numpy is slow to import

    with narrowed(whole, scope) as (db, provenance):
        predictions = sealed_in(db, provenance.study) if provenance.study else []
        corrected = list_corrections(db), overruled_contracts(db)
        return columns(db, participant), Background(provenance, predictions, *corrected)


def snapshot_of(whole: Database, scope: Scope) -> Snapshot:
    from calibtui._store.columns import all_replies, answers, columns, titles

    with narrowed(whole, scope) as (db, provenance):
        data = columns(db)
        return Snapshot(data, provenance, all_replies(db, data), answers(db), titles(db))


def finished_games_in(whole: Database, scope: Scope, player: str | None) -> Games:
    with narrowed(whole, scope) as (db, provenance):
        played = games.in_series(games.finished_contracts(db, player))
        found = with_caveats(db, played, games.count_unfinished(db, player))
        return found._replace(provenance=provenance)


def with_caveats(db: Database, played: Played, unfinished: int) -> Games:
    """Count each series' forced answers, and its contracts whose grade was later reversed."""
    found = Games(played, unfinished, {}, {})
    reversed_in = [one.partition(":")[0] for one in overruled_contracts(db)]
    for series, each in played.items():
        ids = {contract.game for contracts in each for contract in contracts}
        found.forced[series] = games.count_constrained(db, ids)
        found.overruled[series] = sum(one in ids for one in reversed_in)
    return found


def read_scope(db: Database, scope: Scope, query: Callable[[Database], T]) -> tuple[T, Provenance]:
    """Run a query on a scope. It may read the plain tables, but no events."""
    with narrowed(db, scope) as (records, provenance):
        return query(records), provenance


@contextmanager
def narrowed(db: Database, scope: Scope) -> Iterator[tuple[Database, Provenance]]:
    """Yield a database that holds only the scope's records: `db` itself, or a copy in memory."""
    provenance = Provenance(scope.study)
    with ExitStack() as copies:
        if scope.freeze:
            freeze = freezes.find_freeze(db, scope.freeze)
            content = freezes.content_of(db, freeze)
            provenance = Provenance(scope.study or content.study, freeze.name, freeze.digest)
            try:
                db = copies.enter_context(freezes.opened(content))
            except ValueError as error:
                raise StoreError(
                    f"The freeze {freeze.name} is damaged ({error})", "Restore a copy."
                ) from error
        if scope.study:
            where = f"the freeze {provenance.freeze}" if scope.freeze else "this database"
            records = freezes.of_study(db, studies.find_study(db, scope.study, where).id)
            if not _is_everything(db, records):
                db = copies.enter_context(freezes.opened(freezes.extract(db, records)))
        yield db, provenance


def list_scopes(db: Database) -> list[Scope]:
    frozen = [Scope(freeze=one.name) for one in freezes.list_freezes(db) if not one.withdrawn]
    return [*(Scope(study=name) for (name,) in db.execute("SELECT name FROM studies")), *frozen]


def _is_everything(db: Database, records: freezes.Records) -> bool:
    sizes = db.execute("SELECT (SELECT count(*) FROM episodes), (SELECT count(*) FROM games)")
    return bool(sizes.fetchone() == (len(records.episodes), len(records.games)))
