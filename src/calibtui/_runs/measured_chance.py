"""Measures the true chance at a step, as the pass rate of fresh continuations from there."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from calibtui._core.episode import Episode, Purpose
from calibtui._core.errors import InputError
from calibtui._core.events import Event, Told, steers
from calibtui._core.timeline import own_forecasts, verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Watcher
from calibtui._runs.caps import Cap, CostEstimate
from calibtui._runs.cost_estimates import estimate_continuations, total
from calibtui._runs.forks import Change, check_fork, fork
from calibtui._runs.runner import Runner
from calibtui._runs.scheduler import EpisodeJob, Scheduler
from calibtui._store import reading
from calibtui._store.reading import ended_children
from calibtui._store.store import Store
from calibtui._tasks.task import Task

MOST_CONTINUATIONS = 100_000
ROLLOUTS, AT_ONCE = 10, 4  # unless the user says otherwise; one rollout a step measures nothing
UNFINISHED = ("error", "interrupted")

# Each continuation's step, and its episode if it has begun.
Round = list[tuple[int, Episode | None]]


@dataclass(frozen=True)
class Measured:
    step: int
    passes: int
    rollouts: int  # those that were graded
    left_out: int = 0  # errors and interruptions

    @property
    def chance(self) -> float | None:
        return self.passes / self.rollouts if self.rollouts else None

    @property
    def interval(self) -> tuple[float, float] | None:
        from calibtui._stats.intervals import wilson  # numpy is slow to import

        return wilson(self.passes, self.rollouts) if self.rollouts else None


def tally(outcomes: Iterable[tuple[int, str]]) -> list[Measured]:
    """Count the outcomes of continuations, by step."""
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for step, outcome in outcomes:
        counts[step][outcome] += 1
    return [
        Measured(step, seen["pass"], graded, seen.total() - graded)
        for step, seen in sorted(counts.items())
        for graded in [seen["pass"] + seen["fail"]]
    ]


def stated_at(events: Sequence[Event], step: int) -> float | None:
    """Return the solver's forecast at exactly that step, or None if it gave none there."""
    said = [one.probability for one in own_forecasts(events) if one.step == step]
    return next((value for value in reversed(said) if value is not None), None)


