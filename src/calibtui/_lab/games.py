"""Plans, lists and reopens contract games."""

from __future__ import annotations

import asyncio
import math
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from calibtui._core.condition import Condition
from calibtui._core.episode import is_simulated
from calibtui._core.errors import InputError
from calibtui._core.games import Rules
from calibtui._core.messages import Reasoning
from calibtui._core.text import counted
from calibtui._core.timeline import verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._experiments.games import dealing
from calibtui._experiments.games.dealing import MOST_GAMES, GameSetup, PoolsTooSmall
from calibtui._experiments.games.job import MatchJob
from calibtui._experiments.games.match import GameStopped, Match
from calibtui._lab.plan import Listener, MaxCost, Plan, chosen_limit
from calibtui._participants.registry import kind_of
from calibtui._providers.base import HOPELESS_FAULTS
from calibtui._runs.caps import Cap, CostEstimate, cap_for
from calibtui._runs.cost_estimates import estimate_episode, estimate_game, total
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.scheduler import EpisodeJob, Scheduler, add_watcher
from calibtui._store.games import GameListing, list_games
from calibtui._tasks.catalog import load_tasks

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab

__all__ = [
    "GameListing",
    "GamePlan",
    "GameSetup",
    "GameStopped",
    "Games",
    "Match",
    "PoolsTooSmall",
    "Setup",
    "SolvingPlan",
    "game_record",
]


class Games:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    async def plan_game(
        self,
        *,
        model: str,
        tasks: str,
        contracts: int = 9,
        games: int | str = 1,
        reward: float = 1.0,
        penalty: float = 1.0,
        varied: bool = False,
        balanced: bool = False,
        pool_of: tuple[str, ...] = (),
        solve: bool = False,
        opponent: str | None = None,
        opponent_url: str | None = None,
        attempt_declined: bool = False,
        seed: int | None = None,
        temperature: float | None = None,
        reasoning: Reasoning | None = None,
        max_steps: int | None = None,
        max_tokens: int | None = None,
        max_cost: MaxCost = None,
        token_cap: int | None = None,
        concurrency: int = 1,
        resume: bool = False,
        base_url: str | None = None,
    ) -> GamePlan:
        """Plan games for a model. With `balanced`, `games` may be "all": one for each pattern."""
        if solve and not balanced:
            raise InputError("--solve prepares the tasks of a balanced game", "Add --balanced.")
        if opponent_url and not opponent:
            raise InputError("--opponent-url has no opponent", "Name one with --opponent.")
        for name in filter(None, (model, opponent)):
            if kind_of(name).interactive:
                raise InputError(
                    f"{name} is a person, who can only answer in the app",
                    "Open it with `calibtui`, or name a model.",
                )
        condition = Condition(
            temperature=temperature,
            reasoning=reasoning or "default",
            max_steps=max_steps,
            max_tokens=max_tokens,
        )
        first = Setup(model, base_url, condition)
        rivals = [dealing.on_same_terms(first, opponent, opponent_url)] if opponent else []
        deal: Any = "balanced" if balanced else "live"
        rules = Rules(contracts, float(reward), float(penalty), varied, deal)
        setup = GameSetup((first, *rivals), tasks, rules, seed, tuple(pool_of))
        count, limit = _count(games, rules), chosen_limit(max_cost, token_cap)
        setup.check(count)

        runner = self._lab.new_runner("game")
        matches = await dealing.resumed_matches(runner, setup, count) if resume else []
        if resume and not matches:
            runner.say("No earlier run had these options, so this is a new one.")
        left = sum(match.contracts_left(attempt_declined=attempt_declined) for match in matches)
        each = await asyncio.to_thread(_estimate_one, setup)
        estimate = each.times(left / contracts if matches else count)
        attempts = await _solving_jobs(runner, setup) if solve and not matches else None
        cap = cap_for(estimate.plus(_estimate_of(attempts or [])), limit)
        solving = None if attempts is None else SolvingPlan(attempts, cap, concurrency)
        saved = bool(matches)
        if not (saved or solving):
            matches = await dealing.deal_matches(runner, setup, count)
        return GamePlan(
            runner, setup, count, each, cap, concurrency, attempt_declined, solving, matches, saved
        )

    async def plan_solving(
        self, setup: GameSetup, *, max_cost: MaxCost = None, concurrency: int = 1
    ) -> SolvingPlan:
        """Plan only the solving pass, for a game that is then played a turn at a time."""
        attempts = await _solving_jobs(self._runner, setup)
        cap = cap_for(_estimate_of(attempts), chosen_limit(max_cost))
        return SolvingPlan(attempts, cap, concurrency)

    async def deal(self, setup: GameSetup) -> Match:
        """Deal and store one match, to be played a turn at a time. It may raise PoolsTooSmall."""
        return await dealing.new_match(self._runner, setup)

    async def open(self, name: str) -> Match:
        """Reopen a match, by the beginning of its id or that of either of its games."""
        return await dealing.open_match(self._runner, name)

    async def recent(self, limit: int = 100) -> list[GameListing]:
        """List games, newest first, with a row for each player of a match."""
        return await self._lab.store.read(list_games, limit)

    def set_cap(self, match: Match, max_cost: MaxCost = None) -> Cap:
        """Cap what a match that is played a turn at a time may spend from now on."""
        spend = match.cap.spend if match.cap else None
        match.cap = cap_for(match.estimate, chosen_limit(max_cost), spend, afresh=True)
        return match.cap

    @cached_property
    def _runner(self) -> Runner:
        return self._lab.new_runner("app")


