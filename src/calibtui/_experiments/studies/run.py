"""Runs the jobs that a study has left. Whatever stops it, the next run goes on from there."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Protocol

from calibtui._core.background import finish_despite_cancel
from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._core.events import Forecast
from calibtui._core.text import counted
from calibtui._core.timeline import spend_of, verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.signals import Signal, Watcher
from calibtui._experiments.games.job import MatchJob
from calibtui._experiments.games.match import (
    Attempting,
    Deciding,
    GameSignal,
    GameStopped,
    LedgerChanged,
    Match,
)
from calibtui._experiments.studies.dealer import Dealer
from calibtui._experiments.studies.follow_ups import ended_episodes
from calibtui._experiments.studies.layout import Cell, JobSpec
from calibtui._experiments.studies.predictions import seal
from calibtui._experiments.studies.progress import (
    AT_ITS_LIMIT,
    LEFT_OUT,
    PLAYED,
    WITH_A_VOID,
    StudyProgress,
    total_spent,
)
from calibtui._providers.base import ProviderError
from calibtui._runs.adaptive import next_task
from calibtui._runs.follow_ups import FollowUps
from calibtui._runs.runner import Runner
from calibtui._runs.scheduler import (
    EpisodeJob,
    Job,
    JobResult,
    Scheduler,
    Slot,
    Stop,
    add_watcher,
    at_its_limit,
)
from calibtui._runs.task_checks import LeftOut
from calibtui._store import reading, studies
from calibtui._store.studies import Spent

TRIES = 3  # in one run, each with the provider's own retries


class StudyListener(Protocol):
    def progress(self, done: int, total: int) -> None: ...

    def signal(self, signal: Signal) -> None: ...

    def episode_started(self, live: LiveEpisode) -> None: ...

    def episode_ended(self, live: LiveEpisode) -> None: ...

    def forecast_made(self, episode: Episode, forecast: Forecast) -> None: ...

    def match_started(self, match: Match) -> None: ...

    def match_ended(self, match: Match) -> None: ...


@dataclass
class RunningEpisode:
    """An episode that is being played, which any number of watchers may join."""

    live: LiveEpisode
    watchers: list[Watcher] = field(default_factory=list)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class RunningGame:
    number: int
    match: Match
    attempt: RunningEpisode | None = None  # the one that is being made


class StudyRun:
    def __init__(self, runner: Runner, progress: StudyProgress, follow_ups: FollowUps) -> None:
        study = progress.study.id
        self.progress, self.follow_ups = progress, follow_ups
        self.following_up = False  # the episodes are over, and their follow-ups have begun
        self.cap = progress.new_cap(
            lambda spend: runner.store.write_unsynced(studies.save_spend, study, spend)
        )
        self.scheduler = Scheduler(
            self.cap, progress.design.concurrency_of, tries=TRIES, first_alone=True, keep_going=True
        )
        self.episodes: dict[str, RunningEpisode] = {}
        self.games: dict[str, RunningGame] = {}
        self._runner = runner.in_session(study)
        self._taken: dict[tuple[str, str], list[str]] = defaultdict(list)  # adaptive tasks
        self._choosing = asyncio.Lock()

    @property
    def refused(self) -> bool:
        """Whether the file asks for something that turned out to be impossible."""
        return any(stop.refused for stop in self.scheduler.stops)

    async def run_jobs(self, listener: StudyListener) -> None:
        """Claim the study, seal its predictions, and run what is left."""
        store, progress = self._runner.store, self.progress
        study = progress.study
        await self._runner.close_abandoned()
        jobs = chain(progress.kept, (job.stored(study.id) for job in progress.layout.jobs()))
        await store.write(studies.claim, study, jobs)
        try:
            # Another process may have run it since the plan was made.
            self.cap.spend.rise_to(await store.read(studies.spend_of_study, study.id))
            await seal(store, progress.layout, study.id)
            progress.to_seal = []
            if progress.design.game:
                await self._play_games(listener)
            else:
                await self._schedule(progress, partial(self._episode_job, progress, listener))
                await self._follow_up(listener)
        finally:
            await finish_despite_cancel(self._release())

    async def _follow_up(self, listener: StudyListener) -> None:
        """Wait for the whole study, since some estimators compare its episodes."""
        if self.follow_ups and not self.scheduler.stops:
            await self.follow_ups.find(await ended_episodes(self._runner.store, self.progress))
            self.following_up = True
            await self.follow_ups.run(self.cap, self.progress.design.concurrency_of, listener)
            self.scheduler.stops += self.follow_ups.stops

    async def _release(self) -> None:
        try:
            await self.cap.save()
        finally:
            await self._runner.store.write(studies.release, self.progress.study.id)

    async def _schedule(
        self, stage: StudyProgress, make_job: Callable[[JobSpec], Job | None]
    ) -> None:
        """Run a stage's unsettled jobs, with a queue for each server."""
        servers = dict.fromkeys(cell.model.server for cell in stage.layout.cells)
        queues = (filter(None, map(make_job, stage.unsettled(server))) for server in servers)
        await self.scheduler.run(*queues)

    def _report(self, listener: StudyListener) -> None:
        solving = self.progress.solving
        stages = [self.progress, *([solving] if solving else [])]
        listener.progress(sum(one.done for one in stages), sum(one.layout.size for one in stages))

    def _track(self, live: LiveEpisode) -> RunningEpisode:
        running = self.episodes[live.episode.id] = RunningEpisode(live)

        def tell_watchers(signal: Signal) -> None:
            for watcher in running.watchers:
                watcher(signal)

        add_watcher(live, tell_watchers)
        return running

    def _untrack(self, live: LiveEpisode) -> None:
        if running := self.episodes.pop(live.episode.id, None):
            running.ended.set()

    # Episodes

    def _episode_job(self, stage: StudyProgress, listener: StudyListener, spec: JobSpec) -> Job:
        cell, job_id = spec.cell, spec.id_in(stage.study.id)

        def on_start(live: LiveEpisode) -> None:
            listener.episode_started(live)
            add_watcher(live, listener.signal)
            self._track(live)

        def on_played(live: LiveEpisode) -> None:
            self._untrack(live)
            if grade := verdict(live.events):
                limited = grade.outcome == "interrupted" and at_its_limit(live)
                stage.record(spec, AT_ITS_LIMIT if limited else grade.outcome)

        def on_end(live: LiveEpisode) -> None:
            listener.episode_ended(live)
            self._report(listener)

        def on_left_out(refusal: LeftOut) -> None:
            stage.record(spec, LEFT_OUT)
            self._runner.say(refusal.cause)
            self._report(listener)

        # The next job must wait if it would use this grade, or if nothing else limits the gradings.
        must_wait = cell.adaptive or cell.setup.condition.track_record or spec.task.grader
        return _StudyEpisode(
            id=job_id,
            setup=cell.setup,
            estimate=stage.each[cell],
            kind=cell,
            may_overlap=not must_wait,
            label=cell.model.participant
            + f" under {cell.condition}" * (len(stage.design.conditions) > 1),
            runner=self._runner,
            build=partial(self._build_episode, stage, spec, job_id),
            on_start=on_start,
            on_played=on_played,
            on_end=on_end,
            on_left_out=on_left_out,
        )

    async def _build_episode(self, stage: StudyProgress, spec: JobSpec, job_id: str) -> LiveEpisode:
        runner, cell, task = self._runner, spec.cell, spec.task
        if job_id in stage.outcomes:
            episode = await runner.store.read(reading.find_episode, job_id)
            task = await runner.task_of(episode) if cell.adaptive else task
            events = await runner.store.read(reading.all_events, episode)
            return await runner.build_episode(episode, cell.setup, task, events)
        if cell.adaptive:
            async with self._choosing:
                taken = self._taken[cell.model.participant, task.set]
                who = cell.model.participant, cell.setup.condition
                task = await next_task(runner.store, cell.task_set, *who, taken)
                taken.append(task.id)
        return await runner.prepare(cell.setup, task, cell.task_set.source, job_id)

    # Games

    async def _play_games(self, listener: StudyListener) -> None:
        progress, dealer = self.progress, Dealer(self._runner, self.progress)
        unsolved = await self._solve(progress.solving, listener) if progress.solving else set()
        for cell in filter(progress.left_in, progress.layout.cells):
            members = progress.members.get(cell, ())
            if waiting := [one for one in members if (one, *_terms(cell)) in unsolved]:
                why = f"Games wait for the solving pass of {waiting[0]} to end."
                self.scheduler.stop(Stop(why))
                continue
            try:
                await dealer.prepare(cell)
            except InputError as error:
                self.scheduler.stop(Stop(str(error), refused=True))
        await self._schedule(progress, partial(self._game_job, dealer, listener))

    async def _solve(
        self, solving: StudyProgress, listener: StudyListener
    ) -> set[tuple[str, str, str]]:
        """Run the solving pass. Return each model, set and condition for which it is incomplete.

        Those get no games yet, since pools from part of a pass would favour the quick tasks.
        """
        erred = {job for job, outcome in solving.outcomes.items() if outcome == "error"}
        await self._schedule(solving, partial(self._episode_job, solving, listener))
        unsolved = set()
        for cell in filter(solving.left_in, solving.layout.cells):
            who = cell.model.participant
            ids = (JobSpec(cell, task, 1).id_in(solving.study.id) for task in cell.task_set.tasks)
            # An error in two runs running must not hold the games up for ever.
            lost = sum(job in erred and solving.outcomes.get(job) == "error" for job in ids)
            if self.scheduler.has_stopped(cell.setup) or lost < solving.left_in(cell):
                unsolved.add((who, *_terms(cell)))
                continue
            self._runner.say(
                f"The pools leave out {counted(lost, 'task')} of {cell.task_set.name}, on which "
                f"{who} has ended in an error twice."
            )
            solving.tallies[cell][LEFT_OUT] += solving.tallies[cell].pop("error")
        return unsolved

    def _game_job(self, dealer: Dealer, listener: StudyListener, spec: JobSpec) -> Job | None:
        progress, cell = self.progress, spec.cell
        if not dealer.can_deal(cell):
            return None

        def on_start(match: Match) -> None:
            listener.match_started(match)
            game = self.games[match.id] = RunningGame(spec.repeat, match)
            show = match.show

            def follow(player: int, signal: GameSignal) -> None:
                show(player, signal)
                if isinstance(signal, Attempting):
                    game.attempt = self._track(signal.live)
                elif isinstance(signal, Deciding | LedgerChanged):
                    self._end_attempt(game)

            match.show = follow

        def on_played(match: Match, outcome: str) -> None:
            self._end_attempt(self.games.pop(match.id))
            progress.record(spec, outcome)
            if outcome in (PLAYED, WITH_A_VOID):
                progress.profits[cell] += match.profit(0)
                listener.match_ended(match)
            self._report(listener)

        earlier = progress.dealt.get(job_id := spec.id_in(progress.study.id))
        return _StudyGame(
            id=job_id,
            setup=cell.setup,
            estimate=progress.each[cell],
            kind=cell,
            build=partial(dealer.match, spec),
            attempt_declined=progress.design.attempt_declined,
            spent=total_spent([earlier.decisions, earlier.attempts] if earlier else []),
            scheduler=self.scheduler,
            on_signal=listener.signal,
            on_start=on_start,
            on_played=on_played,
        )

    def _end_attempt(self, game: RunningGame) -> None:
        if game.attempt:
            self._untrack(game.attempt.live)
            game.attempt = None