def chance_records(
    episode: Episode,
    events: Sequence[Event],
    measured: Iterable[Measured],
    changes: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """Return what `fork --json` prints about each step."""
    return [
        {
            "episode": episode.id,
            "step": one.step,
            "stated": stated_at(events, one.step),
            "rollouts": one.rollouts,
            "passes": one.passes,
            "low": low,
            "high": high,
            "left_out": one.left_out,
            "changes": changes,
        }
        for one in measured
        for low, high in [one.interval or (None, None)]
    ]


async def earlier_runs(store: Store, episode: Episode, change: Change) -> list[tuple[Episode, str]]:
    """Return an episode's stored continuations, or its forks with this change, with outcomes."""
    if not change.differences(episode):
        return await store.read(ended_children, episode.id, "continuation")
    setup, alike = change.setup_for(episode), []
    for child, outcome in await store.read(ended_children, episode.id, "fork"):
        if (child.solver, child.condition) == (setup.participant, setup.condition):
            steering = filter(steers, await store.read(reading.own_events, child.id))
            told = [one.text if isinstance(one, Told) else None for one in steering]
            if told == [change.message] * bool(change.message):
                alike.append((child, outcome))
    return alike


@dataclass(frozen=True)
class ForkSource:
    """An episode that continuations, or changed forks, are run from."""

    runner: Runner
    episode: Episode
    change: Change
    load: Callable[[], Awaitable[tuple[Sequence[Event], Task]]]
    sampled: bool = False

    def job(
        self,
        step: int,
        begun: Episode | None,
        estimate: CostEstimate,
        on_end: Callable[[LiveEpisode], None],
        show: Watcher,
    ) -> EpisodeJob:
        runner, episode, change = self.runner, self.episode, self.change
        setup = change.setup_for(episode)
        purpose: Purpose = "fork" if change.differences(episode) else "continuation"

        async def build() -> LiveEpisode:
            events, task = await self.load()
            if begun:
                own = await runner.store.read(reading.all_events, begun)
                live = await runner.build_episode(begun, setup, task, own)
            else:
                start = episode, events, task, step
                live = await fork(runner, *start, change, purpose, sampled=self.sampled)
            live.show = show
            return live

        kind = episode.id, step
        return EpisodeJob(
            runner=runner, setup=setup, build=build, on_end=on_end, estimate=estimate, kind=kind
        )


@dataclass
class Measurement:
    """Runs `rollouts` continuations from each of some steps.

    With a change they are forks, and measure the chance under that change.
    """

    episode: Episode
    events: Sequence[Event]
    steps: Sequence[int]
    rollouts: int
    concurrency: int = AT_ONCE
    change: Change = field(default_factory=Change)
    # To resume, from `earlier_runs`. They count toward `rollouts`, and stopped ones go on.
    earlier: Sequence[tuple[Episode, str]] = ()
    outcomes: list[tuple[int, str]] = field(default_factory=list)
    trouble: str = ""  # why some were left out or never begun

    def __post_init__(self) -> None:
        if not self.steps:
            raise InputError(
                "This fork took no step of its own", "Measure the episode that it was forked from."
            )
        for step in (min(self.steps), max(self.steps)):
            check_fork(self.episode, self.events, step, self.change)
        if self.total > MOST_CONTINUATIONS:
            raise InputError(
                f"That is {self.total:,} continuations", f"Ask for {MOST_CONTINUATIONS:,} at most."
            )

    @property
    def total(self) -> int:
        return len(self.steps) * self.rollouts

    @cached_property
    def to_run(self) -> Round:
        """Those that are left, one a step in turn, so that stopping early leaves equal shares."""
        begun = Counter(child.fork_step for child, _ in self._earlier)
        fresh = [step for n in range(self.rollouts) for step in self.steps if n >= begun[step]]
        return [*self._stopped, *((step, None) for step in fresh)]

    @property
    def estimate(self) -> CostEstimate:
        counts = Counter(step for step, _ in self.to_run)
        return total(self.each[step].times(count) for step, count in counts.items())

    @property
    def all_outcomes(self) -> list[tuple[int, str]]:
        """Each step and outcome, including those that finished before it was resumed."""
        done = [(one.fork_step or 0, end) for one, end in self._earlier if end not in UNFINISHED]
        return done + self.outcomes

    @property
    def shortfall(self) -> str:
        """After `run`, what was left undone and why, if anything was."""
        graded = sum(outcome not in UNFINISHED for _, outcome in self.all_outcomes)
        return self.trouble and f"{graded} of {self.total} were graded. {self.trouble}"

    async def run(
        self,
        runner: Runner,
        task: Task,
        cap: Cap,
        on_end: Callable[[LiveEpisode], None],
        show: Watcher = lambda signal: None,
    ) -> None:
        async def load() -> tuple[Sequence[Event], Task]:
            return self.events, task

        source = ForkSource(runner, self.episode, self.change, load)

        def ended(live: LiveEpisode) -> None:
            grade = verdict(live.events)
            outcome = grade.outcome if grade else "interrupted"
            self.outcomes.append((live.episode.fork_step or 0, outcome))
            if grade and outcome in UNFINISHED:
                self.trouble = grade.detail or self.trouble
            on_end(live)

        scheduler = Scheduler(cap, self.concurrency)
        async for batch in self._rounds():
            due = len(self.outcomes) + len(batch)
            await scheduler.run(
                source.job(step, begun, self.each[step], ended, show) for step, begun in batch
            )
            if len(self.outcomes) < due:
                self.trouble = scheduler.stopped or self.trouble
                return

    async def _rounds(self) -> AsyncIterator[Round]:
        yield self.to_run

    @cached_property
    def _stopped(self) -> Round:
        return [(one.fork_step or 0, one) for one, end in self._earlier if end in UNFINISHED]

    @cached_property
    def _earlier(self) -> list[tuple[Episode, str]]:
        steps = set(self.steps)
        return [(child, outcome) for child, outcome in self.earlier if child.fork_step in steps]

    @cached_property
    def each(self) -> list[CostEstimate]:
        """What one continuation may cost, by step."""
        return estimate_continuations(self.episode, self.events, self.change)
