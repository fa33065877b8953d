"""Plans runs, forks and retrospective questions, and the single episodes of the app's tabs."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from calibtui._configuration.templates import read_templates
from calibtui._core.condition import Condition, Variant, parse_phases
from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._core.events import Event, Forecast
from calibtui._core.grades import Grade
from calibtui._core.messages import Notice
from calibtui._core.review import is_final
from calibtui._core.text import counted
from calibtui._core.timeline import own_forecasts, spend_of, steps_taken, verdict
from calibtui._episodes.agents.commands import words_of
from calibtui._episodes.live import LiveEpisode
from calibtui._episodes.play import play
from calibtui._lab.follow_ups import found_on_thread
from calibtui._lab.plan import Listener, MaxCost, Plan, chosen_limit
from calibtui._providers.metering import metered
from calibtui._runs import adaptive, measured_chance
from calibtui._runs.batch import Batch, plan_batch
from calibtui._runs.caps import Cap, cap_for
from calibtui._runs.cost_estimates import estimate_continuations, estimate_episode
from calibtui._runs.follow_ups import FollowUps, same_provider
from calibtui._runs.forks import Change, check_fork, check_forkable, fork
from calibtui._runs.live_estimates import estimate_live
from calibtui._runs.locating import MOST_ROLLOUTS, Search
from calibtui._runs.measured_chance import AT_ONCE, ROLLOUTS, Measured, Measurement
from calibtui._runs.retrospective import queries_for
from calibtui._runs.runner import Runner, Setup, setup_of, with_agent_found
from calibtui._runs.scheduler import BuildEpisode, EpisodeJob, Scheduler
from calibtui._runs.steps import StepRule
from calibtui._runs.task_checks import Checker, LeftOut
from calibtui._runs.turning_point import find_loss, steps_in_play
from calibtui._runs.usable_tasks import without_problems
from calibtui._store import reading
from calibtui._tasks.catalog import load_tasks
from calibtui._tasks.generators.sets import task_by_id
from calibtui._tasks.task import Task, TaskSet

if TYPE_CHECKING:
    from calibtui._lab.lab import Lab

Stored = str | tuple[Episode, Sequence[Event]]  # an id or its start, or an episode already read


class Runs:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    async def plan_run(
        self,
        *,
        model: str,
        tasks: str,
        task: Sequence[str] = (),
        limit: int | None = None,
        phases: str = "pre,mid,post",
        template: str | Path | None = None,
        estimator: Sequence[str] = (),
        max_episode_cost: float | None = None,
        concurrency: int = 1,
        max_cost: MaxCost = None,
        token_cap: int | None = None,
        resume: bool = False,
        base_url: str | None = None,
        **settings: Any,
    ) -> RunPlan:
        """Plan an episode on each task. `settings` are fields of Condition, or None if unset."""
        given = {name: value for name, value in settings.items() if value is not None}
        given |= read_templates(Path(template)) if template else {}
        condition = Condition(parse_phases(phases), max_cost=max_episode_cost, **given)
        condition = condition.with_agent(condition.agent)
        condition.check()
        chosen = chosen_limit(max_cost, token_cap)
        task_set = await asyncio.to_thread(load_tasks, tasks)
        runner, setup = self._lab.new_runner("run"), Setup(model, base_url, condition)
        batch = await plan_batch(runner, setup, task_set, task, limit, resume=resume)
        others = await self._estimators(batch.runner, batch.setup, estimator)
        await others.find(await runner.store.read(reading.ended_in, batch.runner.session))
        later = others.guess(batch.setup, task_set.tasks).times(batch.to_run).plus(others.estimate)
        cap = cap_for(batch.estimate.plus(later), chosen)
        if not cap.estimate.free:
            await runner.endpoint(setup)  # so that a missing key is said in place of a price
            await others.connect(setup)
        return RunPlan(batch, others, cap, concurrency)

    async def plan_fork(
        self,
        episode: Stored,
        *,
        step: int | None = None,
        every: int | None = None,
        locate: bool = False,
        rollouts: int | None = None,
        concurrency: int | None = None,
        max_cost: MaxCost = None,
        token_cap: int | None = None,
        resume: bool = False,
        model: str | None = None,
        variant: Variant | None = None,
        message: str = "",
        tasks: str | None = None,
        base_url: str | None = None,
    ) -> ForkPlan:
        """Plan continuations that measure the chance at some steps. It connects to nothing."""
        runner = self._lab.new_runner("fork")
        parent, events = await self._read(episode)
        check_forkable(parent)
        parent = replace(parent, task_source=tasks or parent.task_source)
        # A form that plans at every keystroke passes the episode, and should not load its tasks.
        task = await runner.task_of(parent) if isinstance(episode, str) else None
        if task and parent.condition.has_outside_agent:
            await asyncio.to_thread(words_of, parent.condition)  # which must be the same version
        change = Change(model, variant, message, base_url)
        if locate and (step is not None or every or change.differences(parent)):
            raise InputError(
                "--locate chooses its own steps, in the episode as it was",
                "Leave out --step, --every, --model, --variant and --message.",
            )
        earlier: Sequence[tuple[Episode, str]] = ()
        if resume or locate:
            earlier = await measured_chance.earlier_runs(runner.store, parent, change)
        if locate:
            size = steps_in_play(events), rollouts or MOST_ROLLOUTS, concurrency or 1
            measurement: Measurement = Search(parent, events, *size, change, earlier)
        else:
            (rule := StepRule(step, every)).require_one()
            steps = rule.to_measure(events, parent.task_kind)
            each, at_once = rollouts or ROLLOUTS, concurrency or AT_ONCE
            measurement = Measurement(parent, events, steps, each, at_once, change, earlier)
        cap = cap_for(measurement.estimate, chosen_limit(max_cost, token_cap))
        return (LocatePlan if locate else ForkPlan)(runner, measurement, task, cap)

    async def plan_episode(
        self,
        setup: Setup,
        task: Task,
        source: str,
        *,
        max_cost: MaxCost = None,
        estimators: Sequence[str] = (),
    ) -> EpisodePlan:
        """Plan one episode to be watched. It connects to nothing, so a picker may show its cost."""
        setup = replace(setup, condition=setup.condition.scheduled([task.kind]))
        with suppress(InputError):  # starting it will say so
            setup = await with_agent_found(setup)
        estimate = await estimate_episode(self._lab.store, setup, [task])
        others = await self._estimators(self._runner, setup, estimators)
        cap = cap_for(estimate.plus(others.guess(setup, [task])), chosen_limit(max_cost))
        return EpisodePlan(cap, lambda: self._runner.prepare(setup, task, source), others)

    async def plan_resume(self, episode: Episode, *, max_cost: MaxCost = None) -> EpisodePlan:
        """Plan to go on with an episode that an error or an interruption stopped."""
        live = await self._runner.reopen(episode)
        estimate = await estimate_episode(self._lab.store, setup_of(episode), [live.task])

        async def reopened() -> LiveEpisode:
            return live

        return EpisodePlan(cap_for(estimate, chosen_limit(max_cost)), reopened)

    def plan_one_fork(
        self,
        episode: Episode,
        events: Sequence[Event],
        step: int,
        change: Change,
        *,
        max_cost: MaxCost = None,
    ) -> EpisodePlan:
        """Plan one fork to be watched. It connects to nothing."""
        check_fork(episode, events, step, change)
        estimate = estimate_continuations(episode, events, change)[step]

        async def build() -> LiveEpisode:
            task = await self._runner.task_of(episode)
            return await fork(self._runner, episode, events, task, step, change)

        return EpisodePlan(cap_for(estimate, chosen_limit(max_cost)), build)

    async def adapted_task(
        self, setup: Setup, task: Task, source: str, taken: Collection[str] = (), observer: str = ""
    ) -> Task:
        """Return the task that an adaptive set would give next, or for another set this task.

        It is none of the ids in `taken`, and is also new to `observer`, a person who forecasts.
        """
        task_set = await asyncio.to_thread(load_tasks, source) if task.level else None
        if not (task_set and task_set.adaptive):
            return task
        store = self._lab.store
        if notice := await adaptive.pinned_notice(store, task_set, setup):
            self._runner.say(notice)
        who = setup.participant, setup.condition
        return await adaptive.next_task(store, task_set, *who, taken, observer)

    async def task_after(
        self,
        episode: Episode,
        offset: int,
        *,
        skip: Collection[str] = (),
        taken: Collection[str] = (),
        observer: str = "",
    ) -> Task:
        """Return the task this far along in an episode's set; with 0, its own.

        It passes over broken tasks, and those named in `skip`. An adaptive set picks its own.
        """
        task_set = await asyncio.to_thread(load_tasks, episode.task_source)
        ids = [task.id for task in task_set.tasks]
        if offset and task_set.adaptive:
            setup, first = setup_of(episode), task_set.tasks[0]
            return await self.adapted_task(setup, first, task_set.source, taken, observer)
        if episode.task in ids:
            at = (ids.index(episode.task) + offset) % len(ids)
            return await self._first_usable(task_set, at, skip) if offset else task_set.tasks[at]
        if unlisted := task_by_id(task_set, episode.task):
            return task_set.tasks[0] if offset else unlisted
        raise InputError(f"{task_set.name} no longer has {episode.task}", "Pick a task afresh.")

    @property
    def checker(self) -> Checker:
        """Checks tasks on this machine, for the episodes that are watched."""
        return self._runner.checker

    async def sandbox_name(self) -> str:
        """Return the sandbox that a solver's code would run in. Raises CalibError if none works."""
        return (await self._runner.sandbox()).name

    @cached_property
    def _runner(self) -> Runner:
        """The one session of all the episodes that are watched."""
        return self._lab.new_runner("app")

    async def _estimators(self, runner: Runner, setup: Setup, names: Sequence[str]) -> FollowUps:
        queries = queries_for(await found_on_thread(names), "alongside")
        others = FollowUps(runner, queries, address=same_provider(lambda solver: setup.base_url))
        others.check(setup)
        return others

    async def _read(self, stored: Stored) -> tuple[Episode, list[Event]]:
        if not isinstance(stored, str):
            return stored[0], list(stored[1])
        await self._lab.episodes.close_abandoned()
        return await self._lab.episodes.load(stored)

    async def _first_usable(self, task_set: TaskSet, start: int, skip: Collection[str]) -> Task:
        """Return the first task from `start` that is not broken or skipped."""
        tasks = task_set.tasks[start:] + task_set.tasks[:start]
        problem = (await self.checker.known_problems(tasks[:1])).get(tasks[0].id)
        if tasks[0].name in skip:
            tasks = tuple(task for task in tasks if task.name not in skip) or tasks
        elif problem is None or problem.problem == "not set up":
            return tasks[0]
        return (await without_problems(self._runner, task_set, tasks))[0]


