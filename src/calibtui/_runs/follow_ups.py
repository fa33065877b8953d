"""Work on episodes that have ended: questions, other estimators, and sampled continuations.

Only what is not yet stored is done, so the same call always resumes.
"""

import asyncio
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, Protocol, TypeVar

from calibtui._core.background import finish_despite_cancel
from calibtui._core.episode import Episode, new_id
from calibtui._core.errors import CalibError, InputError, StoreError
from calibtui._core.events import Event, Forecast
from calibtui._core.review import is_final
from calibtui._core.text import counted
from calibtui._core.timeline import steps_taken, verdict
from calibtui._episodes.agents.commands import words_of
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Signal
from calibtui._estimators.named import ACROSS_EPISODES, AGREEMENT, FITTED
from calibtui._participants.base import Answer
from calibtui._participants.registry import kind_of
from calibtui._providers.base import ProviderError
from calibtui._runs import across_episodes
from calibtui._runs.caps import Cap, CostEstimate
from calibtui._runs.cost_estimates import estimate_asking, estimate_rollouts, total
from calibtui._runs.forks import Change, check_forkable
from calibtui._runs.measured_chance import UNFINISHED, ForkSource, Measurement, Round
from calibtui._runs.retrospective import (
    NOBODY,
    Asker,
    RetrospectiveQuery,
    check_can_ask,
    check_query,
    estimate_query,
    is_lengthy,
    steps_to_ask,
)
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.scheduler import Job, JobResult, Scheduler, Slot, Stop
from calibtui._runs.steps import StepRule, phase_at
from calibtui._store import reading, writing
from calibtui._tasks.task import Task

MOST_JOBS = 2_000_000

T = TypeVar("T")
W = TypeVar("W")

Address = Callable[[str, str], str | None]  # given a solver, the base URL of a model to be asked


class FollowUpListener(Protocol):
    def signal(self, signal: Signal) -> None: ...

    def forecast_made(self, episode: Episode, forecast: Forecast) -> None: ...

    def progress(self, done: int, total: int) -> None: ...


class _Questions(NamedTuple):
    episode: Episode
    query: RetrospectiveQuery  # with one step for each question that is left


class _Continuations(NamedTuple):
    episode: Episode
    task: Task
    left: Round
    each: Sequence[CostEstimate]


