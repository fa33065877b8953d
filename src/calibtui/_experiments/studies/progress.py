"""Reads how far a study has got, and checks that its file still describes the same study."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

import msgspec

from calibtui._core.condition import Condition
from calibtui._core.episode import new_id, now
from calibtui._core.errors import InputError
from calibtui._core.games import Rules
from calibtui._core.text import counted
from calibtui._core.timeline import Spend
from calibtui._experiments.studies.design import DEFAULT_CONDITION, Design, Server
from calibtui._experiments.studies.layout import Cell, JobSpec, StudyLayout
from calibtui._experiments.studies.predictions import unsealed
from calibtui._runs.caps import Cap, CostEstimate, Save, cap_for, too_small
from calibtui._runs.cost_estimates import (
    estimate_episode,
    estimate_game,
    first_request,
    from_earlier,
    total,
)
from calibtui._store import studies
from calibtui._store.games import StoredAttempt, stored_attempts
from calibtui._store.predictions import Seal
from calibtui._store.store import Store
from calibtui._store.studies import Begun, DealtGame, PlannedJob, Spent, StoredStudy

T = TypeVar("T")

AT_ITS_LIMIT = "at its cost limit"  # going on would double the limit, so it is left as it is
LEFT_OUT = "left out"
PLAYED, WITH_A_VOID = "played", "played with a void contract"
_SETTLED = ("pass", "fail", "ungraded", AT_ITS_LIMIT, LEFT_OUT, PLAYED, WITH_A_VOID)
_TALLY_ORDER = ("pass", "fail", PLAYED, "error", "interrupted")
_NEW_NAME = "Put it back, or give the study a new name, so that old and new results stay apart."
_UNLIKE_POOLS = (
    "Models that have played keep the pools that they began with, and one that joined later has "
    "pools common to all. For the same offers to every model, give the study a new name."
)


@dataclass
class StudyProgress:
    layout: StudyLayout
    study: StoredStudy
    spend: Spend  # by earlier runs
    outcomes: dict[str, str] = field(default_factory=dict)  # by job, of those that have begun
    tallies: dict[Cell, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    each: dict[Cell, CostEstimate] = field(default_factory=dict)  # what one job may cost
    remarks: list[str] = field(default_factory=list)
    kept: list[PlannedJob] = field(default_factory=list)  # of models that only earlier runs named
    to_seal: list[Seal] = field(default_factory=list)  # when it starts
    later: CostEstimate = field(default_factory=CostEstimate)  # of its estimators and rollouts
    # The rest are of a study of games.
    dealt: dict[str, DealtGame] = field(default_factory=dict)  # by earlier runs
    profits: dict[Cell, float] = field(default_factory=lambda: defaultdict(float))  # of those done
    members: dict[Cell, tuple[str, ...]] = field(default_factory=dict)  # of its balanced pools
    solving: "StudyProgress | None" = None  # the attempts that those pools still need

    @property
    def design(self) -> Design:
        return self.layout.design

    @property
    def name(self) -> str:
        return self.study.name

    def left_in(self, cell: Cell) -> int:
        return self.layout.size_of(cell) - sum(self.tallies[cell][one] for one in _SETTLED)

    @property
    def left(self) -> int:
        return sum(map(self.left_in, self.layout.cells))

    @property
    def done(self) -> int:
        return self.layout.size - self.left

    @property
    def total(self) -> Counter[str]:
        """The number of jobs with each outcome."""
        return sum(self.tallies.values(), Counter())

    @property
    def stage(self) -> "StudyProgress":
        """The solving pass until it is over, and then this."""
        return self.solving if self.solving and self.solving.left else self

    @property
    def errors(self) -> int:
        own = self.total["error"] + self.total[WITH_A_VOID]
        return own + (self.solving.errors if self.solving else 0)

    @property
    def estimate(self) -> CostEstimate:
        rest = total(self.each[cell].times(self.left_in(cell)) for cell in self.layout.cells)
        return rest.plus(self.solving.estimate if self.solving else self.later)

    @property
    def tally(self) -> str:
        """The outcomes so far in words, such as "3 pass, 1 fail"."""
        counts = self.total
        if (solving := self.solving) and solving.left and not counts:
            at = f"{solving.done:,} of {solving.layout.size:,}"
            return solving.tally and f"solving pass at {at} ({solving.tally})"
        order = dict.fromkeys((*_TALLY_ORDER, *counts))
        return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in order if counts[outcome])

    def unsettled(self, server: Server) -> Iterator[JobSpec]:
        """Yield the jobs that are still to be run on a server."""
        for job in self.layout.jobs(server):
            if self.outcomes.get(job.id_in(self.study.id)) not in _SETTLED:
                yield job

    def record(self, job: JobSpec, outcome: str) -> None:
        """Count a job's new outcome in place of any that it had."""
        job_id, tally = job.id_in(self.study.id), self.tallies[job.cell]
        if earlier := self.outcomes.pop(job_id, None):
            tally[earlier] -= 1
        tally[outcome] += 1
        if outcome not in _SETTLED:  # the others never come round again, so they need no memory
            self.outcomes[job_id] = outcome

    def new_cap(self, save: Save | None = None) -> Cap:
        """Return the cap on what is left. Raises InputError if the file's cannot be kept."""
        design = self.design
        try:
            cap = cap_for(self.estimate, design.limit, self.spend, save)
            attempts = self.solving or self  # a balanced game makes none of its own
            for cell in () if cap.default else filter(attempts.left_in, attempts.layout.cells):
                needed = first_request(cell.setup, cell.task_set.tasks[0], cap.unit)
                cap.largest = max(cap.largest, needed)
            # Now, since a condition's max_tokens cannot be changed once a job has begun.
            if cap.largest > cap.limit:
                raise InputError(*too_small(cap.limit, cap.largest, cap.unit))
        except InputError as error:
            raise design.blame(error, "token_cap" if design.token_cap else "max_cost") from None
        return cap