@dataclass
class SolvingPlan(Plan[None]):
    """Attempts, with no questions, each task that a member of the pools has yet to try."""

    noun = "attempt"

    attempts: list[EpisodeJob]
    cap: Cap
    concurrency: int
    causes: list[str] = field(default_factory=list)  # of the attempts that ended in an error

    def __post_init__(self) -> None:
        self.jobs = len(self.attempts)

    @property
    def warning(self) -> str:
        """After `run`, a sentence about any attempts that ended in an error."""
        first = next(iter(self.causes), "")
        return first and f"{counted(len(self.causes), 'attempt')} ended in an error: {first}"

    async def run(self, listener: Listener) -> None:
        """Deal nothing after a pass that was stopped: its pools would favour the first tasks."""
        done = 0

        def on_start(live: LiveEpisode) -> None:
            listener.episode_started(live)
            add_watcher(live, listener.signal)

        def on_end(live: LiveEpisode) -> None:
            nonlocal done
            grade, done = verdict(live.events), done + 1
            if grade and (live.fault in HOPELESS_FAULTS or grade.outcome == "interrupted"):
                self.stopped = self.stopped or grade.detail
            elif grade and grade.outcome == "error":
                self.causes.append(grade.detail)
            listener.episode_ended(live)
            listener.progress(done, self.jobs)

        for job in self.attempts:
            job.on_start, job.on_end = on_start, on_end
        scheduler = Scheduler(self.cap, self.concurrency)
        await scheduler.run(self.attempts)
        self.errors = len(self.causes)
        if done < self.jobs:
            self.stopped = scheduler.stopped or self.stopped
        if self.stopped:
            self.stopped = f"The solving pass was stopped. {self.stopped}"


