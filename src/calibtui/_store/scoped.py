"""What the analysis and a debrief read from a scope, each in one consistent look."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from calibtui._core.games import Contract
from calibtui._store import games
from calibtui._store.columns import Columns, columns
from calibtui._store.corrections import CorrectionListing, list_corrections, overruled_contracts
from calibtui._store.games import Series
from calibtui._store.predictions import Sealed, sealed_in
from calibtui._store.scopes import Provenance, Scope, narrowed

if TYPE_CHECKING:
    from sqlite_utils import Database

Played = dict[Series, list[list[Contract]]]


class Background(NamedTuple):
    """What is known of some records, beyond their forecasts and outcomes."""

    provenance: Provenance = Provenance()
    predictions: Sequence[Sealed] = ()  # only where the records are one study's
    corrections: Sequence[CorrectionListing] = ()
    overruled: Collection[str] = ()  # contracts settled on a grade that has since been reversed


class Games(NamedTuple):
    played: Played
    unfinished: int
    forced: dict[Series, int]  # contracts with an answer forced out by a schema
    overruled: dict[Series, int]
    provenance: Provenance = Provenance()


def columns_in(whole: Database, scope: Scope) -> tuple[Columns, Background]:
    with narrowed(whole, scope) as (db, provenance):
        predictions = sealed_in(db, provenance.study) if provenance.study else []
        corrected = list_corrections(db), overruled_contracts(db)
        return columns(db), Background(provenance, predictions, *corrected)


def finished_games_in(whole: Database, scope: Scope, player: str | None) -> Games:
    with narrowed(whole, scope) as (db, provenance):
        played = games.in_series(games.finished_contracts(db, player))
        found = with_caveats(db, played, games.count_unfinished(db, player))
        return found._replace(provenance=provenance)


def with_caveats(db: Database, played: Played, unfinished: int) -> Games:
    found = Games(played, unfinished, {}, {})
    reversed_in = [one.partition(":")[0] for one in overruled_contracts(db)]
    for series, each in played.items():
        ids = {contract.game for contracts in each for contract in contracts}
        found.forced[series] = games.count_constrained(db, ids)
        found.overruled[series] = sum(one in ids for one in reversed_in)
    return found