@dataclass
class EpisodePlan:
    """One episode that somebody watches and steers, so it is built before it is played."""

    cap: Cap
    build: BuildEpisode
    estimators: FollowUps | None = None

    async def play(self, live: LiveEpisode) -> Grade:
        """Play what `build` gave, under the cap. After a StoreError, call it again to save."""
        if self.estimators:
            estimate_live(live, self.estimators)
        with metered(self.cap):
            grade = await play(live)
        if self.estimators and is_final(grade):
            await self.estimators.find([live.episode])
            await self.estimators.run(self.cap, 1, _ShownIn(live))
            for remark in self.estimators.remarks:
                live.show(Notice(remark))
        return grade


@dataclass
class _ShownIn(Listener):
    live: LiveEpisode

    def forecast_made(self, episode: Episode, forecast: Forecast) -> None:
        self.live.events.append(forecast)
        self.live.show(forecast)


@dataclass
class RunPlan(Plan[Counter[str]]):
    """Gives the count of each outcome. The episodes go to the listener, and are not held."""

    batch: Batch
    estimators: FollowUps  # which run once the episodes have ended
    cap: Cap
    concurrency: int
    outcomes: Counter[str] = field(default_factory=Counter)
    left_out: list[LeftOut] = field(default_factory=list)
    noun = "episode"

    def __post_init__(self) -> None:
        self.jobs = self.batch.to_run

    @property
    def summary(self) -> str:
        return f"{counted(self.jobs, self.noun)} to run. {self.cap.plan}"

    @property
    def resumable(self) -> bool:
        return super().resumable or bool(self.outcomes["interrupted"])

    async def run(self, listener: Listener) -> Counter[str]:
        batch, total = self.batch, len(self.batch.builds)

        def started(live: LiveEpisode) -> None:
            live.show = listener.signal
            listener.episode_started(live)

        def ended(live: LiveEpisode) -> None:
            self.outcomes[outcome_of(live.events)] += 1
            listener.episode_ended(live)
            listener.progress(self.outcomes.total() + len(self.left_out), total)

        def refused(refusal: LeftOut) -> None:
            self.left_out.append(refusal)
            batch.runner.say(refusal.cause)
            listener.progress(self.outcomes.total() + len(self.left_out), total)

        scheduler = Scheduler(self.cap, self.concurrency)
        await scheduler.run(
            EpisodeJob(
                runner=batch.runner,
                setup=batch.setup,
                build=build,
                on_start=started,
                on_end=ended,
                on_left_out=refused,
            )
            for build in batch.builds
        )
        if len(self.left_out) == total:
            raise LeftOut("No episode was run", self.left_out[0].hint)
        if batch.task_set.adaptive:
            await adaptive.say_level(batch.runner, batch.setup.participant, batch.task_set.name)
        self.errors, cut = self.outcomes["error"], self.outcomes["interrupted"]
        if waiting := total - len(self.left_out) - self.outcomes.total():
            self.stopped = (
                f"Stopped with {counted(waiting, 'task')} not started. {scheduler.stopped}"
            )
        elif cut and self.cap.stopped:
            self.stopped = f"The cap cut {counted(cut, 'episode')} short."
        elif others := self.estimators:
            await others.find(await batch.runner.store.read(reading.ended_in, batch.runner.session))
            await others.run(self.cap, max(self.concurrency, AT_ONCE), listener)
            self.stopped, self.remarks = others.shortfall, others.remarks
            self.errors += others.errors
        return self.outcomes


