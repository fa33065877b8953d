"""Deals and reopens matches: which tasks they offer, in what order and at what stakes."""

import asyncio
import random
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice

from msgspec import Struct
from msgspec.structs import replace

from calibtui._core.background import task_group
from calibtui._core.condition import Condition, solving_condition
from calibtui._core.episode import is_human, new_id, now
from calibtui._core.errors import InputError
from calibtui._core.fingerprint import fingerprint
from calibtui._core.games import Card, Dealt, Game, GameEvent, Offer, Rules, deal_of
from calibtui._core.text import counted
from calibtui._core.timeline import verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._experiments.games.match import GameStopped, Match
from calibtui._experiments.games.prompts import rules_prompt
from calibtui._experiments.games.state import Side
from calibtui._providers.base import HOPELESS_FAULTS, PASSING_FAULTS
from calibtui._runs import adaptive
from calibtui._runs.caps import Cap, CostEstimate
from calibtui._runs.cost_estimates import estimate_episode, estimate_game, total
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.scheduler import Failures, Job, run_jobs
from calibtui._runs.usable_tasks import broken_among, usable_tasks
from calibtui._runs.validation import check_game
from calibtui._store import game_writing
from calibtui._store import games as stored
from calibtui._store.games import StoredAttempt
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.generators import task_by_id
from calibtui._tasks.task import Task, TaskSet

__all__ = [
    "MOST_GAMES",
    "GameSetup",
    "GameStopped",
    "Match",
    "PoolsTooSmall",
    "beside",
    "estimate_games",
    "estimate_solving",
    "new_match",
    "new_matches",
    "open_match",
    "play_matches",
    "resumed_matches",
    "solve",
    "solving_jobs",
]

MOST_GAMES = 2**14


class GameSetup(Struct, frozen=True):
    players: tuple[Setup, ...]  # one, or two for head to head
    tasks: str
    rules: Rules = Rules()
    seed: int | None = None
    pool_of: tuple[str, ...] = ()  # other models whose results a balanced game's pools must share


def beside(player: Setup, participant: str, base_url: str | None = None) -> Setup:
    """Another participant on the same terms. A key never follows another provider's base URL."""
    alike = participant.partition("/")[0] == player.participant.partition("/")[0]
    return Setup(participant, base_url or (player.base_url if alike else None), player.condition)


async def new_match(runner: Runner, plan: GameSetup) -> Match:
    """Dealt and stored, but not begun. Refusing here leaves no trace in the database."""
    return (await new_matches(runner, plan, 1))[0]


async def new_matches(runner: Runner, plan: GameSetup, count: int) -> list[Match]:
    """All are dealt at once, so that a run which is resumed keeps its patterns."""
    task_set, tasks = await _dealable(runner, plan, count)
    rules, players = plan.rules, [_in_game(setup) for setup in plan.players]
    seed = secrets.randbelow(2**31) if plan.seed is None else plan.seed
    rng = random.Random(seed)
    members = _pool_members(plan) if rules.dealing == "balanced" else []
    attempts = [await _attempts(runner, member) for member in members]
    pool_of = tuple(sorted({member.participant for member in members}))
    if members:
        pools = common_pools(tasks, attempts)
        sizes = len(pools.passed), len(pools.failed)
        if min(sizes) < rules.contracts:
            unsolved = sum(digest not in own for own in attempts for digest in tasks)
            raise PoolsTooSmall(" and ".join(pool_of), rules.contracts, *sizes, unsolved)
        hands = balanced_hands(pools, rules, count, rng)
    elif task_set.adaptive:
        chosen = await adaptive.game_tasks(runner, task_set, players, rules.contracts, count, rng)
        hands = hands_of(chosen, rules, rng)
        tasks = {task.digest(): task for own in chosen for task in own}
    else:
        hands = live_hands(list(tasks.values()), rules, count, rng)
    dealt_tasks = {task.id: task for hand in hands for task, _ in hand}
    if not task_set.adaptive and await broken_among(runner, list(dealt_tasks.values())):
        return await new_matches(runner, plan, count)  # without them, now that they are known
    for task in dealt_tasks.values():
        for setup in players:
            await runner.participant(setup, task)
    if not members and any(task.kind != "question" for task in dealt_tasks.values()):
        await runner.sandbox()

    endpoints = [await runner.endpoint(setup) for setup in players]
    digests = {task.id: digest for digest, task in tasks.items()}
    key = _key(plan, task_set.source, count)
    matches, dealt = [], []
    for hand in hands:
        ids, sides = [new_id() for _ in players], []
        for seat, setup in enumerate(players):
            game = Game(
                id=ids[seat],
                match=ids[0],
                seat=seat,
                session=runner.session,
                plan=key,
                started=now(),
                player=setup.participant,
                endpoint=endpoints[seat],
                opponent=players[1 - seat].participant if len(players) > 1 else "",
                task_set=task_set.name,
                task_source=task_set.source,
                rules=rules,
                condition=setup.condition,
                seed=seed,
                pool_of=pool_of,
            )
            dealt_cards = cards(hand, digests, attempts[seat] if members else {})
            deal = Dealt(system=rules_prompt(rules), cards=dealt_cards)
            dealt.append((game, deal))
            sides.append(Side(game, setup, [deal]))
        matches.append(Match(runner, sides, tasks))
    await runner.store.write(game_writing.add_games, dealt, runner.kind)
    return matches


