"""Works out which episodes a run on a task set consists of, whether it is new or resumed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from calibtui._core.episode import Episode
from calibtui._core.errors import InputError
from calibtui._episodes.live import LiveEpisode
from calibtui._runs.adaptive import adaptive_jobs
from calibtui._runs.caps import CostEstimate
from calibtui._runs.cost_estimates import estimate_episode
from calibtui._runs.runner import Runner, Setup, with_agent_found
from calibtui._runs.scheduler import BuildEpisode
from calibtui._runs.usable_tasks import without_problems
from calibtui._runs.validation import check_participant, check_tasks
from calibtui._store import reading, studies
from calibtui._tasks.catalog import choose_tasks
from calibtui._tasks.generators.sets import task_by_id
from calibtui._tasks.task import Task, TaskSet


@dataclass(frozen=True)
class Batch:
    runner: Runner
    setup: Setup
    task_set: TaskSet
    builds: list[BuildEpisode]  # with a resumed run's graded episodes, which cost nothing to play
    to_run: int  # without them
    estimate: CostEstimate


async def plan_batch(
    runner: Runner,
    setup: Setup,
    task_set: TaskSet,
    task_ids: Sequence[str] = (),
    limit: int | None = None,
    *,
    resume: bool = False,
) -> Batch:
    """Plan an episode on each task that is named, or else on all, up to a limit."""
    named = choose_tasks(task_set, task_ids, None)
    setup = await with_agent_found(setup)
    check_tasks(setup.condition, named)
    check_participant(setup.participant, setup.condition)
    tasks = usable = (await without_problems(runner, task_set, named))[:limit]
    unscheduled, earlier, done = setup, list[Episode](), set[str]()
    setup = replace(setup, condition=setup.condition.scheduled(one.kind for one in task_set.tasks))
    if resume:
        # A run may have been stored before there was a default MID schedule.
        setup, earlier = await _latest_run(runner, task_set.source, setup, unscheduled)
    if earlier:
        runner = runner.in_session(earlier[0].session)
        begun = await runner.store.read(studies.begun, runner.session)
        done = {
            one.task for one in earlier if begun[one.id].outcome in ("pass", "fail", "ungraded")
        }
    by_task = {(episode.task, episode.task_hash): episode for episode in earlier}

    async def build(task: Task) -> LiveEpisode:
        episode = by_task.get((task.id, task.digest())) if by_task else None
        if episode is None:
            return await runner.prepare(setup, task, task_set.source)
        events = await runner.store.read(reading.all_events, episode)
        return await runner.build_episode(episode, setup, task, events)

    unpicked = 0  # tasks that an adaptive set will pick as it goes
    if task_set.adaptive and not task_ids:
        count = limit or len(usable)
        tasks = [task for one in earlier[:count] if (task := task_by_id(task_set, one.task))]
        unpicked = count - len(tasks)
    left = [task for task in tasks if task.id not in done]
    builds: list[BuildEpisode] = [partial(build, task) for task in tasks]
    builds += adaptive_jobs(runner, setup, task_set, unpicked)
    each = await estimate_episode(runner.store, setup, usable if unpicked else left)
    to_run = len(left) + unpicked
    return Batch(runner, setup, task_set, builds, to_run, each.times(to_run))


async def _latest_run(runner: Runner, source: str, *setups: Setup) -> tuple[Setup, list[Episode]]:
    """Return the last run with any of these setups, or else the first setup and no episodes."""
    await runner.close_abandoned()
    runs = [
        (
            one,
            await runner.store.read(reading.latest_run, one.participant, source, one.condition.id),
        )
        for one in setups
    ]
    setup, episodes = max(runs, key=lambda run: max((one.started for one in run[1]), default=""))
    if not episodes:
        return setup, episodes
    if await runner.store.read(reading.session_is_running, episodes[0].session):
        raise InputError("That run is still going in another process", "Wait for it, or stop it.")
    if (was := episodes[0].endpoint) and was != await runner.endpoint(setup):
        raise InputError(
            f"That run used the server at {was}", "Give that --base-url, or leave out --resume."
        )
    return setup, episodes