@dataclass
class FollowUps:
    runner: Runner
    queries: Sequence[RetrospectiveQuery] = ()  # whose steps and base URL are filled in here
    rollouts: int = 0  # a step
    rule: StepRule = field(default_factory=StepRule)
    address: Address = lambda solver, model: None
    resumes: bool = False  # running this command again continues the episodes that were cut short

    def __post_init__(self) -> None:
        self.done = self.errors = 0
        self.stops: list[Stop] = []
        self.made, self.missing = Counter[str](), Counter[tuple[str, str]]()  # by estimator
        self._tasks: dict[tuple[str, str], Task] = {}
        self._unserved: set[tuple[str, str]] = set()  # a model that cannot serve an estimator
        self._reset()

    def _reset(self) -> None:
        self.jobs, self.estimate = 0, CostEstimate()
        self.any_fit = False
        self.refusal: InputError | None = None  # the last
        self._questions: list[_Questions] = []
        self._continuations: list[_Continuations] = []
        self._refused = Counter[str]()
        self._unanswered = Counter[str]()  # by episode, the questions whose answers feed `fitted`
        self._cut_short: set[str] = set()  # episodes that will be continued
        self._too_few: dict[tuple[str, str], None] = {}

    def __bool__(self) -> bool:
        return bool(self.queries or self.rollouts)

    @property
    def questions(self) -> int:
        return sum(len(one.query.steps) for one in self._questions)

    @property
    def continuations(self) -> int:
        return sum(len(one.left) for one in self._continuations)

    @property
    def name(self) -> str:
        return " and ".join(
            ["estimators"] * bool(self.queries) + ["rollouts"] * bool(self.rollouts)
        )

    @property
    def remarks(self) -> list[str]:
        """Say which episodes were passed over, and which forecasts are missing, and why."""
        lines = [f"Left out {counted(n, 'episode')}: {why}" for why, n in self._refused.items()]
        lines += [f"Too few episodes for {name}: {why}." for name, why in self._too_few]
        reasons = self.missing.most_common(3)
        return lines + [f"{name}: {n:,} missing, since {why}" for (name, why), n in reasons]

    def check(self, setup: Setup) -> None:
        """Before a model's episodes run, refuse an estimator that could not be asked about them."""
        for query in self.queries:
            asked = self._asked_about(setup, query)
            check_can_ask(query.other, asked.participant)
            if query.asks != "nobody" and not (kind := kind_of(asked.participant)).uses_provider:
                kind.check_name(asked.participant)

    async def connect(self, setup: Setup) -> None:
        """Likewise, refuse an observer that has no key."""
        for query in self.queries:
            await self.runner.endpoint(self._asked_about(setup, query))

    def guess(self, setup: Setup, tasks: Sequence[Task]) -> CostEstimate:
        """Estimate the follow-ups of one episode that has yet to run."""
        questions = (
            estimate_asking(asked, setup.condition, tasks, lengthy=is_lengthy(query.other))
            for query in self.queries
            for asked in [self._asked_about(setup, query)]
        )
        return total(questions).plus(estimate_rollouts(setup, tasks, self.rollouts))

    def _asked_about(self, setup: Setup, query: RetrospectiveQuery) -> Setup:
        model = (query.other and query.other.model) or setup.participant
        if query.asks == "nobody":
            return NOBODY
        return Setup(model, self.address(setup.participant, model))

    @property
    def shortfall(self) -> str:
        """After `run`, what was left undone and why, if anything stopped it."""
        why = " ".join(map(str, self.stops))
        noun = ("job" if self.queries else "continuation") if self.rollouts else "question"
        return why and f"Stopped after {counted(self.done, noun)}. {why}"

    async def find(self, episodes: Iterable[Episode], *, strict: bool = False) -> None:
        """Work out what is left for these episodes. With `strict`, one that is unfit is refused."""
        self._reset()
        for episode in episodes if self else ():
            events = await self.runner.store.read(reading.all_events, episode)
            if not strict and (self.rule.step or 0) > steps_taken(events):
                continue
            if self.resumes and not is_final(verdict(events)):
                self._cut_short.add(episode.id)
            adding: list[Callable[[Episode, Sequence[Event]], Awaitable[None]]]
            adding = [partial(self._add_questions, query) for query in self.queries]
            adding += [self._add_continuations] * bool(self.rollouts)
            refusals = set()
            for add in adding:
                try:
                    await add(episode, events)
                except InputError as refusal:
                    if strict:
                        raise
                    refusals.add(str(refusal))
                    self.refusal = refusal
                else:
                    self.any_fit = True
            self._refused.update(refusals)
        self.jobs = self.questions + self.continuations
        if self.jobs > MOST_JOBS:
            raise InputError(f"That is {self.jobs:,} jobs", f"Ask for {MOST_JOBS:,} at most.")

    async def run(
        self, cap: Cap, concurrency: int | Callable[[str], int], listener: FollowUpListener
    ) -> None:
        """Do what `find` found. Estimators come first, since they are cheap."""
        self._listener = listener
        scheduler = Scheduler(cap, concurrency, keep_going=True)
        self.stops = scheduler.stops
        self._count(0)
        await scheduler.run(*_by_server(self._questions, self._setup_of, self._question_jobs))
        for name in ACROSS_EPISODES:
            await self._compare(name)
        await scheduler.run(
            *_by_server(self._continuations, self._setup_of, self._continuation_jobs)
        )

    def _count(self, jobs: int = 1) -> None:
        self.done += jobs
        self._listener.progress(self.done, self.jobs)

    def _setup_of(self, work: _Questions | _Continuations) -> Setup:
        if isinstance(work, _Questions):
            return work.query.setup_for(work.episode)
        return self._change(work.episode).setup_for(work.episode)

    # Questions

    def query_for(
        self, query: RetrospectiveQuery, episode: Episode, steps: Sequence[int]
    ) -> RetrospectiveQuery:
        base_url = self.address(episode.solver, query.forecaster_of(episode))
        return dataclasses.replace(query, steps=steps, base_url=base_url)

    async def _add_questions(
        self, query: RetrospectiveQuery, episode: Episode, events: Sequence[Event]
    ) -> None:
        query = self.query_for(query, episode, self.rule.to_ask(events))
        check_query(episode, events, query)
        if left := steps_to_ask(episode, events, query):
            self.estimate = self.estimate.plus(estimate_query(episode, events, query))
            self._questions.append(_Questions(episode, dataclasses.replace(query, steps=left)))
            if query.other and query.other.name != FITTED:
                self._unanswered[episode.id] += len(left)

    def _question_jobs(self, work: _Questions) -> Iterator[Job]:
        episode, query = work
        other, model = query.other, query.forecaster_of(episode)
        if other and not other.estimator:
            return

        async def opened() -> tuple[list[Event], Asker]:
            events = await self.runner.store.read(reading.all_events, episode)
            return events, await Asker.create(self.runner, episode, events, query)

        async def ask(step: int, slot: Slot) -> JobResult:
            def watch(signal: Signal) -> None:
                slot.hear(signal)
                self._listener.signal(signal)

            try:
                events, asker = await load()
                forecast = await asker.ask(events, step, phase_at(episode, events, step), watch)
            except CalibError as error:
                if not query.estimator or isinstance(error, StoreError):
                    raise
                fault = error.fault if isinstance(error, ProviderError) else "request"
                self.errors += 1
                slot.failures.failed(fault, str(error))
                self.missing[query.estimator.name, f"a request failed: {error.cause}"] += 1
                return JobResult(fault=fault, why=str(error))
            slot.failures.succeeded()
            await self._store(episode, [forecast])
            watch(forecast)
            if other and other.estimator and (why := other.estimator.trial_failure([forecast])):
                self._unserved.add((model, other.variant))
                slot.scheduler.stop(Stop(why, f"{other.name} on {model}"))
            return JobResult(finished=True)

        load, setup = _once(opened), query.setup_for(episode)
        for step in query.steps:
            if (model, query.variant_of(episode)) not in self._unserved:
                yield _QuestionJob(setup=setup, ask=partial(ask, step), estimate=CostEstimate())

    async def _compare(self, name: str) -> None:
        """Run an estimator that needs other episodes.

        Nothing is stored if they are too few, or while more is to come, since it is run only once.
        """
        store = self.runner.store
        fitted = partial(across_episodes.fitted, self.rule)
        score = across_episodes.agreements if name == AGREEMENT else fitted
        left = {
            one.episode.id: one
            for one in self._questions
            if one.query.estimator and one.query.estimator.name == name
        }
        while left:
            first = next(iter(left.values())).episode
            peers, scored = await across_episodes.peers_of(store, first)
            own = [left.pop(one.id) for one in scored if one.id in left]
            left.pop(first.id, None)  # it is not among them if another process has resumed it
            own = self._ready(name, own, peers)
            wanted = {one.episode.id: one.query.steps for one in own}
            scores = await score(
                store, peers, wanted, lambda why: self._too_few.setdefault((name, why))
            )
            for episode, query in own:
                steps = [step for step in query.steps if (episode.id, step) in scores]
                self._count(len(query.steps) - len(steps))
                if steps:
                    events = await store.read(reading.all_events, episode)
                    found = [
                        query.stored(answer, episode, events, step, phase_at(episode, events, step))
                        for step in steps
                        for answer in [Answer(round(scores[episode.id, step], 6))]
                    ]
                    await self._store(episode, found)
                if name == AGREEMENT:  # the rest have too few attempts, and no more are to come
                    self._unanswered[episode.id] -= len(query.steps) - len(steps)

    def _ready(
        self, name: str, works: Sequence[_Questions], peers: Sequence[Episode]
    ) -> list[_Questions]:
        """Leave out the work whose inputs would be changed by running the command again."""
        if name == AGREEMENT:
            tasks = {one.task_name for one in peers if one.id in self._cut_short}
            why = "an attempt at the task that was cut short"
        else:
            unanswered = any(self._unanswered[one.id] for one in peers)
            tasks = {one.task_name for one in peers if unanswered}
            why = "the other estimators. To go without them, ask for it alone"
        for episode, query in works:
            if episode.task_name in tasks:
                self.missing[name, f"it waits for {why}"] += len(query.steps)
        return [one for one in works if one.episode.task_name not in tasks]

    async def _store(self, episode: Episode, forecasts: Sequence[Forecast]) -> None:
        store = self.runner.store
        write = store.write if forecasts[0].exchanges else store.write_unsynced  # paid for or not
        await finish_despite_cancel(write(writing.append, episode, forecasts))
        for forecast in forecasts:
            self.made[forecast.estimator] += 1
            self._unanswered[episode.id] -= forecast.observer and forecast.estimator != FITTED
            if forecast.missing:
                self.missing[forecast.estimator, forecast.missing] += 1
            self._listener.forecast_made(episode, forecast)
        self._count(len(forecasts))

    # Continuations

    def _change(self, episode: Episode) -> Change:
        return Change(base_url=self.address(episode.solver, episode.solver))

    async def _add_continuations(self, episode: Episode, events: Sequence[Event]) -> None:
        check_forkable(episode)
        if not (steps := self.rule.to_measure(events, episode.task_kind)):
            return
        stored = await self.runner.store.read(reading.ended_children, episode.id, "continuation")
        earlier = [one for one in stored if one[0].sampled]
        change = self._change(episode)
        plan = Measurement(episode, events, steps, self.rollouts, change=change, earlier=earlier)
        if plan.to_run:
            if (key := (episode.task_hash, episode.condition.id)) not in self._tasks:
                if episode.condition.has_outside_agent:
                    await asyncio.to_thread(words_of, episode.condition)  # the same version
                self._tasks[key] = await self.runner.task_of(episode)
            self.estimate = self.estimate.plus(plan.estimate)
            work = _Continuations(episode, self._tasks[key], plan.to_run, plan.each)
            self._continuations.append(work)

    def _continuation_jobs(self, work: _Continuations) -> Iterator[Job]:
        async def opened() -> tuple[Sequence[Event], Task]:
            return await self.runner.store.read(reading.all_events, work.episode), work.task

        def ended(live: LiveEpisode) -> None:
            grade = verdict(live.events)
            if grade and grade.outcome == "error":
                self.errors += 1
                self.missing["continuations", grade.detail] += 1
            self._count(bool(grade and grade.outcome not in UNFINISHED))

        source = ForkSource(
            self._fork_runner, work.episode, self._change(work.episode), _once(opened), True
        )
        for step, begun in work.left:
            yield source.job(step, begun, work.each[step], ended, self._listener.signal)

    @cached_property
    def _fork_runner(self) -> Runner:
        """Continuations have a session of their own, so that a run's holds only its episodes."""
        return dataclasses.replace(self.runner, kind="fork", session=new_id())