async def read_progress(store: Store, layout: StudyLayout) -> StudyProgress:
    """Read a study's progress. Raises InputError where going on would mix unlike results."""
    design = layout.design
    pools = {"pools": design.pools} if design.pools != "own" else {}
    rules = json.dumps(msgspec.to_builtins(design.game) | pools) if design.game else ""
    stored = await store.read(studies.study_named, design.name)
    study = (stored or StoredStudy(new_id(), design.name, now(), "", rules))._replace(
        file=str(design.file or ""), game=rules
    )
    conditions = await store.read(studies.conditions_run, study.id)
    if stored and conditions and stored.game != rules:
        problem = f"The game of {design.name} has changed since the study began"
        raise design.blame(InputError(problem, _NEW_NAME), "game")
    _refuse_changed_conditions(design, conditions)
    progress = StudyProgress(layout, study, await store.read(studies.spend_of_study, study.id))
    if stored and design.keeps_models:
        named = {model.participant for model in design.models}
        planned = await store.read(studies.planned_jobs, study.id)
        progress.kept = [job for job in planned if job.model not in named]
    if any(map(_asks_half_way_unsaid, layout.cells)):
        progress.remarks.append("MID is asked half-way, as when this study began.")
    progress.to_seal = await unsealed(store, layout, study.id)
    if design.game:
        await _read_games(store, progress, design.game)
    else:
        await _read_episodes(store, progress)
    # The records may show more than was noted: after a merge, or a killed run with no cap.
    decisions = (game.decisions for game in progress.dealt.values())
    spent = total_spent([await store.read(studies.spent_on, study.id), *decisions])
    progress.spend.rise_to(Spend(spent.tokens, spent.known_cost, unpriced=int(spent.cost is None)))
    return progress


def total_spent(parts: list[Spent]) -> Spent:
    cost = sum(part.known_cost for part in parts)
    return Spent(
        sum(part.episodes for part in parts),
        sum(part.tokens for part in parts),
        None if any(part.cost is None for part in parts) else cost,
        cost,
    )


