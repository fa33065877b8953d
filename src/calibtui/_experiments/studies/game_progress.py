"""Where a study of games stands: the games dealt so far, and what its pools still lack."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field, replace

import msgspec

from calibtui._core.errors import InputError
from calibtui._core.games import Rules
from calibtui._core.text import counted
from calibtui._experiments.games import dealing
from calibtui._experiments.studies.layout import Cell, StudyLayout
from calibtui._experiments.studies.progress import (
    NEW_NAME,
    PLAYED,
    WITH_A_VOID,
    StudyProgress,
    count_jobs,
)
from calibtui._runs.caps import CostEstimate
from calibtui._runs.cost_estimates import estimate_game, from_earlier
from calibtui._store import studies, study_results
from calibtui._store.games import StoredAttempt, stored_attempts
from calibtui._store.store import Store
from calibtui._store.studies import Spent
from calibtui._store.study_results import DealtGame


@dataclass
class GameStudyProgress(StudyProgress):
    dealt: dict[str, DealtGame] = field(default_factory=dict)  # by earlier runs
    profits: dict[Cell, float] = field(default_factory=dict)  # over the games that are done
    # For a balanced game, everyone whose attempts a cell's pools must agree with.
    members: dict[Cell, tuple[str, ...]] = field(default_factory=dict)

    @property
    def rules(self) -> Rules:
        assert self.plan.design.game
        return self.plan.design.game


async def game_standing(store: Store, empty: StudyProgress) -> GameStudyProgress:
    standing = GameStudyProgress(**vars(empty))
    plan, study = standing.plan, standing.study
    standing.dealt = await store.read(study_results.dealt_games, study.id)
    attempts = await store.read(studies.spent_on, study.id)
    standing.count_recorded(total([attempts, *(one.decisions for one in standing.dealt.values())]))
    by_cell = await asyncio.to_thread(_count, standing)
    for cell, games in by_cell.items():
        _check_deck(standing, cell, games)
        standing.each[cell] = await asyncio.to_thread(_estimate, standing.rules, cell, games)
    if standing.rules.dealing == "balanced":
        standing.members = {cell: _members(standing, cell, by_cell[cell]) for cell in plan.cells}
        standing.solving = await _solving(store, standing, by_cell)
        if any(len(set(_alike(standing, cell).values())) > 1 for cell in plan.cells):
            standing.remarks += [_UNLIKE_POOLS] * (plan.design.pools == "common")
    return standing


_UNLIKE_POOLS = (
    "Models that have played keep the pools that they began with, and one that joined later has "
    "pools common to all. For the same offers to every model, give the study a new name."
)


async def first_attempts(store: Store, participant: str, cell: Cell) -> dict[str, StoredAttempt]:
    attempts = await store.read(stored_attempts, participant)
    return dealing.first_attempts(attempts, cell.setup.condition)


def total(parts: list[Spent]) -> Spent:
    cost = sum(part.known_cost for part in parts)
    return Spent(
        sum(part.episodes for part in parts),
        sum(part.tokens for part in parts),
        None if any(part.cost is None for part in parts) else cost,
        cost,
    )


def _count(standing: GameStudyProgress) -> dict[Cell, list[DealtGame]]:
    plan, unclaimed = standing.plan, dict(standing.dealt)
    standing.tallies = {cell: Counter() for cell in plan.cells}
    standing.profits = dict.fromkeys(plan.cells, 0.0)
    by_cell: dict[Cell, list[DealtGame]] = {cell: [] for cell in plan.cells}
    for job in plan.jobs() if unclaimed else ():
        job_id = job.id_in(standing.study.id)
        if (game := unclaimed.pop(job_id, None)) is None:
            continue
        outcome = "interrupted"
        if game.finished and not (plan.design.attempt_declined and game.unattempted):
            outcome = WITH_A_VOID if game.void else PLAYED
            standing.profits[job.cell] += game.profit
        standing.outcomes[job_id] = outcome
        standing.tallies[job.cell][outcome] += 1
        by_cell[job.cell].append(game)
    if dropped := unclaimed.keys() - {one.job for one in standing.kept}:
        standing.remarks.append(
            f"The file no longer asks for {counted(len(dropped), 'game')} dealt before. "
            "They are kept, but are not in this study's figures."
        )
    return by_cell


def _check_deck(standing: GameStudyProgress, cell: Cell, games: list[DealtGame]) -> None:
    design, rules, name = standing.plan.design, standing.rules, cell.task_set.name
    needed = rules.contracts * (2 if rules.dealing == "balanced" else 1)
    size = len(cell.task_set.tasks)
    if cell.adaptive:
        problem = f"{name} is adaptive, but a study deals the same games to every model"
        hint = f"Use a fixed set, such as {name}:count=100."
    elif any(game.deck != cell.deck for game in games):
        problem = f"The tasks of {name}, or the seed, have changed since {design.name} dealt them"
        hint = NEW_NAME
    elif size < needed:
        problem = (
            f"{name} gives {counted(size, 'task')}, but a {rules.dealing} game of "
            f"{counted(rules.contracts, 'contract')} needs at least {needed}"
        )
        hint = "Use fewer contracts or more tasks."
    else:
        return
    raise design.blame(InputError(problem, hint), "tasks")


def _estimate(rules: Rules, cell: Cell, games: list[DealtGame]) -> CostEstimate:
    done = [game for game in games if game.finished]
    spent = total([part for game in done for part in (game.decisions, game.attempts)])
    guess = estimate_game(cell.setup, cell.task_set.tasks, rules)
    return from_earlier(guess, spent._replace(episodes=len(done)))


def _members(standing: GameStudyProgress, cell: Cell, games: list[DealtGame]) -> tuple[str, ...]:
    """Once a cell has a game its pools are fixed, or its games would not be of one kind."""
    design = standing.plan.design
    if games:
        return games[0].pool_of
    if design.pools == "own":
        return (cell.model.participant,)
    terms = cell.deck, cell.setup.condition.id
    earlier = (standing.dealt.get(one.job) for one in standing.kept)
    players = {game.player for game in earlier if game and (game.deck, game.condition) == terms}
    return tuple(sorted(players | {model.participant for model in design.models}))


def _alike(standing: GameStudyProgress, cell: Cell) -> dict[str, tuple[str, ...]]:
    """The members of the pools of each model that plays on this cell's terms."""
    terms = cell.deck, cell.setup.condition.id
    games = (game for game in standing.dealt.values() if (game.deck, game.condition) == terms)
    return {game.player: game.pool_of for game in games} | {"": standing.members[cell]}


async def _solving(
    store: Store, standing: GameStudyProgress, by_cell: dict[Cell, list[DealtGame]]
) -> StudyProgress:
    """The solving pass is a study of episodes. An attempt stored by any run is not made again."""
    cells = []
    for cell in standing.plan.cells:
        if by_cell[cell]:
            continue
        tried = await first_attempts(store, cell.model.participant, cell)
        if tasks := tuple(task for task in cell.task_set.tasks if task.digest() not in tried):
            task_set = msgspec.structs.replace(cell.task_set, tasks=tasks)
            cells.append(replace(cell, task_set=task_set, deck=""))
    plan = StudyLayout(replace(standing.plan.design, game=None, repeats=1), cells)
    solving = StudyProgress(plan, standing.study, standing.spend)
    await count_jobs(store, solving, await store.read(studies.begun, standing.study.id))
    return solving
