"""Whether the adaptive mode settles between 40% and 60% for simulated solvers of different skill.

Every episode is played, graded and stored in the ordinary way. Exits with 1 if one does not settle.
Usage: python benchmarks/adaptive.py [GENERATOR [EPISODES]]
"""

import asyncio
import statistics
import sys
import tempfile
from pathlib import Path

from calibtui._core.condition import Condition
from calibtui._core.timeline import verdict
from calibtui._episodes.live import LiveEpisode
from calibtui._runs.adaptive import adaptive_jobs
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.scheduler import EpisodeJob, Scheduler
from calibtui._store.store import Store
from calibtui._tasks.catalog import load_tasks

SOLVERS = ("sim/skill=0.1", "sim/novice", "sim/overconfident", "sim/underconfident", "sim/expert")
WARM_UP = 20


async def settles(runner: Runner, solver: str, generator: str, count: int) -> bool:
    ended: list[LiveEpisode] = []
    setup, task_set = Setup(solver, None, Condition(phases=())), load_tasks(f"{generator}:adaptive")
    builds = adaptive_jobs(runner, setup, task_set, WARM_UP + count)
    await Scheduler().run(
        EpisodeJob(runner=runner, setup=setup, build=one, on_end=ended.append) for one in builds
    )
    grades = [verdict(live.events) for live in ended[WARM_UP:]]
    share = statistics.mean(bool(grade and grade.outcome == "pass") for grade in grades)
    levels = [live.task.level for live in ended]
    print(
        f"{solver:20} passed {share:.0%} of {count}; level {levels[WARM_UP]} after {WARM_UP}, "
        f"then {statistics.mean(levels[WARM_UP:]):.1f} ± {statistics.stdev(levels[WARM_UP:]):.1f}",
        flush=True,
    )
    return 0.4 <= share <= 0.6


async def main(generator: str = "trace", count: str = "200") -> int:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "adaptive.db"))
        runner = Runner(store, "run")
        settled = [await settles(runner, solver, generator, int(count)) for solver in SOLVERS]
        await store.close()
    return 0 if all(settled) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
