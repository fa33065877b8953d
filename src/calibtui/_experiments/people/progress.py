"""Who has got how far in which study."""

from msgspec import Struct

from calibtui._core.errors import InputError, did_you_mean
from calibtui._store import people_queries
from calibtui._store.people_queries import SittingRow
from calibtui._store.store import Store


class Progress(Struct, frozen=True, kw_only=True):
    """One sitting. Practice and attention checks are not among its items."""

    person: str
    study: str
    role: str
    sitting: str
    conditions: tuple[str, ...]  # in the order met; empty where a study has just one
    done: int
    total: int
    checks_passed: int
    checks_failed: int
    checks_total: int
    working_seconds: float  # on its items, without instructions and pauses
    last_seen: str  # when an item last began or ended, in UTC
    finished: bool


async def progress(store: Store, study: str | None = None) -> list[Progress]:
    """By study, then by person."""
    in_games = await store.read(people_queries.contract_seconds)
    return [_progress(one, in_games.get(one.id, 0.0)) for one in await sittings_in(store, study)]


async def sittings_in(store: Store, study: str | None) -> list[SittingRow]:
    """All of them for None. A study that nobody has begun is refused, as likely a slip."""
    found = await store.read(people_queries.sittings)
    known = sorted({one.study for one in found})
    if study is not None and study not in known:
        choose = f"Choose from {', '.join(known)}." if known else "Check --db."
        raise InputError(
            f"Nobody has taken part in a study called {study}", did_you_mean(study, known) + choose
        )
    return [one for one in found if study in (None, one.study)]


def _progress(sitting: SittingRow, game_seconds: float) -> Progress:
    items = [item for item in sitting.items if item.kind == "item"]
    checks = [item.passed for item in sitting.items if item.kind == "check"]
    return Progress(
        person=sitting.person,
        study=sitting.study,
        role=sitting.role,
        sitting=sitting.id,
        conditions=tuple(dict.fromkeys(item.condition for item in items if item.condition)),
        done=sum(item.finished is not None for item in items),
        total=len(items),
        checks_passed=checks.count(True),
        checks_failed=checks.count(False),
        checks_total=len(checks),
        working_seconds=sum(item.seconds for item in items if not item.match) + game_seconds,
        last_seen=sitting.last_seen,
        finished=sitting.finished is not None,
    )
