"""Record the episodes that `calibtui demo` plays. Each bundle says what produced it.

python sessions/record.py simulated
python sessions/record.py model llamacpp/smol http://127.0.0.1:8080/v1 "SmolLM2-135M-Instruct"
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

from msgspec.structs import replace

from calibtui._core.condition import Condition
from calibtui._core.timeline import own_forecasts
from calibtui._episodes.play import play
from calibtui._exchange.bundles import write_bundle
from calibtui._runs.caps import Cap
from calibtui._runs.measured_chance import Measurement
from calibtui._runs.runner import Runner, Setup
from calibtui._runs.steps import StepRule
from calibtui._store.store import Store
from calibtui._store.transfer import collect
from calibtui._tasks.catalog import find_task, load_tasks

HERE = Path(__file__).parent
EVERY_STEP = Condition(mid_every=1, max_steps=8)
PACE = 0.04
ROLLOUTS = 10
AT_ONCE = 6


async def episode(runner, setup, task_set, task_id):
    task = find_task(load_tasks(task_set), task_id)
    live = await runner.prepare(setup, task, task_set)
    return live, await play(live)


async def save(runner, live, name, about):
    bundle = await runner.store.read(collect, live.episode.id)
    write_bundle(replace(bundle, about=about), HERE / f"{name}.calib")


async def simulated(runner, name, solver, task_id, outcome, is_surprising):
    """Runs until the ending is the wanted surprise. The caption says that it was picked."""
    setup, live = Setup(solver, None, EVERY_STEP), None
    while live is None:
        runs = await asyncio.gather(
            *(episode(runner, setup, "repo", task_id) for _ in range(AT_ONCE))
        )
        for run, grade in runs:
            if grade.outcome == outcome and is_surprising(
                own_forecasts(run.events)[-1].probability
            ):
                live = run
    steps = StepRule(every=1).to_measure(live.events, "repo")
    measurement = Measurement(live.episode, live.events, steps, ROLLOUTS, 2)
    await measurement.run(runner, live.task, Cap(1, "dollars"), lambda continuation: None)
    about = "A simulation, not a model. This run was picked for its ending."
    await save(runner, live, name, about)


async def main(options, folder):
    runner = Runner(Store(folder / "recording.db"), "recording", pace=PACE)
    if options.what == "simulated":
        await simulated(
            runner, "1-cache", "sim/overconfident", "lru-cache", "fail", lambda p: p > 0.8
        )
        await simulated(
            runner, "3-pennies", "sim/underconfident", "lost-pennies", "pass", lambda p: p < 0.5
        )
    else:
        setup = Setup(options.model, options.base_url, Condition(max_tokens=300))
        live, _ = await episode(runner, setup, "easy", "town-crier")
        about = f"A real model, {options.name}, on its first and only try."
        await save(runner, live, "2-small-model", about)
    await runner.connections.close()
    await runner.store.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["simulated", "model"])
    for argument in ("model", "base_url", "name"):
        parser.add_argument(argument, nargs="?")
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(parser.parse_args(), Path(scratch)))
