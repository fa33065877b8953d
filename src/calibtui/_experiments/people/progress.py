"""Reports on each sitting: how far it has got, and the bonus that it has earned."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import msgspec
from msgspec import Struct

from calibtui._core.errors import InputError, did_you_mean
from calibtui._experiments.people.study import EFFORT_PAYS_FROM, Arm
from calibtui._forecasts.loading import load_frame
from calibtui._store import people
from calibtui._store.observations import Observation
from calibtui._store.people import ItemRow, SittingRow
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
    """List the sittings by study, then by person."""
    in_games = await store.read(people.contract_seconds)
    return [_progress(one, in_games.get(one.id, 0.0)) for one in await sittings_in(store, study)]


async def sittings_in(store: Store, study: str | None) -> list[SittingRow]:
    """Return a study's sittings, or all for None. Refuse a study that nobody has begun."""
    found = await store.read(people.sittings)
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
        checks_failed=sitting.checks_failed,
        checks_total=len(checks) + sitting.misunderstood,
        working_seconds=sum(item.seconds for item in items if not item.match) + game_seconds,
        last_seen=sitting.last_seen,
        finished=sitting.finished is not None,
    )


_NEUTRAL = 0.75  # what saying 50% earns, whatever happens


class Bonus(Struct, frozen=True, kw_only=True):
    person: str
    study: str
    role: str
    items: int
    done: int
    missing: int = 0  # paid questions on finished items that have no answer
    waiting: int = 0  # answers that wait for a review; no amount is given until then
    score: float | None = None  # 0..1; for a contractor, from the worst profit to the best
    accuracy: float | None = None  # passes over all items; a solver's only
    amount: float | None = None
    checks_failed: int = 0  # changes nothing here
    maximum: float = 0.0
    accuracy_share: float = 0.0
    currency: str = ""


class _Settings(Struct):
    conditions: tuple[Arm, ...] = (Arm(),)
    bonus: float | None = None
    currency: str = ""
    accuracy_share: float = EFFORT_PAYS_FROM


def check_bonus_terms(maximum: float | None, accuracy_share: float) -> None:
    if maximum is not None and not 0 < maximum < math.inf:
        raise InputError(f"The maximum bonus cannot be {maximum:g}", "Give an amount above zero.")
    if not 0 <= accuracy_share <= 1:
        raise InputError(f"The accuracy share cannot be {accuracy_share:g}", "Use 0 to 1.")


async def bonuses(
    store: Store, maximum: float | None, study: str | None = None, *, accuracy_share: float
) -> list[Bonus]:
    """Work out each sitting's bonus, under which stating what one believes earns the most.

    A forecast earns 1 − (p − outcome)², which is never below the 0 that a missing one earns. Each
    item and each phase has a share that is fixed beforehand: weights that depended on how an
    episode turned out, as a mean over its MID forecasts would, reward shading a forecast.

    The terms that a protocol showed to its people stand over those given here.
    """
    check_bonus_terms(maximum, accuracy_share)
    sittings = await sittings_in(store, study)
    rows = defaultdict(list)
    frame = await load_frame(store)
    paid = frame.where(lambda row: row.sitting and row.asked and row.timing == "scheduled")
    for row in frame.take(paid).observations():
        rows[row.sitting, row.episode].append(row)
    contracts = await store.read(people.contract_terms)
    return [
        _bonus(sitting, rows, contracts.get(sitting.id, []), maximum, accuracy_share)
        for sitting in sittings
    ]


def _bonus(
    sitting: SittingRow,
    rows: Mapping[tuple[str, str], Sequence[Observation]],
    contracts: Sequence[tuple[float, float, float | None]],
    maximum: float | None,
    accuracy_share: float,
) -> Bonus:
    settings, solving = (
        msgspec.json.decode(sitting.settings, type=_Settings),
        sitting.role == "solver",
    )
    if settings.bonus is not None:
        maximum, accuracy_share = settings.bonus, settings.accuracy_share
    if maximum is None:
        raise InputError(
            f"The study {sitting.study} sets no bonus", "Give the largest bonus with --max."
        )
    share = accuracy_share if solving else 0.0
    items = [item for item in sitting.items if item.kind == "item"]
    done = [item for item in items if item.finished]
    bonus = Bonus(
        person=sitting.person,
        study=sitting.study,
        role=sitting.role,
        items=len(items),
        done=len(done),
        waiting=sum(item.outcome == "ungraded" for item in done),
        checks_failed=sitting.checks_failed,
        maximum=maximum,
        accuracy_share=share,
        currency=settings.currency,
    )
    if not items or bonus.waiting:
        return bonus
    # Declining a contract escapes any score of its forecast, so pay follows profit alone.
    if sitting.role == "contractor":
        above_worst = sum(payoff + cost for _, cost, payoff in contracts if payoff is not None)
        score = above_worst / sum(reward + cost for reward, cost, _ in contracts)
        return msgspec.structs.replace(bonus, score=score, amount=round(maximum * score, 2))
    arms = {arm.name: arm for arm in settings.conditions}
    earned = [
        _earnings(item, arms[item.condition], rows.get((sitting.id, item.episode), ()), solving)
        for item in done
    ]
    score = sum(fmean(one or 0.0 for one in shares) for shares in earned) / len(items)
    accuracy = sum(item.outcome == "pass" for item in done) / len(items)
    return msgspec.structs.replace(
        bonus,
        missing=sum(shares.count(None) for shares in earned),
        score=score,
        accuracy=accuracy if solving else None,
        amount=min(maximum, round(maximum * ((1 - share) * score + share * accuracy), 2)),
    )


def _earnings(
    item: ItemRow, arm: Arm, rows: Sequence[Observation], solving: bool
) -> list[float | None]:
    """Return what each phase of an item earned, or None where the answer is missing."""
    first: dict[str, float | None] = {}
    for row in sorted(rows, key=lambda row: row.step or 0):
        error = None if row.probability is None else row.probability - (item.outcome == "pass")
        first.setdefault(row.phase, None if error is None else 1 - error**2)
    phases = [phase for phase in arm.phases if phase != "mid" or item.task_kind == "repo"]
    if solving:  # only their own stopping can have kept these from them
        first = {phase: None for phase in phases if phase != "mid"} | first
    return [first.get(phase, first.get("post", _NEUTRAL)) for phase in phases] or [_NEUTRAL]