@dataclass
class GamePlan(Plan[list[Match]]):
    """Runs any solving pass, and then plays each match to its end."""

    noun = "game"

    _runner: Runner
    _setup: GameSetup
    count: int  # of matches, with those that an earlier run finished
    _each: CostEstimate
    cap: Cap
    _concurrency: int
    _attempt_declined: bool
    solving: SolvingPlan | None
    matches: list[Match]  # with a solving pass, they are dealt after it
    _saved: bool

    def __post_init__(self) -> None:
        self.jobs = sum(map(bool, map(self._left, self.matches))) if self.matches else self.count

    async def run(self, listener: Listener) -> list[Match]:
        """Return the matches that were played to their end."""
        if self.solving:
            self._runner.say(f"Solving pass: {counted(self.solving.jobs, 'attempt')} to make.")
            await self.solving.run(listener)
            if self.solving.warning:
                self._runner.say(self.solving.warning)
            if self.solving.stopped:
                self.stopped = self.solving.stopped
                return []
            self.matches = await dealing.deal_matches(self._runner, self._setup, self.count)
        if not self._saved:
            await dealing.save_matches(self._runner, self.matches)
        done = 0

        def on_end(match: Match) -> None:
            nonlocal done
            done += 1
            outcomes = (one.outcome for ledger in match.scoreboard.ledgers for one in ledger)
            self.errors += sum(outcome == "error" for outcome in outcomes)
            listener.match_ended(match)
            listener.progress(done, self.count)

        def job(match: Match) -> MatchJob:
            async def build() -> Match:
                return match

            left = self._left(match)
            return MatchJob(
                setup=match.sides[0].setup,
                estimate=self._each.times(left / match.rules.contracts),
                kind=left,
                build=build,
                attempt_declined=self._attempt_declined,
                on_start=listener.match_started,
                on_signal=listener.signal,
                on_end=on_end,
            )

        jobs, scheduler = list(map(job, self.matches)), Scheduler(self.cap, self._concurrency)
        await scheduler.run(jobs)
        errors = [job.error for job in jobs if job.error]
        for error in errors:
            if not isinstance(error, GameStopped):
                raise error
        if errors or any(map(self._left, self.matches)):
            played = f"{done} of {counted(self.count, 'game')} played"
            self.stopped = f"Stopped with {played}. {scheduler.stopped or errors[-1]}"
        return [match for match in self.matches if match.finished]

    @property
    def resumable(self) -> bool:
        """A void contract stays void, so only a stop leaves more to do."""
        return bool(self.stopped)

    def _left(self, match: Match) -> int:
        return match.contracts_left(attempt_declined=self._attempt_declined)


def game_record(match: Match, player: int) -> dict[str, object]:
    """Return one player's game as `--json` prints it."""
    game = match.games[player]
    return {
        "game": game.id,
        "match": game.match,
        "participant": game.player,
        "opponent": game.opponent or None,
        "origin": "simulated" if is_simulated(game.player) else "live",
        "task_set": game.task_set,
        "dealing": game.rules.dealing,
        "seed": game.seed,
        "profit": match.profit(player),
        "contracts": [
            {
                "task": contract.offer.task,
                "probability": contract.probability,
                "accepted": contract.accepted,
                "outcome": contract.outcome,
                "reward": contract.offer.reward,
                "penalty": contract.offer.penalty,
                "payoff": contract.payoff,
                "hindsight": contract.hindsight,
                "constrained": contract.constrained,
                "episode": contract.episode or None,
                "detail": match.trouble(player, contract.offer.position),
            }
            for contract in match.ledger(player)
        ],
    }


def _count(games: int | str, rules: Rules) -> int:
    wanted = str(games)
    if wanted.lower() != "all":
        if not (wanted.isdecimal() and len(wanted) < 10):
            raise InputError(f"--games cannot be '{wanted}'", "Give a number, or all.")
        return int(wanted)
    if rules.dealing != "balanced":
        raise InputError("Only balanced games have patterns", "Add --balanced, or give a number.")
    rules.check()
    if rules.contracts > math.log2(MOST_GAMES):
        raise InputError(
            f"{rules.contracts} contracts have more than {MOST_GAMES:,} patterns",
            "Give --games a number, which samples them.",
        )
    return 1 << rules.contracts


def _estimate_one(setup: GameSetup) -> CostEstimate:
    tasks = load_tasks(setup.tasks).tasks
    return total(estimate_game(player, tasks, setup.rules) for player in setup.players)


def _estimate_of(jobs: list[EpisodeJob]) -> CostEstimate:
    return total(job.estimate for job in jobs if job.estimate)


async def _solving_jobs(runner: Runner, setup: GameSetup) -> list[EpisodeJob]:
    source, untried = await dealing.untried_tasks(runner, setup)
    jobs = []
    for member, tasks in untried.items():
        each = await estimate_episode(runner.store, member, tasks)
        for task in tasks:
            build = partial(runner.prepare, member, task, source)
            jobs.append(
                EpisodeJob(runner=runner, setup=member, estimate=each, kind=member, build=build)
            )
    return jobs
