"""Writes and reads games: their events, and the `games` and `contracts` tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct

from calibtui._core.condition import Condition
from calibtui._core.errors import InputError, StoreError
from calibtui._core.games import (
    Contract,
    Dealt,
    Decided,
    Game,
    GameEvent,
    Offer,
    Reviewed,
    Rules,
    Settled,
    by_position,
    deal_of,
    ledger,
    played,
    wealth_of,
)
from calibtui._core.grades import Outcome
from calibtui._store import owners
from calibtui._store.sql import AMONG, add_condition, add_session, as_list, insert, record_from

if TYPE_CHECKING:
    from sqlite_utils import Database


_decode_event = msgspec.json.Decoder(GameEvent).decode
_GAMES = "SELECT g.*, c.settings FROM games g JOIN conditions c ON c.id = g.condition"


class GameListing(Struct, frozen=True):
    id: str
    match: str
    player: str
    opponent: str
    started: str
    task_set: str
    rules: Rules
    played: int
    profit: float
    finished: bool


class Series(NamedTuple):
    """What games must share to be debriefed together."""

    player: str
    rules: Rules
    task_set: str
    condition: Condition
    pool_of: tuple[str, ...]


class FinishedGame(NamedTuple):
    game: Game
    contracts: list[Contract]

    @property
    def series(self) -> Series:
        game = self.game
        return Series(game.player, game.rules, game.task_set, game.condition, game.pool_of)


class StoredAttempt(NamedTuple):
    task_hash: str
    episode: str
    outcome: Outcome
    condition: Condition


class Addition(NamedTuple):
    """An event to append to a game, with the events that the caller has seen before it."""

    game: str
    earlier: Sequence[GameEvent]
    event: GameEvent


def find_game(db: Database, prefix: str) -> Game:
    prefix = prefix.strip().lower()
    found = _games_where(db, "g.id >= ? AND g.id < ? LIMIT 2", prefix, f"{prefix}\uffff")
    if not found or not prefix:
        raise InputError(
            f"There is no game {prefix} in this database",
            "Use an id that `calibtui game` printed, and check --db.",
        )
    if len(found) > 1:
        raise InputError(f"Several games begin with {prefix}", "Give more of the id.")
    return found[0]


def games_of_match(db: Database, match: str) -> list[Game]:
    return _games_where(db, "g.match = ? ORDER BY g.seat", match)


def latest_run(db: Database, plan: str) -> list[Game]:
    """Return the games of the last session that played this plan."""
    last = "SELECT session FROM games WHERE plan = ? ORDER BY number DESC LIMIT 1"
    return _games_where(db, f"g.plan = ? AND g.session = ({last}) ORDER BY g.number", plan, plan)


def game_events(db: Database, game_id: str) -> list[GameEvent]:
    rows = db.execute("SELECT data FROM game_events WHERE game = ? ORDER BY seq", [game_id])
    try:
        return [_decode_event(data) for (data,) in rows]
    except msgspec.DecodeError as error:
        raise StoreError(
            f"Game {game_id} is damaged ({error})", "Restore a copy of the database."
        ) from error


def list_games(db: Database, limit: int = 100) -> list[GameListing]:
    """List games newest first, with a row for each player of a match."""
    return [
        msgspec.convert(
            {
                **row,
                "rules": record_from(row, Rules),
                "finished": row["played"] == row["contracts"],
            },
            GameListing,
        )
        for row in db.query("SELECT * FROM games ORDER BY number DESC LIMIT ?", [limit])
    ]


def finished_contracts(db: Database, player: str | None = None) -> list[FinishedGame]:
    """Return the finished games with their contracts, oldest first."""
    wanted = "g.played = g.contracts AND g.player = coalesce(?, g.player)"
    contracts: dict[str, list[Contract]] = defaultdict(list)
    for row in db.query(
        f"""SELECT k.*, g.task_set FROM contracts k JOIN games g ON g.id = k.game
        WHERE {wanted} ORDER BY k.game, k.position""",
        [player],
    ):
        contracts[row["game"]].append(_contract(row))
    games = _games_where(db, f"{wanted} ORDER BY g.number", player)
    return [FinishedGame(game, contracts[game.id]) for game in games]


def in_series(games: Iterable[FinishedGame]) -> dict[Series, list[list[Contract]]]:
    series: dict[Series, list[list[Contract]]] = defaultdict(list)
    for game in games:
        series[game.series].append(game.contracts)
    return dict(series)


def count_unfinished(db: Database, player: str | None = None) -> int:
    query = "SELECT count(*) FROM games WHERE played < contracts AND player = coalesce(?, player)"
    return int(db.execute(query, [player]).fetchone()[0])


def count_constrained(db: Database, game_ids: Iterable[str]) -> int:
    """Count these games' contracts whose answer was forced out by a schema."""
    query = f"SELECT total(constrained) FROM contracts WHERE game {AMONG}"
    return int(db.execute(query, [as_list(game_ids)]).fetchone()[0])


def stored_attempts(db: Database, solver: str) -> list[StoredAttempt]:
    """List graded attempts, oldest first, but not those in games, which the player chose."""
    rows = db.execute(
        """SELECT e.task_hash, e.id, o.outcome, c.settings FROM episodes e
        JOIN outcomes o ON o.episode = e.id JOIN conditions c ON c.id = e.condition
        WHERE e.solver = ? AND e.purpose = 'probe' AND e.origin != 'imported' AND NOT e.steered
            AND o.outcome IN ('pass', 'fail')
        ORDER BY e.number""",
        [solver],
    )
    return [
        StoredAttempt(task_hash, episode, outcome, msgspec.json.decode(settings, type=Condition))
        for task_hash, episode, outcome, settings in rows
    ]


def _games_where(db: Database, condition: str, *values: object) -> list[Game]:
    return [_game(row) for row in db.query(f"{_GAMES} WHERE {condition}", values)]


def _game(row: dict[str, Any]) -> Game:
    nested = {
        "rules": record_from(row, Rules),
        "condition": msgspec.json.decode(row["settings"]),
        "pool_of": msgspec.json.decode(row["pool_of"]),
    }
    return record_from(row | nested, Game)


def _contract(row: dict[str, Any]) -> Contract:
    nested = {"offer": record_from(row, Offer), "episode": row["episode"] or ""}
    return record_from(row | nested, Contract)


def add_games(db: Database, dealt: Sequence[tuple[Game, Dealt]], session_kind: str) -> None:
    for game, deal in dealt:
        add_session(db, game.session, session_kind, game.started)
        condition = add_condition(db, game.condition)
        row = msgspec.structs.asdict(game)
        row |= msgspec.structs.asdict(row.pop("rules"))
        insert(db, "games", row | {"condition": condition, "pool_of": _json(game.pool_of)})
        append(db, [Addition(game.id, (), deal)])


def append(db: Database, additions: Sequence[Addition]) -> None:
    """Append events to games. Raises StoreError if another process has added one meanwhile."""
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
    """Bring `contracts` and the game's totals up to date with its last event."""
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