async def open_match(runner: Runner, game_id: str) -> Match:
    """By the id of a match or of either of its games. Looking needs no key and no task file."""
    game = await runner.store.read(stored.find_game, game_id)
    games = await runner.store.read(stored.games_of_match, game.match)
    try:
        task_set = await asyncio.to_thread(load_tasks, game.task_source)
    except InputError:
        task_set = TaskSet(name=game.task_set, source=game.task_source, tasks=())
    return await _reopened(runner, games, task_set, _by_hash(task_set))


async def resumed_matches(runner: Runner, plan: GameSetup, count: int) -> list[Match]:
    """The matches of the last run like this one, finished or not; none if there was no such run."""
    _check(plan, count)
    task_set = await asyncio.to_thread(load_tasks, plan.tasks)
    games = await runner.store.read(stored.latest_run, _key(plan, task_set.source, count))
    for game, setup in zip(games, plan.players, strict=False):
        if game.endpoint != await runner.endpoint(setup):
            raise InputError(
                f"That run was on {game.endpoint}", "Give that --base-url, or leave out --resume."
            )
    by_match, tasks = groupby(games, lambda game: game.match), _by_hash(task_set)
    return [await _reopened(runner, list(sides), task_set, tasks) for _, sides in by_match]


async def estimate_games(plan: GameSetup, count: float) -> CostEstimate:
    tasks = (await asyncio.to_thread(load_tasks, plan.tasks)).tasks
    each = (estimate_game(setup, tasks, plan.rules) for setup in plan.players)
    return (await asyncio.to_thread(total, each)).times(count)


async def estimate_solving(runner: Runner, plan: GameSetup) -> CostEstimate:
    _, untried = await _untried(runner, plan)
    return total(
        [
            (await estimate_episode(runner.store, member, tasks)).times(len(tasks))
            for member, tasks in untried
        ]
    )


async def solving_jobs(runner: Runner, plan: GameSetup) -> list[Job]:
    """An attempt, with no questions, at each task that a member of the pools has yet to try."""
    source, untried = await _untried(runner, plan)
    return [partial(runner.prepare, who, task, source) for who, tasks in untried for task in tasks]


async def _untried(runner: Runner, plan: GameSetup) -> tuple[str, list[tuple[Setup, list[Task]]]]:
    task_set, tasks = await _dealable(runner, plan, 1)
    untried = []
    for member in _pool_members(plan):
        tried = await _attempts(runner, member)
        untried.append((member, [task for digest, task in tasks.items() if digest not in tried]))
    return task_set.source, untried


async def solve(jobs: Iterable[Job], concurrency: int, cap: Cap | None = None) -> list[str]:
    """Run a solving pass, and say why any attempts ended in an error.

    One that is cut short raises GameStopped, since its pools would favour the set's first tasks.
    """
    errors: list[str] = []
    stops: list[str] = []

    def on_end(live: LiveEpisode) -> None:
        grade = verdict(live.events)
        if grade and (live.fault in HOPELESS_FAULTS or grade.outcome == "interrupted"):
            stops.append(grade.detail)
        elif grade and grade.outcome == "error":
            errors.append(grade.detail)

    if stop := await run_jobs(jobs, concurrency, on_end, cap=cap) or next(iter(stops), ""):
        raise GameStopped(stop, "The solving pass goes on from here when it is run again.")
    return errors


