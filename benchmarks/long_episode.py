"""What a key costs at step 1, 70 and 1,000, with 10 kB of output a step, and peak memory.

Keys are timed in processor time, drawing included, because a fixed wait would hide a slow one.
"""

import asyncio
import os
import random
import resource
import socket
import tempfile
import time
from pathlib import Path

import synthetic
from textual.events import Key

from calibtui._cli.entry import leave_out_unused
from calibtui._providers.connect import connect
from calibtui._store import writing
from calibtui._tui.app import CalibApp
from calibtui._tui.base import Launch
from calibtui._tui.episode.tabs import tabs_of

KEYS = ["up", "up", "down", "end", "left", "right"] * 5


async def store_episode(app: CalibApp, steps: int) -> str:
    episode = synthetic.episode()
    await app.lab.store.write(writing.add_episode, episode, "benchmark")
    await app.lab.store.write(
        writing.append, episode, synthetic.events(steps, 10_000, random.Random(0))
    )
    return episode.id


async def drawn(app: CalibApp) -> None:
    while app.screen.transcript.viewport is not tabs_of(app).current.viewport:
        await asyncio.sleep(0.001)
    done = asyncio.Event()
    app.screen.call_after_refresh(done.set)
    await done.wait()


async def main(folder: Path) -> None:
    app = CalibApp(Launch(folder / "bench.db"))
    async with app.run_test(size=(120, 40)) as pilot:
        await app.load_engine()
        tabs = tabs_of(app)
        # Real use has an SDK loaded. This sends no request.
        with socket.create_server(("127.0.0.1", 0)) as server:
            url = f"http://127.0.0.1:{server.getsockname()[1]}"
            app.lab.note_typed(url)
            await (await connect("anthropic/any", base_url=url)).close()
        first = None
        for steps in (1, 1, 70, 1000):  # the first warms the caches
            episode_id = await store_episode(app, steps)
            began = time.perf_counter()
            await tabs.open(episode_id)
            await drawn(app)
            opening = time.perf_counter() - began
            await pilot.pause(1)
            began = time.perf_counter()
            app.screen.transcript.seek_to(tabs.current.builder, steps // 2)
            await drawn(app)
            seeking = time.perf_counter() - began
            await pilot.press("end")
            began = time.process_time()
            for key in KEYS:
                app.post_message(Key(key, None))
                await asyncio.sleep(0.15)
            per_key = (time.process_time() - began) / len(KEYS)
            first = per_key if steps == 1 else first
            print(
                f"step {steps:>4}: a key {per_key * 1000:.0f} ms, ratio {per_key / first:.2f} "
                f"(target 2); opens in {opening:.2f} s, seeks in {seeking:.2f} s (targets 0.3)"
            )
            tabs.remove(tabs.current)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"peak memory, with the Anthropic SDK loaded: {peak:.0f} MB (target 250)")


if __name__ == "__main__":
    leave_out_unused()  # as the program does
    with tempfile.TemporaryDirectory() as scratch:
        # Or the picker would load whatever task sets this machine has downloaded.
        os.environ |= dict.fromkeys(("XDG_STATE_HOME", "XDG_DATA_HOME", "CALIBTUI_CACHE"), scratch)
        os.environ["ANTHROPIC_API_KEY"] = "unused"
        asyncio.run(main(Path(scratch)))
