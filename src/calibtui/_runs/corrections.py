"""Parses stored replies again and grades stored attempts again, storing all changes or none."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from calibtui._core.background import OnProgress, task_group
from calibtui._core.corrections import key_of, next_round, regraded
from calibtui._core.episode import Episode, new_id, now
from calibtui._core.errors import CalibError, InputError, StoreError
from calibtui._core.events import (
    Batch,
    Corrected,
    Event,
    Forecast,
    Regraded,
    Reread,
    Started,
)
from calibtui._core.grades import Grade
from calibtui._core.machine import usable_cores
from calibtui._core.review import JUDGED, REVIEWED, awaits_review, is_final
from calibtui._core.timeline import latest_snapshot, opening, steps_taken, verdict
from calibtui._episodes import prompts
from calibtui._episodes.grading import grade_answer, grade_work
from calibtui._episodes.play import budget_for
from calibtui._episodes.solvers.registry import ending_of
from calibtui._estimators.counterfactual import NOT_ASKED
from calibtui._estimators.registry import reread_replies
from calibtui._runs.runner import Runner
from calibtui._store import corrections, reading, workspaces
from calibtui._store.corrections import CorrectionListing, CorrectionScope
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tasks.grading.grade import grade_reply
from calibtui._tasks.prompt import task_prompt
from calibtui._tasks.task import Files, Task, TaskSet
from calibtui._tasks.workspaces import first_snapshot, restore_workspace

_UNREAD = "no longer readable when parsed again"


def reread(
    forecast: Forecast,
    readings: Sequence[float | None],
    events: Sequence[Event],
    batch: Batch,
    round_: int,
) -> Reread | None:
    """Return the correction that new readings call for, if any. The first readable one stands."""
    read_at = next((n for n, value in enumerate(readings) if value is not None), -1)
    if readings[read_at] == forecast.probability:
        return None
    return Reread(
        step=steps_taken(events),
        at=events[-1].at,
        batch=batch,
        round=round_,
        forecast=key_of(forecast),
        phase=forecast.phase,
        asked_at=forecast.step,
        was=forecast.probability,
        probability=readings[read_at],
        missing=_UNREAD if readings[read_at] is None else "",
        read_at=read_at,
    )


class Regrader:
    def __init__(self, runner: Runner, batch: Batch) -> None:
        self._runner, self._batch = runner, batch
        self._sets: dict[str, TaskSet | CalibError] = {}
        self._loading = asyncio.Lock()

    async def regrade(self, episode: Episode, events: Sequence[Event]) -> Regraded | None:
        """Grade again, or return None if nothing differs. Raises CalibError if it cannot."""
        task, start, old = await self._task(episode), opening(events), verdict(events)
        assert start is not None and old is not None
        digest = task.digest()
        if digest != episode.task_hash:
            await _require_same_as_shown(episode, events, start, task)
        # One with no grade only moves to the fixed task, on which resuming will grade it.
        new = await self._grade(task, events) if is_final(old) else None
        if new and not is_final(new):
            raise CalibError(f"Grading {task.name} ended in an error. {new.detail}")
        if old.reason in (REVIEWED, JUDGED) and digest == episode.task_hash:
            return None  # a person has judged this very answer against this very key
        if new and awaits_review(new):
            new = await self._runner.store.read(corrections.as_reviewed, episode, new)
        same = new is None or _recorded_parts(new) == _recorded_parts(old)
        if same and digest == episode.task_hash:
            return None
        return regraded(episode, events, new, self._batch, digest)

    async def _task(self, episode: Episode) -> Task:
        source = episode.task_source
        async with self._loading:
            if source not in self._sets:
                try:
                    self._sets[source] = await asyncio.to_thread(load_tasks, source)
                except CalibError as error:
                    self._sets[source] = error
        if isinstance(found := self._sets[source], CalibError):
            raise CalibError(found.cause, found.hint)
        task = await asyncio.to_thread(find_task, found, episode.task)
        if task.id != episode.task:  # a near name is not the same task
            raise CalibError(f"{episode.task_name} is no longer in its set", "Put it back.")
        return task

    async def _grade(self, task: Task, events: Sequence[Event]) -> Grade:
        if task.kind == "question":
            return await grade_answer(task, events, None)
        sandbox = await self._runner.sandbox(task)
        if task.kind == "code":
            return await grade_answer(task, events, sandbox)
        snapshot = latest_snapshot(events)
        blobs = await self._runner.store.read(workspaces.blobs_of, snapshot)

        def work() -> Files:
            with restore_workspace(task, snapshot, blobs.__getitem__) as workspace:
                return workspace.work()

        ending = ending_of(events, task.kind)
        return await grade_work(task, await asyncio.to_thread(work), ending, sandbox)


def _recorded_parts(grade: Grade) -> tuple[object, ...]:
    """Return the parts of a grade whose change is a correction.

    A near miss is told by its detail, which names the key.
    """
    return grade.outcome, grade.reason, grade.restated, awaits_review(grade) and grade.detail


async def _require_same_as_shown(
    episode: Episode, events: Sequence[Event], start: Started, task: Task
) -> None:
    """Refuse a task that is no longer what the solver saw, since it forecast that one."""
    condition, is_repo = episode.condition, task.kind == "repo"
    lead_ins = [(e, e.lead_in) for e in events if isinstance(e, Forecast) and e.lead_in]
    alike = {
        "kind": task.kind == episode.task_kind,
        "text": prompts.opening_prompt(task, condition) == start.prompt,
        "passage": all(one.question == task_prompt(task) for _, one in lead_ins),
        "budget of steps": budget_for(task, condition.max_steps) == start.budget,
        "set of tools": prompts.opening_tools(task, condition) == start.tools,
        "starting workspace": not is_repo
        or (await asyncio.to_thread(first_snapshot, task)).root == start.snapshot,
    }
    if changed := next((what for what, same in alike.items() if not same), None):
        raise CalibError(
            f"The {changed} of {episode.task_name} is not what its solver was shown",
            "Restore it, or run the task again.",
        )
    for forecast, lead_in in lead_ins:
        right = (await grade_reply(task, lead_in.reply, None)).outcome == "pass"
        if right == (forecast.missing == NOT_ASKED):
            raise CalibError(
                f"The new key of {episode.task_name} changes whether its counterfactual is asked",
                "Run the task again.",
            )


_MOST_AT_ONCE = 4  # with more, graded tests would compete for time and could run out of it


@dataclass
class Proposal:
    batch: Batch
    # Each episode that would change, how many events of its own it had, and those to add.
    additions: list[tuple[Episode, int, list[Corrected]]] = field(default_factory=list)
    # "episodes" looked at, and those left alone: "not parsed", "imported", "contracts", "games".
    counts: Counter[str] = field(default_factory=Counter)
    troubles: Counter[str] = field(default_factory=Counter)  # why episodes could not be graded

    @property
    def changes(self) -> list[CorrectionListing]:
        return [
            corrections.describe(episode, event)
            for episode, _, events in self.additions
            for event in events
        ]


async def propose(
    runner: Runner,
    whole: CorrectionScope,
    reason: str,
    *,
    replies: bool,
    grades: bool,
    show: OnProgress,
) -> Proposal:
    """Find what a correction would change. It only reads."""
    episodes = await runner.store.read(corrections.episodes_of, whole)
    if not episodes:
        raise InputError(
            "No episode is in that selection",
            "Check the selection, and that --db names the right database.",
        )
    proposal = Proposal(Batch(new_id(), now(), str(whole), reason))
    regrader, counts = Regrader(runner, proposal.batch), proposal.counts
    waiting, found = iter(episodes), {}

    async def examine(episode: Episode) -> None:
        events = await runner.store.read(reading.all_events, episode)
        if verdict(events) is None:
            raise InputError(
                f"{episode.solver} is still at work on {episode.task_name}, and a correction must "
                "cover the whole selection",
                "Let it end, or stop it, then try again.",
            )
        own = events[episode.inherited :]
        made: list[Corrected | None] = []
        for forecast in (one for one in own if replies and isinstance(one, Forecast)):
            if readings := reread_replies(forecast, events):
                made.append(reread(forecast, readings, events, proposal.batch, next_round(own)))
            else:
                counts["not parsed"] += 1
        if grades and episode.origin in ("imported", "attached"):
            counts["imported"] += 1
        elif grades:
            try:
                made.append(await regrader.regrade(episode, events))
            except StoreError:
                raise
            except (CalibError, OSError) as error:
                proposal.troubles[str(error)] += 1
        if changed := [one for one in made if one]:
            found[episode.id] = episode, len(own), changed

    async def work() -> None:
        for episode in waiting:
            await examine(episode)
            counts["episodes"] += 1
            show(f"{len(found):,} to correct", counts["episodes"], len(episodes))

    async with task_group() as group:
        for _ in range(min(_MOST_AT_ONCE, usable_cores())):
            group.create_task(work())
    proposal.additions = [found[one.id] for one in episodes if one.id in found]
    flipped = [one.episode for one in proposal.changes if one.old_outcome != one.new_outcome]
    counts["contracts"] = await runner.store.read(corrections.count_contracts_on, flipped)
    counts["games"] = await runner.store.read(corrections.count_games) if replies else 0
    return proposal