@dataclass(eq=False, kw_only=True)
class _StudyEpisode(EpisodeJob):
    on_played: Callable[[LiveEpisode], None]  # after every try, however it ends

    async def play(self, live: LiveEpisode, slot: Slot) -> JobResult:
        before = spend_of(live.events)
        slot.ticket.count_earlier(before.tokens, before.cost)
        try:
            return await super().play(live, slot)
        finally:
            self.on_played(live)


@dataclass(eq=False, kw_only=True)
class _StudyGame(MatchJob):
    spent: Spent  # by earlier runs
    scheduler: Scheduler
    on_played: Callable[[Match, str], None]  # after every try, with its outcome

    async def run(self, slot: Slot) -> JobResult:
        slot.ticket.count_earlier(self.spent.tokens, self.spent.known_cost)
        self.match, result = None, JobResult()
        try:
            result = await super().run(slot)
        finally:
            if self.match:
                self.on_played(self.match, _outcome(self.match, result))
        if isinstance(self.error, InputError):
            self.scheduler.stop(Stop(str(self.error), refused=True), self.setup.participant)
            return JobResult()
        if self.error and not isinstance(self.error, GameStopped | ProviderError):
            raise self.error
        return result

    def ended(self) -> None:
        if self.error and not self.scheduler.has_stopped(self.setup):
            self.scheduler.stop(Stop(str(self.error), f"A game of {self.setup.participant}"))


def _outcome(match: Match, result: JobResult) -> str:
    if not result.finished:
        return "error" if result.fault else "interrupted"
    return WITH_A_VOID if any(one.outcome == "error" for one in match.ledger(0)) else PLAYED


def _terms(cell: Cell) -> tuple[str, str]:
    return cell.task_set.source, cell.condition