async def play_matches(
    matches: Sequence[Match],
    concurrency: int,
    on_end: Callable[[Match], None],
    *,
    attempt_declined: bool = False,
) -> None:
    """Play each to its end and report it, or raise why some were left unfinished.

    A busy server or a cut stream stops only that game, unless it keeps happening. After any other
    cause no game begins another contract.
    """
    waiting, failures = iter(matches), Failures()
    stops: list[Exception] = []
    set_aside: list[Exception] = []

    async def worker() -> None:
        while not (stops or failures.cause) and (match := next(waiting, None)):
            match.failures = failures
            try:
                async with match.claimed():
                    while not (stops or match.finished):
                        await match.play_turn()
                    if attempt_declined and not stops:
                        await match.attempt_declined()
            except Exception as stop:  # not at once, or replies already paid for would be lost
                fault = stop.fault if isinstance(stop, GameStopped) else ""
                may_pass = fault in PASSING_FAULTS and fault not in HOPELESS_FAULTS
                (set_aside if may_pass else stops).append(stop)
            if match.finished:
                on_end(match)

    async with task_group() as workers:
        for _ in range(min(concurrency, len(matches))):
            workers.create_task(worker())
    if stops or set_aside:
        raise stops[0] if stops else set_aside[-1]


def _check(plan: GameSetup, count: int) -> None:
    rules = plan.rules
    rules.check()
    people = sum(is_human(setup.participant) for setup in plan.players)
    if len(plan.players) not in (1, 2):
        raise InputError(f"A game cannot have {len(plan.players)} players", "Name one or two.")
    if not 1 <= count <= MOST_GAMES:
        raise InputError("That is not a number of games for one run", f"Use 1 to {MOST_GAMES:,}.")
    if plan.seed is not None and not 0 <= plan.seed < 2**63:
        raise InputError("That seed is out of range", "Use 0 or more, with up to 18 digits.")
    if people > 1:
        raise InputError(
            "Two people at one keyboard cannot keep their choices sealed",
            "Play in turn, with the same seed.",
        )
    if rules.dealing == "balanced" and (people or any(map(is_human, plan.pool_of))):
        raise InputError(
            "A balanced game offers tasks that were tried before, which a person would remember",
            "Deal live, and attempt the declined contracts afterwards.",
        )
    if plan.pool_of and rules.dealing != "balanced":
        raise InputError("Only a balanced game has pools", "Add --balanced.")
    for setup in plan.players:
        check_game(setup.condition)


async def _dealable(runner: Runner, plan: GameSetup, count: int) -> tuple[TaskSet, dict[str, Task]]:
    _check(plan, count)
    rules, task_set = plan.rules, await usable_tasks(runner, plan.tasks)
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


def _by_hash(task_set: TaskSet) -> dict[str, Task]:
    return {task.digest(): task for task in task_set.tasks}


def _in_game(setup: Setup) -> Setup:
    condition = replace(setup.condition.without_questions(), inline=False, variant="neutral")
    return replace(setup, condition=condition)


def _pool_members(plan: GameSetup) -> list[Setup]:
    """The players first, in order."""
    members = [_in_game(setup) for setup in plan.players]
    for name in plan.pool_of:
        if name not in (member.participant for member in members):
            members.append(beside(members[0], name))
    return members


async def _attempts(runner: Runner, member: Setup) -> dict[str, StoredAttempt]:
    attempts = await runner.store.read(stored.stored_attempts, member.participant)
    return first_attempts(attempts, member.condition)


def _key(plan: GameSetup, source: str, count: int) -> str:
    players = [(setup.participant, _in_game(setup).condition) for setup in plan.players]
    asked = (players, source, plan.rules, plan.seed, sorted(plan.pool_of), count)
    return fingerprint(asked)


async def _reopened(
    runner: Runner, games: Sequence[Game], task_set: TaskSet, tasks: dict[str, Task]
) -> Match:
    """`tasks` gains any that were made for the deal, and so are not listed in their set."""
    sides = []
    for game in games:
        events: list[GameEvent] = await runner.store.read(stored.game_events, game.id)
        sides.append(Side(game, Setup(game.player, game.endpoint or None, game.condition), events))
    for card in deal_of(sides[0].events).cards:
        if card.task_hash not in tasks and (task := task_by_id(task_set, card.offer.task)):
            tasks[task.digest()] = task
    return Match(runner, sides, tasks)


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
