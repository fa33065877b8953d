"""The true chance at a step: the pass rate of fresh continuations from there."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from calibtui._core.episode import Episode, Purpose
from calibtui._core.errors import InputError
from calibtui._core.events import Event
from calibtui._core.timeline import Spend, own_forecasts, steps_taken, through_step, verdict
from calibtui._engine.batch import Job, run_jobs
from calibtui._engine.forks import Change, attempt_is_over, check_fork, fork, last_changed_at
from calibtui._engine.runner import Runner
from calibtui._engine.spending import Cap, Estimate, amount_of, estimate
from calibtui._protocols.live import LiveEpisode
from calibtui._protocols.signals import Signal
from calibtui._providers.metering import metered
from calibtui._tasks.model import Task

MOST_CONTINUATIONS = 100_000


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
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for step, outcome in outcomes:
        counts[step][outcome] += 1
    return [
        Measured(step, seen["pass"], graded, seen.total() - graded)
        for step, seen in sorted(counts.items())
        for graded in [seen["pass"] + seen["fail"]]
    ]


def stated_at(events: Sequence[Event], step: int) -> float | None:
    """What the solver said at that very step, if it was asked there and gave a number."""
    said = [one.probability for one in own_forecasts(events) if one.step == step]
    return next((value for value in reversed(said) if value is not None), None)


def every_nth_step(events: Sequence[Event], kind: str, every: int) -> list[int]:
    """Leaves out the end of the attempt, where the verdict is the answer."""
    last = steps_taken(events)
    end = last + (not attempt_is_over(through_step(events, last), kind))
    return list(range(last_changed_at(events), end, every))


@dataclass
class Measurement:
    """K continuations from each of some steps. With a change they are forks, and measure that."""

    episode: Episode
    events: Sequence[Event]
    steps: Sequence[int]
    rollouts: int
    cap: Cap
    concurrency: int = 4
    change: Change = field(default_factory=Change)
    outcomes: list[tuple[int, str]] = field(default_factory=list)
    trouble: str = ""  # why some were left out or never begun

    def __post_init__(self) -> None:
        if not self.steps:
            raise InputError("This fork took no step of its own", "Measure its parent.")
        for step in (min(self.steps), max(self.steps)):
            check_fork(self.episode, self.events, step, self.change)
        if self.total > MOST_CONTINUATIONS:
            raise InputError(
                f"That is {self.total:,} continuations", f"Ask for {MOST_CONTINUATIONS:,} at most."
            )

    @property
    def total(self) -> int:
        return len(self.steps) * self.rollouts

    async def run(self, runner: Runner, task: Task, on_end: Callable[[LiveEpisode], None]) -> None:
        purpose: Purpose = "fork" if self.change.differences(self.episode) else "continuation"
        likely = {step: self._expected(step).likely for step in self.steps}
        if self.change.participant in (None, self.episode.solver):
            self.cap.largest = self._expected(0).request
        running: dict[object, tuple[int, Spend]] = {}  # the step each began at, and its spend
        tickets: dict[str, object] = {}  # by episode, which has no id until its job has begun

        def promised() -> float:
            """What the running ones are still expected to spend."""
            return sum(
                max(likely[step] - amount_of(spend, self.cap.unit), 0)
                for step, spend in running.values()
            )

        def count_spend(own: Spend, signal: Signal) -> None:
            if isinstance(signal, Event):
                own.add(signal)

        async def job(ticket: object) -> LiveEpisode:
            step, spend = running[ticket]
            live = await fork(runner, self.episode, self.events, task, step, self.change, purpose)
            live.show = partial(count_spend, spend)
            tickets[live.episode.id] = ticket
            return live

        def jobs() -> Iterator[Job]:
            # Round by round, so that stopping early leaves every step with a like share. None
            # starts without room to finish: the cap would cut off the long ones, and bias the rest.
            for _ in range(self.rollouts):
                for step in self.steps:
                    if not self.cap.has_room_for(promised() + likely[step] + self.cap.largest):
                        self.trouble = self.cap.shortfall
                        return
                    running[ticket := object()] = (step, Spend())
                    yield partial(job, ticket)

        def ended(live: LiveEpisode) -> None:
            step, _ = running.pop(tickets.pop(live.episode.id))
            grade = verdict(live.events)
            self.outcomes.append((step, grade.outcome if grade else "interrupted"))
            if grade and grade.outcome in ("error", "interrupted"):
                self.trouble = grade.detail or self.trouble
            on_end(live)

        with metered(self.cap):
            await run_jobs(jobs(), self.concurrency, ended)

    def _expected(self, step: int) -> Estimate:
        """Of one continuation, in the cap's unit."""
        one = estimate(self.events, [step], 1, priced=self.cap.unit == "dollars")
        return one if one.unit == self.cap.unit else Estimate(self.cap.unit, 0, 0)