@dataclass
class ForkPlan(Plan[list[Measured]]):
    """Gives the chance at each step, counting what had finished before it was resumed."""

    runner: Runner
    measurement: Measurement
    task: Task | None
    cap: Cap
    noun = "continuation"

    def __post_init__(self) -> None:
        self.jobs = len(self.measurement.to_run)

    async def run(self, listener: Listener) -> list[Measured]:
        measurement = self.measurement

        def ended(live: LiveEpisode) -> None:
            listener.episode_ended(live)
            listener.progress(len(measurement.outcomes), self.jobs)

        task = self.task or await self.runner.task_of(measurement.episode)
        await measurement.run(self.runner, task, self.cap, ended, listener.signal)
        measured = measured_chance.tally(measurement.all_outcomes)
        self.errors = sum(outcome == "error" for _, outcome in measurement.outcomes)
        self.stopped = measurement.shortfall
        return measured

    def records(self) -> list[dict[str, Any]]:
        """Return what `fork --json` prints about each step."""
        measurement = self.measurement
        by_step = {one.step: one for one in measured_chance.tally(measurement.all_outcomes)}
        measured = (by_step.get(step) or Measured(step, 0, 0) for step in measurement.steps)
        changes = measurement.change.differences(measurement.episode)
        return measured_chance.chance_records(
            measurement.episode, measurement.events, measured, changes
        )


