"""History with 100 and with 100,000 episodes, and storage against the number of steps."""

import asyncio
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

import synthetic

from calibtui._sandbox.workspace import Workspace
from calibtui._store import workspaces, writing
from calibtui._store.history import list_episodes
from calibtui._store.store import Store
from calibtui._tui.app import CalibApp
from calibtui._tui.base import Launch

QUERIES = [
    ("", "newest"),
    ("", "surprise"),
    ("outcome:fail", "newest"),
    ("compute", "newest"),
    ("task:t7 outcome:pass", "newest"),
    ("outcome:fail", "surprise"),
]


def fill(db, count: int) -> None:
    rng = random.Random(0)
    for index in range(count):
        episode = synthetic.episode(f"t{index % 50}")
        writing.add_episode(db, episode, "benchmark")
        writing.append(db, episode, synthetic.events(1, 100, rng))


async def seconds_for(work) -> float:
    times = []
    for _ in range(7):
        began = time.perf_counter()
        await work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


async def history_times(path: Path, count: int) -> dict[str, float]:
    app = CalibApp(Launch(path))
    await app.lab.store.write(fill, count)
    times = {}
    async with app.run_test(size=(120, 40)) as pilot:
        await app.action_go("history")
        await pilot.pause(1)
        times["the screen's load"] = await seconds_for(app.screen.load)
        for query in QUERIES:
            read = lambda query=query: app.lab.store.read(list_episodes, *query, 60)  # noqa: E731
            times["query {!r}, {}".format(*query)] = await seconds_for(read)
    return times


async def stored_bytes(path: Path, steps: int) -> int:
    """Each step rewrites one small file, in a workspace with 2 MB that never changes."""
    store, episode, rng = Store(path), synthetic.episode(), random.Random(0)
    await store.write(writing.add_episode, episode, "benchmark")
    await store.write(writing.append, episode, synthetic.events(steps, 1000, rng))
    with Workspace.create({f"data/{index}": rng.randbytes(100_000) for index in range(20)}) as work:
        for step in range(steps):
            (work.path / "notes.txt").write_text(f"step {step}")
            await store.write(workspaces.add_blobs, work.snapshot().blobs)
    await store.close()
    return path.stat().st_size


async def main(folder: Path) -> None:
    sizes = [await stored_bytes(folder / f"{steps}.db", steps) for steps in (1, 101, 1001)]
    early, late = (sizes[1] - sizes[0]) / 100, (sizes[2] - sizes[1]) / 900
    print(f"storage a step: {early:.0f} B early, {late:.0f} B late, ratio {late / early:.2f}")
    few, many = [await history_times(folder / f"h{count}.db", count) for count in (100, 100_000)]
    for name in few:
        small, large = few[name] * 1000, many[name] * 1000
        print(f"{name}: {small:.1f} ms, then {large:.1f} ms, ratio {large / small:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        asyncio.run(main(Path(scratch)))