def _asks_half_way_unsaid(cell: Cell) -> bool:
    condition = cell.setup.condition
    return condition.scheduled({task.kind for task in cell.task_set.tasks}) != condition


def _refuse_changed_conditions(design: Design, run_before: dict[str, str]) -> None:
    for name, condition in design.conditions.items():
        if name not in run_before:
            continue
        was = msgspec.json.decode(run_before[name], type=Condition)
        if was != condition:
            what = "The condition" if name == DEFAULT_CONDITION else f"The condition {name!r}"
            problem = f"{what} of {design.name} was “{was.label}”, and is now “{condition.label}”"
            hint = f"{_NEW_NAME} To compare the two, give each a table under [conditions]."
            raise design.blame(InputError(problem, hint), "conditions", name)


def _stored_jobs(
    progress: StudyProgress, stored: Mapping[str, T], noun: str, verb: str
) -> Iterator[tuple[str, JobSpec, T]]:
    """Pair the study's jobs with their stored records, and remark on any that are left over."""
    unclaimed = dict(stored)
    for job in progress.layout.jobs() if stored else ():
        if (job_id := job.id_in(progress.study.id)) in unclaimed:
            yield job_id, job, unclaimed.pop(job_id)
    if dropped := unclaimed.keys() - {job.job for job in progress.kept}:
        progress.remarks.append(
            f"The file no longer asks for {counted(len(dropped), noun)} {verb} before. "
            "They are kept, but are not in this study's figures."
        )


async def _read_episodes(store: Store, progress: StudyProgress) -> None:
    begun = await store.read(studies.begun, progress.study.id)
    await asyncio.to_thread(_count_episodes, progress, begun)
    for cell in progress.layout.cells:
        progress.each[cell] = await estimate_episode(store, cell.setup, cell.task_set.tasks)


def _count_episodes(progress: StudyProgress, begun: dict[str, Begun]) -> None:
    design, digests = progress.design, dict[str, str]()
    for job_id, job, earlier in _stored_jobs(progress, begun, "episode", "that ran"):
        task, limit = job.task, job.cell.setup.condition.max_cost
        if task.name not in digests:
            digests[task.name] = task.digest()
        if not job.cell.adaptive and earlier.task_hash != digests[task.name]:
            problem = f"{task.name} has changed since {design.name} ran it"
            hint = f"{_NEW_NAME} If only its tests were fixed, run `calibtui correct --grades`."
            raise design.blame(InputError(problem, hint), "tasks")
        outcome = earlier.outcome or "interrupted"
        if outcome == "interrupted" and limit and (earlier.cost or 0) >= limit:
            outcome = AT_ITS_LIMIT
        progress.outcomes[job_id] = outcome
        progress.tallies[job.cell][outcome] += 1


# Studies of games


async def first_attempts(store: Store, participant: str, cell: Cell) -> dict[str, StoredAttempt]:
    """Return a model's first stored attempt at each task under the cell's condition, by hash."""
    from calibtui._experiments.games import dealing

    attempts = await store.read(stored_attempts, participant)
    return dealing.first_attempts(attempts, cell.setup.condition)


async def _read_games(store: Store, progress: StudyProgress, rules: Rules) -> None:
    cells = progress.layout.cells
    progress.dealt = await store.read(studies.dealt_games, progress.study.id)
    by_cell = await asyncio.to_thread(_count_games, progress)
    for cell, games in by_cell.items():
        _check_deck(progress.design, rules, cell, games)
        progress.each[cell] = await asyncio.to_thread(_estimate_game, rules, cell, games)
    if rules.dealing == "balanced":
        progress.members = {cell: _pool_members(progress, cell, by_cell[cell]) for cell in cells}
        progress.solving = await _solving_pass(store, progress, by_cell)
        if progress.design.pools == "common" and any(_pools_differ(progress, c) for c in cells):
            progress.remarks.append(_UNLIKE_POOLS)