class LocatePlan(ForkPlan):
    """Measures only what is needed to say where a run was lost."""

    @property
    def summary(self) -> str:
        if not self.jobs:
            return "The stored continuations are enough."
        return f"At most {super().summary}"

    def records(self) -> list[dict[str, Any]]:
        return [one for one in super().records() if one["rollouts"] or one["left_out"]]

    def finding(self) -> dict[str, Any]:
        """Return the answer as `fork --locate --json` prints it. Undecided, it has no shape."""
        search = self.measurement
        loss = find_loss(search.events, measured_chance.tally(search.all_outcomes))
        steps = loss.steps if loss else ()
        return {
            "shape": loss.shape if loss and loss.shape != "unclear" else None,
            "lost": {"first": steps[0], "last": steps[-1]} if steps else None,
            "rollouts": len(search.outcomes),
        }


def outcome_of(events: Sequence[Event]) -> str:
    grade = verdict(events)
    return grade.outcome if grade else "interrupted"


def episode_record(episode: Episode, events: Sequence[Event]) -> dict[str, Any]:
    """Return what `run --json` prints about an episode."""
    grade, spend = verdict(events), spend_of(events[episode.inherited :])
    return {
        "episode": episode.id,
        "task": episode.task,
        "task_set": episode.task_set,
        "participant": episode.solver,
        "origin": episode.origin,
        **({"agent": agent} if (agent := episode.condition.agent) else {}),
        **({"agent_version": version} if (version := episode.condition.agent_version) else {}),
        "outcome": outcome_of(events),
        "reason": grade.reason if grade else "",
        "detail": grade.detail if grade else "",
        "restated": bool(grade and grade.restated),
        "steps": steps_taken(events),
        "tokens": None if spend.uncounted else spend.tokens,
        "cost": spend.known_cost,
        "forecasts": [
            {
                "phase": forecast.phase,
                "step": forecast.step,
                "probability": forecast.probability,
                "reasked": forecast.reasked,
                "constrained": forecast.constrained,
                "reasoning_off": forecast.reasoning_off,
                "reasoned": forecast.reasoned,
            }
            for forecast in own_forecasts(events)
        ],
    }
