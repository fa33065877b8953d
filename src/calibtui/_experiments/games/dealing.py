"""Which tasks a game offers, in what order and at what stakes."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from calibtui._core.condition import Condition, solving_condition
from calibtui._core.errors import InputError
from calibtui._core.games import Card, Offer, Rules
from calibtui._core.text import counted
from calibtui._store.games import StoredAttempt
from calibtui._tasks.task import Task

_BREAK_EVENS = [tenths / 10 for tenths in range(1, 10)]

Hand = list[tuple[Task, Offer]]


class PoolsTooSmall(InputError):
    """`unsolved` counts the attempts that a solving pass would make; at 0 one cannot help."""

    def __init__(self, who: str, needed: int, passed: int, failed: int, unsolved: int) -> None:
        super().__init__(
            f"A balanced game of {counted(needed, 'contract')} needs {needed} passed and {needed} "
            f"failed tasks, but the stored attempts of {who} give {passed} and {failed}",
            f"Run the solving pass (--solve), which makes {counted(unsolved, 'more attempt')}."
            if unsolved
            else "Every task has been attempted, so use fewer contracts or another task set.",
        )
        self.needed, self.passed, self.failed, self.unsolved = needed, passed, failed, unsolved


@dataclass(frozen=True)
class Pools:
    passed: list[Task]
    failed: list[Task]


def first_attempts(
    attempts: Sequence[StoredAttempt], condition: Condition
) -> dict[str, StoredAttempt]:
    """By task hash. The first stands whatever came after, so trying again cannot move a task."""
    wanted = solving_condition(condition)
    return {
        attempt.task_hash: attempt
        for attempt in reversed(attempts)
        if solving_condition(attempt.condition) == wanted
    }


def common_pools(
    tasks: Mapping[str, Task], members: Sequence[Mapping[str, StoredAttempt]]
) -> Pools:
    """The tasks, given by hash, that every member passed, and those that every member failed."""

    def pool(outcome: str) -> list[Task]:
        return [
            task
            for digest, task in tasks.items()
            if all(digest in own and own[digest].outcome == outcome for own in members)
        ]

    return Pools(pool("pass"), pool("fail"))


def live_hands(tasks: Sequence[Task], rules: Rules, games: int, rng: random.Random) -> list[Hand]:
    return [_hand(rng.sample(tasks, rules.contracts), _stakes(rules, rng)) for _ in range(games)]


def hands_of(tasks: Sequence[Sequence[Task]], rules: Rules, rng: random.Random) -> list[Hand]:
    """For games whose tasks have been chosen already."""
    return [_hand(own, _stakes(rules, rng)) for own in tasks]


def balanced_hands(pools: Pools, rules: Rules, games: int, rng: random.Random) -> list[Hand]:
    """Each pattern is followed by its complement at the same stakes, so any pair is balanced."""

    def hands() -> Iterator[Hand]:
        count = rules.contracts
        for pattern in patterns(count, rng):
            stakes = _stakes(rules, rng)
            for bits in (pattern, ~pattern):
                piles = (rng.sample(pools.failed, count), rng.sample(pools.passed, count))
                yield _hand([piles[bits >> index & 1][index] for index in range(count)], stakes)

    return list(islice(hands(), games))


def cards(
    hand: Hand, digests: Mapping[str, str], attempts: Mapping[str, StoredAttempt]
) -> tuple[Card, ...]:
    """`digests` are by task id, and `attempts` by hash."""
    dealt = []
    for task, offer in hand:
        card = Card(offer, digests[task.id], task.kind, task.tier, task.domain)
        if attempt := attempts.get(card.task_hash):
            card = replace(card, episode=attempt.episode, outcome=attempt.outcome)
        dealt.append(card)
    return tuple(dealt)


def patterns(count: int, rng: random.Random) -> Iterator[int]:
    """Neither a pattern nor its complement comes again until all have come."""
    pairs = 2 ** (count - 1)
    while True:
        seen: set[int] = set()
        while len(seen) < pairs:
            pair = rng.randrange(pairs)
            if pair not in seen:
                seen.add(pair)
                yield rng.choice((pair, ~pair))


def _stakes(rules: Rules, rng: random.Random) -> list[tuple[float, float]]:
    if not rules.varied:
        return [(rules.reward, rules.penalty)] * rules.contracts
    total = rules.reward + rules.penalty
    break_evens: list[float] = []
    while len(break_evens) < rules.contracts:
        break_evens += rng.sample(_BREAK_EVENS, len(_BREAK_EVENS))
    return [
        (round(total * (1 - share), 6), round(total * share, 6))
        for share in break_evens[: rules.contracts]
    ]


def _hand(tasks: Sequence[Task], stakes: Sequence[tuple[float, float]]) -> Hand:
    return [
        (task, Offer(position, task.set, task.id, task.title, *stake))
        for position, (task, stake) in enumerate(zip(tasks, stakes, strict=True), 1)
    ]
