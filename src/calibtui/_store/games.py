"""Reading games back: one to play on, a list of them, or their contracts for a debrief."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct

from calibtui._core.condition import Condition
from calibtui._core.errors import InputError, StoreError
from calibtui._core.games import Contract, Game, GameEvent, Offer, Rules
from calibtui._core.grades import Outcome
from calibtui._store.sql import AMONG, as_list, record_from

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
    """The games of the last session that played this plan."""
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
    """Newest first, with a row for each player of a match."""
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
    """Oldest first."""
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
    """How many of these games' contracts had an answer forced out by a schema."""
    query = f"SELECT total(constrained) FROM contracts WHERE game {AMONG}"
    return int(db.execute(query, [as_list(game_ids)]).fetchone()[0])


def stored_attempts(db: Database, solver: str) -> list[StoredAttempt]:
    """Oldest first. Attempts made in games are left out, since the player chose which to make."""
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
