"""Grading a stored attempt against its task as it now is."""

import asyncio
from collections.abc import Sequence

from calibtui._core.episode import Episode
from calibtui._core.errors import CalibError
from calibtui._core.events import Batch, Event, Forecast, Regraded, Started
from calibtui._core.grades import Grade
from calibtui._core.review import REVIEWED, awaits_review, is_final
from calibtui._core.timeline import latest_snapshot, opening, steps_taken, verdict
from calibtui._engine.runner import Runner
from calibtui._protocols import prompts
from calibtui._protocols.agent import how_it_ended
from calibtui._protocols.counterfactual import NOT_ASKED
from calibtui._protocols.judging import grade_answer, grade_work
from calibtui._protocols.play import budget_for
from calibtui._store import corrections, files
from calibtui._tasks.catalog import find_task, load_tasks
from calibtui._tasks.grading import grade_reply
from calibtui._tasks.model import Files, Task, TaskSet
from calibtui._tasks.tools import tools_for
from calibtui._tasks.workspaces import first_snapshot, restore_workspace


class Regrader:
    def __init__(self, runner: Runner, batch: Batch) -> None:
        self._runner, self._batch = runner, batch
        self._sets: dict[str, TaskSet | CalibError] = {}
        self._loading = asyncio.Lock()

    async def regrade(
        self, episode: Episode, events: Sequence[Event], round_: int
    ) -> Regraded | None:
        """None if nothing differs. Raises CalibError where the old grade has to stand."""
        task, start, old = await self._task(episode), opening(events), verdict(events)
        assert start is not None and old is not None
        digest = task.digest()
        if digest != episode.task_hash:
            await _require_same_showing(episode, events, start, task)
        # One with no grade only moves to the mended task, on which resuming will grade it.
        new = await self._grade(task, events, start) if is_final(old) else None
        if new and not is_final(new):
            raise CalibError(f"Grading {task.name} ended in an error. {new.detail}")
        if old.reason == REVIEWED and digest == episode.task_hash:
            return None  # a person has judged this very answer against this very key
        if new and awaits_review(new):
            new = await self._runner.store.read(corrections.as_reviewed, episode, new)
        same = new is None or _gist(new) == _gist(old)
        if same and digest == episode.task_hash:
            return None
        return Regraded(
            step=steps_taken(events),
            at=events[-1].at,
            batch=self._batch,
            round=round_,
            was=old.outcome,
            was_hash=episode.task_hash,
            task_hash=digest,
            grade=new,
        )

    async def _task(self, episode: Episode) -> Task:
        source = episode.task_source
        async with self._loading:
            if source not in self._sets:
                try:
                    self._sets[source] = await asyncio.to_thread(load_tasks, source)
                except CalibError as error:
                    self._sets[source] = error
        if isinstance(found := self._sets[source], CalibError):
            raise CalibError(found.cause, found.mend)
        task = await asyncio.to_thread(find_task, found, episode.task)
        if task.id != episode.task:  # a near name is not the same task
            raise CalibError(f"{episode.task_name} is no longer in its set", "Put it back.")
        return task

    async def _grade(self, task: Task, events: Sequence[Event], start: Started) -> Grade:
        if task.kind == "question":
            return await grade_answer(task, events, None)
        sandbox = await self._runner.sandbox(task)
        if task.kind == "code":
            return await grade_answer(task, events, sandbox)
        snapshot = latest_snapshot(events)
        blobs = await self._runner.store.read(files.blobs_of, snapshot)

        def work() -> Files:
            with restore_workspace(task, snapshot, blobs.__getitem__) as workspace:
                return workspace.work()

        ending = how_it_ended(events, start.budget)
        return await grade_work(task, await asyncio.to_thread(work), ending, sandbox)


def _gist(grade: Grade) -> tuple[object, ...]:
    """What a correction must record. A near miss is known by its detail, which names the key."""
    return grade.outcome, grade.reason, grade.restated, awaits_review(grade) and grade.detail


async def _require_same_showing(
    episode: Episode, events: Sequence[Event], start: Started, task: Task
) -> None:
    """A forecast is of the task that was shown, so another grade needs the same problem."""
    condition, is_repo = episode.condition, task.kind == "repo"
    lead_ins = [(e, e.lead_in) for e in events if isinstance(e, Forecast) and e.lead_in]
    alike = {
        "kind": task.kind == episode.task_kind,
        "text": prompts.opening_prompt(task, condition) == start.prompt,
        "passage": all(one.question == prompts.task_prompt(task) for _, one in lead_ins),
        "budget of steps": budget_for(task, condition.max_steps) == start.budget,
        "set of tools": not is_repo or tools_for(task) == start.tools,
        "starting workspace": not is_repo
        or (await asyncio.to_thread(first_snapshot, task)).root == start.snapshot,
    }
    if changed := next((what for what, same in alike.items() if not same), None):
        raise CalibError(
            f"The {changed} of {episode.task_name} is not what its solver was shown",
            "Put that back, or run the task afresh.",
        )
    for forecast, lead_in in lead_ins:
        right = (await grade_reply(task, lead_in.reply, None)).outcome == "pass"
        if right == (forecast.missing == NOT_ASKED):
            raise CalibError(
                f"The new key of {episode.task_name} changes whether its counterfactual is asked",
                "Run the task afresh.",
            )
