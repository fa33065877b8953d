"""Running the jobs that a study has left. Whatever stops it, the next run goes on from there."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from calibtui._core.background import finish_despite_cancel, task_group
from calibtui._core.episode import is_simulated
from calibtui._core.events import Event, replies_in
from calibtui._core.messages import Fragment, Retry
from calibtui._core.review import is_final
from calibtui._core.timeline import spend_of, verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.play import play
from calibtui._episodes.signals import Grading, Signal, Watcher
from calibtui._experiments.studies.design import Server
from calibtui._experiments.studies.layout import Cell, Job
from calibtui._experiments.studies.predictions import seal
from calibtui._experiments.studies.progress import AT_ITS_LIMIT, GRADED, LEFT_OUT, StudyProgress
from calibtui._providers.base import HOPELESS_FAULTS, PASSING_FAULTS
from calibtui._providers.metering import metered
from calibtui._runs.adaptive import next_task
from calibtui._runs.caps import Ticket
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.scheduler import Failures, LogprobsCheck, ProviderLimiter
from calibtui._runs.task_checks import LeftOut
from calibtui._store import reading, studies
from calibtui._store.studies import PlannedJob

TRIES = 3  # in one run, each with the provider's own retries


@dataclass
class Running:
    job: Job
    live: LiveEpisode
    watchers: list[Watcher] = field(default_factory=list)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    grading: bool = False


class StudyRun:
    def __init__(self, runner: Runner, standing: StudyProgress) -> None:
        design = standing.plan.design
        self.runner, self.standing = runner.in_session(standing.study.id), standing
        self.cap = standing.new_cap(
            lambda spend: runner.store.write_unsynced(studies.write, standing.study.id, spend)
        )
        self.lanes = {
            model.server: ProviderLimiter(
                model.provider,
                design.concurrency_of(model.provider),
                proven=is_simulated(model.participant),
            )
            for model in design.models
        }
        self.running: dict[str, Running] = {}
        self.troubles: dict[str, None] = {}  # why jobs were not begun, in order and once each
        self.refused = False  # the file asks for something that turned out to be impossible
        self.on_signal: Watcher = lambda signal: None
        self.on_end: Callable[[Job, LiveEpisode], None] = lambda job, live: None
        self._dropped: set[str] = set()  # models that their server does not know
        self._failures = {model.participant: Failures() for model in design.models}
        self._taken: dict[str, list[str]] = {}  # adaptive tasks handed out, by model
        self._trials = {
            cell.setup: LogprobsCheck()
            for cell in standing.plan.cells
            if cell.setup.condition.token_probability and cell.setup.condition.phases
        }
        self._on_trial: set[Setup] = set()
        self._choosing = asyncio.Lock()
        self._woken = {server: asyncio.Event() for server in self.lanes}

    async def run(self) -> None:
        store, study = self.runner.store, self.standing.study
        await self.runner.close_abandoned()
        jobs = chain(self.standing.kept, map(self._planned, self.standing.plan.jobs()))
        await store.write(studies.claim, study, jobs)
        try:
            # Another process may have run it since the plan was made.
            self.cap.spend.rise_to(await store.read(studies.read, study.id))
            await seal(store, self.standing.plan, study.id)
            self.standing.to_seal = []
            await self._run_jobs()
        finally:
            await finish_despite_cancel(self._leave())

    async def _leave(self) -> None:
        try:
            await self.cap.save()
        finally:
            await self.runner.store.write(studies.release, self.standing.study.id)

    async def _run_jobs(self) -> None:
        async with task_group() as group:
            for server in self.lanes:
                group.create_task(self._drive(server, group))

    def _alongside(self, standing: StudyProgress) -> "StudyRun":
        """A run of other episodes, in the same lanes and under the same cap."""
        other = StudyRun(self.runner, standing)
        other.cap, other.lanes, other.running = self.cap, self.lanes, self.running
        other.troubles, other._dropped, other._failures = (
            self.troubles,
            self._dropped,
            self._failures,
        )
        other.on_signal, other.on_end = self.on_signal, self.on_end
        return other

    def _planned(self, job: Job) -> PlannedJob:
        cell = job.cell
        names = cell.model.participant, cell.task_set.name, cell.condition
        return PlannedJob(self._id(job), *names, cell.setup.condition.id, job.repeat)

    def _id(self, job: Job) -> str:
        return job.id_in(self.standing.study.id)

    async def _drive(self, server: Server, group: asyncio.TaskGroup) -> None:
        lane, woken = self.lanes[server], self._woken[server]
        again: deque[tuple[Job, int]] = deque()
        fresh = self._waiting_jobs(server)
        upcoming = None
        while not lane.stopped:
            woken.clear()
            upcoming = upcoming or next(fresh, None) or (again.popleft() if again else None)
            if upcoming is None and not lane.running:
                return
            if upcoming and self._is_hopeless(upcoming[0].cell):
                upcoming = None
                continue
            if upcoming and self._failures[upcoming[0].cell.model.participant].cause:
                if not lane.running:  # until then, one that is under way could still succeed
                    self._drop_failing(upcoming[0].cell.model.participant)
                    continue
            elif upcoming and lane.has_room and upcoming[0].cell.setup not in self._on_trial:
                cell = upcoming[0].cell
                if ticket := self.cap.admit(cell, self.cap.guess_from(self.standing.each[cell])):
                    lane.running += 1
                    if (trial := self._trials.get(cell.setup)) and not trial.passed:
                        self._on_trial.add(cell.setup)
                    group.create_task(self._see_through(*upcoming, ticket, again))
                    upcoming = None
                    continue
                if self.cap.stopped:
                    self._stop(lane, self.cap.stopped)
                    return
            with suppress(TimeoutError):
                async with asyncio.timeout(lane.hold or None):
                    await woken.wait()

    def _is_hopeless(self, cell: Cell) -> bool:
        trial = self._trials.get(cell.setup)
        return cell.model.participant in self._dropped or bool(trial and trial.failure)

    def _drop_failing(self, model: str) -> None:
        self._dropped.add(model)
        self.troubles[f"{model} was stopped. {self._failures[model].cause}"] = None

    def _judge_trial(self, cell: Cell, events: list[Event]) -> None:
        if trial := self._trials.get(cell.setup):
            trial.hear(events)
            if trial.failure:
                several = len(self.standing.plan.design.conditions) > 1
                who = cell.model.participant + f" under {cell.condition}" * several
                self.troubles[f"{who} was stopped. {trial.failure}"] = None
                self.refused = True

    def _waiting_jobs(self, server: Server) -> Iterator[tuple[Job, int]]:
        for job in self.standing.plan.jobs(server):
            if not self.standing.is_settled(self._id(job)):
                yield job, 1

    async def _see_through(
        self, job: Job, tries: int, ticket: Ticket, again: deque[tuple[Job, int]]
    ) -> None:
        lane, job_id = self.lanes[job.cell.model.server], self._id(job)
        outcome, ended, alone = "", None, not lane.proven
        try:
            live = await self._seated(job)
            before, ending = spend_of(live.events), verdict(live.events)
            ticket.spent = before.cost if self.cap.unit == "dollars" else before.tokens
            running = self.running[job_id] = Running(job, live)
            live.show = partial(self._hear, running, lane)
            if _may_overlap(job):
                running.watchers.append(partial(self._make_way, running, lane))
            earlier = len(live.events)
            with metered(ticket):
                grade = await play(live)
            outcome = grade.outcome
            self._judge_trial(job.cell, live.events[earlier:])
            limit = live.episode.condition.max_cost
            if outcome == "interrupted" and limit and spend_of(live.events).cost >= limit:
                outcome = AT_ITS_LIMIT
            elif outcome == "interrupted":
                self._stop(lane, grade.detail)
            failures = self._failures[job.cell.model.participant]
            if is_final(grade):
                failures.succeeded()
            elif live.fault not in HOPELESS_FAULTS:  # which `_may_pass` tells apart
                erred_before = bool(ending and ending.outcome == "error")
                failures.failed(live.fault, grade.detail, again=erred_before)
            fault = live.fault, live.episode.solver, grade.detail
            if self._may_pass(*fault, lane, alone) and tries < TRIES:
                again.append((job, tries + 1))
            else:
                ended = live
        except LeftOut as refusal:
            outcome = LEFT_OUT
            self.runner.say(refusal.cause)
        except asyncio.CancelledError:
            outcome = "interrupted" if job_id in self.running else ""
            raise
        finally:
            if done := self.running.pop(job_id, None):
                done.ended.set()
                lane.grading -= done.grading
            lane.running -= 1
            self._on_trial.discard(job.cell.setup)
            self.cap.release(ticket, finished=outcome in GRADED)
            self._note(job, outcome)
            self._wake()
        if ended:
            self.on_end(job, ended)

    async def _seated(self, job: Job) -> LiveEpisode:
        runner, cell, job_id = self.runner, job.cell, self._id(job)
        if job_id in self.standing.outcomes:
            episode = await runner.store.read(reading.find_episode, job_id)
            task = await runner.task_of(episode) if cell.adaptive else job.task
            events = await runner.store.read(reading.all_events, episode)
            return await runner.build_episode(episode, cell.setup, task, events)
        task = job.task
        if cell.adaptive:
            async with self._choosing:
                taken = self._taken.setdefault(f"{cell.model.participant} {task.set}", [])
                who = cell.model.participant, cell.setup.condition
                task = await next_task(runner.store, cell.task_set, *who, taken)
                taken.append(task.id)
        return await runner.prepare(cell.setup, task, cell.task_set.source, job_id)

    def _hear(self, running: Running | None, lane: ProviderLimiter, signal: Signal) -> None:
        if isinstance(signal, Event) and replies_in(signal):
            lane.answered()
            self._wake()
        elif isinstance(signal, Retry) and signal.throttled:
            lane.slow_down(signal.wait)
        elif isinstance(signal, Fragment) and not lane.proven:
            lane.proven = True
            self._wake()
        for watcher in (self.on_signal, *(running.watchers if running else ())):
            watcher(signal)

    def _make_way(self, running: Running, lane: ProviderLimiter, signal: Signal) -> None:
        if isinstance(signal, Grading) and not running.grading:
            running.grading = True
            lane.grading += 1
            self._wake()

    def _may_pass(
        self, fault: str, model: str, why: str, lane: ProviderLimiter, alone: bool
    ) -> bool:
        """Whether to try the job again. Also stops whatever else the same fault would fail."""
        if fault == "model":
            self._dropped.add(model)
            self.troubles[f"{model} was stopped. {why}"] = None
        elif fault == "key" or (fault == "unreachable" and alone and not lane.proven):
            self._stop(lane, f"{lane.provider} was stopped. {why}")
        elif fault == "unreachable":
            lane.proven = False  # one job goes alone, to see whether the server is back
        return fault in PASSING_FAULTS and not lane.stopped

    def _stop(self, lane: ProviderLimiter, why: str) -> None:
        if not lane.stopped:
            lane.stopped = why
            self.troubles[why] = None

    def _note(self, job: Job, outcome: str) -> None:
        if not outcome:
            return
        tally, outcomes = self.standing.tallies[job.cell], self.standing.outcomes
        if earlier := outcomes.pop(self._id(job), None):
            tally[earlier] -= 1
        tally[outcome] += 1
        if outcome in ("error", "interrupted"):  # a settled job never comes round again
            outcomes[self._id(job)] = outcome

    def _wake(self) -> None:
        for woken in self._woken.values():
            woken.set()


def _may_overlap(job: Job) -> bool:
    """Whether the next job may start while this one is graded.

    Not if that would use this grade, or if only the lane limits how many such gradings run.
    """
    cell = job.cell
    return not (cell.adaptive or cell.setup.condition.track_record or job.task.grader)


def run_of(runner: Runner, standing: StudyProgress) -> StudyRun:
    if not standing.plan.design.game:
        return StudyRun(runner, standing)
    from calibtui._experiments.studies.game_progress import GameStudyProgress
    from calibtui._experiments.studies.game_run import GameRun

    assert isinstance(standing, GameStudyProgress)
    return GameRun(runner, standing)
