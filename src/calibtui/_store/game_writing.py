"""Appending a game's events, and keeping `games` and `contracts` in step with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from calibtui._core.errors import InputError, StoreError
from calibtui._core.games import (
    Dealt,
    Decided,
    Game,
    GameEvent,
    Reviewed,
    Settled,
    by_position,
    deal_of,
    ledger,
    played,
    wealth_of,
)
from calibtui._store import owners
from calibtui._store.games import game_events
from calibtui._store.sql import add_session, insert
from calibtui._store.writing import add_condition

if TYPE_CHECKING:
    from sqlite_utils import Database


class Addition(NamedTuple):
    game: str
    earlier: Sequence[GameEvent]
    event: GameEvent


def add_games(db: Database, dealt: Sequence[tuple[Game, Dealt]], session_kind: str) -> None:
    for game, deal in dealt:
        add_session(db, game.session, session_kind, game.started)
        condition = add_condition(db, game.condition)
        row = msgspec.structs.asdict(game)
        row |= msgspec.structs.asdict(row.pop("rules"))
        insert(db, "games", row | {"condition": condition, "pool_of": _json(game.pool_of)})
        append(db, [Addition(game.id, (), deal)])


def append(db: Database, additions: Sequence[Addition]) -> None:
    for game, earlier, event in additions:
        added = db.execute(
            "INSERT OR IGNORE INTO game_events VALUES (?, ?, ?, ?, ?)",
            [game, len(earlier), type(event).__name__.lower(), event.position, _json(event)],
        )
        if not added.rowcount:
            raise StoreError("This game has been played on elsewhere", "Open it again.")
        if isinstance(event, Settled | Reviewed):
            _derive(db, game, [*earlier, event])


def claim(db: Database, match: str, *, ours: bool) -> dict[str, list[GameEvent]]:
    """Take a match for this process, and return its games' events as they now stand.

    `ours` says that the caller has it already, because letting go of it failed.
    """
    rows = db.execute("SELECT id, owner FROM games WHERE match = ?", [match]).fetchall()
    if not ours and any(owner and owners.is_alive(db, owner) for _, owner in rows):
        raise InputError("This game is being played elsewhere", "Wait for that, or stop it.")
    db.execute("UPDATE games SET owner = ? WHERE match = ?", [owners.this_process(db), match])
    return {game: game_events(db, game) for game, _ in rows}


def release(db: Database, match: str) -> None:
    db.execute("UPDATE games SET owner = NULL WHERE match = ?", [match])


def _derive(db: Database, game: str, events: Sequence[GameEvent]) -> None:
    cards, decided = deal_of(events).cards, by_position(events, Decided)
    for card, contract in zip(cards, ledger(game, events), strict=False):
        offer = contract.offer
        if offer.position != events[-1].position and not contract.hindsight:
            continue
        choice = decided[offer.position]
        replies = [exchange.reply for exchange in choice.exchanges]
        row = msgspec.structs.asdict(contract) | msgspec.structs.asdict(offer)
        del row["offer"], row["task_set"]
        row |= {
            "task_kind": card.task_kind,
            "tier": card.tier,
            "domain": card.domain,
            "missing": choice.missing,
            "asks": len(replies),
            "constrained": choice.constrained,
            "reasoned": any(reply.reasoned for reply in replies),
            "episode": contract.episode or None,
        }
        db.execute("DELETE FROM contracts WHERE game = :game AND position = :position", row)
        insert(db, "contracts", row)
    db.execute(
        "UPDATE games SET played = ?, profit = ? WHERE id = ?",
        [played(events), wealth_of(events), game],
    )


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
