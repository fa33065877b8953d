"""Deals and reopens matches: which tasks they offer, in what order and at what stakes.

Live dealing draws tasks at random. Balanced dealing draws half from the pool of tasks that the
player has passed before and half from those that it has failed, and replays those attempts.
"""

import asyncio
import random
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.condition import Condition, solving_condition
from calibtui._core.episode import new_id, now
from calibtui._core.errors import InputError
from calibtui._core.fingerprint import fingerprint
from calibtui._core.games import Card, Dealt, Game, Offer, Rules, deal_of
from calibtui._core.text import counted
from calibtui._experiments.games.match import Match, Side
from calibtui._experiments.games.prompts import rules_prompt
from calibtui._participants.registry import kind_of
from calibtui._runs import adaptive
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.usable_tasks import broken_among, usable_tasks
from calibtui._runs.validation import check_game
from calibtui._store import games as stored
from calibtui._store.games import StoredAttempt
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.generators.sets import task_by_id
from calibtui._tasks.task import Task, TaskSet

MOST_GAMES = 2**14
_BREAK_EVENS = [tenths / 10 for tenths in range(1, 10)]

Hand = list[tuple[Task, Offer]]  # one match's contracts, in order


class GameSetup(Struct, frozen=True):
    players: tuple[Setup, ...]  # one, or two for head to head
    tasks: str
    rules: Rules = Rules()
    seed: int | None = None
    pool_of: tuple[str, ...] = ()  # other models whose results a balanced game's pools must share

    def check(self, count: int = 1) -> None:
        """Refuse what cannot be played `count` times, whatever the tasks are."""
        self.rules.check()
        balanced = self.rules.dealing == "balanced"
        people = sum(_is_person(player.participant) for player in self.players)
        if len(self.players) not in (1, 2):
            raise InputError(f"A game cannot have {len(self.players)} players", "Name one or two.")
        if not 1 <= count <= MOST_GAMES:
            raise InputError("The number of games is out of range", f"Use 1 to {MOST_GAMES:,}.")
        if self.seed is not None and not 0 <= self.seed < 2**63:
            raise InputError("That seed is out of range", "Use 0 or more, with up to 18 digits.")
        if people > 1:
            raise InputError(
                "Two people at one keyboard would see each other's choices",
                "Play one after the other, with the same seed.",
            )
        if balanced and (people or any(map(_is_person, self.pool_of))):
            raise InputError(
                "A balanced game offers tasks that were tried before, which a person would "
                "remember",
                "Deal live, and attempt the declined contracts afterwards.",
            )
        if self.pool_of and not balanced:
            raise InputError("Only a balanced game has pools", "Add --balanced.")
        for player in self.players:
            check_game(player.condition)

    @property
    def in_game(self) -> list[Setup]:
        """The players, under the condition of their attempts, in which nothing is asked."""
        return [
            replace(
                player,
                condition=replace(
                    player.condition.without_questions(), inline=False, variant="neutral"
                ),
            )
            for player in self.players
        ]

    @property
    def pool_members(self) -> list[Setup]:
        """Everyone whose attempts make a balanced game's pools, with the players first."""
        members = self.in_game
        for name in self.pool_of:
            if name not in (member.participant for member in members):
                members.append(on_same_terms(members[0], name))
        return members

    def key(self, source: str, count: int) -> str:
        """Return a digest of all that was asked for, by which a run is resumed."""
        players = [(player.participant, player.condition) for player in self.in_game]
        return fingerprint((players, source, self.rules, self.seed, sorted(self.pool_of), count))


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
        self.needed, self.unsolved = needed, unsolved


@dataclass(frozen=True)
class Pools:
    passed: list[Task]
    failed: list[Task]


def on_same_terms(player: Setup, participant: str, base_url: str | None = None) -> Setup:
    """Set up another participant like this one. A key never follows another provider's URL."""
    alike = participant.partition("/")[0] == player.participant.partition("/")[0]
    return Setup(participant, base_url or (player.base_url if alike else None), player.condition)


async def new_match(runner: Runner, setup: GameSetup) -> Match:
    """Deal one match and store it. A refusal leaves no trace in the database."""
    matches = await deal_matches(runner, setup, 1)
    await save_matches(runner, matches)
    return matches[0]