def same_provider(base_url_of: Callable[[str], str | None]) -> Address:
    """Send a model to its solver's address only if they share a provider, and so a key."""

    def address(solver: str, model: str) -> str | None:
        shared = solver.partition("/")[0] == model.partition("/")[0]
        return base_url_of(solver) if shared else None

    return address


@dataclass(eq=False, kw_only=True)
class _QuestionJob(Job):
    ask: Callable[[Slot], Awaitable[JobResult]]

    async def run(self, slot: Slot) -> JobResult:
        return await self.ask(slot)


def _by_server(
    works: Iterable[W], setup_of: Callable[[W], Setup], jobs: Callable[[W], Iterator[Job]]
) -> list[Iterator[Job]]:
    """Make a lazy queue for each server, so that one which stops holds up no other."""
    queues: dict[tuple[str, str | None], list[W]] = defaultdict(list)
    for work in works:
        setup = setup_of(work)
        queues[setup.participant.partition("/")[0], setup.base_url].append(work)
    return [chain.from_iterable(map(jobs, queue)) for queue in queues.values()]


def _once(load: Callable[[], Awaitable[T]]) -> Callable[[], Awaitable[T]]:
    """Load something for an episode's first job, and give the same to its others."""
    loaded: list[T] = []
    lock = asyncio.Lock()

    async def shared() -> T:
        async with lock:
            if not loaded:
                loaded.append(await load())
        return loaded[0]

    return shared
