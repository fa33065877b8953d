"""Deals a study's games, each when its turn comes.

A hand depends only on the seed, the game's number and the tasks. So a run that was killed, or that
has more models or repeats, deals as the first would have, and all models get the same offers.
"""

import asyncio
import hashlib
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

from calibtui._core.episode import now
from calibtui._core.errors import InputError
from calibtui._core.games import Dealt, Game
from calibtui._core.text import counted
from calibtui._experiments.games import dealing
from calibtui._experiments.games.match import Match, Side
from calibtui._experiments.games.prompts import rules_prompt
from calibtui._experiments.studies.layout import Cell, JobSpec
from calibtui._experiments.studies.progress import StudyProgress, first_attempts
from calibtui._runs.runner import Runner
from calibtui._runs.task_checks import LeftOut
from calibtui._store import games
from calibtui._store.games import StoredAttempt
from calibtui._tasks.task import Task


@dataclass(frozen=True)
class _Deck:
    tasks: Mapping[str, Task]  # by hash
    digests: Mapping[str, str]  # by id
    pools: dealing.Pools | None
    attempts: Mapping[str, StoredAttempt]  # the player's own, by hash


class Dealer:
    def __init__(self, runner: Runner, progress: StudyProgress) -> None:
        self._runner, self._progress = runner, progress
        assert progress.design.game
        self._seed, self._rules = progress.design.seed, progress.design.game
        self._decks: dict[Cell, _Deck] = {}
        self._stored = set(progress.dealt)
        patterns = dealing.patterns(self._rules.contracts, random.Random(self._seed))
        self._patterns = list(islice(patterns, (progress.design.repeats + 1) // 2))

    async def prepare(self, cell: Cell) -> None:
        """Gather a cell's tasks and pools. Raises InputError if the pools are too small."""
        tasks = await asyncio.to_thread(lambda: {one.digest(): one for one in cell.task_set.tasks})
        members = self._progress.members.get(cell, ())
        attempts = {one: await first_attempts(self._runner.store, one, cell) for one in members}
        pools = dealing.common_pools(tasks, list(attempts.values())) if members else None
        needed = self._rules.contracts
        if pools and min(len(pools.passed), len(pools.failed)) < needed:
            who = members[0] if len(members) == 1 else f"all of {', '.join(members)}"
            raise InputError(
                f"Of {counted(len(tasks), 'task')} of {cell.task_set.name}, {who} passed "
                f"{len(pools.passed)} and failed {len(pools.failed)}, but a balanced game of "
                f"{counted(needed, 'contract')} needs {needed} of each",
                "Use more tasks or fewer contracts"
                + ', or pools = "own"' * (len(members) > 1)
                + ". The attempts are kept.",
            )
        digests = {task.id: digest for digest, task in tasks.items()}
        self._decks[cell] = _Deck(tasks, digests, pools, attempts.get(cell.model.participant, {}))

    def can_deal(self, cell: Cell) -> bool:
        return cell in self._decks

    async def match(self, job: JobSpec) -> Match:
        runner, cell, deck = self._runner, job.cell, self._decks[job.cell]
        study = self._progress.study.id
        job_id = job.id_in(study)
        if job_id in self._stored:
            game = await runner.store.read(games.find_game, job_id)
            events = await runner.store.read(games.game_events, job_id)
            return Match(runner, [Side(game, cell.setup, events)], deck.tasks)
        hand = self._balanced(deck.pools, job.repeat) if deck.pools else await self._live(job)
        for task, _ in hand:
            await runner.participant(cell.setup, task)  # refuses a task that it cannot be given
        game = Game(
            id=job_id,
            match=job_id,
            session=study,
            plan=cell.deck,
            started=now(),
            player=cell.model.participant,
            endpoint=await runner.endpoint(cell.setup),
            task_set=cell.task_set.name,
            task_source=cell.task_set.source,
            rules=self._rules,
            condition=cell.setup.condition,
            seed=self._seed,
            pool_of=self._progress.members.get(cell, ()),
        )
        cards = dealing.cards(hand, deck.digests, deck.attempts)
        deal = Dealt(system=rules_prompt(self._rules), cards=cards)
        await runner.store.write_unsynced(games.add_games, [(game, deal)], runner.kind)
        self._stored.add(job_id)
        return Match(runner, [Side(game, cell.setup, [deal])], deck.tasks)

    def _balanced(self, pools: dealing.Pools, number: int) -> dealing.Hand:
        """Deal from the pools. Each pattern is followed by its complement at the same stakes."""
        pair, second = divmod(number - 1, 2)
        bits = ~self._patterns[pair] if second else self._patterns[pair]
        piles = self._shuffled(pools.failed, number), self._shuffled(pools.passed, number)
        tasks = [piles[bits >> at & 1][at] for at in range(self._rules.contracts)]
        return self._with_stakes(tasks, pair)

    async def _live(self, job: JobSpec) -> dealing.Hand:
        """Deal at random, checking each task first, since it cannot be skipped later."""
        task_set, chosen = job.cell.task_set, []
        for task in self._shuffled(self._decks[job.cell].tasks.values(), job.repeat):
            try:
                await self._runner.checker.require_usable(task, task_set.source)
                await self._runner.executor.require(task, task_set.source)
            except LeftOut:
                continue
            chosen.append(task)
            if len(chosen) == self._rules.contracts:
                return self._with_stakes(chosen, job.repeat)
        raise InputError(
            f"Only {counted(len(chosen), 'different task')} of {task_set.name} can be dealt here",
            f"`calibtui tasks check {task_set.source}` says which do not work.",
        )

    def _shuffled(self, tasks: Iterable[Task], number: int) -> list[Task]:
        """Sort tasks by a hash, so that a task more or less leaves the others in order."""

        def rank(task: Task) -> bytes:
            return hashlib.sha256(f"{self._seed} {number} {task.id}".encode()).digest()

        return sorted(tasks, key=rank)

    def _with_stakes(self, tasks: list[Task], number: int) -> dealing.Hand:
        return dealing.hands_of([tasks], self._rules, random.Random(f"{self._seed} {number}"))[0]