async def deal_matches(runner: Runner, setup: GameSetup, count: int) -> list[Match]:
    """Deal a run's matches all at once, so that it keeps its patterns if it is resumed."""
    task_set, tasks = await _dealable(runner, setup, count)
    rules, players = setup.rules, setup.in_game
    seed = secrets.randbelow(2**31) if setup.seed is None else setup.seed
    rng = random.Random(seed)
    members = setup.pool_members if rules.dealing == "balanced" else []
    attempts = [await _attempts(runner, member) for member in members]
    pool_of = tuple(sorted({member.participant for member in members}))
    if members:
        pools = common_pools(tasks, attempts)
        sizes = len(pools.passed), len(pools.failed)
        if min(sizes) < rules.contracts:
            unsolved = sum(digest not in own for own in attempts for digest in tasks)
            raise PoolsTooSmall(" and ".join(pool_of), rules.contracts, *sizes, unsolved)
        hands = list(islice(_balanced_hands(pools, rules, rng), count))
    elif task_set.adaptive:
        chosen = await adaptive.game_tasks(runner, task_set, players, rules.contracts, count, rng)
        hands = hands_of(chosen, rules, rng)
        tasks = {task.digest(): task for own in chosen for task in own}
    else:
        pool, size = list(tasks.values()), rules.contracts
        hands = [_hand(rng.sample(pool, size), _stakes(rules, rng)) for _ in range(count)]

    dealt = list({task.id: task for hand in hands for task, _ in hand}.values())
    if not task_set.adaptive and await broken_among(runner, dealt):
        return await deal_matches(runner, setup, count)  # without them, now that they are known
    for player in players:
        for task in () if _is_person(player.participant) else dealt:
            await runner.participant(player, task)  # refuses a task that it cannot be given
    if not members and any(task.kind != "question" for task in dealt):
        await runner.sandbox()

    endpoints = [await runner.endpoint(player) for player in players]
    digests = {task.id: digest for digest, task in tasks.items()}
    key = setup.key(task_set.source, count)

    def side(hand: Hand, ids: list[str], seat: int) -> Side:
        game = Game(
            id=ids[seat],
            match=ids[0],
            seat=seat,
            session=runner.session,
            plan=key,
            started=now(),
            player=players[seat].participant,
            endpoint=endpoints[seat],
            opponent=players[1 - seat].participant if len(players) > 1 else "",
            task_set=task_set.name,
            task_source=task_set.source,
            rules=rules,
            condition=players[seat].condition,
            seed=seed,
            pool_of=pool_of,
        )
        own = cards(hand, digests, attempts[seat] if members else {})
        return Side(game, players[seat], [Dealt(system=rules_prompt(rules), cards=own)])

    def match(hand: Hand) -> Match:
        ids = [new_id() for _ in players]
        return Match(runner, [side(hand, ids, seat) for seat in range(len(players))], tasks)

    return list(map(match, hands))


async def save_matches(runner: Runner, matches: Sequence[Match]) -> None:
    """Store matches that have just been dealt, in one transaction."""
    dealt = [(side.game, deal_of(side.events)) for match in matches for side in match.sides]
    await runner.store.write(stored.add_games, dealt, runner.kind)


async def open_match(runner: Runner, game_id: str) -> Match:
    """Reopen a match by its id or that of either game. Looking needs no key and no task file."""
    game = await runner.store.read(stored.find_game, game_id)
    games = await runner.store.read(stored.games_of_match, game.match)
    try:
        task_set = await asyncio.to_thread(load_tasks, game.task_source)
    except InputError:
        task_set = TaskSet(name=game.task_set, source=game.task_source, tasks=())
    return await _reopened(runner, games, task_set, _by_hash(task_set))


async def resumed_matches(runner: Runner, setup: GameSetup, count: int) -> list[Match]:
    """Reopen the matches of the last run like this one, finished or not, if there was one."""
    setup.check(count)
    task_set = await asyncio.to_thread(load_tasks, setup.tasks)
    games = await runner.store.read(stored.latest_run, setup.key(task_set.source, count))
    for game, player in zip(games, setup.players, strict=False):
        if game.endpoint != await runner.endpoint(player):
            raise InputError(
                f"That run used the server at {game.endpoint}",
                "Give that --base-url, or leave out --resume.",
            )
    by_match, tasks = groupby(games, lambda game: game.match), _by_hash(task_set)
    return [await _reopened(runner, list(sides), task_set, tasks) for _, sides in by_match]


async def untried_tasks(runner: Runner, setup: GameSetup) -> tuple[str, dict[Setup, list[Task]]]:
    """Return the set's source, and the tasks that each member of the pools has yet to attempt."""
    task_set, tasks = await _dealable(runner, setup, 1)
    untried = {}
    for member in setup.pool_members:
        tried = await _attempts(runner, member)
        untried[member] = [task for digest, task in tasks.items() if digest not in tried]
    return task_set.source, untried


