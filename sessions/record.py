"""Record what `calibtui demo` plays, and the model's answers that F9 compares you with.

python sessions/record.py agent
python sessions/record.py code llamacpp/smol http://127.0.0.1:8080/v1 SmolLM2-1.7B-Instruct
python sessions/record.py everyday llamacpp/smol http://127.0.0.1:8080/v1 SmolLM2-1.7B-Instruct
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

from msgspec.structs import replace

import calibtui
from calibtui._core.condition import Condition
from calibtui._core.events import ToolRan
from calibtui._core.timeline import own_forecasts
from calibtui._episodes.play import play
from calibtui._exchange.bundles import write_bundle
from calibtui._runs.runner import Runner, Setup
from calibtui._store.store import Store
from calibtui._store.transfer import collect
from calibtui._tasks.catalog import find_task, load_tasks

HERE = Path(__file__).parent
PACE = 0.04
ROLLOUTS = 20
AT_ONCE = 6
CODE_TASKS = {"1-model": "town-crier", "2-model": "egg-boxes"}


async def episode(runner, setup, task_set, task_id):
    task = find_task(load_tasks(task_set), task_id)
    live = await runner.prepare(setup, task, task_set)
    return live, await play(live)


async def save(runner, record, name, about):
    bundle = await runner.store.read(collect, record)
    write_bundle(replace(bundle, about=about), HERE / f"{name}.calib")


def fails_unawares(live, grade):
    """Whether it was sure throughout, saw its own tests pass at the end, and failed."""
    tested = [one.output.tests for one in live.events if isinstance(one, ToolRan)]
    last = next(filter(None, reversed(tested)), ())
    green = last and all(test.status == "passed" for test in last)
    sure = min(one.probability for one in own_forecasts(live.events)) >= 0.6
    return grade.outcome == "fail" and green and sure


async def agent(runner, options):
    setup, found = Setup("sim/skill=0.9,insight=0", None, Condition(mid_every=1, max_steps=5)), []
    while not found:
        runs = (episode(runner, setup, "repo", "overnight-bookings") for _ in range(AT_ONCE))
        found = [live for live, grade in await asyncio.gather(*runs) if fails_unawares(live, grade)]
    live = found[0]
    with calibtui.Lab(runner.store.path) as lab:
        for how in ({"every": 1, "rollouts": ROLLOUTS}, {"locate": True}):
            await asyncio.to_thread(lab.fork, live.episode.id, concurrency=AT_ONCE, **how)
    await save(runner, live.episode.id, "3-agent", "A simulation, not a model: one run of many.")


async def code(runner, options):
    setup = Setup(options.model, options.base_url, Condition(max_tokens=400))
    for name, task_id in CODE_TASKS.items():
        live, _ = await episode(runner, setup, "easy", task_id)
        await save(runner, live.episode.id, name, f"A real model, {options.name}, on its one try.")


async def everyday(runner, options):
    setup = Setup(options.model, options.base_url, Condition(("post",), max_tokens=400))
    for task in load_tasks("everyday").tasks:
        await episode(runner, setup, "everyday", task.id)
        await save(runner, runner.session, "everyday", options.name)


async def main(options, folder):
    runner = Runner(Store(folder / "recording.db"), "recording", pace=PACE)
    await {"agent": agent, "code": code, "everyday": everyday}[options.what](runner, options)
    await runner.executor.close()
    await runner.store.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["agent", "code", "everyday"])
    for argument in ("model", "base_url", "name"):
        parser.add_argument(argument, nargs="?")
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(parser.parse_args(), Path(scratch)))
