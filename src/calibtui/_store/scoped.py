"""Reads the finished games of a scope, for a debrief."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from calibtui._core.games import Contract
from calibtui._store import games
from calibtui._store.corrections import overruled_contracts
from calibtui._store.games import Series
from calibtui._store.scopes import Provenance, Scope, narrowed

if TYPE_CHECKING:
    from sqlite_utils import Database

Played = dict[Series, list[list[Contract]]]


class Games(NamedTuple):
    played: Played
    unfinished: int
    forced: dict[Series, int]  # contracts with an answer forced out by a schema
    overruled: dict[Series, int]
    provenance: Provenance = Provenance()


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