def first_attempts(
    attempts: Sequence[StoredAttempt], condition: Condition
) -> dict[str, StoredAttempt]:
    """Return the first attempt at each task, by hash, so that trying again cannot move a task."""
    wanted = solving_condition(condition)
    return {
        attempt.task_hash: attempt
        for attempt in reversed(attempts)
        if solving_condition(attempt.condition) == wanted
    }


def common_pools(
    tasks: Mapping[str, Task], members: Sequence[Mapping[str, StoredAttempt]]
) -> Pools:
    """Return the tasks, given by hash, that every member passed and that every member failed."""

    def pool(outcome: str) -> list[Task]:
        return [
            task
            for digest, task in tasks.items()
            if all(digest in own and own[digest].outcome == outcome for own in members)
        ]

    return Pools(pool("pass"), pool("fail"))


def hands_of(tasks: Sequence[Sequence[Task]], rules: Rules, rng: random.Random) -> list[Hand]:
    """Add stakes to games whose tasks have been chosen already."""
    return [_hand(own, _stakes(rules, rng)) for own in tasks]


def cards(
    hand: Hand, digests: Mapping[str, str], attempts: Mapping[str, StoredAttempt]
) -> tuple[Card, ...]:
    """Return a hand as it is stored. `digests` are by task id, and `attempts` by hash."""
    dealt = []
    for task, offer in hand:
        card = Card(offer, digests[task.id], task.kind, task.tier, task.domain)
        if attempt := attempts.get(card.task_hash):
            card = replace(card, episode=attempt.episode, outcome=attempt.outcome)
        dealt.append(card)
    return tuple(dealt)


def patterns(count: int, rng: random.Random) -> Iterator[int]:
    """Yield patterns of passes as bits. None comes again, nor its complement, until all have."""
    pairs = 2 ** (count - 1)
    while True:
        seen: set[int] = set()
        while len(seen) < pairs:
            pair = rng.randrange(pairs)
            if pair not in seen:
                seen.add(pair)
                yield rng.choice((pair, ~pair))


def _balanced_hands(pools: Pools, rules: Rules, rng: random.Random) -> Iterator[Hand]:
    """Yield each pattern and then its complement at the same stakes, so any pair is balanced."""
    count = rules.contracts
    for pattern in patterns(count, rng):
        stakes = _stakes(rules, rng)
        for bits in (pattern, ~pattern):
            piles = (rng.sample(pools.failed, count), rng.sample(pools.passed, count))
            yield _hand([piles[bits >> index & 1][index] for index in range(count)], stakes)


def _stakes(rules: Rules, rng: random.Random) -> list[tuple[float, float]]:
    """Return each contract's reward and penalty. Varied stakes keep their sum."""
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


async def _dealable(
    runner: Runner, setup: GameSetup, count: int
) -> tuple[TaskSet, dict[str, Task]]:
    """Return the set and its usable tasks by hash, or refuse if there are too few."""
    setup.check(count)
    rules, task_set = setup.rules, await usable_tasks(runner, setup.tasks)
    if task_set.adaptive:
        if rules.dealing == "balanced":
            raise InputError(
                "A balanced game replays stored attempts, but an adaptive set deals only new tasks",
                f"Deal live, or balance a fixed set, such as {task_set.name}:count=60.",
            )
        return task_set, {}
    tasks = _by_hash(task_set)
    needed = rules.contracts * (2 if rules.dealing == "balanced" else 1)
    if len(tasks) < needed:
        raise InputError(
            f"{task_set.name} has {counted(len(tasks), 'different task')}, but a {rules.dealing} "
            f"game of {counted(rules.contracts, 'contract')} needs at least {needed}",
            "Use fewer contracts or a larger task set.",
        )
    return task_set, tasks


def _is_person(participant: str) -> bool:
    return kind_of(participant).interactive


def _by_hash(task_set: TaskSet) -> dict[str, Task]:
    return {task.digest(): task for task in task_set.tasks}


async def _attempts(runner: Runner, member: Setup) -> dict[str, StoredAttempt]:
    attempts = await runner.store.read(stored.stored_attempts, member.participant)
    return first_attempts(attempts, member.condition)


async def _reopened(
    runner: Runner, games: Sequence[Game], task_set: TaskSet, tasks: dict[str, Task]
) -> Match:
    """Rebuild a match. `tasks` gains any that were made for its deal and are not in their set."""
    sides = []
    for game in games:
        events = await runner.store.read(stored.game_events, game.id)
        sides.append(Side(game, Setup(game.player, game.endpoint or None, game.condition), events))
    for card in deal_of(sides[0].events).cards:
        if card.task_hash not in tasks and (task := task_by_id(task_set, card.offer.task)):
            tasks[task.digest()] = task
    return Match(runner, sides, tasks)