def _count_games(progress: StudyProgress) -> dict[Cell, list[DealtGame]]:
    by_cell: dict[Cell, list[DealtGame]] = {cell: [] for cell in progress.layout.cells}
    for job_id, job, game in _stored_jobs(progress, progress.dealt, "game", "dealt"):
        outcome = "interrupted"
        if game.finished and not (progress.design.attempt_declined and game.unattempted):
            outcome = WITH_A_VOID if game.void else PLAYED
            progress.profits[job.cell] += game.profit
        progress.outcomes[job_id] = outcome
        progress.tallies[job.cell][outcome] += 1
        by_cell[job.cell].append(game)
    return by_cell


def _check_deck(design: Design, rules: Rules, cell: Cell, games: list[DealtGame]) -> None:
    name, size = cell.task_set.name, len(cell.task_set.tasks)
    needed = rules.contracts * (2 if rules.dealing == "balanced" else 1)
    if cell.adaptive:
        problem = f"{name} is adaptive, but a study deals the same games to every model"
        hint = f"Use a fixed set, such as {name}:count=100."
    elif any(game.deck != cell.deck for game in games):
        problem = f"The tasks of {name}, or the seed, have changed since {design.name} dealt them"
        hint = _NEW_NAME
    elif size < needed:
        problem = (
            f"{name} gives {counted(size, 'task')}, but a {rules.dealing} game of "
            f"{counted(rules.contracts, 'contract')} needs at least {needed}"
        )
        hint = "Use fewer contracts or more tasks."
    else:
        return
    raise design.blame(InputError(problem, hint), "tasks")


def _estimate_game(rules: Rules, cell: Cell, games: list[DealtGame]) -> CostEstimate:
    done = [game for game in games if game.finished]
    spent = total_spent([part for game in done for part in (game.decisions, game.attempts)])
    guess = estimate_game(cell.setup, cell.task_set.tasks, rules)
    return from_earlier(guess, spent._replace(episodes=len(done)))


def _pool_members(progress: StudyProgress, cell: Cell, games: list[DealtGame]) -> tuple[str, ...]:
    """Return the models whose results a cell's pools must agree with.

    Once a cell has a game they are fixed, or its games would not be of one kind.
    """
    design = progress.design
    if games:
        return games[0].pool_of
    if design.pools == "own":
        return (cell.model.participant,)
    earlier = (progress.dealt.get(one.job) for one in progress.kept)
    players = {game.player for game in earlier if game and _on_terms_of(cell, game)}
    return tuple(sorted(players | {model.participant for model in design.models}))


def _pools_differ(progress: StudyProgress, cell: Cell) -> bool:
    """Whether a model has played on this cell's terms with other pools than the cell's."""
    games = (game for game in progress.dealt.values() if _on_terms_of(cell, game))
    return any(game.pool_of != progress.members[cell] for game in games)


def _on_terms_of(cell: Cell, game: DealtGame) -> bool:
    return (game.deck, game.condition) == (cell.deck, cell.setup.condition.id)


async def _solving_pass(
    store: Store, progress: StudyProgress, by_cell: dict[Cell, list[DealtGame]]
) -> StudyProgress:
    """Return the attempts that the pools lack, as a study of episodes. Any run's attempts count."""
    cells = []
    for cell in progress.layout.cells:
        if by_cell[cell]:
            continue
        tried = await first_attempts(store, cell.model.participant, cell)
        if tasks := tuple(task for task in cell.task_set.tasks if task.digest() not in tried):
            task_set = msgspec.structs.replace(cell.task_set, tasks=tasks)
            cells.append(replace(cell, task_set=task_set, deck=""))
    layout = StudyLayout(replace(progress.design, game=None, repeats=1), cells)
    solving = StudyProgress(layout, progress.study, progress.spend)
    await _read_episodes(store, solving)
    return solving
