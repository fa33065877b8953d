"""How often measured intervals cover a simulated solver's true chance on a real repo task.

Every continuation goes through the real tools, sandbox and grader.
"""

import argparse
import asyncio
import math
import tempfile
from pathlib import Path

from calibtui._core.timeline import through_step
from calibtui._core.visibility import solver_view
from calibtui._episodes.play import play
from calibtui._runs.caps import Cap
from calibtui._runs.measured_chance import Measured, Measurement, tally
from calibtui._runs.runner import Runner, Setup
from calibtui._store.store import Store
from calibtui._tasks.catalog import find_task, load_tasks

STEPS = (3, 5)  # before the edit, and between the edit and the review
ROLLOUTS = 10


def covers(measured: Measured, chance: float) -> bool:
    low, high = measured.interval
    return low <= chance <= high


def exact_coverage(chance: float) -> float:
    return sum(
        math.comb(ROLLOUTS, passes) * chance**passes * (1 - chance) ** (ROLLOUTS - passes)
        for passes in range(ROLLOUTS + 1)
        if covers(Measured(0, passes, ROLLOUTS), chance)
    )


async def main(folder: Path, episodes: int) -> None:
    runner = Runner(Store(folder / "bench.db"), "benchmark")
    task = find_task(load_tasks("repo"), "lru-cache")
    results = []
    for index in range(episodes):
        setup = Setup(f"sim/skill={0.3 + 0.1 * (index % 5):.1f},spread=0")
        live = await runner.prepare(setup, task, "repo")
        await play(live)
        chances = {
            at: live.participant.true_chance(solver_view(through_step(live.events, at)))
            for at in STEPS
        }
        # A chance of 0 or 1 is always covered, and would flatter the figure.
        uncertain = [step for step in STEPS if 0 < chances[step] < 1]
        measurement = Measurement(live.episode, live.events, uncertain, ROLLOUTS)
        await measurement.run(runner, task, Cap(1, "dollars"), lambda continuation: None)
        results += [(one, chances[one.step]) for one in tally(measurement.outcomes)]
    await runner.store.close()
    covered = sum(covers(*result) for result in results)
    expected = sum(exact_coverage(chance) for _, chance in results) / len(results)
    print(f"{covered} of {len(results)} intervals cover; Wilson's should in {expected:.1%}")
    passes = sum(one.passes for one, _ in results)
    print(f"{passes} passes, {sum(chance * ROLLOUTS for _, chance in results):.0f} expected")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=40)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch), parser.parse_args().episodes))
